"""A result on a server. Its tables are downloaded on access, and its charts are built by the server."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from urllib.parse import quote

import pandas as pd
from pyarrow import parquet
lazy import altair as alt

from learnfit.core.result import Tables
from learnfit.result import Result
from learnfit_api.connection import Connection
from learnfit_schemas.documents import ResultDocument
from learnfit_schemas.errors import InputError
from learnfit_schemas.problems import ServiceError


class _RemoteTables(Tables):
    def __init__(self, connection: Connection, job_id: str, names: Sequence[str]) -> None:
        self._connection = connection
        self._job_id = job_id
        super().__init__({name: partial(self._download_chunks, name) for name in names})

    def read_head(self, name: str, row_count: int) -> pd.DataFrame:
        return pd.concat(self._download_chunks(name, limit=row_count), ignore_index=True)

    def _download_chunks(self, name: str, **query: int) -> Iterator[pd.DataFrame]:
        """Download the table `name` to a temporary Parquet file, and yield its row groups."""
        url = f"/v1/jobs/{self._job_id}/tables/{quote(name)}"
        with TemporaryFile() as file:
            self._connection.download_file(url, file, params={"format": "parquet", **query})
            parquet_file = parquet.ParquetFile(file)
            for index in range(parquet_file.num_row_groups):
                yield parquet_file.read_row_group(index).to_pandas()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RemoteResult(Result):
    """The result of the job `job_id` on the server of `connection`."""

    job_id: str
    connection: Connection
    chart_names: list[str]

    @property
    def charts(self) -> list[str]:
        return self.chart_names

    def chart(self, name: str, model: str | None = None, participant: object = None) -> alt.TopLevelMixin:
        selection = {"model": model, "participant": participant}
        query = {key: str(value) for key, value in selection.items() if value is not None}
        url = f"/v1/jobs/{self.job_id}/charts/{quote(name)}"
        try:
            chart_spec = self.connection.request_json("GET", url, params=query)
        except ServiceError as error:
            if name in self.charts:
                raise
            # An unknown chart is a 404 over HTTP, and an InputError in the library.
            raise InputError(str(error)) from None
        return alt.Chart.from_dict(chart_spec)


def fetch_result(connection: Connection, job_id: str) -> RemoteResult:
    """Return the result of a job that has succeeded, without downloading its tables."""
    document = ResultDocument(**connection.request_json("GET", f"/v1/jobs/{job_id}/result"))
    return RemoteResult(
        document.summary,
        document.warnings,
        _RemoteTables(connection, job_id, document.tables),
        document.provenance,
        job_id=job_id,
        connection=connection,
        chart_names=document.charts,
    )
