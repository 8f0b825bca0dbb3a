"""The simulate job: parameters, noise, design tables and validation."""

import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit.core import plan
from learnfit.data.sources import LocalSources
from learnfit.planning import make_plan
from learnfit_schemas.jobs import parse_spec


def reshape_parameters(result):
    return result["parameters"].pivot(index="participant", columns="parameter", values="value")


def run_spec(spec, **sources):
    return plan.run_steps(make_plan(parse_spec(spec), LocalSources(**sources)).create_steps())


def test_an_agent_does_not_depend_on_the_batch_size_or_the_number_of_agents(monkeypatch):
    spec = {"task": {"name": "goal", "repeats": 2}, "seed": 4}
    unbatched = learnfit.simulate("rl_habit", participants=12, **spec)
    monkeypatch.setattr(plan, "BATCH_SECONDS", 1e-3)
    batched = learnfit.simulate("rl_habit", participants=12, **spec)
    assert len(list(batched.tables.pieces("trials"))) > 2
    for name in unbatched.tables:
        pd.testing.assert_frame_equal(unbatched[name], batched[name])
    first_agents = learnfit.simulate("rl_habit", participants=5, **spec)["trials"]
    pd.testing.assert_frame_equal(first_agents, unbatched["trials"].head(len(first_agents)))
    assert not first_agents.equals(
        learnfit.simulate("rl_habit", participants=5, **spec | {"seed": 5})["trials"]
    )


def test_parameters_accept_numbers_lists_and_dependent_distributions():
    a = np.linspace(0, 0.9, 400)
    parameters = reshape_parameters(
        learnfit.simulate("bandit:qqw", parameters={"b": "uniform(a, 1)", "a": a.tolist(), "beta": 3})
    )
    parameters = parameters.loc[[str(agent + 1) for agent in range(400)]]
    assert parameters["a"].tolist() == a.tolist() and (parameters["beta"] == 3).all()
    relative_position = (parameters["b"] - parameters["a"]) / (1 - parameters["a"])
    assert relative_position.quantile([0, 0.25, 0.75, 1]).to_numpy() == pytest.approx(
        [0, 0.25, 0.75, 1], abs=0.06
    )


def test_omitted_parameters_follow_the_typical_distribution_or_the_prior():
    model = {
        "model": "bandit",
        "parameters": {"alpha": {"typical": "uniform(0.1, 0.2)"}, "beta": {"fixed": 2}},
    }
    typical, prior = (
        reshape_parameters(learnfit.simulate(model, draw_from=source)) for source in ("typical", "prior")
    )
    assert typical["alpha"].between(0.1, 0.2).all() and (typical["beta"] == 2).all()
    assert prior["alpha"].mean() == pytest.approx(0.5, abs=0.1)


def test_a_parameter_can_differ_by_condition():
    model = {"model": "stimulus_response", "parameters": {"alpha": {"by": "condition"}}}
    parameters = {"alpha": 0.6, "alpha[hard]": 0, "beta": 20}
    result = learnfit.simulate(
        model, task={"name": "goal", "blocks": ["hard", "easy"]}, parameters=parameters
    )
    accuracy = result["behaviour_summary"].query("statistic == 'accuracy'").set_index("condition")["mean"]
    assert accuracy["hard"] == pytest.approx(1 / 3, abs=0.02) and accuracy["easy"] > 0.85


def test_noiseless_ratings_follow_the_delta_rule_and_attention_checks_update_the_value():
    task = {"name": "rating", "trials": 20, "report_noise": 0, "attention_checks": 4}
    trials = learnfit.simulate("rating", task=task, participants=1, parameters={"alpha": 0.3})["trials"]
    value = 0.5
    expected = []
    for reward, is_attention_check in zip(trials["reward"], trials["attention_check"], strict=True):
        value += 0.3 * (reward - value)
        expected.append(np.nan if is_attention_check else value)
    assert trials["rating"].tolist() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("noise_setting", "sd_ratio"), [("report_noise", 1), ("state_noise", 3)])
