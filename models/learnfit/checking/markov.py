"""Forward filtering and backward sampling for the hidden Markov chains of a `PayoffSchedule`.

Both kernels take:

- `outcomes` [rows, chains, options]: outcome indices, or -1 where unobserved.
- `run_starts` [rows]: true where every chain restarts.
- `initial` [states]: the state probabilities at a restart.
- `transitions` [states, states]: a symmetric matrix, which is empty if the state is constant.
- `emissions` [options, outcomes, states]: the probability of each outcome.
"""

import numpy as np
from numba import njit, types

_CHAIN_TYPES = (
    types.int8[:, :, ::1],
    types.boolean[::1],
    types.float64[::1],
    types.float64[:, ::1],
    types.float64[:, :, ::1],
)
# Added to each state probability, so that underflow in a long run cannot exclude a state permanently.
_MIN_STATE_PROBABILITY = 1e-100
# A running product of likelihoods is moved into the log-likelihood when it falls below this.
_MIN_LIKELIHOOD_PRODUCT = 1e-200


@njit(_CHAIN_TYPES, cache=True, nogil=True, fastmath=True, error_model="numpy")  # type: ignore[untyped-decorator]
def filter_states(
    outcomes: np.ndarray,
    run_starts: np.ndarray,
    initial: np.ndarray,
    transitions: np.ndarray,
    emissions: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Return the log-likelihood, and the state probabilities after each row as [rows, chains, states]."""
    row_count, chain_count, option_count = outcomes.shape
    state_count = len(initial)
    beliefs = np.empty((row_count, chain_count, state_count))
    log_likelihood = 0.0
    product = 1.0
    for row in range(row_count):
        for chain in range(chain_count):
            if run_starts[row]:
                for state in range(state_count):
                    beliefs[row, chain, state] = initial[state]
            elif not len(transitions):
                for state in range(state_count):
                    beliefs[row, chain, state] = beliefs[row - 1, chain, state]
            else:
                for state in range(state_count):
                    belief = 0.0
                    for previous_state in range(state_count):
                        belief += transitions[state, previous_state] * beliefs[row - 1, chain, previous_state]
                    beliefs[row, chain, state] = belief
            for option in range(option_count):
                outcome = outcomes[row, chain, option]
                if outcome < 0:
                    continue
                likelihood = 0.0
                for state in range(state_count):
                    likelihood += beliefs[row, chain, state] * emissions[option, outcome, state]
                for state in range(state_count):
                    belief = beliefs[row, chain, state] * emissions[option, outcome, state]
                    beliefs[row, chain, state] = belief / likelihood + _MIN_STATE_PROBABILITY
                product *= likelihood
                if product < _MIN_LIKELIHOOD_PRODUCT:
                    log_likelihood += np.log(product)
                    product = 1.0
    return log_likelihood + np.log(product), beliefs


@njit((types.float64[:], types.float64), cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _sample_index(weights: np.ndarray, uniform: float) -> int:
    """Return an index with probability proportional to `weights`, by inversion of `uniform`."""
    remaining_weight = uniform * weights.sum()
    for index in range(len(weights) - 1):
        remaining_weight -= weights[index]
        if remaining_weight < 0:
            return index
    return len(weights) - 1


@njit((*_CHAIN_TYPES, types.float64[:, ::1]), cache=True, nogil=True)  # type: ignore[untyped-decorator]
def sample_states(
    outcomes: np.ndarray,
    run_starts: np.ndarray,
    initial: np.ndarray,
    transitions: np.ndarray,
    emissions: np.ndarray,
    uniforms: np.ndarray,
) -> np.ndarray:
    """Return states [rows, chains] from their joint posterior, given `uniforms` of the same shape."""
    row_count, chain_count = uniforms.shape
    _, beliefs = filter_states(outcomes, run_starts, initial, transitions, emissions)
    states = np.empty((row_count, chain_count), np.int64)
    for chain in range(chain_count):
        state = 0
        for row in range(row_count - 1, -1, -1):
            if row + 1 == row_count or run_starts[row + 1]:
                state = _sample_index(beliefs[row, chain], uniforms[row, chain])
            elif len(transitions):
                for previous_state in range(len(initial)):
                    beliefs[row, chain, previous_state] *= transitions[state, previous_state]
                state = _sample_index(beliefs[row, chain], uniforms[row, chain])
            states[row, chain] = state
    return states
