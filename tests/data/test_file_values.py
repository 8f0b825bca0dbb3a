"""Specs and results refer to the file's values, also in columns that models see recoded."""

import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit.jobs.fit.cross_validation import build_folds
from learnfit.jobs.recover.fitted_population import select_participants
from learnfit_schemas.fit import CrossValidation
from tests.data.helpers import build_bandit_frame, build_two_step_frame, prepare_trials

BANDIT = build_bandit_frame()
TWO_STEP = build_two_step_frame(4)
SWAPPED = TWO_STEP.assign(state2=np.where(TWO_STEP.participant == "s2", 3 - TWO_STEP.state2, TWO_STEP.state2))
COMBINED = SWAPPED.assign(choice2=2 * (SWAPPED.state2 - 1) + SWAPPED.choice2)
IOWA = BANDIT.assign(choice=[1, 2, 3, 4] * 30, gain=[1, 0.5] * 60, loss=[0, 0, -2.5] * 40)


def recode_column(frame, name, mapping):
    return frame.assign(**{name: frame[name].map(mapping)})


@pytest.mark.parametrize(
    ("frame", "task", "name", "options"),
    [
        (recode_column(BANDIT, "choice", {1: 0, 2: 1}), "bandit", "choice", {}),
        (recode_column(BANDIT, "choice", {1: -1, 2: 1}), "bandit", "choice", {}),
        (recode_column(BANDIT, "choice", {1: "Left", 2: "Right"}), "bandit", "choice", {}),
        (
            recode_column(BANDIT, "choice", {1: "j", 2: "f"}),
            "bandit",
            "choice",
            {"levels": {"choice": ["j", "f"]}},
        ),
        (BANDIT, "bandit", "choice", {"levels": {"choice": [2, 1]}}),
        (recode_column(BANDIT, "reward", {0: -1, 1: 1}), "bandit", "reward", {}),
        (recode_column(BANDIT, "reward", {0: "loss", 1: "win"}), "bandit", "reward", {}),
        (BANDIT.assign(reward=[1, 3, 7] * 40), "bandit", "reward", {"ranges": {"reward": [1, 7]}}),
        (
            BANDIT.assign(choice=[1, 2, 3, 4] * 30, reward=list("bca") * 40),
            "restless",
            "reward",
            {"levels": {"reward": list("bca")}},
        ),
        (BANDIT.assign(forced=["free", "forced"] * 60), "bandit", "forced", {}),
        (BANDIT.assign(pair=["x", "y"] * 60), "bandit", "pair", {}),
        (IOWA, "iowa", "loss", {"multiply": {"gain": 100, "loss": 100}}),
        (SWAPPED.assign(state2=SWAPPED.state2 + 1), "two_step", "state2", {}),
        (TWO_STEP.assign(state2=3 - TWO_STEP.state2), "two_step", "state2", {"transitions": "swapped"}),
        (COMBINED, "two_step", "choice2", {}),
        (COMBINED.drop(columns="state2"), "two_step", "choice2", {}),
    ],
)
def test_columns_and_filters_have_the_values_of_the_file(frame, task, name, options):
    trials = prepare_trials(frame, task, **options)
    assert trials.get_column(name).tolist() == frame[name].tolist()
    value = frame[name].tolist()[0]
    (fold,) = build_folds(trials, CrossValidation(test=f"{name} == {value!r}"))
    assert fold.test.tolist() == (frame[name] == value).tolist()
    expected = pd.concat([frame[frame.participant == participant] for participant in ("s2", "s2", "s1")])
    assert (
        select_participants(trials, np.array([1, 1, 0])).get_column(name).tolist() == expected[name].tolist()
    )


def test_state_derived_from_a_combined_choice_is_the_one_before_relabelling():
    trials = prepare_trials(COMBINED.drop(columns="state2"), "two_step")
    assert trials.get_column("state2").tolist() == SWAPPED.state2.tolist()
    (fold,) = build_folds(trials, CrossValidation(test="state2 == 1"))
    assert fold.test.tolist() == (SWAPPED.state2 == 1).tolist()


def test_parameter_levels_match_a_copy_of_the_column_in_fit_and_recovery():
    frame = SWAPPED.assign(state2=SWAPPED.state2 + 1, planet=SWAPPED.state2 + 1)
    models = [
        {"model": "two_step", "name": by, "parameters": {"beta2": {"by": by}}} for by in ("state2", "planet")
    ]
    fit = learnfit.fit(frame, ["two_step", *models], check=False, starts=2)
    estimates = fit["parameters"].pivot(
        index=["participant", "parameter"], columns="model", values="estimate"
    )
    levels = estimates.query("parameter in ['beta2[2]', 'beta2[3]']")
    assert len(levels) == 8
    np.testing.assert_allclose(levels["state2"], levels["planet"], atol=1e-2)

    recovery = learnfit.recover(
        ["two_step", models[0]], generators=["two_step"], from_fit=fit, participants=3
    )
    recovered = recovery["recovered"].dropna(subset="estimate")
    assert {"beta2[2]", "beta2[3]"} <= set(recovered.parameter)


def test_behaviour_tables_name_conditions_and_options_as_the_file_does():
    frame = BANDIT.assign(choice=BANDIT.choice - 1, reward=2 * BANDIT.reward - 1)
    table = learnfit.summarise(frame, task="bandit", by="reward")["behaviour"]
    shares = table.query("statistic == 'choice_share' and participant == 's1' and condition == '-1'")
    expected = frame.query("participant == 's1' and reward == -1").choice.mean()
    assert dict(zip(shares.level, shares.value, strict=True)) == pytest.approx(
        {"option 0": 1 - expected, "option 1": expected}
    )


def test_levels_of_a_design_table_name_the_parameters_of_simulation_and_fit():
    design = pd.DataFrame(
        {"state1": ["sea", "land"] * 10, "stake": 1, "left_option": [0, 1] * 10, "payoff_1": 2, "payoff_2": 9}
    )
    model = {"model": "two_step_deterministic", "parameters": {"beta": {"by": "state1"}}}
    simulation = learnfit.simulate(
        model,
        design=design,
        participants=2,
        parameters={"beta[sea]": 0.1, "beta[land]": 0.9},
    )
    assert simulation["trials"].state1.tolist() == design.state1.tolist() * 2
    fit = learnfit.fit(simulation, [model], at=simulation, check=False)
    assert set(fit["parameters"].query("parameter == 'beta[sea]'").estimate) == {0.1}
