"""One module and one registry entry make a fit method work in every job that fits."""

from itertools import product

import numpy as np
import pytest

import learnfit
from learnfit.inference.methods import FIT_METHODS
from tests.extension.grid_search import GRID_SIZE, GridSearch

MODEL = {"model": "bandit:rw", "parameters": {"beta": {"bounds": [0, 10]}}}
GUESSING = {
    "model": "bandit:rw",
    "name": "guessing",
    "parameters": {"alpha": {"fixed": 0}, "beta": {"fixed": 0}},
}
TASK = {"name": "bandit", "trials": 60}


@pytest.fixture(autouse=True)
def registration(monkeypatch):
    monkeypatch.setitem(FIT_METHODS, "grid", GridSearch)


@pytest.fixture(scope="module")
def trials():
    return learnfit.simulate(MODEL, task=TASK, participants=4, parameters={"alpha": 0.4, "beta": 6})["trials"]


def compute_nll(choices, rewards, alpha, beta):
    values, nll = [0.5, 0.5], 0
    for choice, reward in zip(choices, rewards, strict=True):
        nll += np.log1p(np.exp(beta * (values[2 - choice] - values[choice - 1])))
        values[choice - 1] += alpha * (reward - values[choice - 1])
    return nll


def test_fit_uses_the_methods_plan_ranking_rule_and_description(trials):
    result = learnfit.fit(trials, [MODEL, GUESSING], method="grid", cross_validation={"folds": 2})
    grid = list(product(np.linspace(0, 1, GRID_SIZE), np.linspace(0, 10, GRID_SIZE)))
    expected = [
        min(compute_nll(rows["choice"].tolist(), rows["reward"].tolist(), *point) for point in grid)
        for _, rows in trials.groupby("participant")
    ]
    np.testing.assert_allclose(result["fits"].query("model == 'bandit:rw'")["nll"], expected)
    assert result["comparison"]["held_out_nll"].notna().tolist() == [True, True]
    assert (result.summary["method"], result.summary["ranked_by"]) == ("grid", "bic")
    assert "bandit:rw is the best of these models: over 4 participants" in result.summary["verdict"]
    assert "on a grid of 21 values each. Models were ranked by their summed BIC." in result.report()


def test_recovery_uses_the_method():
    result = learnfit.recover(MODEL, task=TASK, participants=6, fit={"method": "grid"})
    steps = result["recovered"].query("parameter == 'alpha'")["estimate"] * (GRID_SIZE - 1)
    assert len(steps) == 6
    np.testing.assert_allclose(steps, steps.round(), atol=1e-9)


def test_estimate_uses_the_methods_cost(trials):
    spec = {"kind": "fit", "data": {"dataset": trials}, "models": [MODEL], "method": "grid"}
    assert learnfit.estimate(spec | {"check": False}).cpu_seconds == pytest.approx(1e-8 * 240 * GRID_SIZE**2)


def test_options_of_other_methods_are_refused(trials):
    with pytest.raises(learnfit.InputError, match="need the method hierarchical or mcmc"):
        learnfit.fit(trials, MODEL, method="grid", group={"correlated": True})


def test_unregistered_method_is_refused(trials):
    with pytest.raises(learnfit.InputError, match=r"method: Unknown method 'gird'\. Did you mean 'grid'"):
        learnfit.fit(trials, MODEL, method="gird")
