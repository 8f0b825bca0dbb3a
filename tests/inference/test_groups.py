import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit, logsumexp

import learnfit
from learnfit import InputError
from tests.language.helpers import bind_to_frame

TASK = {"name": "bandit", "trials": 200, "drift": 0.1}
HIERARCHICAL_OPTIONS = {"method": "hierarchical", "check": False}
FIXED_BETA_MODEL = {"model": "bandit", "parameters": {"beta": {"fixed": 6}}}


def simulate_trials(z, seed, **columns):
    """Return the trials of agents with the learning rates expit(`z`), plus `columns` of their attributes."""
    parameters = {"alpha": expit(z), "beta": 6}
    trials = learnfit.simulate("bandit", task=TASK, parameters=parameters, seed=seed)["trials"]
    return trials.assign(
        **{name: np.repeat(values, 200) if np.ndim(values) else values for name, values in columns.items()}
    )


def get_group_row(result, name):
    return result["group"].set_index("term").loc[name]


def test_the_group_maximises_the_marginal_likelihood_found_by_quadrature():
    trials = simulate_trials(np.random.default_rng(1).normal(-1, 0.8, 60), seed=1)
    grid = np.linspace(-7, 7, 700)
    points = np.tile(np.column_stack([expit(grid), np.full(700, 6)]), (60, 1, 1))
    log_likelihoods = bind_to_frame(trials, "bandit").compute_log_likelihood(points)

    def compute_log_marginal(x):
        return logsumexp(
            log_likelihoods + stats.norm.logpdf(grid, x[0], np.exp(x[1])), axis=1
        ).sum() + 60 * np.log(grid[1] - grid[0])

    optimum = optimize.minimize(lambda x: -compute_log_marginal(x), [0, 0])
    result = learnfit.fit(trials, FIXED_BETA_MODEL, **HIERARCHICAL_OPTIONS)
    median = logit(get_group_row(result, "median")[["lower", "estimate", "upper"]].astype(float))
    steps = 0.01 * np.eye(2)
    hessian = [
        [
            -sum(a * b * compute_log_marginal(optimum.x + a * u + b * v) for a in (1, -1) for b in (1, -1))
            / 4e-4
            for u in steps
        ]
        for v in steps
    ]
    margin = 2 * np.sqrt(np.linalg.inv(hessian)[0, 0])
    assert median.tolist() == pytest.approx(
        [optimum.x[0] - margin, optimum.x[0], optimum.x[0] + margin], abs=0.03
    )
    population = expit(stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000), optimum.x[0], np.exp(optimum.x[1])))
    assert get_group_row(result, "mean")["estimate"] == pytest.approx(population.mean(), abs=0.005)
    assert get_group_row(result, "sd")["estimate"] == pytest.approx(population.std(), abs=0.005)
    assert result["comparison"]["ibic"].item() == pytest.approx(2 * optimum.fun + 2 * np.log(12000), abs=1.5)


def test_numeric_and_categorical_effects_are_on_the_parameter_scale():
    rng = np.random.default_rng(2)
    age, diagnosis = rng.uniform(20, 60, 120), np.tile(["control", "patient", "relative"], 40)
    z = -0.5 + 0.03 * (age - 40) - 1.0 * (diagnosis == "patient") + rng.normal(0, 0.3, 120)
    group = {"covariates": ["age", {"column": "diagnosis", "reference": "relative"}]}
    result = learnfit.fit(
        simulate_trials(z, 2, age=age, diagnosis=diagnosis),
        FIXED_BETA_MODEL,
        group=group,
        **HIERARCHICAL_OPTIONS,
    )
    centre = expit(-0.5 - 1 / 3)
    expected_effects = {
        "age": 0.03 * centre * (1 - centre),
        "diagnosis: patient vs relative": expit(-1.5) - expit(-0.5),
        "diagnosis: control vs relative": 0,
    }
    for name, expected in expected_effects.items():
        row = get_group_row(result, name)
        assert row["lower"] < expected < row["upper"]
        assert (row["lower"] * row["upper"] > 0) == (expected != 0)


def test_a_joint_fit_gives_the_contrast_and_the_reliability_between_sessions():
    z = np.random.default_rng(3).multivariate_normal([-1, -0.4], [[0.8, 0.56], [0.56, 0.8]], 120)
    trials = pd.concat([simulate_trials(z[:, index], 3 + index, session=index + 1) for index in range(2)])
    model = {"model": "bandit", "parameters": {"beta": {"fixed": 6}, "alpha": {"by": "session"}}}
    result = learnfit.fit(trials, model, reset=["session"], **HIERARCHICAL_OPTIONS)
    assert get_group_row(result, "session: 2 vs 1")["estimate"] == pytest.approx(
        np.diff(expit(z)).mean(), abs=0.02
    )
    reliability = get_group_row(result, "correlation: 2 vs 1")
    assert 0.4 < reliability["lower"] < np.corrcoef(z.T)[0, 1] < reliability["upper"] < 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": {"covariates": ["trial"]}}, "varies"),
        ({"group": {"covariates": ["site"]}}, "same value for every participant"),
        ({"group": {"covariates": [{"column": "site", "parameters": ["alhpa"]}]}}, "Did you mean 'alpha'"),
        ({"group": {"covariates": ["site"]}, "method": "map"}, "need the method hierarchical or mcmc"),
        ({"group": {"covariates": ["age", "birth_year"]}}, r"\(age, birth_year\) are collinear"),
        ({"group": {"covariates": [{"column": "age", "categorical": True}]}}, "12 groups among 12"),
        ({"group": {"covariates": [{"column": "sex", "categorical": False}]}}, "sex contains text"),
        ({"where": "participant == '1'"}, "needs 3 participants"),
    ],
)
def test_an_invalid_group_design_is_rejected(bandit, options, message):
    age = 20 + bandit["trials"]["participant"].astype(int)
    trials = bandit["trials"].assign(
        site="A", age=age, birth_year=2020 - age, sex=np.where(age % 2, "f", "m")
    )
    with pytest.raises(InputError, match=message):
        learnfit.fit(trials, "bandit", **HIERARCHICAL_OPTIONS | options)
