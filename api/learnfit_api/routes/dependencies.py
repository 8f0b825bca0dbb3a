"""The dependencies and query parameters that the routes share."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request

from learnfit_api.strict_parsing import parse_strict_json
from learnfit_schemas.errors import InputError
from learnfit_workers.service import Service
from learnfit_workers.store.rows import ID_PATTERN


async def _get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def read_strict_body(request: Request) -> Any:
    """Return the JSON body of `request`, rejecting duplicate keys, which FastAPI's own parser accepts."""
    try:
        return parse_strict_json(await request.body())
    except ValueError as error:
        raise InputError(str(error)) from None


ServiceDependency = Annotated[Service, Depends(_get_service)]
PageLimit = Annotated[int, Query(ge=1, le=1000, description="The maximum number of items on a page.")]
PageCursor = Annotated[str | None, Query(pattern=ID_PATTERN, description="The `next` of the previous page.")]
