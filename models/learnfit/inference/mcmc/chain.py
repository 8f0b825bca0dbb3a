"""The compiled transition of one chain: particle Metropolis within Gibbs, with a particle in each lane.

Participant n has z[n] = design_matrix[n] @ coefficients + factor @ e, where e is standard normal. A site is a
quadratic approximation to their log-likelihood. It makes the posterior of e normal given the hyperparameters,
and a particle u is a point in the standardised coordinates of that normal. Sites only affect the proposals:
every weight uses the exact likelihood.

A round samples particles around each participant's current z (Tjelmeland 2004). It then proposes
hyperparameters with u held fixed, and accepts them by the particles' summed weights (Deligiannidis et al.
2018). In such a move, a z that the data determine stays constant and the others follow the group
distribution, so the chain mixes however small an SD is. Finally the round selects one particle for each
participant, and updates the hyperparameters given those.

numba's disk cache ignores changes to a callee in another file, so every compiled callee is in this one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from learnfit.engine.kernels import LANES
from learnfit.engine.native import Array, call_kernel, compile_cached, compile_inline
from learnfit.inference.transforms import MAX_LOGIT

PROPOSAL_DEGREES_OF_FREEDOM = 6
# The acceptance rate of hyperparameter proposals to which warm-up adapts the step size.
TARGET_ACCEPTANCE_RATE = 0.3
# Sites are tempered, because a posterior's tails are often heavier than its curvature implies.
SITE_WEIGHT = 0.8
# The rounds of one iteration: the site weight, the particles' step size, and whether hyperparameters are
# proposed. Short steps follow a narrow ridge. With a weight near 0, particles come from nearly the whole
# group distribution, which finds other modes.
ROUNDS = ((SITE_WEIGHT, 1.0, True), (1.0, 0.6, False), (0.5, 1.0, True), (0.05, 1.0, False))
MAX_SLICE_ATTEMPTS = 100


class ModelData(NamedTuple):
    """The likelihood kernel and its inputs. Participant n has rows[row_spans[n, 0]:row_spans[n, 1]]."""

    kernel_address: int
    rows: Array
    row_spans: Array
    design_matrix: Array
    # [parameters]. The entries of free parameters are ignored.
    fixed_values: Array
    free_indices: Array
    # Each free parameter's lower bound, and the distance to its upper bound.
    low: Array
    width: Array


class Hyperprior(NamedTuple):
    """The layout and the prior of the hyperparameters.

    They are one vector: the coefficients, the square root of each SD (whose posterior is close to normal even
    near 0), and the Fisher z of each partial correlation.
    """

    # The (design column, free parameter) of each coefficient, and the mean and SD of its normal prior.
    coefficient_indices: Array
    coefficient_mean: Array
    coefficient_sd: Array
    # The scale of each SD's half-normal prior.
    sd_scale: Array
    # The two free parameters of each partial correlation, and the shape of its symmetric beta prior.
    correlation_indices: Array
    correlation_shape: Array


class Tuning(NamedTuple):
    """The parameters of the proposals. The field names are keys of batch outputs."""

    # Participant n's site is site_gradient[n] @ z − z @ site_curvature[n] @ z / 2.
    site_gradient: Array
    site_curvature: Array
    # The mean and the Cholesky factor of the covariance of the hyperparameters' posterior.
    proposal_mean: Array
    proposal_factor: Array


class ParticleTransform(NamedTuple):
    """Maps a particle u to z = group_mean + group_factor @ e, where precision_factor.T @ e = offset + u."""

    group_factor: Array
    # These have a row for each participant.
    group_mean: Array
    offset: Array
    precision_factor: Array


@compile_inline
def _compute_t_log_density(squared_norm: float, dimension: int) -> float:
    """Return the log density of a standard multivariate t distribution, up to a constant."""
    nu = PROPOSAL_DEGREES_OF_FREEDOM
    return -0.5 * (nu + dimension) * math.log1p(squared_norm / nu)


# If this were cached, a call with a literal would add a signature, and processes would race for its files.
@compile_inline
def _sample_t_scale(rng: Generator, squared_norm: float, dimension: int) -> float:
    """Draw the scale of a t distribution as a normal scale mixture, given `dimension` of its coordinates."""
    nu = PROPOSAL_DEGREES_OF_FREEDOM
    return math.sqrt((nu + squared_norm) / (2 * rng.standard_gamma((nu + dimension) / 2)))


@compile_cached
def _sum_squares(x: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * x[i]
    return total


@compile_inline
def _solve_in_place(lower_triangle: Array, x: Array) -> None:
    """Overwrite `x` with inverse(`lower_triangle`) @ `x`."""
    for i in range(len(x)):
        for j in range(i):
            x[i] -= lower_triangle[i, j] * x[j]
        x[i] /= lower_triangle[i, i]


@compile_cached
def unpack_hyperparameters(
    prior: Hyperprior, hyperparameters: Array, design_matrix: Array
) -> tuple[float, Array, Array]:
    """Return the log hyperprior, `design_matrix` @ coefficients, and the covariance's Cholesky factor."""
    coefficient_count, free_count = len(prior.coefficient_indices), len(prior.sd_scale)
    mean = np.zeros((len(design_matrix), free_count))
    factor = np.zeros((free_count, free_count))
    log_density = 0.0
    for k in range(coefficient_count):
        log_density -= 0.5 * ((hyperparameters[k] - prior.coefficient_mean[k]) / prior.coefficient_sd[k]) ** 2
        column, p = prior.coefficient_indices[k, 0], prior.coefficient_indices[k, 1]
        for n in range(len(design_matrix)):
            mean[n, p] += design_matrix[n, column] * hyperparameters[k]
    for p in range(free_count):
        root_sd = hyperparameters[coefficient_count + p]
        factor[p, p] = root_sd * root_sd
        if root_sd > 0:
            log_density += math.log(root_sd) - 0.5 * (root_sd * root_sd / prior.sd_scale[p]) ** 2
        else:
            log_density -= math.inf
    for k in range(len(prior.correlation_indices)):
        p, q = prior.correlation_indices[k, 0], prior.correlation_indices[k, 1]
        fisher_z = hyperparameters[coefficient_count + free_count + k]
        factor[p, q] = factor[p, p] * math.tanh(fisher_z)
        factor[p, p] /= math.cosh(fisher_z)
        log_density -= 2 * prior.correlation_shape[k] * math.log(math.cosh(fisher_z))
    return log_density, mean, factor


