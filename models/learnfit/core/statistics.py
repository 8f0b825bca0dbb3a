"""Proportions, means and correlations with 95% intervals, and paired tests. Undefined values are NaN."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit
lazy from scipy import stats

# The probabilities at the ends of a central 95% interval.
INTERVAL_PROBABILITIES = (0.025, 0.975)
NORMAL_CRITICAL_VALUE = float(ndtri(INTERVAL_PROBABILITIES[1]))


class Interval(NamedTuple):
    """A point estimate with its 95% interval."""

    estimate: float = np.nan
    lower: float = np.nan
    upper: float = np.nan

    def to_columns(self, estimate_name: str, prefix: str = "") -> dict[str, float]:
        """Return the three values under the keys `estimate_name`, `<prefix>lower` and `<prefix>upper`."""
        return {estimate_name: self.estimate, f"{prefix}lower": self.lower, f"{prefix}upper": self.upper}


def divide_or_nan(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else np.nan


def compute_t_margin(standard_error: Any, degrees_of_freedom: Any) -> Any:
    """Return the half-width of a 95% Student's t interval. The arguments are numbers or arrays."""
    return stdtrit(degrees_of_freedom, INTERVAL_PROBABILITIES[1]) * standard_error


def estimate_proportion(count: float, total: float) -> Interval:
    """Return `count / total` with Wilson's interval.

    Tied models share a win, so counts may be fractional, which `scipy.stats.binomtest` does not accept.
    """
    if not total > 0:
        return Interval()
    proportion, z = float(count / total), NORMAL_CRITICAL_VALUE
    centre = (count + z**2 / 2) / (total + z**2)
    margin = z * np.sqrt(count * (1 - proportion) + z**2 / 4) / (total + z**2)
    lower, upper = np.clip(centre - margin, 0, proportion), np.clip(centre + margin, proportion, 1)
    return Interval(proportion, float(lower), float(upper))


def estimate_mean(values: np.ndarray) -> Interval:
    """Return the mean of `values` with Student's t interval."""
    count = len(values)
    mean = divide_or_nan(values.sum(), count)
    if count < 2:
        return Interval(mean)
    margin = compute_t_margin(values.std(ddof=1) / np.sqrt(count), count - 1)
    return Interval(mean, mean - margin, mean + margin)


def run_wilcoxon_test(differences: np.ndarray) -> tuple[float, float]:
    """Return the statistic and the two-sided p-value of Wilcoxon's signed-rank test of `differences`."""
    if len(differences) < 2:
        return 0.0, 1.0
    # With zeros or ties in a small sample, scipy's default is a permutation test that takes seconds.
    has_ties = np.any(differences == 0) or len(np.unique(np.abs(differences))) < len(differences)
    result = stats.wilcoxon(differences, method="asymptotic" if has_ties else "auto")
    return float(result.statistic), float(result.pvalue)


def select_finite_pairs(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_finite = np.isfinite(x) & np.isfinite(y)
    return x[is_finite], y[is_finite]


def _has_variance(values: np.ndarray) -> bool:
    """Return whether `values` has three or more elements that differ by more than optimiser tolerance."""
    return len(values) > 2 and bool(np.ptp(values) > 1e-6 * np.abs(values).max())


def compute_correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Return Pearson's r over the finite pairs of `x` and `y`."""
    x, y = select_finite_pairs(x, y)
    return float(np.corrcoef(x, y)[0, 1]) if _has_variance(x) and _has_variance(y) else np.nan


def estimate_pearson(x: np.ndarray, y: np.ndarray) -> Interval:
    """Return Pearson's r with a jackknife interval on Fisher's z.

    The normal-theory interval is too narrow for skewed parameter estimates.
    """
    x, y = select_finite_pairs(x, y)
    r, count = compute_correlation(x, y), len(x)
    if np.isnan(r) or count < 4:
        return Interval(r)
    x, y = x - x.mean(), y - y.mean()
    # The sums of centred products with each pair left out.
    xy, xx, yy = (products.sum() - products * count / (count - 1) for products in (x * y, x * x, y * y))
    # A variable may be constant without its one outlier. The floor makes that correlation 0.
    denominator = np.sqrt(np.maximum(xx, 1e-12 * (x @ x)) * np.maximum(yy, 1e-12 * (y @ y)))
    standard_error = np.sqrt((count - 1) * _to_fisher_z(xy / denominator).var())
    return _build_correlation_interval(r, compute_t_margin(standard_error, count - 2))


def estimate_spearman(x: np.ndarray, y: np.ndarray) -> Interval:
    """Return Spearman's rho with the interval of Bonett and Wright (2000)."""
    x, y = select_finite_pairs(x, y)
    if not (_has_variance(x) and _has_variance(y)):
        return Interval()
    rho, count = float(stats.spearmanr(x, y).statistic), len(x)
    if count < 4:
        return Interval(rho)
    return _build_correlation_interval(rho, NORMAL_CRITICAL_VALUE * np.sqrt((1 + rho**2 / 2) / (count - 3)))


def compute_correlation_p_value(r: float, pair_count: int) -> float:
    """Return the two-sided p-value of the t test that the correlation is 0."""
    t = np.sqrt(max(pair_count - 2, 0)) * np.sinh(_to_fisher_z(abs(r)))
    return float(2 * stdtr(pair_count - 2, -t))


def _to_fisher_z(r: np.ndarray | float) -> np.ndarray:
    return np.asarray(np.arctanh(np.clip(r, -1 + 1e-15, 1 - 1e-15)))


def _build_correlation_interval(r: float, margin: float) -> Interval:
    """Return `r` with the interval that extends `margin` to each side on the scale of Fisher's z."""
    z = _to_fisher_z(r)
    return Interval(r, float(np.tanh(z - margin)), float(np.tanh(z + margin)))
