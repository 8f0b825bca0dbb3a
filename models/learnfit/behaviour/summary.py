"""The behaviour tables of a set of trials."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from learnfit.behaviour.behaviour_data import (
    build_behaviour_data,
    describe_accuracy_column,
    find_condition_column,
    resolve_roles,
)
from learnfit.behaviour.tables import build_participant_table, derive_behaviour_tables
from learnfit.core.result import TableSource
from learnfit.data.trials import Trials
from learnfit.language.observations.base import ObservationDistribution
from learnfit_schemas.definitions import Task
from learnfit_schemas.errors import prefix_error_path


def add_accuracy_notes(
    trials: Trials, task: Task, responses: Mapping[str, type[ObservationDistribution]] | None = None
) -> Trials:
    """Return `trials` with the assumption or the warning on how their column of correct options is read."""
    notes = describe_accuracy_column(trials, resolve_roles(task, responses))
    assumptions = [*trials.reading.get("assumptions", []), *notes.assumptions]
    return replace(
        trials,
        reading=trials.reading | {"assumptions": assumptions},
        warnings=[*trials.warnings, *notes.warnings],
    )


def build_behaviour_tables(
    trials: Trials,
    task: Task,
    responses: Mapping[str, type[ObservationDistribution]] | None = None,
    by: str | None = None,
    include_condition_tests: bool = False,
) -> dict[str, TableSource]:
    """Return the tables `behaviour` and `behaviour_summary`, split into conditions by the column `by`.

    If there are conditions, `condition_tests` is added on request or if the trials have response times.
    """
    roles = resolve_roles(task, responses)
    with prefix_error_path("by"):
        data = build_behaviour_data(trials, roles, by or find_condition_column(trials.frame, task))
    has_tests = bool(data.condition_names) and (include_condition_tests or data.response_times is not None)
    return derive_behaviour_tables(cache(lambda: [build_participant_table(data)]), has_tests)
