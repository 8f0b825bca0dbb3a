"""Execution of a bound model's simulation kernel on a design and pre-sampled uniform numbers."""

from collections.abc import Mapping

import numpy as np

from learnfit.language.columns import get_design_input_name, get_noise_input_name
from learnfit.language.program import Program
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.errors import InputError


def simulate_responses(
    bound_model: BoundModel,
    design_entries: Mapping[str, np.ndarray],
    parameter_values: np.ndarray,
    uniforms: np.ndarray,
    participant_range: range | None = None,
) -> dict[str, np.ndarray]:
    """Simulate the trials of `participant_range`, which is all participants by default.

    Each of `design_entries` has shape [rows, *axes], `parameter_values` has shape [participants, parameters]
    and `uniforms` has shape [replicates, rows, responses], all for that range only. A NaN in `uniforms` makes
    that response missing, if its column allows missing values.

    Returns an array [replicates, rows] for each response, for each consequence, and for the responses'
    `log_likelihood`. Skipped rows are NaN.
    """
    compiled_model = bound_model.build_simulator(design_entries)
    kernel = compiled_model.simulation_kernel
    design_inputs = {
        get_design_input_name(name, cell_index): column
        for name, entry in design_entries.items()
        for cell_index, column in enumerate(entry.reshape(len(entry), -1).T)
    }
    noise_names = [get_noise_input_name(name) for name in bound_model.model.responses]
    noise_transforms = {
        get_noise_input_name(observation.column): observation.distribution.transform_noise
        for observation in compiled_model.program.observations
    }
    # The input matrix is built once. Each replicate overwrites its noise columns.
    noise_placeholders = dict(zip(noise_names, uniforms[0].T, strict=True))
    rows = bound_model.build_kernel_rows(
        kernel, participant_range, extra_inputs=design_inputs | noise_placeholders
    )
    kept_rows = slice(None) if rows.is_kept.all() else rows.is_kept
    columns = {name: np.full(uniforms.shape[:2], np.nan) for name in kernel.outputs}
    for replicate_index, replicate_uniforms in enumerate(uniforms):
        for name, response_uniforms in zip(noise_names, replicate_uniforms[kept_rows].T, strict=True):
            if name in kernel.columns:
                rows.matrix[:, kernel.columns.index(name)] = noise_transforms[name](response_uniforms)
        outputs = bound_model.run_recording_kernel(kernel, rows, parameter_values)
        for name, output in zip(kernel.outputs, outputs.T, strict=True):
            columns[name][replicate_index, kept_rows] = output
    bound_model.require_valid_distribution(columns.pop(":improper"))
    _validate_discrete_consequences(bound_model, compiled_model.program, columns)
    return columns


def _validate_discrete_consequences(
    bound_model: BoundModel, program: Program, columns: Mapping[str, np.ndarray]
) -> None:
    """Raise `InputError` if a consequence that is an option, label or flag has a value outside its levels."""
    for name, node in program.simulated_columns.items():
        if node.integer_range is None or name in bound_model.model.responses:
            continue
        low, high = node.integer_range
        values = columns[name]
        # The comparison is false for NaN, so missing values are valid.
        is_invalid = np.abs(np.clip(np.rint(values), low, high) - values) > 0
        if is_invalid.any():
            raise InputError(
                f"The consequences must make {name} a whole number from {low} to {high}, "
                f"but made it {values[is_invalid][0]:g}.",
                bound_model.model.spec_path,
            )
