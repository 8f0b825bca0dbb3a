"""How often a structural column under a random name is caught, how often another is refused, and the cost.

python -m benchmarks.structure_checks [--structural 240] [--irrelevant 520] [--seed 100000] [--cache PATH]

The thresholds were tuned on seeds below 100,000.
"""

import pickle
import string
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import learnfit
from benchmarks.common import (
    create_parser,
    get_dataset_path,
    measure_cpu_seconds,
    print_table_header,
    print_table_row,
)
from learnfit.checking.structure.check import check_structure
from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit.modelling.resolve import resolve_model
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError

# Ignoring a column matters if it moves the group's mean estimate of any parameter by more than this fraction.
MIN_RELATIVE_SHIFT = 0.1
PARTICIPANT_COUNTS = (5, 8, 12, 20, 30)
BANDIT_MODELS = ("bandit", "bandit:rw_asym", "bandit_trace", "bandit_confirmation")
MODELS_BY_TASK = {
    "bandit": BANDIT_MODELS,
    "reversal": ("reversal", "reversal_fictitious", "reversal_ewa"),
    "go_no_go": ("go_no_go", "go_no_go_pavlovian"),
    "two_step": ("two_step", "two_step_6"),
    "two_step_deterministic": ("two_step_deterministic",),
    "iowa": ("iowa_pvl_delta", "iowa_orl"),
    "rating": ("rating", "rating:rw_asym"),
    "restless": ("restless_delta", "restless_kalman"),
    "multiarm": ("multiarm_delta", "multiarm_rp"),
    "selection": ("selection",),
    "stimulus_response": ("stimulus_response", "rlwm"),
}
# The column that is renamed and its task. Datasets cycle through these.
STRUCTURAL_CASES = (
    *[(column, "bandit") for column in ("pair", "forced", "forgone_reward")] * 3,
    *[("block", task) for task in MODELS_BY_TASK],
)
TIMED_FILES = {
    "lefebvre2017_exp1": "bandit",
    "chambon2020_exp2": "bandit",
    "hddm_rlddm": "bandit",
    "decker2016": "two_step",
    "lafollette2025_study2": "rating",
    "collins2018_rlwm": "stimulus_response",
}


@dataclass(frozen=True)
class Dataset:
    task: str
    model: str
    frame: pd.DataFrame
    # The structural column's role and its random name, and whether ignoring it matters.
    role: str = ""
    column: str = ""
    matters: bool = False


def sample_name(rng: np.random.Generator) -> str:
    return "".join(rng.choice(list(string.ascii_lowercase), 8))


def sample_task_settings(rng: np.random.Generator, task: str, role: str) -> dict[str, Any]:
    """Return settings for one block of `task`. A bandit has the feature `role`, and others at random."""
    if task == "stimulus_response":
        return {"name": task, "set_sizes": rng.integers(2, 7, rng.integers(3, 9)).tolist()}
    trial_counts = {"go_no_go": (80, 160), "selection": (60, 120)}.get(task, (30, 60, 100))
    settings = {"name": task, "trials": int(rng.choice(trial_counts)) * (1 if role == "block" else 2)}
    if task == "bandit":
        pair_count = rng.integers(2, 5) if role == "pair" or rng.random() < 0.3 else 1
        probabilities = rng.choice([0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9], pair_count)
        settings["reward_probabilities"] = np.column_stack([probabilities, 1 - probabilities]).tolist()
        settings["drift"] = float(rng.choice([0, 0, 0.05]))
        settings["bounds"] = (0.05, 0.95)
        settings["forgone"] = bool(role == "forgone_reward" or rng.random() < 0.2)
        settings["forced"] = float(rng.choice([0.15, 0.3, 0.5])) * (role == "forced" or rng.random() < 0.2)
    return settings


