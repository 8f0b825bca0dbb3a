"""The manual's specs and shell commands run. The modules in claims/ run its Python examples."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

import learnfit
from tests.docs.pages import PAGE_PATHS, extract_code_blocks, get_page_id, run_shell_script
from tests.requirements import skip_unless_ci
from tests.service.processes import Server

# These commands need Docker, Slurm or the published data, or do not terminate, or have tests of their own.
EXCLUDED_COMMAND_PATTERN = re.compile(
    r"docker|srun|celery -A|learnfit (serve|worker)|Rscript|make |pip install|uv |benchmarks|examples"
)
MIN_SERVER_COMMAND_COUNT = 8


def extract_lines(page_path, language):
    return [line for block in extract_code_blocks(page_path, language) for line in block.splitlines()]


def extract_console_commands(page_path):
    commands = [
        line.removeprefix("$ ") for line in extract_lines(page_path, "console") if line.startswith("$ ")
    ]
    return [command for command in commands if not EXCLUDED_COMMAND_PATTERN.search(command)]


CONSOLE_PAGES = [path for path in PAGE_PATHS if extract_console_commands(path)]
# On a page with console commands, those commands run the specs.
STANDALONE_SPECS = [
    pytest.param(source, id=f"{get_page_id(path)}-{index}")
    for path in PAGE_PATHS
    if path not in CONSOLE_PAGES
    for index, source in enumerate(extract_code_blocks(path, "yaml"))
]


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_specs_and_console_commands_are_collected():
    assert STANDALONE_SPECS
    assert CONSOLE_PAGES


@pytest.mark.parametrize("source", STANDALONE_SPECS)
def test_spec_runs(source):
    assert learnfit.run(yaml.safe_load(source)).tables


@pytest.mark.parametrize("page_path", CONSOLE_PAGES, ids=get_page_id)
def test_console_commands_run_the_specs_of_their_page(page_path):
    script = "\n".join(extract_console_commands(page_path))
    for source in extract_code_blocks(page_path, "yaml"):
        spec_path = Path(f"{yaml.safe_load(source)['kind']}.yaml")
        assert not spec_path.exists(), f"The page has two specs that would be saved as {spec_path}."
        assert spec_path.name in script
        spec_path.write_text(source)
    assert run_shell_script(script)


def test_server_commands_run(tmp_path):
    if not shutil.which("curl"):
        skip_unless_ci("needs curl")
    learnfit.simulate("bandit", participants=5)["trials"].to_csv("trials.csv", index=False)
    # Only an mcmc job has the table `draws`.
    commands = [
        line
        for path in PAGE_PATHS
        for line in extract_lines(path, "sh")
        if line.startswith(("curl ", "learnfit jobs ")) and "/draws" not in line
    ]
    assert len(commands) >= MIN_SERVER_COMMAND_COUNT
    with Server(tmp_path) as server:
        dataset_id = server.client.upload("trials.csv").id
        spec = {"kind": "fit", "data": {"dataset": dataset_id}, "models": ["bandit"]}
        slow_spec = spec | {"starts": 1024, "models": ["bandit_trace:qqw"]}
        finished_job_id = server.client.run(spec).job_id
        for command in commands:
            job_id = server.client.submit(slow_spec).id if "cancel" in command else finished_job_id
            script = (
                command.replace("localhost:8000", server.url)
                .replace("DATASET", dataset_id)
                .replace("JOB", job_id)
                .replace("curl ", "curl --fail ")
            )
            run_shell_script(script, LEARNFIT_SERVER=server.url)
