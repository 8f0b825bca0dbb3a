"""Excel workbooks (.xlsx and .xls)."""

import re
import zlib
from dataclasses import replace
from io import BytesIO
from itertools import chain, pairwise
from zipfile import BadZipFile, ZipFile

lazy from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from learnfit.data import limits
from learnfit.data.cells import format_value
from learnfit.data.formats.grid import Grid, extract_grid
from learnfit.data.formats.messages import NO_HEADER_MESSAGE, SUPPORTED_FORMATS_HINT
from learnfit_schemas.errors import InputError

_XLSX_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# Captures the column letters and row number of a cell's XML element. A cell that has only formatting ends
# in "/>" and is not loaded, so it does not match.
_CELL_REFERENCE = re.compile(rb"""\sr=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*(?<!/)>""")
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si[\s/>]")
# Captures the index of the shared string that a cell holds.
_SHARED_STRING_REFERENCE = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v(?:\s[^<>]*)?>\s*(\d{1,12})""")
# Shorter strings, markup included, take memory in proportion to the unpacked size, which has its own limit.
_MIN_LONG_TEXT_BYTES = 128
_MAX_LONG_TEXT_BYTES = 2**27
# A sheet is loaded as a dense rectangle, at about 50 bytes for each empty cell. The larger limit applies.
_MAX_EMPTY_CELLS = 8_000_000
_MAX_EMPTY_CELLS_PER_VALUE = 50


def is_workbook(content: bytes) -> bool:
    return content.startswith((_XLSX_SIGNATURE, _XLS_SIGNATURE))


def parse_workbook(content: bytes) -> list[Grid]:
    """Return the table of each visible sheet that has one."""
    try:
        if content.startswith(_XLSX_SIGNATURE):
            _check_unpacked_size(content)
        grids = _parse_visible_sheets(content)
    except (CalamineError, BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"The workbook cannot be opened ({error}). {SUPPORTED_FORMATS_HINT}") from None
    if not grids:
        raise InputError(NO_HEADER_MESSAGE)
    return grids


def _parse_visible_sheets(content: bytes) -> list[Grid]:
    """Return the table of each visible worksheet that has a header."""
    workbook = CalamineWorkbook.from_filelike(BytesIO(content))
    grids = []
    for metadata in workbook.sheets_metadata:
        if metadata.visible != SheetVisibleEnum.Visible or metadata.typ != SheetTypeEnum.WorkSheet:
            continue
        rows = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False).to_python(
            skip_empty_area=False, preserve_errors=True
        )
        grid = extract_grid(
            [cell.value if isinstance(cell, CellError) else format_value(cell) for cell in row]
            for row in rows
        )
        if grid:
            grids.append(replace(grid, notes={"format": "excel", "sheet": metadata.name, **grid.notes}))
    return grids


def _check_unpacked_size(content: bytes) -> None:
    """Reject an .xlsx archive that would exhaust memory, as a single cell in a sheet's last row can."""
    with ZipFile(BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                "The file is a ZIP archive but not an .xlsx workbook. Extract its files and send those. "
                f"{SUPPORTED_FORMATS_HINT}"
            )
        unpacked_size = sum(entry.file_size for entry in archive.infolist())
        limits.check_limit(unpacked_size, limits.MAX_BYTES, "bytes unpacked")
        string_lengths = _measure_shared_strings(archive)
        area = value_count = text_length = 0
        for entry in archive.infolist():
            xml = archive.read(entry)
            sheet_area, sheet_value_count = _count_sheet_cells(xml)
            area += sheet_area
            value_count += sheet_value_count
            if string_lengths:
                indices = _SHARED_STRING_REFERENCE.finditer(xml)
                text_length += sum(string_lengths.get(int(match[1]), 0) for match in indices)
    limits.check_limit(area, limits.MAX_SHEET_CELLS, "cells up to the last one in use")
    limits.check_limit(
        area - value_count,
        max(_MAX_EMPTY_CELLS, _MAX_EMPTY_CELLS_PER_VALUE * value_count),
        "empty cells before the last one in use, which may be a stray cell far from the table",
    )
    limits.check_limit(text_length, _MAX_LONG_TEXT_BYTES, "bytes in cells of long text")


def _measure_shared_strings(archive: ZipFile) -> dict[int, int]:
    """Return the length in bytes of each long shared string, by index. Loading copies it into each cell."""
    lengths: dict[int, int] = {}
    for entry in archive.infolist():
        if entry.filename.lower().endswith("sharedstrings.xml"):
            xml = archive.read(entry)
            offsets = chain((match.start() for match in _SHARED_STRING_START.finditer(xml)), [len(xml)])
            for index, (start, end) in enumerate(pairwise(offsets)):
                if end - start > _MIN_LONG_TEXT_BYTES:
                    lengths[index] = end - start
    return lengths


def _count_sheet_cells(sheet_xml: bytes) -> tuple[int, int]:
    """Return the area from A1 to the last row and column that hold a value, and the number of values."""
    references = _CELL_REFERENCE.findall(sheet_xml)
    column_letters = {letters for letters, _ in references}
    column_count = max((_parse_column_number(letters.decode()) for letters in column_letters), default=0)
    row_count = max((int(row_number) for _, row_number in references), default=0)
    return column_count * row_count, len(references)


def _parse_column_number(letters: str) -> int:
    """Convert a column's letters to its number: A is 1 and AA is 27."""
    column_number = 0
    for letter in letters.upper():
        column_number = 26 * column_number + ord(letter) - ord("A") + 1
    return column_number
