"""Time learnfit against cpm and JAX, in one run on one core. Needs the `bench` dependency group.

python -m benchmarks.peers [cpm] [jax] [--four-chains]
"""

import os
import warnings
from functools import partial

import numpy as np
import pandas as pd
lazy import jax
lazy import jax.numpy as jnp
lazy from cpm.applications.reinforcement_learning import RLRW
lazy from cpm.hierarchical import EmpiricalBayes
lazy from cpm.optimisation import FminBound, minimise

import learnfit
from benchmarks.baselines import START_COUNT, build_handwritten_inputs
from benchmarks.common import (
    bind_to_frame,
    create_parser,
    measure_cpu_seconds,
    measure_wall_seconds,
    print_table_header,
    print_table_row,
)
from benchmarks.fits import BARE_FIT_OPTIONS
from benchmarks.inference import simulate_two_groups
from learnfit.inference.starts import generate_starts
from learnfit_api.server import temporary_server

PARTS = ("cpm", "jax")
BANDIT_TRIAL_COUNT = 96
ML_PARTICIPANT_COUNT = 200
# cpm's time for each participant is measured on this many of them.
CPM_SAMPLE_SIZE = 20
CPM_ITERATION_COUNT = 50
SERVER_WARMUP_JOB_COUNT = 4
SERVER_TIMED_JOB_COUNT = 8
JAX_PARTICIPANT_COUNT = 32


def build_cpm_optimiser(frame: pd.DataFrame, start_count: int, use_prior: bool) -> FminBound:
    """Return an optimiser for cpm's built-in delta rule, which cpm compiles with numba."""
    response = frame["choice"] - 1
    data = pd.DataFrame({"ppt": frame["participant"].astype(int), "response": response, "observed": response})
    data = data.assign(arm_0=1, arm_1=2, reward_0=frame["reward"], reward_1=frame["reward"])
    model = RLRW(data=data[data["ppt"] == 1], dimensions=2, parameters_settings=[[0.5, 0, 1], [5, 0, 50]])
    return FminBound(
        model=model,
        data=data.groupby("ppt"),
        minimisation=minimise.LogLikelihood.bernoulli,
        number_of_starts=start_count,
        prior=use_prior,
        ppt_identifier="ppt",
        parallel=False,
        display=False,
        approx_grad=True,
    )


def print_cpm_row(label: str, cpm_seconds: float, learnfit_seconds: float) -> None:
    print_table_row(
        label, 1e3 * cpm_seconds, 1e3 * learnfit_seconds, f"{cpm_seconds / learnfit_seconds:.1f}×"
    )


def compare_maximum_likelihood() -> None:
    task = {"name": "bandit", "trials": BANDIT_TRIAL_COUNT, "drift": 0.1}
    frame = learnfit.simulate("bandit", task=task, participants=ML_PARTICIPANT_COUNT)["trials"]
    optimiser = build_cpm_optimiser(
        frame.head(CPM_SAMPLE_SIZE * BANDIT_TRIAL_COUNT), START_COUNT, use_prior=False
    )
    cpm_seconds, _ = measure_cpu_seconds(optimiser.optimise)
    learnfit_seconds, _ = measure_cpu_seconds(
        lambda: learnfit.fit(frame, "bandit", **BARE_FIT_OPTIONS), repeats=4
    )
    print_cpm_row(
        f"`ml` from {START_COUNT} starts, for each of {ML_PARTICIPANT_COUNT} people",
        cpm_seconds / CPM_SAMPLE_SIZE,
        learnfit_seconds / ML_PARTICIPANT_COUNT,
    )


def compare_empirical_bayes(frame: pd.DataFrame, chain_count: int) -> None:
    optimiser = build_cpm_optimiser(frame, start_count=1, use_prior=True)
    cpm_fit = EmpiricalBayes(
        optimiser=optimiser, chain=chain_count, iteration=CPM_ITERATION_COUNT, quiet=True
    )
    learnfit_seconds, _ = measure_cpu_seconds(
        lambda: learnfit.fit(frame, "bandit", method="hierarchical", check=False), repeats=4
    )
    cpm_seconds, _ = measure_cpu_seconds(cpm_fit.optimise)
    print_cpm_row(
        f"Empirical Bayes on 50 people (cpm: {chain_count} × {CPM_ITERATION_COUNT} iterations)",
        cpm_seconds,
        learnfit_seconds,
    )


def compare_server_latency(frame: pd.DataFrame) -> None:
    with temporary_server(2) as client:
        dataset = client.upload([("trials.csv", frame.to_csv(index=False).encode())])
        spec = {"kind": "fit", "data": {"dataset": dataset.id}, "models": ["bandit:rw", "bandit:qqw"]}
        durations = [
            measure_wall_seconds(partial(client.run, spec | {"seed": seed}))
            for seed in range(SERVER_WARMUP_JOB_COUNT + SERVER_TIMED_JOB_COUNT)
        ]
    cpm_seconds, _ = measure_cpu_seconds(build_cpm_optimiser(frame, start_count=1, use_prior=False).optimise)
    print_cpm_row(
        "50 people: cpm fits one model from one start; a warm server runs a default fit of two (wall time)",
        cpm_seconds,
        np.median(durations[SERVER_WARMUP_JOB_COUNT:]),
    )


