"""The result tables of a simulate job."""

import numpy as np
import pandas as pd

from learnfit.core.long_tables import build_long_table
from learnfit.simulation.agents import SimulatedAgents
from learnfit.simulation.design_table import split_into_entry_columns
from learnfit_schemas.definitions import Task


def build_parameter_table(agents: SimulatedAgents) -> pd.DataFrame:
    """Return the table `parameters`, with one row for each participant and parameter."""
    return build_long_table(
        [
            {"participant": pd.array(agents.trials.participants, dtype="str")},
            {"parameter": pd.array(list(agents.parameters), dtype="str")},
        ],
        {"value": np.array(list(agents.parameters.values()), float).T},
    )


def build_schedule_table(agents: SimulatedAgents, task: Task) -> pd.DataFrame:
    """Return the table `schedule`: for each row of `trials`, the design entries that have no default."""
    columns: dict[str, np.ndarray] = {}
    for name, entry in agents.design_entries.items():
        if task.design[name].default is None:
            columns |= split_into_entry_columns(task, name, entry)
    return agents.trials.frame[["participant", "trial"]].assign(**columns)
