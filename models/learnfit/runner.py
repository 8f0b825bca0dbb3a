"""The job functions that the library and the HTTP client share. Importing it loads no numerical library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from pydantic import BaseModel
lazy import pandas as pd

from learnfit_schemas.data import DataOptions
from learnfit_schemas.dotted_keys import TABLE_FIELDS
from learnfit_schemas.errors import InputError
from learnfit_schemas.suggestions import note_keyword_arguments
lazy from learnfit.result import Result
lazy from learnfit_schemas.jobs import JobSpec

# A frame, a path, an earlier result, or a spec's `data` object whose `dataset` or `job` may be one of those.
type DataArgument = pd.DataFrame | str | PathLike[str] | Result | Mapping[str, Any]
type ModelArgument = str | Mapping[str, Any]
type SpecArgument = Mapping[str, Any] | JobSpec


class JobRunner(ABC):
    """One method for each job kind. Keyword arguments are the fields of the job's spec."""

    @abstractmethod
    def run(self, spec: SpecArgument) -> Result:
        """Run `spec` and return its result."""

    def simulate(self, model: ModelArgument, **options: Any) -> Result:
        """Simulate agents, as in `simulate("bandit:rw", participants=50, parameters={"alpha": 0.3})`."""
        return self._run_with_options({"kind": "simulate", "model": model}, options)

    def fit(
        self, data: DataArgument, models: ModelArgument | Sequence[ModelArgument], **options: Any
    ) -> Result:
        """Fit and compare models, as in `fit(frame, ["bandit:rw", "bandit:qqw"], where="trial > 9")`."""
        return self._run_with_options({"kind": "fit", "models": _to_list(models)}, {"data": data, **options})

    def recover(self, models: ModelArgument | Sequence[ModelArgument], **options: Any) -> Result:
        """Simulate and refit, as in `recover(["bandit:rw", "bandit:qqw"], sweep={"trials": [100, 400]})`."""
        return self._run_with_options({"kind": "recover", "models": _to_list(models)}, options)

    def discover(self, data: DataArgument, model: ModelArgument = "rating", **options: Any) -> Result:
        """Find the learning rule, as in `discover(frame, "bandit_trace", terms=["Q", "r", "Q**2"])`."""
        return self._run_with_options({"kind": "discover", "model": model}, {"data": data, **options})

    def _run_with_options(self, fields: dict[str, Any], options: dict[str, Any]) -> Result:
        with note_keyword_arguments():
            return self.run(fields | _to_spec_fields(options))


def _to_list(models: ModelArgument | Sequence[ModelArgument]) -> list[ModelArgument]:
    if isinstance(models, Iterable) and not isinstance(models, str | Mapping):
        return list(models)
    return [models]


def _to_spec_fields(options: dict[str, Any]) -> dict[str, Any]:
    """Convert the table arguments in `options` to data specs, and move the reading options.

    The reading options belong to `data` or, in a job without data, to `design`.
    """
    fields = {
        name: _to_data_spec(value) if name in TABLE_FIELDS else value for name, value in options.items()
    }
    table_field = "design" if fields.get("design") is not None and "data" not in fields else "data"
    if table_field not in fields:
        return fields
    if not isinstance(fields[table_field], Mapping | BaseModel):
        raise InputError(
            "Give one frame, path or result. For several files give their directory or a pattern such as "
            "data/*.csv, and for several frames use pandas.concat.",
            table_field,
        )
    data_options = {name: fields.pop(name) for name in options if name in DataOptions.model_fields}
    return fields | {table_field: dict(fields[table_field]) | data_options}


def _to_data_spec(value: Any) -> Any:
    if isinstance(value, str | PathLike):
        return {"path": fspath(value)}
    if isinstance(value, pd.DataFrame):
        return {"dataset": value}
    return {"job": value} if isinstance(value, Result) else value


def replace_objects_with_ids(
    value: Any, get_dataset_id: Callable[[pd.DataFrame], str], get_job_id: Callable[[Result], str]
) -> Any:
    """Return `value` as plain JSON values, with an id in place of each frame and each result in it."""
    # The cases that need no numerical library come first.
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return {
            key: replace_objects_with_ids(item, get_dataset_id, get_job_id) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [replace_objects_with_ids(item, get_dataset_id, get_job_id) for item in value]
    if isinstance(value, pd.DataFrame):
        return get_dataset_id(value)
    if isinstance(value, Result):
        return get_job_id(value)
    return value.tolist() if hasattr(value, "tolist") else value
