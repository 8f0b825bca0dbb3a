"""Workers on other hosts, each in a network namespace and with no shared directory.

Redis and PostgreSQL have a namespace too, connected to each worker's by a veth pair. The API reaches them
through their Unix sockets, so this machine's own network is never changed.
"""

import os
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.cluster.servers import IS_ROOT, Cluster, require_program, wait_for_slots
from tests.requirements import skip_unless_ci
from tests.service.processes import wait_until
from tests.service.stub_planner import Gate, ScriptedJob, make_stage

HUB_ADDRESS = "10.0.0.1"
DROP_ALL_RULES = """table inet partition {
    chain in { type filter hook input priority 0; policy drop; }
    chain out { type filter hook output priority 0; policy drop; }
}"""
# Mounts an empty file system over each of its first two arguments, and runs the rest as a command.
HIDE_DIRECTORIES_SCRIPT = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'


def run_ip(arguments):
    subprocess.run([require_program("ip", "iproute2"), *arguments.split()], check=True)


def build_namespace_prefix(namespace):
    return [require_program("ip", "iproute2"), "netns", "exec", namespace]


@contextmanager
def create_namespace(role):
    name = f"learnfit-{os.getpid()}-{role}"
    run_ip(f"netns add {name}")
    try:
        run_ip(f"-n {name} link set lo up")
        yield name
    finally:
        run_ip(f"netns delete {name}")


@pytest.fixture
def namespaces():
    """The namespace of the hub, and those of two hosts that can reach it."""
    if not IS_ROOT:
        skip_unless_ci("needs root, to create network namespaces")
    with ExitStack() as stack:
        hub, *hosts = (stack.enter_context(create_namespace(role)) for role in ("hub", "a", "b"))
        run_ip(f"-n {hub} link add switch type bridge")
        run_ip(f"-n {hub} address add {HUB_ADDRESS}/24 dev switch")
        run_ip(f"-n {hub} link set switch up")
        for host_number, host in enumerate(hosts, 2):
            run_ip(f"-n {hub} link add port{host_number} type veth peer name eth0 netns {host}")
            run_ip(f"-n {hub} link set port{host_number} master switch up")
            run_ip(f"-n {host} address add 10.0.0.{host_number}/24 dev eth0")
            run_ip(f"-n {host} link set eth0 up")
        yield hub, *hosts


@contextmanager
def drop_all_packets(namespace):
    nft = [*build_namespace_prefix(namespace), require_program("nft", "nftables")]
    subprocess.run([*nft, "-f", "-"], input=DROP_ALL_RULES, text=True, check=True)
    yield
    subprocess.run([*nft, "delete table inet partition"], check=True)


def test_job_and_worker_recover_from_a_network_partition(namespaces, tmp_path_factory):
    hub, *hosts = namespaces
    with Cluster(HUB_ADDRESS, build_namespace_prefix(hub), lease_seconds=3) as cluster:
        client = cluster.add_server(
            broker_url=f"redis+socket://{cluster.redis.socket_path}",
            database_url=f"postgresql://learnfit@/postgres?host={cluster.directory}&port={cluster.postgres.port}",
        ).client
        directories = [tmp_path_factory.mktemp("host") for _ in hosts]

        def add_worker(host_index):
            # The worker sees its own working directory, but neither the servers' nor the other worker's.
            hidden_directories = [cluster.directory, directories[1 - host_index]]
            hide_prefix = ["sh", "-c", HIDE_DIRECTORIES_SCRIPT, "sh", *hidden_directories]
            command_prefix = [*build_namespace_prefix(hosts[host_index]), *hide_prefix]
            return cluster.add_worker(directory=directories[host_index], command_prefix=command_prefix)

        script = ScriptedJob(
            client, make_stage(3), make_stage(8, action="gate", action_batch_index=2), make_stage(3)
        )
        first_gate, second_gate = (Gate(directory, script.seed) for directory in directories)
        second_gate.open()
        add_worker(0)
        job_id = client.submit(script.spec).id
        wait_until(first_gate.read_pids)
        second_worker = add_worker(1)
        wait_for_slots(client, 2)

        with drop_all_packets(hosts[0]):
            first_gate.open()
            script.assert_result_matches(client.result(job_id))
            assert client.job(job_id).retries >= 1
            wait_for_slots(client, 1)

        assert second_worker.stop() == 0
        later_script = ScriptedJob(client, make_stage(3), make_stage(2))
        later_script.assert_result_matches(client.run(later_script.spec))
        script.assert_result_matches(client.result(job_id))
