"""Importance sampling of each participant's posterior, on the unconstrained scale."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from learnfit.core.random_streams import create_random_stream
from learnfit.core.statistics import INTERVAL_PROBABILITIES
from learnfit.engine.native import Array, compile_cached, to_contiguous
from learnfit.inference.posterior import LocationScale, Prior
from learnfit.inference.transforms import MAX_LOGIT, constrain_parameters
from learnfit.modelling.bind import Likelihood, ParticipantSelection

# The proposals are t distributions, because their tails must be heavier than the posterior's.
PROPOSAL_DEGREES_OF_FREEDOM = 6


@dataclass(frozen=True, eq=False)
class WeightedDraws:
    """Importance draws. The first two axes of each array are [participants, draws]."""

    z: np.ndarray
    values: np.ndarray
    # The log-likelihood minus the proposal's log density, for reweighting the draws under another prior.
    log_ratios: np.ndarray
    # `log_ratios` plus the prior's log density.
    log_weights: np.ndarray

    def __getitem__(self, selection: ParticipantSelection) -> WeightedDraws:
        return WeightedDraws(*(array[selection] for array in vars(self).values()))

    def concatenate_draws(self, other: WeightedDraws) -> WeightedDraws:
        """Return these draws followed by `other`, which has the same participants."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return WeightedDraws(*(np.concatenate(pair, axis=1) for pair in pairs))

    def normalise_weights(self) -> Weights:
        return Weights.from_log_weights(self.log_weights)


def create_participant_streams(
    seed: int, key: Sequence[str | int], participants: Iterable[str | int]
) -> list[np.random.Generator]:
    """Return the random stream (`seed`, *`key`, participant) of each of `participants`."""
    return [create_random_stream(seed, *key, participant) for participant in participants]


def sample_posterior(
    likelihood: Likelihood,
    prior: Prior,
    proposal: LocationScale,
    draw_counts: tuple[int, int],
    streams: Sequence[np.random.Generator],
    selection: ParticipantSelection,
) -> WeightedDraws:
    """Draw from a defensive mixture of two t distributions, and weight the draws to the posterior.

    One component is `proposal`. The other has the moments of `prior`; it bounds the weights and finds other
    modes. `draw_counts` has the number of draws from each, which must be even: draws are antithetic pairs.

    `selection` indexes the participants of `likelihood` and `prior`. `proposal` and `streams` have an entry
    for each selected participant. A further call with the same `streams` gives new draws.
    """
    z, log_density = sample_t_mixture([proposal, prior.moments[selection]], draw_counts, streams)
    if np.abs(z).max(initial=0) > MAX_LOGIT:
        log_density[(np.abs(z) > MAX_LOGIT).any(axis=2)] = np.nan
    values = constrain_parameters(likelihood.bound_model, z)
    with np.errstate(invalid="ignore"):
        log_ratios = likelihood.compute_value(values, selection) - log_density
        log_ratios = np.where(np.isfinite(log_ratios), log_ratios, -np.inf)
        return WeightedDraws(
            z, values, log_ratios, log_ratios + prior.compute_log_density(z, values, selection)
        )


def sample_t_mixture(
    components: Sequence[LocationScale], draw_counts: Sequence[int], streams: Sequence[np.random.Generator]
) -> tuple[np.ndarray, np.ndarray]:
    """Return `draw_counts` antithetic draws from t distributions `components`, and the mixture's log density.

    Each component and `streams` have an entry for each participant.
    """
    pair_count = sum(draw_counts) // 2
    normals = np.empty((len(streams), pair_count, components[0].mean.shape[1]))
    gammas = np.empty((len(streams), pair_count))
    for index, rng in enumerate(streams):
        rng.standard_normal(out=normals[index])
        rng.standard_gamma(PROPOSAL_DEGREES_OF_FREEDOM / 2, out=gammas[index])
    means = to_contiguous(np.stack([component.mean for component in components], axis=1))
    factors = to_contiguous(np.stack([component.factor for component in components], axis=1))
    return _transform_variates(normals, gammas, means, factors, np.array(draw_counts))


