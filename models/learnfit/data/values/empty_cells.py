"""Detecting empty cells that may stand for zero or for "no response" instead of a missing value."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data.cells import (
    EMPTY_MARKERS,
    convert_to_json_value,
    convert_to_numbers,
    flag_blank_cells,
    format_value,
)
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table
from learnfit.data.values.coding import Coding, find_binary_coding
from learnfit_schemas.data import DataOptions
from learnfit_schemas.layout import Column, Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_OUTCOME_NAME = re.compile(r"reward|outcome|feedback|gain|loss|points|payoff|win|shock", re.IGNORECASE)
_CONDITION_NAMES = ("session", "block", "phase", "condition", "trial_type")
_MIN_EMPTY_COUNT = 3
# With fewer filled cells, an outcome can lack zeros by chance.
_MIN_FILLED_COUNT = 5
# The same for one participant, among others whose cells do hold zeros.
_MIN_PARTICIPANT_CELL_COUNT = 8
_MIN_EMPTY_FRACTION = 0.05
# A run of at least this many empty cells is a phase without feedback.
_MIN_PHASE_LENGTH = 10


def check_empty_cells(table: Table, layout: Layout, options: DataOptions) -> ReadingNotes:
    """Raise `InputError` if empty cells seem to have a meaning that `options` do not state."""
    notes = ReadingNotes()
    for name, value in options.empty.items():
        if value is not None:
            notes |= ReadingNotes.from_column(name, empty=format_value(value))
    for name, column in layout.columns.items():
        if name not in table or name in options.empty or not _can_have_meaning(column):
            continue
        is_blank = flag_blank_cells(table[name])
        # Missed trials are usual among options, so it takes more empty cells to suggest another meaning.
        min_count = 2 * _MIN_EMPTY_FRACTION * len(table) if column.kind == "option" else 0
        if np.count_nonzero(is_blank) < max(min_count, _MIN_EMPTY_COUNT) or has_empty_level(name, options):
            continue
        is_answered = _flag_answered_rows(table, layout, options, name)
        is_empty = table.flag_empty_cells(name) & is_answered
        is_filled = ~is_blank & is_answered
        if is_empty.sum() < _MIN_EMPTY_COUNT or not is_filled.any():
            continue
        if column.kind == "number":
            _check_outcome(table, layout, options, name, is_empty, is_filled)
        else:
            _check_response(table, column, options, name, is_empty, is_filled)
    return notes


def name_space_keys(table: Table, layout: Layout) -> tuple[Table, ReadingNotes]:
    """Replace " ", which jsPsych writes for the space bar, by "space" in each response that is a flag.

    Parsing would trim it to an empty cell. Reading a CSV file already has, but there jsPsych writes "null"
    for no response. Among more frequent values a space stays missing, as in SPSS.
    """
    notes = ReadingNotes()
    for name, column in layout.columns.items():
        if column.kind != "flag" or column.missing != "skip" or name not in table:
            continue
        source = table.source_columns[name]
        cells = table.raw.frame[source]
        if cells.dtype.kind != "O" or (~flag_blank_cells(table[name])).mean() > _MIN_EMPTY_FRACTION:
            continue
        is_space = cells.isin([" "])
        if not is_space.any() and cells.isin(["null"]).any():
            is_space = cells.isin([""])
        if is_space.any():
            frame = table.raw.frame.assign(**{source: cells.astype("str").mask(is_space, "space")})
            table = replace(table, raw=replace(table.raw, frame=frame))
            notes |= ReadingNotes.from_assumption(f"Blank text in {source!r} was read as the space bar.")
    return table, notes


def _can_have_meaning(column: Column) -> bool:
    if column.kind == "option":
        return column.levels == 2 and column.missing == "skip"
    return column.kind == "flag" or (column.kind == "number" and column.missing != "refuse")


def has_empty_level(name: str, options: DataOptions) -> bool:
    """Return whether `options.levels` lists "", or a marker such as `None`, as a level of column `name`."""
    levels = options.levels.get(name)
    if not isinstance(levels, list):
        return False
    return any(format_value(level).strip().lower() in EMPTY_MARKERS for level in levels)


def _flag_answered_rows(table: Table, layout: Layout, options: DataOptions, name: str) -> np.ndarray:
    """Return a mask of the rows that no other column than `name` marks as a missed trial or as no trial."""
    is_answered = np.ones(len(table), bool)
    for other, column in layout.columns.items():
        is_required = column.missing != "allow" and column.default is None
        if other != name and other in table and is_required and not has_empty_level(other, options):
            cells = table[other]
            is_answered &= ~(pd.isna(cells) if column.kind == "label" else flag_blank_cells(cells))
    return is_answered


def _list_values(table: Table, name: str, is_selected: np.ndarray) -> Coding:
    codes, levels = table.factorise_column(name)
    return [convert_to_json_value(level) for level in levels[np.flatnonzero(np.bincount(codes[is_selected]))]]


def _describe_pattern(table: Table, name: str, is_empty: np.ndarray, pattern: str) -> str:
    source = table.source_columns[name]
    label = name if source == name else f"{name} (column {source!r})"
    first_origin = table.describe_origin(int(is_empty.argmax()), name)
    return f"{label} is empty on {is_empty.sum():,} trials, first in {first_origin}, and {pattern}."


def _flag_participants_without(
    table: Table, has_value: np.ndarray, is_empty: np.ndarray, is_filled: np.ndarray
) -> np.ndarray:
    """Flag the rows of the participants who have empty cells where the others' cells `has_value`."""
    participant_indices = table.participant_indices
    value_counts, empty_counts, filled_counts = (
        np.bincount(participant_indices[mask], minlength=len(table.participants))
        for mask in (has_value, is_empty, is_filled)
    )
    row_counts = np.maximum(empty_counts + filled_counts, 1)
    has_values = value_counts > 0
    usual_empty_fraction = empty_counts[has_values].sum() / row_counts[has_values].sum()
    is_suspect = ~has_values & (np.minimum(empty_counts, filled_counts) >= _MIN_PARTICIPANT_CELL_COUNT)
    is_suspect &= empty_counts / row_counts > 2 * (usual_empty_fraction + _MIN_EMPTY_FRACTION)
    return np.asarray(is_suspect[participant_indices])


