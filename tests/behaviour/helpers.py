"""Builders and accessors that the behaviour tests share."""

import pandas as pd
import pytest

from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import resolve_model
from learnfit_schemas.data import DataOptions
from learnfit_schemas.models import ModelOptions


def build_trials(**columns):
    """Return a frame with `columns`, for one participant."""
    frame = pd.DataFrame(columns).assign(participant="p")
    return frame.assign(trial=frame.index + 1)


def get_cells(result, statistic, condition="all", key="level"):
    """Return the only participant's (value, n) in each cell of `statistic`, by the column `key`."""
    table = result["behaviour"].query("statistic == @statistic and condition == @condition")
    return {row[key]: (pytest.approx(row["value"]), row["n"]) for _, row in table.iterrows()}


def bind_to_frame(frame, model_spec, **data_options):
    model = resolve_model(model_spec if isinstance(model_spec, str) else ModelOptions(**model_spec))
    return bind_model(model, prepare(read_frame(frame), model.task, DataOptions(**data_options)))
