"""Claiming batches, renewing their leases and recording their outcomes."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from learnfit_workers import scheduler
from learnfit_workers.messages import OPEN_STAGE_INDEX, BatchMessage, Lease, Outcome
from learnfit_workers.store import lease_managers
from learnfit_workers.store.database import DATABASE_UNAVAILABLE_ERRORS, Store, format_database_error

log = logging.getLogger(__name__)

HEARTBEATS_PER_LEASE = 4


class BatchRunner(Protocol):
    def run_batch(self, lease: Lease) -> Iterable[Outcome]: ...

    def kill_process(self) -> None:
        """Kill the process that runs the batch. Called when the batch's lease is revoked."""


@contextmanager
def log_and_suppress_errors(operation: str) -> Iterator[None]:
    """Log an exception under the name `operation`, and continue. A later sweep recovers any lost work."""
    try:
        yield
    except DATABASE_UNAVAILABLE_ERRORS as error:
        log.warning("%s: the database failed (%s)", operation, format_database_error(error))
    except Exception:
        log.exception("%s failed", operation)


class LeaseManager:
    """Holds one process's leases. Its heartbeat renews them, and keeps the process in the list of workers."""

    def __init__(self, store: Store, worker_name: str, slot_count: int, lease_seconds: float) -> None:
        self.store = store
        self.worker_name = worker_name
        self.slot_count = slot_count
        self.lease_seconds = lease_seconds
        self.id = secrets.token_hex(8)
        self._runners_by_lease: dict[Lease, BatchRunner] = {}
        # The leases that the previous heartbeat could not renew.
        self._unrenewed_leases: set[Lease] = set()
        self._stop_event = threading.Event()
        self._heartbeat_thread = threading.Thread(target=self._run_heartbeat_loop, daemon=True)

    def start_heartbeat(self) -> None:
        self._send_heartbeat()
        self._heartbeat_thread.start()

    def stop_heartbeat(self) -> None:
        """Stop renewing leases, and remove this process from the list of workers."""
        self._stop_event.set()
        self._heartbeat_thread.join()
        with log_and_suppress_errors("deregistration"):
            lease_managers.delete_manager(self.store, self.id)

    def handle_message(
        self, message: BatchMessage, runner: BatchRunner, send_messages: Callable[[list[BatchMessage]], None]
    ) -> None:
        """Run the batch of `message` on `runner`, and send the messages for the batches that become ready."""
        with log_and_suppress_errors(f"job={message.job_id} stage={message.stage} batch={message.index}"):
            next_messages = self._claim_and_run_batch(message, runner)
            # The process that completes a stage opens the next one directly, as it has the plan cached.
            while next_messages and _is_opening_later_stage(next_messages[0], message.stage):
                message = next_messages[0]
                next_messages = self._claim_and_run_batch(message, runner)
            send_messages(next_messages)

    def _claim_and_run_batch(self, message: BatchMessage, runner: BatchRunner) -> list[BatchMessage]:
        lease = scheduler.claim_batch(self.store, message, self.id)
        if lease is None:
            return []
        self._runners_by_lease[lease] = runner
        try:
            next_messages = []
            for outcome in runner.run_batch(lease):
                next_messages += scheduler.record_outcome(self.store, lease, outcome)
            return next_messages
        finally:
            del self._runners_by_lease[lease]

    def _run_heartbeat_loop(self) -> None:
        while not self._stop_event.wait(self.lease_seconds / HEARTBEATS_PER_LEASE):
            self._send_heartbeat()

    def _send_heartbeat(self) -> None:
        with log_and_suppress_errors("heartbeat"):
            unrenewed_leases = {
                lease
                for lease in self._runners_by_lease.copy()
                if not scheduler.renew_lease(self.store, lease)
            }
            # One failed renewal may mean that the batch has just completed. Two in a row mean revocation.
            for lease in unrenewed_leases & self._unrenewed_leases:
                if runner := self._runners_by_lease.get(lease):
                    log.warning("%s was revoked; killing its process", lease)
                    runner.kill_process()
            self._unrenewed_leases = unrenewed_leases
            lease_managers.record_heartbeat(
                self.store, self.id, self.worker_name, self.slot_count, self.lease_seconds
            )


def _is_opening_later_stage(message: BatchMessage, stage: int) -> bool:
    return message.index == OPEN_STAGE_INDEX and message.stage > stage
