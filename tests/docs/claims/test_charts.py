import struct

import altair as alt
import pytest
from bs4 import BeautifulSoup


def test_result_lists_the_charts_that_apply_to_a_bandit_fit_with_latents(page):
    assert set(page.find_example("result.charts").variables.result.charts) == {
        "comparison",
        "robustness",
        "best_models",
        "trace",
        "parameters",
        "learning_curve",
        "stay_probabilities",
        "choice_history",
    }


def test_charts_are_saved_as_pdf_and_as_png_at_300_ppi(page):
    assert (page.working_directory / "comparison.pdf").read_bytes().startswith(b"%PDF")
    png = (page.working_directory / "trace.png").read_bytes()
    assert png.startswith(b"\x89PNG")
    (pixels_per_metre,) = struct.unpack_from(">I", png, png.index(b"pHYs") + 4)
    assert pixels_per_metre * 0.0254 == pytest.approx(300, abs=1)


def test_chart_is_an_altair_chart_whose_title_and_caption_can_be_removed(page):
    chart = page.find_example("result.charts").variables.result.chart("comparison")
    assert isinstance(chart, alt.TopLevelMixin)
    assert chart.to_dict()["title"]["subtitle"]
    assert chart.properties(title="").to_dict()["title"] == ""


def test_report_holds_every_chart_and_loads_nothing(page):
    result = page.find_example("result.charts").variables.result
    report = BeautifulSoup((page.working_directory / "report.html").read_text("utf-8"), "html.parser")
    assert result.summary["verdict"] in report.get_text()
    assert len(report.find_all("figure")) == len(result.charts)
    assert not report.select("script, link[href]:not([href^='data:']), [src]:not([src^='data:'])")
