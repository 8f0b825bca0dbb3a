"""The sentences on how models were scored and when one was called the best, for fit and recover jobs."""

import math
from collections.abc import Iterator

from learnfit.comparison.decision import DECISIVE_PROBABILITY, MIN_DIFFERENCE_ERROR
from learnfit.comparison.evidence_basis import MIN_GROUP_SIZE, MIN_PARTICIPANTS_PER_PARAMETER
from learnfit.core.formatting import CRITERION_LABELS, format_list
from learnfit.inference.group_evidence import COVARIANCE_SAMPLE_SIZE
from learnfit.inference.methods.base import FitMethod, RankingRule
from learnfit_schemas.summaries.ranking import RankingSummary

RANDOM_EFFECTS_SELECTION = "random-effects selection (Stephan et al., 2009; Rigoux et al., 2014)"
GROUP_EVIDENCE = (
    "the log evidence under a group distribution, which was fitted to each model by maximum marginal "
    "likelihood. It was multivariate normal on the logit of each proportion, the log of each other parameter "
    "of one sign, and the value of the rest. Participants' parameters were integrated out by importance "
    "sampling, and the evidence was charged half the log of the number of responses for each mean and "
    f"{math.log(COVARIANCE_SAMPLE_SIZE) / 2:g} for each variance or covariance"
)
_MIN_GROUP = f"{MIN_GROUP_SIZE} participants, and {MIN_PARTICIPANTS_PER_PARAMETER} for each free parameter"


def describe_scoring(
    summary: RankingSummary, method: FitMethod, *, varies_by_design: bool = False
) -> Iterator[str]:
    """Say what each participant's score is. With `varies_by_design`, the groups have several sizes."""
    if method.ranking_rule is not RankingRule.RANDOM_EFFECTS and not summary.unstated_priors:
        # The method's own description defines its evidence, and `describe_decision` names the criterion.
        return
    if not summary.unstated_priors:
        basis = " under its priors" if summary.ranked_by == "log_evidence" else ""
        yield f"Each model's score for a participant was its {CRITERION_LABELS[summary.ranked_by]}{basis}."
        return
    parameters = format_list(
        f"{format_list(names)} in {model}" for model, names in summary.unstated_priors.items()
    )
    yield f"No prior had been stated for {parameters}, so the priors were not used to compare the models."
    if summary.ranked_by == "log_evidence" or varies_by_design:
        yield f"Instead, all were scored by {GROUP_EVIDENCE}."
    if summary.ranked_by == "bic" or varies_by_design:
        yield (
            f"A group distribution needs at least {_MIN_GROUP}, so "
            f"{'smaller groups' if varies_by_design else 'all'} were scored by each participant's BIC."
        )


def describe_decision(summary: RankingSummary, method: FitMethod, dirichlet_prior: int = 1) -> Iterator[str]:
    """Say how the participants' scores gave each model's probability of being the best."""
    # An earlier version stored no `ranking_rule`, and had other thresholds.
    has_threshold = summary.ranking_rule is not None
    if method.ranking_rule is RankingRule.RANDOM_EFFECTS:
        yield f"Models were ranked by {RANDOM_EFFECTS_SELECTION} with a Dirichlet prior of {dirichlet_prior}."
        probability = "its protected exceedance probability"
    else:
        yield f"Models were ranked by their summed {CRITERION_LABELS[summary.ranked_by]}."
        if has_threshold:
            yield (
                "Each rival's odds against the leader came from a one-sided paired t test of the "
                f"participants' differences, with a standard error of the sum of at least "
                f"{MIN_DIFFERENCE_ERROR:g} and, for n participants, a probability of at least 2^−n."
            )
        probability = "its probability, after normalising those odds,"
    if has_threshold:
        yield f"A model was called the best only if {probability} was at least {DECISIVE_PROBABILITY:g}."
