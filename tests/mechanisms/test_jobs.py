"""Mechanisms in the specs of jobs."""

import pytest
from pydantic import TypeAdapter

import learnfit
from learnfit.modelling.families import resolve_models
from learnfit_schemas.models import ModelSpec


def resolve_specs(*specs):
    return resolve_models(TypeAdapter(list[ModelSpec]).validate_python(specs))


def test_a_family_spans_every_combination_and_applies_overrides_where_they_fit():
    family = {"mechanisms": ["lapse", "forgetting"], "by": "pair", "parameters": ["lapse"]}
    models = resolve_specs(
        {"model": "bandit", "parameters": {"lapse": {"bounds": [0, 0.5]}}, "family": family}
    )
    assert [model.name for model in models] == [
        "bandit",
        "bandit+lapse",
        "bandit+lapse lapse by pair",
        "bandit+forgetting",
        "bandit+lapse+forgetting",
        "bandit+lapse+forgetting lapse by pair",
    ]
    assert {model.parameters["lapse"].bounds for model in models if "lapse" in model.mechanisms} == {(0, 0.5)}


def test_a_family_refuses_a_mechanism_that_every_member_would_have():
    with pytest.raises(learnfit.InputError, match="already has the mechanism trace"):
        resolve_specs({"model": "bandit_trace", "family": {"mechanisms": ["trace"]}})


def test_a_mechanism_that_a_model_has_is_reported_and_not_added():
    agents = learnfit.simulate("bandit_trace+trace", participants=3)
    fit = learnfit.fit(agents, ["bandit_trace", "bandit_trace+trace"], check=False)
    for result in (agents, fit):
        assert "mechanism_present" in [warning.code for warning in result.warnings]
    assert set(fit["fits"]["n_parameters"]) == {4}


def test_parameters_of_mechanisms_are_recovered():
    task = {"name": "multiarm", "trials": 600}
    result = learnfit.recover(["multiarm_delta+bias+forgetting"], task=task, participants=20)
    correlations = (
        result["recovered"].groupby("parameter").apply(lambda rows: rows["true"].corr(rows["estimate"]))
    )
    assert correlations[["bias[2]", "bias[3]", "bias[4]"]].min() > 0.8
    assert correlations["forgetting"] > 0.5


def test_mechanisms_that_occur_only_together_share_a_row():
    agents = learnfit.simulate("bandit+trace", participants=6)
    table = learnfit.fit(agents, ["bandit", "bandit+trace+lapse"], check=False)["mechanisms"]
    assert table["mechanism"].tolist() == ["trace+lapse"]
