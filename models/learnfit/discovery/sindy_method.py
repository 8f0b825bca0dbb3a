"""The method `sindy`: the regression, its bootstrap, null check and held-out scores, and its tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from learnfit.core.plan import BatchOutput, Stage, Steps, split_into_batches
from learnfit.core.progress import scale_progress, split_progress
from learnfit.core.random_streams import create_random_stream
from learnfit.data.trials import Trials
from learnfit.discovery import sindy
from learnfit.discovery.base_model import BoundTemplate
from learnfit.discovery.discovered_equation import DiscoveredEquation, format_equation, format_update
from learnfit.discovery.equation_forms import Equation, EquationForm, build_equation, build_form
from learnfit.discovery.held_out import compute_held_out_table
from learnfit.discovery.instrumental_regression import InstrumentalRegression
from learnfit.discovery.null_simulation import estimate_null_run_seconds, simulate_matched_learners
from learnfit.discovery.preparation import estimate_regression_seconds
from learnfit.discovery.rating_regression import RatingRegression
from learnfit.discovery.reference_rules import find_reference_rule_terms
from learnfit.discovery.result import DiscoveryResult, build_candidates_table, build_term_tables
from learnfit.discovery.scoring import FittedRule, build_start_values
from learnfit.discovery.search import EquationSearch
from learnfit.discovery.term_library import TermLibrary
from learnfit.inference.laplace_group_fit import GroupFit, fit_group
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.discover import DiscoverSpec
from learnfit_schemas.errors import InputError
from learnfit_schemas.sindy import SindyOptions
from learnfit_schemas.warnings import ResultWarning

# An equation is reported as tied if tying changes no coefficient by more than this relative amount,
# or, under the instrumental regression, takes none out of its interval.
TIE_TOLERANCE = 0.02
# A selected term causes a warning if a larger proportion of the null runs selects it too.
MAX_NULL_PROPORTION = 0.05
# The half-width of a 95% interval, in bootstrap standard errors.
BOOTSTRAP_CRITICAL_VALUE = 1.96


def run_sindy_method(
    spec: DiscoverSpec, options: SindyOptions, search: EquationSearch, trials: Trials, delta_rule: FittedRule
) -> Steps[DiscoveryResult]:
    """Select an equation by sparse regression, and assess it by resampling, simulation and held-out data."""
    library = search.library
    regression = sindy.build_regression(trials, library, options)
    analysis = _SindyAnalysis(trials, library, regression, options, spec.resamples or 0, spec.seed)
    path_progress, resample_progress, null_progress, held_out_progress = split_progress(5, 30, 35, 30)

    path, coefficients = yield from scale_progress(analysis.fit_full_sample(), path_progress)
    resampled_coefficients = yield from scale_progress(analysis.fit_resamples(), resample_progress)
    if options.ensemble:
        coefficients = sindy.aggregate_ensemble(resampled_coefficients)
    if not coefficients.any():
        advice = "Lower `sindy.threshold`, or try" if options.optimiser == "stlsq" else "Try"
        raise InputError(f"No term was selected. {advice} other terms.", "sindy")
    null_columns = yield from scale_progress(analysis.run_null_check(delta_rule), null_progress)

    equation, estimates = analysis.convert_to_equation(coefficients)
    term_indices = list(equation.form.term_indices)
    participant_coefficients = _fit_participant_coefficients(regression, coefficients)
    component_sds = (participant_coefficients @ np.linalg.pinv(equation.basis).T).std(axis=0, ddof=1)
    # The regression has one value of each term parameter for all participants.
    sds = dict.fromkeys(estimates, 0.0) | dict(zip(equation.components, component_sds, strict=True))
    discovered = DiscoveredEquation(equation, estimates, sds, predicts_next_value=options.target == "next")
    update = format_update(equation.rule.update, discovered.predicts_next_value)
    rule = equation.rule.model_copy(update={"update": update})
    bound_model = search.bound_template.bind_rule(rule, delta_rule.mechanisms)
    held_out = yield from scale_progress(
        _score_held_out(spec, search.bound_template, delta_rule, discovered, bound_model), held_out_progress
    )

    margin = estimate_margins(regression, coefficients, resampled_coefficients)[term_indices]
    coefficient_columns = {
        "coefficient": coefficients[term_indices],
        "lower": coefficients[term_indices] - margin,
        "upper": coefficients[term_indices] + margin,
        "sd": participant_coefficients.std(axis=0, ddof=1),
    }
    stability_columns = {"stability": np.mean(resampled_coefficients != 0, axis=0), **null_columns}
    tables = build_term_tables(library, equation.form, coefficient_columns, stability_columns) | {
        "candidates": analysis.tabulate_candidates(path, coefficients),
        "held_out": held_out,
    }
    warnings = [
        *_collect_null_warnings(search, tables["terms"], term_indices, options),
        *_collect_filter_warnings(spec, options, trials),
    ]
    r_squared = float(regression.compute_r_squared(coefficients[None])[0])
    scored_by = "penalised moment statistic" if options.is_instrumental else "unexplained variance"
    return DiscoveryResult(discovered, tables, warnings, scored_by, bound_model, delta_rule, r_squared)


def estimate_margins(
    regression: RatingRegression, coefficients: np.ndarray, resampled_coefficients: np.ndarray
) -> np.ndarray:
    """Return the half-widths [terms] of the 95% intervals of `coefficients`.

    Only least squares uses `resampled_coefficients` [resamples, terms], where an unselected term counts as 0.
    """
    if isinstance(regression, InstrumentalRegression):
        return regression.estimate_full_sample(coefficients != 0).margins
    return np.asarray(BOOTSTRAP_CRITICAL_VALUE * resampled_coefficients.std(axis=0, ddof=1))


@dataclass(frozen=True, eq=False)
class _SindyAnalysis:
    """The stages that run the sparse regression, and the conversion of its coefficients to equations."""

    trials: Trials
    library: TermLibrary
    regression: RatingRegression
    options: SindyOptions
    resample_count: int
    seed: int

    def fit_full_sample(self) -> Steps[tuple[np.ndarray, np.ndarray]]:
        """Return the path [equations, terms] on all participants, and the selected coefficients [terms]."""

        def run_batch(_: int) -> BatchOutput:
            weights = self.regression.full_sample_weights
            path, selected_index = sindy.select_equation(self.regression, self.options, weights)
            return {"path": path, "coefficients": path[selected_index]}

        (output,) = yield Stage("regress", 1, run_batch)
        return np.asarray(output["path"]), np.asarray(output["coefficients"])

    def fit_resamples(self) -> Steps[np.ndarray]:
        """Return the coefficients [resamples, terms] selected on bootstrap resamples of the participants."""

        def fit_resample(index: int) -> np.ndarray:
            rng = create_random_stream(self.seed, "bag", index)
            return sindy.fit_resample(self.regression, self.options, rng)

        seconds = estimate_regression_seconds(len(self.library.terms), len(self.trials.reset))
        return _run_replicates("resample", self.resample_count, seconds, fit_resample)

    def run_null_check(self, delta_rule: FittedRule) -> Steps[dict[str, np.ndarray]]:
        """Return columns with the proportion of simulated delta-rule groups in which each term is selected.

        Runs with an even index have report noise only, and those with an odd index have state noise too.
        """
        options = self.options

        def fit_null_group(index: int) -> np.ndarray:
            rng = create_random_stream(self.seed, "null", index)
            has_state_noise = index % 2 == 1
            null_trials = simulate_matched_learners(delta_rule, self.trials, has_state_noise, rng)
            regression = sindy.build_regression(null_trials, self.library, options)
            return sindy.fit_coefficients(regression, options, self.resample_count, rng)

        run_seconds = estimate_null_run_seconds(
            options, self.resample_count, len(self.library.terms), len(self.trials.reset)
        )
        run_count = 2 * options.null_runs
        coefficients = yield from _run_replicates("null check", run_count, run_seconds, fit_null_group)
        is_selected = coefficients != 0
        with_report_noise = is_selected[::2].mean(axis=0)
        with_both_noises = is_selected[1::2].mean(axis=0)
        return {
            "null_share": np.maximum(with_report_noise, with_both_noises),
            "null_share_report_noise": with_report_noise,
            "null_share_both_noises": with_both_noises,
        }

    def convert_to_equation(self, coefficients: np.ndarray) -> tuple[Equation, dict[str, float]]:
        """Return the equation with the nonzero `coefficients` [terms], and the values of its parameters.

        The equation is tied if that reproduces `coefficients` within `TIE_TOLERANCE`, or within their
        instrumental intervals.
        """
        term_indices = np.flatnonzero(coefficients).tolist()
        term_coefficients = coefficients[term_indices]
        tolerances = TIE_TOLERANCE * np.abs(term_coefficients)
        if isinstance(self.regression, InstrumentalRegression):
            margins = self.regression.estimate_full_sample(coefficients != 0).margins
            tolerances = np.maximum(tolerances, margins[term_indices])
        preferred_form = build_form(self.library, term_indices, should_tie=self.options.target == "change")
        for form in (preferred_form, EquationForm(tuple(term_indices))):
            equation = build_equation(self.library, form)
            values = np.linalg.lstsq(equation.basis, term_coefficients)[0]
            if np.all(np.abs(equation.basis @ values - term_coefficients) <= tolerances):
                break
        component_coefficients = dict(zip(equation.components, values.tolist(), strict=True))
        return equation, self.regression.term_parameter_values | component_coefficients

    def tabulate_candidates(self, path: np.ndarray, selected_coefficients: np.ndarray) -> pd.DataFrame:
        """Return the table `candidates`. An ensemble's `selected_coefficients` need not be on `path`."""
        rows: list[dict[str, Any]] = []
        for coefficients in np.unique(np.vstack([path, selected_coefficients]), axis=0):
            if not coefficients.any():
                continue
            equation, estimates = self.convert_to_equation(coefficients)
            rows.append(
                {
                    "equation": format_equation(equation, estimates, self.options.target == "next"),
                    "n_terms": len(equation.form.term_indices),
                    "score": self._compute_score(coefficients),
                    "terms": self.library.format_terms(equation.form.term_indices),
                    "n_parameters": len(equation.rule.parameters),
                    "selected": np.array_equal(coefficients, selected_coefficients),
                }
            )
        return build_candidates_table(rows)

    def _compute_score(self, coefficients: np.ndarray) -> float:
        if isinstance(self.regression, InstrumentalRegression):
            return self.regression.estimate_full_sample(coefficients != 0).score
        return float(1 - self.regression.compute_r_squared(coefficients[None])[0])


