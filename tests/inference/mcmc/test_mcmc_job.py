"""The method mcmc through the public functions, the plan and the service."""

import io

import arviz_stats
import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit.data.sources import LocalSources
from learnfit.inference.mcmc import cost
from learnfit.planning import make_plan
from learnfit_schemas.jobs import parse_spec
from learnfit_workers.store.codec import decode_output, encode_output
from tests.inference.helpers import get_warning_codes
from tests.inference.mcmc.bernoulli import SHORT_RUN, make_bernoulli_model, make_bernoulli_trials
from tests.service.processes import Server

SUCCESS_COUNTS = [2, 5, 7, 8, 9, 11]
# The keys of batch outputs that grow with the number of draws or participants.
LARGE_KEYS = {"z", "z_draws", "site_curvature", "draws"}


@pytest.fixture(scope="module")
def simulation():
    parameters = {"alpha_pos": "uniform(0.4, 0.6)", "alpha_neg": "uniform(0.02, 0.08)", "beta": 6}
    task = {"name": "bandit", "trials": 80, "reward_probabilities": [0.4, 0.6]}
    return learnfit.simulate("bandit:rw_asym", task=task, participants=16, parameters=parameters, seed=2)


@pytest.fixture(scope="module")
def comparison_fit(simulation):
    return learnfit.fit(
        simulation, ["bandit:rw", "bandit:rw_asym"], method="mcmc", mcmc={"participant_draws": True}
    )


def test_a_default_run_converges_and_loo_selects_the_generating_model(comparison_fit):
    group, comparison = comparison_fit["group"], comparison_fit["comparison"]
    assert not {"not_converged", "models_indistinguishable"} & set(get_warning_codes(comparison_fit))
    assert group["r_hat"].max() <= 1.01 and group["ess_bulk"].min() >= 400
    assert comparison_fit["fits"]["converged"].all()
    assert (
        comparison_fit.summary["winner"] == "bandit:rw_asym"
        and "PSIS-LOO" in comparison_fit.summary["verdict"]
    )
    assert comparison["log_evidence"].to_numpy() == pytest.approx(comparison["elpd_loo"])
    mean = group.set_index(["model", "parameter", "term"]).loc["bandit:rw_asym", "alpha_pos", "mean"]
    assert mean["lower"] < 0.5 < mean["upper"]
    assert comparison_fit.summary["checks"][0]["checked"] and len(comparison_fit["predictive_check"])


def test_arviz_reads_the_draws_and_agrees_with_the_tables(comparison_fit):
    tree = learnfit.to_arviz(comparison_fit, model="bandit:rw_asym")
    assert dict(tree.posterior["beta"].sizes) == {"chain": 4, "draw": 500, "participant": 16}
    row = (
        comparison_fit["group"].set_index(["model", "parameter", "term"]).loc["bandit:rw_asym", "beta", "sd"]
    )
    summary = arviz_stats.summary(tree, var_names=["beta.sd"], round_to="none").iloc[0]
    assert summary[["mean", "r_hat", "ess_bulk"]].tolist() == pytest.approx(
        row[["estimate", "r_hat", "ess_bulk"]].tolist()
    )
    assert arviz_stats.loo(tree).elpd == pytest.approx(comparison_fit["comparison"]["elpd_loo"][1], abs=0.05)
    participant_row = (
        comparison_fit["parameters"]
        .set_index(["model", "participant", "parameter"])
        .loc["bandit:rw_asym", "12", "beta"]
    )
    assert float(tree.posterior["beta"].sel(participant="12").quantile(0.975)) == pytest.approx(
        participant_row["upper"]
    )


def test_to_arviz_rejects_a_missing_or_unknown_model_and_a_result_without_draws(comparison_fit, simulation):
    for result, model, message in (
        (comparison_fit, None, "Set `model` to one of"),
        (comparison_fit, "bandit:wr", "bandit:rw"),
        (simulation, None, "method mcmc"),
    ):
        with pytest.raises(learnfit.InputError, match=message):
            learnfit.to_arviz(result, model=model)


