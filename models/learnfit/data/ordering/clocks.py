"""Testing the order of trials against *clocks*: onset, timestamp and counter columns.

A numeric clock is recognised by its *regularity*: the smallest step between consecutive values divided by
the median step. Trials take similar times, so their onsets are regular. Sorted response times are not, and
nor are the merged onsets of runs that each start from zero.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from learnfit.data.cells import broadcast_to_rows
from learnfit.data.names import FILE_NAME_COLUMN
from learnfit.data.table import Table
from learnfit.data.timestamps import SECONDS_PER_DAY, parse_timestamps, split_timestamp, starts_with_timestamp
from learnfit_schemas.errors import InputError
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_TIME_NAME = re.compile(r"onset|time(?!out|s_)|stamp|clock|start|stopped|elapsed|date", re.IGNORECASE)
_DURATION_NAME = re.compile(
    r"(?<![a-z])rt(?![a-z])|(reaction|response|decision).?time|duration", re.IGNORECASE
)
_COUNTER_NAME = re.compile(
    r"this(trial)?n$|count|(^|trial.?)order$|^n?.?trials?.?(idx|i)?$|^iter", re.IGNORECASE
)
# The row numbers that pandas, R and SPSS add when they save a table in any order.
ROW_NUMBER_NAME = re.compile(r"unnamed.*|x|v1|\.+1|index|level_0|row.?(n.*|id|index)?|casenum", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d:\d\d(\.\d+)?")
# A Unix time, in seconds or a smaller unit, exceeds this.
_MIN_UNIX_TIME = 10**9
MIN_REGULARITY = 0.25
# Random values reach a regularity r over n steps with a probability near exp(-0.7 * r * n).
_MIN_EVIDENCE = 10
_MIN_NAMED_EVIDENCE = 3
# A sequence is mostly rising if at most this share of its steps are not positive.
_MAX_RESTART_SHARE = 0.2
# Whole numbers with a smaller median step are not onsets in milliseconds.
_MIN_MILLISECOND_STEP = 100
# A run crosses midnight if it has times this close to it on both sides.
_MIDNIGHT_MARGIN_SECONDS = 30 * 60
_MAX_SECONDS_AFTER_MIDNIGHT = 6 * 3600
_SAMPLE_ROW_COUNT = 500
_PREFILTER_ROW_COUNT = 12


@dataclass(frozen=True, eq=False)
class Clock:
    """A column's values as numbers, with NaN for missing cells."""

    name: str
    values: np.ndarray
    # True for dates and Unix times, which never start again.
    is_absolute: bool = False


def read_clock(table: Table, name: str) -> Clock | None:
    """Return column `name` as a clock, or None if it holds neither numbers nor timestamps."""
    if name == FILE_NAME_COLUMN:
        return _read_file_name_clock(table)
    cells = table[name]
    if isinstance(cells, np.ndarray):
        return Clock(name, cells, bool(cells[0] > _MIN_UNIX_TIME) and has_time_name(name))
    levels = cells.categories
    if len(levels) < 2:
        return None
    if _TIME_OF_DAY.fullmatch(levels[0]):
        seconds = pd.to_timedelta(levels, errors="coerce").total_seconds()
        return Clock(name, _unwrap_midnight(table, broadcast_to_rows(seconds, cells.codes, np.nan)))
    if starts_with_timestamp(levels[0]) and (times := parse_timestamps(levels)) is not None:
        return Clock(name, broadcast_to_rows(times, cells.codes, np.nan), is_absolute=True)
    return None


def has_time_name(name: str) -> bool:
    return bool(_TIME_NAME.search(name)) and not _DURATION_NAME.search(name)


def has_clock_name(name: str) -> bool:
    return has_time_name(name) or bool(_COUNTER_NAME.search(name))


