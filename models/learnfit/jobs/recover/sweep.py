"""Expansion of a sweep into its design points."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from pydantic import TypeAdapter

from learnfit.catalogue.tasks import resolve_task_settings
from learnfit.catalogue.tasks.base import TaskSettings
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path
from learnfit_schemas.options import validate_input
from learnfit_schemas.simulate import SimulationOptions

_OPTIONS_ADAPTER = TypeAdapter(SimulationOptions)
# The columns of the result tables. Each swept setting adds a column, so it may not have one of these names.
RESERVED_COLUMNS = frozenset(
    """
    generated_by repeat participant model other parameter criterion selected n terms true_terms exact extra
    pearson_r pearson_lower pearson_upper spearman_r spearman_lower spearman_upper bias rmse coverage
    with_interval at_bound true_r error_r p_value lower upper share power decisive total_trials
    mean_difference median_difference value true estimate nll aic bic log_evidence converged failed
    not_converged ahead
    """.split()  # noqa: SIM905
)

# The location of a setting in `SimulationOptions`: a field, or a field and a key within it.
type SettingPath = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class DesignPoint:
    """One combination of a sweep's values. A job without a sweep has one, with no labels."""

    # Its value in each of the sweep's table columns.
    labels: dict[str, Any]
    # The task with its swept settings, and any swept `participants` and `parameters`.
    options: SimulationOptions

    @property
    def key(self) -> str:
        """Its part of a random stream's key, which does not change when the sweep gains other values."""
        labels = {
            name: float(value) if isinstance(value, int) else value for name, value in self.labels.items()
        }
        return json.dumps(labels, sort_keys=True)


def expand_sweep(
    sweep: Mapping[str, list[Any]], task: TaskSettings | None, parameter_names: Collection[str]
) -> list[DesignPoint]:
    """Return every combination of the values in `sweep`.

    It may vary `participants`, the settings of `task`, and the generating parameters `parameter_names`.
    """
    task_settings = task.model_dump() if task else {}
    valid_paths: dict[str, SettingPath] = {"participants": ("participants",)}
    valid_paths |= {f"task.{name}": ("task", name) for name in task_settings if name != "name"}
    valid_paths |= {f"parameters.{name}": ("parameters", name) for name in parameter_names}
    paths: dict[str, SettingPath] = {}
    labels = {}
    for name, values in sweep.items():
        with prefix_error_path(f"sweep.{name}"):
            path = _resolve_setting(name, valid_paths)
            if path in paths.values():
                raise InputError(f"{'.'.join(path)} is swept twice, under two names.")
            if path == ("participants",) and None in values:
                raise InputError("A number of participants cannot be empty.")
            paths[name], labels[name] = path, _to_labels(values)
    design_points = []
    for indices in product(*(range(len(values)) for values in sweep.values())):
        selection = dict(zip(sweep, indices, strict=True))
        with prefix_error_path("sweep"):
            options = _build_options(
                task_settings, {paths[name]: sweep[name][index] for name, index in selection.items()}
            )
        design_points.append(
            DesignPoint({name: labels[name][index] for name, index in selection.items()}, options)
        )
    return design_points


def _build_options(
    task_settings: Mapping[str, Any], swept_values: Mapping[SettingPath, Any]
) -> SimulationOptions:
    """Return validated options with `task_settings`, overridden by `swept_values`."""
    fields: dict[str, Any] = {"task": dict(task_settings) or None, "parameters": {}}
    for path, value in swept_values.items():
        if len(path) == 1:
            fields[path[0]] = value
        else:
            fields[path[0]][path[1]] = value
    options = validate_input(_OPTIONS_ADAPTER, fields)
    if options.task:
        resolve_task_settings(options.task)
    return options


def _resolve_setting(name: str, valid_paths: Mapping[str, SettingPath]) -> SettingPath:
    """Return the path of `name`, which is a key of `valid_paths` or the unambiguous last part of one."""
    if name in valid_paths:
        return valid_paths[name]
    matches = [full_name for full_name, path in valid_paths.items() if path[-1] == name]
    if not matches:
        valid_names = valid_paths if "." in name else [path[-1] for path in valid_paths.values()]
        raise InputError(format_unknown_name_message("setting to sweep", name, valid_names))
    if name in RESERVED_COLUMNS:
        raise InputError(f"The result's tables have a column named {name}. Write {matches[0]}.")
    if len(matches) > 1:
        raise InputError(f"{name} is ambiguous. Write {' or '.join(matches)}.")
    return valid_paths[matches[0]]


def _to_labels(values: list[Any]) -> list[Any]:
    """Convert `values` to one type, as a table column needs: integers, floats, booleans, or else text."""
    types = set(map(type, values))
    if types == {int, float}:
        values = [float(value) for value in values]
    elif types not in ({int}, {float}, {bool}):
        values = [value if isinstance(value, str) else json.dumps(value) for value in values]
    if len(set(values)) < len(values):
        raise InputError("A value is listed twice. For more groups, raise `repeats`.")
    return values
