"""The `observe` statement: which distribution describes which response, and whether it suits the column."""

import ast
import inspect
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from learnfit.language import graph
from learnfit.language.arrays import Array
from learnfit.language.columns import Columns
from learnfit.language.expressions import Scope
from learnfit.language.graph import Node
from learnfit.language.observations import DISTRIBUTIONS
from learnfit.language.observations.base import ObservationDistribution
from learnfit.language.observations.categorical import Categorical
from learnfit.language.observations.outliers import WithOutliers
from learnfit.language.syntax import find_calls
from learnfit_schemas.errors import DefinitionError, format_unknown_name_message

MAX_CONSTRAINT_VIOLATION = 1e-6
INVALID_DISTRIBUTION_MESSAGE = (
    "The second argument of observe() is not a distribution: probabilities must be at least 0 and add up "
    "to 1, and an SD must be positive. Values become probabilities through softmax(). A log, root or "
    "fractional power of a negative value gives no number (NaN)."
)


@lru_cache(maxsize=512)
def find_response_distributions(equations: str) -> dict[str, type[ObservationDistribution]]:
    """Return each column that `equations` observe, in order, with the class of its first distribution."""
    calls = [call for name, call in find_calls(equations) if name == "observe"]
    distributions: dict[str, type[ObservationDistribution]] = {}
    for call in sorted(calls, key=lambda call: call.lineno):
        match call.args:
            case [ast.Name(id=column), ast.Call(func=ast.Name(id=name)), *_] if name in DISTRIBUTIONS:
                distributions.setdefault(column, DISTRIBUTIONS[name])
            case [ast.Name(id=column), *_]:
                distributions.setdefault(column, Categorical)
    return distributions


def parse_observe_call(call: ast.Call, columns: Columns) -> tuple[str, ast.expr, dict[str, ast.expr]]:
    """Return the column that `call` observes, its distribution, and its keyword arguments."""
    keywords = {str(keyword.arg): keyword.value for keyword in call.keywords}
    match call.args:
        case [ast.Name(id=column), distribution] if keywords.keys() <= {"scored", "outliers"}:
            if column not in columns.task.columns:
                raise DefinitionError(format_unknown_name_message("column", column, columns.task.columns))
            if column in columns.observed:
                raise DefinitionError(f"{column} has already been observed on this trial.")
            return column, distribution, keywords
    raise DefinitionError(
        "Write observe(column, distribution), with scored=condition or outliers=share if needed."
    )


def add_outliers(
    column: str, distribution: ObservationDistribution, share: Array, columns: Columns
) -> WithOutliers:
    """Return `distribution` mixed with a `share` of responses that are uniform over the range of `column`."""
    if not (limits := columns.task.columns[column].range):
        raise DefinitionError(f"`outliers` needs a number column with a `range`, and {column} has none.")
    return WithOutliers(distribution, graph.to_number(share.require_scalar("`outliers`")), *limits)


def evaluate_distribution(
    column: str, tree: ast.expr, scope: Scope, columns: Columns
) -> ObservationDistribution:
    """Evaluate `tree`, the second argument of `observe`, and require that it suits `column`."""
    argument: Array | ObservationDistribution
    match tree:
        case ast.Call(func=ast.Name(id=name)) if name in DISTRIBUTIONS:
            argument = scope.call_function(name, DISTRIBUTIONS[name].from_arguments, tree)
        case _:
            argument = scope.evaluate_tree(tree)
    kind = columns.task.columns[column].kind
    if isinstance(argument, ObservationDistribution) and argument.column_kind == kind:
        return argument
    if kind == "option":
        return _to_categorical(column, argument, columns.make_axis(column).length)
    if kind == "label":
        raise DefinitionError(
            f"{column} is a label column. Only option, flag and number columns can be observed."
        )
    description = "0 or 1" if kind == "flag" else "a number column"
    raise DefinitionError(f"{column} is {description}, so it takes {_format_signatures(kind)}.")


def _to_categorical(column: str, argument: Array | ObservationDistribution, option_count: int) -> Categorical:
    if (
        isinstance(argument, Array)
        and argument.cells.shape == (option_count,)
        and not argument.axes[0].is_label
    ):
        return Categorical.from_arguments(argument)
    actual = f", but got {argument.description}" if isinstance(argument, Array) else ""
    raise DefinitionError(
        f"{column} has {option_count} options, so it takes {option_count} probabilities: "
        f"softmax(...) or [p, 1 - p]{actual}."
    )


def _format_signatures(column_kind: str) -> str:
    """List the distributions that describe a column of `column_kind`, as they are written in equations."""
    return " or ".join(
        f"{name}({', '.join(inspect.signature(distribution.from_arguments).parameters)})"
        for name, distribution in DISTRIBUTIONS.items()
        if distribution.column_kind == column_kind
    )


def check_first_trial(
    distribution: ObservationDistribution,
    initial_values: Mapping[str, list[Node]],
    parameter_values: Sequence[float],
) -> None:
    """Raise if `distribution` is invalid at `parameter_values` with every state at its initial value.

    This detects a missing softmax before a job runs. Fits check every trial again.
    """

    def get_leaf_value(node: Node) -> float:
        if node.op == "parameter":
            return parameter_values[int(node.value)]
        if node.op == "load" and node.value.version == 0:
            initial_value = initial_values[node.value.state][node.value.offset]
            return float(graph.evaluate_node(initial_value, get_leaf_value))
        return float(node.integer_range[0]) if node.op == "column" and node.integer_range else math.nan

    violation = graph.evaluate_node(distribution.build_constraint_violation(), get_leaf_value)
    if MAX_CONSTRAINT_VIOLATION < violation < math.inf:
        raise DefinitionError(INVALID_DISTRIBUTION_MESSAGE)
