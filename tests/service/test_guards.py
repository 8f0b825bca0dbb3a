"""Access control, limits and request validation."""

import json

import httpx
import pytest

from learnfit import InputError
from learnfit_api.client import Client
from learnfit_schemas.problems import ServiceError
from learnfit_workers.settings import load_settings
from tests.service.processes import Server, run_command
from tests.service.stub_planner import ScriptedJob, make_stage

LAB_ORIGIN = "https://lab.example"


@pytest.fixture(scope="module")
def restricted_server(tmp_path_factory):
    """A server with a token, one allowed origin and low limits."""
    limits = {"max_upload_bytes": 2000, "max_spec_bytes": 500, "max_rows": 5, "max_queued_jobs": 2}
    limits |= {"max_job_cpu_hours": 1, "max_batch_seconds": 60}
    with Server(
        tmp_path_factory.mktemp("strict"), token="secret", cors_origins=LAB_ORIGIN, **limits
    ) as server:
        yield server


def get_problem_detail(response, status):
    """Assert that `response` is a problem document with `status`, and return its `detail`."""
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status
    return response.json()["detail"]


@pytest.mark.parametrize("authorization", ["", "Bearer wrong", "Basic secret", "Bearer sécret"])
def test_every_route_but_the_probes_needs_the_token(restricted_server, authorization):
    paths = restricted_server.http.get("/openapi.json").json()["paths"] | {"/openapi.json": ["get"]}
    with httpx.Client(
        base_url=restricted_server.url, headers={"Authorization": authorization.encode()}
    ) as unauthorised_client:
        statuses = {
            (method, path): unauthorised_client.request(method, path).status_code
            for path in paths
            for method in paths[path]
        }
    assert statuses.pop(("get", "/healthz")) == statuses.pop(("get", "/readyz")) == 200
    assert set(statuses.values()) == {401}


def test_client_reads_the_token_from_the_environment(restricted_server, monkeypatch):
    monkeypatch.setenv("LEARNFIT_TOKEN", "secret")
    with Client(restricted_server.url) as client:
        assert client.workers()


def test_foreign_host_and_origin_are_rejected(server):
    assert "rebound.example" in get_problem_detail(
        server.http.get("/v1/jobs", headers={"Host": "rebound.example"}), 400
    )
    upload_options = {"files": {"file": ("a.csv", b"choice,reward\n1,0\n")}}
    for origin in (LAB_ORIGIN, "null", "http://127.0.0.1:1"):
        get_problem_detail(
            server.http.post("/v1/datasets", headers={"Origin": origin}, **upload_options), 403
        )
    assert (
        server.http.post("/v1/datasets", headers={"Origin": server.url}, **upload_options).status_code == 201
    )
    for host in ("localhost:8000", "localhost", "[::1]:8000", "[::1]"):
        assert server.http.get("/v1/jobs", headers={"Host": host}).is_success


def test_allowed_origin_passes_preflight_and_gets_cors_headers(restricted_server):
    preflight_headers = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    assert httpx.options(
        f"{restricted_server.url}/v1/jobs", headers=preflight_headers | {"Origin": LAB_ORIGIN}
    ).is_success
    assert (
        restricted_server.http.get("/v1/jobs", headers={"Origin": LAB_ORIGIN}).headers[
            "access-control-allow-origin"
        ]
        == LAB_ORIGIN
    )
    rejected_response = restricted_server.http.get("/v1/jobs", headers={"Origin": "https://other.example"})
    assert (rejected_response.status_code, rejected_response.headers.get("access-control-allow-origin")) == (
        403,
        None,
    )


def test_non_loopback_address_requires_a_token(tmp_path):
    process = run_command("serve", "--host", "0.0.0.0", "--port", 0, "--data-dir", tmp_path)
    assert process.returncode == 1
    assert "LEARNFIT_TOKEN" in process.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CORS_ORIGINS", "*"),
        ("CORS_ORIGINS", f"{LAB_ORIGIN}/"),
        ("LEASE_SECONDS", "soon"),
        ("BROKER_URL", "redis://"),
        ("MAX_BATCH_SECONDS", "1e9"),
    ],
)
def test_invalid_setting_error_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"LEARNFIT_{name}", value)
    with pytest.raises(InputError, match=f"LEARNFIT_{name}"):
        load_settings()


