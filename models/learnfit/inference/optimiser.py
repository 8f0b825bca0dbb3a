"""Multi-start bounded minimisation by damped Newton steps, with one start in each lane.

The kernel returns a positive approximation to the curvature along with the gradient. That is used far from
an optimum; close to one, BFGS updates correct it. A lane that finishes takes the next start immediately.
A position is a parameter on a scale on which its search range is 0 to 1. Outside that range the scale is
logarithmic, so a distant bound is only a few units away.

numba's disk cache ignores changes to a callee in another file, so this one holds every compiled function that
the optimiser calls, including the prior's density, and the other compiled callers of that density.
"""

import math
from typing import NamedTuple

import numpy as np

from learnfit.engine.kernels import LANES
from learnfit.engine.native import Array, call_kernel, compile_cached, compile_inline

MAX_STEPS = 300
# A start has converged when its predicted gain is below this.
TOLERANCE = 1e-6
# A start also stops when its predicted gain is below this fraction of its excess over the best objective.
RELATIVE_TOLERANCE = 3e-3
# Two finished starts agree if their objectives differ by less than this.
AGREEMENT_TOLERANCE = 0.005
# A running start merges with a better one if its next position is within MERGE_DISTANCE of the other's, and
# its predicted objective is within MERGE_TOLERANCE.
MERGE_DISTANCE = 0.05
MERGE_TOLERANCE = 0.2
# Starts are added until this many agree on the best objective.
MIN_AGREEING_STARTS = 8
# After a step that gains less than this, the curvature is updated by BFGS.
BFGS_THRESHOLD = 0.05
# The minimum distance from a bound at which the prior density is zero or infinite.
PRIOR_MARGIN = 1e-9
# A step may end exactly on a bound that is closer than this, unless the lower bound has a `PRIOR_MARGIN`.
SNAP_DISTANCE = 1e-3


class Problem(NamedTuple):
    """The objective's prior, and the map from positions to parameters.

    At a position from 0 to 1, free parameter i is low[i] + width[i] × position, or the exponential of that if
    is_log_scaled[i].
    """

    free_indices: Array
    low: Array
    width: Array
    is_log_scaled: Array
    # A row with the fields of `LogDensity` for each free parameter. It is empty for maximum likelihood.
    priors: Array
    min_position: Array
    max_position: Array
    snap_distance: Array


class Iterate(NamedTuple):
    """Each lane's position, and the objective and its derivatives there. Lanes are the last axis."""

    position: Array
    objective: Array
    gradient: Array
    curvature: Array


class OptimisationResult(NamedTuple):
    """Output buffers with a row for each participant. On input, `values` holds the fixed parameters."""

    values: Array
    converged: Array
    start_counts: Array
    # The number of starts that reached the best objective.
    agreeing_counts: Array


@compile_inline
def _evaluate_prior(priors: Array, i: int, x: float) -> tuple[float, float, float]:
    """Return the `LogDensity` in row `i` at `x`, its gradient, and a positive approximate curvature."""
    constant, slope, precision, centre = priors[i, 0], priors[i, 5], priors[i, 6], priors[i, 7]
    log_density = constant + slope * x
    gradient = slope
    curvature = 0.0
    for side in range(2):
        exponent = priors[i, 2 + 2 * side]
        if exponent != 0:
            offset = x - priors[i, 1 + 2 * side]
            log_density += exponent * math.log(abs(offset))
            gradient += exponent / offset
            curvature += max(exponent, 0.0) / (offset * offset)
    if precision != 0:
        y, jacobian = (math.log(x), 1 / x) if priors[i, 8] else (x, 1.0)
        log_density -= 0.5 * precision * (y - centre) ** 2
        gradient -= precision * (y - centre) * jacobian
        curvature += precision * jacobian * jacobian
    return log_density, gradient, curvature


@compile_cached
def compute_log_priors(priors: Array, values: Array) -> Array:
    """Return the log densities, gradients and curvatures [3, draws, free] at `values` [draws, free]."""
    result = np.empty((3, *values.shape))
    for draw in range(len(values)):
        for i in range(len(priors)):
            log_density, gradient, curvature = _evaluate_prior(priors, i, values[draw, i])
            result[0, draw, i], result[1, draw, i], result[2, draw, i] = log_density, gradient, curvature
    return result


