"""Type inference and conversion for the cells of one column, independent of the file format."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# A parsed column: floats with NaN for missing values, or text as a categorical.
type Cells = np.ndarray | pd.Categorical

# Lower-case text that marks a missing value in any column.
MISSING_MARKERS = ("", "na", "n/a", "nan", "#n/a", "<na>", "nat")
# These mark a missing value only in a numeric column, since "none" is a valid name for a condition.
NUMERIC_MISSING_MARKERS = ("none", "null", ".", "-", "[]", "undefined")
EMPTY_MARKERS = (*MISSING_MARKERS, *NUMERIC_MISSING_MARKERS)

_NUMBER_PATTERN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)$"
# Numbers whose text can be recovered from their value, unlike 007, 1.10 and 1e3.
_CANONICAL_NUMBER_PATTERN = r"^-?(0|[1-9]\d{0,14})(\.0+|\.\d*[1-9])?$"
# Digit strings that stay text in any column: they have a leading zero, or too many digits for a float.
_SERIAL_NUMBER_PATTERN = r"^(0\d+|\d{16,})$"
# (pattern, replacement) for a typographic minus, booleans and percentages.
_NUMBER_SUBSTITUTIONS = (("−", "-"), ("^true$", "1"), ("^false$", "0"), (" ?%$", "e-2"))
# A list of one quoted or bare element, as PsychoPy writes a key or its time: ['left'], [0.52].
_SINGLE_ELEMENT_PATTERN = r"""^\[\s*(?:u?'([^']*)'|"([^"]*)"|([^,'"\[\]\s]+))\s*\]$"""
# A list that repeats one key: ['space', 'space'].
_REPEATED_KEY = re.compile(r"""\[(u?'[^']*'|"[^"]*")(?:, ?\1)+\]""")
# A float represents every integer below this exactly.
_EXACT_INTEGER_LIMIT = 10**15
# Sums and squares of larger values could overflow.
_MAX_MAGNITUDE = 1e100


def format_value(value: Any) -> str:
    """Convert `value` to text, writing an integral float without decimals: 1.0 becomes "1"."""
    is_float = isinstance(value, float | np.floating)
    if is_float and value.is_integer() and abs(float(value)) < _EXACT_INTEGER_LIMIT:
        return str(int(value))
    # A file name can contain a lone surrogate, which cannot be stored as UTF-8.
    return str(value).encode(errors="backslashreplace").decode()


def parse_column(
    column: pd.Series, missing_codes: Sequence[float | str] = (), *, is_identifier: bool = False
) -> Cells:
    """Return `column` as floats if every cell is a number or missing, and otherwise as trimmed text.

    Cells that equal one of `missing_codes` become missing. With `is_identifier`, the column becomes numeric
    only if every cell's text can be recovered from its value.
    """
    kind = column.dtype.kind
    if kind in "biuf" and not isinstance(column.dtype, pd.CategoricalDtype):
        numbers: np.ndarray = column.to_numpy(float, na_value=np.nan)
        if kind == "f" or np.nanmax(np.abs(numbers), initial=0) < _EXACT_INTEGER_LIMIT:
            if not missing_codes:
                return numbers
            return np.where(_match_numeric_codes(numbers, missing_codes), np.nan, numbers)
    return _parse_text_column(column, missing_codes, is_identifier)


def _parse_text_column(column: pd.Series, missing_codes: Sequence[float | str], is_identifier: bool) -> Cells:
    # Each distinct value is parsed once, and the results are broadcast to the rows.
    codes, texts = _factorise_as_text(column)
    texts = pc.utf8_trim_whitespace(texts)
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        # An accented letter can be saved as one code point or as a letter and a combining mark.
        texts = pa.array([normalize("NFC", text) for text in texts.to_pylist()])
    if not is_identifier:
        texts = _unwrap_lists(texts)
    lower_texts = pc.utf8_lower(texts)
    numbers = _parse_numbers(lower_texts)

    is_missing = _match_words(lower_texts, MISSING_MARKERS)
    if is_identifier and _has_only_initials(texts, is_missing):
        # Beside identifiers such as JB and MK, NA is a participant's initials.
        is_missing = _match_words(lower_texts, [""])
    if missing_codes:
        is_missing |= _match_text_codes(lower_texts, missing_codes)
        is_missing |= _match_numeric_codes(numbers, missing_codes)

    is_missing_number = is_missing | _match_words(lower_texts, NUMERIC_MISSING_MARKERS)
    if (is_missing_number | ~np.isnan(numbers)).all():
        if is_identifier:
            is_lossless = _match_pattern(lower_texts, _CANONICAL_NUMBER_PATTERN)
        else:
            is_lossless = ~_match_pattern(lower_texts, _SERIAL_NUMBER_PATTERN)
        if (is_missing_number | is_lossless).all():
            return broadcast_to_rows(np.where(is_missing_number, np.nan, numbers), codes, np.nan)

    # Trimming and normalisation can make distinct values equal, so factorise again.
    merged_codes, categories = pd.factorize(pd.array(texts.filter(~is_missing), dtype="str"))
    category_codes = np.full(len(texts), -1)
    category_codes[~is_missing] = merged_codes
    return pd.Categorical.from_codes(broadcast_to_rows(category_codes, codes, -1), categories, validate=False)


