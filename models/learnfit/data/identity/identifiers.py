"""Checking the values that identify participants, sessions, blocks and stimuli."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from learnfit.data.cells import count_codes, format_value
from learnfit.data.notes import ReadingNotes
from learnfit.data.table import Table, format_value_list
from learnfit_schemas.data import DataOptions
from learnfit_schemas.suggestions import Answer, create_ambiguity_error, format_data_options

_ENTITY_PREFIX = re.compile(r"^(?:subject|subj|sub|participant)(?:[-_ ]+|(?=\d))")
# A trailing `.0`, leading zeros, and a separator that follows a letter and precedes a number.
_INSIGNIFICANT_TEXT = re.compile(r"(?<=\d)\.0+$|(?<![\d.])0+(?=\d)|(?<=[a-z])[-_ ]+(?=\d)")
_SHORT_PREFIX = re.compile(r"(pp?|s|vp|id)\d+")


def normalise_identifier(text: str) -> str:
    """Return a key that is equal for `P01`, `p1`, `p_01` and `sub-p01`, and for `01` and `1.0`."""
    return _INSIGNIFICANT_TEXT.sub("", _ENTITY_PREFIX.sub("", text.casefold()))


def resolve_identifiers(table: Table, options: DataOptions) -> tuple[Table, ReadingNotes]:
    """Merge near-identical identifiers, or keep them apart, as `options.similar_identifiers` states.

    Without a statement, raise `InputError` for participants, and for labels of which one participant has
    several spellings. Other near-identical labels give a warning.
    """
    notes = ReadingNotes()
    for name in dict.fromkeys(["participant", *sorted(table.identifier_columns)]):
        policy = options.similar_identifiers.get(name)
        if name not in table or policy == "distinct" or (name in options.levels and policy is None):
            continue
        cells = table[name]
        if isinstance(cells, np.ndarray) or not (groups := _group_similar_levels(cells.categories, name)):
            continue
        # Each level's replacement is the most frequent spelling in its group.
        row_counts = count_codes(cells.codes, len(cells.categories))
        replacements = np.arange(len(cells.categories))
        for group in groups:
            replacements[group] = group[row_counts[group].argmax()]
        merged_codes = np.append(replacements, -1)[cells.codes]
        spellings = format_value_list(cells.categories[groups[0]].tolist())
        if policy == "merge":
            table = _replace_column(
                table, name, dict(zip(cells.categories, cells.categories[replacements], strict=True))
            )
            notes |= ReadingNotes.from_column(name, merged_spellings=sum(len(group) - 1 for group in groups))
        elif name == "participant" or _count_pairs(table, merged_codes) < _count_pairs(table, cells.codes):
            others = f", as are {len(groups) - 1:,} more sets of values" if len(groups) > 1 else ""
            raise create_ambiguity_error(
                f"In column {table.source_columns[name]!r}, {spellings} are nearly identical{others}.",
                Answer(f"they are the same {name}", {"similar_identifiers": {name: "merge"}}),
                Answer("they are different", {"similar_identifiers": {name: "distinct"}}),
            )
        else:
            suggestion = format_data_options(similar_identifiers={name: "merge"})
            notes |= ReadingNotes.from_warning(
                "alike_names",
                f"In {name}, {spellings} are nearly identical, and were kept apart. No participant has more "
                f"than one of them. To merge them, set {suggestion}.",
            )
    return table, notes


def _group_similar_levels(levels: pd.Index, name: str) -> list[list[int]]:
    """Return each set of two or more near-identical `levels` of column `name`, as indices."""
    keys = [normalise_identifier(format_value(level)) for level in levels.tolist()]
    if name == "participant" and any(key.isdigit() for key in keys):
        # `p1` matches `1`, unless there is also an `s2`: several prefixes name groups.
        matches = [_SHORT_PREFIX.fullmatch(key) for key in keys]
        if len({match[1] for match in matches if match}) == 1:
            keys = [key[match.end(1) :] if match else key for key, match in zip(keys, matches, strict=True)]
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return [group for group in groups.values() if len(group) > 1]


def _count_pairs(table: Table, codes: np.ndarray) -> int:
    """Count the distinct combinations of participant and `codes`."""
    return len(pd.unique(table.participant_indices * (int(codes.max()) + 2) + codes))


def _replace_column(table: Table, name: str, replacements: dict[str, str]) -> Table:
    """Return `table` over a copy of its raw table with `replacements` applied to all rows of `name`."""
    cells = replace(table, raw_indices=np.arange(len(table.raw.frame)))[name]
    column = pd.Series(cells).map(lambda text: replacements.get(text, text), na_action="ignore").array
    frame = table.raw.frame.assign(**{table.source_columns[name]: column})
    return replace(table, raw=replace(table.raw, frame=frame))
