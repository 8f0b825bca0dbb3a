"""A model's checked program and its kernels, which are compiled on first use and shared between jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from learnfit.engine.diagnostics import build_constraint_violation, build_diagnostics, build_nan_argument_test
from learnfit.engine.kernels import (
    Kernel,
    check_program_size,
    compile_likelihood_kernel,
    compile_recording_kernel,
)
from learnfit.language import graph
from learnfit.language.arrays import Array, Axis, make_scalar, select_by_index
from learnfit.language.columns import DataShape, make_input
from learnfit.language.graph import Node
from learnfit.language.program import Program
from learnfit.language.translate import ParameterExpression, Translator
from learnfit.modelling.parameters import ModelParameter
from learnfit.modelling.resolve import Model

# The limit on the magnitude of a modulation on the logit scale, which keeps its exponential finite.
MAX_LOGIT_SHIFT = 200


def get_level_input_name(parameter_name: str) -> str:
    """Return the name of the kernel input that holds the level of a parameter's `by` column, from 1."""
    return f":by:{parameter_name}"


def get_modulator_input_name(parameter_name: str) -> str:
    return f":modulator:{parameter_name}"


@dataclass(frozen=True, eq=False)
class CompiledModel:
    program: Program
    free_indices: list[int]

    @cached_property
    def value_kernel(self) -> Kernel:
        """Computes the log-likelihood."""
        return compile_likelihood_kernel(self.program)

    @cached_property
    def derivative_kernel(self) -> Kernel:
        """Computes the log-likelihood, its gradient and its curvature."""
        return compile_likelihood_kernel(self.program, self.free_indices)

    @cached_property
    def diagnostics_kernel(self) -> Kernel:
        return compile_recording_kernel(self.program, build_diagnostics(self.program))

    @cached_property
    def latents_kernel(self) -> Kernel:
        return compile_recording_kernel(self.program, self.program.latents)

    @cached_property
    def simulation_kernel(self) -> Kernel:
        """Records the simulated columns, and as `:improper` the constraint violation of the distributions."""
        # A fit avoids parameter values that give NaN, but a simulation would return invalid responses.
        violation = graph.build_select(
            build_nan_argument_test(self.program), 1, build_constraint_violation(self.program)
        )
        return compile_recording_kernel(
            self.program, self.program.simulated_columns | {":improper": violation}
        )


@dataclass(frozen=True)
class _CacheKey:
    """Compares the inputs on which the code depends, which exclude fixed values and the model's `name`."""

    source_json: str
    parameter_structure: tuple[object, ...]
    shape: DataShape
    model: Model = field(compare=False)
    parameters: Sequence[ModelParameter] = field(compare=False)


def compile_model(model: Model, parameters: Sequence[ModelParameter], shape: DataShape) -> CompiledModel:
    """Check and translate `model` with its bound `parameters` for data of `shape`. Results are cached."""
    sources = [model.definition, model.task, *(binding.rule for binding in model.rules.values())]
    source_json = "".join(source.model_dump_json() for source in sources)
    parameter_structure = tuple(
        (
            parameter.base_name,
            parameter.fixed is None,
            parameter.by,
            parameter.covariate_columns,
            parameter.weight_name,
            # The bounds of a modulated parameter are constants in the code.
            parameter.bounds if parameter.weight_name else None,
        )
        for parameter in parameters
    )
    return _translate_model(_CacheKey(source_json, parameter_structure, shape, model, parameters))


@lru_cache(maxsize=256)
def _translate_model(key: _CacheKey) -> CompiledModel:
    model, parameters = key.model, key.parameters
    probe_values = [
        sum(parameter.bounds) / 2 if parameter.fixed is None else parameter.fixed for parameter in parameters
    ]
    expressions = _build_parameter_expressions(model, parameters)
    translator = Translator(model.definition, model.task, model.rules, expressions, probe_values, key.shape)
    program = translator.build_program()
    free_indices = [index for index, parameter in enumerate(parameters) if parameter.fixed is None]
    check_program_size(program, free_indices)
    return CompiledModel(program, free_indices)


def _build_parameter_expressions(
    model: Model, parameters: Sequence[ModelParameter]
) -> dict[str, ParameterExpression]:
    """Express the value of each of `model.parameters` on one trial in terms of the bound `parameters`."""
    values: dict[str, Node] = {}
    arrays: dict[str, Array] = {}
    for name, declared_parameter in model.parameters.items():
        level_values = [
            graph.make_node("parameter", value=index)
            for index, parameter in enumerate(parameters)
            if parameter.base_name == name
        ]
        if level_values and declared_parameter.per_option:
            axis = Axis(1 + len(level_values), declared_parameter.per_option)
            arrays[name] = Array.from_cells([graph.ZERO, *level_values], axis)
        elif level_values:
            level = make_input(get_level_input_name(name), (1, len(level_values)))
            values[name] = select_by_index(level_values, level)
        else:
            # The parameter was omitted because its `only_with` flag is never set, so any valid value serves.
            values[name] = graph.make_constant(sum(declared_parameter.bounds) / 2)
    covariate_columns = {parameter.base_name: parameter.covariate_columns for parameter in parameters}
    for name, parameter in model.parameters.items():
        if parameter.weight_name and name in covariate_columns:
            shift = values[parameter.weight_name] * make_input(get_modulator_input_name(name))
            values[name] = _apply_logit_shift(values[name], shift, *parameter.bounds)
    arrays |= {name: make_scalar(value) for name, value in values.items()}
    return {
        name: ParameterExpression(array, covariate_columns.get(name, ())) for name, array in arrays.items()
    }


def _apply_logit_shift(value: Node, shift: Node, low: float, high: float) -> Node:
    """Return logistic(logit(`value`) + `shift`) on the scale `low` to `high`, valid at the bounds too."""
    fraction = (value - low) / (high - low)
    numerator = fraction * graph.apply_op("exp", graph.build_clip(shift, -MAX_LOGIT_SHIFT, MAX_LOGIT_SHIFT))
    return low + (high - low) * (numerator / (numerator + (1 - fraction)))
