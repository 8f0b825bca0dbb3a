import re

from bs4 import BeautifulSoup

import learnfit
from learnfit.presentation.report.overview import build_overview
from tests.presentation.helpers import FORMULA, SCRIPT


def test_report_is_complete_and_self_contained(fitted, tmp_path):
    fitted.report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    page = BeautifulSoup(html, "html.parser")
    assert len(page.select("figure > svg")) == len(fitted.charts) == 8
    assert {summary.text for summary in page.select("summary")} >= set(fitted.tables)
    for expected_text in (fitted.summary["verdict"], *(warning.message for warning in fitted.warnings)):
        assert expected_text in page.text
    assert "720 of 720 rows were used, from 12 participants." in page.text
    assert "NeuroImage, 46(4)" in page.text
    assert not page.select("script, [src]")
    assert all(link["href"].startswith(("#", "data:")) for link in page.select("[href]"))
    assert not re.search(r"url\((?!#)|@import", html)


def test_methods_state_the_settings_that_were_used(simulated, fitted):
    default_overview = build_overview(fitted)
    for expected_text in (
        "maximum a posteriori",
        "at least 8 starting points",
        "importance sampling",
        "the seed 1.",
    ):
        assert expected_text in default_overview.methods
    assert "(Sutton & Barto, 2018), with the rule rw (Rescorla & Wagner, 1972)" in default_overview.methods
    assert "alpha in [0, 1] with the prior beta(1.1, 1.1)" in default_overview.methods

    fixed = {"model": "bandit", "name": "cool", "parameters": {"beta": {"fixed": 5}}}
    options = {"method": "ml", "starts": 3, "evidence": False, "check": False, "where": "trial > 10"}
    other = build_overview(
        learnfit.fit(simulated, [fixed, "bandit"], cross_validation={"folds": 2}, **options)
    )
    for expected_text in (
        "600 trials (those where trial > 10)",
        "maximum likelihood, from 3 starting",
        "beta fixed at 5",
        "was its BIC",
        "each of 2 consecutive runs",
    ):
        assert expected_text in other.methods
    for absent_text in ("with the prior", "importance sampling", "simulated"):
        assert absent_text not in other.methods
    assert [reference.split(",")[0] for reference in other.references] == [
        "Rescorla",
        "Rigoux",
        "Stephan",
        "Sutton",
    ]
    assert "Rows left out: 120 (where)." in other.reading.sentences


def test_omitted_task_is_described_by_its_defaults():
    assert (
        "the rating task (trials = 100" in build_overview(learnfit.simulate("rating", participants=1)).methods
    )


def test_group_fit_of_ratings_has_its_own_charts_and_methods():
    ratings = learnfit.simulate("rating", task={"name": "rating", "trials": 30}, participants=10, seed=1)
    result = learnfit.fit(ratings, "rating", method="hierarchical", latents=True, starts=4)
    assert result.charts == ["robustness", "learning_curve", "rating_changes", "parameters", "group", "trace"]
    report = result.report()
    assert "Huys et al., 2011" in report
    assert "alpha in [0, 1] with the prior beta(1.1, 1.1)" in report
    assert "Previous rating" in report


def test_names_are_escaped_in_a_report_and_a_notebook(hostile):
    models = [{"model": "bandit", "name": name} for name in (SCRIPT, FORMULA)]
    result = learnfit.fit(hostile, models, columns={"reward": SCRIPT}, evidence=False, check=False)
    for html in (result.report(), result._repr_html_()):
        page = BeautifulSoup(html, "html.parser")
        assert not page.select("script")
        assert {SCRIPT, FORMULA} <= {cell.text for cell in page.select("td")}
        assert result.summary["verdict"] in page.text
    reading = {column.name: column for column in build_overview(result).reading.columns}
    assert (reading["reward"].source, reading["reward"].how) == (
        SCRIPT,
        "from -1 to 1; recoded to run from 0 to 1",
    )


def test_summary_of_behaviour_has_a_report_too(simulated):
    assert "Learning curve" in learnfit.summarise(simulated["trials"], "bandit").report()
