"""What the module of each job kind returns, and the stored spec that it reads."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from learnfit.inference.methods import create_fit_method
from learnfit.inference.methods.base import FitMethod
from learnfit_schemas.fit import FitOptions
from learnfit_schemas.summaries.models import ModelDescription

# A stored spec, or a part of one, as JSON values. It may come from an earlier release, so it is not
# validated again as a whole.
type StoredSpec = Mapping[str, Any]


@dataclass(frozen=True)
class ModelEntry:
    """A model whose equations follow the paragraph."""

    model: ModelDescription
    # Whether the results depend on its parameters' priors, which are then stated.
    uses_priors: bool = False
    # Whether agents were simulated from it.
    is_generator: bool = False


@dataclass(frozen=True)
class MethodsDraft:
    sentences: Sequence[str]
    models: Sequence[ModelEntry]
    # The mechanisms that `sentences` name, which are defined along with those of `models`.
    mechanisms: Sequence[str] = ()


def format_settings(settings: Mapping[str, Any]) -> str:
    """Format `settings` as "name = value" pairs, omitting empty values."""
    return ", ".join(
        f"{name} = {value if isinstance(value, str) else json.dumps(value)}"
        for name, value in settings.items()
        if value not in (None, [], {})
    )


def get_catalogue_name(model_spec: str | StoredSpec) -> str:
    """Return the name before any rules and mechanisms in `model_spec`, or "" if it has a `definition`."""
    text = model_spec if isinstance(model_spec, str) else model_spec["model"] or ""
    return re.split("[:+]", text)[0].strip()


def load_fit_method(options: StoredSpec) -> FitMethod:
    fields = {name: value for name, value in options.items() if name in FitOptions.model_fields}
    return create_fit_method(FitOptions.model_validate(fields))
