"""Measure how often discovery finds the exact form, against the method of LaFollette et al. (2025).

python -m benchmarks.discovery [ratings] [choices] [studies] [--runs N] [--seed S]
"""

import sys
from collections import Counter, defaultdict
from functools import partial
from itertools import product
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

# The `discover` options of each method.
METHOD_OPTIONS = {"latent": {}, "paper": {"method": "sindy", "sindy": {"preset": "paper_simulations"}}}
RATING_AGENT_COUNT = 100
CHOICE_AGENT_COUNT = 200
# The settings of the rating task in each condition.
CONDITIONS = {
    "no noise": {"report_noise": 0},
    "report 0.05": {"report_noise": 0.05},
    "report 0.15": {"report_noise": 0.15},
    "state 0.05": {"report_noise": 0, "state_noise": 0.05},
    "people differ": {"report_noise": 0.1},
}
CATALOGUE_RULES = ["rw", "rw_decay", "rw_asym", "qqw"]
# Rules that are not in the catalogue: the update, and the range from which each parameter is drawn.
CUSTOM_RULES = {
    "cubic": ("a * r - b * Q**3", {"a": (0.05, 0.3), "b": (0.3, 0.6)}),
    "leaky": ("a * (r - Q) - b * (Q - 0.5)", {"a": (0.1, 0.5), "b": (0.1, 0.3)}),
    "saturating": ("a * r * (1 - Q**2) - b * Q", {"a": (0.15, 0.4), "b": (0.1, 0.3)}),
}
# (rule, condition). The index of a case is part of its seed, so append new cases at the end.
RATING_CASES = [*product(CATALOGUE_RULES, CONDITIONS), *product(CUSTOM_RULES, ["report 0.05"])]
# Under noise, the two rates of `rw_asym` differ by at least this.
MIN_RATE_DIFFERENCE = 0.1
# The model and parameter distributions of each kind of agent, whose means are 0.3; 0.5 and 0.15; 0.2 and 0.4.
CHOICE_AGENTS = {
    "rw": ("bandit:rw", {"alpha": "beta(6, 14)"}),
    "rw, perseverating": ("bandit_trace:rw", {"alpha": "beta(6, 14)"}),
    "rw_asym": ("bandit:rw_asym", {"alpha_pos": "beta(12, 12)", "alpha_neg": "beta(5, 28)"}),
    "qqw": ("bandit:qqw", {"a": "beta(8, 32)", "b": "beta(10, 15)"}),
}
# Its median is 5.
BETA_DISTRIBUTION = "lognormal(1.61, 0.3)"


def build_rating_model(rule: str) -> str | dict[str, Any]:
    if rule in CATALOGUE_RULES:
        return f"rating:{rule}"
    update, ranges = CUSTOM_RULES[rule]
    parameters = {name: {"bounds": [0, 1]} for name in ranges}
    return {"model": "rating", "name": rule, "rule": {"update": update, "parameters": parameters}}


def sample_rule_parameters(rule: str, condition: str, rng: np.random.Generator) -> dict[str, float | str]:
    """Return one run's `parameters`. In "people differ", each is normal with an SD of a quarter of its mean.

    The values of all catalogue rules are drawn for every `rule`. Skipping a draw would change seeded runs.
    """
    has_noise = condition != "no noise"
    rate_range = (0.05, 0.95) if has_noise else (0, 1)
    first_rate, second_rate = rng.uniform(*rate_range, 2)
    while rule == "rw_asym" and has_noise and abs(first_rate - second_rate) < MIN_RATE_DIFFERENCE:
        first_rate, second_rate = rng.uniform(*rate_range, 2)
    a = rng.uniform(0.05, 0.3)
    catalogue_values = {
        "rw": {"alpha": first_rate},
        "rw_decay": {"decay": rng.uniform(5, 50)},
        "rw_asym": {"alpha_pos": first_rate, "alpha_neg": second_rate},
        "qqw": {"a": a, "b": rng.uniform(a, 0.6)},
    }
    if rule in CATALOGUE_RULES:
        values = catalogue_values[rule]
    else:
        _, ranges = CUSTOM_RULES[rule]
        values = {name: rng.uniform(low, high) for name, (low, high) in ranges.items()}
    if condition == "people differ":
        return {name: f"normal({value}, {value / 4})" for name, value in values.items()}
    return values


