"""The compiled loops of the behaviour statistics."""

import numpy as np
from numba import njit, types


def _make_readonly_array_type(element_type: types.Type, dimension_count: int) -> types.Array:
    # Layout "A" accepts any strides, so an array that all replicates share is broadcast without a copy.
    return types.Array(element_type, dimension_count, "A", readonly=True)


_FLOAT_MATRIX = _make_readonly_array_type(types.float64, 2)
_BYTE_MATRIX = _make_readonly_array_type(types.int8, 2)
_INDEX_MATRIX = _make_readonly_array_type(types.int64, 2)
_INDEX_VECTOR = _make_readonly_array_type(types.int64, 1)


@njit(  # type: ignore[untyped-decorator]
    (_FLOAT_MATRIX, _BYTE_MATRIX, _INDEX_VECTOR, _INDEX_VECTOR, types.int64, types.int64),
    cache=True,
    nogil=True,
)
def sum_by_cell(
    values: np.ndarray,
    cell_indices: np.ndarray,
    condition_indices: np.ndarray,
    offsets: np.ndarray,
    condition_count: int,
    cell_count: int,
) -> np.ndarray:
    """Return the sum and the count of `values` as [replicates, participants, conditions, cells, 2].

    `values` and `cell_indices` are [replicates, rows]. Rows with a negative cell index or a NaN value are
    excluded. Participant i has the rows from `offsets[i]` up to `offsets[i + 1]`.
    """
    totals = np.zeros((len(values), len(offsets) - 1, condition_count, cell_count, 2))
    for replicate in range(len(values)):
        row_values, row_cells = values[replicate], cell_indices[replicate]
        for participant_index in range(len(offsets) - 1):
            participant_totals = totals[replicate, participant_index]
            # Unsigned indices avoid numba's test for negative ones.
            start, stop = np.uint64(offsets[participant_index]), np.uint64(offsets[participant_index + 1])
            for row in range(start, stop):
                if row_cells[row] >= 0 and not np.isnan(row_values[row]):
                    condition, cell = np.uint64(condition_indices[row]), np.uint64(row_cells[row])
                    participant_totals[condition, cell, 0] += row_values[row]
                    participant_totals[condition, cell, 1] += 1
    return totals


@njit((_INDEX_MATRIX,), cache=True, nogil=True)  # type: ignore[untyped-decorator]
def find_previous_rows(contexts: np.ndarray) -> np.ndarray:
    """Return the latest earlier row with the same context, or -1, for `contexts` [replicates, rows].

    Rows with a negative context are ignored.
    """
    previous_rows = np.full(contexts.shape, -1)
    for replicate in range(len(contexts)):
        latest_rows = np.full(max(contexts[replicate].max() + 1, 0), -1)
        for row, context in enumerate(contexts[replicate]):
            if context >= 0:
                previous_rows[replicate, row] = latest_rows[context]
                latest_rows[context] = row
    return previous_rows
