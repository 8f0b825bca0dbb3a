"""Simulation of agents that follow a model: `prepare_simulation` once, then `simulate_agents` per batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks import get_default_settings, resolve_task_settings
from learnfit.core.random_streams import create_random_stream
from learnfit.data.selection.source_selection import select_sources
from learnfit.data.sources import Sources, load_table
from learnfit.data.trials import Trials
from learnfit.modelling.bind import BoundModel, bind_model
from learnfit.modelling.resolve import Model
from learnfit.simulation.design_table import read_design_table
from learnfit.simulation.design_trials import build_design_trials, count_design_rows
from learnfit.simulation.population import Population, build_population
from learnfit.simulation.simulator import simulate_responses
from learnfit_schemas.definitions import MAX_PARAMETERS
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.layout import Layout
from learnfit_schemas.simulate import SimulationOptions
from learnfit_schemas.suggestions import redirect_suggestions

DEFAULT_PARTICIPANT_COUNT = 100
# The levels of a `by` column are determined from sampled designs with about this many trials in total.
SAMPLE_TRIAL_COUNT = 2000
MAX_SAMPLE_DESIGNS = 50


@dataclass(frozen=True, eq=False)
class PreparedSimulation:
    """A model, an experiment and a population that have been validated against each other."""

    model: Model
    layout: Layout
    experiment: Experiment
    population: Population
    participant_count: int
    # Whether agents are named after the participants of the design table. Otherwise they count from 1.
    uses_table_participants: bool
    # The trials of a few sampled designs, without responses. They have the design's columns and levels.
    sample_trials: Trials
    # The responses and consequences that `simulate_agents` adds to those columns.
    simulated_columns: tuple[str, ...]
    # The number of cells of all design entries on one trial.
    design_cell_count: int


@dataclass(frozen=True, eq=False)
class SimulatedAgents:
    """Agents' trials. `log_likelihood` and each array in `parameters` have one value per agent."""

    trials: Trials
    parameters: dict[str, np.ndarray]
    log_likelihood: np.ndarray
    # The design entries that were sampled for `trials`, each [rows, *axes].
    design_entries: DesignArrays = field(default_factory=dict)


def prepare_simulation(
    model: Model, options: SimulationOptions, sources: Sources, layout: Layout | None = None
) -> PreparedSimulation:
    """Validate `options` for `model`, without compiling native code. Raises `InputError`.

    `layout` defaults to the model's task. Pass one that also has the columns of other models if those will
    be fitted to the agents.
    """
    layout = layout or model.task
    experiment = _build_experiment(model, options, sources, layout)
    schedule_count = len(experiment.design_table.participants) if experiment.design_table else 1
    participant_count = _resolve_participant_count(options, schedule_count)
    sample_trials, design_entries = _build_sample_trials(model, layout, experiment)
    _validate_entry_shapes(model, layout, sample_trials, design_entries)
    bound_model = bind_model(model, sample_trials)
    simulated_columns = tuple(bound_model.build_simulator(design_entries).program.simulated_columns)
    return PreparedSimulation(
        model=model,
        layout=layout,
        experiment=experiment,
        population=build_population(bound_model, options, experiment.fixed_parameters, participant_count),
        participant_count=participant_count,
        uses_table_participants=schedule_count > 1 and schedule_count == participant_count,
        sample_trials=sample_trials,
        simulated_columns=simulated_columns,
        design_cell_count=sum(entry[0].size for entry in design_entries.values()),
    )


def simulate_agents(
    simulation: PreparedSimulation,
    agent_range: range,
    seed: int,
    *stream_key: str | int,
    share_parameters: bool = False,
) -> SimulatedAgents:
    """Sample the parameters, design and responses of each agent in `agent_range`.

    An agent depends only on `seed`, `stream_key` (such as a repeat's index) and its own index. With
    `share_parameters`, all agents with the same `stream_key` share one draw of each parameter distribution.
    """
    model, experiment = simulation.model, simulation.experiment
    response_count = len(model.responses)
    parameter_uniforms, designs, response_uniforms = [], [], []
    for agent_index in agent_range:
        rng = create_random_stream(seed, "agent", *stream_key, agent_index)
        # The count is constant, so that designs do not depend on the model, nor parameters on the task.
        parameter_uniforms.append(rng.random(MAX_PARAMETERS))
        design = experiment.sample_design(rng, agent_index)
        designs.append(design)
        response_uniforms.append(rng.random((count_design_rows(design), response_count)))
    if share_parameters:
        shared_uniforms = create_random_stream(seed, "alike", *stream_key).random(MAX_PARAMETERS)
        parameter_uniforms = [shared_uniforms] * len(agent_range)

    participants = _list_participants(simulation, agent_range)
    trials, design_entries = build_design_trials(
        model.task, simulation.layout, experiment, designs, participants
    )
    uniforms = _mask_attention_checks(model, trials, np.concatenate(response_uniforms))
    parameters = simulation.population.compute_values(agent_range, np.array(parameter_uniforms))
    bound_model = bind_model(model, trials)
    parameter_values = _stack_parameter_values(simulation, bound_model, parameters)
    replicates = simulate_responses(bound_model, design_entries, parameter_values, uniforms[None])
    columns = {name: values[0] for name, values in replicates.items()}
    log_likelihood = np.add.reduceat(columns.pop("log_likelihood"), trials.offsets[:-1])
    trials = add_simulated_columns(trials, columns, simulation.layout)
    return SimulatedAgents(trials, parameters, log_likelihood, design_entries)


