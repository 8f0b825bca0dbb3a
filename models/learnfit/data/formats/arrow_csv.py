"""The fast parser of delimited text, for content on which Arrow and Python's `csv` module agree."""

import csv
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from learnfit.data import limits
from learnfit.data.formats.row_block import RowBlock, count_nonempty_cells, transpose_rows, trim_cells

# Rows whose length differs from the usual one are parsed by `csv`. Above this share, all rows are.
_MAX_IRREGULAR_ROW_SHARE = 0.1
_BLOCK_SIZE = 2**22
_QUOTE = ord('"')
_ASCII_SPACES = b" \t\v\f\x1c\x1d\x1e\x1f"
_IRREGULAR_SPACING = (b"  ", b"\t", b" \n", b"\n ", b" \r", b"\r ")


def parse_regular_rows(
    content: bytes, delimiter: str, column_count: int, usual_length: int
) -> RowBlock | None:
    """Return the first `column_count` columns of the rows in `content`, or None if `csv` must parse them.

    `usual_length` is the number of cells in most rows, and is at least `column_count`.
    """
    has_quotes = _QUOTE in content
    if not _is_regular(content, delimiter, has_quotes=has_quotes):
        return None
    line_count = np.count_nonzero(np.frombuffer(content, np.uint8) == (10 if b"\n" in content else 13))
    if line_count * usual_length > limits.compute_cell_limit(len(content)) or line_count > limits.MAX_ROWS:
        return None
    irregular_lines: dict[int, str] = {}

    def collect_irregular_row(row: Any) -> str:
        irregular_lines[row.number - 1] = row.text
        return "skip" if len(irregular_lines) <= _MAX_IRREGULAR_ROW_SHARE * line_count else "error"

    names = list(map(str, range(usual_length)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_SIZE),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=collect_irregular_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        irregular_rows = list(csv.reader(irregular_lines.values(), delimiter=delimiter, strict=True))
    except pa.ArrowInvalid, csv.Error:
        return None
    limits.check_expansion(len(table) + len(irregular_rows), column_count, len(content))
    columns = table.columns
    if has_quotes or not content.isascii() or any(space in content for space in _ASCII_SPACES):
        columns = list(map(trim_cells, columns))
    overflow_counts = count_nonempty_cells(columns[column_count:], len(table))
    block = RowBlock(columns[:column_count], np.full(len(table), usual_length, np.int32), overflow_counts)
    if not irregular_rows:
        return block
    irregular_block = transpose_rows(iter(irregular_rows), column_count, len(content))
    return _insert_rows(block, irregular_block, np.array(list(irregular_lines)))


def _is_regular(content: bytes, delimiter: str, *, has_quotes: bool) -> bool:
    """Return whether `content` has short lines, single delimiters and quotes only around whole cells."""
    # Arrow drops a byte order mark at the start of its input.
    if not content or content.startswith(b"\xef\xbb\xbf"):
        return False
    window = limits.MAX_LINE_LENGTH // 2
    for start in range(0, len(content) - window, window):
        if all(content.find(line_end, start, start + window) < 0 for line_end in b"\n\r"):
            return False
    if delimiter == " " and (
        b" " in (content[:1], content[-1:]) or any(spacing in content for spacing in _IRREGULAR_SPACING)
    ):
        return False
    return not has_quotes or _has_regular_quotes(content, delimiter)


def _has_regular_quotes(content: bytes, delimiter: str) -> bool:
    """Return whether every quotation mark opens a cell, closes one, or is doubled within one."""
    is_boundary = np.zeros(256, bool)
    is_boundary[list(f'{delimiter}\r\n"'.encode())] = True
    characters = np.frombuffer(content, np.uint8)
    quote_count = 0
    for start in range(0, len(characters), _BLOCK_SIZE):
        indices = np.flatnonzero(characters[start : start + _BLOCK_SIZE] == _QUOTE)
        # Each index moves to the character outside its cell. At either end, clipping gives the mark itself.
        indices[quote_count % 2 :: 2] += start - 1
        indices[1 - quote_count % 2 :: 2] += start + 1
        if not is_boundary.take(characters.take(indices, mode="clip")).all():
            return False
        quote_count += len(indices)
    return quote_count % 2 == 0


def _insert_rows(block: RowBlock, inserted: RowBlock, indices: np.ndarray) -> RowBlock:
    """Return `block` with the rows of `inserted`, which have the ascending `indices` in the result."""
    row_count = len(block.row_lengths)
    positions = indices - np.arange(len(indices))
    order = np.insert(np.arange(row_count), positions, row_count + np.arange(len(indices)))
    columns = [
        pa.chunked_array([*column.chunks, *other.chunks], pa.string())
        for column, other in zip(block.columns, inserted.columns, strict=True)
    ]
    return RowBlock(
        columns if positions[0] == row_count else [column.take(order) for column in columns],
        np.insert(block.row_lengths, positions, inserted.row_lengths),
        np.insert(block.overflow_counts, positions, inserted.overflow_counts),
    )
