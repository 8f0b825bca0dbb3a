"""Hidden Markov models of payoff schedules, from which unobserved payoffs are imputed.

An option's mean observed payoff is a biased estimate, because participants leave an option after low
payoffs, and it ignores drift. But choices depend only on observed outcomes, so they cancel from the
posterior under a model of the schedule. The schedule that best explains the observed outcomes is selected,
and the unobserved payoffs are sampled from its posterior by forward filtering and backward sampling.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from learnfit.checking import markov

# The number of states of a drifting probability. Outcomes of all participants support a finer grid.
GRID_SIZE = 8
SHARED_GRID_SIZE = 20
MAX_OUTCOME_VALUES = 21
# Every outcome has a positive probability, so that one miscoded trial cannot exclude a schedule.
MIN_PROBABILITY = 1e-4
FIXED_PROBABILITIES = np.array([MIN_PROBABILITY, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 1 - MIN_PROBABILITY])
PROBABILITY_DRIFT_SDS = (0.025, 0.05, 0.1)
# The weight, in runs, of the uniform prior over the states of a fixed schedule.
PRIOR_RUN_COUNT = 0.5
# Subtracted from each state's expected number of runs. Designs use few settings, so the mixture is sparse.
STATE_PENALTY = 2
EM_STEP_COUNT = 40


@dataclass(frozen=True, eq=False)
class ObservedOutcomes:
    """Outcomes ordered in runs. A run is the rows of one participant's block and stimulus."""

    # Indices into the sorted outcome values, or -1 where unobserved: [rows, option sets, options].
    indices: np.ndarray
    # True on the first row of each run.
    run_starts: np.ndarray


class ScoredSchedule(NamedTuple):
    score: float
    schedule: PayoffSchedule


