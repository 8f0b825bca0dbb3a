"""A payoff schedule in the data replaces imputation, if it agrees with the observed outcomes."""

import numpy as np
import pandas as pd
import pytest

import learnfit
from benchmarks.own_tasks import OWN_TASKS, simulate_bandit
from learnfit.checking.observed_design import ObservedDesignSimulator
from tests.behaviour.helpers import bind_to_frame

TRIALS = simulate_bandit(np.random.default_rng(0)).rename(columns={"money": "reward"})
PAYOFFS = TRIALS[["payoff_1", "payoff_2"]].to_numpy()
IS_CHOSEN = TRIALS[["choice"]].to_numpy() == [1, 2]


def recover_design(frame, model="bandit", **data_options):
    return ObservedDesignSimulator(bind_to_frame(frame, model, **data_options)).design


def rename_schedule(frame, first_name, second_name):
    return frame.rename(columns={"payoff_1": first_name, "payoff_2": second_name})


@pytest.mark.parametrize(
    "frame",
    [
        TRIALS,
        rename_schedule(TRIALS, "Reward 1", "Reward 2"),
        rename_schedule(TRIALS.assign(choice=TRIALS["choice"] - 1), "payoff_0", "payoff_1"),
        TRIALS.assign(choice=TRIALS["choice"] - 1),
        rename_schedule(TRIALS, "payoff_2", "payoff_1"),
        rename_schedule(TRIALS.assign(choice=TRIALS["choice"].map({1: "f", 2: "j"})), "payoff_f", "payoff_j"),
        TRIALS.assign(**200 * TRIALS[["reward", "payoff_1", "payoff_2"]] - 100),
    ],
)
def test_schedule_is_read_in_the_coding_of_the_model(frame):
    design = recover_design(frame)
    assert design.payoff_source == "schedule"
    assert design.known_entries["payoff"] == pytest.approx(PAYOFFS)


@pytest.mark.parametrize(
    "payoffs",
    [
        np.roll(PAYOFFS, 1, axis=0),
        PAYOFFS * 0.6 + 0.2,
        np.where(IS_CHOSEN, PAYOFFS, np.nan),
        np.where(IS_CHOSEN, PAYOFFS, 0),
        np.where(IS_CHOSEN, PAYOFFS, -1),
    ],
)
def test_schedule_that_disagrees_or_lacks_the_unchosen_option_is_rejected(payoffs):
    design = recover_design(TRIALS.assign(payoff_1=payoffs[:, 0], payoff_2=payoffs[:, 1]))
    assert design.payoff_source == "imputed"
    assert "`payoff_1` and `payoff_2` was not used" in design.description


def test_trial_without_feedback_has_no_payoff():
    frame = TRIALS.assign(reward=TRIALS["reward"].where(TRIALS["trial"] <= 100))
    payoffs = recover_design(frame).known_entries["payoff"]
    assert np.array_equal(np.isnan(payoffs).all(axis=1), frame["trial"] > 100)


@pytest.mark.parametrize(
    ("model", "outcome"),
    [("bandit", "reward"), (OWN_TASKS["bandit without consequences"].true_model, "money")],
)
def test_default_fit_uses_the_schedule_of_a_file(model, outcome):
    result = learnfit.fit(TRIALS.rename(columns={"reward": outcome}), model)
    (check,) = result.summary["checks"]
    assert (check["payoff_source"], check["misfits"]) == ("schedule", [])
    assert "own schedule (`payoff_1` and `payoff_2`)" in check["unseen_payoffs"]
    assert "reward_curve" in check["judged"]


@pytest.mark.parametrize(
    ("model", "task"),
    [
        ("bandit", {"name": "bandit", "arms": 4, "drift": 0.05}),
        ("two_step", "two_step"),
        ("selection", {"name": "selection", "trials": 60, "test_repeats": 1}),
    ],
)
def test_fit_of_a_simulate_result_uses_its_schedule_and_so_does_a_saved_copy(model, task):
    agents = learnfit.simulate(model, task=task, participants=10)
    saved_frame = pd.merge(agents["trials"], agents["schedule"]).sample(frac=1, random_state=0)
    options = agents.summary["data_options"]
    results = [
        learnfit.fit(agents, model, where="participant != 3"),
        learnfit.fit(saved_frame, model, where="participant != 3", levels=options["levels"]),
    ]
    assert [result.summary["checks"][0]["payoff_source"] for result in results] == ["schedule"] * 2
    pd.testing.assert_frame_equal(*(result["predictive_check"] for result in results))
