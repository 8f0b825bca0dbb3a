"""Following the suggestions in an error message."""

import pytest

from learnfit_schemas.errors import InputError
from learnfit_schemas.suggestions import extract_suggestions


def collect_answers(function, *arguments, match, **options):
    """Assert that the call is refused. Return `options` updated by each suggestion in the message."""
    with pytest.raises(InputError, match=match) as raised:
        function(*arguments, **options)
    suggestions = extract_suggestions(raised.value.message)
    assert suggestions, raised.value.message
    return [_apply_suggestion(options, suggestion) for suggestion in suggestions]


def _apply_suggestion(options, suggestion):
    updated = dict(options)
    for path, value in suggestion.items():
        name = path.removeprefix("data.")
        is_merged = isinstance(value, dict) and isinstance(updated.get(name), dict)
        updated[name] = updated[name] | value if is_merged else value
    return updated
