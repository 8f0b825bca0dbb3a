"""The sentences on which trials a job used, and on how their values were changed."""

from collections.abc import Iterator, Mapping
from typing import Any

from learnfit.core.formatting import format_count, format_list
from learnfit_schemas.summaries.reading import DataReading

# What a participant was excluded for, by the field of `Screen` that holds the limit.
_SCREENING_CRITERIA = {
    "max_missed": "more than {} missed trials",
    "max_missed_in_a_row": "more than {} missed trials in a row",
    "max_same_response": "the same response more than {} times in a row",
    "max_response_share": "a share of one response above {}",
    "min_mean_rt_seconds": "a mean response time below {} s",
}


def format_trials(reading: DataReading) -> str:
    """Return a phrase such as "600 trials (those where trial > 10) of 12 participants"."""
    condition = f" (those where {reading.where})" if reading.where else ""
    trials, participants = (
        format_count(reading.rows.used, "trial"),
        format_count(reading.participants, "participant"),
    )
    return f"{trials}{condition} of {participants}"


def describe_preparation(reading: DataReading) -> Iterator[str]:
    """Yield the sentences on screening, excluded rows, recoding and resets."""
    if reading.screen:
        yield _describe_screening(reading.screen)
    if exclusions := [
        f"{count:,} ({reason})" for reason, count in reading.rows.left_out.items() if reason != "where"
    ]:
        yield f"Trials that were excluded numbered {format_list(exclusions)}."
    for name, attributes in reading.columns.items():
        if attributes.get("recoded_to"):
            yield "The column {} was rescaled from [{:g}, {:g}] to [{:g}, {:g}].".format(
                name, *attributes["range"], *attributes["recoded_to"]
            )
    if reading.transitions and reading.transitions["swapped"]:
        participants = format_count(reading.transitions["swapped"], "participant")
        yield f"The second states were relabelled for {participants} whose common transitions were swapped."
    yield f"Learned values were reset for each {format_list(reading.reset)}, and at no other time."


def _describe_screening(screen: Mapping[str, Any]) -> str:
    # A result stored by 0.1.0 has neither `limits` nor `defaults`, which were those of Molinaro & Collins.
    criteria = [
        _SCREENING_CRITERIA[name].format(_format_limit(limit))
        for name, limit in screen.get("limits", {}).items()
    ]
    is_from_paper = screen.get("defaults", "molinaro_collins") == "molinaro_collins"
    source = " (after Molinaro & Collins, 2025)" if is_from_paper else ""
    return (
        f"Participants had been screened for {format_list(criteria, 'or') or 'inattention'}{source}, "
        f"which excluded {len(screen['left_out']):,}."
    )


def _format_limit(limit: float | list[float]) -> str:
    """Format the limit that all participants share, or the range of their own limits."""
    return "{:.3g}–{:.3g} (by participant)".format(*limit) if isinstance(limit, list) else f"{limit:g}"
