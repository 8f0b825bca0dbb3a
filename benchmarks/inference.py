"""Measure the accuracy of the log evidence against numerical integration, and the calibration of group fits.

python -m benchmarks.inference [evidence] [groups] [--runs N]
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

import learnfit
from benchmarks.common import (
    bind_to_frame,
    create_parser,
    get_dataset_path,
    print_table_header,
    print_table_row,
)
from learnfit.inference.posterior import IndependentPriors, fit_laplace
from learnfit.inference.transforms import constrain_parameters, unconstrain_parameters
from learnfit.modelling.bind import ALL_PARTICIPANTS, BoundModel
from tests.inference.truth import integrate_evidence_on_grid

PARTS = ("evidence", "groups")
# (dataset, model)
EVIDENCE_CASES = [
    ("lefebvre2017_exp1", "bandit:rw"),
    ("lefebvre2017_exp1", "bandit:rw_asym"),
    ("lefebvre2017_exp2", "bandit:qqw"),
    ("palminteri2017_exp2", "bandit:rw"),
    ("palminteri2017_exp1", "bandit_confirmation"),
]
EVIDENCE_TOLERANCE = 0.1
FINITE_DIFFERENCE_STEP = 0.01
PARTICIPANT_COUNT = 50
# The distribution of logit(alpha) in the control group.
ALPHA_LOGIT_MEAN = -0.8
ALPHA_LOGIT_SD = 0.7
SHORT_STUDY_TRIAL_COUNT = 48


def compute_laplace_evidence(bound_model: BoundModel, estimates: np.ndarray) -> np.ndarray:
    """Return each participant's log evidence by Laplace's approximation on the logit scale.

    The approximation is most accurate on that scale. The search for the mode starts from `estimates`
    [participants, parameters], and the Hessian comes from central differences.
    """
    likelihood = bound_model.build_likelihood()
    prior = IndependentPriors(bound_model, len(estimates))
    free_count = len(bound_model.free_indices)
    mode = fit_laplace(likelihood, prior, unconstrain_parameters(bound_model, estimates), step_count=30).mean

    def compute_log_density(offsets: np.ndarray) -> np.ndarray:
        z = mode[:, None] + offsets.reshape(-1, free_count)
        values = constrain_parameters(bound_model, z)
        return likelihood.compute_value(values) + prior.compute_log_density(z, values, ALL_PARTICIPANTS)

    steps = FINITE_DIFFERENCE_STEP * np.eye(free_count)
    second_differences = sum(
        row_sign * column_sign * compute_log_density(row_sign * steps[:, None] + column_sign * steps)
        for row_sign, column_sign in product((1, -1), repeat=2)
    )
    curvature = -second_differences.reshape(-1, free_count, free_count) / (2 * FINITE_DIFFERENCE_STEP) ** 2
    log_determinant = np.linalg.slogdet(curvature / (2 * np.pi)).logabsdet
    return compute_log_density(np.zeros(free_count))[:, 0] - log_determinant / 2


def report_evidence_accuracy() -> None:
    print_table_header(
        "Data",
        "Model",
        "People (ML on a bound)",
        f"Within {EVIDENCE_TOLERANCE}",
        "Largest error",
        f"Laplace: within {EVIDENCE_TOLERANCE}",
        "Laplace: largest error",
    )
    for dataset, model in EVIDENCE_CASES:
        frame = pd.read_csv(get_dataset_path(dataset))
        result = learnfit.fit(frame, [model], method="ml", check=False)
        fits = result["fits"]
        bound_model = bind_to_frame(frame, model)
        points_per_axis = 150 if len(bound_model.free_indices) == 2 else 60
        grid_evidence = integrate_evidence_on_grid(bound_model, points_per_axis)
        estimates = result["parameters"]["estimate"].to_numpy().reshape(len(grid_evidence), -1)
        cells = [dataset, f"`{model}`", f"{len(grid_evidence)} ({fits['at_bound'].sum()})"]
        for log_evidence in (
            fits["log_evidence"].to_numpy(),
            compute_laplace_evidence(bound_model, estimates),
        ):
            errors = np.abs(log_evidence - grid_evidence)
            cells += [f"{np.mean(errors < EVIDENCE_TOLERANCE):.0%}", errors.max()]
        print_table_row(*cells)


def simulate_two_groups(
    seed: int, effect: float, trial_count: int = 96
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return the trials and true parameters of two groups whose mean logit(alpha) differs by `effect`."""
    rng = np.random.default_rng([seed, round(100 * effect)])
    patient = np.arange(PARTICIPANT_COUNT) % 2
    true_values = {
        "alpha": expit(rng.normal(ALPHA_LOGIT_MEAN + effect * patient, ALPHA_LOGIT_SD)),
        "beta": 50 * expit(rng.normal(-2.2, 0.5, PARTICIPANT_COUNT)),
    }
    task = {"name": "bandit", "trials": trial_count, "drift": 0.1}
    simulation = learnfit.simulate("bandit", task=task, parameters=true_values, seed=int(rng.integers(2**31)))
    return simulation["trials"].assign(patient=np.repeat(patient, trial_count)), true_values


