"""The pipeline from a raw table to trials that models can be fitted to."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from learnfit.data.cells import Cells, convert_to_frame_column
from learnfit.data.identity.column_mapping import map_columns
from learnfit.data.identity.identifiers import resolve_identifiers
from learnfit.data.notes import ReadingNotes
from learnfit.data.ordering.order import find_resets, flag_changes, sort_rows
from learnfit.data.provenance import compute_data_hash, summarise_row_usage
from learnfit.data.read import RawTable
from learnfit.data.rows.trial_rows import select_trial_rows
from learnfit.data.rows.wide_format import reject_wide_format
from learnfit.data.screening.screen import screen_participants
from learnfit.data.selection.source_selection import select_sources
from learnfit.data.table import Table
from learnfit.data.trials import Trials
from learnfit.data.two_step.transitions import has_binary_transitions, relabel_states
from learnfit.data.values.coding import count_levels, renumber_labels
from learnfit.data.values.column_decoding import decode_columns, require_columns
from learnfit.data.values.empty_cells import check_empty_cells
from learnfit.data.values.missing_values import fill_missing_values, find_skipped_trials
from learnfit.data.values.rating_order import align_ratings
from learnfit.data.values.scales import rescale_columns
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.layout import Layout


def prepare(raw: RawTable, layout: Layout, options: DataOptions) -> Trials:
    """Validate, sort and recode `raw` for the models that share `layout`. `raw` is not modified."""
    # The order in which notes are merged is the order of the result's warnings, tables and `reading` keys.
    raw, notes = select_sources(raw, layout, options)
    reject_wide_format(raw, layout, options)
    full_table, options, mapping_notes = map_columns(raw, layout, options)
    table, filter_notes = select_trial_rows(full_table, layout, options)
    require_columns(table, layout)
    table, identifier_notes = resolve_identifiers(table, options)
    reset_columns = [name for name in dict.fromkeys([*layout.reset, *(options.reset or [])]) if name in table]
    table, order_notes = sort_rows(table, layout, options, reset_columns)
    notes |= mapping_notes | filter_notes | order_notes | identifier_notes

    notes |= check_empty_cells(table, layout, options)
    values, level_counts, decoding_notes = decode_columns(table, layout, options)
    skipped, skip_notes = find_skipped_trials(table, layout, values)
    notes |= decoding_notes | skip_notes
    if skipped.all():
        reasons = ", ".join(notes.excluded_row_counts)
        raise InputError(f"No trial can be used ({reasons}). Check data.columns and data.missing.")
    values, scale_notes = rescale_columns(table, layout, options, values, ~skipped)
    values, missing_notes = fill_missing_values(table, layout, values, skipped)
    notes |= scale_notes | missing_notes

    if options.screen:
        with prefix_error_path("screen"):
            is_retained, screen_notes = screen_participants(table, layout, values, skipped, options.screen)
        table = table.select_rows(is_retained)
        skipped = skipped[is_retained]
        values = {name: column_values[is_retained] for name, column_values in values.items()}
        notes |= screen_notes

    if layout.transitions and has_binary_transitions(layout.transitions, values, level_counts):
        values, skipped, transition_notes = relabel_states(
            table, layout.transitions, options, values, skipped
        )
        notes |= transition_notes

    is_participant_start = flag_changes(table.participant_indices)
    offsets = np.append(np.flatnonzero(is_participant_start), len(table))
    reset, reset_notes = find_resets(table, is_participant_start, reset_columns, options)
    values, rating_notes = align_ratings(table, layout, options, values, reset)
    notes |= reset_notes | rating_notes
    label_columns = [name for name in values if layout.columns[name].kind == "label"]
    for name in label_columns:
        if name in options.levels:
            level_counts[name] = count_levels(options.levels[name])
        else:
            values[name] = renumber_labels(values[name], reset)
            level_counts[name] = int(np.nanmax(values[name], initial=1))

    notes |= ReadingNotes(
        entries={
            "reset": ["participant", *reset_columns],
            "participants": len(table.participants),
            "absent_columns": [name for name in layout.columns if name not in values],
        }
    )
    notes |= summarise_row_usage(full_table, int((~skipped).sum()), notes)

    display_cells = _build_display_columns(table, values, label_columns, offsets)
    frame_columns = {name: convert_to_frame_column(cells) for name, cells in display_cells.items()}
    label_values = {name: values[name] for name in label_columns}
    return Trials(
        frame=pd.DataFrame(frame_columns, copy=False),
        # A read-only array is a view of the caller's frame, so requiring "W" copies it.
        values={name: np.require(column, float, ["C", "W"]) for name, column in values.items()},
        level_counts=level_counts,
        participants=table.participants,
        offsets=offsets,
        reset=reset,
        skipped=skipped,
        source_table=table,
        reading=notes.reading,
        tables=dict(notes.tables),
        warnings=list(notes.warnings),
        stated_labels=frozenset(options.levels.keys() & label_columns),
        source_columns=dict(table.source_columns),
        hash=compute_data_hash(display_cells, frame_columns, label_values, reset, level_counts),
    )


def _build_display_columns(
    table: Table, values: Mapping[str, np.ndarray], label_columns: Collection[str], offsets: np.ndarray
) -> dict[str, Cells]:
    """Return the columns of `Trials.frame`: recoded `values`, and the file's labels and other columns."""
    participants = pd.Categorical.from_codes(table.participant_indices, table.participants, validate=False)
    if "trial" in table:
        trial_numbers = table.get_numbers("trial")
    else:
        trial_numbers = np.arange(len(table)) + 1.0 - offsets[table.participant_indices]
    columns: dict[str, Cells] = {"participant": participants, "trial": trial_numbers}
    for name in (*values, *table.source_columns):
        if name not in columns:
            is_recoded = name in values and name not in label_columns
            columns[name] = values[name] if is_recoded else table[name]
    return columns
