"""The role `items`: options 1 and 2 are screen sides, and `left` and `right` hold the stimuli."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit.checking import predictive_check
from learnfit.checking.observed_design import ObservedDesignSimulator
from learnfit.core.plan import run_steps
from tests.behaviour.helpers import bind_to_frame, build_trials, get_cells

ITEM_COLUMN = {"kind": "option", "levels": 4}
DEFINITION = {
    "columns": {
        "left": ITEM_COLUMN,
        "right": ITEM_COLUMN,
        "choice": {"kind": "option", "levels": 2, "missing": "skip"},
        "reward": {"missing": "allow"},
    },
    "roles": {"items": ["left", "right"]},
    "design": {"payoff": {"shape": ["choice"]}},
    "consequences": "reward = payoff[choice]",
    "parameters": {"beta": {"bounds": [0, 10]}},
    "state": {"Q": {"shape": [4], "range": [0, 10]}},
    "trial": """
observe(choice, softmax(beta * [Q[left], Q[right]]))
item = left if choice == 1 else right
Q[item] += learn(Q[item], reward)
""",
}
MODEL = {"definition": DEFINITION}
TRUE_PARAMETERS = {"alpha": 0.3, "beta": 0.8}
# Indexed by item - 1.
AMOUNTS = np.array([10, 10, 1, 1])
PROBABILITIES = np.array([0.75, 0.25, 0.75, 0.25])
FIXED_PAIRS = [(1, 2), (2, 1), (3, 4), (4, 3)]
ALL_PAIRS = list(permutations([1, 2, 3, 4], 2))


def simulate_trials(pairs, seed=0, participant_count=40, trial_count=120):
    """Return the trials of agents for whom items 1 and 2 pay 0 or 10, and items 3 and 4 pay 0 or 1."""
    rng = np.random.default_rng(seed)
    items = rng.choice(pairs, participant_count * trial_count)
    payoffs = AMOUNTS[items - 1] * (rng.random(items.shape) < PROBABILITIES[items - 1])
    design = pd.DataFrame(np.c_[items, payoffs], columns=["left", "right", "payoff_1", "payoff_2"])
    design["participant"] = np.repeat(np.arange(participant_count), trial_count)
    result = learnfit.simulate(
        MODEL, design=design, participants=participant_count, parameters=TRUE_PARAMETERS, seed=seed
    )
    return result["trials"]


def get_true_values(bound_model):
    values = [TRUE_PARAMETERS[name] for name in bound_model.parameter_names]
    return np.tile(values, (len(bound_model.participant_range), 1))


def run_check_at_true_values(frame, seed=0):
    bound_model = bind_to_frame(frame, MODEL)
    return run_steps(predictive_check.run_predictive_check(bound_model, get_true_values(bound_model), seed))


def impute_payoffs(frame):
    simulator = ObservedDesignSimulator(bind_to_frame(frame, MODEL))
    streams = [np.random.default_rng(index) for index in range(len(simulator.data.participants))]
    return simulator.design.sample_entries(range(len(streams)), streams)["payoff"]


@pytest.mark.parametrize(
    ("column", "names"),
    [(ITEM_COLUMN, [1, 2, 3, 4]), ({}, [0.5, 20, -3, 4]), ({"kind": "label"}, ["cat", "dog", "owl", "ant"])],
)
def test_statistics_by_item_match_a_worked_example(column, names):
    names = np.array(names)
    frame = build_trials(
        left=names[[0, 2, 1, 0, 3, 1, 1]],
        right=names[[1, 3, 0, 1, 2, 0, 0]],
        choice=[1, 1, 2, 2, 1, np.nan, 1],
        reward=[10, 1, 0, 10, 0, np.nan, 0],
    )
    definition = DEFINITION | {
        "columns": DEFINITION["columns"] | {"left": column, "right": column},
        "trial": "observe(choice, softmax([0, beta]))",
    }
    result = learnfit.summarise(frame, model={"definition": definition})
    # From the first pair the items chosen are 0 (rewarded), 0, 1 (rewarded), missed, 1.
    # From the second pair they are 2 (rewarded), 3.
    assert get_cells(result, "stay") == {
        "all": (0.5, 4),
        "after rewarded": (2 / 3, 3),
        "after unrewarded": (0, 1),
    }
    assert get_cells(result, "choice_autocorrelation", key="x") == {1: (0, 4), 2: (-1, 2), 3: (-1, 1)}
    assert get_cells(result, "reward_curve", key="x") == {1: (5.5, 2), 2: (0, 2), 3: (10, 1), 5: (0, 1)}
    assert get_cells(result, "choice_share") == {"option 1": (4 / 6, 6), "option 2": (2 / 6, 6)}


@pytest.mark.parametrize("pairs", [FIXED_PAIRS, ALL_PAIRS])
def test_agents_earn_only_amounts_that_the_chosen_item_pays(pairs):
    frame = simulate_trials(pairs)
    bound_model = bind_to_frame(frame, MODEL)
    streams = [np.random.default_rng(index) for index in bound_model.participant_range]
    simulated = ObservedDesignSimulator(bound_model).simulate_replicates(
        get_true_values(bound_model), bound_model.participant_range, streams, 10
    )
    chosen_items = np.where(simulated["choice"] == 1, frame["left"], frame["right"])
    for item, amount in enumerate(AMOUNTS, 1):
        assert set(simulated["reward"][chosen_items == item]) == {0, amount}


@pytest.mark.parametrize("pairs", [FIXED_PAIRS, ALL_PAIRS])
def test_imputed_payoffs_have_the_reward_probability_of_their_item(pairs):
    frame = simulate_trials(pairs, participant_count=100)
    payoffs = impute_payoffs(frame)
    items = frame[["left", "right"]].to_numpy()
    is_chosen = frame[["choice"]].to_numpy() == [1, 2]
    assert (payoffs[is_chosen] == frame["reward"]).all()
    rates = [(payoffs[~is_chosen & (items == item)] > 0).mean() for item in (1, 2, 3, 4)]
    assert rates == pytest.approx(PROBABILITIES, abs=0.05)


@pytest.mark.parametrize("pairs", [FIXED_PAIRS, ALL_PAIRS])
def test_true_model_passes_its_predictive_check(pairs):
    result = learnfit.fit(simulate_trials(pairs), MODEL)
    (check,) = result.summary["checks"]
    assert check["checked"] and check["misfits"] == []
    assert "what an item would have paid" in check["unseen_payoffs"]
    table = pd.concat(run_check_at_true_values(simulate_trials(pairs, seed), seed).table for seed in range(5))
    assert table["z"].std() == pytest.approx(1, abs=0.2)


def test_model_that_learns_sides_fails_the_predictive_check():
    trial = "observe(choice, softmax(beta * Q))\nQ[choice] += learn(Q[choice], reward)"
    definition = DEFINITION | {"state": {"Q": {"shape": ["choice"], "range": [0, 10]}}, "trial": trial}
    (check,) = learnfit.fit(simulate_trials(FIXED_PAIRS), {"definition": definition}).summary["checks"]
    assert "stay" in check["misfits"]


def test_check_by_item_is_independent_of_chunk_size(monkeypatch):
    frame = simulate_trials(ALL_PAIRS, participant_count=6, trial_count=30)
    expected = run_check_at_true_values(frame).table
    monkeypatch.setattr(predictive_check, "CHUNK_TRIALS", 1)
    pd.testing.assert_frame_equal(run_check_at_true_values(frame).table, expected)


def test_rarely_observed_item_takes_the_amounts_of_items_that_include_its_own():
    # Item 1 pays 0 or 10, item 3 pays 0 or 1, item 2 is seen to pay 10 once, and item 4 is never chosen.
    frame = build_trials(
        left=[1, 1, 3, 3] * 30 + [2],
        right=[2, 2, 4, 4] * 30 + [1],
        choice=1,
        reward=[0, 10, 0, 1] * 30 + [10],
    )
    payoffs = impute_payoffs(frame)[:, 1]
    assert {10} <= set(payoffs[frame["right"] == 2]) <= {0, 10}
    assert np.isin(payoffs[frame["right"] == 4], [0, 1, 10]).all()


def test_continuous_payoffs_stay_within_the_range_of_their_item():
    rng = np.random.default_rng(0)
    items = rng.choice(ALL_PAIRS, 400)
    frame = build_trials(
        left=items[:, 0], right=items[:, 1], choice=1, reward=10 * items[:, 0] + rng.random(len(items))
    )
    assert (np.floor(impute_payoffs(frame)) == 10 * items).all()


def test_level_count_that_differs_from_the_item_columns_raises():
    frame = build_trials(left=[1, 3], right=[2, 4], choice=[1, 3], reward=[0, 1])
    with pytest.raises(learnfit.InputError, match="lists 2 columns, but the choice 'choice' has 3 levels"):
        learnfit.summarise(frame, model=MODEL, levels={"choice": 3})
