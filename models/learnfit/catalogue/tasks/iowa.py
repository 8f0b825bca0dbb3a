"""The Iowa gambling task."""

from typing import Literal

import numpy as np

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.base import TaskSettings, TrialCount

# The gain on every card of decks A to D.
GAINS = np.array([100.0, 100, 50, 50])
# The loss on each of 20 cards of each deck. The expected net of ten cards is −250 for A and B, and 250 for
# C and D.
LOSSES = np.array(
    [
        [150, 200, 250, 300, 350] * 2 + [0] * 10,
        [1250] * 2 + [0] * 18,
        [25, 75] * 2 + [50] * 6 + [0] * 10,
        [250] * 2 + [0] * 18,
    ],
    float,
)


class Iowa(TaskSettings):
    """Four decks with the original amounts. Cards are sampled with replacement, not dealt in order."""

    name: Literal["iowa"] = "iowa"
    trials: TrialCount = 100

    def build_experiment(self) -> Experiment:
        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            deck_count, card_count = LOSSES.shape
            card_indices = rng.integers(card_count, size=(self.trials, deck_count))
            losses = LOSSES[range(deck_count), card_indices]
            return {"gains": np.tile(GAINS, (self.trials, 1)), "losses": losses}

        return Experiment(sample_design, self.trials)
