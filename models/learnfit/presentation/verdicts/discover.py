"""The verdict of a discover job."""

from collections.abc import Iterator

import numpy as np

from learnfit.core.formatting import format_list
from learnfit.discovery.flexible_curve import FLEXIBLE_CURVE
from learnfit.jobs.discover.plan import RATING_SCALE_NOTE, DiscoverOutcome
from learnfit_schemas.summaries.discover import DiscoverSummary

# A smaller difference in held-out log evidence is reported as a tie, whatever its standard error.
MIN_DIFFERENCE = 3


def format_discovery_verdict(outcome: DiscoverOutcome) -> str:
    """State the discovered equation, and how it compares with the catalogue's rules on held-out data."""
    summary, held_out = outcome.summary, outcome.tables["held_out"]
    rival = held_out[~held_out["rule"].isin(["discovered", summary.same_as])].iloc[0]
    difference = rival["difference"]
    if abs(difference) <= max(2 * rival["se"], MIN_DIFFERENCE):
        relation = "about as well as"
    else:
        relation = "better than" if difference > 0 else "worse than"
    equivalent = f", which is the catalogue's {summary.same_as}" if summary.same_as else ""
    rival_description = "best other rule" if summary.same_as else "best rule"
    # Adding 0 converts -0.0 to 0.0.
    rounded_difference = np.round(difference, 1) + 0
    sentences = [
        f"The value changes by {summary.equation}{equivalent}.",
        f"It predicts held-out participants {relation} the catalogue's {rival_description}, {rival['rule']} "
        f"({rounded_difference:+,.1f} in log evidence, SE {rival['se']:,.1f}).",
        *_describe_mechanisms(summary),
        *([RATING_SCALE_NOTE] if summary.scale == RATING_SCALE_NOTE else []),
        *(warning.message for warning in outcome.search_warnings),
    ]
    return " ".join(sentences)


def _describe_mechanisms(summary: DiscoverSummary) -> Iterator[str]:
    if names := [name for name in summary.mechanisms if name != FLEXIBLE_CURVE]:
        yield f"All rules were fitted with {format_list(names)}; add the same when you fit the rule."
    if FLEXIBLE_CURVE in summary.mechanisms:
        yield "The reports needed a more flexible curve than report_mapping, which only a discovery fits."
