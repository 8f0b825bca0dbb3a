"""The mixture of a numeric response's distribution with uniformly distributed outliers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from learnfit.language import graph
from learnfit.language.expansions import attach_derivative
from learnfit.language.functions import ROUNDING_OFFSET
from learnfit.language.graph import Node, apply_op, build_select
from learnfit.language.likelihood_terms import ConditionalTerm, Direction, LikelihoodTerm, Lowering
from learnfit.language.observations.base import ObservationDistribution

# The least share of outliers in the likelihood, which keeps its derivative finite at a share of 0.
MIN_SHARE = 1e-40
# The fractional part of a continuous variate times this is a uniform variate, independent in practice.
NOISE_SCALE = 2.0**20


@dataclass(frozen=True, eq=False)
class WithOutliers(ObservationDistribution):
    """`base`, except that a `share` of the responses is uniform from `low` to `high`."""

    column_kind = "number"

    base: ObservationDistribution
    share: Node
    low: float
    high: float

    @classmethod
    def from_arguments(cls, *args: Any) -> Self:
        return cls(*args)

    @property
    def arguments(self) -> tuple[Node, ...]:
        return *self.base.arguments, self.share

    @property
    def censoring_limits(self) -> tuple[float, float] | None:
        return self.base.censoring_limits

    def build_likelihood_term(self, value: Node, lower_node: Lowering) -> LikelihoodTerm | ConditionalTerm:
        term = self.base.build_likelihood_term(value, lower_node)
        return _mix_term(term, lower_node(self.share), self._build_outlier_density(lower_node(value)))

    def _build_outlier_density(self, value: Node) -> Node:
        """Return the uniform density, or at a censoring limit the uniform probability beyond it."""
        width = self.high - self.low
        if self.censoring_limits is None:
            is_inside = graph.build_and(apply_op("le", self.low, value), apply_op("le", value, self.high))
            return build_select(is_inside, 1 / width, 0)
        lower_limit, upper_limit = self.censoring_limits
        return build_select(
            apply_op("le", value, lower_limit),
            max(lower_limit - self.low, 0) / width,
            build_select(
                apply_op("le", upper_limit, value), max(self.high - upper_limit, 0) / width, 1 / width
            ),
        )

    def build_sample(self, noise: Node) -> Node:
        scaled = noise * NOISE_SCALE
        uniform = scaled - ((scaled + ROUNDING_OFFSET) - ROUNDING_OFFSET) + 0.5
        outlier = self.low + (self.high - self.low) * (uniform / self.share)
        if self.censoring_limits:
            outlier = graph.build_clip(outlier, *self.censoring_limits)
        return build_select(apply_op("lt", uniform, self.share), outlier, self.base.build_sample(noise))

    def transform_noise(self, uniforms: np.ndarray) -> np.ndarray:
        return self.base.transform_noise(uniforms)

    def build_predictions(self, column: str, value: Node) -> dict[str, Node]:
        return self.base.build_predictions(column, value)

    def build_constraint_violation(self) -> Node:
        return graph.build_max(
            self.base.build_constraint_violation(), graph.build_abs(self.share - 0.5) - 0.5
        )


def _mix_term(
    term: LikelihoodTerm | ConditionalTerm, share: Node, outlier_density: Node
) -> LikelihoodTerm | ConditionalTerm:
    """Return the log of (1 − `share`) × exp(`term`) + `share` × `outlier_density`."""
    if isinstance(term, ConditionalTerm):
        branches = (_mix_term(branch, share, outlier_density) for branch in (term.if_true, term.if_false))
        return ConditionalTerm(term.condition, *branches)
    # Where no outlier can fall, the base density stays on the log scale so that it cannot underflow.
    log_scale = build_select(apply_op("eq", outlier_density, 0), term.addend, 0)
    base_density = attach_derivative(term.factor * apply_op("exp", term.addend - log_scale))
    weighted_base = (1 - share + MIN_SHARE) * base_density
    density = weighted_base + (share + MIN_SHARE) * outlier_density
    inverse_density = 1 / density
    responsibility = weighted_base * inverse_density
    share_derivative = (outlier_density - base_density) * inverse_density
    directions = [
        Direction(quantity, responsibility * derivative, responsibility * curvature)
        for quantity, derivative, curvature in term.directions
    ]
    directions.append(Direction(share, share_derivative, share_derivative * share_derivative))
    return LikelihoodTerm(log_scale, density, directions)
