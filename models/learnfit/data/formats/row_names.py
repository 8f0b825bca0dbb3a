"""Detection of the row names that R's `write.table` writes without a header cell."""

from collections.abc import Sequence
from itertools import pairwise

from learnfit.data.formats.typed_columns import get_key_role


def has_row_names(header: Sequence[str], rows: Sequence[Sequence[str]], first_line: str) -> bool:
    """Return whether each of `rows` starts with a row name. `first_line` is the text of the first row.

    A header that lacks its last name gives rows of the same length, so the first cells must also be unlike
    the values of the column `header[0]`.
    """
    rows = [row for row in rows if len(row) > 1 and row != header]
    if not rows or not header[0] or any(len(row) != len(header) + 1 for row in rows):
        return False
    first_cells = [row[0] for row in rows]
    if len(set(first_cells)) < len(rows):
        return False
    are_integers = all(cell.isascii() and cell.isdigit() and len(cell) < 16 for cell in first_cells)
    # R quotes row names, even if they are numbers, and never quotes numeric data.
    has_quoted_name = first_line.startswith('"') and not all(
        f'"{cell}"' in first_line for cell in rows[0] if cell
    )
    # Otherwise the extra cell may come from a delimiter at the end of each row.
    has_last_values = any(row[-1].strip() for row in rows)
    if has_quoted_name and are_integers and has_last_values:
        return True
    if len(rows) < 2 or not (has_last_values or has_quoted_name):
        return False
    second_cells = [row[1] for row in rows]
    first_role = get_key_role(header[0])
    if first_role in {"participant", "session", "block"}:
        return (are_integers or has_quoted_name) and 2 * len(set(second_cells)) <= len(rows)
    if not are_integers or not _is_counter(first_cells):
        return False
    return _is_counter(second_cells) or (first_role is None and _has_shifted_trial_column(header, rows))


def _has_shifted_trial_column(header: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    return any(
        get_key_role(name) == "trial" and _is_counter([row[index] for row in rows])
        for index, name in enumerate(header, 1)
    )


def _is_counter(cells: Sequence[str]) -> bool:
    """Return whether most `cells` are one greater than the cell above."""
    numbers = [int(cell) if cell.isascii() and cell.isdigit() and len(cell) < 16 else -2 for cell in cells]
    return 2 * sum(later == earlier + 1 for earlier, later in pairwise(numbers)) >= len(cells)
