"""Reading batch outputs and result tables incrementally, so that memory use is bounded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
from sqlalchemy import func, select

from learnfit.core.plan import BatchOutput
from learnfit.core.result import Tables
from learnfit.result import Result
from learnfit_schemas.documents import ResultDocument
from learnfit_schemas.problems import ServiceError
from learnfit_workers.store import jobs
from learnfit_workers.store.codec import decode_output, decode_table
from learnfit_workers.store.database import Store
from learnfit_workers.store.schema import outputs, results, table_chunks

_TARGET_BYTES_PER_QUERY = 8 * 2**20
_MAX_OUTPUTS_PER_QUERY = 256


@dataclass(frozen=True)
class StoredOutputs(Sequence[BatchOutput]):
    """The outputs of the batches `indices` of a completed stage, loaded on access."""

    store: Store
    job_id: str
    stage: int
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return StoredOutputs(self.store, self.job_id, self.stage, self.indices[index])
        return decode_output(self._fetch_contents([self.indices[index]])[0])

    def __iter__(self) -> Iterator[BatchOutput]:
        # The size of an output is unknown before it is read, so queries start small and grow.
        remaining_indices = self.indices
        fetch_count = 4
        while remaining_indices:
            contents = self._fetch_contents(remaining_indices[:fetch_count])
            yield from map(decode_output, contents)
            remaining_indices = remaining_indices[fetch_count:]
            count_for_target_size = 1 + _TARGET_BYTES_PER_QUERY // max(map(len, contents))
            fetch_count = min(4 * fetch_count, _MAX_OUTPUTS_PER_QUERY, count_for_target_size)

    def _fetch_contents(self, indices: Sequence[int]) -> list[bytes]:
        query = select(outputs.c.index, outputs.c.content).where(
            outputs.c.job_id == self.job_id, outputs.c.stage == self.stage, outputs.c.index.in_(indices)
        )
        contents_by_index = dict(self.store.fetch_rows(query))
        return [contents_by_index[index] for index in indices]


def get_document(store: Store, job_id: str) -> ResultDocument:
    """Return the job's result document. Raises `ServiceError` unless the job has succeeded."""
    jobs.get_job(store, job_id).require_success()
    rows = store.fetch_rows(select(results.c.document).where(results.c.job_id == job_id))
    if not rows:
        raise _create_deleted_job_error(job_id)
    return ResultDocument.model_validate_json(rows[0].document)


def iter_table_chunks(store: Store, job_id: str, table_name: str) -> Iterator[pa.Table]:
    """Yield the chunks of `table_name`, which the job's result document must list.

    If the job is deleted during iteration, this raises `ServiceError` instead of truncating the table.
    """
    in_table = (table_chunks.c.job_id == job_id) & (table_chunks.c.table_name == table_name)
    chunk_count = store.fetch_rows(select(func.count()).where(in_table))[0][0]
    # Every table has at least one chunk, so a count of 0 also means that the job was deleted.
    for position in range(max(chunk_count, 1)):
        rows = store.fetch_rows(
            select(table_chunks.c.content).where(in_table, table_chunks.c.position == position)
        )
        if not rows:
            raise _create_deleted_job_error(job_id)
        yield decode_table(rows[0].content)


def load_result(store: Store, job_id: str) -> Result:
    """Return the job's result. Its tables are loaded on access."""

    def iter_frames(table_name: str) -> Iterator[pd.DataFrame]:
        return (chunk.to_pandas() for chunk in iter_table_chunks(store, job_id, table_name))

    result_document = get_document(store, job_id)
    tables = Tables({name: partial(iter_frames, name) for name in result_document.tables})
    return Result(result_document.summary, result_document.warnings, tables, result_document.provenance)


def _create_deleted_job_error(job_id: str) -> ServiceError:
    return ServiceError(404, f"Job {job_id} has just been deleted.")