def test_draws_downloaded_as_csv_match_the_library_in_arviz(tmp_path):
    frame = make_bernoulli_trials(SUCCESS_COUNTS, 12)
    mcmc_options = SHORT_RUN | {"participant_draws": True}
    frame.to_csv(tmp_path / "trials.csv", index=False)
    spec = {"kind": "fit", "models": [make_bernoulli_model()], "method": "mcmc", "mcmc": mcmc_options}
    spec["data"] = {"path": str(tmp_path / "trials.csv")}
    with Server(tmp_path, workers=2) as server:
        job = server.client.wait(server.client.submit(server.client.with_uploads(spec)).id)
        files = [
            server.client.http.get(f"/v1/jobs/{job.id}/tables/{name}?format=csv").raise_for_status().content
            for name in ("draws", "participant_draws")
        ]
    remote_posterior = learnfit.to_arviz(*(pd.read_csv(io.BytesIO(file)) for file in files)).posterior
    local_posterior = learnfit.to_arviz(learnfit.run(spec)).posterior
    for name in ("p.mean", "p.sd", "p"):
        assert remote_posterior[name].to_numpy() == pytest.approx(local_posterior[name].to_numpy(), rel=1e-12)


class StoredOutputs(list):
    """A stage's outputs, encoded as in the store. Decoding an output adds its keys to `read_keys`."""

    def __init__(self, outputs, read_keys):
        super().__init__(map(encode_output, outputs))
        self.read_keys = read_keys

    def __getitem__(self, index):
        output = decode_output(super().__getitem__(index))
        self.read_keys.update(output)
        return output

    def __iter__(self):
        return (self[i] for i in range(len(self)))


def test_batches_may_run_twice_in_any_order_and_a_replay_reads_no_draws(monkeypatch):
    monkeypatch.setattr(cost, "estimate_iteration_seconds", lambda bound_model: 0.07)
    monkeypatch.setattr(cost, "MIN_DRAWS_BEFORE_THINNING", 40)
    frame = make_bernoulli_trials(SUCCESS_COUNTS, 12)
    mcmc_options = SHORT_RUN | {"max_iterations": 80, "min_ess": 40, "participant_draws": True}
    spec = {
        "kind": "fit",
        "data": {"dataset": "d"},
        "models": [make_bernoulli_model()],
        "method": "mcmc",
        "mcmc": mcmc_options,
    }
    steps = make_plan(parse_spec(spec), LocalSources({"d": frame})).create_steps()
    stages = [next(steps)]
    read_keys, written_keys = set(), set()
    with pytest.raises(StopIteration) as stop:
        while True:
            stage = stages[-1]
            stage.run_batch(stage.batch_count - 1)
            outputs = [stage.run_batch(i) for i in reversed(range(stage.batch_count))][::-1]
            written_keys.update(*outputs)
            read_keys.clear()
            stages.append(steps.send(StoredOutputs(outputs, read_keys)))
            assert not read_keys & LARGE_KEYS
    assert written_keys >= LARGE_KEYS
    assert [stage.batch_count for stage in stages if stage.name == "sample"] == [2] * 6
    assert np.all(np.diff([stage.end_progress for stage in stages]) >= 0)
    draws = stop.value.value["draws"]
    pd.testing.assert_frame_equal(
        draws, learnfit.fit(frame, make_bernoulli_model(), method="mcmc", mcmc=mcmc_options)["draws"]
    )
    assert draws["draw"].max() == 40 and not draws["value"].duplicated().any()


def test_sampling_continues_until_convergence():
    mcmc_options = {"draws": 50, "min_ess": 1300}
    result = learnfit.fit(
        make_bernoulli_trials(SUCCESS_COUNTS, 12),
        make_bernoulli_model(),
        method="mcmc",
        mcmc=mcmc_options,
        check=False,
    )
    assert result["comparison"]["iterations"][0] >= 400
    assert result["group"]["ess_bulk"].min() >= 1300
    assert "not_converged" not in get_warning_codes(result)


