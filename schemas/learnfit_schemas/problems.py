"""The format of every error, in a response or in a failed job."""

from http import HTTPStatus
from typing import Self

from pydantic import BaseModel, ConfigDict

from learnfit_schemas.errors import DefinitionError, InputError, LearnfitError


class Document(BaseModel):
    """A JSON document that the server returns. A client ignores unknown fields."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Problem(Document):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The path, the cause and the suggested action, for people."""
    place: str | None = None
    """The dotted path of the error in the spec."""
    line: int | None = None
    """The line of the error, from 1, in the equations that `place` names."""

    @classmethod
    def from_status(cls, status: int, detail: str, place: str | None = None, line: int | None = None) -> Self:
        return cls(title=HTTPStatus(status).phrase, status=status, detail=detail, place=place, line=line)

    @classmethod
    def from_error(cls, error: LearnfitError) -> Self:
        if isinstance(error, InputError):
            line = error.line if isinstance(error, DefinitionError) else None
            return cls.from_status(422, str(error), error.place or None, line)
        return cls.from_status(error.status if isinstance(error, ServiceError) else 500, str(error))

    def to_error(self) -> LearnfitError:
        """Return the exception that the library raises for this problem."""
        if self.status != 422:
            return ServiceError(self.status, self.detail)
        place = self.place or ""
        message = self.detail.removeprefix(f"{place}: ")
        return InputError(message, place) if self.line is None else DefinitionError(message, place, self.line)


class ServiceError(LearnfitError):
    """The service refused a request or could not complete it. `status` is the HTTP status code."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
