"""Bandits with several arms whose payoffs drift."""

from typing import Literal

import numpy as np
from pydantic import Field

# scipy.signal is slow to import, and only `Restless` uses it.
lazy from scipy.signal import lfilter

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.base import (
    ProbabilityBounds,
    TaskSettings,
    TrialCount,
    sample_bernoulli,
    sample_random_walk,
)
from learnfit_schemas.layout import MAX_OPTIONS


class Multiarm(TaskSettings):
    """Each arm has a gain probability and a loss probability, all of which drift independently."""

    name: Literal["multiarm"] = "multiarm"
    trials: TrialCount = 200
    arms: int = Field(4, ge=2, le=MAX_OPTIONS)
    drift: float = Field(0.05, ge=0, le=1)
    """The SD of each probability's random walk."""
    bounds: ProbabilityBounds = (0, 0.6)
    """The probabilities start at random within these limits, and reflect at them."""

    def build_experiment(self) -> Experiment:
        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            start = rng.uniform(*self.bounds, (2, self.arms))
            probabilities = sample_random_walk(rng, start, self.trials, self.drift, self.bounds)
            outcomes = sample_bernoulli(rng, probabilities)
            return {"gains": outcomes[:, 0], "losses": outcomes[:, 1]}

        return Experiment(sample_design, self.trials, levels={"choice": self.arms})


class Restless(TaskSettings):
    """Arms pay 1 to 100 points, around means that follow a random walk which decays towards 50."""

    name: Literal["restless"] = "restless"
    trials: TrialCount = 300
    arms: int = Field(4, ge=2, le=MAX_OPTIONS)
    drift: float = Field(2.8, ge=0, le=100)
    """The SD of each mean's step, in points."""
    persistence: float = Field(0.9836, ge=0, lt=1)
    """The proportion of its distance from 50 that a mean keeps on each trial."""
    noise: float = Field(4, ge=0, le=100)
    """The SD of a payoff around its mean."""

    def build_experiment(self) -> Experiment:
        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            innovations = rng.normal(0, self.drift, (self.trials, self.arms))
            # The means are an AR(1) process, which starts in its stationary distribution.
            innovations[0] /= np.sqrt(1 - self.persistence**2)
            means = 50 + lfilter([1], [1, -self.persistence], innovations, axis=0)
            return {"payoff": rng.normal(means, self.noise).round().clip(1, 100)}

        return Experiment(sample_design, self.trials, levels={"choice": self.arms})
