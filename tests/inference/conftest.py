import pytest

import learnfit


@pytest.fixture(scope="package")
def bandit():
    """Twelve delta-rule learners on 120 trials of a drifting bandit."""
    task = {"name": "bandit", "trials": 120, "drift": 0.1}
    parameters = {"alpha": "uniform(0.2, 0.6)", "beta": "uniform(3, 7)"}
    return learnfit.simulate("bandit", task=task, participants=12, parameters=parameters, seed=4)
