"""The summaries of a recover job."""

from typing import Any

from learnfit_schemas.problems import Document
from learnfit_schemas.summaries.fit import IntervalKind
from learnfit_schemas.summaries.models import ModelDescription
from learnfit_schemas.summaries.ranking import RankingSummary
from learnfit_schemas.summaries.reading import DataReading
from learnfit_schemas.summaries.simulate import ParameterSources


class SmallestDesign(Document):
    """The design with the fewest trials in which every generating model reaches the target power."""

    design: dict[str, Any]
    total_trials: int
    power: float
    lower: float
    upper: float


class RecoverSummary(RankingSummary):
    """The summary of a recover job that fits models."""

    verdict: str = ""
    models: list[str]
    generators: dict[str, ParameterSources]
    method: str
    intervals: IntervalKind
    sweep: list[str]
    participants: list[int]
    repeats: int
    fits: int
    target_power: float
    smallest_designs: list[SmallestDesign]
    """Their power reaches the target with a probability of at least 0.9."""
    unconfirmed_designs: list[SmallestDesign] = []
    """Smaller designs whose estimated power reaches the target, in too few repeats to rely on."""
    data: DataReading | None = None
    """How the design table, or the data of `from_fit`, were read."""
    generator_descriptions: list[ModelDescription] = []
    model_descriptions: list[ModelDescription] = []


class EquationRecoverySummary(Document):
    """The summary of a recover job that runs discoveries."""

    verdict: str = ""
    method: str
    models: list[str]
    sweep: list[str]
    participants: list[int]
    repeats: int
    data: DataReading | None = None
    """How the design table, or the data of `from_fit`, were read."""
    procedure: list[str] = []
    """The sentences of the methods paragraph on how each equation was selected."""
    generator_descriptions: list[ModelDescription] = []
