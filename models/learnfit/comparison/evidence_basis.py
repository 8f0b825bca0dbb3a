"""The distribution over which the compared models' parameters are integrated to give their evidence.

A parameter without a stated prior has one that is nearly flat between its bounds. Evidence under it falls
with the log of their width, so the bounds would choose the winner. Evidence under a fitted group distribution
does not, but it is on another scale, so all models of a comparison have the same basis.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from learnfit.core.plan import BatchOutput, Stage, Steps
from learnfit.inference.estimates import ModelFit
from learnfit.inference.group_evidence import GroupEvidence, fit_group_evidence
from learnfit.inference.methods.base import FitMethod
from learnfit.inference.methods.individual import estimate_optimisation_seconds
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.summaries.ranking import EvidenceBasis
from learnfit_schemas.warnings import ResultWarning

# A group distribution is fitted to at least this many participants, and to at least this many for each free
# parameter. With fewer, its covariance is mostly undetermined. The limits are low because BIC, the
# alternative, favours the smaller model. Random effects are never decisive below `MIN_GROUP_SIZE`.
MIN_GROUP_SIZE = 5
MIN_PARTICIPANTS_PER_PARAMETER = 1
# The cost of the evidence under a group distribution, as a multiple of an optimisation from 16 starts.
GROUP_EVIDENCE_COST_FACTOR = 2


def find_unstated_priors(method: FitMethod, bound_models: Sequence[BoundModel]) -> dict[str, list[str]]:
    """Return each model's free parameters whose unstated priors would affect a ranking by `method`."""
    if len(bound_models) == 1 or method.pools_participants or not method.computes_evidence:
        return {}
    names_by_model = {
        bound_model.name: [
            parameter.name
            for parameter in bound_model.parameters
            if parameter.fixed is None and not parameter.has_stated_prior
        ]
        for bound_model in bound_models
    }
    return {model_name: names for model_name, names in names_by_model.items() if names}


def choose_evidence_basis(
    method: FitMethod, bound_models: Sequence[BoundModel], participant_count: int
) -> EvidenceBasis | None:
    """Return the basis for a comparison over `participant_count` participants, or None to rank by BIC."""
    if not method.computes_evidence:
        return None
    if method.pools_participants:
        return "group_distributions"
    if not find_unstated_priors(method, bound_models):
        return "priors"
    free_count = max(len(bound_model.free_indices) for bound_model in bound_models)
    if participant_count >= max(MIN_GROUP_SIZE, MIN_PARTICIPANTS_PER_PARAMETER * free_count):
        return "group_distributions"
    return None


def needs_group_fits(method: FitMethod, basis: EvidenceBasis | None) -> bool:
    """Return whether `apply_evidence_basis` fits group distributions, because `method` itself does not."""
    return basis == "group_distributions" and not method.pools_participants


def estimate_basis_seconds(
    method: FitMethod, basis: EvidenceBasis | None, bound_models: Sequence[BoundModel]
) -> float:
    """Return the approximate time of `apply_evidence_basis` on one core."""
    if not needs_group_fits(method, basis):
        return 0.0
    return GROUP_EVIDENCE_COST_FACTOR * estimate_optimisation_seconds(bound_models)


def apply_evidence_basis(
    method: FitMethod,
    basis: EvidenceBasis | None,
    bound_models: Sequence[BoundModel],
    fits: Sequence[ModelFit],
    comparable: np.ndarray,
    seed: int,
) -> Steps[list[ModelFit]]:
    """Return the `fits` of `method` with their log evidence on `basis`, or with none. Estimates are kept.

    Group distributions are fitted to the participants that the mask `comparable` selects.
    """
    if basis is None:
        return [_replace_evidence(fit, np.full(len(comparable), np.nan)) for fit in fits]
    if not needs_group_fits(method, basis) or not comparable.any():
        return list(fits)
    selection = np.flatnonzero(comparable)

    def run_batch(index: int) -> BatchOutput:
        bound_model, estimates = bound_models[index], fits[index].estimates
        if not len(bound_model.free_indices):
            return {"log_evidence": -estimates.nll[selection], "converged": np.array(True)}
        group_fit = fit_group_evidence(bound_model, estimates.values, seed, selection)
        evidence = GroupEvidence(bound_model, group_fit, int(estimates.n_observations[selection].sum()))
        return {"log_evidence": evidence.log_evidence, "converged": group_fit.converged}

    outputs = yield Stage("fit group distributions", len(bound_models), run_batch)
    rescored_fits = []
    for bound_model, fit, output in zip(bound_models, fits, outputs, strict=True):
        log_evidence = np.full(len(comparable), np.nan)
        log_evidence[selection] = output["log_evidence"]
        warnings = [] if output["converged"] else [_create_convergence_warning(bound_model.name)]
        rescored_fits.append(replace(_replace_evidence(fit, log_evidence), warnings=fit.warnings + warnings))
    return rescored_fits


def _replace_evidence(fit: ModelFit, log_evidence: np.ndarray) -> ModelFit:
    """Return `fit` with `log_evidence`, and without the Monte Carlo diagnostics of its former evidence."""
    missing = np.full(len(log_evidence), np.nan)
    estimates = replace(
        fit.estimates, log_evidence=log_evidence, evidence_error=missing, evidence_ess=missing
    )
    return replace(fit, estimates=estimates)


def _create_convergence_warning(model_name: str) -> ResultWarning:
    return ResultWarning(
        code="not_converged",
        message=f"The group distribution of {model_name} did not converge, so its log evidence may be too "
        "low. State a `prior` for every parameter, or use the method hierarchical.",
    )
