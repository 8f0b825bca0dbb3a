"""Time and reproduce the recovery study of LaFollette et al. (2025), and test intervals and power.

python -m benchmarks.recovery [speed] [paper] [coverage] [power] [--sample N] [--repeats N] [--fits N]
"""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import learnfit
from benchmarks.baselines import START_COUNT, build_objectives, fit_with_scipy, generate_default_starts
from benchmarks.common import (
    create_parser,
    format_optimum_counts,
    measure_cpu_seconds,
    print_table_header,
    print_table_row,
)
from learnfit.core.statistics import INTERVAL_PROBABILITIES, estimate_mean, estimate_proportion
from learnfit.data.sources import LocalSources
from learnfit.jobs.recover.studies import Study, build_studies
from learnfit.modelling.bind import bind_model
from learnfit.modelling.families import resolve_models
from learnfit.modelling.resolve import Model
from learnfit.result import Result
from learnfit_api.specs import read_spec
from learnfit_schemas.jobs import parse_spec

type Spec = dict[str, Any]


class PublishedCorrelations(NamedTuple):
    """The correlations of a parameter's true value over agents who follow qqw."""

    # Tables S5 and S6 of the paper.
    with_estimate: float
    # With the BIC of qqw minus that of rw: tables S3 and S4.
    with_bic_difference: float


PARTS = ("speed", "paper", "coverage", "power")
SPEC_DIRECTORY = Path(__file__).parents[1] / "examples" / "recovery"
PUBLISHED_CORRELATIONS = {
    "two_step": {
        "a": PublishedCorrelations(0.84, -0.41),
        "b": PublishedCorrelations(0.31, -0.25),
        "beta1": PublishedCorrelations(0.61, -0.20),
        "beta2": PublishedCorrelations(0.87, -0.08),
        "w": PublishedCorrelations(0.46, 0.22),
        "lam": PublishedCorrelations(0.44, -0.09),
        "stick": PublishedCorrelations(1.00, 0.08),
    },
    "bandit": {
        "a": PublishedCorrelations(0.36, 0.00),
        "b": PublishedCorrelations(0.18, -0.03),
        "beta": PublishedCorrelations(0.59, -0.19),
        "phi": PublishedCorrelations(0.93, 0.22),
        "tau": PublishedCorrelations(0.80, -0.22),
    },
}
# The authors' notebook runs each two-step fit from one start: these values, and 0.5 for other parameters.
PAPER_START_VALUES = {"beta": 1, "beta1": 1, "beta2": 1, "stick": 0, "phi": 0}
PAPER_DEFAULT_START_VALUE = 0.5
PAPER_AGENT_COUNT = 100
RESAMPLE_COUNT = 2000
COVERAGE_AGENT_COUNT = 5000
COVERAGE_FIT_OPTIONS = {"Default": {}, "`ml` without evidence": {"method": "ml", "evidence": False}}
POWER_REPEATS = 60
# The options of recover jobs. Each sweeps the number of participants.
POWER_SCENARIOS: dict[str, Spec] = {
    "One learning rate or two": {
        "models": ["bandit:rw", "bandit:rw_asym"],
        "task": {"name": "bandit", "trials": 200, "drift": 0.1},
        "parameters_of": {
            "bandit:rw_asym": {"alpha_pos": "uniform(0.3, 0.7)", "alpha_neg": "uniform(0.1, 0.3)"}
        },
        "sweep": {"participants": [10, 15, 20, 25, 30]},
    },
    "A choice trace or none": {
        "models": ["bandit", "bandit_trace"],
        "task": {"name": "bandit", "trials": 100, "drift": 0.1},
        "parameters_of": {"bandit_trace": {"phi": "uniform(1, 3)"}},
        "sweep": {"participants": [10, 15, 20, 30, 45]},
    },
}


def read_paper_spec(task: str) -> Spec:
    return read_spec(SPEC_DIRECTORY / f"paper_{task}.yaml")


def build_models_and_studies(spec: Spec) -> tuple[list[Model], dict[str, Study]]:
    """Return a recover job's models, and for each generator the study that simulates the job's agents."""
    parsed_spec = parse_spec(spec)
    models = resolve_models(parsed_spec.models)
    studies = build_studies(parsed_spec, models, models, LocalSources())
    return models, {study.generator.name: study for study in studies}


