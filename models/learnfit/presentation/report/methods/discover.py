"""The methods of a discover job, and of a recover job that runs discoveries."""

import re
from collections.abc import Iterator, Sequence

from learnfit import catalogue
from learnfit.core.formatting import format_count, format_list
from learnfit.discovery.sindy_description import describe_sindy_checks, describe_sindy_method
from learnfit.presentation.report.methods.data import describe_preparation, format_trials
from learnfit.presentation.report.methods.draft import (
    MethodsDraft,
    ModelEntry,
    StoredSpec,
    format_settings,
    get_catalogue_name,
)
from learnfit.presentation.report.methods.recover import describe_studies
from learnfit.presentation.report.methods.simulate import format_parameter_sources
from learnfit_schemas.sindy import SindyOptions
from learnfit_schemas.summaries.discover import DiscoverSummary
from learnfit_schemas.summaries.models import ModelDescription
from learnfit_schemas.summaries.recover import EquationRecoverySummary


def describe_discovery(spec: StoredSpec, summary: DiscoverSummary) -> MethodsDraft:
    sentences = [
        f"We searched for the learning rule of the model {summary.model} in {format_trials(summary.data)}.",
        *describe_preparation(summary.data),
        _describe_terms(spec),
        *(
            f"The term {term} was not used, since it {reason.replace('`', '')}."
            for term, reason in summary.terms_left_out.items()
        ),
        *(
            summary.procedure
            or [*_describe_unrecorded_search(spec, [spec["model"]]), *_describe_unrecorded_checks(spec)]
        ),
        *([summary.scale] if summary.scale else []),
    ]
    if summary.base_model is None:
        return MethodsDraft(sentences, [])
    sentences.append("The model below has the selected equation as its rule learn.")
    return MethodsDraft(sentences, [ModelEntry(summary.base_model)], _find_mechanism_names(summary.procedure))


def describe_equation_recovery(spec: StoredSpec, summary: EquationRecoverySummary) -> MethodsDraft:
    sentences = [
        *describe_studies(spec, summary),
        f"The generating models were {format_list(summary.models)}.",
    ]
    if parameters := format_settings(spec["parameters"] | spec["parameters_of"]):
        sentences.append(f"Their agents had {parameters}.")
    if not spec["from_fit"]:
        sentences += _describe_default_sources(spec["draw_from"], summary.generator_descriptions)
    sentences += [
        "Each group was put through a discovery, and a form counted as exact when its set of terms was.",
        _describe_terms(spec["discover"]),
        *(
            summary.procedure
            or _describe_unrecorded_search(spec["discover"], spec["generators"] or spec["models"])
        ),
    ]
    entries = [ModelEntry(model, is_generator=True) for model in summary.generator_descriptions]
    return MethodsDraft(sentences, entries, _find_mechanism_names(summary.procedure))


def _describe_default_sources(draw_from: str, generators: Sequence[ModelDescription]) -> Iterator[str]:
    if not generators:
        yield f"Other parameters were drawn from their {draw_from} distributions."
    for model in generators:
        sources = {
            name: getattr(parameter, draw_from) if parameter.fixed is None else parameter.fixed
            for name, parameter in model.parameters.items()
        }
        yield f"Unless set above, the agents of {model.name} had {format_parameter_sources(sources)}."


def _find_mechanism_names(sentences: Sequence[str]) -> list[str]:
    words = re.findall(r"\w+", " ".join(sentences))
    return [name for name in catalogue.list_names("mechanism") if name in words]


def _describe_terms(options: StoredSpec) -> str:
    terms = format_list(options["terms"])
    return f"The candidate terms were {terms}. Q is the value, r its target and t the trial."


def _describe_unrecorded_search(
    options: StoredSpec, model_specs: Sequence[str | StoredSpec]
) -> Iterator[str]:
    """Describe the search of versions 0.1 and 0.2, which stored no description. Its constants are theirs."""
    if options["sindy"]:
        yield from describe_sindy_method(SindyOptions(**options["sindy"]), options["resamples"])
        return
    if "rating" in map(get_catalogue_name, model_specs):
        yield (
            "Normal noise with an SD of 0.002 was added to the ratings, which were modelled by a Kalman "
            "filter with noise in both the value and the report, and a free initial value."
        )
    yield (
        f"Equations of up to {format_count(options['max_terms'], 'term')} were searched by adding, dropping "
        "and swapping terms. Each was fitted as the update of a hidden value, with parameters from a "
        "multivariate normal group distribution. Its score was −2 × the log evidence, plus the log of the "
        "number of responses for each group mean, the log of the number of participants (or 2 if larger) for "
        "each variance or covariance, and 4 for each symbol in its terms."
    )


def _describe_unrecorded_checks(spec: StoredSpec) -> Sequence[str]:
    if spec["sindy"]:
        return describe_sindy_checks(SindyOptions(**spec["sindy"]), spec["resamples"], spec["folds"])
    return [
        f"Each term's stability is its share of {spec['resamples']:,} resamples of the participants. The "
        f"rule was compared with standard rules on participants who were held out in {spec['folds']} folds."
    ]
