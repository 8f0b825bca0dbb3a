"""Time every job kind and fit method through every interface, at a base size and at ten times that size.

python -m benchmarks.interfaces [JOB ...]

The engine was not tuned on these models. Each interface has one worker process.
"""

import json
import subprocess
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import learnfit
from benchmarks.common import (
    create_parser,
    measure_cpu_seconds,
    measure_wall_seconds,
    print_table_header,
    print_table_row,
)
from tests.cluster.servers import Cluster, wait_for_slots
from tests.service.processes import LEARNFIT_EXECUTABLE, Server

type Spec = dict[str, Any]


class Workload(NamedTuple):
    """A job's spec without its size or data, and the model and task that generate its trials."""

    spec: Spec
    generator: str
    task: str
    base_participant_count: int


class Sizes[T](NamedTuple):
    """A value at the base size, with ten times the participants, and with ten times the trials."""

    base: T
    more_participants: T
    more_trials: T


BASE_TRIAL_COUNT = 100
REVERSAL_MODELS = ["reversal_fictitious", "reversal_ewa"]
REVERSAL_FIT = {"kind": "fit", "models": REVERSAL_MODELS}
WORKLOADS = {
    "simulate": Workload({"kind": "simulate", "model": "iowa_orl"}, "iowa_orl", "iowa", 500),
    "fit ml": Workload(
        REVERSAL_FIT | {"method": "ml", "evidence": False, "check": False},
        REVERSAL_MODELS[0],
        "reversal",
        100,
    ),
    "fit map": Workload(REVERSAL_FIT, REVERSAL_MODELS[0], "reversal", 50),
    "fit hierarchical": Workload(
        REVERSAL_FIT | {"method": "hierarchical"}, REVERSAL_MODELS[0], "reversal", 40
    ),
    "fit mcmc": Workload(
        {"kind": "fit", "models": REVERSAL_MODELS[:1], "method": "mcmc"}, REVERSAL_MODELS[0], "reversal", 12
    ),
    "recover": Workload({"kind": "recover", "models": REVERSAL_MODELS}, REVERSAL_MODELS[0], "reversal", 30),
    "discover": Workload({"kind": "discover", "model": "rating"}, "rating:qqw", "rating", 20),
}


def build_spec(name: str, directory: Path, participant_factor: int = 1, trial_factor: int = 1) -> Spec:
    """Return the spec of the workload `name` at a multiple of its size, with any data file in `directory`."""
    workload = WORKLOADS[name]
    size_options = {
        "task": {"name": workload.task, "trials": BASE_TRIAL_COUNT * trial_factor},
        "participants": workload.base_participant_count * participant_factor,
    }
    if workload.spec["kind"] in ("simulate", "recover"):
        return workload.spec | size_options
    path = directory / f"{name} {participant_factor} {trial_factor}.csv"
    learnfit.simulate(workload.generator, seed=5, **size_options)["trials"].to_csv(path, index=False)
    return workload.spec | {"data": {"path": str(path)}}


def run_in_library(spec: Spec) -> int:
    """Run `spec` and read all its tables, since some are built on demand. Return the total row count."""
    result = learnfit.run(spec)
    return sum(len(chunk) for name in result.tables for chunk in result.tables.pieces(name))


def run_on_command_line(spec: Spec, directory: Path) -> None:
    spec_path = directory / "spec.json"
    spec_path.write_text(json.dumps(spec))
    command = [
        LEARNFIT_EXECUTABLE,
        "run",
        spec_path,
        "--out",
        directory / "out",
        "--workers",
        "1",
        "--no-report",
    ]
    subprocess.run(command, check=True, capture_output=True)


def measure_peak_megabytes(spec: Spec) -> float:
    """Return the peak of the memory that Python and numpy allocate to run `spec`."""
    tracemalloc.start()
    run_in_library(spec)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes / 1e6


def report_library_scaling(workload_specs: dict[str, Sizes[Spec]]) -> dict[str, Sizes[float]]:
    """Print how time and memory grow with a job's size, and return the CPU seconds of each workload."""
    print_table_header(
        "Job",
        f"People × {BASE_TRIAL_COUNT} trials",
        "CPU s",
        "MB",
        "10× people: time",
        "memory",
        "10× trials: time",
        "memory",
    )
    library_seconds = {}
    for name, specs in workload_specs.items():
        run_in_library(specs.base)  # Compile before timing.
        seconds = Sizes(*(measure_cpu_seconds(partial(run_in_library, spec))[0] for spec in specs))
        megabytes = Sizes(*map(measure_peak_megabytes, specs))
        print_table_row(
            name,
            WORKLOADS[name].base_participant_count,
            seconds.base,
            megabytes.base,
            f"{seconds.more_participants / seconds.base:.1f}×",
            f"{megabytes.more_participants / megabytes.base:.1f}×",
            f"{seconds.more_trials / seconds.base:.1f}×",
            f"{megabytes.more_trials / megabytes.base:.1f}×",
        )
        library_seconds[name] = seconds
    return library_seconds


def report_interface_times(
    workload_specs: dict[str, Sizes[Spec]], library_seconds: dict[str, Sizes[float]], directory: Path
) -> None:
    print_table_header(
        "Job: seconds, small / 10× people", "Library", "Command line", "Embedded HTTP", "Cluster"
    )
    with Server(directory) as embedded_server, Cluster() as cluster:
        cluster_server = cluster.add_server()
        cluster.add_worker()
        wait_for_slots(cluster_server.client, 1)
        for name, specs in workload_specs.items():
            timed_specs = [specs.base, specs.more_participants]
            durations = [
                [library_seconds[name].base, library_seconds[name].more_participants],
                [measure_wall_seconds(partial(run_on_command_line, spec, directory)) for spec in timed_specs],
            ]
            for client in (embedded_server.client, cluster_server.client):
                client.run(specs.base)  # Compile before timing.
                durations.append([measure_wall_seconds(partial(client.run, spec)) for spec in timed_specs])
            print_table_row(name, *(f"{small:.2f} / {large:.1f}" for small, large in durations))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("jobs", nargs="*", choices=list(WORKLOADS), help="default: all")
    names = parser.parse_args().jobs or WORKLOADS
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        workload_specs = {
            name: Sizes(
                build_spec(name, directory),
                build_spec(name, directory, participant_factor=10),
                build_spec(name, directory, trial_factor=10),
            )
            for name in names
        }
        library_seconds = report_library_scaling(workload_specs)
        report_interface_times(workload_specs, library_seconds, directory)


if __name__ == "__main__":
    main()
