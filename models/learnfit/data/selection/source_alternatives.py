"""Asking which files or sheets to read, where several hold trials that may not belong together."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from learnfit.core.formatting import format_list
from learnfit.data import file_names
from learnfit.data.names import KEY_COLUMN_ALIASES
from learnfit.data.read import RawTable, SourceFile
from learnfit.data.selection.file_patterns import KEEP_ALL_PATTERN, build_exclusion_options
from learnfit.data.selection.source_contents import SourceContents
from learnfit_schemas.data import DataOptions
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_TASK_ENTITY = re.compile(r"(?<![^/_])task-([A-Za-z0-9+]+)(?=[_.][^/]*$)")
_BIDS_SUFFIX = re.compile(r"_(events|beh)\.tsv(\.gz)?$")
# Words that mark a file or sheet as another phase or another copy of the data.
_VARIANT_WORD = re.compile(
    r"(?<![A-Za-z])(?i:prac|practi[cs]e|warm_?up|raw|clean(?:ed)?|(?:pre)?processed|copy|backup)(?![a-z])"
    r"|(?<=[a-z])(?:Practi[cs]e|Raw|Clean(?:ed)?)(?![a-z])"
)
_TRAINING_WORD = re.compile(r"(?i)(?<![a-z])train(ing)?(?![a-z])")
_SET_ASIDE_DIRECTORY = re.compile(r"(?i)(?<![^/])_?(pilots?|excluded?|rejected|backups?|archived?)(?=/)")
_DEFAULT_SHEET_NAME = re.compile(r"(?i)(sheet|tabelle|feuil|hoja|foglio|blad) ?\d+")
_MAX_ANSWERS = 8

type FileGroups = Mapping[str, Sequence[SourceFile]]


def find_superseded_files(
    files: Sequence[SourceFile], raw: RawTable, options: DataOptions
) -> list[SourceFile]:
    """Return the `files` in subdirectories, if those were only a fallback for a top level that has trials."""
    top_files = [file for file in files if "/" not in file.path and file.rows.size]
    nested_files = [file for file in files if "/" in file.path]
    if not top_files or not nested_files:
        return []
    row_counts: dict[str, int] = defaultdict(int)
    for file in nested_files:
        row_counts[file.path.split("/")[0]] += len(file.rows)
    paths = {file.path for file in (*raw.source_files, *raw.left_out_files)}
    subdirectories = {path.split("/")[0] for path in paths if "/" in path}
    if not row_counts.keys() <= file_names.select_subdirectories(
        [path for path in paths if "/" not in path], subdirectories
    ):
        # A search of the directory would not have found these files, so the user listed them.
        return []
    if sum(len(file.rows) for file in top_files) > max(row_counts.values()):
        return nested_files
    raise create_ambiguity_error(
        f"Both the top-level directory ({_list_names(top_files)}) and its subdirectories "
        f"({_list_names(nested_files)}) hold trials.",
        Answer(
            "the subdirectories hold the data", build_exclusion_options(top_files, raw.source_files, options)
        ),
        Answer(
            "the top level does", build_exclusion_options(nested_files, raw.source_files, options, ["*/*"])
        ),
        _build_keep_all_answer(options),
    )


def check_alternatives(files: Sequence[SourceFile], contents: SourceContents, options: DataOptions) -> None:
    """Raise `InputError` if `files`, which all hold trials, may be alternatives rather than one dataset."""
    _check_sheets(files, contents, options)
    tasks = _group_by_match(files, _TASK_ENTITY)
    if len(tasks) > 1:
        observation = f"The files hold trials of several tasks: {format_list(tasks, max_items=_MAX_ANSWERS)}."
        answers = _build_group_answers(
            tasks, "task {!r} is the one to analyse", "*task-{}_*", contents, options
        )
        raise create_ambiguity_error(observation, *answers, _build_keep_all_answer(options))
    suffixes = _group_by_match(files, _BIDS_SUFFIX)
    if len(suffixes) > 1 and set.intersection(
        *(
            {_BIDS_SUFFIX.sub("", file.path).rpartition("/")[2] for file in group}
            for group in suffixes.values()
        )
    ):
        answers = _build_group_answers(
            suffixes, "the {} files are the ones to read", "*_{}.tsv*", contents, options
        )
        raise create_ambiguity_error("The same runs have trials in both events and beh files.", *answers)
    _check_variant_files(files, contents, options)


def _check_sheets(files: Sequence[SourceFile], contents: SourceContents, options: DataOptions) -> None:
    workbooks = defaultdict(list)
    for file in files:
        if file.sheet is not None:
            workbooks[file.path].append(file)
    for path, sheets in workbooks.items():
        if len(sheets) < 2 or _are_sheets_one_dataset(sheets, contents, options):
            continue
        names = [str(sheet.sheet) for sheet in sheets]
        answers = [
            Answer(f"{name!r} is the one to analyse", {"sheet": name}) for name in names[:_MAX_ANSWERS]
        ]
        variants = [file for file in files if file.sheet and _is_variant_sheet(file.sheet)]
        if 0 < len(set(variants).intersection(sheets)) < len(sheets) - 1:
            exclusion = build_exclusion_options(variants, contents.files, options)
            answers = [Answer(f"all but {_list_names(variants)} are to be read", exclusion), *answers]
        if not _repeat_trials(sheets, contents, options):
            answers.append(_build_keep_all_answer(options))
        listed_names = format_list(map(repr, names), max_items=_MAX_ANSWERS)
        raise create_ambiguity_error(f"In {path}, each of {listed_names} could hold the trials.", *answers)


def _are_sheets_one_dataset(
    sheets: Sequence[SourceFile], contents: SourceContents, options: DataOptions
) -> bool:
    """Return whether the `sheets` of one workbook hold different participants, or different sessions."""
    names = [str(sheet.sheet) for sheet in sheets]
    has_participants = _have_key_column(sheets, "participant", contents, options)
    if has_participants and not contents.share_keys(sheets, ["participant"], options):
        return True
    has_one_header = len({frozenset(sheet.columns) for sheet in sheets}) == 1
    is_series = len(set(map(file_names.mask_numbers, names))) == 1
    if is_series and not _DEFAULT_SHEET_NAME.fullmatch(names[0]):
        return True
    if not has_one_header or (
        any(map(_is_variant_sheet, names)) and not (has_participants and options.where)
    ):
        return False
    return not has_participants or not contents.share_keys(sheets, list(KEY_COLUMN_ALIASES), options)


def _check_variant_files(files: Sequence[SourceFile], contents: SourceContents, options: DataOptions) -> None:
    """Ask about files whose path marks them as practice, a copy or set aside, unless all are so marked."""
    for pattern in (_SET_ASIDE_DIRECTORY, _VARIANT_WORD):
        for word, marked_files in _group_by_match(files, pattern).items():
            marked_paths = {file.path for file in marked_files}
            other_files = [file for file in files if file.path not in marked_paths]
            if not other_files or (pattern is _VARIANT_WORD and _are_distinguished(files, contents, options)):
                continue
            exclude_marked = build_exclusion_options(marked_files, contents.files, options, [f"*{word}*"])
            answers = [
                Answer(f"the files marked {word!r} are not to be analysed", exclude_marked),
                Answer("only they are", build_exclusion_options(other_files, contents.files, options)),
            ]
            if not _repeat_trials(files, contents, options):
                answers.append(_build_keep_all_answer(options))
            raise create_ambiguity_error(
                f"There are trials in {_list_names(marked_files)}, and also in {_list_names(other_files)}.",
                *answers,
            )


def _are_distinguished(files: Sequence[SourceFile], contents: SourceContents, options: DataOptions) -> bool:
    """Return whether the key columns, or `options.where`, tell the trials of `files` apart."""
    if not _have_key_column(files, "participant", contents, options):
        return False
    return bool(options.where) or not contents.share_keys(files, list(KEY_COLUMN_ALIASES), options)


def _is_variant_sheet(name: str) -> bool:
    return bool(_VARIANT_WORD.search(name) or _TRAINING_WORD.search(name))


def _have_key_column(
    files: Sequence[SourceFile], name: str, contents: SourceContents, options: DataOptions
) -> bool:
    return all(
        contents.find_key_column(header, name, options) for header in {tuple(file.columns) for file in files}
    )


def _repeat_trials(files: Sequence[SourceFile], contents: SourceContents, options: DataOptions) -> bool:
    """Return whether two of `files` have the same numbered trial of the same participant."""
    has_keys = all(_have_key_column(files, name, contents, options) for name in ("participant", "trial"))
    return has_keys and contents.share_keys(files, list(KEY_COLUMN_ALIASES), options)


def _group_by_match(files: Sequence[SourceFile], pattern: re.Pattern[str]) -> FileGroups:
    """Group the `files` whose path matches `pattern` by its first group, or else by the whole match."""
    groups = defaultdict(list)
    for file in files:
        for text in dict.fromkeys(match[min(pattern.groups, 1)] for match in pattern.finditer(file.path)):
            groups[text].append(file)
    return groups


def _build_group_answers(
    groups: FileGroups, condition: str, pattern: str, contents: SourceContents, options: DataOptions
) -> list[Answer]:
    """Return an answer for each of `groups` that excludes the others. Both templates take a group's key."""
    answers = []
    for key in list(groups)[:_MAX_ANSWERS]:
        other_keys = [other_key for other_key in groups if other_key != key]
        other_files = [file for other_key in other_keys for file in groups[other_key]]
        exclusion = build_exclusion_options(
            other_files, contents.files, options, map(pattern.format, other_keys)
        )
        answers.append(Answer(condition.format(key), exclusion))
    return answers


def _build_keep_all_answer(options: DataOptions) -> Answer:
    return Answer(
        "all of them form one dataset", {"exclude_files": [*options.exclude_files, KEEP_ALL_PATTERN]}
    )


def _list_names(files: Sequence[SourceFile]) -> str:
    return format_list((file.name for file in files), max_items=2)
