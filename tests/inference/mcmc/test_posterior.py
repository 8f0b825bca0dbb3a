"""The sampled posterior, compared with numerical integrals, and with the prior for uninformative data."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import learnfit
from tests.inference.mcmc.bernoulli import (
    NODES,
    PRIOR_LOGIT_SD,
    WEIGHTS,
    compute_likelihood,
    compute_population_moments,
    make_bernoulli_model,
    make_bernoulli_trials,
)


def run_mcmc(frame, model, draws=1500, **options):
    mcmc = {"draws": draws, "participant_draws": True}
    return learnfit.fit(frame, model, method="mcmc", mcmc=mcmc, check=False, **options)


def assert_moments_match(row, values, weights):
    """Assert that a `row` of the table `group` has the mean and SD of `values` under `weights`."""
    mean = np.sum(weights * values)
    assert row["r_hat"] <= 1.01
    assert row["estimate"] == pytest.approx(mean, abs=4 * row["mcse"])
    assert row["se"] == pytest.approx(np.sqrt(np.sum(weights * (values - mean) ** 2)), rel=0.07)


@pytest.mark.parametrize(
    "success_counts",
    [[2, 5, 7, 8, 9, 11, 12, 12], [7, 8] * 20],
    ids=["large SD", "SD near zero"],
)
def test_one_parameter_matches_numerical_integration(success_counts):
    result = run_mcmc(make_bernoulli_trials(success_counts, 12), make_bernoulli_model())
    root_sds = (np.arange(90) + 0.5) / 34
    mu, sigma = np.meshgrid(np.linspace(-3, 5, 161), root_sds**2, indexing="ij")
    z = mu[..., None] + sigma[..., None] * NODES
    marginal_likelihoods = {k: compute_likelihood(z, k, 12) @ WEIGHTS for k in set(success_counts)}
    posterior = (
        root_sds
        * np.exp(-(mu**2 + sigma**2) / (2 * PRIOR_LOGIT_SD**2))
        * np.prod([marginal_likelihoods[k] for k in success_counts], 0)
    )
    posterior /= posterior.sum()

    group = result["group"].set_index("term")
    for term, values in zip(
        ("mean", "sd", "median"), (*compute_population_moments(mu, sigma), expit(mu)), strict=True
    ):
        assert_moments_match(group.loc[term], values, posterior)
    # A sampler that only updates the hyperparameters given z would have a far smaller ESS.
    assert result["comparison"]["iterations"][0] == 1500
    assert group["ess_bulk"].min() > 2500

    loo = result["loo"]
    elpd = np.array([-np.log(np.sum(posterior / marginal_likelihoods[k])) for k in success_counts])
    within_sample = np.array([np.log(np.sum(posterior * marginal_likelihoods[k])) for k in success_counts])
    assert np.all(np.abs(loo["elpd_loo"] - elpd) < 0.01 + 5 * result["fits"]["evidence_error"])
    assert loo["p_loo"].sum() == pytest.approx(np.sum(within_sample - elpd), abs=0.25)
    assert result["fits"]["log_evidence"].tolist() == loo["elpd_loo"].tolist()

    joint_posterior = (
        posterior[..., None]
        / marginal_likelihoods[success_counts[0]][..., None]
        * compute_likelihood(z, success_counts[0], 12)
        * WEIGHTS
    )
    first_participant = result["parameters"].iloc[0]
    assert first_participant["estimate"] == pytest.approx(expit(np.sum(joint_posterior * z)), abs=0.01)
    assert joint_posterior[expit(z) < first_participant["lower"]].sum() == pytest.approx(0.025, abs=0.01)
    assert joint_posterior[expit(z) > first_participant["upper"]].sum() == pytest.approx(0.025, abs=0.01)


def test_contrasts_covariates_and_correlations_match_importance_sampling():
    success_counts = np.array([[0, 1], [1, 2], [2, 2], [4, 5], [3, 5], [5, 4]])
    old = np.array([0, 0, 0, 1, 1, 1])
    frame = pd.concat(
        make_bernoulli_trials(success_counts[:, k], 5, old=old).assign(dose=dose)
        for k, dose in enumerate("ab")
    )
    model = make_bernoulli_model(parameters={"p": {"by": "dose"}})
    group = run_mcmc(frame, model, group={"covariates": ["old"]})["group"].set_index(["parameter", "term"])

    rng = np.random.default_rng(1)
    draw_count = 60_000
    sigma = np.abs(rng.normal(0, PRIOR_LOGIT_SD, (draw_count, 2)))
    correlation = 2 * rng.beta(2, 2, draw_count) - 1
    # The coefficients are drawn from an approximate posterior, and reweighted to their priors.
    mu, effect = rng.normal(0.4, 1.0, (draw_count, 2)), rng.normal(2.2, 1.7, (draw_count, 2))
    log_ratios = (
        (mu - 0.4) ** 2 - (mu / PRIOR_LOGIT_SD) ** 2 + ((effect - 2.2) / 1.7) ** 2 - (effect / 2.5) ** 2
    ) / 2
    weights = np.exp(log_ratios.sum(axis=1))
    for participant_counts, age in zip(success_counts, old - 0.5, strict=True):
        a, b = rng.standard_normal((2, 24, draw_count))
        z = mu + age * effect + sigma * np.stack([a, correlation * a + np.sqrt(1 - correlation**2) * b], -1)
        weights *= compute_likelihood(z, participant_counts, 5).prod(axis=2).mean(axis=0)
    weights /= weights.sum()
    assert 1 / np.sum(weights**2) > 2000

    means, sds = compute_population_moments(mu, sigma)
    age_effect = (
        compute_population_moments(mu + effect / 2, sigma)[0]
        - compute_population_moments(mu - effect / 2, sigma)[0]
    )
    group["mcse"] = np.hypot(group["mcse"], group["se"] * np.sqrt(np.sum(weights**2)))
    for key, values in {
        ("p[a]", "mean"): means[:, 0],
        ("p[b]", "sd"): sds[:, 1],
        ("p[b]", "old: 1 vs 0"): age_effect[:, 1],
        ("p", "dose: b vs a"): means[:, 1] - means[:, 0],
        ("p", "correlation: b vs a"): correlation,
    }.items():
        assert_moments_match(group.loc[key], values, weights)


def test_uninformative_data_reproduce_the_hyperpriors():
    model = make_bernoulli_model("0.5 + 1e-9 * (a + b + c + d)", "abcd")
    group = run_mcmc(make_bernoulli_trials([1, 2, 3], 4), model, 2000, group={"correlated": True})["group"]
    rng = np.random.default_rng(1)
    uniform_weights = np.full(40_000, 1 / 40_000)
    mean, sd = compute_population_moments(
        rng.normal(0, PRIOR_LOGIT_SD, len(uniform_weights)),
        np.abs(rng.normal(0, PRIOR_LOGIT_SD, len(uniform_weights))),
    )
    # Under LKJ(2) in four dimensions, every correlation is beta(3, 3), rescaled to (−1, 1).
    correlation = 2 * rng.beta(3, 3, len(uniform_weights)) - 1
    assert group["term"].str.startswith("correlation").sum() == 6
    for _, row in group[group["term"] != "median"].iterrows():
        assert_moments_match(row, {"mean": mean, "sd": sd}.get(row["term"], correlation), uniform_weights)
