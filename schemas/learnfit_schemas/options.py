"""The base of every set of options that the library and a job spec share."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from learnfit_schemas.dotted_keys import expand_dotted_keys
from learnfit_schemas.errors import InputError, format_unknown_name_message

Seed = Annotated[int, Field(ge=0, lt=2**53, description="The same seed gives the same tables.")]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Options(BaseModel):
    """Frozen settings that refuse unknown fields, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_fields(cls, value: Any) -> Any:
        """Reject an unknown field with a message that suggests the nearest valid one."""
        if isinstance(value, dict) and (
            unknown_names := [name for name in value if name not in cls.model_fields]
        ):
            raise ValueError(format_unknown_name_message("field", str(unknown_names[0]), cls.model_fields))
        return value


class JobOptions(Options):
    """The base of a job's spec, which also accepts dotted keys such as `data.reset`."""

    @model_validator(mode="before")
    @classmethod
    def _expand_dotted_keys(cls, value: Any) -> Any:
        return expand_dotted_keys(value) if isinstance(value, dict) else value


def convert_validation_errors(records: Iterable[Mapping[str, Any]]) -> list[InputError]:
    """Convert pydantic's error records to input errors, each with its dotted path in the spec."""
    return [
        InputError(
            record["msg"].removeprefix("Value error, "),
            # The branches of a union are tagged "<like this>", and tags are not part of the path.
            ".".join(str(part) for part in record["loc"] if not str(part).startswith("<")),
        )
        for record in records
    ]


def validate_input[T](adapter: TypeAdapter[T], value: Any) -> T:
    """Return `value` validated by `adapter`, or raise its first validation error as an `InputError`."""
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise convert_validation_errors(error.errors())[0] from None
