"""SINDy (Brunton et al. 2016) on ratings: sparse regression of each change on the terms, by pysindy.

The noise in a rating appears in both the target and the predictors of this regression. Under least squares
that produces regression to the mean, which Q² can imitate. The default preset uses instrumental variables
instead, and the presets of LaFollette et al. (2025) use least squares.
"""

import warnings
from typing import Any

import numpy as np
lazy import pysindy
lazy from sklearn import config_context

from learnfit.data.trials import Trials
from learnfit.discovery.instrumental_regression import InstrumentalRegression
from learnfit.discovery.instrumental_search import search_term_sets
from learnfit.discovery.rating_regression import RatingRegression
from learnfit.discovery.term_library import TermLibrary
from learnfit_schemas.errors import InputError
from learnfit_schemas.sindy import SindyOptions

# If no equation reaches `options.r_squared`, the threshold is lowered in steps of this size.
R_SQUARED_STEP = 0.01
# An ensemble retains a term if at least this proportion of its members selects it.
MIN_INCLUSION_PROPORTION = 0.5


def build_regression(trials: Trials, library: TermLibrary, options: SindyOptions) -> RatingRegression:
    """Return the regression problem for the estimator of `options.preset`."""
    regression_class = InstrumentalRegression if options.is_instrumental else RatingRegression
    return regression_class.from_trials(trials, library, options)


def _compute_path(design_matrix: np.ndarray, target: np.ndarray, options: SindyOptions) -> np.ndarray:
    """Return the coefficients [equations, terms] on the optimiser's path, sparsest first.

    SSR's path has one equation for each number of terms. STLSQ's has its final equation only.
    """
    term_count = design_matrix.shape[1]
    is_stlsq = options.optimiser == "stlsq"
    if not (target @ design_matrix).any():
        # With constant ratings every coefficient is 0, and SSR has no smallest coefficient to drop.
        return np.zeros((1 if is_stlsq else term_count, term_count))
    optimiser = _create_optimiser(options, term_count)
    # pysindy warns about an empty equation and about collinear terms, both of which the result shows.
    with warnings.catch_warnings(action="ignore"), config_context(skip_parameter_validation=True):
        optimiser.fit(design_matrix, target)
    if is_stlsq:
        return np.asarray(optimiser.coef_).reshape(1, term_count)
    # SSR modifies `history_[0]` in place, so the equation with all terms is solved again.
    norms = np.linalg.norm(design_matrix, axis=0) if options.normalise else 1
    ridge_matrix = np.eye(term_count) * (options.ridge * norms**2 + 1e-12)
    full_equation = np.linalg.solve(design_matrix.T @ design_matrix + ridge_matrix, target @ design_matrix)
    return np.vstack([*reversed(optimiser.history_[1:term_count]), full_equation])


def _create_optimiser(options: SindyOptions, term_count: int) -> Any:
    if options.optimiser == "stlsq":
        return pysindy.STLSQ(threshold=options.threshold, alpha=options.ridge)
    return pysindy.SSR(
        alpha=options.ridge,
        criteria=options.criterion,
        normalize_columns=options.normalise,
        max_iter=max(term_count - 1, 1),
        # pysindy's own selection along the path is not used. With this value it cannot raise an error.
        kappa=0,
        unbias=False,
    )


