"""Fault injection on the embedded pool and on Celery, each with two slots."""

import os
import signal
import time
from dataclasses import dataclass

import psutil
import psycopg
import pytest

import learnfit
from learnfit_schemas.problems import ServiceError
from learnfit_workers import broker
from learnfit_workers.messages import OPEN_STAGE_INDEX, BatchMessage
from learnfit_workers.settings import Settings
from tests.cluster.servers import Cluster, wait_for_slots
from tests.service.processes import Process, Server, wait_until
from tests.service.stub_planner import EVERY_BATCH, Gate, ScriptedJob, make_stage

LEASE_SECONDS = 3


@dataclass
class Deployment:
    server: Server
    # The embedded server is its own worker.
    worker: Process
    cluster: Cluster | None = None

    @property
    def client(self):
        return self.server.client

    def submit_blocked_job(self):
        """Submit a job of three stages, and return when a batch of the second is blocked at its gate."""
        script = ScriptedJob(
            self.client, make_stage(3), make_stage(12, action="gate", action_batch_index=3), make_stage(4)
        )
        job_id = self.client.submit(script.spec).id
        gate = Gate(self.server.directory, script.seed)
        wait_until(gate.read_pids)
        return script, job_id, gate

    def finish_job(self, script, job_id, gate):
        """Open `gate`, check the job's result, and return the job."""
        gate.open()
        script.assert_result_matches(self.client.result(job_id))
        return self.client.job(job_id)

    def assert_new_job_succeeds(self):
        script = ScriptedJob(self.client, make_stage(4), make_stage(2))
        script.assert_result_matches(self.client.run(script.spec))


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("embedded"), workers=2, lease_seconds=LEASE_SECONDS) as server:
        yield Deployment(server, server)


@pytest.fixture(scope="module")
def celery():
    with Cluster(lease_seconds=LEASE_SECONDS) as cluster:
        server = cluster.add_server()
        worker = cluster.add_worker(concurrency=2)
        wait_for_slots(server.client, 2)
        yield Deployment(server, worker, cluster)


@pytest.fixture(params=["embedded", "celery"])
def deployment(request):
    return request.getfixturevalue(request.param)


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_batch_is_retried_after_its_process_is_killed(deployment):
    script, job_id, gate = deployment.submit_blocked_job()
    os.kill(gate.read_pids()[0], signal.SIGKILL)
    assert deployment.finish_job(script, job_id, gate).retries >= 1
    assert len(gate.read_pids()) == 2


def test_job_resumes_after_its_worker_is_killed(deployment):
    script, job_id, gate = deployment.submit_blocked_job()
    deployment.worker.kill()
    deployment.worker.start().wait_until_ready()
    deployment.finish_job(script, job_id, gate)
    assert len(gate.read_pids()) == 2


def test_job_resumes_after_the_api_is_killed(deployment):
    script, job_id, gate = deployment.submit_blocked_job()
    deployment.server.stop(signal.SIGKILL)
    if not deployment.cluster:
        wait_until(lambda: has_exited(gate.read_pids()[0]))
    deployment.server.start().wait_until_ready()
    deployment.finish_job(script, job_id, gate)
    assert len(gate.read_pids()) == (1 if deployment.cluster else 2)


def test_terminated_worker_finishes_its_batch_first(deployment):
    script, job_id, gate = deployment.submit_blocked_job()
    deployment.worker.popen.terminate()
    gate.open()
    assert deployment.worker.popen.wait(60) == 0
    deployment.worker.start().wait_until_ready()
    assert deployment.finish_job(script, job_id, gate).retries == 0
    assert len(gate.read_pids()) == 1


def test_batch_longer_than_the_lease_runs_once(deployment):
    script, job_id, gate = deployment.submit_blocked_job()
    time.sleep(2 * LEASE_SECONDS)
    assert deployment.finish_job(script, job_id, gate).retries == 0
    assert len(gate.read_pids()) == 1


def test_late_output_of_a_suspended_process_is_ignored(celery):
    script, job_id, gate = celery.submit_blocked_job()
    suspended_pid = gate.read_pids()[0]
    os.kill(suspended_pid, signal.SIGSTOP)
    wait_until(lambda: len(gate.read_pids()) == 2)
    gate.open()
    os.kill(suspended_pid, signal.SIGCONT)
    assert celery.finish_job(script, job_id, gate).retries >= 1


