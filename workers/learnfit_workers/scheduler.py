"""The state transitions of jobs and batches, each in one transaction.

A function that makes batches ready returns their messages, which the caller sends after the commit. Every
transaction that changes a job locks the job's row first, so counters cannot race and locks have one order.
"""

import logging
from dataclasses import asdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, func, insert, select, update

import learnfit
from learnfit.core.plan import Cost
from learnfit_schemas.documents import State
from learnfit_schemas.problems import Problem
from learnfit_workers.messages import (
    OPEN_STAGE_INDEX,
    AttemptLost,
    BatchComputed,
    BatchMessage,
    JobFailed,
    JobSucceeded,
    Lease,
    Outcome,
    StageOpened,
    TableChunk,
)
from learnfit_workers.store.database import NOW, Store
from learnfit_workers.store.jobs import IS_UNFINISHED
from learnfit_workers.store.lease_managers import IS_ALIVE
from learnfit_workers.store.schema import (
    batches,
    job_dependencies,
    jobs,
    lease_managers,
    outputs,
    results,
    specs,
    table_chunks,
)
from learnfit_workers.store.sources import StoredSources

log = logging.getLogger(__name__)

MAX_FAILED_ATTEMPTS = 3
# A job's first batches have high priority, so that a small job does not wait for a large one.
HIGH_PRIORITY_BATCH_COUNT = 32

_SLOT_COUNT = (
    select(func.coalesce(func.sum(lease_managers.c.slot_count), 0))
    .where(lease_managers.c.version == jobs.c.version, IS_ALIVE)
    .scalar_subquery()
)
# The limit on a job's batches that are issued and not completed: slightly more than the workers can run.
WINDOW_SIZE = _SLOT_COUNT * 5 // 4 + 1

# The statements that run for every batch are built once, because building one takes longer than running it.
# Their parameters have the prefix `where_`, because SQLAlchemy reserves column names for the SET clause.
_MATCHES_JOB = jobs.c.id == bindparam("where_job_id")
_MATCHES_BATCH = (
    (batches.c.job_id == bindparam("where_job_id"))
    & (batches.c.stage == bindparam("where_stage"))
    & (batches.c.index == bindparam("where_index"))
)
_MATCHES_LEASE = (
    _MATCHES_BATCH
    & (batches.c.attempt == bindparam("where_attempt"))
    & batches.c.lease_manager_id.is_not(None)
)
_LOCK_JOB = (
    select(jobs, WINDOW_SIZE.label("window_size"))
    .where(_MATCHES_JOB, IS_UNFINISHED)
    .with_for_update(key_share=True, of=jobs)
)
_UPDATE_JOB = update(jobs).where(_MATCHES_JOB)
_INSERT_BATCH = insert(batches).values(updated_at=NOW)
_CLAIM_BATCH = (
    update(batches)
    .where(_MATCHES_BATCH, batches.c.lease_manager_id.is_(None))
    .values(attempt=batches.c.attempt + 1, updated_at=NOW)
    .returning(batches.c.attempt)
)
_RENEW_LEASE = (
    update(batches)
    .where(_MATCHES_LEASE)
    .values(updated_at=NOW)
    .returning(batches.c.failed_attempt_count, batches.c.high_priority)
)
_DELETE_LEASED_BATCH = delete(batches).where(_MATCHES_LEASE)
_INSERT_OUTPUT = insert(outputs)


def create_job(
    job_id: str, spec: dict[str, Any], cost: Cost, sources: StoredSources, key_hash: str | None
) -> list[BatchMessage]:
    """Store a queued job that depends on everything loaded through `sources`.

    Raises `IntegrityError` if the idempotency key's hash `key_hash` is in use, or an input was deleted.
    """
    dependencies = [{"input_dataset_id": input_id} for input_id in sources.dataset_ids]
    dependencies += [{"input_job_id": input_id} for input_id in sources.job_ids]
    version = learnfit.__version__
    insert_job = insert(jobs).values(
        id=job_id,
        kind=spec["kind"],
        state=State.QUEUED,
        version=version,
        estimate=asdict(cost),
        created_at=NOW,
    )
    with sources.store.begin_transaction() as connection:
        connection.execute(insert_job)
        connection.execute(insert(specs), {"job_id": job_id, "spec": spec, "idempotency_key": key_hash})
        for position, dependency in enumerate(dependencies):
            connection.execute(
                insert(job_dependencies), {"job_id": job_id, "position": position, **dependency}
            )
        message = BatchMessage(job_id, 0, OPEN_STAGE_INDEX, version, high_priority=True)
        return _insert_batches(connection, [message])


