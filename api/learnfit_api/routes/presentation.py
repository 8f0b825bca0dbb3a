"""A result's charts, HTML report and overview text."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from learnfit.presentation import charts
from learnfit.presentation.report.overview import Overview, build_overview
from learnfit_api.routes.dependencies import ServiceDependency
from learnfit_schemas.problems import ServiceError
from learnfit_workers.store import results
lazy from learnfit.presentation.charts.render import render_png, render_svg

router = APIRouter(tags=["results"])

# A chart or report that a browser opens directly runs no script, and does not share this server's origin.
_SANDBOX_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
}
_CHART_CONTENT: dict[str, Any] = {
    "application/json": {"schema": {"type": "object", "description": "A Vega-Lite spec with inline data."}},
    "image/svg+xml": {},
    "image/png": {},
}


@router.get(
    "/v1/jobs/{job_id}/charts/{name}", response_class=Response, responses={200: {"content": _CHART_CONTENT}}
)
def get_chart(
    service: ServiceDependency,
    job_id: str,
    name: str,
    format: Annotated[
        Literal["vega-lite", "svg", "png"], Query(description="A Vega-Lite spec, or an image.")
    ] = "vega-lite",
    model: Annotated[str | None, Query(description="Show this model instead of the best ones.")] = None,
    participant: Annotated[str | None, Query(description="For `trace`; by default the first.")] = None,
) -> Response:
    """One of the charts that the result lists. A PNG is rendered at 300 dpi."""
    result = results.load_result(service.store, job_id)
    if reason := charts.get_unavailable_reason(result, name):
        raise ServiceError(404, reason)
    chart = result.chart(name, model, participant)
    if format == "svg":
        return Response(render_svg(chart), media_type="image/svg+xml", headers=_SANDBOX_HEADERS)
    if format == "png":
        return Response(render_png(chart), media_type="image/png")
    return Response(chart.to_json(indent=None), media_type="application/json")


@router.get("/v1/jobs/{job_id}/report", response_class=HTMLResponse)
def get_report(service: ServiceDependency, job_id: str) -> HTMLResponse:
    """The verdict, warnings, charts, tables and methods as one self-contained HTML page."""
    return HTMLResponse(results.load_result(service.store, job_id).report(), headers=_SANDBOX_HEADERS)


@router.get("/v1/jobs/{job_id}/overview")
def get_overview(service: ServiceDependency, job_id: str) -> Overview:
    """The report's text as JSON: the verdict, the methods paragraph and how the data were read."""
    return build_overview(results.load_result(service.store, job_id))
