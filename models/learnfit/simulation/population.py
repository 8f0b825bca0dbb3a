"""Agents' parameter values: specified, or sampled from distributions that may depend on each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from learnfit.language.priors import ParameterDistribution, parse_distribution
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path
from learnfit_schemas.simulate import ParameterSource, SimulationOptions

# A dependent distribution may be invalid for only some agents, so validation samples up to this many.
MAX_VALIDATION_AGENTS = 200

# A 0-dimensional array (one value for all agents), an array with one value per agent, or a distribution.
type ParsedParameterSource = np.ndarray | ParameterDistribution


@dataclass(frozen=True, eq=False)
class Population:
    """The joint distribution of agents' parameters."""

    # In the model's order of parameters.
    parameter_bounds: Mapping[str, tuple[float, float]]
    # In topological order: each parameter follows those that its distribution depends on.
    parameter_sources: Mapping[str, ParsedParameterSource]

    def compute_values(self, agent_indices: Sequence[int], uniforms: np.ndarray) -> dict[str, np.ndarray]:
        """Return each parameter's values for `agent_indices`, in the model's order of parameters.

        `uniforms` has one row per agent. Column i holds the quantile levels of parameter i, and columns
        beyond the number of parameters are ignored.
        """
        uniforms_by_name = dict(zip(self.parameter_bounds, uniforms.T, strict=False))
        values: dict[str, np.ndarray] = {}
        for name, source in self.parameter_sources.items():
            if isinstance(source, ParameterDistribution):
                with prefix_error_path(f"parameters.{name}"):
                    values[name] = source.compute_quantiles(
                        uniforms_by_name[name], self.parameter_bounds[name], values
                    )
            elif source.ndim:
                values[name] = source[list(agent_indices)]
            else:
                values[name] = np.full(len(agent_indices), source)
        return {name: values[name] for name in self.parameter_bounds}

    def describe_parameter_sources(self) -> dict[str, float | str]:
        """Return each parameter's constant value, the text of its distribution, or "listed"."""
        return {name: _describe_source(self.parameter_sources[name]) for name in self.parameter_bounds}


def build_population(
    bound_model: BoundModel,
    options: SimulationOptions,
    task_fixed_values: Mapping[str, float],
    agent_count: int,
) -> Population:
    """Resolve the source of each of the model's parameters, and validate the sources by sampling.

    A parameter that the task (`task_fixed_values`) or the model fixes has that value. Any other takes its
    entry in `options.parameters`, or else the distribution that `options.draw_from` selects.
    """
    _validate_parameter_names(bound_model, options, task_fixed_values)
    bounds, source_specs = _resolve_source_specs(bound_model, options, task_fixed_values)
    sources = {}
    for name, source_spec in source_specs.items():
        with prefix_error_path(f"parameters.{name}"):
            sources[name] = _parse_source(source_spec, bounds[name], agent_count)
            if unknown_names := _get_dependencies(sources[name]) - bounds.keys():
                raise InputError(format_unknown_name_message("parameter", min(unknown_names), bounds))
    population = Population(bounds, _sort_by_dependencies(sources))
    agent_range = range(min(agent_count, MAX_VALIDATION_AGENTS))
    population.compute_values(agent_range, np.random.default_rng(0).random((len(agent_range), len(bounds))))
    return population


def _validate_parameter_names(
    bound_model: BoundModel, options: SimulationOptions, task_fixed_values: Mapping[str, float]
) -> None:
    base_names = {parameter.base_name for parameter in bound_model.parameters}
    valid_names = base_names.union(bound_model.parameter_names)
    for name in options.parameters:
        if name in valid_names:
            continue
        if name in bound_model.model.parameters:
            flag_column = bound_model.model.parameters[name].only_with
            message = f"{name} has no effect, since no trial of this task is {flag_column}."
        else:
            message = format_unknown_name_message("parameter", name, valid_names)
        raise InputError(message, f"parameters.{name}")
    if unknown_names := task_fixed_values.keys() - valid_names:
        raise InputError(
            f"The task's settings fix the parameter {min(unknown_names)}, which {bound_model.name} does "
            "not have.",
            "task",
        )


def _resolve_source_specs(
    bound_model: BoundModel, options: SimulationOptions, task_fixed_values: Mapping[str, float]
) -> tuple[dict[str, tuple[float, float]], dict[str, ParameterSource]]:
    """Return the bounds and the unparsed source of each parameter."""
    bounds: dict[str, tuple[float, float]] = {}
    source_specs: dict[str, ParameterSource] = {}
    for parameter in bound_model.parameters:
        name, base_name = parameter.name, parameter.base_name
        low, high = parameter.bounds
        requested_source = options.parameters.get(name, options.parameters.get(base_name))
        fixed_value = task_fixed_values.get(base_name, parameter.fixed)
        if fixed_value is None:
            default_source = parameter.typical if options.draw_from == "typical" else parameter.prior
            source_specs[name] = default_source if requested_source is None else requested_source
            bounds[name] = (low, high)
        elif requested_source is None:
            source_specs[name] = fixed_value
            # A task may fix a value outside the bounds for fitting, such as a noise SD of 0.
            bounds[name] = (min(low, fixed_value), max(high, fixed_value))
        else:
            fixed_by = "the task's settings" if base_name in task_fixed_values else "the model"
            raise InputError(
                f"{base_name} is already fixed at {fixed_value:g} by {fixed_by}.", f"parameters.{base_name}"
            )
    return bounds, source_specs


def _parse_source(
    source_spec: ParameterSource, bounds: tuple[float, float], agent_count: int
) -> ParsedParameterSource:
    if isinstance(source_spec, str):
        return parse_distribution(source_spec)
    values = np.array(source_spec, float)
    if values.ndim and len(values) != agent_count:
        raise InputError(
            f"The list has {len(values)} values for {agent_count} participants. Give one for each, or a "
            'single number, or a distribution such as "uniform(0.1, 0.5)".'
        )
    low, high = bounds
    out_of_bounds = values[(values < low) | (values > high)]
    if out_of_bounds.size:
        raise InputError(f"{out_of_bounds[0]:g} lies outside this parameter's bounds, {low:g} to {high:g}.")
    return values


def _sort_by_dependencies(sources: Mapping[str, ParsedParameterSource]) -> dict[str, ParsedParameterSource]:
    sorter = TopologicalSorter({name: _get_dependencies(source) for name, source in sources.items()})
    try:
        return {name: sources[name] for name in sorter.static_order()}
    except CycleError as error:
        cycle = " depends on ".join(reversed(error.args[1]))
        raise InputError(f"The parameters have a circular dependency: {cycle}.", "parameters") from None


def _get_dependencies(source: ParsedParameterSource) -> set[str]:
    return source.dependencies if isinstance(source, ParameterDistribution) else set()


def _describe_source(source: ParsedParameterSource) -> float | str:
    if isinstance(source, ParameterDistribution):
        return source.text
    return "listed" if source.ndim else float(source)
