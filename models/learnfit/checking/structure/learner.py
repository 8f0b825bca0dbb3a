"""A reference learner that scores any reading of the trials in one pass, without an optimiser.

Each response is regressed on a fast and a slow trace of the outcomes and of the earlier responses. Each
participant has weights of their own, which are shrunk towards the pooled ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from learnfit.checking.structure.softmax import compute_softmax_log_likelihoods
lazy from learnfit.checking.structure.kernels import fill_features

# The first two features are the outcome traces.
RESPONSE_TRACE_FEATURES = slice(2, 4)
# The weight of the pooled regression in each participant's, as a number of trials.
_PRIOR_TRIAL_COUNT = 40
# The lower bound on a participant's residual variance, as a fraction of the responses' pooled variance.
_MIN_RESIDUAL_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class ResponseSeries:
    """One response column under one reading. Every array but `offsets` has a value for each row."""

    # 1 for a number, such as a rating.
    option_count: int
    # An option's index, or a centred number. NaN where the response is missing or forced.
    responses: np.ndarray
    # The index of the option whose value the outcome updates, or -1.
    credited_options: np.ndarray
    # Centred and standardised; NaN where none was shown.
    outcomes: np.ndarray
    forgone_outcomes: np.ndarray
    # The index of the stimulus, each of which has its own traces.
    contexts: np.ndarray
    # A number that increases at each reset.
    segments: np.ndarray
    # Participant i has the rows from offsets[i] up to offsets[i + 1].
    offsets: np.ndarray

    def split_contexts(self, codes: np.ndarray) -> Self:
        """Return the reading in which each of the non-negative `codes` has its own traces."""
        return replace(self, contexts=combine_codes(self.contexts, codes))

    def add_resets(self, is_reset: np.ndarray) -> Self:
        return replace(self, segments=self.segments + np.cumsum(is_reset))

    def compute_features(self) -> np.ndarray:
        """Return [rows, contrasts, 5]: four predictors, then the response. Unscored rows are zero."""
        context_count = int(self.contexts.max()) + 1
        features = np.zeros((len(self.responses), self.option_count if self.option_count > 2 else 1, 5))
        fill_features(
            self.responses,
            self.credited_options,
            self.outcomes,
            self.forgone_outcomes,
            self.contexts,
            self.segments,
            np.empty((context_count, self.option_count, 4)),
            np.full(context_count, -1),
            features,
        )
        return features


@dataclass(frozen=True, eq=False)
class Regression:
    """The fit of a `ResponseSeries`."""

    features: np.ndarray
    # [participants, predictors]
    weights: np.ndarray
    # [participants]: Gaussian, and penalised by the distance from the pooled weights.
    log_likelihoods: np.ndarray
    series: ResponseSeries

    @classmethod
    def from_series(cls, series: ResponseSeries, features: np.ndarray | None = None) -> Self:
        """Regress the last of `features`, by default those of `series`, on the others."""
        features = series.compute_features() if features is None else features
        _, contrast_count, width = features.shape
        matrix = features.reshape(-1, width)
        blocks = [matrix[start:stop] for start, stop in pairwise((series.offsets * contrast_count).tolist())]
        products = np.array([block.T.dot(block) for block in blocks])
        counts = np.add.reduceat(series.responses == series.responses, series.offsets[:-1], dtype=float)

        pooled = products.sum(axis=0) / max(counts.sum(), 1) + 1e-9 * np.eye(width)
        pooled_weights = np.linalg.solve(pooled[:-1, :-1], pooled[:-1, -1])
        # The prior acts as extra trials that the pooled weights predict without error.
        prior = pooled.copy()
        prior[-1, -1] = pooled[-1, :-1] @ pooled_weights
        products += _PRIOR_TRIAL_COUNT * prior
        weights = np.linalg.solve(products[:, :-1, :-1], products[:, :-1, -1:])[..., 0]
        squared_errors = products[:, -1, -1] - (weights * products[:, -1, :-1]).sum(axis=1)
        floor = _MIN_RESIDUAL_FRACTION * pooled[-1, -1] * (counts + 1)
        dimension_count = max(series.option_count - 1, 1)
        log_likelihoods = -0.5 * dimension_count * counts * np.log(np.maximum(squared_errors, 0) + floor)
        return cls(features, weights, log_likelihoods, series)

    @cached_property
    def refined_log_likelihoods(self) -> np.ndarray:
        """For choices, those of a softmax regression on the same features."""
        if self.series.option_count == 1:
            return self.log_likelihoods
        return compute_softmax_log_likelihoods(self.features, self.series.offsets)

    def compute_row_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's prediction times its response, and its squared prediction.

        The ratio of their sums over some rows is the slope of those responses on the predictions: 1 if they
        follow what was learnt as the other rows do, and 0 if they ignore it.
        """
        row_weights = np.repeat(self.weights, np.diff(self.series.offsets), axis=0)
        predictions = np.einsum("rcf,rf->rc", self.features[..., :-1], row_weights)
        return (predictions * self.features[..., -1]).sum(axis=1), (predictions**2).sum(axis=1)


def combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a non-negative code, below the number of rows, for each combination of two such codes."""
    codes: np.ndarray = first * (int(second.max()) + 1) + second
    return codes if codes.max() < len(codes) else np.unique(codes, return_inverse=True)[1]
