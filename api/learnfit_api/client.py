"""The Python client of a learnfit server. It loads no numerical library until it handles a table."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from hashlib import sha256
from typing import Any, Self
from urllib.parse import quote
from uuid import uuid4

import httpx
lazy import pandas as pd

from learnfit.runner import JobRunner, SpecArgument, replace_objects_with_ids
from learnfit_api.connection import READ_TIMEOUT_SECONDS, Connection
from learnfit_api.display import show_progress_bar
from learnfit_api.specs import replace_data_paths
from learnfit_schemas.documents import Dataset, Estimate, Job, Page, Worker
from learnfit_schemas.errors import InputError
from learnfit_schemas.problems import ServiceError
lazy from learnfit.data.cells import format_value
lazy from learnfit.data.read import collect_files, read_frame
lazy from learnfit.result import Result
lazy from learnfit_api.remote_result import RemoteResult, fetch_result

__all__ = ["Client", "ServiceError"]

# Each file as (name, content).
type UploadFiles = Sequence[tuple[str, bytes]]
type UploadSource = pd.DataFrame | str | os.PathLike[str] | UploadFiles

# The duration of one long poll for a job, with and without a progress bar to update.
PROGRESS_POLL_SECONDS = 0.5
SILENT_POLL_SECONDS = 30


class Client(JobRunner):
    """`Client(url).fit(frame, models)` is `learnfit.fit(frame, models)`, run on the server at `url`.

    `token` defaults to LEARNFIT_TOKEN. `progress` shows a progress bar while waiting for a job. After a
    transient failure, a request is retried for up to `retry_seconds`. Invalid input raises the same errors as
    the library, and any other failure raises `ServiceError`.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        token: str | None = None,
        *,
        progress: bool = True,
        retry_seconds: float = 120,
    ) -> None:
        self._connection = Connection(url, token or os.environ.get("LEARNFIT_TOKEN"), retry_seconds)
        self.url = self._connection.url
        self.progress = progress
        # Keyed by the name and hash of each file, so that repeated fits of one frame upload it once.
        self._uploaded_dataset_ids: dict[tuple[tuple[str, bytes], ...], str] = {}

    @property
    def http(self) -> httpx.Client:
        """The underlying HTTP client, for routes that have no method here. It does not retry."""
        return self._connection.http

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def run(self, spec: SpecArgument) -> RemoteResult:
        """Upload the frames and paths in `spec`, submit it, and wait. An interrupt leaves the job running."""
        job = self.submit(self.with_uploads(spec))
        try:
            return self.result(job.id)
        except (KeyboardInterrupt, ServiceError) as error:
            error.add_note(f"This is job {job.id} on {self.url}. See the client's `result` and `cancel`.")
            raise

    def upload(self, source: UploadSource) -> Dataset:
        """Create one dataset from `source`: a frame, a path, or a sequence of (file name, content)."""
        parts = [("file", file) for file in _convert_to_files(source)]
        return Dataset(**self._connection.request_json("POST", "/v1/datasets", files=parts))

    def with_uploads(self, spec: SpecArgument) -> dict[str, Any]:
        """Upload the data in `spec`, and return a copy with ids in place of its frames, paths and results."""
        return replace_data_paths(
            self._serialise_spec(spec), lambda path: {"dataset": self._upload_once(path)}
        )

    def estimate(self, spec: SpecArgument) -> Estimate:
        """Validate `spec` and return the job's size, without running it."""
        body = self._serialise_spec(spec)
        return Estimate(**self._connection.request_json("POST", "/v1/jobs/estimate", json=body))

    def submit(self, spec: SpecArgument, idempotency_key: str | None = None) -> Job:
        """Queue a job without waiting. Requests with the same `idempotency_key` create one job.

        The default key is random, which makes the retries of this call safe.
        """
        headers = {"Idempotency-Key": idempotency_key or str(uuid4())}
        body = self._serialise_spec(spec)
        return Job(**self._connection.request_json("POST", "/v1/jobs", json=body, headers=headers))

    def job(self, job_id: str, wait: float = 0) -> Job:
        """Return the job as soon as it has ended, or in its current state after `wait` seconds."""
        options = {"params": {"wait": wait}, "timeout": wait + READ_TIMEOUT_SECONDS}
        return Job(**self._connection.request_json("GET", _build_job_url(job_id), **options))

    def jobs(self, states: Sequence[str] = (), kind: str | None = None) -> Iterator[Job]:
        """Yield the server's jobs, newest first, optionally filtered by `states` and `kind`."""
        query: dict[str, str | list[str]] = {"state": list(states)}
        if kind:
            query["kind"] = kind
        while True:
            page = Page[Job](**self._connection.request_json("GET", "/v1/jobs", params=query))
            yield from page.items
            if page.next is None:
                return
            query["cursor"] = page.next

    def wait(self, job_id: str) -> Job:
        """Wait until the job has succeeded, failed or been cancelled, and return it."""
        poll_seconds = PROGRESS_POLL_SECONDS if self.progress else SILENT_POLL_SECONDS
        with show_progress_bar() if self.progress else nullcontext() as update_progress:
            while not (job := self.job(job_id, wait=poll_seconds)).state.ended:
                if update_progress:
                    update_progress(job.progress.stage, job.progress.fraction)
        return job

    def result(self, job_id: str) -> RemoteResult:
        """Wait for the job and return its result, or raise its error."""
        job = self.wait(job_id)
        if job.error:
            raise job.error.to_error()
        return fetch_result(self._connection, job.id)

    def cancel(self, job_id: str) -> Job:
        """Cancel the job and return it. A job that has already ended is unchanged."""
        return Job(**self._connection.request_json("POST", f"{_build_job_url(job_id)}/cancel"))

    def delete(self, job_id: str) -> None:
        """Cancel the job and delete it with its results."""
        self._connection.request_json("DELETE", _build_job_url(job_id))

    def delete_dataset(self, dataset_id: str) -> None:
        """Delete the dataset. This fails while an unfinished job reads it."""
        self._connection.request_json("DELETE", f"/v1/datasets/{quote(dataset_id, safe='')}")

    def workers(self) -> list[Worker]:
        """Return the live workers."""
        return Page[Worker](**self._connection.request_json("GET", "/v1/workers")).items

    def _serialise_spec(self, spec: SpecArgument) -> Any:
        """Return `spec` as JSON values, with ids in place of its frames and results."""
        return replace_objects_with_ids(spec, self._upload_once, self._resolve_job_id)

    def _upload_once(self, source: pd.DataFrame | str) -> str:
        """Return the dataset id of `source`, uploading it unless the server still has this client's copy."""
        files = _convert_to_files(source)
        key = tuple((name, sha256(content).digest()) for name, content in files)
        if dataset_id := self._uploaded_dataset_ids.get(key):
            # The dataset may have been deleted since it was uploaded.
            with suppress(ServiceError):
                self._connection.request_json("GET", f"/v1/datasets/{dataset_id}")
                return dataset_id
        self._uploaded_dataset_ids[key] = self.upload(files).id
        return self._uploaded_dataset_ids[key]

    def _resolve_job_id(self, result: Result) -> str:
        """Return the id of a job on the server that has `result`, rerunning a local simulation there."""
        if isinstance(result, RemoteResult):
            return result.job_id
        # A simulation without a design table is determined by its spec, so the server can reproduce it.
        spec = result.provenance.get("spec", {})
        if spec.get("kind") == "simulate" and not spec["design"]:
            reproduced = self.run(spec)
            if reproduced.provenance == result.provenance:
                return reproduced.job_id
        raise InputError(
            "That result was computed in this process, so the server does not have it. Run its job with this "
            "client too, or pass one of its tables."
        )


def _build_job_url(job_id: str) -> str:
    return f"/v1/jobs/{quote(job_id, safe='')}"


def _convert_to_files(source: UploadSource) -> UploadFiles:
    if isinstance(source, str | os.PathLike):
        return collect_files(os.fspath(source))
    # Testing for a list or tuple first avoids importing pandas.
    if isinstance(source, list | tuple) or not isinstance(source, pd.DataFrame):
        return source
    # Without a participant column, the file name is the participant id. The library uses "1" for a frame.
    return [("1.parquet", _encode_parquet(source))]


def _encode_parquet(source: pd.DataFrame) -> bytes:
    """Return `source` as a Parquet file that the server reads as the library would read the frame."""
    frame = read_frame(source).frame
    # A Parquet column has one type, so columns of Python objects are sent as the text that a file would hold.
    text_columns = {
        name: column.astype(object).map(format_value, na_action="ignore").astype("str")
        for name, column in frame.items()
        if column.dtype == object or (column.dtype == "category" and column.cat.categories.dtype == object)
    }
    frame = frame.copy(deep=False)
    frame[list(text_columns)] = pd.DataFrame(text_columns)
    content: bytes = frame.to_parquet(index=False)
    return content
