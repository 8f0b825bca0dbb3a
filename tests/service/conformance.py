"""Runs Schemathesis against a live server."""

import subprocess
import sys
from pathlib import Path

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def check_conformance(server, max_example_count):
    """Assert that no generated request gets a 500 or a response that violates the OpenAPI schema.

    `examples` is the maximum number of requests for each operation.
    """
    spec = {"kind": "simulate", "model": "bandit", "task": {"name": "bandit"}, "participants": 2}
    job_id = server.client.submit(spec).id
    server.client.wait(job_id)
    # A real job id takes the GET requests past the 404. DELETE requests keep generated ids, so the job stays.
    config_file = server.directory / "schemathesis.toml"
    config_file.write_text(
        f'[[operations]]\ninclude-method = "GET"\ninclude-path-regex = "/(result|tables|events)"\n'
        f'parameters = {{ job_id = "{job_id}", name = "trials" }}\n'
        '[[operations]]\ninclude-operation-id = "get_job"\nparameters = { wait = 0 }\n'
    )
    command = [
        Path(sys.executable).with_name("schemathesis"),
        f"--config-file={config_file}",
        "run",
        f"{server.url}/openapi.json",
        f"--checks={CHECKS}",
        f"--max-examples={max_example_count}",
        "--seed=1",
        "--phases=examples,fuzzing",
        "--suppress-health-check=all",
    ]
    process = subprocess.run(command, cwd=server.directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
