"""Loading the trials that a data spec names: a dataset, a path or a simulate job."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

from learnfit.data.prepare import prepare
from learnfit.data.sources import Sources, load_table
from learnfit.data.trials import Trials
from learnfit_schemas.data import DataOptions, DataSpec
from learnfit_schemas.layout import Layout


def load_trials(data: DataSpec, layout: Layout, sources: Sources) -> Trials:
    """Load the table that `data` names from `sources`, and prepare it for `layout`.

    A simulate job's levels, resets and scales are known, and are the defaults for the options in `data`.
    The columns of its table `schedule` are added to `Trials.frame`.
    """
    raw = load_table(data, sources)
    if data.job is None:
        return prepare(raw, layout, data)
    job_result = sources.load_job_result(data.job)
    job_options = job_result.summary.get("data_options", {})
    job_levels = {
        name: levels for name, levels in job_options.get("levels", {}).items() if name in layout.columns
    }
    defaults = build_simulated_data_options(layout, raw.frame.columns, reset=job_options.get("reset"))
    # A stored spec has every field set, so `exclude_unset` would exclude nothing.
    overrides = data.model_dump(include=set(DataOptions.model_fields), exclude_defaults=True)
    overrides["levels"] = job_levels | data.levels
    overrides["ranges"] = defaults.ranges | data.ranges
    overrides["empty"] = defaults.empty | data.empty
    trials = prepare(raw, layout, DataOptions(**(defaults.model_dump() | overrides)))
    if "schedule" not in job_result.tables or trials.source_table is None:
        return trials
    rows, schedule = trials.source_table.raw_indices, job_result["schedule"]
    columns = {name: schedule[name].to_numpy()[rows] for name in schedule if name not in trials.frame}
    return replace(trials, frame=trials.frame.assign(**columns))


def build_simulated_data_options(layout: Layout, columns: Container[str], **options: Any) -> DataOptions:
    """Return options that turn off rescaling, relabelling and questions for a table with these `columns`.

    Simulated trials already use the ranges and states of `layout`. `options` sets or overrides other fields.
    """
    ranges = {
        name: column.range for name, column in layout.columns.items() if column.range and name in columns
    }
    known_options = {
        "ranges": ranges,
        "transitions": "same",
        "join_rows": False,
        "rating_order": "after",
        "empty": {name: None for name in layout.columns if name in columns},
        "allow_identical_participants": True,
    }
    return DataOptions(**(known_options | options))
