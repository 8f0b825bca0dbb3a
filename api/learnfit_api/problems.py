"""Exception handlers that return every error as an RFC 9457 problem document."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from learnfit_schemas.errors import LearnfitError
from learnfit_schemas.options import convert_validation_errors
from learnfit_schemas.problems import Problem
from learnfit_workers.store.database import DATABASE_UNAVAILABLE_ERRORS, format_database_error

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_SECONDS = 5

_PROBLEM_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
# The OpenAPI responses that all routes share.
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request was rejected; `detail` gives the reason.",
        "content": _PROBLEM_CONTENT,
    },
    503: {"description": "The database or the broker cannot be reached.", "content": _PROBLEM_CONTENT},
}


def build_problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    if problem.status in (429, 503):
        headers = {"Retry-After": str(RETRY_AFTER_SECONDS)}
    # `json.dumps` writes ASCII. A message may quote a lone surrogate, which UTF-8 cannot encode.
    body = json.dumps(problem.model_dump(exclude_none=True))
    return Response(body, problem.status, headers, MEDIA_TYPE)


def _convert_validation_error(error: RequestValidationError) -> Problem:
    """Return the problem document for the first of the failures in `error`."""
    failure = error.errors()[0]
    if failure["type"] == "json_invalid":
        return Problem.from_status(
            400, f"The body is not JSON: {failure['ctx']['error']} at character {failure['loc'][1]}."
        )
    if isinstance(error.body, bytes):
        return Problem.from_status(
            415, "Send the spec as JSON, with the header Content-Type: application/json."
        )
    if failure["loc"] == ("body",) and error.body is None:
        return Problem.from_status(422, "The body is empty.")
    # The first element of `loc` is "body", "query" or "header", which is not part of the spec path.
    return Problem.from_error(convert_validation_errors([{**failure, "loc": failure["loc"][1:]}])[0])


async def _handle_exception(request: Request, error: Exception) -> Response:
    headers = None
    match error:
        case RequestValidationError():
            problem = _convert_validation_error(error)
        case LearnfitError():
            problem = Problem.from_error(error)
        case HTTPException():
            problem = Problem.from_status(error.status_code, error.detail)
            headers = error.headers
        case _ if isinstance(error, DATABASE_UNAVAILABLE_ERRORS):
            logger.warning("the database failed (%s)", format_database_error(error))
            problem = Problem.from_status(503, "The database is unavailable. Try again shortly.")
        case _:
            problem = Problem.from_status(500, "Internal error in learnfit. See the server's log.")
    return build_problem_response(problem, headers)


EXCEPTION_HANDLERS: dict[Any, Any] = dict.fromkeys(
    (RequestValidationError, LearnfitError, HTTPException, *DATABASE_UNAVAILABLE_ERRORS, Exception),
    _handle_exception,
)
