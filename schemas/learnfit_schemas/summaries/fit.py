"""The summary of a fit job."""

from typing import Literal

from learnfit_schemas.summaries.models import ModelDescription
from learnfit_schemas.summaries.predictive_check import CheckSummary
from learnfit_schemas.summaries.ranking import RankingSummary
from learnfit_schemas.summaries.reading import DataReading
from learnfit_schemas.summaries.robustness import RobustnessSummary

type IntervalKind = Literal["posterior", "wald"]


class FitSummary(RankingSummary):
    """The summary of a fit job."""

    verdict: str = ""
    winner: str | None
    """Null if no participant was fitted by every model on the same responses."""
    winner_probability: float | None = None
    """The winner's probability of being the best. Null unless models were compared."""
    decisive: bool | None = None
    """Whether it is called the best: `winner_probability` is at least 0.9, and `robustness` agrees."""
    method: str
    """The fit method, or `given` for supplied parameters."""
    dirichlet_prior: int
    omnibus_risk: float | None
    """The probability that all models are equally frequent."""
    intervals: IntervalKind
    participants: int
    participants_compared: int
    models: list[ModelDescription]
    data: DataReading
    groups_same_probability: float | None = None
    """With `compare.between`: the probability that all groups have the same model frequencies."""
    robustness: RobustnessSummary | None = None
    """Absent with `check: false`, with `at`, or without a winner."""
    checks: list[CheckSummary]
    conditions_by: str | None
    """The column that splits the behaviour tables."""
