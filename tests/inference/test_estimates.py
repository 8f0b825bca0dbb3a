import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import softmax

import learnfit
from learnfit import InputError
from tests.inference.helpers import FAST_OPTIONS, get_first_participant, get_warning_codes
from tests.inference.truth import evaluate_posterior_on_grid, integrate_evidence_on_grid
from tests.language.helpers import OBSERVE, UPDATE, bind_to_frame, make_definition


def compute_reference_nll(trials, alpha, beta, scored=None):
    """Return the delta rule's negative log-likelihood, computed without the engine."""
    q = np.full(2, 0.5)
    nll = 0.0
    for i, (choice, reward) in enumerate(zip(trials["choice"] - 1, trials["reward"], strict=True)):
        if scored is None or scored[i]:
            nll += np.logaddexp(0, beta * (q[1 - choice] - q[choice]))
        q[choice] += alpha * (reward - q[choice])
    return nll


@pytest.mark.parametrize("method", ["ml", "map"])
def test_estimates_and_standard_errors_match_a_reference_objective(bandit, method):
    trials = get_first_participant(bandit, "trials")

    def compute_objective(x):
        log_prior = stats.beta.logpdf(x[0], 1.1, 1.1) + stats.gamma.logpdf(x[1], 1.2, scale=5)
        return compute_reference_nll(trials, *x) - (log_prior if method == "map" else 0)

    optimum = optimize.minimize(compute_objective, [0.4, 5], method="Nelder-Mead", options={"xatol": 1e-6}).x
    steps = 1e-3 * np.eye(2)
    hessian = [
        [
            sum(a * b * compute_objective(optimum + a * u + b * v) for a in (1, -1) for b in (1, -1)) / 4e-6
            for u in steps
        ]
        for v in steps
    ]
    result = learnfit.fit(bandit, "bandit", method=method, **FAST_OPTIONS)
    np.testing.assert_allclose(get_first_participant(result)["estimate"], optimum, rtol=1e-3)
    np.testing.assert_allclose(
        get_first_participant(result)["se"], np.sqrt(np.diag(np.linalg.inv(hessian))), rtol=2e-3
    )
    # The criteria never include the prior.
    fit = get_first_participant(result, "fits").iloc[0]
    nll = compute_reference_nll(trials, *optimum)
    assert [fit["nll"], fit["aic"], fit["bic"]] == pytest.approx(
        [nll, 2 * nll + 4, 2 * nll + 2 * np.log(120)], abs=1e-3
    )


def test_evidence_and_intervals_match_numerical_integration(bandit):
    result = learnfit.fit(bandit, "bandit", check=False)
    bound_model = bind_to_frame(bandit["trials"], "bandit")
    errors = result["fits"]["log_evidence"] - integrate_evidence_on_grid(bound_model, 150)
    assert np.abs(errors).max() < 0.1
    assert 0.4 < np.sqrt(np.mean((errors / result["fits"]["evidence_error"]) ** 2)) < 2
    values, log_mass = evaluate_posterior_on_grid(bound_model, 0, 300)
    for column, (_, row) in zip(values.T, get_first_participant(result).iterrows(), strict=True):
        cdf = [softmax(log_mass)[column < row[limit]].sum() for limit in ("lower", "upper")]
        assert cdf == pytest.approx([0.025, 0.975], abs=0.02)


def test_fixed_parameters_keep_their_values_and_are_not_counted(bandit):
    one_fixed = {"model": "bandit", "name": "one_fixed", "parameters": {"beta": {"fixed": 5}}}
    all_fixed = {
        "model": "bandit",
        "name": "all_fixed",
        "parameters": {"beta": {"fixed": 5}, "alpha": {"fixed": 0.3}},
    }
    result = learnfit.fit(bandit, [one_fixed, all_fixed], method="ml")
    trials = get_first_participant(bandit, "trials")
    optimum = optimize.minimize_scalar(
        lambda alpha: compute_reference_nll(trials, alpha, 5), bounds=(0, 1)
    ).fun
    fits = get_first_participant(result, "fits")
    assert fits["nll"].tolist() == pytest.approx([optimum, compute_reference_nll(trials, 0.3, 5)])
    assert fits["n_parameters"].tolist() == [1, 0]
    assert fits["log_evidence"].iloc[1] == -fits["nll"].iloc[1]


