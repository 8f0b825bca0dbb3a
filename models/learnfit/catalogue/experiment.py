"""The interface between a task and the simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from learnfit.data.trials import Trials
from learnfit_schemas.data import Levels

# The arrays that do not depend on an agent's responses, by name, each with one row per trial: the task's
# input columns (options and labels count from 1) and its design entries (`payoff` is [rows, *axes]).
type DesignArrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Experiment:
    """A sampler of designs and its metadata, built from a task's settings or from a design table."""

    # Takes an agent's random generator and index, and returns that agent's design.
    sample_design: Callable[[np.random.Generator, int], DesignArrays]
    # The maximum number of trials of one agent.
    trial_count: int
    # As in a data spec: the levels of columns that override the task's default levels.
    levels: Mapping[str, Levels] = field(default_factory=dict)
    # As in a data spec: the columns whose change resets the model's state.
    reset: tuple[str, ...] = ()
    # Returns columns that extend or replace the design's in `Trials.frame`, such as labels as text.
    build_display_columns: Callable[[DesignArrays], Mapping[str, Any]] = lambda design: {}
    # The values of model parameters that the task's settings fix.
    fixed_parameters: Mapping[str, float] = field(default_factory=dict)
    # In a two-step task, the probability of the common transition. If None, it is found from `design_table`.
    common_transitions: float | None = None
    # The design table that the experiment was built from, if any.
    design_table: Trials | None = None
