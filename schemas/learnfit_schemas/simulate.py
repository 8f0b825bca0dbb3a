"""The spec of a simulate job."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from learnfit_schemas.data import DataSpec
from learnfit_schemas.definitions import DistributionText
from learnfit_schemas.models import ModelSpec
from learnfit_schemas.options import JobOptions, Name, Options, Seed

MAX_PARTICIPANTS = 1_000_000


def _get_source_tag(value: Any) -> str:
    if isinstance(value, str):
        return "<distribution>"
    return "<each>" if isinstance(value, Iterable) and not isinstance(value, Mapping) else "<number>"


ParameterSource = Annotated[
    Annotated[float, Tag("<number>")]
    | Annotated[DistributionText, Tag("<distribution>")]
    | Annotated[list[float], Field(min_length=1, max_length=MAX_PARTICIPANTS), Tag("<each>")],
    Discriminator(_get_source_tag),
]


class TaskSpec(BaseModel):
    """A catalogue task's `name` and its settings, which are validated when the job is planned."""

    model_config = ConfigDict(extra="allow", frozen=True)

    name: Name

    @model_validator(mode="before")
    @classmethod
    def _expand_name(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"name": value}
        if not isinstance(value, TaskSpec) and not (isinstance(value, Mapping) and "name" in value):
            raise ValueError("A task is a name, such as `bandit`, or an object with a `name` and settings.")
        return value


class SimulationOptions(Options):
    """The task and the agents, for every job that simulates."""

    task: TaskSpec | None = None
    """A task's name, or its `name` with settings. By default the model's own task with its usual settings."""
    design: DataSpec | None = None
    """A design table of your own, in place of `task`."""
    participants: int | None = Field(None, ge=1, le=MAX_PARTICIPANTS)
    """How many agents: 100, unless a parameter's list or the design table's participants say otherwise."""
    parameters: dict[Name, ParameterSource] = Field({}, max_length=128)
    """For each parameter a number, a list with one number for each participant, or a distribution such as
    `uniform(a, 1)`. Write `alpha[drug]` for one level of a parameter that varies `by` a column."""
    draw_from: Literal["typical", "prior"] = "typical"
    """Where the parameters that are left out come from."""

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if self.task and self.design:
            raise ValueError("Give a `task` or a `design` table, not both.")
        return self


class SimulateSpec(SimulationOptions, JobOptions):
    """Simulate agents that follow one model."""

    kind: Literal["simulate"] = "simulate"
    model: ModelSpec
    by: Name | None = None
    """The column that splits the summaries of behaviour; by default `condition`, `set_size` or `stake`."""
    seed: Seed = 0