def test_state_noise_carries_forward_and_report_noise_does_not(noise_setting, sd_ratio):
    task = {"name": "rating", "trials": 9, "report_noise": 0} | {noise_setting: 0.02}
    trials = learnfit.simulate("rating", task=task, participants=1000, parameters={"alpha": 0})["trials"]
    rating_sd = trials.groupby("trial")["rating"].std()
    assert [rating_sd[1], rating_sd[9]] == pytest.approx([0.02, 0.02 * sd_ratio], rel=0.1)


def test_a_fit_to_a_simulate_job_inherits_its_levels_and_resets():
    task = {"name": "bandit", "trials": 120, "arms": 4, "blocks": 3}
    simulated = learnfit.simulate("bandit", task=task, participants=5)
    spec = {"kind": "fit", "models": ["bandit"], "method": "ml"}
    job_fit = run_spec(spec | {"data": {"job": "j"}}, results={"j": simulated})
    data = {"dataset": "d", "levels": {"choice": 4}, "reset": ["block"]}
    dataset_fit = run_spec(spec | {"data": data}, frames={"d": simulated["trials"]})
    pd.testing.assert_frame_equal(job_fit["fits"], dataset_fit["fits"])


def test_agents_share_a_design_table_and_keep_its_columns():
    design = pd.DataFrame(
        {
            "pair": ["x", "y", "x", "y"],
            "Payoff 1": [1, 1, 0, 0],
            "Payoff 2": [0, 0, 1, 1],
            "Payoff 3": [1, 0, 1, 0],
            "forced": [0, 1, 0, 0],
            "choice": [None, 3, None, None],
            "drug": ["a", "a", "b", "b"],
        }
    )
    trials = learnfit.simulate("bandit", design=design, participants=30)["trials"]
    assert trials[["pair", "drug"]].to_numpy().tolist() == design[["pair", "drug"]].to_numpy().tolist() * 30
    payoffs = design.filter(like="Payoff").to_numpy()
    assert (trials["reward"] == payoffs[trials["trial"] - 1, trials["choice"] - 1]).all()
    assert trials.groupby("trial")["choice"].nunique().tolist() == [3, 1, 3, 3]


def test_each_participant_of_a_design_file_has_a_separate_schedule(tmp_path):
    payoff_columns = [f"payoff_probability_{state}_{option}" for state in "12" for option in "12"]
    rows = [";".join(["subject", "trial", "rare_probability", *payoff_columns])]
    rows += [f"007;{trial};0;1;1;0;0" for trial in range(200)]
    rows += [f"b;{trial};1;0,5;0,5;0,5;0,5" for trial in range(300)]
    (tmp_path / "design.csv").write_text("\n".join(rows))
    trials = learnfit.simulate("two_step", design=tmp_path / "design.csv")["trials"]
    first, second = (trials[trials["participant"] == name] for name in ("007", "b"))
    assert (len(first), len(second), len(trials)) == (200, 300, 500)
    assert (first["state2"] == first["choice1"]).all() and (second["state2"] != second["choice1"]).all()
    assert (first["reward"] == (first["state2"] == 1)).all()
    assert second["reward"].mean() == pytest.approx(0.5, abs=0.1)


def test_a_between_participant_level_need_not_be_in_every_batch(monkeypatch):
    design = pd.DataFrame(
        {
            "participant": np.repeat([1, 2], 200),
            "drug": np.repeat(["a", "b"], 200),
            "payoff_1": 0,
            "payoff_2": 1,
        }
    )
    model = {"model": "bandit", "parameters": {"beta": {"by": "drug"}}}
    monkeypatch.setattr(plan, "BATCH_SECONDS", 1e-6)
    trials = learnfit.simulate(
        model, design=design, participants=4, parameters={"alpha": 1, "beta[a]": 0, "beta[b]": 50}
    )["trials"]
    assert trials.groupby("participant")["reward"].mean().tolist() == pytest.approx([0.5, 1, 0.5, 1], abs=0.1)
    assert trials.groupby("participant")["schedule"].first().tolist() == ["1", "2", "1", "2"]


