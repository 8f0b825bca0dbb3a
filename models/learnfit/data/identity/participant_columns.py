"""Finding the column that identifies participants when no column has one of the usual names."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from learnfit.data.cells import format_value
from learnfit.data.identity.file_columns import get_file_indices
from learnfit.data.identity.file_name_fields import FileName, is_participant_like
from learnfit.data.names import FALLBACK_PARTICIPANT_NAMES, list_other_columns, normalise_name
from learnfit.data.read import RawTable
from learnfit.data.table import format_value_list
from learnfit.data.timestamps import starts_with_timestamp
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

# A column partitions a file into people only if its values span this many consecutive rows on average.
_MIN_PARTICIPANT_ROWS = 10
_IDENTIFIER_TEXT = re.compile(r"[\w@ -]+")
_ONLINE_SESSION_NAMES = ("runid", "sessionid")
_MAX_LISTED_COLUMNS = 40
_MAX_SUGGESTED_COLUMNS = 3


def find_participant_column(raw: RawTable, source_columns: Mapping[str, str], layout: Layout) -> str | None:
    """Return the unmatched column that identifies participants, or None if the file names do.

    Raises `InputError` if a column may identify them, or if a lone file may hold several.
    """
    unmatched = [source_columns[name] for name in list_other_columns(source_columns, layout)]
    for source in _list_fallback_columns(unmatched):
        if _is_participant_column(raw, source, source_columns):
            return source

    has_one_file = len(raw.source_files) <= 1
    session = source_columns.get("session", "")
    if has_one_file and normalise_name(session) in _ONLINE_SESSION_NAMES and raw.frame[session].nunique() > 1:
        raise _create_question(raw, [session], f"online platforms give each participant a {session!r}")
    if "trial" in source_columns and has_one_file:
        # Repeated trial numbers are reported later, with the column that tells them apart.
        unmatched = [source for source in unmatched if is_participant_like(str(raw.frame[source].iloc[0]))]
    elif "trial" in source_columns:
        return None
    candidates = [source for source in unmatched if _partitions_files(raw, source)]
    if has_one_file and "trial" not in source_columns:
        column_list = ", ".join(list(source_columns)[:_MAX_LISTED_COLUMNS])
        raise _create_question(raw, candidates, f"they have {column_list}")
    if candidates:
        raise _create_question(
            raw, candidates, f"column {candidates[0]!r} divides a file into groups of rows"
        )
    return None


def check_constant_participant(
    raw: RawTable, names: Sequence[FileName], source_columns: Mapping[str, str]
) -> None:
    """Raise `InputError` if the participant column has one value while other evidence shows several."""
    source = source_columns["participant"]
    column = raw.frame[source]
    if str(column.iloc[0]) != str(column.iloc[-1]) or column.nunique() > 1:
        return
    answers = [
        Answer(f"column {other!r} identifies them", {"columns": {"participant": other}})
        for other in _list_fallback_columns(list(source_columns.values()))
        if 1 < raw.frame[other].nunique() <= len(column) / _MIN_PARTICIPANT_ROWS
    ]
    is_empty = pd.isna(column.iloc[0]) or not str(column.iloc[0]).strip()
    labels = {name.entity or next(filter(is_participant_like, name.parts), "") for name in names}
    if len(labels) > 1 or (is_empty and len(names) > 1):
        answers.append(Answer("the file names identify them", {"columns": {"participant": None}}))
    if not answers:
        return
    if not is_empty:
        answers.append(Answer("all rows are one participant's", {"columns": {"participant": source}}))
    raise create_ambiguity_error(
        f"The participant column {source!r} is {'empty' if is_empty else repr(format_value(column.iloc[0]))} "
        "in every row, but the data seem to hold several participants.",
        *answers,
    )


def _list_fallback_columns(columns: Sequence[str]) -> list[str]:
    """Return the `columns` that are in `FALLBACK_PARTICIPANT_NAMES`, in that order."""
    columns_by_name = {normalise_name(column): column for column in columns}
    return [columns_by_name[name] for name in FALLBACK_PARTICIPANT_NAMES if name in columns_by_name]


def _is_participant_column(raw: RawTable, source: str, source_columns: Mapping[str, str]) -> bool:
    """Return whether `source`, which has a fallback name, identifies participants."""
    codes, levels = pd.factorize(raw.frame[source])
    if len(levels) in (0, len(codes)) or not str(levels[0]).strip():
        return False
    if len(raw.source_files) <= 1:
        return True
    file_indices = get_file_indices(raw)
    is_known = codes >= 0
    pairs = (file_indices * len(levels) + codes)[is_known]
    pair_count = len(pd.unique(pairs))
    if pair_count == len(pairs):
        return False
    if pair_count <= len(raw.source_files):
        # Each file has one value. A plain `id` that differs in every file adds nothing to their names.
        is_redundant = normalise_name(source) == "id" and len(levels) == pair_count
        return (
            len(levels) > 1
            and not is_redundant
            and len(pd.unique(file_indices[is_known])) == len(pd.unique(file_indices))
        )
    if normalise_name(source) != "id":
        return True

    # An `id` that varies within files may identify stimuli instead.
    is_contiguous = np.count_nonzero(np.diff(pairs)) + 1 == pair_count
    if "trial" in source_columns:
        trials = pd.DataFrame({"file": file_indices})
        for name in ("session", "block", "trial"):
            if name in source_columns:
                trials[name] = raw.frame[source_columns[name]].array
        if trials.duplicated().any():
            if not trials.assign(code=codes).duplicated().any():
                return True
        elif not is_contiguous:
            return False
    elif is_contiguous and pair_count == len(levels):
        return True
    raise _create_question(raw, [source], f"column {source!r} varies within files")


def _partitions_files(raw: RawTable, source: str) -> bool:
    """Return whether each value of `source` is one long run of rows, with several runs in some file."""
    column = raw.frame[source]
    first_cells = column.array[:3].tolist()
    first_text = format_value(first_cells[0])
    if len(set(first_cells)) > 1 or not _IDENTIFIER_TEXT.fullmatch(first_text):
        return False
    codes, levels = pd.factorize(column)
    return bool(
        max(len(raw.source_files), 1) < len(levels) <= len(codes) / _MIN_PARTICIPANT_ROWS
        and np.count_nonzero(np.diff(codes)) + 1 == len(levels)
        and not starts_with_timestamp(first_text)
    )


def _create_question(raw: RawTable, candidates: Sequence[str], observation: str) -> InputError:
    answers = [
        Answer(
            f"{source!r} ({format_value_list(raw.frame[source].unique().tolist(), 3)}) identifies them",
            {"columns": {"participant": source}},
        )
        for source in candidates[:_MAX_SUGGESTED_COLUMNS]
    ]
    if len(raw.source_files) > 1:
        answers.append(Answer("the file names identify them", {"columns": {"participant": None}}))
    else:
        answers.append(Answer("all rows are one participant's", {"columns": {"participant": None}}))
    hint = "" if candidates else " Name the column that identifies participants in data.columns."
    return create_ambiguity_error(f"The data have no participant column; {observation}.{hint}", *answers)
