"""The default preset of the method `sindy`, on ratings whose generating coefficients are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import truncnorm

import learnfit
from benchmarks.common import bind_to_frame
from benchmarks.sindy import RULES, build_library, evaluate_run, simulate_trials
from learnfit.discovery import rating_noise, sindy
from learnfit.discovery.rating_regression import find_adjacent_rows
from learnfit.discovery.sindy_description import describe_sindy_checks, describe_sindy_method
from learnfit_schemas.discover import DiscoveryOptions
from learnfit_schemas.sindy import PAPER_TERMS, SindyOptions


def generate_ratings(update, participant_count=60, report_sd=0.0, state_sd=0.0, seed=0):
    """Simulate 80 trials of `update(Q, r, t)` without learnfit's simulator."""
    rng = np.random.default_rng(seed)
    shape = (80, participant_count)
    probabilities = 0.5 + 0.4 * np.sin(np.arange(80)[:, None] / 7 + rng.uniform(0, 7, participant_count))
    rewards = (rng.random(shape) < probabilities).astype(float)
    values, value = np.empty(shape), np.full(participant_count, 0.5)
    for index, reward in enumerate(rewards):
        value = value + update(value, reward, index + 1) + rng.normal(0, state_sd, participant_count)
        values[index] = value
    return pd.DataFrame(
        {
            "participant": np.repeat(np.arange(participant_count), 80),
            "trial": np.tile(np.arange(1, 81), participant_count),
            "reward": rewards.T.ravel(),
            "rating": np.clip(values + rng.normal(0, report_sd, shape), 0, 1).T.ravel(),
        }
    )


def update_by_delta_rule(value, reward, _):
    return 0.2 * (reward - value)


def update_by_quadratic_rule(value, reward, _):
    return 0.2 * reward - 0.4 * value**2


def build_regression(frame, terms=None, **sindy_options):
    options = DiscoveryOptions(method="sindy", terms=terms, sindy=sindy_options)
    trials = bind_to_frame(frame, "rating").trials
    library = build_library(options, trials)
    return sindy.build_regression(trials, library, options.sindy), library, options.sindy


def select_coefficients(frame, **options):
    regression, library, sindy_options = build_regression(frame, **options)
    coefficients = sindy.fit_coefficients(regression, sindy_options, 10, np.random.default_rng(0))
    return {term.text: value for term, value in zip(library.terms, coefficients, strict=True) if value}


def discover_with_sindy(frame, **options):
    return learnfit.discover(frame, method="sindy", resamples=10, folds=2, sindy={"null_runs": 10}, **options)


def test_default_settings_give_the_true_rate_without_noise():
    result = discover_with_sindy(generate_ratings(update_by_delta_rule, participant_count=8))

    terms = result["terms"].set_index("term")
    assert (result.summary["equation"], result.summary["same_as"]) == ("0.2 * (r - Q)", "rw")
    assert terms["coefficient"].to_dict() == pytest.approx({"Q": -0.2, "r": 0.2}, abs=1e-9)
    assert 0.1999 < terms.loc["r", "lower"] < 0.2 < terms.loc["r", "upper"] < 0.2001


def test_noisy_delta_learners_give_a_tied_delta_rule_and_a_clean_null_check():
    frame = generate_ratings(update_by_delta_rule, participant_count=30, report_sd=0.15)

    result = discover_with_sindy(frame, terms=["Q", "r", "Q**2"], mechanisms=[])

    terms = result["terms"].set_index("term")
    assert result.summary["rule"]["update"] == "alpha * (r - Q)"
    assert terms.loc["r", "lower"] < 0.2 < terms.loc["r", "upper"] < terms.loc["r", "lower"] + 0.03
    assert result["stability"].set_index("term").loc["Q**2", "null_share"] == 0
    assert result["candidates"]["selected"].tolist() == [True, False, False]


@pytest.mark.parametrize(
    "noise", [{"report_sd": 0.15}, {"state_sd": 0.03}, {"report_sd": 0.1, "state_sd": 0.03}]
)
@pytest.mark.parametrize(
    ("update", "expected"),
    [(update_by_delta_rule, {"Q": -0.2, "r": 0.2}), (update_by_quadratic_rule, {"r": 0.2, "Q**2": -0.4})],
)
def test_noise_changes_neither_the_terms_nor_the_coefficients(update, expected, noise):
    frame = generate_ratings(update, participant_count=200, **noise)

    assert select_coefficients(frame) == pytest.approx(expected, rel=0.025)


def test_null_check_flags_the_terms_that_a_report_curve_adds():
    frame = generate_ratings(update_by_delta_rule, participant_count=20)
    noise = np.random.default_rng(2).normal(0, 0.03, len(frame))
    frame["rating"] = np.clip(expit(-0.8 + 0.7 * logit(frame["rating"])) + noise, 0, 1)

    result = discover_with_sindy(frame, terms=["Q", "r", "Q**2", "r*Q"], mechanisms=["report_mapping"])

    spurious_terms = result["terms"].query("term not in ['Q', 'r']")
    assert spurious_terms["null_share"].min() > 0.5
    assert "no evidence against the delta rule" in result.summary["verdict"]


