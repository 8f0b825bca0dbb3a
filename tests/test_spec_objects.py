"""The spec classes that `learnfit_schemas` exports can be passed wherever a dictionary can."""

import pandas as pd

import learnfit
from learnfit_schemas import FitSpec, SimulateSpec


def test_spec_object_gives_the_result_of_its_dictionary():
    fields = {"model": "bandit", "task": {"name": "bandit", "trials": 20}, "participants": 3, "seed": 2}
    expected, actual = learnfit.run({"kind": "simulate"} | fields), learnfit.run(SimulateSpec(**fields))
    assert actual.provenance == expected.provenance
    pd.testing.assert_frame_equal(actual["trials"], expected["trials"])


def test_fit_from_a_spec_object_serves_as_the_source_of_a_recovery(tmp_path):
    path = tmp_path / "trials.csv"
    learnfit.simulate("bandit", participants=3)["trials"].to_csv(path, index=False)
    spec = FitSpec(data={"path": str(path)}, models=["bandit"])
    assert learnfit.estimate(spec).fits == 3
    assert learnfit.recover("bandit", from_fit=learnfit.run(spec)).summary["participants"] == [3]
