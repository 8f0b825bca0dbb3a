"""The plan of a discover job: fit the delta rule, run the chosen method, and summarise its result."""

from dataclasses import dataclass

import numpy as np

from learnfit import catalogue
from learnfit.checking.structure.check import load_checked_trials
from learnfit.core.costs import CANDIDATES_PER_TERM
from learnfit.core.plan import Cost, Plan, Steps
from learnfit.core.progress import scale_progress, split_progress
from learnfit.core.result import Tables
from learnfit.data.sources import Sources
from learnfit.data.trials import Trials
from learnfit.discovery import sindy
from learnfit.discovery.base_model import build_base_model_template
from learnfit.discovery.discovered_equation import DiscoveredEquation
from learnfit.discovery.latent_method import run_latent_method
from learnfit.discovery.null_simulation import estimate_null_run_seconds
from learnfit.discovery.preparation import (
    build_search,
    estimate_regression_seconds,
    estimate_rule_seconds,
    validate_participant_count,
)
from learnfit.discovery.procedure import describe_discovery_procedure
from learnfit.discovery.reference_rules import find_matching_rule
from learnfit.discovery.result import DiscoveryResult, build_curve_table
from learnfit.discovery.scoring import fit_delta_rule
from learnfit.discovery.search import EquationSearch
from learnfit.discovery.sindy_method import run_sindy_method
from learnfit.discovery.terms import parse_terms
from learnfit.jobs.model_description import describe_model
from learnfit.jobs.model_warnings import collect_model_warnings
from learnfit.jobs.outcome import JobOutcome
from learnfit_schemas.discover import DiscoverSpec
from learnfit_schemas.errors import prefix_error_path
from learnfit_schemas.summaries.discover import DiscoverSummary
from learnfit_schemas.summaries.reading import DataReading
from learnfit_schemas.warnings import ResultWarning

# The approximate number of group fits outside the search, most of them for the held-out scores.
BASE_FIT_COUNT = 10
MODELS_WITHOUT_CHOICE_TRACE = ("bandit", "stimulus_response")
CHOICE_SCALE_NOTE = (
    "Choices show neither the offset nor the scale of Q. The offset is fixed by leaving out constant "
    "terms, and the scale by the model's starting value and by any tie. Equations that differ only in these "
    "are one rule."
)
RATING_SCALE_NOTE = (
    "A constant term, or unequal weights of r and Q, cannot be told from a report that is a linearly "
    "compressed or shifted value."
)


@dataclass(frozen=True, eq=False)
class DiscoverOutcome(JobOutcome[DiscoverSummary]):
    # The warnings about the discovered equation, excluding those about reading the data.
    search_warnings: list[ResultWarning]


def plan_discover(spec: DiscoverSpec, sources: Sources) -> Plan[DiscoverOutcome]:
    template = build_base_model_template(spec.model, spec.trace, sources)
    parsed_terms = parse_terms(spec, template)
    with prefix_error_path("data"):
        model = template.build_model(parsed_terms.combined_rule)
    trials = load_checked_trials(spec.data, [model], sources)
    validate_participant_count(len(trials.participants), "data")
    search = build_search(spec, template, parsed_terms, trials, spec.seed)
    if spec.sindy:
        sindy.build_regression(trials, search.library, spec.sindy).validate_design(search.library)
    cost = _estimate_cost(spec, trials, search)
    return Plan(lambda: _run_discovery(spec, search, trials), cost)


def _estimate_cost(spec: DiscoverSpec, trials: Trials, search: EquationSearch) -> Cost:
    term_count = len(search.library.terms)
    participant_count, trial_count = len(trials.participants), len(trials.reset)
    searched_count = len(search.candidate_mechanisms) + (0 if spec.sindy else term_count)
    fit_count = BASE_FIT_COUNT + CANDIDATES_PER_TERM * searched_count
    seconds = fit_count * estimate_rule_seconds(participant_count, trial_count)
    if spec.sindy:
        resample_count = spec.resamples or 0
        null_run_seconds = estimate_null_run_seconds(spec.sindy, resample_count, term_count, trial_count)
        seconds += resample_count * estimate_regression_seconds(term_count, trial_count)
        seconds += 2 * spec.sindy.null_runs * null_run_seconds
    return Cost(fit_count * participant_count, trial_count, seconds)


