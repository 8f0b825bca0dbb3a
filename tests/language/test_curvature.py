"""The gradient and curvature that fits use, against formulas derived by hand and evaluated in numpy."""

import numpy as np
import pytest
from scipy import special, stats

from tests.language.helpers import bind_to_frame, make_definition, make_parameter_values, make_participant

TRIAL_COUNT = 60
X, Z, UNIFORMS = np.random.default_rng(3).uniform([-1, -1, 0], 1, (TRIAL_COUNT, 3)).T
ONES = np.ones(TRIAL_COUNT)
BINARY_CHOICES = 1 + (UNIFORMS > 0.5)
TERNARY_CHOICES = 1 + (3 * UNIFORMS).astype(int)
RATINGS = np.clip(2 * UNIFORMS - 0.5, 0, 1)
# The features of three options, with shape [trials, options]. `a` and `b` are their weights.
FEATURES_A = np.column_stack([X, Z, 0 * ONES])
FEATURES_B = np.column_stack([ONES, 0 * ONES, X * Z])
TERNARY_SOFTMAX = "softmax(a * [x, z, 0] + b * [1, 0, x * z])"


def compute_derivatives(trial, responses, parameter_values, option_count=None, fixed_names=(), state=None):
    """Return the gradient and curvature of a model of the column `y`, which may read `x` and `z`."""
    response_column = {"kind": "option", "levels": option_count} if option_count else {}
    model = make_definition(
        trial,
        task=None,
        columns={"x": {}, "z": {}, "y": response_column},
        parameters={name: {"bounds": [-5000, 5000]} for name in parameter_values},
        state=state or {},
    )
    model["parameters"] = {name: {"fixed": parameter_values[name]} for name in fixed_names}
    bound_model = bind_to_frame(make_participant(x=X, z=Z, y=responses), model)
    values = make_parameter_values(bound_model, **parameter_values)
    _, gradient, curvature = bound_model.build_likelihood().compute_derivatives(values[None])
    return gradient[0, 0], curvature[0, 0]


def sum_outer_products(vectors, weights=ONES):
    """Return the weighted sum over trials of v vᵀ, for `vectors` of shape [trials, parameters]."""
    return np.einsum("t,ti,tj->ij", weights, vectors, vectors)


def assert_derivatives_equal(derivatives, expected_gradient, expected_curvature):
    np.testing.assert_allclose(derivatives[0], expected_gradient, rtol=1e-9, atol=1e-10, strict=True)
    np.testing.assert_allclose(derivatives[1], expected_curvature, rtol=1e-9, atol=1e-10, strict=True)


def compute_logistic_derivatives(log_odds, log_odds_gradients):
    """Return the gradient and curvature of `BINARY_CHOICES`, given the log odds of option 2.

    A trial's weight is the Fisher information if the more probable option was chosen, and otherwise the
    squared score.
    """
    probabilities = special.expit(log_odds)
    residuals = (BINARY_CHOICES == 2) - probabilities
    is_more_probable = np.abs(residuals) < 0.5
    assert 0 < is_more_probable.sum() < TRIAL_COUNT
    weights = np.where(is_more_probable, probabilities * (1 - probabilities), residuals**2)
    return residuals @ log_odds_gradients, sum_outer_products(log_odds_gradients, weights)


def compute_ternary_softmax(a, b):
    """Return the probability of each of `TERNARY_CHOICES`, and the gradient of its logarithm in (a, b)."""
    probabilities = special.softmax(a * FEATURES_A + b * FEATURES_B, axis=1)
    is_chosen = np.eye(3, dtype=bool)[TERNARY_CHOICES - 1]
    residuals = is_chosen - probabilities
    scores = np.column_stack([(residuals * features).sum(axis=1) for features in (FEATURES_A, FEATURES_B)])
    return probabilities[is_chosen], scores


def compute_normal_derivatives(mean, sd, is_included):
    """Return the gradient and Fisher information of `RATINGS` in (a, b, sd), where the mean is a + b x."""
    z_scores = (RATINGS - mean) / sd
    mean_gradients = np.column_stack([ONES, X, 0 * ONES])
    sd_gradients = np.outer(ONES, [0, 0, 1])
    gradient = (is_included * z_scores / sd) @ mean_gradients
    gradient += (is_included * (z_scores**2 - 1) / sd) @ sd_gradients
    information = sum_outer_products(mean_gradients, is_included / sd**2)
    information += sum_outer_products(sd_gradients, 2 * is_included / sd**2)
    return gradient, information


def test_two_option_softmax_has_the_fisher_information_or_the_squared_score():
    derivatives = compute_derivatives(
        "observe(y, softmax([b * z, a * x + c]))", BINARY_CHOICES, {"a": 2, "b": -1, "c": 0.3}, option_count=2
    )
    expected = compute_logistic_derivatives(2 * X + Z + 0.3, np.column_stack([X, -Z, ONES]))
    assert_derivatives_equal(derivatives, *expected)


def test_fixed_parameters_are_omitted_from_the_derivatives():
    derivatives = compute_derivatives(
        "observe(y, softmax([b * z, a * x + c]))",
        BINARY_CHOICES,
        {"a": 2, "b": -1, "c": 0.3},
        option_count=2,
        fixed_names=["b"],
    )
    expected = compute_logistic_derivatives(2 * X + Z + 0.3, np.column_stack([X, ONES]))
    assert_derivatives_equal(derivatives, *expected)