@dataclass(frozen=True, eq=False)
class PayoffSchedule:
    """A hidden Markov chain that each option follows independently, or each option set jointly."""

    description: str
    # The probability of each outcome: [options of one chain, outcomes, states].
    emissions: np.ndarray
    # Symmetric transition probabilities [states, states], or None if the state is constant.
    transitions: np.ndarray | None = None
    # The probability of each initial state, or None if that is uniform.
    initial: np.ndarray | None = None
    # Whether the state changes in small steps, as opposed to jumps.
    is_drifting: bool = False
    # The number of emission probabilities that were estimated from the data.
    estimated_count: int = 0

    @property
    def is_fixed(self) -> bool:
        return self.transitions is None

    def _build_kernel_arguments(self, observed: ObservedOutcomes) -> tuple[np.ndarray, ...]:
        option_count, _, state_count = self.emissions.shape
        return (
            observed.indices.reshape(len(observed.indices), -1, option_count),
            observed.run_starts,
            np.full(state_count, 1 / state_count) if self.initial is None else self.initial,
            np.empty((0, 0)) if self.transitions is None else self.transitions,
            np.ascontiguousarray(self.emissions),
        )

    def expand_to_participants(self, participant_count: int) -> PayoffSchedule:
        """Return this one-option schedule with an independent emission of its state for each participant."""
        return replace(self, emissions=np.repeat(self.emissions, participant_count, axis=0))

    def fit_outcomes(self, observed: ObservedOutcomes) -> ScoredSchedule:
        """Score this schedule on `observed`. A fixed schedule also gets estimated `initial` probabilities.

        The score is the log-likelihood minus, as in AIC, the number of estimated probabilities in use.
        """
        log_likelihood, beliefs = markov.filter_states(*self._build_kernel_arguments(observed))
        if not self.is_fixed:
            return ScoredSchedule(log_likelihood, self)
        state_count = self.emissions.shape[2]
        # Each run's likelihood in each state, divided by its likelihood under the uniform mixture.
        is_run_end = np.roll(observed.run_starts, -1)
        ratios = state_count * beliefs[is_run_end].reshape(-1, state_count)
        weights = np.full(state_count, 1 / state_count)
        # The penalty rises gradually. In full, it would remove every state in the first step.
        for penalty in np.linspace(0, STATE_PENALTY, EM_STEP_COUNT):
            run_counts = weights * ((1 / (ratios @ weights)) @ ratios)
            weights = np.maximum(run_counts - min(penalty, run_counts.max() / 2), 0)
            weights += PRIOR_RUN_COUNT / state_count
            weights /= weights.sum()
        used_state_count = np.sum(weights > 1 / state_count)
        score = log_likelihood + np.log(ratios @ weights).sum() - used_state_count - self.estimated_count
        return ScoredSchedule(score, replace(self, initial=weights))

    def sample_states(self, observed: ObservedOutcomes, uniforms: np.ndarray) -> np.ndarray:
        """Return posterior states [rows, chains], given `uniforms` of the shape of `observed.indices`."""
        arguments = self._build_kernel_arguments(observed)
        chain_uniforms = np.ascontiguousarray(uniforms.reshape(arguments[0].shape)[..., 0])
        return np.asarray(markov.sample_states(*arguments, chain_uniforms))

    def sample_outcomes(self, states: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """Return an outcome index for each of `uniforms` [rows, option sets, options], given `states`."""
        thresholds = self.emissions.cumsum(axis=1)[:, :-1].T
        chain_uniforms = uniforms.reshape(*states.shape, -1)
        return np.reshape((chain_uniforms[:, :, None] >= thresholds[states]).sum(axis=2), uniforms.shape)


def choose_outcome_values(payoffs: np.ndarray) -> np.ndarray:
    """Return the sorted values that an imputed payoff may take: those in `payoffs`, or a grid over them."""
    payoffs = payoffs[~np.isnan(payoffs)]
    values, counts = np.unique(payoffs, return_counts=True)
    if len(values) <= MAX_OUTCOME_VALUES:
        return values
    if counts.max() < len(payoffs) / 3:
        # The grid is even. Participants select high payoffs, so quantiles would bias imputed ones upwards.
        low, high = np.quantile(payoffs, [0.001, 0.999])
        return np.linspace(low, high, MAX_OUTCOME_VALUES)
    # One value dominates, as 0 does among losses. The others may have any magnitude, so ranks are used.
    return np.asarray(values[np.linspace(0, len(values) - 1, MAX_OUTCOME_VALUES).round().astype(int)])


def encode_payoffs(payoffs: np.ndarray, outcome_values: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of `outcome_values` for each of `payoffs`, or -1 for NaN."""
    indices = np.searchsorted((outcome_values[1:] + outcome_values[:-1]) / 2, payoffs)
    return np.where(np.isnan(payoffs), -1, indices).astype(np.int8)


def group_into_runs(
    payoffs: np.ndarray, run_ids: np.ndarray, outcome_values: np.ndarray
) -> tuple[ObservedOutcomes, np.ndarray]:
    """Encode `payoffs` and sort their rows by the non-negative `run_ids`. Also return the row order."""
    order = np.argsort(run_ids, kind="stable")
    run_starts = np.diff(run_ids[order], prepend=-1) != 0
    return ObservedOutcomes(encode_payoffs(payoffs, outcome_values)[order], run_starts), order


def select_schedule(
    observed: ObservedOutcomes, outcome_count: int, fixed_only: bool = False
) -> ScoredSchedule:
    """Return the best-scoring of the schedules that experiments commonly use."""
    if outcome_count == 1:
        return ScoredSchedule(0, PayoffSchedule("every option pays the same", np.ones((1, 1, 1))))
    option_count = observed.indices.shape[2]
    if outcome_count == 2:
        schedules = list(_iter_binary_schedules(option_count))
    else:
        schedules = list(_iter_amount_schedules(outcome_count))
        if outcome_count == 3:
            schedules += _iter_adjacent_amount_schedules(option_count)
        schedules.append(_build_empirical_schedule(observed, outcome_count))
    if fixed_only:
        schedules = [schedule for schedule in schedules if schedule.is_fixed]
    return _fit_best_schedule(schedules, observed)


def select_shared_schedule(observed: ObservedOutcomes, outcome_count: int) -> ScoredSchedule:
    """Return the best-scoring changing schedule whose states all participants share.

    `observed.indices` is [trials, options, participants].
    """
    if outcome_count > 2:
        schedules = [schedule for schedule in _iter_amount_schedules(outcome_count) if schedule.is_drifting]
    else:
        schedules = list(_iter_shared_binary_schedules())
    participant_count = observed.indices.shape[2]
    score, best = _fit_best_schedule(
        (schedule.expand_to_participants(participant_count) for schedule in schedules), observed
    )
    description = f"{best.description}, the same for all participants"
    return ScoredSchedule(score, replace(best, description=description, emissions=best.emissions[:1]))


def _fit_best_schedule(schedules: Iterable[PayoffSchedule], observed: ObservedOutcomes) -> ScoredSchedule:
    return max((schedule.fit_outcomes(observed) for schedule in schedules), key=lambda scored: scored.score)


def _iter_binary_schedules(option_count: int) -> Iterator[PayoffSchedule]:
    yield from _iter_probability_schedules(option_count)
    yield from _iter_best_option_schedules(option_count)


def _iter_probability_schedules(option_count: int) -> Iterator[PayoffSchedule]:
    # Two options have few enough combinations of probabilities to estimate their joint distribution.
    joint_option_count = 2 if option_count == 2 else 1
    fixed_grid = np.reshape(
        np.meshgrid(*[FIXED_PROBABILITIES] * joint_option_count), (joint_option_count, -1)
    )
    yield PayoffSchedule("fixed probabilities", _build_binary_emissions(fixed_grid))
    for low, high in ((0, 1), (0.1, 0.9), (0.25, 0.75)):
        spacing = (high - low) / GRID_SIZE
        probabilities = low + spacing * (np.arange(GRID_SIZE) + 0.5)
        for drift_sd in PROBABILITY_DRIFT_SDS:
            description = f"probabilities drifting with SD {drift_sd} between {low} and {high}"
            transitions = _build_random_walk_matrix(GRID_SIZE, drift_sd / spacing)
            emissions = _build_binary_emissions(probabilities[None])
            yield PayoffSchedule(f"independent {description}", emissions, transitions, is_drifting=True)
            if option_count == 2:
                emissions = _build_binary_emissions(np.array([probabilities, 1 - probabilities]))
                yield PayoffSchedule(f"complementary {description}", emissions, transitions, is_drifting=True)


def _iter_best_option_schedules(option_count: int) -> Iterator[PayoffSchedule]:
    """Yield schedules whose state is the best option. A single option either is the best or is not."""
    state_count = max(option_count, 2)
    for high in (1, 0.9, 0.8, 0.7):
        description = f"one best option that pays with probability {high}, the others with {1 - high:.1g}"
        probabilities = np.where(np.eye(option_count, state_count), high, 1 - high)
        emissions = _build_binary_emissions(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
        yield PayoffSchedule(description, emissions)
        for hazard in (0.02, 0.06):
            transitions = np.where(np.eye(state_count), 1 - hazard, hazard / (state_count - 1))
            yield PayoffSchedule(f"{description}, changing on {hazard:.0%} of trials", emissions, transitions)


def _iter_shared_binary_schedules() -> Iterator[PayoffSchedule]:
    emissions = _build_binary_emissions((np.arange(SHARED_GRID_SIZE)[None] + 0.5) / SHARED_GRID_SIZE)
    for drift_sd in PROBABILITY_DRIFT_SDS:
        transitions = _build_random_walk_matrix(SHARED_GRID_SIZE, drift_sd * SHARED_GRID_SIZE)
        yield PayoffSchedule(f"probabilities drifting with SD {drift_sd}", emissions, transitions)
    for hazard in (0.05, 1):
        transitions = (1 - hazard) * np.eye(SHARED_GRID_SIZE) + hazard / SHARED_GRID_SIZE
        yield PayoffSchedule(f"probabilities that jump on {hazard:.0%} of trials", emissions, transitions)


def _iter_amount_schedules(outcome_count: int) -> Iterator[PayoffSchedule]:
    """Yield schedules whose state is an amount.

    The SDs of noise and drift are fractions of the range of ranks, which suits any spacing of the amounts.
    """
    for noise_sd in (0, 0.05, 0.1, 0.2, 0.4):
        weights = _build_random_walk_matrix(outcome_count, noise_sd * outcome_count) + MIN_PROBABILITY
        emissions = (weights / weights.sum(axis=0))[None]
        description = "amounts with noise" if noise_sd else "amounts without noise"
        yield PayoffSchedule(f"fixed {description}", emissions)
        for drift_sd in (0.025, 0.035, 0.05, 0.1, 0.2):
            transitions = _build_random_walk_matrix(outcome_count, drift_sd * outcome_count)
            yield PayoffSchedule(f"drifting {description}", emissions, transitions, is_drifting=True)


def _iter_adjacent_amount_schedules(option_count: int) -> Iterator[PayoffSchedule]:
    """Yield fixed schedules of three amounts, in which a stimulus pays the upper two or the lower two."""
    for schedule in _iter_binary_schedules(option_count):
        if schedule.is_fixed:
            emissions = [
                np.insert(schedule.emissions * (1 - MIN_PROBABILITY), excluded_index, MIN_PROBABILITY, axis=1)
                for excluded_index in (0, 2)
            ]
            description = f"{schedule.description}, of two neighbouring amounts"
            yield PayoffSchedule(description, np.concatenate(emissions, axis=2))


def _build_empirical_schedule(observed: ObservedOutcomes, outcome_count: int) -> PayoffSchedule:
    """Return a one-state schedule with each option's observed outcome frequencies, as for decks of cards."""
    option_outcomes = observed.indices.reshape(-1, observed.indices.shape[2]).T
    counts = np.array(
        [np.bincount(indices + 1, minlength=outcome_count + 1)[1:] for indices in option_outcomes]
    )
    weights = counts + MIN_PROBABILITY
    return PayoffSchedule(
        "the same chances of each amount for everyone",
        (weights / weights.sum(axis=1, keepdims=True))[..., None],
        estimated_count=int(np.count_nonzero(counts)),
    )


def _build_binary_emissions(probabilities: np.ndarray) -> np.ndarray:
    """Return emissions [options, 2, states] from the `probabilities` [options, states] of outcome 1."""
    return np.stack([1 - probabilities, probabilities], axis=1)


def _build_random_walk_matrix(state_count: int, sd: float) -> np.ndarray:
    """Return the transition matrix of a reflecting random walk. `sd` is in units of the state spacing."""
    # The eigenvectors of diffusion between reflecting boundaries are cosines.
    frequencies = np.pi * np.arange(state_count) / state_count
    eigenvectors = np.cos(np.outer(np.arange(state_count) + 0.5, frequencies))
    eigenvectors /= np.linalg.norm(eigenvectors, axis=0)
    eigenvalues = np.exp(sd**2 * (np.cos(frequencies) - 1))
    matrix: np.ndarray = ((eigenvectors * eigenvalues) @ eigenvectors.T).round(14).clip(0)
    return matrix
