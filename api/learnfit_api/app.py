"""The FastAPI application."""

from functools import cached_property
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

import learnfit
from learnfit.data.limits import MAX_FILES
from learnfit_api.guard import GuardMiddleware
from learnfit_api.metrics import RequestTimingMiddleware, create_metrics_registry
from learnfit_api.openapi import extend_openapi_schema
from learnfit_api.problems import ERROR_RESPONSES, EXCEPTION_HANDLERS
from learnfit_api.routes import (
    catalogue,
    dashboard,
    datasets,
    forms,
    jobs,
    monitoring,
    presentation,
    results,
    yaml_parsing,
)
from learnfit_workers.service import Service

_ROUTE_MODULES = (
    datasets,
    jobs,
    results,
    presentation,
    forms,
    yaml_parsing,
    catalogue,
    monitoring,
    dashboard,
)


class _Application(FastAPI):
    @cached_property
    def _extended_schema(self) -> dict[str, Any]:
        return extend_openapi_schema(super().openapi())

    def openapi(self) -> dict[str, Any]:
        return self._extended_schema


def create_app(service: Service, allow_any_host: bool = False) -> FastAPI:
    """Return the application that serves `service`. `allow_any_host` disables the Host header check."""
    app = _Application(
        title="learnfit",
        summary="Simulate, fit, compare, recover and discover models of human learning.",
        version=learnfit.__version__,
        responses=ERROR_RESPONSES,
        exception_handlers=EXCEPTION_HANDLERS,
        # The name of a route function is its OpenAPI operation id.
        generate_unique_id_function=lambda route: route.name,
        form_limits={"max_files": MAX_FILES},
        redirect_slashes=False,
        # Swagger UI and ReDoc are disabled because they load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
    )
    app.state.service = service
    app.state.metrics_registry = create_metrics_registry(service.store)
    for module in _ROUTE_MODULES:
        app.include_router(module.router)
    # Middleware added last runs first. CORSMiddleware must wrap GuardMiddleware: preflight requests have no
    # Authorization header, and 401 and 403 responses need CORS headers.
    app.add_middleware(GuardMiddleware, settings=service.settings, allow_any_host=allow_any_host)
    if service.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=service.settings.cors_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization", "Idempotency-Key", "Last-Event-ID"],
            expose_headers=["Content-Disposition", "Location", "Retry-After"],
        )
    app.add_middleware(RequestTimingMiddleware, registry=app.state.metrics_registry)
    return app
