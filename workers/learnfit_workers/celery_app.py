"""The Celery worker. Celery's tools load it with `celery -A learnfit_workers.celery_app`."""

# ruff: noqa: E402
import logging
import os
import signal
from contextlib import suppress
from functools import partial
from typing import Any

from learnfit_workers.process import limit_thread_pools

limit_thread_pools()

# These imports are eager and precede the fork, so that child processes share the memory and start quickly.
from celery import signals

from learnfit_workers import broker, cluster
from learnfit_workers.leases import LeaseManager
from learnfit_workers.messages import BatchMessage
from learnfit_workers.replay import PlanReplayer
from learnfit_workers.settings import load_settings
from learnfit_workers.store.database import DATABASE_UNAVAILABLE_ERRORS

settings = load_settings()
app = broker.create_celery_app(settings)


class _InProcessRunner(PlanReplayer):
    def kill_process(self) -> None:
        os.kill(os.getpid(), signal.SIGKILL)


class _WorkerSlot:
    """The state of one child process. It connects after the fork, because connections cannot be shared."""

    worker_name: str
    lease_manager: LeaseManager
    runner: _InProcessRunner

    def set_worker_name(self, sender: str, **_: Any) -> None:
        self.worker_name = sender

    def start_slot(self, **_: Any) -> None:
        store = cluster.create_store(settings)
        self.runner = _InProcessRunner(store, settings.planner)
        self.lease_manager = LeaseManager(
            store, self.worker_name, slot_count=1, lease_seconds=settings.lease_seconds
        )
        self.lease_manager.start_heartbeat()

    def stop_slot(self, **_: Any) -> None:
        self.lease_manager.stop_heartbeat()


_slot = _WorkerSlot()
signals.celeryd_init.connect(_slot.set_worker_name)
signals.worker_process_init.connect(_slot.start_slot)
signals.worker_process_shutdown.connect(_slot.stop_slot)


def _run_batch(job_id: str, stage: int, index: int, version: str) -> None:
    message = BatchMessage(job_id, stage, index, version)
    _slot.lease_manager.handle_message(message, _slot.runner, partial(broker.publish_messages, app))


app.task(name=broker.TASK_NAME)(_run_batch)


def _validate_database() -> None:
    """Reject invalid settings and a newer store format once, instead of in every child process."""
    store = cluster.create_store(settings)
    try:
        # A worker may start before the database does.
        with suppress(*DATABASE_UNAVAILABLE_ERRORS):
            store.reject_newer_format()
    finally:
        # No connection may be open at the fork.
        store.engine.dispose()


def run_worker(concurrency: int) -> None:
    """Run a Celery worker with `concurrency` child processes until it is signalled to stop."""
    _validate_database()
    # These log two lines for every batch, without the job's id.
    for logger_name in ("celery.app.trace", "celery.worker.strategy"):
        logging.getLogger(logger_name).setLevel(logging.WARNING)
    options = [
        f"--concurrency={concurrency}",
        f"--hostname=learnfit-{os.getpid()}@%h",
        "--loglevel=info",
        # Leases replace Celery's messages between workers, whose number is quadratic in the worker count.
        "--without-gossip",
        "--without-mingle",
    ]
    app.worker_main(["--quiet", "worker", *options])
