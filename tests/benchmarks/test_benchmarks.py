"""The benchmarks are too slow to run here, so these tests cover their imports and their baselines."""

import importlib
import pkgutil

import numpy as np
import pytest

import benchmarks
import learnfit
from benchmarks.baselines import build_objectives, fit_with_scipy, generate_default_starts
from benchmarks.common import NLL_TOLERANCE, bind_to_frame, format_optimum_counts
from benchmarks.stan import build_stan_data
from benchmarks.structure_checks import create_irrelevant_dataset, create_structural_dataset, get_question
from learnfit import catalogue

MODULE_NAMES = [
    module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name != "__main__"
]


def bind_to_simulated_agents(model):
    simulation = learnfit.simulate(model, participants=2, seed=1)
    return bind_to_frame(simulation["trials"], model, **simulation.summary["data_options"])


@pytest.mark.parametrize("name", MODULE_NAMES)
def test_module_imports_without_the_bench_dependency_group(name):
    importlib.import_module(f"benchmarks.{name}")


@pytest.mark.parametrize("model", catalogue.list_names("model"))
def test_baseline_equals_the_engine_likelihood(model):
    bound_model = bind_to_simulated_agents(model)
    # The baseline caps a difference of logits at 700, which the second start exceeds in the Iowa models.
    parameter_values = generate_default_starts(bound_model)[[0, 2]]
    # Compiling every model is slow. The Iowa models need it, because Python's math.log(0) raises an error.
    objectives = build_objectives(bound_model, use_numba=model.startswith("iowa"))

    nlls = [[objective(values) for values in parameter_values] for objective in objectives]

    expected_nlls = -bound_model.compute_log_likelihood(np.tile(parameter_values, (2, 1, 1)))
    assert np.isfinite(expected_nlls).all()
    np.testing.assert_allclose(nlls, expected_nlls, rtol=1e-8)


def test_scipy_and_learnfit_reach_the_same_optimum():
    bound_model = bind_to_simulated_agents("bandit")
    starts = generate_default_starts(bound_model)

    nlls = [
        fit_with_scipy(objective, starts, bound_model.parameter_bounds).fun
        for objective in build_objectives(bound_model)
    ]

    fits = learnfit.fit(bound_model.trials.frame, "bandit", method="ml", evidence=False, check=False)["fits"]
    assert nlls == pytest.approx(fits["nll"].tolist(), abs=NLL_TOLERANCE)


def test_optima_are_counted_as_better_same_and_worse():
    assert format_optimum_counts(np.array([-1, -0.005, 0.005, 0.02, 1, 2])) == "1 / 2 / 3"


def test_stan_data_omit_skipped_trials_and_encode_missing_rewards():
    frame = learnfit.simulate("bandit", task={"name": "bandit", "trials": 10}, participants=3)["trials"]
    frame = frame.assign(pair=1, choice=frame["choice"].mask(frame.index == 10))
    frame.loc[11, "reward"] = np.nan

    data = build_stan_data(bind_to_frame(frame, "bandit"), range(1, 3))

    assert data["offsets"].tolist() == [0, 9, 19]
    assert (
        data["columns"].tolist()
        == frame.loc[11:, ["pair", "choice", "reward"]].fillna(-1).to_numpy().T.tolist()
    )


def test_structure_benchmark_asks_only_about_the_structural_column():
    dataset = create_structural_dataset(seed=0)

    assert dataset.matters
    assert repr(dataset.column) in get_question(dataset)
    assert not get_question(create_irrelevant_dataset(seed=0))
