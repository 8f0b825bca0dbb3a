"""The summary of a simulate job."""

from typing import Any

from learnfit_schemas.problems import Document
from learnfit_schemas.summaries.models import ModelDescription
from learnfit_schemas.summaries.reading import DataReading

# For each generating parameter: its constant value, its distribution, "listed", "fitted" or "swept".
type ParameterSources = dict[str, float | str]


class SimulateSummary(Document):
    """The summary of a simulate job."""

    model: str
    participants: int
    parameters: ParameterSources
    conditions_by: str | None
    """The column that splits the behaviour tables."""
    data_options: dict[str, Any]
    """The `levels` and `reset` of these trials. `data: {job: ...}` reads them from here."""
    design: DataReading | None = None
    """How the design table was read, if one was given."""
    model_description: ModelDescription | None = None
    """The equations that the agents followed."""
