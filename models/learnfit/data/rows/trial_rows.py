"""Reducing a table to one row for each trial: joining rows, filtering them, and dropping non-trials."""

from dataclasses import replace

import numpy as np
import pandas as pd

from learnfit.core.formatting import format_count
from learnfit.data.cells import broadcast_to_rows, convert_to_numbers, count_codes, flag_blank_cells
from learnfit.data.names import KEY_COLUMN_ALIASES
from learnfit.data.notes import ReadingNotes
from learnfit.data.rows.event_kinds import list_event_columns
from learnfit.data.rows.event_rows import EventStructure, detect_event_rows
from learnfit.data.rows.row_joining import NOT_A_TRIAL, join_rows, list_task_columns
from learnfit.data.table import Table
from learnfit.data.values.empty_cells import has_empty_level, name_space_keys
from learnfit.data.where import evaluate_filter
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_INSTRUCTION_EVENT = r"instruct|welcome|consent|survey|debrief|fullscreen|preload|goodbye|^intro"
# jsPsych's generic plugins, such as html-button-response, show trials as well as instructions.
_GENERIC_EVENT = r"^(?:html|image)-\w+-response$"
_MAX_INSTRUCTION_FRACTION = 0.05


def select_trial_rows(table: Table, layout: Layout, options: DataOptions) -> tuple[Table, ReadingNotes]:
    """Apply `options.join_rows`, `options.where` and `options.empty`, and drop the rows that are no trials.

    Without `options.join_rows`, raise `InputError` if the rows that `where` keeps seem to need joining.
    """
    table, notes = name_space_keys(table, layout)
    notes |= ReadingNotes(entries={"where": options.where})
    if options.join_rows:
        with prefix_error_path("join_rows"):
            table, join_notes = join_rows(table, layout, options.join_rows)
        notes |= join_notes
    empty_values = {name: value for name, value in options.empty.items() if value not in (None, "")}
    if options.where:
        with prefix_error_path("where"):
            filled_table = replace(table, empty_values=empty_values) if empty_values else table
            is_selected = evaluate_filter(options.where, filled_table)
            if not is_selected.any():
                raise InputError(f"No row meets the condition {options.where!r}.")
        notes |= ReadingNotes(excluded_rows={"where": table.raw_indices[~is_selected]})
        table = replace(table.select_rows(is_selected), where=options.where)

    structure = detect_event_rows(table, layout) if options.join_rows is None else None
    if structure and structure.rule:
        raise _create_joining_error(table, structure)
    is_dropped = _flag_non_trials(table, layout, options, structure.event_column if structure else None)
    if options.join_rows is None:
        is_dropped |= _flag_instructions(table, layout)
    if is_dropped.any() and not is_dropped.all():
        earlier_indices = notes.excluded_rows.get(NOT_A_TRIAL, np.empty(0, np.intp))
        notes |= ReadingNotes(
            excluded_rows={NOT_A_TRIAL: np.append(earlier_indices, table.raw_indices[is_dropped])}
        )
        first_origin = table.describe_origin(int(is_dropped.argmax()))
        notes |= ReadingNotes.from_assumption(
            "Instructions and other rows that are not trials were left out: "
            f"{format_count(int(is_dropped.sum()), 'row')}, first {first_origin}."
        )
        table = table.select_rows(~is_dropped)
    return (replace(table, empty_values=empty_values) if empty_values else table), notes


def _create_joining_error(table: Table, structure: EventStructure) -> InputError:
    assert structure.rule is not None
    if structure.event_column:
        evidence = (
            f"{table.source_columns[structure.event_column]!r} cycles, and tells which cells are filled"
        )
    else:
        evidence = "rows with different cells filled alternate"
    return create_ambiguity_error(
        f"The data seem to have several rows for each trial: {evidence}.",
        Answer("these rows form one trial", {"join_rows": structure.rule.model_dump(exclude_defaults=True)}),
        Answer("each row is a whole trial", {"join_rows": False}),
        path="join_rows",
    )


def _flag_instructions(table: Table, layout: Layout) -> np.ndarray:
    """Flag the rows of events that are named like instructions and never have an outcome.

    The button that dismisses such a screen would otherwise count as a choice.
    """
    is_instruction = np.zeros(len(table), bool)
    outcome_names = [
        name for name in list_task_columns(table, layout) if layout.columns[name].missing == "allow"
    ]
    has_outcome = np.logical_or.reduce([~flag_blank_cells(table[name]) for name in outcome_names])
    if has_outcome.all() or not has_outcome.any():
        return is_instruction
    for name in list_event_columns(table, layout, by_name=True):
        if isinstance(cells := table[name], np.ndarray):
            continue
        row_counts = count_codes(cells.codes, len(cells.categories))
        outcome_counts = count_codes(cells.codes[has_outcome], len(cells.categories))
        is_rare = row_counts < _MAX_INSTRUCTION_FRACTION * has_outcome.sum()
        is_named = cells.categories.str.contains(_INSTRUCTION_EVENT, case=False)
        is_named |= cells.categories.str.contains(_GENERIC_EVENT) & is_rare
        is_instruction |= broadcast_to_rows(is_named & (outcome_counts == 0), cells.codes, False)
    return is_instruction


def _flag_non_trials(
    table: Table, layout: Layout, options: DataOptions, event_column: str | None
) -> np.ndarray:
    """Flag the rows that have none of the task's cells, and that cannot be missed trials.

    Such a row lacks a participant, session, block or trial number, or its value in `event_column` never has
    any of the task's cells.
    """
    names = list_task_columns(table, layout)
    is_blank = np.full(len(table), bool(names))
    for name in names:
        is_blank &= flag_blank_cells(table[name])
        if not is_blank.any():
            return is_blank

    key_names = [*KEY_COLUMN_ALIASES, *(options.reset or ())]
    if any(options.empty.get(name) is not None or has_empty_level(name, options) for name in names):
        # An empty response is then a value, so only a column such as the cue tells trials from other rows.
        key_names += [name for name in names if layout.columns[name].missing == "refuse"]
    is_unplaced = np.zeros(len(table), bool)
    for name in key_names:
        if name in table and options.empty.get(name) is None:
            lacks_value = np.asarray(pd.isna(table[name]))
            if name == "trial":
                lacks_value = np.isnan(convert_to_numbers(table[name])[0])
            if not lacks_value.all():
                is_unplaced |= lacks_value
    if event_column:
        codes, _ = table.factorise_column(event_column)
        is_unplaced |= ~np.isin(codes, codes[~is_blank])
    return np.asarray(is_blank & is_unplaced)
