"""Predictive checks and recovery from a fit, on tasks that state no roles."""

import numpy as np
import pandas as pd
import pytest

import learnfit
from benchmarks.own_tasks import (
    FLAG,
    ITEM,
    ITEM_AMOUNTS,
    OPTION,
    OWN_TASKS,
    SHAPE,
    build_frame,
    simulate_sides,
)
from benchmarks.predictive_check import report_own_task
from learnfit.checking.observed_design import ObservedDesignSimulator
from learnfit.data.sources import LocalSources
from learnfit.jobs.recover.fitted_population import load_fitted_populations
from learnfit.modelling.resolve import merge_layouts, resolve_model
from learnfit_schemas.data import DataSpec
from learnfit_schemas.models import ModelOptions
from tests.behaviour.helpers import bind_to_frame

SIDES, BANDIT = OWN_TASKS["stimuli that change sides"], OWN_TASKS["bandit without consequences"]
SCHEDULE_COLUMNS = ["payoff_1", "payoff_2"]


def simulate_frame(name):
    return OWN_TASKS[name].simulate_trials(np.random.default_rng(0))


def simulate_random_agents(frame, definition):
    """Return the columns of agents who have every parameter at 0, and the design that they met."""
    simulator = ObservedDesignSimulator(bind_to_frame(frame, {"definition": definition}))
    participant_range = simulator.bound_model.participant_range
    streams = [np.random.default_rng(index) for index in participant_range]
    values = np.zeros((len(participant_range), len(simulator.bound_model.parameters)))
    columns = simulator.simulate_replicates(values, participant_range, streams)
    return {name: column[0] for name, column in columns.items()}, simulator.design


def get_best_fitting_model(recovery):
    return recovery["fits"].groupby("model", observed=True)["bic"].sum().idxmin()


def get_unsupported_reason(frame, definition):
    with pytest.raises(learnfit.InputError) as error:
        simulate_random_agents(frame, definition)
    return error.value.message


@pytest.mark.parametrize("name", OWN_TASKS)
def test_true_model_passes_and_is_recovered_and_a_wrong_model_fails(name):
    task = OWN_TASKS[name]
    models = [task.true_model, task.wrong_model]
    result = learnfit.fit(simulate_frame(name), models, check_models=["true", "wrong"])
    true_check, wrong_check = result.summary["checks"]
    assert true_check["checked"] and true_check["misfits"] == [] and wrong_check["misfits"]
    recovery = learnfit.recover(models, generators=["true"], from_fit=result, repeats=1)
    assert get_best_fitting_model(recovery) == "true"


ITEM_COLUMN_TRIAL = "observe(choice, softmax(beta * [Q[left], Q[right]]))\nQ[item] += alpha * reward"
SIDE_VARIANTS = {
    "chosen item as a consequence": {
        "columns": SIDES.definition["columns"] | {"item": ITEM},
        "consequences": "item = [left, right][choice]\nreward = payoff[choice]",
        "trial": ITEM_COLUMN_TRIAL,
    },
    "payoff by item": {
        "columns": SIDES.definition["columns"] | {"item": ITEM},
        "design": {"payoff": {"shape": ["item"]}},
        "consequences": "item = left if choice == 1 else right\nreward = payoff[item]",
        "trial": ITEM_COLUMN_TRIAL,
    },
    "payoff by item without the column": {
        "design": {"payoff": {"shape": ["left"]}},
        "consequences": "reward = payoff[where(choice == 1, left, right)]",
    },
    "an entry for each side": {
        "design": {"pay_left": {}, "pay_right": {}},
        "consequences": "reward = pay_left if choice == 1 else pay_right",
    },
    "no consequences": {"design": {}, "consequences": None},
    "chosen item as a column without consequences": {
        "columns": SIDES.definition["columns"] | {"item": ITEM},
        "design": {},
        "consequences": None,
        "trial": ITEM_COLUMN_TRIAL,
    },
}


@pytest.mark.parametrize("variant", SIDE_VARIANTS)
def test_agents_earn_only_what_their_item_pays(variant):
    frame = simulate_frame("stimuli that change sides")
    frame["item"] = frame["left"].where(frame["choice"] == 1, frame["right"])
    columns, _ = simulate_random_agents(frame, SIDES.definition | SIDE_VARIANTS[variant])
    items = np.where(columns["choice"] == 1, frame["left"], frame["right"])
    assert np.array_equal(columns.get("item", items), items)
    for item, amount in enumerate(ITEM_AMOUNTS, 1):
        assert set(columns["reward"][items == item]) == {0, amount}
    assert (columns["reward"][items == 2] > 0).mean() == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize("is_shared", [True, False])