@compile_cached
def _transform_variates(
    normals: Array, gammas: Array, means: Array, factors: Array, draw_counts: Array
) -> tuple[Array, Array]:
    """Transform standard variates into antithetic draws z from each participant's mixture of t distributions.

    Returns z and the mixture's log density.
    """
    nu = PROPOSAL_DEGREES_OF_FREEDOM
    participant_count, component_count, dimension = means.shape
    draw_count = draw_counts.sum()
    z = np.empty((participant_count, draw_count, dimension))
    log_density = np.empty((participant_count, draw_count))
    log_constant = (
        math.lgamma((nu + dimension) / 2) - math.lgamma(nu / 2) - dimension / 2 * math.log(nu * math.pi)
    )
    log_coefficients = np.empty(component_count)
    draws, standardised = np.empty((dimension, draw_count)), np.empty((dimension, draw_count))
    squared_distance, density = np.empty(draw_count), np.empty(draw_count)
    for n in range(participant_count):
        mean, factor = means[n], factors[n]
        offset = 0
        for k in range(component_count):
            log_coefficients[k] = math.log(draw_counts[k] / draw_count) - np.log(np.diag(factor[k])).sum()
            for pair in range(offset // 2, (offset + draw_counts[k]) // 2):
                scale = math.sqrt(nu / 2 / gammas[n, pair])
                for i in range(dimension):
                    shift = 0.0
                    for j in range(i + 1):
                        shift += factor[k, i, j] * normals[n, pair, j] * scale
                    draws[i, 2 * pair] = mean[k, i] + shift
                    draws[i, 2 * pair + 1] = mean[k, i] - shift
            offset += draw_counts[k]
        density[:] = 0.0
        max_log_coefficient = log_coefficients.max()
        # The draws are the inner loop throughout, so that it is vectorised.
        for k in range(component_count):
            squared_distance[:] = 0.0
            for i in range(dimension):
                for s in range(draw_count):
                    standardised[i, s] = draws[i, s] - mean[k, i]
                for j in range(i):
                    for s in range(draw_count):
                        standardised[i, s] -= factor[k, i, j] * standardised[j, s]
                for s in range(draw_count):
                    standardised[i, s] /= factor[k, i, i]
                    squared_distance[s] += standardised[i, s] ** 2
            coefficient = math.exp(log_coefficients[k] - max_log_coefficient)
            for s in range(draw_count):
                density[s] += coefficient * (1 / math.sqrt(1 + squared_distance[s] / nu)) ** (nu + dimension)
        for s in range(draw_count):
            log_density[n, s] = math.log(density[s]) + max_log_coefficient + log_constant
            for i in range(dimension):
                z[n, s, i] = draws[i, s]
    return z, log_density


@dataclass(frozen=True, eq=False)
class Weights:
    """Self-normalised importance weights."""

    # [participants, draws]. Each row sums to 1.
    normalised: np.ndarray
    # [participants]: the log of the mean weight before normalisation.
    log_evidence: np.ndarray

    @classmethod
    def from_log_weights(cls, log_weights: np.ndarray) -> Self:
        # A participant without a finite log weight gets equal weights and a log evidence of −1e300.
        log_weights = np.fmax(log_weights, -1e300)
        maximum = log_weights.max(axis=1, keepdims=True)
        weights = np.exp(log_weights - maximum)
        total = weights.sum(axis=1, keepdims=True)
        return cls(weights / total, (maximum + np.log(total / weights.shape[1]))[:, 0])

    def __getitem__(self, selection: ParticipantSelection) -> Weights:
        return Weights(self.normalised[selection], self.log_evidence[selection])

    @property
    def ess(self) -> np.ndarray:
        """The effective sample size."""
        return np.asarray(1 / np.einsum("ns,ns->n", self.normalised, self.normalised))

    @property
    def evidence_error(self) -> np.ndarray:
        """The standard error of the log evidence, counting each antithetic pair as one draw."""
        pair_weights = self.normalised[:, ::2] + self.normalised[:, 1::2]
        variance = np.einsum("ns,ns->n", pair_weights, pair_weights) - 1 / pair_weights.shape[1]
        return np.asarray(np.sqrt(np.maximum(variance, 0)))

    def compute_mean(self, draws: np.ndarray) -> np.ndarray:
        """Return each participant's posterior mean of `draws` [participants, draws, quantities]."""
        return np.asarray((self.normalised[:, None] @ draws)[:, 0])

    def compute_interval(self, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the limits of the central 95% interval of `draws` [participants, draws, quantities]."""
        draws = np.ascontiguousarray(draws.mT)
        order = draws.argsort(axis=2)
        cdf = np.take_along_axis(self.normalised[:, None], order, axis=2).cumsum(axis=2)
        ranks = np.stack([(cdf < probability).sum(axis=2) for probability in INTERVAL_PROBABILITIES], axis=2)
        limits = np.take_along_axis(draws, np.take_along_axis(order, ranks, axis=2), axis=2)
        return limits[..., 0], limits[..., 1]

    def adapt_proposal(self, z: np.ndarray, previous: LocationScale) -> LocationScale:
        """Return a proposal with the posterior moments of `z`.

        The smaller the effective sample size, the more its covariance is shrunk toward that of `previous`.
        """
        mean = self.compute_mean(z)
        centred = z - mean[:, None]
        covariance = (centred * self.normalised[..., None]).mT @ centred
        sample_weight = (self.ess / (self.ess + 2 * z.shape[2]))[:, None, None]
        return LocationScale.from_covariance(
            mean, sample_weight * covariance + (1 - sample_weight) * previous.covariance
        )
