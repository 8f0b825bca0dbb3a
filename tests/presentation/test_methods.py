"""The methods section states the equations, resets, priors and sources of the models that ran."""

import re
from textwrap import dedent

import pytest
from bs4 import BeautifulSoup

import learnfit
from learnfit.presentation.report.overview import build_overview
from tests.catalogue.edits import edit_source
from tests.presentation.helpers import SCRIPT

FAST_OPTIONS = {"starts": 1, "evidence": False, "check": False}
CUBIC_DEFINITION = edit_source("bandit", "learn(value, reward)", "alpha * prediction_error**3")


def write_fit_methods(trials, models, **options):
    return build_overview(learnfit.fit(trials, models, **FAST_OPTIONS | options))


def list_first_authors(overview):
    return [reference.split(",")[0] for reference in overview.references]


def rebuild_definition(methods, task):
    """Return a definition that uses only what `methods` says about its one model."""
    (block,) = [dedent(block) for block in methods.split("\n\n") if block.startswith(" ")]
    sections = dict(re.findall(r"^# (\w+).*\n((?:[^#].*\n)+)", block + "\n", re.MULTILINE))
    state = {
        name: {"start": float(start), "shape": axes.split(" and "), "range": None}
        for name, start, axes in re.findall(r"(\w+) = (\S+)  # for each (.*)", sections["Initial"])
    }
    trial = sections["On"]
    for slot, update in re.findall(r"(\w+)\(Q, r\) = (.*)", sections.get("The", "")):
        expansion = re.sub(r"\br\b", r"(\\2)", re.sub(r"\bQ\b", r"(\\1)", update))
        trial = re.sub(rf"\b{slot}\((\w+(?:\[.*?\])?), (\w+(?:\(\w+\))?)\)", f"({expansion})", trial)
    bounds = re.findall(r"(\w+) in \[(\S+), (\S+)\]", methods)
    parameters = {name: {"bounds": [float(low), float(high)]} for name, low, high in bounds}
    return {"name": "rebuilt", "task": task, "parameters": parameters, "state": state, "trial": trial}


@pytest.mark.parametrize("model", [{"definition": CUBIC_DEFINITION}, "bandit_trace:rw_asym:qqw"], ids=str)
def test_model_rebuilt_from_the_text_has_the_fitted_likelihood(simulated, model):
    trials = simulated["trials"]
    result = learnfit.fit(trials, [model], **FAST_OPTIONS)
    definition = rebuild_definition(build_overview(result).methods, "bandit")
    estimates = result["parameters"].pivot(index="participant", columns="parameter", values="estimate")
    rebuilt = learnfit.fit(trials, [{"definition": definition}], at=estimates.reset_index(), check=False)
    assert rebuilt["fits"]["nll"].tolist() == pytest.approx(result["fits"]["nll"].tolist())


def test_replaced_update_is_stated_without_the_delta_rule_or_the_catalogue_source(simulated):
    overview = write_fit_methods(simulated["trials"], [{"definition": CUBIC_DEFINITION}])
    assert "Q[pair, choice] += alpha * prediction_error**3" in overview.methods
    for absent_text in ("learn(", "r - Q", "Rescorla", "Sutton"):
        assert absent_text not in overview.methods
    assert overview.references == []


def test_rule_is_stated_where_forgone_outcomes_still_reach_it():
    task = {"name": "bandit", "forgone": True, "forced": 0.2}
    overview = build_overview(learnfit.simulate({"definition": CUBIC_DEFINITION}, task=task, participants=1))
    assert "+= learn(Q[pair, other(choice)], forgone_reward)" in overview.methods
    assert "learn(Q, r) = alpha * (r - Q)" in overview.methods
    assert "where forced is 1, choice is imposed and not scored" in overview.methods
    assert list_first_authors(overview) == ["Rescorla"]


@pytest.mark.parametrize(
    ("model", "expected_authors"),
    [
        ({"definition": edit_source("bandit", name="copy")}, ["Rescorla", "Sutton"]),
        ({"definition": edit_source("bandit", "= reward - value", "= 0")}, ["Rescorla", "Sutton"]),
        ({"definition": edit_source("bandit", "start: 0.5", "start: 0", name="a", about="")}, ["Rescorla"]),
        ({"definition": CUBIC_DEFINITION | {"citation": "Ng (2020)"}}, ["Ng (2020)"]),
        ({"model": "bandit", "rule": edit_source("rw", "(r - Q)", "(r - Q)**3")}, ["Sutton"]),
        ({"model": "bandit", "rule": edit_source("rw", "(r - Q)", "(r-Q)")}, ["Rescorla", "Sutton"]),
    ],
)
def test_copied_citation_lasts_as_long_as_the_equations(model, expected_authors):
    assert list_first_authors(build_overview(learnfit.simulate(model, participants=1))) == expected_authors


def test_resets_recoding_and_parameter_options_are_stated(simulated):
    trials = simulated["trials"].assign(
        block=lambda frame: (frame["trial"] > 30) + 1,
        delay=lambda frame: 1 + frame["trial"] % 5,
        reward=lambda frame: 10 * frame["reward"],
    )
    parameters = {"alpha": {"by": "block"}, "beta": {"modulated_by": {"column": "delay", "transform": "log"}}}
    model = {"model": "bandit", "name": "split", "parameters": parameters}
    methods = write_fit_methods(trials, ["bandit", model], reset=["block"]).methods
    for expected_text in (
        "reset for each participant and block",
        "reward was rescaled from [0, 10] to [0, 1]",
        "alpha had a value for each level of block: alpha[1] and alpha[2]",
        "logistic(logit(beta) + omega × m)",
        "m is the log of delay, less the participant's mean",
        "Its equations were those of bandit.",
    ):
        assert expected_text in methods


