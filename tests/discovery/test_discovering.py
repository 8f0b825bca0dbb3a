"""Whole discover and equation-recovery jobs, on data whose generating rule is known."""

import json

import numpy as np
import pandas as pd
import pytest

import learnfit
from benchmarks.common import bind_to_frame
from learnfit.discovery import sindy
from learnfit.discovery.base_model import build_base_model_template
from learnfit.discovery.preparation import build_search
from learnfit.discovery.rating_regression import RatingRegression
from learnfit.discovery.terms import parse_terms
from learnfit_schemas.discover import DiscoveryOptions

TERMS = ["1", "Q", "r", "Q**2", "r*Q"]


def simulate_ratings(rule, parameters, participant_count=40, **task_settings):
    task = {"name": "rating", "trials": 60, **task_settings}
    return learnfit.simulate(
        f"rating:{rule}", task=task, parameters=parameters, participants=participant_count, seed=7
    )


@pytest.fixture(scope="module")
def delta_learners():
    return simulate_ratings("rw", {"alpha": "normal(0.18, 0.04)"}, report_noise=0.15, attention_checks=3)


@pytest.fixture(scope="module")
def discovery(delta_learners):
    return learnfit.discover(delta_learners, terms=TERMS, folds=2)


def test_latent_method_selects_the_delta_rule_for_noisy_delta_learners(discovery, delta_learners):
    rates = delta_learners["parameters"].query("parameter == 'alpha'")["value"]
    terms = discovery["terms"].set_index("term")
    assert terms.index.tolist() == ["Q", "r"]
    assert terms.loc["r", "coefficient"] == -terms.loc["Q", "coefficient"]
    assert terms.loc["r", "lower"] < rates.mean() < terms.loc["r", "upper"]
    assert terms.loc["r", "sd"] == pytest.approx(rates.std(), abs=0.015)
    assert discovery.summary["equation"] == f"{terms.loc['r', 'coefficient']:.3g} * (r - Q)"
    assert discovery.summary["same_as"] == "rw"
    assert discovery["stability"].set_index("term")["stability"].round(1).tolist() == [0, 1, 1, 0, 0]
    assert discovery["candidates"]["selected"].tolist().index(True) == 0
    differences = discovery["held_out"].set_index("rule")["difference"]
    assert abs(differences["rw"]) < 5 < 30 < differences["qqw"]
    assert json.loads(json.dumps(discovery.summary, allow_nan=False))["rule"]["update"] == "alpha * (r - Q)"
    assert "r_squared" not in discovery.summary


def test_discovered_rule_keeps_its_estimates_in_other_jobs(discovery, delta_learners):
    model = {"model": "rating", "name": "discovered", "rule": {"job": discovery}}
    simulated = learnfit.simulate(model, participants=300)
    rates = simulated["parameters"].query("parameter == 'alpha'")["value"]
    group_rate = discovery["group"].iloc[0]
    assert (rates.mean(), rates.std()) == pytest.approx((group_rate["estimate"], group_rate["sd"]), abs=0.008)
    fit_result = learnfit.fit(delta_learners, [model, "rating:rw"], evidence=False, check=False)
    assert np.ptp(fit_result["comparison"]["nll"]) < 1e-3
    recover_spec = {"kind": "recover", "models": [model | {"model": "two_step"}], "participants": 5}
    assert learnfit.estimate(recover_spec).fits == 5


def test_null_check_flags_the_spurious_quadratic_term_of_sindy(delta_learners):
    result = learnfit.discover(
        delta_learners,
        method="sindy",
        terms=["Q", "r", "Q**2"],
        resamples=10,
        folds=2,
        sindy={"preset": "paper_ratings", "null_runs": 10},
    )
    terms = result["terms"].set_index("term")
    assert terms.index.tolist() == ["r", "Q**2"]
    assert terms.loc["Q**2", "null_share"] > 0.5
    assert "Q**2 is no evidence against the delta rule" in result.summary["verdict"]


@pytest.mark.parametrize(
    "options",
    [
        {"optimiser": "stlsq", "rows": "adjacent", "ridge": 0},
        {"rows": "adjacent", "ridge": 1e-9, "stop": "r_squared", "r_squared": 0.99999, "ensemble": True},
    ],
)
def test_sindy_is_exact_without_noise(options):
    data = simulate_ratings("qqw", {"a": 0.2, "b": 0.4}, participant_count=8, report_noise=0)
    result = learnfit.discover(
        data,
        method="sindy",
        terms=["Q", "r", "Q**2"],
        resamples=10,
        folds=2,
        sindy=options | {"null_runs": 10},
    )
    assert result.summary["equation"] == "0.2 * r - 0.4 * Q**2"
    assert result.summary["rule"]["update"] == "a * r - b * Q**2"
    assert result.summary["r_squared"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("study", "last", "expected"),
    [(1, None, [0.1128, -0.2480]), (2, None, [0.1117, -0.1879]), (1, 50, [0.1065, -0.2322])],
)
def test_paper_preset_reproduces_the_published_coefficients(shared, study, last, expected):
    options = DiscoveryOptions(method="sindy", sindy={"preset": "paper_ratings", "last": last})
    template = build_base_model_template("rating", add_choice_trace=True)
    trials = bind_to_frame(pd.read_csv(shared / "data" / f"lafollette2025_study{study}.csv"), "rating").trials
    library = build_search(options, template, parse_terms(options, template), trials, seed=0).library
    regression = RatingRegression.from_trials(trials, library, options.sindy)
    coefficients = sindy.fit_coefficients(regression, options.sindy, resample_count=0, rng=None)
    selected = {term.text: value for term, value in zip(library.terms, coefficients, strict=True) if value}
    assert selected == pytest.approx(dict(zip(["r", "Q**2"], expected, strict=True)), abs=0.001)


