"""Converting each of a layout's columns to numbers, according to its kind."""

from collections.abc import Mapping

import numpy as np

from learnfit.data.cells import format_value
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table
from learnfit.data.values.coding import (
    apply_coding,
    count_levels,
    describe_coding,
    encode_flag,
    encode_labels,
    encode_options,
    find_binary_coding,
    list_responses,
    parse_observed_levels,
)
from learnfit.data.values.column_candidates import suggest_columns
from learnfit.data.values.numeric_validation import validate_numbers
from learnfit.data.values.second_stage import find_combined_column, split_combined_column
from learnfit_schemas.data import DataOptions, Levels
from learnfit_schemas.errors import InputError, format_unknown_name_message
from learnfit_schemas.layout import MAX_OPTIONS, Column, Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error


def require_columns(table: Table, layout: Layout) -> None:
    """Raise `InputError` if `table` lacks a required column, except a state that a choice may encode."""
    for name, column in layout.columns.items():
        if not (column.optional or (layout.transitions and name == layout.transitions.state)):
            _require_column(table, name, layout)


def decode_columns(
    table: Table, layout: Layout, options: DataOptions
) -> tuple[dict[str, np.ndarray], dict[str, int], ReadingNotes]:
    """Return the values of the columns of `layout` that `table` has, and each option column's level count.

    Values are floats, with NaN for missing cells. Numbers are still on the file's scale.
    """
    level_counts = _count_options(layout, options)
    _validate_column_options(table, layout, options)

    values: dict[str, np.ndarray] = {}
    notes = ReadingNotes()
    if combined_column := find_combined_column(table, layout, options.levels, level_counts):
        values, notes = split_combined_column(table, combined_column, options.levels)
        level_counts[combined_column.choice_name] = combined_column.option_count

    for name, column in layout.columns.items():
        if name in values or (column.optional and name not in table):
            continue
        if not column.optional:
            _require_column(table, name, layout)
        values[name], column_notes = _decode_column(table, name, layout, options)
        notes |= column_notes
    return {name: values[name] for name in layout.columns if name in values}, level_counts, notes


def _count_options(layout: Layout, options: DataOptions) -> dict[str, int]:
    """Return each option column's number of options, from `options.levels` or else from `layout`."""
    option_counts = {}
    for name, column in layout.columns.items():
        if not column.levels:
            continue
        option_count = count_levels(options.levels.get(name, column.levels))
        min_count = max(2, column.default or 2)
        if not min_count <= option_count <= MAX_OPTIONS:
            raise InputError(
                f"{name} must have from {format_value(min_count)} to {MAX_OPTIONS} options, "
                f"not {option_count}.",
                f"levels.{name}",
            )
        option_counts[name] = option_count
    return option_counts


def _validate_column_options(table: Table, layout: Layout, options: DataOptions) -> None:
    """Validate `options.multiply`, and the `options.levels` of columns that are not in `layout`."""
    for name, levels in options.levels.items():
        if name not in layout.columns:
            # Raises for a cell that is not among `levels`.
            apply_coding(table, name, levels)
    for name in options.multiply:
        column = layout.columns.get(name)
        if column is None or column.kind != "number" or column.range:
            raise InputError(
                f"These models take no amount in fixed units from {name}, so it cannot be multiplied.",
                f"multiply.{name}",
            )


def _require_column(table: Table, name: str, layout: Layout) -> None:
    """Raise `InputError` unless every source file has column `name`."""
    if name not in table:
        suggestion = format_unknown_name_message("column", name, table.source_columns.values())
        raise InputError(
            f"The data have no column for {name}. {suggestion} {suggest_columns(table, name, layout)}",
            "columns",
        )
    source = table.source_columns[name]
    for file in table.raw.source_files:
        if source not in file.columns:
            raise InputError(f"{file.name} lacks the column {source!r}, which the other files have.")


def _decode_column(
    table: Table, name: str, layout: Layout, options: DataOptions
) -> tuple[np.ndarray, ReadingNotes]:
    column = layout.columns[name]
    specified_levels = options.levels.get(name)
    if column.levels:
        is_state = layout.transitions is not None and name == layout.transitions.state
        return encode_options(table, name, specified_levels or column.levels, is_state=is_state)
    if column.kind == "flag":
        return encode_flag(table, name, specified_levels)
    if column.kind == "label":
        return encode_labels(table, name, specified_levels, column.default), ReadingNotes()
    return _decode_number_column(table, name, column, specified_levels, options.multiply)


def _decode_number_column(
    table: Table, name: str, column: Column, specified_levels: Levels | None, factors: Mapping[str, float]
) -> tuple[np.ndarray, ReadingNotes]:
    """Return the column's numbers. Ordered levels, such as loss and win, are spaced evenly over its range."""
    if specified_levels is None:
        coding = find_binary_coding(table, name) if column.range else None
        if column.range and not coding:
            _reject_unordered_words(table, name)
    elif column.range and isinstance(specified_levels, list) and len(specified_levels) > 1:
        coding = specified_levels
    else:
        raise InputError(
            f"{name} is a number column. It takes levels only if the task gives it a range, and then as a "
            "list of two or more values, lowest first.",
            f"levels.{name}",
        )
    if column.range and coding:
        values = np.interp(apply_coding(table, name, coding), [1, len(coding)], column.range)
        return np.asarray(values), describe_coding(name, coding)
    return validate_numbers(table, name, column, factors)


def _reject_unordered_words(table: Table, name: str) -> None:
    """Raise `InputError` if number column `name` holds two words, such as coin and nothing."""
    if isinstance(table[name], np.ndarray) or not np.isnan(parse_observed_levels(table, name)).all():
        return
    if len(words := list_responses(table, name)) == 2:
        answers = [
            Answer(f"{order[1]!r} is the higher value", {"levels": {name: order}})
            for order in (words, words[::-1])
        ]
        observation = f"{name} holds {words[0]!r} and {words[1]!r}, which are not numbers."
        raise create_ambiguity_error(observation, *answers, path=f"levels.{name}")