def claim_batch(store: Store, message: BatchMessage, manager_id: str) -> Lease | None:
    """Lease a batch to `manager_id`. Return None unless it is waiting and belongs to this version."""
    if message.version != learnfit.__version__:
        return None
    with store.begin_transaction() as connection:
        # Only the step that opens a stage can change the job, so other batches need no lock on it.
        job = _lock_job(connection, message.job_id) if message.index == OPEN_STAGE_INDEX else None
        attempt = connection.execute(
            _CLAIM_BATCH, _bind_batch(message) | {"lease_manager_id": manager_id}
        ).scalar()
        if attempt is None:
            return None
        if job and job.state == State.QUEUED:
            connection.execute(_UPDATE_JOB.values(state=State.RUNNING, started_at=NOW), _bind_job(job.id))
        if job and attempt > 1:
            # An earlier attempt may have written part of the result.
            connection.execute(delete(table_chunks).where(table_chunks.c.job_id == job.id))
    return Lease(message.job_id, message.stage, message.index, attempt)


def renew_lease(store: Store, lease: Lease) -> bool:
    """Extend `lease`, and return whether it was still valid."""
    with store.begin_transaction() as connection:
        return connection.execute(_RENEW_LEASE, _bind_lease(lease)).first() is not None


def record_outcome(store: Store, lease: Lease, outcome: Outcome) -> list[BatchMessage]:
    """Apply `outcome` to the job. It is ignored unless `lease` is still valid."""
    with store.begin_transaction() as connection:
        job = _lock_job(connection, lease.job_id)
        if job is None:
            return []
        if isinstance(outcome, AttemptLost):
            return _retry_batch(store, connection, job, lease, outcome.cause)
        if isinstance(outcome, TableChunk):
            _store_table_chunk(connection, lease, outcome)
            return []
        if connection.execute(_DELETE_LEASED_BATCH, _bind_lease(lease)).rowcount == 0:
            return []
        match outcome:
            case BatchComputed(output):
                return _complete_batch(connection, job, lease, output)
            case StageOpened():
                return _start_stage(connection, job, lease.stage, outcome)
            case JobSucceeded(document):
                connection.execute(insert(results), {"job_id": job.id, "document": document})
                _finish_job(store, connection, job.id, State.SUCCEEDED)
            case JobFailed(problem, traceback):
                if traceback:
                    log.error("%s raised\n%s", lease, traceback)
                _finish_job(store, connection, job.id, State.FAILED, problem)
        return []


def fill_window(store: Store, job_id: str) -> list[BatchMessage]:
    """Issue more of the job's batches if `WINDOW_SIZE` has grown because workers joined."""
    with store.begin_transaction() as connection:
        job = _lock_job(connection, job_id)
        if job is None or job.stage_issued_count >= job.stage_batch_count:
            return []
        return _advance_job(connection, job)


def stop_job(store: Store, job_id: str, state: State, problem: Problem | None = None) -> None:
    """End an unfinished job in `state`, which revokes its leases. A job that has ended is unchanged."""
    with store.begin_transaction() as connection:
        if _lock_job(connection, job_id):
            _finish_job(store, connection, job_id, state, problem)


def rebuild_messages(store: Store, *conditions: ColumnElement[bool]) -> list[BatchMessage]:
    """Return new messages for the issued batches that match `conditions`, to replace lost ones."""
    query = (
        select(*batches.primary_key, jobs.c.version, batches.c.high_priority)
        .join(jobs)
        .where(*conditions)
        .order_by(*batches.primary_key)
    )
    return [BatchMessage(*row) for row in store.fetch_rows(query)]


def _bind_job(job_id: str) -> dict[str, Any]:
    return {"where_job_id": job_id}


def _bind_batch(batch: BatchMessage | Lease) -> dict[str, Any]:
    return {"where_job_id": batch.job_id, "where_stage": batch.stage, "where_index": batch.index}


def _bind_lease(lease: Lease) -> dict[str, Any]:
    return _bind_batch(lease) | {"where_attempt": lease.attempt}


def _lock_job(connection: Connection, job_id: str) -> Row[Any] | None:
    """Lock the job's row and return it with its `window_size`. Return None if it has ended or is deleted."""
    return connection.execute(_LOCK_JOB, _bind_job(job_id)).first()


def _insert_batches(connection: Connection, messages: list[BatchMessage]) -> list[BatchMessage]:
    """Insert a waiting batch for each of `messages`, and return `messages`."""
    rows = [
        {
            "job_id": message.job_id,
            "stage": message.stage,
            "index": message.index,
            "high_priority": message.high_priority,
        }
        for message in messages
    ]
    if rows:
        connection.execute(_INSERT_BATCH, rows)
    return messages


