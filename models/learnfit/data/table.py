"""A view of a raw table under the models' column names, which can cite each row's file in messages."""

import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from learnfit.core.formatting import format_count
from learnfit.data.cells import (
    Cells,
    convert_to_json_value,
    convert_to_numbers,
    factorise_cells,
    flag_empty_cells,
    format_value,
    parse_column,
)
from learnfit.data.names import KEY_COLUMN_ALIASES, find_column, normalise_name
from learnfit.data.read import RawTable
from learnfit_schemas.errors import InputError
from learnfit_schemas.suggestions import format_data_options

_MAX_QUOTED_LENGTH = 60
# More distinct invalid values than this are not codes for a missing value.
_MAX_SUGGESTED_CODES = 10
_MAX_CODE_LENGTH = 200
# A filter that keeps a smaller fraction of the rows is not suggested for empty cells.
_MIN_FILLED_FRACTION = 0.15


def format_value_list(values: Sequence[Any], max_count: int = 8) -> str:
    """Join the first `max_count` of `values` for a message, followed by the count of the others."""
    text = ", ".join(_quote_value(value) for value in values[:max_count])
    if len(values) > max_count:
        return f"{text} and {len(values) - max_count} more"
    return text


def _quote_value(value: Any) -> str:
    if pd.isna(value):
        return "empty"
    if isinstance(value, str):
        return repr(value[:_MAX_QUOTED_LENGTH])
    return format_value(value)


def suggest_row_filter(name: str, table: Table) -> str:
    """Return the hint for an empty cell in column `name`. It extends the filter of `table`."""
    filled_count = int((~pd.isna(table[name])).sum())
    if filled_count < _MIN_FILLED_FRACTION * len(table):
        return (
            f"Only {filled_count:,} of {len(table):,} rows have a value. If each value holds until the next, "
            "fill the column down, as with pandas' ffill or tidyr::fill."
        )
    where = table.extend_filter(f"not missing({table.format_reference(name)})")
    return f"Fill it in, or exclude such rows with {format_data_options(where=where)}."


