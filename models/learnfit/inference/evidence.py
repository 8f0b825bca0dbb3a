"""The log evidence, log ∫ likelihood × prior, and posterior intervals, by adaptive importance sampling."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from learnfit.inference.estimates import Estimates
from learnfit.inference.importance import (
    WeightedDraws,
    Weights,
    create_participant_streams,
    sample_posterior,
)
from learnfit.inference.posterior import LocationScale, Prior
from learnfit.modelling.bind import Likelihood

MAX_ROUNDS = 12
# The number of participants whose draws are in memory at once.
CHUNK_SIZE = 64
# The scale of the pilot round's proposal, relative to the initial approximation of the posterior.
PILOT_INFLATION = 1.2


@dataclass(frozen=True, eq=False)
class PosteriorSummary:
    """Arrays with a row for each participant. `sd`, `lower` and `upper` are on the parameters' scale."""

    z_mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    log_evidence: np.ndarray
    evidence_error: np.ndarray
    evidence_ess: np.ndarray

    def update_estimates(self, estimates: Estimates, estimable: np.ndarray) -> Estimates:
        """Return `estimates` with this log evidence, and with these intervals where `estimable` is true."""
        return replace(
            estimates,
            lower=np.where(estimable, self.lower, np.nan),
            upper=np.where(estimable, self.upper, np.nan),
            log_evidence=self.log_evidence,
            evidence_error=self.evidence_error,
            evidence_ess=self.evidence_ess,
        ).mask_failures()


def compute_base_draw_count(free_count: int) -> int:
    """Return the number of draws of which every round's is a multiple, for `free_count` free parameters."""
    return 16 * max(2, free_count // 2)


def integrate_posterior(
    likelihood: Likelihood, prior: Prior, approximation: LocationScale, seed: int
) -> PosteriorSummary:
    """Summarise each participant's posterior, starting from its normal `approximation`.

    Each round draws from a proposal fitted to the draws so far, until the log evidence's error is small.
    """
    all_indices = np.arange(len(approximation.mean))
    completed = [
        result
        for start in range(0, len(all_indices), CHUNK_SIZE)
        for result in _integrate_chunk(
            likelihood, prior, approximation, seed, all_indices[start : start + CHUNK_SIZE]
        )
    ]
    order = np.argsort(np.concatenate([participant_indices for participant_indices, _ in completed]))
    columns = zip(*(vars(summary).values() for _, summary in completed), strict=True)
    return PosteriorSummary(*(np.concatenate(column)[order] for column in columns))


def _integrate_chunk(
    likelihood: Likelihood,
    prior: Prior,
    approximation: LocationScale,
    seed: int,
    participant_indices: np.ndarray,
) -> Iterator[tuple[np.ndarray, PosteriorSummary]]:
    """Yield, after each round, the indices of the participants who have finished, and their summary."""
    names = likelihood.bound_model.trials.participants
    streams = create_participant_streams(
        seed, ["evidence"], (names[likelihood.participant_range[i]] for i in participant_indices)
    )
    free_count = approximation.mean.shape[1]
    target_error = float(np.clip(0.0125 * free_count, 0.04, 0.1))

    def sample_unfinished(proposal: LocationScale, size_factor: int) -> WeightedDraws:
        draw_count = size_factor * compute_base_draw_count(free_count)
        draw_counts = (7 * draw_count // 8, draw_count // 8)
        return sample_posterior(likelihood, prior, proposal, draw_counts, streams, participant_indices)

    # The pilot draws only adapt the proposal, and are then discarded.
    initial = approximation[participant_indices]
    proposal = LocationScale(initial.mean, PILOT_INFLATION * initial.factor)
    pilot = sample_unfinished(proposal, 4)
    proposal = pilot.normalise_weights().adapt_proposal(pilot.z, proposal)
    draws = sample_unfinished(proposal, 10)
    for round_number in range(1, MAX_ROUNDS + 1):
        weights = draws.normalise_weights()
        finished = (weights.evidence_error < target_error) | (round_number == MAX_ROUNDS)
        yield participant_indices[finished], _summarise_draws(draws[finished], weights[finished])
        if finished.all():
            return
        participant_indices = participant_indices[~finished]
        streams = list(compress(streams, ~finished))
        draws = draws[~finished]
        proposal = weights[~finished].adapt_proposal(draws.z, proposal[~finished])
        draws = draws.concatenate_draws(sample_unfinished(proposal, 4 + 2 * round_number))


def _summarise_draws(draws: WeightedDraws, weights: Weights) -> PosteriorSummary:
    deviations = draws.values - weights.compute_mean(draws.values)[:, None]
    lower, upper = weights.compute_interval(draws.values)
    return PosteriorSummary(
        z_mean=weights.compute_mean(draws.z),
        sd=np.sqrt(weights.compute_mean(deviations**2)),
        lower=lower,
        upper=upper,
        log_evidence=weights.log_evidence,
        evidence_error=weights.evidence_error,
        evidence_ess=weights.ess,
    )
