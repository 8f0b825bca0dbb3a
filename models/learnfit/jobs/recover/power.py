"""The smallest design of a sweep that reaches the target power."""

from collections.abc import Mapping, Sequence

import pandas as pd
from scipy.special import betaincc

from learnfit_schemas.recover import RecoverSpec
from learnfit_schemas.summaries.recover import SmallestDesign

# The probability with which a recommended design's power must reach the target. The smallest design whose
# estimate reaches it is often one whose estimate is too high by chance.
MIN_TARGET_PROBABILITY = 0.9


def select_ranking_rows(table: pd.DataFrame, swept_names: Sequence[str]) -> pd.DataFrame:
    """Return each design's rows of `table` for the criterion by which a fit of that design would rank."""
    is_evidence = table["criterion"] == "log_evidence"
    has_evidence = is_evidence.groupby([table[name] for name in (*swept_names, "generated_by")]).transform(
        "any"
    )
    return table[is_evidence | (~has_evidence & (table["criterion"] == "bic"))]


def find_smallest_designs(
    spec: RecoverSpec, tables: Mapping[str, pd.DataFrame], min_probability: float = MIN_TARGET_PROBABILITY
) -> list[SmallestDesign]:
    """Return the design with the fewest trials in which every generating model reaches the target power.

    Each estimated power must reach the target, and the true power must do so with a posterior probability of
    `min_probability` under Jeffreys's prior. A swept setting that does not change the number of trials, such
    as noise, gets a design for each value.
    """
    if "power" not in tables or not spec.sweep or spec.repeat_count == 1:
        return []
    swept_names = list(spec.sweep)
    power = select_ranking_rows(tables["power"], swept_names)

    def is_size_setting(name: str) -> bool:
        other_keys = ["generated_by", *(other for other in swept_names if other != name)]
        return bool(power.groupby(other_keys)["total_trials"].nunique().max() > 1)

    lowest_power = power.sort_values("power", na_position="first", kind="stable").drop_duplicates(swept_names)
    decisive_counts, group_counts = lowest_power["power"] * lowest_power["n"], lowest_power["n"]
    probabilities = betaincc(decisive_counts + 0.5, group_counts - decisive_counts + 0.5, spec.target_power)
    sufficient = lowest_power[
        (lowest_power["power"] >= spec.target_power) & (probabilities >= min_probability)
    ]
    ranked = sufficient.sort_values(["total_trials", "power"], ascending=[True, False])
    condition_names = [name for name in swept_names if not is_size_setting(name)]
    smallest = ranked.drop_duplicates(condition_names) if condition_names else ranked.head(1)
    return [
        SmallestDesign(
            design={name: row[name] for name in swept_names},
            total_trials=row["total_trials"],
            power=row["power"],
            lower=row["lower"],
            upper=row["upper"],
        )
        for row in smallest.sort_index().to_dict("records")
    ]


def find_unconfirmed_designs(spec: RecoverSpec, tables: Mapping[str, pd.DataFrame]) -> list[SmallestDesign]:
    """Return the smallest designs by estimated power that `find_smallest_designs` does not recommend."""
    confirmed_designs = find_smallest_designs(spec, tables)
    return [design for design in find_smallest_designs(spec, tables, 0) if design not in confirmed_designs]
