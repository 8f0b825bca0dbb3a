"""Reset columns that flag one trial of each block, as `new_block` does, instead of labelling all of them."""

from dataclasses import replace

import numpy as np

from learnfit.data.cells import broadcast_to_rows, format_value
from learnfit.data.identity.file_columns import get_file_indices
from learnfit.data.names import PERIOD_COLUMNS
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table

_UNSET_TEXTS = ("0", "false", "no", "n", "f", "none", "")
# In a label that alternates by block, at least half of the set rows follow another set row.
_MAX_ADJACENT_SHARE = 0.25
_MIN_SPARSE_EMPTY_SHARE = 0.5
_MAX_MARKER_SHARE = 0.2


def find_flagged_resets(table: Table, name: str) -> tuple[np.ndarray, ReadingNotes] | None:
    """Return the rows of sorted `table` that start a block, or None if column `name` is not a flag.

    The flag of a row that was left out passes to the next row of `table`.
    """
    # A complete column with over two values is rejected before the rows that were left out are parsed.
    kept_codes, _ = table.factorise_column(name)
    if kept_codes.min() >= 0 and kept_codes.max() > 1:
        return None
    is_filtered = len(table) < len(table.raw.frame)
    full_table = replace(table, raw_indices=np.arange(len(table.raw.frame))) if is_filtered else table
    codes, levels = full_table.factorise_column(name)
    is_set_level = [format_value(level).lower() not in _UNSET_TEXTS for level in levels.tolist()]
    if sum(is_set_level) > 1 and (codes < 0).mean() > _MIN_SPARSE_EMPTY_SHARE:
        # A label on each block's first row may count from 0.
        is_set_level = [True] * len(levels)
    elif is_set_level == [True, True] and codes.min() >= 0 and name not in PERIOD_COLUMNS:
        # The rarer of two labels may mark the screen between blocks.
        row_counts = np.bincount(codes, minlength=2)
        if len(table.participants) < row_counts.min() <= _MAX_MARKER_SHARE * len(codes):
            is_set_level[int(row_counts.argmax())] = False
    is_set = broadcast_to_rows(np.array(is_set_level, bool), codes, False)
    # Zeros among several other values are a label or a count. Empty cells among them are not.
    if is_set.all() or (sum(is_set_level) > 1 and not all(is_set_level)):
        return None

    if not is_set.any():
        return is_set[: len(table)], ReadingNotes()

    is_kept_set = is_set[table.raw_indices] if is_filtered else is_set
    is_adjacent = is_kept_set[1:] & is_kept_set[:-1] & (np.diff(table.participant_indices) == 0)
    if is_adjacent.sum() > _MAX_ADJACENT_SHARE * is_kept_set.sum():
        return None

    if is_filtered:
        order, segment_keys = _order_full_table(table, full_table)
        positions = np.argsort(order)[table.raw_indices]
    else:
        order, segment_keys = np.arange(len(table)), [table.participant_indices]
        positions = order
    is_set = is_set[order]
    is_start = np.append(True, np.any([np.diff(key[order]) != 0 for key in segment_keys], axis=0))
    follows_set = np.append(False, is_set[:-1]) & ~is_start
    is_end = np.append(is_start[1:], True)
    flags_last = is_set[is_end].all() and not is_set[is_start].any()
    if flags_last:
        starts_block = follows_set & ~is_set
    else:
        # The rows that were joined into one trial may all have the flag.
        starts_block = is_set & ~follows_set
        starts_block[positions] |= is_kept_set

    # Number the blocks within each segment, and reset where a remaining row has another number.
    counts = np.cumsum(starts_block)
    segments = np.cumsum(is_start) - 1
    block_numbers = counts - (counts - starts_block)[is_start][segments]
    block_numbers, segments = block_numbers[positions], segments[positions]
    previous_numbers = np.append(0, np.where(np.diff(segments) == 0, block_numbers[:-1], 0))
    position = "last" if flags_last else "first"
    sentence = f"Column {table.source_columns[name]!r} flags the {position} trial of each block."
    return block_numbers != previous_numbers, ReadingNotes.from_assumption(sentence)


def _order_full_table(table: Table, full_table: Table) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return an order of `full_table` that agrees with `table`, and the keys of its sorted segments."""
    participants = full_table.participant_indices
    file_indices = get_file_indices(table.raw)
    is_same_participant = np.diff(table.participant_indices) == 0
    is_same_file = np.diff(file_indices[table.raw_indices]) == 0
    if "trial" not in table or (np.diff(table.raw_indices) > 0)[is_same_participant & is_same_file].all():
        return np.argsort(participants, kind="stable"), [participants, file_indices]
    keys = [participants]
    if (np.diff(table.get_numbers("trial")) <= 0)[is_same_participant].any():
        keys += [full_table.factorise_column(name)[0] for name in PERIOD_COLUMNS if name in table]
    return np.lexsort([full_table.factorise_column("trial")[0], *reversed(keys)]), keys