@compile_cached
def _build_transform(tuning: Tuning, site_weight: float, mean: Array, factor: Array) -> ParticleTransform:
    """Combine the group distribution (`mean`, `factor`) with the sites, multiplied by `site_weight`."""
    participant_count, free_count = mean.shape
    offset = np.zeros((participant_count, free_count))
    precision_factor = np.zeros((participant_count, free_count, free_count))
    curvature_times_factor = np.empty((free_count, free_count))
    site_gradient, site_curvature = tuning.site_gradient, tuning.site_curvature
    for n in range(participant_count):
        for i in range(free_count):
            gradient_at_mean = site_gradient[n, i]
            for j in range(free_count):
                gradient_at_mean -= site_curvature[n, i, j] * mean[n, j]
                entry = 0.0
                for k in range(j, free_count):
                    entry += site_curvature[n, i, k] * factor[k, j]
                curvature_times_factor[i, j] = site_weight * entry
            for j in range(i + 1):
                offset[n, j] += site_weight * factor[i, j] * gradient_at_mean
        for i in range(free_count):
            for j in range(i + 1):
                entry = 1.0 if i == j else 0.0
                for k in range(i, free_count):
                    entry += factor[k, i] * curvature_times_factor[k, j]
                for k in range(j):
                    entry -= precision_factor[n, i, k] * precision_factor[n, j, k]
                if i == j:
                    precision_factor[n, i, j] = math.sqrt(max(entry, 1.0))
                else:
                    precision_factor[n, i, j] = entry / precision_factor[n, j, j]
        _solve_in_place(precision_factor[n], offset[n])
    return ParticleTransform(factor, mean, offset, precision_factor)


