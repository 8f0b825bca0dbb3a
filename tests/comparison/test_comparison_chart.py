"""The chart `comparison` must show the quantities that the verdict rests on."""

import pytest

import learnfit

MODELS = ["bandit:rw", "bandit:rw_asym"]
TASK = {"name": "bandit", "trials": 200, "drift": 0.1}


def get_caption(chart):
    return " ".join(chart["title"]["subtitle"])


def test_group_method_on_three_people_is_indecisive_in_verdict_table_and_chart():
    parameters = {"alpha_pos": 0.6, "alpha_neg": 0.1, "beta": 6}
    agents = learnfit.simulate("bandit:rw_asym", task=TASK, participants=3, parameters=parameters, seed=2)
    result = learnfit.fit(agents, MODELS, method="hierarchical", check=False)
    table = result["comparison"].sort_values("rank")
    assert result.summary["verdict"].startswith("bandit:rw_asym is ahead, but not clearly")
    assert "models_indistinguishable" in {warning.code for warning in result.warnings}
    assert table["p_best"].iloc[0] == result.summary["winner_probability"] < 0.9

    chart = result.chart("comparison").to_dict()
    (rows,) = (rows for rows in chart["datasets"].values() if rows and "p_best" in rows[0])
    assert [row["p_best"] for row in rows] == pytest.approx(table["p_best"].tolist())
    assert "pxp" not in str(chart)
    differences = result["fits"].pivot(index="participant", columns="model")["log_evidence"].diff(axis=1)
    lead, error = differences.iloc[:, 1].sum(), 3 * differences.iloc[:, 1].sem()
    assert [rows[1]["mean"], rows[1]["upper"]] == pytest.approx([lead, lead + max(error, 2)])


def test_caption_says_when_the_lead_does_not_survive_the_robustness_check():
    parameters = {"alpha": 0.4, "forgetting": 0.3, "beta": 6}
    agents = learnfit.simulate("bandit+forgetting", task=TASK, participants=20, parameters=parameters, seed=1)
    result = learnfit.fit(agents, MODELS)
    assert (result.summary["winner"], result.summary["robustness"]["winner"]) == tuple(MODELS[::-1])
    assert "does not survive once all models have forgetting" in get_caption(
        result.chart("comparison").to_dict()
    )
