"""Trials prepared for behaviour statistics: resolved column roles, stimulus contexts and conditions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from learnfit.behaviour.correct_options import ACCURACY_FLAG_NAME, CorrectOptions, read_correct_options
from learnfit.data.cells import format_value
from learnfit.data.names import normalise_name
from learnfit.data.notes import ReadingNotes
from learnfit.data.trials import Trials
from learnfit.language.observations.base import ObservationDistribution, TrialStatistic
from learnfit.language.observations.normal import Normal
from learnfit.language.roles import apply_default_roles
from learnfit_schemas.definitions import Task
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Column, Transitions

MAX_CONDITIONS = 50


@dataclass(frozen=True)
class ResolvedRoles:
    """The `ColumnRoles` of a task, with defaults applied and the responses divided by kind."""

    columns: Mapping[str, Column]
    transitions: Transitions | None
    stimuli: Sequence[str]
    items: Sequence[str]
    packed_items: str | None
    predictors: Sequence[str]
    feedback: Sequence[str]
    # The option and flag responses.
    choices: Sequence[str]
    # The choice to which the items, the outcome and the correct option refer.
    main_choice: str | None
    # The statistics that the distribution of each numeric response defines.
    numeric_responses: Mapping[str, Sequence[TrialStatistic]]
    outcome: str | None
    loss: str | None
    forgone_outcome: str | None
    start_state: str | None
    # Accepted names of columns that the data may lack.
    correct_option_names: Sequence[str]
    response_time_names: Sequence[str]


def resolve_roles(
    task: Task, responses: Mapping[str, type[ObservationDistribution]] | None = None
) -> ResolvedRoles:
    """Resolve the roles of `task`, given the distribution of each column that a model observes.

    If `responses` is None, they are those that the task states, and numeric ones are summarised as normal.
    """
    statistics: Mapping[str, Sequence[TrialStatistic]]
    if responses is None:
        statistics = dict.fromkeys(task.roles.response or (), Normal.trial_statistics)
    else:
        statistics = {name: distribution.trial_statistics for name, distribution in responses.items()}
    roles = apply_default_roles(task, statistics)
    response_kinds = {name: column.kind for name, column in task.columns.items() if name in statistics}
    choices = [name for name, kind in response_kinds.items() if kind in ("option", "flag")]
    stated_choices = [name for name in roles.response or () if name in choices]
    items = roles.items or []
    return ResolvedRoles(
        columns=task.columns,
        transitions=task.transitions,
        stimuli=[name for name in roles.stimulus or () if name not in (*items, roles.packed_items)],
        items=items,
        packed_items=roles.packed_items,
        predictors=roles.predictors or [],
        feedback=roles.feedback or [],
        choices=choices,
        main_choice=next(reversed(stated_choices or choices), None),
        numeric_responses={
            name: statistics[name] for name, kind in response_kinds.items() if kind == "number"
        },
        outcome=roles.outcome,
        loss=roles.loss,
        forgone_outcome=roles.forgone_outcome,
        start_state=roles.start_state,
        correct_option_names=roles.correct_option or [],
        response_time_names=roles.response_time or [],
    )


def find_condition_column(frame: pd.DataFrame, task: Task) -> str | None:
    """Return the first condition column of `task` that has 2 to `MAX_CONDITIONS` levels in `frame`."""
    columns = _find_columns(frame, apply_default_roles(task).condition or ())
    return next(
        (str(column.name) for column in columns.values() if 1 < column.nunique() <= MAX_CONDITIONS), None
    )


@dataclass(frozen=True, eq=False)
class BehaviourData:
    """The trials of some participants. Arrays other than `offsets` have one entry for each row."""

    roles: ResolvedRoles
    participants: list[str]
    offsets: np.ndarray
    skipped: np.ndarray
    values: Mapping[str, np.ndarray]
    level_counts: Mapping[str, int]
    # An index shared by the rows between two resets that have the same values in the stimulus columns.
    stimulus_contexts: np.ndarray
    # `stimulus_contexts`, further divided by the unordered set of items on offer.
    contexts: np.ndarray
    # The index of the item at each position, or -1 for none: [rows, positions]. None without item columns.
    items: np.ndarray | None
    condition_names: list[str]
    # Indices into `condition_names` counted from 1. 0 means no condition.
    condition_indices: np.ndarray
    correct_options: np.ndarray | None
    # The accepted name under which `response_times` was found.
    response_time_column: str | None
    response_times: np.ndarray | None
    # The width of the scale of the net outcome and of each numeric response, over all participants.
    scale_widths: Mapping[str, float]
    # Whether `correct_options` can score other choices than the data's. Not so for every accuracy flag.
    can_score_simulations: bool = True
    # The file's value for each level of a choice, a predictor or feedback, where that is known.
    level_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # How the column of correct options was read, if that was inferred.
    notes: ReadingNotes = field(default_factory=ReadingNotes)

    @property
    def row_count(self) -> int:
        return len(self.skipped)

    @property
    def trial_indices(self) -> np.ndarray:
        """Each row's index among the rows of its participant."""
        return np.asarray(np.arange(self.row_count) - np.repeat(self.offsets[:-1], np.diff(self.offsets)))

    @cached_property
    def presentation_numbers(self) -> np.ndarray:
        """The number of rows so far, this one included, that have each row's context."""
        order = np.argsort(self.contexts, kind="stable")
        run_lengths = np.bincount(self.contexts)
        run_starts = np.cumsum(run_lengths) - run_lengths
        numbers = np.empty_like(order)
        numbers[order] = np.arange(1, len(order) + 1) - np.repeat(run_starts, run_lengths)
        return numbers

    def select_participants(self, participant_range: range) -> BehaviourData:
        starts, lengths = self.offsets[participant_range], np.diff(self.offsets)[participant_range]
        offsets = np.r_[0, np.cumsum(lengths)]
        rows = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
        return replace(
            self,
            participants=[self.participants[index] for index in participant_range],
            offsets=offsets,
            skipped=self.skipped[rows],
            values={name: column[rows] for name, column in self.values.items()},
            stimulus_contexts=self.stimulus_contexts[rows] - self.stimulus_contexts[rows[0]],
            contexts=self.contexts[rows] - self.contexts[rows[0]],
            items=None if self.items is None else self.items[rows],
            condition_indices=self.condition_indices[rows],
            correct_options=None if self.correct_options is None else self.correct_options[rows],
            response_times=None if self.response_times is None else self.response_times[rows],
        )

    def get_first_level(self, name: str) -> int:
        return self.roles.columns[name].first_level

    def get_level_count(self, name: str) -> int:
        """Return the number of levels of the option or flag column `name`."""
        return self.level_counts.get(name, 2)

    def get_level_names(self, name: str) -> Sequence[str]:
        """Return the file's value for each level of the option or flag column `name`."""
        first_level = self.get_first_level(name)
        default_names = [str(first_level + index) for index in range(self.get_level_count(name))]
        return self.level_names.get(name, default_names)

    def get_selections(self, choice: str) -> np.ndarray:
        """Return the index of the item chosen, or without items that of the option. -1 means none."""
        options = self.get_level_indices(choice)
        if self.items is None or choice != self.roles.main_choice:
            return options
        return np.where(options >= 0, self.items[np.arange(self.row_count), options], -1)

    def get_level_indices(self, name: str) -> np.ndarray:
        """Return the option or flag column `name` counted from 0, with -1 where it is missing."""
        return np.asarray(np.fmax(self.values[name] - self.get_first_level(name), -1), int)


