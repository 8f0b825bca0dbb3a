"""The base class of task settings, and the field types and samplers that tasks share."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import numpy as np
from pydantic import AfterValidator, Field

from learnfit.catalogue.experiment import Experiment
from learnfit_schemas.options import Options

MAX_TRIALS = 100_000


def _validate_bounds_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise ValueError(f"`bounds` must be [low, high], with low below high, but is {list(bounds)}.")
    return bounds


TrialCount = Annotated[int, Field(ge=1, le=MAX_TRIALS)]
Probability = Annotated[float, Field(ge=0, le=1)]
ProbabilityBounds = Annotated[tuple[Probability, Probability], AfterValidator(_validate_bounds_order)]


class TaskSettings(Options):
    """The settings of one catalogue task. The fields of a subclass are spec fields."""

    # The catalogue task that this one is a variant of. Models of that task can be simulated on this one.
    parent_task: ClassVar[str] = ""

    name: str

    @abstractmethod
    def build_experiment(self) -> Experiment:
        """Return the task's design sampler, with the arrays that all agents share precomputed.

        The order of the sampler's calls on its random generator determines seeded results.
        """


def sample_random_walk(
    rng: np.random.Generator, start: np.ndarray, step_count: int, sd: float, bounds: tuple[float, float]
) -> np.ndarray:
    """Sample Gaussian random walks that reflect at `bounds`, with shape [step_count, *start.shape].

    The first row is `start`. If `sd` is 0, every row is, and `rng` is not used.
    """
    if not sd:
        return np.repeat(start[None], step_count, axis=0)
    low, high = bounds
    period = 2 * (high - low)
    increments = rng.standard_normal((step_count, *start.shape)) * (sd / period)
    increments[0] = (start - low) / period
    # Folding an unbounded walk into the bounds has the same distribution as reflecting each step.
    unbounded = increments.cumsum(axis=0)
    folded: np.ndarray = low + period * np.abs(unbounded - np.rint(unbounded))
    return folded


def sample_reward_probabilities(
    rng: np.random.Generator,
    start: np.ndarray,
    step_count: int,
    sd: float,
    bounds: tuple[float, float],
    complementary: bool,
) -> np.ndarray:
    """Sample random walks from `start` [option sets, options], with shape [step_count, *start.shape].

    If `complementary`, each set has two options, and the second's probability is 1 minus the first's.
    """
    if not complementary:
        return sample_random_walk(rng, start, step_count, sd, bounds)
    first_option = sample_random_walk(rng, start[:, :1], step_count, sd, bounds)
    return np.concatenate([first_option, 1 - first_option], axis=2)


def validate_start_probabilities(
    start: np.ndarray, drift: float, bounds: tuple[float, float], complementary: bool
) -> None:
    """Raise `ValueError` if `sample_reward_probabilities` cannot begin at `start`."""
    if drift and (start.min() < bounds[0] or start.max() > bounds[1]):
        raise ValueError(f"Drifting `reward_probabilities` must start within `bounds`, {list(bounds)}.")
    if complementary and not np.allclose(start.sum(axis=-1), 1):
        raise ValueError("Complementary `reward_probabilities` must sum to 1.")


def sample_bernoulli(rng: np.random.Generator, probability: np.ndarray) -> np.ndarray:
    """Return an array shaped like `probability`, whose elements are 1.0 with that probability, else 0.0."""
    return (rng.random(probability.shape) < probability).astype(float)


def sample_flag_column(rng: np.random.Generator, row_count: int, flagged_count: int) -> np.ndarray:
    """Return `row_count` integers, of which `flagged_count` at random indices are 1 and the others 0."""
    return (rng.permutation(row_count) < flagged_count).astype(int)


def sample_order_within_groups(rng: np.random.Generator, group_indices: np.ndarray) -> np.ndarray:
    """Return the row indices that sort the integers `group_indices`, with ties in random order."""
    return np.argsort(group_indices + rng.random(len(group_indices)))
