"""A job as stages of independent batches.

A job kind is a generator: it yields a `Stage`, receives the outputs of that stage's batches, derives the next
stage from them, and returns its result. It must be a pure function of the spec, the data and those outputs.
Any process can then reach any batch by replaying the generator on stored outputs, so a batch is identified by
two integers and a job kind is independent of the executor. Keep expensive work in batches: the code between
two stages runs again in every process that replays the plan.
"""

from bisect import bisect_right
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

# Arrays are numeric. Frames have a default index, string column names and one dtype for each column.
type BatchOutput = dict[str, np.ndarray | pd.DataFrame]

BATCH_SECONDS = 1.0


@dataclass(frozen=True)
class Stage:
    """`batch_count` batches that may run in any order, in any process and more than once."""

    name: str
    batch_count: int
    # Computes the batch with the given index.
    run_batch: Callable[[int], BatchOutput]
    # The fraction of the job, from 0 to 1, that is complete when this stage ends.
    end_progress: float = 1.0


# The outputs may be loaded lazily from a store, so iterate over them instead of copying them to a list.
type Steps[T] = Generator[Stage, Sequence[BatchOutput], T]


@dataclass(frozen=True)
class Cost:
    """A job's size and its estimated time on one core, known before it runs."""

    fits: int
    trials: int
    cpu_seconds: float


@dataclass(frozen=True)
class Plan[T]:
    """A validated job. Creating a plan raises every input error detectable early, and compiles nothing."""

    create_steps: Callable[[], Steps[T]]
    cost: Cost


def split_into_batches(unit_count: int, seconds_per_unit: float) -> list[range]:
    """Partition `range(unit_count)` into equal batches that take about `BATCH_SECONDS` each."""
    batch_count = int(np.clip(np.ceil(unit_count * seconds_per_unit / BATCH_SECONDS), 1, max(unit_count, 1)))
    boundaries = [unit_count * index // batch_count for index in range(batch_count + 1)]
    return [range(start, stop) for start, stop in pairwise(boundaries)]


def concatenate_frames(outputs: Sequence[BatchOutput], name: str) -> pd.DataFrame:
    """Concatenate the frames that `outputs` hold under the key `name`."""
    return pd.concat([output[name] for output in outputs], ignore_index=True)


class _OutputSlice(Sequence[BatchOutput]):
    """A view of `outputs` at `indices` that preserves lazy loading."""

    def __init__(self, outputs: Sequence[BatchOutput], indices: range) -> None:
        self.outputs, self.indices = outputs, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        return self.outputs[self.indices[index]]


def merge_plans[T](plans: Sequence[Steps[T]]) -> Steps[list[T]]:
    """Run `plans` concurrently: each stage holds the next stage of every unfinished plan."""
    results: dict[int, T] = {}
    pending_outputs: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while True:
        stages = {}
        for plan_index, outputs in pending_outputs.items():
            try:
                stages[plan_index] = plans[plan_index].send(outputs)
            except StopIteration as stop:
                results[plan_index] = stop.value
        if not stages:
            return [results[plan_index] for plan_index in range(len(plans))]
        merged_stage, batch_ranges = _merge_stages(list(stages.values()))
        outputs = yield merged_stage
        pending_outputs = {
            plan_index: _OutputSlice(outputs, batch_range)
            for plan_index, batch_range in zip(stages, batch_ranges, strict=True)
        }


def _merge_stages(stages: list[Stage]) -> tuple[Stage, list[range]]:
    """Return one stage with the batches of all `stages`, and each stage's range of indices in it."""
    offsets = [0, *accumulate(stage.batch_count for stage in stages)]

    def run_batch(index: int) -> BatchOutput:
        stage_index = bisect_right(offsets, index) - 1
        return stages[stage_index].run_batch(index - offsets[stage_index])

    slowest = min(stages, key=lambda stage: stage.end_progress)
    merged_stage = Stage(slowest.name, offsets[-1], run_batch, slowest.end_progress)
    return merged_stage, [range(start, stop) for start, stop in pairwise(offsets)]


def run_steps[T](steps: Steps[T], on_progress: Callable[[Stage, int], None] | None = None) -> T:
    """Run every batch of `steps` in this process, and return the result.

    `on_progress` is called after each batch with the stage and its number of completed batches.
    """
    try:
        stage = next(steps)
        while True:
            outputs = []
            for index in range(stage.batch_count):
                outputs.append(stage.run_batch(index))
                if on_progress:
                    on_progress(stage, index + 1)
            stage = steps.send(outputs)
    except StopIteration as stop:
        result: T = stop.value
        return result
