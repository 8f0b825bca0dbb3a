"""Alternative codings of the standard tasks' data are converted to the task's scales, or rejected."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit.modelling.resolve import resolve_model
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError


@cache
def simulate_trials(model):
    return learnfit.simulate(model, participants=6)["trials"].drop(columns="correct_action", errors="ignore")


def read_values(model, frame, **options):
    return prepare(read_frame(frame), resolve_model(model).task, DataOptions(**options)).values


def scale_columns(**factors):
    """Return a function that multiplies each named column of a frame by its factor."""
    return lambda frame: frame.assign(**{name: frame[name] * factor for name, factor in factors.items()})


def replace_first_row(**cells):
    """Return a function that replaces the first value of each named column of a frame."""
    return lambda frame: frame.assign(**{name: [cell, *frame[name][1:]] for name, cell in cells.items()})


@pytest.mark.parametrize(
    ("model", "recode", "options"),
    [
        ("multiarm_rp", scale_columns(loss=-1), {}),
        ("multiarm_rp", scale_columns(gain=15, loss=-15), {}),
        ("multiarm_rp", scale_columns(gain=10, loss=-5), {"ranges": {"gain": [0, 10], "loss": [-5, 0]}}),
        ("iowa_orl", scale_columns(loss=-1), {}),
        ("iowa_orl", scale_columns(gain=0.01, loss=-0.01), {"multiply": {"gain": 100, "loss": 100}}),
        ("go_no_go", lambda frame: frame.rename(columns={"go": "keyPressed", "participant": "subjID"}), {}),
        ("go_no_go", lambda frame: frame.assign(go=frame["go"].map({0: "NoGo", 1: "Go"})), {}),
        ("go_no_go", scale_columns(outcome=10), {"multiply": {"outcome": 0.1}}),
        (
            "reversal_ewa",
            lambda frame: frame.assign(outcome=50 * frame["reward"] - 25).drop(columns="reward"),
            {},
        ),
        ("selection", lambda frame: frame.assign(reward=2 * frame["reward"] - 1), {}),
        ("restless_kalman", lambda frame: frame.rename(columns={"reward": "outcome"}), {}),
        ("restless_kalman", scale_columns(reward=0.01), {"ranges": {"reward": [0, 1]}}),
    ],
)
def test_alternative_codings_give_the_same_values(model, recode, options):
    expected = simulate_trials(model)
    values = read_values(model, recode(expected), **options)
    assert len(values) >= 2
    for name in values.keys() - {"cue"}:
        np.testing.assert_allclose(values[name], expected[name])


@pytest.mark.parametrize(
    ("model", "recode", "options", "message"),
    [
        ("iowa_orl", scale_columns(gain=0.01, loss=0.01), {}, "gain is typically .*data.multiply: ..gain"),
        ("iowa_orl", scale_columns(gain=100, loss=100), {}, "gain is typically .*data.multiply: ..gain"),
        (
            "iowa_orl",
            scale_columns(gain=0.01, loss=0.01),
            {"multiply": {"gain": 100}},
            "loss is typically",
        ),
        ("iowa_orl", replace_first_row(gain=-99), {}, "gain is -99.*data.missing: ..gain"),
        ("multiarm_rp", scale_columns(gain=10, loss=-5), {}, "data.ranges: ..gain"),
        ("multiarm_rp", scale_columns(), {"multiply": {"gain": 2}}, "no amount in fixed units"),
        ("go_no_go", scale_columns(outcome=10), {}, "expects one of .*data.multiply: ..outcome"),
        ("go_no_go", lambda frame: frame.assign(go=frame["go"] + 1), {}, "data.levels: ..go"),
        ("selection", replace_first_row(type=17), {}, "type is 17"),
        ("selection", lambda frame: frame.assign(choice=frame["choice"] + 1), {}, "data.levels: ..choice"),
        ("restless_kalman", scale_columns(reward=0.01), {}, "data.ranges: ..reward"),
    ],
)
def test_values_on_an_ambiguous_scale_are_rejected(model, recode, options, message):
    with pytest.raises(InputError, match=message):
        read_values(model, recode(simulate_trials(model)), **options)


def test_zero_outcomes_are_not_recoded_when_no_losses_occur():
    gain_trials = simulate_trials("go_no_go").query("cue <= 2")
    assert set(gain_trials["outcome"]) == {0, 1}
    assert list(read_values("go_no_go", gain_trials)["outcome"]) == list(gain_trials["outcome"])


@pytest.mark.parametrize(
    ("model", "name"), [("iowa_orl", "igt"), ("two_step_4", "ts"), ("reversal", "bandit2arm")]
)
def test_original_example_files_and_their_converted_copies_give_the_same_fits(shared, model, name):
    original_nll, converted_nll = (
        learnfit.fit(shared / "data" / path, model, evidence=False)["fits"]["nll"]
        for path in (f"raw/{name}_exampleData.txt", f"hbayesdm_{name}.csv")
    )
    assert list(original_nll) == pytest.approx(list(converted_nll), abs=1e-3)


def test_payoff_columns_of_a_flag_response_are_numbered_from_0():
    design = pd.DataFrame({"cue": [1, 2] * 20, "payoff_0": [0, -1] * 20, "payoff_1": [1, 0] * 20})
    trials = learnfit.simulate("go_no_go", design=design, participants=3)["trials"]
    assert list(trials["outcome"]) == list(trials["go"] + 1 - trials["cue"].astype(int))


def test_a_design_table_accepts_negative_losses():
    design = pd.DataFrame({"gains_1": [1, 0] * 20, "gains_2": 0, "losses_1": 0, "losses_2": [-1, 0] * 20})
    trials = learnfit.simulate("multiarm_rp", design=design, participants=3)["trials"]
    assert list(trials["loss"]) == list((trials["choice"] == 2) & (trials["trial"] % 2 == 1))


def test_index_2_is_rejected_on_a_flag_axis():
    definition = {
        "task": "go_no_go",
        "state": {"Q": {"shape": ["go"]}},
        "trial": "observe(go, bernoulli(logistic(Q[2] - Q[1])))",
    }
    with pytest.raises(InputError, match="runs from 0 to 1"):
        learnfit.simulate({"definition": definition})
