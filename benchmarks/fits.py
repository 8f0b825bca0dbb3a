"""Time whole maximum-likelihood fits through the library, against the same fits under SciPy.

python -m benchmarks.fits [MODEL ...] [--all] [--sample N]
"""

import yaml

import learnfit
from benchmarks.baselines import (
    HANDWRITTEN_LIKELIHOODS,
    START_COUNT,
    build_objectives,
    fit_with_scipy,
    generate_default_starts,
)
from benchmarks.common import (
    bind_to_frame,
    create_parser,
    format_optimum_counts,
    measure_cpu_seconds,
    print_table_header,
    print_table_row,
)
from learnfit import catalogue
from learnfit.result import Result

PARTICIPANT_COUNT = 200
BARE_FIT_OPTIONS = {"method": "ml", "starts": START_COUNT, "evidence": False, "check": False}
# Plain Python is too slow to run in full, so its time is scaled up from this many starts of one participant.
PLAIN_PYTHON_START_COUNT = 2
DEFAULT_FIT_MODEL_SETS = [
    ["bandit"],
    ["bandit", "bandit:qqw"],
    ["two_step"],
    ["two_step", "two_step:qqw"],
    ["rl_habit"],
    ["rating"],
]


def simulate_typical_agents(model: str) -> Result:
    return learnfit.simulate(model, participants=PARTICIPANT_COUNT, seed=11)


def compare_with_scipy(model: str, sample_size: int) -> None:
    """Print the milliseconds per participant of each method. SciPy fits only the first `sample_size`."""
    simulation = simulate_typical_agents(model)
    frame, data_options = simulation["trials"], simulation.summary["data_options"]

    def fit_model() -> Result:
        return learnfit.fit(frame, [model], **BARE_FIT_OPTIONS, **data_options)

    fit_model()  # Compile before timing.
    seconds, result = measure_cpu_seconds(fit_model, repeats=3)
    learnfit_ms = 1e3 * seconds / PARTICIPANT_COUNT

    bound_model = bind_to_frame(frame, model, **data_options)
    starts, bounds = generate_default_starts(bound_model), bound_model.parameter_bounds
    objectives = build_objectives(bound_model)[:sample_size]
    seconds, scipy_nlls = measure_cpu_seconds(
        lambda: [fit_with_scipy(objective, starts, bounds).fun for objective in objectives]
    )
    numba_ms = 1e3 * seconds / sample_size

    plain_python_ms: float | str = ""
    if model in HANDWRITTEN_LIKELIHOODS:
        plain_objective = build_objectives(bound_model, use_numba=False)[0]
        seconds, _ = measure_cpu_seconds(
            lambda: fit_with_scipy(plain_objective, starts[:PLAIN_PYTHON_START_COUNT], bounds)
        )
        plain_python_ms = 1e3 * seconds * START_COUNT / PLAIN_PYTHON_START_COUNT

    print_table_row(
        f"`{model}`",
        len(frame) // PARTICIPANT_COUNT,
        plain_python_ms,
        numba_ms,
        learnfit_ms,
        f"{numba_ms / learnfit_ms:.0f}×",
        format_optimum_counts(result["fits"]["nll"].to_numpy()[:sample_size] - scipy_nlls),
    )


def compare_with_user_definition(model: str) -> None:
    """Time `model` against a copy of its definition, which is renamed so that it misses every cache."""
    frame = simulate_typical_agents(model)["trials"]
    user_model = {"definition": yaml.safe_load(catalogue.read_source(model)) | {"name": "mine"}}

    def fit_built_in_model() -> Result:
        return learnfit.fit(frame, [model], **BARE_FIT_OPTIONS)

    def fit_user_model() -> Result:
        return learnfit.fit(frame, [user_model], **BARE_FIT_OPTIONS)

    fit_built_in_model()  # Compile before timing.
    cold_seconds, _ = measure_cpu_seconds(fit_user_model)
    warm_seconds, _ = measure_cpu_seconds(fit_user_model, repeats=3)
    built_in_seconds, _ = measure_cpu_seconds(fit_built_in_model, repeats=3)
    print_table_row(
        f"`{model}`", 1e3 * built_in_seconds, 1e3 * warm_seconds, 1e3 * (cold_seconds - warm_seconds)
    )


def compare_with_default_fit(models: list[str]) -> None:
    """Time a bare fit against a default one, which adds the prior, the evidence and the predictive check."""
    frame = simulate_typical_agents(models[0])["trials"]
    learnfit.fit(frame, models)  # Compile before timing.
    bare_seconds, _ = measure_cpu_seconds(lambda: learnfit.fit(frame, models, **BARE_FIT_OPTIONS), repeats=3)
    default_seconds, _ = measure_cpu_seconds(lambda: learnfit.fit(frame, models), repeats=3)
    print_table_row(
        ", ".join(f"`{model}`" for model in models),
        1e3 * bare_seconds,
        1e3 * default_seconds,
        f"{default_seconds / bare_seconds:.1f}×",
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("models", nargs="*", help="print only the comparison with SciPy, for these models")
    parser.add_argument("--all", action="store_true", help="compare every catalogue model with SciPy")
    parser.add_argument("--sample", type=int, default=20, help="the number of participants that SciPy fits")
    arguments = parser.parse_args()
    default_models = catalogue.list_names("model") if arguments.all else list(HANDWRITTEN_LIKELIHOODS)

    print_table_header(
        "Model",
        "Trials",
        "Python + SciPy, ms",
        "numba + SciPy, ms",
        "learnfit, ms",
        "Speed-up",
        "Optima better / same / worse",
    )
    for model in arguments.models or default_models:
        compare_with_scipy(model, arguments.sample)
    if arguments.models:
        return

    print_table_header("Model", "Built in, ms", "The same as a user's definition, ms", "Compiling it, ms")
    for model in HANDWRITTEN_LIKELIHOODS:
        compare_with_user_definition(model)

    print_table_header("Models", "Bare `ml` fit, ms", "Default fit, ms", "Ratio")
    for models in DEFAULT_FIT_MODEL_SETS:
        compare_with_default_fit(models)


if __name__ == "__main__":
    main()