def test_coefficients_are_the_mean_of_participants_who_differ():
    rates = np.linspace(0.05, 0.75, 20)
    frame = generate_ratings(lambda value, reward, _: rates * (reward - value), participant_count=20)

    regression, _, _ = build_regression(frame, terms=["Q", "r"])
    estimate = regression.estimate_full_sample(np.array([True, True]))

    assert select_coefficients(frame) == pytest.approx({"Q": -0.4, "r": 0.4}, abs=1e-4)
    assert estimate.participant_coefficients[:, 1] == pytest.approx(rates, abs=1e-3)
    # 2.093 is the 97.5% quantile of Student's t with 19 degrees of freedom.
    assert estimate.margins == pytest.approx(2.093 * rates.std(ddof=1) / np.sqrt(20), rel=1e-3)


def test_intervals_cover_the_true_coefficients():
    z_scores = []
    for seed in range(40):
        frame = generate_ratings(update_by_quadratic_rule, participant_count=30, report_sd=0.15, seed=seed)
        regression, _, _ = build_regression(frame, terms=["r", "Q**2"])
        estimate = regression.estimate_full_sample(np.array([True, True]))
        z_scores.append((estimate.coefficients - [0.2, -0.4]) / estimate.margins * 2.045)

    assert np.mean(np.abs(z_scores) < 2.045) >= 0.875
    assert 0.7 < np.std(z_scores) < 1.3


def test_values_beyond_the_scale_do_not_bias_the_coefficients():
    frame = generate_ratings(lambda value, reward, _: 0.4 * reward - 0.3 * value**2)

    assert (frame["rating"] == 1).mean() > 0.2
    assert select_coefficients(frame) == pytest.approx({"r": 0.4, "Q**2": -0.3}, abs=1e-4)


def test_ratings_that_are_all_0_or_1_give_a_rate_of_1():
    frame = generate_ratings(lambda value, reward, _: reward - value)

    assert select_coefficients(frame) == pytest.approx({"Q": -1, "r": 1}, abs=1e-4)


@pytest.mark.parametrize(
    ("rate", "report_sd", "decimals"), [(0.2, 0.1, 1), (0.2, 0, 1), (0.5, 0, 2), (0.8, 0, 2)]
)
def test_rounding_adds_no_term(rate, report_sd, decimals):
    frame = generate_ratings(lambda value, reward, _: rate * (reward - value), report_sd=report_sd)

    coefficients = select_coefficients(frame.assign(rating=frame["rating"].round(decimals)))

    assert coefficients == pytest.approx({"Q": -rate, "r": rate}, abs=0.006)


def test_participants_may_have_fewer_rows_than_there_are_terms():
    frame = generate_ratings(update_by_delta_rule, participant_count=100, report_sd=0.05)

    terms = ["1", "Q", "r", "Q**2", "r*Q", "Q**3", "r*Q**2"]

    assert select_coefficients(frame.query("trial <= 8"), terms=terms) == pytest.approx(
        {"Q": -0.2, "r": 0.2}, abs=0.02
    )


def test_censored_ratings_are_imputed_by_the_mean_of_the_normal_tail():
    values = generate_ratings(update_by_delta_rule)["rating"].to_numpy()
    trials = bind_to_frame(generate_ratings(update_by_delta_rule), "rating").trials
    trials.values["rating"] = np.clip(values + np.random.default_rng(1).normal(0, 0.15, len(values)), 0, 1)

    imputed = rating_noise.impute_censored_ratings(trials)

    is_high = trials.values["rating"] == 1
    tails = truncnorm((1 - values[is_high]) / 0.15, np.inf, loc=values[is_high], scale=0.15)
    assert imputed.values[is_high].mean() == pytest.approx(tails.mean().mean(), abs=0.01)
    assert imputed.variances[is_high].mean() == pytest.approx(tails.var().mean(), rel=0.15)
    assert np.array_equal(imputed.values[~imputed.is_censored], trials.values["rating"][~imputed.is_censored])


def test_rows_are_not_paired_across_participants_resets_missing_ratings_or_absent_trials():
    frame = pd.DataFrame(
        {
            "participant": [1] * 9 + [2] * 2,
            "block": [1] * 7 + [2] * 2 + [1] * 2,
            "trial": [1, 2, 3, 4, 5, 7, 8, 9, 10, 1, 2],
            "reward": [0, 1] * 5 + [0],
            "rating": [0.4, 0.6, np.nan, 0.6, 0.4, 0.6, 0.4, 0.6, 0.4, 0.6, 0.4],
        }
    )
    trials = bind_to_frame(frame, "rating", reset=["block"]).trials

    assert find_adjacent_rows(trials, last=None).tolist() == [1, 4, 6, 8, 10]
    assert find_adjacent_rows(trials, last=3).tolist() == [6, 8, 10]