@compile_cached
def compute_logit_log_prior(priors: Array, values: Array, low: Array, high: Array) -> Array:
    """Return the joint log density of the logits z, for each row of `values` [draws, free]."""
    log_densities = np.zeros(len(values))
    for draw in range(len(values)):
        for i in range(len(priors)):
            x = values[draw, i]
            # A copy of `transforms.scale_by_jacobian`: a cached function must not call across files.
            jacobian = (x - low[i]) * (high[i] - x) / (high[i] - low[i])
            log_densities[draw] += _evaluate_prior(priors, i, x)[0] + math.log(jacobian)
    return log_densities


@compile_inline
def _to_value(problem: Problem, i: int, position: float) -> tuple[float, float]:
    """Return free parameter `i` at `position`, and its derivative. `modes._to_positions` is the inverse."""
    fraction, slope = position, 1.0
    if position > 1:
        fraction = slope = math.exp(position - 1)
    elif position < 0:
        slope = math.exp(-position)
        fraction = 1 - slope
    value: float = problem.low[i] + problem.width[i] * fraction
    if problem.is_log_scaled[i]:
        value = math.exp(value)
        slope *= value
    return value, problem.width[i] * slope


@compile_cached
def _evaluate_iterate(
    kernel_address: int,
    rows: Array,
    problem: Problem,
    estimable: Array,
    values: Array,
    sums: Array,
    jacobian: Array,
    iterate: Iterate,
) -> None:
    """Write the objective, gradient and curvature at each lane's position to `iterate`.

    `values` [parameters, lanes] holds the fixed parameters. It, `sums` and `jacobian` are scratch buffers.
    """
    position, objective, gradient, curvature = iterate
    free_indices = problem.free_indices
    free_count = len(free_indices)
    for i in range(free_count):
        for lane in range(LANES):
            values[free_indices[i], lane], jacobian[i, lane] = _to_value(problem, i, position[i, lane])
    call_kernel(kernel_address, rows, values, sums)
    for lane in range(LANES):
        objective[lane] = -sums[0, lane]
    sum_index = 1 + free_count
    for i in range(free_count):
        for lane in range(LANES):
            gradient[i, lane] = -sums[1 + i, lane] * jacobian[i, lane]
        for j in range(i + 1):
            for lane in range(LANES):
                curvature[i, j, lane] = curvature[j, i, lane] = (
                    sums[sum_index, lane] * jacobian[i, lane] * jacobian[j, lane]
                )
            sum_index += 1
    for i in range(len(problem.priors)):
        if not estimable[i]:
            continue
        for lane in range(LANES):
            log_density, prior_gradient, prior_curvature = _evaluate_prior(
                problem.priors, i, values[free_indices[i], lane]
            )
            objective[lane] -= log_density
            gradient[i, lane] -= prior_gradient * jacobian[i, lane]
            curvature[i, i, lane] += prior_curvature * jacobian[i, lane] ** 2
    for lane in range(LANES):
        total = objective[lane]
        for i in range(free_count):
            total += curvature[i, i, lane]
        if not math.isfinite(total):
            objective[lane] = math.inf


