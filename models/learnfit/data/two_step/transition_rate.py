"""The probability of the common transition in two-step data: stated, recorded in a column or estimated."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlog1py, xlogy

from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table, format_value_list
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Transitions
from learnfit_schemas.suggestions import Answer, create_ambiguity_error, format_data_options

# The key in `Trials.reading`, and the column of simulated trials, that hold an unusual probability.
TRANSITION_RATE_NAME = "common_transitions"

# The natural logarithm of the odds 10,000 to 1.
_DECISIVE_LOG_ODDS = 9.2
# Two groups have two more free parameters than one, so their threshold is higher.
_DECISIVE_GROUP_LOG_ODDS = 12.0
# A smaller difference is ignored. It arises where all participants share one pre-sampled sequence.
_TOLERANCE = 0.025
_EM_ITERATION_COUNT = 10
# The limit on the length of `data.where`.
_MAX_FILTER_LENGTH = 1000
# The candidate probabilities, with a log prior that prefers tenths, then twentieths and two thirds.
_PERCENTAGES = np.arange(1, 101)
_CANDIDATES = np.append(_PERCENTAGES / 100, 0.667)
_LOG_PRIORS = np.append(np.select([_PERCENTAGES % 10 == 0, _PERCENTAGES % 5 == 0], [0, -1.5], -7), -2.5)


class _Group(NamedTuple):
    """A mask of the participants who share `probability`."""

    members: np.ndarray
    probability: float


def resolve_common_probability(
    table: Table,
    transitions: Transitions,
    options: DataOptions,
    common_counts: np.ndarray,
    transition_counts: np.ndarray,
) -> ReadingNotes:
    """Return notes with the entry `TRANSITION_RATE_NAME`, unless the task's usual probability applies.

    The counts are per participant, after relabelling. Raise `InputError` if groups of them differ decisively.
    """
    usual, stated = transitions.common_probability, options.common_transitions
    if usual is None:
        if stated not in (None, 1):
            raise InputError(
                "This task's transitions are certain, so its models cannot use another probability. "
                f"Set {format_data_options(common_transitions=None)}, or use a model of the task two_step.",
                "common_transitions",
            )
        return ReadingNotes()
    common_count, total = int(common_counts.sum()), int(transition_counts.sum())
    observation = f"{common_count / max(total, 1):.1%} of {total:,} transitions are common"
    if stated is not None:
        notes = ReadingNotes(entries={TRANSITION_RATE_NAME: stated})
        if _is_contradicted(stated, common_count, total):
            notes |= _create_contradiction_warning(observation, stated)
        return notes

    recorded = _read_recorded_probability(table)
    if recorded is not None and not _is_contradicted(recorded, common_count, total):
        return _describe_probability(recorded, usual, f"as the column {TRANSITION_RATE_NAME!r} says")
    if groups := _find_groups(common_counts, transition_counts):
        if groups[0].probability < 0.5:
            # The stated mapping is the reverse of what these participants' transitions show.
            names = format_value_list(_list_members(table, groups[0]))
            return _create_contradiction_warning(f"Most transitions are rare for participants {names}", usual)
        raise _create_groups_error(table, options, groups, _round_probability(common_count, total))
    probability = estimate_common_probability(common_count, total, usual)
    if probability <= 0.5:
        return _create_contradiction_warning(f"Only {observation}", usual)
    return _describe_probability(probability, usual, f"since {observation}")


def estimate_common_probability(common_count: int, transition_count: int, usual_probability: float) -> float:
    """Return `usual_probability` unless the counts contradict it decisively, and else their rounded ratio."""
    if _is_contradicted(usual_probability, common_count, transition_count):
        return _round_probability(common_count, transition_count)
    return usual_probability


def _compute_log_likelihood(
    probability: np.ndarray | float, common_counts: np.ndarray | int, transition_counts: np.ndarray | int
) -> np.ndarray:
    rare_counts = transition_counts - common_counts
    return np.asarray(xlogy(common_counts, probability) + xlog1py(rare_counts, -probability))


def _is_contradicted(probability: float, common_count: int, transition_count: int) -> bool:
    if not transition_count or abs(common_count / transition_count - probability) <= _TOLERANCE:
        return False
    best, assumed = _compute_log_likelihood(
        np.array([common_count / transition_count, probability]), common_count, transition_count
    )
    return bool(best - assumed >= _DECISIVE_LOG_ODDS)


def _round_probability(common_count: int, transition_count: int) -> float:
    """Return the candidate with the highest posterior probability."""
    log_posteriors = _compute_log_likelihood(_CANDIDATES, common_count, transition_count) + _LOG_PRIORS
    return float(_CANDIDATES[log_posteriors.argmax()])


def _read_recorded_probability(table: Table) -> float | None:
    """Return the value of the column `TRANSITION_RATE_NAME`, if it is one valid probability throughout."""
    if TRANSITION_RATE_NAME not in table:
        return None
    cells = table[TRANSITION_RATE_NAME]
    if isinstance(cells, np.ndarray) and 0.5 < cells[0] <= 1 and (cells == cells[0]).all():
        return float(cells[0])
    return None


def _describe_probability(probability: float, usual_probability: float, reason: str) -> ReadingNotes:
    if probability == usual_probability:
        return ReadingNotes()
    return ReadingNotes(entries={TRANSITION_RATE_NAME: probability}) | ReadingNotes.from_assumption(
        f"The probability of the common transition is taken to be {probability:g}, "
        f"not {usual_probability:g}, {reason}."
    )


def _create_contradiction_warning(observation: str, probability: float) -> ReadingNotes:
    return ReadingNotes.from_warning(
        "transitions_contradicted",
        f"{observation}, but the models assume that the common transition has probability {probability:g}. "
        "Check data.common_transitions and data.transitions.",
    )


def _find_groups(common_counts: np.ndarray, transition_counts: np.ndarray) -> tuple[_Group, _Group] | None:
    """Return two groups, the lower probability first, if a binomial mixture fits decisively better."""
    has_transitions = transition_counts > 0
    successes, totals = common_counts[has_transitions], transition_counts[has_transitions]
    if len(totals) < 2 or not 0 < (pooled := successes.sum() / totals.sum()) < 1:
        return None
    chi_square = ((successes - pooled * totals) ** 2 / totals).sum() / (pooled * (1 - pooled))
    if chi_square < len(totals) + 2 * np.sqrt(2 * len(totals)):
        return None

    # Expectation maximisation starts from the best split of the participants sorted by their proportion.
    order = np.argsort(successes / totals)
    cumulative_counts = np.cumsum(np.array([successes, totals])[:, order], axis=1)
    lower_counts = cumulative_counts[:, :-1]
    split_log_likelihoods = sum(
        _compute_log_likelihood(counts[0] / counts[1], counts[0], counts[1])
        for counts in (lower_counts, cumulative_counts[:, -1:] - lower_counts)
    )
    is_upper = np.argsort(order) > np.argmax(split_log_likelihoods)
    # [2, participants]
    responsibilities = np.array([~is_upper, is_upper], float)
    for _ in range(_EM_ITERATION_COUNT):
        probabilities = np.clip(responsibilities @ successes / (responsibilities @ totals), 1e-9, 1 - 1e-9)
        log_joint = _compute_log_likelihood(probabilities[:, None], successes, totals)
        log_joint += np.log(responsibilities.mean(axis=1, keepdims=True))
        log_marginals = np.logaddexp(*log_joint)
        responsibilities = np.exp(log_joint - log_marginals)

    log_odds = (log_marginals - _compute_log_likelihood(pooled, successes, totals)).sum()
    is_upper = responsibilities[1] > 0.5
    is_small_difference = probabilities[1] - probabilities[0] <= 2 * _TOLERANCE
    if log_odds < _DECISIVE_GROUP_LOG_ODDS or is_small_difference or is_upper.all() or not is_upper.any():
        return None

    def create_group(mask: np.ndarray) -> _Group:
        members = has_transitions.copy()
        members[has_transitions] = mask
        return _Group(members, _round_probability(successes[mask].sum(), totals[mask].sum()))

    return create_group(~is_upper), create_group(is_upper)


def _list_members(table: Table, group: _Group) -> list[str]:
    return list(np.array(table.participants, object)[group.members])


def _create_groups_error(
    table: Table, options: DataOptions, groups: tuple[_Group, _Group], pooled_probability: float
) -> InputError:
    descriptions = [
        f"about {group.probability:g} for {format_value_list(_list_members(table, group), 4)}"
        for group in groups
    ]
    observation = (
        f"The probability of the common transition differs between participants: it is {descriptions[0]}, "
        f"and {descriptions[1]}. A job uses one probability, so fit each group in a job of its own."
    )
    answers = []
    for group, other_group in (groups, groups[::-1]):
        condition = _build_group_filter(table, group, other_group)
        where = f"({options.where}) and {condition}" if options.where else condition
        if group.probability > 0.5 and len(where) <= _MAX_FILTER_LENGTH:
            settings = {"where": where, "common_transitions": group.probability}
            answers.append(Answer(f"this job is for the group at {group.probability:g}", settings))
    if pooled_probability > 0.5:
        answers.append(
            Answer("one probability is to serve for all", {"common_transitions": pooled_probability})
        )
    return create_ambiguity_error(observation, *answers, path="common_transitions")


def _build_group_filter(table: Table, group: _Group, other_group: _Group) -> str:
    """Return a filter that selects `group`: by a column that separates the groups, or else by participant."""
    is_member_row = group.members[table.participant_indices]
    is_other_row = other_group.members[table.participant_indices]
    for name in table.source_columns:
        if name == "participant" or not name.isidentifier():
            continue
        codes, levels = table.factorise_column(name)
        if len(levels) != 2 or (codes < 0).any():
            continue
        # The groups are estimates, so a few participants may be on the wrong side of the true split.
        for code, level in enumerate(levels.tolist()):
            if (codes[is_member_row] == code).mean() > 0.9 and (codes[is_other_row] == code).mean() < 0.1:
                return f"{name} == {format_value_list([level])}"
    return min(
        f"participant in {_list_members(table, group)!r}",
        f"participant not in {_list_members(table, other_group)!r}",
        key=len,
    )