def test_participants_on_one_sequence_reveal_its_payoffs_to_each_other(is_shared):
    frame = simulate_sides(np.random.default_rng(0), is_shared)
    columns, design = simulate_random_agents(frame, SIDES.definition)
    agents = frame.assign(choice=columns["choice"].astype(int), reward=columns["reward"])
    seen_rewards = frame.drop_duplicates(["trial", "choice"])[["trial", "choice", "reward"]]
    pairs = agents.merge(seen_rewards, on=["trial", "choice"])
    assert (
        (pairs["reward_x"] == pairs["reward_y"]).all() == is_shared == ("one sequence" in design.description)
    )


@pytest.mark.parametrize("pair_column", [OPTION, {"kind": "label"}])
def test_pairs_with_different_amounts_keep_their_own(pair_column):
    frame = simulate_frame("stimuli that change sides")
    frame["choice"] = (frame["left"].where(frame["choice"] == 1, frame["right"]) - 1) % 2 + 1
    frame["pair"] = (frame["left"] + 1) // 2
    definition = SIDES.definition | {
        "columns": {"pair": pair_column, "choice": OPTION, "reward": {}},
        "state": {"Q": {"shape": ["pair", "choice"]}},
        "trial": "observe(choice, softmax(beta * Q[pair]))\nQ[pair, choice] += alpha * reward",
    }
    columns, _ = simulate_random_agents(frame, definition)
    assert [set(columns["reward"][frame["pair"] == pair]) for pair in (1, 2)] == [{0, 10}, {0, 1}]


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"trial": "observe(choice, softmax(beta * Q))\nQ += alpha * onehot(choice) * (money - Q)"},
        # The equations do not tie the outcome to the choice, but the data do.
        {"trial": "observe(choice, softmax(beta * Q))\nQ += alpha * (money - Q)"},
        *(
            {"design": {"pays": {"shape": ["choice"]}}, "consequences": f"money = {formula}"}
            for formula in (
                "1 * pays[choice]",
                "pays[choice] / 10",
                "sum(pays * onehot(choice))",
                "pays[1] if choice == 1 else pays[2]",
            )
        ),
    ],
)
def test_outcome_that_depends_on_the_choice_is_imputed(fields):
    frame = simulate_frame("bandit without consequences")
    columns, design = simulate_random_agents(frame.drop(columns=SCHEDULE_COLUMNS), BANDIT.definition | fields)
    is_same_choice = columns["choice"] == frame["choice"]
    assert design.payoff_source == "imputed"
    assert (columns["money"] == frame["money"])[is_same_choice].all()
    # Random agents earn the mean of 0.2 and 0.8, and the participants more.
    assert columns["money"].mean() == pytest.approx(0.5, abs=0.04) and frame["money"].mean() > 0.6


@pytest.mark.parametrize(
    "trial",
    [
        "observe(guess, bernoulli(0.5))\nQ[guess] += alpha * ((guess == rain) - Q[guess])",
        "observe(guess, bernoulli(0.5))\nQ[0] += alpha * (rain - Q[0])\nQ[1] = guess",
    ],
)
def test_event_that_is_predicted_keeps_its_recorded_values(trial):
    fields = {"state": {"Q": {"shape": ["guess"]}}, "trial": trial}
    _, design = simulate_random_agents(
        simulate_frame("prediction"), OWN_TASKS["prediction"].definition | fields
    )
    assert (design.payoff_source, design.consequences) == ("observed", [])


def test_design_entry_that_ignores_the_response_need_not_be_in_the_data():
    fields = {"design": {"planned": {}}, "consequences": "shock = planned"}
    _, design = simulate_random_agents(
        simulate_frame("conditioning"), OWN_TASKS["conditioning"].definition | fields
    )
    assert design.payoff_source == "observed"


def test_forgone_outcome_without_consequences_completes_the_schedule():
    frame = simulate_frame("bandit without consequences")
    frame["missed"] = frame["payoff_2"].where(frame["choice"] == 1, frame["payoff_1"])
    definition = BANDIT.definition | {
        "columns": BANDIT.definition["columns"] | {"missed": {}},
        "trial": BANDIT.definition["trial"] + "\nQ[other(choice)] += alpha * (missed - Q[other(choice)])",
    }
    columns, _ = simulate_random_agents(frame.drop(columns=SCHEDULE_COLUMNS), definition)
    is_first = columns["choice"] == 1
    assert np.array_equal(columns["money"], np.where(is_first, frame["payoff_1"], frame["payoff_2"]))
    assert np.array_equal(columns["missed"], np.where(is_first, frame["payoff_2"], frame["payoff_1"]))


@pytest.mark.parametrize("fields", [{}, {"design": {}, "consequences": None}])
def test_gamble_pays_its_offer_and_only_if_accepted(fields):
    frame = simulate_frame("gambles")
    columns, _ = simulate_random_agents(frame, OWN_TASKS["gambles"].definition | fields)
    fractions = columns["won"] / frame["offer"]
    assert [set(fractions[columns["accept"] == level]) for level in (0, 1)] == [{0}, {0, 1}]


