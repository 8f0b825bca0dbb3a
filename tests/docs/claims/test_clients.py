import learnfit

MODELS = ["bandit:rw", "bandit:qqw"]


def test_client_returns_the_same_result_as_the_library(page):
    example = page.find_example("temporary_server")
    trials = learnfit.simulate("bandit:rw", participants=20, seed=1)["trials"]
    expected = learnfit.fit(trials, MODELS)
    assert example.variables.fitted.summary["verdict"] == expected.summary["verdict"]
    # The server has stopped, so the printed table is all that remains of `comparison`.
    assert example.stdout == f"{expected['comparison']}\n"


def test_fit_on_the_server_is_passed_to_a_recovery_by_its_job_id(page):
    variables = page.find_example("temporary_server").variables
    assert variables.recovered.provenance["spec"]["from_fit"]["job"] == variables.fitted.job_id
    assert list(variables.recovered.summary["generators"]) == MODELS


def test_confusion_chart_is_saved(page):
    svg = (page.working_directory / "confusion.svg").read_text("utf-8")
    assert svg.startswith("<svg")
    assert "bandit:qqw" in svg
