"""Parameter distributions written as text, such as "beta(1.1, 1.1)" or "uniform(a, 1)".

CDFs and quantiles come from the ufuncs of `scipy.special`. Importing `scipy.stats` for them would add about a
third to the time that a new process takes for a small fit or simulation, which do not otherwise need it.
"""

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from learnfit.language.expressions import evaluate_expression, find_variables
from learnfit.language.functions import FUNCTIONS
from learnfit.language.syntax import parse_expression
from learnfit_schemas.errors import InputError, format_unknown_name_message

# A distribution must have more than this probability mass within a parameter's bounds.
MIN_MASS = 1e-6


class LogDensity(NamedTuple):
    """The coefficients of a form that covers the log density of every family:

    constant + low_exponent·log(x − low) + high_exponent·log(high − x) + linear·x − precision·(y − mean)² / 2,
    where y is log x if `is_log_scale` is 1, and x otherwise. Compiled code reads the fields by position.
    """

    constant: float = 0.0
    low: float = 0.0
    low_exponent: float = 0.0
    high: float = 0.0
    high_exponent: float = 0.0
    linear: float = 0.0
    precision: float = 0.0
    mean: float = 0.0
    is_log_scale: float = 0.0


class _Distribution(NamedTuple):
    """A member of a family. Its arguments are scalars, or arrays if they depend on other parameters."""

    is_valid: Any
    support: tuple[Any, Any]
    compute_cdf: Callable[[Any], Any]
    compute_quantile: Callable[[Any], Any]
    # Requires scalar arguments.
    build_log_density: Callable[[], LogDensity]


class _Truncation(NamedTuple):
    """`distribution` restricted to the interval from `low` to `high`, which has probability `mass`."""

    distribution: _Distribution
    low: Any
    high: Any
    cdf_at_low: Any
    mass: Any


def _make_beta(a: Any, b: Any, low: Any = 0.0, high: Any = 1.0) -> _Distribution:
    return _Distribution(
        is_valid=(a > 0) & (b > 0) & (low < high),
        support=(low, high),
        compute_cdf=lambda x: special.betainc(a, b, np.clip((x - low) / (high - low), 0, 1)),
        compute_quantile=lambda p: low + (high - low) * special.betaincinv(a, b, p),
        build_log_density=lambda: LogDensity(
            constant=-special.betaln(a, b) - (a + b - 1) * math.log(high - low),
            low=low,
            low_exponent=a - 1,
            high=high,
            high_exponent=b - 1,
        ),
    )


def _make_uniform(low: Any, high: Any) -> _Distribution:
    return _make_beta(1.0, 1.0, low, high)._replace(compute_quantile=lambda p: low + (high - low) * p)


def _make_normal(mean: Any, sd: Any) -> _Distribution:
    return _Distribution(
        is_valid=sd > 0,
        support=(-math.inf, math.inf),
        compute_cdf=lambda x: special.ndtr((x - mean) / sd),
        compute_quantile=lambda p: mean + sd * special.ndtri(p),
        build_log_density=lambda: LogDensity(
            constant=-math.log(sd * math.sqrt(2 * math.pi)), precision=sd**-2, mean=mean
        ),
    )


def _make_lognormal(mean: Any, sd: Any) -> _Distribution:
    normal = _make_normal(mean, sd)
    return _Distribution(
        is_valid=normal.is_valid,
        support=(0.0, math.inf),
        compute_cdf=lambda x: normal.compute_cdf(np.log(np.maximum(x, 0))),
        compute_quantile=lambda p: np.exp(normal.compute_quantile(p)),
        build_log_density=lambda: normal.build_log_density()._replace(low_exponent=-1.0, is_log_scale=1.0),
    )


def _make_gamma(shape: Any, *, scale: Any = None, rate: Any = None) -> _Distribution:
    if (scale is None) == (rate is None):
        raise TypeError("Exactly one of `scale` and `rate` is required.")
    if scale is None:
        scale = 1 / rate
    return _Distribution(
        is_valid=(shape > 0) & (scale > 0) & np.isfinite(scale),
        support=(0.0, math.inf),
        compute_cdf=lambda x: special.gammainc(shape, np.maximum(x, 0) / scale),
        compute_quantile=lambda p: scale * special.gammaincinv(shape, p),
        build_log_density=lambda: LogDensity(
            constant=-special.gammaln(shape) - shape * math.log(scale),
            low_exponent=shape - 1,
            linear=-1 / scale,
        ),
    )


def _make_exponential(*, scale: Any = None, rate: Any = None) -> _Distribution:
    return _make_gamma(1.0, scale=scale, rate=rate)


