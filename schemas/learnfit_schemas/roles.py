"""Column roles: what each column of a task means to statistics and predictive checks."""

from typing import Annotated

from pydantic import AfterValidator, Field

from learnfit_schemas.layout import MAX_OPTIONS
from learnfit_schemas.options import Name, Options


def _validate_unique_names(names: list[str]) -> list[str]:
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"Column {duplicates[0]!r} is listed twice.")
    return names


ColumnNames = Annotated[list[Name], Field(max_length=MAX_OPTIONS), AfterValidator(_validate_unique_names)]


class ColumnRoles(Options):
    """The role of each column. A role that is not stated is inherited, or else takes its default."""

    stimulus: ColumnNames | None = None
    """The columns that identify what a trial shows. Curves and repetitions are counted per stimulus."""
    items: ColumnNames | None = None
    """The options on offer: for each level of the choice, in order, the column that holds the item at that
    position. The item chosen is the one at the position of the response."""
    packed_items: Name | None = None
    """In place of `items`, a number column with one decimal digit for each item on offer. The last digit is
    the item at the first level of the choice."""
    predictors: ColumnNames | None = None
    """Columns that are known before the response, by whose values the mean response is split."""
    feedback: ColumnNames | None = None
    """Columns shown after the response, whatever it is. The next response is split by their values."""
    response: ColumnNames | None = None
    """The participant's responses. The last choice among them is the one to which `items`, `outcome` and
    `correct_option` refer. With a model, only the columns that it observes are responses."""
    outcome: Name | None = None
    """The number or flag column with what the trial paid. Stating it resets `loss` and `forgone_outcome`."""
    loss: Name | None = None
    """A number column that is subtracted from the outcome."""
    forgone_outcome: Name | None = None
    """The number column that holds what the other of two options would have paid."""
    start_state: Name | None = None
    """The option column that holds the first state of a two-step task with deterministic transitions."""
    correct_option: ColumnNames | None = None
    """Accepted names of the column that holds the correct choice. The data need not have it."""
    condition: ColumnNames | None = None
    """Accepted names of the column that splits statistics into conditions. The data need not have it."""
    response_time: ColumnNames | None = None
    """Accepted names of the column that holds a time for each trial. The data need not have it."""

    @property
    def is_empty(self) -> bool:
        """Whether no role is stated."""
        return all(value is None for _, value in self)
