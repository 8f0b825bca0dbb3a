"""The chart of a fit's robustness check."""

from typing import Any

import altair as alt
import pandas as pd

from learnfit.comparison.robustness import NO_MECHANISM, format_mechanism_set
from learnfit.core.formatting import format_list
from learnfit.core.result import ResultData
from learnfit.presentation.charts.selection import ChartSelection
from learnfit.presentation.charts.style import (
    assign_unique_labels,
    build_reference_line,
    encode_series_colour,
    finish_chart,
)
from learnfit_schemas.summaries.robustness import RobustnessSummary

MODEL_ROW_HEIGHT = 13


def build_robustness_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    """Show what each mechanism adds to each model, and the models' order without and with the needed ones."""
    summary = RobustnessSummary.model_validate(result.summary["robustness"])
    labels = assign_unique_labels(summary.models)
    table = result["robustness"].assign(model=lambda rows: rows["model"].map(labels))
    models = list(labels.values())
    panels = [_build_gain_panel(table[table["mechanism"].isin([NO_MECHANISM, *summary.tested])], models)]
    caption = (
        "Log evidence under fitted group distributions, charged for their parameters. Hollow points are "
        "predicted by a score test, and filled ones were fitted. "
    )
    if not summary.mechanisms:
        caption += "The data need none: a gain counts only if it puts a model ahead of all the others."
    else:
        caption += f"The data need {format_list(summary.mechanisms)}."
    if len(models) > 1 and (summary.mechanisms or summary.winner_without_mechanisms != summary.winner):
        panels.insert(0, _build_deficit_panel(table, models, format_mechanism_set(summary.mechanisms)))
    return finish_chart(alt.vconcat(*panels), "Robustness to omitted mechanisms", caption)


def _build_deficit_panel(table: pd.DataFrame, models: list[str], needed: str) -> Any:
    row_labels = {NO_MECHANISM: "As listed"} | (
        {} if needed == NO_MECHANISM else {needed: "With those needed"}
    )
    rows = table[table["mechanism"].isin(row_labels)]
    deficits = rows["log_evidence"] - rows.groupby("mechanism")["log_evidence"].transform("max")
    rows = rows.assign(value=deficits, row=rows["mechanism"].map(row_labels))
    return _build_dot_panel(rows, models, list(row_labels.values()), "Log evidence relative to the leader")


def _build_gain_panel(table: pd.DataFrame, models: list[str]) -> Any:
    is_listed = table["mechanism"] == NO_MECHANISM
    baselines = table[is_listed].set_index("model")["log_evidence"]
    rows = table[~is_listed]
    rows = rows.assign(value=rows["log_evidence"] - rows["model"].map(baselines), row=rows["mechanism"])
    return _build_dot_panel(
        rows, models, list(rows["row"].unique()), "Gain in log evidence from one mechanism"
    )


def _build_dot_panel(rows: pd.DataFrame, models: list[str], row_order: list[str], title: str) -> Any:
    stems = alt.Chart().encode(
        x=alt.X("value:Q", title=title, scale=alt.Scale(padding=12)),
        y=alt.Y("row:N", sort=row_order, title=None, scale=alt.Scale(paddingInner=0.3)),
        yOffset=alt.YOffset("model:N", sort=models),
        color=encode_series_colour("model", models),
    )
    layers = [
        build_reference_line(x=0),
        stems.mark_rule().encode(x2=alt.datum(0)),
        stems.transform_filter("!datum.refitted").mark_point(fill="white", size=55, opacity=1),
        stems.transform_filter("datum.refitted").mark_circle(size=75, opacity=1),
    ]
    height = len(row_order) * MODEL_ROW_HEIGHT * (len(models) + 1)
    return alt.layer(*layers, data=rows).properties(width=420, height=height)
