"""Comparisons between sets of models."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from learnfit.comparison.criteria import ModelScores
from learnfit.comparison.decision import Decision, decide_comparison
from learnfit.comparison.selection import compute_family_evidence, run_model_selection
from learnfit.comparison.tables import build_selection_columns
from learnfit.inference.methods.base import RankingRule
from learnfit_schemas.errors import InputError, format_unknown_name_message


def resolve_family_members(
    families: Mapping[str, Sequence[str]], model_names: Sequence[str]
) -> list[list[int]]:
    """Return each family's indices in `model_names`. Any `families` must partition the models."""
    if not families:
        return []
    member_names = [name for members in families.values() for name in members]
    if unknown_names := [name for name in member_names if name not in model_names]:
        raise InputError(format_unknown_name_message("model", unknown_names[0], model_names))
    for name in model_names:
        family_count = member_names.count(name)
        if family_count != 1:
            raise InputError(f"{name} is in {family_count} families, and must be in exactly one.")
    return [[model_names.index(name) for name in members] for members in families.values()]


def build_families_table(scores: ModelScores, families: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Return the comparison between `families`, which map a name to the names of models."""
    member_indices = resolve_family_members(families, scores.models)
    log_evidence = compute_family_evidence(scores.get_log_evidence(), member_indices)
    return pd.DataFrame(
        {"family": list(families)}
        | build_selection_columns(log_evidence, run_model_selection(log_evidence))
        | {"p_best": decide_between_families(scores, member_indices).probabilities}
    )


def decide_between_families(scores: ModelScores, families: Sequence[Sequence[int]]) -> Decision:
    """Compare `families`, which are lists of model indices, under the ranking rule of `scores`.

    Under random effects each participant may follow any member. Otherwise all follow the same one.
    """
    log_evidence = scores.get_log_evidence()
    if scores.ranking_rule is RankingRule.RANDOM_EFFECTS or not len(log_evidence):
        family_evidence = compute_family_evidence(log_evidence, families)
    else:
        family_evidence = np.column_stack(
            [_compute_shared_member_evidence(log_evidence[:, members]) for members in families]
        )
    return decide_comparison(family_evidence, scores.ranking_rule)


def _compute_shared_member_evidence(log_evidence: np.ndarray) -> np.ndarray:
    """Return terms [participants] that sum to the log evidence that all follow one of a family's members.

    A term is the posterior mean of the participant's `log_evidence` [participants, members], minus an equal
    share of the divergence between the posterior and the uniform prior over the members.
    """
    totals = log_evidence.sum(axis=0)
    terms = log_evidence @ softmax(totals)
    divergence = terms.sum() - logsumexp(totals) + np.log(len(totals))
    return np.asarray(terms - divergence / len(terms))
