"""The preparation of noisy ratings for the instrumental regression.

This module predicts each value from outcomes alone, imputes censored ratings, and estimates the noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx
lazy from scipy.signal import lfilter

from learnfit.data.trials import Trials
from learnfit.discovery.rating_jitter import MIN_CENSORING_MARGIN, find_censoring_margin
from learnfit.discovery.rating_regression import INITIAL_RATING
from learnfit.discovery.term_library import compute_trial_numbers

# The learning rates of the outcome averages from which each participant's predictor is chosen.
AVERAGING_RATES = np.geomspace(0.02, 1, 16)
MIN_INTERIOR_SHARE = 0.05
# A larger gap between the observed ratings is not taken for the step of the scale.
MAX_SCALE_STEP = 0.25
IMPUTATION_ITERATIONS = 10
# The first iterations fit uncensored ratings only. That imputes runs of this length exactly without noise.
UNCENSORED_ITERATIONS = 3
# A participant's residual variance is shrunk toward the group's, with this many degrees of freedom.
POOLED_DEGREES_OF_FREEDOM = 5
# At -0.5 the correlation matrix of the residuals approaches singularity.
MIN_RESIDUAL_CORRELATION = -0.495


@dataclass(frozen=True, eq=False)
class ImputedRatings:
    """Arrays with one element for each trial, and the variance that the imputation model leaves."""

    # The ratings, with each censored one replaced by its expectation beyond the end of the scale.
    values: np.ndarray
    # The conditional variance of each element of `values`: 0 unless the rating is censored.
    variances: np.ndarray
    is_censored: np.ndarray
    # The prediction of each rating from the outcomes alone.
    predictions: np.ndarray
    residual_variance: float


def sum_products(columns: np.ndarray, participant_indices: np.ndarray, participant_count: int) -> np.ndarray:
    """Return the Gram matrices [participants, columns, columns]. `participant_indices` must be sorted."""
    boundaries = np.searchsorted(participant_indices, np.arange(1, participant_count))
    return np.array([rows.T @ rows for rows in np.split(columns, boundaries)])


def regress_last_column(gram_matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each participant's least-squares coefficients and sum of squared errors."""
    predictors, cross_products = gram_matrices[:, :-1, :-1], gram_matrices[:, :-1, -1]
    # A negligible ridge makes collinear and empty columns solvable.
    ridge = (1e-11 * predictors + 1e-100) * np.eye(predictors.shape[-1])
    coefficients = np.linalg.solve(predictors + ridge, cross_products[..., None])[..., 0]
    return coefficients, np.maximum(gram_matrices[:, -1, -1] - np.sum(coefficients * cross_products, 1), 0)


def estimate_variances(squared_errors: np.ndarray, degrees_of_freedom: np.ndarray) -> np.ndarray:
    """Return each participant's residual variance, shrunk toward the pooled variance."""
    degrees_of_freedom = np.maximum(degrees_of_freedom, 0)
    pooled_variance = squared_errors.sum() / max(degrees_of_freedom.sum(), 1)
    shrunk_errors = squared_errors + POOLED_DEGREES_OF_FREEDOM * pooled_variance
    return np.asarray(shrunk_errors / (degrees_of_freedom + POOLED_DEGREES_OF_FREEDOM))


def predict_from_outcomes(trials: Trials, ratings: np.ndarray) -> np.ndarray:
    """Predict `ratings` [trials] by a linear function of an exponential average of the outcomes so far.

    Each participant has the rate in `AVERAGING_RATES` with the smallest squared error.
    """
    participants, participant_count = trials.participant_indices, len(trials.participants)
    outcomes = np.nan_to_num(trials.values["reward"] - INITIAL_RATING) * ~trials.skipped
    trial_numbers = compute_trial_numbers(trials).astype(int)
    is_rated = np.isfinite(ratings)
    predictions, min_errors = np.zeros(len(ratings)), np.full(participant_count, np.inf)
    for rate in AVERAGING_RATES:
        average = lfilter([rate], [1, rate - 1], outcomes)
        # Subtract the contribution of earlier episodes.
        average_at_reset = np.append(0, average)[np.arange(1, len(average) + 1) - trial_numbers]
        average -= ((1 - rate) ** np.arange(trial_numbers.max() + 1))[trial_numbers] * average_at_reset
        columns = np.column_stack([np.ones(len(average)), average, ratings])[is_rated]
        gram_matrices = sum_products(columns, participants[is_rated], participant_count)
        coefficients, errors = regress_last_column(gram_matrices)
        intercepts, slopes = coefficients[participants].T
        predictions = np.where(
            (errors < min_errors)[participants], intercepts + slopes * average, predictions
        )
        min_errors = np.minimum(errors, min_errors)
    return predictions


