"""The designs that each task's settings generate, and the validation of those settings."""

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from learnfit.catalogue.tasks import TASK_SETTINGS, resolve_task_settings
from learnfit.catalogue.tasks.base import sample_random_walk
from learnfit_schemas.errors import InputError
from learnfit_schemas.options import validate_input
from learnfit_schemas.simulate import TaskSpec


def make_settings(task):
    return resolve_task_settings(validate_input(TypeAdapter(TaskSpec), task))


def sample_designs(agent_count, **settings):
    """Return each design array, stacked to shape [agents, trials, ...]."""
    experiment = make_settings(settings).build_experiment()
    rng = np.random.default_rng(1)
    designs = [experiment.sample_design(rng, agent_index) for agent_index in range(agent_count)]
    return {name: np.stack([design[name] for design in designs]) for name in designs[0]}


def sample_design_frame(**settings):
    """Return the one-dimensional arrays of one agent's design as a frame."""
    return pd.DataFrame(
        {name: array[0] for name, array in sample_designs(1, **settings).items() if array.ndim == 2}
    )


@pytest.mark.parametrize("name", TASK_SETTINGS)
def test_default_settings_give_a_design_that_depends_only_on_the_random_generator(name):
    experiment = make_settings(name).build_experiment()
    first, same_seed, other_seed = (
        experiment.sample_design(np.random.default_rng(seed), 0) for seed in (1, 1, 2)
    )
    assert {len(array) for array in first.values()} == {experiment.trial_count}
    np.testing.assert_equal(first, same_seed)
    assert any(not np.array_equal(first[key], other_seed[key]) for key in first)


def test_the_folded_random_walk_has_the_distribution_of_stepwise_reflection():
    rng = np.random.default_rng(0)
    walks = sample_random_walk(rng, np.full(20_000, 0.3), 12, 0.1, (0.25, 0.75))
    expected = np.full(20_000, 0.3)
    for _ in range(11):
        expected = expected + rng.normal(0, 0.1, len(expected))
        expected = np.where(
            expected < 0.25, 0.5 - expected, np.where(expected > 0.75, 1.5 - expected, expected)
        )
    assert walks[0] == pytest.approx(0.3)
    assert np.quantile(walks[-1], [0, 0.1, 0.5, 0.9, 1]) == pytest.approx(
        np.quantile(expected, [0, 0.1, 0.5, 0.9, 1]), abs=0.01
    )
    assert np.abs(np.diff(walks, axis=0)).mean() == pytest.approx(0.07, abs=0.005)


def test_arms_pay_with_their_probabilities():
    design = sample_designs(50, name="bandit", reward_probabilities=[0.1, 0.9, 0.5])
    assert design["payoff"].mean(axis=(0, 1)) == pytest.approx([0.1, 0.9, 0.5], abs=0.015)
    assert (design["correct_action"] == 2).all()


def test_pairs_interleave_evenly_and_keep_their_own_probabilities():
    design = sample_designs(
        1, name="bandit", trials=96, blocks=2, reward_probabilities=[[1, 0], [0, 1], [1, 1]]
    )
    pair = design["pair"][0]
    payoff = design["payoff"][0]
    assert (np.sort(pair.reshape(-1, 3)) == [1, 2, 3]).all()
    assert len(np.unique(pair.reshape(-1, 3), axis=0)) > 3
    assert (payoff == np.array([[1, 0], [0, 1], [1, 1]])[pair - 1]).all()
    np.testing.assert_equal(design["correct_action"][0], np.array([1, 2, np.nan])[pair - 1])
    assert design["block"][0].tolist() == [1] * 48 + [2] * 48


@pytest.mark.parametrize(
    ("settings", "expected_arms"),
    [
        ({"reverse_every": 2}, [1, 1, 2, 2, 1, 1]),
        ({"reversals": [4, 1]}, [1, 2, 2, 2, 1, 1]),
        ({"reversals": [2], "blocks": 2}, [1, 1, 2, 1, 1, 2]),
    ],
)
def test_reversals_swap_the_arms(settings, expected_arms):
    design = sample_designs(1, name="bandit", trials=6, reward_probabilities=[1, 0], **settings)
    assert (
        (design["payoff"][0].argmax(axis=1) + 1).tolist()
        == expected_arms
        == design["correct_action"][0].tolist()
    )


def test_forced_trials_have_a_choice_and_only_listed_pairs_show_forgone_outcomes():
    table = sample_design_frame(
        name="bandit", reward_probabilities=[[0.3, 0.7]] * 2, forced=0.25, forgone_pairs=[2]
    )
    assert table["forced"].sum() == 50
    assert (table["choice"].notna() == (table["forced"] == 1)).all()
    assert set(table["choice"].dropna()) == {1, 2}
    assert (table["shows_forgone"] == (table["pair"] == 2)).all()


def test_complementary_two_step_probabilities_start_as_specified_and_drift():
    start = [[0.7, 0.3], [0.3, 0.7]]
    design = sample_designs(
        2000, name="two_step", trials=60, reward_probabilities=start, drift=0.05, complementary=True
    )
    payoff = design["payoff"]
    assert payoff[:, 0].mean(axis=0) == pytest.approx(np.array(start), abs=0.03)
    assert payoff[:, -1].mean(axis=0) == pytest.approx(0.5, abs=0.04)
    late_reward_rates = payoff[:, 40:, 0].mean(axis=1)
    assert np.corrcoef(late_reward_rates.T)[0, 1] < -0.4
    assert design["rare"].mean() == pytest.approx(0.3, abs=0.005)