@compile_cached
def _propose_step(
    problem: Problem,
    estimable: Array,
    current: Iterate,
    lane: int,
    damping: float,
    scratch: Array,
    next_position: Array,
) -> float:
    """Write the end of a damped Newton step within the bounds to `next_position`.

    Returns the gain that the quadratic model predicts. `scratch` has shape [free + 3, free].
    """
    position, _, gradient, curvature = current
    min_position, max_position = problem.min_position, problem.max_position
    free_count = len(estimable)
    factor = scratch
    step, is_held, forward_solution = scratch[free_count], scratch[free_count + 1], scratch[free_count + 2]
    for i in range(free_count):
        step[i] = 0.0
        if gradient[i, lane] > 0:
            has_active_bound = position[i, lane] <= min_position[i]
        else:
            has_active_bound = position[i, lane] >= max_position[i]
        is_held[i] = has_active_bound or not estimable[i]
    for _ in range(free_count):
        # Solve for the parameters that are not held, by the Cholesky factor of the damped curvature.
        # The diagonal of `factor` is stored as its reciprocal.
        for i in range(free_count):
            if is_held[i]:
                continue
            residual = -gradient[i, lane]
            for j in range(free_count):
                if is_held[j]:
                    residual -= curvature[i, j, lane] * step[j]
                elif j <= i:
                    entry = curvature[i, j, lane]
                    for k in range(j):
                        if not is_held[k]:
                            entry -= factor[i, k] * factor[j, k]
                    if j < i:
                        factor[i, j] = entry * factor[j, j]
                        residual -= factor[i, j] * forward_solution[j]
                    else:
                        pivot = max(entry, 0.0) + damping + 1e-12 * curvature[i, i, lane]
                        factor[i, i] = 1 / math.sqrt(pivot)
            forward_solution[i] = residual * factor[i, i]
        for i in range(free_count - 1, -1, -1):
            if not is_held[i]:
                residual = forward_solution[i]
                for j in range(i + 1, free_count):
                    if not is_held[j]:
                        residual -= factor[j, i] * step[j]
                step[i] = residual * factor[i, i]
        # Hold the parameter that reaches its bound first, and solve again for the others.
        blocking_index = -1
        feasible_fraction = 1.0
        blocked_step = 0.0
        for i in range(free_count):
            if not is_held[i] and step[i] != 0:
                max_step = (max_position[i] if step[i] > 0 else min_position[i]) - position[i, lane]
                # Approach a bound gradually, because at a bound other parameters often have no effect.
                if abs(max_step) > problem.snap_distance[i]:
                    max_step *= 0.95
                if max_step / step[i] < feasible_fraction:
                    blocking_index = i
                    feasible_fraction = max_step / step[i]
                    blocked_step = max_step
        if blocking_index < 0:
            break
        is_held[blocking_index] = True
        step[blocking_index] = blocked_step
    gain = 0.0
    for i in range(free_count):
        next_position[i, lane] = min(max(position[i, lane] + step[i], min_position[i]), max_position[i])
        gain -= gradient[i, lane] * step[i]
        for j in range(free_count):
            gain -= 0.5 * step[i] * curvature[i, j, lane] * step[j]
    return gain


@compile_cached
def _accept_step(current: Iterate, candidate: Iterate, lane: int, use_bfgs: bool, scratch: Array) -> None:
    """Copy one lane of `candidate` to `current`. With `use_bfgs`, update the curvature instead of copying."""
    free_count = len(current.position)
    step, gradient_change = scratch[free_count], scratch[free_count + 1]
    predicted_change = scratch[free_count + 2]
    # The curvature along the step, as the gradients show it and as the current matrix predicts it.
    observed, predicted = 0.0, 0.0
    for i in range(free_count):
        step[i] = candidate.position[i, lane] - current.position[i, lane]
        gradient_change[i] = candidate.gradient[i, lane] - current.gradient[i, lane]
        observed += step[i] * gradient_change[i]
        current.position[i, lane] = candidate.position[i, lane]
        current.gradient[i, lane] = candidate.gradient[i, lane]
    current.objective[lane] = candidate.objective[lane]
    if use_bfgs:
        for i in range(free_count):
            predicted_change[i] = 0.0
            for j in range(free_count):
                predicted_change[i] += current.curvature[i, j, lane] * step[j]
            predicted += step[i] * predicted_change[i]
    if use_bfgs and predicted > 1e-200:
        if observed < 0.2 * predicted:
            # Powell's damping keeps the curvature positive definite where the objective is not convex.
            weight = 0.8 * predicted / (predicted - observed)
            for i in range(free_count):
                gradient_change[i] = weight * gradient_change[i] + (1 - weight) * predicted_change[i]
            observed = 0.2 * predicted
        inverse_observed, inverse_predicted = 1 / observed, 1 / predicted
        for i in range(free_count):
            for j in range(free_count):
                current.curvature[i, j, lane] += (
                    gradient_change[i] * gradient_change[j] * inverse_observed
                    - predicted_change[i] * predicted_change[j] * inverse_predicted
                )
    else:
        for i in range(free_count):
            for j in range(free_count):
                current.curvature[i, j, lane] = candidate.curvature[i, j, lane]


