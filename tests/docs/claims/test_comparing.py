import pytest


def test_verdict_and_rank_name_the_generating_model(page):
    result = page.find_example("families").variables.result
    assert result.summary["winner"] == "bandit_trace:rw"
    assert result.summary["verdict"].startswith("bandit_trace:rw ")
    assert result["comparison"].query("rank == 1")["model"].tolist() == ["bandit_trace:rw"]


def test_models_are_ranked_by_log_evidence_under_a_dirichlet_prior_of_1(page):
    summary = page.find_example("families").variables.result.summary
    assert summary["ranked_by"] == "log_evidence"
    assert summary["dirichlet_prior"] == 1


def test_comparison_columns_have_their_stated_meanings(page):
    result = page.find_example("families").variables.result
    comparison = result["comparison"].set_index("model")
    for criterion in ("nll", "aic", "bic", "log_evidence"):
        totals = result["fits"].groupby("model")[criterion].sum()
        assert comparison[criterion].to_dict() == pytest.approx(totals.to_dict())
    assert comparison["n_best"].sum() == pytest.approx(20)
    assert comparison["frequency"].sum() == pytest.approx(1)
    risk = result.summary["omnibus_risk"]
    assert comparison["pxp"].tolist() == pytest.approx(((1 - risk) * comparison["xp"] + risk / 3).tolist())


def test_winner_is_flagged_when_its_probability_is_under_the_threshold(page):
    result = page.find_example("families").variables.result
    has_warning = "models_indistinguishable" in [warning.code for warning in result.warnings]
    assert has_warning == (result["comparison"]["p_best"].max() < 0.9)


def test_family_with_a_trace_beats_the_larger_family(page):
    families = page.find_example("families").variables.result["families"].set_index("family")
    assert families["pxp"]["trace"] > families["pxp"]["no trace"]


def test_the_agents_mechanism_is_supported_and_the_other_is_not(page):
    table = page.find_example('result["mechanisms"]').variables.result["mechanisms"].set_index("mechanism")
    assert table["outcome"].to_dict() == {"forgetting": "supported", "bias": "unsupported"}
    assert (table["probability"] >= table["p_best"]).all()
