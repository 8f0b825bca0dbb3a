import re

import pytest

import learnfit
from learnfit import catalogue
from learnfit.checking.unread_lines import collect_unread_line_warnings
from learnfit.language.liveness import find_live_statements, iterate_assignments
from learnfit.language.syntax import parse_statements
from learnfit.modelling.resolve import resolve_model
from learnfit_schemas.models import ModelOptions
from tests.catalogue.edits import edit_source

UPDATE = "Q[pair, choice] += learn(value, reward)"
LATENT_COMMENT = "  # for latents only"


def list_reported_lines(definition, reports_latents=False):
    model = resolve_model(ModelOptions(definition=definition))
    warnings = collect_unread_line_warnings([model], reports_latents)
    return [re.search("`(.*?)`", warning.message)[1] for warning in warnings]


def list_unread_lines(name):
    definition = catalogue.load_model(name)
    live_assignments = list(iterate_assignments(find_live_statements(definition)))
    return [
        definition.trial.splitlines()[assignment.lineno - 1]
        for assignment in iterate_assignments(parse_statements(definition.trial))
        if assignment not in live_assignments
    ]


@pytest.mark.parametrize("name", catalogue.list_names("model"))
def test_every_unread_catalogue_line_is_marked_and_its_edit_is_reported(name):
    unread_lines = list_unread_lines(name)
    marked_lines = [line for line in catalogue.load_model(name).trial.splitlines() if LATENT_COMMENT in line]
    assert marked_lines == unread_lines
    assert list_reported_lines(edit_source(name, name="copy", about="")) == []
    for line in unread_lines:
        edited_line = line.removesuffix(LATENT_COMMENT) + " + 1"
        definition = edit_source(name, line, edited_line, name="copy", about="")
        assert list_reported_lines(definition, reports_latents=True) == [edited_line]


@pytest.mark.parametrize(
    "line",
    [
        "value += alpha * (reward - value)",
        "q = value + alpha * (reward - value)",
        "step = alpha * prediction_error**3",
        "step = learn(value, 2 * reward)",
    ],
)
def test_new_line_that_looks_like_an_update_is_reported(line):
    assert list_reported_lines(edit_source("bandit", UPDATE, f"{UPDATE}\n  {line}")) == [line]


@pytest.mark.parametrize(
    ("line", "reports_latents"),
    [
        ("surprise = abs(prediction_error)", False),
        ("confidence = max(softmax(beta * Q[pair]))", False),
        ("step = learn(value, reward)", False),
        ("weighted_error = alpha * prediction_error", True),
    ],
)
def test_new_latent_is_not_reported(line, reports_latents):
    definition = edit_source("bandit", UPDATE, f"{UPDATE}\n  {line}")
    assert list_reported_lines(definition, reports_latents) == []


def test_error_that_was_edited_along_with_the_update_is_not_reported():
    definition = edit_source("bandit", "learn(value, reward)", "learn(value, 2 * reward)")
    definition["trial"] = definition["trial"].replace("= reward - value", "= 2 * reward - value")
    assert list_reported_lines(definition) == []


def test_simulation_reports_an_edited_prediction_error_and_names_the_update():
    definition = edit_source("bandit", "= reward - value", "= (reward - value)**3")
    (warning,) = learnfit.simulate({"definition": definition}, participants=2).warnings
    assert warning.code == "line_without_effect"
    assert "line 3, `prediction_error = (reward - value)**3`" in warning.message
    assert f"`{UPDATE}`" in warning.message
