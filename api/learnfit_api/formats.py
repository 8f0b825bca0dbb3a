"""Streaming encoders from a table's chunks to JSON, CSV and Parquet. Each round-trips floats exactly."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import chain

import pyarrow as pa
from pyarrow import compute, csv, parquet
from pydantic_core import to_json

_FORMULA_PATTERN = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER_PATTERN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def encode_json(chunks: Iterable[pa.Table]) -> Iterator[bytes]:
    """Yield one JSON array of row objects, with null for NaN and infinity."""
    yield b"["
    separator = b""
    for chunk in chunks:
        if len(chunk):
            # The slice removes the brackets of the chunk's own array.
            yield separator + to_json(chunk.to_pylist(), inf_nan_mode="null")[1:-1]
            separator = b","
    yield b"]"


def _escape_formulas(column: pa.Array) -> pa.Array:
    """Prefix an apostrophe to each string in `column` that a spreadsheet would evaluate as a formula."""
    value_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not (pa.types.is_string(value_type) or pa.types.is_large_string(value_type)):
        return column
    strings = column.cast(pa.string())
    is_formula = compute.and_not(
        compute.match_substring_regex(strings, _FORMULA_PATTERN),
        compute.match_substring_regex(strings, _NUMBER_PATTERN),
    )
    return compute.if_else(is_formula, compute.binary_join_element_wise("'", strings, ""), strings)


def encode_csv(chunks: Iterable[pa.Table]) -> Iterator[bytes]:
    """Yield a CSV file with one header row, and with formulas escaped in the header and the cells."""
    for index, chunk in enumerate(chunks):
        column_names = _escape_formulas(pa.array(chunk.column_names)).to_pylist()
        table = pa.table([_escape_formulas(column) for column in chunk.columns], column_names)
        buffer = BytesIO()
        csv.write_csv(table, buffer, csv.WriteOptions(include_header=index == 0))
        yield buffer.getvalue()


def encode_parquet(chunks: Iterable[pa.Table]) -> Iterator[bytes]:
    """Yield a Parquet file with a row group for each of `chunks`, of which there must be at least one."""
    remaining_chunks = iter(chunks)
    first_chunk = next(remaining_chunks)
    buffer = BytesIO()
    with parquet.ParquetWriter(buffer, first_chunk.schema) as writer:
        for chunk in chain([first_chunk], remaining_chunks):
            writer.write_table(chunk)
            yield buffer.getvalue()
            # The writer tracks its file offset itself, so the buffer can be emptied.
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


@dataclass(frozen=True)
class TableFormat:
    media_type: str
    encode_chunks: Callable[[Iterable[pa.Table]], Iterator[bytes]]


TABLE_FORMATS = {
    "json": TableFormat("application/json", encode_json),
    "csv": TableFormat("text/csv", encode_csv),
    "parquet": TableFormat("application/vnd.apache.parquet", encode_parquet),
}


def slice_chunks(chunks: Iterable[pa.Table], offset: int, limit: int | None) -> Iterator[pa.Table]:
    """Yield up to `limit` rows after the first `offset`. The first chunk, even if empty, gives the schema."""
    for index, chunk in enumerate(chunks):
        selected_rows = chunk.slice(min(offset, len(chunk)), limit)
        offset = max(offset - len(chunk), 0)
        if len(selected_rows) or index == 0:
            yield selected_rows
        if limit is not None:
            limit -= len(selected_rows)
            if limit == 0:
                return
