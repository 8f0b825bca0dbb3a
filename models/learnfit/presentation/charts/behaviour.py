"""Charts of behaviour statistics, observed and as simulated by the fitted models."""

from typing import Any

import altair as alt
import pandas as pd

from learnfit.behaviour.measures import ALL_LEVELS
from learnfit.behaviour.tables import CELL_COLUMNS
from learnfit.core.formatting import format_count
from learnfit.core.result import ResultData
from learnfit.core.statistics import compute_t_margin
from learnfit.presentation.charts.selection import ChartSelection
from learnfit.presentation.charts.style import (
    COLOURS,
    GREY,
    NEAR_BLACK,
    assign_unique_labels,
    build_facets,
    build_reference_line,
    encode_series_colour,
    finish_chart,
    format_label,
    get_ranked_models,
    select_models,
)

MAX_MODELS, MAX_CONDITIONS = 4, 12
_CURVE_AXIS_TITLES = {
    "accuracy_curve": "P(best option)",
    "reward_curve": "Mean reward",
    "rating_curve": "Mean {column}",
}
_STAY_AXIS_TITLES = {
    "stay_by_transition": "Last trial's outcome and transition",
    "stay_by_start": "Last trial's outcome, and this trial's start",
    "stay": "Last outcome",
}


class _BehaviourSeries:
    """The first of `statistics` that `result` has. `rows` holds the observed series, then each model's."""

    def __init__(self, result: ResultData, selection: ChartSelection, *statistics: str) -> None:
        means, checks = result["behaviour_summary"], pd.DataFrame(columns=["model", *CELL_COLUMNS])
        if "predictive_check" in result.tables:
            checks = result["predictive_check"]
            checks = checks[checks["statistic"].isin(statistics)]
        models = (
            [name for name in get_ranked_models(result) if name in set(checks["model"])]
            if len(checks)
            else []
        )
        if models:
            models = select_models(selection, models, MAX_MODELS)
            # The check excludes participants without a fit, and statistics that it cannot simulate fairly.
            checked = checks[checks["model"] == models[0]].merge(
                means, "left", [*CELL_COLUMNS, "participants"]
            )
            means = checked.assign(mean=checked["observed"])
        self.statistic = next(name for name in statistics if (means["statistic"] == name).any())
        means = means[means["statistic"] == self.statistic]
        self.column = format_label(means["column"].iloc[0])
        means = means[means["column"] == means["column"].iloc[0]]
        self.condition_label = format_label(result.summary.get("conditions_by") or "condition").replace(
            "_", " "
        )
        subjects = "participants" if "comparison" in result.tables else "agents"
        self.series = [
            f"the {subjects}" if subjects in models else subjects,
            *assign_unique_labels(models).values(),
        ]
        # A model has the colour of its rank, as in the other charts, unless the colours would run out.
        ranks = [get_ranked_models(result).index(name) for name in models]
        self.colours = [COLOURS[rank] for rank in ranks] if max(ranks, default=0) < len(COLOURS) else COLOURS
        margin = compute_t_margin(means["se"], means["participants"] - 1)
        tables = [
            means.assign(series=self.series[0], lower=means["mean"] - margin, upper=means["mean"] + margin)
        ]
        for name, series in zip(models, self.series[1:], strict=True):
            predictions = checks[checks["model"] == name].merge(means[CELL_COLUMNS])
            tables.append(predictions.assign(series=series, mean=predictions["predicted"]))
        rows = pd.concat(tables, ignore_index=True)
        self.rows = rows[["series", "condition", "level", "x", "mean", "lower", "upper"]].round(4)
        self.caption = f"The mean of {format_count(int(means['participants'].max()), subjects[:-1])}"
        self.caption += ", with its 95% confidence interval." if margin.notna().any() else "."
        if models:
            self.caption += (
                " In colour: a model simulated on their own schedules with their estimates, and the range "
                "in which it puts that mean 95% of the time."
            )

    def select_condition_rows(self) -> pd.DataFrame:
        """Return the rows with a `panel` for each condition, or the pooled rows if there are too many."""
        rows = self.rows[self.rows["condition"] != ALL_LEVELS]
        if not 1 < rows["condition"].nunique() <= MAX_CONDITIONS:
            return self.select_pooled_rows().assign(panel="")
        return rows.assign(
            panel=f"{self.condition_label} " + rows["condition"].map(assign_unique_labels(rows["condition"]))
        )

    def select_pooled_rows(self) -> pd.DataFrame:
        return self.rows[self.rows["condition"] == ALL_LEVELS]

    def build_curves(self, rows: pd.DataFrame, x: alt.X, y: alt.Y, *background_layers: alt.Chart) -> Any:
        base = alt.Chart().encode(
            x=x, color=encode_series_colour("series", self.series, [NEAR_BLACK, *self.colours])
        )
        data = base.transform_filter(alt.FieldEqualPredicate(field="series", equal=self.series[0]))
        models = base.transform_filter(~alt.FieldEqualPredicate(field="series", equal=self.series[0]))
        # Without `x`, the points are separate categories and are not joined.
        is_curve = rows["x"].notna().all()
        band = models.mark_area(opacity=0.2) if is_curve else models.mark_bar(opacity=0.2, size=30)
        centre = models.mark_line(strokeWidth=2) if is_curve else models.mark_tick(thickness=2, size=30)
        layers = [
            *background_layers,
            band.encode(y="lower:Q", y2="upper:Q"),
            centre.encode(y="mean:Q"),
            data.mark_rule(opacity=0.4).encode(y="lower:Q", y2="upper:Q"),
        ]
        if len(self.series) == 1 and is_curve:
            layers.append(data.mark_line(strokeWidth=1.2).encode(y="mean:Q"))
        layers.append(data.mark_point(filled=True, opacity=1, size=24).encode(y=y))
        return build_facets(alt.layer(*layers), rows, 480)