def measure_scipy_study(spec: Spec, result: Result, sample_size: int) -> tuple[float, np.ndarray]:
    """Fit the first `sample_size` agents of each generator with SciPy.

    Return the CPU seconds scaled up to all agents, and for each fit the nll in `result` minus SciPy's.
    """
    models, studies = build_models_and_studies(spec)
    learnfit_nlls = result["fits"].groupby(["generated_by", "model"])["nll"]
    total_seconds = 0.0
    nll_differences = []
    for generator_name, study in studies.items():
        trials = study.simulate_agents(0, range(sample_size), spec["seed"]).trials
        for model in models:
            bound_model = bind_model(model, trials)
            starts = generate_default_starts(bound_model)
            sample_nlls = learnfit_nlls.get_group((generator_name, model.name))
            for objective, nll in zip(build_objectives(bound_model), sample_nlls, strict=False):
                seconds, optimum = measure_cpu_seconds(
                    partial(fit_with_scipy, objective, starts, bound_model.parameter_bounds)
                )
                total_seconds += seconds * study.participant_count / sample_size
                nll_differences.append(nll - optimum.fun)
    return total_seconds, np.array(nll_differences)


def format_durations(scipy_seconds: float, *learnfit_durations: float) -> list[float | str]:
    """Return table cells for `scipy_seconds`, and for each of learnfit's durations with its speed-up."""
    return [
        scipy_seconds,
        *(f"{seconds:.2f} ({scipy_seconds / seconds:.1f}×)" for seconds in learnfit_durations),
    ]


def report_speed(sample_size: int) -> None:
    """Time learnfit's whole job against SciPy's fitting alone, without its simulating and compiling."""
    print_table_header(
        "Task",
        "Fits",
        "numba + SciPy, s",
        "learnfit, s",
        "The first time, with compiling, s",
        "Optima better / same / worse",
    )
    # Load the modules and the model-independent kernels, so that a first run adds only its models' compiling.
    learnfit.recover("bandit", participants=2)
    total_durations = np.zeros(3)
    for task in PUBLISHED_CORRELATIONS:
        spec = read_paper_spec(task) | {"fit": {"method": "ml", "starts": START_COUNT, "evidence": False}}
        cold_seconds, _ = measure_cpu_seconds(partial(learnfit.run, spec))
        warm_seconds, result = measure_cpu_seconds(partial(learnfit.run, spec))
        scipy_seconds, nll_differences = measure_scipy_study(spec, result, sample_size)
        durations = (scipy_seconds, warm_seconds, cold_seconds)
        print_table_row(
            task,
            result.summary["fits"],
            *format_durations(*durations),
            format_optimum_counts(nll_differences),
        )
        total_durations += durations
    print_table_row("Both", "", *format_durations(*total_durations), "")


def fit_from_one_start(spec: Spec) -> tuple[pd.DataFrame, np.ndarray]:
    """Fit the qqw agents as the paper does: with SciPy, from one start, and with `alpha` bounded like `a`.

    Return the estimates under qqw [agents, parameters], and each agent's BIC under qqw minus that under rw.
    """
    models, studies = build_models_and_studies(spec)
    study = studies["qqw"]
    alpha_bounds = study.generator.parameters["a"].bounds
    estimates = []
    bic_differences = []
    for repeat in range(spec["repeats"]):
        trials = study.simulate_agents(repeat, range(spec["participants"]), spec["seed"]).trials
        bic = {}
        for model in models:
            bound_model = bind_model(model, trials)
            bounds = [
                alpha_bounds if parameter.name == "alpha" else parameter.bounds
                for parameter in bound_model.parameters
            ]
            start = [
                PAPER_START_VALUES.get(name, PAPER_DEFAULT_START_VALUE)
                for name in bound_model.parameter_names
            ]
            optima = [
                fit_with_scipy(objective, [start], bounds) for objective in build_objectives(bound_model)
            ]
            observation_count = spec["task"]["trials"] * len(model.responses)
            penalty = len(start) * np.log(observation_count)
            bic[model.name] = np.array([2 * optimum.fun + penalty for optimum in optima])
            if model.name == "qqw":
                estimates.append(
                    pd.DataFrame([optimum.x for optimum in optima], columns=bound_model.parameter_names)
                )
        bic_differences.append(bic["qqw"] - bic["rw"])
    return pd.concat(estimates), np.concatenate(bic_differences)


def format_correlation(x: ArrayLike, y: ArrayLike) -> str:
    """Format Pearson's r with the range that holds 95% of its values in resamples of the paper's size."""
    x, y = np.asarray(x), np.asarray(y)
    resamples = np.random.default_rng(0).integers(len(x), size=(RESAMPLE_COUNT, PAPER_AGENT_COUNT))
    correlations = [np.corrcoef(x[indices], y[indices])[0, 1] for indices in resamples]
    lower, upper = np.quantile(correlations, INTERVAL_PROBABILITIES)
    return f"{np.corrcoef(x, y)[0, 1]:.2f} ({lower:.2f} to {upper:.2f})"


def format_interval(estimate: float, lower: float, upper: float) -> str:
    return f"{estimate:.1f} ({lower:.1f} to {upper:.1f})"


