"""One module and one registry entry make a distribution work in every job."""

import numpy as np
import pytest
from scipy import stats

import learnfit
from learnfit.language.observations import DISTRIBUTIONS
from tests.extension.exponential import Exponential

# The response is faster when the learned value is higher.
MODEL = {
    "definition": {
        "name": "latency",
        "task": "bandit",
        "columns": {"latency": {"missing": "allow"}},
        "parameters": {
            "alpha": {"bounds": [0, 1], "typical": "uniform(0.1, 0.6)"},
            "beta": {"bounds": [0, 20], "typical": "uniform(2, 6)"},
            "speed": {"bounds": [0.1, 20], "typical": "uniform(1, 8)"},
        },
        "state": {"Q": {"shape": ["choice"], "start": 0.5}},
        "trial": """
observe(choice, softmax(beta * Q))
observe(latency, exponential(rate=speed * (0.5 + Q[choice])))
Q[choice] += alpha * (reward - Q[choice])
""",
    }
}


@pytest.fixture(scope="module", autouse=True)
def registration():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(DISTRIBUTIONS, "exponential", Exponential)
        yield


@pytest.fixture(scope="module")
def simulated():
    return learnfit.simulate(MODEL, participants=30, seed=1)


def compute_rates_and_nll(trials, alpha, beta, speed):
    """A plain implementation of MODEL for one participant."""
    values, rates, nll = np.full(2, 0.5), [], 0
    for choice, reward, latency in trials[["choice", "reward", "latency"]].itertuples(index=False):
        rates.append(speed * (0.5 + values[choice - 1]))
        nll -= (
            beta * values[choice - 1]
            - np.logaddexp(*beta * values)
            + stats.expon.logpdf(latency, scale=1 / rates[-1])
        )
        values[choice - 1] += alpha * (reward - values[choice - 1])
    return np.array(rates), nll


def test_samples_likelihood_and_predictions_match_scipy(simulated):
    result = learnfit.fit(simulated, MODEL, at=simulated, latents=True, check=False)
    parameters = simulated["parameters"].pivot(index="participant", columns="parameter", values="value")
    rates, nll = zip(
        *(
            compute_rates_and_nll(trials, **parameters.loc[participant])
            for participant, trials in simulated["trials"].groupby("participant", sort=False)
        ),
        strict=True,
    )
    np.testing.assert_allclose(result["fits"]["nll"], nll, rtol=1e-9)
    np.testing.assert_allclose(result["latents"]["latency_mean"], 1 / np.concatenate(rates))
    assert stats.kstest(simulated["trials"]["latency"] * np.concatenate(rates), "expon").pvalue > 0.01


def test_fit_checks_the_distributions_own_statistics(simulated):
    result = learnfit.fit(simulated, MODEL)
    check = result["predictive_check"].query("condition == 'all' and level == 'all'").set_index("statistic")
    latencies = simulated["trials"]["latency"]
    assert check.loc["latency", "observed"] == pytest.approx(latencies.mean())
    assert check.loc["fast_response", "observed"] == pytest.approx((latencies < 0.1).mean())
    assert result.summary["checks"][0]["misfits"] == []
    assert "fast_response_curve" in set(result["behaviour_summary"]["statistic"])
    assert "<svg" in result.report()


@pytest.mark.parametrize("method", ["ml", "hierarchical"])
def test_parameters_are_recovered(method):
    table = learnfit.recover(MODEL, participants=40, fit={"method": method})["parameter_recovery"]
    speed = table.set_index("parameter").loc["speed"]
    assert speed["pearson_r"] > 0.95
    assert speed["coverage"] > 0.85


def test_errors_offer_the_new_distribution():
    trial = "observe(choice, softmax(beta * Q))\nobserve(latency, bernoulli(alpha))"
    with pytest.raises(learnfit.DefinitionError, match=r"exponential\(rate\)"):
        learnfit.simulate({"definition": MODEL["definition"] | {"trial": trial}})
