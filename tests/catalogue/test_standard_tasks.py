"""The standard tasks' models fitted to simulated agents and to hBayesDM's example files."""

import numpy as np
import pytest

import learnfit
from benchmarks.catalogue_recovery import HBAYESDM_FILE_NAMES, MODELS_BY_TASK, fit_example_file

# Parameters other than lapse rates that are poorly recovered at the default number of trials.
POORLY_RECOVERED_PARAMETERS = {
    "two_step_7": {"alpha1", "lam"},
    "restless_kalman": {"sigma0"},
    "iowa_vpp": {"alpha", "shape", "consistency", "stay_loss", "retention", "w"},
    "iowa_orl": {"forgetting"},
}


@pytest.mark.parametrize("model", [model for models in MODELS_BY_TASK.values() for model in models])
def test_parameters_are_recovered_and_the_check_accepts_the_true_model(model):
    agents = learnfit.simulate(model, participants=50, seed=1)
    fit = learnfit.fit(agents, model, evidence=False, starts=4)
    merged = agents["parameters"].merge(fit["parameters"], on=["participant", "parameter"])
    correlations = {name: rows["value"].corr(rows["estimate"]) for name, rows in merged.groupby("parameter")}
    # `not r > 0.3` includes NaN.
    unrecovered = {name for name, r in correlations.items() if not r > 0.3}
    assert unrecovered <= {"lapse", *POORLY_RECOVERED_PARAMETERS.get(model, ())}
    assert max(correlations.values()) > 0.6
    assert fit["fits"]["at_chance"].mean() < 0.3
    # The limit of 4 is above the check's threshold, which a true model occasionally exceeds by chance.
    assert fit["predictive_check"].query("condition == 'all' and x.isna()")["z"].abs().max() < 4


@pytest.mark.parametrize(
    ("generating_model", "parameters", "fitted_model"),
    [
        ("go_no_go_pavlovian", {"pi": 0.8}, "go_no_go"),
        ("iowa_orl", {"beta_perseverance": 4}, "iowa_pvl_delta"),
        ("multiarm_rp", {}, "multiarm_delta"),
    ],
)
def test_the_check_rejects_a_model_that_lacks_a_generating_mechanism(
    generating_model, parameters, fitted_model
):
    agents = learnfit.simulate(generating_model, participants=50, parameters=parameters)
    fit = learnfit.fit(agents, fitted_model, evidence=False)
    assert "winner_misfits" in [warning.code for warning in fit.warnings]


@pytest.mark.parametrize("task", HBAYESDM_FILE_NAMES)
def test_every_model_fits_its_example_file_better_than_chance(shared, task):
    aic_reductions = fit_example_file(task, shared)
    assert sorted(aic_reductions) == sorted(MODELS_BY_TASK[task])
    assert min(aic_reductions.values()) > 0.05


def test_the_reversal_model_is_the_bandit_model_with_half_the_beta():
    agents = learnfit.simulate("reversal", participants=5)
    fit = learnfit.fit(agents, ["reversal", "bandit"], method="ml", evidence=False)
    beta = fit["parameters"].query("parameter == 'beta'").groupby("model")["estimate"].agg(list)
    assert beta["bandit"] == pytest.approx(2 * np.array(beta["reversal"]), rel=1e-2)


def test_iowa_decks_have_the_original_mean_outcomes_and_loss_rates():
    trials = learnfit.simulate("iowa_pvl_delta", parameters={"consistency": 0}, participants=1000)["trials"]
    net_outcomes = trials["gain"] - trials["loss"]
    decks = trials["choice"]
    assert list(net_outcomes.groupby(decks).mean()) == pytest.approx([-25, -25, 25, 25], abs=7)
    assert list((trials["loss"] > 0).groupby(decks).mean()) == pytest.approx([0.5, 0.1, 0.5, 0.1], abs=0.01)


def test_the_iowa_reward_statistic_is_gain_minus_loss():
    result = learnfit.simulate("iowa_pvl_delta", participants=1)
    reward = result["behaviour"].query("statistic == 'reward'")["value"].item()
    assert reward == pytest.approx((result["trials"]["gain"] - result["trials"]["loss"]).mean())


def test_go_no_go_cues_cross_action_with_valence():
    trials = learnfit.simulate("go_no_go", parameters={"rho": 0})["trials"]
    means = trials.groupby(["cue", "go"])["outcome"].mean()
    assert list(means) == pytest.approx([0.2, 0.8, 0.8, 0.2, -0.8, -0.2, -0.2, -0.8], abs=0.03)


def test_selection_stimuli_have_their_reward_rates_and_the_test_phase_has_no_feedback():
    task = {"name": "selection", "test_repeats": 2}
    trials = learnfit.simulate("selection", task=task, parameters={"beta": 0})["trials"]
    chosen_stimuli = np.where(trials["choice"] == 1, trials["type"] // 10, trials["type"] % 10)
    assert list(trials.groupby(chosen_stimuli)["reward"].mean()) == pytest.approx(
        [0.8, 0.2, 0.7, 0.3, 0.6, 0.4], abs=0.03
    )
    assert (trials["reward"].isna() == (trials["trial"] > 360)).all()
    assert trials["type"].nunique() == 30


def test_restless_rewards_have_the_stationary_distribution_on_early_and_late_trials():
    trials = learnfit.simulate("restless_delta", parameters={"beta": 0}, participants=500)["trials"]
    expected_sd = np.sqrt(2.8**2 / (1 - 0.9836**2) + 4**2)
    for trial_subset in (trials[trials["trial"] <= 5], trials[trials["trial"] > 295]):
        assert (trial_subset["reward"].mean(), trial_subset["reward"].std()) == pytest.approx(
            (50, expected_sd), abs=1.2
        )
