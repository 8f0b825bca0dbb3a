"""Reading a column such as `correct_choice`, which may hold the correct option or a 0/1 accuracy flag."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from learnfit.behaviour.kernels import find_previous_rows
from learnfit.data.cells import broadcast_to_rows, format_value
from learnfit.data.notes import ReadingNotes
from learnfit.data.trials import Trials
from learnfit.data.values.coding import find_binary_coding
from learnfit_schemas.suggestions import format_data_options

# The name to which `data.columns` maps a column in order to state that it is an accuracy flag.
ACCURACY_FLAG_NAME = "is_correct"
# The correct option of an error on which the flag does not reveal it. It equals no choice.
UNKNOWN_OPTION = -1.0

# The natural logarithm of the odds 100 to 1.
_STRONG_LOG_ODDS = 4.6
# A correct option is stable if it changes on at most this share of a stimulus's repeated presentations.
_MAX_STABLE_CHANGE_RATE = 0.1
# The number of changes by which one reading must be more stable than the other.
_MIN_CHANGE_MARGIN = 5
# Where sides are random, a flag that is nearly always 1 resembles a stable option but implies chance
# accuracy. So stability decides only for a reading whose accuracy is at most this much below the other's.
_MAX_ACCURACY_DEFICIT = 0.2


@dataclass(frozen=True, eq=False)
class CorrectOptions:
    """The reading of one column. `options` has each row's correct option, and is None if that is unknown."""

    options: np.ndarray | None = None
    is_from_flag: bool = False
    can_score_simulations: bool = True
    notes: ReadingNotes = field(default_factory=ReadingNotes)


@dataclass(frozen=True, eq=False)
class _Evidence:
    """The rows that have both a choice and a value in the column that is being read."""

    choices: np.ndarray
    contexts: np.ndarray
    outcomes: np.ndarray | None
    # The index of the previous row with the same context, or -1.
    previous_rows: np.ndarray

    def count_changes(self, values: np.ndarray) -> int:
        return int(((values != values[self.previous_rows]) & (self.previous_rows >= 0)).sum())

    def count_implied_changes(self, flags: np.ndarray, option_count: int) -> int:
        """Count the changes of the correct option that `flags` imply, if they are accuracy flags."""
        is_repeat = self.choices == self.choices[self.previous_rows]
        has_same_flag = flags == flags[self.previous_rows]
        is_change = np.where(has_same_flag, ~is_repeat & ((flags == 1) | (option_count == 2)), is_repeat)
        return int((is_change & (self.previous_rows >= 0)).sum())

    def is_stable(self, change_count: int) -> bool:
        return bool(change_count <= _MAX_STABLE_CHANGE_RATE * (self.previous_rows >= 0).sum())

    def compute_outcome_log_odds(self, is_correct: np.ndarray) -> float:
        """Return the log-likelihood ratio that `is_correct` raises the outcome within a context."""
        if self.outcomes is None:
            return 0.0
        has_outcome = ~np.isnan(self.outcomes)
        contexts = self.contexts[has_outcome]
        row_counts = np.bincount(contexts)
        x, y = (
            values - (np.bincount(contexts, values) / np.maximum(row_counts, 1))[contexts]
            for values in (is_correct[has_outcome].astype(float), self.outcomes[has_outcome])
        )
        if (covariance := x @ y) <= 1e-9:
            return 0.0
        unexplained_share = max(1 - covariance**2 / ((x @ x) * (y @ y)), 1e-3)
        return float(-(len(x) - np.count_nonzero(row_counts)) / 2 * np.log(unexplained_share))


