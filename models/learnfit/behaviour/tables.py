"""Behaviour statistics as long-format tables."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from learnfit.behaviour.behaviour_data import BehaviourData
from learnfit.behaviour.condition_tests import build_condition_tests
from learnfit.behaviour.measures import ALL_LEVELS, Measure, compute_measures, compute_time_measures
from learnfit.core.long_tables import build_long_table
from learnfit.core.result import TableSource

# The columns that identify a cell.
CELL_COLUMNS = ["statistic", "column", "condition", "level", "x"]


def build_cell_table(measures: Sequence[Measure], condition_names: Sequence[str]) -> pd.DataFrame:
    """Return one row for each cell of each measure, in the order of `concatenate_cells`."""
    rows = [
        (measure.statistic, measure.column, condition, cell.level, float(cell.x))
        for measure in measures
        for condition in (ALL_LEVELS, *condition_names)
        for cell in measure.cells
    ]
    return pd.DataFrame(rows, columns=CELL_COLUMNS)


def concatenate_cells(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Join one array of each `Measure` into [replicates, participants, cells of all measures]."""
    return np.concatenate([array.reshape(*array.shape[:2], -1) for array in arrays], axis=2)


def build_participant_table(data: BehaviourData) -> pd.DataFrame:
    """Return the table `behaviour`: each participant's value in each cell in which they have trials."""
    measures = [*compute_measures(data), *compute_time_measures(data)]
    (means,) = concatenate_cells(measure.means for measure in measures)
    (counts,) = concatenate_cells(measure.counts for measure in measures)
    participant_labels = {"participant": pd.array(data.participants, dtype="str")}
    return build_long_table(
        [participant_labels, build_cell_table(measures, data.condition_names)],
        {"value": means, "n": counts.astype(int)},
        mask=counts > 0,
    )


def sum_cell_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Sum the rows of `tables` that have the same `CELL_COLUMNS`. The cells of a statistic are adjacent."""
    totals = pd.concat(tables).groupby(CELL_COLUMNS, sort=False, dropna=False).sum().reset_index()
    statistic_indices = totals.groupby(["statistic", "column"], sort=False).ngroup().to_numpy()
    return totals.take(np.argsort(statistic_indices, kind="stable")).reset_index(drop=True)


def build_summary_table(chunks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return the table `behaviour_summary`, the mean over participants, from the `chunks` of `behaviour`."""
    # Each chunk is reduced on its own first, so that only one is in memory at a time.
    totals = sum_cell_tables(
        sum_cell_tables([chunk[[*CELL_COLUMNS, "value"]].assign(squares=chunk["value"] ** 2, participants=1)])
        for chunk in chunks
    )
    counts = totals["participants"]
    means = totals["value"] / counts
    variances = (totals["squares"] - counts * means**2).clip(lower=0) / (counts - 1).where(counts > 1)
    return totals[CELL_COLUMNS].assign(mean=means, se=np.sqrt(variances / counts), participants=counts)


def derive_behaviour_tables(
    load_chunks: Callable[[], Iterable[pd.DataFrame]], include_condition_tests: bool
) -> dict[str, TableSource]:
    """Return the table `behaviour`, from `load_chunks`, and the tables that are derived from it lazily."""
    tables: dict[str, TableSource] = {
        "behaviour": load_chunks,
        "behaviour_summary": cache(lambda: [build_summary_table(load_chunks())]),
    }
    if include_condition_tests:
        tables["condition_tests"] = lambda: [build_condition_tests(load_chunks())]
    return tables
