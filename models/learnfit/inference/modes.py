"""Each participant's maximum likelihood estimate, or posterior mode on the parameters' own scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from learnfit.engine.kernels import LANES
from learnfit.engine.native import to_contiguous
from learnfit.inference import optimiser
from learnfit.inference.estimates import Estimates, evaluate_estimates, replace_nan_with_midpoints
from learnfit.inference.starts import generate_starts
from learnfit.inference.transforms import get_free_bounds, get_free_search_ranges
from learnfit.modelling.bind import BoundModel, Likelihood

# The normal quantile of a 95% Wald interval.
WALD_CRITICAL_VALUE = 1.959964
# The optimiser may use up to this multiple of the requested starts, if those are at least `LANES`.
MAX_START_FACTOR = 5
# A difference step is a small fraction of a parameter's magnitude, and at most this many standard errors.
MAX_DIFFERENCE_STEP = 0.1
# The number of times that the Hessian may be computed, with smaller steps where they exceeded that limit.
MAX_HESSIAN_ATTEMPTS = 4


def find_modes(
    likelihood: Likelihood,
    with_prior: bool,
    start_count: int,
    seed: int,
    warm_starts: Sequence[np.ndarray] = (),
) -> Estimates:
    """Maximise each participant's likelihood, or posterior if `with_prior`, and add Wald intervals.

    The optimiser runs each of `warm_starts` [participants, parameters], and at least `start_count` others.
    """
    bound_model, participant_range = likelihood.bound_model, likelihood.participant_range
    free_indices, bounds = bound_model.free_indices, bound_model.parameter_bounds
    fixed_values = np.array(
        [np.nan if parameter.fixed is None else parameter.fixed for parameter in bound_model.parameters]
    )
    shape = (len(participant_range), len(fixed_values))
    if not len(free_indices):
        return evaluate_estimates(likelihood, np.broadcast_to(fixed_values, shape))
    problem = _build_problem(bound_model, with_prior)
    kernel = bound_model.compiled_model.derivative_kernel
    rows = likelihood.get_kernel_rows(kernel)
    max_start_count = start_count * MAX_START_FACTOR if start_count >= LANES else start_count
    starts = generate_starts(tuple(bound_model.parameters[i] for i in free_indices), max_start_count, seed)
    warm_values = replace_nan_with_midpoints(np.reshape(warm_starts, (len(warm_starts), *shape)), bounds)
    result = optimiser.OptimisationResult(
        values=np.tile(fixed_values, (len(participant_range), 1)),
        converged=np.zeros(len(participant_range), bool),
        start_counts=np.zeros(len(participant_range), np.int64),
        agreeing_counts=np.zeros(len(participant_range), np.int64),
    )
    optimiser.minimise_objectives(
        kernel.address,
        rows.matrix,
        to_contiguous(rows.offsets, np.int64),
        problem,
        to_contiguous(bound_model.estimable[participant_range][:, free_indices], np.bool_),
        _to_positions(problem, starts),
        start_count,
        _to_positions(problem, warm_values.transpose(1, 0, 2)[..., free_indices]),
        result,
    )
    low, high = bounds.T
    estimates = evaluate_estimates(likelihood, np.clip(result.values, low, high))
    se, at_bound = _compute_standard_errors(likelihood, estimates, problem.priors)
    return replace(
        estimates,
        at_bound=at_bound,
        se=se,
        lower=np.maximum(estimates.values - WALD_CRITICAL_VALUE * se, low),
        upper=np.minimum(estimates.values + WALD_CRITICAL_VALUE * se, high),
        converged=result.converged,
        starts=result.start_counts,
        starts_at_best=result.agreeing_counts,
    ).mask_failures()


def _build_problem(bound_model: BoundModel, with_prior: bool) -> optimiser.Problem:
    bounds, ranges = np.array(get_free_bounds(bound_model)), np.array(get_free_search_ranges(bound_model))
    # A positive parameter that spans orders of magnitude is searched on the log scale.
    is_log_scaled = (bounds[0] > 0) & (ranges[1] > 100 * ranges[0])
    low, high = np.log(ranges, where=is_log_scaled, out=ranges.copy())
    margins = np.zeros(bounds.shape)
    if with_prior:
        priors = to_contiguous(bound_model.priors[bound_model.free_indices])
        log_density_at_bounds = optimiser.compute_log_priors(priors, bounds)[0]
        margins[~np.isfinite(log_density_at_bounds)] = optimiser.PRIOR_MARGIN
    else:
        priors = to_contiguous(bound_model.priors[:0])
    problem = optimiser.Problem(
        free_indices=to_contiguous(bound_model.free_indices, np.int64),
        low=to_contiguous(low),
        width=high - low,
        is_log_scaled=is_log_scaled,
        priors=priors,
        min_position=margins[0],
        max_position=-margins[1],
        snap_distance=np.where(margins[0] > 0, optimiser.PRIOR_MARGIN, optimiser.SNAP_DISTANCE),
    )
    min_position, max_position = _to_positions(problem, bounds)
    return problem._replace(min_position=min_position + margins[0], max_position=max_position - margins[1])


def _to_positions(problem: optimiser.Problem, values: np.ndarray) -> np.ndarray:
    """Convert `values` [..., free parameters] to the optimiser's scale."""
    scaled = np.log(values, where=problem.is_log_scaled, out=values.copy())
    fractions = (scaled - problem.low) / problem.width
    inside = np.clip(fractions, 0, 1)
    return to_contiguous(inside + np.copysign(np.log1p(np.abs(fractions - inside)), fractions))


