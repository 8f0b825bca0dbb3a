"""Each participant's posterior under a group distribution: its mode, its moments and its evidence.

The kernel's curvature only approximates the Hessian, and posteriors are skewed or have several modes. So the
moments that determine the group distribution come from importance draws.
"""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from learnfit.engine.kernels import LANES
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.group_update import (
    GroupDistribution,
    NormalPosteriors,
    Quadratics,
    compute_variance_reductions,
)
from learnfit.inference.importance import Weights, sample_t_mixture
from learnfit.inference.posterior import LocationScale
from learnfit.modelling.bind import ALL_PARTICIPANTS, BoundModel, ParticipantSelection

# The log evidence of a participant whose likelihood is zero or undefined.
MIN_LOG_EVIDENCE = -1e9
# A trace of the curvature above this shows that the model's state has diverged.
MAX_CURVATURE = 1e12
# Each lane evaluates a participant's Newton step at one of these lengths.
STEP_LENGTHS = np.array([3.5, 2, 1.4, 1, 0.6, 0.25, 0.06, 0])
MAX_NEWTON_STEPS = 8
# A participant gets further rounds of draws while the error of their log evidence is above the target.
TARGET_EVIDENCE_ERROR = 0.12
MAX_EVIDENCE_ROUNDS = 4
# The floor of a sampled posterior variance, as a fraction of the one that the curvature implies.
MIN_VARIANCE_RATIO = 0.3
# The limit of the fraction by which a posterior variance exceeds the group's.
MAX_EXCESS_VARIANCE = 0.9


class GroupLikelihood:
    """The log-likelihood of the participants in `selection`, as a function of x."""

    def __init__(
        self, bound_model: BoundModel, selection: ParticipantSelection, scored: np.ndarray | None = None
    ) -> None:
        self.scale = GroupScale(bound_model)
        self.likelihood = bound_model.build_likelihood(scored=scored)
        self.participant_indices = np.array(bound_model.participant_range)[selection]

    def compute_value(self, x: np.ndarray, rows: ParticipantSelection) -> np.ndarray:
        """Return the log-likelihood at `x` [participants at `rows` of the selection, draws, free]."""
        value = self.likelihood.compute_value(self.scale.to_values(x), self.participant_indices[rows])
        return np.where(np.isfinite(value), value, -np.inf)

    def expand_likelihood(self, x: np.ndarray, rows: ParticipantSelection = ALL_PARTICIPANTS) -> Quadratics:
        """Return the expansions around `x` [participants at `rows`, draws, free], with those two axes."""
        values, jacobian = self.scale.transform_with_jacobian(x)
        value, gradient, curvature = self.likelihood.compute_derivatives(
            values, self.participant_indices[rows]
        )
        gradient = gradient * jacobian
        curvature *= jacobian[..., None] * jacobian[..., None, :]
        is_invalid = ~(np.isfinite(value) & (np.einsum("nsii->ns", curvature) < MAX_CURVATURE))
        gradient[is_invalid], curvature[is_invalid] = 0, 0
        return Quadratics(x, np.where(is_invalid, MIN_LOG_EVIDENCE, value), gradient, curvature)

    def select_modes(
        self, x: np.ndarray, group: GroupDistribution, rows: ParticipantSelection = ALL_PARTICIPANTS
    ) -> tuple[Quadratics, np.ndarray]:
        """Expand around each participant's most probable `x` [participants at `rows`, lanes, free].

        Also returns by how much its log density exceeds that of the last lane.
        """
        candidates = self.expand_likelihood(x, rows)
        log_densities = candidates.log_likelihood - group.compute_squared_distances(x) / 2
        best = np.arange(len(x)), log_densities.argmax(axis=1)
        return Quadratics(*(array[best] for array in candidates)), log_densities[best] - log_densities[:, -1]

    def step_toward_modes(
        self, x: np.ndarray, posteriors: NormalPosteriors, tolerance: float = np.inf
    ) -> Quadratics:
        """Search along the line from each participant's `x` to their mean in `posteriors`.

        A participant whose log density rises by more than `tolerance` takes further Newton steps.
        """

        def search_line(
            start: np.ndarray, target: NormalPosteriors, rows: ParticipantSelection
        ) -> tuple[Quadratics, np.ndarray]:
            steps = target.to_x(target.means) - start
            return self.select_modes(
                start[:, None] + STEP_LENGTHS[:, None] * steps[:, None], target.group, rows
            )

        modes, gains = search_line(x, posteriors, ALL_PARTICIPANTS)
        rows = np.arange(len(x))
        for _ in range(MAX_NEWTON_STEPS):
            if not len(rows := rows[gains > tolerance]):
                break
            unfinished = Quadratics(*(array[rows] for array in modes))
            improved, gains = search_line(unfinished.x, unfinished.compute_posteriors(posteriors.group), rows)
            for array, new_rows in zip(modes, improved, strict=True):
                array[rows] = new_rows
        return modes


