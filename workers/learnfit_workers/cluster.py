"""The service of a cluster's API process: PostgreSQL as the store, and Redis as the queue to the workers."""

import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import stamina

import learnfit
from learnfit_schemas.errors import LearnfitError
from learnfit_schemas.problems import ServiceError
from learnfit_workers import broker
from learnfit_workers.messages import BatchMessage
from learnfit_workers.service import Service
from learnfit_workers.settings import Settings
from learnfit_workers.store.database import DATABASE_UNAVAILABLE_ERRORS, PostgresStore, format_database_error

log = logging.getLogger(__name__)

RECONNECT_DELAY_SECONDS = 1.0


def create_store(settings: Settings) -> PostgresStore:
    """Return the store at `settings.database_url`. It opens a connection on first use."""
    if settings.database_url is None:
        raise LearnfitError(
            "This command is for a cluster. Set LEARNFIT_BROKER_URL and LEARNFIT_DATABASE_URL."
        )
    return PostgresStore(settings.database_url.get_secret_value(), settings.lease_seconds)


def upgrade_database(store: PostgresStore) -> None:
    """Upgrade the schema of `store`. Raises `LearnfitError` if the database is unavailable."""
    try:
        store.upgrade_schema()
    except DATABASE_UNAVAILABLE_ERRORS as error:
        raise LearnfitError(
            f"Cannot use the database at LEARNFIT_DATABASE_URL: {format_database_error(error)}"
        ) from None


class ClusterService(Service):
    store: PostgresStore

    def __init__(self, settings: Settings) -> None:
        super().__init__(create_store(settings), settings)
        self._celery_app = broker.create_celery_app(settings)
        # Messages are published from another thread, so that a request never blocks on Redis.
        self._publisher = ThreadPoolExecutor(max_workers=1)
        self._listener = threading.Thread(target=self._listen_until_stopped, daemon=True)

    def send_messages(self, messages: list[BatchMessage]) -> None:
        if messages:
            self._publisher.submit(broker.publish_messages, self._celery_app, messages)

    def get_queue_length(self, version: str) -> int:
        length = broker.get_queue_length(self._celery_app, version)
        # An unreachable broker counts as full, so that sweeps do not resend messages to it.
        return sys.maxsize if length is None else length

    def check_ready(self) -> None:
        super().check_ready()
        if broker.get_queue_length(self._celery_app, learnfit.__version__) is None:
            raise ServiceError(503, "The broker cannot be reached. Jobs are accepted, and wait for it.")

    def __enter__(self) -> Self:
        upgrade_database(self.store)
        self._listener.start()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._publisher.shutdown(cancel_futures=True)
        self._listener.join()
        self._celery_app.close()

    def _listen_until_stopped(self) -> None:
        attempts = stamina.retry_context(
            on=_log_listener_failure,
            attempts=None,
            timeout=None,
            wait_initial=RECONNECT_DELAY_SECONDS,
            wait_exp_base=1,
            wait_jitter=0,
        )
        for attempt in attempts:
            with attempt:
                if not self.stop_event.is_set():
                    self.store.listen_for_job_completions(self.stop_event)


def _log_listener_failure(error: BaseException) -> bool:
    """Log `error`, and return True to make stamina retry."""
    if isinstance(error, DATABASE_UNAVAILABLE_ERRORS):
        log.warning("listening: the database failed (%s)", format_database_error(error))
    else:
        log.error("listening failed", exc_info=error)
    return True