def _compute_standard_errors(
    likelihood: Likelihood, estimates: Estimates, priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return standard errors from the inverse of the objective's Hessian, and the flags `at_bound`.

    Both have shape [participants, parameters]. A standard error is NaN for a parameter at a bound, which is
    held fixed for the others, and for a parameter that takes part in a direction of zero curvature.
    """
    bound_model = likelihood.bound_model
    free_indices = bound_model.free_indices
    low, high = get_free_bounds(bound_model)
    values = replace_nan_with_midpoints(estimates.values, bound_model.parameter_bounds)
    free_values = values[:, free_indices]
    bound_distance = np.minimum(free_values - low, high - free_values)
    is_active = bound_model.estimable[likelihood.participant_range][:, free_indices].copy()
    step = np.where(is_active, 1e-4 * np.minimum(bound_distance, np.maximum(np.abs(free_values), 1)), 0)
    hessian = _compute_hessian(likelihood, values, priors, step)
    range_low, range_high = get_free_search_ranges(bound_model)
    magnitude = np.maximum(free_values, range_high) - np.minimum(free_values, range_low)
    at_bound = estimates.at_bound.copy()
    with np.errstate(all="ignore"):
        diagonal = np.einsum("nii->ni", hessian)
        # An estimate more than a standard error from a bound is not at it, however small the distance is.
        at_bound[:, free_indices] &= ~(diagonal * bound_distance**2 > 1)
        is_active &= ~at_bound[:, free_indices] & np.isfinite(diagonal) & (diagonal * magnitude**2 > 1e-8)
        scale = np.where(is_active, diagonal, 1) ** -0.5
        scaled_hessian = (hessian + hessian.mT) / 2 * scale[:, :, None] * scale[:, None]
    is_valid = is_active[:, :, None] & is_active[:, None] & np.isfinite(scaled_hessian)
    eigenvalues, eigenvectors = np.linalg.eigh(np.where(is_valid, scaled_hessian, np.eye(len(free_indices))))
    is_flat = eigenvalues[:, None] < 1e-6
    loadings = eigenvectors**2
    variance = np.sum(loadings / np.where(is_flat, np.inf, eigenvalues[:, None]), axis=2)
    is_identified = is_active & (np.sum(loadings * is_flat, axis=2) < 1e-4)
    se = np.full(values.shape, np.nan)
    se[:, free_indices] = np.where(is_identified, scale * np.sqrt(variance), np.nan)
    return se, at_bound


def _compute_hessian(
    likelihood: Likelihood, values: np.ndarray, priors: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """Return the objective's Hessian [participants, free, free], reducing each `step` that is too large.

    A row is NaN where `step` [participants, free] is 0.
    """
    for _ in range(MAX_HESSIAN_ATTEMPTS):
        hessian = _differentiate_gradient(likelihood, values, priors, step)
        with np.errstate(all="ignore"):
            max_step = MAX_DIFFERENCE_STEP * np.abs(np.einsum("nii->ni", hessian)) ** -0.5
        # The curvature is not finite if the step saturated a prediction.
        max_step = np.where(max_step > 0, max_step, step / 10)
        if not (step > max_step).any():
            break
        step = np.where(step > max_step, max_step / 10, step)
    return hessian


def _differentiate_gradient(
    likelihood: Likelihood, values: np.ndarray, priors: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """Return central differences of the objective's gradient at `values`, over ±`step`."""
    bound_model = likelihood.bound_model
    free_indices = bound_model.free_indices
    free_count = len(free_indices)
    shifts = step[:, :, None] * np.eye(len(bound_model.parameters))[free_indices]
    points = values[:, None] + np.concatenate([shifts, -shifts], axis=1)
    gradient = likelihood.compute_derivatives(points)[1]
    with np.errstate(all="ignore"):
        if len(priors):
            rows = to_contiguous(points[..., free_indices].reshape(-1, free_count))
            gradient = gradient + optimiser.compute_log_priors(priors, rows)[1].reshape(gradient.shape)
        return np.asarray((gradient[:, free_count:] - gradient[:, :free_count]) / (2 * step[:, :, None]))
