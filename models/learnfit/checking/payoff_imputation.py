"""Complete payoff tables for real trials: the observed payoffs, and the others sampled given them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnfit.behaviour.behaviour_data import BehaviourData
from learnfit.checking.payoff_schedules import (
    ObservedOutcomes,
    PayoffSchedule,
    choose_outcome_values,
    encode_payoffs,
    group_into_runs,
    select_schedule,
    select_shared_schedule,
)
from learnfit.core.random_streams import create_random_stream
from learnfit.language.consequence_analysis import Payoff
from learnfit_schemas.errors import InputError

# A smaller difference between the scores of two schedules is within sampling error.
SCORE_TOLERANCE = 3


@dataclass(frozen=True, eq=False)
class PayoffImputer(ABC):
    """Samples the unobserved elements of the design entry `payoff`."""

    payoff: Payoff

    @property
    @abstractmethod
    def description(self) -> str:
        """A sentence for the result that says how the payoffs are sampled."""

    @property
    @abstractmethod
    def has_changing_schedule(self) -> bool:
        """Whether a schedule drifts, or reverses at unknown times."""

    @property
    def preserves_correct_option(self) -> bool:
        """Whether the payoffs are sampled conditionally on each trial's correct option."""
        return False

    @abstractmethod
    def _sample_payoffs(
        self, data: BehaviourData, observed_payoffs: np.ndarray, uniforms: np.ndarray
    ) -> np.ndarray:
        """Return a sample of the shape of `observed_payoffs` [rows, option sets, options].

        `uniforms` has a further axis of length 2: one variate for the state, and one for the outcome.
        """

    def impute_payoffs(self, data: BehaviourData, streams: Sequence[np.random.Generator]) -> np.ndarray:
        """Return the design entry as [rows, *axes], using one of `streams` for each participant."""
        observed_payoffs = collect_observed_payoffs(data, self.payoff)
        uniforms = np.concatenate(
            [
                rng.random((row_count, *observed_payoffs.shape[1:], 2))
                for rng, row_count in zip(streams, np.diff(data.offsets), strict=True)
            ]
        )
        sampled_payoffs = self._sample_payoffs(data, observed_payoffs, uniforms)
        payoffs = np.where(np.isnan(observed_payoffs), sampled_payoffs, observed_payoffs)
        # A trial on which the participant had no outcome has none for the agent either.
        is_hidden = np.isnan(data.values[self.payoff.column])
        if silent_levels := self.payoff.silent_levels:
            is_hidden &= ~np.isin(data.get_level_indices(self.payoff.axes[-1]), silent_levels)
            payoffs[..., silent_levels] = np.nan
        payoffs[is_hidden] = np.nan
        return payoffs.reshape(len(payoffs), *map(data.get_level_count, self.payoff.axes))


@dataclass(frozen=True, eq=False)
class OptionImputer(PayoffImputer):
    """Imputes payoffs that belong to the response options of each stimulus."""

    outcome_values: np.ndarray
    schedule: PayoffSchedule
    # Whether `schedule` numbers the options starting from each trial's correct one.
    is_relative_to_correct: bool = False
    # The states [trials, options] of a schedule that all participants share.
    shared_states: np.ndarray | None = None

    @property
    def description(self) -> str:
        observer = "the participant" if self.shared_states is None else "all participants"
        evidence = f"the outcomes that {observer} saw"
        if self.is_relative_to_correct:
            evidence = f"the correct option and {evidence}"
        return (
            f"Where the data do not show what an option would have paid, `{self.payoff.column}` was drawn "
            f"given {evidence}, under the schedule that explains the data best: {self.schedule.description}."
        )

    @property
    def has_changing_schedule(self) -> bool:
        return not self.schedule.is_fixed

    @property
    def preserves_correct_option(self) -> bool:
        return self.is_relative_to_correct

    def _sample_payoffs(
        self, data: BehaviourData, observed_payoffs: np.ndarray, uniforms: np.ndarray
    ) -> np.ndarray:
        if self.is_relative_to_correct:
            observed_payoffs = _rotate_options(observed_payoffs, data, 1)
        if self.shared_states is None:
            observed, order = group_into_runs(observed_payoffs, data.contexts, self.outcome_values)
            states = self.schedule.sample_states(observed, uniforms[..., 0])[np.argsort(order)]
        else:
            states = self.shared_states[data.presentation_numbers - 1]
        payoffs: np.ndarray = self.outcome_values[self.schedule.sample_outcomes(states, uniforms[..., 1])]
        return _rotate_options(payoffs, data, -1) if self.is_relative_to_correct else payoffs


