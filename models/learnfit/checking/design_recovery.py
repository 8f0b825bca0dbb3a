"""Recover the design of real trials: what each response would have led to, read from the data or imputed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from learnfit.behaviour.behaviour_data import BehaviourData, split_contexts
from learnfit.catalogue.experiment import DesignArrays
from learnfit.checking.common_sequence import find_common_payoffs
from learnfit.checking.item_imputation import MAX_SEPARATE_ITEMS, fit_item_imputer
from learnfit.checking.outcome_dependence import find_predictive_inputs, has_constant_level
from learnfit.checking.payoff_imputation import PayoffImputer, fit_option_imputer
from learnfit.checking.recorded_design import find_recorded_entries
from learnfit.checking.task_completion import CompletedTask, complete_task
from learnfit.core.formatting import format_list
from learnfit.language.column_usage import find_consequence_inputs
from learnfit.language.consequence_analysis import Payoff, analyse_consequences
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.definitions import Task
from learnfit_schemas.errors import InputError
from learnfit_schemas.summaries.predictive_check import PayoffSource

# Payoff schedules are selected on about a quarter of the rows, within these limits.
MIN_SAMPLE_ROWS = 3000
MAX_SAMPLE_ROWS = 20_000
MAX_LISTED_COLUMNS = 4


class _EntrySearch(NamedTuple):
    entries: DesignArrays
    used_columns: list[str]
    rejected_columns: list[str]


class _ImputedEntry(NamedTuple):
    payoff: Payoff
    # The trials, whose `items` are the units that have a schedule each. Without items, the options are.
    data: BehaviourData
    # The columns whose values divide an option or an item into several units.
    input_names: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class RecoveredDesign:
    """The design entries of `task` on the trials `data`."""

    task: Task
    data: BehaviourData
    # The entries that the data determine, with a value for each row.
    known_entries: DesignArrays
    imputed_entries: Mapping[str, _ImputedEntry]
    # The columns of the data that hold a schedule, and those that are named like one but are not used.
    schedule_columns: list[str]
    rejected_columns: list[str]

    @property
    def consequences(self) -> list[str]:
        return list(find_consequence_inputs(self.task))

    @property
    def payoff_source(self) -> PayoffSource:
        if self.imputed_entries:
            return "imputed"
        return "schedule" if self.schedule_columns else "observed"

    @property
    def preserves_correct_option(self) -> bool:
        """Whether the correct option of the data is also the best option for the agents."""
        return all(imputer.preserves_correct_option for imputer in self._imputers.values())

    @property
    def has_changing_schedule(self) -> bool:
        """Whether payoffs are imputed under a schedule that drifts, or reverses at unknown times."""
        return any(imputer.has_changing_schedule for imputer in self._imputers.values())

    @property
    def description(self) -> str:
        """Sentences for the result that say how the agents' outcomes are obtained."""
        sentences = []
        if self.schedule_columns:
            sentences.append(
                "Outcomes were taken from the data's own schedule "
                f"({_format_columns(self.schedule_columns)}), which agrees with the observed outcomes."
            )
        if self.rejected_columns:
            sentences.append(
                f"The schedule in {_format_columns(self.rejected_columns)} was not used, because it is "
                "incomplete or disagrees with the observed outcomes."
            )
        for name, imputer in self._imputers.items():
            if self._common_payoffs[name] is not None:
                sentences.append(
                    f"All participants met one sequence of `{imputer.payoff.column}`, so an option paid what "
                    "anyone saw it pay on that trial."
                )
            sentences.append(imputer.description)
            if input_names := self.imputed_entries[name].input_names:
                sentences.append(
                    f"An option counts as one item for each value of {_format_columns(input_names)}."
                )
        return (
            " ".join(sentences)
            or "The data show every outcome that an agent could meet, so none was imputed."
        )

    def sample_entries(
        self, participant_range: range, streams: Sequence[np.random.Generator]
    ) -> DesignArrays:
        """Return the entries for the rows of `participant_range`, given a stream for each participant."""
        rows = slice(self.data.offsets[participant_range.start], self.data.offsets[participant_range.stop])
        entries = {name: entry[rows] for name, entry in self.known_entries.items()}
        for name, imputer in self._imputers.items():
            data = self.imputed_entries[name].data.select_participants(participant_range)
            payoffs = imputer.impute_payoffs(data, streams)
            if (common_payoffs := self._common_payoffs[name]) is not None:
                seen_payoffs = common_payoffs[data.trial_indices].reshape(payoffs.shape)
                payoffs = np.where(np.isnan(payoffs) | np.isnan(seen_payoffs), payoffs, seen_payoffs)
            entries[name] = payoffs
        return entries

    @cached_property
    def _common_payoffs(self) -> dict[str, np.ndarray | None]:
        return {
            name: find_common_payoffs(entry.data, entry.payoff)
            for name, entry in self.imputed_entries.items()
        }

    @cached_property
    def _imputers(self) -> dict[str, PayoffImputer]:
        sample_row_count = int(np.clip(self.data.row_count // 4, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS))
        sample_range = range(0, len(self.data.participants), max(1, self.data.row_count // sample_row_count))
        imputers: dict[str, PayoffImputer] = {}
        for name, (payoff, data, _) in self.imputed_entries.items():
            fit_imputer = fit_option_imputer if data.items is None else fit_item_imputer
            imputers[name] = fit_imputer(data, data.select_participants(sample_range), payoff)
        return imputers


def recover_design(bound_model: BoundModel, data: BehaviourData) -> RecoveredDesign:
    """Return the design of `data`, the trials of `bound_model`.

    Raises `InputError`, with a clause as its message, if it can be neither read nor imputed.
    """
    model = bound_model.model
    stated_search = _search_entries(bound_model, data, {})
    completed = complete_task(model, data, stated_search.entries)
    # The second search is for the entries that completion added.
    search = stated_search
    if completed.task.design != model.task.design:
        completed_model = replace(bound_model, model=replace(model, task=completed.task))
        search = _search_entries(completed_model, data, stated_search.entries)
    imputed_entries = {
        name: _plan_imputation(bound_model, data, completed, payoff)
        for name, payoff in analyse_consequences(completed.task).payoffs.items()
        if name not in search.entries
    }
    schedule_columns = list(dict.fromkeys(stated_search.used_columns + search.used_columns))
    found_columns = dict.fromkeys(stated_search.rejected_columns + search.rejected_columns)
    rejected_columns = [name for name in found_columns if name not in schedule_columns]
    return RecoveredDesign(
        completed.task, data, search.entries, imputed_entries, schedule_columns, rejected_columns
    )


def _search_entries(
    bound_model: BoundModel, data: BehaviourData, known_entries: DesignArrays
) -> _EntrySearch:
    """Return `known_entries` and the other design entries of `bound_model` that `data` determine."""
    task = bound_model.model.task
    search = _EntrySearch(known_entries | dict(_iter_flag_entries(task, data)), [], [])
    for consequence, inputs in find_consequence_inputs(task).items():
        entry_names = [
            name
            for name, entry in task.design.items()
            if name in inputs and name not in search.entries and entry.default is None
        ]
        if entry_names and consequence in data.values:
            recorded = find_recorded_entries(bound_model, data, consequence, entry_names, search.entries)
            search.entries.update(recorded.design)
            (search.used_columns if recorded.design else search.rejected_columns).extend(
                recorded.column_names
            )
    return search


def _iter_flag_entries(task: Task, data: BehaviourData) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the entries of `task` that follow from two columns' difference, or from empty cells."""
    analysis = analyse_consequences(task)
    for name, (first_column, second_column) in analysis.mismatch_flags.items():
        if data.values.keys() >= {first_column, second_column}:
            yield name, (data.values[first_column] != data.values[second_column]).astype(float)
    for name, column in analysis.visibility_flags.items():
        if column in data.values:
            yield name, (~np.isnan(data.values[column])).astype(float)


def _plan_imputation(
    bound_model: BoundModel, data: BehaviourData, completed: CompletedTask, payoff: Payoff
) -> _ImputedEntry:
    """Return `payoff` with the units that have a schedule each: options or items, divided by inputs."""
    roles, column = data.roles, payoff.column
    if column == roles.outcome and roles.forgone_outcome:
        payoff = replace(payoff, forgone_column=roles.forgone_outcome)
    if roles.main_choice is None or payoff.axes != (roles.main_choice,):
        return _ImputedEntry(payoff, data)
    payoff = replace(payoff, silent_levels=tuple(completed.silent_levels.get(column, ())))

    trials, choice = bound_model.trials, roles.main_choice
    is_own_task = bound_model.model.definition.task is None
    has_many_amounts = pd.Series(data.values[column]).nunique() > 2
    # A stimulus has a schedule of its own in any case. As an input, it also has amounts of its own.
    stimuli = [name for name in roles.stimuli if name in data.values and is_own_task and has_many_amounts]
    # Label codes restart at each reset, so the text is compared.
    stimulus_codes = {name: pd.factorize(trials.frame[name])[0] for name in stimuli}
    inputs = {name: data.values[name] for name in roles.predictors if name not in roles.stimuli}
    names = [*completed.formula_inputs.get(column, ())]
    names += [name for name in find_predictive_inputs(data, column, choice, inputs) if name not in names]

    option_count = data.get_level_count(choice)
    strata = split_contexts(np.zeros(data.row_count, int), [data.values[name] for name in names])
    if (strata.max() + 1) * option_count > MAX_SEPARATE_ITEMS and names:
        raise InputError(
            f"`{column}` depends on {_format_columns(names)}, with too many values to "
            "impute what other choices would have paid. Add the task's design entries to the data as columns"
        )
    for name in find_predictive_inputs(data, column, choice, stimulus_codes, within_stimuli=False):
        finer_strata = split_contexts(strata, [stimulus_codes[name]])
        if (finer_strata.max() + 1) * option_count <= MAX_SEPARATE_ITEMS:
            strata = finer_strata
            names.append(name)
    if not (strata.any() or (is_own_task and has_constant_level(data, column, choice))):
        return _ImputedEntry(payoff, data)
    units = np.arange(option_count)[None] if data.items is None else data.items
    items = np.where(units < 0, -1, units * (strata.max() + 1) + strata[:, None])
    return _ImputedEntry(payoff, replace(data, items=items), names)


def _format_columns(names: Sequence[str]) -> str:
    return format_list([f"`{name}`" for name in names], "and", MAX_LISTED_COLUMNS)
