"""Measure the service's overhead and scaling. Needs redis-server, PostgreSQL and two cores.

python -m benchmarks.cluster [--quick]
"""

import statistics
import tempfile
import time
from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

import learnfit
from benchmarks.common import create_parser, measure_cpu_seconds, print_table_header, print_table_row
from learnfit.core.plan import Cost
from learnfit_api.client import Client
from learnfit_schemas.documents import State
from learnfit_workers import scheduler
from learnfit_workers.messages import BatchComputed, StageOpened
from learnfit_workers.store.database import PostgresStore
from learnfit_workers.store.rows import generate_id
from learnfit_workers.store.sources import StoredSources
from tests.cluster.servers import Cluster, wait_for_slots
from tests.service.processes import Process, Server, wait_until
from tests.service.stub_planner import ScriptedJob, make_stage

FIT_OPTIONS = {"models": ["two_step:rw", "two_step:qqw"], "seed": 1}
# The size of the fit that warms up a process, and from which the size of the timed fit is extrapolated.
WARMUP_PARTICIPANT_COUNT = 200
LATENCY_JOB_COUNT = 21
SLOT_COUNT = 32
WORKER_ID = "benchmark"


def read_cpu_seconds(processes: Iterable[Process]) -> list[float]:
    """Return the CPU time so far of each of `processes`, including its running and terminated children."""
    return [
        sum(sum(member.cpu_times()[:4]) for member in process.list_process_tree()) for process in processes
    ]


def measure_job(
    client: Client, spec: dict[str, Any], processes: Collection[Process] = ()
) -> tuple[float, list[float]]:
    """Return the wall seconds from submit to result, and the CPU seconds of each of `processes` meanwhile."""
    cpu_before = read_cpu_seconds(processes)
    start = time.perf_counter()
    client.result(client.submit(spec).id)
    wall_seconds = time.perf_counter() - start
    cpu_after = read_cpu_seconds(processes)
    return wall_seconds, [after - before for after, before in zip(cpu_after, cpu_before, strict=True)]


def report_latency(backend: str, client: Client) -> None:
    spec = ScriptedJob(client, make_stage(1), make_stage(2), make_stage(1)).spec
    seconds = statistics.median(measure_job(client, spec)[0] for _ in range(LATENCY_JOB_COUNT))
    print_table_row(f"Submit to result for three empty stages, {backend}", f"{1e3 * seconds:.0f} ms")


def report_batch_overhead(
    backend: str, client: Client, processes: dict[str, Process], batch_count: int
) -> None:
    spec = ScriptedJob(client, make_stage(batch_count)).spec
    wall_seconds, cpu_seconds = measure_job(client, spec, processes.values())
    batch_ms = [1e3 * seconds / batch_count for seconds in cpu_seconds]
    breakdown = ", ".join(f"{name} {ms:.2f}" for name, ms in zip(processes, batch_ms, strict=True))
    print_table_row(f"CPU time for each empty batch, {backend}", f"{sum(batch_ms):.1f} ms ({breakdown})")
    print_table_row(f"Empty batches a second, {backend}", f"{batch_count / wall_seconds:.0f}")


def report_transaction_time(cluster: Cluster, batch_count: int) -> None:
    """Time the recording of a batch. A job records one at a time, which limits the slots that it can fill."""
    store = PostgresStore(cluster.postgres.url, lease_seconds=30)
    store.upgrade_schema()
    (message,) = scheduler.create_job(
        generate_id(), {"kind": "fit"}, Cost(0, 0, 0), StoredSources(store), None
    )
    lease = scheduler.claim_batch(store, message, WORKER_ID)
    (message,) = scheduler.record_outcome(store, lease, StageOpened("all", batch_count + 1, 1))
    durations = []
    for _ in range(batch_count):
        lease = scheduler.claim_batch(store, message, WORKER_ID)
        start = time.perf_counter()
        (message,) = scheduler.record_outcome(store, lease, BatchComputed(bytes(20_000)))
        durations.append(time.perf_counter() - start)
    scheduler.stop_job(store, message.job_id, State.CANCELLED)
    store.engine.dispose()
    print_table_row(
        "Transaction that records a batch of 20 kB", f"{1e3 * statistics.median(durations):.1f} ms"
    )


def simulate_trials(participant_count: int) -> pd.DataFrame:
    task = {"name": "two_step", "trials": 200}
    return learnfit.simulate(model="two_step:rw", task=task, participants=participant_count, seed=1)["trials"]


def measure_library_fit(trials: pd.DataFrame) -> float:
    """Return the CPU seconds to fit `trials` and read every table.

    The library builds some tables only when they are read, whereas a worker writes them all.
    """
    return measure_cpu_seconds(lambda: dict(learnfit.fit(trials, **FIT_OPTIONS).tables))[0]


