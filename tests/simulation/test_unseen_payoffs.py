import re

import numpy as np
import pandas as pd
import pytest

from learnfit.catalogue.tasks.bandit import Bandit
from learnfit.checking.observed_design import ObservedDesignSimulator
from learnfit.checking.payoff_schedules import ObservedOutcomes, PayoffSchedule
from tests.behaviour.helpers import bind_to_frame


def impute_design(frame, model="bandit", **data_options):
    """Return the design entries that are imputed for `frame`, and the description of the method."""
    simulator = ObservedDesignSimulator(bind_to_frame(frame, model, **data_options))
    streams = [np.random.default_rng(index) for index in range(len(simulator.data.participants))]
    return simulator.design.sample_entries(range(len(streams)), streams), simulator.design.description


def simulate_greedy_learners(settings, participant_count=200):
    """Return the trials of nearly greedy delta-rule agents, and the true payoffs [rows, arms]."""
    experiment = Bandit(**settings).build_experiment()
    rng = np.random.default_rng(3)
    participant_indices = np.arange(participant_count)
    payoffs = np.stack([experiment.sample_design(rng, index)["payoff"] for index in participant_indices])
    values = np.full((participant_count, payoffs.shape[2]), 0.5)
    trial_choices = []
    for trial in range(experiment.trial_count):
        choices = (values + rng.gumbel(0, 0.06, values.shape)).argmax(axis=1)
        rewards = payoffs[participant_indices, trial, choices]
        values[participant_indices, choices] += 0.4 * (rewards - values[participant_indices, choices])
        trial_choices.append(choices)
    choices = np.transpose(trial_choices).ravel()
    payoffs = payoffs.reshape(-1, payoffs.shape[2])
    frame = pd.DataFrame(
        {
            "participant": np.repeat(participant_indices, experiment.trial_count),
            "trial": np.tile(np.arange(experiment.trial_count), participant_count) + 1,
            "choice": choices + 1,
            "reward": payoffs[np.arange(len(choices)), choices],
        }
    )
    return frame, payoffs


@pytest.mark.parametrize(
    ("settings", "expected_pattern"),
    [
        ({"reward_probabilities": [0.75, 0.75], "trials": 30}, "fixed"),
        ({"reward_probabilities": [0.6, 0.9], "trials": 30}, "fixed"),
        ({"drift": 0.05}, "independent .* drifting with SD 0.05"),
        ({"drift": 0.05, "complementary": True}, "complementary .* drifting"),
        ({"reward_probabilities": [0.8, 0.2], "reverse_every": 40}, "jump .* the same for all"),
        ({"reward_probabilities": [0, 1, 0], "trials": 12}, "one best option that pays with probability 1,"),
    ],
)
def test_imputed_payoffs_match_the_mean_of_the_unobserved_ones(settings, expected_pattern):
    frame, true_payoffs = simulate_greedy_learners(settings)
    design, description = impute_design(frame, levels={"choice": true_payoffs.shape[1]})
    is_unobserved = np.arange(true_payoffs.shape[1]) != frame[["choice"]].to_numpy() - 1
    assert re.search(expected_pattern, description), description
    assert (design["payoff"][~is_unobserved] == true_payoffs[~is_unobserved]).all()
    assert design["payoff"][is_unobserved].mean() == pytest.approx(
        true_payoffs[is_unobserved].mean(), abs=0.03
    )


def test_sampler_matches_the_exact_posterior():
    transitions = np.array([[0.8, 0.2], [0.2, 0.8]])
    probabilities = np.array([0.1, 0.7])
    schedule = PayoffSchedule("", np.array([[1 - probabilities, probabilities]]), transitions)
    # Sums over the eight state paths of three trials, of which the second is unobserved.
    joint = 0.5 * np.einsum(
        "a,ab,b,bc,c->", probabilities, transitions, probabilities, transitions, probabilities
    )
    evidence = 0.5 * np.einsum("a,ab,bc,c->", probabilities, transitions, transitions, probabilities)
    run_count = 20_000
    observed = ObservedOutcomes(
        np.tile(np.int8([1, -1, 1]), run_count).reshape(-1, 1, 1), np.tile([True, False, False], run_count)
    )
    state_uniforms, outcome_uniforms = np.random.default_rng(0).random((2, 3 * run_count, 1, 1))
    outcomes = schedule.sample_outcomes(schedule.sample_states(observed, state_uniforms), outcome_uniforms)
    assert schedule.fit_outcomes(observed).score == pytest.approx(run_count * np.log(evidence))
    assert outcomes[1::3].mean() == pytest.approx(joint / evidence, abs=0.012)


def test_imputation_preserves_observed_and_missing_outcomes():
    frame = pd.DataFrame(
        {
            "participant": 1,
            "trial": [1, 2, 3],
            "choice": [1, 2, 2],
            "reward": [1, 0, None],
            "forgone_reward": [0, None, None],
        }
    )
    design, _ = impute_design(frame)
    assert design["shows_forgone"].tolist() == [1, 0, 0]
    assert design["payoff"][0].tolist() == [1, 0]
    assert design["payoff"][1, 1] == 0 and design["payoff"][1, 0] in (0, 1)
    assert np.isnan(design["payoff"][2]).all()


def test_imputed_points_approximate_the_unobserved_points_of_real_data(shared):
    frame = pd.read_csv(shared / "data/kool2017_exp1.csv").query("missed == 0 and participant <= 30")
    design, description = impute_design(frame, "two_step_deterministic")
    is_unobserved = np.arange(2) != frame[["state2"]].to_numpy() - 1
    true_payoffs = frame[["points_state1", "points_state2"]].to_numpy()[is_unobserved]
    imputed_payoffs = design["payoff"][is_unobserved]
    assert "drifting amounts" in description
    assert imputed_payoffs.mean() == pytest.approx(true_payoffs.mean(), abs=0.25)
    assert np.corrcoef(imputed_payoffs, true_payoffs)[0, 1] > 0.4