def _run_discovery(spec: DiscoverSpec, search: EquationSearch, trials: Trials) -> Steps[DiscoverOutcome]:
    # The method `latent` selects the mechanisms itself, together with the equation.
    delta_rule_progress, mechanism_progress, method_progress = split_progress(5, 15 if spec.sindy else 0, 80)
    delta_rule = yield from scale_progress(fit_delta_rule(search.bound_template), delta_rule_progress)
    if spec.sindy:
        delta_rule = yield from scale_progress(search.select_mechanisms(delta_rule), mechanism_progress)
        method_steps = run_sindy_method(spec, spec.sindy, search, trials, delta_rule)
    else:
        method_steps = run_latent_method(spec, search, trials, delta_rule)
    result = yield from scale_progress(method_steps, method_progress)

    summary = _build_summary(spec, search, result, trials)
    search_warnings = [*result.warnings, *_collect_trace_warnings(search)]
    curve = build_curve_table(result.discovered, search.library, result.delta_rule)
    tables = Tables({**result.tables, "curve": curve, **trials.tables})
    model_warnings = collect_model_warnings([search.bound_template.template.placeholder_model])
    return DiscoverOutcome(
        summary, [*search_warnings, *model_warnings, *trials.warnings], tables, trials.hash, search_warnings
    )


def _build_summary(
    spec: DiscoverSpec, search: EquationSearch, result: DiscoveryResult, trials: Trials
) -> DiscoverSummary:
    discovered, terms_table = result.discovered, result.tables["terms"]
    added_mechanisms = result.delta_rule.mechanisms
    same_as = find_matching_rule(search.library, discovered, terms_table, was_tie_tested=not spec.sindy)
    # Summaries omit their unset fields, and only a SINDy summary has the key `r_squared`.
    sindy_fields = {} if result.r_squared is None else {"r_squared": result.r_squared}
    return DiscoverSummary(
        method=spec.method,
        model=result.bound_model.name,
        mechanisms=list(search.bound_template.template.list_mechanisms(added_mechanisms)),
        equation=discovered.text,
        latex=discovered.latex,
        terms=terms_table["term"].tolist(),
        same_as=same_as,
        rule=discovered.build_rule().model_dump(mode="json", exclude_defaults=True),
        terms_left_out=search.library.exclusion_reasons,
        scale=_get_scale_note(search, discovered, same_as),
        participants=len(trials.participants),
        data=DataReading(**trials.reading),
        scored_by=result.scored_by,
        procedure=describe_discovery_procedure(spec, search, added_mechanisms),
        base_model=describe_model(result.bound_model),
        **sindy_fields,
    )


def _get_scale_note(
    search: EquationSearch, discovered: DiscoveredEquation, same_as: str | None
) -> str | None:
    """Return what the responses cannot show about the offset and scale of Q, if that affects `discovered`."""
    if not search.bound_template.template.has_numeric_responses:
        return CHOICE_SCALE_NOTE
    library, form = search.library, discovered.equation.form
    has_constant = (np.ptp(library.term_values[:, form.term_indices], axis=0) == 0).any()
    is_linear = set(form.term_indices) <= set(library.linear_indices)
    is_rescaled_delta_rule = is_linear and len(form.term_indices) > 1 and not form.is_tied and same_as is None
    return (
        RATING_SCALE_NOTE
        if has_constant or (is_rescaled_delta_rule and not discovered.predicts_next_value)
        else None
    )


def _collect_trace_warnings(search: EquationSearch) -> list[ResultWarning]:
    template = search.bound_template.template
    lacks_trace = any(
        template.options.definition is catalogue.load_model(name) for name in MODELS_WITHOUT_CHOICE_TRACE
    )
    if not lacks_trace or "trace" in template.list_mechanisms(search.candidate_mechanisms):
        return []
    message = (
        "This model has no choice trace, so a habit of repeating choices may pass for a term of the rule."
    )
    return [ResultWarning(code="no_trace", message=message)]