def report_scaling(cluster: Cluster, server: Server, target_seconds: float) -> None:
    """Run a fit of about `target_seconds` in the library, on one single-core worker, and on two."""
    client = server.client

    def build_fit_spec(trials: pd.DataFrame) -> dict[str, Any]:
        dataset = client.upload([("trials.csv", trials.to_csv(index=False).encode())])
        return {"kind": "fit", "data": {"dataset": dataset.id}, **FIT_OPTIONS}

    warmup_trials = simulate_trials(WARMUP_PARTICIPANT_COUNT)
    measure_library_fit(warmup_trials)  # Compile before timing.
    participant_count = round(WARMUP_PARTICIPANT_COUNT * target_seconds / measure_library_fit(warmup_trials))
    trials = simulate_trials(participant_count)
    library_seconds = measure_library_fit(trials)
    print_table_row(
        f"Fit of {participant_count:,} people in the library, CPU time", f"{library_seconds:.1f} s"
    )

    workers = []
    wall_durations = []
    for core, label in enumerate(["one one-core worker", "two one-core workers"]):
        workers.append(cluster.add_worker(command_prefix=["taskset", "--cpu-list", core]))
        wait_for_slots(client, len(workers))
        # Each worker compiles before it is timed, as the library did.
        warmup_jobs = [client.submit(build_fit_spec(warmup_trials)) for _ in workers]
        for job in warmup_jobs:
            client.wait(job.id)
        processes = [server, cluster.redis, cluster.postgres, *workers]
        wall_seconds, cpu_seconds = measure_job(client, build_fit_spec(trials), processes)
        wall_durations.append(wall_seconds)
        print_table_row(f"The same on {label}, wall time", f"{wall_seconds:.1f} s")
        print_table_row(
            f"The same on {label}, CPU time of the whole cluster",
            f"{sum(cpu_seconds):.1f} s ({sum(cpu_seconds) / library_seconds - 1:+.1%})",
        )
    print_table_row("Speed-up from the second worker", f"{wall_durations[0] / wall_durations[1]:.2f}×")
    for worker in workers:
        worker.stop()


def report_utilisation_and_fairness(cluster: Cluster, client: Client, batches_per_slot: int) -> None:
    """Fill `SLOT_COUNT` slots with batches that sleep, so that two cores are enough to run them."""

    def build_sleep_spec(batch_count: int) -> dict[str, Any]:
        return ScriptedJob(client, make_stage(batch_count, sleep_seconds=1.0)).spec

    workers = [cluster.add_worker(concurrency=SLOT_COUNT // 2) for _ in range(2)]
    wait_for_slots(client, SLOT_COUNT)
    measure_job(client, build_sleep_spec(SLOT_COUNT))  # Warm up every slot.
    seconds, _ = measure_job(client, build_sleep_spec(SLOT_COUNT * batches_per_slot))
    print_table_row(
        f"Share of {SLOT_COUNT} slots busy with one-second batches, submit to result",
        f"{batches_per_slot / seconds:.1%}",
    )

    large_job_id = client.submit(build_sleep_spec(10_000)).id
    wait_until(lambda: client.job(large_job_id).progress.done > SLOT_COUNT)
    seconds, _ = measure_job(client, build_sleep_spec(1))
    print_table_row("A one-second job behind 10,000 one-second batches", f"{seconds:.1f} s")
    client.cancel(large_job_id)
    for worker in workers:
        worker.stop()


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--quick", action="store_true", help="use small sizes, to check that it runs")
    is_quick = parser.parse_args().quick
    batch_count = 300 if is_quick else 1500
    print_table_header("Measure", "Result")
    with tempfile.TemporaryDirectory() as directory, Server(directory, workers=2) as server:
        report_latency("embedded", server.client)
        report_batch_overhead("embedded", server.client, {"server and pool": server}, batch_count)
    with Cluster(durable=True) as cluster:
        report_transaction_time(cluster, batch_count)
        server = cluster.add_server()
        worker = cluster.add_worker(concurrency=2)
        wait_for_slots(server.client, 2)
        report_latency("cluster", server.client)
        processes = {"worker": worker, "PostgreSQL": cluster.postgres, "Redis": cluster.redis, "API": server}
        report_batch_overhead("cluster", server.client, processes, batch_count)
        worker.stop()
        report_utilisation_and_fairness(cluster, server.client, batches_per_slot=5 if is_quick else 60)
        report_scaling(cluster, server, target_seconds=5 if is_quick else 70)


if __name__ == "__main__":
    main()
