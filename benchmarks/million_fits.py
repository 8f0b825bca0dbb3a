"""Run a recovery study of a million fits on a cluster that loses a worker, and one a tenth of that size.

python -m benchmarks.million_fits [--fits N]

Needs Linux, redis-server and PostgreSQL.
"""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.common import create_parser, print_table_header, print_table_row
from learnfit_api.client import Client
from tests.cluster.servers import Cluster, wait_for_slots
from tests.service.processes import Process

MODELS = ["bandit:rw", "bandit:qqw"]
PARTICIPANT_COUNT = 500
WARMUP_FIT_COUNT = 8000
# The fraction of the large study after which a worker is killed.
KILL_PROGRESS = 0.3


class StudyMeasurement(NamedTuple):
    fit_count: int
    recovered_row_count: int
    retry_count: int
    estimated_cpu_seconds: float
    cpu_seconds: float
    wall_seconds: float


class ResourceMonitor:
    """Samples the CPU time and peak memory of `programs`, and keeps the values of terminated processes."""

    def __init__(self, programs: dict[str, Process]) -> None:
        self.programs = programs
        # For each program, the peak resident memory of its largest process.
        self.peak_bytes: dict[str, int] = {}
        self._cpu_seconds_by_pid: dict[int, float] = {}

    @property
    def total_cpu_seconds(self) -> float:
        return sum(self._cpu_seconds_by_pid.values())

    def sample_usage(self) -> None:
        for name, program in self.programs.items():
            with suppress(psutil.NoSuchProcess, FileNotFoundError):
                for process in program.list_process_tree():
                    cpu_times = process.cpu_times()
                    self._cpu_seconds_by_pid[process.pid] = cpu_times.user + cpu_times.system
                    self.peak_bytes[name] = max(self.peak_bytes.get(name, 0), read_peak_bytes(process.pid))


def read_peak_bytes(pid: int) -> int:
    """Return the peak resident memory of the process `pid`, or 0 if it is a zombie."""
    match = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(match[1]) if match else 0


def build_spec(fit_count: int) -> dict[str, Any]:
    return {
        "kind": "recover",
        "models": MODELS,
        "task": {"name": "bandit", "trials": 100},
        "participants": PARTICIPANT_COUNT,
        "repeats": fit_count // (PARTICIPANT_COUNT * len(MODELS) ** 2),
        "fit": {"method": "ml", "evidence": False},
        "seed": 1,
    }


def run_study(
    cluster: Cluster,
    client: Client,
    monitor: ResourceMonitor,
    fit_count: int,
    should_kill_worker: bool = False,
) -> StudyMeasurement:
    """Run a study of `fit_count` fits, and exit if its result lacks any of them."""
    monitor.sample_usage()
    cpu_seconds_before = monitor.total_cpu_seconds
    start = time.perf_counter()
    job = client.submit(build_spec(fit_count))
    while not (job := client.job(job.id, wait=1)).state.ended:
        monitor.sample_usage()
        if should_kill_worker and job.progress.fraction > KILL_PROGRESS:
            monitor.programs["first worker"].kill()
            monitor.programs["its replacement"] = cluster.add_worker()
            should_kill_worker = False
    wall_seconds = time.perf_counter() - start
    monitor.sample_usage()
    cpu_seconds = monitor.total_cpu_seconds - cpu_seconds_before

    result = client.result(job.id)
    finished_count = sum(int(chunk["nll"].notna().sum()) for chunk in result.tables.pieces("fits"))
    if not finished_count == result.summary["fits"] == job.estimate.fits:
        raise SystemExit(
            f"Expected {job.estimate.fits:,} fits, but the table `fits` has {finished_count:,} "
            f"and the summary reports {result.summary['fits']:,}."
        )
    recovered_row_count = sum(len(chunk) for chunk in result.tables.pieces("recovered"))
    # The peak memory includes serving the tables.
    monitor.sample_usage()
    return StudyMeasurement(
        finished_count, recovered_row_count, job.retries, job.estimate.cpu_seconds, cpu_seconds, wall_seconds
    )


def print_study_row(study: StudyMeasurement) -> None:
    print_table_row(
        f"{study.fit_count:,}",
        f"{study.recovered_row_count:,}",
        study.retry_count,
        study.estimated_cpu_seconds,
        study.cpu_seconds,
        study.wall_seconds,
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--fits", type=int, default=1_000_000, help="a multiple of 20,000")
    fit_count = parser.parse_args().fits
    with Cluster(lease_seconds=10) as cluster:
        server = cluster.add_server()
        workers = {name: cluster.add_worker() for name in ("first worker", "second worker")}
        monitor = ResourceMonitor(
            {"API": server, "PostgreSQL": cluster.postgres, "Redis": cluster.redis} | workers
        )
        wait_for_slots(server.client, 2)
        # Both workers compile here. Compiling during the small study would understate the ratio.
        run_study(cluster, server.client, monitor, WARMUP_FIT_COUNT)

        print_table_header(
            "Fits", "Rows of `recovered`", "Batches run again", "Estimate, s", "CPU, s", "Wall, s"
        )
        small = run_study(cluster, server.client, monitor, fit_count // 10)
        print_study_row(small)
        large = run_study(cluster, server.client, monitor, fit_count, should_kill_worker=True)
        print_study_row(large)
        print_table_row(
            "Ratio",
            "",
            "",
            f"{large.estimated_cpu_seconds / small.estimated_cpu_seconds:.1f}×",
            f"{large.cpu_seconds / small.cpu_seconds:.1f}×",
            f"{large.wall_seconds / small.wall_seconds:.1f}×",
        )

        print_table_header("Program", "Its largest process at its peak, MB")
        for name, peak_bytes in monitor.peak_bytes.items():
            print_table_row(name, peak_bytes / 1e6)


if __name__ == "__main__":
    main()