def build_behaviour_data(trials: Trials, roles: ResolvedRoles, by: str | None) -> BehaviourData:
    """Prepare `trials` for statistics, with one condition for each level of the column `by`."""
    condition_indices, condition_names = _encode_conditions(trials, by, roles.packed_items)
    roles = _drop_absent_columns(roles, trials)
    stimulus_columns = [
        trials.values[name]
        for name in roles.stimuli
        if name in trials.values and trials.level_counts.get(name) != 1
    ]
    stimulus_contexts = split_contexts(np.cumsum(trials.reset) - 1, stimulus_columns)
    items = _encode_items(trials, roles)
    item_set_columns = () if items is None else np.sort(items, axis=1).T
    contexts = split_contexts(stimulus_contexts, item_set_columns)
    correct_options = _read_correct_options(trials, roles, contexts)
    time_columns = _find_columns(trials.frame, roles.response_time_names)
    time_column = next(iter(time_columns), None)
    return BehaviourData(
        roles=roles,
        participants=trials.participants,
        offsets=trials.offsets.astype(int),
        skipped=trials.skipped,
        values=trials.values,
        level_counts=trials.level_counts,
        stimulus_contexts=stimulus_contexts,
        contexts=contexts,
        items=items,
        condition_names=condition_names,
        condition_indices=condition_indices,
        correct_options=correct_options.options,
        response_time_column=time_column,
        response_times=None if time_column is None else _parse_times(time_columns[time_column]),
        scale_widths=_compute_scale_widths(trials, roles),
        can_score_simulations=correct_options.can_score_simulations,
        level_names={
            name: names
            for name in (*roles.choices, *roles.predictors, *roles.feedback)
            if roles.columns[name].kind != "number" and (names := trials.get_level_names(name))
        },
        notes=correct_options.notes,
    )


