"""Finding the files and sheets that plainly hold no trials, such as demographics or a codebook."""

import re
from collections.abc import Collection, Sequence

from learnfit.data import file_names
from learnfit.data.read import SourceFile
from learnfit.data.selection.source_contents import SourceContents
from learnfit_schemas.data import DataOptions
from learnfit_schemas.layout import Layout

# The reasons for leaving out a file. Results store them.
NO_TRIALS = "no trials"
PSYCHOPY_LOOP = "PsychoPy loop"

_SECONDARY_SUFFIX = re.compile(r"(?i)\.(mat|rdata|rda|rds|z?sav|dta|gz|bz2|xz)$")
_LOOP_COUNTER = re.compile(r"(.+)\.this(N|RepN|TrialN|Index)")
_BIDS_TABLE = re.compile(r"(?<![^/_])task-([A-Za-z0-9+]+)_(?:[^/]*_)?(events|beh)\.tsv")


def classify_sources(contents: SourceContents, layout: Layout, options: DataOptions) -> dict[SourceFile, str]:
    """Return the reason for each file or sheet to leave out. A doubtful one stays, and is refused later."""
    if len({tuple(file.columns) for file in contents.files}) == 1:
        return {}
    reasons = dict.fromkeys(_find_psychopy_loop_files(contents.files), PSYCHOPY_LOOP)
    files = [file for file in contents.files if file not in reasons]
    tables = [file for file in files if file.rows.size]
    if any(not column.optional for column in layout.columns.values()):
        other_files = _find_other_tables(tables, contents, layout, options)
    else:
        text_tables = [file for file in tables if file.sheet is not None and not contents.has_numbers(file)]
        other_files = text_tables if len(text_tables) < len(tables) else []
    other_files += _find_unreadable_metadata(files, set(tables).difference(other_files))
    stated_sheet = options.sheet and options.sheet.strip().casefold()
    return reasons | {
        file: NO_TRIALS
        for file in other_files
        if file.sheet is None or file.sheet.strip().casefold() != stated_sheet
    }


def find_secondary_copies(
    files: Sequence[SourceFile], contents: SourceContents, layout: Layout, options: DataOptions
) -> list[SourceFile]:
    """Return the MATLAB, R, SPSS, Stata and compressed `files` that add no participant to the other `files`.

    Such a file beside plain tables of trials is usually a saved workspace or an export of the same data.
    """
    secondary_files = [file for file in files if _SECONDARY_SUFFIX.search(file.path)]
    if not secondary_files or options.sheet is not None:
        return []
    plain_files = [file for file in files if file.rows.size and not _SECONDARY_SUFFIX.search(file.path)]
    if not plain_files:
        return []
    trial_header, matches = contents.find_trial_header(plain_files, layout, options)
    if 2 * len(matches[trial_header]) <= sum(not column.optional for column in layout.columns.values()):
        return []
    plain_stems = {file_names.remove_suffixes(file.path) for file in plain_files}
    plain_series = set(map(file_names.mask_numbers, plain_stems))
    plain_participants = contents.collect_participants(plain_files, options)

    def adds_participants(file: SourceFile) -> bool:
        stem = file_names.remove_suffixes(file.path)
        if stem in plain_stems:
            return False
        if file_names.mask_numbers(stem) in plain_series:
            return True
        return not contents.collect_participants([file], options) <= plain_participants

    return [file for file in secondary_files if not adds_participants(file)]


