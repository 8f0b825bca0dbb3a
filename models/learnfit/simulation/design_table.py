"""Conversion of a user's design table to an `Experiment`. The table is read by the same rules as data."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.base import sample_bernoulli
from learnfit.data.names import KEY_COLUMN_ALIASES, lookup_column, normalise_name
from learnfit.data.prepare import prepare
from learnfit.data.read import RawTable
from learnfit.data.trials import Trials
from learnfit.data.values.coding import count_levels
from learnfit.language.consequence_analysis import analyse_consequences
from learnfit.language.program import RESET_INPUT
from learnfit.modelling.resolve import Model
from learnfit_schemas.data import DataOptions, Levels
from learnfit_schemas.definitions import Task
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import MAX_OPTIONS, Column, Layout

# The design array that holds each trial's row index in the table.
_ROW_INDEX = ":row"
_PROBABILITY_SUFFIX = "_probability"
# The number of expected columns that an error message lists.
_MAX_LISTED_COLUMNS = 4


@dataclass(frozen=True)
class _EntryColumns:
    """The table's columns for one design entry."""

    # One name for each element of the entry, in row-major order.
    names: list[str]
    shape: list[int]
    # Whether the columns hold the probability that the element is 1, instead of its value.
    holds_probabilities: bool


def read_design_table(raw_table: RawTable, options: DataOptions, model: Model, layout: Layout) -> Experiment:
    """Validate `raw_table` as a design for `model`, and return the experiment that samples from it.

    The table has the task's input columns and, for a design entry such as `payoff`, the columns `payoff_1`,
    `payoff_2`, ... (`payoff_1_1`, ... with two axes). With `payoff_probability_1`, ... instead, each agent's
    entry is a Bernoulli draw.

    Without a participant column, all agents share the table. With one, each participant's rows are a
    schedule, and agent i follows schedule i modulo the number of schedules.
    """
    header = {normalise_name(name) for name in (*raw_table.frame.columns, *options.columns)}
    simulated_names = {*model.responses, *analyse_consequences(model.task).consequences}
    entries, levels = _find_entry_columns(model.task, header, options.levels)
    entry_columns = _define_entry_columns(model.task, entries)
    columns = _define_input_columns(layout, simulated_names, header) | entry_columns

    table_levels = {
        name: value for name, value in levels.items() if name in columns or name not in simulated_names
    }
    options = options.model_copy(update={"levels": table_levels})
    has_participants = _has_participants(raw_table, options)
    if not has_participants:
        options = options.model_copy(update={"columns": options.columns | {"participant": None}})
    table = prepare(raw_table, Layout.model_construct(columns=columns, reset=layout.reset), options)
    _validate_forced_responses(table, layout)
    _validate_probabilities(table, entries)

    arrays = {name: values for name, values in table.values.items() if name not in entry_columns}
    arrays |= {name: _stack_entry_columns(table, entry) for name, entry in entries.items()}
    arrays |= {RESET_INPUT: table.reset, _ROW_INDEX: np.arange(len(table.reset))}
    display_frame = table.frame.drop(columns=[*simulated_names, *entry_columns], errors="ignore")
    # Input options and flags keep the table's values, so that level names such as `alpha[left]` do too.
    codings = _find_unusual_codings(table, layout, display_frame.columns)
    display_frame = display_frame.assign(**{name: table.get_column(name) for name in codings})
    if has_participants:
        display_frame = display_frame.rename(columns={"participant": "schedule"})
    else:
        display_frame = display_frame.drop(columns="participant")

    def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
        schedule_index = agent_index % len(table.participants)
        rows = slice(table.offsets[schedule_index], table.offsets[schedule_index + 1])
        design = {name: array[rows] for name, array in arrays.items()}
        for name, entry in entries.items():
            if entry.holds_probabilities:
                design[name] = sample_bernoulli(rng, design[name])
        return design

    def build_display_columns(design: DesignArrays) -> dict[str, Any]:
        return {name: column.array.take(design[_ROW_INDEX]) for name, column in display_frame.items()}

    return Experiment(
        sample_design,
        trial_count=int(np.diff(table.offsets).max()),
        levels=_convert_to_simulated_levels(levels, layout) | codings,
        # The first reset column is always `participant`.
        reset=tuple(table.reading["reset"][1:]),
        build_display_columns=build_display_columns,
        common_transitions=options.common_transitions,
        design_table=table,
    )


