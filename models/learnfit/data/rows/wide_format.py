"""Refusing a table that has a column, instead of a row, for each trial."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from string import digits

from learnfit.data.names import match_columns, normalise_name
from learnfit.data.read import RawTable
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Layout

_MIN_SERIES_LENGTH = 4
# A series under an unknown name must be longer, since it could be the items of a questionnaire.
_MIN_UNKNOWN_SERIES_LENGTH = 10
_DIGITS = re.compile(r"\d+")


def reject_wide_format(raw: RawTable, layout: Layout, options: DataOptions) -> None:
    """Raise `InputError` if a required column is absent, and numbered columns hold the trials instead."""
    header = raw.frame.columns.tolist()
    required_names = [name for name, column in layout.columns.items() if not column.optional]
    if set(required_names) <= set(header):
        return
    series = _find_numbered_series(header)
    if not series:
        return
    try:
        source_columns = match_columns(header, layout, options.columns)
    except InputError:
        source_columns = {}
    if all(name in source_columns for name in required_names):
        return
    named_series = [names for stem, names in series.items() if _is_task_stem(stem, layout)]
    long_series = [names for names in series.values() if len(names) >= _MIN_UNKNOWN_SERIES_LENGTH]
    if not (named_series or long_series) or _has_trial_rows(raw, layout, source_columns, series):
        return
    names = (named_series or long_series)[0]
    raise InputError(
        f"The table is in wide format: {names[0]!r} to {names[-1]!r} hold one trial each. Reshape it to one "
        f"row for each trial, with the columns participant, trial, {', '.join(required_names)}. Use "
        "pandas.wide_to_long in Python, tidyr::pivot_longer in R, or Data > Restructure in SPSS."
    )


def _find_numbered_series(header: Sequence[str]) -> dict[str, list[str]]:
    """Group the names that differ only in their numbers, keyed by the name without them."""
    series = defaultdict(list)
    for name in header:
        if (stem := _DIGITS.sub("", name)) != name:
            series[stem].append(name)
    return {stem: names for stem, names in series.items() if len(names) >= _MIN_SERIES_LENGTH}


def _is_task_stem(stem: str, layout: Layout) -> bool:
    """Return whether `stem` contains the name or an alias of one of the columns of `layout`."""
    names = [alias for name, column in layout.columns.items() for alias in (name, *column.aliases)]
    return any(normalise_name(name).rstrip(digits) in normalise_name(stem) for name in names)


def _has_trial_rows(
    raw: RawTable, layout: Layout, source_columns: Mapping[str, str], series: Mapping[str, list[str]]
) -> bool:
    """Return whether a trial or task column, or many rows for each participant, show the long format."""
    numbered_names = {name for names in series.values() for name in names}
    single_names = [name for name, source in source_columns.items() if source not in numbered_names]
    if any(name == "trial" or (name in layout.columns and name != "block") for name in single_names):
        return True
    if "participant" not in source_columns:
        return False
    participant_count = raw.frame[source_columns["participant"]].nunique()
    return bool(len(raw.frame) > _MIN_UNKNOWN_SERIES_LENGTH * participant_count)
