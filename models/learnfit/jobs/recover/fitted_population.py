"""Agents that have real participants' fitted parameters and run on those participants' trials."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from learnfit.checking.observed_design import ObservedDesignSimulator
from learnfit.core.random_streams import create_random_stream
from learnfit.data.load_trials import load_trials
from learnfit.data.sources import Sources
from learnfit.data.trials import Trials
from learnfit.inference.estimates import replace_nan_with_midpoints
from learnfit.jobs.fit.supplied_parameters import get_supplied_values, read_parameters
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import Model
from learnfit.simulation.agents import SimulatedAgents, add_simulated_columns
from learnfit_schemas.data import DataSpec
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path
from learnfit_schemas.layout import Layout


@dataclass(frozen=True, eq=False)
class FittedPopulation:
    """The participants of a fit, as a population from which to simulate one model."""

    simulator: ObservedDesignSimulator
    layout: Layout
    # [participants, parameters], NaN where a participant's trials do not inform a parameter.
    parameter_values: np.ndarray
    # The indices of the participants whose fit succeeded.
    fitted_indices: np.ndarray

    def simulate_agents(
        self, agent_range: range, seed: int, *stream_key: str | int, resample: bool
    ) -> SimulatedAgents:
        """Simulate agent i as the i-th fitted participant or, with `resample`, as a random one."""
        bound_model = self.simulator.bound_model
        streams = [create_random_stream(seed, "agent", *stream_key, agent) for agent in agent_range]
        if resample:
            indices = np.array([rng.choice(self.fitted_indices) for rng in streams])
        else:
            indices = self.fitted_indices[agent_range]
        values = replace_nan_with_midpoints(self.parameter_values[indices], bound_model.parameter_bounds)
        # One call simulates a run of consecutive participants.
        boundaries = [0, *np.flatnonzero(np.diff(indices) != 1) + 1, len(indices)]
        runs = [
            self.simulator.simulate_replicates(
                values[start:stop], range(indices[start], indices[stop - 1] + 1), streams[start:stop]
            )
            for start, stop in pairwise(boundaries)
        ]
        columns = {name: np.concatenate([run[name][0] for run in runs]) for name in runs[0]}
        trials = select_participants(bound_model.trials, indices)
        if resample:
            trials = replace(trials, participants=[str(agent + 1) for agent in agent_range])
        return SimulatedAgents(
            add_simulated_columns(trials, columns, self.layout),
            dict(zip(bound_model.parameter_names, self.parameter_values[indices].T, strict=True)),
            np.bincount(trials.participant_indices, np.where(trials.skipped, 0, columns["log_likelihood"])),
        )


def load_fitted_populations(
    from_fit: DataSpec, data: DataSpec | None, generators: Sequence[Model], layout: Layout, sources: Sources
) -> list[FittedPopulation]:
    """Return a population for each of `generators`. Without `data`, the trials are those of the fit job."""
    with prefix_error_path("from_fit"):
        table = read_parameters(from_fit, sources)
        provenance = sources.load_job_result(from_fit.job).provenance if from_fit.job else {}
        fit_data = provenance.get("spec", {}).get("data")
        if not (data or fit_data):
            raise InputError("This is not a fit job, so give `data`: the trials of these participants.")
    with prefix_error_path("data" if data else "from_fit"):
        trials = load_trials(data or DataSpec.model_validate(fit_data), layout, sources)
    with prefix_error_path("from_fit"):
        populations = [_build_population(model, trials, table, layout) for model in generators]
        return [_share_design(population, populations) for population in populations]


def _share_design(population: FittedPopulation, populations: Sequence[FittedPopulation]) -> FittedPopulation:
    """Return `population` on the design of one of `populations` that simulates more columns, if any does.

    A column that one model ignores must still follow its agents' choices, because the other models read it.
    """
    simulator = population.simulator
    design = max((other.simulator.design for other in populations), key=lambda each: len(each.consequences))
    if set(design.consequences) <= set(simulator.design.consequences):
        return population
    model = simulator.bound_model.model
    task = design.task.model_copy(update={"columns": model.task.columns | design.task.columns})
    equations = model.definition.trial
    for name in task.columns.keys() - {*model.task.columns, *model.parameters, *model.definition.state}:
        # A local variable of the model must not have the name of an added column.
        equations = re.sub(rf"\b{name}\b", f"local_{name}", equations)
    definition = model.definition.model_copy(update={"trial": equations})
    bound_model = bind_model(replace(model, definition=definition, task=task), simulator.bound_model.trials)
    return replace(population, simulator=ObservedDesignSimulator(bound_model, replace(design, task=task)))


def _build_population(model: Model, trials: Trials, table: pd.DataFrame, layout: Layout) -> FittedPopulation:
    if "model" in table:
        fitted_models = set(table["model"].astype(str))
        if model.name not in fitted_models:
            message = format_unknown_name_message("fitted model", model.name, fitted_models)
            raise InputError(f"{message} Or leave it out of `generators`.")
        table = table[table["model"] == model.name]
    bound_model = bind_model(model, trials)
    simulator = ObservedDesignSimulator(bound_model)
    try:
        _ = simulator.design
    except InputError as error:
        reason = error.message.rstrip(".")
        raise InputError(f"{model.name} cannot be simulated on these trials, because {reason}.") from None
    estimate_counts = table.groupby("participant")["estimate"].count() if "estimate" in table else pd.Series()
    has_failed = np.isin(trials.participants, estimate_counts.index[estimate_counts == 0])
    if has_failed.all():
        raise InputError(f"Every fit of {model.name} failed.")
    values = get_supplied_values(
        table, replace(bound_model, is_applicable=bound_model.estimable & ~has_failed[:, None])
    )
    return FittedPopulation(simulator, layout, values, np.flatnonzero(~has_failed))


def select_participants(trials: Trials, participant_indices: np.ndarray) -> Trials:
    """Return the trials of `participant_indices`, in that order. An index may be repeated."""
    rows = np.concatenate([np.arange(*trials.offsets[index : index + 2]) for index in participant_indices])
    return replace(
        trials,
        frame=trials.frame.take(rows).reset_index(drop=True),
        values={name: column[rows] for name, column in trials.values.items()},
        participants=[trials.participants[index] for index in participant_indices],
        offsets=np.r_[0, np.cumsum(np.diff(trials.offsets)[participant_indices])],
        reset=trials.reset[rows],
        skipped=trials.skipped[rows],
    )
