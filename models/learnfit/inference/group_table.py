"""The table `group`, which reports a group distribution on the parameters' own scale."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from learnfit.core.statistics import INTERVAL_PROBABILITIES
from learnfit.inference.transforms import from_logits

# Gauss-Hermite quadrature of an expectation under the standard normal distribution.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def compute_transformed_sd(transform: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the SD of each row of `transform`, a function from standard normal variates to [rows, those]."""
    values = transform(_NODES)
    return np.asarray(np.sqrt((values - (values @ _WEIGHTS)[:, None]) ** 2 @ _WEIGHTS))


class GroupQuantity(NamedTuple):
    """One row of the table, with its value under each draw of the group distribution."""

    parameter: str
    term: str
    draws: np.ndarray


class LogitNormal(NamedTuple):
    """Distributions of a parameter between `low` and `high` whose logit z is normal.

    `z_mean` and `z_sd` are vectors with an element for each distribution. The bounds broadcast to them.
    """

    z_mean: np.ndarray
    z_sd: np.ndarray
    low: np.ndarray | float
    high: np.ndarray | float

    def _evaluate_nodes(self, z_shift: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the values [distributions, nodes] at the quadrature nodes, with `z_shift` added to z."""
        z = (self.z_mean + z_shift)[:, None] + self.z_sd[:, None] * _NODES
        return from_logits(z, np.expand_dims(self.low, -1), np.expand_dims(self.high, -1))

    @property
    def median(self) -> np.ndarray:
        return from_logits(self.z_mean, self.low, self.high)

    @property
    def mean(self) -> np.ndarray:
        return np.asarray(self._evaluate_nodes() @ _WEIGHTS)

    @property
    def sd(self) -> np.ndarray:
        return compute_transformed_sd(lambda _: self._evaluate_nodes())

    def compute_mean_change(self, start_shift: np.ndarray, end_shift: np.ndarray) -> np.ndarray:
        """Return the mean with `end_shift` added to z, minus the mean with `start_shift` added."""
        return np.asarray((self._evaluate_nodes(end_shift) - self._evaluate_nodes(start_shift)) @ _WEIGHTS)


def stack_quantities(quantities: Iterable[GroupQuantity]) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the columns `parameter` and `term` of `quantities`, and their draws [quantities, draws]."""
    parameters, terms, draws = zip(*quantities, strict=True)
    return pd.DataFrame({"parameter": parameters, "term": terms}), np.array(draws)


def compute_central_intervals(draws: np.ndarray) -> np.ndarray:
    """Return the limits [2, quantities] of the central 95% intervals of `draws` [quantities, ...]."""
    return np.asarray(np.quantile(draws, INTERVAL_PROBABILITIES, axis=tuple(range(1, draws.ndim))))


def build_group_table(
    labels: pd.DataFrame, estimates: np.ndarray, intervals: np.ndarray, **extra_columns: np.ndarray
) -> pd.DataFrame:
    """Return `labels` with the columns `estimate`, `lower` and `upper`, and then `extra_columns`.

    `intervals` has shape [2, rows].
    """
    lower, upper = intervals
    return labels.assign(estimate=estimates, lower=lower, upper=upper, **extra_columns)
