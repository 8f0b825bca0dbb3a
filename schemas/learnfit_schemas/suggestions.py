"""The settings that error messages suggest, in a syntax that every interface accepts as typed.

A suggestion is a dotted path and a JSON value in backticks, as in `data.reset: ["block"]`. That is a valid
line of a YAML spec, and `expand_dotted_keys` moves it into place.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError

_SETTING_PATTERN = r"`([a-z_]+(?:\.[a-z_]+)+): ([^`]+)`"
_SUGGESTION_PATTERN = rf"{_SETTING_PATTERN}(?: and {_SETTING_PATTERN})*"
_DATA_OPTION_PATTERN = rf"\bdata\.(?=(?:{'|'.join(DataOptions.model_fields)})\b)"


@dataclass(frozen=True)
class Answer:
    """One reading of ambiguous data."""

    # Completes "If ...,", as in "learning restarts there".
    condition: str
    # The fields of `DataOptions` that select this reading.
    options: Mapping[str, Any]


def format_data_options(**options: Any) -> str:
    """Format fields of `DataOptions` as a suggestion: `data.reset: ["block"]`."""
    return " and ".join(f"`data.{name}: {_format_json(value)}`" for name, value in options.items())


def create_ambiguity_error(observation: str, *answers: Answer, path: str = "") -> InputError:
    """Return the error for data with several readings: `observation`, then a sentence for each answer."""
    sentences = [f"If {answer.condition}, set {format_data_options(**answer.options)}." for answer in answers]
    return InputError(" ".join([observation, *sentences]), path)


def extract_suggestions(message: str) -> list[dict[str, Any]]:
    """Return the settings of each suggestion in `message`, keyed by dotted path."""
    return [
        {path: json.loads(value) for path, value in re.findall(_SETTING_PATTERN, match.group())}
        for match in re.finditer(_SUGGESTION_PATTERN, message)
    ]


def _format_json(value: Any) -> str:
    # A backtick in a user's column name would end the suggestion.
    return json.dumps(value, ensure_ascii=False).replace("`", r"\u0060")


@contextmanager
def redirect_suggestions(field: str) -> Iterator[None]:
    """Replace `data.` by `field.` in the options that an `InputError` from the block names."""
    try:
        yield
    except InputError as error:
        error.message = re.sub(_DATA_OPTION_PATTERN, f"{field}.", error.message)
        error.args = (error.message,)
        raise


@contextmanager
def note_keyword_arguments() -> Iterator[None]:
    """Add a note to an `InputError` from the block that gives its suggestions as keyword arguments."""
    try:
        yield
    except InputError as error:
        alternatives = [
            ", ".join(f"{path.partition('.')[2]}={value!r}" for path, value in suggestion.items())
            for suggestion in extract_suggestions(error.message)
        ]
        if alternatives:
            error.add_note(f"As keyword arguments: {'  or  '.join(alternatives)}")
        raise
