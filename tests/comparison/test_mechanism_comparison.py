import numpy as np
import pytest
from scipy.special import logit

import learnfit
from learnfit.comparison.criteria import ModelScores
from learnfit.comparison.mechanisms import compare_mechanisms
from learnfit.modelling.families import resolve_models

TASK = {"name": "bandit", "trials": 200, "drift": 0.1}


@pytest.fixture(scope="module")
def forgetful_agents():
    parameters = {"alpha": "uniform(0.3, 0.6)", "forgetting": "uniform(0.3, 0.5)", "beta": "uniform(5, 8)"}
    return learnfit.simulate("bandit+forgetting", task=TASK, participants=20, parameters=parameters, seed=1)


def test_family_of_mechanisms_gives_each_ones_probability(forgetful_agents):
    family = {"model": "bandit", "family": {"mechanisms": ["forgetting", "bias"]}}
    families = {"with": ["bandit+bias", "bandit+forgetting+bias"], "without": ["bandit", "bandit+forgetting"]}
    result = learnfit.fit(forgetful_agents, family, compare={"families": families}, check=False)
    table = result["mechanisms"].set_index("mechanism")
    assert table["outcome"].to_dict() == {"forgetting": "supported", "bias": "unsupported"}
    assert table["probability"]["forgetting"] > 0.9
    assert table["p_best"]["bias"] == pytest.approx(result["families"]["p_best"][0])
    assert table[["models_with", "models_without", "matched"]].values.tolist() == [[2, 2, True]] * 2
    verdict = result.summary["verdict"]
    assert "supports forgetting (probability 1.00" in verdict and "does not support bias" in verdict
    assert "other ways" not in verdict


@pytest.mark.parametrize(
    "rival", ["bandit:rw_asym", {"model": "bandit", "parameters": {"alpha": {"fixed": 0.01}}}]
)
def test_models_that_differ_in_more_than_the_mechanism_are_flagged(forgetful_agents, rival):
    result = learnfit.fit(forgetful_agents, ["bandit+forgetting", rival], check=False)
    assert result["mechanisms"]["matched"].tolist() == [False]
    assert "with and without forgetting differ in other ways too" in result.summary["verdict"]


def test_mechanism_that_every_model_has_gets_no_row(forgetful_agents):
    result = learnfit.fit(forgetful_agents, ["bandit+forgetting", "bandit+forgetting+bias"], check=False)
    assert result["mechanisms"]["mechanism"].tolist() == ["bias"]
    assert result["mechanisms"]["p_best"][0] == pytest.approx(result["comparison"]["p_best"][1])


def test_mechanism_that_half_of_the_people_have_is_supported_without_a_majority():
    parameters = {"alpha": 0.3, "beta": 5, "bias": [0] * 10 + [2] * 10}
    agents = learnfit.simulate("bandit+bias", task=TASK, parameters=parameters, seed=1)
    result = learnfit.fit(agents, ["bandit", "bandit+bias"], check=False)
    assert result["mechanisms"]["frequency"][0] == pytest.approx(0.5, abs=0.1)
    assert result["mechanisms"]["p_best"][0] == pytest.approx(0.5, abs=0.1)
    assert "supports bias (probability 1.00, needed by an estimated" in result.summary["verdict"]


def compare_with_given_evidence(model_names, log_evidence):
    scores = ModelScores(
        model_names, np.ones(len(log_evidence), bool), {"log_evidence": np.array(log_evidence)}
    )
    return {row.mechanism: row for row in compare_mechanisms(scores, resolve_models(model_names))}


def test_probability_weighs_a_uniform_share_of_people_against_none():
    # The evidence for a uniform share r is the integral of r (1 - r)^3 e^20 = e^20 / 20. For none it is 1.
    log_evidence = [[0.0, 20]] + [[0, -50]] * 3
    probability = compare_with_given_evidence(["bandit", "bandit+bias"], log_evidence)["bias"].probability
    assert logit(probability) == pytest.approx(20 - np.log(20), abs=1e-3)


def test_uninformative_data_leave_a_mechanism_undecided():
    row = compare_with_given_evidence(["bandit", "bandit+bias"], np.zeros((200, 2)))["bias"]
    assert (row.outcome, row.probability) == ("undecided", pytest.approx(0.5))


def test_mechanism_that_imitates_the_true_one_is_unsupported():
    model_names = ["bandit", "bandit+trace", "bandit+bias", "bandit+trace+bias"]
    rows = compare_with_given_evidence(model_names, [[-30.0, 0, -1, -2]] * 60)
    assert (rows["trace"].outcome, rows["bias"].outcome) == ("supported", "unsupported")


def test_group_method_asks_whether_the_whole_group_needs_the_mechanism(forgetful_agents):
    result = learnfit.fit(
        forgetful_agents, ["bandit", "bandit+forgetting"], method="hierarchical", check=False
    )
    assert result["mechanisms"]["probability"][0] == pytest.approx(result["comparison"]["p_best"][1])
    assert "supports forgetting (probability 1.00)" in result.summary["verdict"]


def test_catalogue_models_alone_get_no_table(forgetful_agents):
    assert "mechanisms" not in learnfit.fit(forgetful_agents, ["bandit", "bandit_trace"], check=False).tables
