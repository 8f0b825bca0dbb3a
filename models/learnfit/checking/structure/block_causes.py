"""Causes, other than a new block, of learning that restarts where a column changes."""

import numpy as np

from learnfit.checking.structure.candidates import Candidate
from learnfit.checking.structure.evidence import count_sets
from learnfit_schemas.suggestions import Answer

# A practice phase is at most this fraction of the length of nearly all later blocks.
_MAX_PRACTICE_FRACTION = 0.5
# The maximum number of groups that may each number their participants from 1.
_MAX_GROUP_COUNT = 4


def list_other_answers(candidate: Candidate) -> list[Answer]:
    """Return the answers that read a block label as a practice phase or as the participant."""
    answers = []
    if candidate.may_identify_participants:
        answers.append(Answer("it identifies participants", {"columns": {"participant": candidate.source}}))
    elif (level := _find_practice_level(candidate)) is not None:
        table = candidate.sample.source_table
        reference = table.format_reference(candidate.name)
        condition = f"not missing({reference})" if level == "" else f"{reference} != {level!r}"
        answers.append(Answer("the short first block is practice", {"where": table.extend_filter(condition)}))
    return answers


def may_separate_participants(candidate: Candidate) -> bool:
    """Return whether the column may be a group that reuses identifiers. Trial numbers would reveal that."""
    sample = candidate.sample
    if "trial" in sample.source_table or not candidate.is_blocked or len(candidate.levels) > _MAX_GROUP_COUNT:
        return False
    block_count = np.count_nonzero(candidate.is_change | sample.is_reset)
    return bool(count_sets(sample.series[0].segments, candidate.codes) == block_count)


def _find_practice_level(candidate: Candidate) -> float | str | None:
    """Return the value that occurs only in a short first block of participants, or None."""
    if not candidate.is_blocked:
        return None
    first_rows = candidate.sample.offsets[:-1]
    starts = np.flatnonzero(candidate.is_change | candidate.sample.is_reset)
    lengths = np.diff(starts, append=len(candidate.codes))
    code = int(np.bincount(candidate.codes[first_rows]).argmax())
    has_code = candidate.codes[starts] == code
    if has_code.all() or not np.isin(starts[has_code], first_rows).all():
        return None
    is_short = lengths[has_code].mean() <= _MAX_PRACTICE_FRACTION * np.quantile(lengths[~has_code], 0.1)
    return candidate.get_level(code) if is_short else None
