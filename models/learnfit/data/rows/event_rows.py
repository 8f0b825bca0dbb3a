"""Detecting tables that have a row for each event of a trial, and deriving the rule that joins them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from learnfit.data.cells import Cells, flag_blank_cells
from learnfit.data.rows.event_kinds import Events, find_source_kinds, iterate_events, list_event_columns
from learnfit.data.rows.row_joining import group_rows, list_task_columns
from learnfit.data.table import Table
from learnfit_schemas.layout import Layout
from learnfit_schemas.row_joining import RowJoining

# For each of the task's columns, the kinds of event that hold it.
type _Sources = Mapping[str, list[int]]

_SAMPLE_ROW_COUNT = 3_000
# The rows in which a response is tested for a period. Those before them may be instructions.
_PERIOD_WINDOW = slice(12, 72)
# With two rows for each trial, about half of a column's cells are empty, or half the trial numbers repeat.
_MIN_SUSPECT_FRACTION = 0.25
# The fraction of successive rows on which two kinds of event alternate. Trial types that are shuffled in
# pairs reach 0.75.
_MIN_ALTERNATION = 0.87
_MIN_TRIAL_COUNT = 10
# The same limits where no row has both a response and an outcome, which is strong evidence by itself.
_MIN_COMPLEMENTARY_ALTERNATION = 0.55
_MIN_COMPLEMENTARY_TRIAL_COUNT = 3
# A kind of event that never occurs twice in a row is evidence if chance would give this many repetitions.
_MIN_EXPECTED_REPETITIONS = 8


@dataclass(frozen=True)
class EventStructure:
    """The evidence that a table has several rows for each trial."""

    event_column: str | None
    # The rule that joins them, or None if one row holds all of a trial's cells.
    rule: RowJoining | None


def detect_event_rows(table: Table, layout: Layout) -> EventStructure | None:
    """Return the structure of `table` if it seems to have several rows for each trial."""
    names = [name for name in list_task_columns(table, layout) if not layout.columns[name].optional]
    if len(names) < 2:
        return None
    is_suspect = _has_suspect_cells(table, names)
    candidates = list_event_columns(table, layout, by_name=not is_suspect)
    if not (is_suspect or candidates):
        return None
    pattern_names = names if is_suspect else []
    if len(table) > _SAMPLE_ROW_COUNT:
        sample = table.select_rows(np.arange(_SAMPLE_ROW_COUNT))
        if (structure := _find_structure(sample, layout, candidates, pattern_names)) is None:
            return None
        # Later rows may have other kinds of event, which the rule must cover.
        first_candidates = [structure.event_column] if structure.event_column else []
        return _find_structure(table, layout, first_candidates, pattern_names) or structure
    return _find_structure(table, layout, candidates, pattern_names)


def _find_structure(
    table: Table, layout: Layout, candidates: Sequence[str], pattern_names: Sequence[str]
) -> EventStructure | None:
    """Return the first structure whose rule is consistent with `table`, or else the first of any."""
    names = list_task_columns(table, layout)
    has_cells = np.logical_or.reduce([~flag_blank_cells(table[name]) for name in names])
    fallback = None
    for events in iterate_events(table, candidates, pattern_names):
        sources = find_source_kinds(table, layout, names, events)
        if sources is None:
            continue
        main_kinds, other_kinds = _find_cycle(table, layout, events, sources)
        if not has_cells[np.isin(events.kinds, other_kinds)].any():
            if other_kinds and events.name is not None:
                return EventStructure(events.name, None)
            continue
        sources[_get_main_name(layout, sources)] = main_kinds
        for rule_sources in (sources, _narrow_sources(layout, sources, main_kinds)):
            for rule in _iterate_rules(table, layout, events, rule_sources):
                structure = EventStructure(events.name, rule)
                if _is_consistent(table, layout, rule):
                    return structure
                fallback = fallback or structure
    return fallback


def _get_comparable_values(cells: Cells) -> np.ndarray:
    return cells if isinstance(cells, np.ndarray) else np.where(cells.codes < 0, np.nan, cells.codes)


def _has_repeated_trial_numbers(table: Table) -> bool:
    if "trial" not in table:
        return False
    numbers = _get_comparable_values(table["trial"][:_SAMPLE_ROW_COUNT])
    return bool(np.count_nonzero(numbers[1:] == numbers[:-1]) > _MIN_SUSPECT_FRACTION * len(numbers))


def _has_suspect_cells(table: Table, names: Sequence[str]) -> bool:
    """Return whether two columns share a source, trial numbers repeat, or a column's cells have a period."""
    if len({table.source_columns[name] for name in names}) < len(names) or _has_repeated_trial_numbers(table):
        return True
    for name in names:
        is_blank = flag_blank_cells(table[name][:_SAMPLE_ROW_COUNT])
        if np.count_nonzero(is_blank) > _MIN_SUSPECT_FRACTION * len(is_blank):
            for mask in (is_blank, ~is_blank):
                if np.count_nonzero(mask[1:] & mask[:-1]) < 0.5 * mask.sum() * mask.mean():
                    return True
        window = _get_comparable_values(table[name][_PERIOD_WINDOW])
        if len(window) == _PERIOD_WINDOW.stop - _PERIOD_WINDOW.start:
            for period in (2, 3, 4, 5):
                phases = window.reshape(-1, period)
                change_counts = ((phases[1:] < phases[:-1]) | (phases[1:] > phases[:-1])).sum(axis=0)
                if change_counts.min() == 0 and change_counts.max() > _MIN_SUSPECT_FRACTION * len(phases) + 2:
                    return True
    return False


