"""A cluster without faults: several API processes, notifications, real jobs and Celery's tools."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import learnfit
from learnfit_workers.store.database import PostgresStore
from learnfit_workers.store.schema import metadata
from tests.cluster.servers import Cluster, wait_for_slots
from tests.service.conformance import check_conformance
from tests.service.processes import build_environment, wait_until
from tests.service.stub_planner import Gate, ScriptedJob, make_stage


@pytest.fixture(scope="module")
def cluster():
    """Two APIs and a worker, all started at once on an empty database."""
    with Cluster() as cluster, ThreadPoolExecutor() as pool:
        futures = [
            pool.submit(cluster.add_server),
            pool.submit(cluster.add_server),
            pool.submit(cluster.add_worker),
        ]
        cluster.first_server, cluster.second_server, cluster.worker = (future.result() for future in futures)
        wait_for_slots(cluster.first_server.client, 1)
        yield cluster


@pytest.fixture
def store(cluster):
    store = PostgresStore(cluster.postgres.url, lease_seconds=30)
    yield store
    store.engine.dispose()


def test_migrations_build_the_schema_that_the_code_uses(store):
    with store.begin_transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_two_apis_serve_one_database(cluster):
    script = ScriptedJob(cluster.first_server.client, make_stage(5), make_stage(2))
    with ThreadPoolExecutor() as pool:
        clients = [cluster.first_server.client, cluster.second_server.client] * 3
        (job_id,) = set(pool.map(lambda client: client.submit(script.spec, "same").id, clients))
    script.assert_result_matches(cluster.second_server.client.result(job_id))
    wait_until(lambda: f"job={job_id} succeeded" in cluster.worker.read_log())


def test_job_completion_notifies_other_processes(cluster, store):
    script = ScriptedJob(cluster.first_server.client, make_stage(1, action="gate"))
    job_id = cluster.first_server.client.submit(script.spec).id
    ended = Event()
    listener_count_query = text(
        "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND state = 'idle'"
    )
    with ThreadPoolExecutor() as pool, store.completion_notifier.register_waiter(job_id, ended.set):
        pool.submit(store.listen_for_job_completions, ended)
        try:
            wait_until(lambda: store.fetch_rows(listener_count_query) == [(3,)])
            Gate(cluster.directory, script.seed).open()
            assert ended.wait(60)
        finally:
            ended.set()


def test_real_jobs_return_the_same_tables_as_the_library(cluster):
    client = cluster.first_server.client
    simulate_spec = {
        "kind": "simulate",
        "model": "bandit",
        "task": {"name": "bandit"},
        "participants": 6,
        "seed": 3,
    }
    job_id = client.submit(simulate_spec).id
    trials = client.result(job_id)["trials"]
    pd.testing.assert_frame_equal(trials, learnfit.run(simulate_spec)["trials"], check_exact=True)
    fitted = client.run(
        {"kind": "fit", "data": {"job": job_id}, "models": ["bandit", "bandit:qqw"], "seed": 3}
    )
    expected = learnfit.fit(trials, models=["bandit", "bandit:qqw"], seed=3)
    for name in ("fits", "parameters", "comparison"):
        pd.testing.assert_frame_equal(fitted[name], expected[name], check_exact=True)


def test_celery_inspect_lists_the_batch_task(cluster):
    (worker,) = cluster.first_server.client.workers()
    command = [sys.executable, "-m", "celery", "-A", "learnfit_workers.celery_app", "inspect", "registered"]
    inspection = subprocess.run(
        [*command, "-t", "30", "-d", worker.name],
        env=build_environment(**cluster.settings),
        capture_output=True,
        text=True,
    )
    assert "learnfit.batch" in inspection.stdout, inspection.stderr


def test_api_conforms_to_its_openapi_schema_on_postgres(cluster):
    check_conformance(cluster.second_server, max_example_count=8)
