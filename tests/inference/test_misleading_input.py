"""Plausible input that must be handled or rejected, because it could silently give a wrong result."""

import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit import InputError
from tests.inference.helpers import FAST_OPTIONS, get_first_participant, get_warning_codes
from tests.language.helpers import (
    OBSERVE,
    UPDATE,
    bind_to_frame,
    make_definition,
    make_parameter_values,
    make_participant,
)


def make_bandit_variant(**parameters):
    return {"model": "bandit", "name": "variant", "parameters": parameters}


def test_censored_and_uncensored_models_are_compared_only_away_from_the_limits():
    agents = learnfit.simulate("rating", participants=10, seed=1)
    models = ["rating", "rating_logit"]
    with pytest.raises(InputError, match="censors rating at 0 and 1"):
        learnfit.fit(agents, models)
    with pytest.raises(InputError, match="censors rating at 0 and 1"):
        learnfit.recover(models)
    assert (
        learnfit.fit(agents, models, missing={"rating": [0, 1]}, **FAST_OPTIONS).summary[
            "participants_compared"
        ]
        == 10
    )


def test_evidence_for_a_modulation_does_not_depend_on_the_columns_units(bandit):
    model = make_bandit_variant(beta={"modulated_by": "time"})
    trials = bandit["trials"]
    seconds, milliseconds = (
        learnfit.fit(trials.assign(time=trials["trial"] * unit), model, check=False) for unit in (0.01, 10)
    )
    np.testing.assert_allclose(
        seconds["fits"]["log_evidence"], milliseconds["fits"]["log_evidence"], atol=0.01
    )
    assert get_first_participant(seconds)["estimate"].iloc[-1] == pytest.approx(
        1000 * get_first_participant(milliseconds)["estimate"].iloc[-1], rel=0.01
    )


@pytest.mark.parametrize("settings", [{"by": "choice"}, {"by": "Reward"}, {"modulated_by": "reward"}])
def test_a_parameter_cannot_depend_on_the_response_that_it_predicts(bandit, settings):
    with pytest.raises(InputError, match="not known until choice has been observed"):
        learnfit.fit(bandit, make_bandit_variant(beta=settings))
    result = learnfit.fit(bandit, make_bandit_variant(alpha=settings), evidence=False)
    assert "was not checked" in result.summary["verdict"]


def test_an_update_still_runs_when_one_of_its_parameters_is_omitted(bandit):
    parameters = {
        "alpha": {"bounds": [0, 1]},
        "beta": {"bounds": [0, 50]},
        "extra": {"bounds": [0, 1], "only_with": "forced"},
    }
    model = make_definition(
        f"{OBSERVE}\n{UPDATE.replace('alpha', '(alpha + extra * forced)')}", parameters=parameters
    )
    fits = learnfit.fit(bandit, ["bandit", model], method="ml", **FAST_OPTIONS)["comparison"]
    assert fits["bic"][0] == pytest.approx(fits["bic"][1])


def test_a_parameter_without_effect_gives_a_warning(bandit):
    result = learnfit.fit(
        bandit,
        make_definition(f"{OBSERVE}\n{UPDATE.replace('reward', 'reward - forgone_reward')}"),
        **FAST_OPTIONS,
    )
    (warning,) = [warning for warning in result.warnings if warning.code == "parameter_without_effect"]
    assert warning.message.startswith("In model, no prediction depends on alpha.")
    assert "parameter_without_effect" not in get_warning_codes(
        learnfit.fit(bandit, "bandit_trace", **FAST_OPTIONS)
    )


def test_a_choice_parameter_is_not_counted_for_forced_trials(bandit):
    trials = bandit["trials"].eval("forced = trial % 3 == 0")
    counts = [
        get_first_participant(
            learnfit.fit(trials, make_bandit_variant(**{name: {"by": "forced"}}), **FAST_OPTIONS), "fits"
        )["n_parameters"].item()
        for name in ("beta", "alpha")
    ]
    assert counts == [2, 3]


def test_holding_out_every_trial_of_a_level_is_rejected(bandit):
    trials = bandit["trials"].eval("drug = trial > 60")
    model = make_bandit_variant(beta={"by": "drug"})
    with pytest.raises(InputError, match="cannot be learned"):
        learnfit.fit(trials, model, cross_validation={"folds": 2})


def test_participants_without_training_or_test_trials_are_left_out_of_the_held_out_total(bandit):
    trials = bandit["trials"].query(
        "not (participant == '1' and trial <= 60 or participant == '2' and trial > 60)"
    )
    result = learnfit.fit(trials, "bandit", cross_validation={"test": "trial > 60"}, **FAST_OPTIONS)
    held_out_nll = result["fits"]["held_out_nll"]
    assert held_out_nll.isna().tolist() == [True] * 2 + [
        False
    ] * 10 and "not_cross_validated" in get_warning_codes(result)
    assert result["comparison"]["held_out_nll"].item() == pytest.approx(held_out_nll.sum())


