"""Connections, transactions and migrations: everything that differs between SQLite and PostgreSQL."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Double,
    Engine,
    Executable,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError, InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement
lazy from alembic.command import upgrade
lazy from alembic.config import Config
lazy from alembic.migration import MigrationContext
lazy from alembic.script import ScriptDirectory

import learnfit
from learnfit_schemas.errors import InputError, LearnfitError

# Raised when the database is down, restarting or full. These errors are not caused by a job.
DATABASE_UNAVAILABLE_ERRORS = (InterfaceError, InternalError, OperationalError, PoolTimeout)
_MIGRATIONS_LOCATION = f"{__spec__.parent}:migrations"

_JOB_COMPLETION_CHANNEL = "learnfit_job_completions"
# An arbitrary key of a PostgreSQL advisory lock. It must be the same in every process and version.
_MIGRATION_LOCK_KEY = 0x1EA2F17
_MAX_SQLITE_JOURNAL_BYTES = 2**25


class _UnixTime(FunctionElement[float]):
    """The database's current time, in seconds since 1970."""

    type = Double()
    inherit_cache = True


compiles(_UnixTime, "sqlite")(lambda *_, **__: "((julianday('now') - 2440587.5) * 86400)")
compiles(_UnixTime, "postgresql")(lambda *_, **__: "date_part('epoch', clock_timestamp())")
NOW = _UnixTime()


def format_database_error(error: BaseException) -> str:
    """Return the driver's message on one line, without the SQL statement, which may hold users' data."""
    return " ".join(str(getattr(error, "orig", None) or error).split())


class JobCompletionNotifier:
    """Notifies the threads of this process when a job that they wait for ends, in any state."""

    def __init__(self) -> None:
        self._job_ids_by_callback: dict[Callable[[], object], str] = {}

    @contextmanager
    def register_waiter(self, job_id: str, callback: Callable[[], object]) -> Iterator[None]:
        """Within this context, call `callback` when the job `job_id` ends."""
        self._job_ids_by_callback[callback] = job_id
        try:
            yield
        finally:
            del self._job_ids_by_callback[callback]

    def notify_waiters(self, job_id: str | None = None) -> None:
        """Call the callbacks that are registered for `job_id`, or all callbacks if it is None."""
        for callback, watched_job_id in self._job_ids_by_callback.copy().items():
            if job_id in (watched_job_id, None):
                callback()


class Store(ABC):
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.completion_notifier = JobCompletionNotifier()
        self._autocommit_engine = engine.execution_options(isolation_level="AUTOCOMMIT")

    def fetch_rows(self, query: Executable) -> list[Any]:
        """Return all rows of `query`, which runs outside a transaction."""
        with self._autocommit_engine.connect() as connection:
            return list(connection.execute(query))

    @abstractmethod
    def begin_transaction(self) -> AbstractContextManager[Connection]:
        """Return a write transaction that commits on exit, or rolls back on an exception."""

    @abstractmethod
    def publish_job_completion(self, connection: Connection, job_id: str) -> None:
        """Notify the waiters for `job_id` in every API process when `connection` commits."""

    def upgrade_schema(self) -> None:
        """Apply all pending migrations in one transaction. Several processes may call this at once."""
        with self.begin_transaction() as connection:
            # On SQLite the transaction itself excludes other writers.
            if connection.dialect.name == "postgresql":
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK_KEY)))
            config = create_alembic_config(connection)
            _reject_unknown_revision(connection, config)
            upgrade(config, "head")

    def reject_newer_format(self) -> None:
        """Raise `LearnfitError` if a newer version of learnfit has migrated the database."""
        with self._autocommit_engine.connect() as connection:
            _reject_unknown_revision(connection, create_alembic_config(connection))


