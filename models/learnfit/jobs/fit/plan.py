"""The plan of a fit job: estimate, cross-validate, compare, check, and record latents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from learnfit.behaviour.behaviour_data import find_condition_column
from learnfit.behaviour.summary import add_accuracy_notes, build_behaviour_tables
from learnfit.checking.predictive_check import PredictiveCheck, run_predictive_check
from learnfit.checking.structure.check import load_checked_trials
from learnfit.comparison.criteria import ModelScores, collect_scores, find_comparable_participants
from learnfit.comparison.evidence_basis import (
    apply_evidence_basis,
    choose_evidence_basis,
    estimate_basis_seconds,
    find_unstated_priors,
)
from learnfit.comparison.families import build_families_table, resolve_family_members
from learnfit.comparison.mechanisms import build_mechanisms_table, compare_mechanisms
from learnfit.comparison.robustness import (
    estimate_robustness_seconds,
    is_winner_confirmed,
    run_robustness_check,
)
from learnfit.comparison.tables import build_comparison_table, build_differences_table, compare_groups
from learnfit.comparison.warnings import collect_fit_warnings
from learnfit.core.plan import BatchOutput, Cost, Plan, Stage, Steps, merge_plans
from learnfit.core.progress import scale_progress, split_progress
from learnfit.core.result import Tables, TableSource
from learnfit.data.cells import format_value
from learnfit.data.sources import Sources
from learnfit.data.trials import Trials
from learnfit.inference.estimates import Estimates, ModelFit, evaluate_estimates
from learnfit.inference.methods import create_fit_method
from learnfit.inference.methods.base import FitMethod
from learnfit.jobs.fit.cross_validation import (
    Fold,
    build_folds,
    collect_fold_warnings,
    require_trainable,
    run_cross_validation,
    sum_held_out_nll,
)
from learnfit.jobs.fit.parameter_warnings import collect_parameter_warnings
from learnfit.jobs.fit.supplied_parameters import get_supplied_values, read_parameters
from learnfit.jobs.fit.tables import build_fits_table, build_parameters_table, compute_latents_table
from learnfit.jobs.model_description import describe_model
from learnfit.jobs.model_warnings import collect_model_warnings
from learnfit.jobs.outcome import JobOutcome
from learnfit.modelling.bind import BoundModel, bind_model
from learnfit.modelling.covariates import get_participant_values
from learnfit.modelling.families import resolve_models
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path
from learnfit_schemas.fit import FitSpec
from learnfit_schemas.suggestions import redirect_suggestions
from learnfit_schemas.summaries.fit import FitSummary
from learnfit_schemas.summaries.ranking import EvidenceBasis
from learnfit_schemas.summaries.reading import DataReading


@dataclass(frozen=True, eq=False)
class FitOutcome(JobOutcome[FitSummary]):
    scores: ModelScores


def plan_fit(spec: FitSpec, sources: Sources) -> Plan[FitOutcome]:
    method = create_fit_method(spec)
    if spec.at and (method.pools_participants or spec.cross_validation):
        raise InputError(
            "With `at` nothing is estimated, so it goes with neither a group method nor cross-validation."
        )
    models = resolve_models(spec.models, sources)
    model_names = [model.name for model in models]
    with prefix_error_path("compare.families"):
        resolve_family_members(spec.compare.families, model_names)
    if unknown_names := [name for name in spec.check_models if name not in model_names]:
        raise InputError(format_unknown_name_message("model", unknown_names[0], model_names), "check_models")
    trials = load_checked_trials(spec.data, models, sources)
    trials = add_accuracy_notes(trials, models[0].task, models[0].response_distributions)
    bound_models = [bind_model(model, trials) for model in models]
    method.validate_models(bound_models)
    folds, supplied_values, group_labels = [], None, None
    if spec.cross_validation:
        with prefix_error_path("cross_validation"):
            folds = build_folds(trials, spec.cross_validation)
            require_trainable(bound_models, folds)
    if spec.at:
        with prefix_error_path("at"), redirect_suggestions("at"):
            table = read_parameters(spec.at, sources)
            supplied_values = [get_supplied_values(table, bound_model) for bound_model in bound_models]
    if spec.compare.between:
        with prefix_error_path("compare.between"):
            group_labels = _get_group_labels(trials, spec.compare.between)
    run_count = 1 + len(folds)
    basis = None if spec.at else choose_evidence_basis(method, bound_models, len(trials.participants))
    cost = Cost(
        fits=run_count * len(bound_models) * len(trials.participants),
        trials=len(trials.reset),
        cpu_seconds=run_count * method.estimate_seconds(bound_models)
        + estimate_basis_seconds(method, basis, bound_models)
        + (estimate_robustness_seconds(bound_models) if _checks_robustness(spec) else 0),
    )
    return Plan(_FitJob(spec, method, bound_models, folds, supplied_values, group_labels).create_steps, cost)


def _checks_robustness(spec: FitSpec) -> bool:
    return spec.check and not spec.at


def _get_group_labels(trials: Trials, column: str) -> np.ndarray:
    """Return each participant's value of `column` as text."""
    labels = np.array([format_value(value) for value in get_participant_values(trials, column)])
    group_count = len(set(labels))
    if not 2 <= group_count <= len(labels) / 2:
        raise InputError(
            f"{column} makes {group_count} groups of {len(labels)} participants. Name a column with at least "
            "2 groups, and at most half as many groups as participants."
        )
    return labels


