"""Reading files, paths and data frames into a `RawTable`."""

import glob
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data import file_names, limits
from learnfit.data.cells import convert_to_frame_column, format_value, parse_column
from learnfit.data.formats import parse_file
from learnfit.data.formats.frame import convert_grid_to_frame
from learnfit.data.formats.grid import Grid
from learnfit.data.names import KEY_COLUMN_ALIASES, deduplicate_names, normalise_name
from learnfit_schemas.errors import InputError

# The most files, of any kind, that are listed in the search of a directory.
_MAX_DIRECTORY_ENTRIES = 500_000
# An empty file may still have a byte-order mark, line breaks and delimiters.
_BLANK_BYTES = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n,;"


@dataclass(frozen=True, eq=False)
class SourceFile:
    """The file, or sheet of a workbook, that a run of consecutive rows in a `RawTable` came from.

    The service stores these field names in its database, so renaming one needs a migration.
    """

    # The file's relative path, followed by ", sheet <sheet>" if the table has several of its sheets.
    name: str
    # The participant's name, used if the table has no participant column.
    participant: str
    columns: list[str]
    # Each row's number in the file, from 1.
    rows: np.ndarray
    # How the file was parsed: `Grid.notes`. A file that cannot be parsed has no rows, and the key "error".
    notes: dict[str, Any] = field(default_factory=dict)
    # The file's own spelling of each of `columns` that took an earlier file's.
    spellings: dict[str, str] = field(default_factory=dict)

    @property
    def sheet(self) -> str | None:
        """The name of the sheet, or of the variable in a MATLAB or R file."""
        return self.notes.get("sheet")

    @property
    def path(self) -> str:
        """The file's relative path."""
        return self.name.removesuffix(f", sheet {self.sheet}")

    @property
    def summary(self) -> dict[str, Any]:
        """The name, the row count and the parsing notes, as JSON values."""
        return {"name": self.name, "rows": len(self.rows), **self.notes}


@dataclass(frozen=True, eq=False)
class RawTable:
    """A table before type inference: text cells are still text. A data frame has no `source_files`."""

    frame: pd.DataFrame
    source_files: Sequence[SourceFile] = ()
    # The files and sheets that `source_selection` has removed, each with its reason in `notes["left_out"]`.
    left_out_files: Sequence[SourceFile] = ()

    @property
    def file_summaries(self) -> list[dict[str, Any]]:
        """The value of `reading["files"]`: the files that were read, then those that were left out."""
        return [file.summary for file in (*self.source_files, *self.left_out_files)]

    def parse_columns(self) -> pd.DataFrame:
        """Return the table with its numeric columns converted to numbers."""
        identifier_names = {normalise_name(alias) for alias in KEY_COLUMN_ALIASES["participant"]}
        columns = {}
        for name, column in self.frame.items():
            cells = parse_column(column, is_identifier=normalise_name(name) in identifier_names)
            columns[name] = convert_to_frame_column(cells)
        return pd.DataFrame(columns)


def read_files(files: Sequence[tuple[str, bytes]]) -> RawTable:
    """Parse the data files among `files`, given as (name, content) pairs, and concatenate their tables.

    The table holds every sheet, and lists empty and unreadable files. `source_selection` chooses among them.
    """
    files = select_files(files)
    return concatenate_files(files, file_names.find_common_directory(name for name, _ in files))


