"""The two-step task and its variants with stakes."""

from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.base import (
    Probability,
    ProbabilityBounds,
    TaskSettings,
    TrialCount,
    sample_bernoulli,
    sample_random_walk,
    sample_reward_probabilities,
    validate_start_probabilities,
)

LOW_STAKE = 1
HIGH_STAKE = 5
# The lowest and highest payoff of the deterministic task.
POINT_BOUNDS = (0, 9)

ProbabilityPair = tuple[Probability, Probability]


class _TwoStepBase(TaskSettings):
    """The settings and the sampler of the two-step tasks with stochastic transitions."""

    trials: TrialCount = 200
    """The number of trials."""
    common: float = Field(0.7, gt=0.5, le=1)
    """The probability that first choice k leads to state k. Agents know it."""
    reward_probabilities: tuple[ProbabilityPair, ProbabilityPair] | None = None
    """The initial reward probabilities of each state's two options; by default random within `bounds`."""
    drift: float = Field(0.025, ge=0, le=1)
    """The SD of each probability's random walk."""
    bounds: ProbabilityBounds = (0.25, 0.75)
    """The limits at which the walks reflect."""
    complementary: bool = False
    """Whether the two probabilities of a state always sum to 1."""

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        if self.reward_probabilities:
            start = np.array(self.reward_probabilities)
            validate_start_probabilities(start, self.drift, self.bounds, self.complementary)
        return self

    def build_experiment(self) -> Experiment:
        fixed_start = np.array(self.reward_probabilities)

        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            start = fixed_start if self.reward_probabilities else rng.uniform(*self.bounds, (2, 2))
            probabilities = sample_reward_probabilities(
                rng, start, self.trials, self.drift, self.bounds, self.complementary
            )
            return {
                "rare": (rng.random(self.trials) >= self.common).astype(float),
                "payoff": sample_bernoulli(rng, probabilities),
            }

        return Experiment(sample_design, self.trials, common_transitions=self.common)


class TwoStep(_TwoStepBase):
    """A first choice leads, commonly or rarely, to one of two states, where a second choice may pay."""

    name: Literal["two_step"] = "two_step"


class TwoStepStakes(_TwoStepBase):
    """Experiment 2 of Kool, Gershman & Cushman (2017): the two-step task with low and high stakes."""

    parent_task: ClassVar[str] = "two_step"

    name: Literal["two_step_stakes"] = "two_step_stakes"
    high_stakes: Probability = 0.5
    """The probability that a trial's stake is 5 rather than 1."""

    def build_experiment(self) -> Experiment:
        experiment = super().build_experiment()

        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            design = experiment.sample_design(rng, agent_index)
            return design | _sample_stakes_and_sides(rng, self.trials, self.high_stakes)

        return replace(experiment, sample_design=sample_design)


class TwoStepDeterministic(TaskSettings):
    """Experiment 1 of Kool, Gershman & Cushman (2017): fixed transitions to planets that pay 0 to 9."""

    name: Literal["two_step_deterministic"] = "two_step_deterministic"
    trials: TrialCount = 200
    """The number of trials."""
    drift: float = Field(2, ge=0, le=9)
    """The SD of the random walk of each planet's points."""
    high_stakes: Probability = 0.5
    """The probability that a trial's stake is 5 rather than 1."""

    def build_experiment(self) -> Experiment:
        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            start = rng.uniform(*POINT_BOUNDS, 2)
            points = np.rint(sample_random_walk(rng, start, self.trials, self.drift, POINT_BOUNDS))
            design = {"state1": _sample_one_or_two(rng, self.trials), "payoff": points}
            return design | _sample_stakes_and_sides(rng, self.trials, self.high_stakes)

        return Experiment(sample_design, self.trials)


def _sample_stakes_and_sides(
    rng: np.random.Generator, trial_count: int, high_stake_probability: float
) -> DesignArrays:
    return {
        "stake": np.where(rng.random(trial_count) < high_stake_probability, HIGH_STAKE, LOW_STAKE),
        "left_option": _sample_one_or_two(rng, trial_count),
    }


def _sample_one_or_two(rng: np.random.Generator, trial_count: int) -> np.ndarray:
    return np.where(rng.random(trial_count) < 0.5, 2, 1)
