"""Parameter values that the user supplies for each participant, to be scored instead of estimated."""

import numpy as np
import pandas as pd

from learnfit.data.cells import format_value
from learnfit.data.names import KEY_COLUMN_ALIASES, lookup_column
from learnfit.data.read import read_frame
from learnfit.data.selection.source_selection import select_sources
from learnfit.data.sources import Sources, load_table
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.data import DataSpec
from learnfit_schemas.errors import InputError, format_unknown_name_message
from learnfit_schemas.layout import Layout

_TABLE_OPTIONS = {"dataset", "job", "path", "columns", "sheet", "exclude_files"}


def read_parameters(spec: DataSpec, sources: Sources) -> pd.DataFrame:
    """Load the wide or long table of parameters that `spec` names, with `participant` and `model` as text."""
    if trial_options := sorted(spec.model_dump(exclude_defaults=True).keys() - _TABLE_OPTIONS):
        raise InputError(
            "This option is for trials. A table of parameters takes only `columns` and the choice of files.",
            trial_options[0],
        )
    if spec.job is None:
        raw_table, _ = select_sources(load_table(spec, sources), Layout(), spec)
    elif "parameters" in (tables := sources.load_job_result(spec.job).tables):
        raw_table = read_frame(tables["parameters"])
    else:
        raise InputError(f"Job {spec.job!r} has no table `parameters`. Name a fit or a simulate job.", "job")
    new_names = {source: name for name, source in spec.columns.items()}
    table = raw_table.parse_columns().rename(columns=new_names)
    id_column = lookup_column("participant", table.columns, KEY_COLUMN_ALIASES["participant"])
    if id_column is None:
        raise InputError("The table of parameters needs a column `participant`.")
    # Names are not parsed, so that the participant "007" and the model "true" stay as they are.
    raw_frame = raw_table.frame.rename(columns=new_names)
    name_columns = {"participant": id_column} | ({"model": "model"} if "model" in table else {})
    return table.assign(
        **{
            name: [format_value(cell).strip() for cell in raw_frame[key]]
            for name, key in name_columns.items()
        }
    )


def get_supplied_values(table: pd.DataFrame, bound_model: BoundModel) -> np.ndarray:
    """Return the values [participants, parameters] in `table`. A fixed parameter keeps its fixed value."""
    participants, names = bound_model.trials.participants, bound_model.parameter_names
    wide_table = _to_wide_table(_select_model_rows(table, bound_model.name))
    cells = wide_table.reindex(index=participants, columns=names)
    values: np.ndarray = cells.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float, copy=True)
    low, high = bound_model.parameter_bounds.T
    # An earlier fit lists a participant whose fit failed with empty estimates. They remain unfitted.
    is_unfitted = np.isin(participants, wide_table.index) & (
        cells.isna().to_numpy() | ~bound_model.estimable
    ).all(axis=1)
    is_required = (
        bound_model.estimable if is_unfitted.all() else bound_model.estimable & ~is_unfitted[:, None]
    )
    is_invalid = is_required & ~((low <= values) & (values <= high))
    if is_invalid.any():
        row, column = np.argwhere(is_invalid)[0]
        cell = cells.iloc[row, column]
        subject = f"Participant {participants[row]!r}: {names[column]} of {bound_model.name}"
        if pd.isna(cell):
            raise InputError(f"{subject} is not given.")
        raise InputError(
            f"{subject} is {format_value(cell)}, but lies in {low[column]:g} to {high[column]:g}."
        )
    for index, parameter in enumerate(bound_model.parameters):
        if parameter.fixed is not None:
            values[:, index] = parameter.fixed
    return values


def _select_model_rows(table: pd.DataFrame, model_name: str) -> pd.DataFrame:
    """Return the rows of `model_name`, if `table` has a `model` column. The default rule may be omitted."""
    if "model" not in table:
        return table
    table_models = [str(name) for name in table["model"].unique()]
    matches = [name for name in table_models if name.removesuffix(":rw") == model_name.removesuffix(":rw")]
    if not matches:
        suggestion = format_unknown_name_message("model", model_name, table_models)
        raise InputError(f"The table of parameters has no rows for {model_name}. {suggestion}")
    return table[table["model"] == (model_name if model_name in matches else matches[0])]


def _to_wide_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` indexed by participant, with a column for each parameter."""
    value_column = next((name for name in ("estimate", "value") if name in table), None)
    is_long = "parameter" in table and value_column is not None
    is_duplicate = table.duplicated(["participant", "parameter"] if is_long else ["participant"])
    if is_duplicate.any():
        raise InputError(
            f"Participant {table['participant'][is_duplicate].iloc[0]!r} has two sets of parameters."
        )
    if is_long:
        return table.pivot(index="participant", columns="parameter", values=value_column)
    return table.set_index("participant")
