"""Text delimited by tabs, semicolons, commas, pipes or spaces."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO, TextIOWrapper
from itertools import chain, islice
from statistics import mode

from learnfit.data import limits
from learnfit.data.formats.arrow_csv import parse_regular_rows
from learnfit.data.formats.grid import (
    SAMPLE_ROW_COUNT,
    Grid,
    build_grid,
    find_header_index,
    parse_header,
    trim_row,
)
from learnfit.data.formats.messages import NO_HEADER_MESSAGE
from learnfit.data.formats.row_block import transpose_rows
from learnfit.data.formats.row_names import has_row_names
from learnfit_schemas.data import MAX_COLUMNS
from learnfit_schemas.errors import InputError

# In order of preference when their scores tie.
_DELIMITERS = "\t;,|"
_CHUNK_SIZE = 2**14
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")
_JSON_LINE = re.compile(r'^(\[\s*)?\{\s*"', re.MULTILINE)
_PREFIXED_JSON_MESSAGE = "The file has other text, such as a comment, before its JSON. Remove that text."
_EPRIME_LOG_START = re.compile(r"\s*\*\*\* (Header|LogFrame) Start \*\*\*")


def parse_delimited_text(text: str) -> Grid:
    """Detect the delimiter of `text` and return its table."""
    if _EPRIME_LOG_START.match(text):
        raise InputError(
            "The file is an E-Prime text log, which lists each trial on several lines and is not a table. "
            "Open its .edat2 or .edat3 file in E-DataAid (after E-Merge, for several participants), and "
            "export it as tab-delimited text. E-Recovery rebuilds a lost .edat file from the log."
        )
    delimiter = _detect_delimiter(text)
    if '"' in text and delimiter != " " and " " in text and '" ' in text:
        # The strict CSV reader rejects spaces after a closing quotation mark.
        text = re.sub(rf'" +(?=[{delimiter}\r\n]|\Z)', '"', text)
    content = text.encode()
    reader = csv.reader(
        _iterate_lines(content, delimiter), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        # A quoted cell can span lines, so each row is kept with the number of its last line.
        numbered_rows = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROW_COUNT)]
        sample = [row for row, _ in numbered_rows]
        header_index = find_header_index(sample)
        if header_index is None:
            raise InputError(_PREFIXED_JSON_MESSAGE if _JSON_LINE.search(text) else NO_HEADER_MESSAGE)
        header = parse_header(sample[header_index])
        limits.check_shape(0, len(header))
        first_rows = sample[header_index + 1 :]
        first_line = next(islice(_LINE.finditer(content), numbered_rows[header_index][1], None), None)
        column_count = len(header)
        if first_line and has_row_names(sample[header_index], first_rows, first_line[1].decode()):
            header += [""] * (len(sample[header_index]) - len(header))
            column_count = len(header) + 1
        block = None
        if first_line and len(sample) == SAMPLE_ROW_COUNT:
            usual_length = mode([len(row) for row in first_rows if row] or [0])
            if column_count <= usual_length <= MAX_COLUMNS:
                block = parse_regular_rows(
                    content[first_line.start() :], delimiter, column_count, usual_length
                )
        block = block or transpose_rows(chain(first_rows, reader), column_count, len(content))
    except csv.Error as error:
        if _JSON_LINE.search(text, 0, _CHUNK_SIZE):
            raise InputError(_PREFIXED_JSON_MESSAGE) from None
        raise InputError(
            f"Line {reader.line_num} cannot be read ({error}). "
            "Check that line and those above it for an unmatched quotation mark."
        ) from None
    grid = build_grid(header, header_index + 1, block, delimiter)
    return replace(grid, notes={"format": "text", "delimiter": delimiter, **grid.notes})


def _detect_delimiter(text: str) -> str:
    """Return the delimiter with the best score on the start of `text`, or a space if none gives a table."""
    sample = text[: limits.MAX_LINE_LENGTH].encode()
    scores = {
        delimiter: score
        for delimiter in _DELIMITERS
        if ord(delimiter) in sample and (score := _score_delimiter(sample, delimiter))
    }
    return max(scores, key=scores.__getitem__, default=" ")


def _score_delimiter(sample: bytes, delimiter: str) -> tuple[int, int] | None:
    """Count the header names that contain no other delimiter, and the rows that `delimiter` splits.

    Return None if there is no header, or if fewer than half of the rows below it are split.
    """
    reader = csv.reader(_iterate_lines(sample, delimiter), delimiter=delimiter)
    try:
        rows = list(islice(reader, SAMPLE_ROW_COUNT))
    except csv.Error:
        return None
    header_index = find_header_index(rows)
    if header_index is None:
        return None
    data_rows = [row for row in rows[header_index + 1 :] if "".join(row).strip()]
    column_count = max(map(len, data_rows), default=MAX_COLUMNS)
    header = trim_row(rows[header_index])[:column_count]
    name_count = sum(not re.search(f"[{_DELIMITERS}]", name) for name in header)
    split_row_count = sum(len(row) > 1 for row in data_rows)
    if 2 * split_row_count < len(data_rows):
        return None
    return name_count, split_row_count


def _iterate_lines(content: bytes, delimiter: str) -> Iterator[str]:
    """Iterate over the lines of UTF-8 `content`, enforcing the line length limit once for each chunk."""
    stream = TextIOWrapper(BytesIO(content), "utf-8", newline="")

    def read_chunk() -> list[str]:
        lines = stream.readlines(_CHUNK_SIZE)
        limits.check_limit(max(map(len, lines), default=0), limits.MAX_LINE_LENGTH, "characters in one line")
        if delimiter == " ":
            return [line.strip().replace("\t", " ") for line in lines]
        return lines

    return chain.from_iterable(iter(read_chunk, []))