def _clip_to_probabilities(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(lower=rows["lower"].clip(0, 1), upper=rows["upper"].clip(0, 1))


def build_learning_curve_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    behaviour = _BehaviourSeries(result, selection, *_CURVE_AXIS_TITLES)
    rows = behaviour.select_condition_rows()
    # A point that pools a range of presentations, such as "16-20", is drawn at its midpoint.
    rows = rows.assign(x=(rows["x"] + pd.to_numeric(rows["level"].str.extract(r"(\d+)\+?$")[0])) / 2)
    if behaviour.statistic == "accuracy_curve":
        rows = _clip_to_probabilities(rows)
    x = alt.X("x:Q", title="Trial with the same stimulus", scale=alt.Scale(nice=False, padding=6, zero=False))
    y_title = _CURVE_AXIS_TITLES[behaviour.statistic].format(column=behaviour.column)
    y = alt.Y("mean:Q", title=y_title, scale=alt.Scale(zero=False))
    caption = behaviour.caption
    if rows["level"].str.contains("-").any():
        caption += " Later trials are pooled."
    return finish_chart(behaviour.build_curves(rows, x.axis(tickMinStep=1), y), "Learning curve", caption)


def build_choice_history_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    behaviour = _BehaviourSeries(result, selection, "choice_autocorrelation")
    x = alt.X("x:Q", title="Choices back", scale=alt.Scale(padding=20, zero=False, nice=False))
    y = alt.Y("mean:Q", title=f"Autocorrelation of {behaviour.column}")
    chart = behaviour.build_curves(
        behaviour.select_pooled_rows().assign(panel=""),
        x.axis(tickMinStep=1, format="d"),
        y,
        build_reference_line(y=0),
    )
    return finish_chart(
        chart, "Choice history", f"0 is chance, and 1 always the same choice. {behaviour.caption}"
    )


def build_rating_changes_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    behaviour = _BehaviourSeries(result, selection, "rating_change")
    rows = behaviour.select_pooled_rows().assign(panel=lambda rows: rows["level"])
    x = alt.X(
        "x:Q", title=f"Previous {behaviour.column}", scale=alt.Scale(padding=12, zero=False, nice=False)
    )
    if rows["x"].isna().all():
        # A response without a declared range is not binned by its previous value.
        rows, x = rows.assign(panel=""), alt.X("level:N", title="Outcome", axis=alt.Axis(labelAngle=0))
    chart = behaviour.build_curves(
        rows, x, alt.Y("mean:Q", title=f"Change in {behaviour.column}"), build_reference_line(y=0)
    )
    return finish_chart(chart, f"Changes in {behaviour.column}", behaviour.caption)


def build_stay_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    behaviour = _BehaviourSeries(result, selection, *_STAY_AXIS_TITLES)
    rows = _clip_to_probabilities(behaviour.select_condition_rows())
    if (rows["level"] != ALL_LEVELS).any():
        rows = rows[rows["level"] != ALL_LEVELS]
    rows = rows.assign(level=rows["level"].str.removeprefix("after "))
    levels = sorted(rows["level"].unique(), key=lambda level: level.startswith("un"))
    axis = alt.Axis(labelAngle=0, labelExpr="split(datum.label, ', ')", labelFontSize=11)
    base = alt.Chart().encode(
        x=alt.X(
            "level:N",
            sort=levels,
            title=_STAY_AXIS_TITLES[behaviour.statistic],
            axis=axis,
            scale=alt.Scale(padding=0.3),
        ),
        xOffset=alt.XOffset("series:N", sort=behaviour.series, scale=alt.Scale(paddingInner=0.1)),
    )
    bars = base.mark_bar().encode(
        y=alt.Y("mean:Q", title=f"P(repeat {behaviour.column})", scale=alt.Scale(domain=[0, 1])),
        color=encode_series_colour("series", behaviour.series, [GREY, *behaviour.colours]),
    )
    intervals = base.mark_rule(color=NEAR_BLACK, strokeWidth=1.3).encode(y="lower:Q", y2="upper:Q")
    chart = build_facets(bars + intervals, rows, 160 + 80 * len(levels))
    return finish_chart(chart, "Stay probabilities", behaviour.caption)
