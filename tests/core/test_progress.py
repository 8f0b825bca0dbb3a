import pytest

import learnfit
from learnfit.core.plan import run_steps
from learnfit.core.progress import split_progress
from learnfit.data.sources import LocalSources
from learnfit.planning import make_plan
from learnfit_schemas import parse_spec

FIT = {"kind": "fit", "data": {"dataset": "trials"}, "models": ["bandit:rw", "bandit:qqw"]}


def test_phases_are_proportional_to_their_weights():
    assert split_progress(1, 0, 3) == [(0, 0.25), (0.25, 0.25), (0.25, 1)]


@pytest.mark.parametrize(
    "spec",
    [
        FIT | {"cross_validation": {"folds": 2}, "latents": True},
        FIT | {"method": "hierarchical"},
        FIT | {"method": "mcmc", "mcmc": {"chains": 2, "warmup": 20, "draws": 20, "max_iterations": 40}},
        {"kind": "recover", "models": ["bandit"], "participants": 5},
        {"kind": "discover", "data": {"dataset": "trials"}, "model": "bandit", "terms": ["Q", "r"]},
    ],
    ids=["cross_validation", "hierarchical", "mcmc", "recover", "discover"],
)
def test_progress_never_decreases_and_ends_at_one(spec):
    sources = LocalSources({"trials": learnfit.simulate("bandit", participants=6)["trials"]})
    fractions = []
    steps = make_plan(parse_spec(spec), sources).create_steps()
    run_steps(steps, lambda stage, _: fractions.append(round(stage.end_progress, 9)))
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] < fractions[-1] == 1
