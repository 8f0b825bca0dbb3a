"""A chart of one participant's responses, with a model's predictions and state on each trial."""

import re
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from learnfit.core.result import ResultData
from learnfit.presentation.charts.selection import ChartSelection
from learnfit.presentation.charts.style import (
    BLUE,
    COLOURS,
    NEAR_BLACK,
    SKY,
    build_empty_chart,
    encode_series_colour,
    finish_chart,
    format_label,
    get_ranked_models,
    select_models,
)
from learnfit_schemas.errors import InputError

MAX_TRIALS, MAX_CELLS = 300, 4000
_KEY_COLUMNS = ("participant", "model", "session", "block", "trial", "reward", "log_likelihood")


def build_trace_chart(result: ResultData, selection: ChartSelection) -> alt.TopLevelMixin:
    (model,) = select_models(selection, get_ranked_models(result), 1)
    rows = _read_participant_rows(result, model, selection.participant)
    title = f"Participant {format_label(rows['participant'].iloc[0])} and {format_label(model)}"
    option_count = sum(bool(re.fullmatch(r"p_.*_\d+", name)) for name in rows)
    max_trials = min(MAX_TRIALS, MAX_CELLS // max(option_count, 1))
    truncation_note = f" The first {max_trials} trials are shown." if len(rows) > max_trials else ""
    rows = rows.head(max_trials).dropna(axis="columns", how="all").round(4)
    rows["trial"] = np.arange(1, len(rows) + 1)
    choices = [name for name in rows if f"p_{name}" in rows]
    ratings = [name for name in rows if f"{name}_mean" in rows and f"{name}_sd" in rows]
    if not choices + ratings:
        return build_empty_chart(title, "The model could not be fitted to this participant.")
    panels = [_build_choice_panel(rows, name) for name in choices] + [
        _build_rating_panel(rows, name) for name in ratings
    ]
    response_pattern = re.compile(rf"(p_)?({'|'.join(choices + ratings)})(_\d+|_mean|_sd)?")
    latents = [name for name in rows if name not in _KEY_COLUMNS and not response_pattern.fullmatch(name)]
    if latents:
        panels.append(_build_state_panel(rows, latents))
    caption = "Dots are what the participant did"
    if choices and "reward" in rows:
        caption += ", filled if it was rewarded"
    caption += ". The rest is the model, at their estimates"
    if ratings:
        caption += ", with ±2 SD of report noise"
    sized = [panel.properties(width=600, height=120) for panel in panels]
    return finish_chart(
        alt.vconcat(*sized, spacing=14).resolve_scale(color="independent"),
        title,
        f"{caption}.{truncation_note}",
    )


def _read_participant_rows(result: ResultData, model: str, participant: str | None) -> pd.DataFrame:
    """Return the participant's rows of `latents`. They are contiguous, so reading stops after them."""
    matches: list[pd.DataFrame] = []
    for chunk in result.tables.pieces("latents"):
        rows = chunk[chunk["model"] == model]
        if participant is None and len(fitted := rows.dropna(subset="log_likelihood")):
            participant = str(fitted["participant"].iloc[0])
        rows = rows[rows["participant"].astype("str") == participant]
        if len(rows):
            matches.append(rows)
        elif matches:
            break
    if not matches:
        raise InputError(f"There is no participant {format_label(participant)!r} in this fit.", "participant")
    return pd.concat(matches, ignore_index=True)


def _encode_trial_axis(rows: pd.DataFrame) -> alt.X:
    return alt.X("trial:Q", title="Trial", scale=alt.Scale(domain=[0, len(rows) + 1], nice=False))


def _build_choice_panel(rows: pd.DataFrame, name: str) -> Any:
    options = {column: column.rsplit("_", 1)[1] for column in rows if re.fullmatch(rf"p_{name}_\d+", column)}
    answered = rows.dropna(subset=name)
    dots = answered[["trial"]].assign(paid=answered.get("reward", 1) > 0)
    if len(options) == 2:
        scale, ticks = alt.Scale(domain=[-0.2, 1.15], nice=False), alt.Axis(values=[0, 0.5, 1])
        y = alt.Y("level:Q", title=f"P({name} = 1)", scale=scale, axis=ticks)
        model = alt.Chart(rows[["trial"]].assign(level=rows[f"p_{name}_1"])).mark_line(
            color=BLUE, strokeWidth=1.4
        )
        model = model.encode(x=_encode_trial_axis(rows), y=y)
        dots["level"] = np.where(answered[name] == 1, 1.1, -0.1)
    else:
        # Many lines would hide each other, so each option has a row that is shaded by its probability.
        y = alt.Y("level:O", title=name)
        cells = rows.melt("trial", list(options), "level", "p").dropna()
        cells = cells.assign(level=cells["level"].map(options).astype(int), trial=cells["trial"] - 0.5)
        shade = alt.Color(
            "p:Q",
            scale=alt.Scale(domain=[0, 1], range=["white", SKY], interpolate="rgb"),
            title="Probability",
        )
        model = alt.Chart(cells).transform_calculate(end="datum.trial + 1").mark_rect()
        model = model.encode(
            x=_encode_trial_axis(rows), x2="end:Q", y=y, color=shade.legend(orient="right", gradientLength=90)
        )
        dots["level"] = answered[name].astype(int)
    fill = alt.when(alt.datum.paid).then(alt.value(NEAR_BLACK)).otherwise(alt.value("white"))
    marks = alt.Chart(dots).mark_point(size=12, stroke=NEAR_BLACK, strokeWidth=0.6, opacity=1)
    return model + marks.encode(x="trial:Q", y=y, fill=fill)


def _build_rating_panel(rows: pd.DataFrame, name: str) -> Any:
    mean, sd = rows[f"{name}_mean"], rows[f"{name}_sd"]
    chart_data = rows[["trial"]].assign(rated=rows[name], mean=mean, lower=mean - 2 * sd, upper=mean + 2 * sd)
    base = alt.Chart(chart_data.round(4)).encode(x=_encode_trial_axis(rows))
    return (
        base.mark_area(color=BLUE, opacity=0.15).encode(y="lower:Q", y2="upper:Q")
        + base.mark_line(color=BLUE, strokeWidth=1.6).encode(y="mean:Q")
        + base.mark_circle(color=NEAR_BLACK, size=14, opacity=1).encode(y=alt.Y("rated:Q", title=name))
    )


def _build_state_panel(rows: pd.DataFrame, latents: list[str]) -> Any:
    """Plot the first array of the model's state, whose elements are columns named like `Q_1_2`."""
    array = re.sub(r"(_\d+)+$", "", latents[0])
    cells = [name for name in latents if re.fullmatch(rf"{array}(_\d+)*", name)][: len(COLOURS)]
    names = {cell: f"{array}[{cell[len(array) + 1 :].replace('_', ', ')}]" for cell in cells}
    long = rows.melt("trial", cells, "series", "level").replace({"series": names})
    colour = encode_series_colour("series", list(names.values()))
    return (
        alt.Chart(long)
        .mark_line(strokeWidth=1.2)
        .encode(
            x=_encode_trial_axis(rows),
            y=alt.Y("level:Q", title=f"{array} before the trial", scale=alt.Scale(zero=False)),
            color=colour.legend(orient="right", title=None) if len(cells) > 1 else colour,
        )
    )
