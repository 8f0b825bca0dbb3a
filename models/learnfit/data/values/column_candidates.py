"""Suggesting the unmatched columns whose values could be those of a required column."""

from difflib import SequenceMatcher

import numpy as np

from learnfit.data.names import KEY_COLUMN_ALIASES, normalise_name
from learnfit.data.table import Table
from learnfit.data.values.coding import find_binary_coding, list_responses, parse_observed_levels
from learnfit_schemas.layout import Column, Layout
from learnfit_schemas.suggestions import format_data_options

_SAMPLE_ROW_COUNT = 2_000
_MAX_SUGGESTIONS = 4
_MAX_LABEL_COUNT = 100


def suggest_columns(table: Table, name: str, layout: Layout) -> str:
    """Return a sentence for each unmatched column that could be column `name`, most similar name first."""
    column = layout.columns[name]
    sample = table.select_rows(np.arange(min(len(table), _SAMPLE_ROW_COUNT)))
    candidates = [
        other
        for other in table.source_columns
        if other not in layout.columns
        and other not in KEY_COLUMN_ALIASES
        and _has_fitting_values(sample, other, column)
    ]
    if not candidates:
        return "No other column has values that fit it. If one is meant, name it in data.columns."
    candidates.sort(key=lambda other: -_measure_similarity(other, [name, *column.aliases]))
    return " ".join(
        f"If it is {source!r}, set {format_data_options(columns={name: source})}."
        for source in (table.source_columns[other] for other in candidates[:_MAX_SUGGESTIONS])
    )


def _measure_similarity(source: str, names: list[str]) -> float:
    text = normalise_name(source)
    return max(
        SequenceMatcher(None, text, name).ratio() + (name in text) for name in map(normalise_name, names)
    )


def _has_fitting_values(table: Table, name: str, column: Column) -> bool:
    """Return whether the values of column `name` could be decoded as `column`."""
    codes, levels = table.factorise_column(name)
    if column.kind == "label":
        return 1 < len(levels) <= _MAX_LABEL_COUNT
    if column.kind == "flag" and len(levels) == 1:
        return bool((codes < 0).any())
    if level_count := column.default_level_count:
        # One more value may be the code for a missed trial.
        return len(levels) <= level_count + 3 and 0 <= len(list_responses(table, name)) - level_count <= 1
    numbers = parse_observed_levels(table, name)
    if len(levels) < 2 or np.isnan(numbers).any():
        return bool(column.range and find_binary_coding(table, name))
    if column.one_of:
        return bool(np.isin(numbers, column.one_of).all())
    if column.usual_size:
        low, high = column.usual_size
        return bool(low <= np.median(np.abs(numbers[numbers != 0])) <= high)
    if column.range:
        low, high = column.range
        is_binary = len(numbers) == 2 and (0 in numbers or numbers.sum() == 0)
        is_percentage = numbers.min() >= 0 and 80 < numbers.max() <= 100
        return bool(is_binary or is_percentage or (low <= numbers.min() and numbers.max() <= high))
    return True
