"""Classifying rows by their kind of *event*, such as a choice screen or a feedback screen.

An *event column* names each row's kind of event. Its values cycle, and predict which cells are filled.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from learnfit.data.cells import convert_to_json_value, flag_blank_cells
from learnfit.data.names import KEY_COLUMN_ALIASES
from learnfit.data.table import Table
from learnfit_schemas.layout import Layout

_EVENT_COLUMN_NAME = re.compile(r"screen|event|zone|routine|sender|(trial|test).?(type|part)|^task$", re.I)
_MAX_EVENT_KINDS = 30
# An event column changes on at least this fraction of the rows.
_MIN_CHANGE_FRACTION = 0.25
_MIN_EXPECTED_CHANGES = 15


@dataclass(frozen=True, eq=False)
class Events:
    """The kind of event on each row of a sample."""

    # The event column, or None if the kinds are the patterns of filled cells.
    name: str | None
    # Each row's kind, numbered from 0 by first appearance.
    kinds: np.ndarray
    # For each kind, the filter that selects its rows.
    conditions: Sequence[str]

    def format_condition(self, kinds: Sequence[int]) -> str:
        return " or ".join(self.conditions[kind] for kind in kinds)


def list_event_columns(table: Table, layout: Layout, *, by_name: bool) -> list[str]:
    """Return the columns that could be event columns: with `by_name`, only those with a usual name."""
    names = [
        name for name in table.source_columns if name not in layout.columns and name not in KEY_COLUMN_ALIASES
    ]
    usual_names = [name for name in names if _EVENT_COLUMN_NAME.search(name)]
    return usual_names if by_name else list(dict.fromkeys([*usual_names, *names]))


def iterate_events(sample: Table, candidates: Sequence[str], names: Sequence[str]) -> Iterator[Events]:
    """Yield the `candidates` that have few values, text first, and then the pattern of cells in `names`."""
    frame = sample.raw.frame
    for name in sorted(candidates, key=lambda name: frame[sample.source_columns[name]].dtype.kind != "O"):
        first_cells = frame[sample.source_columns[name]].array[sample.raw_indices[: 2 * _MAX_EVENT_KINDS]]
        if len(first_cells.unique()) > _MAX_EVENT_KINDS:
            continue
        kinds, values = pd.factorize(sample[name], use_na_sentinel=False)
        if 1 < len(values) <= _MAX_EVENT_KINDS and (np.diff(kinds) != 0).mean() > _MIN_CHANGE_FRACTION:
            reference = sample.format_reference(name)
            literals = ["" if pd.isna(value) else convert_to_json_value(value) for value in values]
            yield Events(name, kinds, [f"{reference} == {literal!r}" for literal in literals])
    if names:
        is_blank = np.column_stack([flag_blank_cells(sample[name]) for name in names])
        kinds, _ = pd.factorize(is_blank @ 2 ** np.arange(len(names)))
        patterns = is_blank[np.unique(kinds, return_index=True)[1]]
        if len(patterns) <= _MAX_EVENT_KINDS:
            tests = [_format_blank_test(sample, name) for name in names]
            conditions = [
                " and ".join(test if blank else f"not {test}" for test, blank in zip(tests, row, strict=True))
                for row in patterns
            ]
            yield Events(None, kinds, conditions)


def _format_blank_test(sample: Table, name: str) -> str:
    cells = sample[name]
    markers = [value for value in pd.unique(cells[flag_blank_cells(cells)]) if isinstance(value, str)]
    reference = sample.format_reference(name)
    return f"{reference} in {['', *markers]!r}" if markers else f"missing({reference})"


def find_source_kinds(
    sample: Table, layout: Layout, names: Sequence[str], events: Events
) -> dict[str, list[int]] | None:
    """Return the kinds of event that hold each column, or None if a required column has none.

    Those are the kinds on which it is often filled and, if there are any such, on which it varies: a
    "continue" button always gives the same response.
    """
    row_counts = np.bincount(events.kinds)
    sources: dict[str, list[int]] = {}
    for name in names:
        codes, levels = sample.factorise_column(name)
        is_filled = ~flag_blank_cells(sample[name])
        filled_counts = np.bincount(events.kinds[is_filled], minlength=len(row_counts))
        if not is_filled.any():
            if not layout.columns[name].optional:
                return None
            continue
        pairs = np.unique(events.kinds[is_filled] * len(levels) + codes[is_filled])
        value_counts = np.bincount(pairs // len(levels), minlength=len(row_counts))
        # An empty cell may be a value, as in a go/no-go response.
        value_counts += (value_counts == 1) & (filled_counts < 0.85 * row_counts)
        is_source = filled_counts >= 0.15 * filled_counts.max()
        if (is_source & (value_counts > 1)).any():
            is_source &= value_counts > 1
        sources[name] = np.flatnonzero(is_source).tolist()
        if layout.columns[name].missing == "skip":
            sources[name] = _remove_copying_kinds(sources[name], events.kinds, codes)

    for source in {sample.source_columns[name] for name in sources}:
        sharing_names = [name for name in sources if sample.source_columns[name] == source]
        if len(sharing_names) > 1:
            # Columns that share a source are assigned its events in order.
            kinds = sources[sharing_names[0]]
            if len(kinds) < len(sharing_names):
                return None
            sources |= {name: [kind] for name, kind in zip(sharing_names, kinds, strict=False)}
    return sources


def _remove_copying_kinds(source_kinds: list[int], kinds: np.ndarray, codes: np.ndarray) -> list[int]:
    """Return `source_kinds` without those whose rows always repeat the response of the row before."""
    if len(source_kinds) < 2:
        return source_kinds
    is_source = np.isin(kinds, source_kinds) & (codes >= 0)
    kinds, is_change = kinds[is_source][1:], np.diff(codes[is_source]) != 0
    row_counts = np.bincount(kinds, minlength=max(source_kinds) + 1)
    change_counts = np.bincount(kinds, is_change, minlength=len(row_counts))
    # At the highest rate of changes, a kind would have had this many.
    expected_counts = row_counts * (change_counts / np.maximum(row_counts, 1)).max()
    return [
        kind for kind in source_kinds if change_counts[kind] or expected_counts[kind] < _MIN_EXPECTED_CHANGES
    ]
