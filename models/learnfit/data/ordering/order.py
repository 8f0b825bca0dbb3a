"""Sorting rows chronologically, and finding the rows at which a model's state is reset."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from learnfit.data.cells import convert_to_numbers, format_value
from learnfit.data.identity.duplicates import check_identical_participants, create_duplicate_error
from learnfit.data.identity.file_name_fields import rank_session_word
from learnfit.data.identity.repeated_sequences import check_repeated_sequences
from learnfit.data.names import FILE_NAME_COLUMN, NESTED_PERIODS, PERIOD_COLUMNS, list_other_columns
from learnfit.data.notes import ReadingNotes
from learnfit.data.ordering.aborted_runs import check_aborted_runs, drop_aborted_runs
from learnfit.data.ordering.clocks import MIN_REGULARITY, check_clocks, measure_regularity, read_clock
from learnfit.data.ordering.file_order import check_restarts, find_shared_files, rank_files
from learnfit.data.ordering.reset_counters import flag_counter_restarts
from learnfit.data.ordering.stated_resets import check_reset_frequency, find_marked_resets
from learnfit.data.ordering.unsorted_counters import check_unsorted_counters
from learnfit.data.table import Table, suggest_row_filter
from learnfit.data.values.coding import apply_coding
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error, format_data_options

_MAX_PERIOD_START_SHARE = 0.35
_MAX_SUGGESTED_LEVELS = 50
_DATE_OR_INTEGER = re.compile(r"\d{4}-\d\d-\d\d.*|\d+")


def flag_changes(values: np.ndarray) -> np.ndarray:
    """Return a mask that is true on the first row and on each row that differs from the previous one."""
    return np.append(True, values[1:] != values[:-1])


# A column that no model reads may hold infinite or huge numbers. The NaN that they cause passes no test.
@np.errstate(invalid="ignore", over="ignore")
def sort_rows(
    table: Table, layout: Layout, options: DataOptions, reset_columns: Sequence[str]
) -> tuple[Table, ReadingNotes]:
    """Sort `table` by participant, session, block and trial, or by `options.order_by`.

    Without a trial column, each participant's rows keep the file's order. Raises `InputError` for duplicate
    trials, and for an order that an onset, a timestamp or a counter contradicts.
    """
    periods = _find_period_columns(table)
    notes = ReadingNotes()
    if options.keep_last_run:
        table, notes = drop_aborted_runs(table, options.keep_last_run, periods)
    participant_codes, _ = _factorise_key_column(table, "participant")
    other_columns = [name for name in list_other_columns(table.source_columns, layout) if name not in periods]
    file_indices = find_shared_files(table)
    if file_indices is not None and options.participant_files is None:
        check_restarts(table, file_indices, periods, other_columns, options)

    # Files, sessions and blocks become sort keys only if the trial numbers repeat without them. Trial numbers
    # that continue across blocks are more reliable, because blocks may be numbered by their stimuli.
    trial_keys = []
    if "trial" in table:
        _factorise_key_column(table, "trial")
        trial_keys.append(table.get_numbers("trial", "Exclude such rows with data.where."))
    keys = {"participant": participant_codes}
    order, is_duplicate = _sort_and_flag_duplicates([participant_codes, *trial_keys])
    file_ranks = None
    if file_indices is not None and is_duplicate.any():
        file_ranks, file_notes = rank_files(
            table, file_indices, periods, other_columns, reset_columns, options
        )
        notes |= file_notes
    for name in [*(periods if trial_keys else ()), "file"]:
        if not is_duplicate.any():
            break
        if name != "file":
            keys[name], period_notes = _rank_periods(
                table, name, list(keys.values()), options, name in reset_columns, file_ranks
            )
            notes |= period_notes
        elif file_ranks is not None:
            keys[name] = file_ranks
        else:
            break
        order, is_duplicate = _sort_and_flag_duplicates([*keys.values(), *trial_keys])
    key_names = [*keys, "trial"] if trial_keys else ["participant", "file order"]

    if options.order_by not in (None, "trial"):
        order, key_names = _sort_by_clock(table, str(options.order_by), order, file_ranks, options)
    elif trial_keys and is_duplicate.any():
        counter_order = _sort_restarting_counter(list(keys.values()), trial_keys[0])
        if counter_order is None or "trial" not in reset_columns:
            raise create_duplicate_error(
                table.select_rows(order),
                is_duplicate,
                other_columns,
                options,
                is_counter=counter_order is not None,
            )
        order, key_names = counter_order, [*keys, "file order"]
    table = table.select_rows(order)
    has_stated_files = options.participant_files or options.columns.get("session") == FILE_NAME_COLUMN
    if not trial_keys and "trial" not in options.columns and not has_stated_files:
        check_repeated_sequences(table, layout, other_columns)
    if (
        options.order_by is None
        and "trial" not in options.columns
        and (other_columns or file_ranks is not None)
    ):
        scopes = _list_scopes(
            table, periods, reset_columns, None if file_indices is None else file_indices[order]
        )
        check_clocks(table, [*other_columns, *[FILE_NAME_COLUMN] * (file_indices is not None)], scopes)
        if not trial_keys:
            check_aborted_runs(table, other_columns, scopes[-1])
            check_unsorted_counters(table, other_columns, scopes)
    check_reset_frequency(table, layout, options)
    notes |= check_identical_participants(table, layout, other_columns, options)
    return table, notes | ReadingNotes(entries={"order": key_names})


def find_resets(
    table: Table, is_participant_start: np.ndarray, reset_columns: Sequence[str], options: DataOptions
) -> tuple[np.ndarray, ReadingNotes]:
    """Return a mask of the rows that start a participant, or at which one of `reset_columns` changes.

    A reset column that flags one trial of each block gives one reset for each flag, and a counter gives one
    for each restart. Unless the spec states `options.reset`, a new session, block or file that is not a
    reset raises `InputError`.
    """
    marked_resets = {
        name: marked
        for name in reset_columns
        if name in (options.reset or ()) and (marked := find_marked_resets(table, name))
    }
    period_starts = {
        name: marked_resets[name][0] if name in marked_resets else _flag_key_changes(table, name)
        for name in _find_period_columns(table)
    }
    reset = is_participant_start.copy()
    notes = ReadingNotes()
    for name in reset_columns:
        if name in PERIOD_COLUMNS and name not in period_starts:
            continue
        if name in marked_resets:
            reset |= marked_resets[name][0]
            notes |= marked_resets[name][1]
        elif name in period_starts:
            # A new session starts a new block, even if the block number is unchanged.
            for outer_name in NESTED_PERIODS[: NESTED_PERIODS.index(name) + 1]:
                reset |= period_starts.get(outer_name, False)
        else:
            reset |= _flag_key_changes(table, name)
    if options.reset is not None:
        return reset, notes
    undecided = [name for name, is_start in period_starts.items() if (is_start & ~reset).any()]
    labels = {name: "run" if table.source_columns[name] == "(run)" else name for name in undecided}
    if (file_indices := find_shared_files(table)) is not None:
        is_file_start = flag_changes(file_indices) & ~np.logical_or.reduce([reset, *period_starts.values()])
        # Files whose trials interleave hold conditions, not consecutive periods.
        if 0 < is_file_start.mean() <= _MAX_PERIOD_START_SHARE:
            undecided.append(FILE_NAME_COLUMN)
            labels[FILE_NAME_COLUMN], period_starts[FILE_NAME_COLUMN] = "file", is_file_start
    if not undecided:
        return reset, notes
    row_index = int((period_starts[undecided[0]] & ~reset).argmax())
    raise create_ambiguity_error(
        f"{table.describe_row(row_index)} starts another {labels[undecided[0]]}.",
        *(
            Answer(f"learning restarts in each {label}, as with new stimuli", {"reset": [name]})
            for name, label in labels.items()
        ),
        Answer("it continues, as after a rest", {"reset": []}),
        path="reset",
    )


def _sort_restarting_counter(keys: list[np.ndarray], trial_numbers: np.ndarray) -> np.ndarray | None:
    """Return the stable order by `keys`, or None unless `trial_numbers` count the rows in that order."""
    order, continues_group = _sort_and_flag_duplicates(keys)
    numbers = trial_numbers[order]
    has_repeats = (continues_group & ~flag_changes(numbers)).any()
    return None if has_repeats or flag_counter_restarts(numbers, ~continues_group) is None else order


def _list_scopes(
    table: Table, periods: Sequence[str], reset_columns: Sequence[str], file_indices: np.ndarray | None
) -> list[np.ndarray]:
    """Return masks of the rows that start a participant or a reset period, then each inner period or file."""
    scopes = [flag_changes(table.participant_indices)]
    for name in periods:
        scopes.append(scopes[-1] | flag_changes(table.factorise_column(name)[0]))
        # A period that changes on most rows is misordered, so its resets do not excuse the order.
        if name in reset_columns and scopes[-1].mean() <= _MAX_PERIOD_START_SHARE:
            scopes = scopes[-1:]
    if file_indices is not None:
        scopes.append(scopes[-1] | flag_changes(file_indices))
    return scopes


def _sort_by_clock(
    table: Table, name: str, default_order: np.ndarray, file_ranks: np.ndarray | None, options: DataOptions
) -> tuple[np.ndarray, list[str]]:
    """Return the order by clock column `name`, and the names of its keys. Ties keep `default_order`.

    A session, block or file is an outer key if the clock starts again in each.
    """
    clock = read_clock(table, name)
    if clock is None:
        raise InputError(f"{name!r} holds neither numbers nor dates with an unambiguous order.", "order_by")
    if name in table:
        table.raise_on_invalid_rows(
            np.isnan(clock.values),
            name,
            f", so the row's position among the trials is unknown. {suggest_row_filter(name, table)}",
        )
    groupings = {period: table.factorise_column(period)[0] for period in _find_period_columns(table)}
    if file_ranks is not None:
        groupings["file"] = file_ranks
    keys = {"participant": table.participant_indices}

    def sort_within_keys() -> tuple[np.ndarray, np.ndarray]:
        """Return the order, and a mask of the steps in it that stay within a group of `keys`."""
        order = default_order[
            np.lexsort([key[default_order] for key in (clock.values, *reversed(keys.values()))])
        ]
        return order, np.all([np.diff(key[order]) == 0 for key in keys.values()], axis=0)

    order, is_within = sort_within_keys()
    for period, codes in groupings.items():
        if clock.is_absolute or measure_regularity(np.diff(clock.values[order])[is_within]) >= MIN_REGULARITY:
            break
        groups = np.cumsum(np.append(0, ~is_within))
        period_count = len(pd.unique(groups * (codes.max() + 2) + codes[order]))
        if np.count_nonzero(~is_within | (np.diff(codes[order]) != 0)) + 1 > period_count:
            is_reset = period in (options.reset or ())
            outer_keys = list(keys.values())
            keys[period] = (
                codes
                if period == "file"
                else _rank_periods(table, period, outer_keys, options, is_reset, file_ranks)[0]
            )
            order, is_within = sort_within_keys()
    if not clock.is_absolute:
        table.select_rows(order).raise_on_invalid_rows(
            np.append(False, is_within & (np.diff(clock.values[order]) == 0)),
            name,
            ", as in another of this participant's rows, so it cannot order them. If it starts again in each "
            "run, name the column of runs as session or block in data.columns.",
        )
    return order, [*keys, name]


def _factorise_key_column(table: Table, name: str) -> tuple[np.ndarray, pd.Index]:
    """Factorise column `name`, raising `InputError` if it has an empty cell."""
    codes, levels = table.factorise_column(name)
    table.raise_on_invalid_rows(
        codes < 0,
        name,
        f", so the row's position among the trials is unknown. {suggest_row_filter(name, table)}",
    )
    return codes, levels


def _flag_key_changes(table: Table, name: str) -> np.ndarray:
    codes, _ = _factorise_key_column(table, name)
    return flag_changes(codes)


def _find_period_columns(table: Table) -> list[str]:
    return [
        name
        for name in NESTED_PERIODS
        if name in table and name in table.identifier_columns and not pd.isna(table[name]).all()
    ]


def _sort_and_flag_duplicates(keys: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable order by `keys`, most significant first, and a mask over the sorted rows.

    The mask is true where all keys equal those of the previous row.
    """
    # Most files are already sorted, and checking that is much faster than sorting.
    is_ascending = np.ones(len(keys[0]) - 1, bool)
    for key in reversed(keys):
        is_ascending = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & is_ascending)
    order = np.arange(len(keys[0])) if is_ascending.all() else np.lexsort(keys[::-1])
    return order, ~np.logical_or.reduce([flag_changes(key[order]) for key in keys])