def report_paper_figures(repeat_count: int) -> None:
    """Print tables of parameter recovery, correlations with the BIC difference, and model recovery."""
    recovery_rows, difference_rows, model_rows = [], [], []
    for task, published_correlations in PUBLISHED_CORRELATIONS.items():
        spec = read_paper_spec(task) | {"repeats": repeat_count}
        result = learnfit.run(spec)
        recovered = result["recovered"].query("generated_by == 'qqw' and model == 'qqw'").groupby("parameter")
        bic = result["fits"].query("generated_by == 'qqw'").groupby("model")["bic"]
        bic_differences = bic.get_group("qqw").to_numpy() - bic.get_group("rw").to_numpy()
        one_start_estimates, one_start_bic_differences = fit_from_one_start(spec)

        for name, published in published_correlations.items():
            values = recovered.get_group(name)
            recovery_rows.append(
                [
                    task,
                    f"`{name}`",
                    f"{published.with_estimate:.2f}",
                    format_correlation(values["true"], values["estimate"]),
                    format_correlation(values["true"], one_start_estimates[name]),
                ]
            )
            difference_rows.append(
                [
                    task,
                    f"`{name}`",
                    f"{published.with_bic_difference:.2f}",
                    format_correlation(values["true"], bic_differences),
                    format_correlation(values["true"], one_start_bic_differences),
                ]
            )
        for rule, differences in result["differences"].groupby("generated_by", sort=False):
            intervals = differences[["mean_difference", "lower", "upper"]].to_numpy()
            one_start_cell = (
                format_interval(*estimate_mean(one_start_bic_differences)) if rule == "qqw" else ""
            )
            model_rows.append(
                [task, f"`{rule}`", *(format_interval(*interval) for interval in intervals), one_start_cell]
            )

    for rows in (recovery_rows, difference_rows):
        print_table_header("Task", "Parameter", "Published", "learnfit", "One start")
        for row in rows:
            print_table_row(*row)
    print_table_header("Task", "True rule", "AIC", "BIC", "Log evidence", "BIC, one start")
    for row in model_rows:
        print_table_row(*row)


def report_coverage() -> None:
    print_table_header(
        "Fit", "Agents", "`alpha` covered", "`beta` covered", "`alpha` has an interval", "`beta` has one"
    )
    for label, fit_options in COVERAGE_FIT_OPTIONS.items():
        result = learnfit.recover(
            "bandit:rw",
            task={"name": "bandit", "trials": 200},
            participants=COVERAGE_AGENT_COUNT,
            draw_from="prior",
            fit=fit_options,
            seed=1,
        )
        recovery = result["parameter_recovery"]
        proportions = [*recovery["coverage"], *recovery["with_interval"]]
        print_table_row(
            label, f"{recovery['n'].min():,}", *(f"{proportion:.1%}" for proportion in proportions)
        )


def count_decisive_fits(scenario: Spec, generator: str, participant_count: int, fit_count: int) -> int:
    """Count the default fits of `fit_count` new simulations whose verdict calls `generator` the best."""
    parameters, decisive_count = scenario["parameters_of"].get(generator, {}), 0
    for seed in range(fit_count):
        agents = learnfit.simulate(
            generator, task=scenario["task"], participants=participant_count, parameters=parameters, seed=seed
        )
        verdict = learnfit.fit(agents, scenario["models"]).summary["verdict"]
        decisive_count += f"{generator} is the best" in verdict
    return decisive_count


def format_proportion(estimate: float, lower: float, upper: float) -> str:
    return f"{estimate:.0%} ({lower:.0%} to {upper:.0%})"


def report_power(fit_count: int) -> None:
    """Compare the power at each scenario's recommended design with the outcome of new fits of that size."""
    print_table_header("Question", "Recommended participants", "True model", "Power", "Decisive fits")
    for label, scenario in POWER_SCENARIOS.items():
        result = learnfit.recover(**scenario, repeats=POWER_REPEATS, seed=1)
        if not result.summary["smallest_designs"]:
            print_table_row(label, "none", "", "", "")
            continue
        participant_count = result.summary["smallest_designs"][0]["design"]["participants"]
        power = result["power"].query(f"criterion == 'log_evidence' and participants == {participant_count}")
        for row in power.itertuples():
            decisive_count = count_decisive_fits(scenario, row.generated_by, participant_count, fit_count)
            print_table_row(
                label,
                participant_count,
                f"`{row.generated_by}`",
                format_proportion(row.power, row.lower, row.upper),
                format_proportion(*estimate_proportion(decisive_count, fit_count)),
            )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("--sample", type=int, default=10, help="agents of each rule on which SciPy is timed")
    parser.add_argument("--repeats", type=int, default=5, help="groups of 100 agents for the part `paper`")
    parser.add_argument("--fits", type=int, default=60, help="new fits of each model for the part `power`")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if "speed" in parts:
        report_speed(arguments.sample)
    if "paper" in parts:
        report_paper_figures(arguments.repeats)
    if "coverage" in parts:
        report_coverage()
    if "power" in parts:
        report_power(arguments.fits)


if __name__ == "__main__":
    main()
