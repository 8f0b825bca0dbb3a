"""Conversion of agents' sampled designs to `Trials` that have no responses yet."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.data.ordering.order import flag_changes
from learnfit.data.trials import Trials
from learnfit.data.two_step.transition_rate import TRANSITION_RATE_NAME, estimate_common_probability
from learnfit.data.values.coding import count_levels
from learnfit.language.program import RESET_INPUT
from learnfit_schemas.definitions import Task
from learnfit_schemas.layout import Layout

# Design arrays whose names start with this, such as `RESET_INPUT`, do not become columns.
_INTERNAL_PREFIX = ":"


def count_design_rows(design: DesignArrays) -> int:
    return len(next(iter(design.values())))


def build_design_trials(
    task: Task,
    layout: Layout,
    experiment: Experiment,
    designs: Sequence[DesignArrays],
    participants: list[str],
) -> tuple[Trials, DesignArrays]:
    """Concatenate `designs`, which has one design for each of `participants`.

    Returns trials that have only the input columns, and the design entries that `task` declares.
    """
    arrays = {name: np.concatenate([design[name] for design in designs]) for name in designs[0]}
    row_counts = [count_design_rows(design) for design in designs]
    offsets = np.r_[0, np.cumsum(row_counts)]
    participant_indices = np.repeat(np.arange(len(participants)), row_counts)
    row_count = len(participant_indices)

    design_entries = {name: arrays[name] for name in task.design if name in arrays}
    input_columns = {
        name: array
        for name, array in arrays.items()
        if array.ndim == 1 and name not in design_entries and not name.startswith(_INTERNAL_PREFIX)
    }
    key_columns: dict[str, Any] = {
        "participant": pd.array(participants, dtype="str").take(participant_indices),
        "trial": np.arange(1, row_count + 1) - offsets[participant_indices],
    }
    display_columns = dict(experiment.build_display_columns(arrays))
    reading = {}
    if (probability := _find_unusual_transition_probability(layout, experiment)) is not None:
        # The column carries the probability to any later fit, also through a saved file.
        reading[TRANSITION_RATE_NAME] = probability
        display_columns[TRANSITION_RATE_NAME] = np.full(row_count, probability)
    values = {name: input_columns[name].astype(float) for name in layout.columns if name in input_columns}
    label_values = {name: values[name] for name in values if layout.columns[name].kind == "label"}
    trials = Trials(
        frame=pd.DataFrame(key_columns | input_columns | display_columns, copy=False),
        values=values,
        level_counts=_count_column_levels(layout, experiment, label_values),
        participants=participants,
        offsets=offsets,
        reset=_flag_resets(experiment, arrays, participant_indices),
        skipped=np.zeros(row_count, bool),
        reading=reading,
        stated_labels=frozenset(label_values.keys() & experiment.levels.keys()),
    )
    return trials, design_entries


def _find_unusual_transition_probability(layout: Layout, experiment: Experiment) -> float | None:
    """Return the probability of the common transition, or None if it is the usual one of `layout`."""
    if not (layout.transitions and (usual_probability := layout.transitions.common_probability)):
        return None
    probability = experiment.common_transitions
    if probability is None and experiment.design_table:
        values = experiment.design_table.values
        if "rare_probability" in values:
            probability = round(1 - float(values["rare_probability"].mean()), 4)
        elif "rare" in values:
            common_count = int((values["rare"] == 0).sum())
            probability = estimate_common_probability(common_count, len(values["rare"]), usual_probability)
    return probability if probability and probability > 0.5 and probability != usual_probability else None


def _flag_resets(experiment: Experiment, arrays: DesignArrays, participant_indices: np.ndarray) -> np.ndarray:
    """Return whether the model's state is reset on each row."""
    reset = flag_changes(participant_indices)
    if RESET_INPUT in arrays:
        # The resets of a design table were computed when it was read.
        reset |= arrays[RESET_INPUT]
    else:
        for name in experiment.reset:
            reset |= flag_changes(arrays[name])
    return reset


def _count_column_levels(
    layout: Layout, experiment: Experiment, label_values: Mapping[str, np.ndarray]
) -> dict[str, int]:
    """Return the number of levels of each option and label column. `experiment.levels` takes precedence."""
    counts = {name: column.levels for name, column in layout.columns.items() if column.levels}
    counts |= {name: int(np.nanmax(values, initial=1)) for name, values in label_values.items()}
    counts |= {name: count_levels(levels) for name, levels in experiment.levels.items() if name in counts}
    return counts
