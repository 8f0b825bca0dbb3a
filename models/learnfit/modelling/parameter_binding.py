"""Determine a model's final parameters from the data, and the participants to whom each applies."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from learnfit.data.trials import Trials
from learnfit.modelling.compiled_model import get_level_input_name, get_modulator_input_name
from learnfit.modelling.covariates import Modulator, compute_modulator, encode_levels
from learnfit.modelling.parameters import ModelParameter, rescale_weight, substitute_level_counts
from learnfit.modelling.resolve import Model
from learnfit_schemas.definitions import MAX_PARAMETERS
from learnfit_schemas.errors import InputError, prefix_error_path


class ParameterBinding(NamedTuple):
    """The fields of `BoundModel` that have the same names."""

    parameters: list[ModelParameter]
    is_applicable: np.ndarray
    covariates: dict[str, np.ndarray]
    missing_modulator: np.ndarray


def bind_parameters(model: Model, trials: Trials) -> ParameterBinding:
    """Apply each parameter's `only_with`, `modulated_by` and `by` to `trials`.

    A parameter is omitted if its `only_with` flag is never set, and repeated for each level of its `by`.
    """
    participant_count = len(trials.participants)
    parameters: list[ModelParameter] = []
    applicable_masks: list[np.ndarray] = []
    covariates: dict[str, np.ndarray] = {}
    missing_modulator = np.zeros(participant_count, dtype=bool)
    # By the name of the weight. In `model.parameters`, a weight follows the parameter that it modulates.
    modulators: dict[str, Modulator] = {}
    option_counts = {
        name: trials.level_counts.get(name) or column.levels
        for name, column in model.task.columns.items()
        if column.levels
    }

    for name, parameter in model.parameters.items():
        spec_path = f"{model.spec_path}.parameters.{name}"
        has_flag = np.ones(participant_count, dtype=bool)
        if parameter.nested_at:
            parameter = replace(
                parameter, nested_at=substitute_level_counts(parameter.nested_at, option_counts)
            )
        if name in modulators:
            parameter = _scale_to_modulator(parameter, modulators[name], trials)
        if parameter.only_with:
            has_flag = _has_any_row(trials, _get_flag(trials, parameter.only_with))
            if not has_flag.any():
                continue
        if parameter.modulation:
            with prefix_error_path(f"{spec_path}.modulated_by"):
                modulator = compute_modulator(trials, parameter.modulation)
            modulators[str(parameter.weight_name)] = modulator
            covariates[get_modulator_input_name(name)] = modulator.values
            missing_modulator |= modulator.is_missing
            parameter = _add_covariate_column(parameter, parameter.modulation.column, trials)
        if parameter.by:
            with prefix_error_path(f"{spec_path}.by"):
                codes, levels = encode_levels(trials, parameter.by)
            covariates[get_level_input_name(name)] = codes
            parameter = _add_covariate_column(parameter, parameter.by, trials)
            for code, level in enumerate(levels, 1):
                parameters.append(replace(parameter, name=f"{name}[{level}]", level=level))
                applicable_masks.append(has_flag & _has_any_row(trials, codes == code))
        else:
            for element in _expand_options(parameter, option_counts):
                parameters.append(element)
                applicable_masks.append(has_flag & (parameter.fixed is None))

    if len(parameters) > MAX_PARAMETERS:
        raise InputError(
            f"The model has {len(parameters)} parameters for these data; the limit is {MAX_PARAMETERS}.",
            model.spec_path,
        )
    is_applicable = np.array(applicable_masks, dtype=bool).reshape(-1, participant_count).T
    return ParameterBinding(parameters, is_applicable, covariates, missing_modulator)


def _expand_options(parameter: ModelParameter, option_counts: Mapping[str, int]) -> list[ModelParameter]:
    """Return `parameter`, or with `per_option` and three or more options, a copy for each after the first."""
    option_count = option_counts[parameter.per_option] if parameter.per_option else 2
    if option_count == 2:
        return [parameter]
    return [replace(parameter, name=f"{parameter.name}[{option}]") for option in range(2, option_count + 1)]


def _has_any_row(trials: Trials, row_mask: np.ndarray) -> np.ndarray:
    """Return, for each participant, whether `row_mask` is true on any of their trials that is not skipped."""
    participant_indices = trials.participant_indices[row_mask & ~trials.skipped]
    return np.bincount(participant_indices, minlength=len(trials.participants)) > 0


def _get_flag(trials: Trials, column: str | None) -> np.ndarray:
    """Return whether the flag `column` is set on each row. A column that the data lack is never set."""
    if column is None or column not in trials.values:
        return np.zeros(len(trials.skipped), dtype=bool)
    return np.asarray(trials.values[column] == 1)


def _scale_to_modulator(weight: ModelParameter, modulator: Modulator, trials: Trials) -> ModelParameter:
    if modulator.is_log_scale:
        return weight
    root_mean_square = float(np.sqrt(np.mean(modulator.values[~trials.skipped] ** 2)))
    return rescale_weight(weight, root_mean_square)


def _add_covariate_column(parameter: ModelParameter, column: str, trials: Trials) -> ModelParameter:
    return replace(
        parameter, covariate_columns=(*parameter.covariate_columns, trials.get_column(column).name)
    )
