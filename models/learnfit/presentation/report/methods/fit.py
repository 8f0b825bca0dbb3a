"""The methods of a fit job."""

from collections.abc import Collection, Iterator

from learnfit.checking.predictive_check import MIN_CELL_TRIALS, MIN_RELATIVE_DIFFERENCE, Z_THRESHOLD
from learnfit.core.formatting import format_count, format_list
from learnfit.inference.methods.base import FitMethod, RankingRule
from learnfit.presentation.report.methods.data import describe_preparation, format_trials
from learnfit.presentation.report.methods.draft import (
    MethodsDraft,
    ModelEntry,
    StoredSpec,
    load_fit_method,
)
from learnfit.presentation.report.methods.ranking import (
    RANDOM_EFFECTS_SELECTION,
    describe_decision,
    describe_scoring,
)
from learnfit.presentation.report.methods.robustness import describe_robustness_check
from learnfit_schemas.summaries.fit import FitSummary
from learnfit_schemas.summaries.models import ModelComponent, ModelDescription


def describe_fit(spec: StoredSpec, summary: FitSummary, table_names: Collection[str]) -> MethodsDraft:
    method, is_supplied = load_fit_method(spec), summary.method == "given"
    robustness = summary.robustness
    sentences = [
        f"We fitted {format_count(len(summary.models), 'model')} to {format_trials(summary.data)}.",
        *describe_preparation(summary.data),
        *(["The parameters were given, not estimated."] if is_supplied else method.describe_estimation()),
        *_describe_comparison(summary, method),
        *_describe_further_comparisons(spec["compare"], method, table_names),
        *_describe_cross_validation(spec["cross_validation"]),
        *_describe_robustness(summary),
        *_describe_checks(summary),
    ]
    uses_priors = method.uses_parameter_priors and not is_supplied
    entries = [ModelEntry(_add_stored_citations(model, spec), uses_priors) for model in summary.models]
    return MethodsDraft(sentences, entries, robustness.tested if robustness else ())


def _add_stored_citations(model: ModelDescription, spec: StoredSpec) -> ModelDescription:
    """Give a `model` that an earlier version stored without components its citations, if they are valid.

    That version kept the citations of a catalogue model or rule that the spec had copied and changed.
    """
    own_definitions = [
        options["definition"]
        or any(isinstance(rule, dict) for rule in (options["rule"], *options["rules"].values()))
        for options in spec["models"]
        if not isinstance(options, str)
    ]
    if model.components or any(own_definitions):
        return model
    component = ModelComponent(kind="definition", name=model.definition, citation="; ".join(model.citations))
    return model.model_copy(update={"components": [component]})


def _describe_comparison(summary: FitSummary, method: FitMethod) -> Iterator[str]:
    if len(summary.models) == 1 or summary.winner is None:
        return
    if summary.participants_compared < summary.participants:
        participants = format_count(summary.participants_compared, "participant")
        yield f"The comparison used the {participants} whom every model fitted on the same responses."
    yield from describe_scoring(summary, method)
    yield from describe_decision(summary, method, summary.dirichlet_prior)
    if method.ranking_rule is not RankingRule.RANDOM_EFFECTS:
        yield f"Model frequencies come from {RANDOM_EFFECTS_SELECTION}, which did not decide."


def _describe_further_comparisons(
    options: StoredSpec, method: FitMethod, table_names: Collection[str]
) -> Iterator[str]:
    if families := options["families"]:
        members = (f"{name} ({format_list(model_names)})" for name, model_names in families.items())
        yield f"The families {format_list(members)} were compared in the same way."
    if "mechanisms" in table_names:
        yield "For each mechanism, the family of models with it was compared with the family without it."
        if method.ranking_rule is RankingRule.RANDOM_EFFECTS:
            yield (
                "The probability that some participants need it was the larger of that family's probability "
                "and the posterior probability of all the models against those without it, from the free "
                "energies of the two selections at even prior odds."
            )
    if options["between"]:
        yield f"Model frequencies were compared between the levels of {options['between']}."


def _describe_cross_validation(scheme: StoredSpec | None) -> Iterator[str]:
    if not scheme:
        return
    if scheme["folds"]:
        held_out = f"each of {scheme['folds']} consecutive runs of a participant's trials in turn"
    elif scheme["by"]:
        held_out = f"each level of {scheme['by']} in turn"
    else:
        held_out = f"the trials where {scheme['test']}"
        held_out += f", and fitting those where {scheme['train']}" if scheme["train"] else ""
    yield f"Models were cross-validated by holding out {held_out}, while learning from all trials."


def _describe_robustness(summary: FitSummary) -> Iterator[str]:
    if summary.robustness:
        has_group_evidence = bool(summary.unstated_priors) and summary.ranked_by == "log_evidence"
        yield from describe_robustness_check(
            summary.robustness, len(summary.models), has_group_evidence=has_group_evidence
        )


def _describe_checks(summary: FitSummary) -> Iterator[str]:
    if checks := [check for check in summary.checks if check.checked]:
        yield (
            f"To check {format_list(check.model for check in checks)}, each participant was simulated "
            f"{checks[0].replicates} times on their own schedule at their estimates "
            "(Palminteri, Wyart & Koechlin, 2017)."
        )
        yield from dict.fromkeys(check.unseen_payoffs for check in checks if check.unseen_payoffs)
        if statistics := dict.fromkeys(name for check in checks for name in check.judged):
            yield (
                f"The statistics {format_list(statistics)} were compared with the data. A cell of at least "
                f"{MIN_CELL_TRIALS} trials was a misfit if |z| exceeded {Z_THRESHOLD:g} (with Bonferroni's "
                "correction for detailed cells) and the difference was at least "
                f"{MIN_RELATIVE_DIFFERENCE:.0%} of the statistic's scale."
            )
