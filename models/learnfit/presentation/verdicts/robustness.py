"""The sentences of a fit's verdict that report its robustness check."""

from collections.abc import Iterator

from learnfit.comparison.decision import format_probability
from learnfit.comparison.robustness import is_lead_decisive
from learnfit.core.formatting import format_list
from learnfit_schemas.summaries.robustness import RobustnessSummary


def format_lost_lead(summary: RobustnessSummary) -> str:
    """Return the opening of a verdict whose winner does not lead once the models have the mechanisms."""
    text = (
        f"The lead of {summary.models[0]} does not survive the robustness check: the data need "
        f"{format_list(summary.mechanisms)}, and with that in every model, {_format_new_lead(summary)}."
    )
    if summary.winner_without_mechanisms == summary.winner:
        return f"{text} The check fits group distributions, under which it also leads without mechanisms."
    return text


def describe_robustness(summary: RobustnessSummary) -> Iterator[str]:
    """Yield the sentences for a check whose winner is the fit's."""
    needed = format_list(summary.mechanisms)
    if summary.lead is not None:
        yield f"The data need {needed}, and with that in every model, {_format_new_lead(summary)}."
    elif summary.same_as_winner:
        others = format_list(summary.same_as_winner)
        yield f"The data need {needed}. With that in every model, {others} would be equivalent to it."
    elif summary.mechanisms:
        yield f"The data need {needed}, which it lacks."
    else:
        if summary.tested:
            yield f"No omitted mechanism was found ({', '.join(summary.tested)} tested)."
        if (other := summary.winner_without_mechanisms) != summary.winner:
            yield f"But {other} is ahead if everyone follows one model, under fitted group distributions."


def describe_untested_mechanisms(summary: RobustnessSummary) -> Iterator[str]:
    if summary.untested:
        yield f"The check could not test {format_list(summary.untested)} on every model."


def _format_new_lead(summary: RobustnessSummary) -> str:
    claim = "leads" if is_lead_decisive(summary) else "leads, but not clearly,"
    probability = format_probability(summary.winner_probability or 0)
    return f"{summary.winner} {claim} by {summary.lead:.1f} in log evidence (probability {probability})"