def test_size_limit_errors_name_their_settings(restricted_server):
    with pytest.raises(ServiceError, match=r"2,000 bytes \(LEARNFIT_MAX_UPLOAD_BYTES\)"):
        restricted_server.client.upload([("big.csv", b"a,b\n" + b"1,2\n" * 5_000_000)])
    with pytest.raises(ServiceError, match=r"6 rows; this server takes 5 \(LEARNFIT_MAX_ROWS\)"):
        restricted_server.client.upload([("long.csv", b"a,b\n" + b"1,2\n" * 6)])
    chunked_response = restricted_server.http.post("/v1/jobs", content=iter([b" " * 300] * 2))
    assert "LEARNFIT_MAX_SPEC_BYTES" in get_problem_detail(chunked_response, 413)


def test_cpu_and_queue_limit_errors_state_their_limits(restricted_server):
    with pytest.raises(InputError, match=r"about 2 hours on one core; this server takes 1 "):
        restricted_server.client.submit(
            ScriptedJob(restricted_server.client, make_stage(7200, sleep_seconds=1.0)).spec
        )
    spec = ScriptedJob(restricted_server.client, make_stage(1, action="gate")).spec
    first_job = restricted_server.client.submit(spec, "first")
    restricted_server.client.submit(spec)
    response = restricted_server.http.post("/v1/jobs", json=spec)
    assert "LEARNFIT_MAX_QUEUED_JOBS" in get_problem_detail(response, 429)
    assert response.headers["retry-after"]
    assert restricted_server.client.submit(spec, "first").id == first_job.id
    restricted_server.client.cancel(first_job.id)
    assert restricted_server.client.submit(spec).state == "queued"


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ('{"kind": "fit",', 400, "not JSON"),
        ("[" * 100_000, 400, "parsing"),
        ("", 422, "empty"),
        ("[]", 422, "kind"),
        ('{"kind": "fti"}', 422, "kind"),
        ('{"kind": "fit", "data": {"dataset": "x"}, "models": ["bandit"], "seed": NaN}', 422, "seed"),
        ('{"kind": "fit", "data": {"dataset": "x"}, "models": ["bandit"], "sede": 1}', 422, "'seed'"),
        ('{"kind": "fit", "data": {"dataset": "x\\u0000"}, "models": ["bandit"]}', 422, "no dataset"),
        ('{"kind": "fit", "data": {"dataset": "\\ud800"}, "models": ["bandit"]}', 422, "data.dataset"),
        ('{"kind": "fit", "data": {"job": "x"}, "models": ["bandit"]}', 422, "data.job"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_invalid_body_gets_a_problem_that_names_the_cause(server, body, status, message):
    response = server.http.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"})
    assert message in get_problem_detail(response, status)


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/jobs/estimate", "/v1/jobs/check"])
def test_duplicate_field_is_rejected(server, path):
    body = '{"kind": "simulate", "model": "bandit", "parameters": {"alpha": 0.1, "alpha": 0.9}}'
    response = server.http.post(path, content=body, headers={"Content-Type": "application/json"})
    assert "'alpha' is given 2 times" in get_problem_detail(response, 422)


def test_missing_json_content_type_is_a_415(server):
    assert "Content-Type" in get_problem_detail(
        server.http.post("/v1/jobs", content=json.dumps({"kind": "fit"})), 415
    )


def test_server_rejects_a_data_path(server, tmp_path):
    (tmp_path / "a.csv").write_text("participant,choice,reward\na,1,0\n")
    with pytest.raises(InputError, match=r"data\.path: A server reads no path"):
        server.client.submit({"kind": "fit", "data": {"path": str(tmp_path / "a.csv")}, "models": ["bandit"]})


def test_documentation_pages_that_need_a_cdn_are_disabled(server):
    for path in ("/docs", "/redoc"):
        get_problem_detail(server.http.get(path), 404)


def test_row_limit_applies_to_a_simulate_job_used_as_data(tmp_path):
    with Server(tmp_path, max_rows=5) as server:
        job_id = server.client.run({"kind": "simulate", "model": "bandit", "participants": 1}).job_id
        spec = {"kind": "fit", "data": {"job": job_id}, "models": ["bandit"]}
        assert "LEARNFIT_MAX_ROWS" in get_problem_detail(server.http.post("/v1/jobs", json=spec), 422)
