import json

import numpy as np
import pytest
from scipy import stats

import learnfit
from learnfit.comparison.selection import compute_family_evidence, count_best_models, run_model_selection


def test_selection_matches_spm_and_converged_variational_bayes(shared):
    cases = json.loads((shared / "reference" / "group_selection.json").read_text())
    assert len(cases) == 11
    tolerances = {"alpha": 1e-2, "frequency": 5e-4, "bor": 1e-5, "xp": 5e-3, "pxp": 5e-3}
    for case in cases:
        selection = run_model_selection(np.array(case["log_evidence"]))
        actual = {
            "alpha": selection.alpha,
            "frequency": selection.frequency,
            "bor": selection.omnibus_risk,
            "xp": selection.xp,
            "pxp": selection.pxp,
        }
        sources = case.keys() & {"spm12", "converged_vb", "published"}
        assert sources
        for source in sources:
            for name, tolerance in tolerances.items():
                np.testing.assert_allclose(
                    actual[name], case[source][name], atol=tolerance, rtol=0, err_msg=f"{case['name']} {name}"
                )


def test_selection_counts_participants_when_evidence_is_decisive():
    selection = run_model_selection(np.array([[0, -900]] * 7 + [[-900, 0]] * 3) - 1e5)
    assert selection.alpha.tolist() == pytest.approx([8, 4])
    assert selection.xp[0] == pytest.approx(stats.beta.sf(0.5, 8, 4), abs=1e-4)
    null_evidence, alternative_evidence = 0.5**10, 1 / (11 * 120)
    assert selection.omnibus_risk == pytest.approx(null_evidence / (null_evidence + alternative_evidence))


def test_ties_are_split_equally_and_family_evidence_is_independent_of_size():
    assert count_best_models(np.array([[1.0, 1, 0], [0, 2, 1]])).sum(axis=0).tolist() == [0.5, 1.5, 0]
    np.testing.assert_allclose(compute_family_evidence(np.full((2, 4), -3.0), [[0], [1, 2, 3]]), -3)


@pytest.fixture(scope="module")
def mixed_trials():
    """Twenty participants who perseverate and twenty who do not."""
    task = {"name": "bandit", "trials": 200, "drift": 0.1}
    parameters = {"alpha": 0.3, "beta": 5, "tau": 0.5, "phi": [3] * 20 + [0] * 20}
    trials = learnfit.simulate("bandit_trace", task=task, parameters=parameters, seed=2)["trials"]
    participant_number = trials["participant"].astype(int)
    return trials.assign(
        kind=np.where(participant_number <= 20, "sticky", "plain"), parity=participant_number % 2
    )


def test_fit_compares_groups_families_and_paired_differences(mixed_trials):
    models = ["bandit", "bandit:rw_decay", "bandit_trace"]
    families = {"no trace": ["bandit", "bandit:rw_decay"], "trace": ["bandit_trace"]}
    result = learnfit.fit(
        mixed_trials, models, compare={"between": "kind", "families": families}, check=False
    )
    frequency = result["between_groups"].set_index(["group", "model"])["frequency"]
    assert frequency["sticky", "bandit_trace"] > 0.75 and frequency["plain", "bandit"] > 0.6
    assert result.summary["groups_same_probability"] < 0.001
    assert result["families"]["n_best"].tolist() == pytest.approx([20, 20], abs=3)
    assert "models_indistinguishable" in {warning.code for warning in result.warnings}

    bic = result["fits"].pivot(index="participant", columns="model", values="bic")
    differences = result["differences"].query("criterion == 'bic'")
    assert len(differences) == 3
    for row in differences.itertuples():
        interval = stats.ttest_rel(bic[row.model], bic[row.other]).confidence_interval()
        assert [row.lower, row.upper, row.p_value] == pytest.approx(
            [*interval, stats.wilcoxon(bic[row.model], bic[row.other]).pvalue]
        )

    by_parity = learnfit.fit(mixed_trials, models, compare={"between": "parity"}, evidence=False, check=False)
    assert by_parity.summary["groups_same_probability"] > 0.5 and by_parity.summary["ranked_by"] == "bic"


def test_the_verdict_names_a_clear_winner(mixed_trials):
    result = learnfit.fit(mixed_trials, ["bandit", "bandit_trace"], where="kind == 'sticky'")
    assert result.summary["verdict"].startswith("bandit_trace is the best of these models")
    assert "models_indistinguishable" not in {warning.code for warning in result.warnings}
