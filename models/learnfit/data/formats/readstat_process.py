"""A script that parses an SPSS or Stata file in its own process, since ReadStat can crash on a damaged one.

Its arguments are the name of a `pyreadstat` function and the limit on cells. It reads the file from standard
input and writes a pickled result to standard output. It does not import learnfit, so that it starts quickly.
"""

import pickle
import sys
from io import BytesIO
from typing import Any

lazy import pyreadstat


def read_table(content: bytes, function_name: str, cell_limit: int) -> dict[str, Any]:
    """Return the table's `shape` and, unless it has more than `cell_limit` cells, its columns and labels."""
    read_file = getattr(pyreadstat, function_name)
    _, metadata = read_file(BytesIO(content), metadataonly=True, output_format="dict")
    # The library allocates the declared shape before it reads a row. SPSS files may omit the row count.
    row_count = max(metadata.number_rows or 0, 0)
    column_count = metadata.number_columns
    if row_count * column_count > cell_limit:
        return {"shape": (row_count, column_count)}
    row_limit = 0 if row_count else cell_limit // max(column_count, 1) + 1
    columns, metadata = read_file(BytesIO(content), row_limit=row_limit, output_format="dict")
    return {
        "shape": (max(map(len, columns.values()), default=0), column_count),
        "columns": columns,
        "value_labels": metadata.variable_value_labels,
        "storage_types": metadata.readstat_variable_types,
    }


def main() -> None:
    try:
        result = read_table(sys.stdin.buffer.read(), sys.argv[1], int(sys.argv[2]))
    except Exception as error:  # The library's C callbacks raise many types for damaged input.
        result = {"error": str(error)}
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main()
