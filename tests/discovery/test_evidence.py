"""The rating filter, the group fit and the score's penalty, compared with closed-form results."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.common import bind_to_frame
from learnfit import catalogue
from learnfit.discovery.base_model import BoundTemplate, build_base_model_template
from learnfit.discovery.equation_forms import EquationForm, build_equation
from learnfit.discovery.preparation import build_search
from learnfit.discovery.scoring import CandidateStructure, compute_penalty
from learnfit.discovery.terms import parse_terms
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.held_out_evidence import compute_held_out_evidence
from learnfit.inference.laplace_group_fit import fit_group, sample_evidence
from learnfit_schemas.discover import DiscoveryOptions
from learnfit_schemas.models import ModelOptions


def test_filter_likelihood_equals_the_multivariate_normal_density_with_missing_ratings():
    alpha, state_sd, report_sd, start = 0.3, 0.03, 0.05, 0.4
    rng = np.random.default_rng(1)
    rewards = rng.integers(2, size=30)
    ratings = rng.uniform(0.3, 0.7, 30)
    ratings[[4, 5, 17]] = np.nan
    frame = pd.DataFrame({"participant": 1, "reward": rewards, "rating": ratings})
    trials = bind_to_frame(frame, "rating").trials
    # The steady-state variance of the value before a rating.
    prior_variance = 0
    for _ in range(200):
        posterior_variance = prior_variance * report_sd**2 / (prior_variance + report_sd**2)
        prior_variance = (1 - alpha) ** 2 * posterior_variance + state_sd**2
    lags = np.subtract.outer(np.arange(30), np.arange(30))
    impulse_response = np.tril((1 - alpha) ** np.abs(lags))
    mean = impulse_response @ (alpha * rewards) + start * (1 - alpha) ** np.arange(1, 31)
    state_covariance = impulse_response @ np.diag([prior_variance] + [state_sd**2] * 29) @ impulse_response.T
    covariance = state_covariance + report_sd**2 * np.eye(30)
    is_observed = np.isfinite(ratings)
    distribution = stats.multivariate_normal(mean[is_observed], covariance[np.ix_(is_observed, is_observed)])
    expected = distribution.logpdf(ratings[is_observed])

    template = build_base_model_template("rating", add_choice_trace=True)
    bound_model = BoundTemplate(template, trials).bind_rule(catalogue.load_rule("rw"))
    rating_variance = prior_variance + report_sd**2
    values = [alpha, np.sqrt(rating_variance), prior_variance / rating_variance, start]
    assert bound_model.compute_log_likelihood(np.array([[values]]))[0, 0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("between_sd", [0, 0.5])
def test_group_fit_equals_the_random_effects_analysis_of_variance(between_sd):
    participant_count, trial_count = 200, 10
    rng = np.random.default_rng(2)
    noise = rng.normal(size=(participant_count, trial_count))
    if between_sd == 0:
        # With identical participant means, the estimate of the variance is on its lower bound.
        noise -= noise.mean(axis=1, keepdims=True)
    y = 0.3 + rng.normal(0, between_sd, (participant_count, 1)) + noise
    definition = {
        "columns": {"y": {}},
        "parameters": {"m": {"bounds": [-100, 100], "prior": "normal(0, 1)"}},
        "trial": "observe(y, normal(m, 1))",
    }
    frame = pd.DataFrame(
        {"participant": np.repeat(np.arange(participant_count), trial_count), "y": y.ravel()}
    )
    bound_model = bind_to_frame(frame, ModelOptions(definition=definition))
    expected_variance = max(y.mean(axis=1).var() - 1 / trial_count, 0)
    expected_standard_error = np.sqrt((expected_variance + 1 / trial_count) / participant_count)
    marginal = stats.multivariate_normal(
        np.full(trial_count, y.mean()), np.eye(trial_count) + expected_variance
    )
    exact_log_evidence = marginal.logpdf(y).sum()

    fit = fit_group(bound_model, np.zeros((participant_count, 1)))
    scale = GroupScale(bound_model)
    group_mean = scale.to_values(fit.mean)
    jacobian = scale.compute_jacobian(group_mean)[0]
    assert group_mean[0] == pytest.approx(y.mean(), abs=0.002)
    assert fit.covariance[0, 0] * jacobian**2 == pytest.approx(expected_variance, abs=0.003)
    assert np.sqrt(fit.mean_covariance[0, 0]) * jacobian == pytest.approx(expected_standard_error, rel=0.02)
    fitted_marginal = stats.multivariate_normal(
        np.full(trial_count, group_mean[0]), np.eye(trial_count) + fit.covariance[0, 0] * jacobian**2
    )
    assert fitted_marginal.logpdf(y).sum() == pytest.approx(exact_log_evidence, abs=0.15)
    # Participants with high means are held out, so the others' distribution differs from that of the fit.
    is_held_out = y.mean(axis=1) + rng.normal(0, 0.5, participant_count) > 0.9
    training_means = y[~is_held_out].mean(axis=1)
    training_marginal = stats.multivariate_normal(
        np.full(trial_count, training_means.mean()),
        np.eye(trial_count) + max(training_means.var() - 1 / trial_count, 0),
    )
    assert compute_held_out_evidence(bound_model, fit, is_held_out, 0).sum() == pytest.approx(
        training_marginal.logpdf(y[is_held_out]).sum(), abs=1.5
    )
    sampled_fit = sample_evidence(bound_model, fit, 0)
    assert sampled_fit.log_evidence.sum() == pytest.approx(exact_log_evidence, abs=1.5)


@pytest.mark.parametrize(("participant_count", "covariance_cost"), [(4, 2), (20, np.log(20))])
def test_penalty_charges_for_means_covariances_and_symbols(participant_count, covariance_cost):
    rng = np.random.default_rng(3)
    response_count = 10 * participant_count
    frame = pd.DataFrame(
        {
            "participant": np.repeat(np.arange(participant_count), 10),
            "reward": rng.integers(2, size=response_count),
            "rating": rng.random(response_count),
        }
    )
    options = DiscoveryOptions(terms=["r", "Q**2"])
    template = build_base_model_template("rating", add_choice_trace=True)
    trials = bind_to_frame(frame, "rating").trials
    search = build_search(options, template, parse_terms(options, template), trials, seed=0)

    form = EquationForm((0, 1))
    rule = build_equation(search.library, form).rule

    def compute_penalty_with(*mechanisms):
        bound_model = search.bound_template.bind_rule(rule, mechanisms)
        structure = CandidateStructure(form, mechanisms)
        return compute_penalty(search.bound_template, search.library, structure, bound_model)

    # There are 5 means, 15 distinct covariances and 3 symbols.
    expected = 5 * np.log(response_count) + 15 * covariance_cost + 3 * 4
    assert compute_penalty_with() == pytest.approx(expected)
    # The mapping adds 2 means and 13 covariances, and the flexible curve 3 and 27.
    expected += 2 * np.log(response_count) + 13 * 2
    assert compute_penalty_with("report_mapping") == pytest.approx(expected)
    assert compute_penalty_with("report_mapping", "flexible_report_curve") == pytest.approx(expected + 30)