class LikelihoodApproximation(NamedTuple):
    """A Gaussian approximation of each likelihood that reproduces its posterior's evidence and moments.

    Where a posterior is wider than the group distribution, the curvature is negative, and its Gaussian
    integral could diverge. That part is kept apart, and raises the evidence by as much as the positive
    semi-definite `negative_curvature` would lower it.
    """

    quadratics: Quadratics
    negative_curvature: np.ndarray
    # The log evidence under the group distribution at which the approximation was made.
    log_evidence: np.ndarray

    def refine_by_sampling(
        self,
        likelihood: GroupLikelihood,
        posteriors: NormalPosteriors,
        rng: np.random.Generator,
        memory: float,
    ) -> LikelihoodApproximation:
        """Return the approximation after a round of draws.

        The present one, which gives `posteriors`, has the weight of `memory` rounds.
        """
        factor, proposal = posteriors.group_factor, posteriors.to_location_scale()
        sample = _sample_moments(likelihood, posteriors, proposal, rng)

        # The old and the new estimate are pooled as a mixture, in proportion to their importance weights.
        # An extrapolated rise in the old evidence is ignored, or a wrong approximation would entrench itself.
        old_log_weights = np.minimum(posteriors.log_evidence, self.log_evidence) + np.log(memory)
        log_total = np.logaddexp(sample.log_evidence, old_log_weights)
        fraction = np.exp(sample.log_evidence - log_total)[:, None, None]
        shifts = sample.means - posteriors.means
        means = posteriors.means + fraction[:, 0] * shifts
        old_covariances = (
            proposal.covariance + compute_variance_reductions(self.negative_curvature, factor)[0]
        )
        covariances = fraction * sample.covariances + (1 - fraction) * (
            old_covariances + fraction * shifts[:, None] * shifts[..., None]
        )
        log_evidence = log_total - math.log1p(memory)
        is_invalid = log_evidence < MIN_LOG_EVIDENCE / 2
        means[is_invalid], covariances[is_invalid] = 0, np.eye(len(factor))

        variances, axes = np.linalg.eigh(covariances)
        # The control variates can make a variance negative.
        floors = (axes * (sample.laplace_covariances @ axes)).sum(axis=1) * MIN_VARIANCE_RATIO
        variances = np.maximum(variances, floors)[:, None]
        limited = np.minimum(variances, 1)
        inverse_factor = np.linalg.inv(factor)
        axes = inverse_factor.T @ axes
        quadratics = Quadratics(
            x=posteriors.to_x(means),
            log_likelihood=log_evidence + (np.vecdot(means, means) - np.log(limited).sum(axis=(1, 2))) / 2,
            gradient=means @ inverse_factor,
            curvature=axes * (1 / limited - 1) @ axes.mT,
        )
        excess = np.minimum(variances - limited, MAX_EXCESS_VARIANCE)
        return LikelihoodApproximation(quadratics, axes * (excess / (1 - excess)) @ axes.mT, log_evidence)