def describe_accuracy_column(trials: Trials, roles: ResolvedRoles) -> ReadingNotes:
    """Return `BehaviourData.notes`, without further work if `trials` have no column of correct options."""
    if not _find_accuracy_columns(trials, roles):
        return ReadingNotes()
    return build_behaviour_data(trials, roles, None).notes


def _drop_absent_columns(roles: ResolvedRoles, trials: Trials) -> ResolvedRoles:
    """Return `roles` without those whose optional column is not in `trials`."""
    return replace(
        roles,
        outcome=roles.outcome if roles.outcome in trials.values else None,
        loss=roles.loss if roles.loss in trials.values else None,
        start_state=roles.start_state if roles.start_state in trials.values else None,
        packed_items=roles.packed_items if roles.packed_items in trials.values else None,
        predictors=[name for name in roles.predictors if name in trials.values],
        feedback=[name for name in roles.feedback if name in trials.values],
    )


def _compute_scale_widths(trials: Trials, roles: ResolvedRoles) -> dict[str, float]:
    """Return `BehaviourData.scale_widths`: the width of the declared range, or else of the values, or 1."""
    widths = {}
    for name in trials.values.keys() & {*roles.numeric_responses, roles.outcome}:
        loss = roles.loss if name == roles.outcome else None
        declared_ranges = [roles.columns[term].range for term in (name, loss) if term]
        if all(declared_ranges):
            widths[name] = float(sum(high - low for low, high in filter(None, declared_ranges)))
        else:
            values = trials.values[name] - (trials.values[loss] if loss else 0)
            finite_values = values[np.isfinite(values)]
            widths[name] = (float(np.ptp(finite_values)) if len(finite_values) else 0) or 1.0
    return widths


def _encode_conditions(
    trials: Trials, by: str | None, packed_items: str | None
) -> tuple[np.ndarray, list[str]]:
    """Return `BehaviourData.condition_indices` and `BehaviourData.condition_names`."""
    if by is None:
        return np.zeros(len(trials.reset), int), []
    column = trials.get_column(by)
    if column.name == packed_items:
        # A condition is a set of items, whatever their positions: 21 is named 12.
        digits = -np.sort(-_unpack_digits(trials.values[str(packed_items)]), axis=1)
        column = pd.Series(digits @ 10 ** np.arange(digits.shape[1]))
    codes, levels = pd.factorize(column, sort=True)
    if len(levels) > MAX_CONDITIONS:
        raise InputError(f"{by!r} has {len(levels)} levels, and the limit is {MAX_CONDITIONS}.")
    # The name "all" is reserved for the rows that pool the conditions.
    return codes + 1, [f"{by} {level}" if level == "all" else format_value(level) for level in levels]


