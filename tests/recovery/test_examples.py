from pathlib import Path

import pytest

import learnfit
from learnfit_api.specs import read_spec

EXAMPLES = Path(__file__).parents[2] / "examples" / "recovery"


@pytest.mark.parametrize("task", ["two_step", "bandit"])
def test_papers_rules_are_recovered_on_average(task):
    result = learnfit.run(read_spec(EXAMPLES / f"paper_{task}.yaml") | {"participants": 50})
    differences = result["differences"].set_index("criterion")["mean_difference"]
    assert len(differences["log_evidence"]) == len(differences["aic"]) >= 2
    assert (differences["log_evidence"] > 0).all()
    assert (differences["aic"] < 0).all()
