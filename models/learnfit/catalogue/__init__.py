"""The built-in models, rules, mechanisms and tasks: one YAML file each, as users write them."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from learnfit_schemas.definitions import Definition, Mechanism, Rule, Task
from learnfit_schemas.errors import InputError, format_unknown_name_message

# The mappings of a task that are merged with those of the task it extends. Other fields are overridden.
_MERGED_TASK_FIELDS = ("columns", "design", "roles")


@cache
def _find_files(kind: str) -> dict[str, Path]:
    """Return the path of each YAML file of `kind`, by name."""
    directory = Path(__file__).parent / f"{kind}s"
    return {path.stem: path for path in sorted(directory.glob("*.yaml"))}


def _load_document(kind: str, name: str) -> Any:
    paths = _find_files(kind)
    if name not in paths:
        raise InputError(format_unknown_name_message(kind, name, paths))
    return yaml.safe_load(paths[name].read_text(encoding="utf-8"))


def list_names(kind: str) -> list[str]:
    """Return the names of the entries of `kind`, which is "model", "rule", "mechanism" or "task"."""
    return list(_find_files(kind))


@cache
def load_model(name: str) -> Definition:
    return Definition.model_validate(_load_document("model", name))


@cache
def load_rule(name: str) -> Rule:
    return Rule.model_validate(_load_document("rule", name))


@cache
def load_mechanism(name: str) -> Mechanism:
    return Mechanism.model_validate(_load_document("mechanism", name))


@cache
def load_task(name: str) -> Task:
    """Return the task `name`, with the fields that it inherits through `extends`."""
    document = _load_document("task", name)
    parent = load_task(document["extends"]).model_dump() if "extends" in document else {}
    merged = {field: parent.get(field, {}) | document.get(field, {}) for field in _MERGED_TASK_FIELDS}
    return Task.model_validate(parent | document | merged)


def read_source(name: str) -> str:
    """Return the YAML text of a catalogue entry, with one document for each part of `bandit:rw+trace`.

    A name that occurs in several kinds refers to the model, or else to the rule.
    """
    paths = _find_files("task") | _find_files("mechanism") | _find_files("rule") | _find_files("model")
    parts = re.split("[:+]", name)
    for part in parts:
        if part not in paths:
            raise InputError(format_unknown_name_message("model, rule, mechanism or task", part, paths))
    return "---\n".join(paths[part].read_text(encoding="utf-8") for part in parts)


def describe_catalogue() -> dict[str, list[dict[str, Any]]]:
    """Return every definition as JSON values, under "models", "rules", "mechanisms" and "tasks"."""
    loaders = {"model": load_model, "rule": load_rule, "mechanism": load_mechanism, "task": load_task}
    return {
        f"{kind}s": [load(name).model_dump(mode="json", exclude_defaults=True) for name in list_names(kind)]
        for kind, load in loaders.items()
    }