def select_equation(
    regression: RatingRegression, options: SindyOptions, participant_weights: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return the path [equations, terms], and the index of the equation that `options.stop` selects.

    `participant_weights` holds the number of times that each participant is counted. An
    instrumental regression takes only the sets of terms from the optimiser, and fits them without a ridge.
    """
    if not isinstance(regression, InstrumentalRegression):
        return _select_on_path(regression, options, participant_weights)
    estimate_terms = regression.create_estimator(participant_weights)
    if options.stop == "bic" and options.optimiser == "ssr":
        proposals = _compute_path(*regression.reduce_rows(participant_weights), options) != 0
        estimates = search_term_sets(estimate_terms, proposals, regression.term_penalty)
        selected_index = int(np.argmin([estimate.score for estimate in estimates]))
    else:
        path, selected_index = _select_on_path(regression, options, participant_weights)
        estimates = [estimate_terms(mask) for mask in path != 0]
    return np.array([estimate.coefficients for estimate in estimates]), selected_index


def _select_on_path(
    regression: RatingRegression, options: SindyOptions, participant_weights: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return the optimiser's own path, and the index that the squared error or R² selects."""
    if options.stop == "r_squared" and options.optimiser == "ssr":
        return _select_by_r_squared(regression, options, participant_weights)
    design_matrix, target = regression.reduce_rows(participant_weights)
    path = _compute_path(design_matrix, target, options)
    squared_errors = np.sum((target - path @ design_matrix.T) ** 2, axis=1)
    is_improvement_small = squared_errors[1:] > (1 - options.improvement) * squared_errors[:-1]
    # If every added term improves the fit enough, the last equation is selected.
    return path, int(np.append(is_improvement_small, True).argmax())


def _select_by_r_squared(
    regression: RatingRegression, options: SindyOptions, participant_weights: np.ndarray
) -> tuple[np.ndarray, int]:
    """Hold out the last participant, and select the sparsest equation that reaches the threshold on them."""
    held_out_index = np.flatnonzero(participant_weights)[-1]
    training_weights = participant_weights.copy()
    training_weights[held_out_index] = 0
    if not training_weights.any():
        training_weights = participant_weights
    path = _compute_path(*regression.reduce_rows(training_weights), options)
    r_squared = regression.compute_r_squared(path, regression.participant_indices == held_out_index)
    step_count = max((options.r_squared - r_squared.max()) // R_SQUARED_STEP + 1, 0)
    threshold = options.r_squared - R_SQUARED_STEP * step_count
    return path, int(np.argmax(r_squared >= threshold))


def fit_resample(regression: RatingRegression, options: SindyOptions, rng: np.random.Generator) -> np.ndarray:
    """Return the coefficients [terms] selected on one bootstrap resample of the participants."""
    weights = regression.full_sample_weights
    resampled_weights = rng.multinomial(int(weights.sum()), weights / weights.sum())
    path, selected_index = select_equation(regression, options, resampled_weights)
    return np.asarray(path[selected_index])


def aggregate_ensemble(member_coefficients: np.ndarray) -> np.ndarray:
    """Return the coefficients [terms] of the ensemble `member_coefficients` [resamples, terms].

    A retained term has the median of its nonzero coefficients (Fasel et al. 2022).
    """
    coefficients = np.zeros(member_coefficients.shape[1])
    for term_index, values in enumerate(member_coefficients.T):
        is_selected = values != 0
        if is_selected.mean() >= MIN_INCLUSION_PROPORTION:
            coefficients[term_index] = np.median(values[is_selected])
    return coefficients


def fit_coefficients(
    regression: RatingRegression, options: SindyOptions, resample_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the coefficients [terms] that SINDy selects. Only an ensemble uses `resample_count`, `rng`."""
    if options.ensemble:
        members = [fit_resample(regression, options, rng) for _ in range(resample_count)]
        return aggregate_ensemble(np.array(members))
    path, selected_index = select_equation(regression, options, regression.full_sample_weights)
    return np.asarray(path[selected_index])


def propose_term_masks(trials: Trials, library: TermLibrary, max_count: int) -> np.ndarray:
    """Return masks [equations, terms] of the `max_count` sparsest equations on SSR's path.

    There are no equations if the ratings do not support the regression.
    """
    options = SindyOptions(preset="paper_ratings", rows="adjacent", ridge=1e-6)
    regression = RatingRegression.from_trials(trials, library, options)
    try:
        regression.validate_design(library)
    except InputError:
        return np.zeros((0, len(library.terms)), bool)
    path = _compute_path(*regression.reduce_rows(regression.full_sample_weights), options)
    return np.asarray(path[:max_count] != 0)
