"""Columns whose values come from the files' names: the participant, the session, the run and the block."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from learnfit.data.identity.file_name_fields import FileName, find_varying_parts, is_participant_like
from learnfit.data.identity.identifiers import normalise_identifier
from learnfit.data.names import FILE_NAME_COLUMN, NESTED_PERIODS, normalise_name
from learnfit.data.notes import ReadingNotes
from learnfit.data.read import RawTable
from learnfit.data.table import format_value_list
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

# Source names of derived columns. `data.columns` and `data.reset` can name the first two.
_CONSTANT_COLUMN = "(all files)"
_PART_COLUMN = re.compile(r"\(file name part ([1-9]\d?)\)")
INFERRED_PARTICIPANT_COLUMN = "(participant in file name)"
_UNIX_TIME = re.compile(r"1\d{9}(\d{3})?")
_MAX_SUGGESTED_PARTS = 3
# Groups to which one person cannot belong at once, unlike conditions such as drug and placebo.
_GROUP_LABEL = re.compile(
    r"hcs?|hv|healthy|controls?|ctrl|ctl|con|td|patients?|pat|pd|mdd|ocd|sz|scz|asd|adhd|bd|bpd|ptsd|gad|mci"
    r"|young(er)?|old(er)?|ya|oa|child(ren)?|adolescents?|adults?",
    re.IGNORECASE,
)


def get_file_indices(raw: RawTable) -> np.ndarray:
    """Return each row's index into `raw.source_files`. A data frame counts as one file."""
    row_counts = [len(file.rows) for file in raw.source_files] or [len(raw.frame)]
    return np.repeat(np.arange(len(row_counts)), row_counts)


def add_file_column(raw: RawTable, source: str, file_values: Sequence[str]) -> RawTable:
    """Return `raw` with a column `source` that repeats each of `file_values` over that file's rows."""
    codes, levels = pd.factorize(pd.Index(file_values, dtype="str"))
    column = pd.Categorical.from_codes(codes[get_file_indices(raw)], levels)
    return replace(raw, frame=raw.frame.assign(**{source: column}))


def add_requested_columns(
    raw: RawTable, names: Sequence[FileName], sources: Iterable[str | None]
) -> RawTable:
    """Add each of `sources` that is `(file name)`, `(file name part N)` or `(all files)` to `raw`."""
    for source in sources:
        if source is None or source in raw.frame.columns:
            continue
        if source == FILE_NAME_COLUMN:
            raw = add_file_column(raw, source, _get_distinct_stems(names))
        elif source == _CONSTANT_COLUMN:
            raw = add_file_column(raw, source, ["1"] * len(names))
        elif match := _PART_COLUMN.fullmatch(source):
            raw = add_file_column(raw, source, [name.get_part(int(match[1]) - 1) for name in names])
    return raw


def infer_participants(names: Sequence[FileName]) -> list[str]:
    """Return each file's participant, or raise `InputError` if the names allow several groupings."""
    stems = _get_distinct_stems(names)
    if len(names) == 1:
        return stems
    if all(name.entity for name in names):
        # A file called only `sub-01` keeps that name.
        is_bare = all(name.stem.partition("-")[2] == name.entity for name in names)
        return stems if is_bare else [name.entity for name in names]

    parts = find_varying_parts(names)
    if not parts:
        if participant := next(filter(is_participant_like, names[0].parts), None):
            return [participant] * len(names)
        raise _create_grouping_error(names, {})
    keys = {index: [normalise_identifier(value) for value in values] for index, values in parts.items()}
    group_count = len(set(zip(*keys.values(), strict=True)))
    identifying = [index for index in parts if len(set(keys[index])) == group_count and all(parts[index])]
    if not identifying and len(parts) == 2 and any(map(_has_group_labels, parts.values())):
        # `HC_01` and `PD_01` are different people.
        participants = ["_".join(values) for values in zip(*parts.values(), strict=True)]
        if all(value[-1:].isdigit() or _GROUP_LABEL.fullmatch(value) for value in chain(*parts.values())):
            return stems if group_count == len(names) else participants
    if not identifying or _has_repeated_identifier(parts, identifying):
        raise _create_grouping_error(names, parts)
    return stems if group_count == len(names) else parts[identifying[0]]


