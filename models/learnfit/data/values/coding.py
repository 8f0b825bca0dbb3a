"""Encoding option, flag and label columns as the numbers that models use.

A *coding* lists the values that a file uses for levels 1, 2, ..., in that order.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from string import ascii_lowercase

import numpy as np
import pandas as pd

from learnfit.data.cells import (
    EMPTY_MARKERS,
    NUMERIC_MISSING_MARKERS,
    broadcast_to_rows,
    convert_to_json_value,
    convert_to_numbers,
    count_codes,
    factorise_numbers,
    format_value,
    parse_column,
    unwrap_list,
)
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table, format_value_list
from learnfit_schemas.data import Levels
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import MAX_OPTIONS
from learnfit_schemas.suggestions import format_data_options

type Coding = list[float | str]

_SEVERAL_KEYS = re.compile(r"\[.*,.*\]")
# Text that commonly marks a missed trial, and is therefore never inferred to be an option.
_NO_RESPONSE = re.compile(
    r"miss.*|time.?(d.?)?out|no.?(resp|answer|choice|key).*|too.?(slow|late)|late|omi(t|ss).*|nr|#.*|[?*_-]+|"
    + "|".join(map(re.escape, NUMERIC_MISSING_MARKERS))
)
# Pairs of words for 0 and 1.
_BINARY_CODINGS = [
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("free", "forced"),
    ("nogo", "go"),
    ("no-go", "go"),
    ("no_go", "go"),
    ("no go", "go"),
    ("incorrect", "correct"),
    ("wrong", "correct"),
    ("loss", "win"),
    ("lose", "win"),
    ("loss", "gain"),
    ("unrewarded", "rewarded"),
    ("no reward", "reward"),
]


def count_levels(levels: Levels) -> int:
    return levels if isinstance(levels, int) else len(levels)


def describe_coding(name: str, coding: Coding) -> ReadingNotes:
    return ReadingNotes.from_column(name, levels=[format_value(level) for level in coding])


def _assign_empty_levels(table: Table, name: str, levels: Coding, values: np.ndarray) -> None:
    """Set `values` to the number of the level that stands for each empty cell, if `levels` has one.

    A marker such as `None` stands for the cells that hold it, and "" for all other empty cells.
    """
    texts = [format_value(level).strip().lower() for level in levels]
    markers = sorted((text for text in texts if text in EMPTY_MARKERS), reverse=True)
    for marker in markers:
        is_match = np.isnan(values) & table.flag_empty_cells(name)
        # A data frame has no text for None or NA, so there any marker stands for the empty cells.
        if marker and (is_marker := is_match & ~table.flag_empty_cells(name, except_marker=marker)).any():
            is_match = is_marker
        elif marker and (len(markers) > 1 or (values == texts.index(marker) + 1).any()):
            continue
        values[is_match] = texts.index(marker) + 1


def apply_coding(
    table: Table, name: str, levels: Levels, explain: Callable[[np.ndarray], str] | None = None
) -> np.ndarray:
    """Return each cell's number among `levels`, from 1, with NaN for missing cells.

    An integer `levels` stands for the coding 1 to `levels`. A cell that matches no level raises an
    `InputError` that ends with the result of `explain` for the mask of such cells.
    """
    codes, observed_levels = table.factorise_column(name)
    expected_levels = list(range(1, levels + 1)) if isinstance(levels, int) else levels
    if len(set(expected_levels)) < len(expected_levels):
        raise InputError(
            f"A level of {name} is listed twice in {format_value_list(expected_levels)}.", f"levels.{name}"
        )
    values = broadcast_to_rows(_match_levels(list(observed_levels), expected_levels), codes, np.nan)
    if isinstance(levels, list):
        _assign_empty_levels(table, name, levels, values)
    is_invalid = values == 0

    def explain_invalid_cells() -> str:
        hint = table.suggest_missing_codes(name, is_invalid)
        if _SEVERAL_KEYS.fullmatch(str(table[name][int(is_invalid.argmax())])):
            return f", which holds several responses. Keep the one that counted in the file. {hint}"
        if explain:
            return explain(is_invalid)
        return f", which is not among {format_value_list(expected_levels)}. {hint}"

    table.raise_on_invalid_rows(is_invalid, name, explain_invalid_cells)
    return values


def list_responses(table: Table, name: str) -> Coding:
    """Return the sorted distinct values of column `name`, except those that mark a missed trial."""
    _, levels = table.factorise_column(name)
    return [convert_to_json_value(level) for level in levels if _is_response(level)]


def _is_response(level: float | str) -> bool:
    text = str(level).lower()
    return not (_NO_RESPONSE.fullmatch(text) or _SEVERAL_KEYS.fullmatch(text))


def _has_responses(table: Table, name: str, is_selected: np.ndarray) -> bool:
    return any(map(_is_response, pd.unique(table[name][is_selected])))


def _suggest_options(table: Table, name: str, option_count: int) -> str:
    """Return the sentence that suggests the observed responses as the options of column `name`."""
    responses = list_responses(table, name)
    if not 0 < len(responses) <= MAX_OPTIONS:
        return ""
    if len(responses) >= option_count:
        return f" If the options are as in the file, set {format_data_options(levels={name: responses})}."
    unused_options = [f"unused {number}" for number in range(1, option_count - len(responses) + 1)]
    suggestion = format_data_options(levels={name: [*responses, *unused_options]})
    return f" If an option was never taken, list them all in order, as in {suggestion}."


def _match_levels(
    observed_levels: Sequence[float | str], expected_levels: Sequence[float | str]
) -> np.ndarray:
    """Return each observed level's number among `expected_levels`, from 1.

    Identical text takes precedence over text in another case, and that over an equal number. Without a
    match, the result is NaN for a missing marker and 0 for anything else.
    """
    observed_texts = [unwrap_list(format_value(level).strip()) for level in observed_levels]
    expected_texts = [unwrap_list(format_value(level).strip()) for level in expected_levels]
    observed_lower_texts = [text.lower() for text in observed_texts]
    # In increasing precedence: each comparison overwrites the matches of the previous ones.
    comparisons = [
        (_parse_levels(observed_levels).tolist(), _parse_levels(expected_levels).tolist()),
        (observed_lower_texts, [text.lower() for text in expected_texts]),
        (observed_texts, expected_texts),
    ]
    level_numbers = np.zeros(len(observed_levels))
    for observed_keys, expected_keys in comparisons:
        numbers_by_key = {key: number for number, key in enumerate(expected_keys, 1)}
        level_numbers = np.array(
            [
                numbers_by_key.get(key, number)
                for key, number in zip(observed_keys, level_numbers, strict=True)
            ]
        )
    is_missing = (level_numbers == 0) & np.isin(observed_lower_texts, NUMERIC_MISSING_MARKERS)
    return np.where(is_missing, np.nan, level_numbers)


def parse_observed_levels(table: Table, name: str) -> np.ndarray:
    """Return the distinct values of column `name` as floats, with NaN for each non-numeric one."""
    _, observed_levels = table.factorise_column(name)
    return _parse_levels(observed_levels.tolist())


def _parse_levels(levels: Sequence[float | str]) -> np.ndarray:
    if any(isinstance(level, str) for level in levels):
        numbers, _ = convert_to_numbers(parse_column(pd.Series(levels, dtype=object)))
        return numbers
    return np.array(levels, float)


def encode_options(
    table: Table, name: str, levels: Levels, *, is_state: bool = False
) -> tuple[np.ndarray, ReadingNotes]:
    """Return each row's option, from 1, with NaN for missing cells.

    `levels` is the coding, or the number of options if the coding is to be inferred. `is_state` marks the
    second-stage state of a two-step task.
    """
    if isinstance(levels, list):
        return apply_coding(table, name, levels), describe_coding(name, levels)
    option_count = levels
    coding = _infer_coding(table, name, option_count, is_state)

    def explain_invalid_cells(is_invalid: np.ndarray) -> str:
        has_other_options = _has_responses(table, name, is_invalid)
        return (
            f", but this task has {option_count} options, which seem to be {format_value_list(coding)}. "
            f"{table.suggest_missing_codes(name, is_invalid)}"
            f"{_suggest_options(table, name, option_count) if has_other_options else ''}"
        )

    values = apply_coding(table, name, coding, explain_invalid_cells)
    notes = describe_coding(name, coding)
    if coding[0] == 1 and (values == 1).any() and not (values == option_count).any():
        notes |= ReadingNotes.from_warning(
            "option_never_taken",
            f"{name} is never {option_count}. Its options were read as counted from 1; if they count from 0, "
            f"set {format_data_options(levels={name: list(range(option_count))})}.",
        )
    return values, notes


def _infer_coding(table: Table, name: str, option_count: int, is_state: bool) -> Coding:
    """Return the conventional coding that fits the most rows of column `name`, over all participants.

    Only the codings 1, 2, ..., a, b, ... and left, right may have an option that never occurs. In any other
    incomplete coding, a value that does occur could be the code for a missed trial.
    """
    codes, observed_levels = table.factorise_column(name)
    row_counts = count_codes(codes, len(observed_levels))
    numbers = parse_observed_levels(table, name)
    is_response = np.array([_is_response(level) for level in observed_levels], bool)
    is_word = np.isnan(numbers) & is_response
    if row_counts[is_word].sum() <= row_counts[~np.isnan(numbers)].sum():
        return _infer_numeric_coding(numbers, row_counts, option_count, is_state)
    word_counts: Counter[str] = Counter()
    for word, row_count in zip(observed_levels[is_word].str.lower(), row_counts[is_word], strict=True):
        word_counts[word] += row_count
    return _infer_word_coding(table, name, word_counts, option_count)


def _infer_numeric_coding(
    numbers: np.ndarray, row_counts: np.ndarray, option_count: int, is_state: bool
) -> Coding:
    """Choose a coding for a column in which each of `numbers` occurs in `row_counts` rows."""
    alternatives = [range(option_count)]
    if option_count == 2:
        alternatives.append(range(-1, 2, 2))
    if is_state:
        # Many files call the first stage state 1, and number the second-stage states from 2.
        alternatives.append(range(2, option_count + 2))
    observed_numbers = set(numbers.tolist())
    candidates = [range(1, option_count + 1)]
    candidates += [coding for coding in alternatives if observed_numbers >= set(coding)]
    return list(max(candidates, key=lambda coding: row_counts[np.isin(numbers, coding)].sum()))


def _infer_word_coding(table: Table, name: str, word_counts: Counter[str], option_count: int) -> Coding:
    """Choose sides or letters if they fit, and otherwise the most frequent words in sort order."""
    words = word_counts.keys()
    for coding in (["left", "right"], ["l", "r"], list(ascii_lowercase[:option_count])):
        if len(coding) == option_count and (words <= set(coding) or words >= set(coding)):
            return [*coding]
    if len(words) < option_count:
        raise InputError(
            f"{name} holds {format_value_list(list(words))}, but has {option_count} options."
            f"{_suggest_options(table, name, option_count)}"
        )
    most_frequent_words = dict(word_counts.most_common(option_count))
    return [word for word in words if word in most_frequent_words]


def find_binary_coding(table: Table, name: str) -> Coding | None:
    """Return the words for 0 and 1 if column `name` uses a known pair, such as no and yes."""
    cells = table[name]
    if isinstance(cells, np.ndarray):
        return None
    words = set(cells.categories.str.lower()) - set(NUMERIC_MISSING_MARKERS)
    complete_matches = [pair for pair in _BINARY_CODINGS if words >= set(pair)]
    partial_matches = [pair for pair in _BINARY_CODINGS if words <= set(pair)]
    matches = complete_matches or partial_matches
    return [*matches[0]] if matches else None


def encode_flag(table: Table, name: str, specified_levels: Levels | None) -> tuple[np.ndarray, ReadingNotes]:
    """Return 0 or 1 for each row, with NaN for missing cells."""
    if isinstance(specified_levels, list) and len(specified_levels) == 1:
        return _encode_other_values_as_yes(table, name, specified_levels[0])
    if specified_levels is not None and count_levels(specified_levels) != 2:
        raise InputError(
            f"{name} is a flag, so it has two levels, not {count_levels(specified_levels)}: "
            "the one for no, then the one for yes. If all other values mean yes, list only the one for no.",
            f"levels.{name}",
        )
    if isinstance(specified_levels, list):
        coding = specified_levels
    else:
        coding = find_binary_coding(table, name) or _find_key_coding(table, name) or [0, 1]

    def explain_invalid_cells(is_invalid: np.ndarray) -> str:
        text = f", not one of {format_value_list(coding)}."
        responses = list_responses(table, name)
        if len(responses) == 1:
            others = [level for level in table.factorise_column(name)[1] if not _is_response(level)]
            no_level = others[0] if others else ""
            suggestion = format_data_options(levels={name: [no_level, *responses]})
            return f"{text} If {responses[0]!r} means yes, set {suggestion}."
        if len(responses) == 2 and _has_responses(table, name, is_invalid):
            for no_level, yes_level in (responses, responses[::-1]):
                suggestion = format_data_options(levels={name: [no_level, yes_level]})
                text += f" If {yes_level!r} means yes, set {suggestion}."
            return text
        return f"{text} {table.suggest_missing_codes(name, is_invalid)}"

    return apply_coding(table, name, coding, explain_invalid_cells) - 1, describe_coding(name, coding)


def _encode_other_values_as_yes(
    table: Table, name: str, no_level: float | str
) -> tuple[np.ndarray, ReadingNotes]:
    """Return 0 where flag column `name` is `no_level`, 1 where it has any other value, and otherwise NaN."""
    codes, observed_levels = table.factorise_column(name)
    level_numbers = broadcast_to_rows(_match_levels(list(observed_levels), [no_level]), codes, np.nan)
    _assign_empty_levels(table, name, [no_level], level_numbers)
    if not (level_numbers == 1).any():
        raise InputError(
            f"{name} is never {format_value_list([no_level])}, the level for no. It holds "
            f"{format_value_list(list(observed_levels))}.",
            f"levels.{name}",
        )
    return 1 - level_numbers, describe_coding(name, [no_level, "other"])


def _find_key_coding(table: Table, name: str) -> Coding | None:
    """Return 0 and the only key in flag column `name`, if its empty cells are stated to be 0."""
    if table.empty_values.get(name) not in (0, "0"):
        return None
    keys = [level for level in list_responses(table, name) if level not in (0, "0")]
    return [0, *keys] if len(keys) == 1 else None


def encode_labels(
    table: Table, name: str, specified_levels: Levels | None, default: float | None
) -> np.ndarray:
    """Number the labels from 1 over the whole dataset. An empty cell is the label `default`, or else NaN."""
    if specified_levels is not None:
        values = apply_coding(table, name, specified_levels)
        return values if default is None else np.nan_to_num(values, nan=default)
    codes, labels = table.factorise_column(name)
    fill_value = np.nan
    if default is not None and (codes < 0).any():
        # If no cell holds the default label, it is numbered after all the others.
        label_texts = [format_value(label) for label in (*labels, default)]
        fill_value = label_texts.index(format_value(default)) + 1
    return broadcast_to_rows(np.arange(1.0, len(labels) + 1), codes, fill_value)


def renumber_labels(labels: np.ndarray, reset: np.ndarray) -> np.ndarray:
    """Number `labels` from 1 within each segment that starts where `reset` is true.

    A model's state then needs only as many entries as one segment has labels.
    """
    stride = np.nanmax(labels, initial=0) + 1
    # Each key combines a segment and a label, and the keys are sorted by segment.
    codes, keys = factorise_numbers(np.cumsum(reset) * stride + labels)
    segments = keys // stride
    numbers_in_segment = np.arange(len(keys)) - np.searchsorted(segments, segments) + 1.0
    return broadcast_to_rows(numbers_in_segment, codes, np.nan)
