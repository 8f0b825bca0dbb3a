"""The rule that joins the several rows of one trial."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from learnfit_schemas.options import Name, Options

Condition = Annotated[str, Field(min_length=1, max_length=1000)]


class RowJoining(Options):
    """Join the consecutive rows that belong to one trial. Conditions are written like `data.where`."""

    start: Condition | None = None
    """The rows that start a trial, as in `screen == 'choice'`."""
    end: Condition | None = None
    """The rows that end a trial, as in `screen == 'feedback'`."""
    by: list[Name] = Field([], max_length=5)
    """The columns that number the trials: a trial ends where one of them changes."""
    take: dict[Name, Condition] = Field({}, max_length=50)
    """For each column, the rows of a trial that hold its value. By default, any row on which it is filled."""

    @field_validator("by", mode="before")
    @classmethod
    def _wrap_single_name(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _require_boundary(self) -> Self:
        if not (self.start or self.end or self.by):
            raise ValueError("Give at least one of `start`, `end` and `by`.")
        return self
