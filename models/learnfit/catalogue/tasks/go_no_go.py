"""The go/no-go task that crosses action with valence."""

from typing import Literal

import numpy as np

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.base import Probability, TaskSettings, TrialCount, sample_bernoulli

# Both are indexed by cue. A response is 1 for go and 0 for no-go. The better outcome is the worse plus 1.
CORRECT_RESPONSES = np.array([1, 0, 1, 0])
WORSE_OUTCOMES = np.array([0, 0, -1, -1])


class GoNoGo(TaskSettings):
    """Four cues in random order: go to win, no-go to win, go to avoid a loss, and no-go to avoid one."""

    name: Literal["go_no_go"] = "go_no_go"
    trials: TrialCount = 240
    """The total number of trials, divided evenly between the cues."""
    validity: Probability = 0.8
    """The probability that the correct response gives the better outcome, and the incorrect one the worse."""

    def build_experiment(self) -> Experiment:
        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            cue_indices = rng.permutation(self.trials) % len(CORRECT_RESPONSES)
            is_correct = CORRECT_RESPONSES[cue_indices, None] == [0, 1]
            probabilities = np.where(is_correct, self.validity, 1 - self.validity)
            return {
                "cue": cue_indices + 1,
                "correct_action": CORRECT_RESPONSES[cue_indices],
                "payoff": WORSE_OUTCOMES[cue_indices, None] + sample_bernoulli(rng, probabilities),
            }

        return Experiment(sample_design, self.trials)
