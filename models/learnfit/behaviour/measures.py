"""Behaviour statistics, computed for all participants and any number of replicates at once.

A statistic has one or more cells. Its value in a cell is a mean over the trials that belong to that cell.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from learnfit.behaviour.behaviour_data import BehaviourData
from learnfit.behaviour.kernels import find_previous_rows, sum_by_cell
from learnfit.language.observations.base import TrialStatistic

# The condition, or the level of a statistic, that pools all trials.
ALL_LEVELS = "all"
# The statistics derived from a mean have its name and one of these suffixes.
CURVE_SUFFIX = "_curve"
CHANGE_SUFFIX = "_change"
PREDICTOR_STATISTIC = "response_by_predictor"
FEEDBACK_STATISTIC = "response_by_feedback"
TIME_STATISTIC = "median_log_time"
MAX_LAG = 5
RESPONSE_BIN_COUNT = 5
# The first presentation number in each bin of a curve. The bins widen after the 15th presentation.
CURVE_BIN_STARTS = np.r_[1:16, 16:51:5, 51:201:10, 201:1001:50, 1001:5001:500, 5001:100_002:5000]
OUTCOME_LABELS = ("unrewarded", "rewarded")
RANK_LABELS = ("lowest", "low", "middle", "high", "highest")
# The shares of a choice with more options are not split by predictors and feedback.
MAX_SPLIT_OPTIONS = 8


@dataclass(frozen=True)
class Cell:
    """One cell of a statistic: its name `level`, and its coordinate `x` if it is a point of a curve."""

    level: str = ALL_LEVELS
    x: float = np.nan


@dataclass(frozen=True, eq=False)
class Measure:
    """One statistic. Arrays are [replicates, participants, conditions, cells]; condition 0 is all trials."""

    statistic: str
    column: str
    cells: Sequence[Cell]
    sums: np.ndarray
    counts: np.ndarray
    # The width of the statistic's scale, which is 1 for a probability.
    scale_width: float = 1.0

    @property
    def means(self) -> np.ndarray:
        """The mean in each cell, or 0 in a cell without trials."""
        means: np.ndarray = self.sums / np.maximum(self.counts, 1)
        return means


_CURVE_CELLS = [
    Cell(f"{start}" if stop == start + 1 else f"{start}-{stop - 1}", start)
    for start, stop in pairwise(CURVE_BIN_STARTS)
] + [Cell(f"{CURVE_BIN_STARTS[-1]}+", CURVE_BIN_STARTS[-1])]


def compute_measures(
    data: BehaviourData, replicate_columns: Mapping[str, np.ndarray] | None = None
) -> list[Measure]:
    """Compute every statistic of choices, outcomes and numeric responses that the roles of `data` allow.

    `replicate_columns` [replicates, rows] replace the columns of `data` that have the same names.
    """
    return list(_MeasureCalculator(data, replicate_columns or {}).iter_measures())


def compute_time_measures(data: BehaviourData) -> list[Measure]:
    """Compute the median log response time. The list is empty if `data` has no response times."""
    if data.response_times is None or data.response_time_column is None:
        return []
    participant_count, condition_count = len(data.participants), len(data.condition_names) + 1
    pooled_groups = np.repeat(np.arange(participant_count), np.diff(data.offsets)) * condition_count
    has_condition = data.condition_indices > 0
    # Each time is counted in the pooled condition 0, and again in its own condition.
    log_times = pd.Series(np.log(np.r_[data.response_times, data.response_times[has_condition]]))
    groups = np.r_[pooled_groups, (pooled_groups + data.condition_indices)[has_condition]]
    aggregates = log_times.groupby(groups).agg(["median", "count"])
    aggregates = aggregates.reindex(range(participant_count * condition_count), fill_value=0)
    medians, counts = aggregates.to_numpy().T.reshape(2, 1, participant_count, condition_count, 1)
    return [Measure(TIME_STATISTIC, data.response_time_column, [Cell()], medians * counts, counts)]


class _MeasureCalculator:
    """Arrays are [replicates, rows], or broadcast to that shape."""

    def __init__(self, data: BehaviourData, replicate_columns: Mapping[str, np.ndarray]) -> None:
        self.data = data
        self.roles = roles = data.roles
        self.columns = {name: values[None] for name, values in data.values.items()} | dict(replicate_columns)
        if roles.outcome and roles.loss:
            self.columns[roles.outcome] = self.columns[roles.outcome] - self.columns[roles.loss]
        self.simulated_names = replicate_columns.keys()
        self.shape = (max(map(len, self.columns.values())), data.row_count)

    def iter_measures(self) -> Iterator[Measure]:
        if self.roles.main_choice:
            yield from self._measure_performance(self.roles.main_choice)
        for name in self.roles.choices:
            yield from self._measure_choices(name)
        for name, statistics in self.roles.numeric_responses.items():
            for statistic in statistics:
                yield from self._measure_numeric_response(name, statistic)

    def _compute_mean(
        self,
        statistic: str,
        column: str,
        values: np.ndarray,
        mask: np.ndarray,
        cell_indices: np.ndarray | int = 0,
        cells: Sequence[Cell] = (Cell(),),
        scale_width: float = 1.0,
    ) -> Measure:
        """Average `values` over the rows in `mask`. `cell_indices` assigns each row to one of `cells`."""
        data = self.data
        # The index becomes -1 outside the mask. Byte arithmetic is several times faster than np.where.
        masked_indices = (np.asarray(cell_indices, np.int8) + np.int8(1)) * mask - np.int8(1)
        totals = sum_by_cell(
            np.broadcast_to(values.astype(float, copy=False), self.shape),
            np.broadcast_to(masked_indices, self.shape),
            data.condition_indices,
            data.offsets,
            len(data.condition_names) + 1,
            len(cells),
        )
        # The kernel puts only the rows without a condition in condition 0. Adding the others pools them.
        for condition_index in range(1, len(data.condition_names) + 1):
            totals[:, :, 0] += totals[:, :, condition_index]
        return Measure(statistic, column, cells, totals[..., 0], totals[..., 1], scale_width)

    def _compute_curve(
        self, statistic: str, column: str, values: np.ndarray, mask: np.ndarray, scale_width: float = 1.0
    ) -> Measure:
        """Average `values` over the rows in `mask`, by the number of presentations of the stimulus."""
        bin_indices = np.searchsorted(CURVE_BIN_STARTS, self.data.presentation_numbers, side="right") - 1
        cells = _CURVE_CELLS[: bin_indices.max() + 1]
        return self._compute_mean(
            statistic + CURVE_SUFFIX, column, values, mask, bin_indices, cells, scale_width
        )

    def _get_response_mask(self, name: str) -> np.ndarray:
        """Return which rows have the response `name`. They are the same in every replicate."""
        mask: np.ndarray = ~np.isnan(self.columns[name][0]) & ~self.data.skipped
        return mask

    def _get_free_response_mask(self, name: str) -> np.ndarray:
        """Return which rows have the response `name` and did not force it."""
        mask = self._get_response_mask(name)
        forced_flags = self.data.values.get(self.roles.columns[name].given or "")
        return mask if forced_flags is None else mask & (forced_flags != 1)

    def _get_option_indices(self, name: str) -> np.ndarray:
        """Return the option column `name` counted from 0, with -1 where it is missing."""
        return np.asarray(np.fmax(self.columns[name] - self.data.get_first_level(name), -1), np.int8)

    def _classify_outcomes(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each row was rewarded, and whether its outcome column `name` has a value."""
        outcomes, declared_range = self.columns[name], self.roles.columns[name].range
        threshold = sum(declared_range) / 2 if declared_range and not self.roles.loss else 0
        return outcomes > threshold, ~np.isnan(outcomes)

    def _measure_performance(self, choice: str) -> Iterator[Measure]:
        roles, correct_options = self.roles, self.data.correct_options
        is_free = self._get_free_response_mask(choice)
        if correct_options is not None:
            is_correct = (self.columns[choice] == correct_options).astype(float)
            mask = is_free & ~np.isnan(correct_options)
            yield self._compute_mean("accuracy", choice, is_correct, mask)
            yield self._compute_curve("accuracy", choice, is_correct, mask)
        if roles.outcome:
            outcomes = self.columns[roles.outcome]
            scale_width = self.data.scale_widths[roles.outcome]
            column = f"{roles.outcome} - {roles.loss}" if roles.loss else roles.outcome
            yield self._compute_mean("reward", column, outcomes, is_free, scale_width=scale_width)
            if correct_options is None:
                yield self._compute_curve("reward", column, outcomes, is_free, scale_width)

    def _measure_choices(self, name: str) -> Iterator[Measure]:
        data, transitions = self.data, self.roles.transitions
        options, is_free = self._get_option_indices(name), self._get_free_response_mask(name)
        contexts = data.contexts[None]
        is_second_stage = False
        if transitions and name != transitions.choice:
            is_second_stage = True
            states = self._get_option_indices(transitions.state)
            contexts = contexts * data.level_counts[transitions.state] + states
        previous_rows = find_previous_rows(np.where(self._get_response_mask(name), contexts, -1))
        # A repetition is of the item chosen where the task has items, and otherwise of the option.
        selections = options
        if data.items is not None and name == self.roles.main_choice:
            selections = data.items[np.arange(data.row_count), options]

        if data.correct_options is None and not is_second_stage:
            yield self._measure_choice_shares(name, options, is_free)
        yield from self._measure_stays(name, selections, previous_rows, is_free)
        if not is_second_stage:
            yield from self._measure_autocorrelations(name, selections, previous_rows, is_free)
        if (self.roles.predictors or self.roles.feedback) and data.get_level_count(name) <= MAX_SPLIT_OPTIONS:
            # The share of the first option follows from the others.
            for index, level in enumerate(data.get_level_names(name)[1:], 1):
                yield from self._measure_splits(name, options == index, is_free, f"option {level}, ")

    def _measure_splits(
        self, name: str, values: np.ndarray, is_free: np.ndarray, prefix: str = "", scale_width: float = 1.0
    ) -> Iterator[Measure]:
        """Average `values`, of the response `name`, by each predictor and by the last trial's feedback."""
        data = self.data
        for statistic, split_names in (
            (PREDICTOR_STATISTIC, self.roles.predictors),
            (FEEDBACK_STATISTIC, self.roles.feedback),
        ):
            for split_name in split_names:
                if split_name in self.simulated_names:
                    continue
                bin_indices, labels = _bin_column(data, split_name)
                if statistic == FEEDBACK_STATISTIC:
                    (previous_rows,) = self._find_previous_trials()
                    bin_indices = np.where(previous_rows >= 0, bin_indices[previous_rows], -1)
                cells = [Cell(f"{prefix}{split_name} {label}", k) for k, label in enumerate(labels, 1)]
                yield self._compute_mean(statistic, name, values, is_free, bin_indices, cells, scale_width)

    def _find_previous_trials(self) -> np.ndarray:
        """Return the last earlier row with the same context that is not skipped, or -1, as [1, rows]."""
        return np.asarray(find_previous_rows(np.where(self.data.skipped, -1, self.data.contexts)[None]))

    def _measure_choice_shares(self, name: str, options: np.ndarray, is_free: np.ndarray) -> Measure:
        cells = [Cell(f"option {level}") for level in self.data.get_level_names(name)]
        option_counts = self._compute_mean("choice_share", name, np.ones(1), is_free, options, cells).sums
        trial_counts = np.broadcast_to(option_counts.sum(axis=-1, keepdims=True), option_counts.shape)
        return Measure("choice_share", name, cells, option_counts, trial_counts)

    def _measure_stays(
        self, name: str, selections: np.ndarray, previous_rows: np.ndarray, is_free: np.ndarray
    ) -> Iterator[Measure]:
        roles = self.roles
        is_stay = (selections == _take_rows(selections, previous_rows)).astype(float)
        mask = is_free & (previous_rows >= 0)
        yield self._compute_mean("stay", name, is_stay, mask)
        if not roles.outcome:
            return
        is_rewarded, has_outcome = self._classify_outcomes(roles.outcome)
        was_rewarded = _take_rows(is_rewarded, previous_rows)
        mask = mask & _take_rows(has_outcome, previous_rows)
        cells = [Cell(f"after {outcome}") for outcome in OUTCOME_LABELS]
        yield self._compute_mean("stay", name, is_stay, mask, was_rewarded, cells)
        if not roles.transitions or name != roles.transitions.choice:
            return
        # A second factor separates model-based from model-free control of the first-stage choice.
        if roles.start_state:
            statistic, factor_labels = "stay_by_start", ("same start", "other start")
            start_states = self._get_option_indices(roles.start_state)
            factor = start_states != _take_rows(start_states, previous_rows)
        else:
            statistic, factor_labels = "stay_by_transition", ("common", "rare")
            is_rare = self._get_option_indices(roles.transitions.state) != selections
            factor = _take_rows(is_rare, previous_rows)
        cells = [Cell(f"after {outcome}, {label}") for outcome in OUTCOME_LABELS for label in factor_labels]
        yield self._compute_mean(statistic, name, is_stay, mask, was_rewarded * np.int8(2) + factor, cells)

    def _measure_autocorrelations(
        self, name: str, selections: np.ndarray, previous_rows: np.ndarray, is_free: np.ndarray
    ) -> Iterator[Measure]:
        statistic = "choice_autocorrelation"
        option_count = self.data.get_level_count(name)
        scale_width = option_count / (option_count - 1)
        lagged_rows = previous_rows
        for lag in range(1, MAX_LAG + 1):
            is_repeat = selections == _take_rows(selections, lagged_rows)
            repeats = self._compute_mean(statistic, name, is_repeat, is_free & (lagged_rows >= 0))
            # 0 at chance and 1 for constant choices. For two options it is the mean product of choices as ±1.
            sums = (option_count * repeats.sums - repeats.counts) / (option_count - 1)
            yield Measure(statistic, name, [Cell(f"lag {lag}", lag)], sums, repeats.counts, scale_width)
            lagged_rows = np.where(lagged_rows >= 0, _take_rows(previous_rows, lagged_rows), -1)

    def _measure_numeric_response(self, name: str, statistic: TrialStatistic) -> Iterator[Measure]:
        data = self.data
        values, is_free = statistic.transform(self.columns[name]), self._get_free_response_mask(name)
        scale_width = statistic.range[1] - statistic.range[0] if statistic.range else data.scale_widths[name]
        yield self._compute_mean(statistic.name, name, values, is_free, scale_width=scale_width)
        yield self._compute_curve(statistic.name, name, values, is_free, scale_width)

        # A change is between consecutive trials only: a trial without a response still has an outcome.
        previous_rows = self._find_previous_trials()
        previous_values = _take_rows(values, previous_rows)
        mask = is_free & (previous_rows >= 0)
        cell_indices, midpoints = _bin_values(
            previous_values, statistic.range or self.roles.columns[name].range
        )
        cells = [Cell(ALL_LEVELS, midpoint) for midpoint in midpoints]
        if self.roles.outcome:
            is_rewarded, has_outcome = self._classify_outcomes(self.roles.outcome)
            if self.roles.outcome in self.roles.feedback:
                # The outcome between two responses is on the row of the first.
                is_rewarded, has_outcome = (
                    _take_rows(flags, previous_rows) for flags in (is_rewarded, has_outcome)
                )
            cell_indices = cell_indices + is_rewarded * np.int8(len(midpoints))
            mask = mask & has_outcome
            cells = [Cell(outcome, midpoint) for outcome in OUTCOME_LABELS for midpoint in midpoints]
        changes = values - previous_values
        yield self._compute_mean(
            statistic.name + CHANGE_SUFFIX, name, changes, mask, cell_indices, cells, scale_width
        )
        if statistic is self.roles.numeric_responses[name][0]:
            yield from self._measure_splits(name, values, is_free, scale_width=scale_width)