@compile_cached
def _sample_particles(rng: Generator, transform: ParticleTransform, z: Array, step_size: float) -> Array:
    """Return t-distributed particles u [participants, free, lanes]. The first lane corresponds to `z`.

    With a `step_size` of 1 they are independent. Below that they share a scale and a centre.
    """
    factor, mean, offset, precision_factor = transform
    participant_count, free_count = z.shape
    u = np.empty((participant_count, free_count, LANES))
    e, centre = np.empty(free_count), np.empty(free_count)
    correlation = math.sqrt(1 - step_size * step_size)
    for n in range(participant_count):
        for i in range(free_count):
            e[i] = z[n, i] - mean[n, i]
        _solve_in_place(factor, e)
        for i in range(free_count):
            centre[i] = -offset[n, i]
            for j in range(i, free_count):
                centre[i] += precision_factor[n, j, i] * e[j]
            u[n, i, 0] = centre[i]
        scale = _sample_t_scale(rng, _sum_squares(centre), free_count)
        for i in range(free_count):
            centre[i] = correlation * centre[i] + step_size * scale * rng.standard_normal()
        for lane in range(1, LANES):
            if step_size == 1:
                scale = _sample_t_scale(rng, 0.0, 0)
            for i in range(free_count):
                u[n, i, lane] = correlation * centre[i] + step_size * scale * rng.standard_normal()
    return u


@compile_cached
def _weight_particles(data: ModelData, transform: ParticleTransform, u: Array) -> tuple[Array, Array, Array]:
    """Return the particles `u` as z, their normalised weights, and each participant's log total weight."""
    factor, mean, offset, precision_factor = transform
    kernel_address, rows, row_spans, _, fixed_values, free_indices, low, width = data
    participant_count, free_count, _ = u.shape
    z = np.empty(u.shape)
    weights = np.empty((participant_count, LANES))
    log_totals = np.empty(participant_count)
    e = np.empty((free_count, LANES))
    values = np.empty((len(fixed_values), LANES))
    log_likelihood = np.empty((1, LANES))
    for p in range(len(fixed_values)):
        for lane in range(LANES):
            values[p, lane] = fixed_values[p]
    for n in range(participant_count):
        jacobian = 1.0
        for i in range(free_count - 1, -1, -1):
            inverse = 1 / precision_factor[n, i, i]
            jacobian *= inverse
            for lane in range(LANES):
                entry = offset[n, i] + u[n, i, lane]
                for j in range(i + 1, free_count):
                    entry -= precision_factor[n, j, i] * e[j, lane]
                e[i, lane] = entry * inverse
        for i in range(free_count):
            for lane in range(LANES):
                entry = mean[n, i]
                for j in range(i + 1):
                    entry += factor[i, j] * e[j, lane]
                z[n, i, lane] = entry
                clipped = min(max(entry, -MAX_LOGIT), MAX_LOGIT)
                # A copy of `transforms.from_logits`: a cached function must not call across files.
                values[free_indices[i], lane] = low[i] + width[i] / (1 + math.exp(-clipped))
        call_kernel(kernel_address, rows[row_spans[n, 0] : row_spans[n, 1]], values, log_likelihood)
        max_log_weight = -1e300
        for lane in range(LANES):
            e_squared, u_squared = 0.0, 0.0
            for i in range(free_count):
                e_squared += e[i, lane] ** 2
                u_squared += u[n, i, lane] ** 2
            log_weight = (
                log_likelihood[0, lane] - 0.5 * e_squared - _compute_t_log_density(u_squared, free_count)
            )
            weights[n, lane] = log_weight if math.isfinite(log_weight) else -math.inf
            max_log_weight = max(max_log_weight, weights[n, lane])
        total = 0.0
        for lane in range(LANES):
            weights[n, lane] = math.exp(weights[n, lane] - max_log_weight)
            total += weights[n, lane]
        for lane in range(LANES):
            weights[n, lane] /= total
        log_totals[n] = max_log_weight + math.log(total * jacobian)
    return z, weights, log_totals


