"""Choosing and ordering data files by their relative paths, for local directories and uploads alike."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile

from learnfit.data.formats import DATA_FILE_SUFFIXES

_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
# The file that marks the root of a BIDS or Psych-DS dataset.
_DESCRIPTION_FILE = "dataset_description.json"
# Hidden files, the lock file beside an open workbook, and the metadata in a ZIP archive made on macOS.
_HIDDEN_PATH = re.compile(r"(^|/)(\.(?!\.?/)|~\$|__MACOSX(/|$))")
_BIDS_TRIAL_FILE = re.compile(r"(^|/)sub-[^/]+/(.*/)?[^/]*_(events|beh)\.tsv(\.gz)?$")
_BIDS_OTHER_DIRECTORY = re.compile(r"(^|/)(derivatives|sourcedata|code|stimuli|phenotype)/")
_BIDS_METADATA_FILE = re.compile(r"\.json$|^participants\.tsv$|^task-.*_events\.tsv$")
_PSYCH_DS_DATA_FILE = re.compile(r"data/.*_data\.[ct]sv(\.gz)?")
_DOCUMENTATION_STEM = re.compile(
    r"(?i)(?<![a-z])(read_?me|licen[cs]e|notes?|changes|changelog|code_?book|dictionary|description|"
    r"instructions?|protocol|requirements)(?![a-z])"
)
_PARTICIPANT_LIST_STEM = re.compile(r"(?i)demograph|^(participants|subjects)")


def is_hidden(name: str) -> bool:
    return _HIDDEN_PATH.search(name) is not None


def has_data_suffix(name: str) -> bool:
    """Return whether `name` ends in one of `DATA_FILE_SUFFIXES`, as `s1.csv.gz` does and `t1.nii.gz` not."""
    stem, suffix = posixpath.splitext(name.lower())
    if suffix in _COMPRESSION_SUFFIXES:
        suffix = posixpath.splitext(stem)[1] or suffix
    return suffix in DATA_FILE_SUFFIXES


def remove_suffixes(name: str) -> str:
    """Remove the suffix of `name`, and the one before `.gz`: `s1.csv.gz` becomes `s1`."""
    stem, suffix = posixpath.splitext(name)
    is_compressed_data = suffix.lower() in _COMPRESSION_SUFFIXES and has_data_suffix(stem)
    return posixpath.splitext(stem)[0] if is_compressed_data else stem


def is_documentation(name: str) -> bool:
    return _DOCUMENTATION_STEM.search(posixpath.basename(remove_suffixes(name))) is not None


def mask_numbers(name: str) -> str:
    """Replace each number in `name` by `#`, so that the names of one numbered series are equal."""
    return re.sub(r"\d+", "#", name.casefold())


def build_sort_key(name: str) -> tuple[list[str], str]:
    """Return the key that sorts paths naturally: `block2` before `block10`, and `s1` before `s1_2`."""
    padded = re.sub(r"\d+", lambda match: match.group().zfill(20), remove_suffixes(name).casefold())
    return padded.split("/"), name


def find_common_directory(names: Iterable[str]) -> str:
    """Return the deepest directory that contains all `names`, with a trailing slash, or "" if none does."""
    levels = zip(*(name.split("/")[:-1] for name in names), strict=False)
    return "".join(f"{level[0]}/" for level in takewhile(lambda level: len(set(level)) == 1, levels))


def select_directory_files(names: Collection[str]) -> list[str]:
    """Return the data files among `names`, the relative paths of all files in a directory, in order."""
    names = [name for name in names if not is_hidden(name)]
    subdirectories = select_subdirectories(
        [name for name in names if "/" not in name], {name.split("/")[0] for name in names if "/" in name}
    )
    names = [name for name in names if "/" not in name or name.split("/")[0] in subdirectories]
    return sorted(filter(has_data_suffix, select_listed_files(names)), key=build_sort_key)


def select_subdirectories(file_names: Collection[str], directory_names: Collection[str]) -> set[str]:
    """Return the subdirectories to search, given the files and directories at a directory's top level.

    Beside files that may hold trials, only a numbered series such as `s01`, `s02`, ... is searched, and only
    if it outnumbers those files.
    """
    candidate_count = sum(
        has_data_suffix(name) and not is_documentation(name) and not _PARTICIPANT_LIST_STEM.search(name)
        for name in file_names
    )
    if not candidate_count or _DESCRIPTION_FILE in file_names:
        return set(directory_names)
    series_sizes = Counter(map(mask_numbers, directory_names))
    if max(series_sizes.values(), default=0) <= candidate_count:
        return set()
    # A participant's directory may deviate from the series, as `s07_retest` does.
    return {name for name in directory_names if re.search(r"\d", name)}


def select_listed_files(names: Sequence[str]) -> list[str]:
    """Return `names` without hidden files, a dataset's metadata, and companions such as `s1.log`.

    `names` were uploaded, or matched by a pattern, so all are returned if none would remain.
    """
    root = find_common_directory(names)
    visible_names = [name for name in names if not is_hidden(name.removeprefix(root))]
    selected_names = _select_standard_files(visible_names, root) or visible_names
    data_stems = {remove_suffixes(name) for name in selected_names if has_data_suffix(name)}
    return [
        name
        for name in selected_names
        if has_data_suffix(name)
        or not {remove_suffixes(name), remove_suffixes(remove_suffixes(name))} & data_stems
    ] or list(names)


def _select_standard_files(names: Sequence[str], root: str) -> list[str]:
    """Return the trial files of a BIDS or Psych-DS dataset, or none if `names` follow neither standard."""
    has_description = root + _DESCRIPTION_FILE in names
    if has_description and (
        data_files := [name for name in names if _PSYCH_DS_DATA_FILE.fullmatch(name.removeprefix(root))]
    ):
        return data_files
    raw_names = [name for name in names if not _BIDS_OTHER_DIRECTORY.search(name.removeprefix(root))]
    trial_files = [name for name in raw_names if _BIDS_TRIAL_FILE.search(name)]
    if has_description:
        return trial_files or [name for name in raw_names if name != root + _DESCRIPTION_FILE]
    if not trial_files:
        return []
    # Without a description, a table at the top level may be the merged trials.
    return trial_files + [
        name
        for name in set(raw_names).difference(trial_files)
        if "/" not in name.removeprefix(root) and not _BIDS_METADATA_FILE.search(name.removeprefix(root))
    ]