def _bin_column(data: BehaviourData, name: str) -> tuple[np.ndarray, Sequence[str]]:
    """Return each row's bin of the column `name`, or -1 where it is missing, and the labels of the bins.

    A number is binned by its rank among the participant's distinct values, so that the bins do not depend
    on the other participants of a batch.
    """
    if data.roles.columns[name].kind != "number":
        return data.get_level_indices(name), data.get_level_names(name)
    participant_indices = np.repeat(np.arange(len(data.participants)), np.diff(data.offsets))
    ranks = pd.Series(data.values[name]).groupby(participant_indices).rank(method="dense") - 1
    # A participant with a single value has 0 / 0, and so no bin.
    fractions = ranks / ranks.groupby(participant_indices).transform("max")
    bin_indices = np.floor(fractions * len(RANK_LABELS)).clip(upper=len(RANK_LABELS) - 1)
    return bin_indices.fillna(-1).to_numpy(int), RANK_LABELS


def _bin_values(values: np.ndarray, limits: tuple[float, float] | None) -> tuple[np.ndarray, list[float]]:
    """Return the bin index of each value and the bins' midpoints. Without `limits` there is one bin."""
    bin_indices: np.ndarray = np.zeros(1, np.int8)
    if limits is None:
        return bin_indices, [np.nan]
    edges = np.linspace(*limits, RESPONSE_BIN_COUNT + 1).round(12)
    for edge in edges[1:-1]:
        bin_indices = bin_indices + (values >= edge)
    return bin_indices, list(((edges[:-1] + edges[1:]) / 2).round(12))


def _take_rows(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return each replicate's elements of `array` at `rows`. The caller masks those where `rows` is -1."""
    return array.take(rows[0], axis=1) if len(rows) == 1 else np.take_along_axis(array, rows, axis=1)
