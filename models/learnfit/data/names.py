"""Matching column names in a file to the names that models use.

A *source* name is a column's name in the file. `source_columns` maps each model name to its source name.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from learnfit_schemas.errors import InputError, format_unknown_name_message
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

_MIN_TYPO_SIMILARITY = 0.85


def _add_id_suffixes(*stems: str) -> list[str]:
    return [stem + suffix for stem in stems for suffix in ("", "_id", "_number", "_num", "_no", "_nr")]


# The columns that identify and order the rows. `trial_id` is not an alias of `trial`, because it often
# identifies a shuffled stimulus.
KEY_COLUMN_ALIASES = {
    "participant": [*_add_id_suffixes("participant", "subject", "subj", "sub"), "ppt", "pid", "sid"],
    "session": _add_id_suffixes("session", "sess", "run"),
    "block": _add_id_suffixes("block"),
    "trial": ["trial_number", "trial_num", "trial_no", "trial_nr", "trial_index", "trial_n"],
}
# The key columns that group a participant's trials, outermost first.
PERIOD_COLUMNS = ("session", "block")
# File names can give a run as well as a session. Only then is `run` a column of its own.
NESTED_PERIODS = ("session", "run", "block")
# Normalised names that identify participants if no column has a usual name, most reliable first. A file may
# have several, as Gorilla's exports do.
FALLBACK_PARTICIPANT_NAMES = (
    *("participantprivateid", "participantpublicid", "prolificpid", "prolificid", "workerid", "mturkid"),
    *("participantcode", "subjectcode", "participantname", "subjectname", "sonaid", "pptid", "ppid"),
    *("vp", "vpn", "vpnr", "vpid", "vpcode", "proband", "ppn", "ppnr", "personid", "userid", "id"),
)
# The source name of the derived column that holds each row's relative file path without its extension.
FILE_NAME_COLUMN = "(file name)"
_DERIVED_COLUMN = re.compile(r"\((file name( part \d+)?|all files)\)")
# Optional columns of some tasks. Null is accepted for these also where a job's models do not read them.
_STRUCTURAL_COLUMNS = ("pair", "forced", "forgone_reward")


def normalise_name(name: str) -> str:
    """Remove case, spaces, punctuation and a `deduplicate_names` suffix: `Choice_1` becomes `choice1`."""
    return re.sub(r" \(column \d+\)$|[\W_]", "", name.casefold()) or name


def deduplicate_names(header: Sequence[str]) -> list[str]:
    """Append the column number to each blank or repeated name in `header`."""
    counts = Counter(header)
    return [
        name if name and counts[name] == 1 else f"{name or 'unnamed'} (column {column_number})"
        for column_number, name in enumerate(header, 1)
    ]


def lookup_column(name: str, columns: Iterable[str], aliases: Iterable[str] = ()) -> str | None:
    """Return the one of `columns` that matches `name`, or None. Raise `InputError` if several match.

    An exact match is tried first, then the normalised `name`, then the normalised `aliases`.
    """
    columns = list(columns)
    if name in columns:
        return name
    for normalised_names in ({normalise_name(name)}, {normalise_name(alias) for alias in aliases}):
        matches = [column for column in columns if normalise_name(column) in normalised_names]
        if len(matches) > 1:
            raise create_ambiguity_error(
                f"Both {matches[0]!r} and {matches[1]!r} could be the column {name!r}.",
                *(Answer(f"it is {match!r}", {"columns": {name: match}}) for match in matches),
            )
        if matches:
            return matches[0]
    return None


def find_column(name: str, columns: Iterable[str], source_columns: Mapping[str, str] | None = None) -> str:
    """Return the one of `columns` that matches `name`, or whose source name does, or raise `InputError`."""
    columns = list(columns)
    if column := lookup_column(name, columns):
        return column
    columns_by_source = {
        source: column for column, source in (source_columns or {}).items() if column in columns
    }
    if source := lookup_column(name, columns_by_source):
        return columns_by_source[source]
    raise InputError(format_unknown_name_message("column", name, columns))


def match_columns(
    header: Sequence[str], layout: Layout, specified_columns: Mapping[str, str | None]
) -> dict[str, str]:
    """Return `source_columns` for a file with this `header`. `specified_columns` is `data.columns`.

    A column that is neither a key column nor in `layout` keeps its name, with the suffix " (unused)" if that
    name is reserved.
    """
    aliases = {name: list(key_aliases) for name, key_aliases in KEY_COLUMN_ALIASES.items()}
    for name, column in layout.columns.items():
        aliases[name] = [*aliases.get(name, []), *column.aliases]
    specified = {lookup_column(name, aliases) or name: source for name, source in specified_columns.items()}
    # A column that derives from the file names is absent from the header until `map_columns` adds it.
    source_columns = {
        name: find_column(source, header)
        for name, source in specified.items()
        if source is not None and (source in header or not _DERIVED_COLUMN.fullmatch(source))
    }

    # All the models' names are matched before any alias is tried.
    for use_aliases in (False, True):
        for name in aliases:
            if name in specified or name in source_columns:
                continue
            # A block column that is also mapped to another name, such as `pair`, still orders the rows.
            can_share_source = name in PERIOD_COLUMNS and not use_aliases
            candidates = [
                source for source in header if can_share_source or source not in source_columns.values()
            ]
            if match := lookup_column(name, candidates, aliases[name] if use_aliases else ()):
                source_columns[name] = match

    unmatched_names = aliases.keys() - source_columns.keys()
    for name in specified.keys() - aliases.keys() - set(_STRUCTURAL_COLUMNS):
        if similar_names := get_close_matches(name, unmatched_names, n=1, cutoff=_MIN_TYPO_SIMILARITY):
            raise InputError(format_unknown_name_message("column", name, similar_names))

    matched_sources = set(source_columns.values())
    for source in header:
        if source not in matched_sources:
            is_reserved = source in aliases or source in specified
            source_columns[f"{source} (unused)" if is_reserved else source] = source
    return source_columns


def list_other_columns(source_columns: Mapping[str, str], layout: Layout) -> list[str]:
    """Return the names in `source_columns` that are neither key columns nor in `layout`."""
    return [name for name in source_columns if name not in KEY_COLUMN_ALIASES and name not in layout.columns]