def compare_with_cpm(chain_counts: list[int]) -> None:
    warnings.simplefilter("ignore")
    # cpm draws its starting points from numpy's global generator.
    np.random.seed(1)
    frame, _ = simulate_two_groups(seed=0, effect=0.0, trial_count=BANDIT_TRIAL_COUNT)
    print_table_header(
        f"Job, on people with {BANDIT_TRIAL_COUNT} trials each", "cpm, ms", "learnfit, ms", "Ratio"
    )
    # Compile cpm's model before timing.
    build_cpm_optimiser(frame.head(BANDIT_TRIAL_COUNT), start_count=1, use_prior=False).optimise()
    compare_maximum_likelihood()
    for chain_count in chain_counts:
        compare_empirical_bayes(frame, chain_count)
    compare_server_latency(frame)


def compute_two_step_nll_in_jax(theta, trials):
    """The same function as `baselines.compute_two_step_nll`, as a scan over `trials`."""
    alpha, beta_mb, beta_mf, beta2, lam, stick = theta

    def run_trial(carry, trial):
        q1, q2, previous_choice = carry
        # One-hot masks replace indices, because under vmap they are faster than gathers and scatters.
        choice1, state, choice2 = (jnp.array([2 - trial[i], trial[i] - 1]) for i in range(3))
        max_q2 = q2.max(axis=1)
        state_q2 = state @ q2
        logits1 = beta_mb * (0.7 * max_q2 + 0.3 * max_q2[::-1]) + beta_mf * q1 + stick * previous_choice
        nll1 = jax.nn.softplus((1 - 2 * choice1) @ logits1)
        nll2 = jax.nn.softplus(beta2 * (1 - 2 * choice2) @ state_q2)
        update1 = alpha * (state_q2 @ choice2 - q1 @ choice1)
        update2 = alpha * (trial[3] - state_q2 @ choice2)
        next_q1 = q1 + choice1 * (update1 + lam * update2)
        next_q2 = q2 + jnp.outer(state, choice2) * update2
        return (next_q1, next_q2, choice1), nll1 + nll2

    _, trial_nlls = jax.lax.scan(run_trial, (jnp.zeros(2), jnp.zeros((2, 2)), jnp.zeros(2)), trials)
    return trial_nlls.sum()


def compare_with_jax() -> None:
    """Time the gradient of the two-step likelihood. learnfit's time includes its curvature as well."""
    # XLA reads this when JAX is first used, which is why its import is lazy.
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    jax.config.update("jax_enable_x64", True)
    frame = learnfit.simulate("two_step", participants=JAX_PARTICIPANT_COUNT, seed=3)["trials"]
    bound_model = bind_to_frame(frame, "two_step")
    starts = generate_starts(tuple(bound_model.parameters), START_COUNT, 0)
    parameter_values = np.tile(starts, (JAX_PARTICIPANT_COUNT, 1, 1))
    trials = jnp.array(build_handwritten_inputs(bound_model))
    evaluated_trial_count = START_COUNT * len(frame)

    likelihood = bound_model.build_likelihood()
    learnfit_seconds, (_, gradient, _) = measure_cpu_seconds(
        lambda: likelihood.compute_derivatives(parameter_values), repeats=10
    )
    print_table_header("`two_step` likelihood with gradient", "ns a trial", "Times learnfit's")
    print_table_row("learnfit, with the curvature too", 1e9 * learnfit_seconds / evaluated_trial_count, "1")
    for mode, differentiate in {"reverse": jax.grad, "forward": jax.jacfwd}.items():
        compute_gradients = jax.jit(jax.vmap(jax.vmap(differentiate(compute_two_step_nll_in_jax), (0, None))))
        jax_seconds, nll_gradient = measure_cpu_seconds(
            lambda function=compute_gradients: function(parameter_values, trials).block_until_ready(),
            repeats=6,
        )
        np.testing.assert_allclose(-nll_gradient, gradient, rtol=1e-6, atol=1e-6)
        print_table_row(
            f"JAX, vmap over scan, {mode} mode",
            1e9 * jax_seconds / evaluated_trial_count,
            jax_seconds / learnfit_seconds,
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument(
        "--four-chains", action="store_true", help="also time cpm's empirical Bayes with 4 chains"
    )
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if "cpm" in parts:
        compare_with_cpm([1, 4] if arguments.four_chains else [1])
    if "jax" in parts:
        compare_with_jax()


if __name__ == "__main__":
    main()
