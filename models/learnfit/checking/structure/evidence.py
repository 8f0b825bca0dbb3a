"""The evidence that a candidate column has each structural role.

Every test compares two readings with equally many parameters, so an irrelevant column makes the fit worse,
not slightly better. Each also has a control that rejects a column that was derived from the responses.
A function returns None if the column's values rule the role out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from learnfit.checking.structure.candidates import Candidate
from learnfit.checking.structure.learner import (
    RESPONSE_TRACE_FEATURES,
    Regression,
    ResponseSeries,
    combine_codes,
)

# A reading is decisively better if it gains this much log-likelihood, and this many standard errors.
MIN_GAIN = 3.5
MIN_STANDARD_ERRORS = 1.0
# A smaller difference in log-likelihood means that two readings are the same.
MIN_DIFFERENCE = 1e-6
# The softmax regression is skipped if the linear one loses this much, and this many standard errors.
_MAX_SCREENING_LOSS = 5.0
_SCREENING_STANDARD_ERRORS = 2.0
# Accuracy changes without the response, at reversals, on at most this fraction of the trials.
_MAX_MISMATCH_FRACTION = 0.08
# A column holds an option's outcome only if it equals the obtained one on this many choices of that option.
_MIN_MATCHING_OUTCOME_COUNT = 20
# The minimum mean number of trials that a participant has with each pair.
_MIN_PAIR_TRIAL_COUNT = 4
# The maximum slope of forced responses on the predictions, as a fraction of the slope of the free ones.
_MAX_FORCED_SLOPE = 0.3
# Forced responses repeat the previous response at the chance rate, within this and their sampling error.
_REPETITION_TOLERANCE = 0.1


@dataclass(frozen=True)
class Evidence:
    """The gain in log-likelihood from reading a column in a role."""

    gain: float
    is_decisive: bool

    @classmethod
    def from_gains(cls, gains: np.ndarray) -> Evidence:
        """Sum the `gains` of independent units, such as participants."""
        gain = float(gains.sum())
        # Estimated from the losses alone, so that one participant's large gain does not count against it.
        standard_error = float(2 * (np.minimum(gains, 0) ** 2).sum()) ** 0.5
        return cls(gain, gain > max(MIN_GAIN, MIN_STANDARD_ERRORS * standard_error))

    @classmethod
    def from_fits(cls, fits: Sequence[Regression], baselines: Sequence[Regression]) -> Evidence:
        """Compare two readings' fits of each response. The slow fits are skipped for a clear loser."""
        pairs = list(zip(fits, baselines, strict=True))
        gains = np.sum([a.log_likelihoods - b.log_likelihoods for a, b in pairs], axis=0)
        is_worse = gains.sum() < -max(
            _MAX_SCREENING_LOSS, _SCREENING_STANDARD_ERRORS * gains.std() * len(gains) ** 0.5
        )
        if is_worse or abs(gains.sum()) < MIN_DIFFERENCE:
            return cls.from_gains(gains)
        gains = np.sum([a.refined_log_likelihoods - b.refined_log_likelihoods for a, b in pairs], axis=0)
        return cls.from_gains(gains)


REJECTED = Evidence(-np.inf, is_decisive=False)
UNDECIDABLE = Evidence(1, is_decisive=False)


def evaluate_reset(candidate: Candidate, is_start: np.ndarray) -> Evidence:
    """Test whether learning restarts on the rows in `is_start`."""
    sample = candidate.sample
    fits = [Regression.from_series(series.add_resets(is_start)) for series in sample.series]
    evidence = Evidence.from_fits(fits, sample.regressions)
    if not evidence.is_decisive or sample.series[0].option_count == 1:
        return evidence
    # After an unsignalled reversal, old values soon become useless too. But they still guide the first
    # response to each stimulus, which they cannot after a reset.
    segments = np.cumsum(is_start)
    is_first = (sample.previous_rows >= 0) & (segments != segments[sample.previous_rows])
    products, squares = (moments[is_first] for moments in sample.row_moments)
    excess = products - 0.5 * squares
    return REJECTED if excess.sum() > 2 * np.sqrt((excess**2).sum()) else evidence


def count_sets(segments: np.ndarray, codes: np.ndarray) -> int:
    """Return the number of distinct `codes` in each of `segments`, summed over the segments."""
    return int(np.count_nonzero(np.bincount(combine_codes(segments, codes))))


