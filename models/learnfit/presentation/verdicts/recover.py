"""The verdicts of recover jobs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from learnfit.core.formatting import CRITERION_LABELS
from learnfit.jobs.outcome import JobOutcome
from learnfit.jobs.recover.plan import RecoverOutcome
from learnfit.presentation.verdicts.ranking import describe_unstated_priors
from learnfit_schemas.summaries.recover import EquationRecoverySummary, RecoverSummary, SmallestDesign

# The correlation below which the verdict names a parameter.
MIN_RECOVERY_CORRELATION = 0.7
MAX_LISTED_ITEMS = 4


def format_recovery_verdict(outcome: RecoverOutcome) -> str:
    """State how well parameters and models are recovered in the largest design, and the power."""
    summary, tables, design = outcome.summary, outcome.tables, outcome.largest_design

    def select_design_rows(name: str) -> pd.DataFrame:
        table = tables[name]
        return table[(table[list(design)] == list(design.values())).all(axis=1)]

    sentences = list(_describe_parameter_recovery(select_design_rows("parameter_recovery")))
    if "differences" in tables:
        sentences += _describe_model_recovery(select_design_rows("confusion"), summary.ranked_by)
    if summary.sweep and sentences:
        sentences[0] = f"With {_format_design(design)}: {sentences[0]}"
    if "power" in tables:
        sentences += _describe_power(select_design_rows("power"), summary)
    sentences += describe_unstated_priors(summary)
    return " ".join(sentences) or "The fitted model shares no free parameter with those that were simulated."


def format_equation_recovery_verdict(outcome: JobOutcome[EquationRecoverySummary]) -> str:
    """State how often each generating rule was discovered exactly."""
    counts = outcome.tables["equation_runs"].groupby("generated_by", sort=False)["exact"].agg(["sum", "size"])
    rates = [
        f"{name} in {exact_count} of {run_count} runs" for name, exact_count, run_count in counts.itertuples()
    ]
    return f"The exact form was found for {', '.join(rates)}."


def _format_design(labels: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in labels.items())


def _format_items(items: Sequence[str]) -> str:
    listed = ", ".join(items[:MAX_LISTED_ITEMS])
    return f"{listed} and {len(items) - MAX_LISTED_ITEMS} more" if len(items) > MAX_LISTED_ITEMS else listed


def _describe_parameter_recovery(recovery: pd.DataFrame) -> Iterator[str]:
    true_model_rows = recovery[recovery["generated_by"] == recovery["model"]]
    table = (true_model_rows if len(true_model_rows) else recovery).sort_values("pearson_r")
    labelled_correlations = [(f"{row.parameter} of {row.model}", row.pearson_r) for row in table.itertuples()]
    correlations = [r for _, r in labelled_correlations if pd.notna(r)]
    if weak := [f"{name} (r = {r:.2f})" for name, r in labelled_correlations if r < MIN_RECOVERY_CORRELATION]:
        recovered_count = f"{len(correlations) - len(weak)} of {len(correlations)}"
        yield f"{recovered_count} parameters are recovered with r of {MIN_RECOVERY_CORRELATION} or more."
        yield f"Weaker: {_format_items(weak)}."
    elif correlations:
        yield f"Parameters are recovered with r of {correlations[0]:.2f} or more."
    if undefined := [name for name, r in labelled_correlations if pd.isna(r)]:
        names = _format_items(undefined)
        yield f"There is no correlation for {names}, whose true values or estimates do not vary."


def _describe_model_recovery(confusion: pd.DataFrame, criterion: str) -> Iterator[str]:
    table = confusion[confusion["criterion"] == criterion].dropna(subset="share").sort_values("share")
    true_model_rows = table[table["generated_by"] == table["selected"]]
    if rates := [f"{row.share:.0%} of {row.generated_by} agents" for row in true_model_rows.itertuples()]:
        yield f"By {CRITERION_LABELS[criterion]}, the true model fits best for {_format_items(rates)}."
    unfitted = table[~table["generated_by"].isin(true_model_rows["generated_by"])].drop_duplicates(
        "generated_by", keep="last"
    )
    for row in unfitted.head(MAX_LISTED_ITEMS).itertuples():
        yield f"{row.generated_by} was not fitted, and {row.share:.0%} of its agents pass for {row.selected}."


def _describe_power(power: pd.DataFrame, summary: RecoverSummary) -> Iterator[str]:
    table = power[power["criterion"] == summary.ranked_by].dropna(subset="power").sort_values("power")
    if summary.repeats == 1:
        if missed := table.loc[table["ahead"] == 0, "generated_by"].tolist():
            yield f"The group comparison missed {_format_items(missed)}."
        if unclear := table.loc[(table["ahead"] > 0) & (table["power"] < 1), "generated_by"].tolist():
            yield f"The group comparison was not decisive for {_format_items(unclear)}."
        if len(table) and not missed and not unclear:
            yield "The group comparison picked the true model."
        yield "That is one group for each model: raise `repeats` to learn the power."
    elif summary.sweep:
        yield from _describe_designs(summary)
    elif rates := [f"{row.power:.0%} for {row.generated_by}" for row in table.itertuples()]:
        powers = _format_items(rates)
        yield f"Over {summary.repeats} groups, the power to pick the true model decisively is {powers}."


def _describe_designs(summary: RecoverSummary) -> Iterator[str]:
    target = f"{summary.target_power:.0%}"
    if summary.smallest_designs:
        designs = _format_powers(summary.smallest_designs)
        yield f"The smallest design with {target} power for every model: {designs}."
    elif summary.unconfirmed_designs:
        yield f"No design that was tried is shown to have {target} power for every model."
    else:
        yield f"No design that was tried reaches {target} power for every model."
    if summary.unconfirmed_designs:
        designs = _format_powers(summary.unconfirmed_designs)
        yield f"More `repeats` are needed to confirm {designs}."


def _format_powers(designs: Sequence[SmallestDesign]) -> str:
    return _format_items(
        [
            f"{_format_design(row.design)} ({row.power:.0%}, interval {row.lower:.0%} to {row.upper:.0%})"
            for row in designs
        ]
    )
