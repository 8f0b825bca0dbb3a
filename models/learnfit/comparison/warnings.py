"""The warnings of a fit: failed or unreliable estimates, and an inconclusive comparison."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtri

from learnfit.comparison.criteria import ModelScores
from learnfit.data.table import format_value_list
from learnfit.inference.estimates import Estimates
from learnfit_schemas.warnings import ResultWarning

# The fraction of fitted participants who may have an estimate at a bound without a warning.
MAX_AT_BOUND_FRACTION = 0.2
# The effective sample size below which a log evidence is reported as imprecise.
MIN_EVIDENCE_ESS = 50
# If more models than this have the same problem, they share one warning.
MAX_SEPARATE_WARNINGS = 3
# The end of the message for each code that `_flag_participants` returns.
MESSAGES_BY_CODE = {
    "not_converged": "the search did not converge. Try more `starts`.",
    "runaway_values": "a value ran away to ±1000, so the fit says little about learning.",
    "values_out_of_range": "a learned value left its range.",
    "many_at_bounds": "an estimate sits on a bound. Stronger priors or a group method give steadier ones.",
    "evidence_imprecise": "the evidence rests on few draws. See evidence_error.",
}


def collect_fit_warnings(
    scores: ModelScores, fits: Sequence[Estimates], participants: Sequence[str], pools_participants: bool
) -> Iterator[ResultWarning]:
    """Yield the warnings about `fits`, which has an entry for each of `scores.models`."""
    names = np.array(participants, dtype=object)

    def describe_participants(mask: np.ndarray) -> str:
        return f"{mask.sum()} of {len(names)} participants ({format_value_list(list(names[mask]))})"

    failed = np.any([np.isnan(fit.nll) for fit in fits], axis=0)
    if failed.any():
        yield ResultWarning(
            code="not_fitted",
            message=f"{describe_participants(failed)} could not be fitted. They have no trial to score, no "
            "value of a column that modulates a parameter, or responses that a model holds impossible or "
            "undefined. They are left out of the comparison.",
        )
    has_unequal_counts = ~scores.comparable & ~failed
    if has_unequal_counts.any():
        yield ResultWarning(
            code="different_observations",
            message="The models score different numbers of responses for "
            f"{describe_participants(has_unequal_counts)}, so they cannot be compared there. See "
            "n_observations in the table fits.",
        )
    model_flags = [_flag_participants(fit, pools_participants) for fit in fits]
    for code, message in MESSAGES_BY_CODE.items():
        masks = {
            model: flags[code]
            for model, flags in zip(scores.models, model_flags, strict=True)
            if flags[code].any()
        }
        if len(masks) > MAX_SEPARATE_WARNINGS:
            masks = {f"{len(masks)} of the models": np.any(list(masks.values()), axis=0)}
        for label, mask in masks.items():
            yield ResultWarning(
                code=code, message=f"In {label}, for {describe_participants(mask)}, {message}"
            )
    at_chance = np.all([is_at_chance(fit) for fit in fits], axis=0)
    if at_chance.any():
        yield ResultWarning(
            code="no_better_than_chance",
            message=f"For {describe_participants(at_chance)}, no model predicts the choices better than "
            "guessing does. Their estimates mean little.",
        )
    if scores.comparable.any() and not scores.decision.is_decisive:
        first, second = (scores.models[index] for index in scores.decision.ranking[:2])
        yield ResultWarning(
            code="models_indistinguishable",
            message=f"These data do not tell {first} from {second}. A recover job shows how many trials or "
            "participants would.",
        )


def _flag_participants(fit: Estimates, pools_participants: bool) -> dict[str, np.ndarray]:
    """Return a mask of the affected participants for each code in `MESSAGES_BY_CODE`."""
    is_fitted = np.isfinite(fit.nll)
    at_bound = fit.at_bound.any(axis=1)
    empty_mask = np.zeros_like(is_fitted)
    has_many_at_bounds = at_bound.sum() > MAX_AT_BOUND_FRACTION * is_fitted.sum()
    return {
        # A group method reports its convergence itself.
        "not_converged": empty_mask if pools_participants else is_fitted & ~fit.converged,
        "runaway_values": is_fitted & fit.runaway,
        "values_out_of_range": is_fitted & fit.out_of_range & ~fit.runaway,
        "many_at_bounds": at_bound if has_many_at_bounds else empty_mask,
        "evidence_imprecise": fit.evidence_ess < MIN_EVIDENCE_ESS,
    }


def is_at_chance(fit: Estimates) -> np.ndarray:
    """Return, for each participant, whether a likelihood-ratio test against random choice has p > 0.05."""
    return np.asarray(2 * (fit.chance_nll - fit.nll) < chdtri(np.maximum(fit.n_parameters, 1), 0.05))