@compile_cached
def _allocate_iterate(free_count: int) -> Iterate:
    return Iterate(
        np.zeros((free_count, LANES)),
        np.zeros(LANES),
        np.zeros((free_count, LANES)),
        np.zeros((free_count, free_count, LANES)),
    )


@compile_inline
def _compute_distance(positions: Array, lane: int, point: Array) -> float:
    """Return the Euclidean distance between `positions[:, lane]` and `point`."""
    squared_distance = 0.0
    for i in range(len(point)):
        squared_distance += (positions[i, lane] - point[i]) ** 2
    return math.sqrt(squared_distance)


@compile_inline
def _adapt_damping(damping: float, gain: float, predicted_gain: float, step_length: float) -> float:
    """Return less damping if `gain` is close to `predicted_gain`, and more if it is far below."""
    if not gain > 0:
        return max(4 * damping, predicted_gain / (step_length * step_length + 1e-300))
    if gain > 0.5 * predicted_gain:
        return 0.25 * damping
    if gain < 0.2 * predicted_gain:
        return 2.0 * damping
    return damping


@compile_inline
def _find_best_lane(objectives: Array, step_counts: Array, lane: int) -> int:
    """Return the running lane with the lowest objective, or `lane` if none is lower."""
    for other in range(LANES):
        if step_counts[other] > 0 and objectives[other] < objectives[lane]:
            lane = other
    return lane


