"""Measure the exact forms, bias and interval coverage of each SINDy preset on simulated ratings.

python -m benchmarks.sindy [--presets NAME ...] [--runs N] [--seed S] [--participants N] [--trials N]
"""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import learnfit
from benchmarks.common import bind_to_frame, create_parser, print_table_header, print_table_row
from learnfit.data.trials import Trials
from learnfit.discovery import sindy
from learnfit.discovery.base_model import build_base_model_template
from learnfit.discovery.preparation import build_search
from learnfit.discovery.sindy_method import estimate_margins
from learnfit.discovery.term_library import TermLibrary
from learnfit.discovery.terms import parse_terms
from learnfit_schemas.discover import DiscoveryOptions

# The mean of each parameter of a rule, and the mean coefficient of each of its terms.
RULES = {
    "rw": ({"alpha": 0.2}, {"r": 0.2, "Q": -0.2}),
    "qqw": ({"a": 0.2, "b": 0.4}, {"r": 0.2, "Q**2": -0.4}),
}
NOISE_SETTINGS = {
    "none": {"report_noise": 0},
    "report 0.05": {"report_noise": 0.05},
    "report 0.15": {"report_noise": 0.15},
    "state 0.05": {"report_noise": 0, "state_noise": 0.05},
}
# The paper's intervals need a bootstrap of 40 regressions, so only this many of its runs have them.
BOOTSTRAP_RUN_COUNT = 1


def simulate_trials(
    rule: str, noise: str, is_alike: bool, participant_count: int, trial_count: int, seed: int
) -> Trials:
    """Simulate ratings. Unless `is_alike`, each parameter has an SD of a quarter of its mean."""
    means, _ = RULES[rule]
    parameters = {name: mean if is_alike else f"normal({mean}, {mean / 4})" for name, mean in means.items()}
    task = {"name": "rating", "trials": trial_count, **NOISE_SETTINGS[noise]}
    simulation = learnfit.simulate(
        f"rating:{rule}", task=task, parameters=parameters, participants=participant_count, seed=seed
    )
    return bind_to_frame(simulation["trials"][["participant", "trial", "reward", "rating"]], "rating").trials


def build_library(options: DiscoveryOptions, trials: Trials) -> TermLibrary:
    template = build_base_model_template("rating", add_choice_trace=True)
    return build_search(options, template, parse_terms(options, template), trials, seed=0).library


def evaluate_run(trials: Trials, preset: str, expected: dict[str, float], run_index: int) -> dict[str, Any]:
    """Return whether the form is exact, and for each `expected` term its coefficient and its coverage.

    A term that is not selected has a coefficient of 0, and is not covered.
    """
    options = DiscoveryOptions(method="sindy", sindy={"preset": preset})
    library = build_library(options, trials)
    regression = sindy.build_regression(trials, library, options.sindy)
    rng = np.random.default_rng(run_index)
    coefficients = sindy.fit_coefficients(regression, options.sindy, 0, rng)
    texts = [term.text for term in library.terms]
    indices = [texts.index(text) for text in expected]
    row = {"exact": set(np.flatnonzero(coefficients)) == set(indices), "covered": np.nan}
    if options.sindy.is_instrumental or run_index < BOOTSTRAP_RUN_COUNT:
        resample_count = 0 if options.sindy.is_instrumental else options.resamples
        resamples = [sindy.fit_resample(regression, options.sindy, rng) for _ in range(resample_count)]
        margins = estimate_margins(regression, coefficients, np.array(resamples))
        errors = np.abs(coefficients[indices] - list(expected.values()))
        row["covered"] = np.mean((errors <= margins[indices]) & (coefficients[indices] != 0))
    return row | dict(zip(expected, coefficients[indices], strict=True))


def main() -> None:
    parser = create_parser(__doc__)
    presets = ["instrumental", "paper_ratings"]
    parser.add_argument("--presets", nargs="+", choices=presets, default=presets)
    parser.add_argument("--runs", type=int, default=40, help="runs for each cell")
    parser.add_argument("--seed", type=int, default=1, help="the seed of the first run")
    parser.add_argument("--participants", type=int, default=100)
    parser.add_argument("--trials", type=int, default=100)
    arguments = parser.parse_args()
    print_table_header("Rule", "Noise", "Agents", "Preset", "Exact", "Mean coefficients", "Coverage")
    for cell_index, (rule, noise, is_alike) in enumerate(product(RULES, NOISE_SETTINGS, (True, False))):
        _, expected = RULES[rule]
        rows = {preset: [] for preset in arguments.presets}
        for run_index in range(arguments.runs):
            seed = 100 * (arguments.seed + run_index) + cell_index
            trials = simulate_trials(rule, noise, is_alike, arguments.participants, arguments.trials, seed)
            for preset, preset_rows in rows.items():
                preset_rows.append(evaluate_run(trials, preset, expected, run_index))
        for preset, preset_rows in rows.items():
            runs = pd.DataFrame(preset_rows)
            print_table_row(
                rule,
                noise,
                "alike" if is_alike else "differ",
                preset,
                f"{runs['exact'].sum()} of {len(runs)}",
                " ".join(f"{runs[text].mean():+.4f} {text}" for text in expected),
                f"{runs['covered'].mean():.0%}",
            )


if __name__ == "__main__":
    main()
