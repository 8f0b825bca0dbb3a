"""The update of a normal group distribution, given a quadratic approximation of each log-likelihood."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from learnfit.engine.native import Array, compile_cached
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.posterior import LocationScale

MAX_SCORING_STEPS = 2
SCORING_STEP_LENGTHS = (1, 0.3, 0.05)
# The unit of x on the log scale, and otherwise in standard errors of a typical participant's estimate.
LOG_SCALE_UNIT, STANDARD_ERROR_UNIT = 2.0, 10.0
# The quadratics hold only locally. One update multiplies each SD by a factor within these
# limits, and moves each mean by at most its SD or this many units.
SD_FACTOR_LIMITS = (0.3, 1.5)
MAX_MEAN_CHANGE = 0.75
# The damping of the covariance's steps grows in each round, which ends oscillations.
DAMPING_PER_ROUND = 0.25
# The floor of the variance along any axis, as a fraction of the mean's sampling variance. Where it is active,
# it costs at most half this fraction in summed log evidence.
MIN_VARIANCE_FRACTION = 0.25


class GroupDistribution(NamedTuple):
    """A normal distribution of x."""

    mean: np.ndarray
    covariance: np.ndarray

    @property
    def sds(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    def compute_squared_distances(self, x: np.ndarray) -> np.ndarray:
        """Return the squared Mahalanobis distance of each of `x` [..., free] from the mean."""
        offsets = x - self.mean
        return np.asarray(np.vecdot(offsets @ np.linalg.inv(self.covariance), offsets))


class NormalPosteriors(NamedTuple):
    """Each participant's posterior of u, where x = `group`.mean + `group_factor` @ u."""

    group: GroupDistribution
    # The lower Cholesky factor of the group's covariance.
    group_factor: np.ndarray
    # [participants, free]
    means: np.ndarray
    # [participants, free, free]: each covariance is root.T @ root, and root is lower triangular.
    roots: np.ndarray
    log_evidence: np.ndarray

    def to_x(self, u: np.ndarray) -> np.ndarray:
        return np.asarray(self.group.mean + u @ self.group_factor.T)

    def to_location_scale(self) -> LocationScale:
        return LocationScale.from_covariance(self.means, _multiply_roots(self.roots))

    def sum_covariances(self) -> np.ndarray:
        rows = self.roots.reshape(-1, len(self.group_factor))
        return np.asarray(rows.T @ rows)


class Quadratics(NamedTuple):
    """A quadratic approximation of each participant's log-likelihood around `x` [participants, free]."""

    x: np.ndarray
    log_likelihood: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray

    def compute_posteriors(self, group: GroupDistribution) -> NormalPosteriors:
        factor = np.linalg.cholesky(group.covariance)
        offsets = group.mean - self.x
        gradient_changes = np.matvec(self.curvature, offsets)
        gradients = (self.gradient - gradient_changes) @ factor
        roots, log_determinants = _invert_cholesky_factors(
            np.eye(len(factor)) + factor.T @ self.curvature @ factor
        )
        standardised = np.matvec(roots, gradients)
        log_evidence = (
            self.log_likelihood
            + np.vecdot(offsets, self.gradient - gradient_changes / 2)
            + np.vecdot(standardised, standardised) / 2
            - log_determinants
        )
        return NormalPosteriors(group, factor, np.vecmat(standardised, roots), roots, log_evidence)

    def sum_laplace_evidence(self, posteriors: NormalPosteriors) -> float:
        return float(self.compute_laplace_evidence(posteriors).sum())

    def compute_laplace_evidence(self, posteriors: NormalPosteriors) -> np.ndarray:
        """Return each participant's log evidence, taking `x` for the mode instead of extrapolating to it."""
        log_densities = self.log_likelihood - posteriors.group.compute_squared_distances(self.x) / 2
        return np.asarray(log_densities + np.log(np.einsum("nii->ni", posteriors.roots)).sum(axis=1))


@compile_cached
def _invert_cholesky_factors(matrices: Array) -> tuple[Array, Array]:
    """Return the inverse of each matrix's lower Cholesky factor, and that factor's log determinant.

    Each of `matrices` is the identity plus a positive semi-definite matrix, so a pivot below 1 is rounding.
    """
    count, size, _ = matrices.shape
    inverses, log_determinants = np.zeros(matrices.shape), np.zeros(count)
    factor = np.empty((size, size))
    for n in range(count):
        for i in range(size):
            for j in range(i + 1):
                remainder = matrices[n, i, j]
                for k in range(j):
                    remainder -= factor[i, k] * factor[j, k]
                factor[i, j] = remainder / factor[j, j] if j < i else math.sqrt(max(remainder, 1.0))
            log_determinants[n] += math.log(factor[i, i])
            for j in range(i + 1):
                remainder = 1.0 if j == i else 0.0
                for k in range(j, i):
                    remainder -= factor[i, k] * inverses[n, k, j]
                inverses[n, i, j] = remainder / factor[i, i]
    return inverses, log_determinants


def compute_variance_reductions(curvature: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, float]:
    """Return how much each `curvature` lowers the covariance of u, and the summed loss of log evidence."""
    identity = np.eye(len(factor))
    roots, log_determinants = _invert_cholesky_factors(identity + factor.T @ curvature @ factor)
    return identity - roots.mT @ roots, log_determinants.sum()


