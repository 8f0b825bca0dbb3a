"""The Python client, the `learnfit jobs` commands and the R example, against a live server."""

import io
import json
import os
import subprocess
import time

import httpx
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import learnfit
from learnfit import InputError
from learnfit_api.cli import app
from learnfit_api.client import Client
from learnfit_schemas.problems import ServiceError
from tests.presentation.helpers import TOKEN, find_program
from tests.requirements import skip_unless_ci
from tests.service.processes import PROJECT_ROOT, find_free_port
from tests.service.stub_planner import Gate, ScriptedJob, make_stage

FAST_FIT_OPTIONS = {"evidence": False, "starts": 4}


@pytest.fixture
def client(server):
    with Client(server.url, TOKEN) as client:
        yield client


def assert_results_equal(remote, local):
    assert local.tables
    assert list(remote.tables) == list(local.tables)
    for name in local.tables:
        pd.testing.assert_frame_equal(remote[name], local[name], check_exact=True)
    assert (remote.warnings, remote.charts) == (local.warnings, local.charts)
    assert remote.provenance["data_hash"] == local.provenance["data_hash"]


def test_client_results_equal_library_results(server, simulated, fitted):
    with Client(server.url, TOKEN) as client:
        remote = client.fit(
            simulated["trials"], ["bandit:qqw", "bandit:rw"], latents=True, starts=np.int64(8), seed=1
        )
        options = {"fit": FAST_FIT_OPTIONS, "seed": 2}
        recovered = client.recover("bandit:rw", from_fit=remote, **options)
    # Results stay readable after the client has closed.
    with client:
        assert_results_equal(remote, fitted)
        assert_results_equal(recovered, learnfit.recover("bandit:rw", from_fit=fitted, **options))
        assert (
            remote.chart("trace", participant=3).to_dict() == fitted.chart("trace", participant=3).to_dict()
        )
        assert remote._repr_html_().replace(" from 1.parquet", "") == fitted._repr_html_()
        with pytest.raises(InputError, match="Did you mean 'trace'"):
            remote.chart("trice")


def test_frames_with_mixed_types_or_no_participant_are_read_as_in_the_library(client, simulated):
    trials = simulated["trials"].query("participant in ['1', '2']")
    mixed_type_frame = trials.assign(
        choice=trials["choice"]
        .astype(object)
        .mask(trials["trial"] == 5, "NA")
        .mask(trials["trial"] == 6, None),
        reward=trials["reward"].astype(bool),
        participant=pd.Categorical(trials["participant"].map({"1": "007", "2": 2})),
    ).set_index(["participant", "trial"])
    mixed_type_frame[3] = [[1, 2]] * len(mixed_type_frame)
    single_participant_frame = trials.query("participant == '1'").drop(columns="participant")
    for frame in (mixed_type_frame, single_participant_frame):
        remote, local = (
            runner.fit(frame, "bandit", check=False, **FAST_FIT_OPTIONS) for runner in (client, learnfit)
        )
        pd.testing.assert_frame_equal(remote["fits"], local["fits"])


def test_a_frame_is_uploaded_once_unless_it_has_been_deleted(client, simulated):
    spec = {"kind": "fit", "data": {"dataset": simulated["trials"]}, "models": ["bandit"]}
    first_spec = client.with_uploads(spec)
    assert client.with_uploads(spec) == first_spec
    client.delete_dataset(first_spec["data"]["dataset"])
    assert client.estimate(spec).trials == 720


def test_local_simulation_is_rerun_and_a_local_fit_is_rejected(client, simulated, fitted):
    assert_results_equal(
        client.fit(simulated, "bandit", **FAST_FIT_OPTIONS),
        learnfit.fit(simulated, "bandit", **FAST_FIT_OPTIONS),
    )
    with pytest.raises(InputError, match="Run its job with this client too"):
        client.recover("bandit:rw", from_fit=fitted)


