"""`learnfit jobs`: the jobs on a server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from learnfit_api.client import Client
from learnfit_api.display import print_table, stdout_console
from learnfit_schemas.documents import State

# Lazy, so that listing and cancelling load no numerical library.
lazy from learnfit.result import Result
lazy from learnfit_api.commands.output import save_result


def list_jobs(server_url: str, states: Sequence[str], kind: str | None, limit: int) -> None:
    with Client(server_url) as client:
        rows = [
            {
                "id": job.id,
                "kind": job.kind,
                "state": job.state.value,
                "done": f"{job.progress.fraction:.0%}",
                "submitted": f"{job.created_at.astimezone():%Y-%m-%d %H:%M}",
            }
            for job in islice(client.jobs(states, kind), limit)
        ]
    if rows:
        print_table(rows)
    else:
        stdout_console.print("No jobs.")


def watch_job(server_url: str, job_id: str) -> None:
    with _open_result(server_url, job_id) as result:
        stdout_console.print(f"Job {job_id} succeeded.\n{result!r}", soft_wrap=True)


def fetch_job(server_url: str, job_id: str, output_directory: Path) -> None:
    save_result(_open_result(server_url, job_id), output_directory, input_files=set())


def cancel_job(server_url: str, job_id: str) -> None:
    with Client(server_url) as client:
        state = client.cancel(job_id).state
    if state == State.CANCELLED:
        stdout_console.print(f"Job {job_id} is cancelled.")
    else:
        stdout_console.print(f"Job {job_id} had already {state}.")


@contextmanager
def _open_result(server_url: str, job_id: str) -> Iterator[Result]:
    with Client(server_url) as client:
        yield client.result(job_id)
