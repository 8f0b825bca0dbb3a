"""The definition format of models, rules and tasks, for the catalogue and for users."""

import keyword
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from learnfit_schemas.layout import Column, Layout
from learnfit_schemas.options import Name, Options
from learnfit_schemas.roles import ColumnRoles

MAX_EQUATIONS_LENGTH = 20_000
MAX_PARAMETERS = 64


def _validate_symbol(name: str) -> str:
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
        raise ValueError(
            f"{name!r} cannot be used in equations. Use letters, digits and _, and no Python keyword."
        )
    return name


Symbol = Annotated[str, Field(max_length=60), AfterValidator(_validate_symbol)]
Equations = Annotated[str, Field(min_length=1, max_length=MAX_EQUATIONS_LENGTH)]
DistributionText = Annotated[str, Field(max_length=300)]
Description = Annotated[str, Field(max_length=2000)]


def _validate_bounds(bounds: tuple[float, float]) -> tuple[float, float]:
    low, high = bounds
    if not -1e12 <= low < high <= 1e12:
        raise ValueError(f"Give [low, high] with low below high, both within ±1e12, not [{low:g}, {high:g}].")
    if high - low < 1e-12 * max(1, -low, high):
        raise ValueError(
            f"The bounds [{low!r}, {high!r}] are too close to tell apart. To make a parameter constant, "
            "use `fixed`."
        )
    return bounds


Bounds = Annotated[tuple[float, float], AfterValidator(_validate_bounds)]


class Parameter(Options):
    """A free parameter."""

    bounds: Bounds
    prior: DistributionText | None = None
    """The prior for fitting. By default uniform, or beta(1.1, 1.1) for bounds of 0 and 1."""
    typical: DistributionText | None = None
    """The distribution from which simulations sample it. By default the stated prior."""
    nested_at: float | DistributionText | None = None
    """The value, in terms of a simpler model's parameters, at which this model reduces to that one; 0 by
    default. Fits start from there too, so that a model never fits worse than one nested in it."""
    only_with: Name | None = None
    """A flag column. The parameter is left out for data in which that flag is never set."""
    per_option: Name | None = Field(None, exclude_if=lambda column: column is None)
    """An option column. The parameter is then an array over its options, with the first fixed at 0."""
    about: Description = ""


class State(Options):
    """Values that carry over from trial to trial."""

    shape: list[Name | Annotated[int, Field(ge=1, le=1000)]] = Field([], max_length=4)
    """For each axis, a column (one entry per level) or a length."""
    start: float | Equations | Annotated[list[float], Field(max_length=1000)] = 0.0
    """A number, a list along the last axis, or an expression of the parameters."""
    range: Bounds | None = (0, 1)
    """The interval in which a learning rule should keep these values. A fit that leaves it is flagged."""
    about: Description = ""


class RuleSlot(Options):
    """A function of the equations that any learning rule can implement."""

    default: Name = "rw"
    prefix: str = Field("", pattern=r"^([A-Za-z]\w{0,20})?$")
    """A prefix for the names of the rule's parameters."""
    names: dict[Symbol, Symbol] = {}
    """Names for particular parameters of the rule, in place of the prefix."""


class DesignEntry(Options):
    """A variable that a task samples for each trial, independently of the agent's responses."""

    shape: list[Name] = Field([], max_length=3)
    default: float | None = None
    """The value in fitting, and where a design lacks this entry. Models read only entries with a default."""
    about: Description = ""


class Task(Layout):
    """A task's columns, and how a choice turns into its consequences in simulation."""

    name: Name
    about: Description = ""
    extends: Name | None = None
    condition: Name | None = None
    """A condition column that is used if the data have none of `roles.condition`."""
    roles: ColumnRoles = ColumnRoles()
    """What the columns mean to statistics and predictive checks."""
    design: dict[Symbol, DesignEntry] = Field({}, max_length=50)
    consequences: Equations | None = None


PriorPresets = dict[Name, dict[Symbol, DistributionText]]


class Rule(Options):
    """A learning rule: the step for a value `Q` and a target `r` on trial `t`."""

    name: Name = "rule"
    about: Description = ""
    citation: Description = ""
    update: Equations
    parameters: dict[Symbol, Parameter] = Field({}, max_length=MAX_PARAMETERS)
    columns: dict[Symbol, Column] = Field({}, max_length=50)
    """Columns that the rule reads besides the task's."""
    clip: bool = False
    """Keep each updated value within its state's range."""

    @model_validator(mode="after")
    def _validate_parameter_names(self) -> Self:
        if self.parameters.keys() & {"Q", "r"}:
            raise ValueError("In a rule, Q is the value and r the target. Give the parameter another name.")
        return self


class Mechanism(Options):
    """A process that can be added to any model that it suits, as in `bandit:rw+forgetting`."""

    name: Name
    about: Description
    citation: Description = ""
    requires: Description
    """What a model must have for the mechanism to suit it."""
    parameters: dict[Symbol, Parameter]
    probes: dict[Symbol, list[float]] = {}
    """Values of a parameter, besides its `nested_at`, around which a score test expands the likelihood."""


class Definition(Options):
    """A model: its parameters, its state, and what happens on one trial."""

    name: Name = "model"
    task: Name | None = None
    """A catalogue task, which supplies the columns and how to simulate them."""
    about: Description = ""
    citation: Description = ""
    columns: dict[Symbol, Column] = Field({}, max_length=50)
    """Columns besides the task's, or in place of those of the same name."""
    # Omitted from a dump when empty, so that the stored spec of a definition without roles has no such key.
    roles: ColumnRoles = Field(ColumnRoles(), exclude_if=lambda roles: roles.is_empty)
    """What the columns mean to statistics and predictive checks. Each stated role replaces the task's."""
    design: dict[Symbol, DesignEntry] = Field({}, max_length=50)
    consequences: Equations | None = None
    """Equations that replace the task's `consequences`."""
    parameters: dict[Symbol, Parameter] = Field({}, max_length=MAX_PARAMETERS)
    priors: PriorPresets = Field({}, max_length=10)
    """Named sets of priors, such as a paper's. They may name the parameters of any rule."""
    typical: dict[Symbol, DistributionText] = Field({}, max_length=MAX_PARAMETERS)
    """For simulating: the typical distribution of any rule's parameter, where this model has its own."""
    nested_at: dict[Symbol, DistributionText] = Field({}, max_length=MAX_PARAMETERS)
    """The `nested_at` of any rule's parameter, where this model has its own."""
    rules: dict[Symbol, RuleSlot] = Field({}, max_length=4)
    """Rule slots besides `learn`, which needs no entry."""
    has_mechanisms: list[Name] = Field([], max_length=20, exclude_if=lambda names: not names)
    """Mechanisms that these equations contain in a form that is not recognised. They are never added."""
    state: dict[Symbol, State] = Field({}, max_length=50)
    trial: Equations

    @model_validator(mode="after")
    def _require_columns(self) -> Self:
        if self.task is None and not self.columns:
            raise ValueError("A definition names a `task` or declares its own `columns`.")
        return self
