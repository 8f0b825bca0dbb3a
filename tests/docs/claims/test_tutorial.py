import pytest
from bs4 import BeautifulSoup

MODELS = ["bandit:rw", "bandit:rw_asym", "bandit_trace:rw"]


def test_table_has_one_row_for_each_trial(page):
    trials = page.find_example("learnfit.simulate").variables.trials
    assert len(trials) == 40 * 200
    assert not trials.duplicated(["participant", "trial"]).any()


def test_two_learning_rates_win_clearly_without_a_choice_trace(page):
    example = page.find_example("for warning in")
    result = example.variables.result
    assert result.summary["winner"] == "bandit:rw_asym"
    assert example.stdout.startswith("The lead of bandit:rw_asym does not survive")
    assert result.summary["robustness"]["mechanisms"] == ["trace"]
    assert result["comparison"]["pxp"].max() > 0.95


def test_wrong_winner_repeats_its_choices_less_than_the_participants(page):
    example = page.find_example("for warning in")
    assert "winner_misfits bandit:rw_asym does not reproduce the data" in example.stdout
    check = example.variables.result["predictive_check"]
    (stay,) = check.query("statistic == 'stay' and level == 'all'").itertuples()
    assert stay.misfit
    assert stay.predicted < stay.observed


def test_true_model_wins_and_passes_its_check(page):
    result = page.find_example("result.report").variables.result
    assert result.summary["winner"] == "bandit_trace:rw"
    assert result.warnings == []
    assert set(result["predictive_check"]["misfit"]) == {False}


def test_median_estimates_are_close_to_the_true_parameters(page):
    variables = page.find_example("result.report").variables
    estimates = variables.result["parameters"].query("model == 'bandit_trace:rw'")
    medians = estimates.groupby("parameter")["estimate"].median()
    assert medians.to_dict() == pytest.approx(variables.true_parameters, rel=0.15)


def test_report_has_the_verdict_charts_tables_and_methods(page):
    result = page.find_example("result.report").variables.result
    report = BeautifulSoup((page.working_directory / "report.html").read_text("utf-8"), "html.parser")
    assert result.summary["verdict"] in report.get_text()
    assert len(report.find_all("figure")) == len(result.charts) > 0
    assert report.find("table")
    assert "Methods" in [heading.get_text() for heading in report.find_all("h2")]


def test_recovery_simulates_from_every_fitted_model_and_refits_all(page):
    recovery = page.find_example("learnfit.recover").variables.recovery
    generators = recovery.summary["generators"]
    assert list(generators) == MODELS
    assert {source for sources in generators.values() for source in sources.values()} == {"fitted"}
    assert recovery.summary["fits"] == 40 * len(MODELS) ** 2


def test_custom_rule_does_not_beat_the_true_model(page):
    assert page.find_example('"update"').stdout.startswith("bandit_trace:rw is ")