def _store_table_chunk(connection: Connection, lease: Lease, chunk: TableChunk) -> None:
    if connection.execute(_RENEW_LEASE, _bind_lease(lease)).first():
        row = {
            "job_id": lease.job_id,
            "table_name": chunk.table_name,
            "position": chunk.position,
            "content": chunk.content,
        }
        connection.execute(insert(table_chunks), row)


def _complete_batch(connection: Connection, job: Row[Any], lease: Lease, output: bytes) -> list[BatchMessage]:
    row = {"job_id": job.id, "stage": lease.stage, "index": lease.index, "content": output}
    connection.execute(_INSERT_OUTPUT, row)
    return _advance_job(
        connection,
        job,
        completed_batch_count=job.completed_batch_count + 1,
        stage_completed_count=job.stage_completed_count + 1,
    )


def _start_stage(
    connection: Connection, job: Row[Any], stage_index: int, stage: StageOpened
) -> list[BatchMessage]:
    log.info("job=%s stage=%d %r has %d batches", job.id, stage_index, stage.name, stage.batch_count)
    return _advance_job(
        connection,
        job,
        stage=stage_index,
        stage_name=stage.name,
        stage_batch_count=stage.batch_count,
        stage_issued_count=0,
        stage_completed_count=0,
        stage_start_progress=job.stage_end_progress,
        # Progress never decreases, and never exceeds 1.
        stage_end_progress=min(max(stage.end_progress, job.stage_end_progress), 1),
    )


def _advance_job(connection: Connection, job: Row[Any], **changes: Any) -> list[BatchMessage]:
    """Write the column values `changes`, then fill the job's window or, after a stage, open the next one."""
    columns = job._asdict() | changes
    stage = columns["stage"]
    batch_count = columns["stage_batch_count"]
    completed_count = columns["stage_completed_count"]
    first_new_index = columns["stage_issued_count"]
    issued_count = max(first_new_index, min(batch_count, completed_count + int(job.window_size)))
    connection.execute(_UPDATE_JOB, _bind_job(job.id) | changes | {"stage_issued_count": issued_count})
    if completed_count == batch_count:
        message = BatchMessage(job.id, stage + 1, OPEN_STAGE_INDEX, job.version, high_priority=True)
        return _insert_batches(connection, [message])
    earlier_batch_count = columns["completed_batch_count"] - completed_count
    messages = [
        BatchMessage(
            job.id, stage, index, job.version, earlier_batch_count + index < HIGH_PRIORITY_BATCH_COUNT
        )
        for index in range(first_new_index, issued_count)
    ]
    return _insert_batches(connection, messages)


def _retry_batch(
    store: Store, connection: Connection, job: Row[Any], lease: Lease, cause: str
) -> list[BatchMessage]:
    """Return the batch of `lease` to the queue, or fail the job after `MAX_FAILED_ATTEMPTS`."""
    batch = connection.execute(_RENEW_LEASE, _bind_lease(lease)).first()
    if batch is None:
        return []
    log.warning("%s was lost: %s", lease, cause)
    failed_attempt_count = batch.failed_attempt_count + 1
    if failed_attempt_count >= MAX_FAILED_ATTEMPTS:
        detail = (
            f"One of the job's batches was lost {MAX_FAILED_ATTEMPTS} times; the last time, {cause}. "
            "It may need more memory or time than a worker has."
        )
        _finish_job(store, connection, job.id, State.FAILED, Problem.from_status(500, detail))
        return []
    release_batch = update(batches).where(_MATCHES_LEASE).values(lease_manager_id=None)
    connection.execute(release_batch, _bind_lease(lease) | {"failed_attempt_count": failed_attempt_count})
    connection.execute(_UPDATE_JOB, _bind_job(job.id) | {"retries": job.retries + 1})
    return [BatchMessage(job.id, lease.stage, lease.index, job.version, batch.high_priority)]


def _finish_job(
    store: Store, connection: Connection, job_id: str, state: State, problem: Problem | None = None
) -> None:
    """Set the job's final `state`, delete its intermediate rows and notify its waiters."""
    error = problem.model_dump() if problem else None
    connection.execute(_UPDATE_JOB.values(ended_at=NOW), _bind_job(job_id) | {"state": state, "error": error})
    obsolete_tables = [batches, outputs, job_dependencies]
    if state != State.SUCCEEDED:
        obsolete_tables.append(table_chunks)
    for table in obsolete_tables:
        connection.execute(delete(table).where(table.c.job_id == job_id))
    store.publish_job_completion(connection, job_id)
    log.info("job=%s %s%s", job_id, state, f": {problem.detail!r}" if problem else "")
