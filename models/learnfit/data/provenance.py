"""The provenance of prepared trials: the rows that were excluded, and a hash of the data."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data.cells import Cells, convert_to_frame_column, format_value
from learnfit.data.names import PERIOD_COLUMNS
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table


def summarise_row_usage(full_table: Table, used_row_count: int, notes: ReadingNotes) -> ReadingNotes:
    """Return the row counts and, if `notes` exclude any rows of `full_table`, the table `rows_left_out`."""
    excluded_counts = notes.excluded_row_counts
    entries = {"rows": {"read": len(full_table), "used": used_row_count, "left_out": excluded_counts}}
    if not excluded_counts:
        return ReadingNotes(entries=entries)
    excluded_rows = {reason: notes.excluded_rows[reason] for reason in excluded_counts}
    return ReadingNotes(
        entries=entries, tables={"rows_left_out": _tabulate_excluded_rows(full_table, excluded_rows)}
    )


def _tabulate_excluded_rows(full_table: Table, excluded_rows: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return the key columns, origin and reason of each excluded row, in the raw table's order."""
    raw_indices = np.concatenate(list(excluded_rows.values()))
    reasons = pd.Index(list(excluded_rows)).repeat([len(indices) for indices in excluded_rows.values()])
    order = np.argsort(raw_indices, kind="stable")
    raw_indices = raw_indices[order]

    codes, participants = pd.factorize(full_table["participant"][raw_indices])
    participant_names = pd.Index([format_value(name) for name in participants.tolist()], dtype="str")
    key_columns = {
        "participant": convert_to_frame_column(pd.Categorical.from_codes(codes, participant_names))
    }
    for name in (*PERIOD_COLUMNS, "trial"):
        if name in full_table:
            key_columns[name] = convert_to_frame_column(full_table[name][raw_indices])
    file_names, row_numbers = full_table.get_origins(raw_indices)
    return pd.DataFrame(
        {**key_columns, "file": file_names, "row": row_numbers, "reason": reasons.take(order)}
    )


def compute_data_hash(
    display_cells: Mapping[str, Cells],
    frame_columns: Mapping[str, Any],
    label_values: Mapping[str, np.ndarray],
    reset: np.ndarray,
    level_counts: Mapping[str, int],
) -> str:
    """Return a SHA-256 hash of the trials that does not depend on the file's format, row or column order.

    `frame_columns` is `display_cells` after `convert_to_frame_column`. Results store the hash, so the bytes
    that are hashed, including the names in parentheses, must not change.
    """
    # Numbers are hashed as in the frame, where integral columns are integers. Text is hashed by its codes.
    columns = {
        name: frame_columns[name] if isinstance(cells, np.ndarray) else cells
        for name, cells in display_cells.items()
    }
    columns["(reset)"] = reset
    for name, values in label_values.items():
        columns[f"({name})"] = convert_to_frame_column(values)

    digest = hashlib.sha256(json.dumps([sorted(columns), sorted(level_counts.items())]).encode())
    for name in sorted(columns):
        cells = columns[name]
        if not isinstance(cells, np.ndarray):
            # Renumber the categories by first appearance. The code -1, for missing, selects None.
            categories = [*cells.categories.tolist(), None]
            cells, used_codes = pd.factorize(cells.codes, size_hint=64)
            digest.update(json.dumps([categories[code] for code in used_codes.tolist()]).encode())
        array = _normalise_representation(cells)
        digest.update(array.dtype.str.encode())
        digest.update(array.data)
    return digest.hexdigest()


def _normalise_representation(array: np.ndarray) -> np.ndarray:
    """Give equal floats equal bytes, and narrow small integers to one byte so that they hash faster."""
    if array.dtype.kind == "f":
        # Adding 0 converts -0.0 to 0.0, and NaN has many bit patterns.
        return np.where(np.isnan(array), np.nan, array + 0.0)
    if array.min() >= 0 and array.max() < 2**8:
        return array.astype(np.uint8)
    return array
