"""Converting recoded columns back to the file's values, which are the ones that specs and results name.

The conversion inverts the codings that `prepare` recorded, and does not copy the file's rows. So it also
applies to resampled participants, and to responses that were simulated on the data's trials.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data.cells import broadcast_to_rows, convert_to_frame_column, parse_column
from learnfit.data.table import Table

# Inverting a linear map leaves floating-point error beyond this many decimals.
_DECIMALS = 10


@dataclass(frozen=True, eq=False)
class FileValueDecoder:
    """The fields are those of `Trials`. `source_table` need not have the same rows as `frame`."""

    frame: pd.DataFrame
    source_table: Table
    reading: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    level_counts: Mapping[str, int]

    def decode_column(self, name: str) -> pd.Series:
        """Return the column `name` of `frame` as the file would write it."""
        if name in self.level_counts and not self._get_facts(name).keys() & {"levels", "relabelled"}:
            # A label is not recoded in `frame`, and a derived state has no other form.
            return self.frame[name]
        if levels := self.get_levels(name):
            indices = self._compute_level_indices(name, len(levels))
            level_cells = parse_column(pd.Series(levels, dtype="str"))
            if not isinstance(level_cells, np.ndarray):
                cells = pd.Categorical.from_codes(indices, pd.Index(levels, dtype="str"))
                return pd.Series(convert_to_frame_column(cells), name=name)
            numbers = broadcast_to_rows(level_cells, indices, np.nan)
        else:
            numbers = self._restore_scale(name)
        return pd.Series(convert_to_frame_column(numbers), name=name)

    def get_levels(self, name: str) -> list[str] | None:
        """Return the coding of the column `name` in the file's letter case, or None if it has no coding."""
        levels: list[str] | None = self._get_facts(name).get("levels")
        if not levels or name not in self.source_table:
            return levels
        cells = self.source_table[name]
        if isinstance(cells, np.ndarray):
            return levels
        spellings = {text.lower(): text for text in cells.categories[::-1]}
        return [
            level if level in cells.categories else spellings.get(level.lower(), level) for level in levels
        ]

    def _get_facts(self, name: str) -> Mapping[str, Any]:
        facts: Mapping[str, Any] = self.reading.get("columns", {}).get(name, {})
        return facts

    def _get_unswapped_values(self, name: str) -> np.ndarray:
        """Return the recoded column `name` as it was before the relabelling of two-step states."""
        values: np.ndarray = self.frame[name].to_numpy(float, na_value=np.nan)
        if not self._get_facts(name).get("relabelled"):
            return values
        if "transitions" not in self.tables:
            return np.asarray(3 - values)
        mappings = self.tables["transitions"]
        swapped_participants = mappings["participant"][mappings["mapping"] == "swapped"]
        is_swapped = self.frame["participant"].isin(swapped_participants).to_numpy(bool)
        return np.asarray(np.where(is_swapped, 3 - values, values))

    def _compute_level_indices(self, name: str, level_count: int) -> np.ndarray:
        """Return each row's index into the coding of the column `name`, or -1 where it is missing."""
        facts, values = self._get_facts(name), self._get_unswapped_values(name)
        if "holds" in facts:
            state_name, _ = facts["holds"]
            indices = (self._get_unswapped_values(state_name) - 1) * self.level_counts[name] + values - 1
        elif name in self.level_counts:
            indices = values - 1
        else:
            # The levels of a number are spaced evenly over its range, and those of a flag are 0 and 1.
            low, high = facts.get("range", (0, 1))
            indices = np.rint((values - low) / (high - low) * (level_count - 1)).clip(0, level_count - 1)
        return np.asarray(np.nan_to_num(indices, nan=-1), int)

    def _restore_scale(self, name: str) -> np.ndarray:
        """Undo the rescaling, the multiplication and the removal of the sign of the column `name`."""
        facts, values = self._get_facts(name), self._get_unswapped_values(name)
        if facts.get("recoded_to"):
            (low, high), (target_low, target_high) = facts["range"], facts["recoded_to"]
            values = ((values - target_low) / (target_high - target_low) * (high - low) + low).round(
                _DECIMALS
            )
        if "multiplied_by" in facts:
            values = (values / facts["multiplied_by"]).round(_DECIMALS)
        # Subtraction from 0 avoids -0.0.
        return 0 - values if self._is_negative_in_file(name) and not (values < 0).any() else values

    def _is_negative_in_file(self, name: str) -> bool:
        """Return whether the column `name` has negative numbers in the file, and no positive one."""
        if name not in self.source_table:
            return False
        cells = self.source_table[name]
        return isinstance(cells, np.ndarray) and bool((cells < 0).any() and not (cells > 0).any())
