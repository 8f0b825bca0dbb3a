"""The scheduler's transactions, called one at a time without workers."""

import numpy as np
import pytest
from sqlalchemy import select

import learnfit
from learnfit.core.plan import Cost
from learnfit_schemas.problems import ServiceError
from learnfit_workers import scheduler, sweep
from learnfit_workers.child_process import ChildProcess
from learnfit_workers.embedded import EmbeddedService
from learnfit_workers.messages import (
    OPEN_STAGE_INDEX,
    AttemptLost,
    BatchComputed,
    JobSucceeded,
    StageOpened,
    TableChunk,
)
from learnfit_workers.settings import Settings
from learnfit_workers.store import jobs, lease_managers, schema
from learnfit_workers.store.codec import encode_output
from learnfit_workers.store.results import StoredOutputs
from learnfit_workers.store.rows import generate_id
from learnfit_workers.store.sources import StoredSources


def create_job(store, input_job_ids=()):
    """Create a job, and return the message that opens its first stage."""
    sources = StoredSources(store, job_ids=set(input_job_ids))
    (message,) = scheduler.create_job(generate_id(), {"kind": "fit"}, Cost(0, 0, 0), sources, None)
    return message


def complete_batch(store, message, outcome):
    return scheduler.record_outcome(store, scheduler.claim_batch(store, message, "manager"), outcome)


def test_only_the_latest_attempt_records_an_outcome(store):
    (message,) = complete_batch(store, create_job(store), StageOpened("only", 1, 1))
    stale_lease = scheduler.claim_batch(store, message, "slow")
    assert scheduler.claim_batch(store, message, "other") is None
    assert sweep.expire_leases(store, lease_seconds=-1) == [message]
    latest_lease = scheduler.claim_batch(store, message, "other")
    assert not scheduler.renew_lease(store, stale_lease)
    for outcome in (BatchComputed(b"stale"), AttemptLost("late"), TableChunk("table", 0, b"stale")):
        assert scheduler.record_outcome(store, stale_lease, outcome) == []
    (next_message,) = scheduler.record_outcome(store, latest_lease, BatchComputed(b"latest"))
    assert next_message.index == OPEN_STAGE_INDEX
    assert store.fetch_rows(select(schema.outputs.c.content)) == [(b"latest",)]
    assert store.fetch_rows(select(schema.table_chunks)) == []


def test_table_chunks_of_a_lost_attempt_are_deleted(store):
    message = create_job(store)
    for content, last_outcome in [(b"lost", AttemptLost("it died")), (b"kept", JobSucceeded("{}"))]:
        lease = scheduler.claim_batch(store, message, "manager")
        scheduler.record_outcome(store, lease, TableChunk("table", 0, content))
        scheduler.record_outcome(store, lease, last_outcome)
    assert store.fetch_rows(select(schema.table_chunks.c.content)) == [(b"kept",)]


def test_window_grows_when_workers_join(store):
    assert len(complete_batch(store, create_job(store), StageOpened("large", 10_000, 1))) == 1
    lease_managers.record_heartbeat(store, "manager", "node", slot_count=32, lease_seconds=60)
    assert [message.index for message in sweep.fill_windows(store)] == list(range(1, 41))
    assert sweep.fill_windows(store) == []


def test_only_the_first_batches_of_a_job_have_high_priority(store):
    lease_managers.record_heartbeat(store, "manager", "node", slot_count=100, lease_seconds=60)
    for message in complete_batch(store, create_job(store), StageOpened("first", 30, 0.5)):
        next_messages = complete_batch(store, message, BatchComputed(b""))
    messages = complete_batch(store, next_messages[0], StageOpened("second", 4, 1))
    assert [message.high_priority for message in messages] == [True, True, False, False]


def test_message_is_resent_only_if_the_queue_is_too_short_to_hold_it(store, monkeypatch):
    monkeypatch.setattr(sweep, "MAX_PUBLISH_DELAY_SECONDS", -1)
    message = create_job(store)
    assert sweep.replace_lost_messages(store, lambda version: 1) == []
    assert sweep.replace_lost_messages(store, lambda version: 0) == [message]


def test_another_version_neither_claims_nor_resumes_a_job(store, monkeypatch):
    message = create_job(store)
    monkeypatch.setattr(learnfit, "__version__", "99")
    assert scheduler.claim_batch(store, message, "newer") is None
    with EmbeddedService(Settings(), store.path.parent, worker_count=0):
        assert "another version" in jobs.get_job(store, message.job_id).error.detail


def test_job_cannot_be_deleted_while_another_depends_on_it(store):
    input_message = create_job(store)
    complete_batch(store, input_message, JobSucceeded("{}"))
    dependent_message = create_job(store, [input_message.job_id])
    with pytest.raises(ServiceError, match="unfinished job reads this job"):
        jobs.delete_job(store, input_message.job_id)
    complete_batch(store, dependent_message, JobSucceeded("{}"))
    jobs.delete_job(store, input_message.job_id)


def test_outputs_are_read_in_index_order_whatever_the_completion_order(store):
    lease_managers.record_heartbeat(store, "manager", "node", slot_count=100, lease_seconds=60)
    messages = complete_batch(store, create_job(store), StageOpened("only", 100, 1))
    for message in reversed(messages):
        complete_batch(store, message, BatchComputed(encode_output({"index": np.array(message.index)})))
    outputs = StoredOutputs(store, messages[0].job_id, 0, range(100))
    assert [output["index"] for output in outputs] == list(range(100))
    assert [output["index"] for output in outputs[90:10:-7]] == list(range(90, 10, -7))
    assert outputs[-1]["index"] == 99


def test_batch_is_killed_at_the_time_limit(store):
    # Starting the process takes longer than this limit.
    child = ChildProcess(store.path, Settings().planner, max_batch_seconds=0.01)
    (outcome,) = child.run_batch(scheduler.claim_batch(store, create_job(store), "manager"))
    child.close()
    assert "LEARNFIT_MAX_BATCH_SECONDS" in outcome.cause
