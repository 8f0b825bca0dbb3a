"""Each mechanism against a plain implementation, and what it does to other definitions."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit, softmax

import learnfit
from learnfit import catalogue
from learnfit.language.expressions import evaluate_expression
from learnfit.language.syntax import parse_expression
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import extend_model, resolve_model
from learnfit_schemas.models import ModelOptions
from tests.mechanisms.helpers import bind_to_simulation, compute_log_likelihood

CHOICE_MECHANISMS = ("initial_value", "forgetting", "bias", "trace", "lapse")
CHOICE_VALUES = {
    "alpha": 0.3,
    "beta": 4.0,
    "initial_value": 0.8,
    "forgetting": 0.2,
    "bias": -0.4,
    "trace_weight": 1.1,
    "trace_rate": 0.35,
    "lapse": 0.1,
}
NULL_VALUES = {"initial_value": 0.5, "forgetting": 0, "bias": 0, "trace_weight": 0, "lapse": 0}
OWN_BANDIT = {
    "task": "bandit",
    "parameters": {"alpha": {"bounds": [0, 1]}, "beta": {"bounds": [0, 20]}},
    "state": {"V": {"shape": ["pair", "choice"], "start": 0.5}},
}


def create_bandit_trials():
    rng = np.random.default_rng(0)
    columns = {"pair": rng.integers(1, 3, 60), "choice": rng.integers(1, 3, 60)}
    rewards = np.where(rng.random(60) < 0.1, np.nan, rng.integers(0, 2, 60))
    return pd.DataFrame({"participant": 1, "trial": range(1, 61), **columns, "reward": rewards})


def compute_plain_bandit(trials, p):
    values, traces, total = np.full((2, 2), float(p["initial_value"])), np.zeros((2, 2)), 0.0
    for pair, choice, reward in zip(trials["pair"] - 1, trials["choice"] - 1, trials["reward"], strict=True):
        log_odds = p["beta"] * values[pair] + [0, p["bias"]] + p["trace_weight"] * traces[pair]
        total += np.log((1 - p["lapse"]) * softmax(log_odds)[choice] + p["lapse"] / 2)
        chosen_value = values[pair, choice]
        values += p["forgetting"] * (p["initial_value"] - values)
        if not np.isnan(reward):
            values[pair, choice] = chosen_value + p["alpha"] * (reward - chosen_value)
        traces[pair] += p["trace_rate"] * (np.eye(2)[choice] - traces[pair])
    return total


@pytest.mark.parametrize("names", [*combinations(CHOICE_MECHANISMS, 1), CHOICE_MECHANISMS[::-1]])
def test_choice_mechanisms_match_a_plain_implementation(names):
    trials = create_bandit_trials()
    model = "+".join(["bandit:rw", *names])
    present_names = resolve_model(model).parameters
    values = CHOICE_VALUES | {name: value for name, value in NULL_VALUES.items() if name not in present_names}
    assert compute_log_likelihood(model, trials, values) == pytest.approx(
        compute_plain_bandit(trials, values)
    )


@pytest.mark.parametrize(
    "equations",
    [
        "observe(choice, softmax(beta * V[pair]))\nV[pair, choice] += alpha * (reward - V[pair, choice])",
        "observe(choice, softmax(beta * V[pair]))\nV[pair, choice] += alpha * (reward - V[pair, choice])\n"
        "V[pair] = clip(V[pair], 0, 1)",
        "p = softmax(beta * V[pair])  # né\nobserve(choice, p)\n"
        "V[pair] = V[pair] + onehot(choice) * alpha * (reward - V[pair])",
        "p = logistic(beta * (V[pair, 1] - V[pair, 2]))\nobserve(choice,\n  [p, 1 - p])\n"
        "mask = onehot(choice)\nV[pair] = (1 - alpha * mask) * V[pair] + alpha * mask * reward",
        "observe(choice, softmax(x=beta * V[pair] if t > 0 else 0 * V[pair]))\nif choice == 1:\n"
        "    V[pair, 1] += alpha * (reward - V[pair, 1])\nelse:\n"
        "    V[pair, 2] -= alpha * (V[pair, 2] - reward)",
    ],
)
def test_mechanisms_do_the_same_to_each_spelling_of_a_model(equations):
    trials = create_bandit_trials()
    model = {"definition": OWN_BANDIT | {"trial": equations}, "mechanisms": list(CHOICE_MECHANISMS)}
    expected = compute_plain_bandit(trials, CHOICE_VALUES)
    assert compute_log_likelihood(model, trials, CHOICE_VALUES) == pytest.approx(expected)


def test_rating_mechanisms_match_a_plain_implementation():
    rng = np.random.default_rng(1)
    rewards, ratings = rng.integers(0, 2, 50), rng.uniform(-0.1, 1.1, 50).clip(0, 1)
    trials = pd.DataFrame({"participant": 1, "trial": range(1, 51), "reward": rewards, "rating": ratings})
    p = {"alpha": 0.2, "sigma": 0.1, "initial_value": 0.3, "report_offset": 0.4, "report_slope": 0.6}
    value, expected = 0.3, 0.0
    for reward, rating in zip(rewards, ratings, strict=True):
        value += 0.2 * (reward - value)
        report = stats.norm(expit(0.4 + 0.6 * logit(value)), 0.1)
        density = {0: 0.85 * report.cdf(0), 1: 0.85 * report.sf(1)}.get(
            rating, 0.85 * report.pdf(rating) + 0.15
        )
        expected += np.log(density)
    model = "rating+outliers+report_mapping+initial_value"
    assert compute_log_likelihood(model, trials, p | {"outliers": 0.15}) == pytest.approx(expected)


def test_outliers_are_uniform_and_have_their_share():
    parameters = {"alpha": 0, "sigma": 0.001, "outliers": 0.3}
    ratings = learnfit.simulate("rating+outliers", participants=100, parameters=parameters)["trials"][
        "rating"
    ]
    is_outlier = (ratings - 0.5).abs() > 0.005
    assert is_outlier.mean() == pytest.approx(0.3 * 0.99, abs=0.015)
    assert stats.kstest(ratings[is_outlier], "uniform").pvalue > 0.01
    assert ratings[~is_outlier].std() == pytest.approx(0.001, rel=0.05)


def test_lapses_and_biases_respect_the_options_on_offer():
    definition = {
        "columns": {"closed": {"kind": "option", "levels": 3}, "choice": {"kind": "option", "levels": 3}},
        "parameters": {"weight": {"bounds": [0, 5]}},
        "trial": "observe(choice, softmax(weight * t * [0, 1, 2], 1 - onehot(closed)))",
    }
    trials = pd.DataFrame({"participant": 1, "trial": [1, 2, 3], "closed": [1, 2, 3], "choice": [2, 3, 1]})
    values = {"weight": 0, "bias[2]": 1.0, "bias[3]": -0.5, "lapse": 0.2}
    expected = np.log(0.8 * expit(np.array([1.5, -0.5, -1.0])) + 0.1).sum()
    model = {"definition": definition, "mechanisms": ["lapse", "bias"]}
    assert compute_log_likelihood(model, trials, values) == pytest.approx(expected)


def test_a_trace_follows_items_across_sides():
    item = {"kind": "option", "levels": 3}
    definition = {
        "columns": {"left": item, "right": item, "choice": {"kind": "option", "levels": 2}},
        "roles": {"items": ["left", "right"]},
        "trial": "observe(choice, softmax([0, 0]))",
    }
    columns = {"left": [1, 2, 3], "right": [2, 3, 1], "choice": [1, 2, 2]}
    trials = pd.DataFrame({"participant": 1, "trial": [1, 2, 3], **columns})
    # Items 1 and 3 have each been chosen once before the last trial, on which they meet.
    model = {"definition": definition, "mechanisms": ["trace"]}
    values = {"trace_weight": 2, "trace_rate": 0.5}
    assert compute_log_likelihood(model, trials, values) == pytest.approx(3 * np.log(0.5))
    trials.loc[1, "choice"] = 1
    assert compute_log_likelihood(model, trials, values) == pytest.approx(np.log(0.25 * expit(1)))


def test_a_trace_follows_packed_items():
    trials = pd.DataFrame(
        {"participant": 1, "trial": [1, 2], "type": [12, 31], "choice": [1, 0], "reward": [1, 0]}
    )
    values = {"alpha": 0, "beta": 1, "trace_weight": 2, "trace_rate": 0.5}
    # Item 1 is chosen on the left, and then on the right.
    assert compute_log_likelihood("selection+trace", trials, values) == pytest.approx(np.log(0.5 * expit(1)))


@pytest.mark.parametrize("name", catalogue.list_names("model"))
def test_every_model_is_nested_in_its_extension_whose_gradient_is_exact(name):
    base = bind_to_simulation(name)
    extended = bind_model(extend_model(base.model, base.model.addable_mechanisms), base.trials)
    rng = np.random.default_rng(0)
    values = {
        parameter.name: float(np.clip(rng.uniform(0.2, 0.4), *parameter.bounds))
        for parameter in base.parameters
    }
    null = [values.get(item.name) or get_null_value(item) for item in extended.parameters]
    expected = base.compute_log_likelihood(np.array([[list(values.values())]]))
    assert extended.compute_log_likelihood(np.array([[null]])) == pytest.approx(expected)

    point = np.array(null) + 0.05
    shifts = 1e-6 * np.eye(len(point))
    differences = extended.compute_log_likelihood(np.concatenate([point + shifts, point - shifts])[None])[0]
    gradient = extended.build_likelihood().compute_derivatives(point[None, None])[1][0, 0]
    assert gradient == pytest.approx(np.subtract(*differences.reshape(2, -1)) / 2e-6, rel=1e-4, abs=1e-4)


def get_null_value(parameter):
    return float(evaluate_expression(parse_expression(parameter.nested_at or "0"), {}))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bandit", ()),
        ("bandit_trace", ("trace",)),
        ("bandit_confirmation", ()),
        ("two_step", ()),
        ("two_step_7", ()),
        ("go_no_go", ("lapse",)),
        ("go_no_go_pavlovian", ("bias", "lapse")),
        ("iowa_orl", ("trace",)),
        ("iowa_pvl_decay", ("forgetting",)),
        ("multiarm_decay", ("forgetting", "lapse")),
        ("restless_kalman", ("initial_value", "forgetting")),
        ("reversal_fictitious", ("bias",)),
        ("rl_habit", ("forgetting", "trace", "lapse")),
        ("rlwm", ("forgetting", "lapse")),
        ("rating", ()),
        ("rating_logit", ("initial_value",)),
    ],
)
def test_own_mechanisms_are_recognised_and_not_added_twice(name, expected):
    model = resolve_model(name)
    assert model.mechanisms == expected
    assert resolve_model("+".join([name, *expected])).definition == model.definition


@pytest.mark.parametrize("name", ["bandit", "go_no_go", "two_step", "rating", "rlwm", "multiarm_delta"])
def test_added_mechanisms_are_recognised_in_the_resulting_text(name):
    extended = extend_model(resolve_model(name), resolve_model(name).addable_mechanisms)
    assert resolve_model(ModelOptions(definition=extended.definition)).addable_mechanisms == ()


@pytest.mark.parametrize(
    ("equations", "expected"),
    [
        ("observe(choice, softmax([alpha, beta] * V[pair]))", ()),
        ("observe(choice, softmax(logistic(alpha + beta * t) * V[pair]))", ()),
        ("observe(choice, softmax(beta * V[pair]))\nV = min(V, alpha)", ()),
        ("observe(choice, softmax(beta * V[pair] + alpha * [0, 1]))", ("bias",)),
        ("p = logistic(beta * (V[pair, 2] - V[pair, 1] + alpha))\nobserve(choice, [1 - p, p])", ("bias",)),
        ("p = alpha / 2 + (1 - alpha) * logistic(V[pair, 2])\nobserve(choice, [1 - p, p])", ("lapse",)),
    ],
)
def test_mechanisms_are_recognised_in_own_equations(equations, expected):
    trial = equations + "\nV[pair, choice] += alpha * (reward - V[pair, choice])"
    assert resolve_model(ModelOptions(definition=OWN_BANDIT | {"trial": trial})).mechanisms == expected


def test_a_bias_goes_inside_a_softmax_that_has_a_name():
    trials, values = create_bandit_trials(), CHOICE_VALUES | NULL_VALUES | {"bias": 0.7, "lapse": 0.2}
    trial = (
        "p = softmax(beta * V[pair])\nobserve(choice, 0.8 * p + 0.1)\n"
        "V[pair, choice] += alpha * (reward - V[pair, choice])"
    )
    model = {"definition": OWN_BANDIT | {"trial": trial}, "mechanisms": ["bias"]}
    assert compute_log_likelihood(model, trials, values) == pytest.approx(
        compute_plain_bandit(trials, values)
    )


def test_no_outlier_falls_outside_the_range():
    definition = {"task": "rating", "trial": "observe(rating, (normal(0.5, 0.2)),)"}
    ratings = np.random.default_rng(0).normal(0.5, 0.25, 301)
    assert ratings.max() > 1
    trials = pd.DataFrame(
        {"participant": 1, "trial": range(1, 302), "reward": np.arange(301) % 2, "rating": ratings}
    )
    expected = np.log(0.7 * stats.norm(0.5, 0.2).pdf(ratings) + 0.3 * stats.uniform.pdf(ratings)).sum()
    model = {"definition": definition, "mechanisms": ["outliers"]}
    assert compute_log_likelihood(model, trials, {"outliers": 0.3}) == pytest.approx(expected)


def test_a_name_in_use_gets_a_prefix():
    assert {"forgetting", "added_forgetting"} <= resolve_model("iowa_orl+forgetting").parameters.keys()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("bandit+forgeting", "forgetting"),
        ("rating+trace", "needs a choice.*suit it: initial_value"),
        ("bandit+outliers", "needs a rating"),
        ("bandit+trace:qqw", "Rules come before mechanisms"),
        ({"model": "bandit+bias", "parameters": {"bias": {"by": "pair"}}}, "for each option"),
    ],
)
def test_an_invalid_request_is_explained(model, message):
    with pytest.raises(learnfit.InputError, match=message):
        learnfit.simulate(model)
