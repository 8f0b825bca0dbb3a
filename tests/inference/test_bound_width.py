"""Estimates, standard errors and intervals do not depend on the width of an inactive bound."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import learnfit
from learnfit import catalogue
from learnfit.inference.search_range import compute_search_range
from learnfit.modelling.resolve import resolve_model
from tests.inference.helpers import FAST_OPTIONS
from tests.language.helpers import make_definition

PARTICIPANT_COUNT, TRIAL_COUNT = 10, 200
WIDTH_FACTORS = (100, 10_000)
PROBIT = "observe(y, bernoulli(normal_cdf(w * x)))"


def make_trials(**columns):
    """Return a frame of `columns`, each of which has shape [participants, trials]."""
    participants = np.repeat(np.arange(PARTICIPANT_COUNT), TRIAL_COUNT)
    return pd.DataFrame({"participant": participants} | {name: np.ravel(x) for name, x in columns.items()})


def make_regression(trial, response_kind, **parameters):
    columns = {"x": {"kind": "number"}, "y": {"kind": response_kind}}
    return {"definition": {"columns": columns, "parameters": parameters, "trial": trial}}


def simulate_probit():
    rng = np.random.default_rng(3)
    x = rng.normal(0, 3, (PARTICIPANT_COUNT, TRIAL_COUNT))
    return x, (rng.random(x.shape) < special.ndtr(0.5 * x)).astype(int)


def solve_probit(x, y):
    """Return one participant's maximum likelihood weight and its standard error."""
    signed_x = x * (2 * y - 1)

    def compute_mills_ratios(w):
        return np.exp(stats.norm.logpdf(w * signed_x) - special.log_ndtr(w * signed_x))

    weight = optimize.brentq(lambda w: signed_x @ compute_mills_ratios(w), 0, 3)
    ratios = compute_mills_ratios(weight)
    return weight, (x**2 @ (ratios * (ratios + weight * signed_x))) ** -0.5


def assert_same_parameters(actual, expected):
    """Compare two tables `parameters`, in units of the standard errors of `expected`."""
    assert not actual["at_bound"].any()
    for column, tolerance in {"estimate": 0.005, "se": 0.005, "lower": 0.5, "upper": 0.5}.items():
        errors = ((actual[column] - expected[column]) / expected["se"]).to_numpy()
        np.testing.assert_allclose(errors, 0, atol=tolerance, err_msg=column)


@pytest.mark.parametrize("method", ["ml", "map"])
@pytest.mark.parametrize(
    ("parameter", "unit"),
    [
        ({"bounds": [-10, 10]}, 1),
        ({"bounds": [-1000, 1000]}, 1),
        ({"bounds": [-1e7, 1e7]}, 1),
        ({"bounds": [0, 1e5]}, 1),
        ({"bounds": [-1, 1e5]}, 1),
        ({"bounds": [-1e5, 1e5], "prior": "normal(0, 1000)"}, 1),
        ({"bounds": [-1000, 1000], "prior": "uniform(-1000, 1000)"}, 1),
        ({"bounds": [-1000, 1000]}, 1e4),
        ({"bounds": [0, 1000]}, 1e4),
        ({"bounds": [-1e7, 1e7]}, 1e-4),
    ],
)
def test_a_probit_weight_is_the_root_of_its_score(method, parameter, unit):
    x, y = simulate_probit()
    weights, standard_errors = np.array([solve_probit(*pair) for pair in zip(x, y, strict=True)]).T / unit
    model = make_regression(PROBIT, "flag", w=parameter)
    table = learnfit.fit(make_trials(x=x * unit, y=y), model, method=method, check=False)["parameters"]
    np.testing.assert_allclose(table["estimate"], weights, rtol=1e-3)
    np.testing.assert_allclose(table["se"], standard_errors, rtol=5e-3)
    assert not table["at_bound"].any()
    # With 200 trials the posterior is close to normal.
    np.testing.assert_allclose((table["upper"] - table["lower"]) / standard_errors, 2 * 1.96, rtol=0.2)


