import json

import numpy as np
import pandas as pd
import pytest

import learnfit
from benchmarks.predictive_check import collect_misfit_messages, simulate_perseverators, simulate_shared_drift
from learnfit.behaviour.measures import compute_measures
from learnfit.checking import predictive_check
from learnfit.checking.observed_design import ObservedDesignSimulator
from learnfit.core import plan
from learnfit.data.sources import LocalSources
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import resolve_model
from learnfit.simulation.agents import prepare_simulation, simulate_agents
from learnfit_schemas.simulate import SimulationOptions
from tests.behaviour.helpers import bind_to_frame, build_trials


def simulate_bound_model(model, task, participant_count, seed=0):
    """Return `model` bound to simulated trials, and the parameter values that generated them."""
    simulation = prepare_simulation(resolve_model(model), SimulationOptions(task=task), LocalSources())
    agents = simulate_agents(simulation, range(participant_count), seed)
    return bind_model(simulation.model, agents.trials), np.transpose(list(agents.parameters.values()))


def run_check(bound_model, values, seed=0):
    return plan.run_steps(predictive_check.run_predictive_check(bound_model, values, seed))


@pytest.mark.parametrize("seed", range(3))
def test_omitted_perseveration_is_a_misfit_and_the_true_model_passes(seed):
    trials = simulate_perseverators(seed)
    (message,) = collect_misfit_messages(trials, ["bandit:rw", "bandit:rw_asym"], seed)
    assert "stay" in message or "choice_autocorrelation" in message
    assert not collect_misfit_messages(trials, ["bandit:rw", "bandit:rw_asym", "bandit_trace"], seed)


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (
            "bandit",
            {
                "name": "bandit",
                "trials": 96,
                "reward_probabilities": [[0.25, 0.25], [0.75, 0.25], [0.75, 0.75]],
            },
        ),
        ("bandit_trace", {"name": "bandit", "drift": 0.05, "arms": 4}),
        ("bandit_confirmation", {"name": "bandit", "forced": 0.3, "forgone": True, "reverse_every": 40}),
        ("two_step", "two_step"),
        ("two_step_deterministic", "two_step_deterministic"),
        ("rl_habit", {"name": "goal", "preset": "experiment_2", "repeats": 6}),
        ("rating", {"name": "rating", "attention_checks": 5}),
    ],
)
def test_z_is_standard_normal_at_the_true_parameters(model, task):
    table = pd.concat(
        run_check(*simulate_bound_model(model, task, 30, seed), seed).table for seed in range(5)
    )
    assert table["z"].std() == pytest.approx(1, abs=0.2)
    assert table["observed"].between(table["lower"], table["upper"]).mean() == pytest.approx(0.95, abs=0.04)


def test_observed_column_equals_the_behaviour_summary():
    bound_model, values = simulate_bound_model("rating", "rating", 10)
    summary = learnfit.summarise(bound_model.trials.frame, "rating")["behaviour_summary"]
    merged = run_check(bound_model, values).table.merge(
        summary, on=["statistic", "column", "condition", "level", "x"]
    )
    assert len(merged) == len(summary) > 0
    assert merged["observed"].to_numpy() == pytest.approx(merged["mean"].to_numpy())


def test_simulation_preserves_missed_and_forced_trials():
    frame = pd.DataFrame(
        {"choice": [1, None, 2, 1, 2], "reward": [1, None, 0, None, 1], "forced": [0, 0, 1, 0, 0]}
    ).assign(participant=1)
    simulated = ObservedDesignSimulator(bind_to_frame(frame, "bandit")).simulate_replicates(
        np.array([[0.1, 0]]), range(1), [np.random.default_rng(0)], 50
    )
    assert (np.isnan(simulated["choice"]) == [False, True, False, False, False]).all()
    assert (np.isnan(simulated["reward"]) == [False, True, False, True, False]).all()
    assert (simulated["choice"][:, 2] == 2).all() and (simulated["reward"][:, 2] == 0).all()
    assert set(simulated["choice"][:, 0]) == {1, 2}


@pytest.mark.parametrize(
    ("settings", "checks_accuracy"),
    [({}, True), ({"reward_probabilities": [0.2, 0.8], "reverse_every": 30}, True), ({"drift": 0.05}, False)],
)
def test_accuracy_is_checked_only_if_imputation_preserves_the_correct_option(settings, checks_accuracy):
    table = run_check(*simulate_bound_model("bandit", {"name": "bandit"} | settings, 30)).table
    assert ("accuracy" in set(table["statistic"])) == checks_accuracy
    assert not table["misfit"].any()


@pytest.mark.parametrize("seed", [2, 6, 27])
def test_shared_drifting_schedule_is_not_a_misfit(seed):
    assert not collect_misfit_messages(simulate_shared_drift(seed), ["bandit"], seed)


