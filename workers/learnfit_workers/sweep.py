"""Periodic recovery of work that a fault interrupted.

Each function returns the messages to send. Any number of processes may sweep at once.
"""

from collections.abc import Callable

from sqlalchemy import func, select

from learnfit_workers import scheduler
from learnfit_workers.messages import AttemptLost, BatchMessage, Lease
from learnfit_workers.store import lease_managers
from learnfit_workers.store.database import NOW, Store
from learnfit_workers.store.jobs import IS_UNFINISHED
from learnfit_workers.store.schema import batches, jobs

# The message of a batch that was issued more recently than this may not have reached the queue yet.
MAX_PUBLISH_DELAY_SECONDS = 2

_IS_WAITING = batches.c.lease_manager_id.is_(None)


def expire_leases(store: Store, lease_seconds: float) -> list[BatchMessage]:
    """Record a lost attempt for each lease that has not been renewed for `lease_seconds`."""
    lease_managers.delete_expired_managers(store)
    expired_leases = select(*batches.primary_key, batches.c.attempt).where(
        ~_IS_WAITING, batches.c.updated_at < NOW - lease_seconds
    )
    outcome = AttemptLost("its worker died or stopped responding")
    messages = []
    for row in store.fetch_rows(expired_leases):
        messages += scheduler.record_outcome(store, Lease(*row), outcome)
    return messages


def fill_windows(store: Store) -> list[BatchMessage]:
    """Issue more batches for each job that has fewer in flight than `scheduler.WINDOW_SIZE`."""
    jobs_with_capacity = select(jobs.c.id).where(
        IS_UNFINISHED,
        jobs.c.stage_issued_count < jobs.c.stage_batch_count,
        jobs.c.stage_issued_count - jobs.c.stage_completed_count < scheduler.WINDOW_SIZE,
    )
    messages = []
    for job in store.fetch_rows(jobs_with_capacity):
        messages += scheduler.fill_window(store, job.id)
    return messages


def replace_lost_messages(store: Store, get_queue_length: Callable[[str], int]) -> list[BatchMessage]:
    """Rebuild the messages of waiting batches, for each version with fewer queued messages than batches.

    A timeout alone would fill the queue with duplicates whenever workers are busy or absent for long.
    """
    is_overdue = _IS_WAITING & (batches.c.updated_at < NOW - MAX_PUBLISH_DELAY_SECONDS)
    waiting_counts = (
        select(jobs.c.version, func.count())
        .join(batches)
        .where(_IS_WAITING)
        .group_by(jobs.c.version)
        .having(func.count().filter(is_overdue) > 0)
    )
    affected_versions = [
        version
        for version, waiting_count in store.fetch_rows(waiting_counts)
        if get_queue_length(version) < waiting_count
    ]
    if not affected_versions:
        return []
    return scheduler.rebuild_messages(store, is_overdue, jobs.c.version.in_(affected_versions))