def add_period_columns(
    raw: RawTable, names: Sequence[FileName], source_columns: Mapping[str, str], options: DataOptions
) -> tuple[RawTable, dict[str, str], ReadingNotes]:
    """Add the sessions, runs and blocks in `names` that tell one participant's files apart.

    Returns `raw` and `source_columns` with those columns. A run is the session unless there is another.
    """
    columns = dict(source_columns)
    fields = [field for field in NESTED_PERIODS if all(field in name.periods for name in names)]
    if len(names) == 1 or not fields:
        return raw, columns, ReadingNotes()
    file_indices = get_file_indices(raw)
    requested_resets = {normalise_name(name) for name in options.reset or ()} - columns.keys()

    def varies_within(keys: Iterable[str], values: np.ndarray) -> bool:
        groups = raw.frame[list(dict.fromkeys(columns[key] for key in keys if key in columns))]
        grouped = pd.Series(values, index=groups.index).groupby([*(groups[key] for key in groups)])
        return bool((grouped.min() != grouped.max()).any())

    def is_free(name: str) -> bool:
        """Return whether `name` is unstated, and absent or constant, like PsychoPy's default session."""
        return name not in options.columns and (
            name not in columns or raw.frame[columns[name]].nunique() <= 1
        )

    added_fields = []
    for field in fields:
        labels = [name.periods[field] for name in names]
        codes = pd.factorize(pd.Index(labels))[0][file_indices]
        keys = ["participant", *NESTED_PERIODS]
        if field in options.columns or not (field in requested_resets or varies_within(keys, codes)):
            continue
        target = "session" if field == "run" and is_free("session") else field
        if field == "session" and normalise_name(columns.get("session", "")).startswith("run"):
            columns["run"] = columns.pop("session")
        if not is_free(target):
            continue
        if target in columns:
            columns[f"{columns[target]} (unused)"] = columns[target]
        columns[target] = f"({field})"
        raw = add_file_column(raw, columns[target], labels)
        added_fields.append(field)
    if not added_fields:
        return raw, columns, ReadingNotes()
    sentence = f"Each file's {' and '.join(added_fields)} was read from its name."
    return raw, columns, ReadingNotes.from_assumption(sentence)


def _get_distinct_stems(names: Sequence[FileName]) -> list[str]:
    stems = [name.stem for name in names]
    stem, file_count = Counter(stems).most_common(1)[0]
    if file_count > 1:
        raise InputError(
            f"Participants are named after their files, but {file_count} files are called {stem!r}. "
            "Rename them, or keep one of them."
        )
    return stems


def _has_group_labels(values: Sequence[str]) -> bool:
    return all(map(_GROUP_LABEL.fullmatch, values))


def _has_repeated_identifier(parts: Mapping[int, list[str]], identifying: Collection[int]) -> bool:
    """Return whether a part that repeats may name the participant, as in `p01_83hd` or `101_1709288100`."""
    if any(all(map(is_participant_like, parts[index])) for index in identifying):
        return False
    unique_index = min(identifying)
    is_unix_time = all(_UNIX_TIME.fullmatch(value) for value in parts[unique_index])
    return any(
        is_unix_time or all(map(is_participant_like, values)) or len(set(values)) > max(2, len(values) / 3)
        for index, values in parts.items()
        if index not in identifying and all(values) and (index < unique_index or is_unix_time)
    )


def _create_grouping_error(names: Sequence[FileName], parts: Mapping[int, list[str]]) -> InputError:
    """Return the question of which of `parts`, the varying parts of `names`, is the participant."""
    answers = [Answer("each file is another participant", {"columns": {"participant": FILE_NAME_COLUMN}})]
    complete_parts = [index for index, values in parts.items() if all(values)]
    for index in complete_parts[:_MAX_SUGGESTED_PARTS]:
        participants = list(dict.fromkeys(parts[index]))
        if len(participants) == len(names):
            continue
        columns = {"participant": f"(file name part {index + 1})"}
        other_parts = [other for other in parts if other != index]
        if len(other_parts) == 1 and other_parts[0] in complete_parts and not names[0].periods:
            columns["session"] = f"(file name part {other_parts[0] + 1})"
        answers.append(
            Answer(f"the participants are {format_value_list(participants, 3)}", {"columns": columns})
        )
    if not parts:
        answers.append(Answer("all are one participant's", {"columns": {"participant": _CONSTANT_COLUMN}}))
    return create_ambiguity_error(
        "The data have no participant column, and the file names "
        f"({format_value_list([name.stem for name in names], 4)}) do not show which files are one person's.",
        *answers,
    )
