"""Real jobs through the library, the command line and HTTP."""

import json
from io import BytesIO

import pandas as pd
import pytest
import yaml

import learnfit
from learnfit import DefinitionError, InputError
from learnfit_api.commands.run import run_spec_file
from learnfit_api.specs import read_spec
from tests.service.conformance import check_conformance
from tests.service.processes import run_command

SIMULATE_SPEC = {
    "kind": "simulate",
    "model": "bandit",
    "task": {"name": "bandit"},
    "participants": 12,
    "seed": 5,
}
FIT_SPEC = {"kind": "fit", "data": {"path": "study.csv"}, "models": ["bandit:rw", "bandit:qqw"], "seed": 7}


@pytest.fixture(scope="module")
def trials():
    return learnfit.run(SIMULATE_SPEC)["trials"]


@pytest.fixture
def study_directory(tmp_path, trials):
    """A directory with a data file, and a spec that references it by a relative path."""
    directory = tmp_path / "study"
    directory.mkdir()
    trials.to_csv(directory / "study.csv", index=False)
    (directory / "fit.yaml").write_text(yaml.safe_dump(FIT_SPEC))
    return directory


def read_csv_files(directory):
    return {file.name: file.read_bytes() for file in directory.glob("*.csv")}


def test_same_seed_gives_the_same_tables_through_every_interface(server, study_directory, tmp_path):
    for output_name, *options in [
        ("serial", "--workers", 1),
        ("parallel", "--workers", 2),
        ("remote", "--server", server.url),
    ]:
        process = run_command("run", "study/fit.yaml", "--out", output_name, *options, cwd=tmp_path)
        assert process.returncode == 0, process.stderr
    assert (
        read_csv_files(tmp_path / "serial")
        == read_csv_files(tmp_path / "parallel")
        == read_csv_files(tmp_path / "remote")
    )
    serial, parallel, remote = (
        json.loads((tmp_path / name / "result.json").read_text()) for name in ("serial", "parallel", "remote")
    )
    assert serial == parallel
    assert serial["provenance"]["data_hash"] == remote["provenance"]["data_hash"] is not None

    spec = read_spec(study_directory / "fit.yaml")
    expected = learnfit.run(spec)
    job_id = server.client.submit(server.client.with_uploads(spec)).id
    result = server.client.result(job_id)
    assert (result.summary, result.warnings) == (expected.summary, expected.warnings)
    assert "fits" in expected.tables
    assert set(read_csv_files(tmp_path / "serial")) == {f"{name}.csv" for name in expected.tables}
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(result[name], table, check_exact=True)
        url = f"/v1/jobs/{job_id}/tables/{name}"
        float_columns = table.select_dtypes(float)
        csv_content = server.http.get(url, params={"format": "csv"}).content
        assert csv_content == read_csv_files(tmp_path / "serial")[f"{name}.csv"]
        for received in (
            pd.read_csv(BytesIO(csv_content)),
            pd.DataFrame(server.http.get(url).json(), columns=table.columns),
        ):
            pd.testing.assert_frame_equal(
                received[float_columns.columns].astype(float), float_columns, check_exact=True
            )


@pytest.mark.parametrize(
    ("overrides", "spec_path", "message"),
    [
        ({"models": ["bandti"]}, "models.0", "Did you mean 'bandit'"),
        ({"models": ["two_step"]}, "data", "choice1"),
        ({"starts": 0}, "starts", "greater"),
    ],
)
def test_invalid_spec_is_rejected_at_submit(server, study_directory, overrides, spec_path, message):
    spec = server.client.with_uploads(read_spec(study_directory / "fit.yaml")) | overrides
    response = server.http.post("/v1/jobs", json=spec)
    assert response.status_code == 422
    assert response.json()["place"].startswith(spec_path)
    assert message in response.json()["detail"]


def test_definition_error_has_its_line_number(server, study_directory):
    definition = yaml.safe_load(server.http.get("/v1/models/bandit").text)
    definition["trial"] = "x = 1\n" + definition["trial"] + "\ny = betta"
    with pytest.raises(DefinitionError, match="'beta'") as raised:
        server.client.run(read_spec(study_directory / "fit.yaml") | {"models": [{"definition": definition}]})
    assert raised.value.line == len(definition["trial"].splitlines())


def test_run_with_invalid_data_prints_one_error_and_writes_no_files(study_directory):
    (study_directory / "study.csv").write_text("participant,reward\na,1\n")
    process = run_command("run", "fit.yaml", "--out", "out", cwd=study_directory)
    assert (process.returncode, len(process.stderr.splitlines())) == (1, 1)
    assert "choice" in process.stderr
    assert not (study_directory / "out").exists()


