"""The client's retries, against a mock transport and with a simulated clock."""

import logging
import random
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest
import stamina

from learnfit_api.connection import MAX_BACKOFF_SECONDS, MAX_UNANSWERED_ATTEMPTS, Connection
from learnfit_schemas.problems import ServiceError

SUCCESS = httpx.Response(200, json="ok")


class SimulatedClock:
    """Replaces `time.monotonic` and `time.sleep`, and records the duration of each sleep."""

    def __init__(self):
        self.seconds = 0.0
        self.sleeps = []

    def get_time(self):
        return self.seconds

    def record_sleep(self, seconds):
        self.sleeps.append(float(seconds))
        self.seconds += seconds


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimulatedClock()
    monkeypatch.setattr(time, "monotonic", clock.get_time)
    monkeypatch.setattr(time, "sleep", clock.record_sleep)
    return clock


def create_connection(*outcomes, retry_seconds=120):
    """Return a connection whose requests have these `outcomes` in order, the last one repeatedly.

    An outcome is a response, an exception to raise, or a function that does either.
    """
    remaining_outcomes = list(outcomes)

    def handle_request(request):
        outcome = remaining_outcomes.pop(0) if len(remaining_outcomes) > 1 else remaining_outcomes[0]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome() if callable(outcome) else outcome

    connection = Connection("127.0.0.1", None, retry_seconds)
    connection.http = httpx.Client(base_url=connection.url, transport=httpx.MockTransport(handle_request))
    return connection


@pytest.mark.parametrize("status", [502, 503, 504])
def test_transient_status_is_retried_with_exponential_backoff(clock, status):
    connection = create_connection(*[httpx.Response(status)] * 8, SUCCESS)
    assert connection.request_json("GET", "/") == "ok"
    assert clock.sleeps == pytest.approx([0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5])


@pytest.mark.parametrize("status", [401, 404, 429, 500])
def test_other_status_is_not_retried(clock, status):
    connection = create_connection(httpx.Response(status, headers={"Retry-After": "1"}), SUCCESS)
    with pytest.raises(ServiceError) as raised:
        connection.request_json("GET", "/")
    assert (raised.value.status, clock.sleeps) == (status, [])


# 7200 seconds take over 1,024 attempts, at which 2 ** attempt no longer fits in a float.
@pytest.mark.parametrize("retry_seconds", [20, 7200])
def test_retries_last_for_retry_seconds(clock, retry_seconds):
    connection = create_connection(
        httpx.Response(502), httpx.ConnectError("refused"), retry_seconds=retry_seconds
    )
    with pytest.raises(ServiceError, match=r"Cannot reach .*refused") as raised:
        connection.request_json("GET", "/")
    assert raised.value.status == 503
    assert retry_seconds - MAX_BACKOFF_SECONDS <= clock.seconds <= retry_seconds
    assert max(clock.sleeps) == MAX_BACKOFF_SECONDS


def test_zero_retry_seconds_disables_retries(clock):
    with pytest.raises(ServiceError, match="502"):
        create_connection(httpx.Response(502), SUCCESS, retry_seconds=0).request_json("GET", "/")
    assert clock.sleeps == []


def test_retry_seconds_counts_from_the_first_failure(clock):
    def fail_long_poll():
        clock.seconds += 600
        raise httpx.ReadError("reset")

    assert create_connection(fail_long_poll, SUCCESS, retry_seconds=10).request_json("GET", "/") == "ok"


@pytest.mark.parametrize(
    ("error", "attempt_count"),
    [(httpx.ConnectError("refused"), 1), (httpx.ReadError("reset"), MAX_UNANSWERED_ATTEMPTS)],
)
def test_server_that_has_never_responded_fails_quickly(clock, error, attempt_count):
    with pytest.raises(ServiceError, match="Cannot reach"):
        create_connection(error, retry_seconds=7200).request_json("GET", "/")
    assert len(clock.sleeps) == attempt_count - 1
    assert clock.seconds < 3


@pytest.mark.parametrize(("header", "expected_seconds"), [("30", 30), ("0", 0.1), ("-5", 0.1), ("soon", 0.1)])
def test_retry_after_seconds_is_the_minimum_backoff(clock, header, expected_seconds):
    connection = create_connection(httpx.Response(503, headers={"Retry-After": header}), SUCCESS)
    assert connection.request_json("GET", "/") == "ok"
    assert clock.sleeps == [expected_seconds]


def test_retry_after_date_is_honoured(clock):
    header = format_datetime(datetime.now(UTC) + timedelta(seconds=60), usegmt=True)
    connection = create_connection(httpx.Response(503, headers={"Retry-After": header}), SUCCESS)
    assert connection.request_json("GET", "/") == "ok"
    assert clock.sleeps == [pytest.approx(60, abs=10)]


def test_retry_after_beyond_retry_seconds_fails_without_waiting(clock):
    connection = create_connection(httpx.Response(503, headers={"Retry-After": "121"}), SUCCESS)
    with pytest.raises(ServiceError, match="503"):
        connection.request_json("GET", "/")
    assert clock.sleeps == []


def test_retries_do_not_advance_the_global_random_generator():
    state_before = random.getstate()
    assert create_connection(httpx.Response(502), SUCCESS).request_json("GET", "/") == "ok"
    assert random.getstate() == state_before


def test_only_the_retries_of_the_users_program_are_logged(caplog):
    caplog.set_level(logging.DEBUG, logger="stamina")
    assert create_connection(httpx.Response(502), SUCCESS).request_json("GET", "/") == "ok"
    for attempt in stamina.retry_context(on=KeyError, name="user"):
        with attempt:
            if attempt.num == 1:
                raise KeyError
    records = [record for record in caplog.records if record.name == "stamina"]
    assert [getattr(record, "stamina.callable") for record in records] == ["user"]
