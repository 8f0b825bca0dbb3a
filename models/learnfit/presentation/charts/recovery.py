"""Charts of parameter recovery, model recovery and power."""

from typing import Any

import altair as alt
import pandas as pd

from learnfit.core.formatting import CRITERION_LABELS, format_count, format_list
from learnfit.core.result import ResultData
from learnfit.jobs.recover.power import select_ranking_rows
from learnfit.presentation.charts.selection import ChartSelection
from learnfit.presentation.charts.streaming import sample_rows
from learnfit.presentation.charts.style import (
    BLUE,
    COLOURS,
    GREY,
    NEAR_BLACK,
    assign_unique_labels,
    build_empty_chart,
    build_facets,
    build_panel_grid,
    build_reference_line,
    encode_series_colour,
    finish_chart,
    format_label,
    format_model_subset_note,
    select_models,
)
from learnfit_schemas.summaries.recover import RecoverSummary

MAX_MODELS, MAX_PARAMETERS, MAX_POINTS, MAX_PANELS = 3, 12, 200, 12
_MATRIX_TITLES = {
    "confusion": "Confusion: P(selected | simulated)",
    "inversion": "Inversion: P(simulated | selected)",
}
# With more models than this, a cell has no room for an interval.
MAX_MODELS_WITH_INTERVALS = 6


class _LargestDesign:
    """The design of a sweep that a chart shows: the one with the most trials, or else the last."""

    def __init__(self, result: ResultData) -> None:
        if "power" in result.tables:
            table = result["power"].sort_values("total_trials", kind="stable")
        else:
            table = result["confusion"]
        self.values: dict[str, Any] = {name: table[name].iloc[-1] for name in result.summary["sweep"]}
        self.caption = f" The design has {_format_settings(self.values)}." if self.values else ""

    def select_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[(table[list(self.values)] == list(self.values.values())).all(axis="columns")]


def _format_settings(values: dict[str, Any]) -> str:
    return ", ".join(f"{format_label(name)} = {format_label(value)}" for name, value in values.items())


def _select_true_model_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of models fitted to their own agents or, failing that, to the first generator's."""
    rows = table[table["generated_by"] == table["model"]]
    return rows if len(rows) or table.empty else table[table["generated_by"] == table["generated_by"].iloc[0]]


def build_recovery_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    design, title = _LargestDesign(result), "Parameter recovery"
    scores = _select_true_model_rows(design.select_rows(result["parameter_recovery"]))
    if scores.empty:
        return build_empty_chart(
            title, "The fitted models share no free parameter with those that were simulated."
        )
    all_models = list(scores["model"].unique())
    models, keys = select_models(selection, all_models, MAX_MODELS), ["generated_by", "model", "parameter"]
    scores = scores[scores["model"].isin(models)].groupby("model").head(MAX_PARAMETERS)
    chunks = (design.select_rows(chunk).merge(scores[keys]) for chunk in result.tables.pieces("recovered"))
    points = sample_rows((chunk.dropna(subset=["true", "estimate"]) for chunk in chunks), keys, MAX_POINTS)
    rows = []
    for (generator, model), model_scores in scores.groupby(keys[:2], sort=False):
        model_points = points[points["model"] == model]
        panels = [
            _build_scatter(row, model_points[model_points["parameter"] == row.parameter])
            for row in model_scores.itertuples()
        ]
        heading = format_label(model)
        if generator != model:
            heading += f" on agents of {format_label(generator)}"
        rows.append(build_panel_grid(panels, heading))
    caption = "Each dot is an agent; the dashed line is perfect recovery. Pearson's r has its 95% interval."
    if scores["n"].max() > MAX_POINTS:
        caption += f" A random {MAX_POINTS} agents are drawn; r is of all."
    return finish_chart(
        alt.vconcat(*rows),
        title,
        caption + design.caption + format_model_subset_note(models, all_models, "first"),
    )


def _build_scatter(score: Any, points: pd.DataFrame) -> Any:
    points = points[["true", "estimate"]]
    limits = [float(points.min(axis=None)), float(points.max(axis=None))] if len(points) else [0, 1]
    scale, ticks = alt.Scale(domain=limits, nice=False, padding=6), alt.Axis(tickCount=4, format=".6~g")
    dots = alt.Chart(points.map(lambda value: float(f"{value:.4g}"))).mark_circle(
        size=20, opacity=0.55, color=BLUE
    )
    dots = dots.encode(
        x=alt.X("true:Q", title=f"True {format_label(score.parameter)}", scale=scale, axis=ticks),
        y=alt.Y("estimate:Q", title="Recovered", scale=scale, axis=ticks),
    )
    diagonal = alt.Chart(pd.DataFrame({"true": limits, "estimate": limits})).mark_line(
        color=GREY, strokeDash=[4, 3], strokeWidth=1
    )
    r = "no variation" if pd.isna(score.pearson_r) else f"r = {score.pearson_r:.2f}"
    if pd.notna(score.pearson_lower):
        r += f" [{score.pearson_lower:.2f}, {score.pearson_upper:.2f}]"
    heading = alt.Title(r, fontWeight="normal", anchor="middle", frame="group")
    return alt.layer(diagonal.encode(x="true:Q", y="estimate:Q"), dots, width=130, height=130, title=heading)


