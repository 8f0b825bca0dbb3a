"""A real server opens everything that learnfit 0.1.0 stored, on SQLite and on PostgreSQL."""

from hashlib import sha256
from xml.etree import ElementTree

import pandas as pd
import pytest

import learnfit
from tests.cluster.servers import Cluster
from tests.service.processes import Server
from tests.store.released_store import (
    EXPECTED,
    hash_chart_numbers,
    hash_report_numbers,
    write_postgres_store,
    write_sqlite_store,
)

DATASET_IDS = {label: dataset["description"]["id"] for label, dataset in EXPECTED["datasets"].items()}
# Each job's label was also its idempotency key, except for the cancelled job.
JOB_IDS = {label: job["job"]["id"] for label, job in EXPECTED["jobs"].items()}
SUCCEEDED_LABELS = [label for label, job in EXPECTED["jobs"].items() if "result" in job]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    """A server that migrated the store when it started."""
    if request.param == "sqlite":
        directory = tmp_path_factory.mktemp("released")
        write_sqlite_store(directory / "data")
        with Server(directory) as embedded_server:
            yield embedded_server
    else:
        with Cluster() as cluster:
            write_postgres_store(cluster.postgres.url)
            # The worker starts first, so it must tolerate a database that is not yet migrated.
            cluster.add_worker()
            yield cluster.add_server()


def get_response(server, path, **query):
    return server.http.get(f"/v1/{path}", params=query).raise_for_status()


def test_all_datasets_and_jobs_are_listed(server):
    assert {item["id"] for item in get_response(server, "datasets").json()["items"]} == {
        *DATASET_IDS.values()
    }
    assert {job.id for job in server.client.jobs()} >= {*JOB_IDS.values(), EXPECTED["unfinished"]["id"]}


@pytest.mark.parametrize("label", DATASET_IDS)
def test_dataset_and_preview_are_unchanged(server, label):
    expected = EXPECTED["datasets"][label]
    assert get_response(server, f"datasets/{DATASET_IDS[label]}").json() == expected["description"]
    assert get_response(server, f"datasets/{DATASET_IDS[label]}/preview").json() == expected["preview"]


@pytest.mark.parametrize("label", JOB_IDS)
def test_job_and_spec_are_unchanged(server, label):
    expected = EXPECTED["jobs"][label]
    assert get_response(server, f"jobs/{JOB_IDS[label]}").json() == expected["job"]
    assert get_response(server, f"jobs/{JOB_IDS[label]}/spec").json() == expected["spec"]


@pytest.mark.parametrize("label", SUCCEEDED_LABELS)
def test_result_and_tables_are_unchanged(server, label):
    expected = EXPECTED["jobs"][label]
    result = get_response(server, f"jobs/{JOB_IDS[label]}/result").json()
    assert result == expected["result"]
    table_hashes = {}
    for name in result["tables"]:
        response = get_response(server, f"jobs/{JOB_IDS[label]}/tables/{name}", format="csv")
        table_hashes[name] = sha256(response.content).hexdigest()
    assert table_hashes == expected["table_csv_sha256"]


@pytest.mark.parametrize("label", SUCCEEDED_LABELS)
def test_charts_and_report_are_built_from_the_stored_result(server, label):
    expected = EXPECTED["jobs"][label]
    chart_hashes = {
        name: hash_chart_numbers(get_response(server, f"jobs/{JOB_IDS[label]}/charts/{name}").json())
        for name in expected["result"]["charts"]
    }
    assert chart_hashes == expected["chart_numbers_sha256"]
    report = get_response(server, f"jobs/{JOB_IDS[label]}/report").text
    assert hash_report_numbers(report) == expected["report_numbers_sha256"]


@pytest.mark.parametrize(
    ("label", "name"), [("fit", "comparison"), ("recover", "confusion"), ("discover", "rule")]
)
def test_chart_is_rendered_as_svg(server, label, name):
    response = get_response(server, f"jobs/{JOB_IDS[label]}/charts/{name}", format="svg")
    assert ElementTree.fromstring(response.content).tag == "{http://www.w3.org/2000/svg}svg"


@pytest.mark.parametrize("label", [*SUCCEEDED_LABELS, "failed"])
def test_idempotency_key_returns_the_stored_job(server, label):
    spec = EXPECTED["jobs"][label]["spec"]
    assert server.client.submit(spec, idempotency_key=label).id == JOB_IDS[label]
    with pytest.raises(learnfit.InputError, match="another spec"):
        server.client.submit(spec | {"seed": 99}, idempotency_key=label)


def test_unfinished_job_restarts_and_equals_a_new_submission(server):
    restarted = server.client.result(EXPECTED["unfinished"]["id"])
    resubmitted = server.client.run(EXPECTED["unfinished"]["spec"])
    assert restarted.provenance["version"] == learnfit.__version__
    assert restarted.summary == resubmitted.summary
    for name in ("fits", "parameters", "draws"):
        pd.testing.assert_frame_equal(restarted[name], resubmitted[name], check_exact=True)


def test_stored_text_dataset_is_an_input_to_a_new_job(server):
    spec = EXPECTED["jobs"]["fit"]["spec"]
    assert spec["data"] == {"dataset": DATASET_IDS["csv"]}
    assert_same_fits(server.client.run(spec), server.client.result(JOB_IDS["fit"]))


def test_stored_simulation_supplies_data_and_parameters_to_a_new_job(server):
    spec = EXPECTED["jobs"]["fit_given"]["spec"]
    assert spec["data"] == spec["at"] == {"job": JOB_IDS["simulate"]}
    assert_same_fits(server.client.run(spec), server.client.result(JOB_IDS["fit_given"]))


@pytest.mark.parametrize("label", ["fit", "fit_hierarchical"])
def test_stored_fit_supplies_parameters_to_a_new_recovery(server, label):
    spec = {"kind": "recover", "models": ["bandit:rw"], "from_fit": {"job": JOB_IDS[label]}, "repeats": 1}
    recovered = server.client.run(spec)["recovered"]
    estimates = server.client.result(JOB_IDS[label])["parameters"].query("model == 'bandit:rw'")
    assert sorted(recovered["true"]) == pytest.approx(sorted(estimates["estimate"]))


@pytest.mark.parametrize("label", ["discover", "discover_sindy"])
def test_stored_discovery_supplies_its_rule_to_a_new_fit_of_a_stored_parquet_dataset(server, label):
    model = {"model": "rating", "name": "discovered", "rule": {"job": JOB_IDS[label]}}
    spec = {"kind": "fit", "data": {"dataset": DATASET_IDS["parquet"]}, "models": [model], "check": False}
    result = server.client.run(spec)
    stored_result = EXPECTED["jobs"][label]["result"]
    assert result.summary["models"][0]["rules"] == {"learn": stored_result["summary"]["rule"]["update"]}
    assert result.provenance["data_hash"] == stored_result["provenance"]["data_hash"]


def assert_same_fits(result, stored_result):
    """The tolerance allows for another processor than the one that computed `stored_result`."""
    assert result.provenance["data_hash"] == stored_result.provenance["data_hash"]
    columns = ["model", "participant", "nll"]
    pd.testing.assert_frame_equal(result["fits"][columns], stored_result["fits"][columns], rtol=1e-4)
