"""A store and an executor of its batches: the interface that the API uses, embedded or on a cluster."""

import json
import logging
import threading
from abc import ABC, abstractmethod
from hashlib import sha256
from pkgutil import resolve_name
from typing import Any, Self

from sqlalchemy.exc import IntegrityError

from learnfit.core.plan import Cost
from learnfit_schemas.documents import Job, State
from learnfit_schemas.dotted_keys import expand_dotted_keys
from learnfit_schemas.errors import InputError
from learnfit_schemas.jobs import parse_spec
from learnfit_schemas.problems import ServiceError
from learnfit_workers import scheduler, sweep
from learnfit_workers.leases import log_and_suppress_errors
from learnfit_workers.messages import BatchMessage
from learnfit_workers.replay import Planner
from learnfit_workers.settings import Settings
from learnfit_workers.store import jobs
from learnfit_workers.store.database import Store
from learnfit_workers.store.rows import generate_id
from learnfit_workers.store.sources import StoredSources

log = logging.getLogger(__name__)

SWEEP_INTERVAL_SECONDS = 1.0


class Service(ABC):
    """A context manager. Jobs run only between entry and exit."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.planner: Planner = resolve_name(settings.planner)
        self.stop_event = threading.Event()
        self._sweep_thread = threading.Thread(target=self._run_sweep_loop, daemon=True)

    @abstractmethod
    def send_messages(self, messages: list[BatchMessage]) -> None:
        """Queue `messages` for the workers. This must not block or raise."""

    @abstractmethod
    def get_queue_length(self, version: str) -> int:
        """Return the number of messages that wait for workers of `version`."""

    def check_ready(self) -> None:
        """Raise unless jobs can be stored and sent to workers."""
        jobs.count_unfinished_jobs(self.store)

    def __enter__(self) -> Self:
        self._sweep_thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_event.set()
        self._sweep_thread.join()
        self.store.engine.dispose()

    def estimate_cost(self, spec: dict[str, Any]) -> Cost:
        """Validate `spec` and return its cost, without creating a job."""
        return self.planner(parse_spec(spec), StoredSources(self.store, self.settings.max_rows)).cost

    def submit_job(self, spec: dict[str, Any], idempotency_key: str | None = None) -> Job:
        """Validate `spec` and queue its job. A repeated `idempotency_key` returns the existing job."""
        spec = expand_dotted_keys(spec)
        key_hash = sha256(idempotency_key.encode()).hexdigest() if idempotency_key else None
        if existing_job := self._find_existing_job(key_hash, spec):
            return existing_job
        if jobs.count_unfinished_jobs(self.store) >= self.settings.max_queued_jobs:
            raise ServiceError(
                429,
                f"This server holds {self.settings.max_queued_jobs:,} unfinished jobs, which is its limit "
                "(LEARNFIT_MAX_QUEUED_JOBS). Try again when some have ended.",
            )
        sources = StoredSources(self.store, self.settings.max_rows)
        cost = self.planner(parse_spec(spec), sources).cost
        cpu_hours = cost.cpu_seconds / 3600
        if cpu_hours > self.settings.max_job_cpu_hours:
            raise InputError(
                f"The job would take about {cpu_hours:,.4g} hours on one core; this server takes "
                f"{self.settings.max_job_cpu_hours:,g} (LEARNFIT_MAX_JOB_CPU_HOURS). "
                "Split it into smaller jobs."
            )
        job_id = generate_id()
        try:
            messages = scheduler.create_job(job_id, spec, cost, sources, key_hash)
        except IntegrityError:
            # Either a concurrent request used the same key, or an input was deleted after planning.
            if existing_job := self._find_existing_job(key_hash, spec):
                return existing_job
            raise InputError("A dataset or job that the spec names has just been deleted.") from None
        log.info("job=%s submitted: %s, about %.3g s of work", job_id, spec["kind"], cost.cpu_seconds)
        job = jobs.get_job(self.store, job_id)
        self.send_messages(messages)
        return job

    def cancel_job(self, job_id: str) -> Job:
        """Cancel the job and return it. A job that has ended is unchanged."""
        # Raises a 404 error for an unknown or malformed id.
        job = jobs.get_job(self.store, job_id)
        scheduler.stop_job(self.store, job.id, State.CANCELLED)
        return jobs.get_job(self.store, job.id)

    def _find_existing_job(self, key_hash: str | None, spec: dict[str, Any]) -> Job | None:
        """Return the job submitted with `key_hash`, if any. Raises `InputError` if its spec is not `spec`."""
        submission = jobs.find_submission(self.store, key_hash) if key_hash else None
        if submission is None:
            return None
        if json.dumps(submission.spec, sort_keys=True) != json.dumps(spec, sort_keys=True):
            raise InputError("This key was already used for another spec. Use a new key.", "Idempotency-Key")
        return jobs.get_job(self.store, submission.job_id)

    def _run_sweep_loop(self) -> None:
        while not self.stop_event.wait(SWEEP_INTERVAL_SECONDS):
            with log_and_suppress_errors("sweep"):
                self.send_messages(sweep.expire_leases(self.store, self.settings.lease_seconds))
                self.send_messages(sweep.fill_windows(self.store))
                self.send_messages(sweep.replace_lost_messages(self.store, self.get_queue_length))
