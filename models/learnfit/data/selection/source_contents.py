"""Tests of the columns and values of each file or sheet in a raw table."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from learnfit.core.formatting import format_list
from learnfit.data.cells import format_value
from learnfit.data.names import KEY_COLUMN_ALIASES, normalise_name
from learnfit.data.read import RawTable, SourceFile
from learnfit.data.selection.file_patterns import build_exclusion_options
from learnfit_schemas.data import DataOptions
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_SAMPLE_ROW_COUNT = 100

type Header = tuple[str, ...]


class SourceContents:
    """The files and sheets of `raw`, with access to the rows of each."""

    def __init__(self, raw: RawTable) -> None:
        self.raw = raw
        self.files = raw.source_files
        self._normalised_names = {column: normalise_name(column) for column in raw.frame.columns}

    @cached_property
    def _start_offsets(self) -> dict[SourceFile, int]:
        offsets = np.cumsum([0, *(len(file.rows) for file in self.files)])
        return dict(zip(self.files, offsets.tolist(), strict=False))

    def get_rows(self, file: SourceFile, columns: Sequence[str]) -> pd.DataFrame:
        start = self._start_offsets[file]
        return self.raw.frame.iloc[start : start + len(file.rows)][list(columns)]

    def find_columns(
        self, header: Sequence[str], name: str, aliases: Sequence[str], options: DataOptions
    ) -> list[str]:
        """Return the columns of `header` that may be the models' column `name`."""
        stated = {normalise_name(key): source for key, source in options.columns.items()}
        spellings = [stated[key]] if (key := normalise_name(name)) in stated else [name, *aliases]
        expected_names = {normalise_name(spelling) for spelling in spellings if spelling is not None}
        return [column for column in header if self._normalised_names[column] in expected_names]

    def find_key_column(self, header: Sequence[str], name: str, options: DataOptions) -> str | None:
        """Return the column of `header` that may be the key column `name`, such as `participant`."""
        matches = self.find_columns(header, name, KEY_COLUMN_ALIASES[name], options)
        if not matches and name == "participant":
            matches = self.find_columns(header, name, ["id"], options)
        return matches[0] if matches else None

    def find_trial_header(
        self, files: Sequence[SourceFile], layout: Layout, options: DataOptions
    ) -> tuple[Header, dict[Header, dict[str, str]]]:
        """Return the header of `files` that best fits `layout`, and each header's required columns by name.

        A header with over half of the required columns is preferred, and then the one with the most rows.
        """
        row_counts: Counter[Header] = Counter()
        for file in files:
            row_counts[tuple(file.columns)] += len(file.rows)
        required = {name: column.aliases for name, column in layout.columns.items() if not column.optional}
        matches = {
            header: {
                name: columns[0]
                for name, aliases in required.items()
                if (columns := self.find_columns(header, name, aliases, options))
            }
            for header in row_counts
        }

        def rank_header(header: Header) -> tuple[int, int]:
            match_count = len(matches[header])
            return match_count if 2 * match_count > len(required) else 0, row_counts[header]

        return max(row_counts, key=rank_header), matches

    def has_numbers(self, file: SourceFile) -> bool:
        cells = self.get_rows(file, file.columns).head(_SAMPLE_ROW_COUNT).to_numpy(object).ravel()
        return bool(pd.notna(pd.to_numeric(pd.Series(cells).astype("str"), errors="coerce")).any())

    def has_one_row_per_participant(self, file: SourceFile, options: DataOptions) -> bool:
        column = self.find_key_column(file.columns, "participant", options)
        if column is None or len(file.rows) < 2 or self.find_key_column(file.columns, "trial", options):
            return False
        return bool(self.get_rows(file, [column])[column].astype("str").is_unique)

    def collect_participants(self, files: Sequence[SourceFile], options: DataOptions) -> set[str]:
        """Return the values in the participant columns of those `files` that have one."""
        return {
            format_value(value)
            for file in files
            if (column := self.find_key_column(file.columns, "participant", options))
            for value in self.get_rows(file, [column])[column].dropna().unique()
        }

    def share_keys(self, files: Sequence[SourceFile], names: Sequence[str], options: DataOptions) -> bool:
        """Return whether two of `files` have a row with equal values in the key columns `names`.

        Key columns that any of `files` lacks are ignored.
        """
        columns = [[self.find_key_column(file.columns, name, options) for file in files] for name in names]
        shared_columns = [list(filter(None, row)) for row in columns if all(row)]
        if not shared_columns:
            return True
        keys = [
            self.get_rows(file, file_columns)
            .set_axis(range(len(file_columns)), axis="columns")
            .drop_duplicates()
            for file, file_columns in zip(files, zip(*shared_columns, strict=True), strict=True)
        ]
        return bool(pd.concat(keys).astype("str").duplicated().any())

    def check_required_columns(
        self, files: Sequence[SourceFile], layout: Layout, options: DataOptions
    ) -> None:
        """Raise `InputError` if some of `files` lack a required column that the others have."""
        if len({tuple(file.columns) for file in files}) == 1:
            return
        trial_header, matches = self.find_trial_header(files, layout, options)
        expected = matches[trial_header]
        incomplete_files = [file for file in files if expected.keys() - matches[tuple(file.columns)].keys()]
        if not incomplete_files:
            return
        first_file = incomplete_files[0]
        column = next(
            source for name, source in expected.items() if name not in matches[tuple(first_file.columns)]
        )
        names = format_list((file.name for file in incomplete_files), max_items=3)
        raise create_ambiguity_error(
            f"{first_file.name} lacks the column {column!r}, which the other files have. "
            "Add or rename it there.",
            Answer(
                f"the analysis does not need {names}",
                build_exclusion_options(incomplete_files, self.files, options),
            ),
        )
