"""The normal distribution, plain and censored."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from learnfit.language import graph
from learnfit.language.arrays import Array
from learnfit.language.expansions import LOG_ROOT_2PI, expand_normal_log_cdf
from learnfit.language.functions import require_constant
from learnfit.language.graph import Node, apply_op, build_select
from learnfit.language.likelihood_terms import ConditionalTerm, Direction, LikelihoodTerm, Lowering
from learnfit.language.observations.base import ObservationDistribution, TrialStatistic
from learnfit_schemas.errors import DefinitionError


@dataclass(frozen=True, eq=False)
class Normal(ObservationDistribution):
    """A normal distribution."""

    column_kind = "number"
    trial_statistics = (TrialStatistic("rating", np.asarray),)

    mean: Node
    sd: Node

    @classmethod
    def from_arguments(cls, mean: Array, sd: Array) -> Self:
        return cls(*_to_location_and_scale(mean, sd))

    @property
    def arguments(self) -> tuple[Node, ...]:
        return self.mean, self.sd

    def build_likelihood_term(self, value: Node, lower_node: Lowering) -> LikelihoodTerm | ConditionalTerm:
        mean, sd = lower_node(self.mean), lower_node(self.sd)
        inverse_sd = 1 / sd
        z = (lower_node(value) - mean) * inverse_sd
        directions = [
            Direction(mean, z * inverse_sd, inverse_sd * inverse_sd),
            Direction(sd, (z * z - 1) * inverse_sd, 2 * inverse_sd * inverse_sd),
        ]
        return LikelihoodTerm(-0.5 * z * z - (apply_op("log", sd) + LOG_ROOT_2PI), graph.ONE, directions)

    def build_sample(self, noise: Node) -> Node:
        return self.mean + self.sd * noise

    def transform_noise(self, uniforms: np.ndarray) -> np.ndarray:
        return np.asarray(ndtri(uniforms))

    def build_predictions(self, column: str, value: Node) -> dict[str, Node]:
        return {f"{column}_mean": self.mean, f"{column}_sd": self.sd}

    def build_constraint_violation(self) -> Node:
        return graph.build_max(-self.sd, 0)


@dataclass(frozen=True, eq=False)
class CensoredNormal(Normal):
    """A normal distribution whose tails below `low` and above `high` are point masses at those limits."""

    low: float
    high: float

    @classmethod
    def from_arguments(cls, mean: Array, sd: Array, low: Array, high: Array) -> Self:  # type: ignore[override]
        limits = require_constant(low, "The lower limit"), require_constant(high, "The upper limit")
        if not limits[0] < limits[1]:
            raise DefinitionError(f"The lower limit must be below the upper limit, but they are {limits}.")
        return cls(*_to_location_and_scale(mean, sd), *limits)

    @property
    def censoring_limits(self) -> tuple[float, float]:
        return self.low, self.high

    def build_likelihood_term(self, value: Node, lower_node: Lowering) -> ConditionalTerm:
        observed, mean = lower_node(value), lower_node(self.mean)
        is_at_low, is_at_high = apply_op("le", observed, self.low), apply_op("le", self.high, observed)
        z = build_select(is_at_low, self.low - mean, mean - self.high) * (1 / lower_node(self.sd))
        log_tail = expand_normal_log_cdf(z)
        # The node's arguments are its value, z, and its derivative with respect to z.
        derivative = log_tail.args[2]
        return ConditionalTerm(
            graph.build_or(is_at_low, is_at_high),
            LikelihoodTerm(log_tail, graph.ONE, [Direction(z, derivative, derivative * (derivative + z))]),
            super().build_likelihood_term(value, lower_node),
        )

    def build_sample(self, noise: Node) -> Node:
        return graph.build_clip(super().build_sample(noise), self.low, self.high)


def _to_location_and_scale(mean: Array, sd: Array) -> tuple[Node, Node]:
    return graph.to_number(mean.require_scalar("The mean")), graph.to_number(sd.require_scalar("The SD"))
