"""How often the robustness check stops a wrong winner and keeps a true one, and what it costs.

python -m benchmarks.robustness [--runs N] [--model NAME] [PART ...]
"""

from collections import Counter
from functools import partial
from typing import Any

import learnfit
from benchmarks.common import (
    create_parser,
    get_dataset_path,
    measure_cpu_seconds,
    print_table_header,
    print_table_row,
)
from benchmarks.mechanism_learners import MECHANISMS_BY_MODEL, list_cells, simulate_learners
from learnfit.comparison.decision import DECISIVE_PROBABILITY

RULES = ("rw", "rw_asym", "qqw")
# With typical rates, too few groups of `rw_asym` learners win to show whether the check keeps their win.
RIVAL_PARAMETERS: dict[str, dict[str, Any]] = {
    "rw_asym": {"alpha_pos": "beta(6, 6)", "alpha_neg": "beta(2, 14)"},
    "qqw": {},
}
# The mechanism that a true rival's learners have in the second of their cells.
RIVAL_MECHANISMS = {"bandit": "forgetting", "two_step": "trace", "rating": "report_mapping"}
COST_DATASETS = {"lefebvre2017_exp1": "bandit", "decker2016": "two_step"}


def list_models(model: str) -> list[str]:
    return [f"{model}:{rule}" for rule in RULES]


def count_outcomes(model: str, mechanisms: tuple[str, ...], rule: str, run_count: int) -> Counter[str]:
    """Count the outcomes of default fits to `run_count` groups who learn by `rule` with `mechanisms`.

    The predictive check, which has no part in naming the best model, is cut to 2 replicates.
    """
    counts: Counter[str] = Counter()
    for seed in range(1000, 1000 + run_count):
        agents = simulate_learners(model, mechanisms, seed, rule, RIVAL_PARAMETERS.get(rule, {}))
        summary = learnfit.fit(agents, list_models(model), replicates=2, seed=seed).summary
        robustness = summary["robustness"]
        side = "true" if summary["winner"] == f"{model}:{rule}" else "wrong"
        counts[f"{side} without check"] += summary["winner_probability"] >= DECISIVE_PROBABILITY
        counts[f"{side} with check"] += " is the best" in summary["verdict"]
        is_clear = (robustness["winner_probability"] or 0) >= DECISIVE_PROBABILITY
        counts["wrong in check"] += is_clear and robustness["winner"] != f"{model}:{rule}"
        counts["exact mechanisms"] += set(robustness["mechanisms"]) == set(mechanisms)
    return counts


def report_wrong_winners(models: list[str], run_count: int) -> None:
    print_table_header(
        "Delta-rule learners",
        "Rival best, without the check",
        "With it",
        "Rival clearly ahead in it",
        "Exact mechanisms",
    )
    for model, mechanisms in list_cells():
        if model in models:
            counts = count_outcomes(model, mechanisms, "rw", run_count)
            keys = ("wrong without check", "wrong with check", "wrong in check", "exact mechanisms")
            print_table_row("+".join([model, *mechanisms]), *(f"{counts[key]}/{run_count}" for key in keys))


def report_true_winners(models: list[str], run_count: int) -> None:
    print_table_header("Learners", "Best, without the check", "Still best with it", "Exact mechanisms")
    for model in models:
        for rule in RIVAL_PARAMETERS:
            for mechanisms in ((), (RIVAL_MECHANISMS[model],)):
                counts = count_outcomes(model, mechanisms, rule, run_count)
                print_table_row(
                    "+".join([f"{model}:{rule}", *mechanisms]),
                    f"{counts['true without check']}/{run_count}",
                    f"{counts['true with check']}/{counts['true without check']}",
                    f"{counts['exact mechanisms']}/{run_count}",
                )


def report_cost(models: list[str], _: int) -> None:
    """Time a default fit against one with the predictive check alone, both with their kernels compiled."""
    print_table_header("Data", "Mechanisms needed", "Without the check, s", "With it, s", "Ratio")
    cases = [(f"{model}, simulated", model, simulate_learners(model, (), 1)["trials"]) for model in models]
    cases += [
        (name, model, get_dataset_path(name)) for name, model in COST_DATASETS.items() if model in models
    ]
    for label, model, data in cases:
        fit_models = partial(learnfit.fit, data, list_models(model))
        seconds, result = measure_cpu_seconds(fit_models, repeats=3)
        unchecked_fit = partial(fit_models, check=False, check_models=[result.summary["winner"]])
        base_seconds, _ = measure_cpu_seconds(unchecked_fit, repeats=3)
        needed = ", ".join(result.summary["robustness"]["mechanisms"]) or "none"
        print_table_row(label, needed, base_seconds, seconds, seconds / base_seconds)


PARTS = {"wrong": report_wrong_winners, "true": report_true_winners, "cost": report_cost}


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--runs", type=int, default=40, help="the number of simulated groups in each cell")
    parser.add_argument("--model", action="append", choices=MECHANISMS_BY_MODEL, help="default: all")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.model or list(MECHANISMS_BY_MODEL), arguments.runs)


if __name__ == "__main__":
    main()