def build_confusion_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    design = _LargestDesign(result)
    tables = [select_ranking_rows(design.select_rows(result[name]), []) for name in _MATRIX_TITLES]
    criterion = tables[0]["criterion"].iloc[0]
    model_labels = assign_unique_labels([*tables[0]["selected"], *tables[0]["generated_by"]])
    panels = [
        _build_matrix(table, model_labels, heading)
        for table, heading in zip(tables, _MATRIX_TITLES.values(), strict=True)
    ]
    side_by_side = len(model_labels) <= 4 and max(map(len, model_labels.values())) <= 20
    agent_count = int(tables[0]["n"].max())
    caption = f"Which model fits best, for {agent_count:,} agents of each, by {CRITERION_LABELS[criterion]}."
    if len(model_labels) <= MAX_MODELS_WITH_INTERVALS:
        caption += " Below each share is its 95% interval."
    return finish_chart(
        alt.concat(*panels, columns=2 if side_by_side else 1), "Model recovery", caption + design.caption
    )


def _build_matrix(table: pd.DataFrame, model_labels: dict[str, str], heading: str) -> Any:
    cells = table[["share"]].assign(
        simulated=table["generated_by"].map(model_labels),
        selected=table["selected"].map(model_labels),
        interval=table["lower"].map("{:.2f}".format) + table["upper"].map("–{:.2f}".format),
    )
    has_intervals, order = len(model_labels) <= MAX_MODELS_WITH_INTERVALS, list(model_labels.values())
    x_axis = alt.Axis(domain=False, labelAngle=0 if has_intervals and max(map(len, order)) <= 12 else -40)
    base = alt.Chart().encode(
        x=alt.X("selected:N", sort=order, title="Selected model", axis=x_axis),
        y=alt.Y("simulated:N", sort=order, title="Simulated model", axis=alt.Axis(domain=False)),
    )
    shade = alt.Color("share:Q", scale=alt.Scale(domain=[0, 1], range=["#F2F6FA", BLUE]), legend=None)
    text_colour = alt.when(alt.datum.share > 0.65).then(alt.value("white")).otherwise(alt.value(NEAR_BLACK))
    layers = [
        base.mark_rect(stroke="white", strokeWidth=2).encode(color=shade),
        base.mark_text(dy=-7 if has_intervals else 0, fontSize=14 if has_intervals else 10).encode(
            text=alt.Text("share:Q", format=".2f"), color=text_colour
        ),
    ]
    if has_intervals:
        layers.append(base.mark_text(dy=10, fontSize=10).encode(text="interval:N", color=text_colour))
    return alt.layer(
        *layers,
        data=cells.dropna(subset="share"),
        width=cells["selected"].nunique() * (76 if has_intervals else 32),
        height=cells["simulated"].nunique() * (56 if has_intervals else 24),
        title=alt.Title(heading, anchor="middle", frame="group", offset=6),
    )


def build_power_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    table, summary = result["power"], RecoverSummary.model_validate(result.summary)
    table = select_ranking_rows(table, summary.sweep)
    criteria = format_list((CRITERION_LABELS[name] for name in table["criterion"].unique()), "or")
    # In a result that was stored without a `ranking_rule`, power counts wins by any margin.
    outcome = "picks the true model decisively" if summary.ranking_rule else "picks the true model"
    all_models = list(table["generated_by"].unique())
    models = select_models(selection, all_models, len(COLOURS))
    table = table[table["generated_by"].isin(models)].assign(
        series=table["generated_by"], score=table["power"]
    )
    y = alt.Y("score:Q", title="Power", scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(format="%"))
    chart, truncation_note = _build_sweep_lines(
        table, summary.sweep, y, build_reference_line(y=summary.target_power)
    )
    return finish_chart(
        chart,
        "Power",
        f"How often the comparison by {criteria} {outcome}, in "
        f"{summary.repeats:,} simulated groups for each point, with 95% intervals. The dashed line is the "
        f"target.{format_model_subset_note(models, all_models, 'first')}{truncation_note}",
    )