@pytest.mark.parametrize("noise", [{"report_noise": 0}, {"report_noise": 0, "state_noise": 0.05}])
def test_equation_recovery_finds_each_form(noise):
    result = learnfit.recover(
        ["rating:rw_asym", "rating:qqw"],
        task={"name": "rating", "trials": 60, **noise},
        participants=20,
        parameters={"alpha_pos": "uniform(0.6, 0.8)", "alpha_neg": 0.3, "a": 0.2, "b": 0.4},
        alike=True,
        discover={"terms": TERMS[1:]},
    )
    assert result["equation_runs"]["terms"].tolist() == ["Q, r, r*Q", "r, Q**2"]
    assert result["equation_recovery"]["exact"].tolist() == [1, 1]


def test_rule_that_the_terms_cannot_express_is_never_recovered_exactly():
    options = {"method": "sindy", "terms": ["Q", "r"]}
    result = learnfit.recover(
        "rating:qqw", participants=5, sweep={"trials": [20, 30]}, repeats=2, discover=options
    )
    assert result["equation_recovery"][["trials", "exact", "n"]].to_numpy().tolist() == [
        [20, 0, 2],
        [30, 0, 2],
    ]
    assert [warning.code for warning in result.warnings] == ["rule_outside_terms"]


def test_terms_can_read_columns_and_contain_free_parameters():
    rng = np.random.default_rng(3)
    reward = rng.integers(2, size=(12, 50))
    gap = rng.uniform(0, 6, (12, 50))
    value = np.full(12, 0.5)
    ratings = np.empty((12, 50))
    for t in range(50):
        value = value + 0.6 * np.exp(-gap[:, t] / 3) * (reward[:, t] - value)
        ratings[:, t] = value
    noisy_ratings = np.clip(ratings + rng.normal(0, 0.02, ratings.shape), 0, 1)
    columns = {"reward": reward.ravel(), "gap": gap.ravel(), "rating": noisy_ratings.ravel()}
    frame = pd.DataFrame({"participant": np.repeat(np.arange(12), 50), **columns})
    terms = ["r - Q", "(r - Q) * exp(-gap / k)"]
    result = learnfit.discover(frame, terms=terms, term_parameters={"k": {"bounds": [0.1, 20]}}, folds=2)
    assert result.summary["terms"] == terms[1:]
    assert result["group"]["estimate"][:2].tolist() == pytest.approx([0.6, 3], rel=0.05)
    with pytest.raises(learnfit.InputError, match="gap"):
        learnfit.fit(frame.drop(columns="gap"), {"model": "rating", "rule": {"job": result}})


@pytest.mark.parametrize(
    ("model", "parameters", "terms"),
    [
        ("bandit_trace:rw", {"alpha": "beta(6, 14)", "phi": 2, "tau": 0.3}, ["Q", "r"]),
        ("bandit:rw_asym", {"alpha_pos": "beta(12, 12)", "alpha_neg": "beta(3, 27)"}, ["Q", "r", "r*Q"]),
    ],
)
def test_discovery_from_choices_distinguishes_asymmetry_from_perseveration(model, parameters, terms):
    task = {"name": "bandit", "trials": 200, "drift": 0.1}
    agents = learnfit.simulate(model, task=task, participants=60, parameters=parameters | {"beta": 5}, seed=7)
    result = learnfit.discover(agents, "bandit", terms=["1", "Q", "r", "r*Q"], folds=2)
    assert (result.summary["model"], result.summary["terms"]) == ("bandit_trace", terms)
    assert list(result.summary["terms_left_out"]) == ["1"]


def test_custom_model_that_prefixes_rule_parameters_can_be_searched(delta_learners):
    definition = {
        "task": "rating",
        "rules": {"learn": {"prefix": "own_"}},
        "parameters": {"noise": {"bounds": [0.01, 1]}},
        "state": {"V": {"start": 0.5}},
        "trial": "V += learn(V, reward)\nobserve(rating, censored_normal(V, noise, 0, 1))",
    }
    result = learnfit.discover(delta_learners, {"definition": definition}, terms=TERMS[1:4], folds=2)
    assert result.summary["same_as"] == "rw"


def test_paper_rows_warn_when_a_filter_removes_the_first_trials(delta_learners):
    sindy_options = {"preset": "paper_ratings", "null_runs": 10}
    options = {"terms": ["Q", "r"], "resamples": 10, "folds": 2, "sindy": sindy_options}
    result = learnfit.discover(delta_learners, method="sindy", where="trial > 30", **options)
    assert [warning.code for warning in result.warnings] == ["first_trials_cut"]


def test_sindy_rejects_constant_ratings():
    trials = learnfit.simulate("rating", participants=6)["trials"].assign(rating=0.5)
    with pytest.raises(learnfit.InputError, match="No term was selected"):
        learnfit.discover(trials, terms=["Q", "r"], method="sindy", sindy={"criterion": "coefficient_value"})
