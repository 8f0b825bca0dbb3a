"""The group distribution and the participants' modes from which a group fit starts."""

import numpy as np

from learnfit.engine.kernels import LANES
from learnfit.inference.group_posteriors import GroupLikelihood
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.group_update import GroupDistribution, Quadratics, compute_typical_curvature

# A start near 0 on the log scale has no gradient. It is raised until a typical curvature would be this.
MIN_START_CURVATURE = 0.25
# The limits of the initial group SD on the log scale.
START_SD_LIMITS = (0.5, 1.5)
# An inherited covariance grows by this fraction of a typical participant's sampling covariance, so that a fit
# can find individual differences in new directions. On the log scale, the growth is limited to a fraction of
# the default variance.
WIDENING, MAX_LOG_SCALE_WIDENING = 0.5, 0.1
# The interquartile range of the standard normal distribution.
NORMAL_IQR = 1.349


def get_default_start(scale: GroupScale) -> np.ndarray:
    """Return the x of 0.27 for a proportion, 0 for a signed value, and about 1 otherwise, within bounds."""
    max_x = np.where(scale.is_log_scale, scale.y_high - np.minimum((scale.y_high - scale.y_low) / 2, 1), 0)
    return np.asarray(np.minimum(np.maximum(0, scale.y_low + 0.5 * scale.is_log_scale), max_x))


def initialise_group(
    likelihood: GroupLikelihood, x: np.ndarray, curvatures: np.ndarray | None = None
) -> GroupDistribution:
    """Return a group distribution around the starts `x` [participants, free], which may contain NaN.

    `curvatures` [participants, free, free] default to those at the median start.
    """
    scale = likelihood.scale
    default_start = get_default_start(scale)
    x = np.sort(np.where(np.isnan(x).all(axis=0), default_start, x), axis=0)
    # NaN is sorted last.
    ranks = np.outer([0.25, 0.5, 0.75], np.isfinite(x).sum(axis=0)).astype(int)
    lower, median, upper = np.take_along_axis(x, ranks, axis=0)
    if curvatures is None:
        curvatures = likelihood.expand_likelihood(np.tile(median, (len(x), 1, 1))).curvature[:, 0]
    curvature = compute_typical_curvature(curvatures)
    min_mean = np.minimum(median + np.log(MIN_START_CURVATURE / curvature) / 2, default_start - 1)
    sd = (upper - lower) / NORMAL_IQR
    standard_error = np.minimum(curvature**-0.5, np.minimum(-scale.y_low, scale.y_high) / 4)
    return GroupDistribution(
        np.where(scale.is_log_scale, np.maximum(median, min_mean), median),
        np.diag(
            np.where(scale.is_log_scale, np.clip(sd, *START_SD_LIMITS), np.hypot(sd, standard_error)) ** 2
        ),
    )


def widen_inherited_group(
    likelihood: GroupLikelihood, x: np.ndarray, inherited: GroupDistribution
) -> GroupDistribution:
    """Return a start near `inherited`, a related model's group distribution, which may be singular.

    A parameter on the log scale without a variance is new, and starts as in `initialise_group`.
    """
    curvature = likelihood.expand_likelihood(x[:, None]).curvature[:, 0]
    default = initialise_group(likelihood, x, curvature)
    is_log_scale, default_variances = likelihood.scale.is_log_scale, default.sds**2
    is_new = is_log_scale & (inherited.sds == 0)
    # The weights keep the most precise participants from dominating the mean.
    relative_diagonals = np.einsum("nii->ni", curvature) / (compute_typical_curvature(curvature) + 1e-300)
    mean_curvature = np.average(curvature, axis=0, weights=1 / np.maximum(relative_diagonals.max(axis=1), 1))
    max_variances = default_variances * np.where(is_log_scale, MAX_LOG_SCALE_WIDENING, 1)
    widening = np.linalg.inv(mean_curvature / WIDENING + np.diag(1 / max_variances))
    return GroupDistribution(
        np.where(is_new, default.mean, inherited.mean),
        inherited.covariance + (widening + widening.T) / 2 + np.diag(is_new * default_variances),
    )


def initialise_modes(likelihood: GroupLikelihood, x: np.ndarray, group: GroupDistribution) -> Quadratics:
    """Search from each start in `x` to the mean of `group`, which leaves any bound, and take a step."""
    x = np.where(np.isnan(x), group.mean, x)
    fractions = np.linspace(0, 1, LANES)[:, None]
    modes, _ = likelihood.select_modes(x[:, None] + fractions * (group.mean - x)[:, None], group)
    return likelihood.step_toward_modes(modes.x, modes.compute_posteriors(group))
