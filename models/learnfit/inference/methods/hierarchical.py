"""The method `hierarchical`: empirical Bayes."""

import numpy as np

from learnfit.core.plan import Steps
from learnfit.inference.empirical_bayes import fit_hierarchical
from learnfit.inference.estimates import Estimates, ModelFit
from learnfit.inference.group import GroupDesign
from learnfit.inference.methods.pooled import PooledMethod
from learnfit.inference.monte_carlo_em import COVARIANCE_SHRINKAGE_SCALE


class Hierarchical(PooledMethod):
    def fit_group(
        self, design: GroupDesign, modes: Estimates, seed: int, scored: np.ndarray | None
    ) -> Steps[ModelFit]:
        return fit_hierarchical(design, modes, seed, scored)

    def describe_group_fit(self) -> str:
        return (
            "which was estimated by Monte Carlo expectation-maximisation (Huys et al., 2011). The log "
            "evidence integrates over participants' parameters, and is charged for the group's as in the "
            f"integrated BIC. Each SD was shrunk toward {COVARIANCE_SHRINKAGE_SCALE:g} times the prior SD of "
            "the group mean, with the weight of one participant."
        )
