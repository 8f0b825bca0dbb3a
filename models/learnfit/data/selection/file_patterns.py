"""The names and patterns of `data.exclude_files`: matching them, and writing them for suggestions."""

import glob
import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from learnfit.data.read import SourceFile
from learnfit_schemas.data import DataOptions

# Excludes nothing, and states that all remaining files and sheets with trials belong to one dataset.
KEEP_ALL_PATTERN = "!*"
_MAX_EXACT_NAMES = 3


def match_files(pattern: str, files: Sequence[SourceFile]) -> list[SourceFile]:
    """Return the `files` that `pattern` names exactly, or else those that it matches as a glob.

    Either may be a file's relative path, its base name or one of its directories. `*` also matches `/`.
    """
    if matches := [file for file in files if pattern in (file.path, file.name, _format_sheet_name(file))]:
        return matches
    pattern = pattern.removeprefix("./").removesuffix("/")
    if matches := [file for file in files if pattern in _list_names(file)]:
        return matches
    globs = {pattern, pattern.replace("**/", "")}
    return [
        file for file in files if any(fnmatchcase(name, text) for name in _list_names(file) for text in globs)
    ]


def build_exclusion_options(
    excluded_files: Sequence[SourceFile],
    all_files: Sequence[SourceFile],
    options: DataOptions,
    patterns: Iterable[str] = (),
) -> dict[str, Any]:
    """Return the options that exclude `excluded_files` from `all_files`, besides those already excluded.

    `patterns` are used if they match exactly those files. Otherwise many names are abbreviated if possible.
    """
    names = list(dict.fromkeys(file.name for file in excluded_files))
    candidates = [list(patterns)]
    if len(names) > _MAX_EXACT_NAMES:
        candidates.append(sorted({re.sub(r"\d+", "*", glob.escape(name)) for name in names}))
    for candidate in candidates:
        is_shorter = 0 < len(candidate) <= min(len(names), 20)
        if is_shorter and {file for text in candidate for file in match_files(text, all_files)} == set(
            excluded_files
        ):
            names = candidate
            break
    return {"exclude_files": [*options.exclude_files, *names]}


def _format_sheet_name(file: SourceFile) -> str:
    return file.path if file.sheet is None else f"{file.path}, sheet {file.sheet}"


def _list_names(file: SourceFile) -> set[str]:
    """Return the texts that a pattern is compared with."""
    *directories, base_name = file.path.split("/")
    parents = [posixpath.join(*directories[: index + 1]) for index in range(len(directories))]
    return {file.path, _format_sheet_name(file), base_name, *directories, *parents}
