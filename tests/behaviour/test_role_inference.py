"""Roles that a definition does not state are inferred from its equations."""

import numpy as np
import pytest

import learnfit
from benchmarks.own_tasks import FLAG, ITEM, OPTION, OWN_TASKS
from learnfit.language.roles import apply_default_roles
from learnfit.modelling.resolve import resolve_model
from learnfit_schemas.models import ModelOptions
from tests.behaviour.helpers import build_trials, get_cells


def infer_roles(**definition):
    model = resolve_model(ModelOptions(definition=definition))
    return apply_default_roles(model.task, model.responses)


@pytest.mark.parametrize(
    ("choice", "trial", "expected"),
    [
        (OPTION, "observe(choice, softmax(beta * [Q[a], Q[b]]))", ["a", "b"]),
        (OPTION, "observe(choice, softmax([beta * Q[b], beta * Q[a]]))", ["b", "a"]),
        (OPTION, "observe(choice, softmax([0, Q[a] - Q[b]]))", ["b", "a"]),
        (OPTION, "p = logistic(beta * (Q[a] - Q[b]))\nobserve(choice, [p, 1 - p])", ["a", "b"]),
        (OPTION, "p = 1 / (1 + exp(-beta * (Q[a] - Q[b])))\nobserve(choice, [1 - p, p])", ["b", "a"]),
        (OPTION, "x = exp(Q[a])\ny = exp(Q[b])\nobserve(choice, [x, y] / (x + y))", ["a", "b"]),
        (OPTION, "W = beta * Q\nfirst = a\nobserve(choice, softmax([W[first], W[b]]))", ["a", "b"]),
        (FLAG, "observe(choice, bernoulli(logistic(beta * (Q[a] - Q[b]))))", ["b", "a"]),
        (FLAG, "observe(choice, bernoulli(exp(Q[b]) / (exp(Q[a]) + exp(Q[b]))))", ["a", "b"]),
        (FLAG, "observe(choice, bernoulli(logistic(sum(Q * (onehot(a) - onehot(b))))))", ["b", "a"]),
        ({"kind": "option", "levels": 3}, "observe(choice, softmax([Q[c], Q[a], Q[b]]))", ["c", "a", "b"]),
        # Both cues favour the same response, so they are a compound and no alternatives.
        (FLAG, "observe(choice, bernoulli(logistic(Q[a] + Q[b])))", None),
        (ITEM, "observe(choice, softmax(Q, onehot(a) + onehot(b)))", None),
        (OPTION, "observe(choice, softmax([Q[1], Q[2]]))", None),
    ],
)
def test_items_are_the_columns_whose_values_favour_each_level(choice, trial, expected):
    columns = {"a": ITEM, "b": ITEM, "c": ITEM, "choice": choice}
    parameters = {"beta": {"bounds": [0, 9]}}
    roles = infer_roles(columns=columns, parameters=parameters, state={"Q": {"shape": [4]}}, trial=trial)
    assert (roles.items, roles.stimulus) == (expected, [])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("stimuli that change sides", {"items": ["left", "right"], "outcome": "reward"}),
        ("bandit without consequences", {"outcome": "money"}),
        (
            "conditioning",
            {"stimulus": ["cue"], "predictors": ["cue"], "outcome": "shock", "feedback": ["shock"]},
        ),
        ("prediction", {"feedback": ["rain"]}),
        ("full feedback", {"feedback": ["reward_1", "reward_2"]}),
        ("discounting", {"predictors": ["amount", "delay"]}),
        ("gambles", {"predictors": ["offer"], "outcome": "won"}),
    ],
)
def test_roles_of_own_tasks(name, expected):
    roles = dict(infer_roles(**OWN_TASKS[name].definition))
    inferred_names = ("stimulus", "items", "predictors", "feedback", "outcome")
    assert {role: roles[role] for role in inferred_names if roles[role]} == expected


def test_stated_role_replaces_the_inferred_one():
    assert infer_roles(**OWN_TASKS["stimuli that change sides"].definition, roles={"items": []}).items == []


def test_items_are_inferred_for_columns_added_to_a_catalogue_task():
    trial = "observe(choice, softmax([Q[left], Q[right]]))"
    roles = infer_roles(
        task="bandit", columns={"left": ITEM, "right": ITEM}, state={"Q": {"shape": [4]}}, trial=trial
    )
    assert (roles.items, roles.stimulus) == (["left", "right"], ["pair"])


def test_outcome_belongs_to_the_choice_that_learns_from_it():
    roles = infer_roles(
        columns={"choice": OPTION, "sure": FLAG, "pay": {}},
        state={"Q": {"shape": ["choice"]}},
        trial="observe(choice, softmax(Q))\nobserve(sure, bernoulli(0.5))\nQ[choice] += pay - Q[choice]",
    )
    assert (roles.response, roles.outcome) == (["sure", "choice"], "pay")


def test_response_by_predictor_matches_a_worked_example():
    frame = build_trials(amount=[30, 30, 50, 50, 50, 90], delay=7, later=[0, 0, 0, 1, 1, 1])
    result = learnfit.summarise(frame, model=OWN_TASKS["discounting"].true_model)
    assert get_cells(result, "response_by_predictor") == {
        "option 1, amount lowest": (0, 2),
        "option 1, amount middle": (2 / 3, 3),
        "option 1, amount highest": (1, 1),
    }


def test_feedback_precedes_the_next_response_to_the_same_stimulus():
    frame = build_trials(cue=[1, 2, 1, 2, 1], shock=[1, 0, 0, 1, 1], scr=[0.25, 0.5, 1, 0.25, 0.5])
    result = learnfit.summarise(frame, model=OWN_TASKS["conditioning"].true_model)
    assert get_cells(result, "response_by_feedback") == {"shock 0": (0.375, 2), "shock 1": (1, 1)}
    assert get_cells(result, "rating_change") == {"unrewarded": (-0.375, 2), "rewarded": (0.75, 1)}


def test_selection_counts_a_pair_once_whatever_its_sides():
    # 1 is the left stimulus. The stimuli chosen are 1, 1, 4, 2, 2.
    frame = build_trials(
        type=[12, 21, 34, 21, 12], choice=[1, 0, 0, 1, 0], reward=1, correct_action=[1, 0, 1, 0, 1]
    )
    result = learnfit.summarise(frame, task="selection", columns={"correct_action": "correct_action"})
    assert get_cells(result, "accuracy_curve", "12", "x") == {1: (1, 1), 2: (1, 1), 3: (0, 1), 4: (0, 1)}
    assert get_cells(result, "stay")["all"] == (2 / 3, 3)
    assert set(result["behaviour"]["condition"]) == {"all", "12", "34"}


def test_simulated_selection_curve_equals_a_count_by_pair():
    result = learnfit.simulate("selection", participants=40)
    trials = result["trials"]
    pairs = np.minimum(trials["type"], trials["type"] % 10 * 10 + trials["type"] // 10)
    tenth_showings = trials[trials.groupby(["participant", pairs]).cumcount() == 9]
    curve = result["behaviour_summary"].query("statistic == 'accuracy_curve' and condition == 'all'")
    expected = (tenth_showings["choice"] == tenth_showings["correct_action"]).mean()
    assert curve.set_index("x")["mean"][10] == pytest.approx(expected)
