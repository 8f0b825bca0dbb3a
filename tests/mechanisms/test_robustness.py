"""The robustness check, on learners whose rule and mechanisms are known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit import catalogue

TASK = {"name": "bandit", "trials": 200, "drift": 0.1}
RIVALS = ["bandit:rw", "bandit:rw_asym"]


def simulate_forgetful_learners(participant_count=80, trial_count=200):
    """Return the trials of delta-rule agents whose unchosen value decays to 0.5, from a plain simulation."""
    rng = np.random.default_rng(3)
    agents, rows = np.arange(participant_count), []
    alphas, betas = rng.uniform(0.2, 0.5, participant_count), rng.uniform(4, 8, participant_count)
    values, probabilities = (
        np.full((participant_count, 2), 0.5),
        rng.uniform(0.5, 0.95, (participant_count, 2)),
    )
    for trial in range(1, trial_count + 1):
        choices = (rng.logistic(size=participant_count) < betas * (values[:, 1] - values[:, 0])).astype(int)
        rewards = (rng.random(participant_count) < 1 - probabilities[agents, choices]).astype(int)
        values[agents, choices] += alphas * (rewards - values[agents, choices])
        values[agents, 1 - choices] += 0.15 * (0.5 - values[agents, 1 - choices])
        probabilities = np.clip(probabilities + rng.normal(0, 0.1, probabilities.shape), 0.05, 0.95)
        rows.append(
            pd.DataFrame({"participant": agents, "trial": trial, "choice": choices + 1, "reward": rewards})
        )
    return pd.concat(rows).sort_values(["participant", "trial"])


@cache
def simulate_perseverators():
    parameters = {"alpha": 0.3, "beta": 4, "tau": 0.3, "phi": 2}
    return learnfit.simulate(
        "bandit_trace", task=TASK | {"drift": 0.05}, participants=40, parameters=parameters, seed=1
    )


@cache
def fit_perseverators():
    return learnfit.fit(simulate_perseverators(), RIVALS)


def test_forgetful_learners_are_not_called_asymmetric():
    result = learnfit.fit(simulate_forgetful_learners(), ["bandit_trace:rw", "bandit_trace:rw_asym"])
    robustness = result.summary["robustness"]
    assert (robustness["mechanisms"], robustness["winner"]) == (["forgetting"], "bandit_trace:rw")
    assert "rw_asym is the best" not in result.summary["verdict"]


def test_a_lost_lead_opens_the_verdict_and_is_warned_of():
    result = fit_perseverators()
    assert (result.summary["winner"], result.summary["decisive"]) == ("bandit:rw_asym", False)
    assert result.summary["winner_probability"] > 0.9
    assert result.summary["robustness"]["winner"] == "bandit:rw"
    assert result.summary["verdict"].startswith("The lead of bandit:rw_asym does not survive")
    assert "is the best" not in result.summary["verdict"]
    assert "lead_not_robust" in [warning.code for warning in result.warnings]


def test_the_table_agrees_with_the_summary_and_with_hierarchical_fits():
    result = fit_perseverators()
    evidence = result["robustness"].set_index(["mechanism", "model"])["log_evidence"]
    lead = evidence["trace", "bandit:rw"] - evidence["trace", "bandit:rw_asym"]
    assert lead == pytest.approx(result.summary["robustness"]["lead"])
    reference = learnfit.fit(
        simulate_perseverators(), ["bandit:rw", "bandit:rw+trace"], method="hierarchical", check=False
    )
    gain = evidence["trace", "bandit:rw"] - evidence["none", "bandit:rw"]
    assert gain == pytest.approx(reference["comparison"]["log_evidence"].diff().iloc[1], rel=0.1)
    assert "robustness" in result.charts


def test_a_true_asymmetry_survives_with_and_without_a_mechanism():
    parameters = {"alpha_pos": 0.6, "alpha_neg": 0.1, "beta": 6}
    for mechanisms in ([], ["bias"]):
        model = {"model": "bandit:rw_asym", "mechanisms": mechanisms}
        agents = learnfit.simulate(model, task=TASK, participants=30, parameters=parameters, seed=2)
        summary = learnfit.fit(agents, RIVALS).summary
        assert summary["robustness"]["mechanisms"] == mechanisms
        assert summary["verdict"].startswith("bandit:rw_asym is the best")


def test_a_model_is_not_overtaken_by_its_own_equivalent():
    summary = learnfit.fit(simulate_perseverators(), [*RIVALS, "bandit_trace"]).summary
    assert summary["robustness"]["mechanisms"] == ["trace"]
    assert summary["robustness"]["same_as_winner"] == ["bandit:rw"]
    assert summary["verdict"].startswith("bandit_trace is the best")


@pytest.mark.parametrize("seed", range(3))
def test_a_model_with_its_own_form_of_a_mechanism_keeps_its_win(seed):
    definition = {
        "name": "mine",
        "task": "bandit",
        "parameters": {
            "rate": {"bounds": [0, 1]},
            "weight": {"bounds": [0, 20]},
            "decay": {"bounds": [0, 1]},
        },
        "state": {"V": {"shape": ["choice"], "start": 0.5}},
        "trial": "observe(choice, softmax(weight * V))\nV[choice] += rate * (reward - V[choice])\n"
        "V += decay * (0.5 - V)",
    }
    agents = learnfit.simulate(
        {"definition": definition}, task=TASK, parameters={"decay": 0.3}, participants=30, seed=seed
    )
    summary = learnfit.fit(agents, ["bandit", {"definition": definition}]).summary
    assert summary["robustness"]["same_as_winner"] == ["bandit"]
    assert summary["verdict"].startswith("mine is the best")


@pytest.mark.parametrize("mechanism", ["report_mapping", "outliers", "initial_value"])
def test_each_rating_mechanism_is_found(mechanism):
    agents = learnfit.simulate(f"rating+{mechanism}", participants=30, seed=1)
    assert learnfit.fit(agents, "rating").summary["robustness"]["mechanisms"] == [mechanism]


def test_a_participant_without_a_fit_is_left_out():
    trials = simulate_perseverators()["trials"]
    is_first = trials["participant"] == trials["participant"].iloc[0]
    results = [
        learnfit.fit(frame, RIVALS)
        for frame in (trials.assign(choice=trials["choice"].mask(is_first)), trials[~is_first])
    ]
    assert results[0].summary["robustness"]["mechanisms"] == ["trace"]
    assert results[0].summary["robustness"]["lead"] == pytest.approx(
        results[1].summary["robustness"]["lead"], abs=2
    )


@pytest.mark.parametrize("options", [{"check": False}, {"at": simulate_perseverators}])
def test_the_check_is_left_out_on_request_and_for_supplied_parameters(options):
    options = {name: value() if callable(value) else value for name, value in options.items()}
    result = learnfit.fit(simulate_perseverators(), "bandit_trace", **options)
    assert "robustness" not in result.summary
    assert "robustness" not in result.tables


def test_a_mechanism_that_exceeds_a_limit_is_reported_as_untested():
    definition = catalogue.load_model("bandit").model_dump(exclude_defaults=True)
    fixed_names = [f"unused_{index}" for index in range(60)]
    definition["parameters"] |= {name: {"bounds": [0, 1]} for name in fixed_names}
    model = {"definition": definition, "parameters": {name: {"fixed": 0} for name in fixed_names}}
    summary = learnfit.fit(learnfit.simulate("bandit", participants=5), model).summary
    assert summary["robustness"]["tested"] == ["initial_value", "forgetting"]
    assert "the limit is 64" in summary["robustness"]["untested"]["trace"]
    assert "could not test bias, trace and lapse" in summary["verdict"]


def test_another_rule_of_the_same_size_is_no_equivalent():
    definition = catalogue.load_model("bandit_trace").model_dump(exclude_defaults=True) | {"name": "squared"}
    definition["parameters"] |= {"rate": {"bounds": [0, 1], "prior": "beta(1.1, 1.1)"}}
    step = "rate * prediction_error * abs(prediction_error)"
    lines = definition["trial"].replace("learn(value, reward)", step).splitlines()
    definition["trial"] = "\n".join(line for line in lines if "forgone" not in line)
    summary = learnfit.fit(simulate_perseverators(), [{"definition": definition}, "bandit"]).summary
    assert (summary["winner"], summary["robustness"]["same_as_winner"]) == ("squared", [])
    assert not summary["decisive"]


@pytest.mark.parametrize(("model", "weight"), [("bandit_trace", "phi"), ("bandit+trace", "trace_weight")])
def test_a_mechanism_that_is_fixed_at_zero_is_still_tested(model, weight):
    reduced = {"model": model, "name": "reduced", "parameters": {weight: {"fixed": 0}}}
    robustness = learnfit.fit(simulate_perseverators(), [reduced, "bandit:rw_asym"]).summary["robustness"]
    assert (robustness["mechanisms"], robustness["winner"]) == (["trace"], "reduced")


def test_a_simpler_model_is_not_the_best_where_the_whole_group_favours_another():
    parameters = {"alpha_pos": 0.4, "alpha_neg": 0.22}
    agents = learnfit.simulate("bandit:rw_asym", task=TASK, participants=40, parameters=parameters, seed=1)
    summary = learnfit.fit(agents, RIVALS, method="ml", evidence=False).summary
    assert (summary["winner"], summary["decisive"]) == ("bandit:rw", False)
    assert "But bandit:rw_asym is ahead" in summary["verdict"]


def test_forgetting_of_very_many_stimuli_is_reported_as_untested():
    task = {"name": "bandit", "trials": 400, "reward_probabilities": [[0.2, 0.8]] * 100}
    trials = learnfit.simulate("bandit", task=task, participants=3)["trials"].drop(columns="condition")
    robustness = learnfit.fit(trials, "bandit").summary["robustness"]
    assert list(robustness["untested"]) == ["forgetting"]
    assert "trace" in robustness["tested"]