def select_files(files: Sequence[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
    """Return the (name, content) pairs of `files` that may hold data, in the natural order of their names."""
    selected_names = set(file_names.select_listed_files([name for name, _ in files]))
    selected_files = [file for file in files if file[0] in selected_names]
    return sorted(selected_files, key=lambda file: file_names.build_sort_key(file[0]))


def concatenate_files(files: Sequence[tuple[str, bytes]], root_directory: str = "") -> RawTable:
    """Parse all `files` in the order given. Participants' names omit the prefix `root_directory`."""
    _check_file_sizes([len(content) for _, content in files])
    frames = []
    source_files = []
    # The first spelling of each normalised column name.
    spellings: dict[str, str] = {}
    row_count = 0
    for name, content in files:
        path = format_value(name)
        stem = file_names.remove_suffixes(format_value(name.removeprefix(root_directory)))
        for grid in _parse_grids(path, content, is_only_file=len(files) == 1):
            columns = []
            if grid.row_numbers.size:
                frame = convert_grid_to_frame(grid, spellings)
                columns = list(frame)
                spellings = {normalise_name(column): column for column in columns} | spellings
                row_count += len(frame)
                limits.check_shape(row_count, len(spellings))
                frames.append(frame)
            own_spellings = _find_own_spellings(grid.header, columns)
            source_files.append(SourceFile(path, stem, columns, grid.row_numbers, grid.notes, own_spellings))
    if row_count == 0:
        errors = [f"{file.name}: {file.notes['error']}" for file in source_files if "error" in file.notes]
        raise InputError(errors[0] if errors else f"{format_value(files[0][0])} has no rows of trials.")
    return RawTable(pd.concat(frames, ignore_index=True), name_sheets(source_files))


def name_sheets(source_files: Sequence[SourceFile]) -> list[SourceFile]:
    """Name each of `source_files` after its file and, if the file has several among them, its sheet."""
    sheet_counts = Counter(file.path for file in source_files if file.sheet is not None)
    paths = {file.path for file in source_files}
    root_directory = file_names.find_common_directory(paths) if sheet_counts else ""
    named_files = []
    for file in source_files:
        if file.sheet is None or (sheet_counts[file.path] == 1 and file.name == file.path):
            named_files.append(file)
            continue
        stem = file_names.remove_suffixes(file.path.removeprefix(root_directory))
        if sheet_counts[file.path] == 1:
            named_files.append(replace(file, name=file.path, participant=stem))
        else:
            participant = file.sheet if len(paths) == 1 else f"{stem}/{file.sheet}"
            named_files.append(
                replace(file, name=f"{file.path}, sheet {file.sheet}", participant=participant)
            )
    return named_files


def _parse_grids(name: str, content: bytes, *, is_only_file: bool) -> list[Grid]:
    """Parse `content`. One of several files that is empty or invalid gives a grid without rows.

    Its error is deferred, because the job's `data.exclude_files` is not known when a dataset is uploaded.
    """
    no_rows = np.zeros(0, int)
    if not is_only_file and not content.lstrip(_BLANK_BYTES):
        return [Grid([], [], no_rows)]
    try:
        return parse_file(content)
    except InputError as error:
        if is_only_file or "the limit is" in error.message:
            raise InputError(f"{name}: {error.message}") from None
        is_empty = error.message == "The file is empty."
        return [Grid([], [], no_rows, {} if is_empty else {"error": error.message})]


def _find_own_spellings(header: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """Map each of `columns` that is not in `header` to the only name there that it is a spelling of."""
    if not (respelled_columns := set(columns).difference(header)):
        return {}
    names: Mapping[str, list[str]] = defaultdict(list)
    for name in header:
        names[normalise_name(name)].append(name)
    return {
        column: matches[0]
        for column in sorted(respelled_columns)
        if len(matches := names[normalise_name(column)]) == 1
    }


def read_path(path: str) -> RawTable:
    """Read the data files at `path`: a file, a directory or a glob pattern."""
    return read_files(collect_files(path))


def read_frame(frame: pd.DataFrame) -> RawTable:
    """Wrap `frame` as a `RawTable`. The named levels of its index become columns."""
    limits.check_shape(*frame.shape)
    index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if index_names:
        frame = frame.reset_index(index_names)
    header = deduplicate_names([format_value(name).strip() for name in frame.columns])
    return RawTable(frame.set_axis(header, axis="columns"))


def collect_files(path: str) -> list[tuple[str, bytes]]:
    """Return the (name, content) of each data file at `path`: a file, a directory or a glob pattern.

    Names are relative to the directory, or to the deepest directory that contains all of a pattern's matches.
    """
    try:
        directory, names = _find_data_files(Path(path).expanduser())
        if not names:
            raise InputError(f"There is no data file at {path!r}.", "path")
        _check_file_sizes([(directory / name).stat().st_size for name in names])
        return [(name, (directory / name).read_bytes()) for name in names]
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path!r} cannot be read ({error}).", "path") from None


def _find_data_files(path: Path) -> tuple[Path, list[str]]:
    """Return a directory, and the paths relative to it of the data files at `path`."""
    if path.is_file():
        return path.parent, [path.name]
    if path.is_dir():
        return path, file_names.select_directory_files(list(_iterate_file_names(path)))
    matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files = [file for file in matches if file.is_file() and not file_names.is_hidden(file.name)]
    if not files:
        return path, []
    directory = Path(os.path.commonpath([file.parent for file in files]))
    names = file_names.select_listed_files([file.relative_to(directory).as_posix() for file in files])
    return directory, sorted(names, key=file_names.build_sort_key)


def _iterate_file_names(root: Path) -> Iterator[str]:
    """Yield the relative path of each file in `root` and in the subdirectories that may hold its data."""
    visited_directories = set()
    entry_count = 0
    for directory, subdirectories, names in root.walk(on_error=_raise_error, follow_symlinks=True):
        visited_directories.add(directory.resolve())
        entry_count += len(subdirectories) + len(names)
        limits.check_limit(entry_count, _MAX_DIRECTORY_ENTRIES, "directory entries")
        subdirectories[:] = [
            name
            for name in subdirectories
            if not file_names.is_hidden(name) and (directory / name).resolve() not in visited_directories
        ]
        if directory == root:
            visible_names = [name for name in names if not file_names.is_hidden(name)]
            subdirectories[:] = sorted(file_names.select_subdirectories(visible_names, subdirectories))
        prefix = "" if directory == root else f"{directory.relative_to(root).as_posix()}/"
        yield from (prefix + name for name in names)


def _raise_error(error: OSError) -> None:
    raise error


def _check_file_sizes(sizes: Sequence[int]) -> None:
    if not sizes:
        raise InputError("There is no file to read.")
    limits.check_limit(len(sizes), limits.MAX_FILES, "files")
    limits.check_limit(sum(sizes), limits.MAX_BYTES, "bytes")