def create_alembic_config(connection: Connection) -> Config:
    """Return a configuration whose commands run in the current transaction of `connection`."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", _MIGRATIONS_LOCATION)
    return config


def _reject_unknown_revision(connection: Connection, config: Config) -> None:
    """The store format is the number of the database's Alembic revision. An empty database has none."""
    revision = MigrationContext.configure(connection).get_current_revision()
    known_revisions = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    if revision is not None and revision not in known_revisions:
        raise LearnfitError(
            f"The database has store format {revision.lstrip('0')}, which a newer learnfit wrote. learnfit "
            f"{learnfit.__version__} supports formats up to {max(map(int, known_revisions))}. "
            "Upgrade learnfit, or use another database."
        )


class SqliteStore(Store):
    """A database file that one process writes and its child processes read."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            create_engine(URL.create("sqlite", database=str(path)), max_overflow=-1, hide_parameters=True)
        )
        self.path = path
        self._write_lock = threading.Lock()
        # The jobs that the current transaction has ended.
        self._ended_job_ids: list[str] = []
        event.listen(self.engine, "connect", self._configure_connection)

    @staticmethod
    def _configure_connection(connection: Any, _: object) -> None:
        is_new_file = connection.execute("PRAGMA page_count").fetchone()[0] == 0
        if is_new_file:
            connection.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; "
            f"PRAGMA journal_size_limit = {_MAX_SQLITE_JOURNAL_BYTES}"
        )

    @contextmanager
    def begin_transaction(self) -> Iterator[Connection]:
        ended_job_ids: list[str] = []
        with self._write_lock:
            self._ended_job_ids = ended_job_ids
            with self.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        for job_id in ended_job_ids:
            self.completion_notifier.notify_waiters(job_id)

    def publish_job_completion(self, connection: Connection, job_id: str) -> None:
        self._ended_job_ids.append(job_id)


class PostgresStore(Store):
    def __init__(self, url: str, lease_seconds: float) -> None:
        # After a network partition, the client must not block and the server must release the job's row lock.
        timeout_seconds = max(round(lease_seconds), 5)
        server_options = (
            f"-c idle_in_transaction_session_timeout={timeout_seconds}s "
            f"-c tcp_keepalives_idle={timeout_seconds} -c tcp_keepalives_interval=1 "
            f"-c tcp_user_timeout={timeout_seconds}s"
        )
        connect_arguments = {
            "connect_timeout": 5,
            "keepalives_idle": timeout_seconds,
            "keepalives_interval": 1,
            "tcp_user_timeout": timeout_seconds * 1000,
            "options": server_options,
        }
        try:
            parsed_url = make_url(url)
            if not parsed_url.drivername.startswith("postgres"):
                raise ArgumentError
            engine = create_engine(
                parsed_url.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                hide_parameters=True,
                connect_args=connect_arguments,
            )
        except ArgumentError, ValueError:
            # The value is not quoted, because it may contain a password.
            raise InputError(
                "Expected a URL of the form postgresql://user:password@host:port/database.",
                "LEARNFIT_DATABASE_URL",
            ) from None
        except ImportError:
            raise LearnfitError("A cluster needs psycopg. Install learnfit's `postgres` extra.") from None
        super().__init__(engine)

    def begin_transaction(self) -> AbstractContextManager[Connection]:
        return self.engine.begin()

    def publish_job_completion(self, connection: Connection, job_id: str) -> None:
        connection.execute(select(func.pg_notify(_JOB_COMPLETION_CHANNEL, job_id)))

    def listen_for_job_completions(self, stop_event: threading.Event) -> None:
        """Forward the job completions of all processes to this process's waiters, until `stop_event` is set.

        Raises if the connection fails.
        """
        with self._autocommit_engine.connect() as connection:
            driver_connection: Any = connection.connection.driver_connection
            connection.detach()
            connection.exec_driver_sql(f"LISTEN {_JOB_COMPLETION_CHANNEL}")
            while not stop_event.is_set():
                for notification in driver_connection.notifies(timeout=0.5):
                    self.completion_notifier.notify_waiters(notification.payload)