def test_supplied_parameters_are_scored_from_a_result_or_a_wide_table(bandit):
    wide_table = (
        bandit["parameters"].pivot(index="participant", columns="parameter", values="value").reset_index()
    )
    expected = compute_reference_nll(
        get_first_participant(bandit, "trials"), *get_first_participant(bandit)["value"]
    )
    for supplied_values in (bandit, wide_table):
        assert get_first_participant(learnfit.fit(bandit, "bandit", at=supplied_values), "fits")[
            "nll"
        ].item() == pytest.approx(expected)
    with pytest.raises(InputError, match="Participant '1': alpha of bandit is not given"):
        learnfit.fit(bandit, "bandit", at=wide_table[wide_table["participant"] != "1"])
    with pytest.raises(InputError, match="beta of bandit is 70"):
        learnfit.fit(bandit, "bandit", at=wide_table.assign(beta=70))


def test_a_redundant_parameter_has_no_standard_error_and_an_unused_one_no_row(bandit):
    parameters = {
        name: {"bounds": [0, 20 if name == "beta" else 1]}
        for name in ("alpha", "beta", "unused", "redundant")
    }
    model = make_definition(f"{OBSERVE.replace('beta', 'beta * redundant')}\n{UPDATE}", parameters=parameters)
    se = get_first_participant(learnfit.fit(bandit, model, method="ml", **FAST_OPTIONS)).set_index(
        "parameter"
    )["se"]
    assert se.isna().to_dict() == {"alpha": False, "beta": True, "redundant": True}


@pytest.mark.parametrize("method", ["ml", "map", "hierarchical"])
def test_degenerate_participants_are_flagged_and_do_not_affect_other_fits(bandit, method):
    trials = bandit["trials"][["participant", "trial", "choice", "reward"]]
    template = trials.query("participant == '1'")
    degenerate = [
        template.assign(participant="absent", choice=np.nan, reward=np.nan),
        template.assign(participant="alternating", choice=[1, 2] * 60, reward=[1, 1, 0, 0] * 30),
        template.assign(participant="constant choice", choice=1),
        template.head(1).assign(participant="one trial"),
    ]
    result = learnfit.fit(pd.concat([trials, *degenerate]), ["bandit", "bandit:qqw"], method=method)
    fits = result["fits"].query("model == 'bandit'").set_index("participant")
    assert fits["nll"].isna().to_dict() == {name: name == "absent" for name in fits.index}
    assert fits.loc["alternating", "at_chance"] and not fits.loc["absent", "converged"]
    assert {"not_fitted", "no_better_than_chance"} <= set(get_warning_codes(result))
    assert result["comparison"]["n_best"].sum() == pytest.approx(15)
    if method != "hierarchical":
        separate_fits = learnfit.fit(trials, "bandit", method=method, **FAST_OPTIONS)["fits"]
        np.testing.assert_allclose(
            fits["nll"][separate_fits["participant"]], separate_fits["nll"], rtol=1e-12
        )


def test_bounds_and_runaway_values_are_flagged(bandit):
    narrow_model = {"model": "bandit", "parameters": {"beta": {"bounds": [0, 0.5]}}}
    result = learnfit.fit(bandit, narrow_model, method="ml", **FAST_OPTIONS)
    beta = result["parameters"].query("parameter == 'beta'")
    assert beta["at_bound"].all() and (beta["estimate"] == 0.5).all() and beta["se"].isna().all()
    assert "many_at_bounds" in get_warning_codes(result)
    diverging_model = {"model": "bandit:qqw", "parameters": {"a": {"fixed": 1}, "b": {"fixed": 1}}}
    result = learnfit.fit(
        bandit, [diverging_model, diverging_model | {"model": "bandit:qqw_clipped"}], **FAST_OPTIONS
    )
    assert result["fits"].groupby("model")["runaway"].any().to_dict() == {
        "bandit:qqw": True,
        "bandit:qqw_clipped": False,
    }
    assert "runaway_values" in get_warning_codes(result)


