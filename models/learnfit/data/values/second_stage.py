"""Two-step data in which one column encodes both the second-stage state and the choice.

Such a column numbers the options consecutively across states: 1 and 2 in the first, 3 and 4 in the second.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table
from learnfit.data.values.coding import count_levels, encode_options, parse_observed_levels
from learnfit_schemas.data import Levels
from learnfit_schemas.layout import Layout


@dataclass(frozen=True)
class CombinedColumn:
    """The choice column `choice_name`, which also encodes the state column `state_name`."""

    state_name: str
    choice_name: str
    state_count: int
    # The number of options in each state.
    option_count: int

    @property
    def level_count(self) -> int:
        return self.state_count * self.option_count


def find_combined_column(
    table: Table, layout: Layout, specified_levels: Mapping[str, Levels], level_counts: Mapping[str, int]
) -> CombinedColumn | None:
    """Return the option column that follows the state in `layout`, if it also encodes the state."""
    if layout.transitions is None or layout.transitions.state not in level_counts:
        return None
    state_name = layout.transitions.state
    names = list(layout.columns)
    if state_name == names[-1]:
        return None
    choice_name = names[names.index(state_name) + 1]
    option_count = layout.columns[choice_name].levels
    if not option_count or choice_name not in table:
        return None
    candidate = CombinedColumn(state_name, choice_name, level_counts[state_name], option_count)
    return candidate if _is_combined(table, candidate, specified_levels.get(choice_name)) else None


def _is_combined(table: Table, column: CombinedColumn, specified_levels: Levels | None) -> bool:
    has_state_column = column.state_name in table
    if specified_levels is not None:
        return not has_state_column and count_levels(specified_levels) == column.level_count
    observed_numbers = set(parse_observed_levels(table, column.choice_name).tolist())
    if has_state_column:
        return observed_numbers >= set(range(column.option_count + 1, column.level_count + 1))
    # The options are numbered from 1 or from 0.
    return column.level_count in observed_numbers or observed_numbers >= set(range(column.level_count))


def split_combined_column(
    table: Table, column: CombinedColumn, specified_levels: Mapping[str, Levels]
) -> tuple[dict[str, np.ndarray], ReadingNotes]:
    """Return the state and the choice within it, both from 1, keyed by column name.

    If `table` also has a state column, that supplies the states, and must agree with the combined column.
    """
    state_name = column.state_name
    choice_name = column.choice_name
    recorded_states = None
    state_notes = ReadingNotes()
    if state_name in table:
        state_levels = specified_levels.get(state_name, column.state_count)
        recorded_states, state_notes = encode_options(table, state_name, state_levels, is_state=True)

    choice_levels = specified_levels.get(choice_name, column.level_count)
    combined_options, choice_notes = encode_options(table, choice_name, choice_levels)
    state_indices, choice_indices = np.divmod(combined_options - 1, column.option_count)
    states = state_indices + 1
    if recorded_states is not None:
        # Unlike !=, this comparison is false where either value is NaN.
        is_inconsistent = np.abs(states - recorded_states) > 0
        table.raise_on_invalid_rows(
            is_inconsistent, choice_name, f", which is not an option of that row's {state_name}."
        )
        states = recorded_states
    split_notes = ReadingNotes.from_column(choice_name, holds=[state_name, choice_name])
    return {state_name: states, choice_name: choice_indices + 1}, state_notes | choice_notes | split_notes
