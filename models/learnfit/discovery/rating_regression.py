"""The regression problem that SINDy solves: one row for each pair of consecutive ratings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from learnfit.data.trials import Trials
from learnfit.discovery.term_library import TermLibrary, compute_trial_numbers
from learnfit.language.expressions import evaluate_expression
from learnfit.language.priors import parse_distribution
from learnfit_schemas.errors import InputError
from learnfit_schemas.sindy import SindyOptions

# The number of prior quantiles tried for each term parameter.
PARAMETER_GRID_SIZE = 24
# The rating that is assumed before the first trial of an episode.
INITIAL_RATING = 0.5


@dataclass(frozen=True, eq=False)
class RatingRegression:
    """The regression of the change in a rating, or of the next rating, on the terms."""

    # The values [rows, terms] of the library's terms.
    design_matrix: np.ndarray
    target: np.ndarray
    # The participant of each row.
    participant_indices: np.ndarray
    # The values of the term parameters at which `design_matrix` was evaluated.
    term_parameter_values: dict[str, float]

    @classmethod
    def from_trials(cls, trials: Trials, library: TermLibrary, options: SindyOptions) -> Self:
        pairs = _build_rating_pairs(trials, library, options)
        target = pairs.changes + pairs.variables["Q"] if options.target == "next" else pairs.changes

        def build_design_matrix(parameter_values: Mapping[str, float]) -> np.ndarray:
            return evaluate_terms(library, pairs.variables | dict(parameter_values))

        def compute_squared_error(parameter_values: Mapping[str, float]) -> float:
            matrix = build_design_matrix(parameter_values)
            if not np.isfinite(matrix).all():
                return np.inf
            return float(np.sum((target - matrix @ np.linalg.lstsq(matrix, target)[0]) ** 2))

        # A linear regression cannot estimate a parameter inside a term. Each in turn is set to the prior
        # quantile at which least squares on the whole library has the smallest error.
        parameter_values = {name: library.sample_points[name] for name in library.term_parameters}
        for name in library.term_parameters:
            grid = [parameter_values | {name: value} for value in compute_parameter_grid(library, name)]
            parameter_values = min(grid, key=compute_squared_error)
        return cls(build_design_matrix(parameter_values), target, pairs.participant_indices, parameter_values)

    def validate_design(self, library: TermLibrary) -> None:
        """Raise an `InputError` if there are too few rows, or a term's column is not finite or is all 0."""
        participant_count = len(np.unique(self.participant_indices))
        min_row_count = 2 * len(library.terms) + 1
        if participant_count < 2 or len(self.target) < min_row_count:
            raise InputError(
                f"The regression needs at least {min_row_count} pairs of ratings from at least 2 "
                f"participants, and has {len(self.target)} from {participant_count}.",
                "data",
            )
        for term, column in zip(library.terms, self.design_matrix.T, strict=True):
            if not (np.isfinite(column).all() and column.any()):
                raise InputError(
                    f"`{term.text}` is not finite at some ratings, or is 0 at all of them. Remove this term.",
                    "terms",
                )

    @property
    def full_sample_weights(self) -> np.ndarray:
        """The weights [participants] without resampling: 1 for a participant with any rows, otherwise 0."""
        return (np.bincount(self.participant_indices) > 0).astype(float)

    def reduce_rows(self, participant_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return an equivalent design matrix and target with at most one row more than there are terms.

        They are the R factor of a QR decomposition, so they have the same sums of squares and products as
        the rows of all participants, each repeated as often as `participant_weights` states.
        """
        row_scales = np.sqrt(participant_weights[self.participant_indices])
        rows = np.column_stack([self.design_matrix, self.target]) * row_scales[:, None]
        factor = np.asarray(np.linalg.qr(rows, mode="r"))
        return factor[:, :-1], factor[:, -1]

    def compute_r_squared(
        self, coefficients: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return the R² on `rows` of each equation in `coefficients` [equations, terms]."""
        residuals = self.target[rows] - coefficients @ self.design_matrix[rows].T
        return np.asarray(1 - np.mean(residuals**2, axis=1) / max(self.target[rows].var(), 1e-300))


def evaluate_terms(library: TermLibrary, variables: Mapping[str, np.ndarray | float]) -> np.ndarray:
    """Return the values [rows, terms] of the library's terms at `variables`."""
    # Adding zeros broadcasts a constant term.
    zeros = np.zeros_like(variables["Q"])
    return np.column_stack([evaluate_expression(term.tree, variables) + zeros for term in library.terms])


def compute_parameter_grid(library: TermLibrary, name: str) -> list[float]:
    """Return `PARAMETER_GRID_SIZE` evenly spaced quantiles of the prior of the term parameter `name`."""
    parameter = library.term_parameters[name]
    probabilities = (np.arange(PARAMETER_GRID_SIZE) + 0.5) / PARAMETER_GRID_SIZE
    quantiles = parse_distribution(parameter.prior).compute_quantiles(probabilities, parameter.bounds)
    return [float(quantile) for quantile in quantiles]


def read_term_variables(trials: Trials, library: TermLibrary, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the variables other than `Q` that the terms read, at the trials with the indices `rows`."""
    column_names = library.sample_points.keys() & trials.values.keys()
    variables = {name: trials.values[name][rows] for name in column_names}
    return variables | {"r": trials.values["reward"][rows], "t": compute_trial_numbers(trials)[rows]}


def find_adjacent_rows(trials: Trials, last: int | None) -> np.ndarray:
    """Return the indices of the rated trials that directly follow a rated trial of the same episode.

    A step in the column `trial` above its median means that trials are absent from the data.
    """
    rated_rows = _find_rated_rows(trials)
    rows = rated_rows[_is_among_last(trials, rated_rows, last)]
    rows = rows[~trials.reset[rows] & np.isin(rows - 1, rated_rows)]
    trial_numbers = trials.frame["trial"].to_numpy(float)
    steps = trial_numbers[rows] - trial_numbers[rows - 1]
    return np.asarray(rows[~(steps > np.nanmedian(steps))]) if np.isfinite(steps).any() else rows


def _find_rated_rows(trials: Trials) -> np.ndarray:
    return np.flatnonzero(np.isfinite(trials.values["rating"] + trials.values["reward"]) & ~trials.skipped)


def _is_among_last(trials: Trials, rows: np.ndarray, last: int | None) -> np.ndarray:
    """Return a mask of each participant's final `last` elements of `rows`, or of all if `last` is None."""
    row_participants = trials.participant_indices[rows]
    participant_ends = np.searchsorted(row_participants, row_participants, "right")
    return np.asarray(participant_ends - np.arange(len(rows)) <= (last or len(rows)))


class _RatingPairs(NamedTuple):
    """Arrays with one element for each pair of ratings."""

    # The variables that the terms read. `Q` is the earlier rating.
    variables: dict[str, np.ndarray]
    changes: np.ndarray
    participant_indices: np.ndarray


def _build_rating_pairs(trials: Trials, library: TermLibrary, options: SindyOptions) -> _RatingPairs:
    """Pair each rating with the previous one, as `options.rows` and `options.last` specify."""
    ratings = trials.values["rating"]
    episodes = np.cumsum(trials.reset)
    rows = _find_rated_rows(trials)
    is_episode_start = np.diff(episodes[rows], prepend=0) > 0
    previous_ratings = np.where(is_episode_start, INITIAL_RATING, np.roll(ratings[rows], 1))
    is_retained = _is_among_last(trials, rows, options.last)
    rows = rows[is_retained]
    previous_ratings = previous_ratings[is_retained]
    is_episode_start = is_episode_start[is_retained]

    variables = read_term_variables(trials, library, rows) | {"Q": previous_ratings}
    changes = ratings[rows] - previous_ratings
    participant_indices = trials.participant_indices[rows]

    if options.rows == "adjacent":
        is_adjacent = ~is_episode_start & (np.diff(rows, prepend=0) == 1)
        return _RatingPairs(
            {name: values[is_adjacent] for name, values in variables.items()},
            changes[is_adjacent],
            participant_indices[is_adjacent],
        )

    # LaFollette et al. (2025) end each episode with a row that repeats the last change, with every variable
    # except Q at the placeholder −1. With these rows the terms read t − 1, so t = 0 gives that placeholder.
    is_episode_end = np.diff(episodes[rows], append=0) != 0
    episode_count = is_episode_end.sum()
    padding = dict.fromkeys(variables, np.full(episode_count, -1.0))
    padding |= {"Q": ratings[rows][is_episode_end], "t": np.zeros(episode_count)}
    return _RatingPairs(
        {name: np.concatenate([values, padding[name]]) for name, values in variables.items()},
        np.concatenate([changes, changes[is_episode_end]]),
        np.concatenate([participant_indices, participant_indices[is_episode_end]]),
    )