def _check_response(
    table: Table, column: Column, options: DataOptions, name: str, is_empty: np.ndarray, is_filled: np.ndarray
) -> None:
    """Raise `InputError` if the filled cells of a flag or a two-option column all have one value."""
    values = _list_values(table, name, is_filled)
    levels = options.levels.get(name)
    coding = levels if isinstance(levels, list) else None
    if coding is None and column.kind == "flag":
        is_numeric = isinstance(table[name], np.ndarray) and set(values) <= {0, 1}
        coding = [0, 1] if is_numeric else find_binary_coding(table, name)
    pattern = f"is {values[0]!r} on all others"
    if len(values) == 2 and column.kind == "flag" and coding == [0, 1] and column.default is None:
        is_zero = is_filled & (convert_to_numbers(table[name])[0] == 0)
        is_empty = is_empty & _flag_participants_without(table, is_zero, is_empty, is_filled)
        values, pattern = [1], "is never 0 for the participants concerned"
    if len(values) != 1 or not is_empty.any():
        return

    meaning: dict[str, Any] = {"levels": {name: ["", *values]}}
    missing: dict[str, Any] = {"empty": {name: None}, "levels": {name: ["unused", *values]}}
    if coding:
        text = format_value(values[0]).lower()
        others = [level for level in coding if format_value(level).lower() != text]
        if len(others) != 1 or coding.index(others[0]) + column.first_level == column.default:
            return
        meaning, missing = {"empty": {name: convert_to_json_value(others[0])}}, {"empty": {name: None}}
    answers = [Answer("an empty cell is the other value, such as no key press", meaning)]
    if coding or column.default is None:
        answers.append(Answer("the value is missing there", missing))
    raise create_ambiguity_error(_describe_pattern(table, name, is_empty, pattern), *answers, path="empty")


