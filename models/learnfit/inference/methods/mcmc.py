"""The method `mcmc`: the full posterior of the group model."""

from collections.abc import Sequence

import numpy as np

from learnfit.core.plan import Steps
from learnfit.inference.estimates import Estimates, ModelFit
from learnfit.inference.group import GroupDesign
from learnfit.inference.mcmc.cost import check_size, estimate_sampling_seconds
from learnfit.inference.mcmc.sampling import fit_mcmc
from learnfit.inference.methods.base import RankingRule
from learnfit.inference.methods.pooled import PooledMethod
from learnfit.modelling.bind import BoundModel


class Mcmc(PooledMethod):
    ranking_rule = RankingRule.LEAVE_ONE_OUT
    option_fields = ("group", "mcmc")

    def validate_models(self, bound_models: Sequence[BoundModel]) -> None:
        for bound_model in bound_models:
            check_size(bound_model, self.options.mcmc)
        super().validate_models(bound_models)

    def estimate_seconds(self, bound_models: Sequence[BoundModel]) -> float:
        sampling_seconds = sum(
            estimate_sampling_seconds(bound_model, self.options.mcmc) for bound_model in bound_models
        )
        return super().estimate_seconds(bound_models) + sampling_seconds

    def fit_group(
        self, design: GroupDesign, modes: Estimates, seed: int, scored: np.ndarray | None
    ) -> Steps[ModelFit]:
        return fit_mcmc(design, modes, self.options.mcmc, seed, scored)

    def describe_group_fit(self) -> str:
        return (
            "with half-normal priors on its SDs, each scaled by the prior SD of the group mean, and LKJ(2) "
            "on any correlations. "
            "The joint posterior was sampled by particle Metropolis within Gibbs, in "
            f"{self.options.mcmc.chains} chains of {self.options.mcmc.draws:,} or more draws, and checked by "
            "R-hat and effective sample size (Vehtari et al., 2021). A participant's log evidence is their "
            "leave-one-participant-out predictive density, by Pareto-smoothed importance sampling "
            "(Vehtari et al., 2017)."
        )