def test_curvature_includes_derivatives_through_the_state():
    alpha, beta = 0.3, 2.5
    derivatives = compute_derivatives(
        "observe(y, softmax(beta * Q))\nQ[y] += alpha * (x - Q[y])",
        BINARY_CHOICES,
        {"alpha": alpha, "beta": beta},
        option_count=2,
        state={"Q": {"shape": ["y"], "start": 0}},
    )
    q, dq_dalpha = np.zeros(2), np.zeros(2)
    log_odds, log_odds_gradients = [], []
    for option, reward in zip(BINARY_CHOICES - 1, X, strict=True):
        log_odds.append(beta * (q[1] - q[0]))
        log_odds_gradients.append([beta * (dq_dalpha[1] - dq_dalpha[0]), q[1] - q[0]])
        dq_dalpha[option] = (1 - alpha) * dq_dalpha[option] + reward - q[option]
        q[option] += alpha * (reward - q[option])
    expected = compute_logistic_derivatives(np.array(log_odds), np.array(log_odds_gradients))
    assert_derivatives_equal(derivatives, *expected)


def test_many_option_softmax_has_the_outer_product_of_the_scores():
    derivatives = compute_derivatives(
        f"observe(y, {TERNARY_SOFTMAX})", TERNARY_CHOICES, {"a": 1.5, "b": -0.7}, option_count=3
    )
    _, scores = compute_ternary_softmax(1.5, -0.7)
    assert_derivatives_equal(derivatives, scores.sum(axis=0), sum_outer_products(scores))


def test_mixture_has_the_outer_product_of_the_scores():
    lapse = 0.2
    derivatives = compute_derivatives(
        f"observe(y, (1 - lapse) * {TERNARY_SOFTMAX} + lapse / 3)",
        TERNARY_CHOICES,
        {"a": 1.5, "b": -0.7, "lapse": lapse},
        option_count=3,
    )
    probabilities, softmax_scores = compute_ternary_softmax(1.5, -0.7)
    mixture_gradients = np.column_stack(
        [(1 - lapse) * probabilities[:, None] * softmax_scores, 1 / 3 - probabilities]
    )
    scores = mixture_gradients / ((1 - lapse) * probabilities + lapse / 3)[:, None]
    assert_derivatives_equal(derivatives, scores.sum(axis=0), sum_outer_products(scores))


def test_mixture_that_underflows_has_the_outer_product_of_the_scores():
    slopes, weights = np.array([2000, 2001]), np.array([0.3, 0.7])
    derivatives = compute_derivatives(
        "observe(y, w * softmax([0, a * x]) + (1 - w) * softmax([0, b * x]))",
        BINARY_CHOICES,
        {"a": 2000, "b": 2001, "w": 0.3},
        option_count=2,
    )
    signed_x = np.where(BINARY_CHOICES == 2, X, -X)[:, None]
    log_components = np.log(weights) + special.log_expit(slopes * signed_x)
    assert (np.exp(log_components).sum(axis=1) == 0).any()
    responsibilities = special.softmax(log_components, axis=1)
    slope_scores = responsibilities * signed_x * special.expit(-slopes * signed_x)
    scores = np.column_stack([slope_scores, responsibilities @ ([1, -1] / weights)])
    assert_derivatives_equal(derivatives, scores.sum(axis=0), sum_outer_products(scores))


def test_normal_has_the_fisher_information():
    derivatives = compute_derivatives(
        "observe(y, normal(a + b * x, sd))", RATINGS, {"a": 0.4, "b": 0.3, "sd": 0.25}
    )
    assert_derivatives_equal(derivatives, *compute_normal_derivatives(0.4 + 0.3 * X, 0.25, ONES))


@pytest.mark.parametrize("sd", [0.25, 0.03])
def test_censored_normal_has_the_second_derivative_of_the_log_tail_at_its_limits(sd):
    derivatives = compute_derivatives(
        "observe(y, censored_normal(a + b * x, sd, 0, 1))", RATINGS, {"a": 0.4, "b": 0.3, "sd": sd}
    )
    mean = 0.4 + 0.3 * X
    # A response at a limit has probability Φ(u), where u = sign × (mean − limit) / sd.
    sign = np.select([RATINGS == 0, RATINGS == 1], [-1, 1])
    assert set(sign) == {-1, 0, 1}
    is_censored = sign != 0
    u = sign * (mean - RATINGS) / sd
    u_gradients = np.column_stack([sign / sd, sign * X / sd, -u / sd])
    # log Φ has the derivative m = φ(u) / Φ(u), and the second derivative −m (m + u).
    mills_ratio = np.exp(stats.norm.logpdf(u) - stats.norm.logcdf(u))
    gradient, curvature = compute_normal_derivatives(mean, sd, ~is_censored)
    gradient += (is_censored * mills_ratio) @ u_gradients
    curvature += sum_outer_products(u_gradients, is_censored * mills_ratio * (mills_ratio + u))
    assert_derivatives_equal(derivatives, gradient, curvature)
