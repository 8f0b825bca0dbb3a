"""The base of the methods that estimate a group distribution."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from learnfit.core.formatting import format_list
from learnfit.core.plan import Steps, merge_plans
from learnfit.core.progress import scale_progress, split_progress
from learnfit.inference.estimates import Estimates, ModelFit
from learnfit.inference.group import EFFECT_PRIOR_SD, GroupDesign, build_group_designs
from learnfit.inference.methods.base import FitMethod, RankingRule
from learnfit.inference.methods.individual import MaximumAPosteriori, estimate_optimisation_seconds
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.fit import FitOptions

# The cost of a group fit, as a multiple of an optimisation from 16 starts.
GROUP_COST_FACTOR = 6


class PooledMethod(FitMethod):
    """Fits each participant separately by `map`, and starts each model's group fit from those estimates."""

    ranking_rule = RankingRule.SUMMED_EVIDENCE
    pools_participants = True
    option_fields: ClassVar[tuple[str, ...]] = ("group",)

    @property
    def computes_evidence(self) -> bool:
        return True

    @property
    def uses_parameter_priors(self) -> bool:
        return True

    def validate_models(self, bound_models: Sequence[BoundModel]) -> None:
        super().validate_models(bound_models)
        build_group_designs(bound_models, self.options.group)

    def estimate_seconds(self, bound_models: Sequence[BoundModel]) -> float:
        individual_seconds = MaximumAPosteriori(self.options).estimate_seconds(bound_models)
        return individual_seconds + GROUP_COST_FACTOR * estimate_optimisation_seconds(bound_models)

    def fit_models(
        self, bound_models: Sequence[BoundModel], seed: int, scored: np.ndarray | None = None
    ) -> Steps[list[ModelFit]]:
        individual_progress, group_progress = split_progress(15, 85)
        individual_method = MaximumAPosteriori(FitOptions(starts=self.options.starts, evidence=False))
        individual_fits = yield from scale_progress(
            individual_method.fit_models(bound_models, seed, scored), individual_progress
        )
        designs = build_group_designs(bound_models, self.options.group)
        plans = [
            self.fit_group(design, fit.estimates, seed, scored)
            for design, fit in zip(designs, individual_fits, strict=True)
        ]
        return (yield from scale_progress(merge_plans(plans), group_progress))

    @abstractmethod
    def fit_group(
        self, design: GroupDesign, modes: Estimates, seed: int, scored: np.ndarray | None
    ) -> Steps[ModelFit]:
        """Fit one model's group distribution, starting from the participants' separate estimates `modes`."""

    @abstractmethod
    def describe_group_fit(self) -> str:
        """Return the end of the sentence "Participants' parameters came from a group distribution, ..."."""

    def describe_estimation(self) -> list[str]:
        sentences = [
            "Participants' parameters came from a group distribution, normal on the logit of each "
            f"parameter's position between its bounds, {self.describe_group_fit()}",
            "On the logit scale, each group mean had a normal prior with the mean and SD of the parameter's "
            "prior. For a parameter that has no stated prior and is not a proportion, a pilot fit gave both.",
        ]
        if covariates := [covariate.column for covariate in self.options.group.covariates]:
            sentences.append(
                f"The group's means depended on {format_list(covariates)}, with normal(0, "
                f"{EFFECT_PRIOR_SD:g}) priors on the effects."
            )
        if self.options.group.correlated:
            sentences.append("All parameters were allowed to correlate.")
        return sentences