def test_batch_that_always_crashes_fails_only_its_own_job(deployment):
    script = ScriptedJob(
        deployment.client, make_stage(2), make_stage(3, action="crash", action_batch_index=1)
    )
    job = deployment.client.wait(deployment.client.submit(script.spec).id)
    assert (job.state, job.retries) == ("failed", 2)
    assert "lost 3 times" in job.error.detail
    deployment.assert_new_job_succeeds()


def test_cancel_stops_the_job_and_frees_its_slot(deployment):
    _, job_id, gate = deployment.submit_blocked_job()
    completed_count = deployment.client.cancel(job_id).progress.done
    wait_until(lambda: has_exited(gate.read_pids()[0]))
    deployment.assert_new_job_succeeds()
    job = deployment.client.job(job_id)
    assert (job.state, job.progress.done, len(gate.read_pids())) == ("cancelled", completed_count, 1)
    with pytest.raises(ServiceError, match="cancelled"):
        deployment.client.result(job_id)


def test_duplicate_messages_do_not_rerun_a_batch(celery):
    script, job_id, gate = celery.submit_blocked_job()
    with broker.create_celery_app(Settings(**celery.cluster.settings)) as app:
        all_batches = [(stage, index) for stage in range(3) for index in range(OPEN_STAGE_INDEX, 12)]
        broker.publish_messages(
            app, [BatchMessage(job_id, *batch, learnfit.__version__) for batch in all_batches]
        )
        wait_until(lambda: broker.get_queue_length(app, learnfit.__version__) == 0)
    celery.finish_job(script, job_id, gate)
    assert len(gate.read_pids()) == 1


def test_job_completes_after_redis_is_flushed(celery):
    script = ScriptedJob(
        celery.client,
        make_stage(2),
        make_stage(8, action="gate", action_batch_index=EVERY_BATCH),
        make_stage(2),
    )
    job_id = celery.client.submit(script.spec).id
    gate = Gate(celery.server.directory, script.seed)
    queue_name = broker.get_queue_name(learnfit.__version__)
    wait_until(
        lambda: len(gate.read_pids()) == 2 and celery.cluster.redis.execute_command("llen", queue_name) != "0"
    )
    assert celery.cluster.redis.execute_command("flushall") == "OK"
    celery.finish_job(script, job_id, gate)
    assert len(gate.read_pids()) == 8


def test_job_submitted_while_redis_is_down_runs_after_it_restarts(celery):
    script = ScriptedJob(celery.client, make_stage(4), make_stage(2))
    celery.cluster.redis.kill()
    try:
        job = celery.client.submit(script.spec)
        assert celery.server.http.get("/readyz").status_code == 503
        assert celery.client.job(job.id, wait=1).state == "queued"
    finally:
        celery.cluster.redis.start().wait_until_ready()
    script.assert_result_matches(celery.client.result(job.id))


def test_job_completes_after_postgres_restarts(celery):
    script, job_id, gate = celery.submit_blocked_job()
    celery.cluster.postgres.stop(signal.SIGQUIT)
    try:
        gate.open()
        wait_until(lambda: f"job={job_id} stage=1 batch=3: the database failed" in celery.worker.read_log())
        assert celery.server.http.get(f"/v1/jobs/{job_id}").status_code == 503
        assert celery.server.http.get("/healthz").status_code == 200
    finally:
        celery.cluster.postgres.start().wait_until_ready()
    celery.finish_job(script, job_id, gate)
    # The API's listener for job completions reconnects too.
    with psycopg.connect(celery.cluster.postgres.url, autocommit=True) as connection:
        query = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"
        wait_until(lambda: connection.execute(query).fetchall())


def test_small_job_has_priority_over_a_job_of_ten_thousand_batches(deployment):
    large_job_id = deployment.client.submit(
        ScriptedJob(deployment.client, make_stage(10_000, sleep_seconds=0.5)).spec
    ).id
    small_script = ScriptedJob(
        deployment.client,
        make_stage(1, sleep_seconds=0.1),
        make_stage(2, sleep_seconds=0.1),
        make_stage(1, sleep_seconds=0.1),
    )
    wait_until(lambda: deployment.client.job(large_job_id).progress.done)
    job_id = deployment.client.submit(small_script.spec).id
    initial_count = deployment.client.job(large_job_id).progress.done
    deployment.client.wait(job_id)
    # The delay is measured in batches of the large job, because their count does not grow with machine load.
    assert deployment.client.cancel(large_job_id).progress.done - initial_count <= 2 * 8
    small_script.assert_result_matches(deployment.client.result(job_id))
