"""Real Redis, PostgreSQL and Celery workers.

A `command_prefix` runs a program through another, such as `ip netns exec` or `taskset`.
"""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.requirements import skip_unless_ci
from tests.service.processes import (
    LEARNFIT_EXECUTABLE,
    Process,
    Server,
    build_environment,
    find_free_port,
    wait_until,
)

# Debian installs PostgreSQL's server programs, ip and nft outside a normal user's PATH.
_SEARCH_PATH = os.pathsep.join(
    [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin")), "/usr/sbin"]
)
IS_ROOT = os.geteuid() == 0


def require_program(name, debian_package):
    """Return the path of the program `name`, or skip the test if it is not installed."""
    path = shutil.which(name, path=_SEARCH_PATH)
    if path is None:
        skip_unless_ci(f"needs {name}; on Debian: apt-get install {debian_package}")
    return path


class Redis(Process):
    def __init__(self, directory, address="127.0.0.1", command_prefix=()):
        port = find_free_port()
        self.socket_path = Path(directory, "redis.sock")
        self.url = f"redis://{address}:{port}/0"
        program = require_program("redis-server", "redis-server")
        listen_options = ["--bind", address, "--port", port, "--unixsocket", self.socket_path]
        command = [*command_prefix, program, *listen_options, "--protected-mode", "no", "--save", ""]
        super().__init__(command, directory)

    def execute_command(self, *arguments):
        command = [require_program("redis-cli", "redis-server"), "-s", self.socket_path, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def is_ready(self):
        return self.execute_command("ping") == "PONG"


class Postgres(Process):
    """A new database server in `directory`. It calls fsync only if `durable` is true."""

    def __init__(self, directory, address="127.0.0.1", command_prefix=(), durable=False):
        self.port = find_free_port()
        self.url = f"postgresql://learnfit@{address}:{self.port}/postgres"
        user_prefix = []
        # PostgreSQL refuses to run as root.
        if IS_ROOT:
            user_prefix = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
            shutil.chown(directory, "nobody")
        initdb_options = [
            "--pgdata=pg",
            "--username=learnfit",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-sync",
        ]
        initdb = [*user_prefix, require_program("initdb", "postgresql"), *initdb_options]
        subprocess.run(initdb, cwd=directory, check=True, capture_output=True)
        with Path(directory, "pg/pg_hba.conf").open("a") as access_rules:
            access_rules.write("host all all samenet trust\n")
        options = ["-D", "pg", "-h", address, "-p", self.port, "-k", directory]
        if not durable:
            options.append("-F")
        program = require_program("postgres", "postgresql")
        super().__init__([*command_prefix, *user_prefix, program, *options], directory)

    def is_ready(self):
        options = ["-q", "-h", self.directory, "-p", str(self.port), "-U", "learnfit", "-d", "postgres"]
        return subprocess.run([require_program("pg_isready", "postgresql"), *options]).returncode == 0

    def __exit__(self, *_):
        # Its child processes leave the process group, so only the server itself can stop them.
        self.stop(signal.SIGQUIT)


class Worker(Process):
    def __init__(self, directory, concurrency=1, command_prefix=(), **settings):
        command = [*command_prefix, LEARNFIT_EXECUTABLE, "worker", "--concurrency", concurrency]
        super().__init__(command, directory, build_environment(**settings))

    def is_ready(self):
        return " ready." in self.read_log()


class Cluster(ExitStack):
    """Redis and PostgreSQL in a temporary directory. Added servers and workers stop on exit too."""

    def __init__(self, address="127.0.0.1", command_prefix=(), durable=False, **settings):
        super().__init__()
        with ExitStack() as stack:
            self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self.redis = stack.enter_context(Redis(self.directory, address, command_prefix))
            self.postgres = stack.enter_context(Postgres(self.directory, address, command_prefix, durable))
            self.push(stack.pop_all())
        self.settings = {"broker_url": self.redis.url, "database_url": self.postgres.url} | settings

    def add_server(self, **settings):
        return self.enter_context(Server(self.directory, **self.settings | settings))

    def add_worker(self, concurrency=1, directory=None, command_prefix=()):
        worker = Worker(directory or self.directory, concurrency, command_prefix, **self.settings)
        return self.enter_context(worker)


def wait_for_slots(client, slot_count):
    wait_until(lambda: sum(worker.slots for worker in client.workers()) == slot_count)