@dataclass(frozen=True, eq=False)
class _FitJob:
    spec: FitSpec
    method: FitMethod
    bound_models: list[BoundModel]
    folds: list[Fold]
    # With `at`, each model's values [participants, parameters].
    supplied_values: list[np.ndarray] | None
    # With `compare.between`, each participant's group.
    group_labels: np.ndarray | None

    @property
    def trials(self) -> Trials:
        return self.bound_models[0].trials

    def create_steps(self) -> Steps[FitOutcome]:
        spec, bound_models, trials = self.spec, self.bound_models, self.trials
        model_names = [bound_model.name for bound_model in bound_models]
        fit_progress, fold_progress, robustness_progress, check_progress, latents_progress = split_progress(
            4, 2 * len(self.folds), 2 * _checks_robustness(spec), 1, 0.3 if spec.latents else 0
        )
        fits, basis = yield from scale_progress(self._fit_models(), fit_progress)
        estimates = [fit.estimates for fit in fits]
        warnings = [warning for fit in fits for warning in fit.warnings]
        optional_tables: dict[str, TableSource] = {}
        # Further columns of the table `fits`, each [participants, models].
        fit_columns: dict[str, np.ndarray] = {}
        if self.folds:
            fold_table = yield from scale_progress(
                run_cross_validation(bound_models, self.folds, spec, spec.seed), fold_progress
            )
            optional_tables["cross_validation"] = fold_table
            fit_columns["held_out_nll"] = sum_held_out_nll(fold_table, len(self.folds), len(bound_models))
            warnings += collect_fold_warnings(fold_table, fit_columns["held_out_nll"])

        scores = collect_scores(
            model_names, estimates, self.method.ranking_rule, fit_columns.get("held_out_nll")
        )
        winner = scores.winner
        fit_columns["probability"] = np.full((len(trials.participants), len(bound_models)), np.nan)
        fit_columns["probability"][scores.comparable] = scores.selection.probabilities
        warnings += collect_fit_warnings(
            scores, estimates, trials.participants, self.method.pools_participants
        )
        warnings += [*trials.warnings, *collect_parameter_warnings(bound_models)]
        models = [bound_model.model for bound_model in bound_models]
        warnings += collect_model_warnings(models, spec.latents)
        comparison_tables, same_groups_probability = self._compare_models(scores)
        optional_tables |= comparison_tables | _merge_method_tables(dict(zip(model_names, fits, strict=True)))

        robustness = None
        if winner and _checks_robustness(spec):
            robustness = yield from scale_progress(
                run_robustness_check(bound_models, estimates, scores, spec.seed), robustness_progress
            )
            optional_tables["robustness"] = robustness.table
            warnings = [*robustness.warnings, *warnings]
        checks = yield from scale_progress(self._run_checks(estimates, winner), check_progress)
        optional_tables |= self._build_check_tables(checks)
        winner_warnings = [
            warning for check in checks if check.summary.model == winner for warning in check.warnings
        ]
        if spec.latents:
            optional_tables["latents"] = yield from scale_progress(
                compute_latents_table(bound_models, estimates), latents_progress
            )

        summary = self._build_summary(scores, basis, checks, same_groups_probability)
        if robustness:
            decisive = summary.decisive and is_winner_confirmed(robustness.summary)
            summary = summary.model_copy(update={"robustness": robustness.summary, "decisive": decisive})
        tables: dict[str, TableSource] = {
            "comparison": build_comparison_table(scores, [fit.metrics for fit in fits]),
            "fits": build_fits_table(bound_models, estimates, fit_columns),
            "parameters": build_parameters_table(bound_models, estimates).assign(interval=summary.intervals),
        }
        return FitOutcome(
            summary,
            sorted([*winner_warnings, *warnings], key=lambda warning: warning.code != "not_converged"),
            Tables(tables | optional_tables | trials.tables),
            trials.hash,
            scores,
        )

    def _fit_models(self) -> Steps[tuple[list[ModelFit], EvidenceBasis | None]]:
        """Return each model's fit, and the basis of its log evidence, by which the models are ranked."""
        if self.supplied_values is not None:
            return (yield from self._score_supplied_values(self.supplied_values)), None
        method, bound_models, seed = self.method, self.bound_models, self.spec.seed
        fit_progress, basis_progress = split_progress(
            3, 1 if find_unstated_priors(method, bound_models) else 0
        )
        fits = yield from scale_progress(method.fit_models(bound_models, seed), fit_progress)
        comparable = find_comparable_participants([fit.estimates for fit in fits])
        basis = choose_evidence_basis(method, bound_models, comparable.sum())
        steps = apply_evidence_basis(method, basis, bound_models, fits, comparable, seed)
        return (yield from scale_progress(steps, basis_progress)), basis

    def _score_supplied_values(self, supplied_values: list[np.ndarray]) -> Steps[list[ModelFit]]:
        def run_batch(index: int) -> BatchOutput:
            likelihood = self.bound_models[index].build_likelihood()
            return evaluate_estimates(likelihood, supplied_values[index]).to_output("fit")

        outputs = yield Stage("score", len(self.bound_models), run_batch)
        return [ModelFit(Estimates.from_outputs([output], "fit")) for output in outputs]

    def _compare_models(self, scores: ModelScores) -> tuple[dict[str, TableSource], float | None]:
        """Return the optional comparison tables, and any probability that groups share model frequencies."""
        tables: dict[str, TableSource] = {}
        same_groups_probability = None
        if len(scores.models) > 1 and scores.comparable.sum() > 1:
            tables["differences"] = lambda: [build_differences_table(scores)]
        if self.spec.compare.families:
            tables["families"] = build_families_table(scores, self.spec.compare.families)
        if comparisons := compare_mechanisms(
            scores, [bound_model.model for bound_model in self.bound_models]
        ):
            tables["mechanisms"] = build_mechanisms_table(comparisons)
        if self.group_labels is not None and scores.comparable.any():
            tables["between_groups"], same_groups_probability = compare_groups(scores, self.group_labels)
        return tables, same_groups_probability

    def _run_checks(self, estimates: list[Estimates], winner: str | None) -> Steps[list[PredictiveCheck]]:
        spec = self.spec
        return merge_plans(
            [
                run_predictive_check(bound_model, model_estimates.values, spec.seed, spec.replicates)
                for bound_model, model_estimates in zip(self.bound_models, estimates, strict=True)
                if bound_model.name in spec.check_models or (spec.check and bound_model.name == winner)
            ]
        )

    def _build_check_tables(self, checks: Sequence[PredictiveCheck]) -> dict[str, TableSource]:
        if not checks:
            return {}
        model = self.bound_models[0].model
        tables = build_behaviour_tables(self.trials, model.task, model.response_distributions)
        if check_tables := [check.table for check in checks if check.table is not None]:
            tables["predictive_check"] = pd.concat(check_tables, ignore_index=True)
        return tables

    def _build_summary(
        self,
        scores: ModelScores,
        basis: EvidenceBasis | None,
        checks: Sequence[PredictiveCheck],
        same_groups_probability: float | None,
    ) -> FitSummary:
        is_comparison = scores.winner is not None and len(scores.models) > 1
        is_estimated = self.supplied_values is None
        summary = FitSummary(
            winner=scores.winner,
            winner_probability=scores.decision.winner_probability if is_comparison else None,
            decisive=scores.decision.is_decisive if is_comparison else None,
            method=self.spec.method if is_estimated else "given",
            ranked_by=scores.ranked_by,
            ranking_rule=scores.ranking_rule.value,
            evidence_basis=basis if scores.ranked_by == "log_evidence" else None,
            unstated_priors=find_unstated_priors(self.method, self.bound_models) if is_estimated else {},
            dirichlet_prior=1,
            omnibus_risk=scores.selection.omnibus_risk if is_comparison else None,
            intervals="posterior" if is_estimated and self.method.computes_evidence else "wald",
            participants=len(scores.comparable),
            participants_compared=int(scores.comparable.sum()),
            models=[describe_model(bound_model) for bound_model in self.bound_models],
            data=DataReading(**self.trials.reading),
            checks=[check.summary for check in checks],
            conditions_by=find_condition_column(self.trials.frame, self.bound_models[0].model.task),
        )
        if same_groups_probability is None:
            return summary
        return summary.model_copy(update={"groups_same_probability": same_groups_probability})


def _merge_method_tables(fits: Mapping[str, ModelFit]) -> dict[str, TableSource]:
    """Return the tables that the fit method added, each stacked over the models in `fits`."""

    def iterate_chunks(table_name: str) -> Iterator[pd.DataFrame]:
        for model_name, fit in fits.items():
            for chunk in Tables(fit.tables).pieces(table_name):
                yield chunk.assign(model=model_name)[["model", *chunk]]

    return {name: partial(iterate_chunks, name) for fit in fits.values() for name in fit.tables}
