"""Warnings about free parameters on which some or all participants' likelihoods cannot depend."""

from collections.abc import Iterator, Sequence

import numpy as np

from learnfit.core.formatting import format_list
from learnfit.data.table import format_value_list
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.warnings import ResultWarning


def collect_parameter_warnings(bound_models: Sequence[BoundModel]) -> Iterator[ResultWarning]:
    """Yield a warning for each model and each set of participants who lack the same estimates."""
    for bound_model in bound_models:
        can_be_fitted = bound_model.dependence.has_observations & ~bound_model.missing_modulator
        names_by_participants: dict[tuple[int, ...], list[str]] = {}
        unused_names = []
        for index in bound_model.free_indices:
            parameter = bound_model.parameters[index]
            # A level of `by` that a participant never meets is part of the design, so it is not reported.
            is_expected = can_be_fitted & (bound_model.is_applicable[:, index] | (parameter.by is None))
            is_missing = is_expected & ~bound_model.estimable[:, index]
            if not is_missing.any():
                continue
            if np.array_equal(is_missing, is_expected):
                unused_names.append(parameter.name)
            else:
                names_by_participants.setdefault(tuple(np.flatnonzero(is_missing)), []).append(parameter.name)
        if unused_names:
            yield _build_unused_warning(bound_model, unused_names)
        for participant_indices, names in names_by_participants.items():
            yield _build_not_estimable_warning(bound_model, names, participant_indices)


def _build_unused_warning(bound_model: BoundModel, names: Sequence[str]) -> ResultWarning:
    return ResultWarning(
        code="parameter_without_effect",
        message=f"In {bound_model.name}, no prediction depends on {', '.join(names)}. Look for a misspelt "
        "name, a weight fixed at 0, or an update that reads a column which the data lack. No estimate is "
        f"given, and AIC and BIC do not charge for {'it' if len(names) == 1 else 'them'}.",
    )


def _build_not_estimable_warning(
    bound_model: BoundModel, names: Sequence[str], participant_indices: Sequence[int]
) -> ResultWarning:
    participants = bound_model.trials.participants
    listed = format_value_list([participants[index] for index in participant_indices])
    return ResultWarning(
        code="parameter_not_estimable",
        message=f"In {bound_model.name}, for {len(participant_indices)} of {len(participants)} participants "
        f"({listed}), no scored response depends on {format_list(names, 'or')}. They have no estimate of "
        f"{'it' if len(names) == 1 else 'these'}, and their AIC and BIC count only the other parameters.",
    )
