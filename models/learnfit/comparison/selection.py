"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014).

Each participant follows one model, drawn with frequencies that have a Dirichlet prior of 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, expit, gammainc, gammaincinv, gammaln, logsumexp, softmax

# The relative change of `alpha` at which the variational iteration stops.
TOLERANCE = 1e-9
MAX_ITERATIONS = 100_000
# Scores that differ by less than this are tied.
TIE_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class RandomEffectsResult:
    """The posterior of the random-effects model."""

    # The parameters of the Dirichlet posterior over the models' frequencies.
    alpha: np.ndarray
    # [participants, models]: the probability that each participant follows each model.
    probabilities: np.ndarray
    # The variational lower bound on the log evidence of the hypothesis that the frequencies differ.
    free_energy: float
    # The Bayesian omnibus risk: the probability that all models are equally frequent.
    omnibus_risk: float
    # The exceedance probability: that each model is the most frequent.
    xp: np.ndarray

    @property
    def frequency(self) -> np.ndarray:
        return np.asarray(self.alpha / self.alpha.sum())

    @property
    def pxp(self) -> np.ndarray:
        """The exceedance probability, protected against the omnibus risk."""
        return np.asarray((1 - self.omnibus_risk) * self.xp + self.omnibus_risk / len(self.alpha))


def run_model_selection(log_evidence: np.ndarray) -> RandomEffectsResult:
    """Infer the models' frequencies from `log_evidence` [participants, models] by variational Bayes."""
    model_count = log_evidence.shape[1]
    max_log_evidence = log_evidence.max(axis=1, keepdims=True)
    relative_evidence = np.exp(log_evidence - max_log_evidence)
    alpha = np.ones(model_count)
    for _ in range(MAX_ITERATIONS):
        previous_alpha = alpha
        weights = np.exp(digamma(alpha))
        alpha = 1 + weights * ((1 / (relative_evidence @ weights)) @ relative_evidence)
        if np.abs(alpha - previous_alpha).max() < TOLERANCE * alpha.sum():
            break
    expected_log_frequency = digamma(alpha) - digamma(alpha.sum())
    kl_divergence = (
        gammaln(alpha.sum())
        - gammaln(alpha).sum()
        - gammaln(model_count)
        + (alpha - 1) @ expected_log_frequency
    )
    log_offset = max_log_evidence.sum()
    free_energy = float(
        np.log(relative_evidence @ np.exp(expected_log_frequency)).sum() + log_offset - kl_divergence
    )
    # The null hypothesis is that all models are equally frequent.
    null_log_evidence = float(np.log(relative_evidence.mean(axis=1)).sum() + log_offset)
    return RandomEffectsResult(
        alpha=alpha,
        probabilities=softmax(log_evidence + expected_log_frequency, axis=1),
        free_energy=free_energy,
        omnibus_risk=float(expit(null_log_evidence - free_energy)),
        xp=_compute_exceedance_probabilities(alpha),
    )


def _compute_exceedance_probabilities(alpha: np.ndarray) -> np.ndarray:
    """Return the probability that each component of a Dirichlet(`alpha`) variate is the largest.

    The components are independent gamma variates divided by their sum, so this integrates over their maximum.
    """
    grid = np.linspace(gammaincinv(alpha, 1e-12).max(), gammaincinv(alpha, 1 - 1e-12).max(), 801)
    cdf = gammainc(alpha[:, None], grid)
    midpoint_cdf = np.maximum((cdf[:, 1:] + cdf[:, :-1]) / 2, 1e-300)
    probabilities = (np.diff(cdf) * midpoint_cdf.prod(axis=0) / midpoint_cdf).sum(axis=1)
    return np.asarray(probabilities / probabilities.sum())


def compute_family_evidence(log_evidence: np.ndarray, families: Sequence[Sequence[int]]) -> np.ndarray:
    """Return the log evidence [participants, families] of `families`, which are lists of model indices.

    A family's prior is divided equally among its members, so its size is no advantage.
    """
    return np.column_stack(
        [logsumexp(log_evidence[:, members], axis=1) - np.log(len(members)) for members in families]
    )


def count_best_models(log_evidence: np.ndarray) -> np.ndarray:
    """Return [participants, models] with 1 for each participant's best model, divided equally among ties."""
    is_best = log_evidence >= log_evidence.max(axis=1, keepdims=True) - TIE_TOLERANCE
    return np.asarray(is_best / is_best.sum(axis=1, keepdims=True))
