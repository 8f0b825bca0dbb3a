"""The interface of a fit method. Every job that fits models goes through it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import StrEnum, auto
from itertools import permutations
from typing import ClassVar

import numpy as np

from learnfit.core.plan import Steps
from learnfit.inference.estimates import ModelFit
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.errors import InputError
from learnfit_schemas.fit import FitOptions


class RankingRule(StrEnum):
    """How the participants' log evidences decide which model is best: see `comparison.decision`."""

    # By the protected exceedance probability, which lets participants follow different models.
    RANDOM_EFFECTS = auto()
    # By the summed log evidence, relative to its standard error over the participants.
    SUMMED_EVIDENCE = auto()
    # The same, where a participant's log evidence is their leave-one-out log predictive density.
    LEAVE_ONE_OUT = auto()


class FitMethod(ABC):
    """A way to estimate parameters, configured by a job's `options`."""

    ranking_rule: ClassVar[RankingRule] = RankingRule.RANDOM_EFFECTS
    # Whether participants inform each other's estimates, so that a group must be fitted as a whole.
    pools_participants: ClassVar[bool] = False
    # The fields of `FitOptions` that this method accepts and some other methods do not.
    option_fields: ClassVar[tuple[str, ...]] = ()

    def __init__(self, options: FitOptions) -> None:
        self.options = options

    @property
    @abstractmethod
    def computes_evidence(self) -> bool:
        """Whether its estimates include a log evidence. Without one, models are ranked by BIC."""

    @property
    @abstractmethod
    def uses_parameter_priors(self) -> bool:
        """Whether its results depend directly on each parameter's prior, which a report must then state."""

    def validate_models(self, bound_models: Sequence[BoundModel]) -> None:
        """Raise an `InputError` if `bound_models` cannot be fitted and compared. Nothing is compiled."""
        validate_likelihoods(bound_models)

    @abstractmethod
    def estimate_seconds(self, bound_models: Sequence[BoundModel]) -> float:
        """Return the approximate time of `fit_models` on one core."""

    @abstractmethod
    def fit_models(
        self, bound_models: Sequence[BoundModel], seed: int, scored: np.ndarray | None = None
    ) -> Steps[list[ModelFit]]:
        """Fit each of `bound_models`, which share their trials.

        `scored` has a flag for each trial. Trials without it update the state but are not in the likelihood.
        """

    @abstractmethod
    def describe_estimation(self) -> list[str]:
        """Return the sentences of a methods paragraph that say how the parameters were estimated."""


def validate_likelihoods(bound_models: Sequence[BoundModel]) -> None:
    """Raise an `InputError` for invalid equations, or for likelihoods that are not comparable.

    At a censoring limit, a censored model scores a probability and an uncensored model a density.
    """
    models_by_limits = {
        (observation.column, observation.distribution.censoring_limits): bound_model
        for bound_model in bound_models
        for observation in bound_model.compiled_model.program.observations
    }
    for (column, limits), (other_column, other_limits) in permutations(models_by_limits, 2):
        if limits is None or column != other_column:
            continue
        low, high = limits
        values = bound_models[0].trials.values[column]
        if np.any((values <= low) | (values >= high)):
            censored, other = models_by_limits[column, limits], models_by_limits[column, other_limits]
            raise InputError(
                f"{censored.name} censors {column} at {low:g} and {high:g} and {other.name} does not, "
                "so their likelihoods cannot be compared where it is at those limits. Compare models that "
                "observe it in the same way, or in a fit leave those responses unscored by listing the "
                f"limits under data.missing.{column}.",
                other.model.spec_path,
            )
