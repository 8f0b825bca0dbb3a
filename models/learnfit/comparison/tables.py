"""The tables that compare models, and groups of participants."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

from learnfit.comparison.criteria import FIT_CRITERIA, ModelScores
from learnfit.comparison.decision import compute_difference_errors, decide_comparison
from learnfit.comparison.selection import (
    TIE_TOLERANCE,
    RandomEffectsResult,
    count_best_models,
    run_model_selection,
)
from learnfit.core.statistics import estimate_mean, run_wilcoxon_test
from learnfit.inference.methods.base import RankingRule

# With more models than this, the table `differences` compares each with the best one only.
MAX_MODELS_FOR_ALL_PAIRS = 6
DIFFERENCES_COLUMNS = (
    "criterion",
    "model",
    "other",
    "mean",
    "lower",
    "upper",
    "wilcoxon_w",
    "p_value",
    "participants",
)


def build_selection_columns(
    log_evidence: np.ndarray, selection: RandomEffectsResult
) -> dict[str, np.ndarray]:
    """Return the columns that report `selection`. Its probabilities are NaN if there are no participants."""
    columns = {"frequency": selection.frequency, "xp": selection.xp, "pxp": selection.pxp}
    if not len(log_evidence):
        columns = {name: np.full_like(column, np.nan) for name, column in columns.items()}
    return {"n_best": count_best_models(log_evidence).sum(axis=0), **columns}


def build_comparison_table(scores: ModelScores, metrics: Sequence[Mapping[str, float]]) -> pd.DataFrame:
    """Return one row for each model, in the order of the spec. `metrics` has each model's further columns."""
    totals = dict.fromkeys((*FIT_CRITERIA, *scores.criteria), np.full(len(scores.models), np.nan))
    for criterion, values in scores.criteria.items():
        if not np.isnan(values).all():
            totals[criterion] = np.nansum(values, axis=0)
    metric_names = dict.fromkeys(name for model_metrics in metrics for name in model_metrics)
    return pd.DataFrame(
        {"model": scores.models}
        | totals
        | {name: [model_metrics.get(name, np.nan) for model_metrics in metrics] for name in metric_names}
        | build_selection_columns(scores.get_log_evidence(), scores.selection)
        | _build_decision_columns(scores)
        | {"participants": int(scores.comparable.sum())}
    )


def _build_decision_columns(scores: ModelScores) -> dict[str, np.ndarray]:
    decision, log_evidence = scores.decision, scores.get_log_evidence()
    columns = {"p_best": decision.probabilities, "rank": np.argsort(decision.ranking) + 1}
    if scores.ranking_rule is RankingRule.RANDOM_EFFECTS or not len(log_evidence):
        return columns
    errors = compute_difference_errors(log_evidence - log_evidence[:, [decision.winner_index]])
    errors[decision.winner_index] = 0
    return {"difference_se": errors} | columns


def build_differences_table(scores: ModelScores) -> pd.DataFrame:
    """Return paired differences, `model` minus `other`, with a t interval and Wilcoxon's signed-rank test."""
    ranking = scores.decision.ranking.tolist()
    if len(ranking) <= MAX_MODELS_FOR_ALL_PAIRS:
        pairs = list(combinations(ranking, 2))
    else:
        pairs = [(ranking[0], other_index) for other_index in ranking[1:]]
    rows = []
    for criterion, values in scores.criteria.items():
        for model_index, other_index in pairs:
            differences = values[:, model_index] - values[:, other_index]
            differences = differences[np.isfinite(differences)]
            if len(differences) < 2:
                continue
            differences = np.where(np.abs(differences) < TIE_TOLERANCE, 0, differences)
            labels = (criterion, scores.models[model_index], scores.models[other_index])
            test_result = run_wilcoxon_test(differences[differences != 0])
            rows.append((*labels, *estimate_mean(differences), *test_result, len(differences)))
    return pd.DataFrame(rows, columns=DIFFERENCES_COLUMNS)


def compare_groups(scores: ModelScores, group_labels: np.ndarray) -> tuple[pd.DataFrame, float]:
    """Return the selection within each group, and the probability that all have the same frequencies.

    `group_labels` has a label for every participant, comparable or not.
    """
    log_evidence = scores.get_log_evidence()
    group_labels = group_labels[scores.comparable]
    tables = []
    separate_free_energy = 0.0
    for label in np.unique(group_labels):
        group_log_evidence = log_evidence[group_labels == label]
        selection = run_model_selection(group_log_evidence)
        separate_free_energy += selection.free_energy
        columns = build_selection_columns(group_log_evidence, selection)
        columns["p_best"] = decide_comparison(group_log_evidence, scores.ranking_rule).probabilities
        tables.append(pd.DataFrame({"group": label, "model": scores.models} | columns))
    same_probability = float(expit(scores.selection.free_energy - separate_free_energy))
    return pd.concat(tables, ignore_index=True), same_probability
