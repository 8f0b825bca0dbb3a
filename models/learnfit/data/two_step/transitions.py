"""Relabelling the states of two-step data so that option k commonly leads to state k for everyone.

A participant's mapping is *same* if that already holds, and *swapped* if option 1 commonly leads to state 2.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table, format_value_list
from learnfit.data.two_step.transition_rate import resolve_common_probability
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Transitions
from learnfit_schemas.suggestions import format_data_options

# Natural logarithms of the odds 10,000 to 1 and 100 to 1.
_DECISIVE_LOG_ODDS = 9.2
_STRONG_LOG_ODDS = 4.6
# The probability of a common transition is clipped to this interval, unless it is known to be another.
_MIN_COMMON_PROBABILITY = 0.6
_MAX_COMMON_PROBABILITY = 0.7
_MAX_UNCLEAR_FRACTION = 0.2
# A higher probability would let a single rare transition decide a mapping.
_MAX_MAPPING_PROBABILITY = 0.95
_MAPPING_HINT = (
    f"If option 1 commonly leads to the first state, set {format_data_options(transitions='same')}. "
    f"If it leads to the second, set {format_data_options(transitions='swapped')}."
)


def has_binary_transitions(
    transitions: Transitions, values: Mapping[str, np.ndarray], level_counts: Mapping[str, int]
) -> bool:
    """Return whether the data have both the choice and the state, each with two levels."""
    names = (transitions.choice, transitions.state)
    return all(name in values and level_counts.get(name) == 2 for name in names)


def relabel_states(
    table: Table,
    transitions: Transitions,
    options: DataOptions,
    values: Mapping[str, np.ndarray],
    skipped: np.ndarray,
) -> tuple[dict[str, np.ndarray], np.ndarray, ReadingNotes]:
    """Return `values` with the states of swapped participants exchanged, and the updated `skipped`.

    `table` is sorted by participant. All rows of a participant whose mapping is unclear are skipped, and
    their states become NaN. The notes hold the probability of the common transition, unless it is the usual.
    """
    choices, states = values[transitions.choice], values[transitions.state]
    if options.transitions == "find":
        is_swapped, is_unclear, notes = _detect_mappings(table, choices, states, options.common_transitions)
    else:
        is_swapped = np.full(len(table.participants), options.transitions == "swapped")
        is_unclear = np.zeros_like(is_swapped)
        notes = ReadingNotes()

    is_unclear_row = is_unclear[table.participant_indices]
    states = np.where(is_swapped[table.participant_indices], 3 - states, states)
    states = np.where(is_unclear_row, np.nan, states)
    notes |= ReadingNotes(
        entries={"transitions": {"swapped": int(is_swapped.sum()), "unclear": int(is_unclear.sum())}},
        excluded_rows={"unclear transitions": table.raw_indices[is_unclear_row & ~skipped]},
    )
    if is_swapped.any():
        notes |= ReadingNotes.from_column(transitions.state, relabelled=True)
    notes |= resolve_common_probability(
        table, transitions, options, *_count_transitions(table, choices, states)
    )
    return {**values, transitions.state: states}, skipped | is_unclear_row, notes


def _count_transitions(
    table: Table, choices: np.ndarray, states: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Count each participant's transitions from option k to state k, and all of their transitions."""
    start_indices = np.searchsorted(table.participant_indices, np.arange(len(table.participants)))
    return (
        np.add.reduceat(choices == states, start_indices, dtype=int),
        np.add.reduceat(~np.isnan(choices + states), start_indices, dtype=int),
    )


def _detect_mappings(
    table: Table, choices: np.ndarray, states: np.ndarray, stated_probability: float | None
) -> tuple[np.ndarray, np.ndarray, ReadingNotes]:
    """Return masks of the participants whose mapping is swapped, and of those whose mapping is unclear."""
    participants = table.participants
    same_counts, transition_counts = _count_transitions(table, choices, states)
    if not transition_counts.any():
        return np.zeros(len(participants), bool), np.zeros(len(participants), bool), ReadingNotes()

    is_swapped, is_unclear = _classify_mappings(
        participants, transition_counts, same_counts, stated_probability
    )
    has_transitions = transition_counts > 0
    common_counts = np.where(is_swapped, transition_counts - same_counts, same_counts)
    is_assumed = ~is_unclear & has_transitions & (2 * common_counts <= transition_counts)
    mappings = np.select(
        [is_unclear, ~has_transitions, is_swapped], ["unclear", "no trials", "swapped"], "same"
    )
    transitions_table = pd.DataFrame(
        {
            "participant": participants,
            "n_transitions": transition_counts,
            "n_same": same_counts,
            "mapping": mappings,
        }
    )
    notes = _collect_mapping_warnings(participants, is_swapped, is_assumed, is_unclear)
    return is_swapped, is_unclear, notes | ReadingNotes(tables={"transitions": transitions_table})


