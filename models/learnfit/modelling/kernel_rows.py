"""Arrange trials as the input matrix of a kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from learnfit.language.program import RESET_INPUT, TIME_INPUT


@dataclass(frozen=True, eq=False)
class KernelRows:
    """The trials of consecutive participants, without the skipped ones, in the layout of one kernel."""

    # [trials, kernel columns]
    matrix: np.ndarray
    # Participant i has the rows matrix[offsets[i] : offsets[i + 1]].
    offsets: np.ndarray
    # For each of these participants' rows in the dataset, whether it is in `matrix`.
    is_kept: np.ndarray

    @classmethod
    def from_inputs(
        cls,
        columns: Sequence[str],
        inputs: Mapping[str, np.ndarray],
        is_reset: np.ndarray,
        is_skipped: np.ndarray,
        offsets: np.ndarray,
    ) -> Self:
        """Select `columns` from `inputs`, deriving `RESET_INPUT` and `TIME_INPUT` from `is_reset`.

        `inputs` and the flags have one element for each row, and `offsets` has each participant's first row
        followed by the number of rows. All of them include skipped rows.
        """
        is_kept = ~is_skipped
        # A slice avoids a copy of each column.
        kept_rows = slice(None) if is_kept.all() else is_kept
        episode_numbers = np.cumsum(is_reset)
        matrix = np.empty((int(is_kept.sum()), len(columns)))
        for column_index, name in enumerate(columns):
            if name == RESET_INPUT:
                # A reset on a skipped trial takes effect on the next trial that is kept.
                matrix[:, column_index] = np.diff(episode_numbers[kept_rows], prepend=0) > 0
            elif name == TIME_INPUT:
                episode_starts = np.flatnonzero(is_reset)[episode_numbers - 1]
                matrix[:, column_index] = (np.arange(1, len(is_kept) + 1) - episode_starts)[kept_rows]
            else:
                matrix[:, column_index] = inputs[name][kept_rows]
        cumulative_counts = np.concatenate([[0], np.cumsum(is_kept)])
        return cls(matrix, cumulative_counts[offsets], is_kept)
