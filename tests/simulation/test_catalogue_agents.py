"""Simulated agents agree with their model's likelihood, and resemble published participants."""

import numpy as np
import pytest
from scipy.special import ndtr

import learnfit
from learnfit import catalogue
from learnfit.data.load_trials import build_simulated_data_options
from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit.data.sources import LocalSources
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import resolve_model
from learnfit.simulation.agents import prepare_simulation, simulate_agents
from learnfit_schemas.simulate import SimulationOptions

MODELS = catalogue.list_names("model") + [
    f"{model}:{rule}"
    for model in ("bandit", "rating")
    for rule in catalogue.list_names("rule")
    if rule != "rw"
]
# Settings that reach every branch of a model.
SETTINGS_BY_TASK = {
    "bandit": {
        "reward_probabilities": [[0.3, 0.7], [0.8, 0.6]],
        "forgone_pairs": [1],
        "forced": 0.2,
        "blocks": 2,
    },
    "rating": {"attention_checks": 5},
}


@pytest.fixture(scope="module", params=MODELS)
def simulated_case(request):
    """Agents, the model bound to their trials after reading them as data, and their parameter values."""
    model = resolve_model(request.param)
    task = {"name": model.task.name} | SETTINGS_BY_TASK.get(model.task.name, {})
    simulation = prepare_simulation(model, SimulationOptions(task=task), LocalSources())
    agents = simulate_agents(simulation, range(60), seed=1)
    options = build_simulated_data_options(
        model.task, agents.trials.frame.columns, reset=list(simulation.experiment.reset)
    )
    bound_model = bind_model(model, prepare(read_frame(agents.trials.frame), model.task, options))
    assert bound_model.trials.participants == agents.trials.participants
    return (
        agents,
        bound_model,
        np.transpose([agents.parameters[name] for name in bound_model.parameter_names]),
    )


def test_the_likelihood_of_simulated_trials_equals_the_simulators(simulated_case):
    agents, bound_model, parameter_values = simulated_case
    assert np.isfinite(agents.log_likelihood).all()
    for trials in (bound_model.trials, agents.trials):
        log_likelihoods = bind_model(bound_model.model, trials).compute_log_likelihood(
            parameter_values[:, None]
        )[:, 0]
        assert log_likelihoods == pytest.approx(agents.log_likelihood, abs=1e-7)


def list_response_events(bound_model, latents, response):
    """Return pairs of arrays with one row per trial: whether an event occurred, and its probability."""
    observed = bound_model.trials.values[response]
    if response == "rating":
        return [
            (observed <= threshold, ndtr((threshold - latents["rating_mean"]) / latents["rating_sd"]))
            for threshold in (0, 0.4, 0.99)
        ]
    level_counts = bound_model.trials.level_counts
    options = range(1, level_counts[response] + 1) if response in level_counts else (0, 1)
    return [(observed == option, latents[f"p_{response}_{option}"]) for option in options]


def test_response_frequencies_match_the_predicted_probabilities(simulated_case):
    _, bound_model, parameter_values = simulated_case
    latents = bound_model.compute_latents(parameter_values)
    columns = bound_model.trials.values
    assert bound_model.model.responses
    for response in bound_model.model.responses:
        is_free_response = ~np.isnan(columns[response]) & (columns.get("forced", 0) == 0)
        assert is_free_response.any()
        for all_occurrences, all_probabilities in list_response_events(bound_model, latents, response):
            occurrences = all_occurrences[is_free_response]
            probabilities = all_probabilities[is_free_response]
            # In each of five probability bins, compare the count of events with its expectation.
            bin_indices = np.minimum(probabilities * 5, 4).astype(int)
            residuals = np.bincount(bin_indices, occurrences - probabilities)
            variances = np.bincount(bin_indices, probabilities * (1 - probabilities))
            assert (np.abs(residuals) < 4.5 * np.sqrt(variances) + 1).all()


LEFEBVRE_TASK = {
    "name": "bandit",
    "trials": 96,
    "reward_probabilities": [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]],
}


def summarise_performance(result):
    """Return the mean and SD over participants of accuracy, reward, staying and ratings, scaled to [0, 1]."""
    table = result["behaviour"].query("condition == 'all' and statistic != 'choice_share'")
    is_overall = table["x"].isna() & (table["level"] == "all")
    is_after_reward = table["level"] == "after rewarded"
    is_rating_change = (table["statistic"] == "rating_change") & (table["x"] == 0.5)
    table = table[is_overall | is_after_reward | is_rating_change]
    value = table["value"] / np.where(table["column"] == "points", 9, 1)
    return value.groupby([table["statistic"], table["column"], table["level"]]).agg(["mean", "std"])


@pytest.mark.parametrize(
    ("dataset", "task", "models"),
    [
        (
            "lefebvre2017_exp1",
            LEFEBVRE_TASK,
            ["bandit", "bandit:qqw", "bandit:rw_asym", "bandit_trace", "bandit_confirmation"],
        ),
        ("nussenbaum2020", {"name": "two_step"}, ["two_step", "two_step:qqw", "two_step_weighted"]),
        ("kool2017_exp1", {"name": "two_step_deterministic"}, ["two_step_deterministic"]),
        ("kool2017_exp2", {"name": "two_step_stakes"}, ["two_step_stakes"]),
        ("collins2018_rlwm", {"name": "stimulus_response"}, ["stimulus_response", "rl_habit", "rlwm"]),
        (
            "lafollette2025_study1",
            {"name": "rating"},
            ["rating", "rating:qqw", "rating_logit", "rating_kalman"],
        ),
    ],
)
def test_typical_agents_perform_like_published_participants(shared, dataset, task, models):
    observed = summarise_performance(learnfit.summarise(shared / f"data/{dataset}.csv", task["name"]))
    for model in models:
        simulated = summarise_performance(learnfit.simulate(model, task=task, participants=150)).loc[
            observed.index
        ]
        assert (simulated["mean"] - observed["mean"]).abs().max() < 0.08, model
        assert (simulated["std"] / observed["std"]).between(0.4, 2.5).all(), model


def test_few_typical_habit_agents_are_near_chance():
    behaviour = learnfit.simulate("rl_habit", task="goal", participants=200)["behaviour"]
    accuracy = behaviour.query("statistic == 'accuracy' and condition == 'all'")["value"]
    assert (accuracy < 0.45).mean() < 0.06