def simulate_trials(rng: np.random.Generator, task: str, model: str, role: str) -> pd.DataFrame:
    """Simulate a group. For the role `block`, the same agents do the task several times from the start."""
    settings = sample_task_settings(rng, task, role)
    simulate = partial(
        learnfit.simulate, model, task=settings, participants=int(rng.choice(PARTICIPANT_COUNTS))
    )
    first = simulate(seed=int(rng.integers(2**31)))
    if role != "block" or task == "stimulus_response":
        return pd.DataFrame(first["trials"])
    agents = {name: rows["value"].tolist() for name, rows in first["parameters"].groupby("parameter")}
    blocks = [
        simulate(parameters=agents, seed=int(rng.integers(2**31)))["trials"].assign(block=block)
        for block in range(1, rng.choice([2, 3, 4, 6]) + 1)
    ]
    frame = pd.concat(blocks).sort_values(["participant", "block"], kind="stable", ignore_index=True)
    return frame.assign(trial=frame.groupby("participant").cumcount() + 1)


def compute_mean_estimates(frame: pd.DataFrame, model: str, **options: Any) -> pd.Series:
    """Fit the model's own columns alone, which leaves nothing to ask about."""
    columns = frame.columns.intersection(
        ["participant", "trial", "block", *resolve_model(model).task.columns]
    )
    result = learnfit.fit(frame[columns], model, evidence=False, check=False, **options)
    return result["parameters"].groupby("parameter")["estimate"].mean()


def create_structural_dataset(seed: int) -> Dataset:
    rng = np.random.default_rng([seed, 0])
    role, task = STRUCTURAL_CASES[seed % len(STRUCTURAL_CASES)]
    model = str(rng.choice(MODELS_BY_TASK[task]))
    frame = simulate_trials(rng, task, model, role)
    expected = compute_mean_estimates(frame, model, **({"reset": ["block"]} if role == "block" else {}))
    shifts = (compute_mean_estimates(frame.drop(columns=role), model) / expected - 1).abs()
    # `condition` is a copy of `pair`, so either would be a right answer.
    frame = frame.drop(columns="condition", errors="ignore")
    if role in ("pair", "block") and rng.random() < 0.5:
        frame[role] = frame[role].map({value: sample_name(rng) for value in frame[role].unique()})
    elif role == "forced" and rng.random() < 0.5:
        frame[role] = 1 - frame[role]
    column = sample_name(rng)
    frame = add_irrelevant_columns(rng, frame.rename(columns={role: column}), model, rng.integers(0, 4))
    return Dataset(task, model, frame, role, column, bool(shifts.max() > MIN_RELATIVE_SHIFT))


def create_irrelevant_dataset(seed: int) -> Dataset:
    rng = np.random.default_rng([seed, 1])
    # Bandits have the most open roles, so they are over-represented.
    tasks = [*MODELS_BY_TASK, *["bandit"] * 5, *["reversal"] * 3]
    task = tasks[seed % len(tasks)]
    model = str(rng.choice(MODELS_BY_TASK[task]))
    frame = simulate_trials(rng, task, model, role="")
    return Dataset(task, model, add_irrelevant_columns(rng, frame, model, rng.integers(1, 13)))


def add_irrelevant_columns(
    rng: np.random.Generator, frame: pd.DataFrame, model: str, count: int
) -> pd.DataFrame:
    """Add `count` columns with random names that have no effect, or that are derived from behaviour."""
    resolved = resolve_model(model)
    participants, size = frame["participant"], len(frame)
    response, outcome = frame[resolved.responses[0]], frame[resolved.task.roles.outcome]
    index = frame.groupby("participant").cumcount()
    block_length = max(10, (index.max() + 1) // rng.choice([2, 3, 4, 8]))
    previous_response = response.groupby(participants).shift()
    columns = {
        "side": rng.choice(["left", "right"], size),
        "flag": rng.integers(0, 2, size),
        "jitter": rng.uniform(0.5, 1.5, size),
        "discrete_jitter": rng.choice([500, 750, 1000, 1250], size),
        "condition": rng.integers(1, 4, size),
        "blocked_condition": index // block_length % 2,
        "rest_block": index // block_length,
        "rest_counter": index % block_length,
        "rest_flag": (index % block_length == 0).astype(int),
        "group": pd.factorize(participants)[0] % 2,
        "response_time": rng.lognormal(-0.5, 0.3, size).round(3),
        "accuracy": (response == frame.get("correct_action", 1)).astype(int),
        "error": (response != frame.get("correct_action", 1)).astype(int),
        "stay": (response == previous_response).astype(int),
        "switch": (response != previous_response).astype(int),
        "chosen_side": np.where(response > response.mean(), "right", "left"),
        "previous_response": previous_response,
        "previous_outcome": outcome.groupby(participants).shift(),
        "score": outcome.groupby(participants).cumsum(),
        "no_reward": (outcome <= 0).astype(int),
    }
    selected = rng.choice(list(columns), count, replace=False)
    # The suffix identifies the kind in a refusal. The check does not read names.
    return frame.assign(**{f"{sample_name(rng)}_{kind}": columns[kind] for kind in selected})


def bind_check(frame: pd.DataFrame, model: str) -> Callable[[], object]:
    resolved, options = resolve_model(model), DataOptions()
    trials = prepare(read_frame(frame), resolved.task, options)
    return partial(check_structure, trials, resolved.task, resolved.task, resolved.responses, options)


def get_question(dataset: Dataset) -> str:
    """Return the message with which the structure check refuses `dataset`, or "" if it does not."""
    check = bind_check(dataset.frame, dataset.model)
    try:
        check()
    except InputError as error:
        return error.message
    return ""


def load_dataset(create: Callable[[int], Dataset], seed: int, cache_directory: Path | None) -> Dataset:
    if cache_directory is None:
        return create(seed)
    path = cache_directory / f"{create.__name__}_{seed}.pickle"
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(vars(create(seed))))
    return Dataset(**pickle.loads(path.read_bytes()))


