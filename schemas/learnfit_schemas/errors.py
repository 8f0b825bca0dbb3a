"""The exceptions that learnfit raises, and helpers for their paths and messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class LearnfitError(Exception):
    """The base class of learnfit's exceptions."""


class InputError(LearnfitError):
    """Invalid user input. `place` is the dotted path of the invalid value in the spec."""

    def __init__(self, message: str, place: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class DefinitionError(InputError):
    """An error in a model's equations. `line` counts from 1 within the text that `place` names."""

    def __init__(self, message: str, place: str = "", line: int | None = None) -> None:
        super().__init__(message, place)
        self.line = line


@contextmanager
def prefix_error_path(prefix: str) -> Iterator[None]:
    """Prepend `prefix` to the path of any `InputError` that the block raises."""
    try:
        yield
    except InputError as error:
        error.place = ".".join(part for part in (prefix, error.place) if part)
        raise


def format_unknown_name_message(kind: str, name: str, valid_names: Iterable[str]) -> str:
    """State that `name` is not a known `kind`, and give the nearest of `valid_names` or else list them."""
    names_by_lowercase = {valid_name.lower(): valid_name for valid_name in sorted(valid_names)}
    message = f"Unknown {kind} {name[:80]!r}."
    if matches := get_close_matches(name[:80].lower(), names_by_lowercase, n=1):
        return f"{message} Did you mean {names_by_lowercase[matches[0]]!r}?"
    if not names_by_lowercase:
        return message
    return f"{message} Choose from: {', '.join(list(names_by_lowercase.values())[:40])}."
