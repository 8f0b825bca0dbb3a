"""Rescaling rewards and ratings from the range that a file uses to the range that models expect."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from learnfit.data.cells import convert_to_json_value, factorise_numbers, format_value
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import format_data_options

type Range = tuple[float, float]

_COMMON_MISSING_CODES = (9, 99, 999, 9999, 99999, 777, 888)
# More frequent values are not suggested as missing codes.
_MAX_CODE_FREQUENCY = 0.25
_MAX_LIKERT_LEVELS = 11
# The span of a smaller sample is not evidence of its scale.
_MIN_SAMPLE_SIZE = 20
# A rarer value may be an entry error, so it is not inferred to be an endpoint of the scale.
_MIN_ENDPOINT_FREQUENCY = 0.05
# The two outcomes of a binary scale together exceed this fraction of the values.
_MIN_BINARY_FREQUENCY = 0.9


@dataclass(frozen=True)
class _ScaleGroup:
    """Columns that share a scale. Messages refer to the scale by the first of `names`."""

    names: list[str]
    target_range: Range
    # The file's range according to the spec, or None if it is to be inferred.
    specified_range: Range | None


def rescale_columns(
    table: Table, layout: Layout, options: DataOptions, values: Mapping[str, np.ndarray], is_used: np.ndarray
) -> tuple[dict[str, np.ndarray], ReadingNotes]:
    """Return `values` with each column that has a range in `layout` mapped linearly to that range.

    Only rows where `is_used` is true determine the file's range and are validated against it. In other rows,
    values outside it become NaN.
    """
    rescaled_values = dict(values)
    notes = ReadingNotes()
    for group in _group_columns_by_scale(layout, options, values):
        group_values, group_notes = _rescale_group(table, group, values, is_used)
        rescaled_values |= group_values
        notes |= group_notes
    return rescaled_values, notes


def _group_columns_by_scale(
    layout: Layout, options: DataOptions, values: Mapping[str, np.ndarray]
) -> list[_ScaleGroup]:
    names_by_scale: dict[str, list[str]] = {}
    for name, column in layout.columns.items():
        if column.range and name in values:
            # A range or levels in the spec override `scale_of`.
            is_separate = (
                name in options.ranges or name in options.levels or column.scale_of in options.levels
            )
            scale_name = column.scale_of if column.scale_of and not is_separate else name
            names_by_scale.setdefault(scale_name, []).append(name)
    for name in options.ranges:
        if name not in names_by_scale:
            raise InputError(
                f"{name} is not recoded for these models, so it takes no range.", f"ranges.{name}"
            )

    groups = []
    for scale_name, names in names_by_scale.items():
        column = layout.columns[names[0]]
        assert column.range is not None
        # Specified levels have already been mapped to the target range.
        specified_range = column.range if scale_name in options.levels else options.ranges.get(scale_name)
        if specified_range and column.unsigned and specified_range[0] < 0:
            # The values are already absolute, so take the range of the absolute values.
            low, high = specified_range
            specified_range = (max(-high, 0), max(-low, high))
        groups.append(_ScaleGroup(names, column.range, specified_range))
    return groups


def _rescale_group(
    table: Table, group: _ScaleGroup, values: Mapping[str, np.ndarray], is_used: np.ndarray
) -> tuple[dict[str, np.ndarray], ReadingNotes]:
    scale_name = group.names[0]
    is_specified = group.specified_range is not None
    source_range, is_binary = _determine_source_range(group, values, is_used)
    low, high = source_range
    target_low, target_high = group.target_range
    is_rescaled = source_range != group.target_range

    rescaled_values = {}
    notes = ReadingNotes()
    for name in group.names:
        column_values = values[name]
        normalised = (column_values - low) / (high - low)
        is_outside = (normalised < 0) | (normalised > 1)
        is_outlier = is_outside & is_used
        raise_on_invalid_rows = partial(_raise_on_invalid_scale, table, group, values, is_used, name)
        if is_outlier.any() and _is_simulated_noise(
            column_values[is_outlier], normalised[is_used], is_specified
        ):
            notes |= ReadingNotes.from_warning(
                "outside_range",
                f"{is_outlier.sum():,} values of {name} spill over {_format_range(source_range)}, as noise "
                "does, and were kept. If the file has another scale, state it, as in "
                f"{_suggest_range(scale_name, column_values[is_used])}.",
            )
        else:
            raise_on_invalid_rows(is_outlier, f"outside the scale {_format_range(source_range)}")

        if is_rescaled and is_binary:
            raise_on_invalid_rows(
                is_used & (normalised > 0) & (normalised < 1),
                f"while nearly all others are {format_value(low)} or {format_value(high)}",
            )
        elif is_rescaled and not is_specified:
            raise_on_invalid_rows(
                _flag_unit_scale_rows(table, column_values, is_used),
                f"and never above 1, while other participants' values run from {_format_range(source_range)}",
            )

        if is_rescaled:
            column_values = normalised * (target_high - target_low) + target_low
        rescaled_values[name] = np.where(is_outside & ~is_used, np.nan, column_values)
        notes |= ReadingNotes.from_column(
            name,
            range=[float(low), float(high)],
            recoded_to=list(group.target_range) if is_rescaled else None,
        )

    if is_rescaled and not is_specified:
        notes |= ReadingNotes.from_warning(
            "recoded",
            f"{scale_name} was read as running from {_format_range(source_range)}, and recoded to "
            f"{_format_range(group.target_range)}. To confirm or change that, set "
            f"{_suggest_range(scale_name, np.array(source_range))}.",
        )
    return rescaled_values, notes


def _raise_on_invalid_scale(
    table: Table,
    group: _ScaleGroup,
    values: Mapping[str, np.ndarray],
    is_used: np.ndarray,
    name: str,
    is_invalid: np.ndarray,
    reason: str,
) -> None:
    """Raise `InputError` if a cell of column `name` `is_invalid`, suggesting a missing code and a range."""
    if not is_invalid.any():
        return
    pooled_values = np.concatenate([values[member][is_used] for member in group.names])
    is_code = _flag_likely_codes(values[name], is_used, is_invalid)
    code_hint = f"{table.suggest_missing_codes(name, is_code)} " if is_code.any() else ""
    if code_hint and not is_code[is_invalid.argmax()]:
        # The code is what prevents the scale from being inferred, so the message cites it.
        is_invalid, reason = is_code, "which is not on one scale with the other values"
    table.raise_on_invalid_rows(
        is_invalid,
        name,
        f", {reason}. {code_hint}If the scale is another, state its "
        f"lowest and highest possible value, as in {_suggest_range(group.names[0], pooled_values)}."
        f"{_suggest_reversed_levels(group, pooled_values)}",
    )


def _suggest_reversed_levels(group: _ScaleGroup, values: np.ndarray) -> str:
    """Return the sentence for two `values` that may be codes, as in 1 for a win and 2 for a loss."""
    levels = [convert_to_json_value(value) for value in np.unique(values[~np.isnan(values)])]
    if len(levels) != 2:
        return ""
    suggestion = format_data_options(levels=dict.fromkeys(group.names, levels[::-1]))
    return f" If {levels[0]} is the code for the higher value, set {suggestion}."


def _flag_likely_codes(values: np.ndarray, is_used: np.ndarray, is_invalid: np.ndarray) -> np.ndarray:
    """Flag the cells that may be missing codes. On an unknown scale, real values are `is_invalid` too."""
    distinct_values, counts = np.unique(values[is_used & ~np.isnan(values)], return_counts=True)
    if len(counts) == 3 and counts.min() < _MAX_CODE_FREQUENCY * counts.sum():
        return np.asarray(is_used & (values == distinct_values[counts.argmin()]))
    if len(np.unique(values[is_invalid])) == 1 or is_invalid.sum() < _MAX_CODE_FREQUENCY * counts.sum():
        return is_invalid
    return np.asarray(is_invalid & np.isin(np.abs(values), _COMMON_MISSING_CODES[1:]))


def _suggest_range(name: str, values: np.ndarray) -> str:
    """Format a `ranges` setting that covers `values`, and 0 if they are all equal."""
    low, high = np.nanmin(values), np.nanmax(values)
    if low == high:
        low, high = min(low, 0), max(high, 0)
    if high > 0 and len(np.unique(values[~np.isnan(values)])) > _MAX_LIKERT_LEVELS:
        # Graded values seldom reach the ends of their scale.
        power_of_ten = 10 ** np.ceil(np.log10(high))
        high = power_of_ten if high > 0.85 * power_of_ten else high
        low = 0 if 0 < low < 0.15 * high else -high if -high < low < -0.85 * high else low
    if high - low > 1 and (round(low, 2), round(high, 2)) != (low, high):
        low, high = np.floor(low), np.ceil(high)
    elif high - low > 0.1 and (round(low, 2), round(high, 2)) != (low, high):
        low, high = np.floor(100 * low) / 100, np.ceil(100 * high) / 100
    return format_data_options(ranges={name: [convert_to_json_value(low), convert_to_json_value(high)]})


def _determine_source_range(
    group: _ScaleGroup, values: Mapping[str, np.ndarray], is_used: np.ndarray
) -> tuple[Range, bool]:
    """Return the file's range for `group`, and whether it was inferred from two dominant outcomes."""
    if group.specified_range:
        return group.specified_range, False
    pooled_values = np.concatenate([values[name][is_used] for name in group.names])
    codes, distinct_values = factorise_numbers(pooled_values[~np.isnan(pooled_values)])
    counts = np.bincount(codes)
    if binary_range := _infer_binary_range(distinct_values, counts, group.target_range):
        return binary_range, True
    return _infer_graded_range(distinct_values, counts, group.target_range, group.names[0]), False


