"""The methods of a recover job that fits models."""

from collections.abc import Iterator

from learnfit.core.formatting import format_count, format_list
from learnfit.jobs.recover.power import MIN_TARGET_PROBABILITY
from learnfit.presentation.report.methods.draft import (
    MethodsDraft,
    ModelEntry,
    StoredSpec,
    format_settings,
    load_fit_method,
)
from learnfit.presentation.report.methods.ranking import describe_decision, describe_scoring
from learnfit.presentation.report.methods.simulate import format_parameter_sources, format_task
from learnfit_schemas.summaries.recover import EquationRecoverySummary, RecoverSummary


def describe_recovery(spec: StoredSpec, summary: RecoverSummary) -> MethodsDraft:
    method = load_fit_method(spec["fit"])
    sentences = [
        *describe_studies(spec, summary),
        *(
            f"The agents of {model_name} had {format_parameter_sources(sources)}."
            for model_name, sources in summary.generators.items()
        ),
        f"All were fitted with {format_list(summary.models)}: {format_count(summary.fits, 'fit')} in all.",
        *method.describe_estimation(),
    ]
    if len(summary.models) > 1:
        sentences += describe_scoring(summary, method, varies_by_design=len(summary.participants) > 1)
        sentences += [*describe_decision(summary, method), *_describe_power(summary)]
    generators = {model.name: model for model in summary.generator_descriptions}
    fitted_models = {model.name: model for model in summary.model_descriptions}
    entries = [
        ModelEntry(model, method.uses_parameter_priors and name in fitted_models, name in generators)
        for name, model in (generators | fitted_models).items()
    ]
    return MethodsDraft(sentences, entries)


def _describe_power(summary: RecoverSummary) -> Iterator[str]:
    yield "For the confusion matrix, each agent was assigned to the model with its best score."
    # An earlier version stored no `ranking_rule`, and counted a lead by any margin.
    if summary.ranking_rule is None:
        yield "Power was the share of groups in which the generating model ranked first."
        return
    yield "Power was the share of groups in which the generating model was called the best."
    if summary.sweep and summary.repeats > 1:
        yield (
            f"A design was recommended if every generating model's power reached {summary.target_power:g} "
            f"with a posterior probability of at least {MIN_TARGET_PROBABILITY:g}, under Jeffreys's prior."
        )


def describe_studies(spec: StoredSpec, summary: RecoverSummary | EquationRecoverySummary) -> Iterator[str]:
    groups = format_count(summary.repeats, "group")
    sizes = format_list((f"{size:,}" for size in summary.participants), "or")
    yield (
        f"In a recovery study (Wilson & Collins, 2019) we simulated {groups} of {sizes} agents from each "
        f"generating model, on {format_task(spec)}."
    )
    if spec["sweep"]:
        yield f"This was done for every combination of {format_settings(spec['sweep'])}."
    if spec["alike"]:
        yield "The agents of a group shared their parameters."
