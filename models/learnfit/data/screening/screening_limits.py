"""The limits of `data.screen` for each participant: those stated, or the defaults that suit the task."""

from collections.abc import Mapping

import numpy as np

from learnfit.data.cells import count_codes, factorise_numbers
from learnfit.data.table import Table
from learnfit_schemas.definitions import Task
from learnfit_schemas.layout import Layout, ScreeningDefaults
from learnfit_schemas.roles import ColumnRoles
from learnfit_schemas.screen import Screen

# Each participant's limit, by the field of `Screen`. A criterion that is turned off has no entry.
type ScreeningLimits = dict[str, np.ndarray]

_MOLINARO_COLLINS_LIMITS = {
    "max_missed": 25,
    "max_missed_in_a_row": 10,
    "max_same_response": 15,
    "max_response_share": None,
    "min_mean_rt_seconds": 0.3,
}
_MAX_RESPONSE_SHARE = 0.95
# Fewer responses than this are too few to judge repetition.
_MIN_RESPONSE_COUNT = 20
# The number of standard errors by which a response's pooled mean outcome must exceed the overall mean.
_MIN_POOLED_Z = 3


def resolve_limits(screen: Screen, defaults: ScreeningDefaults, trial_counts: np.ndarray) -> ScreeningLimits:
    """Replace each "auto" in `screen` by the task's default for participants with `trial_counts` trials."""
    default_limits: dict[str, np.ndarray | float | None]
    if defaults.limits == "molinaro_collins":
        default_limits = dict(_MOLINARO_COLLINS_LIMITS)
    else:
        max_run_lengths = np.maximum(trial_counts // 2, _MIN_RESPONSE_COUNT)
        default_limits = {
            "max_missed": np.maximum(trial_counts // 5, 1),
            "max_missed_in_a_row": np.maximum(trial_counts // 10, 10),
            "max_same_response": None if defaults.repetition_can_pay else max_run_lengths,
            # A spec that states `max_same_response`, as every spec stored by 0.2.0 does, has chosen its
            # criterion of repetition.
            "max_response_share": _MAX_RESPONSE_SHARE if screen.max_same_response == "auto" else None,
            # A choice between familiar options can be prepared before they appear.
            "min_mean_rt_seconds": 0.2,
        }
    limits = {
        name: default if (stated := getattr(screen, name)) == "auto" else stated
        for name, default in default_limits.items()
    }
    return {name: np.full(len(trial_counts), limit) for name, limit in limits.items() if limit is not None}


def assess_repetition(
    table: Table, layout: Layout, values: Mapping[str, np.ndarray], response_name: str, is_counted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of each participant's most frequent response, and its default limit.

    The limit is `_MAX_RESPONSE_SHARE`. It is 1 for a participant with too few responses, and for one whose
    repetition may be learning: they tried another response, and either their usual one pays better or they
    vary another choice of the trial.
    """
    participant_indices, participant_count = table.participant_indices, len(table.participants)

    responses = values[response_name]
    response_counts = np.bincount(participant_indices[is_counted], minlength=participant_count)

    def compute_top_shares(column: np.ndarray) -> np.ndarray:
        is_top = _flag_most_frequent(participant_indices, participant_count, column, is_counted)
        return np.asarray(
            np.bincount(participant_indices, is_top, participant_count) / np.maximum(response_counts, 1)
        )

    shares = compute_top_shares(responses)
    is_exempt = np.zeros(participant_count, bool)
    if layout.screening.repetition_can_pay and (shares > _MAX_RESPONSE_SHARE).any():
        roles = layout.roles if isinstance(layout, Task) else ColumnRoles()
        if roles.outcome and roles.outcome in values:
            outcomes = values[roles.outcome] - values.get(roles.loss or "", 0)
            is_exempt = _flag_paying_repetition(table, responses, outcomes, is_counted)
        else:
            is_exempt[:] = True
        for name in roles.response or ():
            if name in values and name != response_name:
                is_exempt |= compute_top_shares(values[name]) <= _MAX_RESPONSE_SHARE
        is_exempt &= (shares > _MAX_RESPONSE_SHARE) & (shares < 1)

    left_option = layout.screening.left_option or ""
    if left_option in values and layout.transitions and response_name == layout.transitions.choice:
        # Where the options swap sides, one key gives either option, and no side pays more.
        side_shares = compute_top_shares((responses == values[left_option]).astype(float))
        is_exempt &= side_shares <= shares
        shares = np.maximum(shares, side_shares)
    return shares, np.where(is_exempt | (response_counts < _MIN_RESPONSE_COUNT), 1.0, _MAX_RESPONSE_SHARE)


def _flag_paying_repetition(
    table: Table, responses: np.ndarray, outcomes: np.ndarray, is_counted: np.ndarray
) -> np.ndarray:
    """Flag the participants whose most frequent response pays at least as well as their others.

    A few other responses are a noisy sample, so it suffices that the response pays better in the pooled data.
    """
    participant_count = len(table.participants)
    is_top = _flag_most_frequent(table.participant_indices, participant_count, responses, is_counted)
    rows = is_counted & ~np.isnan(outcomes)
    if not rows.any():
        return np.ones(participant_count, bool)
    participant_indices, outcomes, is_top = table.participant_indices[rows], outcomes[rows], is_top[rows]

    def compute_means(row_values: np.ndarray, mask: np.ndarray) -> np.ndarray:
        sums = np.bincount(participant_indices, row_values * mask, participant_count)
        return np.asarray(sums / np.bincount(participant_indices, mask, participant_count).clip(1))

    codes, _ = factorise_numbers(responses[rows])
    deviations = np.bincount(codes, outcomes - outcomes.mean())
    pays_better = deviations > _MIN_POOLED_Z * outcomes.std() * np.sqrt(np.bincount(codes))
    pays_participant = compute_means(outcomes, is_top) >= compute_means(outcomes, ~is_top)
    return np.asarray(pays_participant | (compute_means(pays_better[codes], is_top) > 0))


def _flag_most_frequent(
    participant_indices: np.ndarray, participant_count: int, column: np.ndarray, is_counted: np.ndarray
) -> np.ndarray:
    """Flag the counted rows that hold their participant's most frequent value of `column`."""
    codes, levels = factorise_numbers(np.where(is_counted, column, np.nan))
    # A key combines a participant and a level, so the distinct keys are sorted by participant.
    key_indices, keys = factorise_numbers(
        np.where(codes < 0, np.nan, participant_indices * len(levels) + codes)
    )
    key_counts = count_codes(key_indices, len(keys))
    key_participants = (keys // max(len(levels), 1)).astype(int)
    order = np.lexsort([key_counts, key_participants])
    is_last_of_participant = np.diff(key_participants[order], append=participant_count) > 0
    # The final element is selected by the index -1 of a row that is not counted.
    is_top_key = np.zeros(len(keys) + 1, bool)
    is_top_key[order[is_last_of_participant]] = True
    return np.asarray(is_top_key[key_indices])
