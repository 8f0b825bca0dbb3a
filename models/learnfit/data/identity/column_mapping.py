"""Mapping a raw table's columns, and the options that name them, to the names that models use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data.cells import format_value, parse_column
from learnfit.data.identity.file_columns import (
    INFERRED_PARTICIPANT_COLUMN,
    add_file_column,
    add_period_columns,
    add_requested_columns,
    get_file_indices,
    infer_participants,
)
from learnfit.data.identity.file_name_fields import FileName, parse_file_name
from learnfit.data.identity.participant_columns import check_constant_participant, find_participant_column
from learnfit.data.names import (
    FILE_NAME_COLUMN,
    KEY_COLUMN_ALIASES,
    PERIOD_COLUMNS,
    find_column,
    lookup_column,
    match_columns,
)
from learnfit.data.notes import ReadingNotes
from learnfit.data.read import RawTable
from learnfit.data.table import Table
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.layout import Layout

# The source name of the participant column under `participant_files: distinct`.
_QUALIFIED_PARTICIPANT_COLUMN = "(file name and participant)"
# The fields of `DataOptions` that are keyed by column name.
_PER_COLUMN_OPTIONS = ("missing", "empty", "levels", "ranges", "multiply", "similar_identifiers")


def map_columns(
    raw: RawTable, layout: Layout, options: DataOptions
) -> tuple[Table, DataOptions, ReadingNotes]:
    """Return all rows of `raw`, and `options`, with the column names of `layout` in place of the file's."""
    if raw.frame.empty:
        raise InputError("The table has no trials.")
    columns = {
        lookup_column(name, KEY_COLUMN_ALIASES) or name: source for name, source in options.columns.items()
    }
    options = options.model_copy(update={"columns": columns})
    file_names = [parse_file_name(file.participant) for file in raw.source_files] or [parse_file_name("1")]
    with prefix_error_path("columns"):
        raw = add_requested_columns(raw, file_names, [*columns.values(), *(options.reset or ())])
        raw, source_columns, notes = _map_participants(raw, file_names, layout, options)
        raw, source_columns, period_notes = add_period_columns(raw, file_names, source_columns, options)
    notes |= period_notes
    has_runs = "run" in source_columns and any(
        source_columns.get(name) == f"({name})" for name in ("session", "run")
    )
    options = _resolve_option_names(options, source_columns)

    for name, source in source_columns.items():
        if name in KEY_COLUMN_ALIASES or name in layout.columns or name in options.columns:
            notes |= ReadingNotes.from_column(name, source=source)
    for name, codes in options.missing.items():
        notes |= ReadingNotes.from_column(name, missing_codes=[format_value(code) for code in codes])
    notes |= _describe_source_files(raw)

    label_columns = [name for name, column in layout.columns.items() if column.kind == "label"]
    table = Table(
        raw=raw,
        source_columns=source_columns,
        missing_codes=options.missing,
        identifier_columns=frozenset({"participant", *PERIOD_COLUMNS, *label_columns, *["run"] * has_runs}),
        raw_indices=np.arange(len(raw.frame)),
    )
    return table, options, notes


def _map_participants(
    raw: RawTable, file_names: Sequence[FileName], layout: Layout, options: DataOptions
) -> tuple[RawTable, dict[str, str], ReadingNotes]:
    """Match the header of `raw`. Return `raw` and its `source_columns`, both with a participant column."""
    header = list(raw.frame.columns)
    source_columns = match_columns(header, layout, options.columns)
    notes = ReadingNotes()
    if "participant" in options.columns:
        pass
    elif "participant" in source_columns:
        if options.participant_files is None:
            check_constant_participant(raw, file_names, source_columns)
    elif source := find_participant_column(raw, source_columns, layout):
        source_columns = match_columns(header, layout, {**options.columns, "participant": source})
        notes = ReadingNotes.from_assumption(f"Column {source!r} identifies the participants.")
    elif len(file_names) == 1:
        notes = ReadingNotes.from_warning(
            "one_participant",
            "All rows were read as one participant's. If they are not, name the column that identifies "
            "participants in data.columns.",
        )

    stems = [name.stem for name in file_names]
    keeps_files_apart = options.participant_files == "distinct" and len(stems) > 1
    if "participant" not in source_columns:
        participants = stems if keeps_files_apart else infer_participants(file_names)
        source = FILE_NAME_COLUMN if participants == stems else INFERRED_PARTICIPANT_COLUMN
        if participants != stems:
            notes = ReadingNotes.from_assumption(
                f"Participants were read from the file names: {stems[0]!r} is {participants[0]!r}."
            )
        return add_file_column(raw, source, participants), {"participant": source, **source_columns}, notes
    if keeps_files_apart:
        cells = pd.Series(parse_column(raw.frame[source_columns["participant"]], is_identifier=True))
        labels = cells.astype("category").map(format_value, na_action="ignore").astype("str")
        column = pd.Series(stems, dtype="str").array.take(get_file_indices(raw)) + "/" + labels.array
        raw = replace(raw, frame=raw.frame.assign(**{_QUALIFIED_PARTICIPANT_COLUMN: column}))
        source_columns["participant"] = _QUALIFIED_PARTICIPANT_COLUMN
    return raw, source_columns, notes


def _resolve_option_names(options: DataOptions, source_columns: Mapping[str, str]) -> DataOptions:
    """Return `options` with each column name, which may be a source name, replaced by the models' name."""

    def resolve_name(name: str, spec_path: str) -> str:
        with prefix_error_path(spec_path):
            return find_column(name, source_columns, source_columns)

    resolved_options: dict[str, Any] = {}
    for field in _PER_COLUMN_OPTIONS:
        resolved_options[field] = {
            resolve_name(name, f"{field}.{name}"): value for name, value in getattr(options, field).items()
        }
    if options.reset is not None:
        resolved_options["reset"] = [resolve_name(name, "reset") for name in options.reset]
    for field in ("order_by", "keep_last_run"):
        if (name := getattr(options, field)) not in (None, FILE_NAME_COLUMN):
            resolved_options[field] = resolve_name(name, field)
    return options.model_copy(update=resolved_options)


def _describe_source_files(raw: RawTable) -> ReadingNotes:
    """Record how each file was parsed, with a warning for each that has short rows."""
    notes = ReadingNotes(entries={"files": raw.file_summaries})
    for file in raw.source_files:
        if file.notes.get("short_rows"):
            notes |= ReadingNotes.from_warning(
                "short_rows",
                f"{file.notes['short_rows']:,} rows of {file.name} have fewer cells than the header, "
                f"first row {file.notes['first_short_row']}. Their last columns were read as empty.",
            )
    return notes