def impute_censored_ratings(trials: Trials) -> ImputedRatings:
    """Replace each rating of 0 or 1 by its expectation under a censored normal regression, fitted by EM.

    Each participant's regression has the prediction from outcomes, the outcome, and the previous rating with
    its square and its product with the outcome. So it follows report noise as well as state noise.
    """
    participants, participant_count = trials.participant_indices, len(trials.participants)
    ratings = np.where(trials.skipped, np.nan, trials.values["rating"])
    outcomes = np.nan_to_num(trials.values["reward"], nan=INITIAL_RATING)
    sides = _find_censored_sides(ratings, participants)
    is_censored = sides != 0
    # On a coarse scale, a rating of 0 stands for any report below half a step.
    margin = find_censoring_margin(trials)
    limits = ratings - sides * (margin if margin > MIN_CENSORING_MARGIN else 0)
    values, variances = ratings, np.zeros(len(ratings))
    predictions = predict_from_outcomes(trials, ratings)
    has_previous = ~trials.reset & np.isfinite(np.roll(ratings, 1))
    is_paired = has_previous & np.isfinite(ratings)
    is_uncensored_pair = is_paired & ~is_censored & ~np.roll(is_censored, 1)
    is_unsaturated_pair = is_paired & ~find_saturated_trials(trials, is_censored)
    previous_predictions = np.where(trials.reset, INITIAL_RATING, np.roll(predictions, 1))

    for iteration in range(IMPUTATION_ITERATIONS if is_censored.any() else 1):
        is_fitted = is_uncensored_pair if iteration < UNCENSORED_ITERATIONS else is_unsaturated_pair
        previous = np.where(has_previous, np.roll(values, 1), previous_predictions)
        predictors = np.column_stack(
            [np.ones(len(ratings)), predictions, outcomes, previous, previous**2, outcomes * previous]
        )
        columns = np.column_stack([predictors, values])[is_fitted]
        gram_matrices = sum_products(columns, participants[is_fitted], participant_count)
        coefficients, errors = regress_last_column(gram_matrices)
        errors += np.bincount(participants[is_fitted], variances[is_fitted], participant_count)
        residual_variances = estimate_variances(errors, gram_matrices[:, 0, 0] - predictors.shape[1])

        # The limits stop an extrapolation from diverging along a run of censored ratings.
        means = np.clip(np.sum(predictors * coefficients[participants], axis=1), -0.5, 1.5)
        sds = np.sqrt(residual_variances[participants] + 1e-18)
        excess, tail_variances = _compute_tail_moments(sides * (means - np.nan_to_num(limits)), sds)
        values, variances = limits + sides * excess, is_censored * tail_variances

    predictions = predict_from_outcomes(trials, values) if is_censored.any() else predictions
    return ImputedRatings(values, variances, is_censored, predictions, float(residual_variances.mean()))


def _find_censored_sides(ratings: np.ndarray, participant_indices: np.ndarray) -> np.ndarray:
    """Return 1 for each rating that is censored at 1, −1 for each that is censored at 0, and otherwise 0.

    A participant with fewer than `MIN_INTERIOR_SHARE` of their ratings inside the scale gives no basis for
    an imputation, so their ratings are taken at face value.
    """
    sides = (ratings >= 1).astype(float) - (ratings <= 0)
    is_rated = np.isfinite(ratings)
    interior_counts = np.bincount(participant_indices, is_rated & (sides == 0))
    is_imputable = interior_counts >= MIN_INTERIOR_SHARE * np.bincount(participant_indices, is_rated)
    return np.asarray(sides * is_imputable[participant_indices])


def find_saturated_trials(trials: Trials, is_censored: np.ndarray) -> np.ndarray:
    """Return a mask of the trials for which the ratings two and three trials earlier are both censored.

    Their value may be far beyond the scale. The mask does not depend on the two ratings in a trial's own
    change, so omitting these trials does not select on that change's noise.
    """
    has_history = compute_trial_numbers(trials) > 3
    return np.asarray(has_history & np.roll(is_censored, 2) & np.roll(is_censored, 3))


def _compute_tail_moments(means: np.ndarray, sds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of normal variables, conditional on their being positive."""
    limits = np.clip(-means / sds, -30, 30)
    hazards = np.sqrt(2 / np.pi) / erfcx(limits / np.sqrt(2))
    return np.maximum(means + sds * hazards, 0), sds**2 * (1 - hazards * (hazards - limits))


def estimate_systematic_rounding(ratings: np.ndarray, residual_variance: float) -> float:
    """Return the squared error per rating that terms could explain because `ratings` are rounded.

    Without noise, the rounding error is a function of the value, and half of its variance is allowed for.
    Normal noise before the rounding makes it random, at the rate of the first term of its Fourier series.
    """
    levels = np.unique(np.round([0, 1, *ratings[np.isfinite(ratings)]], 6))
    step = min(np.diff(levels).min(), MAX_SCALE_STEP)
    rounding_variance = step**2 / 12
    # A residual contains the rounding errors of two ratings.
    noise_variance = max(residual_variance - 2 * rounding_variance, 0)
    return float(rounding_variance / 2 * np.exp(-4 * np.pi**2 * noise_variance / step**2))


def estimate_report_noise(
    ratings: ImputedRatings, outcomes: np.ndarray, rows: np.ndarray
) -> tuple[float, float]:
    """Return the variance of the report noise, and the correlation of successive residuals.

    `rows` are the trials whose rating is paired with the previous one. In a linear regression on that
    rating with slope b, report noise of variance v gives successive residuals a covariance of -b v.
    """
    constant = np.ones(len(rows))
    predictors = np.column_stack([constant, outcomes[rows], ratings.values[rows - 1]])
    instruments = np.column_stack([constant, outcomes[rows], ratings.predictions[rows - 1]])
    coefficients = np.linalg.lstsq(instruments.T @ predictors, instruments.T @ ratings.values[rows])[0]
    residuals = ratings.values[rows] - predictors @ coefficients
    products = (residuals[1:] * residuals[:-1])[np.diff(rows) == 1]
    if products.sum() >= 0 or coefficients[-1] <= 0:
        return 0, 0
    covariance = products.mean()
    report_variance = ratings.variances[rows].mean() - covariance / coefficients[-1]
    correlation = max(covariance / np.mean(residuals**2), MIN_RESIDUAL_CORRELATION)
    return min(report_variance, ratings.residual_variance), correlation
