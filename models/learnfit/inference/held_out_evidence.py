"""The evidence of held-out participants under a group distribution that is refitted without them.

A group fit leaves a Gaussian approximation of each participant's likelihood. Refitting the distribution to
those approximations needs no pass over the trials, and adds no optimisation error that differs between folds.
"""

import numpy as np

from learnfit.inference.group_posteriors import GroupLikelihood, integrate_likelihood
from learnfit.inference.group_update import GroupDistribution, GroupUpdate, Quadratics
from learnfit.inference.importance import create_participant_streams
from learnfit.inference.laplace_group_fit import MAX_SAMPLED_SD, GroupFit
from learnfit.modelling.bind import BoundModel

MAX_UPDATES = 30
# The refit ends when an update changes the summed log evidence by less than this.
TOLERANCE = 0.02


def compute_held_out_evidence(
    bound_model: BoundModel, fit: GroupFit, is_held_out: np.ndarray, seed: int
) -> np.ndarray:
    """Return the log evidence of the participants that `is_held_out` flags. `fit` is of all participants."""
    if not len(bound_model.free_indices):
        return np.asarray(fit.log_evidence[is_held_out])
    likelihood = GroupLikelihood(bound_model, np.flatnonzero(is_held_out))
    training_quadratics = _recover_quadratics(fit, ~is_held_out)
    with np.errstate(all="ignore"):
        posteriors = training_quadratics.compute_posteriors(GroupDistribution(fit.mean, fit.covariance))
        update = GroupUpdate(likelihood.scale, training_quadratics, MAX_SAMPLED_SD)
        for _ in range(MAX_UPDATES):
            posteriors, change = update.improve_group(
                posteriors, TOLERANCE, fit.negative_curvature[~is_held_out]
            )
            if change < TOLERANCE:
                break
        proposal = (
            _recover_quadratics(fit, is_held_out).compute_posteriors(posteriors.group).to_location_scale()
        )
    streams = create_participant_streams(seed, ["evidence"], likelihood.participant_indices)
    return integrate_likelihood(likelihood, posteriors.group, proposal, streams).log_evidence


def _recover_quadratics(fit: GroupFit, is_selected: np.ndarray) -> Quadratics:
    """Divide the selected participants' posteriors by the group distribution, up to a constant factor."""
    factor = np.linalg.cholesky(fit.covariance)
    inverse_factor = np.linalg.inv(factor)
    means = fit.proposal_mean[is_selected]
    roots = np.linalg.inv(fit.proposal_factor[is_selected])
    return Quadratics(
        x=fit.mean + means @ factor.T,
        log_likelihood=np.zeros(len(means)),
        gradient=means @ inverse_factor,
        curvature=inverse_factor.T @ (roots.mT @ roots - np.eye(len(factor))) @ inverse_factor,
    )