@dataclass(frozen=True, eq=False)
class Table:
    """A selection of the rows of `raw`. `table[name]` parses a column on first use and caches it."""

    raw: RawTable
    # Each column's name in the file.
    source_columns: Mapping[str, str]
    missing_codes: Mapping[str, Sequence[float | str]]
    # Columns in which 007 and 7 are different values.
    identifier_columns: frozenset[str]
    # Each row's index in `raw`.
    raw_indices: np.ndarray
    # The value that an empty cell stands for, in the columns that have one.
    empty_values: Mapping[str, float | str] = field(default_factory=dict)
    # For a column of joined rows, the index of the row that each cell of `raw` was copied from.
    cell_origins: Mapping[str, np.ndarray] = field(default_factory=dict)
    # The filter that selected the rows, which a suggested filter must include.
    where: str | None = None
    _cells_cache: dict[str, Cells] = field(default_factory=dict, init=False)
    _levels_cache: dict[str, tuple[np.ndarray, pd.Index]] = field(default_factory=dict, init=False)

    def __contains__(self, name: str) -> bool:
        return name in self.source_columns

    def __len__(self) -> int:
        return len(self.raw_indices)

    def __getitem__(self, name: str) -> Cells:
        if name not in self._cells_cache:
            column = self._get_raw_column(name)
            missing_codes = self.missing_codes.get(name, ())
            if name in self.empty_values:
                value = self.empty_values[name]
                if column.dtype.kind != "f" or isinstance(value, str):
                    column, value = column.astype("str"), format_value(value)
                column = column.mask(self.flag_empty_cells(name), value)
            self._cells_cache[name] = parse_column(
                column, missing_codes, is_identifier=name in self.identifier_columns
            )
        return self._cells_cache[name]

    def _get_raw_column(self, name: str) -> pd.Series:
        column = self.raw.frame[self.source_columns[name]]
        return column if self._has_all_rows_in_order else column.take(self.raw_indices)

    def flag_empty_cells(self, name: str, except_marker: str | None = None) -> np.ndarray:
        """Return a mask of the cells that the file leaves empty, except those that are missing codes."""
        codes = [*self.missing_codes.get(name, ()), *([except_marker] if except_marker else [])]
        return flag_empty_cells(self._get_raw_column(name), codes)

    @cached_property
    def _has_all_rows_in_order(self) -> bool:
        return np.array_equal(self.raw_indices, np.arange(len(self.raw.frame)))

    @property
    def participant_indices(self) -> np.ndarray:
        """Each row's participant, as an index into `participants`."""
        return self.factorise_column("participant")[0]

    @cached_property
    def participants(self) -> list[str]:
        """The participants' names in natural sort order."""
        _, names = self.factorise_column("participant")
        return [format_value(name) for name in names.tolist()]

    def resolve_name(self, name: str) -> str:
        """Return the column that a spec's `name` refers to, by its name here or in the file."""
        return find_column(name, self.source_columns, self.source_columns)

    def factorise_column(self, name: str) -> tuple[np.ndarray, pd.Index]:
        """Return each row's index into the column's sorted levels (-1 if missing), and those levels."""
        if name not in self._levels_cache:
            self._levels_cache[name] = factorise_cells(self[name])
        return self._levels_cache[name]

    def get_numbers(self, name: str, hint: str = "") -> np.ndarray:
        """Return column `name` as floats. A non-numeric cell raises an `InputError` that ends with `hint`."""
        numbers, is_invalid = convert_to_numbers(self[name])
        self.raise_on_invalid_rows(
            is_invalid,
            name,
            lambda: f", which is not a number. {hint or self.suggest_missing_codes(name, is_invalid)}",
        )
        return numbers

    def select_rows(self, selection: np.ndarray) -> Table:
        """Return the rows that `selection`, a mask or an index array, picks.

        Column types are inferred again, so text in an excluded row does not make its column text.
        """
        raw_indices = self.raw_indices[selection]
        if np.array_equal(raw_indices, self.raw_indices):
            return self
        return replace(self, raw_indices=raw_indices)

    def format_reference(self, name: str) -> str:
        """Return the text that refers to column `name` in a filter."""
        is_unique = sum(normalise_name(other) == normalise_name(name) for other in self.source_columns) == 1
        reference = re.sub(r"[^\w.]+", "_", name).strip("_.") if is_unique else name
        is_valid = all(part.isidentifier() and not keyword.iskeyword(part) for part in reference.split("."))
        return reference if is_valid and normalise_name(reference) == normalise_name(name) else f"`{name}`"

    def extend_filter(self, condition: str) -> str:
        """Return a filter that requires `condition` as well as `where`."""
        return f"({condition}) and ({self.where})" if self.where else condition

    def suggest_missing_codes(self, name: str, is_invalid: np.ndarray) -> str:
        """Return the sentence that suggests the cells of `name` where `is_invalid` as missing codes."""
        values = pd.unique(self[name][is_invalid])
        if len(values) > _MAX_SUGGESTED_CODES or any(len(str(value)) > _MAX_CODE_LENGTH for value in values):
            return f"Check that {self.source_columns[name]!r} is the right column."
        codes = [convert_to_json_value(code) for code in (*self.missing_codes.get(name, ()), *values)]
        subject = "that means" if len(values) == 1 else f"{format_value_list(list(values))} mean"
        return f"If {subject} missing, set {format_data_options(missing={name: codes})}."

    def raise_on_invalid_rows(
        self, is_invalid: np.ndarray, name: str, explanation: str | Callable[[], str]
    ) -> None:
        """Raise `InputError` for the first row where `is_invalid` is true, if there is one.

        The message is "<row>: <name> is <value><explanation>", so `explanation` starts with punctuation.
        A callable `explanation` is evaluated only if a row is invalid.
        """
        if not is_invalid.any():
            return
        row_index = int(is_invalid.argmax())
        source = self.source_columns[name]
        label = name if source == name else f"{name} (column {source!r})"
        value = _quote_value(self[name][row_index])
        text = explanation if isinstance(explanation, str) else explanation()
        message = f"{self.describe_row(row_index, name)}: {label} is {value}{text}"
        if other_row_count := int(is_invalid.sum()) - 1:
            message += f" This also concerns {format_count(other_row_count, 'more row')}."
        raise InputError(message)

    def describe_row(self, row_index: int, column_name: str = "") -> str:
        """Identify a row at the start of a message: "Participant 's07', trial 41 (row 312 of study.csv)"."""
        keys = []
        for name in KEY_COLUMN_ALIASES:
            if name in self and not pd.isna(value := self[name][row_index]):
                keys.append(f"{name} {_quote_value(format_value(value) if name == 'participant' else value)}")
        origin = self.describe_origin(row_index, column_name)
        text = f"{', '.join(keys)} ({origin})" if keys else origin
        return text[0].upper() + text[1:]

    def describe_origin(self, row_index: int, column_name: str = "") -> str:
        """Return the location of a row, or of its cell in `column_name`: "row 312 of study.csv"."""
        raw_indices = self.raw_indices[[row_index]]
        if column_name in self.cell_origins:
            raw_indices = self.cell_origins[column_name][raw_indices]
        file_names, row_numbers = self.get_origins(raw_indices)
        return f"row {row_numbers[0]} of {file_names[0]}"

    def get_origins(self, raw_indices: np.ndarray) -> tuple[pd.Index, np.ndarray]:
        """Return the file name and the row number in that file for each of `raw_indices`."""
        files = self.raw.source_files
        if not files:
            return pd.Index(["the table"]).repeat(len(raw_indices)), raw_indices + 1
        end_offsets = np.cumsum([len(file.rows) for file in files])
        file_indices = np.searchsorted(end_offsets, raw_indices, side="right")
        row_numbers = np.concatenate([file.rows for file in files])
        return pd.Index([file.name for file in files]).take(file_indices), row_numbers[raw_indices]
