import numpy as np
import pandas as pd

from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import merge_layouts, resolve_model
from learnfit_schemas.data import DataOptions
from learnfit_schemas.models import ModelOptions

OBSERVE = "observe(choice, softmax(beta * Q[pair]))"
UPDATE = "Q[pair, choice] += alpha * (reward - Q[pair, choice])"


def make_definition(trial=f"{OBSERVE}\n{UPDATE}", **overrides):
    """Return the spec of a delta-rule bandit model, with `overrides` replacing fields of its definition."""
    base = {
        "task": "bandit",
        "parameters": {"alpha": {"bounds": [0, 1]}, "beta": {"bounds": [0, 5000]}},
        "state": {"Q": {"shape": ["pair", "choice"], "start": 0.5}},
    }
    return {"definition": base | {"trial": trial} | overrides}


def bind_to_frame(frame, model, **options):
    resolved_model = resolve_model(model if isinstance(model, str) else ModelOptions(**model))
    trials = prepare(read_frame(frame), merge_layouts([resolved_model]), DataOptions(**options))
    return bind_model(resolved_model, trials)


def make_participant(**columns):
    return pd.DataFrame({"participant": "a", **columns})


def make_parameter_values(bound_model, **values):
    """Return `values` as an array of shape [1, parameters]."""
    return np.array([[values[name] for name in bound_model.parameter_names]], dtype=float)


def compute_log_likelihood(frame, model, options=None, **values):
    bound_model = bind_to_frame(frame, model, **(options or {}))
    return bound_model.compute_log_likelihood(make_parameter_values(bound_model, **values)[None])[0, 0]
