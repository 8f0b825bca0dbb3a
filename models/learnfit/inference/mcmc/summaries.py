"""Posterior summaries, convergence diagnostics and tables of draws, for the group and each participant."""

from dataclasses import replace

import numpy as np
import pandas as pd
lazy from arviz_stats.base import array_stats

from learnfit.core.long_tables import build_long_table
from learnfit.core.plan import BatchOutput
from learnfit.core.statistics import INTERVAL_PROBABILITIES
from learnfit.inference.estimates import evaluate_estimates
from learnfit.inference.group import compute_group_quantities
from learnfit.inference.group_table import build_group_table, compute_central_intervals, stack_quantities
from learnfit.inference.mcmc.chains import Chains
from learnfit.inference.mcmc.loo import LooEstimate, estimate_loo
from learnfit.inference.transforms import constrain_parameters


def _compute_quantity_draws(chains: Chains) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the labels of the rows of the table `group`, and their draws [quantities, chains, draws]."""
    hyperparameter_draws = chains.load_hyperparameter_draws()
    coefficients, covariances = chains.target.unpack_hyperparameters(np.concatenate(hyperparameter_draws))
    labels, draws = stack_quantities(
        compute_group_quantities(chains.target.design, coefficients, covariances)
    )
    return labels, draws.reshape(-1, *hyperparameter_draws.shape[:2])


def summarise_group(chains: Chains) -> pd.DataFrame:
    """Return the table `group`, with the convergence diagnostics of each row."""
    labels, draws = _compute_quantity_draws(chains)
    with np.errstate(all="ignore"):
        return build_group_table(
            labels,
            draws.mean(axis=(1, 2)),
            compute_central_intervals(draws),
            se=draws.std(axis=(1, 2), ddof=1),
            mcse=array_stats.mcse(draws),
            r_hat=array_stats.rhat(draws),
            ess_bulk=array_stats.ess(draws),
            ess_tail=array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
        )


def build_group_draws_table(chains: Chains) -> pd.DataFrame:
    """Return the table `draws`."""
    labels, draws = _compute_quantity_draws(chains)
    return build_long_table([labels, *_label_draw_axes(*draws.shape[1:])], {"value": draws})


def _label_draw_axes(chain_count: int, draw_count: int) -> list[dict[str, np.ndarray]]:
    return [{"chain": np.arange(1, chain_count + 1)}, {"draw": np.arange(1, draw_count + 1)}]


def compute_participant_r_hat(chains: Chains, sampled_range: range) -> np.ndarray:
    """Return each participant's largest R-hat. `sampled_range` indexes `target.participant_indices`."""
    _, z_draws = chains.load_draws(np.array(sampled_range))
    with np.errstate(all="ignore"):
        return np.asarray(array_stats.rhat(z_draws, chain_axis=0, draw_axis=1).max(axis=1))


def summarise_participants(chains: Chains, participant_range: range, with_draws: bool) -> BatchOutput:
    """Return the estimates of `participant_range`, and the table `loo` of those in it who were sampled.

    If `with_draws`, the key `draws` holds their rows of the table `participant_draws`.
    """
    target = chains.target
    bound_model = target.design.bound_model
    sampled_rows = np.flatnonzero(np.isin(target.participant_indices, participant_range))
    participant_indices = target.participant_indices[sampled_rows]
    hyperparameter_draws, z_draws = chains.load_draws(sampled_rows)
    chain_count, draw_count = z_draws.shape[:2]
    # [sampled participants, parameters, chains, draws]
    values = constrain_parameters(bound_model, z_draws).transpose(2, 3, 0, 1)
    loo_results = [
        estimate_loo(target, participant_index, hyperparameter_draws, z_draws[:, :, row], chains.seed)
        for row, participant_index in enumerate(participant_indices)
    ]
    loo = pd.DataFrame([estimate for estimate, _ in loo_results], columns=LooEstimate._fields, dtype=float)

    def pad_rows(sampled: np.ndarray) -> np.ndarray:
        """Insert a row of NaN for each participant who was not sampled."""
        padded = np.full((len(participant_range), *sampled.shape[1:]), np.nan)
        padded[participant_indices - participant_range.start] = sampled
        return padded

    # The mean of z stays on a curved ridge of the posterior, where the mean of the values would leave it.
    point_estimates = pad_rows(constrain_parameters(bound_model, z_draws.mean(axis=(0, 1))))
    likelihood = bound_model.build_likelihood(participant_range, target.likelihood.scored)
    estimates = evaluate_estimates(likelihood, point_estimates)
    pooled_values = values.reshape(*values.shape[:2], chain_count * draw_count)
    lower, upper = np.quantile(pooled_values, INTERVAL_PROBABILITIES, axis=2)
    estimable = bound_model.estimable[participant_range]
    estimates = replace(
        estimates,
        nll=np.where(np.isin(participant_range, participant_indices), estimates.nll, np.nan),
        se=np.where(estimable, pad_rows(values.std(axis=(2, 3), ddof=1)), np.nan),
        lower=np.where(estimable, pad_rows(lower), np.nan),
        upper=np.where(estimable, pad_rows(upper), np.nan),
        log_evidence=pad_rows(loo["elpd_loo"]),
        evidence_error=pad_rows(loo["mcse"]),
        evidence_ess=pad_rows(loo["ess"]),
    )
    names = pd.array([bound_model.trials.participants[i] for i in participant_indices], dtype="str")
    loo = loo.assign(participant=names)[["participant", "elpd_loo", "p_loo", "pareto_k"]]
    output = estimates.mask_failures().to_output("fit") | {"loo": loo}
    if with_draws:
        log_likelihoods = [log_likelihood for _, log_likelihood in loo_results]
        output["draws"] = build_long_table(
            [
                {"participant": names},
                {"parameter": pd.array(bound_model.parameter_names, dtype="str")},
                *_label_draw_axes(chain_count, draw_count),
            ],
            {
                "value": values,
                "log_likelihood": np.reshape(log_likelihoods, (-1, 1, chain_count, draw_count)),
            },
            mask=bound_model.estimable[participant_indices][:, :, None, None],
        )
    return output
