"""Runs that were aborted and started again within one file, as a counter or an onset shows."""

from collections.abc import Collection, Sequence

import numpy as np

from learnfit.data.notes import ReadingNotes
from learnfit.data.ordering.clocks import MIN_REGULARITY, has_clock_name, measure_regularity, read_clock
from learnfit.data.table import Table
from learnfit_schemas.errors import InputError
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_MAX_RESTART_SHARE = 0.1
_SAMPLE_STEP_COUNT = 500


def check_aborted_runs(table: Table, names: Collection[str], is_start: np.ndarray) -> None:
    """Raise `InputError` if a clock among `names` starts again for at most half of the participants.

    `table` is sorted, and `is_start` flags the rows that start a participant, a period or a file. A clock
    that starts again for most participants marks the runs of the design.
    """
    for name in filter(has_clock_name, names):
        clock = read_clock(table, name)
        if clock is None or clock.is_absolute:
            continue
        is_restart = _flag_restarts(clock.values, is_start)
        if not 0 < is_restart.mean() <= _MAX_RESTART_SHARE:
            continue
        restarted_count = len(np.unique(table.participant_indices[is_restart]))
        steps = np.diff(clock.values)[~(is_start | is_restart)[1:]][:_SAMPLE_STEP_COUNT]
        is_regular = measure_regularity(steps[~np.isnan(steps)], outlier_share=0.1) >= MIN_REGULARITY
        if is_regular and restarted_count <= len(table.participants) / 2:
            source = table.source_columns[name]
            raise create_ambiguity_error(
                f"{table.describe_row(int(is_restart.argmax()))}: column {source!r} starts again here, as it "
                f"does for only {restarted_count:,} of {len(table.participants):,} participants.",
                Answer("the rows before it are an aborted run", {"keep_last_run": source}),
                Answer("all rows are consecutive trials", {"columns": {"trial": None}}),
            )


def drop_aborted_runs(table: Table, name: str, periods: Sequence[str]) -> tuple[Table, ReadingNotes]:
    """Drop the rows before the last restart of column `name` in each participant's session and block."""
    clock = read_clock(table, name)
    if clock is None:
        raise InputError(f"{name!r} is neither a counter nor an onset.", "keep_last_run")
    keys = [table.factorise_column(key)[0] for key in (*reversed(periods), "participant")]
    order = np.lexsort(keys)
    is_start = np.append(True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0))
    is_run_start = is_start | _flag_restarts(clock.values[order], is_start)
    # A run is its group's last if the next run starts another group.
    is_last_run = np.append(is_start[is_run_start][1:], True)
    is_retained = np.empty(len(table), bool)
    is_retained[order] = is_last_run[np.cumsum(is_run_start) - 1]
    notes = ReadingNotes(excluded_rows={"aborted run": table.raw_indices[~is_retained]})
    return table.select_rows(is_retained), notes


def _flag_restarts(values: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Flag each row where `values` fall at least halfway back to their group's first, and stay there."""
    is_restart = np.append(False, values[1:] < values[:-1]) & ~is_start
    rows = np.flatnonzero(is_restart)
    start_rows = np.flatnonzero(is_start)
    first_values = values[start_rows[np.searchsorted(start_rows, rows) - 1]]
    # A single low value, such as an onset of 0, marks a missed trial.
    stays_low = values[np.minimum(rows + 1, len(values) - 1)] <= values[rows - 1]
    is_restart[rows] = stays_low & ~(2 * values[rows] > first_values + values[rows - 1])
    return np.asarray(is_restart)
