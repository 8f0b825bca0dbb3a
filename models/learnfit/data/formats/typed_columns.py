"""Building a `Grid` from the NumPy columns of a binary format."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from learnfit.data.cells import format_value
from learnfit.data.formats.grid import Grid
from learnfit.data.names import KEY_COLUMN_ALIASES, normalise_name


def build_typed_grid(columns: Mapping[str, np.ndarray], notes: dict[str, Any]) -> Grid:
    """Return the table of `columns`, which have equal lengths. NaN and None are missing."""
    row_count = max(map(len, columns.values()), default=0)
    arrays = [pa.chunked_array([_convert_column(column)]) for column in columns.values()]
    return Grid([format_value(name).strip() for name in columns], arrays, np.arange(1, row_count + 1), notes)


@lru_cache(maxsize=4096)
def get_key_role(name: str) -> str | None:
    """Return the key column, such as "participant", of which `name` is a usual name, or None."""
    normalised_name = normalise_name(name)
    if normalised_name == "id":
        return "participant"
    for role, aliases in KEY_COLUMN_ALIASES.items():
        if normalised_name in map(normalise_name, [role, *aliases]):
            return role
    return None


def _convert_column(column: np.ndarray) -> pa.Array:
    if column.dtype.kind in "biuf":
        array = pa.array(column.astype(column.dtype.newbyteorder("="), copy=False), from_pandas=True)
        if array.type == pa.float32():
            # The shortest decimal form recovers 0.1, which a direct cast turns into 0.10000000149.
            return array.cast(pa.string()).cast(pa.float64())
        return array.cast(pa.int8()) if array.type == pa.bool_() else array
    # Each distinct value is formatted once. The dictionary keeps repeated long text small.
    codes, distinct_values = pd.factorize(column)
    texts = [format_value(int(value) if isinstance(value, bool) else value) for value in distinct_values]
    text_codes, distinct_texts = pd.factorize(np.array(texts, object))
    indices = pa.array(np.append(text_codes, 0)[codes], pa.int32(), mask=codes < 0)
    return pa.DictionaryArray.from_arrays(indices, pa.array(distinct_texts, pa.string()))