def _find_entry_columns(
    task: Task, header: set[str], specified_levels: Mapping[str, Levels]
) -> tuple[dict[str, _EntryColumns], dict[str, Levels]]:
    """Match the task's design entries to the normalised column names in `header`.

    Returns the columns of each entry that is present, and `specified_levels` plus the levels that those
    columns imply: `payoff_1` to `payoff_4` declare four options.
    """
    entries = {}
    levels = dict(specified_levels)
    for name, entry in task.design.items():
        probability_stem = name + _PROBABILITY_SUFFIX
        holds_probabilities = _count_numbered_columns(header, probability_stem) > 0
        if holds_probabilities and _count_numbered_columns(header, name):
            raise InputError(
                f"The table has columns for both {name} and {probability_stem}. Keep one of the two."
            )
        stem = probability_stem if holds_probabilities else name
        column_count = _count_numbered_columns(header, stem)
        if not column_count and entry.default is not None:
            continue

        axis_columns = {axis: task.columns.get(axis, Column()) for axis in entry.shape}
        if len(entry.shape) == 1 and 1 < column_count <= MAX_OPTIONS and axis_columns[entry.shape[0]].levels:
            levels.setdefault(entry.shape[0], column_count)
        shape = [
            count_levels(levels.get(axis, axis_columns[axis].default_level_count or 1))
            for axis in entry.shape
        ]
        first_levels = [axis_columns[axis].first_level for axis in entry.shape]
        # The shape may be very large. This many names suffice to detect a mismatch and to report it.
        max_name_count = len(header) + _MAX_LISTED_COLUMNS + 1
        expected_names = _list_numbered_names(stem, first_levels, shape, max_name_count)
        if column_count != len(expected_names) or not header.issuperset(map(normalise_name, expected_names)):
            raise InputError(_format_expected_columns_message(name, expected_names, holds_probabilities))
        entries[name] = _EntryColumns(expected_names, shape, holds_probabilities)
    return entries, levels


def split_into_entry_columns(task: Task, name: str, entry: np.ndarray) -> dict[str, np.ndarray]:
    """Return the design entry `name` [rows, *axes] as the columns that a design table would have."""
    first_levels = [task.columns.get(axis, Column()).first_level for axis in task.design[name].shape]
    names = _list_numbered_names(name, first_levels, entry.shape[1:], entry[0].size)
    return dict(zip(names, entry.reshape(len(entry), -1).T.astype(float), strict=True))


def _count_numbered_columns(header: set[str], stem: str) -> int:
    """Count the names in `header` that consist of `stem` and zero or more digits."""
    pattern = re.compile(rf"{re.escape(normalise_name(stem))}\d*")
    return sum(1 for name in header if pattern.fullmatch(name))


def _list_numbered_names(
    stem: str, first_levels: Sequence[int], shape: Sequence[int], max_count: int
) -> list[str]:
    """Return up to `max_count` names such as `payoff_1_2`, for the elements of `shape` in row-major order."""
    level_ranges = [range(first, first + size) for first, size in zip(first_levels, shape, strict=True)]
    return ["_".join([stem, *map(str, element)]) for element in islice(product(*level_ranges), max_count)]


def _format_expected_columns_message(
    entry_name: str, expected_names: Sequence[str], holds_probabilities: bool
) -> str:
    message = f"The design table needs exactly the columns {', '.join(expected_names[:_MAX_LISTED_COLUMNS])}"
    if len(expected_names) > _MAX_LISTED_COLUMNS:
        message += " and so on"
    if not holds_probabilities:
        message += f", or the same with {entry_name}{_PROBABILITY_SUFFIX} in place of {entry_name}"
    return f"{message}."


