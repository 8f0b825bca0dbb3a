"""Running the application under uvicorn: until a signal stops it, or within a `with` block."""

import logging
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from pydantic import SecretStr

from learnfit.core.formatting import format_count
from learnfit.data.limits import MAX_BYTES, MAX_ROWS
from learnfit_api.app import create_app
from learnfit_api.client import Client
from learnfit_api.guard import is_loopback
from learnfit_schemas.errors import LearnfitError
from learnfit_workers.embedded import EmbeddedService
from learnfit_workers.service import Service
from learnfit_workers.settings import MAX_TIMEOUT_SECONDS, Settings
lazy from learnfit_workers.cluster import ClusterService

logger = logging.getLogger(__name__)

SHUTDOWN_GRACE_SECONDS = 5


class _Server(uvicorn.Server):
    def __init__(self, service: Service, allow_any_host: bool = False) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(service, allow_any_host),
                lifespan="off",
                log_config=None,
                timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS,
            )
        )
        self.service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # End long polls and event streams now, with a response, before the grace period aborts them.
        self.service.stop_event.set()
        self.service.store.completion_notifier.notify_waiters()
        await super().shutdown(sockets)


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise LearnfitError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # Accepted sockets inherit TCP_NODELAY. Without it, a response body waits 40 ms for the headers' ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _format_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_server(settings: Settings, host: str, port: int, data_directory: Path, worker_count: int) -> None:
    """Serve until SIGINT or SIGTERM. A cluster's server ignores `data_directory` and `worker_count`."""
    if settings.token is None and not all(map(is_loopback, [host, *settings.allowed_hosts])):
        raise LearnfitError(
            "A server that other machines can reach needs a token. "
            "Set LEARNFIT_TOKEN to a long random string."
        )
    with _open_listener(host, port) as listener:
        if settings.broker_url:
            service: Service = ClusterService(settings)
            description = "for a cluster"
        else:
            service = EmbeddedService(settings, data_directory, worker_count, SHUTDOWN_GRACE_SECONDS)
            description = f"with {format_count(worker_count, 'worker')} and its data in {data_directory}"
        with service:
            server = _Server(service, allow_any_host=not is_loopback(host) and not settings.allowed_hosts)
            # uvicorn re-raises the signal after stopping. The default handlers would skip `service.__exit__`.
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(signal_number, server.handle_exit)
            logger.info("Serving at %s %s", _format_url(listener), description)
            server.run([listener])


@contextmanager
def temporary_server(workers: int) -> Iterator[Client]:
    """Yield a client of an embedded server with `workers` worker processes.

    The server listens on loopback with a random token, and its data are deleted on exit.
    """
    token = secrets.token_hex()
    # The server has one local user, so its configurable limits are raised to the hard limits.
    settings = Settings.model_construct(
        token=SecretStr(token),
        max_batch_seconds=MAX_TIMEOUT_SECONDS,
        max_job_cpu_hours=float("inf"),
        max_rows=MAX_ROWS,
        max_spec_bytes=MAX_BYTES,
        max_upload_bytes=MAX_BYTES,
    )
    with (
        TemporaryDirectory(prefix="learnfit-") as data_directory,
        EmbeddedService(settings, Path(data_directory), workers) as service,
        _open_listener("127.0.0.1", 0) as listener,
        Client(_format_url(listener), token) as client,
    ):
        server = _Server(service)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()
