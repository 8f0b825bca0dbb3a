"""Charts of a fit's model comparison, for the group and for each participant."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from scipy.special import betaincinv

from learnfit.comparison.criteria import LOG_EVIDENCE_FACTORS
from learnfit.comparison.decision import DECISIVE_PROBABILITY, format_probability
from learnfit.comparison.robustness import is_lead_decisive, is_lead_robust
from learnfit.core.formatting import CRITERION_LABELS, format_count, format_list
from learnfit.core.result import ResultData
from learnfit.presentation.charts.selection import ChartSelection
from learnfit.presentation.charts.streaming import sample_rows
from learnfit.presentation.charts.style import (
    BLUE,
    COLOURS,
    LIGHT_GREY,
    NEAR_BLACK,
    assign_unique_labels,
    build_reference_line,
    encode_series_colour,
    finish_chart,
    get_ranked_models,
)
from learnfit_schemas.summaries.fit import FitSummary

MAX_PARTICIPANTS = 200
UNIT_SCALE = alt.Scale(domain=[0, 1])


def build_comparison_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    """Show the quantities by which the fit's ranking rule decided."""
    table = result["comparison"].sort_values("rank")
    summary = FitSummary.model_validate(result.summary)
    criterion, sample = summary.ranked_by, format_count(summary.participants_compared, "participant")
    name = CRITERION_LABELS[criterion]
    if summary.evidence_basis == "group_distributions" and summary.unstated_priors:
        name += " under fitted group distributions"
    chart_data = pd.DataFrame(
        {"model": table["model"].map(assign_unique_labels(table["model"])), "best": table["rank"] == 1}
    )
    y = alt.Y("model:N", sort=list(chart_data["model"]), title=None)
    labelled, unlabelled = alt.Chart().encode(y=y), alt.Chart().encode(y=y.axis(labels=False))
    if "difference_se" in table:
        probability_column = "p_best"
        totals = table[criterion] * LOG_EVIDENCE_FACTORS[criterion]
        deficits, errors = totals.iloc[0] - totals, table["difference_se"]
        chart_data = chart_data.assign(mean=deficits, lower=deficits - errors, upper=deficits + errors)
        panels = [
            _build_probability_panel(labelled, probability_column, ["Probability of", "being the best"]),
            _build_deficit_panel(unlabelled, ["Behind the best in", "summed log evidence"]),
        ]
        caption = f"By summed {name}, over {sample}. Lines are ± 1 standard error of the difference."
    else:
        probability_column = "pxp"
        differences = _compute_differences(result, table, criterion)
        chart_data = chart_data.assign(
            **_compute_frequency_intervals(table, summary),
            **{column: table["model"].map(differences[column]) for column in differences},
        )
        panels = [
            _build_frequency_panel(labelled),
            _build_probability_panel(unlabelled, probability_column, ["Protected exceedance", "probability"]),
            _build_deficit_panel(
                unlabelled, [f"Behind the best in {CRITERION_LABELS[criterion]},", "per participant"]
            ),
        ]
        caption = (
            f"Random-effects selection by {name}, over {sample}. Lines are 95% intervals: credible for the "
            "shares, and paired t for the differences."
        )
    chart_data[probability_column] = table[probability_column]
    chart_data["label"] = table[probability_column].map(format_probability)
    height = max(min(50 * len(chart_data), 170), 20 * len(chart_data))
    return finish_chart(
        alt.hconcat(*(panel.properties(width=170, height=height) for panel in panels), data=chart_data),
        "Model comparison",
        f"{caption} A probability of {DECISIVE_PROBABILITY} is decisive.{_format_robustness_note(summary)}",
    )


def _format_robustness_note(summary: FitSummary) -> str:
    """Return a sentence for the caption if the robustness check does not confirm the lead that is shown."""
    robustness = summary.robustness
    if robustness is None or (is_lead_robust(robustness) and is_lead_decisive(robustness)):
        return ""
    outcome = "is not clear" if is_lead_robust(robustness) else "does not survive"
    mechanisms = format_list(robustness.mechanisms)
    return f" The lead {outcome} once all models have {mechanisms}: see the chart robustness."


def _build_bars(base: alt.Chart) -> Any:
    colour = alt.when(alt.datum.best).then(alt.value(BLUE)).otherwise(alt.value(LIGHT_GREY))
    return base.mark_bar(height=alt.RelativeBandSize(0.7)).encode(color=colour)


def _build_frequency_panel(base: alt.Chart) -> Any:
    x = alt.X("frequency:Q", scale=UNIT_SCALE, title="Share of people", axis=alt.Axis(format="%"))
    intervals = base.mark_rule(color=NEAR_BLACK, strokeWidth=1.3).encode(x="least:Q", x2="most:Q")
    return _build_bars(base).encode(x=x) + intervals


