"""Counts, lists and numbers formatted for display."""

from collections.abc import Iterable

import pandas as pd

CRITERION_LABELS = {"bic": "BIC", "log_evidence": "log evidence"}


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, which is pluralised with an s: "1 trial", "1,200 trials"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_list(items: Iterable[object], conjunction: str = "and", max_items: int = 100) -> str:
    """Join `items` as "a, b and c". Those beyond `max_items` are replaced by their count."""
    words = [str(item) for item in items]
    if len(words) > max_items:
        words[max_items:] = [f"{len(words) - max_items:,} more"]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def format_cell(value: object) -> str:
    """Format a table cell, with a number of decimals that suits its magnitude. Missing values are empty."""
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 1e15:
        # Adding 0 converts -0.0 to 0.0.
        return f"{value + 0:.0f}"
    if 100 <= abs(value) < 1e15:
        return f"{value:.1f}"
    if 1e-3 <= abs(value) < 100:
        return f"{value:.3f}"
    return f"{value:.1e}"