def _infer_binary_range(distinct_values: np.ndarray, counts: np.ndarray, target_range: Range) -> Range | None:
    """Return the two dominant outcomes if one is zero (0/100, 0/0.5) or they are opposites (-1/1)."""
    sample_size = counts.sum()
    is_frequent = counts >= _MIN_ENDPOINT_FREQUENCY * sample_size
    if is_frequent.sum() != 2 or counts[is_frequent].sum() <= _MIN_BINARY_FREQUENCY * sample_size:
        return None
    # Values that already fit the target are rescaled only if they are numerous and strictly binary.
    if _is_within_range(distinct_values, target_range) and (
        sample_size < _MIN_SAMPLE_SIZE or not is_frequent.all()
    ):
        return None
    low, high = sorted(distinct_values[is_frequent].tolist())
    is_conventional = 0 in (low, high) or low == -high
    if not is_conventional or max(-low, high) in _COMMON_MISSING_CODES:
        return None
    return low, high


def _infer_graded_range(
    distinct_values: np.ndarray, counts: np.ndarray, target_range: Range, name: str
) -> Range:
    """Return (0, 100) if the values clearly span a percentage scale, and otherwise `target_range`.

    Raise `InputError` if they all lie in the lowest eighth of `target_range`, which suggests other units.
    """
    target_low, target_high = target_range
    lowest_eighth = (target_low, target_low + (target_high - target_low) / 8)
    has_enough_values = counts.sum() >= _MIN_SAMPLE_SIZE and len(distinct_values) > 2
    if has_enough_values and _is_within_range(distinct_values, lowest_eighth):
        raise InputError(
            f"{name} runs only up to {format_value(distinct_values.max())}, but models expect "
            f"{_format_range(target_range)}. State its lowest and highest possible value, as in "
            f"{_suggest_range(name, distinct_values)}."
        )
    is_percentage = (distinct_values > target_high) & (distinct_values <= 100)
    min_distinct_count = 2 if 100 in distinct_values else 8
    spans_scale = is_percentage.sum() >= min_distinct_count and distinct_values[is_percentage].max() > 80
    is_majority = 2 * counts[is_percentage].sum() > counts[distinct_values != 0].sum()
    return (0, 100) if spans_scale and is_majority else target_range


