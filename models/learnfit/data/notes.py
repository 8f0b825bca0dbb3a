"""The record that each step of `prepare` returns beside its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from learnfit_schemas.warnings import ResultWarning


@dataclass(frozen=True, eq=False)
class ReadingNotes:
    """How a step interpreted the data. `earlier | later` merges two steps' notes in that order.

    The keys of `columns` and `entries` are stored in results, so they must not be renamed.
    """

    # Facts about each column, as JSON values. They become `Trials.reading["columns"]`.
    columns: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # The other top-level entries of `Trials.reading`, as JSON values.
    entries: Mapping[str, Any] = field(default_factory=dict)
    # Short sentences, each on something that was inferred from the data and that the spec did not state.
    assumptions: tuple[str, ...] = ()
    warnings: tuple[ResultWarning, ...] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    # For each reason, the indices in the raw table of the rows that are excluded from fitting.
    excluded_rows: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_column(cls, name: str, **facts: Any) -> Self:
        return cls(columns={name: facts})

    @classmethod
    def from_assumption(cls, sentence: str) -> Self:
        return cls(assumptions=(sentence,))

    @classmethod
    def from_warning(cls, code: str, message: str) -> Self:
        return cls(warnings=(ResultWarning(code=code, message=message),))

    def __or__(self, other: ReadingNotes) -> ReadingNotes:
        """Concatenate the sequences, and merge the mappings. For a repeated key, `other` wins."""
        columns = dict(self.columns)
        for name, facts in other.columns.items():
            columns[name] = {**columns.get(name, {}), **facts}
        return ReadingNotes(
            columns=columns,
            entries={**self.entries, **other.entries},
            assumptions=self.assumptions + other.assumptions,
            warnings=self.warnings + other.warnings,
            tables={**self.tables, **other.tables},
            excluded_rows={**self.excluded_rows, **other.excluded_rows},
        )

    @property
    def reading(self) -> dict[str, Any]:
        """The value of `Trials.reading`."""
        return {"columns": dict(self.columns), **self.entries, "assumptions": list(self.assumptions)}

    @property
    def excluded_row_counts(self) -> dict[str, int]:
        """The number of excluded rows for each reason that excludes any."""
        return {reason: len(indices) for reason, indices in self.excluded_rows.items() if indices.size}
