"""One study's recovery statistics, computed from the outputs of its batches."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from learnfit.comparison.criteria import LOG_EVIDENCE_FACTORS
from learnfit.comparison.decision import decide_comparison
from learnfit.comparison.selection import count_best_models
from learnfit.core.plan import BatchOutput
from learnfit.core.statistics import (
    compute_correlation,
    compute_correlation_p_value,
    divide_or_nan,
    estimate_mean,
    estimate_pearson,
    estimate_proportion,
    estimate_spearman,
    select_finite_pairs,
)
from learnfit.jobs.recover.study_fitter import StudyFitter

type TableRows = Iterator[dict[str, Any]]

# A smaller difference between two models' criteria is rounding error.
MIN_DIFFERENCE = 1e-6


def summarise_study(fitter: StudyFitter, outputs: Iterable[BatchOutput]) -> BatchOutput:
    """Return the study's rows of each summary table. A table with no rows is omitted."""
    statistics = _StudyStatistics(fitter, outputs)
    tables = {
        "parameter_recovery": statistics.compute_parameter_recovery(),
        "estimate_correlations": statistics.compute_estimate_correlations(),
        "confusion": statistics.compute_confusion(),
        "group_confusion": statistics.compute_group_confusion(),
        "differences": statistics.compute_differences(),
        "difference_correlations": statistics.compute_difference_correlations(),
        "fit_quality": statistics.compute_fit_quality(),
    }
    return {name: pd.DataFrame(rows) for name, row_iterator in tables.items() if (rows := list(row_iterator))}


def _count_events(fitter: StudyFitter, output: BatchOutput) -> dict[tuple[str, int], int]:
    """Count one batch's intervals, failures and so on, keyed by (event, index of the parameter or model)."""
    flags = {}
    for index in range(len(fitter.free_parameters)):
        true_values = fitter.get_true_values(output["true"], index)
        if true_values is not None:
            lower, upper = output["lower"][:, index], output["upper"][:, index]
            flags["has_interval", index] = np.isfinite(true_values) & (lower <= upper)
            flags["covered", index] = (lower <= true_values) & (true_values <= upper)
            flags["at_bound", index] = np.isfinite(true_values) & output["at_bound"][:, index]
    for index, is_fitted in enumerate(np.isfinite(output["nll"]).T):
        flags["failed", index] = ~is_fitted
        flags["not_converged", index] = is_fitted & ~output["converged"][:, index]
    return {key: int(flag.sum()) for key, flag in flags.items()}


