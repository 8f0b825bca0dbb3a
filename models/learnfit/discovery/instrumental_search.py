"""The refinement of SSR's path by the score of the instrumental regression."""

from collections.abc import Callable
from functools import cache

import numpy as np

from learnfit.discovery.instrumental_regression import GroupEstimate


def search_term_sets(
    estimate_terms: Callable[[np.ndarray], GroupEstimate], proposals: np.ndarray, term_penalty: float
) -> list[GroupEstimate]:
    """Return the best equation found of each size, from no terms upward.

    `proposals` [equations, terms] are SSR's masks, sparsest first. SSR never restores a term that it dropped,
    so each size starts from its proposal or the previous size's best plus one term, and then swaps terms.
    The search includes one size above the best equation's, and ends when the penalty alone exceeds its score.
    """
    all_indices = range(proposals.shape[1])

    @cache
    def estimate_set(indices: frozenset[int]) -> GroupEstimate:
        return estimate_terms(np.isin(all_indices, list(indices)))

    def find_best_set(candidates: list[frozenset[int]]) -> frozenset[int]:
        # Of terms that are equal on these ratings, such as Q and Q³ at 0 and 1, the earlier one is selected.
        return min(candidates, key=lambda indices: (round(estimate_set(indices).score, 3), sorted(indices)))

    def list_extensions(indices: frozenset[int]) -> list[frozenset[int]]:
        return [indices | {index} for index in all_indices if index not in indices]

    best_set: frozenset[int] = frozenset()
    estimates = [estimate_set(best_set)]
    for size, proposal in enumerate(proposals, 1):
        best_score = min(estimate.score for estimate in estimates)
        if estimates[-1].score > best_score and size * term_penalty >= best_score:
            break
        candidates = [frozenset(np.flatnonzero(proposal).tolist()), *list_extensions(best_set)]
        while (next_set := find_best_set(candidates)) != best_set:
            best_set = next_set
            swaps = [swap for index in sorted(best_set) for swap in list_extensions(best_set - {index})]
            candidates = [best_set, *swaps]
        estimates.append(estimate_set(best_set))
    return estimates
