"""Leave-one-participant-out cross-validation by Pareto-smoothed importance sampling (PSIS-LOO).

The participant's parameters are integrated out (Merkle, Furr & Rabe-Hesketh 2019). Conditional on them, the
importance weights would have to remove all of that participant's data from their posterior, which fails.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
lazy from arviz_stats.base import array_stats

from learnfit.core.random_streams import create_random_stream
from learnfit.engine.kernels import LANES
from learnfit.engine.native import to_contiguous
from learnfit.inference.mcmc import chain
from learnfit.inference.mcmc.target import Target
from learnfit.inference.mcmc.tuning import fit_sites

# Passes of new particles are added until the estimate of one draw's log-likelihood has about this variance.
TARGET_VARIANCE = 0.15
MAX_PASSES = 16


class LooEstimate(NamedTuple):
    """One participant's scores. The first three fields are columns of the table `loo`."""

    elpd_loo: float
    p_loo: float
    pareto_k: float
    # The Monte Carlo standard error of `elpd_loo`, and its effective sample size.
    mcse: float
    ess: float


def estimate_loo(
    target: Target, participant_index: int, hyperparameter_draws: np.ndarray, z_draws: np.ndarray, seed: int
) -> tuple[LooEstimate, np.ndarray]:
    """Return a participant's scores, and their marginal log-likelihood [chains, draws].

    `hyperparameter_draws` and the participant's `z_draws` both have shape [chains, draws, ...].
    """
    chain_log_weights, new_log_weights = _sample_log_weights(
        target, participant_index, np.concatenate(hyperparameter_draws), np.concatenate(z_draws), seed
    )
    # With the chain's z among the particles, the likelihood's reciprocal is unbiased, as LOO needs.
    log_total = np.logaddexp(chain_log_weights, np.logaddexp.reduce(new_log_weights) + np.log(LANES - 1))
    particle_count = 1 + len(new_log_weights) * (LANES - 1)
    log_likelihood = np.reshape(log_total - np.log(particle_count), z_draws.shape[:2])
    ratios = np.exp(log_likelihood.min() - log_likelihood)
    with np.errstate(all="ignore"):
        relative_ess = float(array_stats.ess(ratios, method="mean", relative=True))
        elpd, pareto_k, _ = array_stats.loo(log_likelihood, r_eff=relative_ess)
        mcse = array_stats.mcse(ratios) / ratios.mean()
        ess = relative_ess * ratios.sum() ** 2 / np.sum(ratios**2)
    # Without the chain's z, the likelihood itself is unbiased.
    within_sample_lpd = logsumexp(new_log_weights) - np.log(new_log_weights.size)
    return LooEstimate(*map(float, (elpd, within_sample_lpd - elpd, pareto_k, mcse, ess))), log_likelihood


def _sample_log_weights(
    target: Target, participant_index: int, hyperparameter_draws: np.ndarray, z_draws: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log weight [draws] of the chain's z, and the log mean weight [passes, draws] of new ones."""
    participant_indices = np.array([participant_index])
    hyperparameter_draws, z_draws = to_contiguous(hyperparameter_draws), to_contiguous(z_draws[:, None])
    data = target.build_model_data(participant_indices)
    # No hyperparameters are proposed, so the tuning needs only the sites.
    tuning = chain.Tuning(*fit_sites(target, participant_indices, z_draws), np.empty(0), np.empty((0, 0)))
    rng = create_random_stream(seed, "loo", target.design.bound_model.trials.participants[participant_index])

    def run_pass() -> np.ndarray:
        return chain.estimate_log_marginals(rng, data, target.prior, tuning, hyperparameter_draws, z_draws)

    chain_log_weights, first_pass = run_pass()
    _, second_pass = run_pass()
    with np.errstate(invalid="ignore"):
        pass_variance = np.var(first_pass - second_pass) / 2
        pass_count = int(np.fmin(np.ceil(pass_variance / TARGET_VARIANCE), MAX_PASSES))
    passes = [first_pass, second_pass, *(run_pass()[1] for _ in range(2, pass_count))]
    return chain_log_weights[:, 0], np.array(passes)[..., 0]
