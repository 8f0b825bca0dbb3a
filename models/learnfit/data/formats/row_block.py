"""Rows of text cells, stored by column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnfit.data import limits

_CHUNK_CELL_COUNT = 100_000
_MIN_CHUNK_ROW_COUNT = 1_000


@dataclass(frozen=True, eq=False)
class RowBlock:
    """The rows below a header. Cells have no surrounding whitespace, and short rows are padded."""

    columns: list[pa.ChunkedArray]
    # Each row's number of cells, including any beyond `columns`.
    row_lengths: np.ndarray
    # Each row's number of non-empty cells beyond `columns`.
    overflow_counts: np.ndarray


def transpose_rows(rows: Iterator[Sequence[str]], column_count: int, file_size: int) -> RowBlock:
    """Return the first `column_count` columns of `rows`, which came from `file_size` bytes."""
    column_chunks: list[list[pa.Array]] = [[] for _ in range(column_count)]
    length_chunks = [np.zeros(0, int)]
    overflow_count_chunks = [np.zeros(0, int)]
    row_count = 0
    while chunk := list(islice(rows, max(_CHUNK_CELL_COUNT // column_count, _MIN_CHUNK_ROW_COUNT))):
        row_count += len(chunk)
        limits.check_expansion(row_count, column_count, file_size)
        ragged_rows = pa.array(chunk, pa.list_(pa.string()))
        offsets = ragged_rows.offsets.to_numpy()
        # Short rows are padded with references to one empty cell, appended after all the others.
        cells = pa.concat_arrays([pc.utf8_trim_whitespace(ragged_rows.values), pa.array([""])])
        padding_index = len(cells) - 1
        row_lengths = np.diff(offsets)
        length_chunks.append(row_lengths)
        cumulative_counts = np.append(0, np.cumsum(np.diff(_get_offsets(cells)) > 0))
        overflow_starts = np.minimum(offsets[:-1] + column_count, offsets[1:])
        overflow_count_chunks.append(cumulative_counts[offsets[1:]] - cumulative_counts[overflow_starts])
        for column_index, chunks in enumerate(column_chunks):
            cell_indices = np.where(column_index < row_lengths, offsets[:-1] + column_index, padding_index)
            chunks.append(cells.take(cell_indices))
    columns = [pa.chunked_array(chunks, pa.string()) for chunks in column_chunks]
    return RowBlock(columns, np.concatenate(length_chunks), np.concatenate(overflow_count_chunks))


def count_nonempty_cells(columns: Sequence[pa.ChunkedArray], row_count: int) -> np.ndarray:
    """Return each row's number of non-empty cells in `columns`, which hold strings and no nulls."""
    counts = np.zeros(row_count, np.int32)
    for column in columns:
        start = 0
        for chunk in filter(len, column.chunks):
            offsets = _get_offsets(chunk)
            counts[start : start + len(chunk)] += offsets[1:] != offsets[:-1]
            start += len(chunk)
    return counts


def has_any_byte(column: pa.ChunkedArray, characters: bytes) -> bool:
    """Return whether a cell of `column` has one of `characters`. This is far faster than a search by cell."""
    return any(
        character in content for content in map(bytes, _iterate_contents(column)) for character in characters
    )


def trim_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Strip the whitespace around each cell of `column`."""
    # As signed bytes, all whitespace is at most 32, since the bytes of non-ASCII characters are negative.
    if all(np.frombuffer(content, np.int8).min(initial=127) > 32 for content in _iterate_contents(column)):
        return column
    return pc.utf8_trim_whitespace(column)


def _iterate_contents(column: pa.ChunkedArray) -> Iterator[pa.Buffer]:
    """Yield the concatenated cells of each chunk of `column`."""
    for chunk in filter(len, column.chunks):
        offsets = _get_offsets(chunk)
        if offsets[-1] > offsets[0]:
            yield chunk.buffers()[2][offsets[0] : offsets[-1]]


def _get_offsets(strings: pa.Array) -> np.ndarray:
    return np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)
