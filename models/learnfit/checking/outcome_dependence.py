"""Tests, on the data, of what a column depends on where the task does not state it."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from learnfit.behaviour.behaviour_data import BehaviourData, split_contexts
from learnfit.checking.payoff_schedules import (
    MAX_OUTCOME_VALUES,
    choose_outcome_values,
    group_into_runs,
    select_schedule,
)

# A level of a choice needs this many trials to count as evidence.
MIN_LEVEL_TRIALS = 20
# An input predicts an outcome if it explains this fraction of its variance, at this significance level.
MIN_EXPLAINED_VARIANCE = 0.03
SIGNIFICANCE_LEVEL = 1e-6
QUANTILE_BIN_COUNT = 5
# The gain in schedule score, in total and for each trial, above which options have separate schedules.
MIN_SCORE_GAIN = 10
MIN_SCORE_GAIN_PER_TRIAL = 0.01
MAX_SCORED_ROWS = 20_000
# The partial correlation with the last response above which an input adapts to it.
MIN_ADAPTIVE_CORRELATION = 0.4
# The fraction of variance that is left where a column is a function of others.
MAX_RESIDUAL_VARIANCE = 0.01


def find_copied_columns(data: BehaviourData, name: str, choice: str, inputs: Iterable[str]) -> list[str]:
    """Return, for each level of `choice`, the one of `inputs` that the column `name` equals at that level.

    The list is empty unless every level has one, and they are not all the same.
    """
    values, options = data.values[name], data.get_level_indices(choice)
    sources = []
    for level in range(data.get_level_count(choice)):
        rows = (options == level) & ~np.isnan(values)
        matches = [source for source in inputs if np.array_equal(data.values[source][rows], values[rows])]
        if len(matches) != 1:
            return []
        sources += matches
    return sources if len(set(sources)) > 1 else []


def find_silent_levels(data: BehaviourData, name: str, choice: str) -> list[int]:
    """Return the indices of the levels of `choice` after which the column `name` is always missing."""
    by_level = _group_by_level(data, name, choice)
    is_silent = (by_level.count() == 0) & (by_level.size() >= MIN_LEVEL_TRIALS)
    return [] if is_silent.all() else list(is_silent.index[is_silent])


def has_constant_level(data: BehaviourData, name: str, choice: str) -> bool:
    """Return whether the column `name` is constant or missing after some levels of `choice` only."""
    by_level = _group_by_level(data, name, choice)
    # The number of trials on which each level's value would differ if it varied as after the others.
    overall_shares = pd.Series(data.values[name]).value_counts(normalize=True, dropna=False)
    expected_counts = by_level.size() * (1 - by_level.first().map(overall_shares).fillna(1))
    is_constant = (by_level.nunique(dropna=False) == 1) & (expected_counts >= MIN_LEVEL_TRIALS)
    return bool(is_constant.any() or find_silent_levels(data, name, choice))


def find_predictive_inputs(
    data: BehaviourData, name: str, choice: str, inputs: Mapping[str, np.ndarray], within_stimuli: bool = True
) -> list[str]:
    """Return the names of the `inputs` that predict the column `name`, given the option or item chosen.

    `within_stimuli` first removes the mean of each participant's stimulus and option. An input that only
    predicts how well participants choose then has no effect.
    """
    selections = data.get_selections(choice)
    rows = (selections >= 0) & ~np.isnan(data.values[name])
    outcomes, selections = data.values[name][rows], selections[rows]
    if within_stimuli:
        outcomes = _subtract_group_means(outcomes, split_contexts(data.stimulus_contexts[rows], [selections]))
    total_squares, selection_count = _sum_squares_within(outcomes, selections)
    predictive_inputs = []
    for input_name, column in inputs.items():
        values = column[rows]
        if is_continuous(values) and data.roles.columns[input_name].kind == "number":
            values = np.floor(pd.Series(values).rank(pct=True).to_numpy() * QUANTILE_BIN_COUNT)
        squares, group_count = _sum_squares_within(outcomes, split_contexts(selections, [values]))
        degrees = group_count - selection_count, len(outcomes) - group_count
        if min(degrees) > 0 and total_squares - squares > MIN_EXPLAINED_VARIANCE * total_squares:
            f_ratio = (total_squares - squares) * degrees[1] / (degrees[0] * squares) if squares else np.inf
            if fdtrc(*degrees, f_ratio) < SIGNIFICANCE_LEVEL:
                predictive_inputs.append(input_name)
    return predictive_inputs


def has_schedule_by_option(data: BehaviourData, name: str, choice: str) -> bool:
    """Return whether a schedule for each option explains the column `name` better than one for all."""
    inputs = {predictor: data.values[predictor] for predictor in data.roles.predictors if predictor != name}
    predictors = find_predictive_inputs(data, name, choice, inputs)
    if any(is_continuous(data.values[predictor]) for predictor in predictors):
        # The choice then carries information about the predictor, which the contexts cannot hold.
        return False
    selections = data.get_selections(choice)
    rows = np.flatnonzero((selections >= 0) & ~np.isnan(data.values[name]))[:MAX_SCORED_ROWS]
    if not len(rows):
        return False
    outcomes = data.values[name][rows]
    outcome_values = choose_outcome_values(outcomes)
    predictor_columns = [data.values[predictor][rows] for predictor in predictors]
    pooled_score, separate_score = (
        select_schedule(
            group_into_runs(outcomes[:, None, None], run_ids, outcome_values)[0], len(outcome_values)
        ).score
        for run_ids in (
            split_contexts(data.contexts[rows], predictor_columns),
            split_contexts(data.stimulus_contexts[rows], [*predictor_columns, selections[rows]]),
        )
    )
    return separate_score - pooled_score > MIN_SCORE_GAIN + MIN_SCORE_GAIN_PER_TRIAL * len(rows)


def is_function_of_response(data: BehaviourData, name: str, response: str, inputs: Sequence[str]) -> bool:
    """Return whether the column `name` is linear in the number `response`, `inputs` and their distances."""
    responses, columns = data.values[response], [data.values[input_name] for input_name in inputs]
    response_terms = [responses]
    for column in columns:
        response_terms += [np.abs(responses - column), (responses - column) ** 2, responses * column]
    without_response, with_response = (
        _compute_residual_fraction(data.values[name], terms) for terms in (columns, columns + response_terms)
    )
    return with_response < MAX_RESIDUAL_VARIANCE < MIN_EXPLAINED_VARIANCE < without_response


def is_adaptive(data: BehaviourData, name: str, response: str) -> bool:
    """Return whether the column `name` follows the last trial's `response`, as in a staircase."""
    values = data.values[name]
    previous_values, previous_responses = np.roll(values, 1), np.roll(data.values[response], 1)
    previous_responses[data.offsets[:-1]] = np.nan
    # Both regressions use the same rows.
    values = np.where(np.isnan(previous_responses), np.nan, values)
    without_response, with_response = (
        _compute_residual_fraction(values, terms)
        for terms in ([previous_values], [previous_values, previous_responses])
    )
    has_residual = without_response > MAX_RESIDUAL_VARIANCE**2
    return has_residual and with_response < (1 - MIN_ADAPTIVE_CORRELATION**2) * without_response


