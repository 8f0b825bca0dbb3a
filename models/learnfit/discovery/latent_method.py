"""The method `latent`: the equation search, its stability and held-out scores, and its tables."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from learnfit.core.long_tables import build_long_table
from learnfit.core.plan import BatchOutput, Stage, Steps
from learnfit.core.progress import scale_progress, split_progress
from learnfit.core.random_streams import create_random_stream
from learnfit.core.statistics import compute_t_margin
from learnfit.data.trials import Trials
from learnfit.discovery import sindy
from learnfit.discovery.discovered_equation import DiscoveredEquation, format_equation, get_parameter_sign
from learnfit.discovery.held_out import compute_held_out_table
from learnfit.discovery.result import DiscoveryResult, build_candidates_table, build_term_tables
from learnfit.discovery.scoring import FittedRule, ScoredEquation, fit_delta_rule
from learnfit.discovery.search import EquationSearch, toggle_mechanism
from learnfit.discovery.term_library import TermLibrary
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.laplace_group_fit import summarise_group_fit
from learnfit_schemas.discover import DiscoverSpec
from learnfit_schemas.warnings import ResultWarning

# The longer equations on SSR's path are mostly noise, and the greedy search reaches those that are not.
MAX_PROPOSALS = 4
# A selected term causes a warning if a smaller proportion of resamples selects it.
MIN_STABILITY = 0.8


def search_equations(
    search: EquationSearch, trials: Trials, delta_rule: FittedRule
) -> Steps[list[ScoredEquation]]:
    """Return all candidates, the selected one first. With ratings, SINDy proposes initial equations."""
    proposal_progress, search_progress = split_progress(5, 95)
    proposals = []
    if search.bound_template.template.is_rating_filter:
        proposals = yield from scale_progress(_propose_term_sets(trials, search.library), proposal_progress)
    return (yield from scale_progress(search.rank_equations(delta_rule, proposals), search_progress))


def _propose_term_sets(trials: Trials, library: TermLibrary) -> Steps[list[tuple[int, ...]]]:
    def run_batch(_: int) -> BatchOutput:
        return {"term_masks": sindy.propose_term_masks(trials, library, MAX_PROPOSALS)}

    (output,) = yield Stage("propose", 1, run_batch)
    return [tuple(np.flatnonzero(mask).tolist()) for mask in output["term_masks"] if mask.any()]


def run_latent_method(
    spec: DiscoverSpec, search: EquationSearch, trials: Trials, delta_rule: FittedRule
) -> Steps[DiscoveryResult]:
    """Select an equation and its mechanisms, and assess it by resampling and cross-validation."""
    library = search.library
    search_progress, refit_progress, held_out_progress = split_progress(83, 2, 15)
    ranking = yield from scale_progress(search_equations(search, trials, delta_rule), search_progress)
    best = ranking[0]
    candidates = [candidate for candidate in ranking if candidate.mechanisms == best.mechanisms]
    if best.mechanisms:
        delta_rule = yield from scale_progress(fit_delta_rule(search.bound_template, best), refit_progress)
    # Resamples and folds do not choose among equations whose lead the search found unreliable.
    rivals = [candidate for candidate in candidates if candidate.score >= best.score]
    select_rule = partial(_select_best_candidate, rivals)
    held_out = yield from scale_progress(
        compute_held_out_table(search.bound_template, delta_rule, select_rule, spec.folds, spec.seed),
        held_out_progress,
    )

    estimates = _compute_group_estimates(best)
    free_indices = best.bound_model.free_indices
    free_names = [best.bound_model.parameter_names[index] for index in free_indices]
    signs = np.array([get_parameter_sign(best.equation, estimates, name) for name in free_names])
    group = summarise_group_fit(best.bound_model, best.fit, signs)
    stability = _compute_term_stability(rivals, len(library.terms), spec.resamples or 0, spec.seed)
    term_tables = build_term_tables(
        library, best.equation.form, _compute_term_coefficients(best), {"stability": stability}
    )
    tables = term_tables | {
        "candidates": _tabulate_candidates(library, candidates),
        "mechanisms": _tabulate_mechanisms(search, ranking),
        "held_out": held_out,
        "group": group,
        "parameters": build_long_table(
            [{"participant": trials.participants}, {"parameter": free_names}],
            {"estimate": best.fit.values[:, free_indices] * signs},
        ),
    }
    return DiscoveryResult(
        DiscoveredEquation(best.equation, estimates, dict(zip(free_names, group["sd"], strict=True))),
        tables,
        _collect_warnings(candidates, tables["terms"], search),
        scored_by="penalised deviance",
        bound_model=best.bound_model,
        delta_rule=delta_rule,
    )


def _tabulate_candidates(library: TermLibrary, candidates: Sequence[ScoredEquation]) -> pd.DataFrame:
    """Return the table `candidates`. The first of `candidates` is the selected one."""
    rows = [
        {
            "equation": format_equation(candidate.equation, _compute_group_estimates(candidate)),
            "n_terms": len(candidate.equation.form.term_indices),
            "score": candidate.score,
            "terms": library.format_terms(candidate.equation.form.term_indices),
            "n_parameters": len(candidate.rule.parameters),
            "log_evidence": candidate.fit.log_evidence.sum(),
            "converged": bool(candidate.fit.converged),
            "selected": candidate is candidates[0],
        }
        for candidate in candidates
    ]
    return build_candidates_table(rows)


def _tabulate_mechanisms(search: EquationSearch, ranking: Sequence[ScoredEquation]) -> pd.DataFrame:
    """Return the table `mechanisms`: the score of the best equation with each, minus its score without."""
    best = ranking[0]
    scores = {candidate.structure: candidate.score for candidate in ranking}
    rows = []
    for name in search.candidate_mechanisms:
        toggled = best.structure._replace(mechanisms=toggle_mechanism(best.mechanisms, name))
        if toggled in scores:
            is_selected = name in best.mechanisms
            rows.append((name, is_selected, (scores[toggled] - best.score) * (-1 if is_selected else 1)))
    dtypes = {"mechanism": "str", "selected": "bool", "score_difference": "float"}
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)


def _compute_group_estimates(candidate: ScoredEquation) -> dict[str, float]:
    """Return the value of each parameter at the mean of the group distribution."""
    values = GroupScale(candidate.bound_model).to_values(candidate.fit.mean)
    return dict(zip(candidate.bound_model.parameter_names, values.tolist(), strict=True))


def _compute_term_coefficients(candidate: ScoredEquation) -> dict[str, np.ndarray]:
    """Return each term's coefficient, with its 95% interval and between-participant SD by the delta method.

    A term's coefficient is a linear combination of the components' coefficients, which are the model's first
    parameters.
    """
    fit, basis = candidate.fit, candidate.equation.basis
    components = slice(len(candidate.equation.components))
    scale = GroupScale(candidate.bound_model)
    values = scale.to_values(fit.mean)
    jacobian = basis * scale.compute_jacobian(values)[components]

    def propagate_sd(covariance: np.ndarray) -> np.ndarray:
        variances = np.diag(jacobian @ covariance[components, components] @ jacobian.T)
        return np.asarray(np.sqrt(np.maximum(variances, 0)))

    coefficients = basis @ values[components]
    margin = compute_t_margin(propagate_sd(fit.mean_covariance), len(fit.log_evidence) - 1)
    return {
        "coefficient": coefficients,
        "lower": coefficients - margin,
        "upper": coefficients + margin,
        "sd": propagate_sd(fit.covariance),
    }


def _select_best_candidate(
    candidates: Sequence[ScoredEquation], participant_indices: np.ndarray
) -> ScoredEquation:
    """Return the candidate with the lowest score on the participants at `participant_indices`."""
    return min(
        candidates,
        key=lambda candidate: candidate.penalty - 2 * candidate.fit.log_evidence[participant_indices].sum(),
    )


def _compute_term_stability(
    candidates: Sequence[ScoredEquation], term_count: int, resample_count: int, seed: int
) -> np.ndarray:
    """Return, for each term, the proportion of bootstrap resamples whose best candidate includes it.

    The participants' log evidences are resampled, and no candidate is refitted.
    """
    log_evidence = np.array([candidate.fit.log_evidence for candidate in candidates])
    penalties = np.array([candidate.penalty for candidate in candidates])
    participant_count = log_evidence.shape[1]
    rng = create_random_stream(seed, "stability")
    selection_counts = np.zeros(term_count)
    for _ in range(resample_count):
        participant_indices = rng.integers(participant_count, size=participant_count)
        participant_weights = np.bincount(participant_indices, minlength=participant_count)
        best = candidates[int(np.argmin(penalties - 2 * log_evidence @ participant_weights))]
        selection_counts[list(best.equation.form.term_indices)] += 1
    return selection_counts / resample_count


def _collect_warnings(
    candidates: Sequence[ScoredEquation], terms_table: pd.DataFrame, search: EquationSearch
) -> list[ResultWarning]:
    best, warnings = candidates[0], []
    if (lowest := min(candidates, key=lambda candidate: candidate.score)) is not best:
        message = (
            f"An equation with the terms {search.library.format_terms(lowest.equation.form.term_indices)} "
            f"scores {best.score - lowest.score:,.0f} lower, which is within the error of these scores."
        )
        warnings.append(ResultWarning(code="rival_within_error", message=message))
    if unstable_terms := ", ".join(terms_table.loc[terms_table["stability"] < MIN_STABILITY, "term"]):
        message = (
            f"Fewer than {MIN_STABILITY:.0%} of resamples of the participants select {unstable_terms}. "
            "See `candidates` for the equations that do about as well."
        )
        warnings.append(ResultWarning(code="unstable_terms", message=message))
    max_terms = search.max_terms
    if len(terms_table) == max_terms < len(search.library.terms):
        message = (
            f"The equation has all {max_terms} terms that `max_terms` allows; a longer one may score better."
        )
        warnings.append(ResultWarning(code="term_limit", message=message))
    if not best.fit.converged:
        message = (
            "The best equation's fit was still improving when it stopped, so its coefficients are rough."
        )
        warnings.append(ResultWarning(code="not_converged", message=message))
    return warnings
