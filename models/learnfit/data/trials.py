"""The result of `prepare`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data.names import find_column
from learnfit.data.table import Table
from learnfit.data.two_step.transition_rate import TRANSITION_RATE_NAME
from learnfit.data.values.file_values import FileValueDecoder
from learnfit_schemas.warnings import ResultWarning


@dataclass(frozen=True, eq=False)
class Trials:
    """Validated trials, sorted by participant and then chronologically.

    `frame` is for display: `participant` as text, `trial`, the layout's columns under the model's names
    (labels as in the file, all others recoded), and the file's other columns. Anything that a spec
    refers to by value, or that a result shows as a level, comes from `get_column` instead.
    `values` is for the engine: one float array for each of the layout's columns that the data have, NaN
    where missing. Options are numbered from 1. Labels are numbered from 1 again after each reset.
    """

    frame: pd.DataFrame
    values: dict[str, np.ndarray]
    # Each option column's number of options, and each label column's highest label number.
    level_counts: dict[str, int]
    participants: list[str]
    # Participant i has rows offsets[i] up to offsets[i + 1].
    offsets: np.ndarray
    # True on each row at which the state is reset, including each participant's first row.
    reset: np.ndarray
    # True on each row that models skip: it lacks a value in a "skip" column, or has unclear transitions.
    skipped: np.ndarray
    # How the data were read, as JSON values. Results store these keys.
    reading: dict[str, Any] = field(default_factory=dict)
    # `rows_left_out`, `screening` and `transitions`, where they apply.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    warnings: list[ResultWarning] = field(default_factory=list)
    # Label columns whose levels are listed in the spec. They are not renumbered after a reset.
    stated_labels: frozenset[str] = frozenset()
    # See `provenance.compute_data_hash`.
    hash: str = ""
    # The same rows with the file's values, before any recoding. None for generated trials.
    source_table: Table | None = None
    # The file's name for each column of `frame`.
    source_columns: dict[str, str] = field(default_factory=dict)

    def get_column(self, name: str) -> pd.Series:
        """Return the column that matches `name`, or whose name in the file does, with the file's values."""
        column = self.frame[find_column(name, self.frame.columns, self.source_columns)]
        if self.source_table is None or column.name not in self.values:
            return column
        return self._create_decoder(self.source_table).decode_column(str(column.name))

    def get_level_names(self, name: str) -> list[str] | None:
        """Return the file's value for each level of the option or flag `name`, if it has a coding."""
        return None if self.source_table is None else self._create_decoder(self.source_table).get_levels(name)

    def _create_decoder(self, source_table: Table) -> FileValueDecoder:
        return FileValueDecoder(self.frame, source_table, self.reading, self.tables, self.level_counts)

    @property
    def common_transitions(self) -> float | None:
        """The probability of the common transition, or None if it is the task's usual one."""
        return self.reading.get(TRANSITION_RATE_NAME)

    @property
    def participant_indices(self) -> np.ndarray:
        """Each row's participant, as an index into `participants`."""
        return np.repeat(np.arange(len(self.participants)), np.diff(self.offsets))