def _define_entry_columns(task: Task, entries: Mapping[str, _EntryColumns]) -> dict[str, Column]:
    """Define the columns of `entries`. A payoff's columns are recoded jointly, like its outcome column."""
    payoffs = analyse_consequences(task).payoffs
    columns = {}
    for name, entry in entries.items():
        if name in payoffs and not entry.holds_probabilities:
            outcome_column = task.columns[payoffs[name].column]
        else:
            outcome_column = Column()
        scale = outcome_column.model_dump(include={"range", "unsigned", "one_of", "usual_size", "about"})
        first_name, *other_names = entry.names
        columns[first_name] = Column(**scale)
        columns |= dict.fromkeys(other_names, Column(**scale, scale_of=first_name))
    return columns


def _define_input_columns(layout: Layout, simulated_names: set[str], header: set[str]) -> dict[str, Column]:
    """Define the columns that do not depend on the agent, and the responses that the table can force."""
    columns = {}
    for name, column in layout.columns.items():
        if name not in simulated_names:
            missing = "refuse" if column.missing == "skip" else column.missing
            columns[name] = column.model_copy(update={"missing": missing})
        elif column.given and header & {normalise_name(alias) for alias in (name, *column.aliases)}:
            columns[name] = column.model_copy(update={"missing": "allow", "optional": True})
    return columns


def _has_participants(raw_table: RawTable, options: DataOptions) -> bool:
    """Return whether the table identifies participants, by a column or by consisting of several files."""
    if "participant" in options.columns:
        return options.columns["participant"] is not None
    aliases = [*KEY_COLUMN_ALIASES["participant"], "id"]
    return len(raw_table.source_files) > 1 or bool(
        lookup_column("participant", raw_table.frame.columns, aliases)
    )


def _validate_forced_responses(table: Trials, layout: Layout) -> None:
    """Raise `InputError` if a response is missing on a trial where its `given` flag is 1."""
    for name, column in layout.columns.items():
        if column.given in table.values:
            lacks_response = (table.values[column.given] == 1) & np.isnan(table.values.get(name, np.nan))
            if lacks_response.any():
                trial = table.frame["trial"].iloc[lacks_response.argmax()]
                raise InputError(f"Trial {trial} is {column.given}, so the table must give its {name}.")


def _validate_probabilities(table: Trials, entries: Mapping[str, _EntryColumns]) -> None:
    probability_names = [
        name for entry in entries.values() if entry.holds_probabilities for name in entry.names
    ]
    for name in probability_names:
        values = table.values[name]
        out_of_range = values[np.abs(values - 0.5) > 0.5]
        if out_of_range.size:
            raise InputError(f"{name} must lie between 0 and 1, but holds {out_of_range[0]:g}.")


def _stack_entry_columns(table: Trials, entry: _EntryColumns) -> np.ndarray:
    """Return the values of one design entry, with shape [rows, *entry.shape]."""
    return np.stack([table.values[name] for name in entry.names], axis=1).reshape(-1, *entry.shape)


def _find_unusual_codings(table: Trials, layout: Layout, names: Iterable[str]) -> dict[str, Levels]:
    """Return the coding of each option or flag among `names` that `table` has recoded."""
    codings: dict[str, Levels] = {}
    for name in names:
        column = layout.columns.get(name)
        if column is None or column.kind == "number" or not (coding := table.get_level_names(name)):
            continue
        if coding != [str(column.first_level + index) for index in range(len(coding))]:
            codings[name] = [*coding]
    return codings


def _convert_to_simulated_levels(levels: Mapping[str, Levels], layout: Layout) -> dict[str, Levels]:
    """Return the levels of the simulated trials, in which options count from 1 and labels are unchanged."""
    simulated_levels: dict[str, Levels] = {}
    for name, column_levels in levels.items():
        if name not in layout.columns:
            continue
        if layout.columns[name].kind == "option":
            simulated_levels[name] = count_levels(column_levels)
        elif layout.columns[name].kind == "label":
            simulated_levels[name] = column_levels
    return simulated_levels
