"""Reading and deleting jobs. `scheduler` creates them and changes their state."""

from typing import Any

from sqlalchemy import ColumnElement, Row, func, select

from learnfit_schemas.documents import Job, Page, Progress, State
from learnfit_workers.store import rows
from learnfit_workers.store.database import Store
from learnfit_workers.store.schema import jobs, specs

IS_UNFINISHED = jobs.c.state.in_([State.QUEUED, State.RUNNING])


def get_job(store: Store, job_id: str) -> Job:
    return _build_job(rows.get_row(store, jobs, job_id))


def list_jobs(
    store: Store, limit: int, cursor: str | None, states: list[State], kind: str | None
) -> Page[Job]:
    """Return a page of jobs, newest first. An empty `states` or `kind` matches every job."""
    filters: list[ColumnElement[bool]] = [jobs.c.state.in_(states or list(State))]
    if kind:
        filters.append(jobs.c.kind == kind)
    return rows.fetch_page(store, jobs, _build_job, limit, cursor, *filters)


def count_unfinished_jobs(store: Store) -> int:
    return int(store.fetch_rows(select(func.count()).where(IS_UNFINISHED))[0][0])


def get_spec(store: Store, job_id: str) -> Any:
    """Return the job's spec as it was submitted, without defaults filled in."""
    return store.fetch_rows(select(specs.c.spec).where(specs.c.job_id == job_id))[0].spec


def find_submission(store: Store, key_hash: str) -> Row[Any] | None:
    """Return the `job_id` and `spec` that were submitted with the idempotency key of this hash, if any."""
    submissions = store.fetch_rows(select(specs).where(specs.c.idempotency_key == key_hash))
    return submissions[0] if submissions else None


def delete_job(store: Store, job_id: str) -> None:
    rows.delete_row(store, jobs, job_id)


def _build_job(row: Row[Any]) -> Job:
    return Job.model_validate({**row._asdict(), "progress": _compute_progress(row)})


def _compute_progress(row: Row[Any]) -> Progress:
    """Interpolate within the current stage, and extrapolate the remaining time from the elapsed time."""
    stage_fraction = row.stage_completed_count / row.stage_batch_count if row.stage_batch_count else 1
    fraction = row.stage_start_progress + (row.stage_end_progress - row.stage_start_progress) * stage_fraction
    seconds_remaining = None
    if row.state == State.SUCCEEDED:
        fraction = 1
        seconds_remaining = 0
    elif row.state == State.RUNNING and fraction > 0:
        elapsed_seconds = max(row.now - row.started_at, 0)
        seconds_remaining = round(elapsed_seconds * (1 - fraction) / fraction, 1)
    return Progress(
        stage=row.stage_name,
        done=row.stage_completed_count,
        total=row.stage_batch_count,
        fraction=fraction,
        seconds_remaining=seconds_remaining,
    )
