"""A result as HTML. The templates escape everything except the rendered charts."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
lazy import altair as alt

from learnfit.core.formatting import format_cell
from learnfit.core.result import ResultData
from learnfit.presentation.report.overview import build_overview
lazy from learnfit.presentation.charts.render import render_svg

MAX_COMPLETE_ROWS, TRUNCATED_ROW_COUNT = 100, 20

_TEMPLATES = Environment(
    loader=PackageLoader("learnfit.presentation.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_report(result: ResultData, charts: Mapping[str, alt.TopLevelMixin]) -> str:
    """Return a self-contained page, without scripts, that shows `result` and its `charts`."""
    overview = build_overview(result)
    names = sorted(result.tables, key=lambda name: name != overview.main_table)
    return _TEMPLATES.get_template("report.html").render(
        overview=overview,
        result=result,
        charts={name: render_svg(chart) for name, chart in charts.items()},
        tables=[_format_table(result, name, MAX_COMPLETE_ROWS) for name in names],
        spec=json.dumps(result.provenance.get("spec"), indent=2, ensure_ascii=False),
    )


def render_notebook(result: ResultData, chart_names: Sequence[str]) -> str:
    overview = build_overview(result)
    return _TEMPLATES.get_template("notebook.html").render(
        overview=overview,
        result=result,
        chart_names=chart_names,
        table=_format_table(result, overview.main_table, TRUNCATED_ROW_COUNT),
    )


def _format_table(result: ResultData, name: str, max_rows: int) -> dict[str, Any]:
    """Format the table `name` for a template: whole if it has at most `max_rows` rows, and else its head."""
    frame = result.tables.read_head(name, max_rows + 1)
    is_truncated = len(frame) > max_rows
    frame = frame.head(TRUNCATED_ROW_COUNT) if is_truncated else frame
    return {
        "name": name,
        "is_truncated": is_truncated,
        "columns": list(frame),
        "numeric": [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes],
        "rows": [list(map(format_cell, row)) for row in frame.itertuples(index=False)],
    }