def test_option_without_feedback_has_none_for_the_agents():
    frame = simulate_frame("gambles")
    frame["won"] = (frame["won"] > 0).astype(float).where(frame["accept"] == 1)
    definition = OWN_TASKS["gambles"].definition | {
        "columns": {"offer": {}, "accept": FLAG, "won": {"missing": "allow"}},
        "design": {},
        "consequences": None,
    }
    columns, _ = simulate_random_agents(frame, definition)
    assert np.array_equal(np.isnan(columns["won"]), columns["accept"] == 0)


def test_gamble_with_continuous_offers_needs_its_design_entry():
    rng = np.random.default_rng(0)
    offers, accepted, lucky = rng.random(SHAPE), *rng.integers(0, 2, (2, *SHAPE))
    frame = build_frame(offer=offers, accept=accepted, won=offers * accepted * lucky)
    definition = OWN_TASKS["gambles"].definition
    assert "`won` depends on `offer`, with too many values" in get_unsupported_reason(frame, definition)
    columns, design = simulate_random_agents(frame.assign(lucky=lucky.ravel()), definition)
    assert design.payoff_source == "schedule"
    assert np.array_equal(columns["won"], (offers * lucky).ravel() * columns["accept"])


def test_score_of_a_numeric_response_is_not_treated_as_fixed():
    frame = simulate_frame("conditioning")
    frame["error"] = frame["shock"] - frame["scr"]
    definition = OWN_TASKS["conditioning"].definition | {
        "columns": OWN_TASKS["conditioning"].definition["columns"] | {"error": {}},
        "trial": "observe(scr, normal(V[cue], 0.01 + beta))\nV[cue] += alpha * error",
    }
    assert "`error` depends on `scr`" in get_unsupported_reason(frame, definition)


def test_two_stage_task_without_consequences_is_not_simulated():
    frame = learnfit.simulate("two_step", participants=10)["trials"]
    definition = {
        "columns": {"choice1": OPTION, "state2": OPTION, "choice2": OPTION, "reward": {}},
        "state": {"Q": {"shape": ["state2", "choice2"]}},
        "trial": "observe(choice1, [0.5, 0.5])\nobserve(choice2, softmax(Q[state2]))\n"
        "Q[state2, choice2] += learn(Q[state2, choice2], reward)",
    }
    assert "`state2` depends on `choice1`" in get_unsupported_reason(frame, definition)


def test_repetition_is_not_judged_where_a_predictor_is_the_last_choice():
    rng = np.random.default_rng(0)
    choices = (rng.random((SHAPE[0], SHAPE[1] + 1)) < 0.2).cumsum(axis=1) % 2
    definition = {
        "columns": {"last": FLAG, "go": FLAG},
        "parameters": {"stay": {"bounds": [0, 1]}},
        "trial": "observe(go, bernoulli(stay if last else 1 - stay))",
    }
    frame = build_frame(last=choices[:, :-1], go=choices[:, 1:])
    (check,) = learnfit.fit(frame, {"definition": definition}).summary["checks"]
    assert (check["judged"], check["misfits"]) == (["choice_share", "response_by_predictor"], [])
    assert "`last` follow the participant's last choice" in check["unseen_payoffs"]


def test_column_that_only_a_rival_reads_follows_the_generated_choices():
    frame = simulate_frame("stimuli that change sides")
    frame["item"] = frame["left"].where(frame["choice"] == 1, frame["right"])
    definitions = [
        SIDES.definition | {"name": "local"},
        SIDES.definition | SIDE_VARIANTS["chosen item as a consequence"] | {"name": "column"},
    ]
    models = [resolve_model(ModelOptions(definition=definition)) for definition in definitions]
    parameters = pd.DataFrame({"participant": frame["participant"].unique(), "alpha": 0, "beta": 0})
    sources = LocalSources({"trials": frame, "parameters": parameters})
    population, _ = load_fitted_populations(
        DataSpec(dataset="parameters"), DataSpec(dataset="trials"), models, merge_layouts(models), sources
    )
    trials = population.simulate_agents(range(5), 0, resample=False).trials.frame
    assert (trials["item"] == trials["left"].where(trials["choice"] == 1, trials["right"])).all()


@pytest.mark.parametrize(
    ("model", "parameters"), [("bandit:rw+forgetting", {"forgetting": 0.2}), ("rating+outliers", {})]
)
def test_model_with_a_mechanism_is_checked_and_recovered(model, parameters):
    models = [model, model.partition("+")[0]]
    result = learnfit.fit(learnfit.simulate(model, participants=20, parameters=parameters), models)
    (check,) = result.summary["checks"]
    assert (check["model"], check["checked"], check["misfits"]) == (model, True, [])
    recovery = learnfit.recover(models, generators=[model], from_fit=result, repeats=1)
    assert get_best_fitting_model(recovery) == model


def test_benchmark_counts_the_misfits_of_both_models(capsys):
    report_own_task("prediction", OWN_TASKS["prediction"], 1)
    assert "| prediction | 0 of 1 | 1 of 1 |" in capsys.readouterr().out
