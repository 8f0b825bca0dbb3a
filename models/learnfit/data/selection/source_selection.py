"""Selecting the files, sheets and variables of a raw table that hold the trials."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from learnfit.core.formatting import format_list
from learnfit.data.notes import ReadingNotes
from learnfit.data.read import RawTable, SourceFile, name_sheets
from learnfit.data.selection.file_patterns import KEEP_ALL_PATTERN, build_exclusion_options, match_files
from learnfit.data.selection.source_alternatives import check_alternatives, find_superseded_files
from learnfit.data.selection.source_classification import (
    NO_TRIALS,
    PSYCHOPY_LOOP,
    classify_sources,
    find_secondary_copies,
)
from learnfit.data.selection.source_contents import SourceContents
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError, format_unknown_name_message
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error, format_data_options

_EMPTY = "empty"
_COPY = "other format"
_SUPERSEDED = "in a subdirectory"
# For each reason that is inferred rather than stated, the text that introduces its files in an assumption.
_ASSUMPTIONS = {
    _EMPTY: "Left out as empty",
    NO_TRIALS: "Left out as holding no trials of this task",
    PSYCHOPY_LOOP: "Left out as PsychoPy's summaries of one loop",
    _COPY: "Left out as adding no participant to the plain tables",
    _SUPERSEDED: "Left out because the top-level directory holds the trials",
}
_MAX_LISTED_FILES = 5


def select_sources(raw: RawTable, layout: Layout, options: DataOptions) -> tuple[RawTable, ReadingNotes]:
    """Return the part of `raw` that `options` select and that holds the trials of `layout`.

    With a `layout` that has no columns, any table with numbers qualifies.
    """
    raw = apply_stated_selection(raw, options)
    if len(raw.source_files) > 1:
        contents = SourceContents(raw)
        reasons = classify_sources(contents, layout, options)
        files = [file for file in raw.source_files if file not in reasons]
        if KEEP_ALL_PATTERN not in options.exclude_files:
            reasons |= dict.fromkeys(find_secondary_copies(files, contents, layout, options), _COPY)
            files = [file for file in files if file not in reasons]
            reasons |= dict.fromkeys(find_superseded_files(files, raw, options), _SUPERSEDED)
            files = [file for file in files if file not in reasons]
        _check_kept_files(files, raw, options)
        contents.check_required_columns(files, layout, options)
        if KEEP_ALL_PATTERN not in options.exclude_files:
            check_alternatives(files, contents, options)
        raw = remove_sources(raw, reasons)
    parser_assumptions = dict.fromkeys(
        sentence for file in raw.source_files for sentence in file.notes.get("assumptions", ())
    )
    return raw, ReadingNotes(assumptions=tuple(parser_assumptions)) | _describe_left_out_files(raw)


def apply_stated_selection(raw: RawTable, options: DataOptions) -> RawTable:
    """Remove empty files, and what `options.exclude_files` and `options.sheet` rule out. It is idempotent."""
    all_files = [*raw.source_files, *raw.left_out_files]
    reasons = {file: _EMPTY for file in raw.source_files if not file.rows.size and "error" not in file.notes}
    if options.sheet is not None:
        sheet = _resolve_sheet(options.sheet, all_files)
        paths = {file.path for file in all_files if file.sheet == sheet}
        reasons |= {file: "sheet" for file in all_files if file.path in paths and file.sheet != sheet}
    for pattern in options.exclude_files:
        if pattern != KEEP_ALL_PATTERN:
            reasons |= dict.fromkeys(_find_excluded_files(pattern, all_files), "exclude_files")
    if reasons and not any(file.rows.size and file not in reasons for file in raw.source_files):
        raise InputError("No file or sheet with rows remains after data.sheet and data.exclude_files.")
    return remove_sources(raw, reasons)


def _resolve_sheet(name: str, files: list[SourceFile]) -> str:
    """Return the sheet called `name`, ignoring case and surrounding spaces unless it matches exactly."""
    sheets = list(dict.fromkeys(file.sheet for file in files if file.sheet is not None))
    if name in sheets:
        return name
    matches = [sheet for sheet in sheets if sheet.strip().casefold() == name.strip().casefold()]
    if len(matches) == 1:
        return matches[0]
    if not sheets:
        raise InputError(f"The data have no sheets. Set {format_data_options(sheet=None)}.", "sheet")
    nearest = get_close_matches(name, sheets, n=1, cutoff=0)[0]
    raise InputError(
        f"No visible sheet or variable called {name!r} holds a table. Those that do are "
        f"{format_list(map(repr, sheets), max_items=20)}. "
        f"For the nearest, set {format_data_options(sheet=nearest)}.",
        "sheet",
    )


def _find_excluded_files(pattern: str, files: list[SourceFile]) -> list[SourceFile]:
    if matches := match_files(pattern, files):
        return matches
    if not files:
        raise InputError(
            f"The data are not files. Set {format_data_options(exclude_files=[])}.", "exclude_files"
        )
    message = format_unknown_name_message("data file", pattern, {file.path for file in files})
    raise InputError(message, "exclude_files")


def _check_kept_files(files: list[SourceFile], raw: RawTable, options: DataOptions) -> None:
    """Raise `InputError` if one of `files` is unreadable, or is a workbook without `options.sheet`."""
    if invalid_files := [file for file in files if "error" in file.notes]:
        problem = f"{invalid_files[0].name}: {invalid_files[0].notes['error']}"
    elif options.sheet is not None:
        sheet = _resolve_sheet(options.sheet, [*raw.source_files, *raw.left_out_files])
        invalid_files = [file for file in files if file.sheet not in (None, sheet)]
        problem = (
            f"The sheet {sheet!r} is not in {format_list({f.path: 0 for f in invalid_files}, max_items=3)}."
        )
    if not invalid_files:
        return
    if len(invalid_files) == len(files):
        raise InputError(problem)
    names = format_list((file.name for file in invalid_files), max_items=3)
    exclusion = build_exclusion_options(invalid_files, raw.source_files, options)
    raise create_ambiguity_error(problem, Answer(f"the analysis does not need {names}", exclusion))


def remove_sources(raw: RawTable, reasons: Mapping[SourceFile, str]) -> RawTable:
    """Return the table that reading only the files and sheets that are not in `reasons` would give."""
    is_kept = np.array([file not in reasons for file in raw.source_files], bool)
    if is_kept.all():
        return raw
    kept_files = [file for file in raw.source_files if file not in reasons]
    # Each remaining column takes the spelling of the first remaining file that has it.
    spellings: dict[str, str] = {}
    for file in kept_files:
        for column in file.columns:
            spellings.setdefault(column, file.spellings.get(column, column))
    frame = raw.frame[list(spellings)].set_axis(list(spellings.values()), axis="columns")
    is_kept_row = is_kept.repeat([len(file.rows) for file in raw.source_files])
    if not is_kept_row.all():
        frame = frame[is_kept_row].reset_index(drop=True).infer_objects()
    kept_files = [
        replace(
            file,
            columns=[spellings[column] for column in file.columns],
            spellings={spellings[column]: file.spellings.get(column, column) for column in file.columns},
        )
        for file in kept_files
    ]
    left_out_files = [
        replace(file, notes=file.notes | {"left_out": reasons[file]})
        for file in raw.source_files
        if file in reasons
    ]
    return RawTable(frame, name_sheets(kept_files), [*raw.left_out_files, *left_out_files])


def _describe_left_out_files(raw: RawTable) -> ReadingNotes:
    if not raw.left_out_files:
        return ReadingNotes()
    notes = ReadingNotes(entries={"files": raw.file_summaries})
    for reason, introduction in _ASSUMPTIONS.items():
        if files := [file for file in raw.left_out_files if file.notes["left_out"] == reason]:
            names = [
                file.name if file.name == file.path else f"sheet {file.sheet!r} of {file.path}"
                for file in files
            ]
            notes |= ReadingNotes.from_assumption(
                f"{introduction}: {format_list(names, max_items=_MAX_LISTED_FILES)}."
            )
    return notes
