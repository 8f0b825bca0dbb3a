"""The built-in functions of the model language. Each takes arrays and validates them.

The parameter names of the functions in `FUNCTIONS` are the keywords that users write.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from learnfit.language import graph
from learnfit.language.arrays import Array, Axis, apply_elementwise, make_scalar, reduce_axis
from learnfit.language.graph import Node, apply_op, build_select
from learnfit_schemas.errors import DefinitionError

# A constant integer exponent up to this magnitude is expanded into multiplications.
MAX_EXPANDED_EXPONENT = 64
MAX_OPTIONS = 1000
# A float64 of this magnitude has no fractional bits, so adding it rounds a small number to an integer.
ROUNDING_OFFSET = 1.5 * 2**52

type BinaryOperation = Callable[[Node, Node], Node]


def build_power(base: Node, exponent: Node) -> Node:
    """Return `base` ** `exponent`, which is NaN for a negative base with a fractional exponent."""
    base, exponent = graph.to_number(base), graph.to_number(exponent)
    if (
        exponent.op == "const"
        and exponent.value.is_integer()
        and abs(exponent.value) <= MAX_EXPANDED_EXPONENT
    ):
        factors = [base] * int(abs(exponent.value))
        product = graph.reduce_nodes(Node.__mul__, factors or [graph.ONE])
        return 1 / product if exponent.value < 0 else product
    power_of_zero = build_select(
        apply_op("lt", 0, exponent), 0, build_select(apply_op("eq", exponent, 0), 1, math.inf)
    )
    power_of_minus_one = build_select(
        _build_integer_test(exponent / 2), 1, build_select(_build_integer_test(exponent), -1, math.nan)
    )
    sign = build_select(apply_op("lt", base, 0), power_of_minus_one, 1)
    magnitude = apply_op("exp", exponent * apply_op("log", graph.build_abs(base)))
    return build_select(apply_op("eq", base, 0), power_of_zero, sign * magnitude)


def _build_integer_test(x: Node) -> Node:
    return apply_op("eq", (x + ROUNDING_OFFSET) - ROUNDING_OFFSET, x)


def _build_logistic(x: Node) -> Node:
    """Return logistic(`x`) as the probability of option 2 in softmax([0, `x`])."""
    return apply_op("softmax", 2, 0, x)


def require_constant(argument: Array, subject: str) -> float:
    """Return the value of a constant `argument`. Otherwise raise an error that begins with `subject`."""
    node = argument.require_scalar(subject)
    if node.op != "const":
        raise DefinitionError(f"{subject} must be a constant.")
    return float(node.value)


def _require_fixed_axis(array: Array, axis_index: int) -> Axis:
    """Return axis `axis_index` of `array`. Raise for a label axis, which cannot be reduced or reordered."""
    if not -len(array.axes) <= axis_index < len(array.axes):
        raise DefinitionError(f"There is no axis {axis_index} in {array.description}. Axes count from 0.")
    axis = array.axes[axis_index]
    if axis.is_label:
        raise DefinitionError(
            f"This operation runs over every {axis.column}, and their number differs between datasets. "
            f"Index by {axis.column} first, or list its levels under data.levels."
        )
    return axis


def _reduce_array(combine: BinaryOperation, x: Array, *, axis: Array | None = None) -> Array:
    """Reduce `x` with `combine` along `axis`, or along all axes if `axis` is None."""
    if axis is None:
        axis_indices = [-1] * len(x.axes)
    elif (axis_value := require_constant(axis, "`axis`")).is_integer():
        axis_indices = [int(axis_value)]
    else:
        raise DefinitionError(f"`axis` must be a whole number, but is {axis_value:g}.")
    x = apply_elementwise(graph.to_number, x)
    for axis_index in axis_indices:
        _require_fixed_axis(x, axis_index)
        x = reduce_axis(x, axis_index, partial(graph.reduce_nodes, combine))
    return x


def _build_extremum(combine: BinaryOperation, x: Array, *others: Array, axis: Array | None = None) -> Array:
    """Reduce a single array with `combine`, or combine several arrays elementwise."""
    if not others:
        return _reduce_array(combine, x, axis=axis)
    if axis is not None:
        raise DefinitionError(f"`axis` requires a single array, but there are {1 + len(others)} arguments.")
    return apply_elementwise(lambda *cells: graph.reduce_nodes(combine, cells), x, *others)


def _build_mean(x: Array, *, axis: Array | None = None) -> Array:
    totals = _reduce_array(Node.__add__, x, axis=axis)
    term_count = x.cells.size // totals.cells.size
    return apply_elementwise(lambda total: total / term_count, totals)


def _flip_last_axis(x: Array) -> Array:
    _require_fixed_axis(x, -1)
    return Array(np.flip(x.cells, axis=-1), x.axes)


def _require_option(x: Array, function_name: str) -> tuple[Node, int]:
    """Return the option that `x` holds, counted from 1, and the number of options."""
    option = x.require_scalar(f"The argument of {function_name}")
    if (
        option.is_varying
        or option.integer_range is None
        or not 1 <= option.integer_range[0] <= option.integer_range[1] <= MAX_OPTIONS
    ):
        raise DefinitionError(f"{function_name} takes an option column, such as the choice.")
    return option, option.integer_range[1]


def _build_onehot(x: Array) -> Array:
    option, option_count = _require_option(x, "onehot")
    column = option.value.name if option.op in graph.COLUMN_OPS else None
    indicators = [graph.to_number(apply_op("eq", option, k)) for k in range(1, option_count + 1)]
    return Array.from_cells(indicators, Axis(option_count, column))


def _build_other_option(x: Array) -> Array:
    option, option_count = _require_option(x, "other")
    if option_count != 2:
        raise DefinitionError(f"other() needs a column of two options, and this has {option_count}.")
    return make_scalar(3 - option)


def _build_softmax(x: Array, offered: Array | None = None) -> Array:
    """Return the softmax along the last axis of `x`, with probability 0 where `offered` is false."""
    if offered is not None:
        x = apply_elementwise(lambda logit, mask: build_select(mask, logit, -math.inf), x, offered)
    if not x.axes or _require_fixed_axis(x, -1).length < 2:
        raise DefinitionError(f"softmax takes one value for each option, but got {x.description}.")
    rows = x.cells.reshape(-1, x.axes[-1].length)
    probabilities = [apply_op("softmax", k + 1, *logits) for logits in rows for k in range(len(logits))]
    return Array.from_cells(probabilities, *x.axes)


def _make_elementwise(operation: Callable[[Node], Node]) -> Callable[[Array], Array]:
    return lambda x: apply_elementwise(lambda cell: operation(graph.to_number(cell)), x)


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "exp": _make_elementwise(partial(apply_op, "exp")),
    "log": _make_elementwise(partial(apply_op, "log")),
    "sqrt": _make_elementwise(partial(apply_op, "sqrt")),
    "abs": _make_elementwise(graph.build_abs),
    "sign": _make_elementwise(lambda x: graph.to_number(apply_op("lt", 0, x)) - apply_op("lt", x, 0)),
    "tanh": _make_elementwise(lambda x: 2 * _build_logistic(2 * x) - 1),
    "logistic": _make_elementwise(_build_logistic),
    "logit": _make_elementwise(lambda x: apply_op("log", x / (1 - x))),
    "normal_cdf": _make_elementwise(lambda x: apply_op("exp", apply_op("logcdf", x))),
    "clip": lambda x, low, high: apply_elementwise(graph.build_clip, x, low, high),
    "where": lambda condition, if_true, if_false: apply_elementwise(
        build_select, condition, if_true, if_false
    ),
    "sum": partial(_reduce_array, Node.__add__),
    "prod": partial(_reduce_array, Node.__mul__),
    "mean": _build_mean,
    "max": partial(_build_extremum, graph.build_max),
    "min": partial(_build_extremum, graph.build_min),
    "flip": _flip_last_axis,
    "onehot": _build_onehot,
    "other": _build_other_option,
    "softmax": _build_softmax,
}