class _StudyStatistics:
    """Keeps only the columns that are needed whole, as for ranks. The others are reduced to counts."""

    def __init__(self, fitter: StudyFitter, outputs: Iterable[BatchOutput]) -> None:
        self.fitter, self.model_names = fitter, fitter.model_names
        self.columns: dict[str, np.ndarray] = {}
        self.event_counts: Counter[tuple[str, int]] = Counter()
        start = 0
        for output in outputs:
            stop = start + len(output["repeat"])
            for name in ("repeat", "comparable", "true", "estimate", *fitter.criteria):
                if name not in self.columns:
                    shape = (fitter.agent_count, *output[name].shape[1:])
                    self.columns[name] = np.empty_like(output[name], shape=shape)
                self.columns[name][start:stop] = output[name]
            self.event_counts.update(_count_events(fitter, output))
            start = stop

    def _get_comparable_rows(self, name: str) -> np.ndarray:
        """Return the column `name` for the agents that every model fitted on the same observations."""
        return np.asarray(self.columns[name][self.columns["comparable"]])

    def _get_log_evidence(self, criterion: str) -> np.ndarray:
        return np.asarray(self._get_comparable_rows(criterion) * LOG_EVIDENCE_FACTORS[criterion])

    def compute_parameter_recovery(self) -> TableRows:
        for index, (model_name, parameter) in enumerate(self.fitter.free_parameters):
            true_values = self.fitter.get_true_values(self.columns["true"], index)
            if true_values is None:
                continue
            true_values, estimates = select_finite_pairs(true_values, self.columns["estimate"][:, index])
            count, interval_count = len(true_values), self.event_counts["has_interval", index]
            yield {
                "model": model_name,
                "parameter": parameter.name,
                "n": count,
                **estimate_pearson(true_values, estimates).to_columns("pearson_r", "pearson_"),
                **estimate_spearman(true_values, estimates).to_columns("spearman_r", "spearman_"),
                "bias": divide_or_nan(np.sum(estimates - true_values), count),
                "rmse": divide_or_nan(np.sum((estimates - true_values) ** 2), count) ** 0.5,
                "coverage": divide_or_nan(self.event_counts["covered", index], interval_count),
                "with_interval": divide_or_nan(interval_count, count),
                "at_bound": divide_or_nan(self.event_counts["at_bound", index], count),
            }

    def compute_estimate_correlations(self) -> TableRows:
        """Correlate the estimates, true values and errors of each pair of one model's parameters."""
        parameters = self.fitter.free_parameters
        for model_name in self.model_names:
            indices = [
                index for index, parameter in enumerate(parameters) if parameter.model_name == model_name
            ]
            for pair in combinations(indices, 2):
                x, y = (self.columns["estimate"][:, index] for index in pair)
                true_x, true_y = (self.fitter.get_true_values(self.columns["true"], index) for index in pair)
                true_r = error_r = np.nan
                if true_x is not None and true_y is not None:
                    true_r = compute_correlation(true_x, true_y)
                    error_r = compute_correlation(x - true_x, y - true_y)
                yield {
                    "model": model_name,
                    "parameter": parameters[pair[0]].parameter.name,
                    "other": parameters[pair[1]].parameter.name,
                    **estimate_pearson(x, y).to_columns("pearson_r"),
                    "true_r": true_r,
                    "error_r": error_r,
                }

    def compute_confusion(self) -> TableRows:
        """Give the proportion of agents for which each model is the best."""
        for criterion in self.fitter.criteria:
            wins = count_best_models(self._get_log_evidence(criterion))
            for model_name, win_count in zip(self.model_names, wins.sum(axis=0), strict=True):
                proportion = estimate_proportion(win_count, len(wins)).to_columns("share")
                yield {"criterion": criterion, "selected": model_name, **proportion, "n": len(wins)}

    def compute_group_confusion(self) -> TableRows:
        """Give the proportion of repeats in which a fit job's comparison would put each model first.

        `decisive` is the proportion in which it would call that model the best.
        """
        if len(self.model_names) == 1:
            return
        group_starts = np.flatnonzero(np.diff(self._get_comparable_rows("repeat"))) + 1
        for criterion in self.fitter.criteria:
            groups = [
                group for group in np.split(self._get_log_evidence(criterion), group_starts) if len(group)
            ]
            decisions = [decide_comparison(group, self.fitter.method.ranking_rule) for group in groups]
            probabilities = np.reshape(
                [item.probabilities for item in decisions], (-1, len(self.model_names))
            )
            win_counts = count_best_models(probabilities).sum(axis=0)
            decisive_counts = Counter(item.winner_index for item in decisions if item.is_decisive)
            for index, model_name in enumerate(self.model_names):
                yield {
                    "criterion": criterion,
                    "selected": model_name,
                    **estimate_proportion(win_counts[index], len(groups)).to_columns("share"),
                    "decisive": divide_or_nan(decisive_counts[index], len(groups)),
                    "n": len(groups),
                }

    def _iterate_differences(self) -> Iterator[tuple[dict[str, str], np.ndarray]]:
        """Yield the key columns and each agent's criterion under the reference model minus another model.

        The reference is the generating model or, if that was not fitted, the first model.
        """
        generator_name = self.fitter.study.generator.name
        reference_name = generator_name if generator_name in self.model_names else self.model_names[0]
        for criterion in self.fitter.criteria:
            scores = dict(zip(self.model_names, self._get_comparable_rows(criterion).T, strict=True))
            for other_name in self.model_names:
                if other_name != reference_name:
                    differences = scores[reference_name] - scores[other_name]
                    keys = {"criterion": criterion, "model": reference_name, "other": other_name}
                    yield keys, np.where(np.abs(differences) < MIN_DIFFERENCE, 0, differences)

    def compute_differences(self) -> TableRows:
        for keys, differences in self._iterate_differences():
            yield {
                **keys,
                **estimate_mean(differences).to_columns("mean_difference"),
                "median_difference": np.median(differences) if len(differences) else np.nan,
                "n": len(differences),
            }

    def compute_difference_correlations(self) -> TableRows:
        """Correlate each generating parameter with each difference between models."""
        generating_values = self._get_comparable_rows("true")
        for keys, differences in self._iterate_differences():
            for name, values in zip(self.fitter.study.parameter_sources, generating_values.T, strict=True):
                correlation = estimate_pearson(values, differences)
                pair_count = len(select_finite_pairs(values, differences)[0])
                yield {
                    **keys,
                    "parameter": name,
                    **correlation.to_columns("pearson_r"),
                    "p_value": compute_correlation_p_value(correlation.estimate, pair_count),
                }

    def compute_fit_quality(self) -> TableRows:
        for index, model_name in enumerate(self.model_names):
            counts = {event: self.event_counts[event, index] for event in ("failed", "not_converged")}
            yield {"model": model_name, "n": self.fitter.agent_count, **counts}
