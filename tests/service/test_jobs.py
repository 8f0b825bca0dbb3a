"""The lifecycle of jobs and datasets over HTTP, with stand-in jobs."""

import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from learnfit import InputError
from learnfit_schemas.problems import ServiceError
from tests.service.processes import run_command, wait_until
from tests.service.stub_planner import Gate, ScriptedJob, make_stage


def start_blocked_job(server):
    """Return (script, job id, gate) of a job whose second stage has one blocked batch and three finished."""
    script = ScriptedJob(server.client, make_stage(2), make_stage(4, action="gate"))
    job_id = server.client.submit(script.spec).id
    wait_until(lambda: server.client.job(job_id).progress.done == 3)
    return script, job_id, Gate(server.directory, script.seed)


def test_submit_returns_a_queued_job_and_its_location(server):
    script = ScriptedJob(server.client, make_stage(3), make_stage(0), make_stage(2))
    response = server.http.post("/v1/jobs", json=script.spec)
    assert (response.status_code, response.json()["state"]) == (202, "queued")
    job = server.http.get(response.headers["location"], params={"wait": 60}).json()
    assert (job["state"], job["progress"]["fraction"], job["error"]) == ("succeeded", 1, None)
    result = server.http.get(response.headers["location"] + "/result").json()
    assert (result["tables"], result["warnings"]) == (["draws", "totals"], [])
    script.assert_result_matches(server.client.result(job["id"]))
    assert f"job={job['id']} succeeded" in server.read_log()


def test_progress_gives_stage_fraction_and_time_remaining(server):
    _, job_id, gate = start_blocked_job(server)
    job = server.client.job(job_id, wait=0.1)
    assert (job.state, job.progress.stage, job.progress.total) == ("running", "stage 1", 4)
    assert job.progress.fraction == 0.5 + 0.5 * 3 / 4
    assert job.progress.seconds_remaining is not None
    assert server.http.get(f"/v1/jobs/{job_id}/result").status_code == 409
    wait_until(lambda: [(worker.slots, worker.busy) for worker in server.client.workers()] == [(2, 1)])
    gate.open()


def test_event_stream_lasts_until_the_job_ends(server):
    _, job_id, gate = start_blocked_job(server)
    states = []
    with server.http.stream("GET", f"/v1/jobs/{job_id}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        for line in response.iter_lines():
            if line.startswith("data:"):
                states.append(json.loads(line.removeprefix("data:"))["state"])
                gate.open()
    assert (states[0], states[-1]) == ("running", "succeeded")


def test_input_error_in_a_batch_fails_the_job_with_its_message(server):
    with pytest.raises(InputError, match="Participant 's07' has no trials") as raised:
        server.client.run(
            ScriptedJob(server.client, make_stage(3, action="reject", action_batch_index=2)).spec
        )
    assert raised.value.place == "data"


def test_unexpected_exception_is_logged_and_hidden_from_the_client(server):
    job = server.client.wait(
        server.client.submit(ScriptedJob(server.client, make_stage(3, action="raise")).spec).id
    )
    assert (job.state, job.retries, job.error.status) == ("failed", 0, 500)
    assert "secret" not in job.model_dump_json()
    wait_until(lambda: job.id in server.read_log())
    assert "ZeroDivisionError: a secret of the server" in server.read_log()


def test_concurrent_submits_with_one_idempotency_key_create_one_job(server):
    spec = ScriptedJob(server.client, make_stage(1)).spec
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: server.client.submit(spec, "once").id, range(6)))) == 1
    with pytest.raises(InputError, match="another spec"):
        server.client.submit(spec | {"seed": 0}, "once")


def test_dataset_cannot_be_deleted_while_an_unfinished_job_reads_it(server):
    script, job_id, gate = start_blocked_job(server)
    with pytest.raises(ServiceError, match="unfinished job reads this dataset"):
        server.client.delete_dataset(script.dataset_id)
    gate.open()
    server.client.wait(job_id)
    server.client.delete_dataset(script.dataset_id)
    script.assert_result_matches(server.client.result(job_id))
    with pytest.raises(InputError, match="no dataset"):
        server.client.submit(script.spec)


