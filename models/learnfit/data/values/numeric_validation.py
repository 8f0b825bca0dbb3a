"""Validating a number column against the sign, values and magnitude that its layout declares."""

from collections.abc import Iterable, Mapping

import numpy as np

from learnfit.data.cells import convert_to_json_value, format_value
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table, format_value_list
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Column
from learnfit_schemas.suggestions import format_data_options


def validate_numbers(
    table: Table, name: str, column: Column, factors: Mapping[str, float]
) -> tuple[np.ndarray, ReadingNotes]:
    """Return column `name` multiplied by its entry in `factors`, as absolute values if `column.unsigned`.

    Values that contradict `column` raise `InputError`. They are never rescaled to fit, because the zero and
    the units of such a column are meaningful.
    """
    values = table.get_numbers(name)
    factor = factors.get(name, 1)
    notes = ReadingNotes()
    if factor != 1:
        values = (values * factor).round(12)
        notes = ReadingNotes.from_column(name, multiplied_by=factor)
    if column.unsigned:
        has_minority_sign = min(values < 0, values > 0, key=np.count_nonzero)
        table.raise_on_invalid_rows(
            has_minority_sign,
            name,
            lambda: (
                ", but it is a size, and others have the opposite sign. "
                + table.suggest_missing_codes(name, has_minority_sign)
            ),
        )
        values = np.abs(values)
    if column.one_of:
        allowed_values = format_value_list([format_value(value) for value in column.one_of])
        is_invalid = ~np.isin(values, column.one_of) & ~np.isnan(values)
        table.raise_on_invalid_rows(
            is_invalid,
            name,
            lambda: (
                f", but this task expects one of {allowed_values}. "
                + (
                    _suggest_exact_factor(name, values, column, factor)
                    or table.suggest_missing_codes(name, is_invalid)
                )
            ),
        )
    if column.usual_size and (magnitudes := np.abs(values[np.abs(values) > 0])).size:
        low, high = column.usual_size
        median_magnitude = float(np.median(magnitudes))
        if not low <= median_magnitude <= high:
            suggested_factor = _choose_factor(median_magnitude / factor, low, high, factors.values())
            raise InputError(
                f"{name} is typically {median_magnitude:g}, but these models expect {low:g} to {high:g} "
                f"({column.about}). {_suggest_factor(name, suggested_factor)}"
            )
    return values, notes


def _choose_factor(magnitude: float, low: float, high: float, stated_factors: Iterable[float]) -> float:
    """Return a factor that brings `magnitude` into [low, high]: another column's, or a power of ten."""
    central_factor = np.sqrt(max(low, high / 100) * high) / magnitude
    candidates = [*stated_factors, 10.0 ** np.round(np.log10(central_factor))]
    return float(next((factor for factor in candidates if low <= magnitude * factor <= high), central_factor))


def _suggest_exact_factor(name: str, values: np.ndarray, column: Column, factor: float) -> str:
    """Suggest the factor that maps all `values` into `column.one_of`, or return "" if there is none."""
    correction = max(map(abs, column.one_of)) / (np.nanmax(np.abs(values)) or 1)
    is_allowed = np.isin((values * correction).round(12), column.one_of) | np.isnan(values)
    return _suggest_factor(name, factor * correction) if correction and is_allowed.all() else ""


def _suggest_factor(name: str, factor: float) -> str:
    multiply = {name: convert_to_json_value(float(f"{np.clip(factor, 1e-9, 1e9):.15g}"))}
    return f"If the file has other units, give the factor, as in {format_data_options(multiply=multiply)}."
