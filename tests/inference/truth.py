"""Reference posteriors and evidence by grid integration, with scipy's distributions and no sampling."""

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp

PRIORS = {
    "beta(1.1, 1.1)": stats.beta(1.1, 1.1),
    "gamma(shape=1.2, scale=5)": stats.gamma(1.2, scale=5),
}


def evaluate_posterior_on_grid(bound_model, participant_index, point_count):
    """Return the parameter values [cells, parameters], and log(likelihood × prior mass) of each cell.

    Each parameter has `point_count` cells. They are narrower near the bounds, where posteriors can be too.
    """
    axes, log_masses = [], []
    for parameter in bound_model.parameters:
        low, high = parameter.bounds
        prior = PRIORS[parameter.prior]
        z = np.linspace(-9, 9, 2 * point_count + 1)
        edges = np.concatenate([[low], low + (high - low) * expit(z[2:-2:2]), [high]])
        axes.append(low + (high - low) * expit(z[1::2]))
        log_masses.append(np.log(np.diff(prior.cdf(edges)) / (prior.cdf(high) - prior.cdf(low))))
    values = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    log_mass = sum(np.meshgrid(*log_masses, indexing="ij")).ravel()
    participant_range = range(participant_index, participant_index + 1)
    return values, bound_model.compute_log_likelihood(values[None], participant_range)[0] + log_mass


def integrate_evidence_on_grid(bound_model, point_count):
    """Return each participant's log evidence, from a grid with `points` cells for each parameter."""
    return np.array(
        [
            logsumexp(evaluate_posterior_on_grid(bound_model, participant_index, point_count)[1])
            for participant_index in bound_model.participant_range
        ]
    )
