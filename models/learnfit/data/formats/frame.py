"""Converting a parsed grid to a data frame."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd
import pyarrow as pa

from learnfit.data.formats.grid import Grid
from learnfit.data.names import deduplicate_names, normalise_name


def convert_grid_to_frame(grid: Grid, spellings: Mapping[str, str]) -> pd.DataFrame:
    """Convert `grid`, dropping exact duplicates of a column and empty columns that have no name.

    A column whose normalised name is in `spellings` takes that spelling, so that it aligns across files.
    """
    named_columns: list[tuple[str, pa.ChunkedArray]] = []
    for name, column in zip(grid.header, grid.columns, strict=True):
        if any(name == other_name and column.equals(other) for other_name, other in named_columns):
            continue
        if name or column.unique().to_pylist() != [""]:
            named_columns.append((name, column))
    name_counts = Counter(normalise_name(name) for name, _ in named_columns)
    header = [
        spellings.get(normalise_name(name), name) if name_counts[normalise_name(name)] == 1 else name
        for name, _ in named_columns
    ]
    table = pa.table([column for _, column in named_columns], names=deduplicate_names(header))
    return table.to_pandas(use_threads=False, integer_object_nulls=True)
