"""The outcome of a fit's robustness check."""

from learnfit_schemas.problems import Document


class RobustnessSummary(Document):
    """Which mechanisms the data need, and which model leads once all have them."""

    mechanisms: list[str]
    """The mechanisms that the data need."""
    winner: str
    """The listed model that leads with `mechanisms` added to all. Without any, it is the fit's winner."""
    models: list[str]
    """The models that were checked, in the order of the fit's ranking."""
    tested: list[str]
    """The mechanisms that were tested on at least one model."""
    untested: dict[str, str]
    """For each mechanism that suits a model but could not be tested on it, the reason."""
    same_as_winner: list[str]
    """The other models that `mechanisms` make equivalent to `winner`. They do not count as its rivals."""
    winner_without_mechanisms: str
    """The model with the highest evidence under fitted group distributions, as it was listed."""
    lead: float | None
    """The log evidence of `winner` minus that of its best rival. Null without mechanisms or rivals."""
    winner_probability: float | None
    """The probability that `winner` is the best. Null where `lead` is."""
