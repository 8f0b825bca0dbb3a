"""How a job read its data."""

from typing import Any

from pydantic import ConfigDict

from learnfit_schemas.problems import Document


class RowCounts(Document):
    """How many rows were read and used."""

    read: int
    used: int
    left_out: dict[str, int]
    """The number of excluded rows for each reason."""


class DataReading(Document):
    """How a table of trials was read."""

    model_config = ConfigDict(extra="allow")

    columns: dict[str, dict[str, Any]] = {}
    """For each column that the models use: its source column, levels, range and missing values."""
    files: list[dict[str, Any]]
    where: str | None
    order: list[str]
    """The sort keys of the trials."""
    reset: list[str]
    """The columns at whose change the model state is reset."""
    participants: int
    rows: RowCounts
    absent_columns: list[str] = []
    """The task's optional columns that the data do not have."""
    assumptions: list[str] = []
    """What was inferred from the data where the spec did not state it, one sentence each."""
    screen: dict[str, Any] | None = None
    """With `data.screen`: the columns used, and the excluded participants."""
    transitions: dict[str, int] | None = None
    """In a two-step task: the number of participants with swapped and with unclear transitions."""
