"""The spec of a recover job."""

from math import prod
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from learnfit_schemas.data import DataSpec
from learnfit_schemas.discover import DiscoveryOptions
from learnfit_schemas.fit import FitOptions
from learnfit_schemas.models import ModelSpec
from learnfit_schemas.options import JobOptions, Name, Seed
from learnfit_schemas.simulate import ParameterSource, SimulationOptions

MAX_DESIGNS = 200
# The smallest number of repeats for which a power of 1 has a 95% interval above 0.8.
DEFAULT_SWEEP_REPEATS = 20


class StudyOptions(SimulationOptions):
    """Which groups of agents to simulate. `parameters` hold for each generating model that has them free."""

    parameters_of: dict[Name, Annotated[dict[Name, ParameterSource], Field(max_length=128)]] = Field(
        {}, max_length=200
    )
    """For a generating model's name, `parameters` that hold for it alone."""
    from_fit: DataSpec | None = None
    """A fit job, or a table of estimates. Agents get its participants' parameters and trials."""
    data: DataSpec | None = None
    """The trials on which the participants of `from_fit` are simulated; by default the fit job's data."""
    repeats: int | None = Field(None, ge=1, le=10_000)
    """How many groups to simulate from each model in each design: 1, or 20 in a sweep."""
    sweep: dict[Name, Annotated[list[JsonValue], Field(min_length=1, max_length=MAX_DESIGNS)]] = Field(
        {}, max_length=8
    )
    """Values to try, in every combination, for `participants`, a task's setting such as `trials`, or a
    generating parameter. Write `task.NAME` or `parameters.NAME` where a name could mean either."""
    alike: bool = False
    """Draw the parameters once for each group, so that its agents do not differ."""
    seed: Seed = 0

    @property
    def repeat_count(self) -> int:
        return self.repeats or (DEFAULT_SWEEP_REPEATS if self.sweep else 1)

    @model_validator(mode="after")
    def _validate_population(self) -> Self:
        if (design_count := prod(map(len, self.sweep.values()))) > MAX_DESIGNS:
            raise ValueError(f"This sweep has {design_count:,} combinations; the limit is {MAX_DESIGNS}.")
        if self.data and not self.from_fit:
            raise ValueError("`data` goes with `from_fit`. For a design table of your own, use `design`.")
        agent_fields = [
            name for name in ("task", "design", "parameters", "parameters_of", "alike") if getattr(self, name)
        ]
        if self.draw_from != "typical":
            agent_fields.append("draw_from")
        if self.from_fit and agent_fields:
            raise ValueError(
                f"`from_fit` gives the agents' parameters and trials, so leave out `{agent_fields[0]}`."
            )
        return self


class RecoverSpec(StudyOptions, JobOptions):
    """Simulate agents from each model, fit them with all, and report what was recovered."""

    kind: Literal["recover"] = "recover"
    models: list[ModelSpec] = Field(min_length=1, max_length=100)
    generators: list[ModelSpec] | None = Field(None, min_length=1, max_length=100)
    """The models to simulate from: names of `models`, or other models. By default all of `models`."""
    fit: FitOptions = FitOptions()
    discover: DiscoveryOptions | None = None
    """Recover equations instead: put each group through a discovery, and count the exact forms."""
    target_power: float = Field(0.8, gt=0, le=1)
    """The share of groups in which a fit should call the true model the best."""

    @model_validator(mode="after")
    def _reject_fit_with_discover(self) -> Self:
        if self.discover and self.fit != FitOptions():
            raise ValueError("With `discover` the equations are searched, not fitted, so leave out `fit`.")
        return self
