"""For each model of the standard tasks: recovery, false alarms of the predictive check, and fit to a file.

python -m benchmarks.catalogue_recovery [AGENTS] [GROUPS]
"""

import math
from pathlib import Path

import learnfit
from benchmarks.common import SHARED_DIRECTORY, create_parser, print_table_header, print_table_row

# For each task, the models that are compared with each other at its default settings.
MODELS_BY_TASK = {
    "reversal": ["reversal", "reversal:rw_asym", "reversal_fictitious", "reversal_ewa"],
    "multiarm": ["multiarm_delta", "multiarm_rp", "multiarm_lapse", "multiarm_decay"],
    "restless": ["restless_delta", "restless_kalman"],
    "two_step": ["two_step_4", "two_step_6", "two_step_7"],
    "go_no_go": ["go_no_go", "go_no_go_bias", "go_no_go_pavlovian", "go_no_go_rp"],
    "selection": ["selection", "selection:rw_asym"],
    "iowa": ["iowa_pvl_delta", "iowa_pvl_decay", "iowa_vpp", "iowa_orl"],
}
# The name of hBayesDM's example file, for each task that has one.
HBAYESDM_FILE_NAMES = {
    "reversal": "prl",
    "multiarm": "bandit4arm",
    "two_step": "ts",
    "go_no_go": "gng",
    "iowa": "igt",
}
FOUR_OPTION_TASKS = {"multiarm", "iowa"}
CHECK_GROUP_SIZE = 30


def has_false_alarm(model: str, seed: int) -> bool:
    """Return whether the predictive check finds a misfit of `model` to a group of its own agents."""
    agents = learnfit.simulate(model, participants=CHECK_GROUP_SIZE, seed=seed)
    return bool(learnfit.fit(agents, model, evidence=False, seed=seed)["predictive_check"]["misfit"].any())


def fit_example_file(task: str, shared_directory: Path = SHARED_DIRECTORY) -> dict[str, float]:
    """Return the fraction by which each model's AIC is below that of random choice, or {} without a file."""
    if task not in HBAYESDM_FILE_NAMES:
        return {}
    path = shared_directory / "data" / f"hbayesdm_{HBAYESDM_FILE_NAMES[task]}.csv"
    if not path.exists():
        return {}
    fits = learnfit.fit(path, MODELS_BY_TASK[task], evidence=False)["fits"]
    totals = fits.groupby("model")[["aic", "n_observations"]].sum()
    option_count = 4 if task in FOUR_OPTION_TASKS else 2
    chance_aic = 2 * totals["n_observations"] * math.log(option_count)
    return dict(1 - totals["aic"] / chance_aic)


def print_task_rows(task: str, agent_count: int, group_count: int) -> None:
    result = learnfit.recover(MODELS_BY_TASK[task], task=task, participants=agent_count, seed=1)
    true_model_recovery = result["parameter_recovery"].query("generated_by == model")
    correct_selections = result["confusion"].query("criterion == 'log_evidence' and generated_by == selected")
    aic_reductions = fit_example_file(task)
    for model in MODELS_BY_TASK[task]:
        recovery = true_model_recovery[true_model_recovery["model"] == model]
        identified_share = correct_selections.loc[correct_selections["selected"] == model, "share"].item()
        false_alarm_count = sum(has_false_alarm(model, seed) for seed in range(group_count))
        print_table_row(
            f"`{model}`",
            ", ".join(f"{row.parameter} {row.pearson_r:.2f}" for row in recovery.itertuples()),
            f"{identified_share:.0%}",
            f"{false_alarm_count} of {group_count}",
            f"{aic_reductions[model]:.0%}" if aic_reductions else "no file",
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("agents", nargs="?", type=int, default=200, help="agents of each model to recover")
    parser.add_argument("groups", nargs="?", type=int, default=10, help="groups for the predictive check")
    arguments = parser.parse_args()
    print_table_header(
        "Model", "Pearson r of each parameter", "Identified", "False alarms", "Better than chance"
    )
    for task in MODELS_BY_TASK:
        print_task_rows(task, arguments.agents, arguments.groups)


if __name__ == "__main__":
    main()
