"""The plan of a simulate job: one stage, in which each batch simulates a range of agents."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from learnfit.behaviour.behaviour_data import build_behaviour_data, find_condition_column, resolve_roles
from learnfit.behaviour.tables import build_participant_table, derive_behaviour_tables
from learnfit.core import costs
from learnfit.core.plan import BatchOutput, Cost, Plan, Stage, Steps, split_into_batches
from learnfit.core.result import Tables
from learnfit.data.sources import Sources
from learnfit.jobs.model_description import describe_model
from learnfit.jobs.model_warnings import collect_model_warnings
from learnfit.jobs.outcome import JobOutcome
from learnfit.jobs.simulate.tables import build_parameter_table, build_schedule_table
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import resolve_model
from learnfit.simulation.agents import prepare_simulation, simulate_agents
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.simulate import SimulateSpec
from learnfit_schemas.summaries.reading import DataReading
from learnfit_schemas.summaries.simulate import SimulateSummary

MAX_TOTAL_TRIALS = 50_000_000
# The table `schedule` is omitted if it would hold more values than this.
MAX_SCHEDULE_CELLS = 20_000_000


def plan_simulate(spec: SimulateSpec, sources: Sources) -> Plan[JobOutcome[SimulateSummary]]:
    """Validate `spec` and return its plan. Raises `InputError` before any agent is simulated."""
    model = resolve_model(spec.model, sources)
    simulation = prepare_simulation(model, spec, sources)
    experiment = simulation.experiment
    participant_count = simulation.participant_count
    total_trial_count = participant_count * experiment.trial_count
    if total_trial_count > MAX_TOTAL_TRIALS:
        raise InputError(
            f"{participant_count:,} participants × {experiment.trial_count:,} trials make "
            f"{total_trial_count:,} trials, and the limit is {MAX_TOTAL_TRIALS:,}.",
            "participants",
        )
    roles = resolve_roles(model.task, model.response_distributions)
    condition_column = spec.by or find_condition_column(simulation.sample_trials.frame, model.task)
    with prefix_error_path("by"):
        sample_data = build_behaviour_data(simulation.sample_trials, roles, condition_column)
    has_response_times = sample_data.response_times is not None
    has_schedule = total_trial_count * simulation.design_cell_count <= MAX_SCHEDULE_CELLS and any(
        entry.default is None for entry in model.task.design.values()
    )
    agent_table_names = ["trials", "parameters", *(["schedule"] if has_schedule else [])]
    seconds_per_agent = costs.SIMULATION.estimate_seconds(1, experiment.trial_count)
    batches = split_into_batches(participant_count, seconds_per_agent)

    def run_batch(batch_index: int) -> BatchOutput:
        agents = simulate_agents(simulation, batches[batch_index], spec.seed)
        behaviour_data = build_behaviour_data(agents.trials, roles, condition_column)
        return {
            "trials": agents.trials.frame,
            "parameters": build_parameter_table(agents),
            "behaviour": build_participant_table(behaviour_data),
            **({"schedule": build_schedule_table(agents, model.task)} if has_schedule else {}),
        }

    def create_steps() -> Steps[JobOutcome[SimulateSummary]]:
        outputs = yield Stage("simulate", len(batches), run_batch)
        summary = SimulateSummary(
            model=model.name,
            participants=participant_count,
            parameters=simulation.population.describe_parameter_sources(),
            conditions_by=condition_column,
            data_options={"levels": dict(experiment.levels), "reset": list(experiment.reset)},
            model_description=describe_model(
                bind_model(model, simulation.sample_trials),
                experiment.reset,
                {*simulation.simulated_columns, *model.task.design},
            ),
        )
        warnings = collect_model_warnings([model])
        agent_tables = {name: _make_chunk_reader(outputs, name) for name in agent_table_names}
        behaviour_tables = derive_behaviour_tables(
            _make_chunk_reader(outputs, "behaviour"), include_condition_tests=has_response_times
        )
        tables = agent_tables | behaviour_tables
        design_table = experiment.design_table
        if design_table is None:
            return JobOutcome(summary, warnings, Tables(tables), None)
        summary = summary.model_copy(update={"design": DataReading(**design_table.reading)})
        return JobOutcome(
            summary,
            [*warnings, *design_table.warnings],
            Tables(tables | design_table.tables),
            design_table.hash,
        )

    return Plan(create_steps, Cost(0, total_trial_count, participant_count * seconds_per_agent))


def _make_chunk_reader(outputs: Sequence[BatchOutput], name: str) -> Callable[[], Iterator[pd.DataFrame]]:
    """Return a function that iterates over the frame `name` of each of `outputs`, one at a time."""
    return lambda: (output[name] for output in outputs)