def flag_blank_cells(cells: Cells) -> np.ndarray:
    """Return a mask of the cells that are missing, or that hold a marker such as `None`."""
    if isinstance(cells, np.ndarray):
        return np.asarray(np.isnan(cells))
    is_marker = _match_words(pc.utf8_lower(pa.array(cells.categories, pa.string())), NUMERIC_MISSING_MARKERS)
    return broadcast_to_rows(is_marker, cells.codes, True)


def flag_empty_cells(column: pd.Series, missing_codes: Sequence[float | str]) -> np.ndarray:
    """Return a mask of the unparsed cells that are in `EMPTY_MARKERS`, and not in `missing_codes`."""
    is_null_empty = "" not in missing_codes
    if column.dtype.kind in "biuf":
        return np.asarray(column.isna().to_numpy() & is_null_empty)
    codes, texts = _factorise_as_text(column)
    lower_texts = pc.utf8_lower(_unwrap_lists(pc.utf8_trim_whitespace(texts)))
    is_empty = _match_words(lower_texts, EMPTY_MARKERS) & ~_match_text_codes(lower_texts, missing_codes)
    return broadcast_to_rows(is_empty, codes, is_null_empty)


def unwrap_list(text: str) -> str:
    """Return the element of a one-element list such as "['left']", and any other `text` unchanged."""
    return str(_unwrap_lists(pa.array([text], pa.string()))[0].as_py()) if text.startswith("[") else text


def convert_to_json_value(value: Any) -> float | str:
    """Return a parsed cell as a spec would state it: text, an integer or a float."""
    if isinstance(value, str):
        return value
    number = float(value)
    if not np.isfinite(number):
        return format_value(number)
    return int(number) if number.is_integer() and abs(number) < _EXACT_INTEGER_LIMIT else number


