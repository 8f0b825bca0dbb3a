"""Priors on the unconstrained scale, and the Laplace approximation of each participant's posterior.

Arrays of z (see `transforms`) have shape [participants, draws, free parameters] unless stated otherwise.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol, Self

import numpy as np
from scipy.special import expit

from learnfit.engine.kernels import LANES
from learnfit.engine.native import to_contiguous
from learnfit.inference.optimiser import compute_log_priors, compute_logit_log_prior
from learnfit.inference.transforms import (
    MAX_LOGIT,
    compute_jacobian,
    constrain_parameters,
    from_logits,
    get_free_bounds,
    to_logits,
)
from learnfit.language.priors import parse_distribution
from learnfit.modelling.bind import ALL_PARTICIPANTS, BoundModel, Likelihood, ParticipantSelection
from learnfit.modelling.parameters import ModelParameter

NEWTON_STEP_COUNT = 4
# A Newton direction is scaled down until none of its components exceeds this.
MAX_NEWTON_STEP = 3
# Added to the diagonal of a precision matrix, which limits the variance of z to 50.
PRECISION_RIDGE = 0.02
# The number of quantiles from which the mean and SD of z under a parameter's prior are computed.
PRIOR_QUANTILE_COUNT = 200


@dataclass(frozen=True, eq=False)
class LocationScale:
    """The location and scale of a multivariate normal or t distribution for each participant."""

    # [participants, free parameters]
    mean: np.ndarray
    # [participants, free parameters, free parameters]: the lower Cholesky factor of the covariance.
    factor: np.ndarray

    @classmethod
    def from_covariance(cls, mean: np.ndarray, covariance: np.ndarray) -> Self:
        """`covariance` is one matrix for each participant, or one for all."""
        return cls(mean, np.linalg.cholesky(np.broadcast_to(covariance, (*mean.shape, mean.shape[1]))))

    def __getitem__(self, selection: ParticipantSelection) -> LocationScale:
        return LocationScale(self.mean[selection], self.factor[selection])

    @property
    def covariance(self) -> np.ndarray:
        return np.asarray(self.factor @ self.factor.mT)

    @property
    def factor_log_determinant(self) -> np.ndarray:
        return np.asarray(np.log(np.einsum("nii->ni", self.factor)).sum(axis=1))

    def compute_squared_distances(self, z: np.ndarray) -> np.ndarray:
        """Return the squared Mahalanobis distances [participants, draws] of `z` from the mean."""
        standardised = (z - self.mean[:, None]) @ np.linalg.inv(self.factor).mT
        return np.asarray(np.einsum("nsp,nsp->ns", standardised, standardised))


class Prior(Protocol):
    """A density over z for each participant."""

    @property
    def moments(self) -> LocationScale:
        """The mean and covariance of z."""

    def compute_log_density(
        self, z: np.ndarray, values: np.ndarray, selection: ParticipantSelection
    ) -> np.ndarray:
        """Return the log density [selected participants, draws] at `z`, which corresponds to `values`."""

    def compute_derivatives(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and a positive approximate curvature at `z` [participants, free]."""


