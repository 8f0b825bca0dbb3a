"""A preview of a raw table, which needs no model or task."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data.cells import format_value, parse_column
from learnfit.data.read import RawTable, SourceFile
from learnfit.data.selection.source_selection import remove_sources

_MAX_CELL_LENGTH = 200
_MAX_EXAMPLES = 8
_MAX_TABLES = 10


def build_preview(raw: RawTable, row_count: int = 10) -> dict[str, Any]:
    """Return a summary of each column and file, and the first `row_count` rows as text, as JSON values.

    If there are several sheets or different headers, `tables` has the same for each, the largest first.
    """
    preview = _describe_frame(raw.frame, row_count) | {"files": raw.file_summaries}
    # Many sheets are probably one for each participant, and are shown as one table.
    has_few_sheets = len({file.sheet for file in raw.source_files}) <= _MAX_TABLES
    files_by_table = defaultdict(list)
    for file in raw.source_files:
        if file.rows.size:
            files_by_table[frozenset(file.columns), file.sheet if has_few_sheets else None].append(file)
    if len(files_by_table) > 1:
        groups = sorted(files_by_table.values(), key=lambda files: -sum(len(file.rows) for file in files))
        preview["tables"] = [_describe_table(raw, files, row_count) for files in groups[:_MAX_TABLES]]
    return preview


def _describe_table(raw: RawTable, files: list[SourceFile], row_count: int) -> dict[str, Any]:
    other_files = dict.fromkeys(set(raw.source_files).difference(files), "")
    frame = remove_sources(raw, other_files).frame
    return _describe_frame(frame, row_count) | {"files": [file.summary for file in files]}


def _describe_frame(frame: pd.DataFrame, row_count: int) -> dict[str, Any]:
    first_rows = frame.head(row_count).astype(object).to_numpy()
    return {
        "n_rows": len(frame),
        "columns": [_describe_column(name, column) for name, column in frame.items()],
        "rows": [[_format_cell(cell) for cell in row] for row in first_rows],
    }


def _describe_column(name: str, column: pd.Series) -> dict[str, Any]:
    cells = parse_column(column)
    codes, distinct_values = pd.factorize(cells)
    return {
        "name": name,
        "type": "number" if isinstance(cells, np.ndarray) else "text",
        "missing": int((codes < 0).sum()),
        "distinct": len(distinct_values),
        "examples": [_format_cell(value) for value in distinct_values[:_MAX_EXAMPLES]],
    }


def _format_cell(cell: Any) -> str:
    # For a cell that holds a list, `pd.isna` returns an array.
    return "" if pd.isna(cell) is True else format_value(cell)[:_MAX_CELL_LENGTH]