# Each family's constructor, whose parameter names are the keywords that users write, and its usage text.
_FAMILIES: dict[str, tuple[Callable[..., _Distribution], str]] = {
    "beta": (_make_beta, "beta(a, b) or beta(a, b, low, high)"),
    "uniform": (_make_uniform, "uniform(low, high)"),
    "normal": (_make_normal, "normal(mean, sd)"),
    "lognormal": (_make_lognormal, "lognormal(mean, sd), both on the log scale"),
    "gamma": (_make_gamma, "gamma(shape, scale=...) or gamma(shape, rate=...)"),
    "exponential": (_make_exponential, "exponential(rate=...) or exponential(scale=...)"),
}


@dataclass(frozen=True)
class ParameterDistribution:
    """A member of `family`, truncated to a parameter's bounds and to its own `min=` and `max=`.

    If `family` is None, `tree` is a deterministic expression. Either may refer to other parameters.
    """

    text: str
    tree: ast.expr
    family: str | None

    @property
    def dependencies(self) -> set[str]:
        """The names of the parameters to which it refers."""
        if self.family and isinstance(self.tree, ast.Call):
            arguments = [*self.tree.args, *(keyword.value for keyword in self.tree.keywords)]
            return {name for argument in arguments for name in find_variables(argument)}
        return find_variables(self.tree)

    def compute_quantiles(
        self,
        probabilities: np.ndarray,
        bounds: tuple[float, float],
        dependency_values: Mapping[str, Any] = {},
    ) -> np.ndarray:
        """Return the inverse CDF at `probabilities`. For uniform variates, that is a random sample."""
        with np.errstate(all="ignore"):
            if self.family is None:
                value = evaluate_expression(self.tree, dependency_values)
                values = np.broadcast_to(value, np.shape(probabilities)).astype(float)
                if not np.all((bounds[0] <= values) & (values <= bounds[1])):
                    raise InputError(f"{self.text} goes outside the bounds {bounds[0]:g} to {bounds[1]:g}.")
                return values
            distribution, low, high, cdf_at_low, mass = self._truncate_to_bounds(bounds, dependency_values)
            quantiles = distribution.compute_quantile(cdf_at_low + probabilities * mass)
            return np.asarray(np.clip(quantiles, low, high))

    def compute_support(self, bounds: tuple[float, float]) -> tuple[float, float]:
        """Return the intersection of `bounds` with the support of the distribution."""
        with np.errstate(all="ignore"):
            truncation = self._truncate_to_bounds(bounds, {})
        return float(truncation.low), float(truncation.high)

    def build_log_density(self, bounds: tuple[float, float]) -> LogDensity:
        """Return the log density, normalised over its support within `bounds`."""
        with np.errstate(all="ignore"):
            truncation = self._truncate_to_bounds(bounds, {})
            log_density = truncation.distribution.build_log_density()
        if not np.isfinite(log_density).all():
            raise InputError(f"{self.text} is too narrow or too wide to be a prior.")
        return log_density._replace(constant=log_density.constant - math.log(truncation.mass))

    def _truncate_to_bounds(
        self, bounds: tuple[float, float], dependency_values: Mapping[str, Any]
    ) -> _Truncation:
        if not (self.family and isinstance(self.tree, ast.Call)):
            raise InputError(f"{self.text!r} is not a distribution. Write one such as normal(0, 1).")

        def evaluate_argument(tree: ast.expr) -> Any:
            return np.float64(evaluate_expression(tree, dependency_values))

        arguments = [evaluate_argument(argument) for argument in self.tree.args]
        keywords = {str(keyword.arg): evaluate_argument(keyword.value) for keyword in self.tree.keywords}
        low = np.maximum(bounds[0], keywords.pop("min", -np.inf))
        high = np.minimum(bounds[1], keywords.pop("max", np.inf))
        make_distribution, usage = _FAMILIES[self.family]
        try:
            distribution = make_distribution(*arguments, **keywords)
        except TypeError:
            raise InputError(f"Invalid arguments in {self.text}. Write {usage}.") from None
        if not np.all(distribution.is_valid):
            raise InputError(f"{self.text} needs positive shapes and scales, and low below high: {usage}.")
        low = np.maximum(low, distribution.support[0])
        high = np.minimum(high, distribution.support[1])
        cdf_at_low = distribution.compute_cdf(low)
        mass = distribution.compute_cdf(high) - cdf_at_low
        if not np.all(mass > MIN_MASS):
            raise InputError(
                f"{self.text} has almost none of its mass within the bounds {bounds[0]:g} to {bounds[1]:g}."
            )
        return _Truncation(distribution, low, high, cdf_at_low, mass)


@lru_cache(maxsize=1024)
def parse_distribution(text: str) -> ParameterDistribution:
    """Parse `text` as a call to a distribution family, or otherwise as a deterministic expression."""
    tree = parse_expression(text)
    match tree:
        case ast.Call(func=ast.Name(id=name)) if name not in FUNCTIONS:
            if name not in _FAMILIES:
                raise InputError(format_unknown_name_message("distribution", name, _FAMILIES))
            return ParameterDistribution(text, tree, name)
    return ParameterDistribution(text, tree, None)
