"""`learnfit run`: run the job in a spec file, in this process, in a worker pool or on a server."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import timedelta
from glob import glob
from pathlib import Path
from typing import Any

from learnfit.core.plan import Plan, Stage, run_steps
from learnfit.data.sources import LocalSources
from learnfit.planning import dump_complete_spec, make_plan
from learnfit.result import Result
from learnfit_api.client import Client
from learnfit_api.commands.output import save_result
from learnfit_api.display import show_progress_bar, stderr_console, stdout_console
from learnfit_api.specs import find_data_paths, read_spec
from learnfit_schemas.documents import Estimate
from learnfit_schemas.jobs import parse_spec
from learnfit_workers.process import count_usable_cores
lazy from learnfit_api.server import temporary_server

# The approximate startup time of a worker pool. A shorter job is faster without one.
POOL_STARTUP_SECONDS = 8


def print_estimate(spec_file: Path, server_url: str | None) -> None:
    """Print the job's size. A spec with local paths is planned locally, so that nothing is uploaded."""
    spec = read_spec(spec_file)
    if server_url and not find_data_paths(spec):
        with Client(server_url) as client:
            estimate = client.estimate(spec)
    else:
        estimate = Estimate(**asdict(make_plan(parse_spec(spec), LocalSources()).cost))
    duration = timedelta(seconds=max(round(estimate.cpu_seconds), 1))
    stdout_console.print(
        f"{estimate.fits:,} fits, {estimate.trials:,} trials: roughly {duration} on one core."
    )


def run_spec_file(
    spec_file: Path,
    output_directory: Path,
    worker_count: int | None,
    server_url: str | None,
    write_report: bool = True,
) -> None:
    """Run the job in `spec_file` and write its result to `output_directory`.

    With a server URL the job runs there. Otherwise it runs in `worker_count` local processes: by default one
    for a short job, and one per core for a long one.
    """
    spec = read_spec(spec_file)
    input_files = {spec_file.resolve()}
    for path in find_data_paths(spec):
        input_files |= {Path(match).resolve() for match in [path, *glob(path, recursive=True)]}  # noqa: PTH207
    result_context = _run_on_server(spec, server_url) if server_url else _run_locally(spec, worker_count)
    save_result(result_context, output_directory, input_files, write_report)


@contextmanager
def _run_on_server(spec: dict[str, Any], server_url: str) -> Iterator[Result]:
    with Client(server_url) as client:
        job = client.submit(client.with_uploads(spec))
        stderr_console.print(f"Job {job.id} on {client.url}. It keeps running if you stop this command.")
        yield client.result(job.id)


@contextmanager
def _run_locally(spec: dict[str, Any], worker_count: int | None) -> Iterator[Result]:
    """Yield the result of `spec`, whose tables can be read until the context exits."""
    parsed_spec = parse_spec(spec)
    plan = make_plan(parsed_spec, LocalSources())
    if worker_count is None:
        worker_count = count_usable_cores() if plan.cost.cpu_seconds > POOL_STARTUP_SECONDS else 1
    if worker_count == 1:
        yield _run_in_process(plan)
        return
    with temporary_server(worker_count) as client:
        result = client.result(client.submit(client.with_uploads(spec)).id)
        # Record the paths instead of the dataset ids, which are meaningless once the server has stopped.
        yield replace(result, provenance=result.provenance | {"spec": dump_complete_spec(parsed_spec)})


def _run_in_process(plan: Plan[Result]) -> Result:
    with show_progress_bar() as update_progress:
        start_progress = 0.0

        def report_progress(stage: Stage, completed_batch_count: int) -> None:
            nonlocal start_progress
            stage_progress = (stage.end_progress - start_progress) * completed_batch_count / stage.batch_count
            update_progress(stage.name, start_progress + stage_progress)
            if completed_batch_count == stage.batch_count:
                start_progress = stage.end_progress

        return run_steps(plan.create_steps(), report_progress)
