"""Reset columns that count the trials of each block, as `block_trial` does, instead of labelling them."""

import numpy as np

from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table

# A counter increases on at least this fraction of the rows, and by exactly 1 on at least the second.
_MIN_RISING_FRACTION = 0.8
_MIN_UNIT_STEP_FRACTION = 0.5


def flag_counter_restarts(numbers: np.ndarray, is_start: np.ndarray) -> np.ndarray | None:
    """Return the rows outside `is_start` at which `numbers` decrease, or None if they are not a counter."""
    steps = np.where(is_start[1:], np.nan, numbers[1:] - numbers[:-1])
    step_count = np.count_nonzero(~is_start)
    if np.count_nonzero(steps == 1) <= _MIN_UNIT_STEP_FRACTION * step_count:
        return None
    if np.count_nonzero(steps > 0) < _MIN_RISING_FRACTION * step_count:
        return None
    return np.append(False, steps < 0)


def find_counter_resets(table: Table, name: str) -> tuple[np.ndarray, ReadingNotes] | None:
    """Return the rows of sorted `table` that start a block, or None if column `name` never restarts."""
    cells = table[name]
    if not isinstance(cells, np.ndarray):
        return None
    rows = np.flatnonzero(~np.isnan(cells))
    is_start = np.diff(table.participant_indices[rows], prepend=-1) != 0
    is_known_restart = flag_counter_restarts(cells[rows], is_start)
    if is_known_restart is None or not is_known_restart.any():
        return None
    is_restart = np.zeros(len(table), bool)
    is_restart[rows] = is_known_restart
    sentence = f"Column {table.source_columns[name]!r} counts trials, and a block starts where it restarts."
    return is_restart, ReadingNotes.from_assumption(sentence)
