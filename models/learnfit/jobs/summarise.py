"""Behaviour statistics of a table of trials, with no model fitted."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from learnfit import catalogue
from learnfit.behaviour.summary import add_accuracy_notes, build_behaviour_tables
from learnfit.checking.structure.check import check_structure
from learnfit.core.result import ResultData, Tables
from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame, read_path
from learnfit.modelling.resolve import resolve_model
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.models import ModelSpec
from learnfit_schemas.options import validate_input


def summarise_behaviour(
    trials: pd.DataFrame | str | PathLike[str],
    task: str | None,
    model: str | Mapping[str, Any] | None,
    by: str | None,
    options: Mapping[str, Any],
) -> ResultData:
    """Return the behaviour tables of `trials`. The arguments are those of `learnfit.summarise`."""
    if (task is None) == (model is None):
        raise InputError("Give exactly one of `task` and `model`.")
    responses, has_state = None, True
    if task is not None:
        with prefix_error_path("task"):
            layout = catalogue.load_task("stimulus_response" if task == "goal" else task)
    else:
        with prefix_error_path("model"):
            spec: ModelSpec = validate_input(TypeAdapter(ModelSpec), model)
        resolved = resolve_model(spec)
        layout, responses = resolved.task, resolved.response_distributions
        has_state = bool(resolved.definition.state)
    with prefix_error_path("data"):
        raw = read_frame(trials) if isinstance(trials, pd.DataFrame) else read_path(str(trials))
        data_options = validate_input(TypeAdapter(DataOptions), options)
        read = prepare(raw, layout, data_options)
        if has_state:
            read = check_structure(read, layout, layout, list(responses or ()), data_options)
    read = add_accuracy_notes(read, layout, responses)
    tables = build_behaviour_tables(read, layout, responses, by, include_condition_tests=True)
    return ResultData({"data": read.reading}, read.warnings, Tables(tables | read.tables))