def test_a_custom_task_is_simulated_on_a_design_table():
    definition = {
        "columns": {"cue": {"kind": "label"}, "go": {"kind": "flag"}, "outcome": {}},
        "design": {"if_go": {}},
        "consequences": "outcome = if_go if go else 0",
        "parameters": {"bias": {"bounds": [-5, 5]}},
        "state": {"Q": {"shape": ["cue"], "range": [-1, 1]}},
        "trial": "observe(go, bernoulli(logistic(bias + 20 * Q[cue])))\n"
        "Q[cue] += learn(Q[cue], outcome) * go",
    }
    design = pd.DataFrame({"cue": ["win", "lose"] * 20, "if_go": [1, -1] * 20})
    trials = learnfit.simulate(
        {"definition": definition}, design=design, parameters={"bias": 0, "alpha": 0.5}
    )["trials"]
    assert trials.query("trial > 20").groupby("cue")["go"].mean().to_dict() == pytest.approx(
        {"win": 1, "lose": 0}, abs=0.02
    )


def make_design_table(**columns):
    return pd.DataFrame(columns, index=range(3))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"parameters": {"alfa": 0.3}}, "parameters.alfa: .*Did you mean 'alpha'"),
        ({"parameters": {"alpha": 3}}, "parameters.alpha: 3 lies outside .* 0 to 1"),
        ({"parameters": {"alpha": float("nan")}}, "parameters.alpha: .*finite"),
        (
            {"parameters": {"alpha": "uniform(2, 3)"}},
            "parameters.alpha: .*none of its mass within the bounds",
        ),
        ({"parameters": {"alpha": "unifrom(0, 1)"}}, "Did you mean 'uniform'"),
        ({"parameters": {"alpha": "uniform(0, gamma)"}}, "Unknown parameter 'gamma'"),
        (
            {"parameters": {"alpha": "beta / 50", "beta": "alpha"}},
            "circular dependency: (alpha|beta) depends on (beta|alpha)",
        ),
        ({"parameters": {"alpha": [0.1, 0.5]}, "participants": 9}, "2 values for 9 participants"),
        (
            {"model": {"model": "bandit", "parameters": {"beta": {"fixed": 2}}}, "parameters": {"beta": 3}},
            "already fixed",
        ),
        (
            {
                "model": "rating",
                "task": {"name": "rating", "report_noise": 0.1},
                "parameters": {"sigma": 0.2},
            },
            "already fixed",
        ),
        (
            {"model": "bandit_confirmation", "parameters": {"alpha_forced": 0.1}},
            "no trial of this task is forced",
        ),
        ({"model": {"model": "bandit", "parameters": {"beta": {"by": "drug"}}}}, "Unknown column 'drug'"),
        ({"task": "goal"}, "task: bandit is a model of the bandit task"),
        ({"task": {"name": "bandit", "trials": 1000}, "participants": 10**6}, "limit is 50,000,000"),
        ({"by": "drug"}, "by: Unknown column 'drug'"),
        ({"task": "bandit", "design": make_design_table(payoff_1=1, payoff_2=0)}, "not both"),
        ({"design": make_design_table(payoff_0=1, payoff_1=0)}, "design: .*payoff_1, payoff_2"),
        (
            {"design": make_design_table(payoff_probability_1=30, payoff_probability_2=70)},
            "between 0 and 1, but holds 30",
        ),
        ({"design": make_design_table(payoff_1=[1, None, 0], payoff_2=0)}, "row 2 .*payoff_1 is empty"),
        ({"design": make_design_table(payoff_1=1, payoff_2=0, forced=[0, 1, 0])}, "Trial 2 is forced"),
    ],
)
def test_invalid_specs_are_rejected_during_planning(spec, message):
    spec = {"kind": "simulate", "model": "bandit"} | spec
    frames = {}
    if "design" in spec:
        frames["d"] = spec["design"]
        spec["design"] = {"dataset": "d"}
    with pytest.raises(learnfit.InputError, match=message):
        make_plan(parse_spec(spec), LocalSources(frames))
