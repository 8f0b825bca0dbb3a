"""The ways in which a column, or a column for each option, can mark forced trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from learnfit.checking.structure.candidates import Candidate

# Enough for free trials, five imposed options and the empty cell.
_MAX_CODE_COUNT = 7
# A value rules out the other options if at least this many rows have it, all with the same response.
_MIN_CONSTANT_RESPONSE_COUNT = 10


@dataclass(frozen=True, eq=False)
class ForcedCoding:
    """One division of a candidate's values into free and forced."""

    is_forced: np.ndarray
    # Completes "where it is ...".
    description: str
    # The fields of `DataOptions`, besides `columns`, that select it. None if no option does.
    options: dict[str, Any] | None


def list_forced_codings(candidate: Candidate, name: str) -> Iterator[ForcedCoding]:
    """Yield each value, including the empty cell, against the rest. `name` is the layout's forced flag."""
    level_count, codes = len(candidate.levels), candidate.codes
    if level_count >= _MAX_CODE_COUNT or not candidate.is_change.any() or candidate.may_identify_participants:
        return
    # Empty cells that occur only on missed trials are not a value.
    has_empty = not codes.all() and not np.isnan(candidate.sample.series[0].responses[codes == 0]).all()
    used_codes = range(0 if has_empty else 1, level_count + 1)
    if len(used_codes) < 2:
        return
    for code in used_codes:
        has_code = codes == code
        level = candidate.get_level(code)
        # Most participants must have the value. A timestamp has other values for each participant.
        is_present = np.logical_or.reduceat(has_code, candidate.sample.offsets[:-1])
        if 2 * np.count_nonzero(is_present) <= len(is_present):
            continue
        if len(used_codes) > 2:
            yield ForcedCoding(has_code, _describe_level(level), None)
        if level_count == 1:
            yield _build_sparse_coding(candidate, name, is_empty_free=not code)
            continue
        is_forced = ~has_code & (codes > 0)
        if level_count == 2 and code:
            levels = [level, candidate.get_level(3 - code)]
            options = {} if levels == [0, 1] else {"levels": {name: levels}}
            yield ForcedCoding(is_forced, _describe_level(levels[1]), options)
        else:
            yield ForcedCoding(is_forced, f"not {_describe_level(level)}", {"levels": {name: [level]}})


def _build_sparse_coding(candidate: Candidate, name: str, is_empty_free: bool) -> ForcedCoding:
    """Return the coding of a column that has one value besides the empty cell."""
    level = candidate.get_level(1)
    empty_level = 0 if level != 0 else 1
    levels = [empty_level, level] if is_empty_free else [level, empty_level]
    options = {"empty": {name: empty_level}} | ({} if levels == [0, 1] else {"levels": {name: levels}})
    return ForcedCoding(candidate.codes == is_empty_free, repr(level) if is_empty_free else "empty", options)


def find_option_marks(candidates: Sequence[Candidate]) -> list[tuple[Candidate, ForcedCoding]]:
    """Return a column for each of two or more options, with the rows on which only that option is chosen.

    An example is `left_image` and `right_image`, each of which is empty where its side was not on offer.
    """
    marks: dict[int, tuple[Candidate, ForcedCoding]] = {}
    for candidate in candidates:
        if candidate.is_continuous:
            continue
        for code in range(3 if len(candidate.levels) <= 2 else 1):
            has_code = candidate.codes == code
            if np.count_nonzero(has_code) < _MIN_CONSTANT_RESPONSE_COUNT:
                continue
            chosen_options = np.flatnonzero(
                [(has_code & mask).any() for mask in candidate.sample.option_masks]
            )
            if len(chosen_options) == 1 and not candidate.is_derived:
                coding = ForcedCoding(has_code, _describe_level(candidate.get_level(code)), None)
                marks.setdefault(int(chosen_options[0]), (candidate, coding))
                break
    return list(marks.values()) if len(marks) > 1 else []


def _describe_level(level: float | str) -> str:
    return "empty" if level == "" else repr(level)
