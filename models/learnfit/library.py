"""The jobs as Python functions that run in this process, with pandas tables in and out."""

from functools import partial
from os import PathLike
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from learnfit.core.plan import Cost, Plan, run_steps
from learnfit.data.sources import LocalSources
from learnfit.jobs.summarise import summarise_behaviour
from learnfit.planning import make_plan
from learnfit.result import Result
from learnfit.runner import JobRunner, ModelArgument, SpecArgument, replace_objects_with_ids
from learnfit_schemas.dotted_keys import expand_dotted_keys
from learnfit_schemas.jobs import parse_spec
from learnfit_schemas.suggestions import note_keyword_arguments

# The `data` field of the spec behind each result. `from_fit` reads a fit's data again, as a server does.
_RESULT_DATA: WeakKeyDictionary[Result, Any] = WeakKeyDictionary()


class _LocalRunner(JobRunner):
    def run(self, spec: SpecArgument) -> Result:
        """Run `spec` in this process. A frame may replace a dataset id in it, and a result a job id."""
        result = run_steps(_make_local_plan(spec).create_steps())
        _RESULT_DATA[result] = expand_dotted_keys(dict(spec)).get("data")
        return result


_RUNNER = _LocalRunner()
run = _RUNNER.run
simulate = _RUNNER.simulate
fit = _RUNNER.fit
recover = _RUNNER.recover
discover = _RUNNER.discover


def estimate(spec: SpecArgument) -> Cost:
    """Validate `spec`, and return its size and estimated time on one core without running it."""
    return _make_local_plan(spec).cost


def summarise(
    trials: pd.DataFrame | str | PathLike[str],
    task: str | None = None,
    *,
    model: ModelArgument | None = None,
    by: str | None = None,
    **options: Any,
) -> Result:
    """Compute the participants' behaviour statistics without fitting a model.

    `trials` is a frame or a path. `task` is the name of a catalogue task, or `goal`; for a task of your own,
    give instead the `model` that declares its columns. `by` names the condition column, and `options` are
    those of a data spec, such as `columns` or `screen`.
    """
    data_options = expand_dotted_keys({"data": options})["data"]
    with note_keyword_arguments():
        return Result.from_data(summarise_behaviour(trials, task, model, by, data_options))


def _make_local_plan(spec: SpecArgument) -> Plan[Result]:
    match spec:
        case {"from_fit": {"job": Result() as fit_result}, **fields} if fields.get("data") is None:
            spec = dict(spec) | {"data": _RESULT_DATA.get(fit_result)}
    sources = LocalSources()
    register_frame = partial(_register_object, sources.frames, "frame")
    register_result = partial(_register_object, sources.results, "result")
    return make_plan(parse_spec(replace_objects_with_ids(spec, register_frame, register_result)), sources)


def _register_object(registry: dict[str, Any], prefix: str, value: Any) -> str:
    """Add `value` to `registry` under a new id that starts with `prefix`, and return the id."""
    object_id = f"{prefix}-{len(registry) + 1}"
    registry[object_id] = value
    return object_id
