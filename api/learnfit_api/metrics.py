"""Prometheus metrics. Each API process times its own requests, and the gauges are read from the database."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from learnfit_schemas.documents import State
from learnfit_workers.store import lease_managers
from learnfit_workers.store.database import Store
from learnfit_workers.store.schema import batches, jobs

_LABELLED_METHODS = frozenset({"GET", "POST", "DELETE"})


class _StoreCollector(Collector):
    def __init__(self, store: Store) -> None:
        self.store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        job_counts = dict(self.store.fetch_rows(select(jobs.c.state, func.count()).group_by("state")))
        jobs_gauge = GaugeMetricFamily("learnfit_jobs", "Jobs in the database.", labels=["state"])
        for state in State:
            jobs_gauge.add_metric([state], job_counts.get(state, 0))
        yield jobs_gauge
        issued_count, running_count = self.store.fetch_rows(
            select(func.count(), func.count(batches.c.lease_manager_id))
        )[0]
        completed_count, retry_count = self.store.fetch_rows(
            select(func.sum(jobs.c.completed_batch_count), func.sum(jobs.c.retries))
        )[0]
        workers = lease_managers.list_workers(self.store)
        for name, documentation, value in [
            ("batches_waiting", "Batches in the queue.", issued_count - running_count),
            ("batches_running", "Batches under a lease.", running_count),
            ("batches_finished", "Finished batches of the jobs in the database.", completed_count or 0),
            ("batches_retried", "Lost attempts of the jobs in the database.", retry_count or 0),
            ("workers", "Live workers.", len(workers)),
            (
                "slots",
                "Batches that the live workers can run at once.",
                sum(worker.slots for worker in workers),
            ),
        ]:
            yield GaugeMetricFamily(f"learnfit_{name}", documentation, value)


def create_metrics_registry(store: Store) -> CollectorRegistry:
    """Return a registry with the gauges of `store` and the metrics of this process."""
    registry = CollectorRegistry()
    registry.register(_StoreCollector(store))
    ProcessCollector(registry=registry)
    return registry


class RequestTimingMiddleware:
    """Records the time until each response starts, in a histogram in `registry`."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        self.latency_histogram = Histogram(
            "learnfit_request_seconds",
            "Time until a response starts.",
            ["method", "route", "status"],
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time = time.perf_counter()

        async def send_and_record_latency(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Label values come from fixed sets, or a client could create unlimited time series.
                method = scope["method"] if scope["method"] in _LABELLED_METHODS else "other"
                route = getattr(scope.get("route"), "path", "other")
                elapsed_seconds = time.perf_counter() - start_time
                self.latency_histogram.labels(method, route, message["status"]).observe(elapsed_seconds)
            await send(message)

        await self.app(scope, receive, send_and_record_latency)
