"""The built-in functions that mechanisms use to modify a predicted response.

`probability` has a cell for each option, or is the single probability that a flag is 1.
"""

from collections.abc import Callable

import numpy as np

from learnfit.language import graph
from learnfit.language.arrays import Array, apply_elementwise, make_scalar
from learnfit.language.functions import FUNCTIONS, require_constant
from learnfit.language.graph import Node, apply_op
from learnfit.language.structural_zeros import build_zero_test

# Within this fraction of the scale from either end, where the logit diverges, `report_curve` has slope 1.
REPORT_CURVE_MARGIN = 1e-3
# The least probability of an option under `with_lapse`. A kernel then needs no code for underflow.
MIN_LAPSE_PROBABILITY = 1e-90
# `digit` reads whole numbers of up to this many digits.
MAX_DIGITS = 4


def _mix_with_lapse(probability: Array, share: Array) -> Array:
    """Mix `probability` with a uniform choice among the options whose probability is not fixed at 0."""
    weight = graph.to_number(share.require_scalar("The share of lapses"))
    cells = probability.flat
    is_offered = [
        graph.build_not(build_zero_test(cell)) if probability.axes else graph.TRUE for cell in cells
    ]
    option_count = graph.sum_nodes(is_offered) if probability.axes else 2
    mixed = [
        (1 - weight) * cell + weight * (flag / option_count) + flag * MIN_LAPSE_PROBABILITY
        for cell, flag in zip(cells, map(graph.to_number, is_offered), strict=True)
    ]
    return Array.from_cells(mixed, *probability.axes)


def _shift_log_odds(probability: Array, shift: Array) -> Array:
    """Multiply each option's probability by exp(`shift`), and normalise."""
    weights = apply_elementwise(lambda cell, amount: cell * apply_op("exp", amount), probability, shift)
    total = graph.sum_nodes(weights.flat) + (0 if probability.axes else 1 - probability.flat[0])
    return apply_elementwise(lambda weight: weight / total, weights)


def _build_report_curve(value: Node, offset: Node, slope: Node, low: Node, high: Node) -> Node:
    """Return logistic(`offset` + `slope` × logit(`value`)), on the scale from `low` to `high`.

    Offset 0 and slope 1 give `value`, also outside that scale.
    """
    fraction = (value - low) / (high - low)
    clipped = graph.build_clip(fraction, REPORT_CURVE_MARGIN, 1 - REPORT_CURVE_MARGIN)
    log_odds = offset + slope * FUNCTIONS["logit"](make_scalar(clipped)).flat[0]
    return low + (high - low) * (FUNCTIONS["logistic"](make_scalar(log_odds)).flat[0] + (fraction - clipped))


def _extract_digit(x: Array, position: Array) -> Array:
    """Return the decimal digit of `x` at `position`, counted from 0 at the last, as a valid index."""
    remainder, digit = graph.to_number(x.require_scalar("The number")), graph.ZERO
    last_position = int(np.clip(require_constant(position, "The position"), 0, MAX_DIGITS))
    for exponent in reversed(range(last_position, MAX_DIGITS)):
        digit = graph.sum_nodes(apply_op("le", k * 10**exponent, remainder) for k in range(1, 10))
        remainder -= digit * 10**exponent
    return make_scalar(digit)


RESPONSE_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "digit": _extract_digit,
    "with_lapse": _mix_with_lapse,
    "shift_log_odds": _shift_log_odds,
    "report_curve": lambda value, offset, slope, low, high: apply_elementwise(
        _build_report_curve, value, offset, slope, low, high
    ),
}