def compute_typical_curvature(curvature: np.ndarray) -> np.ndarray:
    """Return the median diagonal of `curvature` [participants, free, free], ignoring elements that are 0."""
    diagonals = np.sort(np.einsum("nii->ni", curvature), axis=0)
    return np.asarray(diagonals[-1 - (diagonals > 0).sum(axis=0) // 2, np.arange(diagonals.shape[1])])


class GroupUpdate:
    """Fisher scoring of the summed log evidence of `quadratics`."""

    def __init__(
        self, scale: GroupScale, quadratics: Quadratics, max_log_scale_sd: float, round_index: int = 0
    ) -> None:
        self.quadratics = quadratics
        self.damping = 1 + DAMPING_PER_ROUND * round_index
        self.max_sds = np.where(scale.is_log_scale, max_log_scale_sd, scale.y_high - scale.y_low)
        standard_errors = (compute_typical_curvature(quadratics.curvature) + 1e-300) ** -0.5
        self.units = np.where(
            scale.is_log_scale,
            LOG_SCALE_UNIT,
            np.minimum(STANDARD_ERROR_UNIT * standard_errors, self.max_sds),
        )

    def _compute_information(self, posteriors: NormalPosteriors) -> tuple[np.ndarray, np.ndarray]:
        """Return the data's information about the mean of u, without and with damping.

        The damping is the information of one more participant, whose standard error is one unit. It keeps
        the steps finite in directions that the data do not inform, and does not move the optimum.
        """
        identity = np.eye(len(self.units))
        information = len(posteriors.means) * identity - posteriors.sum_covariances()
        factor = posteriors.group_factor / self.units[:, None]
        curvature = factor.T @ factor
        return information, information + np.linalg.solve(identity + curvature, curvature)

    def compute_mean_covariance(self, posteriors: NormalPosteriors) -> np.ndarray:
        """Return the sampling covariance of the group mean."""
        factor = posteriors.group_factor
        return np.asarray(factor @ np.linalg.solve(self._compute_information(posteriors)[1], factor.T))

    def improve_group(
        self, posteriors: NormalPosteriors, tolerance: float, negative_curvature: np.ndarray | None = None
    ) -> tuple[NormalPosteriors, float]:
        """Return the posteriors under a better group distribution, and the change in the objective.

        Scoring stops at a step that gains less than `tolerance`. `negative_curvature` is as in
        `LikelihoodApproximation`.
        """

        def evaluate_objective(candidate: NormalPosteriors) -> tuple[float, np.ndarray | float]:
            """Return the objective, and the summed covariance of u that `candidate` lacks."""
            if negative_curvature is None:
                return candidate.log_evidence.sum(), 0.0
            excess, bonus = compute_variance_reductions(negative_curvature, candidate.group_factor)
            return candidate.log_evidence.sum() + bonus, excess.sum(axis=0)

        start, total_change = posteriors.group, 0.0
        objective, excess_covariance = evaluate_objective(posteriors)
        for _ in range(MAX_SCORING_STEPS):
            previous_objective = objective
            for group in self._propose_groups(start, posteriors, excess_covariance):
                candidate = self.quadratics.compute_posteriors(group)
                objective, excess_covariance = evaluate_objective(candidate)
                # The limits on the covariance can cause a small loss.
                if (gain := objective - previous_objective) > -tolerance:
                    break
            else:
                break
            posteriors, total_change = candidate, total_change + abs(gain)
            if gain < tolerance:
                break
        return posteriors, total_change

    def _propose_groups(
        self, start: GroupDistribution, posteriors: NormalPosteriors, excess_covariance: np.ndarray | float
    ) -> Iterator[GroupDistribution]:
        """Yield ever shorter scoring steps from `posteriors`, within the trust region around `start`."""
        factor, count = posteriors.group_factor, len(posteriors.means) + 1
        information, damped_information = self._compute_information(posteriors)
        start_sds = start.sds

        max_changes = np.maximum(MAX_MEAN_CHANGE * self.units, start_sds)
        mean_step = np.linalg.solve(damped_information, posteriors.means.sum(axis=0))
        mean_step /= max(np.max(np.abs(factor @ mean_step) / max_changes), 1)
        mean_change = posteriors.to_x(mean_step) - start.mean
        mean = start.mean + mean_change / max(np.max(np.abs(mean_change) / max_changes), 1)

        # This damping limits the relative change of a variance that the data barely inform.
        correlation_factor = factor / posteriors.group.sds[:, None]
        damping = self.damping * math.sqrt(count) * correlation_factor.T @ correlation_factor
        eigenvalues, eigenvectors = np.linalg.eigh((damped_information + damping) / count)
        # In this basis the mean information is the identity, so the step is the gradient.
        basis = eigenvectors / np.sqrt(eigenvalues)
        scores = posteriors.means - mean_step + np.vecmat(posteriors.roots @ mean_step, posteriors.roots)
        gradient = scores.T @ scores - information + excess_covariance
        covariance_step = basis.T @ gradient @ basis / count
        sd_limits = np.minimum(np.outer(SD_FACTOR_LIMITS, start_sds), self.max_sds)
        for step_length in SCORING_STEP_LENGTHS:
            variances, directions = np.linalg.eigh(np.diag(eigenvalues) + step_length * covariance_step)
            root = factor @ basis @ directions * np.sqrt(np.maximum(variances, MIN_VARIANCE_FRACTION / count))
            sds = np.sqrt(np.vecdot(root, root))
            yield GroupDistribution(
                mean + (1 - step_length) * (posteriors.group.mean - mean),
                _multiply_roots(root.T * np.clip(sds, *sd_limits) / sds),
            )


def _multiply_roots(roots: np.ndarray) -> np.ndarray:
    """Return the covariance `roots`.mT @ `roots`, with a jitter that keeps it definite after rounding."""
    return np.asarray(roots.mT @ roots * (1 + 1e-11 * np.eye(roots.shape[-1])))
