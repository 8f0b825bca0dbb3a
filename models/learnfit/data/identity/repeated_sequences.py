"""Rows that were saved twice under one participant's name, in a table without trial numbers."""

from collections.abc import Collection

import numpy as np

from learnfit.data.identity.duplicates import RESPONSE_TIME_NAME
from learnfit.data.table import Table
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_WINDOW_LENGTH = 12
# Response times with fewer distinct values in a window can repeat by chance.
_MIN_DISTINCT_TIMES = 8


def check_repeated_sequences(table: Table, layout: Layout, other_columns: Collection[str]) -> None:
    """Raise `InputError` if a participant's first or last trials recur, with equal response times."""
    columns = [name for name in layout.columns if name in table]
    # A design table has no column of responses that can be missed.
    if not any(layout.columns[name].missing == "skip" for name in columns):
        return
    for name in filter(RESPONSE_TIME_NAME.search, (*columns, *other_columns)):
        times = table[name]
        if isinstance(times, np.ndarray) and (pair := _find_repeated_window(table, times, columns)):
            raise create_ambiguity_error(
                f"{table.describe_row(max(pair))} starts {_WINDOW_LENGTH} or more rows that repeat those "
                f"from {table.describe_origin(min(pair))}, with the same {table.source_columns[name]!r}. "
                "Remove rows that were saved twice.",
                Answer("each row is another trial", {"columns": {"trial": None}}),
            )


def _find_repeated_window(
    table: Table, times: np.ndarray, columns: Collection[str]
) -> tuple[int, int] | None:
    """Return the first rows of two windows of one participant with equal `times` and `columns`, or None."""
    participants = table.participant_indices
    offsets = np.searchsorted(participants, np.arange(len(table.participants) + 1))
    times = np.where(np.isnan(times), np.inf, times)
    for anchors in (offsets[:-1], np.maximum(offsets[1:] - _WINDOW_LENGTH, 0)):
        rows = np.flatnonzero(times == np.repeat(times[anchors], np.diff(offsets)))
        originals = anchors[participants[rows]]
        is_candidate = (np.abs(rows - originals) >= _WINDOW_LENGTH) & (
            np.maximum(rows, originals) + _WINDOW_LENGTH <= offsets[participants[rows] + 1]
        )
        pairs = np.stack([originals, rows])[:, is_candidate]
        for shift in range(1, _WINDOW_LENGTH):
            if pairs.size:
                pairs = pairs[:, times[pairs[0] + shift] == times[pairs[1] + shift]]
        if not pairs.size:
            continue
        windows = pairs[:, :, None] + np.arange(_WINDOW_LENGTH)
        sorted_times = np.sort(times[windows[0]])
        is_repeat = (sorted_times[:, 1:] != sorted_times[:, :-1]).sum(axis=1) + 1 >= _MIN_DISTINCT_TIMES
        for name in columns:
            codes = table.factorise_column(name)[0]
            is_repeat &= (codes[windows[0]] == codes[windows[1]]).all(axis=1)
        if is_repeat.any():
            original, copy = pairs[:, is_repeat.argmax()].tolist()
            return original, copy
    return None
