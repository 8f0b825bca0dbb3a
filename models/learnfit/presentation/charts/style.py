"""The shared style and layout of charts, and the conversion of users' names to labels."""

import re
import textwrap
from collections.abc import Iterable, Sequence, Sized
from typing import Any

import altair as alt
import pandas as pd

from learnfit.core.result import ResultData
from learnfit.presentation.charts.selection import ChartSelection
from learnfit_schemas.errors import InputError, format_unknown_name_message

# Okabe and Ito's colours, which are distinguishable under the common forms of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, VERMILION = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
COLOURS = [BLUE, ORANGE, GREEN, PINK, SKY, VERMILION]
NEAR_BLACK, GREY, LIGHT_GREY = "#222222", "#8C8C8C", "#C9CDD2"
MAX_LABEL_LENGTH = 36
_OBJECT_PROTOTYPE_KEYS = re.compile(
    r"__\w+__|constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable"
)

_TEXT_STYLE = {
    "labelFontSize": 12,
    "titleFontSize": 12,
    "labelColor": NEAR_BLACK,
    "titleColor": NEAR_BLACK,
    "labelLimit": 420,
}
_CONFIG: dict[str, Any] = {
    # The renderer bundles Liberation Sans, whose glyph widths equal Arial's.
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "background": "white",
    "padding": 12,
    "aria": False,
    "view": {"stroke": None},
    "concat": {"spacing": 26},
    "facet": {"spacing": 22},
    "axis": _TEXT_STYLE
    | {"grid": False, "domainColor": NEAR_BLACK, "tickColor": NEAR_BLACK, "titleFontWeight": "normal"},
    "axisQuantitative": {"tickCount": 5, "titlePadding": 7, "labelFlush": False, "labelSeparation": 5},
    "axisBand": {"ticks": False, "labelPadding": 6},
    "legend": _TEXT_STYLE
    | {"orient": "bottom", "titleFontWeight": "normal", "symbolOpacity": 1, "offset": 12},
    "header": _TEXT_STYLE | {"labelFontWeight": "bold", "labelPadding": 6, "title": None},
    "title": {"fontSize": 12, "color": NEAR_BLACK, "subtitleColor": "#555555", "subtitleFontSize": 12},
}


def finish_chart(chart: Any, title: str, caption: str) -> alt.TopLevelMixin:
    """Apply the style, `title` and `caption`. The caption explains the marks and the intervals."""
    heading = alt.Title(
        title, subtitle=textwrap.wrap(caption, 92), anchor="start", fontSize=15, offset=16, subtitlePadding=6
    )
    configured: alt.TopLevelMixin = chart.properties(
        title=heading, description=f"{title}. {caption}"
    ).configure(**_CONFIG)
    return configured


def build_empty_chart(title: str, reason: str) -> alt.TopLevelMixin:
    return finish_chart(alt.Chart(pd.DataFrame({"x": []})).mark_point().properties(height=1), title, reason)


def format_label(name: object) -> str:
    """Return `name` as one printable line. A long name is elided in the middle, where names differ least."""
    text = re.sub(r"[\x00-\x1f\x7f\ufffe\uffff]", " ", str(name))
    half = MAX_LABEL_LENGTH // 2
    return text if len(text) <= MAX_LABEL_LENGTH else f"{text[: half - 1]}…{text[-half:]}"


def assign_unique_labels(names: Iterable[str]) -> dict[str, str]:
    """Map each of `names`, in order, to a distinct label."""
    labels: dict[str, str] = {}
    for name in dict.fromkeys(names):
        text = format_label(name)
        # Vega uses labels as keys of JavaScript objects, where they would collide with inherited keys.
        if _OBJECT_PROTOTYPE_KEYS.fullmatch(text):
            text += " "
        labels[name] = f"{text} ({len(labels) + 1})" if text in labels.values() else text
    return labels


def encode_series_colour(field: str, series: Sequence[str], colours: Sequence[str] = COLOURS) -> alt.Color:
    scale = alt.Scale(domain=list(series), range=list(colours[: len(series)]))
    column_count = max(2, 90 // (6 + max(map(len, series))))
    legend = alt.Legend(title=None, columns=column_count) if len(series) > 1 else None
    return alt.Color(f"{field}:N", scale=scale, legend=legend)


def build_reference_line(**position: float) -> Any:
    """Return a dashed line across a panel, at the keyword argument `x` or `y`."""
    ((channel, value),) = position.items()
    rule = alt.Chart().mark_rule(color=GREY, strokeDash=[4, 3]).transform_aggregate(rows="count()")
    return rule.encode(**{channel: alt.datum(value)})


def build_facets(layers: Any, rows: pd.DataFrame, width: int) -> Any:
    """Repeat `layers` for each value of the column `panel`. `width` applies if there is only one."""
    panels = list(rows["panel"].unique())
    if len(panels) == 1:
        return layers.properties(data=rows, width=width, height=220)
    column_count = 2 if len(panels) in (2, 4) else 3
    panel = layers.properties(width=560 // column_count, height=160)
    facets = panel.facet(alt.Facet("panel:N", sort=panels, title=None), data=rows, columns=column_count)
    return facets.resolve_axis(x="independent")


def build_panel_grid(panels: Sequence[Any], heading: str) -> Any:
    """Arrange `panels` under `heading`, in rows of similar length."""
    title = alt.Title(heading, anchor="start", offset=8)
    return alt.concat(*panels, columns=3 if len(panels) in (5, 6, 9) else 4, title=title)


def format_model_subset_note(shown_models: Sized, all_models: Sized, order: str = "best") -> str:
    if not 1 < len(shown_models) < len(all_models):
        return ""
    return f" The {order} {len(shown_models)} of {len(all_models)} models are shown."


def select_models(selection: ChartSelection, models: Sequence[str], max_count: int) -> list[str]:
    """Return the model that `selection` names, or else the first `max_count` of `models`."""
    if selection.model is None:
        return list(models[:max_count])
    if selection.model not in models:
        raise InputError(format_unknown_name_message("model", selection.model, models), "model")
    return [selection.model]


def get_ranked_models(result: ResultData) -> list[str]:
    """Return the names of a fit's models, best first."""
    return list(result["comparison"].sort_values("rank")["model"])
