"""Each participant's score under each model by each criterion, and the ranking of the models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnfit.comparison.decision import Decision, decide_comparison
from learnfit.comparison.selection import RandomEffectsResult, run_model_selection
from learnfit.inference.estimates import Estimates
from learnfit.inference.methods.base import RankingRule
from learnfit_schemas.summaries.ranking import Criterion

# The criteria that are attributes of `Estimates`.
FIT_CRITERIA = ("nll", "aic", "bic", "log_evidence")
# Multiplying a criterion by its factor puts it on the scale of a log evidence, where higher is better.
LOG_EVIDENCE_FACTORS = {"nll": -1.0, "aic": -0.5, "bic": -0.5, "log_evidence": 1.0, "held_out_nll": -1.0}


@dataclass(frozen=True, eq=False)
class ModelScores:
    """The scores on which `models` are compared."""

    models: list[str]
    # Whether every model fitted each participant, on the same number of observations. Only they are compared.
    comparable: np.ndarray
    # For each criterion that was computed, the scores [comparable participants, models].
    criteria: Mapping[str, np.ndarray]
    ranking_rule: RankingRule = RankingRule.RANDOM_EFFECTS

    @property
    def ranked_by(self) -> Criterion:
        return "log_evidence" if "log_evidence" in self.criteria else "bic"

    def get_log_evidence(self, criterion: str | None = None) -> np.ndarray:
        """Return the scores by `criterion`, by default `ranked_by`, on the scale of a log evidence."""
        criterion = criterion or self.ranked_by
        return np.asarray(self.criteria[criterion] * LOG_EVIDENCE_FACTORS[criterion])

    @cached_property
    def selection(self) -> RandomEffectsResult:
        return run_model_selection(self.get_log_evidence())

    @cached_property
    def decision(self) -> Decision:
        return decide_comparison(self.get_log_evidence(), self.ranking_rule)

    @property
    def winner(self) -> str | None:
        """The name of the leading model, or None if no participant is comparable."""
        return self.models[self.decision.winner_index] if self.comparable.any() else None


def find_comparable_participants(fits: Sequence[Estimates]) -> np.ndarray:
    """Return a mask of the participants whom all `fits` fitted, on the same number of observations."""
    observation_counts = np.array([fit.n_observations for fit in fits])
    has_equal_counts = (observation_counts == observation_counts[0]).all(axis=0)
    return np.asarray(np.isfinite([fit.nll for fit in fits]).all(axis=0) & has_equal_counts)


def collect_scores(
    model_names: Sequence[str],
    fits: Sequence[Estimates],
    ranking_rule: RankingRule = RankingRule.RANDOM_EFFECTS,
    held_out_nll: np.ndarray | None = None,
) -> ModelScores:
    """Gather the criteria of `fits`, one for each model, and any `held_out_nll` [participants, models]."""
    criteria = {name: np.column_stack([getattr(fit, name) for fit in fits]) for name in FIT_CRITERIA}
    comparable = find_comparable_participants(fits)
    if np.isnan(criteria["log_evidence"]).all():
        del criteria["log_evidence"]
    if held_out_nll is not None:
        criteria["held_out_nll"] = held_out_nll
    return ModelScores(
        list(model_names),
        comparable,
        {name: scores[comparable] for name, scores in criteria.items()},
        ranking_rule,
    )
