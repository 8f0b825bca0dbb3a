"""Trial counters under an unknown name, in a table whose rows are reversed or shuffled."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from learnfit.data.ordering.clocks import ROW_NUMBER_NAME, create_order_question, has_clock_name, read_clock
from learnfit.data.table import Table

_STIMULUS_NAME = re.compile(
    r"stim|item|image|img|pic|face|word|cue|cond|problem|offer|gamble|thisindex|(?<![a-z])id$|trial.?id$",
    re.IGNORECASE,
)
_COUNTDOWN_NAME = re.compile(r"remain|left|countdown|to.?go", re.IGNORECASE)
_MIN_GROUP_ROWS = 10
_PREFILTER_ROW_COUNT = 40
# Excluded rows leave gaps in a counter.
_MIN_UNIT_STEP_SHARE = 0.8


def check_unsorted_counters(table: Table, names: Collection[str], scopes: Sequence[np.ndarray]) -> None:
    """Raise `InputError` if one of the columns `names` numbers each participant's rows in another order.

    `scopes` is as in `check_clocks`. A rising counter or onset confirms the order of the rows, so the column
    is then a stimulus index or a countdown.
    """
    names = [name for name in names if not ROW_NUMBER_NAME.fullmatch(name)]
    is_participant_start = np.diff(table.participant_indices, prepend=-1) != 0
    first_row_count = int(np.append(scopes[-1][1:], True).argmax()) + 1
    max_range = 2 * (int(np.append(is_participant_start[1:], True).argmax()) + 1)
    for name in names:
        values = table[name]
        if not isinstance(values, np.ndarray) or values[0] % 1 != 0 or _COUNTDOWN_NAME.search(name):
            continue
        first_values = values[: min(first_row_count, _PREFILTER_ROW_COUNT)].tolist()
        if len(set(first_values)) < len(first_values) or max(first_values) - min(first_values) > max_range:
            continue
        is_descent = np.append(False, values[1:] < values[:-1]) & ~scopes[-1]
        if not is_descent.any():
            continue
        if (is_descent | scopes[-1]).all():
            is_counter = _is_permutation(values, scopes[-1])
        else:
            is_counter = not _STIMULUS_NAME.search(name) and _is_permutation(values, is_participant_start)
        if is_counter:
            if any(_confirms_order(table, other, scopes[-1]) for other in names):
                return
            raise create_order_question(table, name, int(is_descent.argmax()))


def _is_permutation(values: np.ndarray, is_start: np.ndarray) -> bool:
    """Return whether `values` are distinct and mostly consecutive within each group that `is_start` flags."""
    if len(values) < _MIN_GROUP_ROWS * np.count_nonzero(is_start):
        return False
    steps = np.diff(values[np.lexsort([values, np.cumsum(is_start)])])[~is_start[1:]]
    return bool((steps >= 1).all() and (steps == 1).mean() >= _MIN_UNIT_STEP_SHARE)


def _confirms_order(table: Table, name: str, is_start: np.ndarray) -> bool:
    """Return whether column `name` is a counter or an onset that rises within groups."""
    if (clock := read_clock(table, name)) is None:
        return False
    steps = np.diff(clock.values)[~is_start[1:]]
    is_expected_step = steps > 0 if clock.is_absolute or has_clock_name(name) else steps == 1
    return bool(is_expected_step.mean() >= _MIN_UNIT_STEP_SHARE)
