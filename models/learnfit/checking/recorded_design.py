"""Design entries that the data record in columns of their own, such as `payoff_1` and `payoff_2`.

The columns are used only if the task's consequences, evaluated on them at the participants' responses, give
the recorded outcomes. That also determines how the columns number the options, and their scale.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnfit.behaviour.behaviour_data import BehaviourData
from learnfit.catalogue.experiment import DesignArrays
from learnfit.data.names import normalise_name
from learnfit.data.trials import Trials
from learnfit.language import graph
from learnfit.language.columns import Columns, get_design_input_name
from learnfit.language.expressions import OperationCounter
from learnfit.language.program import TIME_INPUT
from learnfit.modelling.bind import BoundModel

# The fraction of outcomes that may differ from the schedule, as logging errors do.
MAX_DISAGREEMENT = 0.01
# If the options not taken hold one value on this many trials, the columns are taken to be padded outcomes.
MIN_PADDED_TRIALS = 20


class RecordedEntries(NamedTuple):
    """The result of a search for design entries. `design` is empty if the data have none that can be used."""

    design: DesignArrays
    # The columns of the data that have the names of the entries, whether or not they can be used.
    column_names: list[str]


def find_recorded_entries(
    bound_model: BoundModel,
    data: BehaviourData,
    consequence: str,
    entry_names: Sequence[str],
    known_design: DesignArrays,
) -> RecordedEntries:
    """Return the entries `entry_names`, if they and `known_design` reproduce the column `consequence`.

    On a trial whose outcome is missing although the entries give one, they are NaN.
    """
    trials, outcomes = bound_model.trials, data.values[consequence]
    frame_names = {normalise_name(name): name for name in trials.frame.columns}
    is_observed = ~np.isnan(outcomes) & ~data.skipped
    found_names: list[str] = []
    for keys in _iter_column_keys(bound_model, data, consequence, entry_names):
        if not all(key in frame_names for entry_keys in keys.values() for key in entry_keys):
            continue
        column_names = [frame_names[key] for entry_keys in keys.values() for key in entry_keys]
        found_names = found_names or column_names
        file_design = {
            name: np.column_stack([_parse_numbers(trials.frame[frame_names[key]]) for key in entry_keys])
            for name, entry_keys in keys.items()
        }
        for slope, intercept in dict.fromkeys([(1.0, 0.0), _find_recoding(trials, consequence)]):
            design = {name: slope * cells + intercept for name, cells in file_design.items()}
            replayed = replay_consequence(bound_model, consequence, known_design | design)
            agrees = np.isclose(replayed, outcomes, rtol=1e-6, atol=1e-6)[is_observed]
            if (
                agrees.any()
                and agrees.mean() >= 1 - MAX_DISAGREEMENT
                and all(_is_complete(cells[is_observed], outcomes[is_observed]) for cells in design.values())
            ):
                is_hidden = (np.isnan(outcomes) & ~np.isnan(replayed))[:, None]
                masked_design = {name: np.where(is_hidden, np.nan, cells) for name, cells in design.items()}
                return RecordedEntries(masked_design, column_names)
    return RecordedEntries({}, found_names)


def replay_consequence(bound_model: BoundModel, consequence: str, design: DesignArrays) -> np.ndarray:
    """Return the column `consequence` as the task derives it from `design` and the recorded responses."""
    trials = bound_model.trials
    shape = replace(bound_model.shape, design_entries=frozenset(design))
    root = Columns(bound_model.model.task, shape, (), OperationCounter()).get_value(consequence)
    inputs = trials.values | {
        get_design_input_name(name, cell_index): column
        for name, entry in design.items()
        for cell_index, column in enumerate(entry.reshape(len(entry), -1).T)
    }
    inputs[TIME_INPUT] = pd.Series(trials.reset).groupby(np.cumsum(trials.reset)).cumcount().to_numpy() + 1

    def get_leaf_value(node: graph.Node) -> Any:
        if node.op == "simulated":
            return graph.evaluate_node(node.args[0], get_leaf_value)
        return inputs[node.value.name]

    return np.broadcast_to(graph.evaluate_node(root, get_leaf_value), trials.reset.shape)


def _iter_column_keys(
    bound_model: BoundModel, data: BehaviourData, consequence: str, entry_names: Sequence[str]
) -> Iterator[dict[str, list[str]]]:
    """Yield each set of normalised column names that may hold the entries `entry_names`."""
    shapes = {name: bound_model.model.task.design[name].shape for name in entry_names}
    stems_by_entry = [{name: name for name in entry_names}]
    if len(entry_names) == 1 and shapes[entry_names[0]]:
        # A schedule may be named after the outcome, as in `reward_1` and `reward_2`.
        stems = [consequence, bound_model.trials.source_columns.get(consequence, consequence)]
        stems += ["payoff"] if consequence == data.roles.outcome else []
        stems_by_entry += [{entry_names[0]: stem} for stem in dict.fromkeys(stems) if stem not in entry_names]
    namings = list(_iter_level_namings(bound_model, data, entry_names))
    for entry_stems, level_names in product(stems_by_entry, namings):
        yield {name: _list_column_keys(stem, shapes[name], level_names) for name, stem in entry_stems.items()}


def _iter_level_namings(
    bound_model: BoundModel, data: BehaviourData, entry_names: Sequence[str]
) -> Iterator[dict[str, list[str]]]:
    """Yield the ways in which column names may write the levels of the axes of the entries `entry_names`."""
    task, trials = bound_model.model.task, bound_model.trials
    axes = {axis for name in entry_names for axis in task.design[name].shape}
    if not axes.issubset(task.columns):
        return
    indices = {axis: range(data.get_level_count(axis)) for axis in axes}
    model_naming = {axis: [str(data.get_first_level(axis) + k) for k in indices[axis]] for axis in axes}
    namings = [
        {axis: trials.get_level_names(axis) or model_naming[axis] for axis in axes},
        model_naming,
        *({axis: [str(first + k) for k in indices[axis]] for axis in axes} for first in (1, 0)),
    ]
    yield from namings
    if [len(levels) for levels in indices.values()] == [2]:
        # Options that are words, and the levels of a flag, may have been numbered in either order.
        namings.append({axis: ["left", "right"] for axis in axes})
        yield namings[-1]
        yield from ({axis: names[::-1] for axis, names in naming.items()} for naming in namings[1:])


def _list_column_keys(stem: str, axes: Sequence[str], level_names: Mapping[str, list[str]]) -> list[str]:
    """Return the normalised name of the column for each cell of an entry, in row-major order."""
    cells = product(*(level_names[axis] for axis in axes))
    return [normalise_name("_".join([stem, *levels])) for levels in cells]


def _parse_numbers(column: pd.Series) -> np.ndarray:
    numbers: np.ndarray = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _find_recoding(trials: Trials, name: str) -> tuple[float, float]:
    """Return the slope and the intercept that map the file's values of the column `name` to the model's."""
    file_values, values = _parse_numbers(trials.get_column(name)), trials.values[name]
    if np.isnan(file_values).all():
        return 1.0, 0.0
    low, high = np.nanargmin(file_values), np.nanargmax(file_values)
    if low == high:
        return 1.0, 0.0
    slope = (values[high] - values[low]) / (file_values[high] - file_values[low])
    return slope, values[low] - slope * file_values[low]


def _is_complete(cells: np.ndarray, outcomes: np.ndarray) -> bool:
    """Return whether `cells` [rows, cells] also have the options not taken, and not blanks or a filler."""
    if np.isnan(cells).any(axis=1).mean() > MAX_DISAGREEMENT:
        return False
    if cells.shape[1] == 1 or len(cells) < MIN_PADDED_TRIALS or np.ptp(outcomes) == 0:
        return True
    # With padding, a row differs from the filler in the chosen cell alone, unless the outcome equals it.
    values, counts = np.unique(cells, return_counts=True)
    differing_counts = (cells != values[counts.argmax()]).sum(axis=1)
    is_filler_outcome = np.isclose(outcomes, values[counts.argmax()])
    return bool((differing_counts != ~is_filler_outcome).any())
