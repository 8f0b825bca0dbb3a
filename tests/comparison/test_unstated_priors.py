import numpy as np
import pytest

import learnfit
from benchmarks.comparison import TASK, build_bandit_copy, build_two_rate_model
from learnfit.comparison.selection import run_model_selection
from learnfit_schemas.summaries.fit import FitSummary

ASYMMETRIC_RATES = {
    "gain_rate": "uniform(0.4, 0.6)",
    "loss_rate": "uniform(0.1, 0.2)",
    "beta": "uniform(4, 8)",
}


@pytest.fixture(scope="module")
def trials():
    simulation = learnfit.simulate(
        build_two_rate_model(), task=TASK, participants=24, parameters=ASYMMETRIC_RATES, seed=3
    )
    return simulation["trials"].assign(half=lambda frame: frame["participant"].astype(int) % 2)


def fit_models(trials, models, **options):
    return learnfit.fit(trials, models, check=False, **options)


@pytest.mark.parametrize("method", ["map", "ml"])
def test_widening_an_inactive_bound_a_hundredfold_keeps_the_winner(trials, method):
    narrow, wide = (
        fit_models(trials, ["bandit", build_two_rate_model(max_beta)], method=method)
        for max_beta in (20, 2000)
    )
    for result in (narrow, wide):
        assert result.summary["verdict"].startswith("two_rates is the best")
        assert "ranked by their evidence under fitted group distributions" in result.summary["verdict"]
    totals = [result["comparison"]["log_evidence"].tolist() for result in (narrow, wide)]
    assert totals[1] == pytest.approx(totals[0], abs=3)


@pytest.mark.parametrize(
    ("participant_count", "ranked_by"), [(24, "log_evidence"), (5, "log_evidence"), (4, "bic")]
)
@pytest.mark.parametrize("max_beta", [50, 5000])
def test_copy_of_a_catalogue_model_without_priors_ties_with_it(
    trials, participant_count, ranked_by, max_beta
):
    result = fit_models(
        trials, ["bandit", build_bandit_copy(max_beta)], where=f"participant <= {participant_count}"
    )
    assert (result.summary["ranked_by"], result.summary["decisive"]) == (ranked_by, False)
    assert "is the best" not in result.summary["verdict"]
    assert "models_indistinguishable" in {warning.code for warning in result.warnings}


def test_every_table_is_on_the_scale_that_ranked(trials):
    compare = {"families": {"one": ["bandit"], "two": ["two_rates"]}, "between": "half"}
    result = fit_models(trials, ["bandit", build_two_rate_model(2000)], compare=compare)
    assert result.summary["evidence_basis"] == "group_distributions"
    assert result.summary["unstated_priors"] == {"two_rates": ["gain_rate", "loss_rate", "beta"]}
    fits = result["fits"].pivot(index="participant", columns="model")
    log_evidence = fits["log_evidence"].to_numpy()
    selection = run_model_selection(log_evidence)
    assert selection.pxp[1] > 0.9
    np.testing.assert_allclose(fits["probability"], selection.probabilities)
    for name in ("comparison", "families"):
        np.testing.assert_allclose(result[name]["p_best"], selection.pxp)
    np.testing.assert_allclose(result["comparison"]["log_evidence"], log_evidence.sum(axis=0))
    (mean_difference,) = result["differences"].query("criterion == 'log_evidence'")["mean"]
    assert mean_difference == pytest.approx(np.diff(log_evidence).mean())
    best_counts = result["between_groups"].groupby("model")["n_best"].sum()
    assert best_counts.tolist() == np.bincount(log_evidence.argmax(axis=1)).tolist()


def test_few_participants_are_ranked_by_bic_and_keep_their_posterior_intervals(trials):
    narrow, result = (
        fit_models(trials, ["bandit", build_two_rate_model(max_beta)], where="participant <= 4")
        for max_beta in (20, 2000)
    )
    np.testing.assert_allclose(result["comparison"]["p_best"], narrow["comparison"]["p_best"], atol=1e-3)
    summary = FitSummary.model_validate(result.summary)
    assert (summary.ranked_by, summary.evidence_basis) == ("bic", None)
    assert "ranked by BIC, as there are too few participants" in summary.verdict
    assert result["fits"]["log_evidence"].isna().all()
    assert summary.intervals == "posterior" and result["parameters"]["lower"].notna().all()


def test_priors_decide_once_every_free_parameter_has_one(trials):
    parameters = {"alpha": {"fixed": 0.3}, "beta": {"prior": "gamma(shape=1.2, scale=5)"}}
    summary = fit_models(trials, ["bandit", build_bandit_copy() | {"parameters": parameters}]).summary
    assert (summary["evidence_basis"], summary["unstated_priors"]) == ("priors", {})


def test_participant_without_a_fit_is_left_out_of_the_group(trials):
    incomplete = trials.assign(choice=trials["choice"].mask(trials["participant"].astype(int) == 24))
    models = ["bandit", build_two_rate_model()]
    actual, expected = fit_models(incomplete, models), fit_models(trials, models, where="participant < 24")
    assert actual.summary["participants_compared"] == 23
    np.testing.assert_allclose(
        actual["comparison"]["log_evidence"], expected["comparison"]["log_evidence"], atol=1e-3
    )


def test_recovery_ranks_each_design_as_a_fit_of_its_size_would():
    result = learnfit.recover(
        ["bandit", build_two_rate_model(2000)],
        generators=["two_rates"],
        task=TASK,
        parameters=ASYMMETRIC_RATES,
        sweep={"participants": [4, 24]},
        repeats=6,
    )
    power = result["power"].set_index(["participants", "criterion"])["power"]
    assert power[4].to_dict() == {"aic": 0, "bic": 0}
    assert power[24, "log_evidence"] == 1
    assert [entry["design"] for entry in result.summary["smallest_designs"]] == [{"participants": 24}]
    assert result.summary["evidence_basis"] == "group_distributions"
    has_evidence = result["fits"].groupby("participants")["log_evidence"].count()
    assert has_evidence.to_dict() == {4: 0, 24: 6 * 24 * 2}
    assert "by BIC or log evidence" in str(result.chart("power").to_dict()["title"]["subtitle"])