def _find_high_probability(transition_counts: np.ndarray, majority_counts: np.ndarray) -> float | None:
    """Return the probability of a common transition if it is decisively above `_MAX_COMMON_PROBABILITY`.

    The likelihood sums over both mappings, since a majority overstates the probability in a short session.
    """
    if majority_counts.sum() <= (_MAX_COMMON_PROBABILITY + 0.025) * transition_counts.sum():
        return None
    probabilities = np.linspace(_MAX_COMMON_PROBABILITY, _MAX_MAPPING_PROBABILITY, 6)[:, None]
    log_common, log_rare = np.log(probabilities), np.log1p(-probabilities)
    minority_counts = transition_counts - majority_counts
    log_likelihoods = np.logaddexp(
        majority_counts * log_common + minority_counts * log_rare,
        majority_counts * log_rare + minority_counts * log_common,
    ).sum(axis=1)
    if log_likelihoods.max() - log_likelihoods[0] < _DECISIVE_LOG_ODDS:
        return None
    return float(probabilities[log_likelihoods.argmax(), 0])


def _classify_mappings(
    participants: list[str],
    transition_counts: np.ndarray,
    same_counts: np.ndarray,
    stated_probability: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of swapped and of unclear participants, from the likelihood ratio of the mappings.

    `same_counts` counts each participant's transitions from option k to state k. Mappings are assigned
    individually only if the evidence is decisive in both directions. Otherwise the study is taken not to be
    counterbalanced, so a run of rare transitions in a short session relabels nobody. Raise `InputError` if
    too many participants are unclear, or if the pooled data favour random transitions.
    """
    has_transitions = transition_counts > 0
    majority_counts = np.maximum(same_counts, transition_counts - same_counts)
    common_probability = np.clip(
        majority_counts.sum() / transition_counts.sum(), _MIN_COMMON_PROBABILITY, _MAX_COMMON_PROBABILITY
    )

    mapping_probability = min(
        stated_probability
        or _find_high_probability(transition_counts, majority_counts)
        or common_probability,
        _MAX_MAPPING_PROBABILITY,
    )
    # The test against random transitions never assumes a high probability, so that a participant with a
    # lower one than the others is not taken for unclear.
    common_probability = min(common_probability, mapping_probability)

    def compute_log_odds_against_random(common_counts: np.ndarray) -> np.ndarray:
        rare_counts = transition_counts - common_counts
        return np.asarray(
            common_counts * np.log(2 * common_probability) + rare_counts * np.log(2 - 2 * common_probability)
        )

    # Positive values favour the mapping "same".
    log_odds = (2 * same_counts - transition_counts) * np.log(mapping_probability / (1 - mapping_probability))
    is_unclear = compute_log_odds_against_random(majority_counts) < -_DECISIVE_LOG_ODDS
    decisive_log_odds = log_odds[~is_unclear & (np.abs(log_odds) >= _DECISIVE_LOG_ODDS)]
    is_counterbalanced = (decisive_log_odds > 0).any() and (decisive_log_odds < 0).any()
    if is_counterbalanced:
        is_swapped = log_odds < 0
        is_unclear |= has_transitions & (np.abs(log_odds) < _STRONG_LOG_ODDS)
    else:
        is_swapped = np.full(len(participants), log_odds[~is_unclear].sum() <= -_STRONG_LOG_ODDS)

    common_counts = np.where(is_swapped, transition_counts - same_counts, same_counts)
    max_unclear_count = max(_MAX_UNCLEAR_FRACTION * has_transitions.sum(), 1)
    favours_random = compute_log_odds_against_random(common_counts)[~is_unclear].sum() <= 0
    if is_unclear.sum() > max_unclear_count or favours_random:
        index = np.flatnonzero(is_unclear if is_unclear.any() else has_transitions)[0]
        raise InputError(
            f"It is unclear which transition is the common one: for participant {participants[index]!r}, "
            f"option k led to state k on {same_counts[index]} of {transition_counts[index]} trials. "
            f"{_MAPPING_HINT}",
            "transitions",
        )
    return is_swapped & ~is_unclear, is_unclear


def _collect_mapping_warnings(
    participants: list[str], is_swapped: np.ndarray, is_assumed: np.ndarray, is_unclear: np.ndarray
) -> ReadingNotes:
    def list_participants(mask: np.ndarray) -> str:
        return format_value_list(np.array(participants, object)[mask].tolist())

    notes = ReadingNotes()
    if is_swapped.any():
        notes |= ReadingNotes.from_warning(
            "transitions_relabelled",
            "The states were relabelled, as option 1 commonly led to the second, "
            f"for participants {list_participants(is_swapped)}.",
        )
    if is_assumed.any():
        notes |= ReadingNotes.from_warning(
            "transitions_assumed",
            "The others' mapping of options to states was assumed, for lack of evidence, "
            f"for participants {list_participants(is_assumed)}. {_MAPPING_HINT}",
        )
    if is_unclear.any():
        notes |= ReadingNotes.from_warning(
            "transitions_unclear",
            "No trial is used, since neither transition is clearly the common one, "
            f"for participants {list_participants(is_unclear)}. {_MAPPING_HINT}",
        )
    return notes