def measure_regularity(steps: np.ndarray, outlier_share: float = 0) -> float:
    """Return the smallest of `steps`, ignoring the lowest `outlier_share`, divided by their median."""
    if not steps.size:
        return 0
    steps = np.sort(steps)
    median = steps[len(steps) // 2]
    return float(steps[int(outlier_share * len(steps))] / median) if 0 < median < np.inf else 0


def check_clocks(table: Table, names: Collection[str], scopes: Sequence[np.ndarray]) -> None:
    """Raise `InputError` if a clock among the columns `names` contradicts the order of the rows of `table`.

    Each of `scopes` flags the rows that start a group, outermost first. Order across the groups of the first
    does not matter, and a clock may start again in those of any other.
    """
    is_start = scopes[0]
    is_moved = np.append(False, table.raw_indices[1:] < table.raw_indices[:-1]) & ~is_start
    was_sorted = "trial" in table and bool(is_moved.any())
    first_rows = slice(int(np.append(scopes[-1][1:], True).argmax()) + 1)
    has_confirmation = False
    candidates = []
    for name in names:
        # Trial numbers that agree with the file's order yield only to a column with the name of a time.
        if "trial" in table and not was_sorted and name != FILE_NAME_COLUMN and not has_time_name(name):
            continue
        if ROW_NUMBER_NAME.fullmatch(name) or (clock := read_clock(table, name)) is None:
            continue
        if not clock.is_absolute and _has_early_ties(clock.values):
            continue
        if "trial" not in table and not (clock.is_absolute or has_clock_name(name)):
            # One sort rules out most columns that have no clock's name.
            first_values = np.sort(clock.values[first_rows])
            steps = np.diff(first_values[first_values > 0])
            if len(steps) >= _PREFILTER_ROW_COUNT and measure_regularity(steps, 0.05) < MIN_REGULARITY:
                continue
        is_descent = _flag_descents(clock.values) & ~is_start
        if is_descent.any():
            candidates.append((clock, is_descent))
        if has_time_name(name) and not (is_descent & ~scopes[-1]).any():
            has_confirmation |= not _has_early_ties(clock.values)

    for clock, is_descent in candidates:
        row_index = int(is_descent.argmax())
        rows = _select_sample(is_start, row_index)
        is_named = has_time_name(clock.name)
        if was_sorted and (is_named or not has_confirmation) and _rises_in_file(table, clock, rows, is_start):
            raise create_order_question(table, clock.name, row_index, rises_in_file=True)
        if clock.is_absolute:
            # A date without a time may be a stimulus, unless it changes only between sessions or files.
            is_date = not np.nansum(clock.values[rows] % SECONDS_PER_DAY)
            if not (is_date and (is_descent & ~scopes[-1]).any()):
                raise create_order_question(table, clock.name, row_index)
        elif is_named or "trial" not in table:
            for scope in scopes:
                is_descent &= ~scope
                row_index = int(is_descent.argmax())
                if is_descent.any() and _is_unsorted_clock(clock, _select_sample(is_start, row_index), scope):
                    raise create_order_question(table, clock.name, row_index)


def _unwrap_midnight(table: Table, seconds: np.ndarray) -> np.ndarray:
    """Add a day to the early times of day in `seconds` of each participant whose run crosses midnight."""
    is_after_midnight = seconds < _MIDNIGHT_MARGIN_SECONDS
    if not is_after_midnight.any():
        return seconds
    participants = table.participant_indices
    is_before_midnight = seconds > SECONDS_PER_DAY - _MIDNIGHT_MARGIN_SECONDS
    crossing_participants = np.intersect1d(participants[is_before_midnight], participants[is_after_midnight])
    is_next_day = np.isin(participants, crossing_participants) & (seconds < _MAX_SECONDS_AFTER_MIDNIGHT)
    return np.where(is_next_day, seconds + SECONDS_PER_DAY, seconds)


def _read_file_name_clock(table: Table) -> Clock | None:
    files = table.raw.source_files
    timestamps = [split_timestamp(file.participant)[1] for file in files]
    if not files or not all(timestamps) or (times := parse_timestamps(pd.Index(timestamps))) is None:
        return None
    values = np.repeat(times, [len(file.rows) for file in files])[table.raw_indices]
    return Clock(FILE_NAME_COLUMN, values, is_absolute=True)


def _has_early_ties(values: np.ndarray) -> bool:
    """Return whether the first values repeat too often to be a clock."""
    first_values = values[:_PREFILTER_ROW_COUNT].tolist()
    return len(set(first_values)) * 3 <= len(first_values)


def _flag_descents(values: np.ndarray) -> np.ndarray:
    """Flag each value that is below the last one that is not missing."""
    is_known = ~np.isnan(values)
    known_values = values if is_known.all() else values[is_known]
    is_descent = np.zeros(len(values), bool)
    is_descent[np.flatnonzero(is_known)[1:]] = known_values[1:] < known_values[:-1]
    return is_descent


def _select_sample(is_start: np.ndarray, row_index: int) -> slice:
    """Return whole groups with about `_SAMPLE_ROW_COUNT` rows, from the one that contains `row_index`."""
    start = row_index - int(is_start[row_index::-1].argmax())
    later_starts = is_start[row_index + _SAMPLE_ROW_COUNT :]
    if not later_starts.any():
        return slice(start, None)
    return slice(start, row_index + _SAMPLE_ROW_COUNT + int(later_starts.argmax()))


def _compute_steps(values: np.ndarray, groups: np.ndarray, sort_key: np.ndarray | None = None) -> np.ndarray:
    """Return the differences of `values` within `groups`, after sorting each group by `sort_key`.

    Values that are not positive are omitted, because they often mark a missed trial.
    """
    order = np.arange(len(values)) if sort_key is None else np.lexsort([sort_key, groups])
    order = order[(values[order] > 0) & np.isfinite(values[order])]
    return np.asarray(np.diff(values[order])[np.diff(groups[order]) == 0])


def _rises_in_file(table: Table, clock: Clock, rows: slice, is_start: np.ndarray) -> bool:
    """Return whether `clock` rises in the file's order within `rows`, and does so less once sorted."""
    values, raw_indices, groups = clock.values[rows], table.raw_indices[rows], np.cumsum(is_start[rows])
    steps = _compute_steps(values, groups, raw_indices)
    restart_count = np.count_nonzero(steps < 0 if clock.is_absolute else steps <= 0)
    if restart_count > _MAX_RESTART_SHARE * len(steps):
        return False
    if np.count_nonzero(_compute_steps(values, groups) < 0) <= restart_count:
        return False
    if clock.is_absolute:
        return not restart_count
    # In a file that is sorted by condition, a counter within each condition rises, but so does `trial`.
    trial_steps = _compute_steps(table.get_numbers("trial")[rows], groups, raw_indices)
    if restart_count and np.count_nonzero(trial_steps < 0) <= _MAX_RESTART_SHARE * len(steps):
        return False
    is_named = has_clock_name(clock.name)
    if not is_named and groups[-1] > 1 and np.ptp(values - raw_indices) == 0:
        return False
    regularity = measure_regularity(steps[steps > 0], outlier_share=0.05)
    min_evidence = _MIN_NAMED_EVIDENCE if is_named else _MIN_EVIDENCE
    return regularity >= MIN_REGULARITY and regularity * len(steps) >= min_evidence


def _is_unsorted_clock(clock: Clock, rows: slice, is_start: np.ndarray) -> bool:
    """Return whether `clock` would be regular if each group within `rows` were sorted by it."""
    values, groups = clock.values[rows], np.cumsum(is_start[rows])
    steps = _compute_steps(values, groups)
    if not (steps < 0).any():
        return False
    is_mostly_rising = np.count_nonzero(steps <= 0) <= _MAX_RESTART_SHARE * len(steps)
    sorted_steps = _compute_steps(values, groups, values)
    regularity = measure_regularity(sorted_steps, outlier_share=0 if is_mostly_rising else 0.03)
    if regularity < MIN_REGULARITY or regularity * len(steps) < _MIN_EVIDENCE:
        return False
    if is_mostly_rising:
        # Runs with a fixed interval and different first onsets also merge into a regular sequence.
        rises = steps[steps > 0]
        return bool(measure_regularity(rises) < 0.9 or np.median(rises) < 1.1 * np.median(sorted_steps))
    if has_clock_name(clock.name):
        return True
    # Shuffled values on a grid are stimulus numbers or amounts. Measured times have many distinct steps.
    if np.median(sorted_steps) < _MIN_MILLISECOND_STEP and not (sorted_steps % 1).any():
        return False
    return len(np.unique(sorted_steps.round(6))) > len(sorted_steps) / 4


def create_order_question(
    table: Table, name: str, row_index: int, *, rises_in_file: bool = False
) -> InputError:
    """Return the error for clock column `name`, which decreases at `row_index`."""
    source = table.source_columns.get(name, name)
    label = "the time in the file names" if name == FILE_NAME_COLUMN else f"column {source!r}"
    trial_source = table.source_columns.get("trial")
    current_order = "the trial numbers give" if trial_source else "the rows are in"
    if rises_in_file:
        finding = f"{label} rises in the file's order, but decreases here once the rows are sorted by trial"
        clock_answer = Answer("the rows are in the true order", {"columns": {"trial": None}})
    else:
        finding = f"{label} decreases here, so it contradicts the order of the trials"
        clock_answer = Answer(f"{label} gives the true order", {"order_by": source})
    return create_ambiguity_error(
        f"{table.describe_row(row_index)}: {finding}.",
        clock_answer,
        Answer(f"{current_order} the true order", {"columns": {"trial": trial_source}}),
    )