def test_constants_and_clipping_are_stated():
    task = {"name": "two_step", "common": 0.8}
    methods = build_overview(learnfit.simulate("two_step:qqw_clipped", task=task, participants=1)).methods
    assert "    common_transitions = 0.8\n    rare_transitions = 0.2\n" in methods
    assert re.findall(r"(\w+) = 0 .*clipped to \[0, 1\]", methods) == ["Q1", "Q2"]


def test_report_shows_equations_as_a_block_and_a_citation_as_text():
    definition = CUBIC_DEFINITION | {"citation": f"{SCRIPT}\n\n    indented"}
    result = learnfit.simulate({"definition": definition}, participants=1)
    page = BeautifulSoup(result.report(), "html.parser")
    (equations,) = page.select("pre.equations")
    assert "alpha * prediction_error**3" in equations.text
    assert not page.select("script")
    assert [reference.text for reference in page.select(".reference")] == [definition["citation"]]


def test_added_mechanisms_are_stated_with_their_equations_and_sources():
    overview = build_overview(learnfit.simulate("multiarm_delta+trace+bias+lapse", participants=1))
    for expected_text in (
        "the multiarm task (trials = 200",
        "extended by bias, trace (Katahira, 2018) and lapse",
        "bias had a value for each choice, the first being 0",
        "observe(choice, with_lapse(",
        "with_lapse(p, s) mixes",
        "With lapse, a share of the choices is uniformly random",
    ):
        assert expected_text in overview.methods
    assert list_first_authors(overview) == ["Katahira", "Rescorla"]


def test_prior_that_nobody_stated_is_marked_as_the_default(simulated):
    definition = edit_source("bandit", name="mine", parameters={"beta": {"bounds": [0, 20]}})
    methods = write_fit_methods(simulated["trials"], [{"definition": definition}]).methods
    assert "beta in [0, 20] with the prior uniform(0.0, 20.0)" in methods
    assert "No prior was stated for beta, so" in methods


@pytest.mark.parametrize(
    ("participant_count", "expected_text", "absent_text"),
    [(12, "log evidence under a group distribution", "BIC"), (4, "each participant's BIC", "Laplace")],
)
def test_ranking_without_a_stated_prior_is_described(
    simulated, participant_count, expected_text, absent_text
):
    trials = simulated["trials"][simulated["trials"]["participant"].astype(int) <= participant_count]
    definition = edit_source("bandit", name="mine", parameters={"beta": {"bounds": [0, 20]}})
    methods = write_fit_methods(trials, ["bandit", {"definition": definition}], evidence=True).methods
    assert "No prior had been stated for beta in mine" in methods
    assert "protected exceedance probability was at least 0.9" in methods
    assert expected_text in methods
    assert absent_text not in methods


def test_recovery_states_the_design_the_power_and_the_equations_of_every_model():
    result = learnfit.recover(
        ["bandit", "bandit:qqw"],
        generators=[{"definition": CUBIC_DEFINITION, "name": "cubic"}],
        task={"name": "bandit", "trials": 20, "blocks": 2},
        participants=2,
        fit={"starts": 1, "evidence": False},
    )
    overview = build_overview(result)
    for expected_text in (
        "reward_probabilities: evenly spaced from 0.3 to 0.7",
        "in which the generating model was called the best",
        "The model cubic had alpha in [0, 1] and",
        "+= alpha * prediction_error**3",
        "reset for each participant and block",
        "learn(Q, r) = a * r - b * Q**2",
    ):
        assert expected_text in overview.methods
    assert list_first_authors(overview) == ["LaFollette", "Rescorla", "Rigoux", "Stephan", "Sutton", "Wilson"]


def test_robustness_check_is_described_with_the_mechanisms_that_it_tested():
    agents = learnfit.simulate("bandit+trace", participants=12, parameters={"trace_weight": 3}, seed=1)
    result = learnfit.fit(agents, ["bandit", "bandit:qqw"], starts=1, replicates=2)
    overview = build_overview(result)
    assert "trace" in result.summary["robustness"]["mechanisms"]
    for name in result.summary["robustness"]["tested"]:
        assert f"With {name}" in overview.methods
    for expected_text in ("we searched every model for omitted", "The data needed trace", "lead both times"):
        assert expected_text in overview.methods
    assert "Katahira" in list_first_authors(overview)


def test_fit_reports_an_edited_line_that_nothing_reads(simulated):
    definition = edit_source("bandit", "= reward - value", "= (reward - value)**3")
    result = learnfit.fit(simulated["trials"], [{"definition": definition}], **FAST_OPTIONS)
    assert "line_without_effect" in [warning.code for warning in result.warnings]
    assert "**3" not in build_overview(result).methods


def test_discovery_states_its_filter_noise_score_and_selected_equation():
    ratings = learnfit.simulate("rating", task={"name": "rating", "trials": 30}, participants=6)
    result = learnfit.discover(ratings, terms=["Q", "r", "r**2"], resamples=10, folds=2)
    methods = build_overview(result).methods
    for expected_text in (
        "Kalman filter",
        "noise with an SD of 0.002 was added",
        "The score was −2 × the log evidence",
        "r**2 was not used, since it is the same as r",
        "extra_variance = 0",
        f"learn(Q, r) = {result.summary['rule']['update']}",
    ):
        assert expected_text in methods
    assert "Huys" not in methods
