"""The logit transform between a bounded parameter and its unconstrained value z, and its Jacobian.

    z = logit((value − low) / (high − low))

numba's disk cache ignores changes to a callee in another file, so two compiled loops keep a one-line copy:
`mcmc.chain._weight_particles` of the inverse, and `optimiser.compute_logit_log_prior` of the Jacobian.
"""

import math

import numpy as np
from scipy.special import expit, logit

from learnfit.engine.native import Array, compile_cached, to_contiguous
from learnfit.inference.search_range import compute_search_range
from learnfit.modelling.bind import BoundModel

# Beyond ±MAX_LOGIT, a value is numerically indistinguishable from its bound.
MAX_LOGIT = 30.0
# `unconstrain_parameters` keeps this fraction of a parameter's search range away from each bound.
BOUND_MARGIN = 1e-4

type _Limit = np.ndarray | float


def to_logits(values: np.ndarray, low: _Limit, high: _Limit, margin: _Limit = 0.0) -> np.ndarray:
    """Return z for `values`, which are first kept the fraction `margin` of the range inside the bounds."""
    return np.asarray(logit(np.clip((values - low) / (high - low), margin, 1 - margin)))


def from_logits(z: np.ndarray, low: _Limit, high: _Limit) -> np.ndarray:
    """Return the values between `low` and `high` that correspond to `z`."""
    return np.asarray(low + (high - low) * expit(z))


def compute_jacobian(z: np.ndarray, low: _Limit, high: _Limit) -> np.ndarray:
    """Return the derivative of each value with respect to its z, at `z`."""
    return np.asarray((high - low) * expit(z) * expit(-z))


def scale_by_jacobian(factor: np.ndarray, values: np.ndarray, low: _Limit, high: _Limit) -> np.ndarray:
    """Return `factor` times the derivative of each value with respect to its z, at `values`."""
    return np.asarray(factor * (values - low) * (high - values) / (high - low))


def get_free_bounds(bound_model: BoundModel) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and the upper bounds of the free parameters, as contiguous arrays."""
    low, high = to_contiguous(bound_model.parameter_bounds[bound_model.free_indices].T)
    return low, high


def get_free_search_ranges(bound_model: BoundModel) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and the upper limits of the free parameters' search ranges."""
    ranges = [compute_search_range(bound_model.parameters[i]) for i in bound_model.free_indices]
    return np.array([item.low for item in ranges], float), np.array([item.high for item in ranges], float)


@compile_cached
def _constrain_rows(z: Array, low: Array, high: Array) -> Array:
    """Compute `from_logits` of `z` [rows, free parameters] in one pass, with z limited to ±`MAX_LOGIT`."""
    values = np.empty(z.shape)
    for row in range(len(z)):
        for i in range(len(low)):
            clipped = min(max(z[row, i], -MAX_LOGIT), MAX_LOGIT)
            values[row, i] = low[i] + (high[i] - low[i]) / (1 + math.exp(-clipped))
    return values


def constrain_parameters(bound_model: BoundModel, z: np.ndarray) -> np.ndarray:
    """Return the values [..., parameters], including fixed ones, at `z` [..., free parameters]."""
    low, high = get_free_bounds(bound_model)
    free_values = _constrain_rows(to_contiguous(z.reshape(-1, len(low))), low, high).reshape(z.shape)
    if len(low) == len(bound_model.parameters):
        return free_values
    values = np.tile([parameter.fixed or 0.0 for parameter in bound_model.parameters], (*z.shape[:-1], 1))
    values[..., bound_model.free_indices] = free_values
    return values


def unconstrain_parameters(bound_model: BoundModel, values: np.ndarray) -> np.ndarray:
    """Return a finite z [..., free parameters] for `values` [..., parameters].

    NaN becomes the midpoint of the search range.
    """
    low, high = get_free_bounds(bound_model)
    range_low, range_high = get_free_search_ranges(bound_model)
    free_values = values[..., bound_model.free_indices]
    free_values = np.where(np.isnan(free_values), (range_low + range_high) / 2, free_values)
    margin = np.maximum(BOUND_MARGIN * (range_high - range_low) / (high - low), expit(-MAX_LOGIT))
    return to_logits(free_values, low, high, margin)