def evaluate_pair(candidate: Candidate, codes: np.ndarray) -> Evidence | None:
    """Test whether each of `codes` is a stimulus with values of its own."""
    sample = candidate.sample
    set_count = count_sets(sample.series[0].segments, codes)
    if not np.count_nonzero(sample.is_reset) < set_count <= len(codes) / _MIN_PAIR_TRIAL_COUNT:
        return None
    readings = [series.split_contexts(codes) for series in sample.series]
    evidence = Evidence.from_fits([Regression.from_series(item) for item in readings], sample.regressions)
    if evidence.is_decisive and _compute_specific_learning_gain(candidate, readings[0], codes) < 0:
        return REJECTED
    return evidence


def _compute_specific_learning_gain(
    candidate: Candidate, reading: ResponseSeries, codes: np.ndarray
) -> float:
    """Return the gain from keeping values for each code, with the response traces of both readings given.

    Accuracy or the chosen side predicts the response, but outcomes do not act within its levels only.
    """
    outcomes = reading.outcomes - _compute_group_means(reading.outcomes, codes)
    specific = replace(reading, outcomes=outcomes).compute_features()
    shared = candidate.sample.regressions[0].features
    specific_fit, shared_fit = (
        Regression.from_series(reading, np.concatenate([other[..., RESPONSE_TRACE_FEATURES], own], axis=2))
        for own, other in ((specific, shared), (shared, specific))
    )
    return float((specific_fit.log_likelihoods - shared_fit.log_likelihoods).sum())


def evaluate_forgone(candidate: Candidate) -> Evidence | None:
    """Test whether the column updates the value of the option that was not chosen."""
    sample = candidate.sample
    series = sample.series[0]
    forgone_outcomes = _convert_to_outcome_scale(candidate)
    if forgone_outcomes is None:
        return None
    is_shown = ~np.isnan(forgone_outcomes) & ~np.isnan(series.outcomes)
    if len(sample.outcome_coding[1]) == 2:
        # Seeing the opposite of the obtained outcome is indistinguishable from inferring it.
        if not (forgone_outcomes == series.outcomes)[is_shown].any():
            return UNDECIDABLE
        if not candidate.is_change.any() or candidate.is_derived or _changes_with_response(candidate):
            return None
    if (is_obtained := _flag_matching_option(series, forgone_outcomes)) is not None:
        is_shown &= ~is_obtained
        forgone_outcomes = np.where(is_shown, forgone_outcomes, np.nan)
        if not is_shown.any():
            return None
    # The control has the column's mean for each recent history. It also moves the unchosen value, as
    # forgetting or an inference from the obtained outcome would, but has no information of its own.
    control = np.where(is_shown, _compute_group_means(forgone_outcomes, sample.history_codes), np.nan)

    def fit_with_weight(weight: float) -> Regression:
        weighted_outcomes = control + weight * (forgone_outcomes - control)
        return Regression.from_series(replace(series, forgone_outcomes=weighted_outcomes))

    # People learn less from a forgone outcome than from an obtained one, so half the weight is tested first.
    fit = fit_with_weight(0.5)
    if (fit.log_likelihoods - sample.regressions[0].log_likelihoods).sum() < -_MAX_SCREENING_LOSS:
        return REJECTED
    baseline = fit_with_weight(0)
    evidence = Evidence.from_fits([fit], [baseline])
    if evidence.gain > 0 and not evidence.is_decisive:
        return Evidence.from_fits([fit_with_weight(1)], [baseline])
    return evidence


def flag_obtained_outcomes(candidate: Candidate) -> np.ndarray | None:
    """If the column holds one option's outcome, return the rows on which that option was chosen.

    Such a column equals the obtained outcome on all of those rows, and differs from it on some others.
    """
    outcomes = _convert_to_outcome_scale(candidate)
    return None if outcomes is None else _flag_matching_option(candidate.sample.series[0], outcomes)


def _flag_matching_option(series: ResponseSeries, outcomes: np.ndarray) -> np.ndarray | None:
    differences = np.abs(outcomes - series.outcomes)
    is_different = differences > MIN_DIFFERENCE
    for option in range(series.option_count):
        is_chosen = series.credited_options == option
        if not (is_different & is_chosen).any() and is_different.any():
            match_count = np.count_nonzero(is_chosen & ~np.isnan(differences))
            return np.asarray(is_chosen) if match_count >= _MIN_MATCHING_OUTCOME_COUNT else None
    return None