def add_simulated_columns(trials: Trials, columns: Mapping[str, np.ndarray], layout: Layout) -> Trials:
    """Return a copy of `trials` with those of `columns` that `layout` declares.

    Discrete columns become integers in `frame`. A row is skipped if a "skip" column is missing there.
    """
    new_values = {name: np.ascontiguousarray(columns[name]) for name in layout.columns if name in columns}
    display_columns = dict(new_values)
    skipped = trials.skipped.copy()
    for name, values in new_values.items():
        column = layout.columns[name]
        is_missing = np.isnan(values)
        if column.missing == "skip":
            skipped |= is_missing
        if column.kind != "number":
            display_columns[name] = (
                pd.array(values, dtype="Int64") if is_missing.any() else values.astype(int)
            )
    frame = trials.frame.drop(columns=list(new_values), errors="ignore").assign(**display_columns)
    return replace(trials, frame=frame, values=trials.values | new_values, skipped=skipped)


def _build_experiment(
    model: Model, options: SimulationOptions, sources: Sources, layout: Layout
) -> Experiment:
    """Build the experiment from `options.design`, or `options.task`, or else the model's task."""
    if options.design:
        with prefix_error_path("design"), redirect_suggestions("design"):
            raw_table, _ = select_sources(load_table(options.design, sources), Layout(), options.design)
            return read_design_table(raw_table, options.design, model, layout)
    model_task = model.definition.task
    settings = resolve_task_settings(options.task) if options.task else get_default_settings(model_task)
    if model_task not in (None, settings.name, settings.parent_task):
        raise InputError(
            f"{model.name} is a model of the {model_task} task, and cannot be simulated on {settings.name}.",
            "task",
        )
    return settings.build_experiment()


def _resolve_participant_count(options: SimulationOptions, schedule_count: int) -> int:
    if options.participants:
        return options.participants
    for source in options.parameters.values():
        if isinstance(source, list):
            return len(source)
    return schedule_count if schedule_count > 1 else DEFAULT_PARTICIPANT_COUNT


def _build_sample_trials(model: Model, layout: Layout, experiment: Experiment) -> tuple[Trials, DesignArrays]:
    """Return the trials and design entries of a few designs, or of every schedule of a design table."""
    if experiment.design_table:
        design_count = len(experiment.design_table.participants)
    else:
        design_count = int(np.clip(SAMPLE_TRIAL_COUNT // experiment.trial_count, 1, MAX_SAMPLE_DESIGNS))
    designs = [
        experiment.sample_design(create_random_stream(0, "sample", index), index)
        for index in range(design_count)
    ]
    participants = [str(index + 1) for index in range(design_count)]
    return build_design_trials(model.task, layout, experiment, designs, participants)


def _validate_entry_shapes(
    model: Model, layout: Layout, trials: Trials, design_entries: DesignArrays
) -> None:
    default_level_counts = {name: column.default_level_count or 1 for name, column in layout.columns.items()}
    level_counts = default_level_counts | trials.level_counts
    for name, entry in design_entries.items():
        expected_shape = tuple(level_counts.get(axis, 1) for axis in model.task.design[name].shape)
        if entry.shape[1:] != expected_shape:
            raise InputError(
                f"{model.name} needs {name} of shape {expected_shape}, not {entry.shape[1:]}.", "task"
            )


def _list_participants(simulation: PreparedSimulation, agent_range: range) -> list[str]:
    design_table = simulation.experiment.design_table
    if design_table and simulation.uses_table_participants:
        return [design_table.participants[index] for index in agent_range]
    return [str(index + 1) for index in agent_range]


def _mask_attention_checks(model: Model, trials: Trials, uniforms: np.ndarray) -> np.ndarray:
    """Return `uniforms` [rows, responses] with NaN on attention checks, for responses that may be missing."""
    if "attention_check" not in trials.frame:
        return uniforms
    is_attention_check = (trials.frame["attention_check"] == 1).to_numpy(bool)
    allows_missing = np.array([model.task.columns[name].missing == "allow" for name in model.responses], bool)
    return np.where(is_attention_check[:, None] & allows_missing, np.nan, uniforms)


def _stack_parameter_values(
    simulation: PreparedSimulation, bound_model: BoundModel, parameters: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Return the values of the parameters of `bound_model`, with shape [agents, parameters]."""
    for name in bound_model.parameter_names:
        if name not in parameters:
            raise InputError(
                f"Parameter {name!r} has no distribution: its level does not occur in the "
                f"{len(simulation.sample_trials.participants)} designs sampled to determine the levels. "
                "Pass a `design` table that contains every level.",
                simulation.model.spec_path,
            )
    values = np.array([parameters[name] for name in bound_model.parameter_names])
    return values.reshape(-1, len(bound_model.trials.participants)).T
