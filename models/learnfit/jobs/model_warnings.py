"""The warnings about a job's models that need no data."""

from collections.abc import Iterable, Iterator, Sequence

from learnfit.checking.unread_lines import collect_unread_line_warnings
from learnfit.core.formatting import format_list
from learnfit.modelling.resolve import Model
from learnfit_schemas.warnings import ResultWarning


def collect_model_warnings(models: Sequence[Model], reports_latents: bool = False) -> list[ResultWarning]:
    return [
        *_collect_redundant_mechanism_warnings(models),
        *collect_unread_line_warnings(models, reports_latents),
    ]


def _collect_redundant_mechanism_warnings(models: Iterable[Model]) -> Iterator[ResultWarning]:
    messages = dict.fromkeys(
        f"{model.definition.name} already has {format_list(names)}, so that was not added again."
        for model in models
        if (names := model.mechanism_status.redundant)
    )
    return (ResultWarning(code="mechanism_present", message=message) for message in messages)