def test_run_overwrites_only_its_own_results(study_directory):
    (study_directory / "fits.csv").write_text("my notes")
    for _ in range(2):
        run_spec_file(study_directory / "fit.yaml", study_directory, worker_count=1, server_url=None)
    assert (study_directory / "fits.1.csv").read_text() == "my notes"
    assert [file.name for file in study_directory.glob("*.*.*")] == ["fits.1.csv"]


def test_run_keeps_a_report_that_it_did_not_write(study_directory):
    (study_directory / "report.html").write_text("my page")
    for write_report in (False, True):
        run_spec_file(study_directory / "fit.yaml", study_directory, 1, None, write_report)
    assert (study_directory / "report.1.html").read_text() == "my page"


def test_run_keeps_an_earlier_output_that_a_pattern_names_as_input(study_directory):
    output_directory = study_directory / "out"
    run_spec_file(study_directory / "fit.yaml", output_directory, 1, None, write_report=False)
    estimates = (output_directory / "parameters.csv").read_bytes()
    (study_directory / "at.yaml").write_text(yaml.safe_dump(FIT_SPEC | {"at": {"path": "out/param*.csv"}}))
    run_spec_file(study_directory / "at.yaml", output_directory, 1, None, write_report=False)
    assert (output_directory / "parameters.1.csv").read_bytes() == estimates


def test_relative_path_is_resolved_from_the_spec_or_working_directory_unless_ambiguous(
    study_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert read_spec(study_directory / "fit.yaml")["data"] == {"path": str(study_directory / "study.csv")}
    (tmp_path / "study.csv").write_text("other data")
    with pytest.raises(InputError, match="both"):
        read_spec(study_directory / "fit.yaml")
    (study_directory / "study.csv").unlink()
    assert read_spec(study_directory / "fit.yaml")["data"] == {"path": "study.csv"}


@pytest.mark.parametrize("text", ["", "kind: [fit", "- a\n- b", "\0"])
def test_unreadable_spec_is_an_input_error(tmp_path, text):
    (tmp_path / "spec.yaml").write_text(text)
    with pytest.raises(InputError):
        read_spec(tmp_path / "spec.yaml")


@pytest.mark.parametrize("name", ["spec.yaml", "spec.json"])
def test_duplicate_field_in_a_spec_file_is_rejected(tmp_path, name):
    (tmp_path / name).write_text(json.dumps(SIMULATE_SPEC).replace('"seed"', '"seed": 1, "seed"'))
    with pytest.raises(InputError, match="'seed' is given 2 times"):
        read_spec(tmp_path / name)


def test_estimate_prints_the_fit_count(study_directory):
    assert run_command("run", "fit.yaml", "--estimate", cwd=study_directory).stdout.startswith("24 fits")


def test_models_lists_the_catalogue_and_prints_a_definition(server):
    assert "two_step" in run_command("models").stdout
    assert run_command("models", "bandit").stdout == server.http.get("/v1/models/bandit").text
    assert server.http.get("/v1/models").json() == learnfit.catalogue.describe_catalogue()


def test_demo_selects_the_generating_model(tmp_path):
    process = run_command("demo", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    pxp_by_model = {
        words[0]: float(words[-1])
        for words in map(str.split, process.stdout.splitlines())
        if words[:1] in (["bandit:rw"], ["bandit:qqw"]) and words[1][0].isdigit()
    }
    assert pxp_by_model["bandit:rw"] > 0.9 > pxp_by_model["bandit:qqw"]
    assert not list(tmp_path.iterdir())


def test_responses_conform_to_the_openapi_schema(server):
    check_conformance(server, max_example_count=15)


def test_suggested_setting_works_as_typed_over_http_and_on_the_command_line(server, study_directory, capsys):
    task = {"name": "bandit", "reward_probabilities": [[0.8, 0.2], [0.2, 0.8], [0.7, 0.3]]}
    agents = learnfit.simulate("bandit", task=task, participants=12, parameters={"alpha": 0.4, "beta": 6})
    trials = agents["trials"][["participant", "trial", "pair", "choice", "reward"]]
    trials.rename(columns={"pair": "context"}).to_csv(study_directory / "study.csv", index=False)
    spec = server.client.with_uploads(read_spec(study_directory / "fit.yaml"))
    problem = server.http.post("/v1/jobs/check", json=spec).json()["problem"]
    line = problem["detail"].split("`")[1]
    assert line == 'data.columns: {"pair": "context"}'

    job_id = server.http.post("/v1/jobs", json=spec | yaml.safe_load(line)).json()["id"]
    expected = learnfit.run(FIT_SPEC | {"data": {"dataset": trials}})
    pd.testing.assert_frame_equal(server.client.result(job_id)["fits"], expected["fits"])

    with (study_directory / "fit.yaml").open("a") as spec_file:
        spec_file.write(line)
    run_spec_file(study_directory / "fit.yaml", study_directory / "out", 1, None, write_report=False)
    assert "Read 'context' as pair." in capsys.readouterr().out
