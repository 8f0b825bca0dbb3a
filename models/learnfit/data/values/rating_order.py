"""Aligning ratings that were made before their row's outcome with models that rate after it."""

import re
from collections.abc import Mapping

import numpy as np

from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error, format_data_options

_PREDICTION_NAME = re.compile(r"predict|expect|forecast|anticipat|guess", re.IGNORECASE)
_MIN_PAIR_COUNT = 20
_MAX_ROW_COUNT = 20_000
_MIN_Z_SCORE = 3.5
# Ratings that follow their outcome almost never favour the previous one, so less evidence is needed.
_MIN_BEFORE_Z_SCORE = 2


def align_ratings(
    table: Table, layout: Layout, options: DataOptions, values: Mapping[str, np.ndarray], reset: np.ndarray
) -> tuple[dict[str, np.ndarray], ReadingNotes]:
    """Return `values` with each rating on the row of the outcome that it follows.

    With `rating_order: before`, each rating moves to the previous row, and the first after a `reset` is
    dropped. Without `rating_order`, raise `InputError` if the ratings may precede their row's outcome.
    """
    aligned_values = dict(values)
    column = layout.columns.get("rating")
    outcome_name = column.follows if column else None
    if outcome_name is None or not {"rating", outcome_name} <= values.keys():
        if options.rating_order == "before":
            raise InputError(
                "Only models that observe a rating after its outcome take a rating_order. In a model or task "
                "of your own, observe the rating before the update, and "
                f"set {format_data_options(rating_order=None)}.",
                "rating_order",
            )
        return aligned_values, ReadingNotes()
    if options.rating_order is None:
        order = _infer_rating_order(values["rating"], values[outcome_name], reset)
        return aligned_values, _check_rating_order(table.source_columns["rating"], order)
    if options.rating_order == "before":
        aligned_values["rating"] = np.append(np.where(reset, np.nan, values["rating"])[1:], np.nan)
    return aligned_values, ReadingNotes.from_column("rating", order=options.rating_order)


def _check_rating_order(source: str, order: str | None) -> ReadingNotes:
    if order == "before":
        observation = f"{source!r} moves with the previous row's outcome, not with its own row's."
    elif not _PREDICTION_NAME.search(source):
        if order == "after":
            return ReadingNotes()
        return ReadingNotes.from_assumption(
            f"{source!r} was read as made after its row's outcome. The data do not show which came first."
        )
    elif order == "after":
        return ReadingNotes.from_assumption(
            f"{source!r} was read as made after its row's outcome, since it moves with that outcome."
        )
    else:
        observation = f"{source!r} may be a prediction, and the data do not show which outcome it follows."
    raise create_ambiguity_error(
        f"{observation} The rating task expects each rating to follow its row's outcome.",
        Answer("it was made before that outcome was shown", {"rating_order": "before"}),
        Answer("it was made after it, or your equations observe it first", {"rating_order": "after"}),
        path="rating_order",
    )


def _infer_rating_order(ratings: np.ndarray, rewards: np.ndarray, reset: np.ndarray) -> str | None:
    """Regress each rating on its row's reward, and on the previous row's reward and rating.

    Return "before" or "after" if the two rewards' coefficients are decisive, and otherwise None.
    """
    ratings, rewards, reset = ratings[:_MAX_ROW_COUNT], rewards[:_MAX_ROW_COUNT], reset[:_MAX_ROW_COUNT]
    variables = [rewards[1:], rewards[:-1], ratings[:-1], ratings[1:]]
    if 2 * np.isnan(ratings[1:] + ratings[:-1]).sum() > len(ratings):
        # Ratings on only some trials seldom have a previous one.
        del variables[2]
    samples = np.stack(variables)
    samples = samples.compress(~reset[1:] & ~np.isnan(samples.sum(axis=0)), axis=1)
    pair_count = samples.shape[1]
    if pair_count < _MIN_PAIR_COUNT:
        return None
    covariance = np.cov(samples)
    if np.linalg.matrix_rank(covariance[:-1, :-1]) < len(variables) - 1:
        return None
    precision = np.linalg.inv(covariance[:-1, :-1])
    coefficients = precision @ covariance[:-1, -1]
    residual_variance = max(covariance[-1, -1] - coefficients @ covariance[:-1, -1], 1e-12)
    errors = precision * residual_variance / (pair_count - len(variables))
    current, previous = np.abs(coefficients[:2])
    difference_error = np.sqrt(errors[0, 0] + errors[1, 1] - 2 * errors[0, 1])
    if previous > 2 * current:
        return "before" if previous - current > _MIN_BEFORE_Z_SCORE * difference_error else None
    return "after" if current > _MIN_Z_SCORE * np.sqrt(errors[0, 0]) else None
