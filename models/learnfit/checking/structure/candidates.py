"""An unmatched column's values, and the roles that their pattern alone allows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from learnfit.checking.structure.sample import Sample
from learnfit.data.cells import Cells, convert_to_json_value, factorise_numbers
from learnfit.data.identity.file_columns import INFERRED_PARTICIPANT_COLUMN
from learnfit.data.names import FILE_NAME_COLUMN
from learnfit.data.ordering.order import find_resets, flag_changes
from learnfit.data.ordering.reset_counters import flag_counter_restarts
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError

# Blocks have at least this many trials on average, and few have under `_SHORT_BLOCK_LENGTH`.
_MIN_MEAN_BLOCK_LENGTH = 5
_SHORT_BLOCK_LENGTH = 3
_MAX_SHORT_BLOCK_FRACTION = 0.1
# A derived column is predicted with at most this fraction of the errors that its commonest value makes.
_MAX_DERIVED_ERROR_FRACTION = 0.05
_MAX_DERIVED_LEVELS = 8


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column that no model reads, on the rows of `sample`."""

    sample: Sample
    # The names in the table and in the file.
    name: str
    source: str
    cells: Cells

    @classmethod
    def from_column(cls, sample: Sample, name: str) -> Self:
        return cls(sample, name, sample.source_table.source_columns[name], sample.get_cells(name))

    @cached_property
    def numbers(self) -> np.ndarray | None:
        return self.cells if isinstance(self.cells, np.ndarray) else None

    @cached_property
    def is_continuous(self) -> bool:
        """Whether nearly all of the first cells differ. This spares such a column the cost of `codes`."""
        head = (self.cells if isinstance(self.cells, np.ndarray) else self.cells.codes)[:100]
        return len(set(head[head == head].tolist())) > 0.8 * len(head)

    @cached_property
    def _factorisation(self) -> tuple[np.ndarray, Any]:
        if isinstance(self.cells, np.ndarray):
            return factorise_numbers(self.cells)
        codes, used_codes = factorise_numbers(np.where(self.cells.codes < 0, np.nan, self.cells.codes))
        return codes, self.cells.categories.to_numpy()[used_codes.astype(int)]

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's index into `levels` plus 1, and 0 for an empty cell."""
        return np.asarray(self._factorisation[0] + 1)

    @property
    def levels(self) -> np.ndarray:
        return np.asarray(self._factorisation[1])

    def get_level(self, code: int) -> float | str:
        """Return the value that `code` stands for, as a spec states it: "" for an empty cell."""
        return convert_to_json_value(self.levels[code - 1]) if code else ""

    @cached_property
    def is_change(self) -> np.ndarray:
        """True where the value differs from the previous row's, except at the current resets."""
        return np.asarray(flag_changes(self.codes) & ~self.sample.is_reset)

    @cached_property
    def is_blocked(self) -> bool:
        """Whether the column holds each value for a block of trials."""
        return not self.is_continuous and self._makes_blocks(self.is_change)

    @cached_property
    def may_identify_participants(self) -> bool:
        """Whether no participant column was matched, and each value has one block in the whole sample."""
        source = self.sample.source_table.source_columns["participant"]
        if source not in (FILE_NAME_COLUMN, INFERRED_PARTICIPANT_COLUMN) or not self.is_blocked:
            return False
        return bool(np.count_nonzero(self.is_change | self.sample.is_reset) == len(self.levels))

    @cached_property
    def is_derived(self) -> bool:
        """Whether the last two responses and outcomes determine the column, as they do a stay flag."""
        level_count = len(self.levels) + 1
        if level_count > _MAX_DERIVED_LEVELS or self.sample.series[0].option_count == 1:
            return False
        history_count = int(self.sample.history_codes.max()) + 1
        cell_codes = self.sample.history_codes * level_count + self.codes
        counts = np.bincount(cell_codes, minlength=history_count * level_count).reshape(-1, level_count)
        error_count = len(self.codes) - counts.max(axis=1).sum()
        return bool(error_count <= _MAX_DERIVED_ERROR_FRACTION * (len(self.codes) - counts.sum(axis=0).max()))

    def find_block_starts(self) -> np.ndarray | None:
        """Return the rows at which a label changes, a first-trial flag is set or a counter restarts.

        Return None if the column does not divide the trials into blocks.
        """
        if self.is_blocked:
            return self.is_change
        is_start = None
        if not self.is_continuous and (len(self.levels) <= 2 or self._is_sparse()):
            if np.count_nonzero(self.is_change) <= 2 * len(self.cells) / _MIN_MEAN_BLOCK_LENGTH:
                is_start = self._find_flagged_starts()
        elif isinstance(self.cells, np.ndarray):
            is_start = flag_counter_restarts(self.cells, self.sample.is_reset)
        return is_start if is_start is not None and self._makes_blocks(is_start) else None

    def _is_sparse(self) -> bool:
        """Return whether few enough cells are filled for each to label the first row of a block."""
        return bool(np.count_nonzero(self.codes) <= len(self.codes) / _MIN_MEAN_BLOCK_LENGTH)

    def _find_flagged_starts(self) -> np.ndarray:
        """Read the less common values as a flag on the first trial of each block, or on the last."""
        is_flagged = self.codes != np.bincount(self.codes).argmax()
        if is_flagged[self.sample.offsets[1:] - 1].all():
            is_flagged = np.roll(is_flagged, 1)
        return np.asarray(is_flagged & ~self.sample.is_reset)

    def find_stated_resets(self) -> np.ndarray | None:
        """Return the resets that listing the column in `data.reset` would add, or None if that is refused."""
        sample = self.sample
        try:
            table = sample.source_table.select_rows(sample.rows)
            is_reset, _ = find_resets(table, sample.is_reset, [self.name], DataOptions(reset=[self.name]))
        except InputError:
            return None
        return np.asarray(is_reset & ~sample.is_reset)

    def _makes_blocks(self, is_start: np.ndarray) -> bool:
        start_count = np.count_nonzero(is_start)
        if not 0 < start_count <= len(is_start) / _MIN_MEAN_BLOCK_LENGTH:
            return False
        lengths = np.diff(np.flatnonzero(is_start | self.sample.is_reset), append=len(is_start))
        if np.mean(lengths < _SHORT_BLOCK_LENGTH) > _MAX_SHORT_BLOCK_FRACTION:
            return False
        # The chosen side of a participant who seldom switches also has long runs.
        is_switch = flag_changes(self.sample.series[0].responses) & ~self.sample.is_reset
        shared_count = np.count_nonzero(is_start & is_switch)
        return bool(shared_count < 0.8 * np.count_nonzero(is_start | is_switch))