def test_non_convergence_is_the_first_warning_and_starts_the_verdict(simulation):
    result = learnfit.fit(
        simulation, make_bernoulli_model(), method="mcmc", mcmc=SHORT_RUN, cross_validation={"folds": 2}
    )
    codes = get_warning_codes(result)
    # One warning is for the full fit, and one for its training fits.
    assert codes[:2] == ["not_converged"] * 2 and "winner_misfits" in codes
    assert "effective draws, below 400" in result.warnings[0].message
    assert "not converge" in result.summary["verdict"].split(".")[0]
    assert not result["fits"]["converged"].any()
    assert np.isfinite(result["cross_validation"]["held_out_nll"]).all()


def test_held_out_trials_do_not_affect_the_chains():
    # Every participant has six successes followed by six failures.
    options = {"method": "mcmc", "mcmc": SHORT_RUN, "cross_validation": {"test": "trial > 6"}}
    table = learnfit.fit(make_bernoulli_trials([6] * 6, 12), make_bernoulli_model(), **options)[
        "cross_validation"
    ]
    assert table["training_nll"].max() < 1 and table["held_out_nll"].min() > 12


def test_an_influential_participant_is_named_in_a_warning():
    result = learnfit.fit(
        make_bernoulli_trials([100] * 7 + [196], 200), make_bernoulli_model(), method="mcmc", check=False
    )
    (warning,) = [warning for warning in result.warnings if warning.code == "loo_unreliable"]
    assert "1 of 8 participants ('8')" in warning.message


def test_a_participant_without_scored_trials_does_not_affect_the_draws(monkeypatch):
    # At this cost, each participant is a separate batch.
    monkeypatch.setattr(cost, "estimate_sweep_seconds", lambda bound_model: 0.02)
    frame = make_bernoulli_trials([*SUCCESS_COUNTS, 6], 12).assign(
        forced=lambda rows: (rows["participant"] == 7).astype(int)
    )
    mcmc_options = SHORT_RUN | {"participant_draws": True}
    results = [
        learnfit.fit(rows, make_bernoulli_model(), method="mcmc", mcmc=mcmc_options)
        for rows in (frame, frame[:-12])
    ]
    for name in ("draws", "participant_draws", "loo"):
        pd.testing.assert_frame_equal(results[0][name], results[1][name])
    assert results[0]["fits"]["log_evidence"].isna().tolist() == [False] * 6 + [True]
    assert np.isnan(results[0]["parameters"]["estimate"].iloc[-1])


def test_a_fixed_parameter_keeps_its_value():
    model = make_bernoulli_model("cap * p", ("cap", "p"), parameters={"cap": {"fixed": 0.5}})
    group = learnfit.fit(make_bernoulli_trials([50] * 8, 200), model, method="mcmc", mcmc=SHORT_RUN)["group"]
    assert set(group["parameter"]) == {"p"}
    assert group.set_index("term")["estimate"]["mean"] == pytest.approx(0.5, abs=0.02)


def test_recover_with_mcmc_recovers_the_parameters():
    fit = {"method": "mcmc", "mcmc": SHORT_RUN | {"draws": 100}}
    table = learnfit.recover("bandit:rw", participants=25, fit=fit, seed=1)["parameter_recovery"]
    assert table["pearson_r"].min() > 0.5 and table["coverage"].min() > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mcmc": {"chains": 2}}, "need the method mcmc"),
        ({"method": "mcmc", "mcmc": {"chains": 1}}, "greater than or equal to 2"),
        ({"method": "mcmc", "mcmc": {"chains": 64, "draws": 20_000}}, "the limit is 200,000,000"),
        ({"method": "mcmc", "where": "participant < 3"}, "needs 3 participants"),
    ],
)
def test_invalid_mcmc_options_are_rejected(options, message):
    with pytest.raises(learnfit.InputError, match=message):
        learnfit.fit(make_bernoulli_trials([2] * 200, 4), make_bernoulli_model(), **options)
