"""HTTP requests to a server, retried across a restart or a dropped connection."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import IO, Any

import httpx
import stamina
from stamina.exceptions import TryAgain

from learnfit_schemas.errors import InputError
from learnfit_schemas.problems import Problem, ServiceError

CONNECT_TIMEOUT_SECONDS = 10
READ_TIMEOUT_SECONDS = 300
MIN_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 5
# For an address that accepts connections and drops them, and has never sent a response.
MAX_UNANSWERED_ATTEMPTS = 5

# The statuses of a server, or its proxy, that is temporarily unavailable.
_TRANSIENT_STATUSES = (502, 503, 504)
_RETRY_NAME = "learnfit_api.connection"


def _is_foreign_record(record: logging.LogRecord) -> bool:
    return getattr(record, "stamina.callable", None) != _RETRY_NAME


# stamina logs a warning for each retry. Its hooks are process-wide and belong to the user's program, so they
# stay as they are, and this filter drops only the records of this module's retries.
logging.getLogger("stamina").addFilter(_is_foreign_record)


class Connection:
    """A connection to the server at `url`. Requests may be sent more than once, so must be idempotent."""

    def __init__(self, url: str, token: str | None, retry_seconds: float) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self._token = token
        self._retry_seconds = retry_seconds
        self._has_received_response = False

    @cached_property
    def http(self) -> httpx.Client:
        try:
            return httpx.Client(
                base_url=self.url,
                headers={b"Authorization": f"Bearer {self._token}".encode()} if self._token else {},
                timeout=httpx.Timeout(READ_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS),
                # Loopback requests bypass HTTP_PROXY: a proxy could not deliver them, and must not see them.
                mounts=dict.fromkeys(["all://127.0.0.1", "all://localhost"]),
            )
        except httpx.InvalidURL as error:
            raise InputError(f"Invalid server URL {self.url!r}: {error}") from None

    def close(self) -> None:
        """Close the connection pool. A later request, such as for a result's table, opens a new one."""
        self.http.close()
        del self.http

    def request_json(self, method: str, url: str, **options: Any) -> Any:
        """Return the decoded response body, or None if it is empty. `options` are passed to httpx."""
        return self._send_with_retries(
            method, url, options, lambda response: response.json() if response.read() else None
        )

    def download_file(self, url: str, file: IO[bytes], **options: Any) -> None:
        """Replace the content of `file` with the response body. `options` are passed to httpx."""

        def write_body(response: httpx.Response) -> None:
            # Discard what an interrupted attempt wrote.
            file.seek(0)
            file.truncate()
            file.writelines(response.iter_bytes())

        self._send_with_retries("GET", url, options, write_body)

    def _send_with_retries[T](
        self, method: str, url: str, options: dict[str, Any], read_body: Callable[[httpx.Response], T]
    ) -> T:
        # The first attempt runs before stamina starts its timeout, so that `retry_seconds` counts from the
        # first failure. A long poll or a large download can take longer than that before it fails.
        try:
            return self._send_once(method, url, options, read_body, attempt_number=1)
        except TryAgain as failure:
            first_failure = failure
        for attempt in stamina.retry_context(
            on=TryAgain,
            attempts=None,
            # stamina warns about a timeout of 0. One that equals the first backoff allows no retry either.
            timeout=max(self._retry_seconds, MIN_BACKOFF_SECONDS),
            wait_initial=MIN_BACKOFF_SECONDS,
            wait_max=MAX_BACKOFF_SECONDS,
            # Jitter would draw from the global `random` generator, which the user may have seeded.
            wait_jitter=0,
            name=_RETRY_NAME,
        ):
            with attempt:
                if attempt.num == 1:
                    raise first_failure
                return self._send_once(method, url, options, read_body, attempt.num)
        raise AssertionError("stamina raises the last error when it stops retrying.")

    def _send_once[T](
        self,
        method: str,
        url: str,
        options: dict[str, Any],
        read_body: Callable[[httpx.Response], T],
        attempt_number: int,
    ) -> T:
        """Return `read_body(response)`. A transient error is raised as the cause of a `TryAgain`."""
        try:
            with self.http.stream(method, url, **options) as response:
                self._has_received_response = True
                # A 404 for a retried DELETE means that an earlier attempt succeeded.
                was_deleted = attempt_number > 1 and method == "DELETE" and response.status_code == 404
                if response.is_success or was_deleted:
                    return read_body(response)
                error = self._read_error(response)
                if response.status_code in _TRANSIENT_STATUSES:
                    raise TryAgain(after=_parse_retry_after(response)) from error
                raise error
        except httpx.TransportError as transport_error:
            error = ServiceError(503, f"Cannot reach {self.url}: {transport_error}")
            if self._is_transient(transport_error, attempt_number):
                raise TryAgain from error
            raise error from None

    def _is_transient(self, error: httpx.TransportError, attempt_number: int) -> bool:
        if self._has_received_response:
            return True
        # If there has never been a response, the URL is probably wrong or the server is not running.
        was_dropped = isinstance(error, httpx.ReadError | httpx.RemoteProtocolError)
        return was_dropped and attempt_number < MAX_UNANSWERED_ATTEMPTS

    def _read_error(self, response: httpx.Response) -> Exception:
        if response.headers.get("content-type") == "application/problem+json":
            return Problem.model_validate_json(response.read()).to_error()
        status = response.status_code
        return ServiceError(
            status, f"{self.url} returned status {status} without a learnfit problem document."
        )


def _parse_retry_after(response: httpx.Response) -> float | datetime | None:
    """Return the Retry-After header as seconds or as a time, or None if it is absent or invalid."""
    header = response.headers.get("retry-after", "")
    if header.isdecimal():
        return float(header)
    try:
        retry_time = parsedate_to_datetime(header)
    except ValueError:
        return None
    return retry_time.replace(tzinfo=retry_time.tzinfo or UTC)