def test_deleting_a_running_job_ends_it_and_frees_its_dataset(server):
    script, job_id, gate = start_blocked_job(server)
    server.client.delete(job_id)
    gate.open()
    server.client.delete_dataset(script.dataset_id)
    for route in ("", "/events", "/result", "/tables/draws"):
        assert server.http.get(f"/v1/jobs/{job_id}{route}").status_code == 404


def test_cancel_does_not_change_a_finished_job(server):
    job_id = server.client.submit(ScriptedJob(server.client, make_stage(1)).spec).id
    server.client.wait(job_id)
    assert server.client.cancel(job_id).state == "succeeded"


def test_pages_list_each_job_once_newest_first(server):
    spec = ScriptedJob(server.client, make_stage(1, action="reject")).spec
    submitted_ids = [server.client.wait(server.client.submit(spec).id).id for _ in range(5)]
    listed_jobs = []
    query = {"state": "failed", "kind": "fit", "limit": 2}
    while query.get("cursor", True):
        page = server.http.get("/v1/jobs", params=query).json()
        listed_jobs += page["items"]
        query["cursor"] = page["next"]
    assert [job["id"] for job in listed_jobs[:5]] == submitted_ids[::-1]
    assert {job["state"] for job in listed_jobs} == {"failed"}
    assert server.http.get("/v1/jobs", params={"kind": "other"}).json() == {"items": [], "next": None}


def test_estimate_creates_no_job(server):
    job_ids_before = [job.id for job in server.client.jobs()]
    assert (
        server.client.estimate(ScriptedJob(server.client, make_stage(10, sleep_seconds=2.0)).spec).cpu_seconds
        == 20
    )
    assert [job.id for job in server.client.jobs()] == job_ids_before


def test_large_table_is_served_in_chunks_and_by_offset_and_limit(server):
    script = ScriptedJob(server.client, make_stage(5, row_count=9_000))
    job_id = server.client.submit(script.spec).id
    result = server.client.result(job_id)
    script.assert_result_matches(result)
    assert len(list(result.tables.pieces("draws"))) == 3
    rows = server.http.get(f"/v1/jobs/{job_id}/tables/draws", params={"offset": 17_990, "limit": 20}).json()
    expected = result["draws"].iloc[17_990:18_010].reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.DataFrame(rows), expected, check_exact=True)
    response = server.http.get(f"/v1/jobs/{job_id}/tables/draw")
    assert (response.status_code, response.json()["detail"]) == (
        404,
        "Unknown table 'draw'. Did you mean 'draws'?",
    )


def test_several_files_make_one_dataset(server):
    files = [
        (f"{name}.csv", f"participant,choice,reward\n{name},1,0\n{name},2,1\n".encode()) for name in "ab"
    ]
    dataset = server.client.upload(files)
    assert (dataset.rows, dataset.files) == (4, ["a.csv", "b.csv"])
    assert server.http.get("/v1/datasets").json()["items"][0]["id"] == dataset.id


@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\xff\xfe"])
def test_unreadable_file_is_rejected_at_upload(server, content):
    with pytest.raises(InputError, match=r"mine\.csv"):
        server.client.upload([("mine.csv", content)])


def test_metrics_count_jobs_and_requests(server):
    def read_metrics():
        families = text_string_to_metric_families(server.http.get("/metrics").text)
        return {
            (sample.name, *sample.labels.values()): sample.value
            for family in families
            for sample in family.samples
        }

    before = read_metrics()
    server.client.wait(
        server.client.submit(ScriptedJob(server.client, make_stage(1, action="reject")).spec).id
    )
    after = read_metrics()
    assert after["learnfit_jobs", "failed"] == before["learnfit_jobs", "failed"] + 1
    assert after["learnfit_slots",] == 2
    assert after["learnfit_request_seconds_count", "GET", "/v1/jobs/{job_id}", "200"] >= 1


def test_second_server_cannot_share_the_data_directory(server):
    process = run_command("serve", "--port", 0, "--data-dir", server.directory / "data")
    assert process.returncode == 1
    assert "Another server is using" in process.stderr
