"""The spec of a fit job."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from learnfit_schemas.data import DataSpec
from learnfit_schemas.models import ModelSpec
from learnfit_schemas.options import JobOptions, Name, Options, Seed

Names = Annotated[list[Name], Field(max_length=64)]


class Covariate(Options):
    """A column that has one value for each participant."""

    column: Name
    parameters: Names | None = None
    """The parameters that it acts on; by default all."""
    categorical: bool | None = None
    """Whether its values name groups. By default they do if they are text or there are two of them."""
    reference: Annotated[Name, Field(coerce_numbers_to_str=True)] | None = None
    """The group with which the others are compared; by default the first."""


class GroupOptions(Options):
    """The group distribution: normal on the logit of each parameter's position between its bounds."""

    covariates: list[Covariate] = Field([], max_length=20)
    """The participant-level predictors of the parameters, each as a column name or an object."""
    correlated: bool = False
    """Let all parameters correlate. Otherwise only the levels of a parameter that varies `by` a column do."""

    @model_validator(mode="before")
    @classmethod
    def _expand_covariate_names(cls, value: object) -> object:
        if isinstance(value, dict) and isinstance(items := value.get("covariates"), list):
            covariates = [{"column": item} if isinstance(item, str) else item for item in items]
            return value | {"covariates": covariates}
        return value


class McmcOptions(Options):
    """How long to sample. Lengths are those of each chain."""

    chains: int = Field(4, ge=2, le=64)
    """Each runs as batches of its own."""
    warmup: int = Field(140, ge=20, le=10_000)
    """Iterations that tune the sampler and are then discarded."""
    draws: int = Field(500, ge=20, le=20_000)
    """Iterations before the first check of convergence."""
    min_ess: int = Field(400, ge=10, le=100_000)
    """The effective draws, in the bulk and in the tails, that every quantity of the group needs."""
    max_iterations: int = Field(8000, ge=20, le=1_000_000)
    """Until they converge, the chains are doubled in length, for as long as this allows."""
    participant_draws: bool = False
    """Add a table with the draws of every participant's parameters."""


class FitOptions(Options):
    """How to estimate, for every job that fits."""

    method: Name = "map"
    """Maximum likelihood (`ml`), the posterior mode under weak priors (`map`), empirical Bayes
    (`hierarchical`), or full Bayes (`mcmc`)."""
    starts: int = Field(16, ge=1, le=1024)
    """Starting points for each fit. From 8 up, as many as four times more are added until eight agree."""
    evidence: bool = True
    """Integrate the likelihood over the prior, for the log evidence and posterior intervals."""
    group: GroupOptions = GroupOptions()
    mcmc: McmcOptions = McmcOptions()


class CrossValidation(Options):
    """Exactly one of `test`, `by` and `folds`. The state runs through the trials that are held out."""

    test: str | None = Field(None, max_length=1000)
    """The trials to hold out, written like `data.where`."""
    train: str | None = Field(None, max_length=1000)
    """With `test`, the trials to fit; by default all the others."""
    by: Name | None = None
    """Hold out each level of this column in turn, such as each `block`."""
    folds: int | None = Field(None, ge=2, le=32)
    """Cut each participant's trials into this many runs, and hold out each in turn."""

    @model_validator(mode="after")
    def _require_one_scheme(self) -> Self:
        scheme_count = sum(value is not None for value in (self.test, self.by, self.folds))
        if scheme_count != 1 or (self.train and not self.test):
            raise ValueError("Give exactly one of `test` (optionally with `train`), `by` and `folds`.")
        return self


class ComparisonOptions(Options):
    families: dict[Name, Annotated[list[Name], Field(min_length=1, max_length=200)]] = Field(
        {}, max_length=100
    )
    """Named sets of models to compare as wholes. Each model belongs to exactly one."""
    between: Name | None = None
    """A column that puts each participant in a group. Do the groups use the same models?"""


class FitSpec(FitOptions, JobOptions):
    """Fit models to each participant's trials, and compare them."""

    kind: Literal["fit"] = "fit"
    data: DataSpec
    models: list[ModelSpec] = Field(min_length=1, max_length=100)
    at: DataSpec | None = None
    """Score these parameters instead of searching: a fit or simulate job's, or a table with a row for each
    participant and a column for each parameter."""
    check: bool = True
    """Simulate the winner on each participant's schedule, and compare its behaviour with theirs. Also compare
    the leading models again with the mechanisms that the data need."""
    check_models: Names = []
    """Models to check besides the winner."""
    replicates: int = Field(20, ge=2, le=1000)
    """Simulations of each participant in a check."""
    latents: bool = False
    """Add the table `latents`: every name in each model's definition, trial by trial."""
    cross_validation: CrossValidation | None = None
    compare: ComparisonOptions = ComparisonOptions()
    seed: Seed = 0
