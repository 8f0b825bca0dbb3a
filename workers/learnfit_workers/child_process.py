"""A supervised process of the embedded pool. It only reads the store, and its parent records its outcomes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from learnfit_workers.messages import AttemptLost, Lease, Outcome
from learnfit_workers.process import limit_thread_pools

# Lazy, because the child must call `limit_thread_pools` before numpy is imported.
lazy from learnfit_workers.replay import PlanReplayer
lazy from learnfit_workers.store.database import SqliteStore


class ChildProcess:
    """The parent's handle on a child. A child that dies or times out loses its attempt, and is restarted."""

    def __init__(self, database_path: Path, planner_name: str, max_batch_seconds: float) -> None:
        self._database_path = database_path
        self._planner_name = planner_name
        self._max_batch_seconds = max_batch_seconds
        self._is_closed = False
        self._start_process()

    def run_batch(self, lease: Lease) -> Iterator[Outcome]:
        if not self._process.is_alive():
            self._restart_process()
        is_complete = False
        try:
            self._pipe.send(lease)
            while self._pipe.poll(self._max_batch_seconds):
                outcome = self._pipe.recv()
                if outcome is None:
                    is_complete = True
                    return
                yield outcome
            cause = f"it ran for more than {self._max_batch_seconds:g} s (LEARNFIT_MAX_BATCH_SECONDS)"
        except EOFError, OSError:
            cause = "its process died"
        finally:
            # This also runs if the caller stops iterating. The next batch must not receive unread outcomes.
            if not is_complete:
                self._restart_process()
        if not self._is_closed:
            yield AttemptLost(cause)

    def kill_process(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """Kill the child without restarting it. A running batch yields no outcome."""
        self._is_closed = True
        self.kill_process()
        self._process.join()

    def _start_process(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, child_pipe = context.Pipe()
        self._process = context.Process(
            target=_serve_leases, args=(child_pipe, self._database_path, self._planner_name), daemon=True
        )
        self._process.start()
        child_pipe.close()

    def _restart_process(self) -> None:
        self.kill_process()
        self._process.join()
        self._pipe.close()
        if not self._is_closed:
            self._start_process()


def _serve_leases(pipe: Connection, database_path: Path, planner_name: str) -> None:
    """The child's main loop: for each lease received on `pipe`, send its outcomes and then None."""
    # Ctrl-C signals the whole process group, but only the parent decides when running batches stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_terminate_with_parent, daemon=True).start()
    limit_thread_pools()
    replayer = PlanReplayer(SqliteStore(database_path), planner_name)
    try:
        while True:
            for outcome in replayer.run_batch(pipe.recv()):
                pipe.send(outcome)
            pipe.send(None)
    except EOFError, OSError:
        return


def _terminate_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
