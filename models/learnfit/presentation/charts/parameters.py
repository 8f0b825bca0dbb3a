"""Charts of the participants' parameters and of the fitted group distribution."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import pandas as pd

from learnfit.core.result import ResultData
from learnfit.presentation.charts.selection import ChartSelection
from learnfit.presentation.charts.streaming import compute_histograms
from learnfit.presentation.charts.style import (
    BLUE,
    COLOURS,
    ORANGE,
    assign_unique_labels,
    build_empty_chart,
    build_panel_grid,
    build_reference_line,
    encode_series_colour,
    finish_chart,
    format_label,
    format_model_subset_note,
    get_ranked_models,
    select_models,
)

MAX_MODELS, MAX_PARAMETERS, MAX_TERMS = 3, 16, 12
# Up to this many participants are shown individually instead of in a histogram.
MAX_LISTED_PARTICIPANTS = 8
_BOUND_LABELS = {False: "within the bounds", True: "on a bound"}


def build_parameters_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    is_fit = "comparison" in result.tables
    all_models = get_ranked_models(result) if is_fit else [result.summary["model"]]
    models, title = (
        select_models(selection, all_models, MAX_MODELS),
        "Parameter estimates" if is_fit else "Parameters",
    )
    if is_fit and result.summary["participants"] <= MAX_LISTED_PARTICIPANTS:
        table = result["parameters"].rename(columns={"participant": "term"})
        caption = "Each participant's estimates, with 95% intervals where they could be found."
        return _build_interval_chart(table[~table["fixed"]], all_models, selection, title, caption)

    def read_chunks() -> Iterator[pd.DataFrame]:
        for chunk in result.tables.pieces("parameters"):
            if is_fit:
                free = chunk[chunk["model"].isin(models) & ~chunk["fixed"]]
                yield free.rename(columns={"estimate": "value"}).dropna(subset="value")
            else:
                yield chunk.assign(model=models[0], at_bound=False)

    bin_count = min(30, 6 + int(result.summary["participants"] ** 0.5))
    counts = compute_histograms(read_chunks, ["model", "parameter"], "at_bound", bin_count)
    if counts.empty:
        return build_empty_chart(title, "No parameter was estimated.")
    series = [_BOUND_LABELS[at_bound] for at_bound in sorted(set(counts["at_bound"]) | {False})]
    # Estimates on a bound are stacked on top of the others in their bin.
    counts = counts.assign(place=counts.pop("at_bound").map(_BOUND_LABELS)).sort_values(
        "place", ascending=False, kind="stable"
    )
    counts["top"] = counts.groupby(["model", "parameter", "start"])["count"].cumsum()
    counts["bottom"] = counts["top"] - counts["count"]
    rows, is_truncated = [], False
    for model in models:
        groups = list(counts[counts["model"] == model].sort_index().groupby("parameter", sort=False))
        panels = [
            _build_histogram(name, parameter_rows, series) for name, parameter_rows in groups[:MAX_PARAMETERS]
        ]
        is_truncated |= len(groups) > MAX_PARAMETERS
        if panels:
            rows.append(build_panel_grid(panels, format_label(model)))
    caption = "Each participant's estimate." if is_fit else "The values with which the agents were simulated."
    caption += format_model_subset_note(models, all_models)
    if is_truncated:
        caption += f" The first {MAX_PARAMETERS} parameters are shown."
    return finish_chart(alt.vconcat(*rows), title, caption)


def _build_histogram(name: str, counts: pd.DataFrame, series: list[str]) -> Any:
    scale = alt.Scale(domain=[counts["low"].iloc[0], counts["high"].iloc[0]], nice=False, padding=4)
    count_axis = alt.Axis(tickMinStep=1, tickCount=min(4, int(counts["top"].max())), format="~s")
    return (
        alt.Chart(counts[["start", "end", "bottom", "top", "place"]], width=130, height=95)
        .mark_rect(stroke="white", strokeWidth=0.4)
        .encode(
            x=alt.X(
                "start:Q", title=format_label(name), scale=scale, axis=alt.Axis(tickCount=4, format=".6~g")
            ),
            x2="end:Q",
            y=alt.Y("top:Q", title="Participants", axis=count_axis),
            y2="bottom:Q",
            color=encode_series_colour("place", series, [BLUE, ORANGE]),
        )
    )


def build_group_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    table = result["group"]
    caption = "Each parameter's mean and SD between people, and any effects on it, with 95% intervals."
    return _build_interval_chart(
        table[table["term"] != "median"], get_ranked_models(result), selection, "The group", caption
    )


def _build_interval_chart(
    table: pd.DataFrame, all_models: list[str], selection: ChartSelection, title: str, caption: str
) -> alt.TopLevelMixin:
    """Return a panel for each parameter in `table`, with an interval for each value of `term`."""
    model_labels = assign_unique_labels(select_models(selection, all_models, MAX_MODELS))
    table = pd.concat(table[table["model"] == model] for model in model_labels).dropna(subset="estimate")
    if table.empty:
        return build_empty_chart(title, "No parameter was estimated.")
    table = table.assign(
        model=table["model"].map(model_labels), term=table["term"].map(assign_unique_labels(table["term"]))
    )
    panels = []
    for name, parameter_rows in list(table.groupby("parameter", sort=False))[:MAX_PARAMETERS]:
        terms = list(parameter_rows["term"].unique())[:MAX_TERMS]
        parameter_rows = parameter_rows.loc[
            parameter_rows["term"].isin(terms), ["model", "term", "estimate", "lower", "upper"]
        ]
        base = alt.Chart().encode(
            y=alt.Y("term:N", sort=terms, title=None),
            yOffset=alt.YOffset("model:N", sort=list(model_labels.values())),
            color=encode_series_colour("model", list(model_labels.values()), COLOURS),
        )
        points = base.mark_point(filled=True, size=50, opacity=1).encode(
            x=alt.X(
                "estimate:Q", title=format_label(name), scale=alt.Scale(padding=8), axis=alt.Axis(tickCount=4)
            )
        )
        intervals = base.mark_rule(strokeWidth=1.5).encode(x="lower:Q", x2="upper:Q")
        height = len(terms) * (16 + 9 * len(model_labels))
        panels.append(
            alt.layer(
                build_reference_line(x=0), points, intervals, data=parameter_rows, width=170, height=height
            )
        )
    column_count = 2 if table["term"].str.len().max() > 8 or len(panels) == 4 else 3
    model_note = (
        f" The model is {next(iter(model_labels.values()))}."
        if len(model_labels) == 1
        else format_model_subset_note(model_labels, all_models)
    )
    return finish_chart(alt.concat(*panels, columns=column_count), title, caption + model_note)
