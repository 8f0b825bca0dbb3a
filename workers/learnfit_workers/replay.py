"""Running a batch by replaying its job's plan up to its stage. This module never writes to the store."""

import traceback
from collections.abc import Callable, Iterator
from pkgutil import resolve_name

from learnfit.core.plan import Plan, Stage
from learnfit.data.sources import Sources
from learnfit.result import Result
from learnfit_schemas.errors import LearnfitError
from learnfit_schemas.jobs import JobSpec, parse_spec
from learnfit_schemas.problems import Problem
from learnfit_workers.messages import (
    OPEN_STAGE_INDEX,
    AttemptLost,
    BatchComputed,
    JobFailed,
    JobSucceeded,
    Lease,
    Outcome,
    StageOpened,
    TableChunk,
)
from learnfit_workers.store import jobs
from learnfit_workers.store.codec import encode_output, encode_table, split_into_chunks
from learnfit_workers.store.database import DATABASE_UNAVAILABLE_ERRORS, Store, format_database_error
from learnfit_workers.store.results import StoredOutputs
from learnfit_workers.store.sources import StoredSources

type Planner = Callable[[JobSpec, Sources], Plan[Result]]

MAX_CACHED_PLANS = 4


class _SuspendedPlan:
    """A job's plan generator, suspended at the stage `stage_index`."""

    def __init__(self, store: Store, job_id: str, planner: Planner) -> None:
        self.store = store
        self.job_id = job_id
        self.steps = planner(parse_spec(jobs.get_spec(store, job_id)), StoredSources(store)).create_steps()
        self.stage_index = -1
        self.stage: Stage | None = None

    def advance_to_stage(self, stage_index: int) -> Stage | Result:
        """Resume the plan on stored outputs. Return that stage, or the result if the plan ends before it."""
        try:
            while self.stage is None or self.stage_index < stage_index:
                if self.stage is None:
                    self.stage = next(self.steps)
                else:
                    batch_indices = range(self.stage.batch_count)
                    outputs = StoredOutputs(self.store, self.job_id, self.stage_index, batch_indices)
                    self.stage = self.steps.send(outputs)
                self.stage_index += 1
        except StopIteration as stop:
            result: Result = stop.value
            return result
        return self.stage


class PlanReplayer:
    """Runs batches. It caches the most recently used plans, so that their next batches need no replay."""

    def __init__(self, store: Store, planner_name: str) -> None:
        self.store = store
        self.planner: Planner = resolve_name(planner_name)
        # By job id, least recently used first.
        self._cached_plans: dict[str, _SuspendedPlan] = {}

    def run_batch(self, lease: Lease) -> Iterator[Outcome]:
        """Yield the outcomes of the batch of `lease`. An exception becomes the last outcome."""
        try:
            yield from self._compute_outcomes(lease)
        except DATABASE_UNAVAILABLE_ERRORS as error:
            yield AttemptLost(f"the database failed ({format_database_error(error)})")
        except LearnfitError as error:
            yield JobFailed(Problem.from_error(error))
        except MemoryError:
            yield JobFailed(Problem.from_status(500, "The job ran out of memory."), traceback.format_exc())
        except Exception:
            detail = (
                "The job failed with an internal error. "
                f"The worker's log has the traceback under job={lease.job_id}."
            )
            yield JobFailed(Problem.from_status(500, detail), traceback.format_exc())

    def _compute_outcomes(self, lease: Lease) -> Iterator[Outcome]:
        # Removed from the cache first, so that a plan that raises or ends is discarded.
        plan = self._cached_plans.pop(lease.job_id, None)
        if plan is None or plan.stage_index > lease.stage:
            plan = _SuspendedPlan(self.store, lease.job_id, self.planner)
        stage_or_result = plan.advance_to_stage(lease.stage)
        if isinstance(stage_or_result, Result):
            if lease.index != OPEN_STAGE_INDEX:
                raise RuntimeError(f"The plan is not deterministic: its replay has no stage {lease.stage}.")
            yield from _serialise_result(stage_or_result)
            return
        stage = stage_or_result
        self._cached_plans[lease.job_id] = plan
        if len(self._cached_plans) > MAX_CACHED_PLANS:
            del self._cached_plans[next(iter(self._cached_plans))]
        if lease.index == OPEN_STAGE_INDEX:
            yield StageOpened(stage.name, int(stage.batch_count), float(stage.end_progress))
        else:
            yield BatchComputed(encode_output(stage.run_batch(lease.index)))


def _serialise_result(result: Result) -> Iterator[TableChunk | JobSucceeded]:
    for table_name in result.tables:
        for position, chunk in enumerate(split_into_chunks(result.tables.pieces(table_name))):
            yield TableChunk(table_name, position, encode_table(chunk))
    yield JobSucceeded(result.to_document().model_dump_json())
