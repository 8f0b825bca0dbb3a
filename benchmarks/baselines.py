"""The conventional way to fit a model: a numba likelihood, minimised by SciPy's L-BFGS-B.

The likelihoods of `two_step` and `rl_habit` are written by hand. The others come from `generated_likelihood`.
Each takes `theta` [parameters] and one participant's `trials` [trials, columns], and returns the negative
log-likelihood.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult, minimize

from benchmarks.generated_likelihood import generate_nll_function
from learnfit.inference.starts import generate_starts
from learnfit.modelling.bind import BoundModel

START_COUNT = 16
# learnfit generates this many times `starts` starting points, and uses the extra ones only if needed.
MAX_START_MULTIPLE = 5

type Objective = Callable[[np.ndarray], float]


def compute_two_step_nll(theta, trials):
    alpha, beta_mb, beta_mf, beta2, lam, stick = theta
    q1 = np.zeros(2)
    q2 = np.zeros((2, 2))
    previous_choice = -1
    nll = 0.0
    for t in range(len(trials)):
        choice1, state, choice2 = int(trials[t, 0]) - 1, int(trials[t, 1]) - 1, int(trials[t, 2]) - 1
        reward = trials[t, 3]
        other = 1 - choice1
        # 0.4 is the probability of a common transition minus that of a rare one.
        model_based = 0.4 * (max(q2[choice1, 0], q2[choice1, 1]) - max(q2[other, 0], q2[other, 1]))
        repetition = 0
        if previous_choice >= 0:
            repetition = 1 if previous_choice == choice1 else -1
        logit1 = beta_mb * model_based + beta_mf * (q1[choice1] - q1[other]) + stick * repetition
        logit2 = beta2 * (q2[state, choice2] - q2[state, 1 - choice2])
        nll += math.log1p(math.exp(-logit1)) + math.log1p(math.exp(-logit2))
        update1 = alpha * (q2[state, choice2] - q1[choice1])
        update2 = alpha * (reward - q2[state, choice2])
        q1[choice1] += update1 + lam * update2
        q2[state, choice2] += update2
        previous_choice = choice1
    return nll


def compute_rl_habit_nll(theta, trials):
    alpha, zeta, epsilon, phi, eta, tau, kappa = theta
    q = np.empty((6, 3))
    habit = np.empty((6, 3))
    weights = np.empty(3)
    block = -1.0
    previous_choice = -1
    nll = 0.0
    for t in range(len(trials)):
        stimulus, choice, reward = int(trials[t, 1]) - 1, int(trials[t, 2]) - 1, trials[t, 3]
        if trials[t, 0] != block:
            block = trials[t, 0]
            previous_choice = -1
            q[:] = 1 / 3
            habit[:] = 0.0
        for key in range(3):
            value = q[stimulus, key] + eta * (key == previous_choice)
            weights[key] = math.exp(25 * ((1 - kappa) * value + kappa * habit[stimulus, key]))
        total_weight = weights[0] + weights[1] + weights[2]
        nll -= math.log((1 - epsilon) * weights[choice] / total_weight + epsilon / 3)
        q[stimulus, choice] += (1 if reward > 0 else zeta) * alpha * (reward - q[stimulus, choice])
        for row in range(6):
            for key in range(3):
                q[row, key] += phi * (1 / 3 - q[row, key])
        habit[stimulus, choice] += tau * (1 - habit[stimulus, choice])
        previous_choice = choice
    return nll


# For each model, its function and the columns of `trials`.
HANDWRITTEN_LIKELIHOODS = {
    "two_step": (compute_two_step_nll, ["choice1", "state2", "choice2", "reward"]),
    "rl_habit": (compute_rl_habit_nll, ["block", "stimulus", "choice", "reward"]),
}
_compile_function = cache(njit(error_model="numpy"))


def build_handwritten_inputs(bound_model: BoundModel) -> list[np.ndarray]:
    """Return each participant's `trials` argument for the handwritten likelihood of `bound_model`."""
    _, columns = HANDWRITTEN_LIKELIHOODS[bound_model.name]
    matrix = bound_model.trials.frame[columns].to_numpy(dtype=float)
    return np.split(np.ascontiguousarray(matrix), bound_model.trials.offsets[1:-1])


def build_objectives(bound_model: BoundModel, use_numba: bool = True) -> list[Objective]:
    """Return, for each participant, a function from the parameter values to the negative log-likelihood."""
    if bound_model.name in HANDWRITTEN_LIKELIHOODS:
        compute_nll, _ = HANDWRITTEN_LIKELIHOODS[bound_model.name]
        participant_trials = build_handwritten_inputs(bound_model)
    else:
        kernel = bound_model.compiled_model.value_kernel
        compute_nll = generate_nll_function(bound_model.compiled_model.program, tuple(kernel.columns))
        rows = bound_model.build_kernel_rows(kernel)
        participant_trials = np.split(rows.matrix, rows.offsets[1:-1])
    if use_numba:
        compute_nll = _compile_function(compute_nll)
        # The first call compiles, which must not be timed.
        compute_nll(bound_model.parameter_bounds.mean(axis=1), participant_trials[0])
    return [lambda theta, trials=trials: compute_nll(theta, trials) for trials in participant_trials]


def generate_default_starts(bound_model: BoundModel) -> np.ndarray:
    """Return the starting points [START_COUNT, parameters] that learnfit uses with the default seed."""
    return generate_starts(tuple(bound_model.parameters), START_COUNT * MAX_START_MULTIPLE, 0)[:START_COUNT]


def fit_with_scipy(objective: Objective, starts: Iterable[ArrayLike], bounds: ArrayLike) -> OptimizeResult:
    """Run L-BFGS-B with SciPy's defaults from each of `starts`, and return the best result."""
    with np.errstate(all="ignore"):
        results = [minimize(objective, start, method="L-BFGS-B", bounds=bounds) for start in starts]
    return min(results, key=lambda result: result.fun if np.isfinite(result.fun) else np.inf)
