"""Ratings of a reward probability that drifts."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.base import (
    Probability,
    ProbabilityBounds,
    TaskSettings,
    TrialCount,
    sample_bernoulli,
    sample_flag_column,
    sample_random_walk,
    validate_start_probabilities,
)


class Rating(TaskSettings):
    """The task of LaFollette et al. (2025): see an outcome, then rate how likely a reward is."""

    name: Literal["rating"] = "rating"
    trials: TrialCount = 100
    """The total number of trials, including attention checks."""
    reward_probability: Probability | None = None
    """The initial reward probability; by default random within `bounds`."""
    drift: float = Field(0.1, ge=0, le=1)
    """The SD of the reward probability's random walk."""
    bounds: ProbabilityBounds = (0.1, 0.9)
    """The limits at which the walk reflects."""
    report_noise: float | None = Field(None, ge=0, le=1)
    """The SD of noise on each rating, which does not carry forward. It sets `sigma`, and may be 0."""
    state_noise: float = Field(0, ge=0, le=1)
    """The SD of noise added to the learner's value on each trial, which carries forward."""
    attention_checks: int = Field(0, ge=0)
    """The number of trials, chosen at random, that have an outcome but no rating."""

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        if self.attention_checks >= self.trials:
            raise ValueError(
                f"`attention_checks` ({self.attention_checks}) must be fewer than `trials` ({self.trials}), "
                "which includes them."
            )
        if self.reward_probability is not None:
            start = np.array(self.reward_probability)
            validate_start_probabilities(start, self.drift, self.bounds, complementary=False)
        return self

    def build_experiment(self) -> Experiment:
        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            start = rng.uniform(*self.bounds) if self.reward_probability is None else self.reward_probability
            probabilities = sample_random_walk(rng, np.array(start), self.trials, self.drift, self.bounds)
            design = {"reward_probability": probabilities, "reward": sample_bernoulli(rng, probabilities)}
            if self.attention_checks:
                design["attention_check"] = sample_flag_column(rng, self.trials, self.attention_checks)
            if self.state_noise:
                design["state_noise"] = rng.normal(0, self.state_noise, self.trials)
            return design

        fixed_parameters = {} if self.report_noise is None else {"sigma": self.report_noise}
        return Experiment(sample_design, self.trials, fixed_parameters=fixed_parameters)