def recover_equation(label: str, model: str | dict[str, Any], seed: int, **options: Any) -> pd.Series:
    """Run one equation recovery, log it to standard error, and return its row of `equation_runs`."""
    seconds, result = measure_cpu_seconds(lambda: learnfit.recover([model], seed=seed, **options))
    run = result["equation_runs"].iloc[0]
    print(
        label,
        seed,
        run["exact"],
        run["terms"],
        run["mechanisms"],
        f"{seconds:.1f} s",
        sep="; ",
        file=sys.stderr,
        flush=True,
    )
    return run


def report_simulated_ratings(seeds: range) -> None:
    counts = defaultdict(Counter)
    for seed, (case_index, (rule, condition)) in product(seeds, enumerate(RATING_CASES)):
        parameters = sample_rule_parameters(rule, condition, np.random.default_rng([seed, case_index]))
        for method, discover_options in METHOD_OPTIONS.items():
            run = recover_equation(
                f"{method}; {rule}; {condition}; {parameters}",
                build_rating_model(rule),
                seed=100 * seed + case_index,
                discover=discover_options,
                task={"name": "rating", "trials": 100, **CONDITIONS[condition]},
                participants=RATING_AGENT_COUNT,
                parameters=parameters,
            )
            counts[rule, condition, method].update(exact=int(run["exact"]), extra=int(run["extra"]))
    print_table_header(
        "Rule", "Condition", "Runs", "Exact", "Extra term", "Paper's method: exact", "Extra term"
    )
    for rule, condition in RATING_CASES:
        latent, paper = counts[rule, condition, "latent"], counts[rule, condition, "paper"]
        print_table_row(
            rule, condition, len(seeds), latent["exact"], latent["extra"], paper["exact"], paper["extra"]
        )


def report_simulated_choices(seeds: range) -> None:
    counts = defaultdict(Counter)
    for seed, (label, (model, parameters)) in product(seeds, CHOICE_AGENTS.items()):
        run = recover_equation(
            label,
            model,
            seed=seed,
            discover={},
            task={"name": "bandit", "trials": 300, "drift": 0.1},
            participants=CHOICE_AGENT_COUNT,
            parameters=parameters | {"beta": BETA_DISTRIBUTION},
        )
        counts[label].update(exact=int(run["exact"]), extra=int(run["extra"]))
    print_table_header("Agents", "Runs", "Exact", "Extra term")
    for label, agent_counts in counts.items():
        print_table_row(label, len(seeds), agent_counts["exact"], agent_counts["extra"])


def report_published_studies(seeds: range) -> None:
    """Run a default discovery on the paper's ratings, with the first of `seeds`."""
    print_table_header("Study", "CPU seconds", "Verdict")
    for study_number in (1, 2):
        path = get_dataset_path(f"lafollette2025_study{study_number}")
        seconds, result = measure_cpu_seconds(partial(learnfit.discover, path, seed=seeds[0]))
        print_table_row(study_number, seconds, result.summary["verdict"])
        for table_name in ("terms", "held_out", "mechanisms", "candidates"):
            print(result[table_name].head(6).to_string(), file=sys.stderr, flush=True)


def main() -> None:
    parts = {
        "ratings": report_simulated_ratings,
        "choices": report_simulated_choices,
        "studies": report_published_studies,
    }
    parser = create_parser(__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="default: all")
    parser.add_argument("--runs", type=int, default=20, help="runs for each rule and condition")
    parser.add_argument("--seed", type=int, default=1, help="the seed of the first run")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](range(arguments.seed, arguments.seed + arguments.runs))


if __name__ == "__main__":
    main()
