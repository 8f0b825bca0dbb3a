"""The union of all job specs, discriminated by `kind`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Discriminator, Tag, TypeAdapter

from learnfit_schemas.discover import DiscoverSpec
from learnfit_schemas.fit import FitSpec
from learnfit_schemas.options import validate_input
from learnfit_schemas.recover import RecoverSpec
from learnfit_schemas.simulate import SimulateSpec


def _get_kind_tag(spec: Any) -> str:
    return f"<{spec.get('kind') if isinstance(spec, Mapping) else getattr(spec, 'kind', None)}>"


JobSpec = Annotated[
    Annotated[SimulateSpec, Tag("<simulate>")]
    | Annotated[FitSpec, Tag("<fit>")]
    | Annotated[RecoverSpec, Tag("<recover>")]
    | Annotated[DiscoverSpec, Tag("<discover>")],
    Discriminator(
        _get_kind_tag,
        custom_error_type="kind",
        custom_error_message="A job is an object whose `kind` is simulate, fit, recover or discover.",
    ),
]
_SPEC_ADAPTER: TypeAdapter[JobSpec] = TypeAdapter(JobSpec)


def parse_spec(value: Any) -> JobSpec:
    return validate_input(_SPEC_ADAPTER, value)