def _is_simulated_noise(outliers: np.ndarray, normalised: np.ndarray, is_range_specified: bool) -> bool:
    """Return whether `outliers` are simulated noise, rather than missing codes, errors or another scale.

    `normalised` holds all the column's values, with the range mapped to [0, 1]. Missing codes are integers,
    and typed or slider responses have at most three decimals.
    """
    is_centred = np.abs(np.nanmedian(normalised) - 0.5) < 0.75 and np.nanmax(np.abs(normalised - 0.5)) < 7
    has_many_decimals = (np.round(outliers, 3) != outliers).mean() > 0.5
    is_continuous = has_many_decimals or (is_range_specified and len(set(outliers)) >= _MIN_SAMPLE_SIZE)
    has_integers = (np.rint(outliers) == outliers).any()
    return bool(is_centred and is_continuous and not has_integers)


def _flag_unit_scale_rows(table: Table, column_values: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Flag the positive values of each participant whose values never exceed 1."""
    participant_maxima = np.zeros(len(table.participants))
    np.fmax.at(participant_maxima, table.participant_indices[is_used], column_values[is_used])
    return np.asarray(is_used & (column_values > 0) & (participant_maxima <= 1)[table.participant_indices])


def _is_within_range(values: np.ndarray, value_range: Range) -> bool:
    low, high = value_range
    return bool(((values >= low) & (values <= high)).all())


def _format_range(value_range: Range) -> str:
    low, high = value_range
    return f"{format_value(low)} to {format_value(high)}"
