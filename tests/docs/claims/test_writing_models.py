import re

import pytest

import learnfit


def test_one_definition_simulates_fits_and_beats_the_built_in_model(page):
    example = page.find_example("name: forgetful")
    assert example.stdout.startswith("forgetful is the best")
    assert "Its simulations match" in example.stdout


def test_typical_distribution_defaults_to_the_prior(page):
    variables = page.find_example("name: forgetful").variables
    for name in ("alpha", "beta"):
        assert (
            variables.agents.summary["parameters"][name] == variables.forgetful["parameters"][name]["prior"]
        )


def test_family_has_15_models(page):
    stdout = page.find_example('"family"').stdout
    models = re.findall(r"rl_habit(?: \w+ (by condition|modulated))?", stdout)
    assert sorted(models) == ["", *["by condition"] * 7, *["modulated"] * 7]


def test_consequences_of_a_custom_task_follow_from_the_design_and_the_response(page):
    variables = page.find_example("name: gamble").variables
    trials = variables.agents["trials"]
    lucky = variables.design["lucky"].tolist() * 5
    assert trials["won"].max() > 0
    assert trials["won"].tolist() == (trials["offer"] * lucky * trials["accept"]).tolist()


def test_fit_of_a_custom_task_recovers_the_bias(page):
    variables = page.find_example("name: gamble").variables
    parameters = learnfit.fit(variables.agents, {"definition": variables.gamble})["parameters"]
    estimates = parameters.query("parameter == 'bias'")["estimate"].tolist()
    assert estimates == pytest.approx([-2] * 5, abs=0.4)