def test_models_that_score_different_trials_are_not_compared(bandit):
    late_model = make_definition(f"observe(choice, softmax(beta * Q[pair]), scored=t > 10)\n{UPDATE}")
    result = learnfit.fit(bandit, ["bandit", late_model])
    assert result["comparison"][["bic", "pxp"]].isna().all(axis=None)
    assert result.summary["winner"] is None and "different_observations" in get_warning_codes(result)


def test_a_participant_has_parameters_only_for_the_levels_in_their_trials(bandit):
    trials = bandit["trials"]
    drug = np.where((trials["trial"] > 60) & (trials["participant"] != "1"), "on", "off")
    result = learnfit.fit(
        trials.assign(drug=drug), {"model": "bandit", "parameters": {"alpha": {"by": "drug"}}}
    )
    assert get_first_participant(result)["parameter"].tolist() == ["alpha[off]", "beta"]
    assert result["fits"]["n_parameters"].tolist() == [2] + [3] * 11


def test_held_out_trials_update_the_state_and_are_scored_separately(bandit):
    trials = get_first_participant(bandit, "trials")
    is_late = (trials["trial"] > 60).to_numpy()
    optimum = optimize.minimize(
        lambda x: compute_reference_nll(trials, *x, is_late), [0.4, 5], bounds=[(0, 1), (0, 50)], tol=1e-12
    )
    by_range, by_folds, by_column = (
        learnfit.fit(
            bandit["trials"].eval("half = trial > 60"),
            "bandit",
            method="ml",
            cross_validation=scheme,
            **FAST_OPTIONS,
        )
        for scheme in ({"test": "trial <= 60"}, {"folds": 2}, {"by": "half"})
    )
    row = get_first_participant(by_range, "cross_validation").iloc[0]
    assert [row["training_nll"], row["held_out_nll"]] == pytest.approx(
        [optimum.fun, compute_reference_nll(trials, *optimum.x, ~is_late)], abs=0.01
    )
    assert get_first_participant(by_folds, "cross_validation")["held_out_nll"].iloc[0] == row["held_out_nll"]
    assert by_column["comparison"]["held_out_nll"].item() == pytest.approx(
        by_folds["cross_validation"]["held_out_nll"].sum()
    )
    with pytest.raises(InputError, match="both"):
        learnfit.fit(bandit, "bandit", cross_validation={"test": "trial <= 60", "train": "trial > 50"})


def test_latents_are_aligned_with_the_trials(bandit):
    result = learnfit.fit(bandit, ["bandit", "bandit_trace"], latents=True, **FAST_OPTIONS)
    trials = get_first_participant(bandit, "trials")
    latents = get_first_participant(result, "latents").query("model == 'bandit'")
    alpha, beta = get_first_participant(result).query("model == 'bandit'")["estimate"]
    q = np.full(2, 0.5)
    for trial, row in zip(trials.itertuples(), latents.itertuples(), strict=True):
        error = trial.reward - q[trial.choice - 1]
        expected = [trial.trial, *q, softmax(beta * q)[trial.choice - 1], error]
        assert [row.trial, row.Q_1, row.Q_2, row.p_choice, row.prediction_error] == pytest.approx(expected)
        q[trial.choice - 1] += alpha * error
    assert latents["C_1"].isna().all()
    assert -latents["log_likelihood"].sum() == pytest.approx(
        get_first_participant(result, "fits")["nll"].iloc[0]
    )


def test_default_starts_find_the_optimum_of_slow_learning():
    agents = learnfit.simulate("bandit:rw_asym", participants=200, seed=11)
    default_nll, exhaustive_nll = (
        learnfit.fit(agents, "bandit:rw_asym", method="ml", starts=starts, **FAST_OPTIONS)["fits"]["nll"]
        for starts in (16, 256)
    )
    assert (default_nll > exhaustive_nll + 0.01).sum() <= 1
