"""Softmax and the normal log CDF as elementary operations, with numerically stable derivatives."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from learnfit.language import graph
from learnfit.language.arrays import select_by_index
from learnfit.language.graph import Node, apply_op, build_select

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
ERFC_POLYNOMIAL_DEGREE = 22


def attach_derivative(value: Node, partials: Iterable[tuple[Node, Node]] = ()) -> Node:
    """Return `value` with a custom derivative. `partials` has pairs (input, partial derivative)."""
    return graph.make_node("custom_derivative", value, *(node for pair in partials for node in pair))


class SoftmaxExpansion(NamedTuple):
    """One option's probability, as exp(`shifted_logit`) × `factor`."""

    probability: Node
    # The option's logit minus the largest logit.
    shifted_logit: Node
    # The largest probability, which is between 1 / options and 1.
    factor: Node
    # Pairs (input, derivative of the log probability with respect to that input).
    partials: list[tuple[Node, Node]]


def expand_softmax(option: Node, *logits: Node) -> SoftmaxExpansion:
    """Expand the probability of `option`, counted from 1, under softmax(`logits`)."""
    if len(logits) == 2:
        return _expand_binary_softmax(option, logits[1] - logits[0])
    max_logit = graph.reduce_nodes(graph.build_max, logits)
    weights = [apply_op("exp", logit - max_logit) for logit in logits]
    factor = 1 / graph.sum_nodes(weights)
    partials = [
        (logit, graph.to_number(apply_op("eq", option, k)) - weight * factor)
        for k, (logit, weight) in enumerate(zip(logits, weights, strict=True), 1)
    ]
    return SoftmaxExpansion(
        probability=select_by_index(weights, option, max_depth=0) * factor,
        shifted_logit=select_by_index(logits, option, max_depth=0) - max_logit,
        factor=factor,
        partials=partials,
    )


def _expand_binary_softmax(option: Node, difference: Node) -> SoftmaxExpansion:
    """Expand a two-option softmax with one exponential. `difference` is logit 2 minus logit 1."""
    sign = 2 * option - 3
    log_odds = sign * difference
    min_odds = apply_op("exp", -graph.build_abs(difference))
    max_probability = 1 / (1 + min_odds)
    min_probability = min_odds * max_probability
    is_less_probable = apply_op("lt", log_odds, 0)
    complement = build_select(is_less_probable, max_probability, min_probability)
    return SoftmaxExpansion(
        probability=build_select(is_less_probable, min_probability, max_probability),
        shifted_logit=build_select(is_less_probable, log_odds, 0),
        factor=max_probability,
        partials=[(difference, sign * complement)],
    )


@cache
def _fit_erfc_polynomial() -> list[float]:
    """Return the coefficients of P, where erfc(z) = t exp(P(2t − 1) − z²) and t = 2 / (2 + z), for z ≥ 0."""

    def compute_exact_value(y: Any) -> Any:
        t = (y + 1) / 2
        return np.log(erfcx(2 / t - 2) / t)

    return list(chebyshev.cheb2poly(chebyshev.chebinterpolate(compute_exact_value, ERFC_POLYNOMIAL_DEGREE)))


def expand_normal_log_cdf(x: Node) -> Node:
    """Return the logarithm of the standard normal CDF at `x`, accurate far into the tail."""
    t = 2 / (2 + graph.build_abs(x) * math.sqrt(0.5))
    polynomial = graph.ZERO
    for coefficient in reversed(_fit_erfc_polynomial()):
        polynomial = polynomial * (2 * t - 1) + coefficient
    log_scaled_tail = apply_op("log", 0.5 * t) + polynomial
    log_gaussian = -0.5 * x * x
    log_tail = log_scaled_tail + log_gaussian
    is_negative = apply_op("lt", x, 0)
    log_cdf = build_select(is_negative, log_tail, apply_op("log", 1 - apply_op("exp", log_tail)))
    log_derivative = build_select(is_negative, -log_scaled_tail, log_gaussian - log_cdf) - LOG_ROOT_2PI
    return attach_derivative(log_cdf, [(x, apply_op("exp", log_derivative))])
