"""The compiled loops of the reference learner. Both are short, because they compile on first use."""

import numpy as np
from numba import njit, types

# The learning rates of the fast and the slow trace. Their weighted sum approximates any rate between them.
FAST_RATE = 0.6
SLOW_RATE = 0.12

_FLOATS = types.Array(types.float64, 1, "C", readonly=True)
_INDICES = types.Array(types.int64, 1, "C", readonly=True)
_FLOAT_ARRAY = types.float64[:, :, ::1]


@njit(  # type: ignore[untyped-decorator]
    (_FLOATS, _INDICES, _FLOATS, _FLOATS, _INDICES, _INDICES, _FLOAT_ARRAY, types.int64[::1], _FLOAT_ARRAY),
    cache=True,
    nogil=True,
)
def fill_features(
    responses: np.ndarray,
    credited_options: np.ndarray,
    outcomes: np.ndarray,
    forgone_outcomes: np.ndarray,
    contexts: np.ndarray,
    segments: np.ndarray,
    state: np.ndarray,
    state_segments: np.ndarray,
    features: np.ndarray,
) -> None:
    """Fill `features` [rows, contrasts, 5] with two value traces, two response traces and the response.

    `state` [contexts, options, 4] is working storage, and is cleared when a context enters a new segment.
    With one option the response is a number, which follows its row's outcome. Otherwise it is an option's
    index, and each feature is relative to its mean over the options. A row whose response is NaN gets zeros.
    """
    option_count = state.shape[1]
    for row in range(len(responses)):
        context, response = contexts[row], responses[row]
        outcome, forgone_outcome = outcomes[row], forgone_outcomes[row]
        if state_segments[context] != segments[row]:
            state_segments[context] = segments[row]
            for option in range(option_count):
                for trace in range(4):
                    state[context, option, trace] = 0.0
        if option_count == 1 and outcome == outcome:
            state[context, 0, 0] += FAST_RATE * (outcome - state[context, 0, 0])
            state[context, 0, 1] += SLOW_RATE * (outcome - state[context, 0, 1])
        if response == response:
            for trace in range(4):
                mean = 0.0
                if option_count > 1:
                    for option in range(option_count):
                        mean += state[context, option, trace]
                    mean *= 1 / option_count
                for option in range(features.shape[1]):
                    features[row, option, trace] = state[context, option, trace] - mean
            for option in range(option_count):
                target = response if option_count == 1 else (response == option) - 1 / option_count
                if option < features.shape[1]:
                    features[row, option, 4] = target
                state[context, option, 2] += FAST_RATE * (target - state[context, option, 2])
                state[context, option, 3] += SLOW_RATE * (target - state[context, option, 3])
        option = credited_options[row]
        if option >= 0 and outcome == outcome:
            state[context, option, 0] += FAST_RATE * (outcome - state[context, option, 0])
            state[context, option, 1] += SLOW_RATE * (outcome - state[context, option, 1])
        if option >= 0 and forgone_outcome == forgone_outcome:
            state[context, 1 - option, 0] += FAST_RATE * (forgone_outcome - state[context, 1 - option, 0])
            state[context, 1 - option, 1] += SLOW_RATE * (forgone_outcome - state[context, 1 - option, 1])
