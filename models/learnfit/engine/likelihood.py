"""The contribution of an observation to the log-likelihood, its gradient and its curvature.

A likelihood kernel returns these as consecutive sums: the log-likelihood, the gradient, and the lower
triangle of the curvature in row-major order.
"""

from collections import defaultdict
from functools import cache

import numpy as np

from learnfit.engine.differentiation import ForwardDifferentiator
from learnfit.engine.instructions import AddToSum, Branch, Instruction, MultiplyLikelihood
from learnfit.language import graph
from learnfit.language.graph import Node, apply_op, build_select
from learnfit.language.likelihood_terms import ConditionalTerm, LikelihoodTerm


def count_sums(free_count: int) -> int:
    """Return the number of sums of a likelihood kernel with `free_count` free parameters."""
    return 1 + free_count + free_count * (free_count + 1) // 2


def _get_curvature_index(row: int, column: int, free_count: int) -> int:
    """Return the index of the sum that holds curvature[`row`, `column`], where `column` ≤ `row`."""
    return 1 + free_count + row * (row + 1) // 2 + column


@cache
def _build_curvature_indices(free_count: int) -> np.ndarray:
    """Return the index of the sum that holds each element of the symmetric curvature matrix."""
    indices = np.empty((free_count, free_count), dtype=np.intp)
    for row in range(free_count):
        for column in range(row + 1):
            indices[row, column] = indices[column, row] = _get_curvature_index(row, column, free_count)
    return indices


def unpack_sums(sums: np.ndarray, free_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split the last axis of `sums` into the log-likelihood, the gradient and the full curvature matrix."""
    return sums[..., 0], sums[..., 1 : 1 + free_count], sums[..., _build_curvature_indices(free_count)]


def build_log_likelihood(term: LikelihoodTerm | ConditionalTerm) -> Node:
    """Return the value of `term` as a single node, for a kernel that records it on each trial."""
    if isinstance(term, ConditionalTerm):
        if_true, if_false = build_log_likelihood(term.if_true), build_log_likelihood(term.if_false)
        return build_select(term.condition, if_true, if_false)
    return term.addend + apply_op("log", term.factor)


def build_sum_updates(
    term: LikelihoodTerm | ConditionalTerm, differentiator: ForwardDifferentiator
) -> list[Instruction]:
    """Return the instructions that add `term` and its derivatives to the sums."""
    if isinstance(term, ConditionalTerm):
        if_true = build_sum_updates(term.if_true, differentiator)
        if_false = build_sum_updates(term.if_false, differentiator)
        return [Branch(term.condition, if_true, if_false)]
    free_indices = differentiator.free_indices
    increments: dict[int, Node] = defaultdict(lambda: graph.ZERO, {0: term.addend})
    for direction in term.directions:
        tangents = {
            free_indices.index(parameter_index): tangent
            for parameter_index, tangent in differentiator.compute_tangents(direction.quantity).items()
        }
        for row, row_tangent in tangents.items():
            increments[1 + row] += direction.derivative * row_tangent
            for column, column_tangent in tangents.items():
                if column <= row:
                    sum_index = _get_curvature_index(row, column, len(free_indices))
                    increments[sum_index] += direction.curvature * row_tangent * column_tangent
    instructions: list[Instruction] = [
        AddToSum(sum_index, increment)
        for sum_index, increment in increments.items()
        if increment is not graph.ZERO
    ]
    if term.factor is not graph.ONE:
        instructions.append(MultiplyLikelihood(term.factor))
    return instructions
