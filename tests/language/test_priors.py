import numpy as np
import pytest
from scipy import stats

from learnfit.inference.optimiser import compute_log_priors
from learnfit.language.priors import parse_distribution


@pytest.mark.parametrize(
    ("text", "reference", "bounds"),
    [
        ("beta(1.1, 3)", stats.beta(1.1, 3), (0, 1)),
        ("beta(2, 2, 1, 6)", stats.beta(2, 2, 1, 5), (1, 6)),
        ("uniform(-1, 3)", stats.uniform(-1, 4), (0, 2)),
        ("normal(0.2, 0.1)", stats.norm(0.2, 0.1), (0, 1)),
        ("lognormal(3, 1.5)", stats.lognorm(1.5, scale=np.exp(3)), (0.01, 1000)),
        ("gamma(shape=1.2, scale=5)", stats.gamma(1.2, scale=5), (0, 20)),
        ("exponential(rate=0.2)", stats.expon(scale=5), (0.001, 1)),
    ],
)
def test_quantiles_and_densities_equal_those_of_scipy_truncated_to_the_bounds(text, reference, bounds):
    distribution = parse_distribution(text)
    probabilities = np.array([0.02, 0.3, 0.9])
    mass = np.diff(reference.cdf(bounds))
    values = distribution.compute_quantiles(probabilities, bounds)
    np.testing.assert_allclose(values, reference.ppf(reference.cdf(bounds[0]) + probabilities * mass))

    coefficients = np.array([distribution.build_log_density(bounds)])
    log_density, gradient, _ = compute_log_priors(coefficients, values[:, None].copy())[..., 0]
    np.testing.assert_allclose(log_density, reference.logpdf(values) - np.log(mass), atol=1e-12)
    expected_gradient = (reference.logpdf(values + 1e-7) - reference.logpdf(values - 1e-7)) / 2e-7
    np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-5, atol=1e-6)


def test_a_distribution_may_depend_on_another_parameter():
    distribution = parse_distribution("uniform(a, 1)")
    assert distribution.dependencies == {"a"}
    medians = distribution.compute_quantiles(np.array([0.5, 0.5]), (0, 1), {"a": np.array([0, 0.6])})
    np.testing.assert_allclose(medians, [0.5, 0.8])
