"""The softmax regression that confirms what the linear one suggests. It is more sensitive, but slower."""

from itertools import pairwise

import numpy as np

# The weight of the pooled regression in each participant's, as a number of trials.
_PRIOR_TRIAL_COUNT = 20
_POOLED_ITERATIONS = 4
_PARTICIPANT_ITERATIONS = 4
# The probability of a random response. It bounds the cost of one surprising trial.
_LAPSE_RATE = 0.0005
_MAX_STEP_HALVINGS = 8


def compute_softmax_log_likelihoods(features: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return each participant's penalised log-likelihood, for `ResponseSeries.compute_features` of choices.

    A fixed number of Newton steps from zero keeps the weights finite if the choices are deterministic.
    """
    if features.shape[1] == 1:
        features = np.concatenate([features, -features], axis=1)
    # [predictors, options, rows], so that sums over options and predictors run along contiguous rows.
    predictors = np.ascontiguousarray(features[..., :-1].T)
    is_chosen = np.ascontiguousarray(features[..., -1].T > 0)
    predictor_count, option_count, _ = predictors.shape
    chosen_predictors = (predictors * is_chosen).sum(axis=1)
    is_scored = is_chosen.any(axis=0)
    row_counts = np.diff(offsets)

    def compute_probabilities(weights: np.ndarray) -> np.ndarray:
        logits = np.einsum("for,fr->or", predictors, np.repeat(weights.T, row_counts, axis=1))
        exponentials = np.exp(logits - logits.max(axis=0))
        return np.asarray(exponentials / exponentials.sum(axis=0))

    def compute_derivatives(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = np.einsum("for,or->fr", predictors, probabilities)
        deviations = ((predictors - means[:, None]) * np.sqrt(probabilities)).T.reshape(-1, predictor_count)
        blocks = [deviations[start:stop] for start, stop in pairwise((offsets * option_count).tolist())]
        gradients = np.add.reduceat(chosen_predictors - means, offsets[:-1], axis=1).T
        return gradients, np.array([block.T.dot(block) for block in blocks])

    ridge = 1e-3 * np.eye(predictor_count)
    pooled_weights = np.zeros((len(row_counts), predictor_count))
    for _ in range(_POOLED_ITERATIONS):
        gradients, hessians = compute_derivatives(compute_probabilities(pooled_weights))
        pooled_weights += np.linalg.solve(hessians.sum(axis=0) + ridge, gradients.sum(axis=0))
    precision = _PRIOR_TRIAL_COUNT * hessians.sum(axis=0) / max(is_scored.sum(), 1) + ridge

    def evaluate_shifts(shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = compute_probabilities(pooled_weights + shifts)
        likelihoods = (1 - _LAPSE_RATE) * (probabilities * is_chosen).sum(axis=0) + _LAPSE_RATE / option_count
        totals = np.add.reduceat(np.log(likelihoods) * is_scored, offsets[:-1])
        return totals - 0.5 * (shifts @ precision * shifts).sum(axis=1), probabilities

    shifts = np.zeros_like(pooled_weights)
    log_likelihoods, probabilities = evaluate_shifts(shifts)
    for _ in range(_PARTICIPANT_ITERATIONS):
        gradients, hessians = compute_derivatives(probabilities)
        steps = np.linalg.solve(hessians + precision, (gradients - shifts @ precision)[..., None])[..., 0]
        # A full step diverges for a participant who is much more random than the pooled weights predict.
        for _ in range(_MAX_STEP_HALVINGS):
            new_log_likelihoods, probabilities = evaluate_shifts(shifts + steps)
            is_worse = new_log_likelihoods < log_likelihoods - 0.1
            if not is_worse.any():
                break
            steps[is_worse] /= 2
        shifts += steps
        log_likelihoods = new_log_likelihoods
    return log_likelihoods
