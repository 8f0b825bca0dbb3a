"""The probabilistic selection task."""

from itertools import combinations
from typing import Literal

import numpy as np
from pydantic import Field

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.base import Probability, TaskSettings, TrialCount, sample_bernoulli

TRAINING_PAIRS = np.array([[1, 2], [3, 4], [5, 6]])
TEST_PAIRS = np.array(list(combinations(range(1, 7), 2)))


class Selection(TaskSettings):
    """Three pairs of stimuli in random order and on random sides, then an optional test of all pairs."""

    name: Literal["selection"] = "selection"
    trials: TrialCount = 360
    """The number of trials with feedback, divided evenly between the pairs 12, 34 and 56."""
    reward_probabilities: list[Probability] = Field(
        [0.8, 0.2, 0.7, 0.3, 0.6, 0.4], min_length=6, max_length=6
    )
    """Each stimulus's reward probability."""
    test_repeats: int = Field(0, ge=0, le=1000)
    """How often each of the 15 possible pairs is shown afterwards, without feedback."""

    def build_experiment(self) -> Experiment:
        test_trial_count = self.test_repeats * len(TEST_PAIRS)
        phases = ((TRAINING_PAIRS, self.trials), (TEST_PAIRS, test_trial_count))

        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            stimuli = np.concatenate(
                [pairs[rng.permutation(trial_count) % len(pairs)] for pairs, trial_count in phases]
            )
            # The second axis is indexed like `choice`: 0 is the right stimulus and 1 the left.
            stimuli = rng.permuted(stimuli, axis=1)
            probabilities = np.take(self.reward_probabilities, stimuli - 1)
            payoff = sample_bernoulli(rng, probabilities)
            payoff[self.trials :] = np.nan
            is_tie = probabilities[:, 0] == probabilities[:, 1]
            return {
                # Two digits: the left stimulus, then the right.
                "type": stimuli @ [1, 10],
                "correct_action": np.where(is_tie, np.nan, probabilities.argmax(axis=1)),
                "payoff": payoff,
            }

        return Experiment(sample_design, self.trials + test_trial_count)