@dataclass(frozen=True, eq=False)
class NormalPrior:
    """A multivariate normal distribution of z for each participant."""

    moments: LocationScale

    def compute_log_density(
        self, z: np.ndarray, values: np.ndarray, selection: ParticipantSelection
    ) -> np.ndarray:
        moments = self.moments[selection]
        log_normaliser = z.shape[2] / 2 * math.log(2 * math.pi) + moments.factor_log_determinant[:, None]
        return np.asarray(-0.5 * moments.compute_squared_distances(z) - log_normaliser)

    def compute_derivatives(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = np.linalg.inv(self.moments.covariance)
        return np.einsum("nij,nj->ni", precision, self.moments.mean - z), precision


class IndependentPriors:
    """The priors that a model states for its free parameters, transformed to a density over z."""

    def __init__(self, bound_model: BoundModel, participant_count: int) -> None:
        self.free_indices = bound_model.free_indices
        self.priors = to_contiguous(bound_model.priors[self.free_indices])
        self.low, self.high = get_free_bounds(bound_model)
        mean, sd = np.array([_compute_logit_moments(bound_model.parameters[i]) for i in self.free_indices]).T
        self.moments = LocationScale.from_covariance(np.tile(mean, (participant_count, 1)), np.diag(sd**2))

    def compute_log_density(
        self, z: np.ndarray, values: np.ndarray, selection: ParticipantSelection
    ) -> np.ndarray:
        free_values = values if len(self.free_indices) == values.shape[2] else values[..., self.free_indices]
        rows = to_contiguous(free_values.reshape(-1, z.shape[2]))
        return compute_logit_log_prior(self.priors, rows, self.low, self.high).reshape(z.shape[:2])

    def compute_derivatives(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, gradient, curvature = compute_log_priors(
            self.priors, to_contiguous(from_logits(z, self.low, self.high))
        )
        jacobian = compute_jacobian(z, self.low, self.high)
        fraction = expit(z)
        # The terms in `fraction` are derivatives of the log Jacobian. The curvature is exact at the mode.
        gradient = gradient * jacobian + 1 - 2 * fraction
        curvature = curvature * jacobian**2 + 1 - 2 * fraction * (1 - fraction)
        return gradient, curvature[:, :, None] * np.eye(z.shape[1])


@lru_cache(maxsize=1024)
def _compute_logit_moments(parameter: ModelParameter) -> tuple[float, float]:
    """Return the mean and SD of z under the prior of `parameter`."""
    probabilities = (np.arange(PRIOR_QUANTILE_COUNT) + 0.5) / PRIOR_QUANTILE_COUNT
    quantiles = parse_distribution(parameter.prior).compute_quantiles(probabilities, parameter.bounds)
    z = np.clip(to_logits(quantiles, *parameter.bounds), -MAX_LOGIT, MAX_LOGIT)
    return float(z.mean()), max(float(z.std()), 1e-9)


def fit_laplace(
    likelihood: Likelihood, prior: Prior, z: np.ndarray, step_count: int = NEWTON_STEP_COUNT
) -> LocationScale:
    """Return the normal approximation at each posterior's mode, by Newton's method from `z`.

    `z` has shape [participants, free parameters]. Each iteration evaluates one step length in each lane.
    """
    bound_model = likelihood.bound_model
    participant_indices = np.arange(len(z))
    low, high = get_free_bounds(bound_model)
    step_lengths = np.array([0, *2.0 ** (1 - np.arange(LANES - 1))])[:, None]
    # The first line search is toward the prior mean, which moves a start away from a bound.
    direction = (prior.moments.mean - z) / 2
    covariance = prior.moments.covariance
    for _ in range(step_count):
        candidates = np.clip(z[:, None] + step_lengths * direction[:, None], -MAX_LOGIT, MAX_LOGIT)
        values = constrain_parameters(bound_model, candidates)
        log_likelihood, gradient, curvature = likelihood.compute_derivatives(values)
        with np.errstate(all="ignore"):
            log_density = log_likelihood + prior.compute_log_density(candidates, values, ALL_PARTICIPANTS)
            is_finite = np.isfinite(log_density + np.einsum("nsii->ns", curvature))
            best = participant_indices, np.where(is_finite, log_density, -np.inf).argmax(axis=1)
        z = candidates[best]
        jacobian = compute_jacobian(z, low, high)
        gradient = np.where(is_finite[best][:, None], gradient[best], 0) * jacobian
        curvature = np.where(is_finite[best][:, None, None], curvature[best], 0)
        curvature = curvature * jacobian[:, :, None] * jacobian[:, None]
        prior_gradient, prior_curvature = prior.compute_derivatives(z)
        covariance = _invert_precision(curvature + prior_curvature)
        direction = np.einsum("nij,nj->ni", covariance, gradient + prior_gradient)
        direction /= np.maximum(np.abs(direction).max(axis=1, keepdims=True) / MAX_NEWTON_STEP, 1)
    return LocationScale.from_covariance(z, covariance)


def _invert_precision(precision: np.ndarray) -> np.ndarray:
    """Invert each matrix after scaling it to a unit diagonal, since a diverging state makes it ill-scaled."""
    scale = (np.einsum("nii->ni", precision) + PRECISION_RIDGE) ** -0.5
    scale_products = scale[:, :, None] * scale[:, None]
    identity = np.eye(precision.shape[1])
    inverse = np.linalg.inv((precision + PRECISION_RIDGE * identity) * scale_products + 1e-8 * identity)
    return np.asarray((inverse + inverse.mT) / 2 * scale_products)
