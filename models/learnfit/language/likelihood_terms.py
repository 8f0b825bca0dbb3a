"""The form in which an observation distribution gives its log density to the compiler.

A logarithm on every trial would cost as much as the rest of a model, so the compiler multiplies factors and
takes the logarithm of the product occasionally. Anything that could underflow is added on the log scale.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

from learnfit.language import graph
from learnfit.language.graph import Node

# Rewrites a model's expression in the elementary operations that the compiler differentiates.
type Lowering = Callable[[Node], Node]


class Direction(NamedTuple):
    """A quantity through which a log-likelihood depends on the parameters."""

    quantity: Node
    # The log-likelihood's derivative with respect to `quantity`.
    derivative: Node
    # A positive approximation to minus its second derivative, such as the Fisher information.
    curvature: Node


class LikelihoodTerm(NamedTuple):
    """A log-likelihood of `addend` + log(`factor`), whose derivatives are the sums over `directions`."""

    addend: Node
    factor: Node
    directions: list[Direction]

    @classmethod
    def from_log_density(cls, log_density: Node) -> Self:
        """Return a term that is differentiated automatically, with the squared score as its curvature."""
        return cls(log_density, graph.ONE, [Direction(log_density, graph.ONE, graph.ONE)])


class ConditionalTerm(NamedTuple):
    """One of two terms, selected by `condition`."""

    condition: Node
    if_true: LikelihoodTerm | ConditionalTerm
    if_false: LikelihoodTerm | ConditionalTerm