def _sample_defensive_mixture(
    proposal: LocationScale, draw_count: int, streams: Sequence[np.random.Generator]
) -> tuple[np.ndarray, np.ndarray]:
    """Return draws of u, a quarter from the group distribution, and their log weights without likelihood."""
    dimension = proposal.mean.shape[1]
    group = LocationScale(
        np.zeros_like(proposal.mean), np.broadcast_to(np.eye(dimension), proposal.factor.shape)
    )
    u, log_density = sample_t_mixture([proposal, group], [draw_count // 4 * 3, draw_count // 4], streams)
    return u, -(np.vecdot(u, u) + dimension * math.log(2 * math.pi)) / 2 - log_density


class _SampledMoments(NamedTuple):
    """Each participant's posterior moments of u, and the covariance that the mean curvature implies."""

    log_evidence: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    laplace_covariances: np.ndarray


def _sample_moments(
    likelihood: GroupLikelihood,
    posteriors: NormalPosteriors,
    proposal: LocationScale,
    rng: np.random.Generator,
) -> _SampledMoments:
    """Estimate the posterior moments from a few draws, with the score as a control variate.

    By Stein's identity, the score has mean 0 and covariance −I with u. Using that removes the Monte Carlo
    error in directions that the data barely inform, where the group update would amplify it.
    """
    factor, (participant_count, dimension) = posteriors.group_factor, posteriors.means.shape
    draw_count = 2 * LANES * (1 + dimension // 4)
    u, log_weights = _sample_defensive_mixture(proposal, draw_count, [rng] * participant_count)
    draws = likelihood.expand_likelihood(posteriors.to_x(u))
    weights = Weights.from_log_weights(log_weights + draws.log_likelihood)
    curvature = weights.compute_mean(draws.curvature.reshape(participant_count, draw_count, -1))
    curvature = curvature.reshape(posteriors.roots.shape)
    eigenvalues, axes = np.linalg.eigh(factor.T @ curvature @ factor)
    variances = 1 / (1 + np.maximum(eigenvalues, 1e-12))
    # From here on, the coordinates are along `axes`.
    scores = (draws.gradient @ factor - u) @ axes
    u = u @ axes
    corrected = u + scores * variances[:, None]
    weighted_deviations = (u - weights.compute_mean(u)[:, None]) * weights.normalised[..., None]
    covariances = corrected.mT @ weighted_deviations + variances[:, None] * np.eye(dimension)
    # Elements (i, j) and (j, i) estimate the same covariance. The less informed axis gives the better row.
    reductions = 1 - variances
    covariances *= reductions[:, None] / (reductions[:, None] + reductions[..., None])
    return _SampledMoments(
        weights.log_evidence,
        means=np.matvec(axes, weights.compute_mean(corrected)),
        covariances=axes @ (covariances + covariances.mT) @ axes.mT,
        laplace_covariances=axes * variances[:, None] @ axes.mT,
    )


class SampledEvidence(NamedTuple):
    """Each participant's log evidence, its Monte Carlo standard error, and the effective sample size."""

    log_evidence: np.ndarray
    evidence_error: np.ndarray
    evidence_ess: np.ndarray


def integrate_likelihood(
    likelihood: GroupLikelihood,
    group: GroupDistribution,
    proposal: LocationScale,
    streams: Sequence[np.random.Generator],
) -> SampledEvidence:
    """Integrate each participant's likelihood over `group`, by adaptive importance sampling of u."""
    participant_count, dimension = proposal.mean.shape
    factor = np.linalg.cholesky(group.covariance)
    evidence = SampledEvidence(*np.empty((3, participant_count)))
    rows = np.arange(participant_count)
    u, log_weights = np.empty((participant_count, 0, dimension)), np.empty((participant_count, 0))
    for _ in range(MAX_EVIDENCE_ROUNDS):
        # Each round doubles the number of draws.
        draw_count = max(u.shape[1], 4 * LANES * (2 + dimension // 2))
        new_u, new_log_weights = _sample_defensive_mixture(proposal, draw_count, streams)
        new_log_weights += likelihood.compute_value(group.mean + new_u @ factor.T, rows)
        u, log_weights = np.hstack([u, new_u]), np.hstack([log_weights, new_log_weights])
        weights = Weights.from_log_weights(log_weights)
        errors = weights.evidence_error
        # The logarithm of an unbiased estimate is too low by half its variance.
        evidence.log_evidence[rows] = np.maximum(weights.log_evidence + errors**2 / 2, MIN_LOG_EVIDENCE)
        evidence.evidence_error[rows], evidence.evidence_ess[rows] = errors, weights.ess
        unfinished = errors > TARGET_EVIDENCE_ERROR
        if not unfinished.any():
            break
        rows, u, log_weights = rows[unfinished], u[unfinished], log_weights[unfinished]
        proposal = weights[unfinished].adapt_proposal(u, proposal[unfinished])
        streams = list(compress(streams, unfinished))
    return evidence
