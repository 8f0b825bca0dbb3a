"""The statements of docs/standard-tasks.md about hBayesDM's two-step models."""

import pandas as pd
import pytest

import learnfit
from benchmarks.hbayesdm_two_step import (
    HBAYESDM_NAMES,
    build_hbayesdm_model,
    compute_hbayesdm_nll,
    print_differences,
)

SHARED_PARAMETERS = {"w": 0.3, "stick": 0.4}
STAGE_PARAMETERS = {"alpha1": 0.6, "alpha2": 0.3, "beta1": 5, "beta2": 3} | SHARED_PARAMETERS
PARAMETERS = {
    "two_step_4": {"alpha": 0.6, "beta": 5} | SHARED_PARAMETERS,
    "two_step_6": STAGE_PARAMETERS,
    "two_step_7": STAGE_PARAMETERS | {"lam": 0.8},
}


@pytest.fixture(scope="module")
def trials():
    return learnfit.simulate("two_step_7", participants=1, seed=1)["trials"]


def compute_nll(trials, model, parameters):
    table = pd.DataFrame([{"participant": "1", **parameters}])
    return learnfit.fit(trials, [model], at=table, check=False)["fits"]["nll"].item()


@pytest.mark.parametrize("name", HBAYESDM_NAMES)
def test_model_differs_from_hbayesdm_until_it_is_edited(trials, name):
    expected_nll = compute_hbayesdm_nll(trials, PARAMETERS[name])
    assert abs(compute_nll(trials, name, PARAMETERS[name]) - expected_nll) > 0.1
    assert compute_nll(trials, build_hbayesdm_model(name), PARAMETERS[name]) == pytest.approx(expected_nll)


def test_lam_is_lambda_times_one_minus_the_second_rate(trials):
    expected_nll = compute_hbayesdm_nll(trials, PARAMETERS["two_step_7"])
    converted_parameters = STAGE_PARAMETERS | {"lam": 0.8 * (1 - 0.3)}
    assert compute_nll(trials, "two_step_7", converted_parameters) == pytest.approx(expected_nll)


def test_benchmark_prints_a_row_for_each_model(trials, capsys):
    print_differences(trials)
    assert capsys.readouterr().out.count("`ts_par") == 3