@pytest.mark.parametrize("width_factor", [1, *WIDTH_FACTORS])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e3])
def test_a_linear_regression_matches_least_squares(unit, width_factor):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(PARTICIPANT_COUNT, TRIAL_COUNT))
    y = unit * (6 - 0.5 * x + rng.normal(size=x.shape))
    limit = 10 * unit * width_factor
    model = make_regression(
        "observe(y, normal(intercept + slope * x, sigma))",
        "number",
        intercept={"bounds": [0, limit]},
        slope={"bounds": [-limit, limit]},
        sigma={"bounds": [0, limit]},
    )
    table = learnfit.fit(make_trials(x=x, y=y), model, **FAST_OPTIONS)["parameters"]
    expected = []
    for predictors, responses in zip(x, y, strict=True):
        slope, intercept = np.polyfit(predictors, responses, 1)
        expected += [intercept, slope, np.std(responses - intercept - slope * predictors)]
    np.testing.assert_allclose(table["estimate"], expected, rtol=1e-3)
    sigma = table.query("parameter == 'sigma'")
    np.testing.assert_allclose(sigma["se"], sigma["estimate"] / np.sqrt(2 * TRIAL_COUNT), rtol=1e-3)


@pytest.mark.parametrize("method", ["ml", "map"])
@pytest.mark.parametrize("has_priors", [True, False])
def test_a_learning_model_has_the_same_fit_at_every_width(method, has_priors):
    agents = learnfit.simulate(
        "bandit",
        task={"name": "bandit", "trials": 400, "drift": 0.1},
        participants=6,
        parameters={"alpha": "uniform(0.3, 0.5)", "beta": "uniform(3, 6)"},
        seed=2,
    )

    def fit_parameters(width_factor):
        parameters = {
            "alpha": {"bounds": [0, 1]},
            "beta": {"bounds": [0, 30 * width_factor]},
            "side": {"bounds": [-10 * width_factor, 10 * width_factor]},
        }
        if has_priors:
            parameters["beta"]["prior"] = "gamma(shape=1.2, scale=5)"
            parameters["side"]["prior"] = "normal(0, 2)"
        trial = (
            "observe(choice, softmax(beta * Q[pair] + [side, 0]))\n"
            "Q[pair, choice] += alpha * (reward - Q[pair, choice])"
        )
        model = make_definition(trial, parameters=parameters)
        return learnfit.fit(agents, model, method=method, check=False)["parameters"]

    expected = fit_parameters(1)
    for width_factor in WIDTH_FACTORS:
        assert_same_parameters(fit_parameters(width_factor), expected)


def test_widening_the_bounds_of_a_modulations_weight_keeps_its_rescaled_prior(bandit):
    trials = bandit["trials"].assign(milliseconds=bandit["trials"]["trial"] * 10)

    def fit_estimates(**overrides):
        model = {"model": "bandit", "parameters": {"beta": {"modulated_by": "milliseconds"}, **overrides}}
        return learnfit.fit(trials, model, **FAST_OPTIONS)["parameters"]

    assert_same_parameters(fit_estimates(omega={"bounds": [-100, 100]}), fit_estimates())


def test_an_estimate_on_a_distant_bound_is_flagged():
    x, y = simulate_probit()
    model = make_regression(PROBIT, "flag", w={"bounds": [-1000, 1000]})
    table = learnfit.fit(make_trials(x=x * 1e-4, y=y), model, **FAST_OPTIONS)["parameters"]
    np.testing.assert_allclose(table["estimate"], 1000)
    assert table["at_bound"].all()
    assert table["se"].isna().all()


def test_a_catalogue_parameter_is_searched_over_its_default_bounds():
    for name in catalogue.list_names("model"):
        for parameter in resolve_model(name).parameters.values():
            assert compute_search_range(parameter)[:2] == parameter.bounds, (name, parameter.name)
