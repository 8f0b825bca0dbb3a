"""The regression of rating changes by instrumental variables, with coefficients that differ between people.

The previous rating is a noisy measurement of Q, and its noise is in the change too. So each term is
instrumented by the same term at a prediction of Q from outcomes alone, which that noise does not enter.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky_banded, solve_banded
lazy from scipy.optimize import minimize_scalar

from learnfit.core.statistics import compute_t_margin
from learnfit.data.trials import Trials
from learnfit.discovery import rating_noise
from learnfit.discovery.rating_regression import (
    RatingRegression,
    compute_parameter_grid,
    evaluate_terms,
    find_adjacent_rows,
    read_term_variables,
)
from learnfit.discovery.term_library import TermLibrary
from learnfit_schemas.sindy import SindyOptions

# The floor on the residual SD, which keeps the score finite for ratings without noise.
MIN_RESIDUAL_SD = 0.001
# The prior SD, on the rating scale, of a participant's deviation from the group in one term's contribution.
DEVIATION_SD = 0.15
# Fitting each participant biases the moments, by a chi-squared value proportional to participants / rows per
# participant. The factor was up to 10 in simulations with report noise of SD 0.15, and a term must exceed it.
BIAS_ALLOWANCE = 15
# With fewer rows per participant than this, shrinkage toward the group stops that bias from growing.
MIN_SERIES_LENGTH = 40
# The smallest step of the finite difference that gives a term's curvature in Q.
MIN_DIFFERENCE_STEP = 0.01
# The smallest half-width of an interval, relative to the coefficient. It covers rounding errors.
MIN_RELATIVE_MARGIN = 1e-6
# The instruments read a prediction within these limits, where terms such as log(Q) are finite.
PREDICTION_LIMITS = (0.001, 0.999)


class GroupEstimate(NamedTuple):
    """The fit of one set of terms. The arrays have an element for each term of the library."""

    # The mean over participants, and 0 for a term outside the set.
    coefficients: np.ndarray
    # The half-widths of the 95% intervals.
    margins: np.ndarray
    # The coefficients [participants, terms] of each participant with a nonzero weight.
    participant_coefficients: np.ndarray
    # The chi-squared statistic of the omitted terms, plus `term_penalty` for each included term.
    score: float


@dataclass(frozen=True, eq=False)
class InstrumentalRegression(RatingRegression):
    """A `RatingRegression` with imputed ratings, terms corrected for report noise, and instruments."""

    # The sums of products [participants, terms, ...] of the whitened instruments with the whitened
    # instruments, terms and target.
    instrument_products: np.ndarray
    term_products: np.ndarray
    target_products: np.ndarray
    # The variance [participants] of the whitened residuals.
    residual_variances: np.ndarray
    # The prior precision [terms] of a participant's deviation from the group's coefficient.
    deviation_precisions: np.ndarray
    # The chi-squared value that rounding of the ratings could produce. It is 0 for continuous ratings.
    rounding_allowance: float

    @classmethod
    def from_trials(cls, trials: Trials, library: TermLibrary, options: SindyOptions) -> Self:
        ratings = rating_noise.impute_censored_ratings(trials)
        rows = find_adjacent_rows(trials, options.last)
        rows = rows[~rating_noise.find_saturated_trials(trials, ratings.is_censored)[rows]]
        report_variance, correlation = rating_noise.estimate_report_noise(
            ratings, trials.values["reward"], rows
        )
        variables = read_term_variables(trials, library, rows)
        previous_values = ratings.values[rows - 1]
        target = ratings.values[rows] - (previous_values if options.target == "change" else 0)
        whiten = _create_whitening_filter(rows, correlation)

        def build_design_matrix(parameter_values: Mapping[str, float]) -> np.ndarray:
            return _evaluate_corrected_terms(
                library,
                variables | dict(parameter_values) | {"Q": previous_values},
                report_variance,
                ratings.variances[rows - 1],
            )

        def build_instruments(parameter_values: Mapping[str, float]) -> np.ndarray:
            predictions = np.clip(ratings.predictions[rows - 1], *PREDICTION_LIMITS)
            instruments = evaluate_terms(library, variables | dict(parameter_values) | {"Q": predictions})
            return whiten(np.nan_to_num(instruments, posinf=0, neginf=0))

        parameter_values = _estimate_term_parameters(
            library, lambda values: whiten(build_design_matrix(values)), build_instruments, whiten(target)
        )
        design_matrix = build_design_matrix(parameter_values)
        # `validate_design` reports terms that are not finite.
        finite_design = np.nan_to_num(design_matrix, posinf=0, neginf=0)
        columns = np.column_stack(
            [build_instruments(parameter_values), whiten(finite_design), whiten(target)]
        )
        participant_indices = trials.participant_indices[rows]
        row_counts = np.bincount(participant_indices)
        products = rating_noise.sum_products(columns, participant_indices, len(row_counts))
        term_count = len(library.terms)
        variances = _estimate_residual_variances(products[:, term_count:, term_count:], row_counts)
        variances = np.maximum(variances, MIN_RESIDUAL_SD**2)
        mean_variance = float(variances.mean()) if len(rows) else 1
        rounding_error = rating_noise.estimate_systematic_rounding(trials.values["rating"], mean_variance)
        return cls(
            design_matrix,
            target,
            participant_indices,
            parameter_values,
            instrument_products=products[:, :term_count, :term_count],
            term_products=products[:, :term_count, term_count:-1],
            target_products=products[:, :term_count, -1],
            residual_variances=variances,
            deviation_precisions=np.sum(finite_design**2, axis=0) / max(len(rows), 1) / DEVIATION_SD**2,
            rounding_allowance=len(rows) * rounding_error / mean_variance,
        )

    @property
    def term_penalty(self) -> float:
        """The score of one term: the extended BIC's log(rows) + log(terms), plus allowances for bias."""
        participant_count = self.full_sample_weights.sum()
        series_length = max(len(self.target) / participant_count, MIN_SERIES_LENGTH)
        allowance = BIAS_ALLOWANCE * participant_count / series_length
        return float(np.log(self.design_matrix.size) + allowance + self.rounding_allowance)

    def reduce_rows(self, participant_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a design matrix and target on which least squares is pooled two-stage least squares.

        The last row holds the residual that no term explains, so that relative errors have their usual size.
        """
        basis = _compute_inverse_root(np.tensordot(participant_weights, self.instrument_products, 1))
        design_matrix = basis @ np.tensordot(participant_weights, self.term_products, 1)
        target = basis @ (participant_weights @ self.target_products)
        squared_error = participant_weights @ (
            np.bincount(self.participant_indices) * self.residual_variances
        )
        return np.pad(design_matrix, [(0, 1), (0, 0)]), np.append(target, np.sqrt(squared_error))

    def estimate_full_sample(self, mask: np.ndarray) -> GroupEstimate:
        """Fit the terms in `mask` [terms] to all participants."""
        return self.create_estimator(self.full_sample_weights)(mask)

    def create_estimator(self, participant_weights: np.ndarray) -> Callable[[np.ndarray], GroupEstimate]:
        """Return a function that fits the terms in a mask, with participants counted `participant_weights`.

        Pooling people who differ would weight them by the variance of their Q, which depends on their
        coefficients. So each participant has a two-stage least-squares estimate, and the group's is their
        mean. A participant with little information is shrunk toward that mean, never toward 0.
        """
        included = np.flatnonzero(participant_weights)
        weights, variances = participant_weights[included], self.residual_variances[included, None, None]
        instrument_products, term_products = self.instrument_products[included], self.term_products[included]
        target_products = self.target_products[included, :, None]
        moment_basis = _compute_inverse_root(np.tensordot(weights, variances * instrument_products, 1))
        participant_count = weights.sum()
        t_quantile = compute_t_margin(1, max(participant_count - 1, 1))

        def estimate_terms(mask: np.ndarray) -> GroupEstimate:
            indices = np.flatnonzero(mask)
            identity, columns = np.eye(len(indices)), term_products[:, :, indices]
            gram_matrices, cross_products = (
                instrument_products[:, indices[:, None], indices],
                columns[:, indices],
            )
            first_stage = np.linalg.solve(
                gram_matrices + (1e-11 * gram_matrices + 1e-100) * identity, cross_products
            ).mT
            prior_precisions = variances * self.deviation_precisions[indices] * identity
            # `gains` map the products of a participant's residuals and instruments to their deviation.
            gains = np.linalg.solve(first_stage @ cross_products + prior_precisions, first_stage)
            inverse_slope = np.linalg.pinv(np.tensordot(weights, gains @ cross_products, 1))
            mean = inverse_slope @ np.tensordot(weights, gains @ target_products[:, indices], 1)
            deviations = gains @ (target_products[:, indices] - cross_products @ mean)

            moments = moment_basis @ np.tensordot(weights, target_products - columns @ (mean + deviations), 1)
            influences = deviations[..., 0] @ inverse_slope.T
            sampling_variances = weights @ influences**2 * participant_count / max(participant_count - 1, 1)
            margins = np.maximum(
                t_quantile * np.sqrt(sampling_variances), MIN_RELATIVE_MARGIN * abs(mean.T[0])
            )
            embedding = np.eye(len(mask))[indices]
            return GroupEstimate(
                mean[:, 0] @ embedding,
                margins @ embedding,
                (mean + deviations)[..., 0] @ embedding,
                float(np.sum(moments**2)) + len(indices) * self.term_penalty,
            )

        return estimate_terms


def _estimate_residual_variances(gram_matrices: np.ndarray, row_counts: np.ndarray) -> np.ndarray:
    """Return each participant's residual variance under least squares on all terms.

    If participants have on average no row to spare for that, all get the variance of one pooled regression.
    """
    participant_count, term_count = len(row_counts), gram_matrices.shape[-1] - 1
    if np.maximum(row_counts - term_count, 0).sum() < participant_count:
        gram_matrices, row_counts = gram_matrices.sum(axis=0, keepdims=True), row_counts.sum(keepdims=True)
    _, squared_errors = rating_noise.regress_last_column(gram_matrices)
    return np.resize(
        rating_noise.estimate_variances(squared_errors, row_counts - term_count), participant_count
    )


def _compute_inverse_root(gram_matrix: np.ndarray) -> np.ndarray:
    """Return a square matrix B for which B'B is a generalised inverse of `gram_matrix`."""
    scales = np.sqrt(np.diag(gram_matrix) + 1e-100)
    eigenvalues, eigenvectors = np.linalg.eigh(gram_matrix / np.outer(scales, scales))
    return np.asarray((eigenvectors / np.sqrt(np.where(eigenvalues > 1e-11, eigenvalues, np.inf))).T / scales)


def _create_whitening_filter(rows: np.ndarray, correlation: float) -> Callable[[np.ndarray], np.ndarray]:
    """Return a linear filter that removes `correlation` between the residuals of successive `rows`."""
    is_continued = np.diff(rows, append=-1) == 1
    factor = cholesky_banded([np.ones(len(rows)), correlation * is_continued], lower=True)
    return lambda columns: np.asarray(solve_banded((1, 0), factor, columns, check_finite=False))


def _evaluate_corrected_terms(
    library: TermLibrary,
    variables: Mapping[str, np.ndarray | float],
    report_variance: float,
    imputation_variances: np.ndarray,
) -> np.ndarray:
    """Return unbiased estimates [rows, terms] of the terms at the true Q, given noisy `variables["Q"]`.

    Noise of variance v adds v / 2 times its second derivative to a term's mean, for example v to Q². The
    correction is exact up to cubic terms. Where it is not finite, the term at the rating itself is used.
    """
    values, step = variables["Q"], max(np.sqrt(report_variance), MIN_DIFFERENCE_STEP)
    below, centre, above = (
        evaluate_terms(library, {**variables, "Q": values + offset}) for offset in (-step, 0, step)
    )
    with np.errstate(all="ignore"):
        curvatures = (below - 2 * centre + above) / step**2
        corrected = centre + (imputation_variances - report_variance)[:, None] / 2 * curvatures
    if np.isfinite(corrected).all():
        return np.asarray(corrected)
    uncorrected = evaluate_terms(library, {**variables, "Q": np.clip(values, 0, 1)})
    return np.where(np.isfinite(corrected), corrected, uncorrected)


def _estimate_term_parameters(
    library: TermLibrary,
    build_design_matrix: Callable[[Mapping[str, float]], np.ndarray],
    build_instruments: Callable[[Mapping[str, float]], np.ndarray],
    target: np.ndarray,
) -> dict[str, float]:
    """Set each term parameter in turn to minimise the pooled two-stage error of the whole library."""
    values = {name: library.sample_points[name] for name in library.term_parameters}

    def estimate_parameter(name: str) -> float:
        grid = compute_parameter_grid(library, name)
        # The instruments at several values overidentify the coefficients, which identifies the parameter.
        instruments = np.hstack([build_instruments(values | {name: value}) for value in grid[3::8]])
        projection = _compute_inverse_root(instruments.T @ instruments) @ instruments.T
        projected_target = projection @ target

        def compute_squared_error(value: float) -> float:
            matrix = build_design_matrix(values | {name: value})
            if not np.isfinite(matrix).all():
                return np.inf
            matrix = projection @ matrix
            return float(
                np.sum((projected_target - matrix @ np.linalg.lstsq(matrix, projected_target)[0]) ** 2)
            )

        best_index = int(np.argmin([compute_squared_error(value) for value in grid]))
        bounds = grid[max(best_index - 1, 0)], grid[min(best_index + 1, len(grid) - 1)]
        return float(minimize_scalar(compute_squared_error, bounds=bounds, method="bounded").x)

    for name in library.term_parameters:
        values[name] = estimate_parameter(name)
    return values
