"""The sentences of a fit's verdict about the table `mechanisms`."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from learnfit.comparison.decision import format_probability
from learnfit.core.formatting import format_list

_OUTCOME_PHRASES = {
    "supported": "supports",
    "undecided": "is undecided on",
    "unsupported": "does not support",
}


def describe_mechanisms(table: pd.DataFrame) -> Iterator[str]:
    clauses = []
    for outcome, phrase in _OUTCOME_PHRASES.items():
        rows = table[table["outcome"] == outcome].itertuples()
        if names := format_list(f"{row.mechanism} ({_format_evidence(row)})" for row in rows):
            clauses.append(f"{phrase} {names}")
    yield f"Over all the listed models, the comparison {'; it '.join(clauses)}."
    if unmatched_names := format_list(table.loc[~table["matched"], "mechanism"]):
        yield f"The models with and without {unmatched_names} differ in other ways too."


def _format_evidence(row: Any) -> str:
    probability = f"probability {format_probability(row.probability)}"
    if row.outcome == "supported" and pd.notna(row.frequency):
        return f"{probability}, needed by an estimated {row.frequency:.0%} of people"
    return probability
