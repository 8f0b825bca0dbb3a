"""The initial state of the chains, and the tuning of their proposals to their draws."""

import numpy as np

from learnfit.engine.native import to_contiguous
from learnfit.inference.group import estimate_robust_moments
from learnfit.inference.mcmc.chain import Tuning
from learnfit.inference.mcmc.target import Target
from learnfit.inference.posterior import LocationScale, NormalPrior, fit_laplace
from learnfit.inference.transforms import (
    constrain_parameters,
    get_free_bounds,
    scale_by_jacobian,
    unconstrain_parameters,
)

# A site is fitted to about this many draws for each free parameter.
SITE_DRAWS_PER_PARAMETER = 32
# The number of participants whose derivatives are in memory at once.
CHUNK_SIZE = 32
# Limits in the standardised coordinates of the draws. A larger gradient marks a near-discontinuity of the
# likelihood, which no quadratic approximates.
MAX_SITE_GRADIENT = 30
MAX_SITE_CURVATURE = 10


def initialise_sampler(
    target: Target, modes: np.ndarray, chain_count: int, rng: np.random.Generator
) -> tuple[Tuning, np.ndarray, np.ndarray]:
    """Return a tuning, each chain's hyperparameters, and z, from the participants' separate `modes`.

    The hyperparameters are dispersed by up to three standard errors, so that R-hat detects poor mixing.
    """
    design, participant_indices, hyperprior = target.design, target.participant_indices, target.prior
    z = unconstrain_parameters(design.bound_model, modes)
    means, sds = estimate_robust_moments(z[participant_indices])
    sds = np.hypot(sds, design.scale / 4)
    prior = NormalPrior(LocationScale.from_covariance(np.tile(means, (len(z), 1)), np.diag(sds**2)))
    laplace = fit_laplace(target.likelihood, prior, z)[participant_indices]
    normals = rng.standard_normal((len(participant_indices), len(sds), SITE_DRAWS_PER_PARAMETER * len(sds)))
    z_draws = laplace.mean + (laplace.factor @ normals).transpose(2, 0, 1)
    site_gradient, site_curvature = fit_sites(target, participant_indices, z_draws)

    centre = target.pack_hyperparameters(means, sds)
    coefficient_sds = sds[hyperprior.coefficient_indices[:, 1]]
    standard_errors = np.concatenate(
        [coefficient_sds, np.sqrt(sds) / 2, np.ones(len(hyperprior.correlation_indices))]
    )
    standard_errors /= np.sqrt(max(len(participant_indices), 16))
    hyperparameters = centre + 3 * standard_errors * rng.uniform(-1, 1, (chain_count, len(centre)))
    tuning = Tuning(site_gradient, site_curvature, centre, np.diag(standard_errors))
    return tuning, hyperparameters, laplace.mean


def fit_tuning(
    target: Target, hyperparameter_draws: np.ndarray, z_draws: np.ndarray, previous: Tuning
) -> Tuning:
    """Fit the proposals to `hyperparameter_draws` [draws, size] and `z_draws` [draws, participants, free]."""
    draw_count, dimension = hyperparameter_draws.shape
    covariance = np.cov(hyperparameter_draws.T)
    # The draws are autocorrelated, so the covariance is shrunk toward its diagonal until there are many.
    sample_weight = draw_count / (draw_count + 10 * dimension)
    min_variance = 1e-3 * np.sum(previous.proposal_factor**2, axis=1)
    covariance = sample_weight * covariance + np.diag(
        (1 - sample_weight) * np.diag(covariance) + min_variance
    )
    site_gradient, site_curvature = fit_sites(target, target.participant_indices, z_draws)
    return Tuning(
        site_gradient, site_curvature, hyperparameter_draws.mean(axis=0), np.linalg.cholesky(covariance)
    )


def compute_site_thinning(draw_count: int, target: Target) -> int:
    """Return the largest thinning of `draw_count` draws that leaves enough to fit the sites."""
    return max(draw_count // (SITE_DRAWS_PER_PARAMETER * len(target.design.scale)), 1)


def fit_sites(
    target: Target, participant_indices: np.ndarray, z_draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each site's gradient at z = 0 and its curvature, from `z_draws` [draws, participants, free].

    They come from regressing the log-likelihood's gradient on z. That matches the posterior's covariance
    along a curved ridge, which the curvature at one point does not.
    """
    z = z_draws[:: compute_site_thinning(len(z_draws), target)].transpose(1, 0, 2)
    chunks = [slice(start, start + CHUNK_SIZE) for start in range(0, len(participant_indices), CHUNK_SIZE)]
    sites = [_regress_gradients(target, participant_indices[chunk], z[chunk]) for chunk in chunks]
    gradients, curvatures = zip(*sites, strict=True)
    return to_contiguous(np.concatenate(gradients)), to_contiguous(np.concatenate(curvatures))


def _regress_gradients(
    target: Target, participant_indices: np.ndarray, z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the sites of `participant_indices` to `z` [participants, draws, free]."""
    bound_model = target.design.bound_model
    _, draw_count, free_count = z.shape
    values = constrain_parameters(bound_model, z)
    gradient = target.likelihood.compute_derivatives(values, participant_indices)[1]
    mean = z.mean(axis=1, keepdims=True)
    # The ridge keeps the covariance invertible for a participant whose draws are all equal.
    covariance = (z - mean).mT @ (z - mean) / draw_count + 1e-8 * np.eye(free_count)
    factor = np.linalg.cholesky(covariance)
    whitening = np.linalg.inv(factor)
    with np.errstate(all="ignore"):
        free_values = values[..., bound_model.free_indices]
        gradient = scale_by_jacobian(gradient, free_values, *get_free_bounds(bound_model)) @ factor
        gradient = np.clip(np.nan_to_num(gradient), -MAX_SITE_GRADIENT, MAX_SITE_GRADIENT)
    whitened_curvature = -whitening @ (z - mean).mT @ gradient / draw_count
    eigenvalues, eigenvectors = np.linalg.eigh((whitened_curvature + whitened_curvature.mT) / 2)
    axes = whitening.mT @ eigenvectors
    curvature = axes * np.clip(eigenvalues, 0, MAX_SITE_CURVATURE)[:, None] @ axes.mT
    return (gradient.mean(axis=1, keepdims=True) @ whitening + mean @ curvature)[:, 0], curvature
