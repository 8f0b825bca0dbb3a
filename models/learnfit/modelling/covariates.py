"""Read the columns by which a parameter varies between trials or between participants."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from learnfit.data.cells import format_value
from learnfit.data.table import format_value_list
from learnfit.data.trials import Trials
from learnfit_schemas.errors import InputError
from learnfit_schemas.models import Modulation

MAX_LEVELS = 32
# A modulator of at most this magnitude is rounding error from centring, and is set to 0.
ZERO_TOLERANCE = 1e-12


class Modulator(NamedTuple):
    """The covariate m in logistic(logit(parameter) + omega × m)."""

    # [rows], with 0 where it is missing.
    values: np.ndarray
    # [participants]: whether it is missing on any trial that is not skipped.
    is_missing: np.ndarray
    is_log_scale: bool


def encode_levels(trials: Trials, column: str) -> tuple[np.ndarray, list[str]]:
    """Return each row's level of `column` as a code from 1 (0 on skipped rows), and the level names."""
    codes, levels = pd.factorize(trials.get_column(column).where(~trials.skipped), sort=True)
    _require_valid_rows(trials, codes >= 0, f"{column} is empty")
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{column} has {len(levels)} levels; the limit is {MAX_LEVELS}. For a number, use `modulated_by`."
        )
    level_names = [format_value(level) for level in levels]
    if len({name.casefold() for name in level_names}) < len(level_names):
        raise InputError(
            f"Some levels of {column} differ only in letter case: {format_value_list(level_names)}."
        )
    return codes + 1.0, level_names


def get_participant_values(trials: Trials, column: str) -> pd.Series:
    """Return each participant's single value of `column`, which may be empty on some of their rows."""
    groups = trials.get_column(column).groupby(trials.participant_indices)
    distinct_counts = groups.nunique().to_numpy()
    if (distinct_counts != 1).any():
        index = np.argmax(distinct_counts != 1)
        problem = "is empty" if distinct_counts[index] == 0 else "varies, but must be the same on every trial"
        raise InputError(f"Participant {trials.participants[index]!r}: {column} {problem}.")
    values = groups.first()
    is_infinite = values.isin([np.inf, -np.inf]).to_numpy()
    if is_infinite.any():
        raise InputError(
            f"Participant {trials.participants[np.argmax(is_infinite)]!r}: {column} is infinite."
        )
    return values


def compute_modulator(trials: Trials, modulation: Modulation) -> Modulator:
    """Transform, summarise and centre the column of `modulation`.

    It may have missing values for one participant or a fifth of them, but not for all.
    """
    column = modulation.column
    raw_values = trials.get_column(column)
    if raw_values.name in trials.values and raw_values.dtype.kind not in "iuf":
        # Words such as loss and win have no magnitude, so the recoded numbers stand for them.
        raw_values = trials.frame[raw_values.name]
    values = pd.to_numeric(raw_values, errors="coerce").astype(float)
    _require_valid_rows(trials, np.isfinite(values) | raw_values.isna(), f"{column} is not a number")
    values = values.where(~trials.skipped)
    is_log_scale = modulation.transform == "log"
    if is_log_scale:
        _require_valid_rows(trials, ~(values <= 0), f"{column} is not positive, so it has no logarithm")
        values = np.log(values)
    if modulation.over:
        group_keys = _get_group_keys(trials, modulation.over)
        values = values.groupby(group_keys).transform(modulation.summary).where(~trials.skipped)

    participant_count = len(trials.participants)
    missing_rows = values.isna() & ~trials.skipped
    is_missing = np.bincount(trials.participant_indices[missing_rows], minlength=participant_count) > 0
    if is_missing.all() or is_missing.sum() > max(1, participant_count / 5):
        extent = f" throughout this {modulation.over}" if modulation.over else ""
        problem = f"{column} is empty{extent}, as it is somewhere for {is_missing.sum()} participants"
        _require_valid_rows(trials, values.notna(), problem)

    if modulation.centre:
        values -= values.groupby(trials.participant_indices).transform("mean")
    values = np.asarray(values.where(values.abs() > ZERO_TOLERANCE, 0.0))
    if not values.any():
        raise InputError(f"{column} does not vary within any participant.")
    return Modulator(values, is_missing, is_log_scale)


def _get_group_keys(trials: Trials, column: str) -> list[np.ndarray | pd.Series]:
    """Return the `groupby` keys that identify each participant's levels of `column`."""
    levels = trials.get_column(column)
    _require_valid_rows(trials, levels.notna(), f"{column} is empty")
    if levels.name == "block" and "session" in trials.frame:
        # Block numbers often restart in each session.
        return [trials.participant_indices, trials.frame["session"], levels]
    return [trials.participant_indices, levels]


def _require_valid_rows(trials: Trials, is_valid: np.ndarray | pd.Series, problem: str) -> None:
    """Report `problem` at the first row that is not skipped and where `is_valid` is false."""
    invalid_rows = np.flatnonzero(~np.asarray(is_valid) & ~trials.skipped)
    if len(invalid_rows):
        row = trials.frame.iloc[invalid_rows[0]]
        raise InputError(f"Participant {row['participant']!r}, trial {row['trial']}: {problem}.")