def print_detection_rates(seeds: range, cache_directory: Path | None) -> None:
    counts: dict[str, Counter[str]] = {}
    for seed in seeds:
        dataset = load_dataset(create_structural_dataset, seed, cache_directory)
        is_caught = dataset.matters and repr(dataset.column) in get_question(dataset)
        for case in (f"`{dataset.role}` in {dataset.task}", "All"):
            counts.setdefault(case, Counter()).update(total=1, matters=dataset.matters, caught=is_caught)
    print_table_header("Column", "Datasets", "Ignoring it matters", "Caught")
    for case, count in sorted(counts.items(), reverse=True):
        print_table_row(case, count["total"], count["matters"], count["caught"])


def print_refusal_rate(seeds: range, cache_directory: Path | None) -> None:
    questions = {
        seed: get_question(load_dataset(create_irrelevant_dataset, seed, cache_directory)) for seed in seeds
    }
    print(f"\nRefused with only irrelevant columns: {sum(map(bool, questions.values()))} of {len(seeds)}")
    for seed, question in questions.items():
        if question:
            print(f"- Seed {seed}: {question}")


def print_timings() -> None:
    print_table_header("Data", "Rows", "Default fit (ms)", "Check (ms)", "Fraction")
    simulated = learnfit.simulate("bandit", participants=25, seed=1)["trials"]
    simulated = simulated[["participant", "trial", "choice", "reward"]]
    cases = {
        "12 extra columns": (
            add_irrelevant_columns(np.random.default_rng(1), simulated, "bandit", 12),
            "bandit",
        )
    }
    for name, model in TIMED_FILES.items():
        if (path := get_dataset_path(name)).exists():
            cases[name] = pd.read_csv(path), model
    for name, (frame, model) in cases.items():
        fit_seconds, _ = measure_cpu_seconds(partial(learnfit.fit, frame, model), repeats=3)
        check_seconds, _ = measure_cpu_seconds(bind_check(frame, model), repeats=5)
        fraction = check_seconds / (fit_seconds - check_seconds)
        print_table_row(name, len(frame), 1000 * fit_seconds, 1000 * check_seconds, f"{fraction:.1%}")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--structural", type=int, default=240, help="datasets with a structural column")
    parser.add_argument("--irrelevant", type=int, default=520, help="datasets with only irrelevant columns")
    parser.add_argument("--seed", type=int, default=100_000, help="the first seed")
    parser.add_argument("--cache", type=Path, help="a directory that keeps the datasets between runs")
    arguments = parser.parse_args()
    print_detection_rates(range(arguments.seed, arguments.seed + arguments.structural), arguments.cache)
    print_refusal_rate(range(arguments.seed, arguments.seed + arguments.irrelevant), arguments.cache)
    print_timings()


if __name__ == "__main__":
    main()
