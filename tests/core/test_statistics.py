import numpy as np
import pytest
from scipy import stats

from learnfit.core.statistics import (
    compute_correlation_p_value,
    estimate_mean,
    estimate_pearson,
    estimate_proportion,
    estimate_spearman,
    run_wilcoxon_test,
)

RNG = np.random.default_rng(1)
X = RNG.gamma(1.2, 5, 40)
Y = np.round(X + RNG.normal(0, 4, 40))


@pytest.mark.parametrize(("count", "total"), [(0, 1), (1, 1), (7, 20), (20, 20), (480, 1000)])
def test_proportion_has_wilsons_interval(count, total):
    expected = stats.binomtest(count, total).proportion_ci(method="wilson")
    assert estimate_proportion(count, total) == pytest.approx((count / total, *expected))


def test_mean_has_students_interval():
    assert estimate_mean(X) == pytest.approx((X.mean(), *stats.ttest_1samp(X, 0).confidence_interval()))


def test_correlations_equal_scipys_with_ties_and_missing_values():
    x, y = np.r_[X, np.nan, 1], np.r_[Y, 1, np.nan]
    assert estimate_pearson(x, y).estimate == pytest.approx(stats.pearsonr(X, Y).statistic)
    assert estimate_spearman(x, y).estimate == pytest.approx(stats.spearmanr(X, Y).statistic)
    assert compute_correlation_p_value(estimate_pearson(x, y).estimate, 40) == pytest.approx(
        stats.pearsonr(X, Y).pvalue
    )


def test_pearsons_interval_is_the_jackknife():
    left_out = [np.arctanh(np.corrcoef(np.delete(X, i), np.delete(Y, i))[0, 1]) for i in range(40)]
    margin = stats.t.ppf(0.975, 38) * np.sqrt(39 * np.var(left_out))
    r, lower, upper = estimate_pearson(X, Y)
    assert (lower, upper) == pytest.approx(np.tanh(np.arctanh(r) + np.array([-margin, margin])))


@pytest.mark.parametrize("estimate_correlation", [estimate_pearson, estimate_spearman])
def test_intervals_cover_the_correlation_of_skewed_estimates(estimate_correlation):
    rng = np.random.default_rng(2)
    true = rng.gamma(1.2, 5, (600, 100))
    estimate = np.minimum(true * rng.lognormal(0, 0.5, true.shape), 50)
    r = estimate_correlation(true.ravel(), estimate.ravel()).estimate
    intervals = np.array([estimate_correlation(x, y) for x, y in zip(true, estimate, strict=True)])
    assert 0.92 <= np.mean((intervals[:, 1] <= r) & (r <= intervals[:, 2])) <= 0.98


@pytest.mark.parametrize("estimate_correlation", [estimate_pearson, estimate_spearman])
@pytest.mark.parametrize("x", [[], [1.0], [1.0, 2], [0.1] * 9, [0.0] * 9, 0.3 + 1e-12 * np.arange(9)])
def test_constant_or_short_input_has_no_correlation(estimate_correlation, x):
    assert np.isnan(estimate_correlation(np.array(x), Y[: len(x)])).all()


def test_correlation_that_rests_on_one_point_is_uncertain():
    x = np.r_[np.zeros(19), 1]
    r, lower, _ = estimate_pearson(x, np.r_[Y[:19], 1000])
    assert r > 0.99
    assert lower < 0


def test_wilcoxon_test_is_exact_without_ties():
    # Of the 2**5 sign patterns, only the two with equal signs are as extreme.
    assert run_wilcoxon_test(np.array([1.0, 2, 3, 4, 5])) == (0, 2 / 32)


def test_wilcoxon_test_with_ties_uses_the_normal_approximation():
    # The ranks are 1.5, 1.5, 3 and 4, so W = 1.5, with mean 5 and variance 7.5 − (2**3 − 2) / 48.
    expected = 2 * stats.norm.cdf((1.5 - 5) / np.sqrt(7.375))
    assert run_wilcoxon_test(np.array([-1.0, 1, 2, 3])) == pytest.approx((1.5, expected))
