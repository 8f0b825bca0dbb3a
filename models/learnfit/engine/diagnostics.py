"""Per-trial expressions that check a model at given parameter values."""

from collections.abc import Iterable

from learnfit.language import graph
from learnfit.language.graph import Node, build_select
from learnfit.language.program import Program

# The outputs of a diagnostics kernel that are summed over trials. The others are maximised.
SUMMED_DIAGNOSTICS = ("log_likelihood", "chance", "observations")


def build_diagnostics(program: Program) -> dict[str, Node]:
    """Return these values of one trial:

    - `observations`: the number of scored responses.
    - `chance`: their log-likelihood under random responding.
    - `constraint_violation`: the result of `build_constraint_violation`.
    - `magnitude`: the largest absolute value that a rule stored.
    - `outside`: the largest distance of such a value from the range of its state.
    """
    observations, checks = program.observations, program.range_checks
    return {
        "observations": graph.sum_nodes(step.scored for step in observations),
        "chance": graph.sum_nodes(
            build_select(step.scored, step.distribution.build_chance_log_likelihood(), 0)
            for step in observations
        ),
        "constraint_violation": build_constraint_violation(program),
        "magnitude": _build_maximum(
            build_select(check.condition, graph.build_abs(check.value), 0) for check in checks
        ),
        "outside": _build_maximum(
            build_select(check.condition, _build_range_excess(check.value, *check.range), 0)
            for check in checks
            if check.range
        ),
    }


def build_constraint_violation(program: Program) -> Node:
    """Return how far the arguments of any scored distribution are outside their valid range."""
    return _build_maximum(
        build_select(step.scored, step.distribution.build_constraint_violation(), 0)
        for step in program.observations
    )


def build_nan_argument_test(program: Program) -> Node:
    """Return the condition that an executed `observe` statement has a NaN argument."""
    tests = [
        graph.build_and(step.reached, graph.apply_op("isnan", graph.sum_nodes(step.distribution.arguments)))
        for step in program.observations
    ]
    return graph.reduce_nodes(graph.build_or, tests)


def _build_range_excess(value: Node, low: float, high: float) -> Node:
    return graph.build_max(low - value, value - high)


def _build_maximum(values: Iterable[Node]) -> Node:
    """Return the maximum of `values` and 0."""
    return graph.reduce_nodes(graph.build_max, [*values, graph.ZERO])
