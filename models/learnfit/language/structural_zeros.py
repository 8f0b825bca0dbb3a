"""Conditions, which depend on the data alone, under which an expression is constant at any parameters."""

import math

from learnfit.language import graph
from learnfit.language.graph import Node, apply_op, build_and, build_not, build_or, build_select


def build_zero_test(root: Node) -> Node:
    """Return a sufficient condition for `root` to be 0, such as that a mask which multiplies it is 0."""

    def visit_node(node: Node, tests: list[Node]) -> Node:
        if not node.is_varying:
            return build_not(node)
        match node.op:
            case "mul":
                return build_or(*tests)
            case "add" | "sub":
                return build_and(*tests)
            case "div":
                return tests[0]
            case "select":
                return _select_test(node.args[0], *tests[1:])
            case "softmax" if node.args[0].op == "const":
                return _build_mask_test(node.args[int(node.args[0].value)])
        return graph.FALSE

    return graph.fold_graph(root, {}, visit_node)


def build_identity_test(value: Node, reference: Node) -> Node:
    """Return a sufficient condition for `value` to equal `reference`, as for `Q + mask * step` and `Q`."""

    def visit_node(node: Node, tests: list[Node]) -> Node:
        if node is reference:
            return graph.TRUE
        if node.op == "select":
            return _select_test(node.args[0], *tests[1:])
        if node.op not in ("add", "sub", "mul") or all(test is graph.FALSE for test in tests):
            return graph.FALSE
        left, right = node.args
        build_neutral_test = _build_one_test if node.op == "mul" else build_zero_test
        is_left = build_and(tests[0], build_neutral_test(right))
        return (
            is_left if node.op == "sub" else build_or(is_left, build_and(tests[1], build_neutral_test(left)))
        )

    return graph.fold_graph(value, {}, visit_node)


def _build_one_test(factor: Node) -> Node:
    if not factor.is_varying:
        return apply_op("eq", factor, 1)
    is_complement = factor.op == "sub" and factor.args[0] is graph.ONE
    return build_zero_test(factor.args[1]) if is_complement else graph.FALSE


def _select_test(condition: Node, if_true: Node, if_false: Node) -> Node:
    return (
        build_and(if_true, if_false) if condition.is_varying else build_select(condition, if_true, if_false)
    )


def _build_mask_test(logit: Node) -> Node:
    """Return the condition that `softmax(values, offered)` has replaced `logit` by −∞."""
    masked_logit = graph.make_constant(-math.inf)
    if logit.op != "select":
        return graph.TRUE if logit is masked_logit else graph.FALSE
    tests = (graph.TRUE if branch is masked_logit else graph.FALSE for branch in logit.args[1:])
    return _select_test(logit.args[0], *tests)
