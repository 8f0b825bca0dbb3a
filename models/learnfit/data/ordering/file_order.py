"""The several files of one participant: their order, and whether they are restarts or copies."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from learnfit.data.cells import broadcast_to_rows, convert_to_numbers, format_value
from learnfit.data.file_names import mask_numbers
from learnfit.data.identity.file_columns import get_file_indices
from learnfit.data.identity.file_name_fields import rank_session_word
from learnfit.data.names import FILE_NAME_COLUMN
from learnfit.data.notes import ReadingNotes
from learnfit.data.ordering.clocks import has_time_name, read_clock
from learnfit.data.selection.file_patterns import build_exclusion_options
from learnfit.data.table import Table, format_value_list
from learnfit.data.values.coding import apply_coding
from learnfit_schemas.data import DataOptions
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_MAX_SUGGESTED_FILES = 200
_MAX_SUGGESTED_LEVELS = 8
# A counter increases by exactly 1 on at least this share of rows. A filter leaves gaps in it.
_MIN_UNIT_STEP_SHARE = 0.6


def find_shared_files(table: Table) -> np.ndarray | None:
    """Return each row's file index if some participant has rows in several files, and otherwise None."""
    if len(table.raw.source_files) <= 1:
        return None
    file_indices = get_file_indices(table.raw)[table.raw_indices]
    last_files = np.zeros(len(table.participants), int)
    last_files[table.participant_indices] = file_indices
    return file_indices if (last_files[table.participant_indices] != file_indices).any() else None


def check_restarts(
    table: Table,
    file_indices: np.ndarray,
    periods: Sequence[str],
    other_columns: Collection[str],
    options: DataOptions,
) -> None:
    """Raise `InputError` if files share a participant and all `periods`, and no trial count continues."""
    keys = pd.DataFrame({name: table.factorise_column(name)[0] for name in ("participant", *periods)})
    groups = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    rows = pd.DataFrame({"group": groups, "file": file_indices, "participant": keys["participant"]})
    if "trial" in table:
        rows["trial"] = table.factorise_column("trial")[0]
    rows = rows.drop_duplicates()
    rows = rows[rows.duplicated(list(rows.columns.drop("file")), keep=False)]
    if rows.empty:
        return
    if "trial" not in table:
        is_shared = np.isin(groups, rows["group"])
        if any(_counts_across_files(table, name, groups, is_shared) for name in other_columns):
            return

    files = table.raw.source_files
    conflicts = rows[["group", "file", "participant"]].drop_duplicates()
    # The longest file is kept. Among equally long ones, a copy has the longer name.
    conflicts["row_count"] = np.array([-len(file.rows) for file in files])[conflicts["file"]]
    conflicts["name_length"] = np.array([len(file.name) for file in files])[conflicts["file"]]
    preferred = conflicts.sort_values(["row_count", "name_length", "file"])
    redundant = np.unique(preferred["file"][preferred.duplicated("group")])
    first_conflict = conflicts[conflicts["group"] == conflicts["group"].iloc[0]]

    answers = []
    loses_participants = not np.isin(
        keys["participant"], keys["participant"][~np.isin(file_indices, redundant)]
    ).all()
    if len(redundant) <= _MAX_SUGGESTED_FILES and not loses_participants:
        exclusion = build_exclusion_options([files[index] for index in redundant], files, options)
        answers.append(Answer("the extra files are aborted runs or copies", exclusion))
    answers.append(Answer("the files are consecutive parts", {"participant_files": "consecutive"}))
    if table.source_columns.get("session") != FILE_NAME_COLUMN:
        answers.append(Answer("each file is a session", {"columns": {"session": FILE_NAME_COLUMN}}))
    answers.append(Answer("each file holds different people", {"participant_files": "distinct"}))
    file_list = ", ".join(
        f"{files[index].name} ({len(files[index].rows):,} rows)" for index in first_conflict["file"][:4]
    )
    other_count = conflicts["participant"].nunique() - 1
    raise create_ambiguity_error(
        f"Participant {table.participants[first_conflict['participant'].iloc[0]]!r} is in several files that "
        f"no session or block tells apart{', with duplicate trial numbers' if 'trial' in table else ''}: "
        f"{file_list}.{f' So are {other_count:,} more.' if other_count else ''}",
        *answers,
    )