def _get_main_name(layout: Layout, sources: _Sources) -> str:
    """Return the first response, or else the required column that the fewest kinds of event hold."""
    names = [name for name in sources if not layout.columns[name].optional]
    responses = [name for name in names if layout.columns[name].missing == "skip"]
    return responses[0] if responses else min(names, key=lambda name: len(sources[name]))


def _find_cycle(
    table: Table, layout: Layout, events: Events, sources: _Sources
) -> tuple[list[int], list[int]]:
    """Return the kinds of event that hold the main response, and the other kinds that cycle with them."""
    main_name = _get_main_name(layout, sources)
    outcome_names = [
        name for name in sources if layout.columns[name].missing == "allow" and name != main_name
    ]
    outcome_kinds = next((sources[name] for name in outcome_names if not layout.columns[name].optional), [])
    main_kinds = sources[main_name]
    # Any key may dismiss the feedback, so that the response also varies there. Trials with and without
    # feedback look the same, unless they alternate.
    requires_alternation = bool(outcome_kinds) and set(main_kinds) > set(outcome_kinds)
    if requires_alternation:
        main_kinds = [kind for kind in main_kinds if kind not in outcome_kinds]
    is_main = np.isin(events.kinds, main_kinds)
    has_response = ~flag_blank_cells(table[main_name])

    other_kinds = []
    single_kinds = [[kind] for kind in range(len(events.conditions)) if kind not in main_kinds]
    for kinds in ([kind for kind in outcome_kinds if kind not in main_kinds], *single_kinds):
        is_other = np.isin(events.kinds, kinds)
        is_skippable = layout.columns[main_name].missing == "skip"
        if not is_skippable and has_response[is_other].any():
            # Unlike a choice, an input such as a payoff may be constant on every second trial.
            continue
        is_complementary = kinds == outcome_kinds and not has_response[is_other].any()
        if kinds and _is_cyclic(
            is_main[is_main | is_other],
            is_complementary=is_complementary and is_skippable,
            requires_alternation=requires_alternation or (events.name is None and kinds != outcome_kinds),
        ):
            other_kinds += kinds
    if _has_independent_outcomes(table, outcome_names, sources, is_main, events.kinds, other_kinds):
        return main_kinds, []
    return main_kinds, other_kinds


def _is_cyclic(is_main: np.ndarray, *, is_complementary: bool, requires_alternation: bool) -> bool:
    """Return whether a sequence of main rows (true) and other rows (false) is ordered as events are."""
    main_count = int(is_main.sum())
    other_count = len(is_main) - main_count
    change_count = np.count_nonzero(is_main[1:] != is_main[:-1])
    min_count, min_alternation = (
        (_MIN_COMPLEMENTARY_TRIAL_COUNT, _MIN_COMPLEMENTARY_ALTERNATION)
        if is_complementary
        else (_MIN_TRIAL_COUNT, _MIN_ALTERNATION)
    )
    if min(main_count, other_count) < min_count:
        return False
    if change_count >= min_alternation * (len(is_main) - 1):
        return True
    # An event may occur several times in each trial, or only in some. The rarer kind then never repeats.
    rarer_count = min(main_count, other_count)
    has_evidence = rarer_count**2 / len(is_main) >= _MIN_EXPECTED_REPETITIONS
    return not requires_alternation and has_evidence and bool(change_count >= 1.96 * rarer_count - 2)


