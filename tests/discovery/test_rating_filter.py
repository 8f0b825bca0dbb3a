"""The rating filter's mechanisms and censoring, compared with plain implementations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

from benchmarks.common import bind_to_frame
from learnfit import catalogue
from learnfit.discovery.base_model import BoundTemplate, build_base_model_template
from learnfit.discovery.rating_jitter import add_rating_jitter, find_censoring_margin


def compute_filter_latents(rewards, ratings, mechanisms=(), **values):
    frame = pd.DataFrame({"participant": 1, "reward": rewards, "rating": ratings})
    template = build_base_model_template("rating", add_choice_trace=True)
    bound_template = BoundTemplate(template, bind_to_frame(frame, "rating", rating_order="after").trials)
    bound_model = bound_template.bind_rule(catalogue.load_rule("rw"), mechanisms)
    return bound_model.compute_latents(np.array([[values[name] for name in bound_model.parameter_names]]))


def test_filter_with_all_mechanisms_equals_a_plain_implementation():
    rewards = [1, 0, np.nan, 1, 1, 0]
    ratings = [0.6, 0.5, 0.45, 0.05, 0.7, 0.4]
    value, expected = 0.4, []
    for reward, rating in zip(rewards, ratings, strict=True):
        value += 0.2 * (0.4 - value) if np.isnan(reward) else 0.3 * (reward - value)
        curve = expit(0.1 + 0.7 * logit(value) + 0.25 * np.log(4 * value * (1 - value)))
        report = 0.05 + 0.8 * curve
        expected.append(np.log(0.9 * stats.norm.pdf(rating, report, 0.1) + 0.1))
        # The error that carries forward is that of the report, and not of the value.
        value += 0.5 * (rating - report)

    latents = compute_filter_latents(
        rewards,
        ratings,
        ("forgetting", "report_mapping", "outliers", "flexible_report_curve"),
        alpha=0.3,
        sigma=0.1,
        gain=0.5,
        start=0.4,
        forgetting=0.2,
        outliers=0.1,
        report_offset=0.1,
        report_slope=0.7,
        report_floor=0.05,
        report_headroom=0.15,
        report_skew=0.25,
    )

    assert latents["log_likelihood"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("start", [0.3, 0.8, 0.99, 1.1, 1.4])
def test_censored_rating_moves_the_value_to_the_mean_of_the_truncated_normal(start):
    latents = compute_filter_latents([1, 1], [1, 0.5], alpha=0, sigma=0.1, gain=1, start=start)

    expected = stats.truncnorm((0.995 - start) / 0.1, np.inf, start, 0.1).mean()
    assert latents["rating_mean"][1] - start == pytest.approx(expected - start, rel=0.005)


def test_negative_gain_does_not_make_a_slow_learners_value_diverge():
    rng = np.random.default_rng(0)
    ratings = rng.normal(0.5, 0.05, 300)

    latents = compute_filter_latents(
        rng.integers(2, size=300), ratings, alpha=0.02, sigma=0.05, gain=-0.3, start=0.5
    )

    assert np.abs(latents["rating_mean"] - 0.5).max() < 0.25


def test_jitter_spreads_each_rating_over_the_step_of_its_participants_scale():
    rng = np.random.default_rng(1)
    # Three participants use a five-point scale, and one a continuous scale.
    ratings = np.vstack([rng.integers(5, size=(3, 400)) / 4, rng.random(400)])
    frame = pd.DataFrame(
        {
            "participant": np.repeat(np.arange(4), 400),
            "reward": rng.integers(2, size=1600),
            "rating": ratings.ravel(),
        }
    )

    trials = bind_to_frame(frame, "rating", rating_order="after").trials

    jitter = add_rating_jitter(trials, seed=0).values["rating"].reshape(ratings.shape) - ratings

    is_end = (ratings == 0) | (ratings == 1)
    assert find_censoring_margin(trials) == 0.125
    assert jitter[:3][~is_end[:3]].std() == pytest.approx(0.25 / np.sqrt(12), rel=0.05)
    assert [jitter[is_end].std(), jitter[3].std()] == pytest.approx([0.002, 0.002], rel=0.15)
