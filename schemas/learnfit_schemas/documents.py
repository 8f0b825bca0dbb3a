"""The documents that describe datasets, jobs, results and workers."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import Field

from learnfit_schemas.problems import Document, Problem, ServiceError
from learnfit_schemas.warnings import ResultWarning


class Dataset(Document):
    """An uploaded table of trials."""

    id: str
    files: list[str]
    """The names of the files that make it up."""
    bytes: int
    rows: int
    columns: list[str]
    sheets: list[str] | None = Field(None, exclude_if=lambda sheets: sheets is None)
    """The sheets and variables that `data.sheet` can name. Datasets of 0.2.0 or earlier lack this field."""
    created_at: datetime


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING)


class Estimate(Document):
    """A job's size, known before it runs."""

    fits: int
    trials: int
    cpu_seconds: float
    """Its estimated time on one core."""


class Progress(Document):
    stage: str | None
    """The name of the current stage; null before its first stage."""
    done: int
    """How many of this stage's batches are finished."""
    total: int
    """How many batches this stage has."""
    fraction: float
    """The completed fraction of the whole job, from 0 to 1."""
    seconds_remaining: float | None
    """Extrapolated from the progress so far; null until there is some."""


class Job(Document):
    id: str
    kind: str
    state: State
    progress: Progress
    error: Problem | None
    """Why the job failed."""
    estimate: Estimate
    retries: int
    """How many times a batch was lost with its process and run again."""
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    def require_success(self) -> None:
        if self.state != State.SUCCEEDED:
            cause = f" {self.error.detail}" if self.error else ""
            raise ServiceError(409, f"Job {self.id} has no result: its state is {self.state}.{cause}")


class ResultDocument(Document):
    """A finished job, apart from the contents of its tables and charts."""

    summary: dict[str, Any]
    warnings: list[ResultWarning]
    tables: list[str]
    charts: list[str]
    provenance: dict[str, Any]
    """The spec with its defaults filled in, the seed, the data's hash and learnfit's version."""


class Worker(Document):
    name: str
    version: str
    """It takes only the jobs that were submitted to this version of learnfit."""
    slots: int
    """How many batches it can run at once."""
    busy: int
    """How many it is running."""


class Page[T](Document):
    """Part of a list, newest first."""

    items: list[T]
    next: str | None
    """The `cursor` of the next page; null on the last."""
