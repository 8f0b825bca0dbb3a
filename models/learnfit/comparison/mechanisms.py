"""Each mechanism's probability, from a comparison of the models that have it with those that lack it."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from learnfit import catalogue
from learnfit.comparison.criteria import ModelScores
from learnfit.comparison.decision import DECISIVE_PROBABILITY
from learnfit.comparison.families import decide_between_families
from learnfit.comparison.selection import compute_family_evidence, run_model_selection
from learnfit.inference.methods.base import RankingRule
from learnfit.modelling.resolve import Model


@dataclass(frozen=True)
class MechanismComparison:
    """A row of the table `mechanisms`."""

    mechanism: str
    # That the data need it: in some people under random effects, and otherwise in all.
    probability: float
    outcome: str
    # That the family with it is the best. Under random effects, that most people need it.
    p_best: float
    # The estimated share of people who need it. NaN unless the ranking rule is random effects.
    frequency: float
    models_with: int
    models_without: int
    # Whether the two families differ in nothing else. Otherwise it may be credited with another's effect.
    matched: bool


def compare_mechanisms(scores: ModelScores, models: Sequence[Model]) -> list[MechanismComparison]:
    """Compare on each mechanism that only some of `models` have, provided that any was added to a model."""
    if not scores.comparable.any() or not any(model.added_mechanisms for model in models):
        return []
    # Mechanisms that occur only together cannot be told apart, and share a row.
    names_by_models: dict[tuple[int, ...], list[str]] = {}
    for name in dict.fromkeys(name for model in models for name in model.mechanisms):
        indices = tuple(index for index, model in enumerate(models) if name in model.mechanisms)
        names_by_models.setdefault(indices, []).append(name)
    return [
        _compare_mechanism(scores, models, names, list(indices))
        for indices, names in names_by_models.items()
        if len(indices) < len(models)
    ]


def build_mechanisms_table(comparisons: Sequence[MechanismComparison]) -> pd.DataFrame:
    return pd.DataFrame(map(asdict, comparisons))


def _compare_mechanism(
    scores: ModelScores, models: Sequence[Model], names: list[str], with_indices: list[int]
) -> MechanismComparison:
    without_indices = [index for index in range(len(models)) if index not in with_indices]
    families = (with_indices, without_indices)
    p_best = float(decide_between_families(scores, families).probabilities[0])
    probability, frequency = p_best, np.nan
    if scores.ranking_rule is RankingRule.RANDOM_EFFECTS:
        # If most people need it then some do, so `p_best` is a lower bound. That matters on uninformative
        # data, where the variational free energy undervalues the larger set of models.
        probability = max(_compute_presence_probability(scores, without_indices), p_best)
        family_evidence = compute_family_evidence(scores.get_log_evidence(), families)
        frequency = float(run_model_selection(family_evidence).frequency[0])
    with_keys, without_keys = (
        Counter(_build_match_key(models[index], names) for index in indices) for indices in families
    )
    return MechanismComparison(
        mechanism="+".join(names),
        probability=probability,
        outcome=_classify_probability(probability),
        p_best=p_best,
        frequency=frequency,
        models_with=len(with_indices),
        models_without=len(without_indices),
        matched=with_keys == without_keys,
    )


def _compute_presence_probability(scores: ModelScores, without_indices: list[int]) -> float:
    """Return the probability that people follow any of the models, against only those at `without_indices`.

    A mechanism of varying strength is detectable in only some people, so it need not win a majority. Both
    hypotheses estimate the models' frequencies, so a mechanism gets no credit for imitating another.
    """
    restricted_selection = run_model_selection(scores.get_log_evidence()[:, without_indices])
    return float(expit(scores.selection.free_energy - restricted_selection.free_energy))


def _classify_probability(probability: float) -> str:
    if max(probability, 1 - probability) < DECISIVE_PROBABILITY:
        return "undecided"
    return "supported" if probability > 0.5 else "unsupported"


def _build_match_key(model: Model, mechanism_names: list[str]) -> Hashable:
    """Return a value that is equal for models which differ only in `mechanism_names`."""
    rule_names = tuple(binding.rule.name for binding in model.rules.values())
    excluded_names = {item for name in mechanism_names for item in catalogue.load_mechanism(name).parameters}
    parameters = frozenset(item for name, item in model.parameters.items() if name not in excluded_names)
    return model.definition.name, rule_names, parameters
