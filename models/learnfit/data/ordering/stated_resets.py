"""The columns in `data.reset`, which may label blocks, flag their first trials or count their trials."""

import numpy as np

from learnfit.data.names import NESTED_PERIODS
from learnfit.data.notes import ReadingNotes
from learnfit.data.ordering.reset_counters import find_counter_resets
from learnfit.data.ordering.reset_flags import find_flagged_resets
from learnfit.data.table import Table
from learnfit_schemas.data import DataOptions
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_MAX_RESET_SHARE = 0.8
_MIN_STEP_COUNT = 10


def find_marked_resets(table: Table, name: str) -> tuple[np.ndarray, ReadingNotes] | None:
    """Return the rows of sorted `table` that start a block, or None if column `name` labels the blocks."""
    flagged = find_flagged_resets(table, name)
    return flagged if flagged or name in NESTED_PERIODS else find_counter_resets(table, name)


def check_reset_frequency(table: Table, layout: Layout, options: DataOptions) -> None:
    """Raise `InputError` if a column in `options.reset` but not in `layout` resets nearly every trial."""
    stated_names = options.reset or []
    for name in stated_names:
        if name in layout.reset or name in layout.columns or name not in table:
            continue
        is_change = (np.diff(table.factorise_column(name)[0]) != 0)[np.diff(table.participant_indices) == 0]
        is_frequent = len(is_change) >= _MIN_STEP_COUNT and is_change.mean() > _MAX_RESET_SHARE
        if is_frequent and not find_marked_resets(table, name):
            other_names = [other for other in stated_names if other != name]
            raise create_ambiguity_error(
                f"Column {table.source_columns[name]!r} changes on {is_change.mean():.0%} of trials and is "
                "not a counter that restarts, so a reset at each change would prevent learning. Name a "
                "column that labels the blocks.",
                Answer("it does not mark blocks", {"reset": other_names}),
                path="reset",
            )
