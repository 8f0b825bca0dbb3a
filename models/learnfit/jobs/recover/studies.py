"""The simulated side of a recover job: one study for each design point and generating model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from learnfit.catalogue.tasks import get_default_settings, resolve_task_settings
from learnfit.catalogue.tasks.base import TaskSettings
from learnfit.data.sources import Sources
from learnfit.data.trials import Trials
from learnfit.jobs.recover.fitted_population import FittedPopulation, load_fitted_populations
from learnfit.jobs.recover.sweep import DesignPoint, expand_sweep
from learnfit.modelling.resolve import Model, merge_layouts
from learnfit.simulation.agents import (
    SimulatedAgents,
    add_simulated_columns,
    prepare_simulation,
    simulate_agents,
)
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path
from learnfit_schemas.layout import Layout
from learnfit_schemas.recover import StudyOptions
from learnfit_schemas.simulate import ParameterSource
from learnfit_schemas.summaries.reading import DataReading

MAX_STUDIES = 1000


@dataclass(frozen=True, eq=False)
class Study:
    """Groups of `participant_count` agents that follow one model in one design."""

    design_point: DesignPoint
    generator: Model
    participant_count: int
    # The number of trials of one agent.
    trial_count: int
    # Each generating parameter's constant value, or a description of its source.
    parameter_sources: Mapping[str, float | str]
    # A few agents' trials with every column, for validating the fitted models. Responses may be placeholders.
    sample: Trials
    # The user's design table or data, if the trials come from one.
    source_table: Trials | None
    # Takes a range of agents, a seed and a stream key.
    sample_agents: Callable[..., SimulatedAgents]

    @property
    def group_trial_count(self) -> int:
        return self.participant_count * self.trial_count

    @property
    def data_reading(self) -> DataReading | None:
        return DataReading(**self.source_table.reading) if self.source_table else None

    def get_stream_key(self, repeat: int) -> tuple[str, str, int]:
        """Return the key of the random streams of the group `repeat`."""
        return self.design_point.key, self.generator.name, repeat

    def simulate_agents(self, repeat: int, agent_range: range, seed: int) -> SimulatedAgents:
        """Simulate some agents of the group `repeat`. An agent does not depend on the rest of the range."""
        return self.sample_agents(agent_range, seed, *self.get_stream_key(repeat))


def build_studies(
    options: StudyOptions, generators: Sequence[Model], fitted_models: Sequence[Model], sources: Sources
) -> list[Study]:
    """Return validated studies, ordered by design point, whose trials have the columns of all models."""
    models = [*generators, *fitted_models]
    layout = merge_layouts(models)
    if options.from_fit:
        design_points = expand_sweep(options.sweep, None, ())
    else:
        task = _resolve_task(options, models)
        design_points = expand_sweep(options.sweep, task, _list_sweepable_parameters(options, generators))
    study_count = len(design_points) * len(generators)
    if study_count > MAX_STUDIES:
        raise InputError(
            f"Designs times generating models make {study_count:,}; the limit is {MAX_STUDIES:,}.", "sweep"
        )
    if options.from_fit:
        populations = load_fitted_populations(options.from_fit, options.data, generators, layout, sources)
        return [
            _build_fitted_study(point, population, options)
            for point in design_points
            for population in populations
        ]
    _validate_parameter_names(options, generators)
    return [
        study
        for point in design_points
        for study in _build_task_studies(point, generators, layout, options, sources)
    ]


def _resolve_task(options: StudyOptions, models: Sequence[Model]) -> TaskSettings | None:
    """Return the stated task or else the models' own, preferring a variant to its parent task.

    With a design table there is no task.
    """
    if options.design:
        return None
    if options.task:
        return resolve_task_settings(options.task)
    names = dict.fromkeys(model.definition.task for model in models if model.definition.task)
    return max(map(get_default_settings, names or [None]), key=lambda task: task.parent_task in names)


def _has_free_parameter(model: Model, name: str) -> bool:
    """Return whether `name`, such as `alpha` or `alpha[drug]`, is free in `model`."""
    base_name, bracket, _ = name.partition("[")
    parameter = model.parameters.get(base_name)
    return parameter is not None and parameter.fixed is None and bool(parameter.by or not bracket)


def _list_sweepable_parameters(options: StudyOptions, generators: Sequence[Model]) -> list[str]:
    swept_names = [name.removeprefix("parameters.") for name in options.sweep]
    names = [*(name for model in generators for name in model.parameters), *swept_names]
    return [name for name in names if any(_has_free_parameter(model, name) for model in generators)]


def _validate_parameter_names(options: StudyOptions, generators: Sequence[Model]) -> None:
    model_names = [model.name for model in generators]
    if unknown_names := [name for name in options.parameters_of if name not in model_names]:
        raise InputError(
            format_unknown_name_message("generating model", unknown_names[0], model_names), "parameters_of"
        )
    parameter_names = {name for model in generators for name in model.parameters}
    for name in options.parameters:
        if any(_has_free_parameter(model, name) for model in generators):
            continue
        with prefix_error_path(f"parameters.{name}"):
            if name in parameter_names:
                raise InputError(f"Every generating model that has {name} fixes it.")
            raise InputError(format_unknown_name_message("parameter", name, parameter_names))


def _merge_parameter_sources(
    model: Model, point: DesignPoint, options: StudyOptions
) -> dict[str, ParameterSource]:
    """Return the sources stated for `model`. The sweep overrides `parameters_of`, and that `parameters`."""

    def select_free(sources: Mapping[str, ParameterSource]) -> dict[str, ParameterSource]:
        return {name: source for name, source in sources.items() if _has_free_parameter(model, name)}

    model_sources = options.parameters_of.get(model.name, {})
    return select_free(options.parameters) | model_sources | select_free(point.options.parameters)


@contextmanager
def _locate_parameter_error(model: Model, point: DesignPoint, options: StudyOptions) -> Iterator[None]:
    """Change the path of an error in `parameters` to the spec field that the value came from."""
    try:
        yield
    except InputError as error:
        section, _, name = error.place.partition(".")
        if section == "parameters" and name in point.options.parameters:
            error.place = f"sweep.{name}"
        elif section == "parameters" and name in options.parameters_of.get(model.name, {}):
            error.place = f"parameters_of.{model.name}.{name}"
        raise


def _build_task_studies(
    point: DesignPoint, generators: Sequence[Model], layout: Layout, options: StudyOptions, sources: Sources
) -> Iterator[Study]:
    model_parameters = [_merge_parameter_sources(model, point, options) for model in generators]
    list_lengths = (
        len(source)
        for parameters in model_parameters
        for source in parameters.values()
        if isinstance(source, list)
    )
    participant_count = point.options.participants or options.participants or next(list_lengths, None)
    for model, parameters in zip(generators, model_parameters, strict=True):
        overrides = {"task": point.options.task, "participants": participant_count, "parameters": parameters}
        with _locate_parameter_error(model, point, options):
            simulation = prepare_simulation(model, options.model_copy(update=overrides), sources, layout)
        placeholders = dict.fromkeys(
            simulation.simulated_columns, np.ones(len(simulation.sample_trials.reset))
        )
        sample = add_simulated_columns(simulation.sample_trials, placeholders, layout)
        for name, column in layout.columns.items():
            if not column.optional and name not in sample.values:
                raise InputError(
                    f"A model needs the column {name}, which these trials lack.",
                    "design" if options.design else "task",
                )
        yield Study(
            point,
            model,
            simulation.participant_count,
            simulation.experiment.trial_count,
            simulation.population.describe_parameter_sources(),
            sample,
            simulation.experiment.design_table,
            partial(simulate_agents, simulation, share_parameters=options.alike),
        )


def _build_fitted_study(point: DesignPoint, population: FittedPopulation, options: StudyOptions) -> Study:
    """Return a study of the fitted participants. With a stated number of agents, they are resampled."""
    bound_model = population.simulator.bound_model
    participant_count = point.options.participants or options.participants
    return Study(
        point,
        bound_model.model,
        participant_count or len(population.fitted_indices),
        round(len(bound_model.trials.reset) / len(bound_model.participant_range)),
        dict.fromkeys(bound_model.parameter_names, "fitted"),
        bound_model.trials,
        bound_model.trials,
        partial(population.simulate_agents, resample=participant_count is not None),
    )
