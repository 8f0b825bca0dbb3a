"""What a job's plan returns."""

from dataclasses import dataclass

from learnfit.core.result import Tables
from learnfit_schemas.summaries import JobSummary
from learnfit_schemas.warnings import ResultWarning


@dataclass(frozen=True, eq=False)
class JobOutcome[S: JobSummary]:
    """A job's findings, before its verdict and provenance are added.

    A subclass adds whatever its verdict needs and the stored result does not hold.
    """

    summary: S
    warnings: list[ResultWarning]
    tables: Tables
    # The hash of the trials or the design table that the job read, if any.
    data_hash: str | None
