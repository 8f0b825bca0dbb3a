"""Detection and normalisation of decimal commas and thousands separators in columns of text."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnfit.data.formats.row_block import has_any_byte
from learnfit_schemas.errors import InputError

_OTHER_MARK = {".": ",", ",": "."}
# The marks and separators. The last two bytes occur in the UTF-8 of the no-break spaces.
_MARK_BYTES = b",. '\xa0\xaf"


@dataclass(frozen=True, eq=False)
class _MarkUsage:
    """For each column, masks of the cells in which a mark, "." or ",", can have each of its two meanings."""

    as_decimal_mark: list[np.ndarray]
    as_thousands_separator: list[np.ndarray]

    @property
    def is_decimal_mark(self) -> bool:
        """Whether some cell admits only the decimal meaning, as 0,5 does and 1,234 does not."""
        return any(
            (is_decimal & ~is_grouped).any()
            for is_decimal, is_grouped in zip(self.as_decimal_mark, self.as_thousands_separator, strict=True)
        )


def normalise_decimal_marks(
    columns: list[pa.ChunkedArray], header: list[str], delimiter: str | None
) -> tuple[list[pa.ChunkedArray], str]:
    """Rewrite 0,5 as 0.5 and 1,234.5 as 1234.5. Return the columns and the file's decimal mark.

    The columns are unchanged if the file does not determine its decimal mark.
    """
    if not any(has_any_byte(column, b",") for column in columns):
        return columns, "."
    # Only the distinct values of the columns that have a mark or a separator are matched and rewritten.
    encoded_columns = {
        index: column.dictionary_encode().combine_chunks()
        for index, column in enumerate(columns)
        if has_any_byte(column, _MARK_BYTES)
    }
    distinct_values = [encoded.dictionary for encoded in encoded_columns.values()]
    usage = {mark: _find_mark_usage(distinct_values, mark) for mark in _OTHER_MARK}
    decimal_mark = _choose_decimal_mark(usage["."].is_decimal_mark, usage[","].is_decimal_mark, delimiter)
    if decimal_mark is None:
        return columns, "."
    if decimal_mark == ",":
        _reject_ambiguous_points(distinct_values, [header[index] for index in encoded_columns], usage["."])

    thousands_mark = _OTHER_MARK[decimal_mark]
    normalised_columns = list(columns)
    for (index, encoded), is_decimal, is_grouped in zip(
        encoded_columns.items(),
        usage[decimal_mark].as_decimal_mark,
        usage[thousands_mark].as_thousands_separator,
        strict=True,
    ):
        is_number = is_decimal | is_grouped
        if is_number.any():
            values = encoded.dictionary
            ungrouped = pc.replace_substring_regex(values, _build_separator_pattern(thousands_mark), "")
            values = pc.if_else(is_number, pc.replace_substring(ungrouped, decimal_mark, "."), values)
            normalised_columns[index] = pa.chunked_array([values.take(encoded.indices)])
    return normalised_columns, decimal_mark


def _find_mark_usage(columns: list[pa.Array], mark: str) -> _MarkUsage:
    integer_part = rf"({_build_grouped_integer_pattern(_OTHER_MARK[mark])}|[+−-]?\d*)"
    return _MarkUsage(
        as_decimal_mark=_match_cells(columns, rf"{integer_part}[{mark}]\d+([eE][+-]?\d+| ?%)?"),
        as_thousands_separator=_match_cells(columns, _build_grouped_integer_pattern(mark)),
    )


def _choose_decimal_mark(has_points: bool, has_commas: bool, delimiter: str | None) -> str | None:
    """Return the decimal mark, given which marks occur as unambiguous decimal marks, or None if unknown."""
    if has_points and has_commas:
        return None
    if has_points:
        return "."
    # Spreadsheets delimit with semicolons in the locales that write decimal commas.
    if has_commas or delimiter == ";":
        return ","
    return None


def _reject_ambiguous_points(columns: list[pa.Array], header: list[str], point_usage: _MarkUsage) -> None:
    """Raise `InputError` if a file with decimal commas has a cell such as 1.234."""
    for name, column, is_grouped in zip(header, columns, point_usage.as_thousands_separator, strict=True):
        ambiguous_cells = pc.filter(column, is_grouped & np.asarray(pc.match_substring(column, "."), bool))
        if len(ambiguous_cells) > 0:
            raise InputError(
                f"The file has decimal commas, so the point in {ambiguous_cells[0]} in column {name!r} could "
                "be a decimal mark or a thousands separator. Save the file with one decimal mark and no "
                "thousands separator."
            )


def _build_separator_pattern(mark: str) -> str:
    """Return a pattern for a thousands separator: `mark`, an apostrophe, or a plain or no-break space."""
    return rf"[{mark} '\x{{a0}}\x{{202f}}]"


def _build_grouped_integer_pattern(mark: str) -> str:
    return rf"[+−-]?[1-9]\d{{0,2}}({_build_separator_pattern(mark)}\d{{3}})+"


def _match_cells(columns: list[pa.Array], pattern: str) -> list[np.ndarray]:
    return [np.asarray(pc.match_substring_regex(column, f"^({pattern})$"), bool) for column in columns]
