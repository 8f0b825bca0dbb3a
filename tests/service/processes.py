"""Real servers and workers, started by their own commands on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from learnfit_api.client import Client

PROJECT_ROOT = Path(__file__).resolve().parents[2]
LEARNFIT_EXECUTABLE = str(Path(sys.executable).with_name("learnfit"))
# The developer's own LEARNFIT_ settings must not reach the processes under test.
BASE_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("LEARNFIT_")}


def wait_until(condition, timeout_seconds=90):
    """Poll `condition()`, and return its first true value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition is still false after {timeout_seconds} s."
        time.sleep(0.05)
    return value


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def build_environment(**settings):
    """Return an environment with `settings` as LEARNFIT_ variables, by default with the stub planner."""
    settings = {"planner": "tests.service.stub_planner:make_plan"} | settings
    variables = {f"LEARNFIT_{name.upper()}": str(value) for name, value in settings.items()}
    python_path = os.pathsep.join(filter(None, [str(PROJECT_ROOT), BASE_ENVIRONMENT.get("PYTHONPATH")]))
    return BASE_ENVIRONMENT | {"PYTHONPATH": python_path} | variables


def run_command(*arguments, cwd=None, **settings):
    """Run `learnfit` with `arguments`, and return the completed process."""
    command = [LEARNFIT_EXECUTABLE, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=build_environment(**settings), capture_output=True, text=True, timeout=240
    )


class Process:
    """A restartable program in its own process group. As a context manager, it runs from entry to exit."""

    def __init__(self, command, directory, environment=BASE_ENVIRONMENT):
        self.command = [str(argument) for argument in command]
        self.directory = Path(directory)
        self.environment = environment
        self._log_path = self.directory / f"{time.time_ns()}.log"

    def start(self):
        with self._log_path.open("a") as log_file:
            self.popen = subprocess.Popen(
                self.command,
                cwd=self.directory,
                env=self.environment,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
        return self

    def is_ready(self):
        return True

    def wait_until_ready(self):
        def is_running_and_ready():
            assert self.popen.poll() is None, self.read_log()
            return self.is_ready()

        wait_until(is_running_and_ready)
        return self

    def read_log(self):
        """Return everything that the process has written to stdout and stderr."""
        return self._log_path.read_text()

    def list_process_tree(self):
        parent = psutil.Process(self.popen.pid)
        return [parent, *parent.children(recursive=True)]

    def stop(self, signal_number=signal.SIGTERM):
        """Signal only the group's leader, and return its exit status."""
        self.popen.send_signal(signal_number)
        return self.popen.wait(90)

    def kill(self):
        """Send SIGKILL to the whole process group."""
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()

    def __enter__(self):
        try:
            return self.start().wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()


class Server(Process):
    """`learnfit serve` with its data in `directory`/data, and a `client` of it.

    `settings` are LEARNFIT_ variables, such as `token="secret"`.
    """

    def __init__(self, directory, workers=1, **settings):
        port = find_free_port()
        command = [LEARNFIT_EXECUTABLE, "serve", "--port", port, "--data-dir", "data", "--workers", workers]
        super().__init__(command, directory, build_environment(**settings))
        self.url = f"http://127.0.0.1:{port}"
        self.client = Client(self.url, settings.get("token"), progress=False)
        self.http = self.client.http

    def is_ready(self):
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()
