"""Testing a candidate in each role that is still open, with the options that would settle it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from learnfit.checking.structure.block_causes import list_other_answers, may_separate_participants
from learnfit.checking.structure.candidates import Candidate
from learnfit.checking.structure.evidence import (
    MIN_GAIN,
    Evidence,
    count_sets,
    evaluate_forced,
    evaluate_forgone,
    evaluate_pair,
    evaluate_reset,
    flag_obtained_outcomes,
)
from learnfit.checking.structure.forced_codings import find_option_marks, list_forced_codings
from learnfit.checking.structure.sample import Sample
from learnfit.core.formatting import format_list
from learnfit.data.cells import factorise_cells, format_value
from learnfit.data.names import NESTED_PERIODS, normalise_name
from learnfit.data.ordering.order import flag_changes
from learnfit_schemas.data import DataOptions
from learnfit_schemas.suggestions import Answer


@dataclass(frozen=True)
class OpenRoles:
    """The structural roles that neither the file's names nor the spec settle. Strings are layout names."""

    reset: bool
    # The optional column at whose change the task resets, such as `block` in stimulus-response tasks.
    block: str | None
    pair: str | None
    forced: str | None
    forgone: str | None

    @classmethod
    def from_sample(cls, sample: Sample, options: DataOptions) -> Self:
        layout, trials = sample.layout, sample.trials
        stated_names = {normalise_name(name) for name in options.columns}
        open_names = [
            name
            for name, column in layout.columns.items()
            if column.optional and name not in trials.values and normalise_name(name) not in stated_names
        ]
        labels = [name for name in open_names if layout.columns[name].kind == "label"]
        has_resets = np.count_nonzero(trials.reset) > len(trials.participants)
        response_name, *other_responses = sample.response_names
        response = layout.columns[response_name]
        option_count = trials.level_counts.get(response_name, response.default_level_count)
        is_single_choice = option_count is not None and not other_responses
        forgone = sample.roles.forgone_outcome
        pairs = [
            name for name in labels if name in (sample.roles.stimulus or ()) and name not in layout.reset
        ]
        return cls(
            reset=options.reset is None and "block" not in stated_names and not has_resets,
            block=next((name for name in labels if name in layout.reset), None),
            pair=next(iter(pairs), None),
            forced=response.given if response.given in open_names and is_single_choice else None,
            forgone=forgone if forgone in open_names and is_single_choice and option_count == 2 else None,
        )


@dataclass(frozen=True, eq=False)
class Finding:
    """The result of testing one candidate in one role."""

    candidate: Candidate
    # The layout's name for the column, or "reset".
    role: str
    evidence: Evidence
    # What the data show if `evidence` is decisive, and the answers that accept and decline the reading.
    observation: str
    # None if no option gives that reading. `observation` then says how to edit the file.
    acceptance: Answer | None
    refusal: Answer
    # Answers that give `observation` another cause.
    alternatives: Sequence[Answer] = ()


def evaluate_candidate(candidate: Candidate, roles: OpenRoles) -> Iterator[Finding]:
    """Yield a finding for each of `roles` that the values of `candidate` allow."""
    if roles.reset and (is_start := candidate.find_block_starts()) is not None:
        yield _evaluate_block_starts(candidate, roles, is_start)
    if roles.forgone and (evidence := evaluate_forgone(candidate)):
        yield _build_forgone_finding(candidate, roles.forgone, evidence)
    if not (roles.pair or roles.forced) or candidate.is_continuous or candidate.is_derived:
        return
    if roles.pair and (evidence := _evaluate_pair_against_reset(candidate, roles)):
        yield _build_column_finding(
            candidate,
            roles.pair,
            evidence,
            "the responses show separate learning for each of its values",
            "it says which stimuli were on offer",
        )
    if roles.forced:
        for finding in _evaluate_forced_levels(candidate, roles.forced):
            is_explained_otherwise = finding.evidence.is_decisive and (
                _is_first_trial_flag(candidate, finding.evidence)
                or _is_stimulus_label(candidate, finding.evidence)
            )
            if not is_explained_otherwise:
                yield finding


def _is_stimulus_label(candidate: Candidate, forced_evidence: Evidence) -> bool:
    """Return whether separate learning for each value explains the responses much better.

    Where pairs are pooled, the choices for one of them can seem to ignore what was learnt.
    """
    if len(candidate.levels) <= 2:
        return False
    evidence = evaluate_pair(candidate, candidate.codes)
    return evidence is not None and evidence.gain > 2 * forced_evidence.gain


def _is_first_trial_flag(candidate: Candidate, forced_evidence: Evidence) -> bool:
    """Return whether resets explain the flagged responses better: the first after one is also random."""
    is_start = candidate.find_block_starts()
    if is_start is None or candidate.is_blocked:
        return False
    return evaluate_reset(candidate, is_start).gain > forced_evidence.gain


