"""The spec of a discover job."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from learnfit_schemas.data import DataSpec
from learnfit_schemas.definitions import Parameter, Symbol
from learnfit_schemas.models import ModelSpec
from learnfit_schemas.options import JobOptions, Name, Options, Seed
from learnfit_schemas.sindy import SindyOptions, get_sindy_defaults

MAX_TERMS = 40

DEFAULT_TERMS = ["1", "Q", "r", "Q**2", "r*Q", "Q**3", "r*Q**2", "r*exp(-t/decay)", "Q*exp(-t/decay)"]


class DiscoveryOptions(Options):
    """How to search, for every job that discovers."""

    method: Literal["latent", "sindy"] = "latent"
    """Score equations as models of a hidden value, or regress changes in the ratings as SINDy does."""
    terms: list[Annotated[str, Field(min_length=1, max_length=200)]] | None = Field(
        None, min_length=1, max_length=MAX_TERMS
    )
    """Expressions of the value `Q`, its target `r`, the trial `t`, the data's columns and `term_parameters`.
    By default 1, Q, r, Q**2, r*Q, Q**3, r*Q**2, r*exp(-t/decay) and Q*exp(-t/decay); for `sindy`, those
    of its `preset`."""
    term_parameters: dict[Symbol, Parameter] = Field({}, max_length=4)
    """Free parameters inside terms. `decay` needs no entry."""
    max_terms: int = Field(12, ge=1, le=12)
    """The most terms in an equation that `latent` tries."""
    trace: bool = True
    """Search `bandit_trace` in place of `bandit`, and test the mechanism `trace` in other models, since
    perseveration passes for asymmetric learning."""
    mechanisms: list[Name] | None = Field(None, max_length=20)
    """The mechanisms that are added to the model if the data need them: by default all that suit it."""
    resamples: int | None = Field(None, ge=10, le=10_000)
    """Resamples of the participants, for each term's stability: by default 1000, fewer for `sindy`."""
    sindy: SindyOptions | None = None

    @model_validator(mode="before")
    @classmethod
    def _apply_method_defaults(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        defaults = (
            get_sindy_defaults(value.get("sindy"))
            if value.get("method") == "sindy"
            else {"terms": DEFAULT_TERMS, "resamples": 1000}
        )
        return value | {name: default for name, default in defaults.items() if value.get(name) is None}

    @model_validator(mode="after")
    def _require_sindy_method(self) -> Self:
        if self.sindy and self.method != "sindy":
            raise ValueError('The options under `sindy` need "method": "sindy".')
        return self


class DiscoverSpec(DiscoveryOptions, JobOptions):
    """Find the equation by which the participants learn."""

    kind: Literal["discover"] = "discover"
    data: DataSpec
    model: ModelSpec = "rating"
    """The model whose slot `learn` is searched: `rating`, or any other, such as `bandit_trace`."""
    folds: int = Field(5, ge=2, le=20)
    """The participants are held out in this many groups, to score the rule beside the catalogue's."""
    seed: Seed = 0