def _run_replicates(
    stage_name: str,
    replicate_count: int,
    seconds_per_replicate: float,
    fit_replicate: Callable[[int], np.ndarray],
) -> Steps[np.ndarray]:
    """Call `fit_replicate` for each index in one stage, and return the coefficients [replicates, terms]."""
    batches = split_into_batches(replicate_count, seconds_per_replicate)

    def run_batch(batch_index: int) -> BatchOutput:
        return {"coefficients": np.array([fit_replicate(index) for index in batches[batch_index]])}

    outputs = yield Stage(stage_name, len(batches), run_batch)
    return np.concatenate([output["coefficients"] for output in outputs])


def _fit_participant_coefficients(regression: RatingRegression, coefficients: np.ndarray) -> np.ndarray:
    """Return each participant's own coefficients [participants, terms] of the nonzero `coefficients`."""
    term_indices = np.flatnonzero(coefficients)
    if isinstance(regression, InstrumentalRegression):
        return regression.estimate_full_sample(coefficients != 0).participant_coefficients[:, term_indices]
    row_groups = pd.Series(regression.participant_indices).groupby(regression.participant_indices).indices
    return np.array(
        [
            np.linalg.lstsq(regression.design_matrix[rows][:, term_indices], regression.target[rows])[0]
            for rows in row_groups.values()
        ]
    )


