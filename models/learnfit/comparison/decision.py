"""The decision rule of every comparison: of models, families and mechanisms, in fits and recovery studies."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from learnfit.comparison.selection import run_model_selection
from learnfit.inference.methods.base import RankingRule

# A comparison is decisive if the winner's probability of being the best is at least this.
DECISIVE_PROBABILITY = 0.9
# The standard error of a summed difference is underestimated for models with similar predictions.
MIN_DIFFERENCE_ERROR = 2.0


@dataclass(frozen=True, eq=False)
class Decision:
    """The outcome of a comparison between candidates."""

    # Each candidate's probability of being the best. They sum to 1, or are NaN without participants.
    probabilities: np.ndarray
    # The indices of the candidates, best first.
    ranking: np.ndarray

    @property
    def winner_index(self) -> int:
        return int(self.ranking[0])

    @property
    def winner_probability(self) -> float:
        return float(self.probabilities[self.winner_index])

    @property
    def is_decisive(self) -> bool:
        return self.winner_probability >= DECISIVE_PROBABILITY


def decide_comparison(log_evidence: np.ndarray, ranking_rule: RankingRule) -> Decision:
    """Rank the candidates by their `log_evidence` [participants, candidates] under `ranking_rule`."""
    participant_count, candidate_count = log_evidence.shape
    if not participant_count:
        return Decision(np.full(candidate_count, np.nan), np.arange(candidate_count))
    if ranking_rule is RankingRule.RANDOM_EFFECTS:
        selection = run_model_selection(log_evidence)
        return Decision(selection.pxp, np.argsort(-selection.alpha, kind="stable"))
    ranking = np.argsort(-log_evidence.sum(axis=0), kind="stable")
    odds = _compute_odds_against_leader(log_evidence[:, ranking[:1]] - log_evidence)
    return Decision(odds / odds.sum(), ranking)


def format_probability(probability: float) -> str:
    """Format `probability` with two decimals, without rounding it up to `DECISIVE_PROBABILITY`."""
    if probability < DECISIVE_PROBABILITY:
        probability = min(probability, DECISIVE_PROBABILITY - 0.01)
    return f"{probability:.2f}"


def compute_difference_errors(differences: np.ndarray) -> np.ndarray:
    """Return the standard error of the sum of `differences` over its first axis, the participants."""
    count = len(differences)
    variance = np.var(differences, axis=0, ddof=1 if count > 1 else 0)
    return np.asarray(np.maximum(np.sqrt(count * variance), MIN_DIFFERENCE_ERROR))


def _compute_odds_against_leader(deficits: np.ndarray) -> np.ndarray:
    """Return the odds that each candidate's expected log evidence exceeds the leader's, by a paired t test.

    `deficits` [participants, candidates] is the leader's log evidence minus each candidate's. In a sample of
    n, no distribution-free test gives a probability below 2^-n. That floor keeps a few participants with
    similar deficits, and hence a small standard error, from deciding.
    """
    count = len(deficits)
    t_values = deficits.sum(axis=0) / compute_difference_errors(deficits)
    probabilities = np.maximum(stdtr(max(count - 1, 1), -t_values), 0.5**count)
    return np.asarray(probabilities / (1 - probabilities))