def _find_other_tables(
    tables: Sequence[SourceFile], contents: SourceContents, layout: Layout, options: DataOptions
) -> list[SourceFile]:
    """Return the `tables` that lack required columns and do not resemble those that have them."""
    trial_header, matches = contents.find_trial_header(tables, layout, options)
    required_columns = matches[trial_header]
    trial_files = []
    incomplete_files = []
    for file in tables:
        has_required = required_columns and required_columns.keys() <= matches[tuple(file.columns)].keys()
        if has_required or tuple(file.columns) == trial_header:
            trial_files.append(file)
        else:
            incomplete_files.append(file)
    trial_kinds = {_get_bids_kind(file) for file in trial_files}
    trial_series = {file_names.mask_numbers(file.name) for file in trial_files}
    min_row_count = min(len(file.rows) for file in trial_files) / 2

    def resembles_trials(file: SourceFile) -> bool:
        if None not in trial_kinds and _get_bids_kind(file) not in {None, *trial_kinds}:
            return False
        if contents.has_one_row_per_participant(file, options):
            return False
        if 2 * len(set(file.columns).intersection(trial_header)) > len(trial_header):
            return True
        if len(file.rows) > 1 and not set(file.columns).isdisjoint(required_columns.values()):
            return True
        # These may be trials whose columns all have other names.
        has_trial_column = contents.find_key_column(file.columns, "trial", options) is not None
        is_in_series = file_names.mask_numbers(file.name) in trial_series
        return (
            (has_trial_column or is_in_series)
            and len(file.rows) >= min_row_count
            and contents.has_numbers(file)
        )

    return [file for file in incomplete_files if not resembles_trials(file)]


def _get_bids_kind(file: SourceFile) -> tuple[str, ...] | None:
    """Return the task and the suffix (`events` or `beh`) in a BIDS file's name."""
    return match.groups() if (match := _BIDS_TABLE.search(file.path)) else None


def _get_suffix(file: SourceFile) -> str:
    return file.path.removeprefix(file_names.remove_suffixes(file.path)).lower()


def _find_unreadable_metadata(
    files: Sequence[SourceFile], trial_files: Collection[SourceFile]
) -> list[SourceFile]:
    """Return the unreadable `files` whose names show that they are not damaged files of trials."""
    trial_suffixes = set(map(_get_suffix, trial_files))
    trial_stems = {file_names.remove_suffixes(file.path) for file in trial_files}
    trial_series = set(map(file_names.mask_numbers, trial_stems))

    def is_metadata(file: SourceFile) -> bool:
        stem = file_names.remove_suffixes(file.path)
        if stem not in trial_stems and file_names.mask_numbers(stem) in trial_series:
            return False
        if file_names.is_documentation(file.path):
            return True
        suffix = _get_suffix(file)
        return suffix not in trial_suffixes and (
            suffix == ".json" or not file_names.has_data_suffix(file.path)
        )

    return [file for file in files if "error" in file.notes and is_metadata(file)]


def _find_psychopy_loop_files(files: Sequence[SourceFile]) -> list[SourceFile]:
    """Return the files and sheets that PsychoPy writes for each loop, beside its main CSV file.

    They are named after the main file and the loop, which has columns there such as `trials.thisN`.
    """
    loop_stems = set()
    loop_sheets = set()
    loops_by_header = {
        header: {match[1] for column in header if (match := _LOOP_COUNTER.fullmatch(column))}
        for header in {tuple(file.columns) for file in files}
    }
    for file in files:
        if file.sheet is None and (loops := loops_by_header[tuple(file.columns)]):
            stem = file_names.remove_suffixes(file.path)
            loop_stems |= {f"{stem}{separator}{loop}" for loop in loops for separator in ("", "_", "-", ".")}
            loop_sheets |= {(stem, loop) for loop in loops}
    if not loop_stems:
        return []
    stems = {file: file_names.remove_suffixes(file.path) for file in files}
    # A loop that runs several times gets a numbered sheet or file for each run.
    return [
        file
        for file, stem in stems.items()
        if not {stem, _remove_run_number(stem)}.isdisjoint(loop_stems)
        or (file.sheet and {(stem, file.sheet), (stem, _remove_run_number(file.sheet))} & loop_sheets)
    ]


def _remove_run_number(name: str) -> str:
    return re.sub(r"_?\d+$", "", name)