@compile_cached
def minimise_objectives(
    kernel_address: int,
    matrix: Array,
    offsets: Array,
    problem: Problem,
    estimable_mask: Array,
    starts: Array,
    min_start_count: int,
    warm_starts: Array,
    result: OptimisationResult,
) -> None:
    """Minimise each participant's objective, and write the optima to `result`.

    Participant n has the rows of `matrix` from `offsets[n]` to `offsets[n + 1]`. The optimiser runs their
    `warm_starts[n]`, the first `min_start_count` of `starts`, and then more until enough agree. Both kinds
    of start are positions [starts, free parameters].
    """
    free_count = len(problem.free_indices)
    warm_count = warm_starts.shape[1]
    current, candidate = _allocate_iterate(free_count), _allocate_iterate(free_count)
    values = np.empty((result.values.shape[1], LANES))
    sums = np.empty((1 + free_count * (free_count + 3) // 2, LANES))
    jacobian = np.empty((free_count, LANES))
    scratch = np.empty((free_count + 3, free_count))
    best_position = np.empty(free_count)
    damping, predicted_gains = np.empty(LANES), np.empty(LANES)
    final_objectives = np.empty(warm_count + len(starts) + LANES)
    # The number of steps that each lane has taken, or -1 if it is idle.
    step_counts = np.full(LANES, -1)
    # The number of starts that each lane represents: its own, and those that merged with it.
    merged_counts = np.ones(LANES, np.int64)
    # The parameters that have no effect at the best position, such as a rate whose weight is at its bound 0.
    has_zero_gradient = np.zeros(free_count, np.bool_)
    for n in range(len(offsets) - 1):
        rows = matrix[offsets[n] : offsets[n + 1]]
        estimable = estimable_mask[n]
        for p in range(len(values)):
            for lane in range(LANES):
                values[p, lane] = result.values[n, p]
        for i in range(free_count):
            best_position[i] = 0.5
            for lane in range(LANES):
                candidate.position[i, lane] = 0.5
        best_objective = math.inf
        planned_count = warm_count + min_start_count
        started_count, finished_count, agreeing_count = 0, 0, 0
        is_probing = False
        has_zero_gradient[:] = False
        while finished_count < planned_count:
            for lane in range(LANES):
                if step_counts[lane] < 0 and started_count < planned_count:
                    for i in range(free_count):
                        if is_probing and has_zero_gradient[i]:
                            start = starts[planned_count - started_count - 1, i]
                        elif is_probing:
                            start = best_position[i]
                        elif started_count < warm_count:
                            start = warm_starts[n, started_count, i]
                        else:
                            start = starts[started_count - warm_count, i]
                        candidate.position[i, lane] = min(
                            max(start, problem.min_position[i]), problem.max_position[i]
                        )
                    current.objective[lane] = math.inf
                    damping[lane] = 10.0
                    step_counts[lane] = 0
                    merged_counts[lane] = 1
                    started_count += 1
            _evaluate_iterate(kernel_address, rows, problem, estimable, values, sums, jacobian, candidate)
            for lane in range(LANES):
                if step_counts[lane] < 0:
                    continue
                gain = current.objective[lane] - candidate.objective[lane]
                if step_counts[lane]:
                    step_length = _compute_distance(candidate.position, lane, current.position[:, lane])
                    damping[lane] = _adapt_damping(damping[lane], gain, predicted_gains[lane], step_length)
                if gain > 0:
                    _accept_step(current, candidate, lane, gain < BFGS_THRESHOLD, scratch)
                step_counts[lane] += 1
                objective = current.objective[lane]
                converged = False
                if objective < math.inf:
                    predicted_gain = _propose_step(
                        problem, estimable, current, lane, damping[lane], scratch, candidate.position
                    )
                    while predicted_gain < 0 and damping[lane] < 1e20:
                        damping[lane] = 4 * damping[lane] + 1e-3
                        predicted_gain = _propose_step(
                            problem, estimable, current, lane, damping[lane], scratch, candidate.position
                        )
                    predicted_gains[lane] = predicted_gain
                    best_lane = _find_best_lane(current.objective, step_counts, lane)
                    incumbent = min(best_objective, current.objective[best_lane])
                    tolerance = max(TOLERANCE, RELATIVE_TOLERANCE * (objective - incumbent))
                    converged = predicted_gain == 0 or (predicted_gain < tolerance and gain < 10 * tolerance)
                    if incumbent < objective < incumbent + predicted_gain + MERGE_TOLERANCE:
                        if incumbent == best_objective:
                            if _compute_distance(candidate.position, lane, best_position) < MERGE_DISTANCE:
                                objective = best_objective
                                converged = True
                        elif (
                            _compute_distance(candidate.position, lane, current.position[:, best_lane])
                            < MERGE_DISTANCE
                        ):
                            step_counts[lane] = -1
                            merged_counts[best_lane] += merged_counts[lane]
                            continue
                if converged or objective == math.inf or step_counts[lane] >= MAX_STEPS:
                    step_counts[lane] = -1
                    final_objectives[finished_count : finished_count + merged_counts[lane]] = objective
                    finished_count += merged_counts[lane]
                    if objective < best_objective:
                        best_objective = objective
                        result.converged[n] = converged
                        for i in range(free_count):
                            best_position[i] = current.position[i, lane]
                            has_zero_gradient[i] = estimable[i] and current.gradient[i, lane] == 0
            if finished_count == planned_count and not is_probing:
                agreeing_count = 0
                for k in range(finished_count):
                    agreeing_count += final_objectives[k] < best_objective + AGREEMENT_TOLERANCE
                if agreeing_count < MIN_AGREEING_STARTS:
                    planned_count = min(planned_count + 2 * LANES, warm_count + len(starts))
                if (
                    finished_count == planned_count
                    and len(starts) > min_start_count
                    and has_zero_gradient.any()
                ):
                    # These parameters have zero gradient because another is at a bound. Run LANES more starts
                    # that vary only them, to test whether the objective decreases away from that bound.
                    is_probing = True
                    planned_count += LANES
        result.start_counts[n] = finished_count
        result.agreeing_counts[n] = agreeing_count
        for i in range(free_count):
            result.values[n, problem.free_indices[i]] = _to_value(problem, i, best_position[i])[0]