def is_continuous(values: np.ndarray) -> bool:
    return len(pd.unique(values)) > MAX_OUTCOME_VALUES


def _group_by_level(data: BehaviourData, name: str, choice: str) -> pd.api.typing.SeriesGroupBy:
    options = data.get_level_indices(choice)
    return pd.Series(data.values[name][options >= 0]).groupby(options[options >= 0])


def _sum_squares_within(values: np.ndarray, groups: np.ndarray) -> tuple[float, int]:
    """Return the sum of squared deviations of `values` from their group means, and the number of groups."""
    return float(np.sum(_subtract_group_means(values, groups) ** 2)), len(pd.unique(groups))


def _subtract_group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    means = np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
    # Rounding keeps floating-point error in a constant group from counting as variance.
    return np.asarray((values - means[groups]).round(10))


def _compute_residual_fraction(values: np.ndarray, terms: Sequence[np.ndarray]) -> float:
    """Return 1 - R² of the regression of `values` on `terms`, or 1 if there are too few complete rows."""
    table = np.column_stack([values, *terms])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < MIN_LEVEL_TRIALS * table.shape[1] or np.ptp(table[:, 0]) == 0:
        return 1.0
    table -= table.mean(axis=0)
    residuals = table[:, 0] - table[:, 1:] @ np.linalg.lstsq(table[:, 1:], table[:, 0])[0]
    return float(residuals @ residuals / (table[:, 0] @ table[:, 0]))