def test_outcome_average_restarts_at_each_reset():
    rate = rating_noise.AVERAGING_RATES[6]
    frame = generate_ratings(lambda value, reward, _: rate * (reward - value), participant_count=6)
    frame = frame.assign(participant=frame["participant"] // 2, block=frame["participant"] % 2)
    trials = bind_to_frame(frame.drop(columns="trial"), "rating", reset=["block"]).trials

    predictions = rating_noise.predict_from_outcomes(trials, trials.values["rating"])

    assert predictions == pytest.approx(frame["rating"].to_numpy(), abs=1e-8)


@pytest.mark.parametrize(
    ("options", "expected_q"),
    [
        ({"ridge": 0.2}, -0.2),
        ({"stop": "improvement"}, -0.2),
        ({"optimiser": "stlsq"}, -0.2),
        ({"ensemble": True}, -0.2),
        ({"last": 60}, -0.2),
        ({"target": "next"}, 0.8),
    ],
)
def test_other_options_keep_the_coefficients_unbiased(options, expected_q):
    frame = generate_ratings(update_by_delta_rule, participant_count=100, report_sd=0.1)

    coefficients = select_coefficients(frame, terms=["Q", "r", "Q**2"], **options)

    assert coefficients == pytest.approx({"Q": expected_q, "r": 0.2}, abs=0.006)


def test_parameter_inside_a_term_is_estimated_between_grid_points():
    frame = generate_ratings(
        lambda value, reward, t: np.exp(-t / 17) * (reward - value), participant_count=10
    )

    regression, _, _ = build_regression(frame, terms=["Q", "r", "(r - Q) * exp(-t / decay)"])

    assert regression.term_parameter_values["decay"] == pytest.approx(17, rel=1e-4)


def test_term_that_is_undefined_beyond_the_scale_is_usable_with_censored_ratings():
    frame = generate_ratings(update_by_delta_rule, report_sd=0.15)

    assert list(select_coefficients(frame, terms=["Q", "r", "sqrt(Q)"])) == ["Q", "r"]


@pytest.mark.parametrize("has_constant_ratings", [False, True])
def test_data_without_changes_between_adjacent_ratings_are_rejected(has_constant_ratings):
    frame = generate_ratings(update_by_delta_rule, participant_count=4)
    ratings = 1.0 if has_constant_ratings else frame["rating"].where(frame["trial"] % 2 == 0)

    with pytest.raises(learnfit.InputError, match="No term" if has_constant_ratings else "pairs of ratings"):
        discover_with_sindy(frame.assign(rating=ratings))


def test_paper_settings_need_their_preset():
    paper = DiscoveryOptions(method="sindy", sindy=SindyOptions(preset="paper_ratings"))
    default = DiscoveryOptions(method="sindy")

    assert (paper.sindy.ridge, paper.sindy.rows, paper.terms) == (0.2, "paper", PAPER_TERMS)
    assert (paper.mechanisms, default.mechanisms) == ([], None)
    assert (default.sindy.ridge, default.sindy.rows) == (0, "adjacent")
    assert DiscoveryOptions(**paper.model_dump()) == paper
    with pytest.raises(ValueError, match="paper_ratings"):
        SindyOptions(rows="paper")
    with pytest.raises(ValueError, match="instrumental"):
        SindyOptions(preset="paper_ratings", stop="bic")


@pytest.mark.parametrize(
    ("options", "included", "excluded"),
    [
        ({}, ["instrumented", "censored", "no ridge", "t intervals"], ["LaFollette", "pooled"]),
        ({"ridge": 0.1, "last": 50}, ["0.1 that did not enter", "last 50"], ["no ridge"]),
        ({"preset": "paper_ratings"}, ["people's ratings.", "penalty of 0.2", "5%"], ["instrumented"]),
        ({"preset": "paper_simulations"}, ["The next rating", "R² of 0.9", "unscaled"], ["assumed rating"]),
        (
            {"preset": "paper_ratings", "optimiser": "stlsq", "ensemble": True},
            ["except as stated", "below 0.05", "median"],
            ["Stepwise"],
        ),
    ],
)
def test_description_states_only_what_ran(options, included, excluded):
    options = SindyOptions(**options)

    text = " ".join([*describe_sindy_method(options, 40), *describe_sindy_checks(options, 40, 5)])

    assert [phrase for phrase in [*included, *excluded] if phrase in text] == included


def test_benchmark_distinguishes_the_default_from_the_paper_preset():
    trials = simulate_trials("rw", "none", is_alike=True, participant_count=10, trial_count=60, seed=1)
    _, expected = RULES["rw"]

    default, paper = (
        evaluate_run(trials, preset, expected, 0) for preset in ("instrumental", "paper_ratings")
    )

    assert (default["exact"], default["covered"], default["r"]) == (True, 1, pytest.approx(0.2))
    assert (paper["covered"], paper["r"] < 0.15) == (0, True)