def _score_held_out(
    spec: DiscoverSpec,
    bound_template: BoundTemplate,
    delta_rule: FittedRule,
    discovered: DiscoveredEquation,
    bound_model: BoundModel,
) -> Steps[pd.DataFrame]:
    """Return the table `held_out`, with `discovered` refitted in `bound_model` like its references."""

    def run_batch(_: int) -> BatchOutput:
        start_values = build_start_values(bound_model, delta_rule)
        for name in discovered.equation.rule.parameters:
            start_values[:, bound_model.parameter_names.index(name)] = discovered.estimates[name]
        return fit_group(bound_model, start_values).to_output()

    (_, fit_end_progress), fold_progress = split_progress(20, 80)
    (output,) = yield Stage("held out", 1, run_batch, fit_end_progress)
    fitted_rule = FittedRule(bound_model, GroupFit.from_output(output), delta_rule.mechanisms)
    steps = compute_held_out_table(bound_template, delta_rule, lambda _: fitted_rule, spec.folds, spec.seed)
    return (yield from scale_progress(steps, fold_progress))


def _collect_null_warnings(
    search: EquationSearch, terms_table: pd.DataFrame, term_indices: list[int], options: SindyOptions
) -> list[ResultWarning]:
    """Return a warning for each selected term outside the delta rule that the null runs select too."""
    is_delta_rule_term = np.isin(term_indices, find_reference_rule_terms(search.library).get("rw", ()))
    spurious_terms = terms_table[(terms_table["null_share"] > MAX_NULL_PROPORTION) & ~is_delta_rule_term]
    return [
        ResultWarning(
            code="null_explains_term",
            message=f"{row.term} is no evidence against the delta rule: matched delta-rule learners gave "
            f"it too, in {row.null_share_report_noise:.0%} of {options.null_runs} runs with report noise "
            f"alone and {row.null_share_both_noises:.0%} with state noise as well.",
        )
        for row in spurious_terms.itertuples()
    ]


def _collect_filter_warnings(
    spec: DiscoverSpec, options: SindyOptions, trials: Trials
) -> list[ResultWarning]:
    """Return a warning if `data.where` removes the first trials, which the paper's rows treat specially."""
    if spec.data.where and options.rows == "paper" and trials.frame["trial"][trials.reset].min() > 1:
        message = (
            "`where` cuts off the first trials, so 0.5 stands in front of a later one and t starts again. "
            "To regress on the last ratings, use `sindy.last` instead."
        )
        return [ResultWarning(code="first_trials_cut", message=message)]
    return []
