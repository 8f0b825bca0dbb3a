"""The sentence of a fit's verdict that reports the winner's predictive check."""

from learnfit.core.formatting import format_list
from learnfit_schemas.summaries.predictive_check import CheckSummary


def format_check_outcome(check: CheckSummary) -> str:
    if not check.checked:
        return f"Its behaviour was not checked. {check.reason}"
    if check.misfits:
        return "Its simulations do not behave as the participants did, so something is missing from it."
    if check.unjudged:
        return (
            f"Its simulations match the participants' behaviour on {format_list(check.judged)}, but "
            f"{format_list(check.unjudged)} had too few trials to be judged."
        )
    return "Its simulations match the participants' behaviour on every statistic checked."