def _changes_with_response(candidate: Candidate) -> bool:
    """Return whether a two-valued column changes when the response does, and only then, as accuracy does."""
    is_switch, is_comparable = candidate.sample.switches
    is_comparable = is_comparable & (candidate.codes > 0)
    is_mismatch = is_switch != (candidate.codes != candidate.codes[candidate.sample.previous_rows])
    mismatch_count = np.count_nonzero(is_mismatch & is_comparable)
    return bool(mismatch_count <= _MAX_MISMATCH_FRACTION * np.count_nonzero(is_comparable))


def _convert_to_outcome_scale(candidate: Candidate) -> np.ndarray | None:
    """Recode the column as the outcome was. Return None if it has values that the outcome could not have."""
    sample = candidate.sample
    file_outcomes, outcomes = sample.outcome_coding
    if len(outcomes) < 2:
        return None
    if len(outcomes) == 2:
        if candidate.is_continuous or not 1 < len(candidate.levels) <= 2:
            return None
        coding = dict(zip(file_outcomes.tolist(), outcomes.tolist(), strict=True))
        if set(candidate.levels.tolist()) != coding.keys():
            return None
        level_outcomes = np.array([np.nan, *(coding[level] for level in candidate.levels.tolist())])
        return np.asarray(level_outcomes[candidate.codes])
    if candidate.numbers is None or file_outcomes.dtype.kind != "f":
        return None
    low, high = file_outcomes[[0, -1]]
    numbers = candidate.numbers
    margin = (high - low) / 2
    if not low - margin <= np.fmin.reduce(numbers) < np.fmax.reduce(numbers) <= high + margin:
        return None
    return np.asarray(outcomes[0] + (numbers - low) * (outcomes[-1] - outcomes[0]) / (high - low))


def evaluate_forced(candidate: Candidate, is_forced: np.ndarray) -> Evidence:
    """Test whether the responses on the rows in `is_forced` ignore what was learnt."""
    sample = candidate.sample
    series = sample.series[0]
    products, squares = sample.row_moments
    weights = is_forced.astype(float)
    forced_product, forced_square = products @ weights, squares @ weights
    free_square = squares.sum() - forced_square
    if min(forced_square, free_square) < 1e-9:
        return REJECTED
    free_slope = (products.sum() - forced_product) / free_square
    if forced_product / forced_square > 0.5 * free_slope or not _repeats_at_chance(candidate, is_forced):
        return REJECTED

    # Forced responses dilute the weights and the response traces, so fit the free responses alone.
    free_series = replace(series, responses=np.where(is_forced, np.nan, series.responses))
    free_fit = Regression.from_series(free_series)
    features = sample.regressions[0].features
    products, squares = replace(free_fit, features=features).compute_row_moments()
    products, squares = products[is_forced], squares[is_forced]
    if abs(products.sum()) > _MAX_FORCED_SLOPE * squares.sum() + np.sqrt((products**2).sum()):
        return REJECTED
    # Chance against the free responses' prediction, at the variance of a random choice on each contrast.
    chance_variance = 0.25 if series.option_count == 2 else 1 / series.option_count
    return Evidence.from_gains((0.5 * squares - products) / chance_variance)


def _repeats_at_chance(candidate: Candidate, is_forced: np.ndarray) -> bool:
    """Return whether flagged rows repeat the previous response by chance, whatever that row's flag.

    An error follows an error with the same response and a correct trial with another, and a switch never
    repeats, although either may be unrelated to the predictions on average.
    """
    series = candidate.sample.series[0]
    responses = series.responses
    rows = np.flatnonzero(is_forced & (candidate.sample.previous_rows >= 0))
    previous_rows = candidate.sample.previous_rows[rows]
    differences = responses[rows] - responses[previous_rows]
    strata = is_forced[previous_rows].astype(int)
    counts = np.bincount(strata, ~np.isnan(differences), 2)
    repeat_counts = np.bincount(strata, differences == 0, 2)
    chance = 1 / series.option_count
    limits = _REPETITION_TOLERANCE * counts + 2.5 * np.sqrt(counts * chance * (1 - chance))
    return bool((np.abs(repeat_counts - chance * counts) <= limits).all())


def _compute_group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return for each row the mean of `values` in its group, ignoring NaN."""
    is_present = ~np.isnan(values)
    sums = np.bincount(groups, np.where(is_present, values, 0))
    return np.asarray((sums / np.maximum(np.bincount(groups, is_present), 1))[groups])
