"""Joining the several rows of each trial into one, by a `RowJoining` rule."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from learnfit.data.cells import flag_blank_cells
from learnfit.data.names import PERIOD_COLUMNS
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table, format_value_list
from learnfit.data.where import evaluate_filter
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.layout import Layout
from learnfit_schemas.row_joining import RowJoining

NOT_A_TRIAL = "not a trial"
_JOINED = "joined to its trial"


@dataclass(frozen=True, eq=False)
class RowGroups:
    """The rows of a table, grouped into trials."""

    # The indices of the rows that belong to a trial, with each trial's rows adjacent.
    rows: np.ndarray
    # The trial of each of `rows`, from 0.
    trial_indices: np.ndarray
    # For each column in the rule's `take`, a mask of the table's rows that meet its condition.
    is_taken: Mapping[str, np.ndarray]

    @property
    def trial_count(self) -> int:
        return int(self.trial_indices.max(initial=-1)) + 1

    def find_first_rows(self, is_selected: np.ndarray, defaults: np.ndarray) -> np.ndarray:
        """Return each trial's first row where `is_selected`, or its entry in `defaults` if it has none."""
        positions = np.flatnonzero(is_selected[self.rows])
        positions = positions[np.diff(self.trial_indices[positions], prepend=-1) > 0]
        first_rows = defaults.copy()
        first_rows[self.trial_indices[positions]] = self.rows[positions]
        return first_rows

    def find_conflicts(self, is_selected: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the successive selected rows of a trial whose `codes` differ, with shape [pairs, 2]."""
        is_included = is_selected[self.rows]
        rows = self.rows[is_included]
        is_conflict = (np.diff(self.trial_indices[is_included]) == 0) & (np.diff(codes[rows]) != 0)
        return np.column_stack([rows[:-1][is_conflict], rows[1:][is_conflict]])


def group_rows(table: Table, layout: Layout, rule: RowJoining) -> RowGroups:
    """Group the rows of `table` by `rule`, in file order within each file and participant."""
    is_taken = {}
    for name, condition in rule.take.items():
        with prefix_error_path(f"take.{name}"):
            is_taken[table.resolve_name(name)] = _evaluate_condition(condition, table)
    file_ends = np.cumsum([len(file.rows) for file in table.raw.source_files])
    file_indices = np.searchsorted(file_ends, table.raw_indices, side="right")
    owners = file_indices * (len(table.participants) + 1) + table.participant_indices + 1
    rows = np.argsort(owners, kind="stable")

    with prefix_error_path("by"):
        keys = [table.factorise_column(table.resolve_name(name))[0] for name in rule.by]
    for codes in keys:
        rows = rows[codes[rows] >= 0]
    is_first = np.diff(owners[rows], prepend=-1) != 0
    for codes in keys:
        is_first[1:] |= np.diff(codes[rows]) != 0
    if keys:
        for name in PERIOD_COLUMNS:
            if name in table and ((codes := table.factorise_column(name)[0][rows]) >= 0).all():
                is_first[1:] |= np.diff(codes) != 0

    # A group is a trial if it has a marker: a row that starts or ends one, or else a cell of the task.
    is_marker = np.zeros(len(table), bool)
    if rule.start:
        with prefix_error_path("start"):
            is_start = _evaluate_condition(rule.start, table)
        is_first |= is_start[rows]
        is_marker |= is_start
    if rule.end:
        with prefix_error_path("end"):
            is_end = _evaluate_condition(rule.end, table)
        is_first[1:] |= is_end[rows[:-1]]
        is_marker |= is_end
    if not rule.start:
        for name in list_task_columns(table, layout):
            is_marker |= is_taken[name] if name in is_taken else ~flag_blank_cells(table[name])
    group_indices = np.cumsum(is_first) - 1
    is_trial = np.bincount(group_indices, weights=is_marker[rows]) > 0
    is_in_trial = is_trial[group_indices]
    return RowGroups(rows[is_in_trial], (np.cumsum(is_trial) - 1)[group_indices[is_in_trial]], is_taken)


def list_task_columns(table: Table, layout: Layout) -> list[str]:
    """Return the columns of `layout` that `table` has, except those that number sessions or blocks."""
    return [name for name in layout.columns if name in table and name not in PERIOD_COLUMNS]


def join_rows(table: Table, layout: Layout, rule: RowJoining) -> tuple[Table, ReadingNotes]:
    """Return one row for each trial. `table` must have all the rows of its raw table, in order.

    A trial is represented by its *main row*, from which its first response is taken. Each cell of that row
    is replaced by the trial's value, so row numbers still refer to the file.
    """
    groups = group_rows(table, layout, rule)
    if not groups.trial_count:
        raise InputError("No row belongs to a trial under this rule.")
    main_rows = _find_main_rows(table, layout, groups)
    task_columns = list_task_columns(table, layout)
    frame = table.raw.frame
    joined_columns = {}
    cell_origins = {}
    source_columns = dict(table.source_columns)
    for name, source in table.source_columns.items():
        is_checked = name in task_columns or name in groups.is_taken
        if not is_checked and (name == "participant" or not _has_blank_cell(table, name, main_rows)):
            continue
        origins = _find_cell_origins(table, groups, name, main_rows, is_checked=is_checked)
        raw_origins = np.arange(len(frame))
        raw_origins[main_rows] = origins
        if source in joined_columns or (name in groups.is_taken and _is_shared(table, name)):
            # Two columns are taken from different rows of one source, so each needs its own copy.
            source_columns[name] = f"{source} ({name})"
        column = frame[source].take(raw_origins).set_axis(frame.index)
        joined_columns[source_columns[name]] = column.mask(raw_origins < 0) if origins.min() < 0 else column
        cell_origins[name] = np.where(raw_origins < 0, np.arange(len(frame)), raw_origins)

    copies = [source for source in joined_columns if source not in frame]
    source_files = [replace(file, columns=[*file.columns, *copies]) for file in table.raw.source_files]
    joined_frame = pd.DataFrame({**dict(frame.items()), **joined_columns}, copy=False)
    joined_table = replace(
        table,
        raw=replace(table.raw, frame=joined_frame, source_files=source_files),
        source_columns=source_columns,
        raw_indices=np.sort(main_rows),
        cell_origins=cell_origins,
    )
    is_in_trial = np.zeros(len(table), bool)
    is_in_trial[groups.rows] = True
    is_joined = is_in_trial.copy()
    is_joined[main_rows] = False
    excluded_rows = {_JOINED: np.flatnonzero(is_joined), NOT_A_TRIAL: np.flatnonzero(~is_in_trial)}
    entries = {"join_rows": rule.model_dump(exclude_defaults=True)}
    notes = ReadingNotes(entries=entries, excluded_rows=excluded_rows)
    lacks_trials = ~np.isin(np.arange(len(table.participants)), table.participant_indices[main_rows])
    if lacks_trials.any():
        names = format_value_list(np.array(table.participants, object)[lacks_trials].tolist())
        notes |= ReadingNotes.from_assumption(f"No row of {names} belongs to a trial under data.join_rows.")
    return joined_table, notes


def _evaluate_condition(condition: str, table: Table) -> np.ndarray:
    is_selected = evaluate_filter(condition, table)
    if not is_selected.any():
        raise InputError(f"No row meets the condition {condition!r}.")
    return is_selected


def _is_shared(table: Table, name: str) -> bool:
    return list(table.source_columns.values()).count(table.source_columns[name]) > 1


def _has_blank_cell(table: Table, name: str, rows: np.ndarray) -> bool:
    return bool(flag_blank_cells(table[name])[rows].any())


def _find_main_rows(table: Table, layout: Layout, groups: RowGroups) -> np.ndarray:
    """Return each trial's first row that holds its first response, or else its first row."""
    first_rows = groups.find_first_rows(np.ones(len(table), bool), np.zeros(groups.trial_count, np.intp))
    for name in list_task_columns(table, layout):
        if layout.columns[name].missing == "skip":
            is_response = ~flag_blank_cells(table[name])
            if name in groups.is_taken:
                first_rows = groups.find_first_rows(groups.is_taken[name], first_rows)
                is_response &= groups.is_taken[name]
            return groups.find_first_rows(is_response, first_rows)
    return first_rows


def _find_cell_origins(
    table: Table, groups: RowGroups, name: str, main_rows: np.ndarray, *, is_checked: bool
) -> np.ndarray:
    """Return the row that holds each trial's value of column `name`, or -1 if `take` selects none.

    With `is_checked`, two different values in one trial raise `InputError`. Otherwise the main row's wins.
    """
    is_filled = ~flag_blank_cells(table[name])
    if not is_checked:
        return np.where(is_filled[main_rows], main_rows, groups.find_first_rows(is_filled, main_rows))
    is_eligible = groups.is_taken.get(name, np.ones(len(table), bool))
    conflicts = groups.find_conflicts(is_filled & is_eligible, table.factorise_column(name)[0])
    if len(conflicts):
        first, second = conflicts[0].tolist()
        raise InputError(
            f"{table.describe_row(first)} and {table.describe_origin(second)} are joined into one trial, but "
            f"{name} differs: {format_value_list([table[name][first], table[name][second]])}. Say under "
            f"`take` which row holds {name}, or under `start` and `end` which rows bound a trial."
        )
    # A blank cell is kept in preference to none, since it may be a missing code, which `empty` must not fill.
    origins = groups.find_first_rows(is_eligible, np.full(groups.trial_count, -1))
    if name in table.missing_codes:
        is_missing_code = is_eligible & ~is_filled & ~table.flag_empty_cells(name)
        origins = groups.find_first_rows(is_missing_code, origins)
    return groups.find_first_rows(is_filled & is_eligible, origins)
