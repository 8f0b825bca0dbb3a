"""Excluding inattentive participants: those who miss many trials, repeat one response or respond too fast."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data.cells import format_value
from learnfit.data.names import find_column, lookup_column
from learnfit.data.notes import ReadingNotes
from learnfit.data.ordering.order import flag_changes
from learnfit.data.screening.screening_limits import ScreeningLimits, assess_repetition, resolve_limits
from learnfit.data.table import Table, format_value_list
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.layout import Layout
from learnfit_schemas.screen import Screen
from learnfit_schemas.suggestions import format_data_options

_RT_ALIASES = ("response_time", "reaction_time", "rt1", "rt_ms", "key_resp_rt")
# A larger median is read as milliseconds: no learning task has a median of 30 s, or of 30 ms.
_MAX_MEDIAN_RT_SECONDS = 30
# The column of the table `screening` to which each field of `Screen` applies.
_LIMITED_STATISTICS = {
    "max_missed": "missed",
    "max_missed_in_a_row": "missed_in_a_row",
    "max_same_response": "same_response_in_a_row",
    "max_response_share": "response_share",
    "min_mean_rt_seconds": "mean_rt_seconds",
}


def screen_participants(
    table: Table, layout: Layout, values: Mapping[str, np.ndarray], skipped: np.ndarray, screen: Screen
) -> tuple[np.ndarray, ReadingNotes]:
    """Return a mask of the rows of the participants who meet every criterion in `screen`.

    `table` is sorted by participant. The notes hold the table `screening`, with everyone's statistics
    and limits.
    """
    participant_indices = table.participant_indices
    participant_count = len(table.participants)
    response_name = _find_response_column(table, layout, values, screen)
    responses = values[response_name]
    is_missed = skipped | np.isnan(responses)
    is_free_response = ~is_missed
    forced_name = layout.columns[response_name].given
    if forced_name and forced_name in values:
        is_free_response &= values[forced_name] != 1

    limits = resolve_limits(
        screen, layout.screening, np.bincount(participant_indices, minlength=participant_count)
    )
    notes = ReadingNotes()
    mean_rts = np.full(participant_count, np.nan)
    rt_entries: dict[str, Any] = {}
    if "min_mean_rt_seconds" in limits:
        if rt_name := _find_rt_column(table, screen):
            mean_rts, rt_entries = _compute_shortest_mean_rts(table, rt_name, screen.rt_by, ~is_missed)
        else:
            notes |= ReadingNotes.from_warning(
                "no_response_times",
                "Nobody was screened by response time. Name that column in data.screen.rt.",
            )

    is_participant_start = flag_changes(participant_indices)
    statistics = {
        "missed": np.bincount(participant_indices[is_missed], minlength=participant_count),
        "missed_in_a_row": _measure_longest_runs(is_missed, is_missed, is_participant_start),
        "same_response_in_a_row": _measure_longest_runs(responses, is_free_response, is_participant_start),
        "mean_rt_seconds": mean_rts,
    }
    statistics["response_share"], default_share_limits = assess_repetition(
        table, layout, values, response_name, is_free_response
    )
    if screen.max_response_share == "auto" and "max_response_share" in limits:
        limits["max_response_share"] = default_share_limits
    reasons = _describe_failures(statistics, limits)
    is_excluded = np.asarray(reasons != "")
    excluded_participants = np.array(table.participants, object)[is_excluded].tolist()
    if is_excluded.all():
        raise InputError(
            f"No participant passes screening; {excluded_participants[0]!r} has {reasons[0]}. "
            f"Loosen the limits, or set {format_data_options(screen=False)} to keep everyone."
        )
    if excluded_participants:
        notes |= ReadingNotes.from_warning(
            "screened_out",
            f"Screening left out {len(excluded_participants)} of {participant_count} participants: "
            f"{format_value_list(excluded_participants)}. The table `screening` says why.",
        )

    is_excluded_row = is_excluded.take(participant_indices)
    screening_table = pd.DataFrame(
        {
            "participant": table.participants,
            **statistics,
            **limits,
            "left_out": is_excluded,
            "reason": reasons,
        }
    )
    entries = {
        **rt_entries,
        "response": response_name,
        "defaults": layout.screening.limits,
        "limits": {name: _summarise_limit(limit) for name, limit in limits.items()},
        "left_out": excluded_participants,
    }
    notes |= ReadingNotes(
        entries={"screen": entries},
        tables={"screening": screening_table},
        excluded_rows={"screened out": table.raw_indices[is_excluded_row & ~skipped]},
    )
    return ~is_excluded_row, notes


def _find_response_column(
    table: Table, layout: Layout, values: Mapping[str, np.ndarray], screen: Screen
) -> str:
    """Return `screen.response`, or else the first column whose absence skips a trial, or else the last."""
    if screen.response is not None:
        with prefix_error_path("response"):
            return find_column(screen.response, values, table.source_columns)
    if not values:
        raise InputError("These data have no response to screen.")
    choice_names = [name for name in values if layout.columns[name].missing == "skip"]
    return choice_names[0] if choice_names else list(values)[-1]


def _find_rt_column(table: Table, screen: Screen) -> str | None:
    with prefix_error_path("rt"):
        if screen.rt:
            return table.resolve_name(screen.rt)
        return lookup_column("rt", table.source_columns, _RT_ALIASES)


def _compute_shortest_mean_rts(
    table: Table, rt_name: str, rt_by: str | None, has_response: np.ndarray
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return each participant's minimum, over conditions, of the mean response time in seconds.

    The second value records the columns and the unit that were used, for `reading["screen"]`.
    """
    with prefix_error_path("rt_by"):
        condition_name = (
            table.resolve_name(rt_by) if rt_by else lookup_column("condition", table.source_columns)
        )
    response_times = table.get_numbers(rt_name)
    is_timed = has_response & (response_times > 0)
    is_in_milliseconds = is_timed.any() and np.median(response_times[is_timed]) > _MAX_MEDIAN_RT_SECONDS
    if condition_name:
        condition_codes, _ = table.factorise_column(condition_name)
    else:
        condition_codes = np.zeros(len(table), int)

    group_keys = [table.participant_indices[is_timed], condition_codes[is_timed]]
    condition_means = pd.Series(response_times[is_timed]).groupby(group_keys).mean()
    shortest_means = condition_means.groupby(level=0).min()
    seconds = np.full(len(table.participants), np.nan)
    seconds[shortest_means.index] = shortest_means / (1000 if is_in_milliseconds else 1)
    return seconds, {"rt": rt_name, "rt_unit": "ms" if is_in_milliseconds else "s", "rt_by": condition_name}