def build_recovery_curve_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    table, title = (
        _select_true_model_rows(result["parameter_recovery"]).dropna(subset="pearson_r"),
        "Recovery in each design",
    )
    if table.empty:
        return build_empty_chart(title, "No parameter varies, both in truth and in its estimates.")
    (model,) = select_models(selection, list(table["model"].unique()), 1)
    table = table[table["model"] == model]
    table = table.assign(
        series=table["parameter"],
        score=table["pearson_r"],
        lower=table["pearson_lower"],
        upper=table["pearson_upper"],
    )
    y = alt.Y("score:Q", title="Correlation of true and recovered", scale=alt.Scale(domainMax=1))
    chart, truncation_note = _build_sweep_lines(table, result.summary["sweep"], y)
    return finish_chart(
        chart,
        title,
        f"Pearson's r for each parameter of {format_label(model)}, with 95% intervals.{truncation_note}",
    )


def build_equation_recovery_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    table, swept_names = result["equation_recovery"], result.summary["sweep"]
    table = table.assign(series=table["generated_by"], score=table["exact"])
    score_axis: dict[str, Any] = {
        "title": "Exact form found",
        "scale": alt.Scale(domain=[0, 1]),
        "axis": alt.Axis(format="%"),
    }
    if swept_names:
        chart, truncation_note = _build_sweep_lines(table, swept_names, alt.Y("score:Q", **score_axis))
    else:
        rows = table[["score", "lower", "upper"]].assign(
            model=table["series"].map(assign_unique_labels(table["series"]))
        )
        base = alt.Chart(rows, width=360, height=30 * len(rows)).encode(
            y=alt.Y("model:N", sort=None, title=None)
        )
        bars = base.mark_bar(color=BLUE, height=20).encode(x=alt.X("score:Q", **score_axis))
        chart, truncation_note = (
            bars + base.mark_rule(color=NEAR_BLACK, strokeWidth=1.3).encode(x="lower:Q", x2="upper:Q"),
            "",
        )
    groups = format_count(result.summary["repeats"], "simulated group")
    caption = f"How often a discovery finds just the true rule's terms, in {groups}, with 95% intervals."
    return finish_chart(chart, "Equation recovery", caption + truncation_note)


def _build_sweep_lines(
    table: pd.DataFrame, swept_names: list[str], y: alt.Y, *background_layers: alt.Chart
) -> tuple[Any, str]:
    """Plot each `series`' `score` against the swept setting with the most values, faceted by the others.

    Returns the chart and a caption sentence about anything omitted.
    """
    x_setting = max(swept_names, key=lambda name: table[name].nunique())
    panel_settings = [
        {name: row[name] for name in swept_names if name != x_setting} for row in table.to_dict("records")
    ]
    model_labels = assign_unique_labels(list(table["series"].unique())[: len(COLOURS)])
    rows = table[["score", "lower", "upper"]].round(4)
    rows = rows.assign(
        x=table[x_setting],
        series=table["series"].map(model_labels),
        panel=list(map(_format_settings, panel_settings)),
    )
    panels = list(rows["panel"].unique())
    truncation_note = ""
    if len(panels) > MAX_PANELS:
        truncation_note += f" The first {MAX_PANELS} of {len(panels)} panels are shown."
    if rows["series"].isna().any():
        truncation_note += f" The first {len(model_labels)} lines are shown."
    rows = rows[rows["panel"].isin(panels[:MAX_PANELS])].dropna(subset="series")
    if rows["x"].dtype.kind in "if":
        values = sorted(rows["x"].unique().tolist())
        scale = alt.Scale(type="log" if 0 < 8 * values[0] <= values[-1] else "linear", padding=14, nice=False)
        x = alt.X("x:Q", scale=scale, axis=alt.Axis(values=values, format=".6~g", labelOverlap="greedy"))
    else:
        rows["x"] = rows["x"].map(assign_unique_labels(rows["x"]))
        x = alt.X("x:N", sort=list(rows["x"].unique()), axis=alt.Axis(labelAngle=-30))
    base = alt.Chart().encode(
        x=x.title(format_label(x_setting)), color=encode_series_colour("series", list(model_labels.values()))
    )
    layers = alt.layer(
        *background_layers,
        base.mark_area(opacity=0.13).encode(y="lower:Q", y2="upper:Q"),
        base.mark_line(strokeWidth=2).encode(y="score:Q"),
        base.mark_circle(size=45, opacity=1).encode(y=y),
    )
    return build_facets(layers, rows, 440), truncation_note
