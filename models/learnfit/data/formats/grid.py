"""`Grid`, the table that every format returns, and its extraction from rows of text cells."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnfit.data import limits
from learnfit.data.cells import MISSING_MARKERS
from learnfit.data.formats.decimal_marks import normalise_decimal_marks
from learnfit.data.formats.row_block import RowBlock, count_nonempty_cells, has_any_byte, transpose_rows
from learnfit_schemas.errors import InputError

# The number of leading rows from which the header and the delimiter are detected.
SAMPLE_ROW_COUNT = 100
_MAX_LISTED_ROWS = 100
_LETTER = re.compile(r"[^\W\d_]")
# One or two words that start with a letter or an underscore.
_TYPICAL_COLUMN_NAME = re.compile(r"[^\W\d][\w.\[\]()/#-]*( [\w.\[\]()/#-]+)?")
_TOTAL_LABEL = re.compile(r"(totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Grid:
    """One table of one file."""

    header: list[str]
    columns: list[pa.ChunkedArray]
    # Each row's number in the file, from 1.
    row_numbers: np.ndarray
    # How the table was parsed, as JSON values. Results store them under `reading["files"]`.
    notes: dict[str, Any] = field(default_factory=dict)


def trim_row(row: Sequence[str]) -> list[str]:
    """Strip whitespace from each cell of `row`, and drop its trailing empty cells."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_header_index(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the index of the row that names the most columns, or None if no row names two.

    A title has fewer cells than the header, and a data row has numbers. Ties go to the row with more typical
    column names, and then to the earlier row.
    """
    cells_with_letters = filter(_LETTER.search, set(chain.from_iterable(rows)))
    name_cells = {cell for cell in cells_with_letters if cell.strip().lower() not in MISSING_MARKERS}
    best_index = None
    best_score = (2, 0)
    max_length_below = 0
    for index in reversed(range(len(rows))):
        row = rows[index]
        names = set(map(str.strip, name_cells.intersection(row)))
        if len(names) >= best_score[0] and 2 * len(names) > sum(map(bool, map(str.strip, row))):
            named_column_count = min(len(names), max_length_below or len(names))
            typical_name_count = sum(bool(_TYPICAL_COLUMN_NAME.fullmatch(name)) for name in names)
            if (score := (named_column_count, typical_name_count)) >= best_score:
                best_index = index
                best_score = score
        if len(row) > max_length_below and trim_row(row):
            max_length_below = len(row)
    return best_index


def parse_header(row: Sequence[str]) -> list[str]:
    """Return the column names in `row`, without the "# " that NumPy writes before them."""
    header = trim_row(row)
    header[0] = header[0].removeprefix("# ")
    return header


def extract_grid(rows: Iterable[Sequence[str]]) -> Grid | None:
    """Return the table in the `rows` of a sheet, or None if they have no header."""
    rows = iter(rows)
    sample = list(islice(rows, SAMPLE_ROW_COUNT))
    header_index = find_header_index(sample)
    if header_index is None:
        return None
    header = parse_header(sample[header_index])
    # Workbook cells cannot be misaligned, so cells to the right of the header are unnamed columns.
    header += [""] * (len(sample[header_index]) - len(header))
    block = transpose_rows(chain(sample[header_index + 1 :], rows), len(header), limits.MAX_BYTES)
    return build_grid(header, header_index + 1, block)


def build_grid(
    header: list[str], header_row_number: int, block: RowBlock, delimiter: str | None = None
) -> Grid:
    """Return the table in `block`, without blank rows, comments, repeated headers and footers.

    `block` has one more column than `header` if its rows start with row names, which are dropped.
    `delimiter` is None for the rows of a workbook.
    """
    columns = block.columns
    row_lengths = block.row_lengths
    nonempty_counts = count_nonempty_cells(columns, len(row_lengths)) + block.overflow_counts
    row_numbers = np.arange(header_row_number + 1, header_row_number + 1 + len(row_lengths))

    is_ignored = _flag_repeated_headers(columns, header) | _flag_comments(columns[0], nonempty_counts)
    is_data = (nonempty_counts > 0) & ~is_ignored
    is_short = is_data & (row_lengths < len(columns))
    is_misaligned = is_data & (block.overflow_counts > 0)
    has_row_names = len(columns) > len(header)
    if delimiter == " " or has_row_names:
        # Consecutive spaces are one delimiter, so an empty cell shifts the following cells to the left.
        # So does an absent row name.
        is_misaligned |= is_short
    if is_misaligned.any():
        index = is_misaligned.argmax()
        raise InputError(
            f"Row {row_numbers[index]} has {row_lengths[index]} cells, but the header in row "
            f"{header_row_number} has {len(header)}{', and other rows add a row name' * has_row_names}. "
            f"Give every cell a column, write NA in empty ones, and quote any that holds {delimiter!r}. "
            "From R, write with row.names = FALSE."
        )

    columns = columns[-len(header) :]
    data_row_count = int(is_data.sum())
    if is_data[:data_row_count].all():
        columns = [column[:data_row_count] for column in columns]
    else:
        data_mask = pa.array(is_data)
        columns = [column.filter(data_mask) for column in columns]
    columns, decimal_mark = normalise_decimal_marks(columns, header, delimiter)
    notes = {
        "header_row": header_row_number,
        "decimal": decimal_mark,
        "blank_rows": int((nonempty_counts == 0).sum()),
        "remarks_and_repeated_headers": row_numbers[is_ignored][:_MAX_LISTED_ROWS].tolist(),
        "short_rows": int(is_short.sum()),
        "first_short_row": int(row_numbers[is_short][0]) if is_short.any() else None,
    }
    if has_row_names:
        notes["row_names"] = True
    return Grid(header, columns, row_numbers[is_data], notes)


def _flag_repeated_headers(columns: list[pa.ChunkedArray], header: list[str]) -> np.ndarray:
    is_header = np.ones(len(columns[0]), bool)
    for column, name in zip(columns, header, strict=False):
        if not has_any_byte(column, name.encode()[:1]) and name:
            return np.zeros_like(is_header)
        is_header &= _to_mask(pc.equal(column, pa.scalar(name, pa.string())))
        if not is_header.any():
            break
    return is_header


def _flag_comments(first_column: pa.ChunkedArray, nonempty_counts: np.ndarray) -> np.ndarray:
    """Flag the rows that start with "# ", and the notes and totals below the last data row."""
    is_comment = np.zeros(len(first_column), bool)
    for index in reversed(range(len(first_column))):
        if nonempty_counts[index] > 0:
            cell = first_column[index].as_py()
            if not (_TOTAL_LABEL.fullmatch(cell) or (nonempty_counts[index] == 1 and _LETTER.search(cell))):
                break
            is_comment[index] = True
    if has_any_byte(first_column, b"#"):
        is_comment |= _to_mask(pc.starts_with(first_column, "# "))
    return is_comment


def _to_mask(condition: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(condition, bool)
