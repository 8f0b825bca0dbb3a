"""Measure whether bounds decide a comparison without stated priors, and how well mechanisms are identified.

python -m benchmarks.comparison [bounds] [mechanisms] [--runs N]
"""

from collections import Counter
from typing import Any

import learnfit
from benchmarks.common import create_parser, print_table_header, print_table_row

PARTS = ("bounds", "mechanisms")
TASK = {"name": "bandit", "trials": 200, "drift": 0.1}
PARTICIPANT_COUNTS = (4, 6, 10, 30, 100)
# The generating parameters of `build_two_rate_model`.
TWO_RATE_PARAMETERS = {
    "gain_rate": "uniform(0.3, 0.7)",
    "loss_rate": "uniform(0.1, 0.3)",
    "beta": "uniform(3, 9)",
}
MECHANISMS = ("trace", "forgetting", "lapse", "bias")
MECHANISM_PARTICIPANT_COUNT = 40
MECHANISM_GENERATORS = ("bandit", *(f"bandit+{name}" for name in MECHANISMS))


def build_model(name: str, rate_expression: str, rate_names: list[str], max_beta: float) -> dict[str, Any]:
    """Return a delta-rule learner whose parameters have bounds but no priors."""
    definition = {
        "name": name,
        "task": "bandit",
        "parameters": {rate: {"bounds": [0, 1]} for rate in rate_names} | {"beta": {"bounds": [0, max_beta]}},
        "state": {"Q": {"shape": ["choice"], "start": 0.5}},
        "trial": "observe(choice, softmax(beta * Q))\nerror = reward - Q[choice]\n"
        f"Q[choice] += ({rate_expression}) * error",
    }
    return {"definition": definition}


def build_two_rate_model(max_beta: float = 20) -> dict[str, Any]:
    rate_expression = "gain_rate if error > 0 else loss_rate"
    return build_model("two_rates", rate_expression, ["gain_rate", "loss_rate"], max_beta)


def build_bandit_copy(max_beta: float = 50) -> dict[str, Any]:
    return build_model("copy", "alpha", ["alpha"], max_beta)


def compare_with_bandit(agents: learnfit.Result, model: dict[str, Any]) -> dict[str, Any]:
    return learnfit.fit(agents, ["bandit", model], check=False).summary


def report_bounds(run_count: int) -> None:
    """Count outcomes of `bandit` against models without priors, with beta's bound as it is and times 100."""
    print_table_header(
        "Participants", "True model leads", "It is called the best", "Winner changes", "A copy does not tie"
    )
    for participant_count in PARTICIPANT_COUNTS:
        counts: Counter[str] = Counter()
        for seed in range(run_count):
            options: dict[str, Any] = {"task": TASK, "participants": participant_count, "seed": seed}
            agents = learnfit.simulate(build_two_rate_model(), parameters=TWO_RATE_PARAMETERS, **options)
            narrow, wide = (compare_with_bandit(agents, build_two_rate_model(bound)) for bound in (20, 2000))
            agents = learnfit.simulate("bandit", **options)
            copies = [compare_with_bandit(agents, build_bandit_copy(bound)) for bound in (50, 5000)]
            counts.update(
                leads=int(wide["winner"] == "two_rates"),
                best=int(wide["winner"] == "two_rates" and wide["decisive"]),
                changes=int(wide["winner"] != narrow["winner"]),
                untied=int(any(summary["decisive"] for summary in copies)),
            )
        print_table_row(participant_count, *(f"{count} of {run_count}" for count in counts.values()))


def report_mechanisms(run_count: int) -> None:
    """Count each mechanism's outcomes in a comparison of every combination of `MECHANISMS`."""
    family = {"model": "bandit", "family": {"mechanisms": list(MECHANISMS)}}
    print_table_header("Agents (supported / undecided / unsupported)", *(f"`{name}`" for name in MECHANISMS))
    for generator in MECHANISM_GENERATORS:
        counts: Counter[tuple[str, str]] = Counter()
        for seed in range(run_count):
            agents = learnfit.simulate(
                generator, task=TASK, participants=MECHANISM_PARTICIPANT_COUNT, seed=seed
            )
            table = learnfit.fit(agents, family, check=False)["mechanisms"]
            counts.update(zip(table["mechanism"], table["outcome"], strict=True))
        cells = [
            " / ".join(str(counts[name, outcome]) for outcome in ("supported", "undecided", "unsupported"))
            for name in MECHANISMS
        ]
        print_table_row(f"`{generator}`", *cells)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("--runs", type=int, default=10, help="simulated groups for each row")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if "bounds" in parts:
        report_bounds(arguments.runs)
    if "mechanisms" in parts:
        report_mechanisms(arguments.runs)


if __name__ == "__main__":
    main()