def _evaluate_pair_against_reset(candidate: Candidate, roles: OpenRoles) -> Evidence | None:
    """Test the candidate as a pair, unless a reset at its changes would explain the responses as well."""
    # A stated `reset` is about the file's own blocks and sessions, and says nothing of other boundaries.
    if not candidate.is_blocked or (not roles.reset and _differs_from_periods(candidate)):
        return evaluate_pair(candidate, candidate.codes)
    # If no value returns, the two readings are the same.
    sample = candidate.sample
    set_count = count_sets(sample.series[0].segments, candidate.codes)
    if set_count == np.count_nonzero(candidate.is_change | sample.is_reset):
        return None
    evidence = evaluate_pair(candidate, candidate.codes)
    if not (evidence and evidence.is_decisive):
        return evidence
    reset_evidence = evaluate_reset(candidate, candidate.is_change)
    return None if reset_evidence.is_decisive and evidence.gain < reset_evidence.gain + MIN_GAIN else evidence


def _differs_from_periods(candidate: Candidate) -> bool:
    """Return whether the file has blocks or sessions, and neither changes exactly where `candidate` does."""
    sample = candidate.sample
    period_starts = [
        flag_changes(factorise_cells(sample.get_cells(name))[0]) & ~sample.is_reset
        for name in NESTED_PERIODS
        if name in sample.source_table
    ]
    return bool(period_starts) and not any(np.array_equal(s, candidate.is_change) for s in period_starts)


def _evaluate_forced_levels(candidate: Candidate, name: str) -> Iterator[Finding]:
    """Test each coding of the column as the mark of forced trials."""
    for coding in list_forced_codings(candidate, name):
        finding = _build_column_finding(
            candidate,
            name,
            evaluate_forced(candidate, coding.is_forced),
            f"the choices ignore what was learnt where it is {coding.description}",
            "those choices were imposed",
            **(coding.options or {}),
        )
        if coding.options is None:
            observation = f"{finding.observation} {_describe_forced_column(name)}"
            finding = replace(finding, observation=observation, acceptance=None)
        yield finding


def evaluate_option_marks(candidates: Sequence[Candidate], roles: OpenRoles) -> Iterator[Finding]:
    """Yield a finding if several of `candidates` together may mark forced trials, one for each option."""
    if not roles.forced or not (marks := find_option_marks(candidates)):
        return
    candidate = marks[0][0]
    is_forced = np.any([coding.is_forced for _, coding in marks], axis=0)
    conditions = format_list((f"{item.source!r} is {coding.description}" for item, coding in marks), "or")
    observation = (
        f"No column was matched to {roles.forced}, but the choices ignore what was learnt where "
        f"{conditions}. {_describe_forced_column(roles.forced)}"
    )
    refusal = Answer("not", {"columns": {roles.forced: None}})
    yield Finding(candidate, roles.forced, evaluate_forced(candidate, is_forced), observation, None, refusal)


def _describe_forced_column(name: str) -> str:
    return f"If those choices were imposed, add a column named {name} that is 1 there and 0 elsewhere."


def _build_forgone_finding(candidate: Candidate, name: str, evidence: Evidence) -> Finding:
    finding = _build_column_finding(
        candidate,
        name,
        evidence,
        "the choices follow it as if it were the outcome of the option not chosen",
        "participants saw it as that outcome",
    )
    if not evidence.is_decisive or (is_obtained := flag_obtained_outcomes(candidate)) is None:
        return finding
    sample = candidate.sample
    option = format_value(sample.get_cells(sample.response_names[0])[int(is_obtained.argmax())])
    observation = (
        f"No column was matched to {name}, but {candidate.source!r} holds the outcome of option {option}, "
        "and the choices follow it even when that option was not chosen. If participants saw both outcomes, "
        f"add a column named {name} that holds the other option's outcome where {option} was chosen, and "
        f"{candidate.source!r} elsewhere."
    )
    return replace(finding, observation=observation, acceptance=None)


def _build_column_finding(
    candidate: Candidate, name: str, evidence: Evidence, observation: str, condition: str, **options: Any
) -> Finding:
    return Finding(
        candidate,
        name,
        evidence,
        f"No column was matched to {name}, but {candidate.source!r} may be it: {observation}.",
        Answer(condition, {"columns": {name: candidate.source}, **options}),
        Answer("not", {"columns": {name: None}}),
    )


def _evaluate_block_starts(candidate: Candidate, roles: OpenRoles, is_start: np.ndarray) -> Finding:
    evidence = evaluate_reset(candidate, is_start)
    observation = (
        f"No reset was stated, but column {candidate.source!r} divides the trials into blocks, and the "
        "responses in each ignore what was learnt before it."
    )
    options: dict[str, Any] = {"reset": [candidate.source]}
    if roles.block and candidate.is_blocked:
        options = {"columns": {roles.block: candidate.source}}
    acceptance: Answer | None = Answer("learning restarts there, as with new stimuli", options)
    alternatives: list[Answer] = []
    if evidence.is_decisive:
        alternatives = list_other_answers(candidate)
        if not alternatives and may_separate_participants(candidate):
            observation += " If it separates participants who share an identifier, give each their own."
        stated_resets = candidate.find_stated_resets()
        if stated_resets is None or not np.array_equal(stated_resets, is_start):
            acceptance = None
            observation += " If learning restarts there, add a column that gives each row's block."
    refusal = Answer("it continues, as after a rest", {"reset": []})
    return Finding(candidate, "reset", evidence, observation, acceptance, refusal, alternatives)
