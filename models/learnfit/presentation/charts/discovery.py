"""Charts of a discovered rule and of the evidence for it."""

import altair as alt
import pandas as pd

from learnfit.core.result import ResultData
from learnfit.presentation.charts.selection import ChartSelection
from learnfit.presentation.charts.style import (
    BLUE,
    COLOURS,
    GREY,
    LIGHT_GREY,
    NEAR_BLACK,
    ORANGE,
    assign_unique_labels,
    build_reference_line,
    encode_series_colour,
    finish_chart,
)

MAX_CANDIDATES_PER_SIZE = 30
NORMAL_CRITICAL_VALUE = 1.96


def build_rule_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    curve = result["curve"].round(5)
    curve["outcome"] = curve.pop("r").map("r = {:g}".format)
    outcomes = sorted(curve["outcome"].unique(), reverse=True)
    dashes = alt.Scale(domain=["discovered", "delta rule"], range=[[1, 0], [5, 4]])
    lines = (
        alt.Chart()
        .mark_line(strokeWidth=2.2)
        .encode(
            x=alt.X("Q:Q", title="Value before the outcome, Q"),
            y=alt.Y("step:Q", title="Change in value"),
            color=encode_series_colour("outcome", outcomes, COLOURS).legend(
                title=None, symbolType="stroke", symbolSize=500
            ),
            strokeDash=alt.StrokeDash("rule:N", scale=dashes, legend=alt.Legend(title=None, symbolSize=500)),
        )
    )
    zero = build_reference_line(y=0).mark_rule(color=LIGHT_GREY)
    return finish_chart(
        alt.layer(zero, lines, data=curve, width=420, height=260),
        "The discovered rule against the delta rule",
        f"The step that each takes after an outcome r. Discovered: ΔQ = {result.summary['equation']}.",
    )


def build_complexity_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    table = result["candidates"].dropna(subset="score")
    rows = table[table["selected"] | (table.groupby("n_terms").cumcount() < MAX_CANDIDATES_PER_SIZE)]
    rows, scored_by = rows[["n_terms", "score", "selected", "best_of_size"]], result.summary["scored_by"]
    name = scored_by[0].upper() + scored_by[1:]
    y = alt.Y("score:Q", title=name, scale=alt.Scale(zero=False, padding=12))
    if scored_by != "unexplained variance":
        # Score differences range from a few to thousands, and the smallest ones matter most.
        rows = rows.assign(score=rows["score"] - rows["score"].min())
        scale = alt.Scale(type="symlog", domain=[-0.6, 1.5 * rows["score"].max() + 10], nice=False)
        ticks = alt.Axis(values=[0, *(10**power for power in range(1, 9))], format=",d")
        y = alt.Y("score:Q", title=f"{name} above the best", scale=scale, axis=ticks)
    x = alt.X("n_terms:Q", title="Terms in the equation", scale=alt.Scale(padding=20, zero=False, nice=False))
    base = alt.Chart().encode(x=x.axis(values=sorted(set(rows["n_terms"])), format="d"), y=y)
    best_of_size, selected = (
        base.transform_filter(alt.datum.best_of_size),
        base.transform_filter(alt.datum.selected),
    )
    layers = [
        base.mark_circle(color=GREY, opacity=0.35, size=22),
        best_of_size.mark_line(color=BLUE, strokeWidth=2),
        best_of_size.mark_circle(color=BLUE, opacity=1, size=50),
        selected.mark_point(color=ORANGE, size=260, strokeWidth=2.5, opacity=1),
    ]
    return finish_chart(
        alt.layer(*layers, data=rows, width=420, height=260),
        "Fit against complexity",
        f"Each dot is a candidate equation, scored by {scored_by}; lower is better. "
        "The line joins the best of each size, and the ring marks the one selected.",
    )


def build_stability_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    table = result["stability"]
    table = table.assign(term=table["term"].map(assign_unique_labels(table["term"])))
    base = alt.Chart(table).encode(y=alt.Y("term:N", sort=list(table["term"]), title=None))
    x = alt.X("stability:Q", title="Share of runs with the term", scale=alt.Scale(domain=[0, 1]))
    colour = alt.when(alt.datum.selected).then(alt.value(BLUE)).otherwise(alt.value(LIGHT_GREY))
    layers = [base.mark_bar().encode(x=x.axis(format="%"), color=colour)]
    caption = "How often each term is selected when the people are resampled. Blue terms are in the equation."
    if "null_share" in table:
        layers.append(
            base.mark_point(
                shape="diamond",
                filled=True,
                size=90,
                opacity=1,
                color=ORANGE,
                stroke="white",
                strokeWidth=0.7,
            ).encode(x="null_share:Q")
        )
        caption += " Diamonds: how often it is selected for simulated people who follow the delta rule."
    return finish_chart(
        alt.layer(*layers, width=360, height=22 * len(table)), "Stability of the terms", caption
    )


def build_held_out_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    table = result["held_out"]
    margin = NORMAL_CRITICAL_VALUE * table["se"]
    rows = pd.DataFrame(
        {"rule": table["rule"], "gap": table["difference"]}
        | {"lower": table["difference"] - margin, "upper": table["difference"] + margin}
    )
    base = alt.Chart().encode(y=alt.Y("rule:N", sort=list(rows["rule"]), title=None))
    x = alt.X(
        "gap:Q",
        title="Held-out negative log-likelihood, above the discovered rule's",
        scale=alt.Scale(padding=10),
    )
    layers = [
        build_reference_line(x=0),
        base.mark_rule(color=NEAR_BLACK, strokeWidth=1.3).encode(x="lower:Q", x2="upper:Q"),
        base.mark_circle(color=NEAR_BLACK, size=60, opacity=1).encode(x=x),
    ]
    return finish_chart(
        alt.layer(*layers, data=rows, width=380, height=28 * len(rows)),
        "Prediction for held-out people",
        "A rule to the right of 0 predicts them worse than the discovered rule. Lines are 95% intervals.",
    )