def rank_files(
    table: Table,
    file_indices: np.ndarray,
    periods: Sequence[str],
    other_columns: Collection[str],
    reset_columns: Collection[str],
    options: DataOptions,
) -> tuple[np.ndarray, ReadingNotes]:
    """Return a sort key for each row that orders a participant's files chronologically.

    The evidence, strongest first, is the session's number or stated level, a timestamp, a word such as pre
    or post, the run's or block's number, and the file's name.
    """
    stems = [file.participant for file in table.raw.source_files]
    segments, _ = pd.factorize(table.participant_indices * len(stems) + file_indices)
    _, first_rows = np.unique(segments, return_index=True)
    # Block numbers may follow the stimuli, so they yield to file names that differ only in numbers.
    has_numbered_names = len(set(map(mask_numbers, stems))) == 1
    period_keys = {name: _rank_period_labels(table, name, options) for name in periods}
    word_ranks = np.array([rank_session_word(stem) for stem in stems])
    evidence: Mapping[str, np.ndarray | None] = {
        "their sessions": period_keys.get("session"),
        "their timestamps": _find_times(table, other_columns),
        "words such as pre and post in their names": word_ranks[file_indices] if word_ranks.all() else None,
        "their runs": period_keys.get("run"),
        "the numbers in their names": file_indices
        if has_numbered_names and "block" not in options.levels
        else None,
        "their blocks": period_keys.get("block"),
    }
    keys = {label: key[first_rows] for label, key in evidence.items() if key is not None}
    participants, files = table.participant_indices[first_rows], file_indices[first_rows]
    order = np.lexsort([files, *reversed(keys.values()), participants])

    # For each pair of consecutive files of a participant, the first key that differs decided their order.
    is_undecided = np.diff(participants[order]) == 0
    notes = ReadingNotes()
    for label, key in keys.items():
        is_decided = is_undecided & (np.diff(key[order]) != 0)
        if (is_decided & (np.diff(files[order]) < 0)).any() and not notes.assumptions:
            notes = ReadingNotes.from_assumption(f"Each participant's files were ordered by {label}.")
        is_undecided &= ~is_decided
    if is_undecided.any():
        pair_index = int(is_undecided.argmax())
        notes |= _check_name_order(
            table, first_rows[order[pair_index : pair_index + 2]], periods, reset_columns, options
        )
    return np.argsort(order)[segments], notes


def _counts_across_files(table: Table, name: str, groups: np.ndarray, is_shared: np.ndarray) -> bool:
    """Return whether column `name` counts the rows of each of `groups` without repeating a value."""
    cells = table[name]
    if not isinstance(cells, np.ndarray) or len(set(cells[:3].tolist())) < len(cells[:3]):
        return False
    values, groups = cells[is_shared], groups[is_shared]
    order = np.lexsort([values, groups])
    steps = np.diff(values[order])[np.diff(groups[order]) == 0]
    return bool((steps >= 1).all() and (steps == 1).mean() >= _MIN_UNIT_STEP_SHARE)


def _find_times(table: Table, other_columns: Collection[str]) -> np.ndarray | None:
    """Return each row's time, from the file names or else from the first complete timestamp column."""
    for name in (FILE_NAME_COLUMN, *filter(has_time_name, other_columns)):
        clock = read_clock(table, name)
        if clock and clock.is_absolute and not np.isnan(clock.values).any():
            return clock.values
    return None


def _rank_period_labels(table: Table, name: str, options: DataOptions) -> np.ndarray | None:
    """Return each row's rank in period column `name`, or None if the labels have no inherent order."""
    if name in options.levels:
        return apply_coding(table, name, options.levels[name])
    numbers, is_invalid = convert_to_numbers(table[name])
    if not is_invalid.any():
        return numbers
    codes, levels = table.factorise_column(name)
    labels = [format_value(level) for level in levels]
    word_ranks = [rank_session_word(label) for label in labels]
    if all(word_ranks):
        return broadcast_to_rows(word_ranks, codes, 0)
    return codes if len(set(map(mask_numbers, labels))) == 1 else None


def _check_name_order(
    table: Table,
    row_pair: np.ndarray,
    periods: Sequence[str],
    reset_columns: Collection[str],
    options: DataOptions,
) -> ReadingNotes:
    """Handle two files of one participant that only their names order. `row_pair` has a row of each."""
    for name in periods:
        codes, levels = table.factorise_column(name)
        if codes[row_pair[0]] == codes[row_pair[1]]:
            continue
        # Without `options.reset`, the question about resets comes first.
        if options.reset is None or set(reset_columns) & set(periods[periods.index(name) :]):
            return ReadingNotes()
        if len(levels) <= _MAX_SUGGESTED_LEVELS and table.source_columns[name] != FILE_NAME_COLUMN:
            labels = [format_value(level) for level in levels]
            raise create_ambiguity_error(
                f"Each {name} ({format_value_list(labels)}) is in its own file, and nothing shows which came "
                "first.",
                *(
                    Answer(f"the order is {', '.join(order)}", {"levels": {name: order}})
                    for order in (labels, labels[::-1])
                ),
            )
    return ReadingNotes.from_assumption("Each participant's files were ordered by their names.")