def _measure_longest_runs(
    values: np.ndarray, is_counted: np.ndarray, is_participant_start: np.ndarray
) -> np.ndarray:
    """Return each participant's longest run of equal `values` over consecutive rows that are counted."""
    run_starts = np.flatnonzero(is_participant_start | flag_changes(values) | flag_changes(is_counted))
    run_lengths = np.where(is_counted[run_starts], np.diff(run_starts, append=len(values)), 0)
    return np.maximum.reduceat(run_lengths, np.flatnonzero(is_participant_start[run_starts]))


def _summarise_limit(limits: np.ndarray) -> float | list[float]:
    """Return the limit that all participants share, or else the lowest and the highest of `limits`."""
    low, high = limits.min().item(), limits.max().item()
    return low if low == high else [low, high]


def _describe_failures(statistics: Mapping[str, np.ndarray], limits: ScreeningLimits) -> pd.Series:
    """Return the criteria that each participant fails, joined by "; ", or "" for one who fails none."""
    reasons = np.full(len(statistics["missed"]), "", object)
    for limit_name, limit in limits.items():
        name = _LIMITED_STATISTICS[limit_name]
        is_minimum = limit_name.startswith("min_")
        has_failed = statistics[name] < limit if is_minimum else statistics[name] > limit
        direction = "below" if is_minimum else "above"
        reasons[has_failed] += np.array(
            [f"; {name} {direction} {format_value(value)}" for value in limit[has_failed].tolist()], object
        )
    return pd.Series(reasons, dtype="str").str.removeprefix("; ")
