"""Rendering of charts to SVG and PNG, without network access."""

import altair as alt
import vl_convert

PRINT_DPI = 300


def render_svg(chart: alt.TopLevelMixin) -> str:
    # The tests validate the charts against Vega-Lite's schema. Validating here would only add time.
    return vl_convert.vegalite_to_svg(chart.to_dict(validate=False), allowed_base_urls=[])


def render_png(chart: alt.TopLevelMixin) -> bytes:
    return vl_convert.svg_to_png(render_svg(chart), ppi=PRINT_DPI)
