import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit.jobs.recover.power import find_smallest_designs, find_unconfirmed_designs
from learnfit.jobs.recover.sweep import RESERVED_COLUMNS
from learnfit_schemas.recover import RecoverSpec

QUICK_FIT = {"method": "ml", "evidence": False, "starts": 4}
MODELS = ["bandit:rw", "bandit:rw_asym"]
ASYMMETRIC_RATES = {"alpha_pos": 0.5, "alpha_neg": 0.1}


def run_sweep(values, models="bandit:rw", **options):
    return learnfit.recover(
        models, sweep=values, **{"participants": 8, "repeats": 1, "fit": QUICK_FIT} | options
    )


@pytest.fixture(scope="module")
def result():
    values = {"trials": [400, 20, 200], "beta": [0, 8]}
    task = {"name": "bandit", "drift": 0.1}
    return run_sweep(values, MODELS, task=task, parameters=ASYMMETRIC_RATES, participants=12, repeats=6)


def test_every_table_gains_the_sweeps_columns(result):
    for name, table in result.tables.items():
        assert list(table.columns[:3]) == ["trials", "beta", "generated_by"], name
        assert len(table[["trials", "beta"]].drop_duplicates()) == 6
    beta = result["generated"].query("parameter == 'beta'")
    assert (beta["value"] == beta["beta"]).all()


def test_swept_name_cannot_shadow_a_result_column(result):
    assert {name for table in result.tables.values() for name in table.columns[2:]} <= RESERVED_COLUMNS
    rule = {"update": "bias * (r - Q)", "parameters": {"bias": {"bounds": [0, 1]}}}
    model = {"model": "bandit", "rule": rule}
    with pytest.raises(learnfit.InputError, match=r"Write parameters\.bias"):
        run_sweep({"bias": [0.1, 0.2]}, model)
    assert set(run_sweep({"parameters.bias": [0.1, 0.2]}, model)["confusion"]["parameters.bias"]) == {
        0.1,
        0.2,
    }


def test_power_rises_with_trials_and_the_smallest_design_is_named(result):
    power = result["power"].query("criterion == 'bic' and generated_by == 'bandit:rw_asym'")
    power = power.set_index(["beta", "trials"])["power"].sort_index()
    assert (power[0] == 0).all()
    assert power[8, 20] < power[8, 200] < 0.8
    assert power[8, 400] == 1
    (smallest,) = result.summary["smallest_designs"]
    assert (smallest["design"], smallest["total_trials"]) == ({"trials": 400, "beta": 8}, 4800)
    assert (
        "smallest design with 80% power for every model: trials = 400, beta = 8" in result.summary["verdict"]
    )
    assert "few_repeats" in [warning.code for warning in result.warnings]


def test_each_noise_level_has_its_own_smallest_design():
    values = {"report_noise": [0.01, 0.05], "participants": [16, 12, 4]}
    parameters = ASYMMETRIC_RATES | {"alpha": 0.3}
    result = run_sweep(values, ["rating:rw", "rating:rw_asym"], parameters=parameters, repeats=6)
    assert [actual["design"] for actual in result.summary["smallest_designs"]] == [
        {"report_noise": 0.01, "participants": 12},
        {"report_noise": 0.05, "participants": 12},
    ]
    alpha = result["parameter_recovery"].query("parameter == 'alpha'").groupby("report_noise")["rmse"].mean()
    assert alpha[0.01] < alpha[0.05] / 2


def test_true_model_that_is_always_ahead_in_a_small_group_has_no_power():
    result = run_sweep({"participants": [2, 4]}, ["rating:rw", "rating:rw_asym"], repeats=6)
    power = result["power"].query("criterion == 'bic' and participants == 4")
    assert power["ahead"].min() > 0.8
    assert (result["power"]["power"] == 0).all()
    assert result.summary["smallest_designs"] == []
    assert "No design that was tried reaches 80% power" in result.summary["verdict"]