@compile_cached
def _select_particles(rng: Generator, particles: Array, weights: Array, z: Array) -> None:
    """Overwrite each row of `z` with one of that participant's `particles`, drawn by `weights`."""
    for n in range(len(z)):
        remainder = rng.random()
        for lane in range(LANES):
            remainder -= weights[n, lane]
            if remainder < 0:
                for i in range(z.shape[1]):
                    z[n, i] = particles[n, i, lane]
                break


@compile_cached
def _propose_hyperparameters(
    rng: Generator, tuning: Tuning, hyperparameters: Array, step_size: float
) -> tuple[Array, float]:
    """Return a proposal that leaves the t distribution of `tuning` invariant, and its log Hastings ratio."""
    dimension = len(hyperparameters)
    standardised = np.empty(dimension)
    for i in range(dimension):
        standardised[i] = hyperparameters[i] - tuning.proposal_mean[i]
    _solve_in_place(tuning.proposal_factor, standardised)
    squared_norm = _sum_squares(standardised)
    scale = _sample_t_scale(rng, squared_norm, dimension)
    correlation = math.sqrt(1 - step_size * step_size)
    proposal = tuning.proposal_mean.copy()
    for i in range(dimension):
        standardised[i] = correlation * standardised[i] + step_size * scale * rng.standard_normal()
        for j in range(i + 1):
            proposal[i] += tuning.proposal_factor[i, j] * standardised[j]
    proposal_log_density = _compute_t_log_density(_sum_squares(standardised), dimension)
    return proposal, _compute_t_log_density(squared_norm, dimension) - proposal_log_density


@compile_cached
def _compute_conditional_log_density(
    prior: Hyperprior, hyperparameters: Array, design_matrix: Array, z: Array
) -> float:
    """Return the log density of `hyperparameters` given every participant's `z`, up to a constant."""
    log_density, mean, factor = unpack_hyperparameters(prior, hyperparameters, design_matrix)
    # Each column of `mean` is overwritten with the standardised residuals once it has been read.
    residuals = mean
    for i in range(z.shape[1]):
        log_density -= len(z) * math.log(factor[i, i])
        for n in range(len(z)):
            entry = z[n, i] - mean[n, i]
            for j in range(i):
                entry -= factor[i, j] * residuals[n, j]
            residuals[n, i] = entry / factor[i, i]
            log_density -= 0.5 * residuals[n, i] ** 2
    return log_density


@compile_cached
def _run_slice_sampler(
    rng: Generator, prior: Hyperprior, tuning: Tuning, design_matrix: Array, hyperparameters: Array, z: Array
) -> None:
    """Update each of `hyperparameters` in place given `z`, by slice sampling (Neal 2003)."""
    log_density = _compute_conditional_log_density(prior, hyperparameters, design_matrix, z)
    for k in range(len(hyperparameters)):
        start = hyperparameters[k]
        width = 5 * math.sqrt(_sum_squares(tuning.proposal_factor[k]))
        level = log_density - rng.standard_exponential()
        low = start - width * rng.random()
        high = low + width
        for _ in range(MAX_SLICE_ATTEMPTS):
            hyperparameters[k] = low + (high - low) * rng.random()
            proposal_log_density = _compute_conditional_log_density(prior, hyperparameters, design_matrix, z)
            if proposal_log_density > level:
                log_density = proposal_log_density
                break
            if hyperparameters[k] < start:
                low = hyperparameters[k]
            else:
                high = hyperparameters[k]
            hyperparameters[k] = start


