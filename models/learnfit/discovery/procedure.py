"""The sentences of a methods paragraph that say what a discovery did."""

from collections.abc import Iterator

from learnfit.core.formatting import format_count, format_list
from learnfit.discovery.base_model import Mechanisms
from learnfit.discovery.flexible_curve import FLEXIBLE_CURVE
from learnfit.discovery.rating_jitter import MIN_CENSORING_MARGIN, RATING_JITTER_SD
from learnfit.discovery.scoring import (
    FLEXIBLE_CURVE_PENALTY,
    MIN_STANDARD_ERRORS,
    REGULAR_LAPLACE_ERROR,
    SYMBOL_PENALTY,
)
from learnfit.discovery.search import EquationSearch
from learnfit.discovery.sindy_description import describe_sindy_checks, describe_sindy_method
from learnfit_schemas.discover import DiscoverSpec, DiscoveryOptions


def describe_selection(options: DiscoveryOptions, search: EquationSearch) -> list[str]:
    """Return sentences on how the method of `options` selects an equation."""
    if options.sindy:
        return describe_sindy_method(options.sindy, options.resamples or 0)
    return [*_describe_rating_filter(search), *_describe_search(search), *_describe_score(search)]


def describe_discovery_procedure(
    spec: DiscoverSpec, search: EquationSearch, mechanisms: Mechanisms
) -> list[str]:
    """Return sentences on how a discover job selected and assessed its equation. It added `mechanisms`."""
    resample_count = spec.resamples or 0
    sentences = describe_selection(spec, search)
    if spec.sindy:
        return [
            *sentences,
            *describe_sindy_checks(spec.sindy, resample_count, spec.folds),
            "The held-out scores, and the learners of the null check, came from fits of a hidden value.",
            *_describe_rating_filter(search),
            *_describe_selected_mechanisms(search, mechanisms, "the delta rule"),
        ]
    return [
        *sentences,
        *_describe_selected_mechanisms(search, mechanisms, "the best equation"),
        *_describe_checks(resample_count, spec.folds),
    ]


def _describe_rating_filter(search: EquationSearch) -> Iterator[str]:
    template = search.bound_template.template
    if template.is_rating_filter:
        yield (
            "Ratings were modelled by a Kalman filter with noise in both the hidden value and the report, "
            "and with a free initial value. For that model, each rating was drawn uniformly from the "
            f"interval that rounds to it, normal noise with an SD of {RATING_JITTER_SD:g} was added, and "
            f"ratings within half a step (at least {MIN_CENSORING_MARGIN:g}) of either end were censored."
        )


def _describe_search(search: EquationSearch) -> Iterator[str]:
    term_limit = min(search.max_terms, len(search.library.terms))
    yield (
        f"Equations of up to {format_count(term_limit, 'term')} were searched greedily, by adding, dropping "
        "and swapping terms and by tying their coefficients so that the update is 0 where Q equals r."
    )
    if names := _omit_flexible_curve(search.candidate_mechanisms):
        yield f"The same search added and dropped the mechanisms {format_list(names)}."
    if FLEXIBLE_CURVE in search.candidate_mechanisms:
        yield (
            "A leading equation that had a non-linear term or needed report_mapping was also compared with "
            "the delta rule under a flexible report curve, which adds a floor, a ceiling and a skew."
        )


def _describe_score(search: EquationSearch) -> Iterator[str]:
    yield (
        "Each equation was fitted as the update of a hidden value. Participants' parameters, on an unbounded "
        "scale, were normally distributed with a full covariance, and were integrated out by Laplace's "
        "approximation and, for candidates near the lead, by importance sampling."
    )
    yield (
        "The score was −2 × the log evidence, plus log(responses) for each group mean, log(participants) but "
        f"at least 2 for each variance and covariance, and {SYMBOL_PENALTY:g} for each symbol in a term."
    )
    yield (
        f"Unless it had fewer parameters, an equation replaced the leader only if it led by "
        f"{MIN_STANDARD_ERRORS:g} standard errors across participants, or by the error of Laplace's "
        f"approximation in the leader's score beyond {REGULAR_LAPLACE_ERROR:g} for each participant."
    )
    if _omit_flexible_curve(search.candidate_mechanisms):
        yield "A variance or covariance of an added mechanism cost 2."
    if FLEXIBLE_CURVE in search.candidate_mechanisms:
        yield f"Each mean, variance and covariance of the flexible curve cost {FLEXIBLE_CURVE_PENALTY:g}."


def _describe_checks(resample_count: int, fold_count: int) -> list[str]:
    """Return sentences on the stability of the terms and on the held-out scores."""
    return [
        f"Each term's stability is the share of {resample_count:,} resamples of the participants in which "
        "the best of the scored equations, without refitting, had that term.",
        f"The rule was compared with standard rules on participants who were held out in {fold_count} folds, "
        "with the same mechanisms and the same family of group distributions for every rule.",
    ]


def _describe_selected_mechanisms(
    search: EquationSearch, mechanisms: Mechanisms, subject: str
) -> Iterator[str]:
    if mechanisms:
        yield f"The data needed {format_list(mechanisms)} with {subject}, and its rivals had the same."
    elif names := _omit_flexible_curve(search.candidate_mechanisms):
        yield f"Adding {format_list(names, 'or')} did not improve the score of {subject}."


def _omit_flexible_curve(mechanisms: Mechanisms) -> list[str]:
    return [name for name in mechanisms if name != FLEXIBLE_CURVE]
