"""Measure the predictive check's cost, its detection rate for a wrong winner, and its false alarm rate.

python -m benchmarks.predictive_check [SEEDS]
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import learnfit
from benchmarks.common import create_parser, measure_cpu_seconds, print_table_header, print_table_row
from benchmarks.own_tasks import OWN_TASKS, OwnTask, simulate_sides
from learnfit.catalogue.tasks.base import sample_random_walk
from learnfit.checking.predictive_check import run_predictive_check
from learnfit.core.plan import run_steps
from learnfit.data.sources import LocalSources
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import resolve_model
from learnfit.result import Result
from learnfit.simulation.agents import prepare_simulation, simulate_agents
from learnfit_schemas.simulate import SimulationOptions

AGENT_COUNT = 50
MODELS_WITHOUT_TRACE = ["bandit:rw", "bandit:rw_asym"]
PAIR_REWARD_PROBABILITIES = [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]]
MODEL_TASKS = {
    "bandit": {"name": "bandit", "trials": 96, "reward_probabilities": PAIR_REWARD_PROBABILITIES},
    "two_step": {"name": "two_step"},
    "rl_habit": {"name": "goal"},
    "rating": {"name": "rating"},
}
# (model, participant count)
COST_CASES = [("bandit", 2000), *((model, 200) for model in MODEL_TASKS)]


def simulate_perseverators(seed: int) -> Result:
    """Simulate agents with one learning rate and a choice trace, on a drifting bandit."""
    task = {"name": "bandit", "trials": 200, "drift": 0.05}
    parameters = {"alpha": 0.3, "beta": 4, "tau": 0.3, "phi": 2}
    return learnfit.simulate(
        "bandit_trace", task=task, participants=AGENT_COUNT, parameters=parameters, seed=seed
    )


def simulate_shared_drift(seed: int) -> Result:
    """Simulate delta-rule agents who share one schedule of drifting probabilities, as in many studies."""
    rng = np.random.default_rng(seed)
    probabilities = sample_random_walk(rng, rng.uniform(0.1, 0.9, 2), 200, 0.05, (0.1, 0.9))
    design = pd.DataFrame(probabilities, columns=["payoff_probability_1", "payoff_probability_2"])
    return learnfit.simulate("bandit", design=design, participants=AGENT_COUNT, seed=seed)


def collect_misfit_messages(data: Result, models: list[str], seed: int) -> list[str]:
    """Run a default fit, and return the messages of its `winner_misfits` warnings."""
    # The table alone has no schedule, so payoffs are imputed, as they are for most real data.
    result = learnfit.fit(data["trials"], models, seed=seed)
    return [warning.message for warning in result.warnings if warning.code == "winner_misfits"]


def report_warning_rate(
    label: str, simulate_data: Callable[..., Result], models: list[str], seed_count: int
) -> None:
    warning_count = sum(
        bool(collect_misfit_messages(simulate_data(seed=seed), models, seed)) for seed in range(seed_count)
    )
    print_table_row(label, ", ".join(models), f"{warning_count} of {seed_count}")


def report_own_task(label: str, task: OwnTask, seed_count: int) -> None:
    """Print how many groups give the true and the wrong model of `task` a misfit, without a schedule."""
    misfit_counts = np.zeros(2, int)
    for seed in range(seed_count):
        trials = task.simulate_trials(np.random.default_rng(seed)).filter(regex="^(?!payoff_)")
        for index, model in enumerate([task.true_model, task.wrong_model]):
            result = learnfit.fit(
                trials, model, check=False, check_models=[model["definition"]["name"]], seed=seed
            )
            misfit_counts[index] += bool(result.summary["checks"][0]["misfits"])
    print_table_row(label, *(f"{count} of {seed_count}" for count in misfit_counts))


def report_own_tasks(seed_count: int) -> None:
    print_table_header("Task", "True model misfits", "Wrong model misfits")
    shared_task = OWN_TASKS["stimuli that change sides"]._replace(
        simulate_trials=partial(simulate_sides, is_shared=True)
    )
    for label, task in (OWN_TASKS | {"stimuli that change sides, one schedule for all": shared_task}).items():
        report_own_task(label, task, seed_count)


def report_cost(model: str, participant_count: int) -> None:
    """Print the milliseconds per participant of one simulation, a bare fit and the check."""
    simulation = prepare_simulation(
        resolve_model(model), SimulationOptions(task=MODEL_TASKS[model]), LocalSources()
    )
    agents = simulate_agents(simulation, range(participant_count), 0)
    bound_model = bind_model(simulation.model, agents.trials)
    parameter_values = np.transpose(list(agents.parameters.values()))
    operations = (
        lambda: simulate_agents(simulation, range(participant_count), 0),
        lambda: learnfit.fit(agents.trials.frame, model, method="ml", evidence=False, check=False),
        lambda: run_steps(run_predictive_check(bound_model, parameter_values, 0)),
    )
    # The first repeat compiles, and so is never the shortest.
    durations = [measure_cpu_seconds(operation, repeats=4)[0] for operation in operations]
    print_table_row(
        model,
        f"{participant_count} × {simulation.experiment.trial_count}",
        *(1e3 * seconds / participant_count for seconds in durations),
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("seeds", nargs="?", type=int, default=40, help="the number of runs behind each rate")
    seed_count = parser.parse_args().seeds

    print_table_header(
        "Model", "Participants × trials", "Simulating once, ms", "Bare ml fit, ms", "Check, ms"
    )
    for model, participant_count in COST_CASES:
        report_cost(model, participant_count)

    print_table_header("Agents", "Candidates", "Runs with winner_misfits")
    report_warning_rate("bandit_trace", simulate_perseverators, MODELS_WITHOUT_TRACE, seed_count)
    report_warning_rate(
        "bandit_trace", simulate_perseverators, [*MODELS_WITHOUT_TRACE, "bandit_trace"], seed_count
    )
    report_warning_rate(
        "typical bandit, all on one drifting schedule", simulate_shared_drift, ["bandit"], seed_count
    )
    for model, task in MODEL_TASKS.items():
        simulate_data = partial(learnfit.simulate, model, task=task, participants=AGENT_COUNT)
        report_warning_rate(f"typical {model}", simulate_data, [model], max(seed_count // 4, 1))
    report_own_tasks(seed_count)


if __name__ == "__main__":
    main()
