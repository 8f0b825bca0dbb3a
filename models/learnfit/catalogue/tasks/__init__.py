"""Each task's generator, beside its YAML file. A new one is a module here and an entry in `TASK_SETTINGS`."""

from pydantic import TypeAdapter

from learnfit.catalogue.tasks.bandit import Bandit
from learnfit.catalogue.tasks.base import TaskSettings
from learnfit.catalogue.tasks.go_no_go import GoNoGo
from learnfit.catalogue.tasks.goal import Goal
from learnfit.catalogue.tasks.iowa import Iowa
from learnfit.catalogue.tasks.multiarm import Multiarm, Restless
from learnfit.catalogue.tasks.rating import Rating
from learnfit.catalogue.tasks.reversal import Reversal
from learnfit.catalogue.tasks.selection import Selection
from learnfit.catalogue.tasks.stimulus_response import StimulusResponse
from learnfit.catalogue.tasks.two_step import TwoStep, TwoStepDeterministic, TwoStepStakes
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path
from learnfit_schemas.options import validate_input
from learnfit_schemas.simulate import TaskSpec

TASK_SETTINGS: dict[str, type[TaskSettings]] = {
    "bandit": Bandit,
    "go_no_go": GoNoGo,
    "goal": Goal,
    "iowa": Iowa,
    "multiarm": Multiarm,
    "rating": Rating,
    "restless": Restless,
    "reversal": Reversal,
    "selection": Selection,
    "stimulus_response": StimulusResponse,
    "two_step": TwoStep,
    "two_step_deterministic": TwoStepDeterministic,
    "two_step_stakes": TwoStepStakes,
}


def resolve_task_settings(task: TaskSpec) -> TaskSettings:
    """Validate `task` against the catalogue, and return its settings with defaults filled in."""
    with prefix_error_path("task"):
        if task.name not in TASK_SETTINGS:
            raise InputError(format_unknown_name_message("task", task.name, TASK_SETTINGS))
        return validate_input(TypeAdapter(TASK_SETTINGS[task.name]), task.model_dump())


def get_default_settings(task_name: str | None) -> TaskSettings:
    """Return the default settings of the task that a model names as `task_name`."""
    if task_name not in TASK_SETTINGS:
        raise InputError(
            "This model defines its own task, which has no generator in the catalogue. Give a `design` "
            "table, or a `task` that supplies the model's columns and design entries.",
            "task",
        )
    return resolve_task_settings(TaskSpec(name=task_name))
