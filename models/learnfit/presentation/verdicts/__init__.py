"""A job's findings in a few sentences."""

from collections.abc import Callable
from typing import Any

from learnfit.jobs.outcome import JobOutcome
from learnfit.presentation.verdicts.discover import format_discovery_verdict
from learnfit.presentation.verdicts.fit import format_fit_verdict
from learnfit.presentation.verdicts.recover import format_equation_recovery_verdict, format_recovery_verdict
from learnfit_schemas.summaries.discover import DiscoverSummary
from learnfit_schemas.summaries.fit import FitSummary
from learnfit_schemas.summaries.recover import EquationRecoverySummary, RecoverSummary

# The formatter for each type of summary. A simulation's summary has no verdict.
_FORMATTERS: dict[type, Callable[[Any], str]] = {
    FitSummary: format_fit_verdict,
    RecoverSummary: format_recovery_verdict,
    EquationRecoverySummary: format_equation_recovery_verdict,
    DiscoverSummary: format_discovery_verdict,
}


def format_verdict(outcome: JobOutcome[Any]) -> str | None:
    """Return the verdict on `outcome`, or None if its job kind has none."""
    formatter = _FORMATTERS.get(type(outcome.summary))
    return formatter(outcome) if formatter else None
