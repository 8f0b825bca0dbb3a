"""A fit's tables with rows for participants and for trials."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from learnfit.comparison.warnings import is_at_chance
from learnfit.core import costs
from learnfit.core.long_tables import build_long_table
from learnfit.core.plan import BatchOutput, Stage, Steps, split_into_batches
from learnfit.core.result import TableSource
from learnfit.inference.estimates import Estimates, replace_nan_with_midpoints
from learnfit.modelling.bind import BoundModel

# The attributes of `Estimates` that are columns of the table `fits`.
FIT_COLUMNS = (
    "nll",
    "n_observations",
    "n_parameters",
    "aic",
    "bic",
    "log_evidence",
    "evidence_error",
    "evidence_ess",
    "converged",
    "starts",
    "starts_at_best",
    "out_of_range",
    "runaway",
)


def build_fits_table(
    bound_models: Sequence[BoundModel], fits: Sequence[Estimates], extra_columns: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """Return a row for each model and participant. Each of `extra_columns` is [participants, models]."""
    values = {name: np.array([getattr(estimates, name) for estimates in fits]) for name in FIT_COLUMNS}
    values["at_bound"] = np.array([estimates.at_bound.any(axis=1) for estimates in fits])
    values["at_chance"] = np.array([is_at_chance(estimates) for estimates in fits])
    values |= {name: column.T for name, column in extra_columns.items()}
    labels = [
        {"model": [bound_model.name for bound_model in bound_models]},
        {"participant": bound_models[0].trials.participants},
    ]
    return build_long_table(labels, values)[["participant", "model", *values]]


def build_parameters_table(bound_models: Sequence[BoundModel], fits: Sequence[Estimates]) -> pd.DataFrame:
    """Return a row for each model and participant, and each parameter that their trials involve."""
    tables = []
    for bound_model, estimates in zip(bound_models, fits, strict=True):
        is_fixed = np.array([parameter.fixed is not None for parameter in bound_model.parameters], dtype=bool)
        labels = [
            {"participant": bound_model.trials.participants, "model": bound_model.name},
            {"parameter": pd.array(bound_model.parameter_names, dtype="str")},
        ]
        values = {
            "estimate": estimates.values,
            "se": estimates.se,
            "lower": estimates.lower,
            "upper": estimates.upper,
            "at_bound": estimates.at_bound,
            "fixed": is_fixed,
        }
        tables.append(build_long_table(labels, values, mask=bound_model.estimable | is_fixed))
    return pd.concat(tables, ignore_index=True)


def compute_latents_table(
    bound_models: Sequence[BoundModel], fits: Sequence[Estimates]
) -> Steps[TableSource]:
    """Return a row for each model and trial. Skipped trials are included, so rows align with a recording."""
    trials = bound_models[0].trials
    key_candidates = ("participant", "session", "block", "trial", *bound_models[0].model.responses, "reward")
    key_columns = [name for name in dict.fromkeys(key_candidates) if name in trials.frame]
    model_latents = [
        name for bound_model in bound_models for name in bound_model.compiled_model.program.latents
    ]
    # A latent variable with the name of a key column gets a trailing underscore.
    latent_columns = {
        name: f"{name}_" if name in (*key_columns, "model") else name
        for name in (*model_latents, "log_likelihood")
    }
    participant_count = len(trials.participants)
    seconds = len(latent_columns) * costs.LATENT_VARIABLE.estimate_seconds(
        participant_count, len(trials.frame)
    )
    batches = split_into_batches(participant_count, seconds / participant_count)

    def run_batch(index: int) -> BatchOutput:
        model_index, batch_index = divmod(index, len(batches))
        bound_model, estimates, participant_range = (
            bound_models[model_index],
            fits[model_index],
            batches[batch_index],
        )
        values = replace_nan_with_midpoints(estimates.values[participant_range], bound_model.parameter_bounds)
        latents = bound_model.compute_latents(values, participant_range)
        is_fitted = np.repeat(
            np.isfinite(estimates.nll[participant_range]), np.diff(trials.offsets)[participant_range]
        )
        columns = {
            column: np.where(is_fitted, latents.get(name, np.nan), np.nan)
            for name, column in latent_columns.items()
        }
        table = (
            trials.frame[key_columns]
            .iloc[bound_model.get_row_slice(participant_range)]
            .reset_index(drop=True)
        )
        table.insert(1, "model", bound_model.name)
        return {"latents": pd.concat([table, pd.DataFrame(columns)], axis=1)}

    outputs = yield Stage("latents", len(bound_models) * len(batches), run_batch)
    return lambda: (output["latents"] for output in outputs)