def _check_outcome(
    table: Table, layout: Layout, options: DataOptions, name: str, is_empty: np.ndarray, is_filled: np.ndarray
) -> None:
    """Raise `InputError` if an outcome is never 0, and is empty where no phase or condition explains it."""
    column = layout.columns[name]
    low, high = options.ranges.get(name, (0, 0))
    is_outcome = any(_OUTCOME_NAME.search(alias) for alias in (name, *column.aliases))
    if not is_outcome or name in options.levels or not low <= 0 <= high:
        return
    if is_filled.sum() < _MIN_FILLED_COUNT or (column.one_of and 0 not in column.one_of):
        return
    numbers, is_text = convert_to_numbers(table[name])
    is_zero = is_filled & (numbers == 0)
    pattern = "is never 0"
    if is_zero.any():
        is_suspect = _flag_participants_without(table, is_zero, is_empty, is_filled)
        is_empty, is_filled = is_empty & is_suspect, is_filled & is_suspect
        pattern = "is never 0 for the participants concerned"
    if not is_empty.any():
        return

    values = _list_values(table, name, is_filled)
    zero: float | str = 0
    if is_text.any():
        coding = find_binary_coding(table, name) if column.range and len(values) == 1 else None
        if coding is None:
            return
        zero = coding[coding[0] == str(values[0]).lower()]
        pattern = f"is never {zero!r}"
    # A column of one value says nothing unless its empty cells are the other outcome.
    is_uninformative = len(values) == 1 and not is_zero.any()
    if not is_uninformative and _is_feedback_withheld(table, column, is_empty, is_filled):
        return
    if (column.optional or len(values) > 1) and _is_determined_by_condition(
        table, layout, is_empty, is_filled
    ):
        return
    raise create_ambiguity_error(
        _describe_pattern(table, name, is_empty, pattern),
        Answer(f"an empty cell means {zero!r}", {"empty": {name: zero}}),
        Answer("no outcome was shown or recorded there", {"empty": {name: None}}),
        path="empty",
    )


def _is_feedback_withheld(table: Table, column: Column, is_empty: np.ndarray, is_filled: np.ndarray) -> bool:
    """Return whether the empty cells are rare, form phases, or belong to a scale that has no zeros."""
    if is_empty.sum() < _MIN_EMPTY_FRACTION * (is_empty | is_filled).sum():
        return True
    if column.optional and column.scale_of and column.scale_of in table:
        zero_fraction = (convert_to_numbers(table[column.scale_of])[0] == 0).mean()
        if zero_fraction < _MIN_EMPTY_FRACTION:
            return True
    run_lengths = _measure_runs(is_empty[is_empty | is_filled])
    # Independent empty cells also form long runs when they are frequent, as losses in the Iowa task are.
    chance_length = np.log(0.05) / np.log(is_empty.sum() / (is_empty | is_filled).sum())
    is_phase = run_lengths >= max(_MIN_PHASE_LENGTH, chance_length)
    return bool(run_lengths[is_phase].sum() > 0.9 * run_lengths.sum())


def _measure_runs(mask: np.ndarray) -> np.ndarray:
    """Return the length of each run of true values in `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return np.asarray(edges[1::2] - edges[::2])


def _is_determined_by_condition(
    table: Table, layout: Layout, is_empty: np.ndarray, is_filled: np.ndarray
) -> bool:
    """Return whether each stimulus, block or condition has either only empty cells or only filled ones."""
    label_names = [name for name, column in layout.columns.items() if column.kind == "label"]
    other_names = [name for name in table.source_columns if name.lower() in _CONDITION_NAMES]
    for name in (*label_names, *other_names):
        if name in table:
            codes, levels = table.factorise_column(name)
            keys = table.participant_indices * (len(levels) + 1) + codes
            empty_keys = pd.unique(keys[is_empty])
            is_repeated = is_empty.sum() >= _MIN_EMPTY_COUNT * len(empty_keys)
            if is_repeated and not np.isin(pd.unique(keys[is_filled]), empty_keys).any():
                return True
    return False
