"""Compare learnfit with Stan on the same group posterior and the same maximum-likelihood fits.

python -m benchmarks.stan [posterior] [optimiser] [--folder DIR] [--sample N]

Needs the `bench` dependency group, and CmdStan at the path in the environment variable CMDSTAN.
Stan's time is the CPU time of its own processes, which excludes compiling and the overhead of cmdstanpy.
"""

import logging
import resource
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
lazy import cmdstanpy

import learnfit
from benchmarks.baselines import generate_default_starts
from benchmarks.common import (
    bind_to_frame,
    create_parser,
    format_optimum_counts,
    get_dataset_path,
    measure_cpu_seconds,
    print_table_header,
    print_table_row,
)
from benchmarks.fits import BARE_FIT_OPTIONS, simulate_typical_agents
from learnfit.inference.group import GroupDesign, build_group_designs, compute_group_quantities
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.fit import GroupOptions


class Study(NamedTuple):
    dataset: str
    participant_count: int
    # The value of `task` that selects the model in likelihoods.stanfunctions, and the columns that it reads.
    stan_task: int
    stan_columns: list[str]
    stan_draw_count: int


class SamplerRun(NamedTuple):
    label: str
    cpu_seconds: float
    # For each (parameter, term), an array [chains, draws].
    draws: dict[tuple[str, str], np.ndarray]


PARTS = ("posterior", "optimiser")
STUDIES = {
    "bandit": Study("lefebvre2017_exp1", 50, 1, ["pair", "choice", "reward"], 3000),
    "two_step": Study("decker2016", 32, 2, ["choice1", "state2", "choice2", "reward"], 1000),
}
STAN_WARMUP_COUNT = 500
STAN_MISSING_VALUE = -1


def read_published_trials(model: str) -> pd.DataFrame:
    study = STUDIES[model]
    frame = pd.read_csv(get_dataset_path(study.dataset))
    return frame[frame["participant"] <= study.participant_count]


def compile_stan_program(name: str, build_directory: Path) -> cmdstanpy.CmdStanModel:
    shutil.copytree(Path(__file__).with_name("stan_models"), build_directory, dirs_exist_ok=True)
    return cmdstanpy.CmdStanModel(
        stan_file=build_directory / f"{name}.stan",
        stanc_options={"O1": True},
        cpp_options={"STAN_NO_RANGE_CHECKS": True, "STAN_CPP_OPTIMS": True},
    )


