"""The commands and options of the command line. Their implementations are in `learnfit_api.commands`."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import learnfit
from learnfit_schemas.errors import InputError, LearnfitError
from learnfit_workers.process import configure_logging, count_usable_cores, limit_thread_pools

# Lazy, so that `--help` loads no numerical library and `limit_thread_pools` runs before numpy loads.
lazy from learnfit_api.commands import demo, jobs, models, run
lazy from learnfit_api.server import run_server
lazy from learnfit_workers import celery_app, cluster
lazy from learnfit_workers.settings import load_settings

MAX_WORKERS = 1024
DEFAULT_SERVER_URL = "http://127.0.0.1:8000"

app = typer.Typer(
    help="Simulate, fit, compare, recover and discover models of human learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
jobs_app = typer.Typer(help="List, watch, fetch and cancel the jobs on a server.", no_args_is_help=True)
app.add_typer(jobs_app, name="jobs")


def _create_process_count_option(flag: str) -> Any:
    return typer.Option(
        flag, min=1, max=MAX_WORKERS, show_default="one per core", help="Batches to run at once."
    )


_OUTPUT_OPTION = typer.Option("--out", help="The directory for the report and the tables.")

WorkerCount = Annotated[int | None, _create_process_count_option("--workers")]
Concurrency = Annotated[int | None, _create_process_count_option("--concurrency")]
ServerUrl = Annotated[
    str, typer.Option("--server", envvar="LEARNFIT_SERVER", help="Its token is read from LEARNFIT_TOKEN.")
]
JobId = Annotated[str, typer.Argument(metavar="job", help="The job's id.")]


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(learnfit.__version__)
        raise typer.Exit


@app.callback()
def _prepare_process(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    limit_thread_pools()


@app.command("demo")
def run_demo() -> None:
    """Run a small study from end to end, through the HTTP API."""
    demo.run_demo()


@app.command("run")
def run_job(
    spec_file: Annotated[Path, typer.Argument(metavar="spec", help="A job's spec, as JSON or YAML.")],
    output_directory: Annotated[Path | None, _OUTPUT_OPTION] = None,
    worker_count: WorkerCount = None,
    server_url: Annotated[
        str | None, typer.Option("--server", help="Send the job to the server at this URL.")
    ] = None,
    estimate_only: Annotated[
        bool, typer.Option("--estimate", help="Only validate the spec and print the job's size.")
    ] = False,
    write_report: Annotated[
        bool, typer.Option("--report/--no-report", help="Write report.html, which takes a few seconds.")
    ] = True,
) -> None:
    """Run one job, locally or on a server."""
    if server_url and worker_count:
        raise InputError("A server has its own workers. Give --server or --workers, not both.")
    if estimate_only:
        run.print_estimate(spec_file, server_url)
    elif output_directory is None:
        raise InputError("Give --out DIR, the directory for the results.")
    else:
        run.run_spec_file(spec_file, output_directory, worker_count, server_url, write_report)


@app.command("models")
def show_models(name: Annotated[str | None, typer.Argument(help="A model, rule or task.")] = None) -> None:
    """List the catalogue, or print one definition."""
    if name is None:
        models.print_catalogue()
    else:
        models.print_definition(name)


@app.command("serve")
def serve_api(
    host: Annotated[str, typer.Option(help="Any address but loopback needs LEARNFIT_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    data_directory: Annotated[
        Path, typer.Option("--data-dir", help="Where datasets and jobs are stored.")
    ] = Path("~/.learnfit"),
    worker_count: WorkerCount = None,
) -> None:
    """Serve the API and the dashboard: standalone, or for a cluster if LEARNFIT_BROKER_URL is set."""
    configure_logging()
    run_server(
        load_settings(),
        host,
        port,
        data_directory.expanduser().absolute(),
        worker_count or count_usable_cores(),
    )


@app.command("worker")
def run_worker(concurrency: Concurrency = None) -> None:
    """Run batches for the cluster at LEARNFIT_BROKER_URL and LEARNFIT_DATABASE_URL."""
    celery_app.run_worker(concurrency or count_usable_cores())


@app.command("migrate")
def migrate_database() -> None:
    """Migrate a cluster's database to this version. `serve` does so too."""
    cluster.upgrade_database(cluster.create_store(load_settings()))
    print("The database is up to date.")


@jobs_app.command("list")
def list_jobs(
    states: Annotated[
        list[str] | None, typer.Option("--state", help="Only in this state; may be repeated.")
    ] = None,
    kind: Annotated[str | None, typer.Option(help="Only simulate, fit, recover or discover.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The maximum number of jobs to list.")] = 20,
    server_url: ServerUrl = DEFAULT_SERVER_URL,
) -> None:
    """List jobs, newest first."""
    jobs.list_jobs(server_url, states or (), kind, limit)


@jobs_app.command("watch")
def watch_job(job_id: JobId, server_url: ServerUrl = DEFAULT_SERVER_URL) -> None:
    """Show a job's progress until it ends, and then its verdict."""
    jobs.watch_job(server_url, job_id)


@jobs_app.command("fetch")
def fetch_job(
    job_id: JobId,
    output_directory: Annotated[Path, _OUTPUT_OPTION],
    server_url: ServerUrl = DEFAULT_SERVER_URL,
) -> None:
    """Wait for a job, and write its results as `run` does."""
    jobs.fetch_job(server_url, job_id, output_directory)


@jobs_app.command("cancel")
def cancel_job(job_id: JobId, server_url: ServerUrl = DEFAULT_SERVER_URL) -> None:
    """Cancel a job."""
    jobs.cancel_job(server_url, job_id)


def main() -> None:
    # SIGTERM, which Slurm sends, raises KeyboardInterrupt, so that it runs the same cleanup as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except LearnfitError as error:
        sys.exit(f"Error: {error}")
