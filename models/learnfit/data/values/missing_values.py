"""Applying each column's policy for missing values: skip the trial, use a default, allow or refuse."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from learnfit.data.cells import format_value
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table, suggest_row_filter
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Column, Layout


def find_skipped_trials(
    table: Table, layout: Layout, values: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, ReadingNotes]:
    """Return a mask of the rows that lack a value in a column with the policy "skip" and no default.

    The notes attribute each such row to the first column that it lacks.
    """
    skipped = np.zeros(len(table), bool)
    excluded_rows = {}
    for name, column_values in values.items():
        column = layout.columns[name]
        if column.missing == "skip" and column.default is None:
            is_missing = np.isnan(column_values)
            excluded_rows[f"missing {name}"] = table.raw_indices[is_missing & ~skipped]
            skipped |= is_missing
    return skipped, ReadingNotes(excluded_rows=excluded_rows)


def fill_missing_values(
    table: Table, layout: Layout, values: Mapping[str, np.ndarray], skipped: np.ndarray
) -> tuple[dict[str, np.ndarray], ReadingNotes]:
    """Return `values` with each column's default, if it has one, in place of NaN.

    Raise `InputError` if a column without a default lacks a required value in a row that is not `skipped`.
    """
    filled_values = dict(values)
    notes = ReadingNotes()
    for name, column_values in values.items():
        # A state that was derived from the second choice has no cells in `table`.
        if name not in table:
            continue
        column = layout.columns[name]
        is_missing = np.isnan(column_values) & ~skipped
        if column.kind == "label" and column.default is not None:
            # Decoding has already given these cells the default label.
            is_missing |= pd.isna(table[name]) & ~skipped
        notes |= ReadingNotes.from_column(name, missing=int(is_missing.sum()))
        if column.default is None:
            _check_required_values(table, name, column, is_missing, skipped)
            continue
        filled_values[name] = np.where(np.isnan(column_values), column.default, column_values)
        notes |= ReadingNotes.from_column(name, default=column.default)
        if column.kind == "label" and is_missing.any() and not is_missing[~skipped].all():
            first_origin = table.describe_origin(int(is_missing.argmax()))
            notes |= ReadingNotes.from_warning(
                "empty_labels",
                f"{name} is empty in {is_missing.sum():,} rows, first in {first_origin}. "
                f"They were read as {name} {format_value(column.default)}.",
            )
    return filled_values, notes


def _check_required_values(
    table: Table, name: str, column: Column, is_missing: np.ndarray, skipped: np.ndarray
) -> None:
    if column.missing == "refuse":
        table.raise_on_invalid_rows(is_missing, name, lambda: f". {suggest_row_filter(name, table)}")
    elif not column.optional and is_missing[~skipped].all():
        raise InputError(
            f"{name} (column {table.source_columns[name]!r}) is empty throughout. "
            "Check data.columns and data.missing."
        )
