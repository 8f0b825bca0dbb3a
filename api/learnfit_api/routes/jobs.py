"""Submitting, following, cancelling and deleting jobs."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from dataclasses import asdict
from math import inf
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse

from learnfit_api.routes.dependencies import PageCursor, PageLimit, ServiceDependency, read_strict_body
from learnfit_schemas.documents import Estimate, Job, Page, State
from learnfit_schemas.jobs import JobSpec
from learnfit_schemas.problems import ServiceError
from learnfit_workers.service import Service
from learnfit_workers.store import jobs
from learnfit_workers.store.database import DATABASE_UNAVAILABLE_ERRORS

router = APIRouter(tags=["jobs"])

MAX_WAIT_SECONDS = 3600
PROGRESS_POLL_SECONDS = 0.25
# A long poll is woken by the job's completion notification. This interval matters only if that is lost.
FALLBACK_POLL_SECONDS = 2


async def _read_validated_spec(request: Request, spec: Annotated[JobSpec, Body()]) -> Any:
    """Return the body as sent, so that workers parse the same input. FastAPI validates it as `spec`."""
    return await read_strict_body(request)


def _load_job(service: ServiceDependency, job_id: str) -> Job:
    """Return the job. As a dependency, this raises the 404 for an unknown job before a stream starts."""
    return jobs.get_job(service.store, job_id)


ValidatedSpec = Annotated[dict[str, Any], Depends(_read_validated_spec)]


async def _poll_job(
    service: Service, job_id: str, timeout_seconds: float, interval_seconds: float
) -> AsyncIterator[Job]:
    """Yield the job immediately, every `interval_seconds`, and as soon as it ends.

    The iteration stops when the job has ended, `timeout_seconds` have passed or the server is stopping.
    """
    loop = asyncio.get_running_loop()
    completion_event = asyncio.Event()
    deadline = loop.time() + timeout_seconds
    with service.store.completion_notifier.register_waiter(
        job_id, lambda: loop.call_soon_threadsafe(completion_event.set)
    ):
        while True:
            completion_event.clear()
            job = await run_in_threadpool(jobs.get_job, service.store, job_id)
            yield job
            if job.state.ended or loop.time() >= deadline or service.stop_event.is_set():
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(completion_event.wait(), min(interval_seconds, deadline - loop.time()))


@router.post("/v1/jobs", status_code=202)
def submit_job(
    service: ServiceDependency,
    spec: ValidatedSpec,
    response: Response,
    idempotency_key: Annotated[
        str | None, Header(max_length=255, description="Sending it again returns the same job.")
    ] = None,
) -> Job:
    """Validate a spec against its models and data, and queue its job."""
    job = service.submit_job(spec, idempotency_key)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.post("/v1/jobs/estimate")
def estimate_job(service: ServiceDependency, spec: ValidatedSpec) -> Estimate:
    """Validate a spec and return the job's size, without running it."""
    return Estimate(**asdict(service.estimate_cost(spec)))


@router.get("/v1/jobs")
def list_jobs(
    service: ServiceDependency,
    state: Annotated[
        list[State], Query(default_factory=list, max_length=20, description="Only jobs in these states.")
    ],
    kind: Annotated[str | None, Query(pattern="^[a-z]{1,20}$", description="Only jobs of this kind.")] = None,
    limit: PageLimit = 100,
    cursor: PageCursor = None,
) -> Page[Job]:
    """The jobs, newest first."""
    return jobs.list_jobs(service.store, limit, cursor, state, kind)


@router.get("/v1/jobs/{job_id}")
async def get_job(
    service: ServiceDependency,
    job_id: str,
    wait: Annotated[
        float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the job to end.")
    ] = 0,
) -> Job:
    """The job's state and progress, as soon as it ends or after `wait` seconds."""
    snapshots = [job async for job in _poll_job(service, job_id, wait, FALLBACK_POLL_SECONDS)]
    return snapshots[-1]


@router.get("/v1/jobs/{job_id}/events", response_class=EventSourceResponse)
async def stream_job_events(
    service: ServiceDependency, job: Annotated[Job, Depends(_load_job)]
) -> AsyncIterable[Job]:
    """The job as a server-sent event each time its state or progress changes, until it ends."""
    previous_status = None
    # The HTTP status has already been sent, so a deleted job or a database failure can only end the stream.
    with suppress(ServiceError, *DATABASE_UNAVAILABLE_ERRORS):
        async for snapshot in _poll_job(service, job.id, inf, PROGRESS_POLL_SECONDS):
            progress = snapshot.progress
            status = (snapshot.state, progress.stage, progress.done, progress.fraction)
            if status != previous_status:
                previous_status = status
                yield snapshot


@router.post("/v1/jobs/{job_id}/cancel")
def cancel_job(service: ServiceDependency, job_id: str) -> Job:
    """Cancel a job. A job that has already ended is unchanged."""
    return service.cancel_job(job_id)


@router.delete("/v1/jobs/{job_id}", status_code=204)
def delete_job(service: ServiceDependency, job_id: str) -> None:
    """Cancel a job and delete its results, unless another unfinished job reads them."""
    jobs.delete_job(service.store, service.cancel_job(job_id).id)
