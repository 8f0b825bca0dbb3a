"""The robustness check: compare the leading models again, with the mechanisms that the data need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from learnfit.comparison.criteria import ModelScores
from learnfit.comparison.decision import DECISIVE_PROBABILITY, decide_comparison
from learnfit.comparison.equivalence import group_equivalent_variants
from learnfit.core.formatting import format_list
from learnfit.core.plan import Steps
from learnfit.inference.estimates import Estimates
from learnfit.inference.laplace_group_fit import LAPLACE_ERROR
from learnfit.inference.mechanisms.search import MechanismSearch, search_mechanisms
from learnfit.inference.mechanisms.variants import Variant, VariantFitter
from learnfit.inference.methods.base import RankingRule
from learnfit.inference.methods.individual import estimate_optimisation_seconds
from learnfit.modelling.bind import BoundModel
from learnfit.modelling.mechanisms import MECHANISMS
from learnfit_schemas.summaries.robustness import RobustnessSummary
from learnfit_schemas.warnings import ResultWarning

# This many of the best-ranked models are checked, and also the one with the fewest parameters.
LEADING_MODEL_COUNT = 3
# The value of the table's column `mechanism` for a model as it was listed.
NO_MECHANISM = "none"
# The cost of checking a model, as a multiple of its optimisation from 16 starts. It assumes two mechanisms.
COST_FACTOR = 3


@dataclass(frozen=True, eq=False)
class RobustnessCheck:
    summary: RobustnessSummary
    table: pd.DataFrame
    warnings: list[ResultWarning]


def estimate_robustness_seconds(bound_models: Sequence[BoundModel]) -> float:
    return COST_FACTOR * estimate_optimisation_seconds(bound_models[: LEADING_MODEL_COUNT + 1])


def run_robustness_check(
    bound_models: Sequence[BoundModel], fits: Sequence[Estimates], scores: ModelScores, seed: int
) -> Steps[RobustnessCheck]:
    """Check the comparison `scores`, which must have a winner. `fits` has an entry for each model."""
    ranking = scores.decision.ranking.tolist()
    smallest_index = min(ranking, key=lambda index: len(bound_models[index].free_indices))
    indices = list(dict.fromkeys([*ranking[:LEADING_MODEL_COUNT], smallest_index]))
    selection = np.flatnonzero(scores.comparable)
    fitter = VariantFitter(selection, int(fits[0].n_observations[selection].sum()), seed)
    search = yield from search_mechanisms(
        [bound_models[index] for index in indices], [fits[index].values for index in indices], fitter
    )
    classes = yield from group_equivalent_variants(search.final_variants if search.needed else [], seed)
    summary = _summarise_search(search, classes or [search.variants[:1]])
    warnings = [] if is_lead_robust(summary) else [_build_warning(summary)]
    return RobustnessCheck(summary, _build_table(search), warnings)


def is_lead_robust(summary: RobustnessSummary) -> bool:
    """Return whether the fit's winner also leads once the models have the needed mechanisms."""
    return summary.winner == summary.models[0]


def is_lead_decisive(summary: RobustnessSummary) -> bool:
    """Return whether the check leaves no doubt about its own winner."""
    return summary.winner_probability is None or summary.winner_probability >= DECISIVE_PROBABILITY


def is_winner_confirmed(summary: RobustnessSummary) -> bool:
    """Return whether the check allows the fit's winner to be called the best."""
    if not summary.mechanisms:
        return summary.winner_without_mechanisms == summary.winner
    return is_lead_robust(summary) and is_lead_decisive(summary)


def format_mechanism_set(names: Sequence[str] | frozenset[str]) -> str:
    return "+".join(name for name in MECHANISMS if name in names) or NO_MECHANISM


def _get_name(variant: Variant) -> str:
    return variant.base.bound_model.name


def _summarise_search(search: MechanismSearch, classes: list[list[Variant]]) -> RobustnessSummary:
    """Each of `classes` of equivalent models is represented by its first, which the fit ranked highest."""
    winners, lead, probability = classes[0], None, None
    if len(classes) > 1:
        log_evidence = np.column_stack([members[0].evidence.log_evidence for members in classes])
        decision = decide_comparison(log_evidence, RankingRule.SUMMED_EVIDENCE)
        winners, probability = classes[decision.winner_index], decision.winner_probability
        first_total, second_total = log_evidence.sum(axis=0)[decision.ranking[:2]]
        lead = first_total - second_total
    return RobustnessSummary(
        mechanisms=list(search.needed),
        winner=_get_name(winners[0]),
        models=[base.bound_model.name for base in search.bases],
        tested=[name for name in MECHANISMS if any(name in base.parameter_counts for base in search.bases)],
        untested={name: reason for base in search.bases for name, reason in base.errors.items()},
        same_as_winner=[_get_name(variant) for variant in winners[1:]],
        winner_without_mechanisms=_get_name(_find_listed_leader(search)),
        lead=lead,
        winner_probability=probability,
    )


def _find_listed_leader(search: MechanismSearch) -> Variant:
    """Return the listed model of highest evidence. Within the error of that, it is the fit's winner."""
    winner, *rivals = (variant for variant in search.variants if not variant.added)
    leader = max([winner, *rivals], key=lambda variant: variant.evidence.total_log_evidence)
    lead = np.mean(leader.evidence.log_evidence - winner.evidence.log_evidence)
    return leader if lead > LAPLACE_ERROR * winner.evidence.fit.is_pruned else winner


def _build_table(search: MechanismSearch) -> pd.DataFrame:
    """Return a row for each variant that was fitted, and the score test's prediction for other mechanisms."""
    rows = []
    for base in search.bases:
        listed, *extended = (variant for variant in search.variants if variant.base is base)
        totals = {NO_MECHANISM: (listed.evidence.total_log_evidence, True)}
        for name, prediction in listed.predictions.items():
            totals[name] = totals[NO_MECHANISM][0] + prediction.gain - listed.compute_penalty(name), False
        for variant in extended:
            totals[format_mechanism_set(variant.added)] = variant.evidence.total_log_evidence, True
        # A model that has some of the needed mechanisms already is listed under all of them too.
        if final := search.get_variant(base, search.needed):
            totals[format_mechanism_set(search.needed)] = final.evidence.total_log_evidence, True
        rows += [(base.bound_model.name, label, *values) for label, values in totals.items()]
    return pd.DataFrame(rows, columns=["model", "mechanism", "log_evidence", "refitted"])


def _build_warning(summary: RobustnessSummary) -> ResultWarning:
    suffix = format_mechanism_set(summary.mechanisms)
    return ResultWarning(
        code="lead_not_robust",
        message=f"{summary.models[0]} leads only while some models lack {format_list(summary.mechanisms)}, "
        f"which the data need. Then {summary.winner} leads. For estimates under that comparison, fit the "
        f"models again with +{suffix} after each name. See the table robustness.",
    )
