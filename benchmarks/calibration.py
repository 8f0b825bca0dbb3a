"""Simulation-based calibration of the fit method `mcmc` (Talts et al. 2018).

python -m benchmarks.calibration [RUNS]

Each run draws a group from the hyperpriors and simulates it with a loop that is independent of learnfit's
simulator. If the sampler is correct, the rank of each true value among its posterior draws is uniform.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import chisquare

import learnfit
from benchmarks.common import bind_to_frame, create_parser, print_table_header, print_table_row
from learnfit.inference.group import GroupDesign, build_group_designs, compute_group_quantities
from learnfit_schemas.fit import GroupOptions

PARTICIPANT_COUNT = 6
TRIAL_COUNT = 40
GROUP_OPTIONS = {"covariates": ["patient"], "correlated": True}
MCMC_OPTIONS = {"chains": 2, "warmup": 70, "draws": 150, "max_iterations": 150, "participant_draws": True}
# Draws this far apart are close to independent.
THINNING_INTERVAL = 10
# 29 draws give 30 possible ranks, which divide evenly into the bins.
RANKED_DRAW_COUNT = 29
BIN_COUNT = 10


def simulate_trials(
    alpha: np.ndarray | float, beta: np.ndarray | float, rng: np.random.Generator
) -> pd.DataFrame:
    """Simulate delta-rule agents on arms that pay with probability 0.3 and 0.7. Every second is a patient."""
    participant_indices = np.arange(PARTICIPANT_COUNT)
    values = np.full((PARTICIPANT_COUNT, 2), 0.5)
    rows = []
    for trial in range(1, TRIAL_COUNT + 1):
        choice = (rng.random(PARTICIPANT_COUNT) < expit(beta * (values[:, 1] - values[:, 0]))).astype(int)
        reward = (rng.random(PARTICIPANT_COUNT) < 0.3 + 0.4 * choice).astype(int)
        values[participant_indices, choice] += alpha * (reward - values[participant_indices, choice])
        rows += [
            (index + 1, trial, choice[index] + 1, reward[index], index % 2) for index in participant_indices
        ]
    return pd.DataFrame(rows, columns=["participant", "trial", "choice", "reward", "patient"])


def compute_ranks(design: GroupDesign, seed: int) -> dict[tuple[str, str], int]:
    """Simulate and fit one group. For each (parameter, term), count the draws below the true value."""
    rng = np.random.default_rng(seed)
    coefficients = rng.normal(design.prior_mean, design.prior_sd)
    sds = np.abs(rng.normal(0, design.scale))
    # The LKJ(2) distribution in two dimensions.
    correlation = 2 * rng.beta(2, 2) - 1
    covariance = np.outer(sds, sds) * [[1, correlation], [correlation, 1]]
    z = design.matrix @ coefficients + rng.multivariate_normal([0, 0], covariance, PARTICIPANT_COUNT)
    alpha, beta = (design.bound_model.parameter_bounds[:, 1] * expit(z)).T
    true_quantities = [
        *compute_group_quantities(design, coefficients[None], covariance[None]),
        ("alpha", "participant 1", alpha[0]),
        ("beta", "participant 1", beta[0]),
    ]

    result = learnfit.fit(
        simulate_trials(alpha, beta, rng),
        "bandit",
        method="mcmc",
        mcmc=MCMC_OPTIONS,
        group=GROUP_OPTIONS,
        check=False,
        levels={"choice": [1, 2]},
        seed=seed,
    )
    participant_draws = result["participant_draws"].query("participant == '1'").assign(term="participant 1")
    draws = pd.concat([result["draws"], participant_draws]).groupby(["parameter", "term"])["value"]
    ranks = {}
    for parameter, term, true_value in true_quantities:
        thinned_draws = draws.get_group((parameter, term)).to_numpy()[::THINNING_INTERVAL]
        ranks[parameter, term] = np.sum(thinned_draws[:RANKED_DRAW_COUNT] < true_value)
    return ranks


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("runs", nargs="?", type=int, default=1000, help="the number of simulated groups")
    run_count = parser.parse_args().runs
    # The design depends on the model and the covariate only, so any simulated trials will do.
    frame = simulate_trials(0.5, 1.0, np.random.default_rng(0))
    (design,) = build_group_designs([bind_to_frame(frame, "bandit")], GroupOptions(**GROUP_OPTIONS))
    rank_table = pd.DataFrame([compute_ranks(design, seed) for seed in range(run_count)])
    print_table_header(
        "Parameter", "Term", f"Ranks of {run_count} runs, by tenths", "p of uniformity (chi-square)"
    )
    for (parameter, term), ranks in rank_table.items():
        counts = np.bincount(ranks * BIN_COUNT // (RANKED_DRAW_COUNT + 1), minlength=BIN_COUNT)
        print_table_row(parameter, term, " ".join(map(str, counts)), f"{chisquare(counts).pvalue:.2f}")


if __name__ == "__main__":
    main()
