"""The time and memory that sampling takes, estimated before it runs."""

import numpy as np

from learnfit.core import costs
from learnfit.inference.mcmc.chain import ROUNDS
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.errors import InputError
from learnfit_schemas.fit import McmcOptions

# The limit on chains × draws × participants × free parameters.
MAX_STORED_VALUES = 200_000_000
# With fewer draws in a chain, R-hat is too noisy to stay under its limit even if the draws are independent.
MIN_DRAWS_BEFORE_THINNING = 500


def compute_proposal_count(bound_model: BoundModel) -> int:
    """Return the number of hyperparameter proposals in a round. With more parameters, fewer are accepted."""
    return min(1 + len(bound_model.free_indices) // 4, 4)


def estimate_sweep_seconds(bound_model: BoundModel) -> float:
    """Return the time to weight every participant's particles once."""
    seconds = costs.MCMC_SWEEP.estimate_seconds(
        len(bound_model.participant_range), len(bound_model.trials.reset)
    )
    return seconds * (2 + len(bound_model.free_indices))


def estimate_iteration_seconds(bound_model: BoundModel) -> float:
    proposal_round_count = sum(has_proposals for _, _, has_proposals in ROUNDS)
    sweep_count = len(ROUNDS) + proposal_round_count * compute_proposal_count(bound_model)
    return estimate_sweep_seconds(bound_model) * sweep_count


def estimate_sampling_seconds(bound_model: BoundModel, options: McmcOptions) -> float:
    """Return the time of all chains, assuming that they are doubled in length once, and including LOO."""
    draw_count = count_retained_draws(options, options.max_iterations)
    sampling_count = np.clip(options.max_iterations, draw_count, 2 * draw_count)
    iteration_count = options.warmup + sampling_count + draw_count / 2
    return float(options.chains * iteration_count * estimate_iteration_seconds(bound_model))


def count_retained_draws(options: McmcOptions, chain_length: int) -> int:
    """Return how many of a chain's `chain_length` iterations remain after thinning.

    A chain is only thinned once it has enough draws to show that it has converged.
    """
    sufficient_count = max(MIN_DRAWS_BEFORE_THINNING, 2 * options.min_ess / options.chains)
    draw_count = options.draws
    while draw_count < sufficient_count and 2 * draw_count <= chain_length:
        draw_count *= 2
    return draw_count


def check_size(bound_model: BoundModel, options: McmcOptions) -> None:
    """Raise an `InputError` if the chains would store more than `MAX_STORED_VALUES` values."""
    draw_count = max(count_retained_draws(options, options.max_iterations), options.warmup)
    value_count = (
        options.chains * draw_count * len(bound_model.participant_range) * len(bound_model.free_indices)
    )
    if value_count > MAX_STORED_VALUES:
        raise InputError(
            f"The chains of {bound_model.name} would store {value_count:,} values; the limit is "
            f"{MAX_STORED_VALUES:,}. Use fewer `chains`, `draws` or `warmup`, or the method hierarchical.",
            "mcmc",
        )
