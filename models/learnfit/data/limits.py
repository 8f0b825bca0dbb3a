"""Size limits on input data."""

from learnfit_schemas.data import MAX_COLUMNS
from learnfit_schemas.errors import InputError

MAX_FILES = 20_000
MAX_BYTES = 2**30
MAX_ROWS = 20_000_000
MAX_CELLS = 200_000_000
# Lower than MAX_CELLS because a sheet is loaded as a dense rectangle of Python objects.
MAX_SHEET_CELLS = 30_000_000
MAX_LINE_LENGTH = 1_000_000
# Lower than MAX_CELLS because R's strings and MATLAB's cells and struct fields each become a Python object.
MAX_OBJECTS = 5_000_000
# These bound the memory that a small file can claim. Up to the first value of a pair, any file is accepted.
MAX_CELLS_OF_SMALL_FILE = 20_000_000
MAX_CELLS_PER_BYTE = 10
MAX_UNPACKED_BYTES_OF_SMALL_FILE = 2**26
MAX_COMPRESSION_RATIO = 100


def check_limit(count: int, limit: int, unit: str) -> None:
    """Raise `InputError` if `count` exceeds `limit`. `unit` names what is counted, in the plural."""
    if count > limit:
        raise InputError(
            f"The data have {count:,} {unit}; the limit is {limit:,}. Remove what the analysis does not need."
        )


def check_shape(row_count: int, column_count: int) -> None:
    """Raise `InputError` if a table of this shape has too many rows, columns or cells."""
    check_limit(row_count, MAX_ROWS, "rows")
    check_limit(column_count, MAX_COLUMNS, "columns")
    check_limit(row_count * column_count, MAX_CELLS, "cells")


def check_expansion(row_count: int, column_count: int, file_size: int) -> None:
    """Apply `check_shape`, and raise `InputError` if the table is too large for `file_size` bytes."""
    check_shape(row_count, column_count)
    unit = f"cells in a file of {file_size:,} bytes"
    check_limit(row_count * column_count, compute_cell_limit(file_size), unit)


def compute_cell_limit(file_size: int) -> int:
    """Return the number of cells that a file of `file_size` bytes may hold."""
    return min(MAX_CELLS, max(MAX_CELLS_OF_SMALL_FILE, MAX_CELLS_PER_BYTE * file_size))


def compute_unpacked_size_limit(file_size: int) -> int:
    """Return the number of bytes to which a compressed file of `file_size` bytes may expand."""
    return min(MAX_BYTES, max(MAX_UNPACKED_BYTES_OF_SMALL_FILE, MAX_COMPRESSION_RATIO * file_size))


def check_unpacked_size(unpacked_size: int, file_size: int) -> None:
    """Raise `InputError` if `unpacked_size`, which may be a partial count, exceeds the file's limit."""
    limit = compute_unpacked_size_limit(file_size)
    if unpacked_size > limit:
        raise InputError(
            f"The file of {file_size:,} bytes has too many bytes unpacked; the limit is {limit:,}. "
            "Save it without compression, or remove what the analysis does not need."
        )
