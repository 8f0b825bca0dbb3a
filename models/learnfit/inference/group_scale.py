"""The scale x on which a group distribution is normal. It ignores priors, and bounds that no value nears.

A parameter's value is y or ±exp(y), where y is x clipped smoothly to the bounds `a` and `b` of y:

    y = x + (softplus(k (a − x)) − softplus(k (x − b))) / k

| Bounds | Value | Group distribution away from the bounds |
|---|---|---|
| Of opposite signs | y | Normal |
| Of one sign | ±exp(y) | Log-normal |
| Of a proportion, such as 0 and 1 | exp(y) with k = 1, which is logistic(x) | Logit-normal |

A logit between the bounds would change the distribution's shape, and so the evidence, with their width.
"""

import math

import numpy as np

from learnfit.engine.native import Array, compile_cached, to_contiguous
from learnfit.inference.transforms import get_free_bounds
from learnfit.modelling.bind import BoundModel

# k on the log scale. At half the upper bound, the clipping changes a value by 0.05%.
SHARPNESS = 8.0
# How far x may lie beyond a bound of y when it is computed from a value, in units of 1 / k.
MAX_OVERSHOOT = 4.0
# The smallest magnitude of a value on the log scale, which keeps it and its derivatives away from 0.
MIN_LOG_MAGNITUDE = -30.0


class GroupScale:
    """Converts between x [..., free parameters] and the values [..., parameters] of `bound_model`."""

    def __init__(self, bound_model: BoundModel) -> None:
        self.bound_model = bound_model
        low, high = get_free_bounds(bound_model)
        # 1 or −1 for a value of ±exp(y), and 0 for a value of y.
        self.signs = (low >= 0).astype(float) - (high <= 0)
        self.is_log_scale = self.signs != 0
        nearer, farther = np.sort(np.abs([low, high]), axis=0)
        # Bounds such as 0.001 and 0.999 are those of a proportion, and 0.001 and 1 those of a noise SD.
        self.is_proportion = (low >= 0) & (low <= 0.01) & (np.abs(low + high - 1) < 1e-4)
        with np.errstate(divide="ignore"):
            self.y_low = np.where(self.is_log_scale, np.log(nearer), low)
            self.y_high = np.where(self.is_log_scale, np.log(farther), high)
            self.sharpness = SHARPNESS / np.where(self.is_log_scale, 1, nearer)
        self.sharpness[self.is_proportion] = 1
        self._fixed_values = np.array([parameter.fixed or 0.0 for parameter in bound_model.parameters])

    def transform_with_jacobian(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values at `x`, and the derivative of each free parameter's value with respect to x."""
        rows = to_contiguous(x.reshape(math.prod(x.shape[:-1]), len(self.signs)))
        free_values, jacobian = _transform_rows(rows, self.y_low, self.y_high, self.sharpness, self.signs)
        values = free_values = free_values.reshape(x.shape)
        if len(self.signs) < len(self._fixed_values):
            values = np.tile(self._fixed_values, (*x.shape[:-1], 1))
            values[..., self.bound_model.free_indices] = free_values
        return values, jacobian.reshape(x.shape)

    def to_values(self, x: np.ndarray) -> np.ndarray:
        return self.transform_with_jacobian(x)[0]

    def standardise_values(self, values: np.ndarray) -> np.ndarray:
        """Return the x that corresponds to `values`. It is finite on a bound, and NaN for NaN."""
        free_values = values[..., self.bound_model.free_indices]
        with np.errstate(divide="ignore"):
            log_magnitudes = np.maximum(np.log(np.abs(free_values)), MIN_LOG_MAGNITUDE)
        y = np.clip(np.where(self.is_log_scale, log_magnitudes, free_values), self.y_low, self.y_high)
        low_term, high_term = (
            np.log(np.maximum(-np.expm1(-self.sharpness * distance), math.exp(-MAX_OVERSHOOT)))
            for distance in (y - self.y_low, self.y_high - y)
        )
        return np.asarray(y + (low_term - high_term) / self.sharpness)

    def compute_jacobian(self, values: np.ndarray) -> np.ndarray:
        """Return the derivative of each free parameter's value with respect to its x, at `values`."""
        return self.transform_with_jacobian(self.standardise_values(values))[1]


@compile_cached
def _transform_rows(
    x: Array, y_low: Array, y_high: Array, sharpness: Array, signs: Array
) -> tuple[Array, Array]:
    """Return the free parameters' values at `x` [rows, free parameters], and their derivatives."""
    values, jacobian = np.empty(x.shape), np.empty(x.shape)
    for row in range(len(x)):
        for i in range(len(signs)):
            y, slope = min(max(x[row, i], y_low[i]), y_high[i]), 1.0
            for side, bound in ((1.0, y_low[i]), (-1.0, y_high[i])):
                distance = side * sharpness[i] * (x[row, i] - bound)
                if distance < 36:
                    tail = math.exp(-abs(distance))
                    y += side * math.log(1 + tail) / sharpness[i]
                    slope -= (tail if distance > 0 else 1.0) / (1 + tail)
            value = signs[i] * math.exp(max(y, MIN_LOG_MAGNITUDE)) if signs[i] else y
            values[row, i] = value
            jacobian[row, i] = slope * value if signs[i] else slope
    return values, jacobian
