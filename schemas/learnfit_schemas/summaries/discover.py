"""The summary of a discover job."""

from typing import Any

from learnfit_schemas.problems import Document
from learnfit_schemas.summaries.models import ModelDescription
from learnfit_schemas.summaries.reading import DataReading


class DiscoverSummary(Document):
    """The summary of a discover job."""

    verdict: str = ""
    method: str
    model: str
    """The model that was searched, with any added mechanisms of the catalogue, as in `rating+outliers`."""
    mechanisms: list[str] = []
    """The mechanisms that the spec named or the data needed. The found rule and all its rivals have them."""
    equation: str
    latex: str
    terms: list[str]
    same_as: str | None
    """The catalogue rule of which the equation is an instance, with that rule's ties and bounds."""
    rule: dict[str, Any]
    """The discovered rule as a definition, which another job can name as `rule: {job: ...}`."""
    terms_left_out: dict[str, str]
    """For each candidate term that could not be used, the reason."""
    scale: str | None
    """What the responses cannot show about the offset and scale of Q, if that affects the equation."""
    participants: int
    data: DataReading
    scored_by: str
    procedure: list[str] = []
    """The sentences of the methods paragraph on how the equation was selected and assessed."""
    base_model: ModelDescription | None = None
    """The model that was fitted, with its mechanisms and the discovered rule."""
    r_squared: float | None = None
    """The explained variance, for the method `sindy`."""