def split_contexts(contexts: np.ndarray, columns: Iterable[np.ndarray]) -> np.ndarray:
    """Divide `contexts` by the values of `columns`. The new indices are in order of first occurrence."""
    for column in columns:
        codes = pd.factorize(column)[0] + 1
        contexts = pd.factorize(contexts * (codes.max(initial=0) + 1) + codes)[0]
    return contexts


def _encode_items(trials: Trials, roles: ResolvedRoles) -> np.ndarray | None:
    """Return `BehaviourData.items`. An item has the same index in every column and for every participant."""
    if not (roles.items or roles.packed_items) or roles.main_choice is None:
        return None
    level_count = trials.level_counts.get(roles.main_choice, 2)
    if not roles.items:
        columns = list(_unpack_digits(trials.values[str(roles.packed_items)], level_count).T)
    elif level_count != len(roles.items):
        raise InputError(
            f"`roles.items` lists {len(roles.items)} columns, but the choice {roles.main_choice!r} has "
            f"{level_count} levels. List one column for each level, or name the choice in `roles.response`."
        )
    elif roles.columns[roles.items[0]].kind == "label":
        # Label codes are specific to a column and restart at each reset, so the text is compared.
        columns = [
            trials.frame[name].map(format_value, na_action="ignore").to_numpy(object) for name in roles.items
        ]
    else:
        columns = [trials.values[name] for name in roles.items]
    codes: np.ndarray = pd.factorize(np.column_stack(columns).ravel())[0]
    return codes.reshape(-1, level_count)


def _unpack_digits(values: np.ndarray, digit_count: int | None = None) -> np.ndarray:
    """Return the decimal digits [rows, digits] of `values`, last digit first. By default, all of them."""
    digit_count = digit_count or len(f"{np.nanmax(values, initial=0):.0f}")
    return np.asarray(values[:, None] // 10.0 ** np.arange(digit_count) % 10)


def _find_accuracy_columns(trials: Trials, roles: ResolvedRoles) -> list[pd.Series]:
    """Return the accuracy flag that `data.columns` states, or else the columns with an accepted name."""
    if ACCURACY_FLAG_NAME in trials.reading.get("columns", {}) and ACCURACY_FLAG_NAME not in trials.values:
        return [trials.frame[ACCURACY_FLAG_NAME]]
    return list(_find_columns(trials.frame, roles.correct_option_names).values())


def _read_correct_options(trials: Trials, roles: ResolvedRoles, contexts: np.ndarray) -> CorrectOptions:
    """Return the reading of the first accepted column that holds options, or else of the best other one."""
    choice = roles.main_choice
    if choice is None:
        return CorrectOptions()
    outcomes = trials.values[roles.outcome] if roles.outcome else None
    if outcomes is not None and roles.loss:
        outcomes = outcomes - trials.values[roles.loss]
    readings = [
        read_correct_options(trials, column, choice, contexts, outcomes)
        for column in _find_accuracy_columns(trials, roles)
    ]
    return min(
        readings,
        key=lambda reading: (reading.options is None, reading.is_from_flag),
        default=CorrectOptions(),
    )


def _parse_times(column: pd.Series) -> np.ndarray:
    """Return `column` as numbers, with NaN for each value that is not positive and finite."""
    times = pd.to_numeric(column, errors="coerce").to_numpy(float)
    return np.where(np.isfinite(times) & (times > 0), times, np.nan)


def _find_columns(frame: pd.DataFrame, accepted_names: Iterable[str]) -> dict[str, pd.Series]:
    """Map each of `accepted_names` that `frame` has, ignoring case and punctuation, to its column."""
    frame_names = {normalise_name(name): name for name in frame.columns}
    return {
        name: frame[frame_names[normalise_name(name)]]
        for name in accepted_names
        if normalise_name(name) in frame_names
    }
