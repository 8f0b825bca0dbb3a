"""Paired tests of performance and response time between conditions."""

from collections.abc import Iterable
from itertools import combinations

import pandas as pd
lazy from scipy import stats

from learnfit.behaviour.measures import ALL_LEVELS, CURVE_SUFFIX, TIME_STATISTIC
from learnfit.core.statistics import run_wilcoxon_test

MAX_TESTED_CONDITIONS = 12
# The value of `versus` for a comparison with the mean of the other conditions.
OTHER_CONDITIONS = "all others"
TEST_COLUMNS = [
    "statistic",
    "condition",
    "versus",
    "participants",
    "difference",
    "t",
    "p",
    "wilcoxon_p",
    "log_time_difference",
    "log_time_t",
    "log_time_p",
    "spearman_rho",
    "spearman_p",
]


def build_condition_tests(chunks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return the table `condition_tests` from the `chunks` of the table `behaviour`.

    Performance is accuracy, or else reward, or else the first statistic of a numeric response. Spearman's
    correlation is between the differences in performance and in median log time (Molinaro & Collins).
    """
    table = pd.concat(_select_testable_rows(chunk) for chunk in chunks)
    statistics = list(table["statistic"].unique())
    performance_statistics = [name for name in statistics if name != TIME_STATISTIC]
    preference_order = ["accuracy", "reward", *performance_statistics, TIME_STATISTIC]
    statistic = next((name for name in preference_order if name in statistics), "")
    conditions = list(table.loc[table["statistic"] == statistic, "condition"].unique())
    if not 2 <= len(conditions) <= MAX_TESTED_CONDITIONS:
        return pd.DataFrame(columns=TEST_COLUMNS)

    performance = _pivot_statistic(table, statistic, conditions)
    log_times = _pivot_statistic(table, TIME_STATISTIC, conditions)
    pairs = list(combinations(conditions, 2))
    if len(conditions) > 2:
        pairs += [(condition, OTHER_CONDITIONS) for condition in conditions]
    rows = [
        {"statistic": statistic, "condition": condition, "versus": versus}
        | _run_paired_tests(
            _compute_differences(performance, condition, versus),
            _compute_differences(log_times, condition, versus),
        )
        for condition, versus in pairs
    ]
    return pd.DataFrame(rows, columns=TEST_COLUMNS)


def _select_testable_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    """Return the single conditions of accuracy, reward, response time, and each other mean with a curve."""
    curves = [name for name in chunk["statistic"].unique() if name.endswith(CURVE_SUFFIX)]
    statistics = ["accuracy", "reward", TIME_STATISTIC, *(name.removesuffix(CURVE_SUFFIX) for name in curves)]
    return chunk[chunk["statistic"].isin(statistics) & (chunk["condition"] != ALL_LEVELS)]


def _pivot_statistic(table: pd.DataFrame, statistic: str, conditions: list[str]) -> pd.DataFrame:
    """Return the values of `statistic` as [participants, conditions], with NaN where there is none."""
    return (
        table[table["statistic"] == statistic]
        .pivot_table("value", index="participant", columns="condition", aggfunc="first")
        .reindex(index=table["participant"].unique(), columns=conditions)
        .astype(float)
    )


def _compute_differences(values: pd.DataFrame, condition: str, versus: str) -> pd.Series:
    reference = values.drop(columns=condition).mean(axis=1) if versus == OTHER_CONDITIONS else values[versus]
    # Rounding makes equal differences rank as ties despite floating-point error.
    return (values[condition] - reference).round(12)


def _run_paired_tests(differences: pd.Series, time_differences: pd.Series) -> dict[str, float]:
    """Return the numeric columns of one row. A test is omitted if its differences are constant."""
    row = {
        "participants": differences.count(),
        "difference": differences.mean(),
        "log_time_difference": time_differences.mean(),
    }
    if differences.nunique() > 1:
        row["t"], row["p"] = stats.ttest_1samp(differences.dropna(), 0)
        _, row["wilcoxon_p"] = run_wilcoxon_test(differences.dropna().to_numpy())
    if time_differences.nunique() > 1:
        row["log_time_t"], row["log_time_p"] = stats.ttest_1samp(time_differences.dropna(), 0)
    has_both = differences.notna() & time_differences.notna()
    x, y = differences[has_both], time_differences[has_both]
    if len(x) > 2 and x.nunique() > 1 and y.nunique() > 1:
        row["spearman_rho"], row["spearman_p"] = stats.spearmanr(x, y)
    return row
