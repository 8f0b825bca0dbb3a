"""The verdict of a fit job."""

from collections.abc import Iterator

from learnfit.comparison.criteria import ModelScores
from learnfit.comparison.decision import (
    DECISIVE_PROBABILITY,
    compute_difference_errors,
    decide_comparison,
    format_probability,
)
from learnfit.comparison.robustness import is_lead_robust
from learnfit.core.formatting import CRITERION_LABELS
from learnfit.inference.methods.base import RankingRule
from learnfit.jobs.fit.plan import FitOutcome
from learnfit.presentation.verdicts.mechanisms import describe_mechanisms
from learnfit.presentation.verdicts.predictive_check import format_check_outcome
from learnfit.presentation.verdicts.ranking import describe_unstated_priors
from learnfit.presentation.verdicts.robustness import (
    describe_robustness,
    describe_untested_mechanisms,
    format_lost_lead,
)
from learnfit_schemas.summaries.fit import FitSummary


def format_fit_verdict(outcome: FitOutcome) -> str:
    """State which model leads, by how much, and whether its simulations reproduce the behaviour."""
    summary, codes = outcome.summary, {warning.code for warning in outcome.warnings}
    if summary.winner is None:
        return (
            "No participant was fitted by every model on the same responses, so there is nothing to compare."
        )
    count = summary.participants_compared
    sample = "1 participant" if count == 1 else f"{count} participants"
    robustness = summary.robustness
    has_lost_lead = robustness is not None and not is_lead_robust(robustness)
    sentences = [format_lost_lead(robustness)] if robustness and has_lost_lead else []
    if "not_converged" in codes:
        sentences.append("Some fits did not converge, so read the warnings first.")
    if len(summary.models) == 1:
        sentences.append(f"{summary.winner} was fitted to {sample}, with no other model to compare.")
    else:
        claim = _choose_claim(summary)
        sentences.append(f"{summary.winner} {claim}: {_format_lead(outcome.scores, sample)}.")
        sentences += [*_describe_other_rule(outcome.scores), *describe_unstated_priors(summary)]
    if robustness:
        sentences += [] if has_lost_lead else describe_robustness(robustness)
        sentences += describe_untested_mechanisms(robustness)
    if "mechanisms" in outcome.tables:
        sentences += describe_mechanisms(outcome.tables["mechanisms"])
    sentences += [format_check_outcome(check) for check in summary.checks if check.model == summary.winner]
    return " ".join(sentences)


def _choose_claim(summary: FitSummary) -> str:
    """Return the predicate for the winner. It is the best only if the robustness check agrees."""
    robustness = summary.robustness
    if robustness and not is_lead_robust(robustness):
        return "is ahead only as the models were listed"
    if summary.decisive:
        return "is the best of these models"
    is_clear_as_listed = (summary.winner_probability or 0) >= DECISIVE_PROBABILITY
    return "is ahead in the first comparison" if is_clear_as_listed else "is ahead, but not clearly"


def _format_lead(scores: ModelScores, sample: str) -> str:
    """State the evidence for the leading model under the ranking rule. `sample` counts the participants."""
    best_index, second_index = scores.decision.ranking[:2]
    criterion, probability = CRITERION_LABELS[scores.ranked_by], scores.decision.winner_probability
    if scores.ranking_rule is RankingRule.RANDOM_EFFECTS:
        return (
            f"by {criterion}, an estimated {scores.selection.frequency[best_index]:.0%} of people follow it "
            f"({sample}; protected exceedance probability {format_probability(probability)})"
        )
    log_evidence = scores.get_log_evidence()
    differences = log_evidence[:, best_index] - log_evidence[:, second_index]
    source = "PSIS-LOO; " if scores.ranking_rule is RankingRule.LEAVE_ONE_OUT else ""
    return (
        f"over {sample} its log evidence is {differences.sum():.1f} above the next model's ({source}standard "
        f"error {compute_difference_errors(differences):.1f}; probability of being the best "
        f"{format_probability(probability)})"
    )


def _describe_other_rule(scores: ModelScores) -> Iterator[str]:
    """Explain the column `pxp` where it does not rank the models and would lead to another conclusion."""
    decision = scores.decision
    other = decide_comparison(scores.get_log_evidence(), RankingRule.RANDOM_EFFECTS)
    outcomes = {item.winner_index if item.is_decisive else None for item in (decision, other)}
    if len(outcomes) > 1:
        yield (
            "This method takes everyone to follow one model. Whether most people taken singly favour it is "
            f"another question (pxp {format_probability(other.probabilities[decision.winner_index])})."
        )