class LossyTransport(httpx.HTTPTransport):
    """Delivers every request, but loses or truncates the first response for each method and path."""

    def __init__(self):
        super().__init__()
        self.seen_requests = set()

    def handle_request(self, request):
        response = super().handle_request(request)
        key = (request.method, request.url.path)
        if key in self.seen_requests:
            return response
        self.seen_requests.add(key)
        body = response.read()
        if request.method != "GET":
            raise httpx.ReadError("the connection was reset")

        def iter_truncated_body():
            yield body[: len(body) // 2]
            raise httpx.RemoteProtocolError("the connection closed early")

        if "tables" in request.url.path:
            return httpx.Response(200, content=iter_truncated_body())
        return httpx.Response(502)


def test_retries_after_lost_responses_give_one_job_and_complete_tables(server, simulated):
    job_ids_before = {job.id for job in server.client.jobs()}
    with Client(server.url, TOKEN, progress=False) as client:
        client._connection.http = httpx.Client(
            base_url=server.url, headers=server.http.headers, transport=LossyTransport()
        )
        result = client.fit(simulated["trials"], "bandit", check=False, **FAST_FIT_OPTIONS)
        assert_results_equal(
            result, learnfit.fit(simulated["trials"], "bandit", check=False, **FAST_FIT_OPTIONS)
        )
        assert {job.id for job in server.client.jobs()} - job_ids_before == {result.job_id}
        client.delete(result.job_id)
    assert {job.id for job in server.client.jobs()} == job_ids_before


def test_wrong_url_or_token_is_not_retried(server, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("slept job_ids_before a retry"))
    for url, message in [(f"127.0.0.1:{find_free_port()}", "Cannot reach"), (server.url, "token")]:
        with Client(url, "wrong") as client, pytest.raises(ServiceError, match=message):
            client.workers()


def test_commands_list_watch_fetch_and_cancel(server, tmp_path):
    def run_jobs_command(*arguments):
        environment = {"LEARNFIT_SERVER": server.url, "LEARNFIT_TOKEN": TOKEN}
        return CliRunner().invoke(
            app, ["jobs", *map(str, arguments)], env=environment, catch_exceptions=False
        )

    script = ScriptedJob(server.client, make_stage(2, action="gate"))
    blocked_id = server.client.submit(script.spec).id
    try:
        assert blocked_id in run_jobs_command("list", "--state", "queued", "--state", "running").stdout
        assert blocked_id not in run_jobs_command("list", "--kind", "simulate").stdout
        assert "is cancelled" in run_jobs_command("cancel", blocked_id).stdout
    finally:
        Gate(server.directory, script.seed).open()
    with pytest.raises(ServiceError, match="cancelled"):
        run_jobs_command("watch", blocked_id)

    finished_id = server.client.submit({"kind": "simulate", "model": "rating", "participants": 2}).id
    assert "succeeded" in run_jobs_command("watch", finished_id).stdout
    assert "had already succeeded" in run_jobs_command("cancel", finished_id).stdout
    run_jobs_command("fetch", finished_id, "--out", tmp_path)
    assert len(pd.read_csv(tmp_path / "trials.csv")) == 200
    assert "learning_curve" in json.loads((tmp_path / "result.json").read_text())["charts"]
    assert (tmp_path / "report.html").read_text("utf-8") == server.http.get(
        f"/v1/jobs/{finished_id}/report"
    ).text


def test_waiting_shows_progress(server, client, capsys):
    client.run(ScriptedJob(client, make_stage(3, sleep_seconds=0.4)).spec)
    assert "%" in capsys.readouterr().err


def test_r_example_reads_the_tables_of_a_fit(server, tmp_path):
    rscript = find_program("Rscript")
    package_check = subprocess.run([rscript, "-e", "library(httr); library(jsonlite)"], capture_output=True)
    if package_check.returncode != 0:
        skip_unless_ci("needs the R packages httr and jsonlite")
    process = subprocess.run(
        [rscript, PROJECT_ROOT / "examples/r/fit.R", server.url],
        cwd=tmp_path,
        env=os.environ | {"LEARNFIT_TOKEN": TOKEN},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    result = server.client.result(next(server.client.jobs(kind="fit")).id)
    assert result.summary["verdict"] in process.stdout
    printed_table = pd.read_csv(
        io.StringIO(process.stdout[process.stdout.index("  model") :]), sep=r"\s+", nrows=2
    )
    assert list(printed_table["bic"]) == pytest.approx(list(result["comparison"]["bic"]), rel=1e-5)
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")
