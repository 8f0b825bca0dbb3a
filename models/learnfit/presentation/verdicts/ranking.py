"""The sentence of a verdict that says why models were not ranked by their evidence under the priors."""

from collections.abc import Iterator

from learnfit.core.formatting import format_list
from learnfit_schemas.summaries.ranking import RankingSummary

MAX_LISTED_MODELS = 3


def describe_unstated_priors(summary: RankingSummary) -> Iterator[str]:
    if not summary.unstated_priors:
        return
    names = format_list(summary.unstated_priors, max_items=MAX_LISTED_MODELS)
    if summary.ranked_by == "bic":
        ranking = "BIC, as there are too few participants to fit group distributions"
    else:
        ranking = "their evidence under fitted group distributions"
    yield f"Not every parameter of {names} has a stated prior, so all models were ranked by {ranking}."
