"""Discoveries from delta-rule learners whose mechanisms or report curves could pass for terms of the rule."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import learnfit
from benchmarks.discovery_mechanisms import REPORT_CURVES, select_equation, simulate_curve_trials
from learnfit.inference.laplace_group_fit import fit_group

PARTICIPANT_COUNT = 40
TERMS = ["Q", "r", "r*Q"]


def to_frame(**columns):
    """Return the trials of `columns`, each a list with an array [participants] for each trial."""
    trial_count = len(next(iter(columns.values())))
    participants = np.repeat(np.arange(PARTICIPANT_COUNT), trial_count)
    return pd.DataFrame(
        {"participant": participants} | {name: np.ravel(rows, "F") for name, rows in columns.items()}
    )


def simulate_raters(compute_step, compute_report):
    rng = np.random.default_rng(5)
    rates, values = rng.uniform(0.15, 0.4, PARTICIPANT_COUNT), np.full(PARTICIPANT_COUNT, 0.5)
    rewards, ratings = rng.integers(2, size=(60, PARTICIPANT_COUNT)), []
    for reward in rewards:
        values = values + compute_step(rates, values, reward)
        ratings.append(np.clip(compute_report(values) + rng.normal(0, 0.05, PARTICIPANT_COUNT), 0, 1))
    return to_frame(reward=rewards, rating=ratings)


def compute_delta_step(rates, values, reward):
    return rates * (reward - values)


@pytest.fixture(scope="module")
def forgetful_choices():
    """Delta-rule choosers whose unchosen value decays toward 0.5 at a rate of 0.15."""
    rng = np.random.default_rng(6)
    rates, values = rng.uniform(0.2, 0.4, PARTICIPANT_COUNT), np.full((PARTICIPANT_COUNT, 2), 0.5)
    probabilities, indices = rng.uniform(0.1, 0.9, values.shape), np.arange(PARTICIPANT_COUNT)
    choices, rewards = [], []
    for _ in range(300):
        choice = (rng.random(PARTICIPANT_COUNT) < expit(7 * (values[:, 1] - values[:, 0]))).astype(int)
        reward = (rng.random(PARTICIPANT_COUNT) < probabilities[indices, choice]).astype(int)
        values[indices, choice] += rates * (reward - values[indices, choice])
        values[indices, 1 - choice] += 0.15 * (0.5 - values[indices, 1 - choice])
        probabilities = np.clip(probabilities + rng.normal(0, 0.1, values.shape), 0.1, 0.9)
        choices.append(choice + 1)
        rewards.append(reward)
    return to_frame(choice=choices, reward=rewards)


def test_forgetful_choosers_follow_the_delta_rule(forgetful_choices):
    result = learnfit.discover(forgetful_choices, "bandit", terms=TERMS, folds=2)

    summary = result.summary
    assert (summary["same_as"], summary["mechanisms"]) == ("rw", ["forgetting"])
    assert "fitted with forgetting" in summary["verdict"]
    assert result["group"].set_index("parameter").loc["forgetting", "estimate"] == pytest.approx(
        0.15, abs=0.04
    )
    mechanisms = result["mechanisms"].set_index("mechanism")
    assert set(mechanisms.index) == {"initial_value", "forgetting", "bias", "lapse"}
    assert mechanisms["selected"].equals(mechanisms["score_difference"] < 0)
    # The catalogue's rule has the same mechanisms and group distribution, so only Monte Carlo error remains.
    assert abs(result["held_out"].set_index("rule").loc["rw", "difference"]) < 3
    later_model = {"model": summary["model"], "rule": {"job": result}}
    later_parameters = learnfit.simulate(later_model, participants=2)["parameters"]["parameter"]
    assert {"alpha", "forgetting", "phi"} <= set(later_parameters)


def test_mechanisms_and_trace_can_be_turned_off(forgetful_choices):
    options = {"terms": TERMS, "folds": 2, "trace": False}
    result = learnfit.discover(forgetful_choices, "bandit", mechanisms=["trace"], **options)

    assert (result.summary["model"], result.summary["mechanisms"]) == ("bandit", [])
    assert result["mechanisms"].empty
    assert "no_trace" in [warning.code for warning in result.warnings]
    with pytest.raises(learnfit.InputError, match="forgetting"):
        learnfit.discover(forgetful_choices, "bandit", mechanisms=["forgeting"], **options)


def test_raters_with_a_logit_linear_report_follow_the_delta_rule():
    trials = simulate_raters(compute_delta_step, lambda values: expit(0.6 * logit(values)))
    result = learnfit.discover(trials, terms=["1", *TERMS], folds=2)

    assert (result.summary["same_as"], result.summary["model"]) == ("rw", "rating+report_mapping")
    assert result["group"].set_index("parameter").loc["report_slope", "estimate"] == pytest.approx(
        0.6, abs=0.03
    )
    assert "The data needed report_mapping" in " ".join(result.summary["procedure"])
    # Every trial has an outcome, so nothing could be forgotten.
    assert result["mechanisms"]["mechanism"].tolist() == ["report_mapping", "outliers"]


def test_raters_with_a_power_curve_follow_the_delta_rule():
    trials = simulate_raters(compute_delta_step, lambda values: 0.1 + 0.8 * values**2)
    result = learnfit.discover(trials, terms=["1", "Q", "r", "Q**2"], mechanisms=["report_mapping"], folds=2)

    assert result.summary["same_as"] == "rw"
    assert result.summary["mechanisms"] == ["report_mapping", "flexible_report_curve"]
    estimates = result["group"].set_index("parameter")["estimate"]
    assert estimates[["report_floor", "report_headroom"]].tolist() == pytest.approx([0.1, 0.1], abs=0.03)


def test_raters_on_a_five_point_scale_follow_the_delta_rule():
    trials = simulate_raters(compute_delta_step, lambda values: values)
    result = learnfit.discover(trials.assign(rating=(4 * trials["rating"]).round() / 4), terms=TERMS, folds=2)

    assert result.summary["same_as"] == "rw"
    assert result["terms"]["coefficient"].iloc[1] == pytest.approx(0.275, abs=0.04)


def test_unequal_weights_are_not_the_delta_rule():
    trials = simulate_raters(lambda _, values, reward: 0.15 * reward - 0.4 * values, lambda values: values)
    result = learnfit.discover(trials, terms=TERMS, folds=2)

    assert (result.summary["same_as"], result.summary["mechanisms"]) == (None, [])
    assert result["terms"]["coefficient"].tolist() == pytest.approx([-0.4, 0.15], abs=0.01)
    assert "linearly compressed" in result.summary["verdict"]


def test_unconverged_fit_of_the_selected_equation_is_continued(monkeypatch):
    fitted_updates = []

    def fit_group_unconverged_at_first(bound_model, *args, **kwargs):
        update = bound_model.model.rules["learn"].rule.update
        fit = replace(fit_group(bound_model, *args, **kwargs), converged=np.array(update in fitted_updates))
        fitted_updates.append(update)
        return fit

    monkeypatch.setattr("learnfit.discovery.scoring.fit_group", fit_group_unconverged_at_first)
    trials = simulate_raters(lambda _, values, reward: 0.15 * reward - 0.4 * values, lambda values: values)
    result = learnfit.discover(trials, terms=["Q", "r"], mechanisms=[], folds=2)

    assert fitted_updates.count("a * r + b * Q") == 2
    assert "not_converged" not in [warning.code for warning in result.warnings]


def test_equation_recovery_finds_the_generators_mechanisms_without_being_told():
    result = learnfit.recover(
        ["rating:rw+report_mapping", "rating:rw_asym"],
        task={"name": "rating", "trials": 60, "report_noise": 0.05},
        participants=20,
        parameters={"alpha": 0.3, "alpha_pos": 0.4, "alpha_neg": 0.2, "report_slope": 0.5},
        repeats=1,
        discover={"terms": TERMS},
    )

    runs = result["equation_runs"]
    assert runs[["exact", "mechanisms"]].to_numpy().tolist() == [[True, "report_mapping"], [True, ""]]


def test_benchmark_finds_only_linear_terms_under_a_compressed_report():
    trials = simulate_curve_trials(REPORT_CURVES["0.2 + 0.6 Q"], seed=0)
    first_participants = trials["participant"].isin(trials["participant"].unique()[:15])

    selection = select_equation(trials[first_participants], "rating", seed=0)

    # The two describe the same ratings.
    assert selection in [(["1", "Q", "r"], ()), (["Q", "r"], ("report_mapping", "flexible_report_curve"))]
