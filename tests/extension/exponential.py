"""An observation distribution that learnfit does not have, written as a contributor would add it."""

from dataclasses import dataclass

import numpy as np

from learnfit.language import graph
from learnfit.language.graph import Node, apply_op
from learnfit.language.likelihood_terms import LikelihoodTerm
from learnfit.language.observations.base import ObservationDistribution, TrialStatistic


@dataclass(frozen=True, eq=False)
class Exponential(ObservationDistribution):
    column_kind = "number"
    trial_statistics = (
        TrialStatistic("latency", np.asarray),
        TrialStatistic(
            "fast_response", lambda latency: np.where(np.isnan(latency), np.nan, latency < 0.1), (0, 1)
        ),
    )

    rate: Node

    @classmethod
    def from_arguments(cls, rate):
        return cls(graph.to_number(rate.require_scalar("The rate")))

    @property
    def arguments(self):
        return (self.rate,)

    def build_likelihood_term(self, value, lower_node):
        return LikelihoodTerm.from_log_density(lower_node(apply_op("log", self.rate) - self.rate * value))

    def build_sample(self, noise):
        return noise / self.rate

    @staticmethod
    def transform_noise(uniforms):
        return -np.log1p(-uniforms)

    def build_predictions(self, column, value):
        return {f"{column}_mean": 1 / self.rate}

    def build_constraint_violation(self):
        return graph.build_max(-self.rate, 0)
