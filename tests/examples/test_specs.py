"""Every spec under examples/ is valid and can be planned."""

from pathlib import Path

import pandas as pd
import pytest

import learnfit
from examples.papers.run import SPEC_PATHS, has_external_input, list_dependencies, resolve_run_order
from learnfit.modelling.families import resolve_models
from learnfit_api.specs import read_spec
from learnfit_schemas.jobs import parse_spec

EXAMPLES_DIRECTORY = Path(__file__).resolve().parents[2] / "examples"
EXAMPLE_SPEC_PATHS = sorted(
    path for suffix in ("yaml", "yml", "json") for path in EXAMPLES_DIRECTORY.rglob(f"*.{suffix}")
)
ANALYSIS_NAMES = {path: name for name, path in SPEC_PATHS.items()}


def write_stub_result(name, output_directory):
    """Write the table that later analyses read: two agents' trials, or the midpoints of the bounds."""
    spec = read_spec(SPEC_PATHS[name])
    directory = output_directory / name
    directory.mkdir(parents=True)
    if spec["kind"] == "simulate":
        learnfit.run(spec | {"participants": 2})["trials"].to_csv(directory / "trials.csv", index=False)
        return
    conditions = pd.read_csv(spec["data"]["path"])["condition"].unique()
    rows = []
    for model in resolve_models(parse_spec(spec).models):
        for base_name, parameter in model.parameters.items():
            labels = [f"{base_name}[{level}]" for level in conditions] if parameter.by else [base_name]
            midpoint = sum(parameter.bounds) / 2
            rows += [(participant, model.name, label, midpoint) for label in labels for participant in (1, 2)]
    table = pd.DataFrame(rows, columns=["participant", "model", "parameter", "estimate"])
    table.to_csv(directory / "parameters.csv", index=False)


def test_the_specs_of_all_analyses_are_collected():
    assert set(EXAMPLE_SPEC_PATHS) > set(SPEC_PATHS.values())


@pytest.mark.parametrize(
    "spec_path", EXAMPLE_SPEC_PATHS, ids=lambda path: path.relative_to(EXAMPLES_DIRECTORY).as_posix()
)
def test_spec_is_valid_and_can_be_planned(spec_path, request, monkeypatch, tmp_path):
    # The syntax is validated even if the test then skips for lack of the published data.
    read_spec(spec_path)
    monkeypatch.chdir(tmp_path)
    if name := ANALYSIS_NAMES.get(spec_path):
        if has_external_input(name):
            monkeypatch.chdir(request.getfixturevalue("shared") / "data")
        for dependency in resolve_run_order(list_dependencies(name)):
            write_stub_result(dependency, tmp_path)
    assert learnfit.estimate(read_spec(spec_path)).trials > 0