def _rank_periods(
    table: Table,
    name: str,
    outer_keys: list[np.ndarray],
    options: DataOptions,
    is_reset: bool,
    file_ranks: np.ndarray | None,
) -> tuple[np.ndarray, ReadingNotes]:
    """Return a sort key that orders the sessions or blocks in column `name` within each of `outer_keys`."""
    codes, levels = _factorise_key_column(table, name)
    if name in options.levels:
        return apply_coding(table, name, options.levels[name]), ReadingNotes()
    numbers, is_invalid = convert_to_numbers(table[name])
    if not is_invalid.any() and len(pd.unique(numbers)) == len(levels):
        return numbers, ReadingNotes()
    if _has_sortable_names(levels):
        return codes, ReadingNotes()

    # If each period's rows are contiguous, the file gives the order.
    order, continues_group = _sort_and_flag_duplicates(outer_keys)
    group_numbers = np.cumsum(~continues_group)
    if file_ranks is not None:
        order = order[np.lexsort([file_ranks[order], group_numbers])]
    appearance_ranks, _ = pd.factorize(group_numbers * len(levels) + codes[order])
    if (np.diff(appearance_ranks) >= 0).all():
        return appearance_ranks[np.argsort(order)], ReadingNotes.from_column(name, order="as in the file")
    # The order of periods does not affect a model whose state is reset between them.
    if is_reset:
        return codes, ReadingNotes()
    message = (
        f"Neither the names in {name!r} nor the order of the rows tell which {name} came first. "
        f"List them in order under data.levels.{name}"
    )
    if len(levels) <= _MAX_SUGGESTED_LEVELS:
        labels = sorted((format_value(level) for level in levels), key=rank_session_word)
        message += f", as in {format_data_options(levels={name: labels})}"
    raise InputError(f"{message}.")


def _has_sortable_names(levels: pd.Index) -> bool:
    """Return whether `levels` differ only in one integer or ISO date, as run2 and run10 do."""
    affixes = [_DATE_OR_INTEGER.split(level) for level in levels]
    return all(len(level_affixes) == 2 and level_affixes == affixes[0] for level_affixes in affixes)
