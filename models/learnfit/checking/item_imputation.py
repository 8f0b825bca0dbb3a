"""Payoff imputation for tasks whose options are positions, and whose payoffs belong to the items there.

An item follows one chain over all the trials that offer it, whatever its position and the other items.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from learnfit.behaviour.behaviour_data import BehaviourData, split_contexts
from learnfit.checking.payoff_imputation import (
    PayoffImputer,
    collect_observed_payoffs,
    collect_payoff_values,
)
from learnfit.checking.payoff_schedules import (
    MAX_OUTCOME_VALUES,
    PayoffSchedule,
    choose_outcome_values,
    group_into_runs,
    select_schedule,
)
from learnfit.core.formatting import format_list
from learnfit.language.consequence_analysis import Payoff

# An item with this many observed outcomes, over all participants, has its own amounts and schedule.
MIN_ITEM_OBSERVATIONS = 20
# Selecting a schedule has a fixed cost, so only this many of the most observed items have their own.
MAX_SEPARATE_ITEMS = 64
MAX_DESCRIBED_SCHEDULES = 3


@dataclass(frozen=True, eq=False)
class ItemGroup:
    """Items that have the same possible amounts, and follow independent chains of one schedule."""

    items: list[int]
    outcome_values: np.ndarray
    schedule: PayoffSchedule


@dataclass(frozen=True, eq=False)
class ItemImputer(PayoffImputer):
    """Imputes payoffs that belong to the items on offer. A position without an item pays NaN."""

    groups: list[ItemGroup]
    # Whether the items on offer determine the correct option, which then says nothing more about payoffs.
    has_constant_correct_items: bool

    @property
    def preserves_correct_option(self) -> bool:
        return self.has_constant_correct_items and not self.has_changing_schedule

    @property
    def description(self) -> str:
        schedules = dict.fromkeys(f'"{group.schedule.description}"' for group in self.groups)
        return (
            f"Where the data do not show what an item would have paid, `{self.payoff.column}` was drawn "
            "given the outcomes that the participant saw from that item, under the schedule that explains "
            f"the item's outcomes best: {format_list(schedules, 'or', MAX_DESCRIBED_SCHEDULES)}."
        )

    @property
    def has_changing_schedule(self) -> bool:
        return not all(group.schedule.is_fixed for group in self.groups)

    def _sample_payoffs(
        self, data: BehaviourData, observed_payoffs: np.ndarray, uniforms: np.ndarray
    ) -> np.ndarray:
        offers = _Offers.from_payoffs(data, observed_payoffs)
        offer_uniforms = uniforms.reshape(-1, 1, 1, 2)
        payoffs = np.full(len(offers.items), np.nan)
        for group in self.groups:
            indices = offers.find_indices(group.items)
            if not len(indices):
                continue
            observed, order = group_into_runs(
                offers.payoffs[indices, None, None], offers.run_ids[indices], group.outcome_values
            )
            indices = indices[order]
            states = group.schedule.sample_states(observed, offer_uniforms[indices, ..., 0])
            outcomes = group.schedule.sample_outcomes(states, offer_uniforms[indices, ..., 1])
            payoffs[indices] = group.outcome_values[outcomes.ravel()]
        return payoffs.reshape(observed_payoffs.shape)


@dataclass(frozen=True, eq=False)
class _Offers:
    """One entry for each position of each row, in row-major order."""

    items: np.ndarray
    # NaN where the payoff was not observed.
    payoffs: np.ndarray
    # Shared by the offers of one item in one stimulus context.
    run_ids: np.ndarray

    @classmethod
    def from_payoffs(cls, data: BehaviourData, observed_payoffs: np.ndarray) -> _Offers:
        assert data.items is not None
        run_ids = data.stimulus_contexts[:, None] * (data.items.max() + 1) + data.items
        return cls(data.items.ravel(), observed_payoffs.ravel(), run_ids.ravel())

    def find_indices(self, items: list[int]) -> np.ndarray:
        return np.flatnonzero(np.isin(self.items, items))


def fit_item_imputer(data: BehaviourData, sample: BehaviourData, payoff: Payoff) -> ItemImputer:
    """Return an imputer with the schedules that best explain `sample`, some participants of `data`."""
    all_offers = _Offers.from_payoffs(data, collect_observed_payoffs(data, payoff))
    sample_offers = _Offers.from_payoffs(sample, collect_observed_payoffs(sample, payoff))
    groups = []
    for items, outcome_values in _group_items(all_offers, collect_payoff_values(data, payoff)):
        offers = sample_offers
        if np.isfinite(offers.payoffs[offers.find_indices(items)]).sum() < MIN_ITEM_OBSERVATIONS:
            offers = all_offers
        indices = offers.find_indices(items)
        observed, _ = group_into_runs(
            offers.payoffs[indices, None, None], offers.run_ids[indices], outcome_values
        )
        groups.append(
            ItemGroup(items, outcome_values, select_schedule(observed, len(outcome_values)).schedule)
        )
    return ItemImputer(payoff, groups, _has_constant_correct_items(data))


def _has_constant_correct_items(data: BehaviourData) -> bool:
    """Return whether each set of items has the same correct item on all trials of all participants."""
    assert data.items is not None and data.roles.main_choice is not None
    if data.correct_options is None:
        return False
    rows = np.flatnonzero(~np.isnan(data.correct_options))
    positions = (data.correct_options[rows] - data.get_first_level(data.roles.main_choice)).astype(int)
    item_sets = split_contexts(np.zeros(len(rows), int), np.sort(data.items[rows], axis=1).T)
    return bool((pd.Series(data.items[rows, positions]).groupby(item_sets).nunique() == 1).all())


def _group_items(offers: _Offers, all_payoffs: np.ndarray) -> list[tuple[list[int], np.ndarray]]:
    """Partition the items, and return each group with the amounts that its items may pay.

    A frequently observed item forms a group, with the amounts that it was seen to pay. A rare item's amounts
    are probably incomplete, so it also takes those of every item whose amounts include its own. If the
    amounts are continuous, the rare items form one group with the amounts of `all_payoffs`.
    """
    item_payoffs = {
        item: payoffs.dropna().to_numpy()
        for item, payoffs in pd.Series(offers.payoffs).groupby(offers.items)
        if item != -1
    }
    ranked_items = sorted(item_payoffs, key=lambda item: -len(item_payoffs[item]))
    frequent_items = [
        item for item in ranked_items[:MAX_SEPARATE_ITEMS] if len(item_payoffs[item]) >= MIN_ITEM_OBSERVATIONS
    ]
    rare_items = ranked_items[len(frequent_items) :]
    groups = [([item], choose_outcome_values(item_payoffs[item])) for item in frequent_items]
    if not rare_items:
        return groups
    all_amounts = frozenset(np.unique(all_payoffs))
    if len(all_amounts) > MAX_OUTCOME_VALUES:
        return [*groups, (rare_items, choose_outcome_values(all_payoffs))]

    supports = {item: frozenset(payoffs) for item, payoffs in item_payoffs.items()}
    distinct_supports = set(supports.values())
    extended_supports = {
        support: support.union(*filter(support.issubset, distinct_supports)) for support in distinct_supports
    }
    items_by_support = defaultdict(list)
    for item in rare_items:
        items_by_support[extended_supports[supports[item]] or all_amounts].append(item)
    return groups + [(items, np.array(sorted(support))) for support, items in items_by_support.items()]