def test_table_is_independent_of_batch_and_chunk_size(monkeypatch):
    bound_model, values = simulate_bound_model("bandit", {"name": "bandit", "drift": 0.05, "trials": 40}, 9)
    single_batch = run_check(bound_model, values)
    monkeypatch.setattr(plan, "BATCH_SECONDS", 3e-4)
    monkeypatch.setattr(predictive_check, "CHUNK_TRIALS", 1)
    pd.testing.assert_frame_equal(single_batch.table, run_check(bound_model, values).table)
    assert "drifting" in json.loads(json.dumps(single_batch.summary.model_dump()))["unseen_payoffs"]


def test_significant_but_small_difference_is_not_a_misfit():
    bound_model, values = simulate_bound_model("rating", {"name": "rating", "report_noise": 0.002}, 50)
    values[:, bound_model.parameter_names.index("alpha")] *= 1.08
    result = run_check(bound_model, values)
    assert result.table["z"].abs().max() > 5
    assert not result.warnings
    values[:, bound_model.parameter_names.index("alpha")] /= 3
    assert "rating_change" in run_check(bound_model, values).warnings[0].message


def test_participants_without_a_fit_are_excluded():
    bound_model, values = simulate_bound_model("bandit", "bandit", 6)
    values[2] = np.nan
    assert run_check(bound_model, values).table["participants"].max() == 5


CUSTOM_DEFINITION = {
    "columns": {"choice": {"kind": "option", "levels": 2}, "gain": {}},
    "state": {"Q": {"shape": ["choice"]}},
    "trial": "observe(choice, softmax(Q))\nQ[choice] += learn(Q[choice], gain)",
}


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ({"definition": CUSTOM_DEFINITION}, None),
        ({"model": "bandit", "parameters": {"alpha": {"by": "reward"}}}, "depends on `reward`"),
        (
            {
                "definition": CUSTOM_DEFINITION
                | {"design": {"pays": {"shape": ["choice"]}}, "consequences": "gain = pays[choice]"}
            },
            None,
        ),
    ],
)
def test_model_that_cannot_be_simulated_reports_the_reason(model, reason):
    frame = pd.DataFrame({"choice": [1, 2, 1] * 10, "gain": [3, 0, 5] * 10, "reward": [1, 0, 1] * 10})
    frame["participant"] = 1
    bound_model = bind_to_frame(frame, model)
    result = run_check(bound_model, np.full((1, len(bound_model.parameter_names)), 0.5))
    assert result.summary.checked == (reason is None) == (result.table is not None)
    assert reason is None or reason in result.summary.reason


def fit_alternating_participant(trial_count):
    trials = np.arange(trial_count)
    return learnfit.fit(build_trials(choice=trials % 2 + 1, reward=(trials % 3 == 0) * 1), "bandit")


def test_verdict_says_that_nothing_could_be_judged():
    result = fit_alternating_participant(25)
    assert "nothing could be judged" in result.summary["verdict"] and "match" not in result.summary["verdict"]
    assert not result.summary["checks"][0]["checked"] and not result["predictive_check"]["judged"].any()


def test_verdict_names_the_statistics_that_could_not_be_judged():
    # 30 trials have only 29 repetitions.
    verdict = fit_alternating_participant(30).summary["verdict"]
    assert "on reward and choice_share, but stay and choice_autocorrelation had too few trials" in verdict


@pytest.mark.parametrize(
    ("task", "gains", "losses", "expected"),
    [("iowa", [100, 50, 100, 50], [0, 50, 1250, 0], 1250), ("multiarm", [1, 0, 1, 0], [0, 0, 1, 0], 2)],
)
def test_scale_of_an_outcome_with_a_loss_is_that_of_the_difference(task, gains, losses, expected):
    frame = build_trials(choice=[1, 2, 3, 4], gain=gains, loss=losses)
    model = {"definition": {"task": task, "trial": "observe(choice, softmax([0, 0, 0, 0]))"}}
    measures = compute_measures(ObservedDesignSimulator(bind_to_frame(frame, model)).data)
    assert [measure.scale_width for measure in measures if measure.statistic == "reward"] == [expected]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("bandit", ", which a choice trace may explain."),
        ("bandit_trace", ", which forgetting or a bias toward one option may explain."),
        ("bandit_trace+forgetting+bias", "."),
    ],
)
def test_hint_names_only_mechanisms_that_the_model_lacks(model, expected):
    bound_model = bind_to_frame(simulate_perseverators(0)["trials"], model)
    values = np.zeros((len(bound_model.participant_range), len(bound_model.parameters)))
    (warning,) = run_check(bound_model, values).warnings
    assert f"repeat their choices more than it does{expected}" in warning.message
