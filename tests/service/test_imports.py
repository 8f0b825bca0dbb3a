"""Which code loads the numerical libraries, and when. Each test runs in a new interpreter."""

import json
import os
import pkgutil
import subprocess
import sys

import pytest

import learnfit_schemas
from tests.service.stub_planner import ScriptedJob, make_stage

NUMERICAL_LIBRARIES = {"altair", "llvmlite", "numba", "numpy", "pandas", "pyarrow", "scipy"}

# On exit, prints the loaded modules and the thread limit at the time of numpy's import.
IMPORT_RECORDER = """
import atexit, json, os, sys

thread_limits = []

def record_thread_limit(event, arguments):
    if event == "import" and arguments[0].split(".")[0] == "numpy" and not thread_limits:
        thread_limits.append(os.environ.get("OPENBLAS_NUM_THREADS"))

def print_record():
    print("\\n" + json.dumps({"modules": list(sys.modules), "thread_limits": thread_limits}))

sys.addaudithook(record_thread_limit)
atexit.register(print_record)
"""
COMMAND_LINE = "from learnfit_api.cli import main; main()"


def record_imports(code, *arguments, expected_status=0, **variables):
    """Run `code` with `arguments` and environment `variables`, and return what `IMPORT_RECORDER` prints."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LEARNFIT_")}
    process = subprocess.run(
        [sys.executable, "-c", IMPORT_RECORDER + code, *arguments],
        env=environment | variables,
        capture_output=True,
        text=True,
    )
    assert process.returncode == expected_status, process.stderr
    assert "Traceback" not in process.stderr
    return json.loads(process.stdout.splitlines()[-1])


def assert_no_numerical_imports(code, *arguments):
    modules = record_imports(code, *arguments)["modules"]
    assert "learnfit_schemas" in modules
    assert NUMERICAL_LIBRARIES.intersection(modules) == set()


def test_importing_the_client_loads_no_numerical_library():
    assert_no_numerical_imports("from learnfit_api.client import Client, ServiceError")


def test_importing_every_schema_module_loads_no_numerical_library():
    modules = [
        module.name for module in pkgutil.walk_packages(learnfit_schemas.__path__, "learnfit_schemas.")
    ]
    assert "learnfit_schemas.summaries" in modules
    assert_no_numerical_imports(f"import {', '.join(modules)}")


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["run", "--help"]], ids=" ".join)
def test_help_loads_no_numerical_library(arguments):
    assert_no_numerical_imports(COMMAND_LINE, *arguments)


@pytest.fixture
def job_id(server):
    return server.client.submit(ScriptedJob(server.client, make_stage(1)).spec).id


def test_client_calls_without_tables_load_no_numerical_library(server, job_id):
    code = f"""
from learnfit_api.client import Client

with Client({server.url!r}) as client:
    assert {job_id!r} in [job.id for job in client.jobs()]
    assert client.workers()
    client.cancel(client.submit({{"kind": "simulate", "model": "bandit", "participants": 1}}).id)
    client.job({job_id!r})
    client.wait({job_id!r})
    client.cancel({job_id!r})
    client.delete({job_id!r})
    client.delete_dataset(client.upload([("a.csv", b"choice,reward\\n1,0\\n")]).id)
"""
    assert_no_numerical_imports(code)


def test_listing_and_cancelling_jobs_load_no_numerical_library(server, job_id):
    assert_no_numerical_imports(COMMAND_LINE, "jobs", "list", "--server", server.url)
    assert_no_numerical_imports(COMMAND_LINE, "jobs", "cancel", job_id, "--server", server.url)


@pytest.mark.parametrize("command", ["worker", "serve"])
def test_thread_pools_are_limited_before_numpy_loads(command):
    # The invalid setting stops the command after its imports, before it opens any connection.
    record = record_imports(
        COMMAND_LINE, command, expected_status=1, LEARNFIT_LEASE_SECONDS="soon", OPENBLAS_NUM_THREADS="7"
    )
    assert record["thread_limits"] == ["1"]
