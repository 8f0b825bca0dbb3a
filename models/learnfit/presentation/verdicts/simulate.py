"""The sentence that takes the place of a verdict in a simulation's report."""

from learnfit.core.formatting import format_count
from learnfit_schemas.summaries.simulate import SimulateSummary


def format_simulation_verdict(summary: SimulateSummary) -> str:
    return f"Simulated {format_count(summary.participants, 'agent')} of {summary.model}."
