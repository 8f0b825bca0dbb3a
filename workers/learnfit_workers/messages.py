"""The values that pass between the scheduler and the processes that run batches."""

from dataclasses import dataclass

from learnfit_schemas.problems import Problem

# The batch index of the step that opens a stage. It advances the plan to that stage, or writes the result if
# the plan ends first. It is issued, leased and fenced like any other batch.
OPEN_STAGE_INDEX = -1


@dataclass(frozen=True)
class BatchMessage:
    """Tells a worker that a batch is ready. A lost or duplicated message does not affect the result."""

    job_id: str
    stage: int
    index: int
    # The version of learnfit that may run the batch.
    version: str
    high_priority: bool = False


@dataclass(frozen=True)
class Lease:
    """The right to run a batch. `attempt` is a fencing token: only the latest can record an outcome."""

    job_id: str
    stage: int
    index: int
    attempt: int

    def __str__(self) -> str:
        return f"job={self.job_id} stage={self.stage} batch={self.index} attempt={self.attempt}"


@dataclass(frozen=True)
class BatchComputed:
    # From `codec.encode_output`.
    output: bytes


@dataclass(frozen=True)
class StageOpened:
    name: str
    batch_count: int
    end_progress: float


@dataclass(frozen=True)
class TableChunk:
    """Consecutive rows of a result table. This is the only outcome that does not end its lease."""

    table_name: str
    position: int
    # From `codec.encode_table`.
    content: bytes


@dataclass(frozen=True)
class JobSucceeded:
    # A `ResultDocument` as JSON.
    document: str


@dataclass(frozen=True)
class JobFailed:
    problem: Problem
    # Logged, and never sent to a client.
    traceback: str = ""


@dataclass(frozen=True)
class AttemptLost:
    """The attempt ended through a crash, a timeout or a database failure, so the batch may be retried."""

    cause: str


type Outcome = BatchComputed | StageOpened | TableChunk | JobSucceeded | JobFailed | AttemptLost