def test_deterministic_two_step_payoffs_are_integers_and_half_the_stakes_are_high():
    design = sample_designs(30, name="two_step_deterministic")
    assert set(design["payoff"].flat) == set(range(10))
    assert set(design["stake"].flat) == {1, 5}
    assert design["stake"].mean() == pytest.approx(3, abs=0.1)


def test_rating_outcomes_follow_the_walk():
    design = sample_designs(300, name="rating", attention_checks=5, state_noise=0.05)
    probabilities = design["reward_probability"]
    assert 0.1 <= probabilities.min() < 0.11 and 0.89 < probabilities.max() <= 0.9
    assert np.polyfit(probabilities.ravel(), design["reward"].ravel(), 1) == pytest.approx([1, 0], abs=0.03)
    assert (design["attention_check"].sum(axis=1) == 5).all()
    assert design["state_noise"].std() == pytest.approx(0.05, rel=0.03)


def test_every_stimulus_has_one_correct_key_and_is_shown_once_per_iteration():
    settings = {"name": "stimulus_response", "set_sizes": [2, 6, 3], "repeats": 4, "shuffle_blocks": True}
    table = sample_design_frame(**settings)
    payoff = sample_designs(1, **settings)["payoff"][0]
    assert (payoff == np.eye(3)[table["correct_action"] - 1]).all()
    assert (table.groupby(["block", "stimulus"])["correct_action"].nunique() == 1).all()
    assert (table.groupby(["block", "stimulus"]).cumcount() + 1 == table["iteration"]).all()
    assert (table.groupby("block")["stimulus"].transform("max") == table["set_size"]).all()
    assert table[["block", "iteration"]].apply(tuple, axis=1).is_monotonic_increasing


@pytest.mark.parametrize(
    ("experiment_number", "expected_trial_counts"),
    [
        (1, [144, 72, 72, 72, 72]),
        (2, [144] * 3),
        (3, [216] * 2),
        (4, [216] * 2),
        (5, [216, 72, 72, 72]),
        (6, [216, 72, 72, 72]),
    ],
)
def test_the_goal_presets_have_the_papers_conditions(experiment_number, expected_trial_counts):
    table = sample_design_frame(name="goal", preset=f"experiment_{experiment_number}")
    assert np.bincount(table["condition"])[1:].tolist() == expected_trial_counts
    assert (table.groupby(["block", "stimulus"])["condition"].nunique() == 1).all()
    if experiment_number >= 5:
        goals = table[table["condition"] > 1].groupby(["block", "condition"])
        assert (goals["correct_action"].nunique() == 2).all()


def test_median_collection_times_follow_the_spread_or_the_override():
    times = {"median": 0.5, "spread": 0.4, "medians": {"b": 2}}
    design = sample_designs(100, name="goal", blocks=["a", "b", "c"], collection_time=times)
    assert (design["condition"] == np.repeat([1, 2, 3], 72)).all()
    log_medians = np.log(design["collection_time"]).reshape(100, 3, 72).mean(axis=(0, 2))
    assert log_medians == pytest.approx([np.log(0.5) - 0.4, np.log(2), np.log(0.5) + 0.4], abs=0.03)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "bandits"}, "Did you mean 'bandit'"),
        ({"trials": 10}, "an object with a `name`"),
        ({"name": "bandit", "trails": 10}, "Did you mean 'trials'"),
        (
            {"name": "bandit", "reward_probabilities": [30, 70]},
            "reward_probabilities.0: .* less than or equal to 1",
        ),
        ({"name": "bandit", "reward_probabilities": [[0.3, 0.7], [0.1, 0.2, 0.3]]}, "same number of arms"),
        ({"name": "bandit", "reward_probabilities": [0.3, 0.7], "arms": 3}, "`arms` is 3"),
        ({"name": "bandit", "reward_probabilities": [0, 1], "drift": 0.1}, "within `bounds`"),
        ({"name": "bandit", "reward_probabilities": [0.3, 0.6], "complementary": True}, "sum to 1"),
        ({"name": "bandit", "arms": 3, "forgone": True}, "exactly two arms"),
        ({"name": "bandit", "forgone_pairs": [2]}, "counts from 1"),
        ({"name": "bandit", "trials": 10**9}, "less than or equal to 100000"),
        ({"name": "two_step", "bounds": [0.7, 0.3]}, "low below high"),
        ({"name": "rating", "trials": 5, "attention_checks": 5}, "fewer"),
        ({"name": "goal", "preset": "experiment1"}, "Did you mean 'experiment_1'"),
        ({"name": "goal", "blocks": [["a", "b", "c", "d"]]}, "evenly"),
        ({"name": "goal", "collection_time": {"medians": {"points": 1}}}, "Did you mean 'Points'"),
        ({"name": "stimulus_response", "set_sizes": [100] * 100}, "limit is 100,000"),
    ],
)
def test_invalid_settings_are_rejected_with_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        make_settings(settings)
