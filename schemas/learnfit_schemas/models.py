"""How a job names a model and changes its rule or its parameters."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from learnfit_schemas.definitions import Bounds, Definition, DistributionText, Rule
from learnfit_schemas.options import Name, Options


def _get_type_tag(value: Any) -> str:
    return "<text>" if isinstance(value, str) else "<object>"


class Modulation(Options):
    """The parameter becomes logistic(logit(value) + omega × m) on its own bounds, m being a column."""

    column: Name
    transform: Literal["log"] | None = None
    """Applied to the column first."""
    over: Name | None = None
    """Use the column's summary within each level of this one, such as `block`, for each participant."""
    summary: Literal["median", "mean"] = "median"
    centre: bool = True
    """Subtract each participant's mean of m."""


ModulationSpec = Annotated[
    Annotated[Name, Tag("<text>")] | Annotated[Modulation, Tag("<object>")], Discriminator(_get_type_tag)
]


class ParameterOptions(Options):
    """Changes to one parameter."""

    fixed: float | None = None
    bounds: Bounds | None = None
    prior: DistributionText | None = None
    typical: DistributionText | None = None
    by: Name | None = None
    """One value for each level of this column, named like `alpha[placebo]`."""
    modulated_by: ModulationSpec | None = None
    """Adds the weight `omega`, or `omega_<parameter>` where that name would be ambiguous."""

    @model_validator(mode="after")
    def _reject_fixed_with_by(self) -> Self:
        if self.fixed is not None and self.by is not None:
            raise ValueError("A parameter cannot be both `fixed` and free `by` a column.")
        return self


class Family(Options):
    """Expands to the base model, then each parameter in turn `by` a column, then each in turn modulated.

    Each of those is repeated with every combination of `mechanisms`.
    """

    by: Name | None = None
    modulated_by: ModulationSpec | None = None
    parameters: list[Name] | None = Field(None, max_length=64)
    """The parameters to split or modulate; by default every free parameter."""
    mechanisms: list[Name] = Field([], max_length=7)


class DiscoveredRule(Options):
    job: Name
    """A discover job's id."""


def _get_rule_tag(value: Any) -> str:
    by_job = isinstance(value, DiscoveredRule) or (isinstance(value, Mapping) and "job" in value)
    return "<job>" if by_job else _get_type_tag(value)


RuleSpec = Annotated[
    Annotated[Name, Tag("<text>")]
    | Annotated[DiscoveredRule, Tag("<job>")]
    | Annotated[Rule, Tag("<object>")],
    Discriminator(_get_rule_tag),
]


class ModelOptions(Options):
    """A catalogue `model` or a `definition` of your own, with any changes."""

    model: Name | None = None
    """A catalogue model and its rules, as in `bandit:qqw`, and any mechanisms, as in `bandit:qqw+trace`."""
    definition: Definition | None = None
    name: Name | None = None
    """What result tables call it."""
    rule: RuleSpec | None = None
    """The rule in the slot `learn`."""
    rules: dict[Name, RuleSpec] = Field({}, max_length=4)
    """The rules in other slots."""
    mechanisms: list[Name] = Field([], max_length=20)
    """Mechanisms to add, such as `forgetting`."""
    parameters: dict[Name, ParameterOptions] = Field({}, max_length=128)
    priors: Name | None = None
    """One of the model's named sets of priors, such as `paper`."""
    family: Family | None = None

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.model is None) == (self.definition is None):
            raise ValueError("Give exactly one of `model` and `definition`.")
        return self


ModelSpec = Annotated[
    Annotated[Name, Tag("<text>")] | Annotated[ModelOptions, Tag("<object>")], Discriminator(_get_type_tag)
]
