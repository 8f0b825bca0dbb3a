"""The outcome of a predictive check."""

from typing import Literal

from learnfit_schemas.problems import Document

PayoffSource = Literal["observed", "schedule", "imputed"]


class CheckSummary(Document):
    """The outcome of one model's predictive check."""

    model: str
    checked: bool
    """Whether the model was simulated, and at least one statistic could be judged."""
    reason: str | None = None
    """Why not, if `checked` is false."""
    replicates: int | None = None
    misfits: list[str] = []
    """The statistics that the simulations do not reproduce."""
    judged: list[str] = []
    """The statistics that have a cell with enough trials to be a misfit."""
    unjudged: list[str] = []
    """The statistics that have too few trials in every cell."""
    payoff_source: PayoffSource | None = None
    """Where the agents' outcomes came from: the observed outcomes alone, the data's own schedule, or, for at
    least one column, imputation."""
    unseen_payoffs: str | None = None
    """The same in sentences, with the columns or the schedule used."""
