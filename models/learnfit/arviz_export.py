"""Conversion of a fit's posterior draws to ArviZ's format."""

import pandas as pd
lazy import xarray

from learnfit.core.result import ResultData
from learnfit_schemas.errors import InputError, format_unknown_name_message


def to_arviz(
    draws: ResultData | pd.DataFrame, participant_draws: pd.DataFrame | None = None, model: str | None = None
) -> xarray.DataTree:
    """Return one model's posterior as an xarray `DataTree`.

    `draws` is the result of a fit with the method mcmc, or its table `draws`; in that case the table
    `participant_draws` may be passed too. `model` is required if the fit has several models.

    The group's variables are named like `alpha.mean`. Participants' draws add `alpha` and a log-likelihood.
    """
    if isinstance(draws, ResultData):
        if "draws" not in draws.tables:
            raise InputError("This result has no table `draws`. Only a fit with the method mcmc has one.")
        return to_arviz(draws["draws"], draws.tables.get("participant_draws"), model)
    model_names = draws["model"].astype(str).unique().tolist()
    if model is None and len(model_names) > 1:
        raise InputError(
            f"The draws are of several models. Set `model` to one of {', '.join(model_names)}.", "model"
        )
    model = model or model_names[0]
    if model not in model_names:
        raise InputError(format_unknown_name_message("model", model, model_names), "model")
    group_rows = draws[draws["model"].astype(str) == model]
    variable_names = group_rows["parameter"] + "." + group_rows["term"]
    posterior = _to_dataset(group_rows, variable_names, "value", ["chain", "draw"])
    if participant_draws is None:
        return xarray.DataTree.from_dict({"posterior": posterior})
    rows = participant_draws[participant_draws["model"].astype(str) == model]
    dimensions = ["chain", "draw", "participant"]
    posterior = posterior.merge(_to_dataset(rows, rows["parameter"], "value", dimensions), join="exact")
    log_likelihood = _to_dataset(rows.drop_duplicates(dimensions), "responses", "log_likelihood", dimensions)
    return xarray.DataTree.from_dict({"posterior": posterior, "log_likelihood": log_likelihood})


def _to_dataset(
    table: pd.DataFrame, variable_names: pd.Series | str, value_column: str, dimensions: list[str]
) -> xarray.Dataset:
    """Pivot the long `table` into one variable for each distinct value of `variable_names`."""
    wide_table = table.assign(name=variable_names).pivot(
        index=dimensions, columns="name", values=value_column
    )
    return wide_table.to_xarray()