def convert_to_numbers(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Return `cells` as floats, and a mask of the invalid ones: non-numeric text and overlarge numbers."""
    if isinstance(cells, np.ndarray):
        return cells, np.abs(cells) > _MAX_MAGNITUDE
    lower_texts = pc.utf8_lower(pa.array(cells.categories, pa.string()))
    numbers = _parse_numbers(lower_texts)
    is_invalid = ~(np.abs(numbers) <= _MAX_MAGNITUDE) & ~_match_words(lower_texts, NUMERIC_MISSING_MARKERS)
    return broadcast_to_rows(numbers, cells.codes, np.nan), broadcast_to_rows(is_invalid, cells.codes, False)


def factorise_cells(cells: Cells) -> tuple[np.ndarray, pd.Index]:
    """Return each cell's index into the distinct values (-1 if missing), and those values.

    The values are in natural sort order, with s2 before s10.
    """
    if isinstance(cells, np.ndarray):
        codes, distinct_values = factorise_numbers(cells)
        return codes, pd.Index(distinct_values)
    texts = pa.array(cells.categories, pa.string())
    # The sort key pads each run of digits with zeros to a width of 20.
    padded = pc.replace_substring_regex(pc.utf8_lower(texts), r"(\d+)", "0" * 20 + r"\1")
    sort_keys = pa.table({"key": pc.replace_substring_regex(padded, r"0*(\d{20,})", r"\1"), "text": texts})
    order = pc.sort_indices(sort_keys, [("key", "ascending"), ("text", "ascending")]).to_numpy()
    return broadcast_to_rows(np.argsort(order), cells.codes, -1), cells.categories.take(order)


def factorise_numbers(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each number's index into the sorted distinct values (-1 for NaN), and those values."""
    low = np.fmin.reduce(numbers, initial=0)
    high = np.fmax.reduce(numbers, initial=0)
    if -len(numbers) <= low and high <= len(numbers):
        # Counting small integers is several times faster than hashing them. NaN goes in bin 0.
        without_nan = np.fmax(numbers, low - 1)
        bins = without_nan.astype(np.intp)
        if (bins == without_nan).all():
            bins -= int(low) - 1
            is_occupied = np.bincount(bins, minlength=1) > 0
            is_occupied[0] = False
            return (np.cumsum(is_occupied) - 1).take(bins), np.flatnonzero(is_occupied) + (low - 1.0)
    codes, distinct_values = pd.factorize(numbers, sort=True, size_hint=64)
    return codes, distinct_values


def convert_to_frame_column(cells: Cells) -> Any:
    """Copy `cells` to an array for a data frame: strings, integers if all are integral, or else floats."""
    if not isinstance(cells, np.ndarray):
        return cells.categories.array.take(cells.codes, allow_fill=True)
    # These comparisons are false if any cell is NaN.
    if cells.min(initial=0) > -_EXACT_INTEGER_LIMIT and cells.max(initial=0) < _EXACT_INTEGER_LIMIT:
        integers = cells.astype(np.int64)
        if (integers == cells).all():
            return integers
    return cells.copy()


def count_codes(codes: np.ndarray, level_count: int) -> np.ndarray:
    """Return how often each of `level_count` levels occurs in `codes`, ignoring the missing code -1."""
    return np.bincount(np.asarray(codes, np.intp) + 1, minlength=level_count + 1)[1:]


def broadcast_to_rows(level_values: Any, codes: np.ndarray, fill_value: Any) -> np.ndarray:
    """Return `level_values[codes]`, with `fill_value` where the code is -1."""
    return np.append(level_values, fill_value).take(codes)


def _factorise_as_text(column: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Return each cell's index into the distinct values (-1 if missing), and those values as text."""
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype):
        column = column.astype(object).map(format_value, na_action="ignore").astype("str")
    codes, distinct_values = pd.factorize(column, size_hint=64)
    if isinstance(distinct_values.dtype, pd.StringDtype):
        texts = pa.chunked_array(pa.array(distinct_values), pa.large_string())
        return codes, texts.combine_chunks().cast(pa.string())
    return codes, _format_values(distinct_values)


def _unwrap_lists(texts: pa.Array) -> pa.Array:
    """Replace each list of one element, or of one repeated key, by that element."""
    if not pc.any(pc.starts_with(texts, "["), min_count=0).as_py():
        return texts
    has_several_keys = _match_pattern(texts, r"""^\[.*['"],""")
    if has_several_keys.any():
        lists = texts.filter(has_several_keys).to_pylist()
        shortened = [f"[{match[1]}]" if (match := _REPEATED_KEY.fullmatch(text)) else text for text in lists]
        texts = pc.replace_with_mask(texts, pa.array(has_several_keys), pa.array(shortened, texts.type))
    return pc.replace_substring_regex(texts, _SINGLE_ELEMENT_PATTERN, r"\1\2\3")


def _format_values(values: Sequence[Any]) -> pa.Array:
    return pa.array([format_value(value) for value in values], pa.string())


def _parse_numbers(lower_texts: pa.Array) -> np.ndarray:
    """Convert lower-case text to correctly rounded floats, with NaN for non-numeric text."""
    is_number = _match_pattern(lower_texts, _NUMBER_PATTERN)
    if not is_number.all() and _match_pattern(lower_texts, "−|%|true|false").any():
        for pattern, replacement in _NUMBER_SUBSTITUTIONS:
            lower_texts = pc.replace_substring_regex(lower_texts, pattern, replacement)
        is_number = _match_pattern(lower_texts, _NUMBER_PATTERN)
    numbers = np.full(len(lower_texts), np.nan)
    numbers[is_number] = lower_texts.filter(is_number).cast(pa.float64())
    return numbers


def _match_pattern(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def _match_words(texts: pa.Array, words: Sequence[str]) -> np.ndarray:
    return np.array(pc.is_in(texts, pa.array(words, pa.string())))


def _match_text_codes(lower_texts: pa.Array, codes: Sequence[float | str]) -> np.ndarray:
    lower_codes = [format_value(code).strip().lower() for code in codes]
    return _match_words(lower_texts, [*lower_codes, *map(unwrap_list, lower_codes)])


def _match_numeric_codes(numbers: np.ndarray, codes: Sequence[float | str]) -> np.ndarray:
    return np.isin(numbers, _parse_numbers(_format_values(codes)))


def _has_only_initials(texts: pa.Array, is_missing: np.ndarray) -> bool:
    """Return whether some `texts` are missing markers, and all the others are two or three capitals."""
    if not is_missing.any() or is_missing.all():
        return False
    return bool(_match_pattern(texts, r"^[A-Z]{2,3}$")[~is_missing].all())
