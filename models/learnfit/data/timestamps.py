"""Converting dates and times in text, as cells and file names hold them, to sortable numbers."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"0[1-9]|1[0-2]|{'|'.join(_MONTH_NAMES)}"
_YEAR = r"(?:19|20)\d\d"
_TIME = (
    r"(?:[t_, -]+(?P<hour>[01]\d|2[0-3]|\d)[h:._-]?(?P<minute>[0-5]\d)"
    r"(?:[m:._-]?(?P<second>[0-5]\d(?:\.\d+)?)s?)?(?: ?(?P<meridiem>[ap])m)?z?)?"
)
# Both patterns match lower-case text. In the second, the day and the month may be swapped.
_YEAR_FIRST = rf"(?P<year>{_YEAR})[-_./]?(?P<month>{_MONTH})[-_./]?(?P<day>0[1-9]|[12]\d|3[01]){_TIME}"
_YEAR_LAST = rf"(?P<day>[0-3]?\d)[-./](?P<month>[0-3]?\d|{_MONTH})[-./](?P<year>{_YEAR}){_TIME}"
_TIMESTAMP = re.compile(
    r"(?<![a-z0-9])(?:" + re.sub(r"\?P<\w+>", "?:", f"{_YEAR_FIRST}|{_YEAR_LAST}") + r")(?![a-z0-9])",
    re.IGNORECASE,
)
SECONDS_PER_DAY = 86_400


def split_timestamp(text: str) -> tuple[str, str]:
    """Return `text` without its timestamps, and the last of them, which is "" if there is none."""
    timestamps = _TIMESTAMP.findall(text)
    return (_TIMESTAMP.sub("", text), timestamps[-1]) if timestamps else (text, "")


def starts_with_timestamp(text: str) -> bool:
    return _TIMESTAMP.match(text) is not None


def parse_timestamps(texts: pd.Index) -> np.ndarray | None:
    """Return numbers that rise with time, and are multiples of `SECONDS_PER_DAY` at midnight.

    The result is None if a text is not a timestamp, or if the order depends on whether days precede months.
    """
    array = pa.array(texts, pa.string())
    for time_zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return np.asarray(array.cast(pa.timestamp("us", time_zone)).cast(pa.int64())) / 1e6
    for pattern in (_YEAR_FIRST, _YEAR_LAST):
        fields = pc.extract_regex(pc.utf8_lower(array), f"^{pattern}")
        if fields.null_count:
            continue
        year, month, day, hour, minute, second = (
            _parse_field(fields.field(name)) for name in ("year", "month", "day", "hour", "minute", "second")
        )
        meridiem = np.asarray(fields.field("meridiem"))
        hour = np.where(meridiem == "", hour, hour % 12 + 12 * (meridiem == "p"))
        has_fixed_order = pattern == _YEAR_FIRST or fields.field("month")[0].as_py() in _MONTH_NAMES
        readings = [
            ((year * 12 + months) * 31 + days) * SECONDS_PER_DAY + (hour * 60 + minute) * 60 + second
            for months, days in [(month, day), (day, month)][: 1 if has_fixed_order else 2]
            if months.max() <= len(_MONTH_NAMES)
        ]
        if readings and (np.diff(readings[-1][np.argsort(readings[0])]) >= 0).all():
            return np.asarray(readings[0])
    return None


def _parse_field(texts: pa.Array) -> np.ndarray:
    """Convert digits or month names to numbers. An absent field is 0."""
    encoded = texts.dictionary_encode()
    numbers = [
        _MONTH_NAMES.index(text) + 1.0 if text in _MONTH_NAMES else float(text or 0)
        for text in encoded.dictionary.to_pylist()
    ]
    return np.array(numbers).take(np.asarray(encoded.indices))
