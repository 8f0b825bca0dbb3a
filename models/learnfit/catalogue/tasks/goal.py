"""The goal task of Molinaro & Collins: blocks in conditions, with reward-collection times."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Discriminator, Field, Tag, model_validator

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.stimulus_response import MAX_BLOCKS, SetSize, StimulusResponseBase
from learnfit_schemas.errors import format_unknown_name_message
from learnfit_schemas.options import Name, Options

PRESETS: dict[str, list[str | list[str]]] = {
    "experiment_1": ["Points", "Goals 1", "Goals 2", "Points", "Goals 3", "Goals 4"],
    "experiment_2": ["Points", "Compressible", "Incompressible"] * 2,
    "experiment_3": ["Points", "Goals"] * 3,
    "experiment_4": ["Points", "Goals"] * 3,
    "experiment_5": ["Points", ["Goals 75%", "Goals 50%", "Goals 25%"]] * 3,
    "experiment_6": ["Points", ["Pure", "Baseline", "Conflicting"]] * 3,
}


def _get_block_tag(value: Any) -> str:
    return "<several>" if isinstance(value, list | tuple) else "<one>"


BlockConditions = Annotated[
    Annotated[Name, Tag("<one>")]
    | Annotated[list[Name], Field(min_length=1, max_length=100), Tag("<several>")],
    Discriminator(_get_block_tag),
]


class CollectionTime(Options):
    """Log-normal times to collect a reward, in seconds."""

    median: float = Field(0.6, gt=0, le=1000)
    """The median over conditions."""
    spread: float = Field(0.4, ge=0, le=5)
    """The offsets of the conditions' log medians are evenly spaced from −spread to +spread, in the order in
    which the blocks first name the conditions."""
    medians: dict[Name, Annotated[float, Field(gt=0, le=1000)]] = Field({}, max_length=1000)
    """Medians by condition name, which override `median` and `spread`."""
    participant_sd: float = Field(0.1, ge=0, le=5)
    """The SD between participants of the log median in each condition."""
    trial_sd: float = Field(0.2, ge=0, le=5)
    """The SD of log times from trial to trial."""

    def compute_log_medians(self, conditions: list[str]) -> np.ndarray:
        """Return the log of the median time in each of `conditions`."""
        spread = self.spread if len(conditions) > 1 else 0
        defaults = self.median * np.exp(np.linspace(-1, 1, len(conditions)) * spread)
        return np.log([self.medians.get(name, defaults[index]) for index, name in enumerate(conditions)])


class Goal(StimulusResponseBase):
    """Stimulus-response learning in which blocks, or the stimuli within them, belong to conditions."""

    parent_task: ClassVar[str] = "stimulus_response"

    name: Literal["goal"] = "goal"
    blocks: list[BlockConditions] | None = Field(None, min_length=1, max_length=MAX_BLOCKS)
    """Each block's condition, or a list of conditions between which its stimuli are divided evenly."""
    preset: str | None = None
    """The blocks of one of the paper's experiments, `experiment_1` (the default) to `experiment_6`."""
    set_size: SetSize = 6
    """The number of stimuli in each block."""
    shuffle_blocks: bool | None = None
    """Whether the order of blocks is random for each participant; by default, only for a preset."""
    collection_time: CollectionTime = CollectionTime()
    """The distribution of the `collection_time` column."""

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        if self.preset is not None and self.preset not in PRESETS:
            raise ValueError(format_unknown_name_message("preset", self.preset, PRESETS))
        if self.preset and self.blocks:
            raise ValueError("Give `blocks` or a `preset`, not both.")
        blocks = self._list_blocks()
        self.validate_trial_count([self.set_size] * len(blocks))
        for block in blocks:
            if self.set_size % len(block):
                raise ValueError(
                    f"`set_size` is {self.set_size}, which cannot be divided evenly between a block's "
                    f"{len(block)} conditions."
                )
        conditions = self._list_conditions()
        for name in self.collection_time.medians:
            if name not in conditions:
                raise ValueError(format_unknown_name_message("condition", name, conditions))
        return self

    def _list_blocks(self) -> list[list[str]]:
        """Return the conditions of each block, from `blocks` or else from the preset."""
        blocks = self.blocks or PRESETS[self.preset or "experiment_1"]
        return [[block] if isinstance(block, str) else block for block in blocks]

    def _list_conditions(self) -> list[str]:
        """Return the distinct conditions, in order of first occurrence."""
        return list(dict.fromkeys(name for block in self._list_blocks() for name in block))

    def build_experiment(self) -> Experiment:
        blocks = self._list_blocks()
        conditions = self._list_conditions()
        shuffle_blocks = self.shuffle_blocks
        if shuffle_blocks is None:
            shuffle_blocks = not self.blocks
        experiment = self.build_block_experiment([self.set_size] * len(blocks), shuffle_blocks)
        item_condition_indices = np.concatenate(
            [
                np.repeat([conditions.index(name) for name in block], self.set_size // len(block))
                for block in blocks
            ]
        )
        log_medians = self.collection_time.compute_log_medians(conditions)

        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            design = experiment.sample_design(rng, agent_index)
            condition_indices = item_condition_indices[design.pop("item")]
            participant_noise = self.collection_time.participant_sd * rng.standard_normal(len(conditions))
            trial_noise = self.collection_time.trial_sd * rng.standard_normal(experiment.trial_count)
            seconds = np.exp((log_medians + participant_noise)[condition_indices] + trial_noise)
            return design | {"condition": condition_indices + 1, "collection_time": seconds}

        def build_display_columns(design: DesignArrays) -> dict[str, Any]:
            return {"condition": pd.array(conditions, dtype="str").take(design["condition"] - 1)}

        return replace(experiment, sample_design=sample_design, build_display_columns=build_display_columns)
