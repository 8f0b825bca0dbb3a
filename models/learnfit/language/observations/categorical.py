"""Distributions over a fixed set of options."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, Self

from learnfit.language import graph
from learnfit.language.arrays import Array, select_by_index
from learnfit.language.expansions import attach_derivative, expand_softmax
from learnfit.language.graph import Node, apply_op, build_select
from learnfit.language.likelihood_terms import ConditionalTerm, Direction, LikelihoodTerm, Lowering
from learnfit.language.observations.base import ColumnKind, ObservationDistribution

# A smaller probability is evaluated on the log scale, since a product of such factors could underflow.
MIN_LINEAR_PROBABILITY = 1e-100


@dataclass(frozen=True, eq=False)
class Categorical(ObservationDistribution):
    """A probability for each option."""

    column_kind: ClassVar[ColumnKind] = "option"
    first_level: ClassVar[int] = 1

    probabilities: tuple[Node, ...]

    @classmethod
    def from_arguments(cls, probability: Array) -> Self:
        return cls(tuple(map(graph.to_number, probability.flat)))

    @property
    def arguments(self) -> tuple[Node, ...]:
        return self.probabilities

    def select_probability(self, value: Node) -> Node:
        """Return the probability of the option `value`."""
        return select_by_index(self.probabilities, value + (1 - self.first_level))

    def build_likelihood_term(self, value: Node, lower_node: Lowering) -> LikelihoodTerm | ConditionalTerm:
        probability = self.select_probability(value)
        if probability.op == "softmax":
            return _build_softmax_term(probability, lower_node)
        lowered = lower_node(probability)
        linear_term = LikelihoodTerm(graph.ZERO, lowered, [_build_log_direction(lowered)])
        floor = probability.args[1] if probability.op == "add" else graph.ZERO
        if floor.op == "const" and floor.value >= MIN_LINEAR_PROBABILITY:
            return linear_term
        mantissa, exponent = _split_exponent(probability, lower_node)
        return ConditionalTerm(
            apply_op("lt", lowered, MIN_LINEAR_PROBABILITY),
            LikelihoodTerm(exponent + apply_op("log", mantissa), graph.ONE, [_build_log_direction(mantissa)]),
            linear_term,
        )

    def build_sample(self, noise: Node) -> Node:
        *thresholds, total = accumulate(self.probabilities)
        exceeded_count = graph.sum_nodes(apply_op("le", threshold, noise * total) for threshold in thresholds)
        return build_select(apply_op("isnan", noise * total), math.nan, exceeded_count + self.first_level)

    def build_predictions(self, column: str, value: Node) -> dict[str, Node]:
        levels = enumerate(self.probabilities, self.first_level)
        predictions = {f"p_{column}_{level}": probability for level, probability in levels}
        return predictions | {f"p_{column}": self.select_probability(value)}

    def build_chance_log_likelihood(self) -> Node:
        """Return the log-likelihood of a uniform choice among the options that a softmax has on offer."""
        option_count, masked_logit = len(self.probabilities), graph.make_constant(-math.inf)
        for node in graph.walk_nodes(self.probabilities[:1]):
            has_mask = any(arg.op == "select" and masked_logit in arg.args for arg in node.args)
            if node.op == "softmax" and len(node.args) == 1 + option_count and has_mask:
                offered_count = graph.sum_nodes(apply_op("lt", -math.inf, logit) for logit in node.args[1:])
                return -apply_op("log", offered_count)
        return graph.make_constant(-math.log(option_count))

    def build_constraint_violation(self) -> Node:
        smallest = graph.reduce_nodes(graph.build_min, self.probabilities)
        return graph.build_max(graph.build_abs(graph.sum_nodes(self.probabilities) - 1), -smallest)


@dataclass(frozen=True, eq=False)
class Bernoulli(Categorical):
    """A response of 1 with the given probability, and otherwise 0."""

    column_kind = "flag"
    first_level = 0

    @classmethod
    def from_arguments(cls, probability: Array) -> Self:
        success_probability = graph.to_number(probability.require_scalar("The probability"))
        return cls((1 - success_probability, success_probability))


def _build_softmax_term(probability: Node, lower_node: Lowering) -> LikelihoodTerm:
    softmax = expand_softmax(*map(lower_node, probability.args))
    if len(softmax.partials) > 1:
        direction = Direction(
            attach_derivative(softmax.shifted_logit, softmax.partials), graph.ONE, graph.ONE
        )
    else:
        difference, derivative = softmax.partials[0]
        # The Fisher information if the more probable option was chosen, and otherwise the squared score.
        direction = Direction(difference, derivative, graph.build_abs(derivative) * softmax.factor)
    return LikelihoodTerm(softmax.shifted_logit, softmax.factor, [direction])


def _build_log_direction(factor: Node) -> Direction:
    """Return the direction of log(`factor`), without evaluating the logarithm."""
    return Direction(attach_derivative(factor, [(factor, 1 / factor)]), graph.ONE, graph.ONE)


def _split_exponent(probability: Node, lower_node: Lowering) -> tuple[Node, Node]:
    """Return `probability` as (mantissa, exponent), where mantissa × exp(exponent) cannot underflow.

    The mantissa carries the derivatives.
    """

    def split_node(node: Node, operands: list[tuple[Node, Node]]) -> tuple[Node, Node]:
        if node.op == "softmax":
            softmax = expand_softmax(*map(lower_node, node.args))
            partials = [(logit, softmax.factor * derivative) for logit, derivative in softmax.partials]
            return attach_derivative(softmax.factor, partials), attach_derivative(softmax.shifted_logit)
        if node.op == "exp":
            exponent = lower_node(node.args[0])
            return attach_derivative(graph.ONE, [(exponent, graph.ONE)]), attach_derivative(exponent)
        if node.is_boolean or all(exponent is graph.ZERO for _, exponent in operands):
            return lower_node(node), graph.ZERO
        if node.op == "select":
            condition = lower_node(node.args[0])
            mantissas, exponents = zip(*operands[1:], strict=True)
            return build_select(condition, *mantissas), build_select(condition, *exponents)
        if node.op in ("mul", "div"):
            (left, left_exponent), (right, right_exponent) = operands
            if node.op == "mul":
                return left * right, left_exponent + right_exponent
            return left / right, left_exponent - right_exponent
        if node.op in ("add", "sub"):
            max_exponent = graph.build_max(
                *(
                    build_select(apply_op("eq", mantissa, 0), -1e300, exponent)
                    for mantissa, exponent in operands
                )
            )
            # A zero weight may multiply an enormous ratio. Capping the exponent keeps its derivative finite.
            rescaled = [
                mantissa * apply_op("exp", graph.build_min(exponent - max_exponent, 200))
                for mantissa, exponent in operands
            ]
            return graph.rebuild_node(node, rescaled), max_exponent
        return lower_node(node), graph.ZERO

    return graph.fold_graph(probability, {}, split_node)
