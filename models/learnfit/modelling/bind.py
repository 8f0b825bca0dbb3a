"""A model bound to a dataset: its final parameters, its compiled code and its likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from learnfit.data.trials import Trials
from learnfit.engine import native
from learnfit.engine.diagnostics import SUMMED_DIAGNOSTICS
from learnfit.engine.kernels import Kernel
from learnfit.engine.likelihood import unpack_sums
from learnfit.language.columns import DataShape
from learnfit.language.observe_statement import INVALID_DISTRIBUTION_MESSAGE, MAX_CONSTRAINT_VIOLATION
from learnfit.language.priors import LogDensity, parse_distribution
from learnfit.language.program import SCORED_INPUT
from learnfit.modelling.compiled_model import CompiledModel, compile_model
from learnfit.modelling.estimability import Dependence, find_dependence
from learnfit.modelling.kernel_rows import KernelRows
from learnfit.modelling.parameter_binding import bind_parameters
from learnfit.modelling.parameters import ModelParameter
from learnfit.modelling.resolve import Model
from learnfit_schemas.errors import InputError, prefix_error_path

type ParticipantSelection = slice | np.ndarray
ALL_PARTICIPANTS = slice(None)


@dataclass(frozen=True, eq=False)
class BoundModel:
    """A model and the trials to which it applies.

    In its methods, `values` has shape [participants, parameters] and includes the fixed parameters.
    `participant_range` defaults to all participants. `scored` has a flag for each row of the dataset: rows
    where it is false are excluded from the likelihood, but still update the state.
    """

    model: Model
    trials: Trials
    parameters: list[ModelParameter]
    # [participants, parameters]: whether the parameter is free, and its `only_with` and `by` occur.
    is_applicable: np.ndarray
    # The kernel inputs for `by` and `modulated_by`, with a value for each row.
    covariates: Mapping[str, np.ndarray]
    # [participants]: whether a modulating column has missing values, which prevents a fit.
    missing_modulator: np.ndarray
    shape: DataShape

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def participant_range(self) -> range:
        return range(len(self.trials.participants))

    @cached_property
    def free_indices(self) -> np.ndarray:
        return np.flatnonzero([parameter.fixed is None for parameter in self.parameters])

    @cached_property
    def parameter_bounds(self) -> np.ndarray:
        """The lower and upper bounds, with shape [parameters, 2]."""
        return np.array([parameter.bounds for parameter in self.parameters], dtype=float).reshape(-1, 2)

    @cached_property
    def priors(self) -> np.ndarray:
        """The `LogDensity` of each parameter's prior, with shape [parameters, fields]."""
        log_densities = [
            parse_distribution(parameter.prior).build_log_density(parameter.bounds)
            for parameter in self.parameters
        ]
        return np.array(log_densities, dtype=float).reshape(-1, len(LogDensity._fields))

    @cached_property
    def compiled_model(self) -> CompiledModel:
        """The code for fitting. The first access checks the equations."""
        return self._compile_for_shape(self.shape)

    @cached_property
    def estimable(self) -> np.ndarray:
        """[participants, parameters]: whether the parameter is free and can affect the likelihood.

        A participant without a scored response keeps all applicable parameters, as any failed fit does.
        """
        has_effect, has_observations = self.dependence
        return np.asarray(self.is_applicable & (has_effect | ~has_observations[:, None]))

    @cached_property
    def dependence(self) -> Dependence:
        """The result of `find_dependence` for all rows."""
        return self.find_dependence()

    def find_dependence(self, scored: np.ndarray | None = None) -> Dependence:
        """Return the parameters on which each participant's likelihood of the `scored` rows can depend."""
        fixed_values = [parameter.fixed for parameter in self.parameters]
        inputs = {**self.trials.values, **self.covariates}
        return find_dependence(self.compiled_model.program, fixed_values, self.trials, inputs, scored)

    def build_simulator(self, design: Mapping[str, np.ndarray]) -> CompiledModel:
        """Check the equations and return the code that simulates with the entries of `design`."""
        return self._compile_for_shape(replace(self.shape, design_entries=frozenset(design)))

    def _compile_for_shape(self, shape: DataShape) -> CompiledModel:
        with prefix_error_path(self.model.spec_path):
            try:
                return compile_model(self.model, self.parameters, shape)
            except InputError as error:
                if error.place.startswith(("trial", "state", "consequences")):
                    error.place = f"definition.{error.place}"
                raise

    def get_row_slice(self, participant_range: range) -> slice:
        """Return the rows of the dataset that belong to `participant_range`."""
        offsets = self.trials.offsets
        return slice(int(offsets[participant_range.start]), int(offsets[participant_range.stop]))

    def build_kernel_rows(
        self,
        kernel: Kernel,
        participant_range: range | None = None,
        scored: np.ndarray | None = None,
        extra_inputs: Mapping[str, np.ndarray] = {},
    ) -> KernelRows:
        """Return the input of `kernel`. `extra` has further inputs, for the rows of `participant_range`."""
        if participant_range is None:
            participant_range = self.participant_range
        trials = self.trials
        rows = self.get_row_slice(participant_range)
        inputs = {name: column[rows] for name, column in {**trials.values, **self.covariates}.items()}
        inputs.update(extra_inputs)
        inputs[SCORED_INPUT] = np.ones(rows.stop - rows.start) if scored is None else scored[rows]
        offsets = trials.offsets[participant_range.start : participant_range.stop + 1] - rows.start
        return KernelRows.from_inputs(
            kernel.columns, inputs, trials.reset[rows], trials.skipped[rows], offsets
        )

    def build_likelihood(
        self, participant_range: range | None = None, scored: np.ndarray | None = None
    ) -> Likelihood:
        if participant_range is None:
            participant_range = self.participant_range
        return Likelihood(self, participant_range, scored)

    def compute_log_likelihood(
        self, values: np.ndarray, participant_range: range | None = None
    ) -> np.ndarray:
        """Return the log-likelihood [participants, draws] at `values` [participants, draws, parameters]."""
        return self.build_likelihood(participant_range).compute_value(values)

    def compute_latents(
        self, values: np.ndarray, participant_range: range | None = None
    ) -> dict[str, np.ndarray]:
        """Return each latent and `log_likelihood` on each row, with NaN on skipped trials."""
        kernel = self.compiled_model.latents_kernel
        rows = self.build_kernel_rows(kernel, participant_range)
        outputs = np.full((len(rows.is_kept), len(kernel.outputs)), np.nan)
        outputs[rows.is_kept] = self.run_recording_kernel(kernel, rows, values)
        return dict(zip(kernel.outputs, outputs.T, strict=True))

    def compute_diagnostics(
        self, values: np.ndarray, participant_range: range | None = None, scored: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """Return the outputs of `build_diagnostics` and `log_likelihood`, reduced for each participant.

        `constraint_violation` is not returned: an `InputError` is raised if it is too large.
        """
        kernel = self.compiled_model.diagnostics_kernel
        rows = self.build_kernel_rows(kernel, participant_range, scored)
        outputs = self.run_recording_kernel(kernel, rows, values)
        # With a final row of zeros, the offset of a last participant without trials is a valid index.
        outputs = np.vstack([outputs, np.zeros(outputs.shape[1])])
        has_trials = np.diff(rows.offsets) > 0
        diagnostics = {}
        for name, column in zip(kernel.outputs, outputs.T, strict=True):
            ufunc = np.add if name in SUMMED_DIAGNOSTICS else np.fmax
            with np.errstate(invalid="ignore"):
                diagnostics[name] = np.where(has_trials, ufunc.reduceat(column, rows.offsets[:-1]), 0)
        self.require_valid_distribution(diagnostics.pop("constraint_violation"))
        return diagnostics

    def run_recording_kernel(self, kernel: Kernel, rows: KernelRows, values: np.ndarray) -> np.ndarray:
        """Return the outputs of `kernel`, with shape [rows of `rows.matrix`, outputs]."""
        self.check_value_shape(values, len(rows.offsets) - 1)
        return native.record_outputs(kernel, rows.matrix, rows.offsets, values)

    def require_valid_distribution(self, constraint_violations: np.ndarray) -> None:
        if np.any(constraint_violations > MAX_CONSTRAINT_VIOLATION):
            raise InputError(f"In {self.name}: {INVALID_DISTRIBUTION_MESSAGE}", self.model.spec_path)

    def check_value_shape(self, values: np.ndarray, participant_count: int) -> None:
        """Raise unless `values` is [`participant_count`, ..., parameters]. Kernels do not check bounds."""
        if (len(values), values.shape[-1]) != (participant_count, len(self.parameters)):
            raise ValueError(
                f"`values` has shape {values.shape}, but expected {participant_count} participants "
                f"and the parameters {self.parameter_names}."
            )


class Likelihood:
    """The log-likelihood of `participant_range`, with the kernel inputs cached for repeated evaluation.

    In its methods, `values` has shape [selected participants, draws, parameters], and `participant_indices`
    count from the start of `participant_range`.
    """

    def __init__(self, bound_model: BoundModel, participant_range: range, scored: np.ndarray | None) -> None:
        self.bound_model = bound_model
        self.participant_range = participant_range
        self.scored = scored
        self._rows_by_columns: dict[tuple[str, ...], KernelRows] = {}

    def get_kernel_rows(self, kernel: Kernel) -> KernelRows:
        columns = tuple(kernel.columns)
        if columns not in self._rows_by_columns:
            rows = self.bound_model.build_kernel_rows(kernel, self.participant_range, self.scored)
            self._rows_by_columns[columns] = rows
        return self._rows_by_columns[columns]

    def compute_value(
        self, values: np.ndarray, participant_indices: ParticipantSelection = ALL_PARTICIPANTS
    ) -> np.ndarray:
        """Return the log-likelihood, with shape [participants, draws]."""
        kernel = self.bound_model.compiled_model.value_kernel
        return self._compute_sums(kernel, values, participant_indices)[..., 0]

    def compute_derivatives(
        self, values: np.ndarray, participant_indices: ParticipantSelection = ALL_PARTICIPANTS
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the log-likelihood [participants, draws], its gradient and its curvature.

        The gradient has a further axis over the free parameters, and the curvature has two. The curvature is
        a positive semi-definite approximation to minus the Hessian.
        """
        kernel = self.bound_model.compiled_model.derivative_kernel
        sums = self._compute_sums(kernel, values, participant_indices)
        return unpack_sums(sums, len(self.bound_model.free_indices))

    def _compute_sums(
        self, kernel: Kernel, values: np.ndarray, participant_indices: ParticipantSelection
    ) -> np.ndarray:
        rows = self.get_kernel_rows(kernel)
        row_ranges = np.column_stack([rows.offsets[:-1], rows.offsets[1:]])[participant_indices]
        self.bound_model.check_value_shape(values, len(row_ranges))
        return native.compute_sums(kernel, rows.matrix, row_ranges, values)


def bind_model(model: Model, trials: Trials) -> BoundModel:
    """Bind `model` to `trials`. The equations are checked later, by `compiled_model` or `build_simulator`."""
    binding = bind_parameters(model, trials)
    return BoundModel(
        model=model,
        trials=trials,
        parameters=binding.parameters,
        is_applicable=binding.is_applicable,
        covariates=binding.covariates,
        missing_modulator=binding.missing_modulator,
        shape=_build_data_shape(model, trials),
    )


def _build_data_shape(model: Model, trials: Trials) -> DataShape:
    columns = {name: values for name, values in trials.values.items() if name in model.task.columns}
    is_kept = ~trials.skipped
    return DataShape(
        level_counts=tuple(sorted(trials.level_counts.items())),
        present_columns=frozenset(columns),
        nullable_columns=frozenset(
            name for name, values in columns.items() if (np.isnan(values) & is_kept).any()
        ),
        stated_labels=trials.stated_labels,
        common_transitions=trials.common_transitions,
    )
