"""The result document and the tables of a job that has succeeded."""

from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from learnfit_api.formats import TABLE_FORMATS, slice_chunks
from learnfit_api.routes.dependencies import ServiceDependency
from learnfit_schemas.documents import ResultDocument
from learnfit_schemas.errors import format_unknown_name_message
from learnfit_schemas.problems import ServiceError
from learnfit_workers.store import results

router = APIRouter(tags=["results"])

_TABLE_CONTENT: dict[str, Any] = {table_format.media_type: {} for table_format in TABLE_FORMATS.values()} | {
    "application/json": {"schema": {"type": "array", "items": {"type": "object"}}}
}


@router.get("/v1/jobs/{job_id}/result")
def get_result(service: ServiceDependency, job_id: str) -> ResultDocument:
    """The summary, the warnings, the names of the tables and charts, and the provenance."""
    return results.get_document(service.store, job_id)


@router.get(
    "/v1/jobs/{job_id}/tables/{name}",
    response_class=StreamingResponse,
    responses={200: {"content": _TABLE_CONTENT}},
)
def get_table(
    service: ServiceDependency,
    job_id: str,
    name: str,
    format: Annotated[
        Literal["json", "csv", "parquet"], Query(description="CSV is for spreadsheets.")
    ] = "json",
    offset: Annotated[int, Query(ge=0, lt=2**53, description="Rows to skip.")] = 0,
    limit: Annotated[int | None, Query(ge=0, lt=2**53, description="The maximum number of rows.")] = None,
) -> StreamingResponse:
    """A tidy table. In JSON it is a list of rows, with null for a number that is missing or infinite."""
    table_names = results.get_document(service.store, job_id).tables
    if name not in table_names:
        raise ServiceError(404, format_unknown_name_message("table", name, table_names))
    chunks = slice_chunks(results.iter_table_chunks(service.store, job_id, name), offset, limit)
    table_format = TABLE_FORMATS[format]
    attachment_headers = {"Content-Disposition": f'attachment; filename="{quote(name)}.{format}"'}
    return StreamingResponse(
        table_format.encode_chunks(chunks),
        media_type=table_format.media_type,
        headers=None if format == "json" else attachment_headers,
    )
