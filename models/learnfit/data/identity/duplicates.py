"""Reporting trials that occur twice: under one participant's name, or under two."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from learnfit.data.cells import convert_to_json_value
from learnfit.data.identity.file_columns import get_file_indices
from learnfit.data.names import FILE_NAME_COLUMN
from learnfit.data.notes import ReadingNotes
from learnfit.data.selection.file_patterns import build_exclusion_options
from learnfit.data.table import Table
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_MAX_SUGGESTED_COLUMNS = 3
_MAX_SUGGESTED_NAMES = 20
# A column that separates repeated trial numbers has at least this many rows for each of its values.
_MIN_PERIOD_ROWS = 2
# Shorter or more monotonous sequences of responses can be identical by chance.
_MIN_IDENTICAL_TRIALS = 20
_MIN_RESPONSE_CHANGES = 8
# Independent participants rarely agree on this many first trials, but deterministic agents often do.
_PREFIX_TRIAL_COUNT = 12
# A practice phase has at most this share of the rows of the average other phase.
_MAX_PRACTICE_SHARE = 0.5
_GROUP_NAME = re.compile(r"group|grp|cohort|site|study|sample|diagnos|experiment|cond", re.IGNORECASE)
RESPONSE_TIME_NAME = re.compile(r"(?<![a-z])rt(?![a-z])|(reaction|response).?time", re.IGNORECASE)


def create_duplicate_error(
    table: Table,
    is_duplicate: np.ndarray,
    other_columns: Collection[str],
    options: DataOptions,
    *,
    is_counter: bool,
) -> InputError:
    """Return the error for the rows of sorted `table` whose keys equal those of the previous row.

    `is_counter` is true if the trial numbers count the rows in the file's order, with restarts.
    """
    row_index = int(is_duplicate.argmax())
    answers = []
    separating_names = _find_separating_columns(table, is_duplicate, other_columns)
    for name in separating_names:
        answers += [*_suggest_phase_filter(table, name), *_list_column_roles(table, name)]
    hint = (
        ""
        if answers
        else (
            " If trial numbers start again, name the column that tells them apart as participant, session or "
            "block in data.columns."
        )
    )
    group_name = next(filter(_GROUP_NAME.search, separating_names), None)
    if group_name and table.source_columns["participant"] != FILE_NAME_COLUMN:
        hint = (
            f" If different people share an identifier across {table.source_columns[group_name]!r}, give "
            f"each a unique value in {table.source_columns['participant']!r}."
        )
    if (
        not answers
        and len(np.unique(table.participant_indices[is_duplicate])) <= len(table.participants) / 2
        and is_duplicate.sum() >= _MIN_PERIOD_ROWS
    ):
        answers.append(
            Answer("a run was aborted and started again", {"keep_last_run": table.source_columns["trial"]})
        )
    elif is_counter and not answers:
        reset = [*(options.reset or ()), table.source_columns["trial"]]
        answers.append(Answer("learning restarts wherever the trial numbers do", {"reset": reset}))
    return create_ambiguity_error(
        f"{table.describe_row(row_index)} is a duplicate of {table.describe_origin(row_index - 1)}, one of "
        f"{is_duplicate.sum():,} in all. Remove rows that were saved twice.{hint}",
        *answers,
        Answer("each row is another trial, in the file's order", {"columns": {"trial": None}}),
    )


def check_identical_participants(
    table: Table, layout: Layout, other_columns: Collection[str], options: DataOptions
) -> ReadingNotes:
    """Raise `InputError` if two participants in sorted `table` have the same trials, beyond chance.

    Deterministic agents on a shared schedule are identical too. So the pair must also share its response
    times, or be in separate files. Otherwise it gives a warning, if no third participant starts alike.
    """
    # A design table has no column of responses that can be missed.
    responses = [
        name for name, column in layout.columns.items() if column.missing == "skip" and name in table
    ]
    if options.allow_identical_participants or not responses or len(table.participants) < 2:
        return ReadingNotes()
    offsets = np.searchsorted(table.participant_indices, np.arange(len(table.participants) + 1))
    row_counts = np.diff(offsets)
    candidates = np.flatnonzero(row_counts >= _MIN_IDENTICAL_TRIALS)
    columns = [name for name in layout.columns if name in table]
    prefixes = _hash_rows(table, columns, offsets[candidates, None] + np.arange(_PREFIX_TRIAL_COUNT))
    _, prefix_codes, prefix_counts = np.unique(prefixes, return_inverse=True, return_counts=True)
    alike_counts = prefix_counts[prefix_codes]
    candidates, alike_counts = candidates[alike_counts > 1], alike_counts[alike_counts > 1]
    if not candidates.size:
        return ReadingNotes()

    time_columns = [
        name
        for name in (*columns, *other_columns)
        if RESPONSE_TIME_NAME.search(name) and len(table.factorise_column(name)[1]) >= _MIN_IDENTICAL_TRIALS
    ]
    positions = np.arange(len(table)) - offsets[table.participant_indices]
    row_hashes = _hash_rows(table, [*columns, *time_columns], np.arange(len(table))[:, None])
    hashes = np.add.reduceat(pd.util.hash_array(row_hashes + positions.astype(np.uint64)), offsets[:-1])
    response_codes = table.factorise_column(responses[0])[0]
    change_counts = np.add.reduceat(np.append(0, np.diff(response_codes) != 0), offsets[:-1])
    files = get_file_indices(table.raw)[table.raw_indices[offsets[:-1]]]

    copies = pd.DataFrame({"hash": hashes[candidates], "participant": candidates})
    originals = copies.groupby("hash")["participant"].transform("first").to_numpy()
    is_copy = originals != candidates
    if not time_columns:
        is_copy &= change_counts[candidates] >= _MIN_RESPONSE_CHANGES
    is_decisive = is_copy & ((files[originals] != files[candidates]) | bool(time_columns))
    if is_decisive.any():
        raise _create_copy_error(table, offsets, originals[is_decisive], candidates[is_decisive], options)
    is_copy &= alike_counts == 2
    if not is_copy.any():
        return ReadingNotes()
    error = _create_copy_error(table, offsets, originals[is_copy], candidates[is_copy], options)
    return ReadingNotes.from_warning("identical_participants", error.message)


def _hash_rows(table: Table, columns: Sequence[str], row_indices: np.ndarray) -> np.ndarray:
    """Return one hash of the cells of `columns` for each row of the two-dimensional `row_indices`."""
    hashes = np.zeros(row_indices.shape, np.uint64) + np.arange(row_indices.shape[1], dtype=np.uint64)
    for name in columns:
        cells = table[name]
        values = cells[row_indices] if isinstance(cells, np.ndarray) else cells.codes[row_indices]
        bits = np.where(np.isnan(values), np.inf, values + 0.0).astype(float).view(np.uint64)
        hashes = pd.util.hash_array((hashes + bits).ravel()).reshape(row_indices.shape)
    return np.asarray(hashes.sum(axis=1))


def _create_copy_error(
    table: Table, offsets: np.ndarray, originals: np.ndarray, copies: np.ndarray, options: DataOptions
) -> InputError:
    file_indices = get_file_indices(table.raw)[table.raw_indices]
    is_copied_row = np.isin(table.participant_indices, copies)
    copied_files = np.unique(file_indices[is_copied_row])
    if np.isin(file_indices[~is_copied_row], copied_files).any():
        identifiers = table.factorise_column("participant")[1][copies[:_MAX_SUGGESTED_NAMES]].tolist()
        condition = f"participant not in {[convert_to_json_value(value) for value in identifiers]!r}"
        exclusion = {"where": table.extend_filter(condition)}
    else:
        files = table.raw.source_files
        exclusion = build_exclusion_options([files[index] for index in copied_files], files, options)
    original, copy = originals[0], copies[0]
    others = f" {len(copies) - 1:,} more participants repeat another's." if len(copies) > 1 else ""
    return create_ambiguity_error(
        f"Participants {table.participants[original]!r} (from {table.describe_origin(offsets[original])}) "
        f"and {table.participants[copy]!r} (from {table.describe_origin(offsets[copy])}) have the same "
        f"{offsets[copy + 1] - offsets[copy]:,} trials.{others}",
        Answer("the later name is a copy", exclusion),
        Answer("they are different participants", {"allow_identical_participants": True}),
    )


def _find_separating_columns(table: Table, is_duplicate: np.ndarray, names: Collection[str]) -> list[str]:
    """Return the first of the columns `names` that differ among all rows with equal keys."""
    key_codes = np.cumsum(~is_duplicate)
    row_index = int(is_duplicate.argmax())
    is_own_row = table.participant_indices == table.participant_indices[row_index]
    # Any column with a new value on most rows, such as a response time, would separate them too.
    max_level_count = min(is_own_row.sum() / _MIN_PERIOD_ROWS, 2 * np.bincount(key_codes).max())
    separating_names = []
    for name in names:
        if not 1 < len(pd.unique(table[name][is_own_row])) <= max_level_count:
            continue
        codes, levels = table.factorise_column(name)
        if codes.min() >= 0 and len(pd.unique(key_codes * len(levels) + codes)) == len(codes):
            separating_names.append(name)
            if len(separating_names) == _MAX_SUGGESTED_COLUMNS:
                break
    return separating_names


def _suggest_phase_filter(table: Table, name: str) -> list[Answer]:
    """Return the answer that excludes a short phase in column `name` that precedes the others, if any."""
    codes, levels = table.factorise_column(name)
    order = np.lexsort([table.raw_indices, table.participant_indices])
    is_leading = codes[order] == codes[order[0]]
    is_late = is_leading[1:] & ~is_leading[:-1] & (np.diff(table.participant_indices[order]) == 0)
    if is_late.any() or is_leading.sum() > _MAX_PRACTICE_SHARE * (~is_leading).sum() / (len(levels) - 1):
        return []
    value = convert_to_json_value(levels[codes[order[0]]])
    where = table.extend_filter(f"{table.format_reference(name)} != {value!r}")
    condition = f"the first rows, where {table.source_columns[name]!r} is {value!r}, are practice"
    return [Answer(condition, {"where": where})]


def _list_column_roles(table: Table, name: str) -> list[Answer]:
    """Return an answer for each key column that the unmatched column `name` can be."""
    sources = table.source_columns
    source = sources[name]
    answers = []
    if sources["participant"] == FILE_NAME_COLUMN:
        answers.append(Answer(f"{source!r} identifies participants", {"columns": {"participant": source}}))
    if "block" not in table:
        answers.append(Answer(f"{source!r} identifies blocks", {"columns": {"block": source}}))
    elif "session" not in table or len(table.factorise_column("session")[1]) <= 1:
        # Of two nested columns, the outer one changes less often in the file.
        file_order = np.argsort(table.raw_indices)
        block_changes, changes = (
            np.count_nonzero(np.diff(table.factorise_column(column)[0][file_order]))
            for column in ("block", name)
        )
        if changes <= block_changes:
            answers.append(Answer(f"{source!r} identifies sessions", {"columns": {"session": source}}))
        else:
            columns = {"session": sources["block"], "block": source}
            answers.append(Answer(f"{source!r} divides each {sources['block']!r}", {"columns": columns}))
    return answers