def measure_child_cpu_seconds[T](function: Callable[[], T]) -> tuple[float, T]:
    """Return the CPU time of the child processes that `function` runs, and its result."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = function()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime - before.ru_utime) + (after.ru_stime - before.ru_stime), result


def build_stan_data(bound_model: BoundModel, participant_range: range) -> dict[str, Any]:
    """Return the `data` block for the trials of `participant_range` that are not skipped."""
    study = STUDIES[bound_model.name]
    trials = bound_model.trials
    row_slice = bound_model.get_row_slice(participant_range)
    is_used = ~trials.skipped[row_slice]
    columns = np.array([trials.values[name][row_slice][is_used] for name in study.stan_columns])
    trial_counts = np.bincount(trials.participant_indices[row_slice][is_used] - participant_range.start)
    return {
        "task": study.stan_task,
        "P": len(bound_model.free_indices),
        "N": len(participant_range),
        "C": len(columns),
        "T": is_used.sum(),
        "columns": np.nan_to_num(columns, nan=STAN_MISSING_VALUE).astype(int),
        "offsets": np.append(0, trial_counts.cumsum()),
        "low": bound_model.parameter_bounds[:, 0],
        "high": bound_model.parameter_bounds[:, 1],
    }


def sample_with_stan(design: GroupDesign, build_directory: Path) -> SamplerRun:
    """Sample the group posterior, or load the run that `build_directory` holds from an earlier call."""
    bound_model = design.bound_model
    cache_path = build_directory / f"{bound_model.name}.npz"
    if not cache_path.exists():
        program = compile_stan_program("group", build_directory)
        prior_mean = design.prior_mean[0]
        data = build_stan_data(bound_model, bound_model.participant_range)
        seconds, fit = measure_child_cpu_seconds(
            lambda: program.sample(
                data | {"centre": prior_mean, "scale": design.scale},
                # One long chain pays for only one warm-up.
                chains=1,
                iter_warmup=STAN_WARMUP_COUNT,
                iter_sampling=STUDIES[bound_model.name].stan_draw_count,
                inits={"mu": prior_mean, "sigma": design.scale / 4},
                seed=1,
                output_dir=build_directory / bound_model.name,
                show_progress=False,
            )
        )
        np.savez(cache_path, seconds=seconds, divergences=fit.divergences.sum(), **fit.stan_variables())
    with np.load(cache_path) as cached_run:
        covariances = cached_run["sigma"][:, None] ** 2 * np.eye(len(bound_model.free_indices))
        quantities = compute_group_quantities(design, cached_run["mu"][:, None], covariances)
        return SamplerRun(
            f"Stan, {int(cached_run['divergences'])} divergences",
            float(cached_run["seconds"]),
            {(parameter, term): values[None] for parameter, term, values in quantities},
        )


def sample_with_learnfit(frame: pd.DataFrame, model: str) -> SamplerRun:
    """Time a whole default job, from reading `frame` to LOO and the predictive check."""
    # Compile before timing.
    learnfit.fit(frame, model, method="mcmc", mcmc={"warmup": 20, "draws": 20, "max_iterations": 20})
    seconds, result = measure_cpu_seconds(lambda: learnfit.fit(frame, model, method="mcmc", seed=1))
    chain_count = result["draws"]["chain"].nunique()
    quantities = result["draws"].groupby(["parameter", "term"], sort=False)["value"]
    draws = {key: values.to_numpy().reshape(chain_count, -1) for key, values in quantities}
    return SamplerRun("learnfit", seconds, draws)


def print_agreement_rows(model: str, stan_run: SamplerRun, learnfit_run: SamplerRun) -> None:
    """Compare the posterior mean and SD of each group mean and SD, in units of Monte Carlo error."""
    for (parameter, term), stan_draws in stan_run.draws.items():
        if term not in ("mean", "sd"):
            continue
        draws = learnfit_run.draws[parameter, term]
        mean_error = np.hypot(
            array_stats.mcse(stan_draws, method="mean"), array_stats.mcse(draws, method="mean")
        )
        sd_error = np.hypot(array_stats.mcse(stan_draws, method="sd"), array_stats.mcse(draws, method="sd"))
        print_table_row(
            f"`{model}`",
            parameter,
            term,
            stan_draws.mean(),
            draws.mean(),
            f"{(draws.mean() - stan_draws.mean()) / mean_error:+.1f}",
            f"{stan_draws.std():.3g}, {draws.std():.3g}",
            f"{(draws.std() - stan_draws.std()) / sd_error:+.1f}",
        )


def compute_convergence(run: SamplerRun) -> tuple[float, float]:
    """Return the largest R-hat and the smallest bulk ESS over the quantities of `run`."""
    draws = np.array(list(run.draws.values()))
    quantity_count, chain_count, _ = draws.shape
    # R-hat needs at least two chains, so a single chain is split in half.
    r_hat = array_stats.rhat(draws.reshape(quantity_count, max(chain_count, 2), -1))
    return r_hat.max(), array_stats.ess(draws).min()


def print_efficiency_rows(model: str, stan_run: SamplerRun, learnfit_run: SamplerRun) -> None:
    _, stan_ess = compute_convergence(stan_run)
    stan_ess_rate = stan_ess / stan_run.cpu_seconds
    for run in (stan_run, learnfit_run):
        r_hat, ess = compute_convergence(run)
        ess_rate = ess / run.cpu_seconds
        print_table_row(
            f"`{model}`",
            run.label,
            run.cpu_seconds,
            f"{r_hat:.3f}",
            ess,
            ess_rate,
            f"{ess_rate / stan_ess_rate:.0f}×",
        )


def compare_posteriors(build_directory: Path) -> None:
    print_table_header(
        "Model",
        "Parameter",
        "Term",
        "Stan",
        "learnfit",
        "Gap in MC errors",
        "Posterior SDs",
        "Gap in MC errors",
    )
    runs = {}
    for model in STUDIES:
        frame = read_published_trials(model)
        (design,) = build_group_designs([bind_to_frame(frame, model)], GroupOptions())
        runs[model] = sample_with_stan(design, build_directory), sample_with_learnfit(frame, model)
        print_agreement_rows(model, *runs[model])
    print_table_header(
        "Model", "Sampler", "CPU seconds", "Largest R-hat", "Smallest bulk ESS", "ESS a second", "Ratio"
    )
    for model in STUDIES:
        print_efficiency_rows(model, *runs[model])


def optimise_with_stan(
    program: cmdstanpy.CmdStanModel, bound_model: BoundModel, sample_size: int
) -> list[float]:
    """Return the lowest nll over learnfit's default starts, for the first `sample_size` participants."""
    starts = generate_default_starts(bound_model)
    nlls = []
    for participant_index in range(sample_size):
        data = build_stan_data(bound_model, range(participant_index, participant_index + 1))
        # A start whose line search fails still counts, at the point where it stopped.
        fits = [
            program.optimize(data, inits={"x": start}, seed=1, require_converged=False) for start in starts
        ]
        nlls.append(-max(fit.optimized_params_dict["lp__"] for fit in fits))
    return nlls


def compare_optimisers(build_directory: Path, sample_size: int) -> None:
    program = compile_stan_program("participant", build_directory)
    print_table_header(
        "Model", "Data", "Stan, ms each", "learnfit, ms", "Speed-up", "Optima better / same / worse"
    )
    for model, source in product(STUDIES, ("published", "simulated")):
        if source == "published":
            frame = read_published_trials(model)
        else:
            frame = simulate_typical_agents(model)["trials"].assign(pair=1)
        bound_model = bind_to_frame(frame, model)
        participant_count = len(bound_model.participant_range)
        seconds, result = measure_cpu_seconds(
            partial(learnfit.fit, frame, model, **BARE_FIT_OPTIONS), repeats=4
        )
        learnfit_ms = 1e3 * seconds / participant_count
        seconds, stan_nlls = measure_child_cpu_seconds(
            partial(optimise_with_stan, program, bound_model, sample_size)
        )
        stan_ms = 1e3 * seconds / sample_size
        print_table_row(
            f"`{model}`",
            f"{participant_count} {source}",
            stan_ms,
            learnfit_ms,
            f"{stan_ms / learnfit_ms:.0f}×",
            format_optimum_counts(result["fits"]["nll"].to_numpy()[:sample_size] - stan_nlls),
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument(
        "--folder",
        dest="build_directory",
        metavar="DIR",
        type=Path,
        help="keep Stan's programs and draws in this directory, and reuse them",
    )
    parser.add_argument("--sample", type=int, default=10, help="participants that Stan's optimiser fits")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    logging.getLogger("cmdstanpy").disabled = True
    with tempfile.TemporaryDirectory() as temporary_directory:
        build_directory = arguments.build_directory or Path(temporary_directory)
        if "posterior" in parts:
            compare_posteriors(build_directory)
        if "optimiser" in parts:
            compare_optimisers(build_directory, arguments.sample)


if __name__ == "__main__":
    main()
