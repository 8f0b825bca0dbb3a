"""Health probes, metrics and the list of workers."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from learnfit_api.routes.dependencies import ServiceDependency
from learnfit_schemas.documents import Page, Worker
from learnfit_workers.store import lease_managers

router = APIRouter(tags=["operation"])


@router.get("/healthz")
async def check_health() -> dict[str, str]:
    """Liveness probe: succeeds if the process responds."""
    return {"status": "ok"}


@router.get("/readyz")
def check_readiness(service: ServiceDependency) -> dict[str, str]:
    """Readiness probe: succeeds if the database responds, and in a cluster also the broker."""
    service.check_ready()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> PlainTextResponse:
    """Metrics for Prometheus."""
    exposition = generate_latest(request.app.state.metrics_registry)
    return PlainTextResponse(exposition, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/v1/workers")
def list_workers(service: ServiceDependency) -> Page[Worker]:
    """The workers that have sent a heartbeat within the last lease period."""
    return Page(items=lease_managers.list_workers(service.store), next=None)
