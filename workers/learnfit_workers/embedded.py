"""The service without a broker: SQLite as the store, and a pool of supervised processes."""

import itertools
import socket
import sqlite3
import threading
import time
from enum import IntEnum
from pathlib import Path
from queue import PriorityQueue
from typing import Self

import filelock
from sqlalchemy import delete, select, update

import learnfit
from learnfit_schemas.documents import State
from learnfit_schemas.errors import LearnfitError
from learnfit_schemas.problems import Problem
from learnfit_workers import scheduler
from learnfit_workers.child_process import ChildProcess
from learnfit_workers.leases import LeaseManager
from learnfit_workers.messages import BatchMessage
from learnfit_workers.service import Service
from learnfit_workers.settings import Settings
from learnfit_workers.store.database import SqliteStore
from learnfit_workers.store.jobs import IS_UNFINISHED
from learnfit_workers.store.schema import batches, jobs, lease_managers


class _Priority(IntEnum):
    """Lower values leave the queue first."""

    SHUTDOWN = 0
    HIGH = 1
    NORMAL = 2


class EmbeddedService(Service):
    """Runs batches in `worker_count` child processes, and stores everything in `data_directory`.

    On exit, running batches have `grace_seconds` to finish. The next start resumes the unfinished jobs.
    """

    def __init__(
        self, settings: Settings, data_directory: Path, worker_count: int, grace_seconds: float = 0
    ) -> None:
        self._data_directory = data_directory
        self._database_path = data_directory / "learnfit.sqlite"
        super().__init__(SqliteStore(self._database_path), settings)
        self._grace_seconds = grace_seconds
        self._lease_manager = LeaseManager(
            self.store, socket.gethostname(), worker_count, settings.lease_seconds
        )
        # The sequence number keeps messages of one priority in order. A message of None stops one thread.
        self._queue: PriorityQueue[tuple[_Priority, int, BatchMessage | None]] = PriorityQueue()
        self._sequence_numbers = itertools.count()
        self._threads_by_child: dict[ChildProcess, threading.Thread] = {}

    def send_messages(self, messages: list[BatchMessage]) -> None:
        for message in messages:
            priority = _Priority.HIGH if message.high_priority else _Priority.NORMAL
            self._queue.put((priority, next(self._sequence_numbers), message))

    def get_queue_length(self, version: str) -> int:
        return self._queue.qsize()

    def __enter__(self) -> Self:
        self._directory_lock = _lock_data_directory(self._data_directory)
        try:
            self.store.upgrade_schema()
            self._resume_jobs()
        except BaseException:
            self.store.engine.dispose()
            self._directory_lock.close()
            raise
        self._lease_manager.start_heartbeat()
        for _ in range(self._lease_manager.slot_count):
            child = ChildProcess(self._database_path, self.settings.planner, self.settings.max_batch_seconds)
            thread = threading.Thread(target=self._dispatch_messages, args=(child,), daemon=True)
            self._threads_by_child[child] = thread
            thread.start()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        for _child in self._threads_by_child:
            self._queue.put((_Priority.SHUTDOWN, next(self._sequence_numbers), None))
        deadline = time.monotonic() + self._grace_seconds
        for child, thread in self._threads_by_child.items():
            thread.join(max(deadline - time.monotonic(), 0))
            child.close()
        for thread in self._threads_by_child.values():
            thread.join()
        self._lease_manager.stop_heartbeat()
        super().__exit__()
        self._directory_lock.close()

    def _resume_jobs(self) -> None:
        """Requeue the batches of this version's unfinished jobs, and fail those of other versions."""
        # This process has the directory's lock, so every stored lease belongs to a process that has exited.
        with self.store.begin_transaction() as connection:
            connection.execute(delete(lease_managers))
            connection.execute(update(batches).values(lease_manager_id=None))
        for job in self.store.fetch_rows(
            select(jobs).where(IS_UNFINISHED, jobs.c.version != learnfit.__version__)
        ):
            detail = (
                f"learnfit {job.version} started this job, and another version ({learnfit.__version__}) "
                "cannot resume it. Submit it again."
            )
            scheduler.stop_job(self.store, job.id, State.FAILED, Problem.from_status(409, detail))
        self.send_messages(scheduler.rebuild_messages(self.store))

    def _dispatch_messages(self, child: ChildProcess) -> None:
        while True:
            _, _, message = self._queue.get()
            if message is None:
                return
            self._lease_manager.handle_message(message, child, self.send_messages)


def _lock_data_directory(directory: Path) -> filelock.ReadWriteLock:
    """Create `directory` if necessary, and lock it until the lock is closed or this process exits."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Unlike `FileLock`, this class conflicts with the lock that learnfit 0.1.0 takes on the same file, so
        # the database is never migrated under a running server of that version.
        lock = filelock.ReadWriteLock(directory / "lock", is_singleton=False)
        lock.acquire_write(blocking=False)
    except filelock.Timeout:
        raise LearnfitError(
            f"Another server is using {directory}. Stop it, or pass another --data-dir."
        ) from None
    except (OSError, sqlite3.Error) as error:
        raise LearnfitError(f"Cannot use {directory} as the data directory: {error}") from None
    return lock
