"""Parsing the participant, session, run and block from a file's relative path."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from learnfit.data.timestamps import split_timestamp

# The chronological rank of each word that names a session.
SESSION_WORD_RANKS = {
    **dict.fromkeys(("baseline", "pre", "pretest", "before"), 1),
    **dict.fromkeys(("mid", "during"), 2),
    **dict.fromkeys(("post", "posttest", "after"), 3),
    **dict.fromkeys(("followup", "retest"), 4),
}


def _compile_token(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` so that it does not match inside a word. It may follow a digit, as in `s3run2`."""
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z0-9])", re.IGNORECASE)


_PARTICIPANT_ENTITY = re.compile(r"(?:^|[/_])(?:sub|subj|subject|participant)-([^/_ ]+)", re.IGNORECASE)
_SESSION_WORD = _compile_token(f"({'|'.join(SESSION_WORD_RANKS)})")
# Innermost first, so that `day1run2` loses `run2` before `day1` is matched.
_PERIOD_PATTERNS = (
    ("block", _compile_token(r"(?:block|blk)[-_ ]?(\d+)")),
    ("run", _compile_token(r"(?:run|part)[-_ ]?(\d+)")),
    ("session", _compile_token(r"(?:session|sess|ses|day|visit|week)[-_ ]?(\d+)")),
    ("session", _compile_token(r"(?:session|ses)-([a-z0-9]+)")),
    ("session", _SESSION_WORD),
)
# What a file manager or an experimenter appends to the name of a copy or a restart.
_COPY_SUFFIX = re.compile(
    r"^copy of |(?: ?\(\d+\)|[-_ ]+(?:copy|restart(?:ed)?|redo|retry|abort(?:ed)?|backup)[-_ ]?\d*)+$",
    re.IGNORECASE,
)
_PART_SEPARATOR = re.compile(r"[/_ .,-]+")
# The letter in `p02b` is a part of its own.
_LETTER_SUFFIX = re.compile(r"(?<![a-z0-9])([a-z]*\d+)([a-z])$", re.IGNORECASE)
_PARTICIPANT_LIKE = re.compile(r"(?:p|pp|ppt|s|sub|subj|subject|participant|vp|id)[-_ ]?\d+", re.IGNORECASE)


@dataclass(frozen=True)
class FileName:
    """The fields of a file's relative path without its extension."""

    stem: str
    # The value of a `sub-` entity, or "".
    entity: str
    # The label of each of "session", "run" and "block" that the path names.
    periods: dict[str, str]
    timestamp: str
    # The words that remain without the periods, the timestamp and any suffix that marks a copy.
    parts: tuple[str, ...]

    def get_part(self, index: int) -> str:
        return self.parts[index] if index < len(self.parts) else ""


def parse_file_name(stem: str) -> FileName:
    remainder, timestamp = split_timestamp(stem)
    remainder = _COPY_SUFFIX.sub("", remainder.strip("_- "))
    periods: dict[str, str] = {}
    for name, pattern in _PERIOD_PATTERNS:
        if name not in periods and (labels := pattern.findall(remainder)):
            periods[name] = labels[-1].lstrip("0") or "0"
            remainder = pattern.sub("", remainder)
    entities = _PARTICIPANT_ENTITY.findall(remainder)
    parts = tuple(part for part in _PART_SEPARATOR.split(_LETTER_SUFFIX.sub(r"\1_\2", remainder)) if part)
    return FileName(stem, entities[-1].strip("-") if entities else "", periods, timestamp, parts)


def rank_session_word(text: str) -> int:
    """Return the rank in `SESSION_WORD_RANKS` of the last such word in `text`, or 0."""
    words = _SESSION_WORD.findall(text)
    return SESSION_WORD_RANKS.get(words[-1].lower(), 0) if words else 0


def is_participant_like(text: str) -> bool:
    """Return whether `text` has the form of `p01` or `sub-3`."""
    return _PARTICIPANT_LIKE.fullmatch(text) is not None


def find_varying_parts(names: Sequence[FileName]) -> dict[int, list[str]]:
    """Return each file's value of every part that differs between files, keyed by the part's index."""
    parts = {
        index: [name.get_part(index) for name in names]
        for index in range(max(len(name.parts) for name in names))
    }
    return {index: values for index, values in parts.items() if len(set(values)) > 1}
