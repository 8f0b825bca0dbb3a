"""Molinaro & Collins's family of models, fitted to agents simulated from a known member."""

import learnfit

BLOCKS = ["Points", "Points", "Goals 1", "Goals 2", "Goals 3", "Goals 4"]
TIME_MODULATION = {"column": "collection_time", "transform": "log", "over": "block"}
FAMILY = {"model": "rl_habit", "family": {"by": "condition", "modulated_by": TIME_MODULATION}}


def compare_family(model, **parameters):
    """Simulate `model`, fit the whole family, check that the fits are consistent, and return the result."""
    task = {"name": "goal", "blocks": BLOCKS, "shuffle_blocks": True, "collection_time": {"spread": 0.4}}
    agents = learnfit.simulate(model, task=task, participants=50, parameters=parameters, seed=1)
    result = learnfit.fit(agents, FAMILY, method="ml", evidence=False, check=False)
    comparison = result["comparison"].set_index("model")
    assert len(comparison) == 15
    assert comparison["bic"].idxmin() == result.summary["winner"]
    nll = result["fits"].pivot(index="participant", columns="model", values="nll")
    assert nll.le(nll["rl_habit"] + 1e-6, axis=0).all(axis=None)
    return result


def test_a_modulated_learning_rate_is_recovered_with_its_sign():
    result = compare_family(
        {"model": "rl_habit", "parameters": {"alpha": {"modulated_by": TIME_MODULATION}}}, omega=-3
    )
    assert result.summary["winner"] == "rl_habit alpha modulated"
    omega = result["parameters"].query("model == 'rl_habit alpha modulated' and parameter == 'omega'")[
        "estimate"
    ]
    assert (omega < 0).mean() >= 0.9


def test_the_base_model_is_recovered():
    assert compare_family("rl_habit").summary["winner"] == "rl_habit"
