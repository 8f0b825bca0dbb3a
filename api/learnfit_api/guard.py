"""Middleware that enforces the allowed hosts and origins, the token and the request size limits."""

from hmac import compare_digest
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from learnfit_api.problems import build_problem_response
from learnfit_api.routes.dashboard import STATIC_FILES
from learnfit_schemas.problems import Problem
from learnfit_workers.settings import Settings

# The paths that need no token.
PUBLIC_PATHS = frozenset({"/healthz", "/readyz", *STATIC_FILES})


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse_hostname(host_header: str) -> str:
    """Return `host_header` without its port, and without the brackets of an IPv6 address."""
    if not host_header.endswith("]"):
        host_header = host_header.rsplit(":", 1)[0]
    return host_header.strip("[]")


class GuardMiddleware:
    """Checks a request's headers before its body is read, and the size of the body while it is read.

    `allow_any_host` is for a server on a non-loopback address, which cannot know its own hostnames and always
    has a token.
    """

    def __init__(self, app: ASGIApp, settings: Settings, allow_any_host: bool) -> None:
        self.app = app
        self.settings = settings
        self.allow_any_host = allow_any_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        received_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            self._check_body_size(request, received_bytes)
            return message

        try:
            self._check_host_and_origin(request)
            self._check_token(request)
            self._check_body_size(request, int(request.headers.get("content-length", 0)))
        except HTTPException as error:
            problem = Problem.from_status(error.status_code, error.detail)
            return await build_problem_response(problem, error.headers)(scope, receive, send)
        return await self.app(scope, receive_within_limit, send)

    def _check_body_size(self, request: Request, byte_count: int) -> None:
        setting_name = "max_upload_bytes" if request.scope["path"] == "/v1/datasets" else "max_spec_bytes"
        max_bytes = getattr(self.settings, setting_name)
        if byte_count > max_bytes:
            raise HTTPException(
                413,
                f"The request body exceeds this server's limit of {max_bytes:,} bytes "
                f"(LEARNFIT_{setting_name.upper()}).",
            )

    def _check_host_and_origin(self, request: Request) -> None:
        """Reject DNS rebinding and cross-origin requests, by which a web page could reach this server."""
        host = request.headers.get("host", "").lower()
        hostname = _parse_hostname(host)
        if not (self.allow_any_host or is_loopback(hostname) or hostname in self.settings.allowed_hosts):
            raise HTTPException(400, f"Host {hostname!r} is not allowed. See LEARNFIT_ALLOWED_HOSTS.")
        origin = request.headers.get("origin", "").lower()
        if origin and origin not in (f"http://{host}", f"https://{host}", *self.settings.cors_origins):
            raise HTTPException(403, f"Origin {origin!r} is not allowed. See LEARNFIT_CORS_ORIGINS.")

    def _check_token(self, request: Request) -> None:
        if self.settings.token is None or request.scope["path"] in PUBLIC_PATHS:
            return
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        # Starlette decodes headers as Latin-1, so this restores the bytes that were sent.
        received_token = credentials.strip().encode("latin-1")
        expected_token = self.settings.token.get_secret_value().encode()
        if scheme.lower() != "bearer" or not compare_digest(received_token, expected_token):
            raise HTTPException(
                401,
                "Send this server's token as `Authorization: Bearer TOKEN`; the client reads LEARNFIT_TOKEN.",
                {"WWW-Authenticate": "Bearer"},
            )
