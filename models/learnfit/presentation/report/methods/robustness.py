"""The sentences on a fit's robustness check."""

from collections.abc import Iterator

from learnfit.comparison.decision import DECISIVE_PROBABILITY
from learnfit.comparison.robustness import LEADING_MODEL_COUNT
from learnfit.core.formatting import format_list
from learnfit.inference.mechanisms.search import MIN_GAIN
from learnfit.presentation.report.methods.ranking import GROUP_EVIDENCE
from learnfit_schemas.summaries.robustness import RobustnessSummary


def describe_robustness_check(
    summary: RobustnessSummary, model_count: int, *, has_group_evidence: bool
) -> Iterator[str]:
    """Describe the check of a fit of `model_count` models. It says nothing if no mechanism suited them.

    `has_group_evidence` is whether the text has already defined the evidence under a group distribution.
    """
    if not summary.tested:
        return
    subject = "the model" if model_count == 1 else "every model"
    if len(summary.models) < model_count:
        subject = f"the {LEADING_MODEL_COUNT} leading models and the smallest ({format_list(summary.models)})"
    mechanism_names = format_list(summary.tested)
    yield f"As a robustness check, we searched {subject} for omitted mechanisms: {mechanism_names}."
    score = "the log evidence under such a group distribution" if has_group_evidence else GROUP_EVIDENCE
    yield (
        "Each was screened by a score test of its group mean and variance, and promising ones were added or "
        f"removed stepwise. A step was kept if it gained more than {MIN_GAIN:g} in {score}."
    )
    yield (
        "The screening used Laplace's approximation in place of sampling, and ended the check unless a step "
        "was promising for the leading model or for one with no more parameters."
    )
    if not summary.mechanisms:
        yield "No mechanism was needed."
        return
    yield f"The data needed {format_list(summary.mechanisms)}."
    if summary.winner_probability is not None:
        yield (
            "With that added to each model that lacked it, the models were ranked again by that evidence, "
            "summed over participants. The best model had to lead both times, the second "
            f"time with a probability of at least {DECISIVE_PROBABILITY:g} by paired t tests."
        )
