"""The interval that sets the scale of a parameter's starts, steps and tolerances.

The bounds cannot set that scale, because users widen them by orders of magnitude to make them inactive. The
search range does not limit an estimate: the optimiser leaves it, up to the bounds.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from learnfit.language.priors import parse_distribution
from learnfit.modelling.parameters import ModelParameter

# A prior's spread on one side is the distance from its median to the quantile that is 1 SD away in a normal.
SPREAD_PROBABILITIES = (0.16, 0.5, 0.84)
# A bound more than MAX_BOUND_SPREADS from the prior's median is replaced by the point RANGE_SPREADS from it.
MAX_BOUND_SPREADS = 50
RANGE_SPREADS = 10
# A prior whose central 68% interval covers more than this fraction of the bounds gives no scale.
FLAT_PRIOR_FRACTION = 0.55
# If the prior gives no scale, the range extends this far from the origin, or this multiple of the origin.
DEFAULT_RADIUS = 20


class SearchRange(NamedTuple):
    low: float
    high: float
    # Whether the prior leaves the order of magnitude open, so that the starts must cover several.
    has_unknown_scale: bool


def get_origin(parameter: ModelParameter) -> float:
    """Return the value within the bounds of `parameter` that is closest to 0."""
    return min(max(0.0, parameter.bounds[0]), parameter.bounds[1])


@lru_cache(maxsize=1024)
def compute_search_range(parameter: ModelParameter) -> SearchRange:
    """Return the bounds of `parameter`, narrowed where they are far from all plausible values."""
    low, high = parameter.bounds
    origin = get_origin(parameter)
    lower, median, upper = map(
        float,
        parse_distribution(parameter.prior).compute_quantiles(np.array(SPREAD_PROBABILITIES), (low, high)),
    )
    is_flat = upper - lower > FLAT_PRIOR_FRACTION * (high - low)
    # A prior such as normal(0, 1000) is as uninformative as a flat one. normal(500, 100) is not.
    is_vague = origin == 0 and upper - lower > max(DEFAULT_RADIUS, abs(median))
    if (is_flat or is_vague) and max(-low, high) > 10 * abs(origin):
        radius = DEFAULT_RADIUS * max(1, abs(origin))
        return SearchRange(max(low, origin - radius), min(high, origin + radius), has_unknown_scale=True)
    if median - low > MAX_BOUND_SPREADS * (median - lower) > 0:
        low = median - RANGE_SPREADS * (median - lower)
    if high - median > MAX_BOUND_SPREADS * (upper - median) > 0:
        high = median + RANGE_SPREADS * (upper - median)
    return SearchRange(low, high, has_unknown_scale=False)