def _has_independent_outcomes(
    table: Table,
    names: Sequence[str],
    sources: _Sources,
    is_main: np.ndarray,
    kinds: np.ndarray,
    other_kinds: Sequence[int],
) -> bool:
    """Return whether main rows and their neighbours each have an outcome of their own, as trials do."""
    for name in names:
        is_source = np.isin(kinds, sources[name]) & ~flag_blank_cells(table[name])
        is_included = is_source & (is_main | np.isin(kinds, other_kinds))
        codes, is_main_row = table.factorise_column(name)[0][is_included], is_main[is_included]
        is_different = codes[1:] != codes[:-1]
        neighbour_masks = (is_main_row[:-1] & ~is_main_row[1:], ~is_main_row[:-1] & is_main_row[1:])
        if all(mask.any() and is_different[mask].mean() > 0.05 for mask in neighbour_masks):
            return True
    return False


def _narrow_sources(layout: Layout, sources: _Sources, main_kinds: list[int]) -> _Sources:
    """Keep an outcome's last kind of event, and another column's main kinds or else its first.

    jsPsych, for example, fills `stimulus` on every screen.
    """
    narrowed = {}
    for name, kinds in sources.items():
        if layout.columns[name].missing == "allow" and kinds != main_kinds:
            narrowed[name] = [kind for kind in kinds if kind not in main_kinds][-1:] or kinds
        else:
            narrowed[name] = [kind for kind in kinds if kind in main_kinds] or kinds[:1]
    return narrowed


def _iterate_rules(table: Table, layout: Layout, events: Events, sources: _Sources) -> Iterator[RowJoining]:
    """Yield the rules that could join the rows, simplest first."""
    row_counts = np.bincount(events.kinds)
    main_name = _get_main_name(layout, sources)
    main_kinds = sources[main_name]
    trial_count = row_counts[main_kinds].sum()
    # A column that most kinds of event repeat needs no condition.
    take = {
        name: events.format_condition(kinds)
        for name, kinds in sources.items()
        if name == main_name or row_counts[kinds].sum() < 0.9 * len(table)
    }
    if _has_repeated_trial_numbers(table):
        yield RowJoining(by=[table.source_columns["trial"]], take=take)

    last_name = [name for name in sources if not layout.columns[name].optional][-1]
    end_kinds = [kind for kind in sources[last_name] if kind not in main_kinds]
    has_response = layout.columns[main_name].missing == "skip"
    # An event such as a cue may precede the response. Kinds are numbered by first appearance.
    is_once_per_trial = (row_counts >= 0.9 * trial_count) & (row_counts <= 1.5 * trial_count)
    for name, kinds in sources.items():
        if layout.columns[name].kind == "label" and len(kinds) == 1:
            # No-go trials may have a cue but no response row.
            is_once_per_trial[kinds] = row_counts[kinds] >= 0.9 * trial_count
    starts = [
        [kind]
        for kind in range(main_kinds[0])
        if is_once_per_trial[kind] and not (has_response and kind in end_kinds)
    ]
    for start_kinds in (*starts, main_kinds):
        start = events.format_condition(start_kinds)
        yield RowJoining(start=start, take=take)
        if end_kinds and has_response:
            yield RowJoining(start=start, end=events.format_condition(end_kinds), take=take)


def _is_consistent(table: Table, layout: Layout, rule: RowJoining) -> bool:
    """Return whether `rule` gives no trial two values of a column, and leaves out no response."""
    groups = group_rows(table, layout, rule)
    for name in list_task_columns(table, layout):
        is_selected = ~flag_blank_cells(table[name]) & groups.is_taken.get(name, True)
        is_lost = name in groups.is_taken and is_selected[groups.rows].sum() < is_selected.sum()
        if is_lost or len(groups.find_conflicts(is_selected, table.factorise_column(name)[0])):
            return False
    return True
