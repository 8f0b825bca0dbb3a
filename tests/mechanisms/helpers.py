"""Builders that the mechanism tests share."""

import pandas as pd

import learnfit
from learnfit.data.sources import LocalSources
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import resolve_model
from learnfit.simulation.agents import prepare_simulation, simulate_agents
from learnfit_schemas.simulate import SimulationOptions


def compute_log_likelihood(model, trials, values):
    """Return the log-likelihood of the one participant of `trials` at the parameter `values`."""
    result = learnfit.fit(trials, [model], at=pd.DataFrame([{"participant": 1} | values]), check=False)
    return -result["fits"]["nll"].item()


def bind_to_simulation(name):
    """Return the catalogue model `name`, bound to the trials of one of its agents."""
    model = resolve_model(name)
    simulation = prepare_simulation(model, SimulationOptions(task={"name": model.task.name}), LocalSources())
    return bind_model(model, simulate_agents(simulation, range(1), seed=1).trials)