def _build_probability_panel(base: alt.Chart, column: str, title: list[str]) -> Any:
    base = base.encode(x=alt.X(f"{column}:Q", scale=UNIT_SCALE, title=title))
    return _build_bars(base) + base.mark_text(align="left", dx=4, color=NEAR_BLACK).encode(text="label:N")


def _build_deficit_panel(base: alt.Chart, title: list[str]) -> Any:
    x = alt.X("mean:Q", title=title, scale=alt.Scale(padding=10))
    return (
        build_reference_line(x=0)
        + base.mark_point(filled=True, size=55, opacity=1, color=NEAR_BLACK).encode(x=x)
        + base.mark_rule(color=NEAR_BLACK, strokeWidth=1.3).encode(x="lower:Q", x2="upper:Q")
    )


def _compute_frequency_intervals(table: pd.DataFrame, summary: FitSummary) -> dict[str, pd.Series]:
    # The Dirichlet posterior's concentrations sum to the participant count plus the prior's.
    total = summary.participants_compared + summary.dirichlet_prior * len(table)
    concentration = table["frequency"] * total
    return {
        "frequency": table["frequency"],
        "least": betaincinv(concentration, total - concentration, 0.025),
        "most": betaincinv(concentration, total - concentration, 0.975),
    }


def _compute_differences(result: ResultData, table: pd.DataFrame, criterion: str) -> pd.DataFrame:
    """Return each model's mean deficit against the first of `table`, with any interval from `differences`."""
    sign, best = (-1 if criterion == "bic" else 1), table.iloc[0]
    means = sign * (best[criterion] - table.set_index("model")[criterion]) / best["participants"]
    differences = pd.DataFrame({"mean": means, "lower": np.nan, "upper": np.nan})
    if "differences" in result.tables:
        pairs = result["differences"]
        pairs = pairs[(pairs["criterion"] == criterion) & (pairs["model"] == best["model"])].set_index(
            "other"
        )
        limits = sign * pairs[["lower", "upper"]]
        differences = differences.assign(lower=limits.min(axis=1), upper=limits.max(axis=1))
    return differences


def build_best_models_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    models, participant_count = get_ranked_models(result), result.summary["participants_compared"]
    model_labels = assign_unique_labels(models if len(models) <= len(COLOURS) else models[: len(COLOURS) - 1])
    series = list(model_labels.values())
    if len(model_labels) < len(models):
        series.append("all other models")

    def select_probabilities(chunk: pd.DataFrame) -> pd.DataFrame:
        return chunk[["participant", "model", "probability"]].dropna()

    winner_chunks = (
        chunk[chunk["model"] == models[0]]
        for chunk in map(select_probabilities, result.tables.pieces("fits"))
    )
    sampled_participants = sample_rows(winner_chunks, ["model"], MAX_PARTICIPANTS)["participant"]
    rows = pd.concat(
        chunk[chunk["participant"].isin(sampled_participants)]
        for chunk in map(select_probabilities, result.tables.pieces("fits"))
    )
    rows["model"] = rows["model"].map(model_labels).fillna(series[-1])
    wide = rows.pivot_table("probability", "participant", "model", aggfunc="sum")[series]
    wide = wide.iloc[np.lexsort([-wide.iloc[:, 0], wide.to_numpy().argmax(axis=1)])]
    cumulative = wide.cumsum(axis=1)
    chart_data = pd.DataFrame(
        {
            "position": np.repeat(np.arange(len(wide)), len(series)),
            "participant": np.repeat(list(assign_unique_labels(wide.index).values()), len(series)),
            "model": series * len(wide),
            "bottom": (cumulative - wide).to_numpy().ravel().round(4),
            "top": cumulative.to_numpy().ravel().round(4),
        }
    )
    has_labels = len(wide) <= 40
    axis = alt.Axis(
        labels=has_labels,
        labelFontSize=10,
        labelAngle=0 if chart_data["participant"].str.len().max() < 3 else -90,
    )
    chart = (
        alt.Chart(chart_data, width=min(600, 40 * len(wide)), height=170)
        .mark_bar()
        .encode(
            x=alt.X(
                "participant:N",
                sort=alt.EncodingSortField("position", "min"),
                title="Participant",
                axis=axis,
                scale=alt.Scale(paddingInner=0.08 if has_labels else 0.0, round=not has_labels),
            ),
            y=alt.Y("top:Q", title="Posterior probability", scale=alt.Scale(domain=[0, 1])),
            y2="bottom:Q",
            color=encode_series_colour("model", series, [*COLOURS[: len(model_labels)], LIGHT_GREY]),
        )
    )
    caption = "How probable it is that each participant follows each model."
    if len(wide) < participant_count:
        caption += f" A random {len(wide)} of {participant_count:,} participants are shown."
    return finish_chart(chart, "Each participant's model", caption)
