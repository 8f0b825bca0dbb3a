"""The methods of a simulate job, and the sentences on tasks and agents that recover jobs share."""

import re
from collections.abc import Iterator

from learnfit import catalogue
from learnfit.catalogue.tasks import TASK_SETTINGS, get_default_settings
from learnfit.core.formatting import format_count, format_list
from learnfit.presentation.report.methods.draft import (
    MethodsDraft,
    ModelEntry,
    StoredSpec,
    format_settings,
    get_catalogue_name,
)
from learnfit_schemas.summaries.simulate import ParameterSources, SimulateSummary

# The wording of each source of a parameter's values that is neither a number nor a distribution.
_SOURCE_PHRASES = {
    "listed": "given for each agent",
    "fitted": "taken from the participants' estimates",
    "swept": "varied between designs",
}


def describe_simulation(spec: StoredSpec, summary: SimulateSummary) -> MethodsDraft:
    agents = format_count(summary.participants, "agent")
    sentences = [f"We simulated {agents} of the model {summary.model} on {format_task(spec)}."]
    if summary.parameters:
        sentences.append(f"They had {format_parameter_sources(summary.parameters)}.")
    models = [ModelEntry(summary.model_description, is_generator=True)] if summary.model_description else []
    return MethodsDraft(sentences, models)


def format_parameter_sources(sources: ParameterSources) -> str:
    """Return a phrase such as "alpha = 0.3 and beta drawn from lognormal(2, 0.6)"."""
    if set(sources.values()) == {"fitted"}:
        return f"parameters {_SOURCE_PHRASES['fitted']}"
    phrases = [
        f"{name} {_SOURCE_PHRASES.get(source, f'drawn from {source}')}"
        if isinstance(source, str)
        else f"{name} = {source:g}"
        for name, source in sources.items()
    ]
    return format_list(phrases) or "no parameters"


def format_task(spec: StoredSpec) -> str:
    if spec.get("from_fit"):
        return "the fitted participants' own schedules"
    if spec["design"]:
        return "a given design table"
    model_specs = [*(spec.get("generators") or ()), *(spec.get("models") or [spec["model"]])]
    task = spec["task"] or _get_shared_default_task(model_specs)
    if not task:
        return "the models' own task with its default settings"
    omitted_names = {"name", *(name.removeprefix("task.") for name in spec.get("sweep", ()))}
    settings = {name: value for name, value in task.items() if name not in omitted_names}
    phrases = [format_settings(settings), *_describe_unset_settings(task["name"], settings)]
    return f"the {task['name']} task ({'; '.join(phrases)})"


def _describe_unset_settings(task_name: str, settings: StoredSpec) -> Iterator[str]:
    """Yield the meaning of each null in `settings` whose field documents it after "by default"."""
    for name, field in TASK_SETTINGS[task_name].model_fields.items():
        default = re.search(r"by default,?\s+(?:they\s+are\s+)?(.+)\.$", field.description or "", re.I | re.S)
        if default and name in settings and settings[name] is None:
            yield f"{name}: {default[1].replace('`', '')}"


def _get_shared_default_task(model_specs: list[str | StoredSpec]) -> StoredSpec | None:
    """Return the default settings of the task that all of `model_specs` name, if they name the same."""

    def get_task_name(model_spec: str | StoredSpec) -> str | None:
        if not isinstance(model_spec, str) and model_spec["definition"]:
            return model_spec["definition"]["task"] or None
        name = get_catalogue_name(model_spec)
        # A generator may be the custom name of a fitted model, which the catalogue does not have.
        return catalogue.load_model(name).task if name in catalogue.list_names("model") else None

    task_names = set(map(get_task_name, model_specs)) - {None}
    return get_default_settings(task_names.pop()).model_dump(mode="json") if len(task_names) == 1 else None