def test_a_negative_base_has_integer_powers_only():
    bound_model = bind_to_frame(
        make_participant(choice=[1, 2, 1], reward=[0, 1, 1]),
        make_definition(f"y = (-2) ** (t * beta)\n{OBSERVE}"),
    )
    np.testing.assert_allclose(
        bound_model.compute_latents(make_parameter_values(bound_model, alpha=0, beta=1))["y"], [-2, 4, -8]
    )
    np.testing.assert_allclose(
        bound_model.compute_latents(make_parameter_values(bound_model, alpha=0, beta=0.5))["y"],
        [np.nan, -2, np.nan],
    )


def test_simulating_an_agent_with_nan_values_is_rejected():
    with pytest.raises(InputError, match="gives no number"):
        learnfit.simulate(make_definition(f"{OBSERVE}\nQ[pair, choice] = log(-alpha)"), participants=2)


def test_blocks_of_different_sessions_are_aggregated_separately():
    frame = make_participant(
        session=[1, 1, 2, 2],
        block=[1, 2, 1, 2],
        choice=[1, 2, 1, 2],
        reward=[0, 1, 1, 0],
        rt=[1.1, 1.2, 2.1, 2.2],
    )
    bound_model = bind_to_frame(
        frame, make_bandit_variant(beta={"modulated_by": {"column": "rt", "over": "block"}}), reset=[]
    )
    np.testing.assert_allclose(*bound_model.covariates.values(), [-0.55, -0.45, 0.45, 0.55])


def test_chance_level_counts_only_the_available_options():
    columns = {"choice": {"kind": "option", "levels": 3}, "unavailable": {"kind": "option", "levels": 3}}
    model = make_definition(
        "observe(choice, softmax(beta * Q[pair], 1 - onehot(unavailable)))", columns=columns
    )
    bound_model = bind_to_frame(
        make_participant(choice=[1, 3, 2], unavailable=[3, 1, 1], reward=[0, 1, 1]),
        model,
        levels={"unavailable": [1, 2, 3]},
    )
    assert bound_model.compute_diagnostics(make_parameter_values(bound_model, alpha=0, beta=1))[
        "chance"
    ] == pytest.approx(3 * np.log(0.5))


def test_a_participant_without_the_modulator_is_not_fitted_or_rescored(bandit):
    trials = bandit["trials"].assign(
        time=lambda frame: (frame["trial"] / 100).where(frame["participant"] != "1")
    )
    model = make_bandit_variant(alpha={"modulated_by": "time"})
    fitted = learnfit.fit(trials, model, evidence=False)
    assert fitted["fits"]["nll"].isna().tolist() == [True] + [
        False
    ] * 11 and "not_fitted" in get_warning_codes(fitted)
    pd.testing.assert_series_equal(
        learnfit.fit(trials, model, at=fitted, check=False)["fits"]["nll"], fitted["fits"]["nll"]
    )
    with pytest.raises(InputError, match="has no rows for"):
        learnfit.fit(trials, "bandit", at=fitted)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (
            make_bandit_variant(beta={"fixed": 5}) | {"family": {"by": "side", "parameters": ["beta"]}},
            {},
            "free parameter 'beta'",
        ),
        (make_bandit_variant(beta={"by": "side"}), {}, "differ only in letter case"),
        (
            make_definition(priors={"custom": {"alhpa": "beta(2, 2)"}}) | {"priors": "custom"},
            {},
            "Did you mean 'alpha'",
        ),
        (
            make_definition(parameters={"beta": {"bounds": [0, 1], "only_with": "force"}}),
            {},
            "Did you mean 'forced'",
        ),
        (
            {"model": "bandit", "rule": {"update": "r - Q", "parameters": {"r": {"bounds": [0, 1]}}}},
            {},
            "another name",
        ),
        ("bandit", {"compare": {"between": "participant"}}, "12 groups"),
        ("bandit", {"method": "hierarchical", "group": {"covariates": ["score"]}}, "score is infinite"),
        ("bandit", {"at": {"path": "fits.csv", "where": "trial > 3"}}, "only `columns`"),
        (None, {}, "models.0"),
    ],
)
def test_options_that_would_be_ignored_or_misinterpreted_are_rejected(bandit, model, options, message):
    trials = bandit["trials"].assign(side=["a", "A"] * 720, score=np.repeat([np.inf, *range(11)], 120))
    with pytest.raises(InputError, match=message):
        learnfit.fit(trials, model, **options)