def find_participant_counts(find_designs, decisive_counts, repeats):
    """Apply `find_designs` to a sweep whose design with index i has i + 1 participants."""
    sizes = list(range(1, len(decisive_counts) + 1))
    spec = RecoverSpec(models=MODELS, sweep={"participants": sizes}, repeats=repeats)
    columns = {"generated_by": "a", "criterion": "bic", "n": repeats, "lower": 0, "upper": 1}
    power = pd.DataFrame({"participants": sizes, "total_trials": sizes, "power": decisive_counts} | columns)
    power["power"] /= repeats
    return [entry.design["participants"] for entry in find_designs(spec, {"power": power})]


def test_estimate_that_barely_reaches_the_target_is_unconfirmed():
    assert find_participant_counts(find_smallest_designs, [15, 16, 18, 19, 20], 20) == [4]
    assert find_participant_counts(find_unconfirmed_designs, [15, 16, 18, 19, 20], 20) == [2]
    assert find_participant_counts(find_unconfirmed_designs, [15, 20], 20) == []
    assert find_participant_counts(find_smallest_designs, [810, 830], 1000) == [2]


def test_noise_seldom_gets_an_underpowered_design_recommended():
    true_powers = np.array([0.6, 0.7, 0.75, 0.9, 0.99])
    sweeps = np.random.default_rng(0).binomial(20, true_powers, (100, 5))
    sizes = [size for counts in sweeps for size in find_participant_counts(find_smallest_designs, counts, 20)]
    assert len(sizes) > 90
    assert np.mean(true_powers[np.array(sizes) - 1] < 0.8) < 0.1
    # Choosing by the estimates alone would fail in most of these sweeps.
    assert np.mean((sweeps[:, :3] >= 16).any(axis=1)) > 0.5


def test_one_group_names_no_design():
    result = run_sweep({"trials": [300, 400]}, MODELS, parameters=ASYMMETRIC_RATES)
    assert result.summary["smallest_designs"] == []
    assert "raise `repeats`" in result.summary["verdict"]
    assert (result["power"].eval("upper - lower") > 0.79).all()


def test_sweep_has_twenty_repeats_by_default():
    spec = {"kind": "recover", "models": MODELS, "sweep": {"participants": [10, 30]}}
    assert learnfit.estimate(spec).fits == 20 * 40 * 4


def test_design_keeps_its_agents_when_the_study_grows():
    small = run_sweep({"drift": [0]})["recovered"]
    large = run_sweep({"drift": [0.1, 0]}, MODELS[::-1], repeats=2)["recovered"]
    same = large.query("drift == 0 and repeat == 1 and generated_by == 'bandit:rw' and model == 'bandit:rw'")
    pd.testing.assert_frame_equal(same.reset_index(drop=True), small, check_dtype=False)


def test_lists_and_flags_can_be_swept():
    result = run_sweep({"reward_probabilities": [[0.4, 0.6], [0.1, 0.5, 0.9]], "forgone": [False]})
    assert set(result["confusion"]["reward_probabilities"]) == {"[0.4, 0.6]", "[0.1, 0.5, 0.9]"}
    assert result["confusion"]["forgone"].dtype == bool


def test_design_table_replaces_the_task():
    design = pd.DataFrame({"trial": range(1, 81), "payoff_probability_1": 0.2, "payoff_probability_2": 0.8})
    result = run_sweep({"participants": [3, 5]}, MODELS, design=design)
    assert set(result["power"]["total_trials"]) == {240, 400}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"trails": [10]}, "sweep.trails: .*Did you mean 'trials'"),
        ({"trials": [10, 0]}, "sweep.*trials: .*greater than or equal to 1"),
        ({"trials": [10, 10]}, "listed twice"),
        ({"trials": [10], "task.trials": [20]}, "swept twice"),
        ({"alpha": [0.5, 2]}, "sweep.alpha: 2 lies outside"),
        ({"participants": [10, None]}, "sweep.participants: .*empty"),
        ({"trials": list(range(1, 21)), "participants": list(range(1, 21))}, "400 combinations"),
    ],
)
def test_invalid_sweep_is_refused(values, message):
    with pytest.raises(learnfit.InputError, match=message):
        run_sweep(values)
