"""The checks, time estimates and search construction that every job with a discovery shares."""

from learnfit.core import costs
from learnfit.data.trials import Trials
from learnfit.discovery.base_model import BaseModelTemplate, BoundTemplate, Mechanisms
from learnfit.discovery.flexible_curve import FLEXIBLE_CURVE
from learnfit.discovery.search import EquationSearch
from learnfit.discovery.term_library import build_term_library
from learnfit.discovery.terms import ParsedTerms
from learnfit.inference.group import MIN_GROUP_PARTICIPANTS
from learnfit.modelling.mechanisms import validate_mechanism_names
from learnfit_schemas.discover import DiscoveryOptions
from learnfit_schemas.errors import InputError, prefix_error_path


def validate_participant_count(participant_count: int, spec_path: str) -> None:
    """Raise an `InputError` at `spec_path` if a group distribution cannot be fitted to so few."""
    if participant_count < MIN_GROUP_PARTICIPANTS:
        raise InputError(
            f"A discovery needs at least {MIN_GROUP_PARTICIPANTS} participants, and has {participant_count}.",
            spec_path,
        )


def build_search(
    options: DiscoveryOptions,
    template: BaseModelTemplate,
    parsed_terms: ParsedTerms,
    trials: Trials,
    seed: int,
) -> EquationSearch:
    """Validate `template` and `parsed_terms` against `trials`, and return the search without running it."""
    if options.sindy and not template.is_rating_filter:
        raise InputError(
            'SINDy needs ratings and the model `rating`. For any other model, set `method` to "latent".',
            "method",
        )
    bound_template = BoundTemplate.from_trials(template, trials, seed)
    if not bound_template.response_count:
        raise InputError("No trial has a response: every response is missing or skipped.", "data")
    library = build_term_library(parsed_terms, bound_template)
    mechanisms = _list_candidate_mechanisms(options, bound_template, parsed_terms)
    return EquationSearch(bound_template, library, options.max_terms, mechanisms, seed)


def _list_candidate_mechanisms(
    options: DiscoveryOptions, bound_template: BoundTemplate, parsed_terms: ParsedTerms
) -> Mechanisms:
    """Return the mechanisms that `options` allow, that suit the model, and that the trials can reveal."""
    with prefix_error_path("mechanisms"):
        validate_mechanism_names(options.mechanisms or ())
    if options.sindy and not options.sindy.is_instrumental:
        # The paper's presets are checked against plain delta-rule learners.
        return ()
    template = bound_template.template
    names = [
        name
        for name in template.addable_mechanisms
        if (options.mechanisms is None or name in options.mechanisms)
        and (options.trace or name != "trace")
        and _has_effect(bound_template, parsed_terms, name)
    ]
    allows_curve = options.mechanisms is None or "report_mapping" in options.mechanisms
    if allows_curve and not options.sindy and (template.has_report_curve or "report_mapping" in names):
        names.append(FLEXIBLE_CURVE)
    return tuple(names)


def _has_effect(bound_template: BoundTemplate, parsed_terms: ParsedTerms, mechanism: str) -> bool:
    """Return whether any response depends on a parameter of `mechanism`."""
    try:
        models = [bound_template.bind_rule(parsed_terms.combined_rule, names) for names in ((), (mechanism,))]
        base_count, extended_count = (int(model.estimable.any(axis=0).sum()) for model in models)
    except InputError:
        # The extended model exceeds a size limit, or a term has a parameter of the same name.
        return False
    return extended_count > base_count


def estimate_rule_seconds(participant_count: int, trial_count: int) -> float:
    """Return the CPU time to compile and fit one candidate rule on `trial_count` trials in total."""
    return costs.CANDIDATE_RULE.estimate_seconds(participant_count, trial_count)


def estimate_regression_seconds(term_count: int, trial_count: int) -> float:
    """Return the CPU time of one sparse regression on `trial_count` trials in total."""
    cost = costs.SPARSE_REGRESSION
    return term_count**2 * cost.fixed + trial_count * term_count * cost.per_trial