def estimate_group_difference(seed: int, effect: float) -> pd.Series:
    """Simulate and fit two groups, and return the row of `group` for their difference in alpha."""
    frame, _ = simulate_two_groups(seed, effect)
    result = learnfit.fit(
        frame, ["bandit"], method="hierarchical", group={"covariates": ["patient"]}, check=False
    )
    return result["group"].query("parameter == 'alpha' and term == 'patient: 1 vs 0'").iloc[0]


def report_interval_calibration(run_count: int) -> None:
    print_table_header("True difference in mean alpha", "Runs", "Interval covers it", "Interval excludes 0")
    control_logits = ALPHA_LOGIT_MEAN + ALPHA_LOGIT_SD * np.random.default_rng(0).standard_normal(10**6)
    for effect in (0.0, 0.8):
        true_difference = np.mean(expit(control_logits + effect) - expit(control_logits))
        intervals = pd.DataFrame([estimate_group_difference(seed, effect) for seed in range(run_count)])
        covers_truth = (intervals["lower"] < true_difference) & (true_difference < intervals["upper"])
        excludes_zero = (intervals["lower"] > 0) | (intervals["upper"] < 0)
        print_table_row(
            true_difference, run_count, f"{covers_truth.mean():.1%}", f"{excludes_zero.mean():.1%}"
        )


def score_recovery(frame: pd.DataFrame, true_values: dict[str, np.ndarray], method: str) -> list[float]:
    """Fit `frame`, and return Pearson's r and the RMSE of each parameter of `true_values` in turn."""
    parameters = learnfit.fit(frame, ["bandit"], method=method, evidence=False, check=False)["parameters"]
    scores = []
    for name, values in true_values.items():
        estimates = parameters.loc[parameters["parameter"] == name, "estimate"]
        scores += [np.corrcoef(estimates, values)[0, 1], np.sqrt(np.mean((estimates - values) ** 2))]
    return scores


def report_individual_recovery(study_count: int) -> None:
    print_table_header(
        f"Method, {PARTICIPANT_COUNT} people × {SHORT_STUDY_TRIAL_COUNT} trials",
        "alpha: r",
        "alpha: RMSE",
        "beta: r",
        "beta: RMSE",
    )
    studies = [simulate_two_groups(seed, 0.0, SHORT_STUDY_TRIAL_COUNT) for seed in range(study_count)]
    for method in ("ml", "map", "hierarchical"):
        scores = [score_recovery(frame, true_values, method) for frame, true_values in studies]
        print_table_row(f"`{method}`", *np.mean(scores, axis=0))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("--runs", type=int, default=200, help="simulated studies for each true difference")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if "evidence" in parts:
        report_evidence_accuracy()
    if "groups" in parts:
        report_interval_calibration(arguments.runs)
        report_individual_recovery(study_count=max(arguments.runs // 10, 2))


if __name__ == "__main__":
    main()