def read_correct_options(
    trials: Trials, column: pd.Series, choice: str, contexts: np.ndarray, outcomes: np.ndarray | None
) -> CorrectOptions:
    """Read `column` of `trials.frame`. `contexts` and `outcomes` have an entry for each row."""
    name = str(column.name)
    levels = list(range(1, trials.level_counts[choice] + 1)) if choice in trials.level_counts else [0, 1]
    # A column that a model reads has already been recoded, and generated trials hold true options.
    if name in trials.values or trials.source_table is None:
        return CorrectOptions(_map_cells(column, [str(level) for level in levels], levels))
    options = _map_cells(column, trials.get_level_names(choice) or [str(level) for level in levels], levels)
    flag_coding = find_binary_coding(trials.source_table, name) or [0, 1]
    flags = _map_cells(column, [format_value(level) for level in flag_coding], [0, 1])
    is_stated = name in trials.reading["columns"]
    is_stated_flag = is_stated and name == ACCURACY_FLAG_NAME
    if flags is None or (is_stated and not is_stated_flag and options is not None):
        return CorrectOptions(options)

    choices = trials.values[choice]
    rows = ~np.isnan(flags + choices) & ~trials.skipped
    if not rows.any():
        return CorrectOptions(options)
    evidence = _Evidence(
        choices[rows],
        contexts[rows],
        None if outcomes is None else outcomes[rows],
        find_previous_rows(contexts[rows][None])[0],
    )
    source = trials.source_columns.get(name, name)
    notes = ReadingNotes()
    if not is_stated_flag:
        # If the column is not in the coding of the choices, it may still count the options from 0.
        rival_options = flags + levels[0] if options is None else options
        is_flag = _is_accuracy_flag(evidence, flags[rows], rival_options[rows], len(levels))
        if is_flag is False and options is not None:
            return CorrectOptions(options)
        if not is_flag:
            return CorrectOptions(notes=_create_ambiguity_warning(name, source, options is not None))
        notes = ReadingNotes.from_assumption(
            f"The column {source!r} is read as whether each choice was correct, not as the correct option."
        )
    options = np.full(len(rows), np.nan)
    options[rows], can_score_simulations = _derive_options(evidence, flags[rows], levels)
    return CorrectOptions(options, True, can_score_simulations, notes)


def _map_cells(column: pd.Series, texts: list[str], numbers: list[int]) -> np.ndarray | None:
    """Replace each of `texts`, in any case, by its number. Return None if `column` has any other value."""
    number_by_text = dict(zip((text.lower() for text in texts), numbers, strict=False))
    codes, values = pd.factorize(column)
    value_numbers = [number_by_text.get(format_value(value).lower()) for value in values]
    if not value_numbers or None in value_numbers:
        return None
    return broadcast_to_rows(value_numbers, codes, np.nan)


def _is_accuracy_flag(
    evidence: _Evidence, flags: np.ndarray, options: np.ndarray, option_count: int
) -> bool | None:
    """Return whether the data favour the reading `flags` over the reading `options`, or None if neither."""
    matches_option = evidence.choices == options
    if (matches_option == flags).all():
        return False
    flag_log_odds = evidence.compute_outcome_log_odds(flags)
    log_odds = flag_log_odds - evidence.compute_outcome_log_odds(matches_option)
    if abs(log_odds) >= _STRONG_LOG_ODDS:
        return log_odds > 0

    option_changes = evidence.count_changes(options)
    flag_changes = evidence.count_implied_changes(flags, option_count)
    if option_changes == 0 and flag_changes > 0:
        # A flag would be constant only if no stimulus ever had both a correct choice and an error.
        return False
    is_flag = flag_changes < option_changes
    fewer_changes, more_changes = sorted([option_changes, flag_changes])
    accuracy_deficit = (matches_option.mean() - flags.mean()) * (1 if is_flag else -1)
    if (
        evidence.is_stable(fewer_changes)
        and more_changes >= 2 * fewer_changes + _MIN_CHANGE_MARGIN
        and (fewer_changes == 0 or accuracy_deficit <= _MAX_ACCURACY_DEFICIT)
    ):
        return is_flag
    return None


def _derive_options(evidence: _Evidence, flags: np.ndarray, levels: list[int]) -> tuple[np.ndarray, bool]:
    """Return the correct options that `flags` imply, and whether they can score other choices too."""
    choices, is_correct = evidence.choices, flags == 1
    change_count = evidence.count_implied_changes(flags, len(levels))
    if len(levels) == 2:
        return np.where(is_correct, choices, sum(levels) - choices), evidence.is_stable(change_count)
    # An error reveals no option, so it takes the option that was correct elsewhere in its context.
    context_options = np.full(evidence.contexts.max() + 1, UNKNOWN_OPTION)
    context_options[evidence.contexts[is_correct]] = choices[is_correct]
    options = context_options[evidence.contexts]
    if (options != UNKNOWN_OPTION).all() and ((options == choices) == is_correct).all():
        return options, True
    return np.where(is_correct, choices, UNKNOWN_OPTION), False


def _create_ambiguity_warning(name: str, source: str, is_in_choice_coding: bool) -> ReadingNotes:
    flag_setting = format_data_options(columns={ACCURACY_FLAG_NAME: source})
    if is_in_choice_coding:
        option_advice = f"set {format_data_options(columns={name: source})}"
    else:
        option_advice = "write it as the choices are written"
    return ReadingNotes.from_warning(
        "accuracy_unclear",
        f"Accuracy is left out, because the column {source!r} could be the correct option or an accuracy "
        f"flag. If it says whether each choice was correct, set {flag_setting}. "
        f"If it is the correct option, {option_advice}.",
    )
