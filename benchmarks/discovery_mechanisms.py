"""Count the non-linear terms that discovery finds in delta-rule learners with mechanisms or curved reports.

python -m benchmarks.discovery_mechanisms [mechanisms] [curves] [--runs N] [--seed S] [--models MODEL ...]
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import learnfit
from benchmarks.common import (
    bind_to_frame,
    create_parser,
    measure_cpu_seconds,
    print_table_header,
    print_table_row,
)
from benchmarks.mechanism_learners import PARTICIPANT_COUNT, TASKS, list_cells, simulate_learners
from learnfit.core.plan import run_steps
from learnfit.discovery.base_model import build_base_model_template
from learnfit.discovery.flexible_curve import FLEXIBLE_CURVE
from learnfit.discovery.latent_method import search_equations
from learnfit.discovery.preparation import build_search
from learnfit.discovery.scoring import fit_delta_rule
from learnfit.discovery.terms import parse_terms
from learnfit_schemas.discover import DiscoveryOptions

LINEAR_TERMS = {"1", "Q", "r"}
# The shape and scale of the gamma distribution of the report noise's SD, whose mean is 0.1.
NOISE_SD_GAMMA = 4, 0.025
# Each maps the value and the noise to the rating, before it is clipped to the scale.
REPORT_CURVES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "Q²": lambda value, noise: value**2 + noise,
    "√Q": lambda value, noise: np.sqrt(value) + noise,
    "0.2 + 0.6 Q": lambda value, noise: 0.2 + 0.6 * value + noise,
    "exp(−(−log Q)^0.55)": lambda value, noise: np.exp(-((-np.log(value)) ** 0.55)) + noise,
    "rounded to 5 points": lambda value, noise: np.round(4 * (value + noise)) / 4,
}


class Cell(NamedTuple):
    model: str
    label: str
    # Returns the trials of the run with the given seed.
    simulate_trials: Callable[[int], pd.DataFrame]


def simulate_mechanism_trials(model: str, mechanisms: tuple[str, ...], seed: int) -> pd.DataFrame:
    return simulate_learners(model, mechanisms, seed)["trials"]


def simulate_curve_trials(curve: Callable[[np.ndarray, np.ndarray], np.ndarray], seed: int) -> pd.DataFrame:
    """Return the trials of delta-rule learners who report their value through `curve`."""
    task = TASKS["rating"] | {"report_noise": 0}
    trials = learnfit.simulate("rating:rw", task=task, participants=PARTICIPANT_COUNT, seed=seed)["trials"]
    rng = np.random.default_rng(seed)
    noise_sds = rng.gamma(*NOISE_SD_GAMMA, PARTICIPANT_COUNT)[pd.factorize(trials["participant"])[0]]
    values = trials["rating"].clip(lower=1e-12).to_numpy()
    return trials.assign(rating=np.clip(curve(values, rng.normal(0, noise_sds)), 0, 1))


def select_equation(trials: pd.DataFrame, model: str, seed: int) -> tuple[list[str], tuple[str, ...]]:
    """Return the terms and mechanisms that a default discovery selects, without its held-out scores."""
    options = DiscoveryOptions()
    template = build_base_model_template(model, options.trace)
    prepared_trials = bind_to_frame(trials, model).trials
    search = build_search(options, template, parse_terms(options, template), prepared_trials, seed)
    delta_rule = run_steps(fit_delta_rule(search.bound_template))
    best = run_steps(search_equations(search, prepared_trials, delta_rule))[0]
    return [search.library.terms[index].text for index in best.equation.form.term_indices], best.mechanisms


def report_cells(cells: list[Cell], run_count: int, first_seed: int) -> None:
    """Print a row for each cell. A cell's runs are consecutive, so that its kernels stay in the cache."""
    print_table_header(
        "Model", "Learners", "Runs", "Non-linear term", "Terms Q and r", "Flexible curve", "CPU seconds a run"
    )
    for cell in cells:
        counts: dict[str, float] = defaultdict(float)
        for seed in range(first_seed, first_seed + run_count):
            trials = cell.simulate_trials(seed)
            seconds, (terms, mechanisms) = measure_cpu_seconds(
                partial(select_equation, trials, cell.model, seed)
            )
            print(
                cell.model, cell.label, seed, terms, mechanisms, f"{seconds:.1f} s", sep="; ", file=sys.stderr
            )
            counts["non_linear"] += not LINEAR_TERMS.issuperset(terms)
            counts["exact"] += terms == ["Q", "r"]
            counts["flexible"] += FLEXIBLE_CURVE in mechanisms
            counts["seconds"] += seconds
        shown_counts = (int(counts[name]) for name in ("non_linear", "exact", "flexible"))
        print_table_row(cell.model, cell.label, run_count, *shown_counts, counts["seconds"] / run_count)


def main() -> None:
    parts = {
        "mechanisms": [
            Cell(model, " + ".join(names), partial(simulate_mechanism_trials, model, names))
            for model, names in list_cells()
        ],
        "curves": [
            Cell("rating", label, partial(simulate_curve_trials, curve))
            for label, curve in REPORT_CURVES.items()
        ],
    }
    parser = create_parser(__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="default: all")
    parser.add_argument("--models", nargs="+", choices=list(TASKS), default=list(TASKS), help="default: all")
    parser.add_argument("--runs", type=int, default=40, help="runs for each cell")
    parser.add_argument("--seed", type=int, default=1, help="the seed of the first run")
    arguments = parser.parse_args()
    cells = [
        cell for name in arguments.parts or parts for cell in parts[name] if cell.model in arguments.models
    ]
    report_cells(cells, arguments.runs, arguments.seed)


if __name__ == "__main__":
    main()
