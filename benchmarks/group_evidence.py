"""Measure the cost and the accuracy of the evidence under a fitted group distribution.

python -m benchmarks.group_evidence [--draws N]
"""

import numpy as np
import pandas as pd
from scipy import special, stats

import learnfit
from benchmarks.common import (
    bind_to_frame,
    create_parser,
    get_dataset_path,
    measure_cpu_seconds,
    print_table_header,
    print_table_row,
)
from learnfit.inference.evidence import integrate_posterior
from learnfit.inference.group_evidence import fit_group_evidence
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.importance import Weights, sample_t_mixture
from learnfit.inference.laplace_group_fit import GroupFit
from learnfit.inference.modes import find_modes
from learnfit.inference.posterior import IndependentPriors, LocationScale, fit_laplace
from learnfit.inference.transforms import unconstrain_parameters
from learnfit.modelling.bind import BoundModel

MECHANISMS = "+trace+lapse+forgetting"
# "simulated" is 100 `bandit:rw` agents with 200 trials each.
MODELS_BY_DATASET = {
    "simulated": (
        "bandit:rw",
        "bandit:rw_asym",
        "bandit:rw+lapse",
        f"bandit:rw_asym{MECHANISMS}+bias+initial_value",
    ),
    "lefebvre2017_exp1": ("bandit:rw", "bandit:rw_asym", f"bandit:rw{MECHANISMS}"),
    "decker2016": ("two_step:rw", "two_step:rw_asym", "two_step:rw_asym+lapse+forgetting+initial_value"),
    "lafollette2025_study1": ("rating:rw", "rating:qqw"),
}
REFERENCE_ROUND_COUNT, EM_STEP_COUNT = 4, 10


def fit_individuals(bound_model: BoundModel) -> np.ndarray:
    """Do the work of a default `map` fit, including its evidence, and return the estimates."""
    likelihood = bound_model.build_likelihood()
    values = find_modes(likelihood, with_prior=True, start_count=16, seed=0).values
    prior = IndependentPriors(bound_model, len(values))
    proposal = fit_laplace(likelihood, prior, unconstrain_parameters(bound_model, values))
    integrate_posterior(likelihood, prior, proposal, seed=0)
    return values


def compute_reference_evidence(bound_model: BoundModel, fit: GroupFit, draw_count: int) -> float:
    """Continue from `fit` by plain Monte Carlo EM, and return the summed log evidence from fresh draws."""
    scale, (participant_count, dimension) = GroupScale(bound_model), fit.modes.shape
    streams = [np.random.default_rng(0)] * participant_count
    mean, covariance = fit.mean, fit.covariance
    proposal = LocationScale.from_covariance(fit.modes, covariance / 4)
    for _ in range(REFERENCE_ROUND_COUNT + 1):
        group = LocationScale.from_covariance(np.tile(mean, (participant_count, 1)), covariance)
        x, log_density = sample_t_mixture([proposal, group], [draw_count * 3 // 4, draw_count // 4], streams)
        log_ratios = np.fmax(bound_model.compute_log_likelihood(scale.to_values(x)), -np.inf) - log_density
        totals = []
        for _ in range(EM_STEP_COUNT):
            factor = stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
            log_weights = log_ratios + stats.multivariate_normal(mean, factor).logpdf(x)
            totals.append(np.sum(special.logsumexp(log_weights, axis=1) - np.log(draw_count)))
            weights = Weights.from_log_weights(log_weights)
            rows, row_weights = x.reshape(-1, dimension), weights.normalised.ravel()
            mean = np.average(rows, axis=0, weights=row_weights)
            covariance = np.cov(rows.T, aweights=row_weights, ddof=0)
        proposal = weights.adapt_proposal(x, proposal)
    return float(totals[0])


def report_model(dataset_name: str, frame: pd.DataFrame, model_name: str, draw_count: int) -> None:
    bound_model = bind_to_frame(frame, model_name)
    # The first calls compile the kernels.
    start_values = fit_individuals(bound_model)
    fit_group_evidence(bound_model, start_values, seed=0)
    individual_seconds, _ = measure_cpu_seconds(lambda: fit_individuals(bound_model))
    group_seconds, fit = measure_cpu_seconds(lambda: fit_group_evidence(bound_model, start_values, seed=0))
    total = fit.log_evidence.sum()
    print_table_row(
        dataset_name,
        f"`{model_name}`",
        len(fit.mean),
        f"{group_seconds:.2f}",
        f"{group_seconds / individual_seconds:.2f}",
        f"{total - compute_reference_evidence(bound_model, fit, draw_count):+.1f}",
        f"{np.linalg.norm(fit.evidence_error):.1f}",
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--draws", type=int, default=1024, help="of each participant in a reference round")
    draw_count = parser.parse_args().draws
    print_table_header("Data", "Model", "Parameters", "Seconds", "Relative to `map`", "Error", "Reported SE")
    for dataset_name, model_names in MODELS_BY_DATASET.items():
        if dataset_name == "simulated":
            task = {"name": "bandit", "trials": 200}
            frame = learnfit.simulate("bandit:rw", task=task, participants=100, seed=1)["trials"]
        else:
            frame = pd.read_csv(get_dataset_path(dataset_name))
        for model_name in model_names:
            report_model(dataset_name, frame, model_name, draw_count)


if __name__ == "__main__":
    main()
