"""The built-in models, rules, mechanisms and tasks."""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from learnfit import catalogue
from learnfit_schemas.errors import InputError
from learnfit_schemas.problems import ServiceError

router = APIRouter(tags=["catalogue"])


@router.get("/v1/models")
def list_models() -> dict[str, Any]:
    """The models, learning rules, mechanisms and tasks that a spec can name."""
    return catalogue.describe_catalogue()


@router.get("/v1/models/{name}", response_class=PlainTextResponse)
def get_model(name: str) -> str:
    """The YAML definition of one model, rule, mechanism or task."""
    try:
        return catalogue.read_source(name)
    except InputError as error:
        raise ServiceError(404, str(error)) from None
