"""The interface of an observation distribution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from learnfit.language import graph
from learnfit.language.graph import Node
from learnfit.language.likelihood_terms import ConditionalTerm, LikelihoodTerm, Lowering

type ColumnKind = Literal["option", "flag", "number"]


class TrialStatistic(NamedTuple):
    """A function of a numeric response, whose mean, learning curve and change are summarised and checked."""

    name: str
    # Maps an array of responses to an array of the same shape, with NaN where the response is missing.
    transform: Callable[[np.ndarray], np.ndarray]
    # The limits of its values. None means that they are those of the response column.
    range: tuple[float, float] | None = None


class ObservationDistribution(ABC):
    """The distribution of one response on one trial. Its arguments are expressions of the model."""

    # The kind of column that it can describe.
    column_kind: ClassVar[ColumnKind]
    # The statistics of a number column. Option and flag columns have those of choice sequences.
    trial_statistics: ClassVar[tuple[TrialStatistic, ...]] = ()

    @classmethod
    @abstractmethod
    def from_arguments(cls, *args: Any, **kwargs: Any) -> Self:
        """Create the distribution from one `Array` for each argument in the equations.

        The parameter names of this method are the keywords that users write.
        """

    @property
    @abstractmethod
    def arguments(self) -> tuple[Node, ...]:
        """The expressions on which the distribution depends."""

    @property
    def censoring_limits(self) -> tuple[float, float] | None:
        """The two values at which a continuous distribution has a point mass, if it is censored."""
        return None

    @abstractmethod
    def build_likelihood_term(self, value: Node, lower_node: Lowering) -> LikelihoodTerm | ConditionalTerm:
        """Return the log density of `value`. `value` and every argument must pass through `lower_node`."""

    @abstractmethod
    def build_sample(self, noise: Node) -> Node:
        """Return a random response as a function of `noise`, one variate from `transform_noise`."""

    def transform_noise(self, uniforms: np.ndarray) -> np.ndarray:
        """Convert standard uniform variates to the noise that `build_sample` takes."""
        return uniforms

    @abstractmethod
    def build_predictions(self, column: str, value: Node) -> dict[str, Node]:
        """Return the columns that the table `latents` has for the response `column`, observed as `value`."""

    def build_chance_log_likelihood(self) -> Node:
        """Return the log-likelihood of a random response, or NaN if the distribution has no chance level."""
        return graph.make_constant(math.nan)

    @abstractmethod
    def build_constraint_violation(self) -> Node:
        """Return how far the arguments are outside their valid range, which is about 0 if they are valid."""
