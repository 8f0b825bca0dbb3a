"""Summaries against plain pandas on the job's own rows, and against what must be true of any recovery."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import learnfit
from learnfit.comparison.selection import run_model_selection
from learnfit.core import plan

MODELS = ["bandit:rw", "bandit:rw_asym"]
SHORT_TASK = {"name": "bandit", "trials": 60}
QUICK_FIT = {"method": "ml", "evidence": False}
AGENT_KEYS = ["generated_by", "repeat", "participant"]


def select_true_model_rows(table):
    return table[table["generated_by"] == table["model"]].set_index("parameter")


def make_changed_model(model, **parameters):
    return {"model": model, "name": "changed", "parameters": parameters}


@pytest.fixture(scope="module")
def result():
    return learnfit.recover(MODELS, task=SHORT_TASK, participants=25, repeats=4, fit={"method": "ml"}, seed=3)


def test_parameter_recovery_follows_from_the_recovered_values(result):
    groups = result["recovered"].dropna(subset="true").groupby(["generated_by", "model", "parameter"])
    table = result["parameter_recovery"]
    assert len(table) == groups.ngroups == 2 + 3 + 2
    for row in table.itertuples():
        rows = groups.get_group((row.generated_by, row.model, row.parameter))
        error = rows["estimate"] - rows["true"]
        assert (row.n, row.bias, row.rmse) == pytest.approx((100, error.mean(), (error**2).mean() ** 0.5))
        assert row.pearson_r == pytest.approx(stats.pearsonr(rows["true"], rows["estimate"]).statistic)
        assert row.spearman_r == pytest.approx(stats.spearmanr(rows["true"], rows["estimate"]).statistic)
        assert row.coverage == pytest.approx(rows["true"].between(rows["lower"], rows["upper"]).mean())
        assert row.at_bound == pytest.approx(rows["at_bound"].mean())


def test_true_values_are_those_generated(result):
    merged = result["recovered"].merge(result["generated"], how="left", on=[*AGENT_KEYS, "parameter"])
    np.testing.assert_array_equal(merged["true"], merged["value"])
    assert merged.drop_duplicates([*AGENT_KEYS, "parameter"])["value"].dropna().is_unique


@pytest.mark.parametrize(("criterion", "sign"), [("aic", -0.5), ("bic", -0.5), ("log_evidence", 1)])
def test_model_recovery_follows_from_the_fits(result, criterion, sign):
    scores = result["fits"].pivot(index=AGENT_KEYS, columns="model", values=criterion)
    best = (sign * scores).idxmax(axis=1)

    def get_criterion_rows(name, *keys):
        return result[name].query(f"criterion == {criterion!r}").set_index(["generated_by", *keys])

    for true, other in (MODELS, MODELS[::-1]):
        for selected in MODELS:
            share = get_criterion_rows("confusion", "selected").loc[(true, selected), "share"]
            inverse = get_criterion_rows("inversion", "selected").loc[(true, selected), "share"]
            assert share == pytest.approx((best[true] == selected).mean())
            assert inverse == pytest.approx((best[true] == selected).sum() / (best == selected).sum())
        difference = scores.loc[true, true] - scores.loc[true, other]
        assert get_criterion_rows("differences").loc[true, "mean_difference"] == pytest.approx(
            difference.mean()
        )
        beta = result["generated"].query("parameter == 'beta'").set_index(AGENT_KEYS).loc[true, "value"]
        actual = get_criterion_rows("difference_correlations", "parameter").loc[
            (true, "beta"), ["pearson_r", "p_value"]
        ]
        assert tuple(actual) == pytest.approx(tuple(stats.pearsonr(beta[difference.index], difference)))
        pxp = [
            run_model_selection(sign * g[[true, other]].to_numpy()).pxp[0]
            for _, g in scores.loc[true].groupby("repeat")
        ]
        assert get_criterion_rows("power").loc[true, "ahead"] == np.mean(np.array(pxp) > 0.5)
        assert get_criterion_rows("power").loc[true, "power"] == np.mean(np.array(pxp) >= 0.9)
        assert get_criterion_rows("power").loc[true, "decisive"] == np.mean(np.array(pxp) >= 0.9)


def test_estimates_and_their_errors_are_correlated(result):
    rows = select_true_model_rows(result["recovered"]).query("model == 'bandit:rw'")
    alpha, beta = (rows.loc[name].reset_index() for name in ("alpha", "beta"))
    actual = select_true_model_rows(result["estimate_correlations"]).loc["alpha"]
    assert actual["pearson_r"] == pytest.approx(alpha["estimate"].corr(beta["estimate"]))
    assert actual["true_r"] == pytest.approx(alpha["true"].corr(beta["true"]))
    errors = [rows["estimate"] - rows["true"] for rows in (alpha, beta)]
    assert actual["error_r"] == pytest.approx(errors[0].corr(errors[1]))


def test_summary_is_plain_json_with_a_verdict(result):
    assert json.loads(json.dumps(result.summary, allow_nan=False))["fits"] == 400
    share = (
        result["confusion"].query("criterion == 'log_evidence' and generated_by == selected")["share"].min()
    )
    assert f"By log evidence, the true model fits best for {share:.0%} of" in result.summary["verdict"]


def test_intervals_cover_parameters_drawn_from_the_prior():
    result = learnfit.recover("bandit:rw", participants=800, draw_from="prior", seed=1)
    table = result["parameter_recovery"]
    assert len(table) == 2
    assert table["coverage"].between(0.92, 0.98).all()
    assert (table["with_interval"] == 1).all()


def test_missing_intervals_are_counted_separately_and_reported():
    result = learnfit.recover(
        "bandit:rw", task=SHORT_TASK, parameters={"alpha": "uniform(0.8, 1)"}, fit=QUICK_FIT
    )
    rows, alpha = (
        select_true_model_rows(result["recovered"]).loc["alpha"],
        select_true_model_rows(result["parameter_recovery"]).loc["alpha"],
    )
    with_interval = rows.dropna(subset="lower")
    assert alpha["with_interval"] == len(with_interval) / 100 < 0.9
    assert (
        alpha["coverage"]
        == with_interval["true"].between(with_interval["lower"], with_interval["upper"]).mean()
    )
    assert [warning.code for warning in result.warnings] == ["intervals_missing"]


@pytest.mark.parametrize("method", ["ml", "map", "hierarchical", "mcmc"])
def test_identical_models_split_evenly(method):
    identical_models = [{"model": "bandit:rw", "name": name} for name in ("one", "two")]
    short_chains = (
        {"mcmc": {"chains": 2, "warmup": 40, "draws": 50, "max_iterations": 50}} if method == "mcmc" else {}
    )
    result = learnfit.recover(
        identical_models, task=SHORT_TASK, participants=12, fit={"method": method} | short_chains
    )
    for name in ("confusion", "inversion", "group_confusion"):
        assert set(result[name]["share"]) == {0.5}
    assert set(result["differences"]["mean_difference"]) == {0}
    assert result["difference_correlations"]["pearson_r"].isna().all()


@pytest.mark.parametrize("fit", [QUICK_FIT, {}])
def test_parameter_without_effect_is_not_recovered(fit):
    model = make_changed_model("bandit_trace", phi={"fixed": 0})
    table = select_true_model_rows(
        learnfit.recover(model, task=SHORT_TASK, participants=200, fit=fit)["parameter_recovery"]
    )
    assert list(table.index) == ["alpha", "tau", "beta"]
    assert not abs(table.loc["tau", "pearson_r"]) > 0.2
    assert table.loc["alpha", "pearson_r"] > 0.4


def test_constant_generating_value_has_bias_but_no_correlation():
    result = learnfit.recover(
        "bandit:rw", participants=40, parameters={"alpha": 0.3, "beta": "uniform(3, 9)"}
    )
    alpha = select_true_model_rows(result["parameter_recovery"]).loc["alpha"]
    assert alpha[["pearson_r", "pearson_lower", "spearman_r"]].isna().all()
    assert abs(alpha["bias"]) < alpha["rmse"] < 0.15
    assert "no correlation for alpha of bandit:rw" in result.summary["verdict"]


def test_parameters_apply_to_the_models_that_have_them():
    models = ["bandit:qqw", "bandit:rw", make_changed_model("bandit:rw", beta={"fixed": 2})]
    parameters = {"a": "uniform(0.1, 0.7)", "b": "uniform(a, 1)", "beta": 5}
    model_parameters = {"bandit:rw": {"beta": 7}}
    result = learnfit.recover(
        models,
        task=SHORT_TASK,
        participants=20,
        parameters=parameters,
        parameters_of=model_parameters,
        fit=QUICK_FIT,
    )
    generated = result["generated"].pivot(index=AGENT_KEYS, columns="parameter", values="value")
    assert generated.groupby("generated_by")["beta"].agg(set).to_dict() == {
        "bandit:qqw": {5},
        "bandit:rw": {7},
        "changed": {2},
    }
    assert (generated.loc["bandit:qqw"].eval("b - a") > 0).all()


def test_each_level_of_a_split_parameter_recovers_the_plain_one():
    task = {"name": "bandit", "reward_probabilities": [[0.3, 0.7], [0.8, 0.2]]}
    models = ["bandit:rw", make_changed_model("bandit:rw", alpha={"by": "condition"})]
    table = learnfit.recover(models, task=task, participants=40, fit={"evidence": False})[
        "parameter_recovery"
    ]
    split = table.query("model == 'changed'")
    assert list(split["parameter"]) == ["alpha[1]", "alpha[2]", "beta"] * 2
    assert (split["pearson_r"] > 0.4).all()


def test_generator_need_not_be_fitted():
    result = learnfit.recover(
        MODELS, generators=["bandit_trace"], task=SHORT_TASK, participants=20, fit=QUICK_FIT
    )
    assert set(result["confusion"]["generated_by"]) == {"bandit_trace"}
    assert "power" not in result.tables
    assert "bandit_trace was not fitted" in result.summary["verdict"]


def test_models_with_nothing_to_estimate_can_be_compared():
    fixed = [
        make_changed_model("bandit:rw", alpha={"fixed": 0.3}, beta={"fixed": beta}) | {"name": name}
        for name, beta in (("random", 0), ("greedy", 20))
    ]
    result = learnfit.recover(fixed, task=SHORT_TASK, participants=10)
    assert result["parameter_recovery"].empty
    assert result["recovered"].empty
    assert set(result["confusion"].query("generated_by == selected")["share"]) == {1}


@pytest.mark.parametrize("participants", [1, 2, 3, 4])
def test_groups_of_one_to_four_give_complete_tables(participants):
    result = learnfit.recover(MODELS, task=SHORT_TASK, participants=participants, fit=QUICK_FIT)
    assert set(result["parameter_recovery"]["n"]) == {participants}
    assert result["confusion"].groupby(["generated_by", "criterion"])["share"].sum().eq(1).all()


def test_agents_with_zero_likelihood_are_reported():
    def make_coin_model(name, probability):
        trial = f"observe(choice, [{probability}, 1 - {probability}])"
        return {"definition": {"name": name, "task": "bandit", "trial": trial}}

    result = learnfit.recover(
        [make_coin_model("fair", 0.5), make_coin_model("stuck", 1)], task=SHORT_TASK, participants=5
    )
    assert result["fit_quality"].set_index(["generated_by", "model"]).loc[("fair", "stuck"), "failed"] == 5
    assert set(result["confusion"].query("generated_by == 'fair'")["share"].isna()) == {True}
    assert "fits_failed" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("method", ["map", "hierarchical"])
def test_tables_do_not_depend_on_the_batches(method, monkeypatch):
    options = {"task": SHORT_TASK, "participants": 11, "repeats": 3, "fit": {"method": method}}
    large_batches = learnfit.recover(MODELS, generators=MODELS[:1], **options)
    monkeypatch.setattr(plan, "BATCH_SECONDS", 0.02)
    small_batches = learnfit.recover(MODELS, generators=MODELS[:1], **options)
    assert len(list(small_batches.tables.pieces("fits"))) > len(list(large_batches.tables.pieces("fits")))
    for name in large_batches.tables:
        pd.testing.assert_frame_equal(small_batches[name], large_batches[name])


def test_estimate_gives_the_size_without_running():
    spec = {"kind": "recover", "models": MODELS, "participants": 1000, "repeats": 500}
    cost, smaller_cost = learnfit.estimate(spec), learnfit.estimate(spec | {"repeats": 50})
    assert (cost.fits, cost.trials) == (2_000_000, 200_000_000)
    assert cost.cpu_seconds == pytest.approx(10 * smaller_cost.cpu_seconds)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"alhpa": 0.3}}, "parameters.alhpa: .*Did you mean 'alpha'"),
        ({"parameters": {"alpha": 3}}, "parameters.alpha: 3 lies outside"),
        ({"parameters_of": {"bandit:wr": {}}}, "parameters_of: .*Did you mean 'bandit:rw'"),
        ({"parameters_of": {"bandit:rw": {"alpha_pos": 1}}}, "parameters_of.bandit:rw.alpha_pos: Unknown"),
        ({"models": make_changed_model("bandit", beta={"fixed": 1}), "parameters": {"beta": 2}}, "fixes it"),
        ({"models": ["bandit", "two_step"]}, "cannot be compared"),
        (
            {"models": ["two_step", "two_step_stakes"], "task": "two_step", "generators": ["two_step"]},
            "column stake",
        ),
        ({"generators": ["bandit:rw", "bandit:qwq"]}, "generators.1: .*Did you mean 'qqw'"),
        ({"generators": [{"model": "bandit:qqw", "name": "bandit:rw"}]}, "generators.0: .*name"),
        ({"participants": 2, "fit": {"method": "hierarchical"}}, "fit.method: This group fit needs"),
        ({"participants": 50_000, "fit": {"method": "hierarchical"}}, "too large for hierarchical"),
        ({"participants": 1_000_000, "repeats": 10}, "the limit is 2,000,000"),
        ({"fit": {"method": "mpa"}}, "fit.method: .*Did you mean 'map'"),
        ({"fit": {"mcmc": {"chains": 2}}}, "fit.mcmc: .*need the method mcmc"),
        ({"task": {"name": "bandit", "trials": 0}}, "task.trials: "),
        ({"data": "trials.csv"}, "`data` goes with `from_fit`"),
    ],
)
def test_invalid_spec_is_refused(options, message):
    with pytest.raises(learnfit.InputError, match=message):
        learnfit.recover(**{"models": MODELS} | options)
