"""Tasks in which the correct key for each stimulus is learned, with new stimuli in each block."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.base import (
    MAX_TRIALS,
    Probability,
    TaskSettings,
    sample_bernoulli,
    sample_order_within_groups,
)
from learnfit_schemas.layout import MAX_OPTIONS

MAX_BLOCKS = 200
SetSize = Annotated[int, Field(ge=1, le=100)]


class StimulusResponseBase(TaskSettings):
    """The settings and the sampler that the `stimulus_response` and `goal` tasks share."""

    repeats: int = Field(12, ge=1, le=1000)
    """How often each stimulus is shown. All of a block's stimuli are shown once before any is repeated."""
    keys: int = Field(3, ge=2, le=MAX_OPTIONS)
    """The number of keys. Each block's stimuli are divided between them as evenly as possible."""
    reliability: Probability = 1
    """The probability that the correct key is rewarded, and that an incorrect key is not."""

    def validate_trial_count(self, set_sizes: Sequence[int]) -> None:
        """Raise `ValueError` if blocks of `set_sizes` stimuli have more than `MAX_TRIALS` trials."""
        item_count = sum(set_sizes)
        trial_count = item_count * self.repeats
        if trial_count > MAX_TRIALS:
            raise ValueError(
                f"{item_count:,} stimuli × {self.repeats:,} `repeats` make {trial_count:,} trials, and the "
                f"limit is {MAX_TRIALS:,}."
            )

    def build_block_experiment(self, set_sizes: Sequence[int], shuffle_blocks: bool) -> Experiment:
        """Return an experiment with one block for each number of stimuli in `set_sizes`.

        An item is one stimulus of one block. The designs have an extra array `item`, which the caller must
        remove: each trial's item index, counted from 0 across the blocks in the order of `set_sizes`.
        """
        block_count = len(set_sizes)
        item_count = sum(set_sizes)
        item_blocks = np.repeat(np.arange(block_count), set_sizes)
        item_set_sizes = np.array(set_sizes)[item_blocks]
        item_indices_in_block = np.arange(item_count) - np.searchsorted(item_blocks, item_blocks)
        # These two arrays have one row per trial, before the trials are shuffled.
        unshuffled_items = np.repeat(np.arange(item_count), self.repeats)
        iteration_indices = np.tile(np.arange(self.repeats), item_count)
        # Indexed by [correct key, pressed key].
        reward_probabilities = np.where(np.eye(self.keys), self.reliability, 1 - self.reliability)

        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            block_positions = rng.permutation(block_count) if shuffle_blocks else np.arange(block_count)
            block_indices = block_positions[item_blocks][unshuffled_items]
            order = sample_order_within_groups(rng, block_indices * self.repeats + iteration_indices)
            items = unshuffled_items[order]
            # Keys are assigned cyclically from a random first key, so consecutive items have different keys.
            first_keys = (rng.random(block_count) * self.keys).astype(int)
            correct_keys = ((item_indices_in_block + first_keys[item_blocks]) % self.keys)[items]
            item_stimuli = item_indices_in_block[sample_order_within_groups(rng, item_blocks)]
            probabilities = reward_probabilities.take(correct_keys, axis=0)
            return {
                "item": items,
                "block": block_indices[order] + 1,
                "set_size": item_set_sizes[items],
                "stimulus": item_stimuli[items] + 1,
                "iteration": iteration_indices[order] + 1,
                "correct_action": correct_keys + 1,
                "payoff": probabilities if self.reliability == 1 else sample_bernoulli(rng, probabilities),
            }

        return Experiment(
            sample_design, item_count * self.repeats, levels={"choice": self.keys}, reset=("block",)
        )


class StimulusResponse(StimulusResponseBase):
    """Blocks that may differ in their number of stimuli, as in Collins & Frank (2018)."""

    name: Literal["stimulus_response"] = "stimulus_response"
    set_sizes: list[SetSize] = Field([2, 3, 4, 5, 6] * 2, min_length=1, max_length=MAX_BLOCKS)
    """The number of stimuli in each block."""
    shuffle_blocks: bool = False
    """Whether the order of blocks is random for each participant."""

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        self.validate_trial_count(self.set_sizes)
        return self

    def build_experiment(self) -> Experiment:
        experiment = self.build_block_experiment(self.set_sizes, self.shuffle_blocks)

        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            design = experiment.sample_design(rng, agent_index)
            del design["item"]
            return design

        return replace(experiment, sample_design=sample_design)