def fit_option_imputer(data: BehaviourData, sample: BehaviourData, payoff: Payoff) -> OptionImputer:
    """Return an imputer with the schedule that best explains `sample`, some participants of `data`."""
    outcome_values = choose_outcome_values(collect_payoff_values(data, payoff))
    outcome_count = len(outcome_values)
    sample_payoffs = collect_observed_payoffs(sample, payoff)
    observed, _ = group_into_runs(sample_payoffs, sample.contexts, outcome_values)
    score, schedule = select_schedule(observed, outcome_count)
    imputer = OptionImputer(payoff, outcome_values, schedule)

    # Relative to the correct option, a fixed or reversing schedule is fixed. A drifting one is not.
    is_single_choice = payoff.axes == tuple(data.roles.choices)
    if sample.correct_options is not None and is_single_choice and not schedule.is_drifting:
        observed, _ = group_into_runs(
            _rotate_options(sample_payoffs, sample, 1), sample.contexts, outcome_values
        )
        relative = select_schedule(observed, outcome_count, fixed_only=True)
        if relative.score > score - SCORE_TOLERANCE:
            score = relative.score
            imputer = OptionImputer(payoff, outcome_values, relative.schedule, is_relative_to_correct=True)

    if outcome_count > 1 and _has_aligned_trials(data):
        shared = select_shared_schedule(
            _align_by_trial(sample, sample_payoffs, outcome_values), outcome_count
        )
        if shared.score > score + SCORE_TOLERANCE:
            observed = _align_by_trial(data, collect_observed_payoffs(data, payoff), outcome_values)
            uniforms = create_random_stream(0, "shared schedule").random(observed.indices.shape)
            joint_schedule = shared.schedule.expand_to_participants(len(data.participants))
            states = joint_schedule.sample_states(observed, uniforms)
            imputer = OptionImputer(payoff, outcome_values, shared.schedule, shared_states=states)
    return imputer


def collect_payoff_values(data: BehaviourData, payoff: Payoff) -> np.ndarray:
    """Return all obtained and forgone outcomes of `payoff`. Raise an `InputError` if there are none."""
    names = (payoff.column, payoff.forgone_column)
    values = np.concatenate([data.values[name] for name in names if name and name in data.values])
    if np.isnan(values).all():
        raise InputError(f"{payoff.column} is empty throughout.")
    return values[~np.isnan(values)]


def collect_observed_payoffs(data: BehaviourData, payoff: Payoff) -> np.ndarray:
    """Return the payoffs as [rows, option sets, options], with NaN where they were not observed.

    The options are the last axis of `payoff`. An option set is a combination of levels of its other axes.
    """
    shape = [data.get_level_count(axis) for axis in payoff.axes]
    chosen_options = np.array([data.values[axis] - data.get_first_level(axis) for axis in payoff.axes])
    (rows,) = np.nonzero(~np.isnan(chosen_options).any(axis=0))
    indices = chosen_options[:, rows].astype(int)
    payoffs = np.full((data.row_count, *shape), np.nan)
    payoffs[(rows, *indices)] = data.values[payoff.column][rows]
    if payoff.forgone_column and payoff.forgone_column in data.values and shape == [2]:
        payoffs[rows, 1 - indices[0]] = data.values[payoff.forgone_column][rows]
    return payoffs.reshape(len(payoffs), -1, shape[-1])


def _has_aligned_trials(data: BehaviourData) -> bool:
    """Return whether there are several participants, each with a single run of similar length."""
    lengths = np.diff(data.offsets)
    return bool(1 < len(lengths) == data.contexts.max() + 1 and lengths.max() < 2 * lengths.mean())


def _align_by_trial(data: BehaviourData, payoffs: np.ndarray, outcome_values: np.ndarray) -> ObservedOutcomes:
    """Return `payoffs` as a single run, with outcome indices [trials, options, participants]."""
    lengths = np.diff(data.offsets)
    participant_indices = np.repeat(np.arange(len(lengths)), lengths)
    row_outcomes = encode_payoffs(payoffs, outcome_values).reshape(len(payoffs), -1)
    indices = np.full((lengths.max(), row_outcomes.shape[1], len(lengths)), -1, np.int8)
    indices[data.presentation_numbers - 1, :, participant_indices] = row_outcomes
    return ObservedOutcomes(indices, np.arange(len(indices)) == 0)


def _rotate_options(payoffs: np.ndarray, data: BehaviourData, direction: int) -> np.ndarray:
    """Rotate each row's options so that the correct one is first (`direction` 1), or undo that (-1)."""
    assert data.correct_options is not None and data.roles.main_choice is not None
    correct_indices = np.nan_to_num(data.correct_options - data.get_first_level(data.roles.main_choice))
    shifts = direction * correct_indices.astype(int)
    option_count = payoffs.shape[2]
    return np.take_along_axis(
        payoffs, (np.arange(option_count) + shifts[:, None, None]) % option_count, axis=2
    )
