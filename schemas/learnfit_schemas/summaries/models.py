"""The description of a model as a job ran it."""

from typing import Literal

from learnfit_schemas.problems import Document


class ModulationDescription(Document):
    """How a parameter varied from trial to trial. The other fields are those of a spec's `modulated_by`."""

    weight: str
    """The parameter that multiplies the modulator."""
    column: str
    transform: str | None
    over: str | None
    summary: str
    centre: bool


class ParameterDescription(Document):
    """A parameter as it was fitted."""

    bounds: tuple[float, float]
    prior: str
    fixed: float | None
    typical: str | None = None
    """The distribution from which simulations draw it by default."""
    has_stated_prior: bool = True
    """False if neither the definition nor the spec gave a prior, so that `prior` is the default."""
    by: str | None = None
    """The column for each of whose levels it has a value."""
    per_option: str | None = None
    """The option column for each of whose levels after the first it has a value."""
    modulated_by: ModulationDescription | None = None


class ModelComponent(Document):
    """A model's definition, one of its rules, or a mechanism that was added to it."""

    kind: Literal["definition", "rule", "mechanism"]
    name: str
    citation: str
    """Empty if there is none, or if it was copied from the catalogue and the equations were then changed."""


class StateDescription(Document):
    """A variable that carries over from trial to trial."""

    shape: list[str | int]
    start: str
    clipped_to: tuple[float, float] | None = None
    """The range in which a rule with `clip` keeps it."""


class ModelEquations(Document):
    """What the likelihood depends on, in the model language."""

    constants: dict[str, float]
    """The values of absent columns and of the task's constants."""
    reset: list[str]
    """The columns at whose change `state` returns to its start."""
    state: dict[str, StateDescription]
    trial: list[str]
    """The lines of the trial, without those that cannot affect a prediction on these data."""
    imposed_by: dict[str, str] = {}
    """For a response, the flag column of the trials on which it was imposed and therefore not scored."""


class ModelDescription(Document):
    """The facts about a model that a methods paragraph states."""

    name: str
    definition: str
    task: str | None
    rules: dict[str, str]
    """The update in each rule slot that `equations` call, in the model's names for its parameters."""
    citations: list[str]
    parameters: dict[str, ParameterDescription]
    components: list[ModelComponent] = []
    equations: ModelEquations | None = None
    """Null in a result that was stored before version 0.3."""
