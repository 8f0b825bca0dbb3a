"""A planner whose batches sleep, block or crash on request, for servers started with LEARNFIT_PLANNER.

A scripted job is a fit whose dataset has one row for each stage. Every other job gets its real plan. Each
stage depends on the previous one's outputs, so a lost, repeated or reordered batch changes the result.
"""

import os
import signal
import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from learnfit import InputError, planning
from learnfit.core.plan import Cost, Plan, Stage, run_steps
from learnfit.core.random_streams import create_random_stream
from learnfit.core.result import Tables
from learnfit.result import Result

EVERY_BATCH = -1

_seeds = count(1)


def make_stage(batch_count, sleep_seconds=0.0, action="none", action_batch_index=0, row_count=2):
    """Return one row of a scripted job's dataset.

    The batch with index `action_batch_index`, or `EVERY_BATCH`, first performs `action`.
    "gate" blocks at a `Gate`, "crash" kills the process, "reject" raises an input error and "raise" another
    exception. Every batch then sleeps for `sleep_seconds` and outputs `row_count` rows.
    """
    return {
        "batch_count": batch_count,
        "sleep_seconds": sleep_seconds,
        "action": action,
        "action_batch_index": action_batch_index,
        "row_count": row_count,
    }


class ScriptedJob:
    """The `spec` of a scripted job with a unique seed. Its `stages` are uploaded through `client`."""

    def __init__(self, client, *stages):
        self.stages = stages
        self.seed = next(_seeds)
        self.dataset_id = client.upload(
            [("script.csv", pd.DataFrame(stages).to_csv(index=False).encode())]
        ).id
        self.spec = {
            "kind": "fit",
            "data": {"dataset": self.dataset_id},
            "models": ["bandit"],
            "seed": self.seed,
        }

    def assert_result_matches(self, result):
        """Assert that `result` has exactly the tables of a run without faults in this process."""
        fault_free_stages = [stage | {"sleep_seconds": 0, "action": "none"} for stage in self.stages]
        expected = run_steps(_create_steps(fault_free_stages, self.seed))
        assert list(result.tables) == list(expected.tables)
        for name in expected.tables:
            pd.testing.assert_frame_equal(result[name], expected[name], check_exact=True)


class Gate:
    """A file-based latch for the job with `seed`, in the processes whose working directory is `directory`."""

    def __init__(self, directory, seed):
        self._pids_path = Path(directory, f"gate-pids-{seed}")
        self._open_marker_path = Path(directory, f"gate-open-{seed}")

    def read_pids(self):
        """Return a process id for each time that a batch reached the gate, in order."""
        if not self._pids_path.exists():
            return []
        return [int(pid) for pid in self._pids_path.read_text().split()]

    def open(self):
        self._open_marker_path.touch()

    def wait_until_open(self):
        with self._pids_path.open("a") as pids_file:
            pids_file.write(f"{os.getpid()}\n")
        while not self._open_marker_path.exists():
            time.sleep(0.05)


def make_plan(spec, sources):
    if spec.kind == "fit" and spec.data.dataset:
        frame = sources.load_dataset(spec.data.dataset).frame
        if "batch_count" in frame:
            column_types = {name: type(value) for name, value in make_stage(1).items()}
            stages = frame.astype(column_types).to_dict("records")
            cpu_seconds = sum(stage["batch_count"] * stage["sleep_seconds"] for stage in stages)
            cost = Cost(fits=0, trials=0, cpu_seconds=cpu_seconds)
            return Plan(partial(_create_steps, stages, spec.seed), cost)
    return planning.make_plan(spec, sources)


def _perform_action(action, seed):
    match action:
        case "gate":
            Gate(".", seed).wait_until_open()
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "reject":
            raise InputError("Participant 's07' has no trials.", "data")
        case "raise":
            raise ZeroDivisionError("a secret of the server")


def _run_batch(stage, stage_index, seed, previous_total, batch_index):
    if stage["action_batch_index"] in (batch_index, EVERY_BATCH):
        _perform_action(stage["action"], seed)
    time.sleep(stage["sleep_seconds"])
    random_stream = create_random_stream(seed, stage_index, batch_index)
    values = random_stream.normal(size=stage["row_count"]) + previous_total
    return {"sum": np.array(values.sum()), "draws": pd.DataFrame({"batch": batch_index, "value": values})}


def _create_steps(stages, seed):
    totals = [0.0]
    for stage_index, stage in enumerate(stages):
        run_batch = partial(_run_batch, stage, stage_index, seed, totals[-1])
        end_progress = (stage_index + 1) / len(stages)
        outputs = yield Stage(f"stage {stage_index}", stage["batch_count"], run_batch, end_progress)
        totals.append(sum(float(output["sum"]) for output in outputs))
    tables = {
        "draws": lambda: (output["draws"] for output in outputs),
        "totals": pd.DataFrame({"total": totals}),
    }
    return Result({"total": totals[-1]}, [], Tables(tables))