@compile_cached
def advance_chain(
    rng: Generator,
    data: ModelData,
    prior: Hyperprior,
    tuning: Tuning,
    proposal_count: int,
    hyperparameters: Array,
    z: Array,
    step_size: float,
    is_warmup: bool,
    save_mask: Array,
    hyperparameter_draws: Array,
    z_draws: Array,
) -> float:
    """Advance `hyperparameters` and `z` in place, by one iteration for each element of `save_mask`.

    Where that element is true, they are written to the next row of `hyperparameter_draws` and `z_draws`.
    Returns the `step_size` of the hyperparameter proposals, which is adapted if `is_warmup`.
    """
    saved_count = 0
    for should_save in save_mask:
        for site_weight, particle_step_size, has_proposals in ROUNDS:
            log_density, mean, factor = unpack_hyperparameters(prior, hyperparameters, data.design_matrix)
            transform = _build_transform(tuning, site_weight, mean, factor)
            u = _sample_particles(rng, transform, z, particle_step_size)
            particles, weights, log_totals = _weight_particles(data, transform, u)
            log_density += log_totals.sum()
            for _ in range(proposal_count if has_proposals else 0):
                proposal, log_hastings_ratio = _propose_hyperparameters(
                    rng, tuning, hyperparameters, step_size
                )
                new_log_density, mean, factor = unpack_hyperparameters(prior, proposal, data.design_matrix)
                transform = _build_transform(tuning, site_weight, mean, factor)
                new_particles, new_weights, log_totals = _weight_particles(data, transform, u)
                new_log_density += log_totals.sum()
                accepted = new_log_density - log_density + log_hastings_ratio > -rng.standard_exponential()
                if accepted:
                    log_density, particles, weights = new_log_density, new_particles, new_weights
                    for k in range(len(hyperparameters)):
                        hyperparameters[k] = proposal[k]
                if is_warmup:
                    step_size = min(step_size * math.exp(0.1 * (accepted - TARGET_ACCEPTANCE_RATE)), 1.0)
            _select_particles(rng, particles, weights, z)
            _run_slice_sampler(rng, prior, tuning, data.design_matrix, hyperparameters, z)
        if should_save:
            for k in range(len(hyperparameters)):
                hyperparameter_draws[saved_count, k] = hyperparameters[k]
            for n in range(len(z)):
                for i in range(z.shape[1]):
                    z_draws[saved_count, n, i] = z[n, i]
            saved_count += 1
    return step_size


@compile_cached
def estimate_log_marginals(
    rng: Generator,
    data: ModelData,
    prior: Hyperprior,
    tuning: Tuning,
    hyperparameter_draws: Array,
    z_draws: Array,
) -> Array:
    """Estimate each participant's log-likelihood given each draw's hyperparameters, with z integrated out.

    Returns [2, draws, participants]: the log importance weight of the chain's z, and the log mean weight of
    `LANES` − 1 new particles.
    """
    nu = PROPOSAL_DEGREES_OF_FREEDOM
    draw_count, participant_count, free_count = z_draws.shape
    result = np.empty((2, draw_count, participant_count))
    log_constant = (
        math.lgamma(nu / 2) - math.lgamma((nu + free_count) / 2) + free_count / 2 * math.log(nu / 2)
    )
    for s in range(draw_count):
        _, mean, factor = unpack_hyperparameters(prior, hyperparameter_draws[s], data.design_matrix)
        transform = _build_transform(tuning, SITE_WEIGHT, mean, factor)
        u = _sample_particles(rng, transform, z_draws[s], 1.0)
        _, weights, log_totals = _weight_particles(data, transform, u)
        for n in range(participant_count):
            result[0, s, n] = log_constant + log_totals[n] + math.log(weights[n, 0])
            result[1, s, n] = log_constant + log_totals[n] + math.log(weights[n, 1:].sum() / (LANES - 1))
    return result
