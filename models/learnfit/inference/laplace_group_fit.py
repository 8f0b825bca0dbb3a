"""The maximum likelihood fit of a normal group distribution, fast enough for a search over models.

Participants' parameters are normal on the scale x of `group_scale`, with a full covariance. It may be nearly
singular if the data show no individual differences in some direction. No parameter's prior takes part.

Each round replaces every participant's log-likelihood by a quadratic, and improves the group distribution for
those. The first rounds expand it around the posterior mode (Lindstrom & Bates 1990). That is fast but biased,
so the last rounds match the posterior's moments, from importance draws.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from learnfit.core.plan import BatchOutput
from learnfit.core.random_streams import create_random_stream
from learnfit.core.statistics import compute_t_margin
from learnfit.inference.group_posteriors import (
    MIN_LOG_EVIDENCE,
    GroupLikelihood,
    LikelihoodApproximation,
    integrate_likelihood,
)
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.group_start import initialise_group, initialise_modes, widen_inherited_group
from learnfit.inference.group_table import build_group_table, compute_transformed_sd
from learnfit.inference.group_update import GroupDistribution, GroupUpdate, NormalPosteriors, Quadratics
from learnfit.inference.importance import create_participant_streams
from learnfit.inference.posterior import LocationScale
from learnfit.modelling.bind import ALL_PARTICIPANTS, BoundModel, ParticipantSelection

MAX_LAPLACE_ROUNDS = 10
# The Laplace rounds end when one raises the mean log evidence of a participant by less than this.
LAPLACE_TOLERANCE = 0.1
# The search for a participant's mode continues while a step raises their log density by more than this.
MODE_TOLERANCE, FINAL_MODE_TOLERANCE = 1.0, 0.1
# The limit of a group SD on the log scale. Laplace's approximation fails for a wide distribution.
MAX_LAPLACE_SD, MAX_SAMPLED_SD = 2.0, 3.0
MIN_SAMPLED_ROUNDS, MAX_SAMPLED_ROUNDS = 3, 24
# The sampled rounds end when one changes the summed log evidence by less than the tolerance. Monte Carlo
# error alone causes a change in proportion to the number of elements of the covariance.
TOLERANCE, TOLERANCE_PER_ELEMENT = 0.15, 0.008
# They also continue while a round's draws raise the mean log evidence of a participant by more than this.
SAMPLING_TOLERANCE = 0.1
# Each sampled round raises the weight of the earlier rounds by this, so that the Monte Carlo error falls.
MEMORY_PER_ROUND = 0.2
# The allowance for the error of Laplace's approximation in comparing models, for each participant.
LAPLACE_ERROR = 0.15


@dataclass(frozen=True, eq=False)
class GroupFit:
    """A fitted group distribution of x, and each participant's mode and log evidence under it."""

    mean: np.ndarray
    covariance: np.ndarray
    # The sampling covariance of the mean.
    mean_covariance: np.ndarray
    # Each participant's posterior mode, as x and as the values of all parameters.
    modes: np.ndarray
    values: np.ndarray
    # An approximation of each posterior of x, standardised by the group distribution.
    proposal_mean: np.ndarray
    proposal_factor: np.ndarray
    # By how much each posterior is wider than that approximation: see `LikelihoodApproximation`.
    negative_curvature: np.ndarray
    # It is rough, and its Monte Carlo error and effective sample size are NaN, before `sample_evidence`.
    log_evidence: np.ndarray
    evidence_error: np.ndarray
    evidence_ess: np.ndarray
    # The best summed log evidence by Laplace's approximation, comparable only with that of another fit.
    laplace_log_evidence: np.ndarray
    converged: np.ndarray
    # Whether the fit ended after the Laplace rounds, because it could not reach `min_log_evidence`.
    is_pruned: np.ndarray

    def to_output(self) -> BatchOutput:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @classmethod
    def from_output(cls, output: BatchOutput) -> Self:
        return cls(*(output[item.name] for item in fields(cls)))


class _LaplaceFit(NamedTuple):
    modes: Quadratics
    posteriors: NormalPosteriors
    total_log_evidence: float
    # The rise of `total_log_evidence` in the round that reached it.
    last_gain: float


def fit_group(
    bound_model: BoundModel,
    start_values: np.ndarray,
    selection: ParticipantSelection = ALL_PARTICIPANTS,
    fixed_group: GroupDistribution | None = None,
    min_log_evidence: float = -np.inf,
    *,
    prefer_default_start: bool = False,
    scored: np.ndarray | None = None,
    inherited_group: GroupDistribution | None = None,
    laplace_only: bool = False,
) -> GroupFit:
    """Fit a group distribution to the participants in `selection`, or score them under `fixed_group`.

    `start_values` has shape [all participants, parameters], and may contain NaN. With `prefer_default_start`,
    they are used only if they lead to a clearly better optimum than a start that depends on the bounds alone.
    The group distribution starts near `inherited_group`, if that is given. The fit is pruned if its
    `laplace_log_evidence` is below `min_log_evidence` by more than the gain of the last round, or with
    `laplace_only`.
    """
    likelihood = GroupLikelihood(bound_model, selection, scored)
    if not len(bound_model.free_indices):
        return _score_fixed_parameters(likelihood)
    with np.errstate(all="ignore"):
        x = likelihood.scale.standardise_values(start_values[selection])
        first_x = np.full(x.shape, np.nan) if prefer_default_start else x
        laplace_fit = _run_laplace_rounds(likelihood, first_x, fixed_group, min_log_evidence, inherited_group)
        if prefer_default_start:
            threshold = laplace_fit.total_log_evidence + LAPLACE_ERROR * len(x)
            other_fit = _run_laplace_rounds(likelihood, x, fixed_group, threshold)
            laplace_fit = other_fit if other_fit.total_log_evidence > threshold else laplace_fit
        modes, posteriors, laplace_total, last_gain = laplace_fit
        approximation = LikelihoodApproximation(
            modes, np.zeros_like(modes.curvature), posteriors.log_evidence
        )
        is_pruned = laplace_only or laplace_total + last_gain < min_log_evidence
        converged = True
        if not is_pruned:
            approximation, posteriors, converged = _run_sampled_rounds(
                likelihood, approximation, posteriors, is_group_fixed=fixed_group is not None
            )
            modes = likelihood.step_toward_modes(modes.x, posteriors)
            final_posteriors = modes.compute_posteriors(posteriors.group)
            modes = likelihood.step_toward_modes(modes.x, final_posteriors, FINAL_MODE_TOLERANCE)
            final_total = modes.sum_laplace_evidence(modes.compute_posteriors(posteriors.group))
            laplace_total = max(laplace_total, final_total)
        # Far from the optimum, the extrapolated evidence can be too high by any amount.
        log_evidence = modes.compute_laplace_evidence(posteriors) if is_pruned else posteriors.log_evidence
        proposal = posteriors.to_location_scale()
        update = GroupUpdate(likelihood.scale, approximation.quadratics, MAX_SAMPLED_SD)
    return GroupFit(
        mean=posteriors.group.mean,
        covariance=posteriors.group.covariance,
        mean_covariance=update.compute_mean_covariance(posteriors),
        modes=modes.x,
        values=likelihood.scale.to_values(modes.x),
        proposal_mean=proposal.mean,
        proposal_factor=proposal.factor,
        negative_curvature=approximation.negative_curvature,
        log_evidence=np.maximum(log_evidence, MIN_LOG_EVIDENCE),
        evidence_error=np.full(len(x), np.nan),
        evidence_ess=np.full(len(x), np.nan),
        laplace_log_evidence=np.array(laplace_total),
        converged=np.array(converged),
        is_pruned=np.array(is_pruned),
    )


def _run_laplace_rounds(
    likelihood: GroupLikelihood,
    x: np.ndarray,
    fixed_group: GroupDistribution | None,
    min_log_evidence: float = -np.inf,
    inherited_group: GroupDistribution | None = None,
) -> _LaplaceFit:
    """Alternately improve the group distribution, and move the participants from `x` toward their modes.

    The rounds end early if their total rises too slowly to reach `min_log_evidence`.
    """
    if inherited_group:
        group = widen_inherited_group(likelihood, x, inherited_group)
    else:
        group = fixed_group or initialise_group(likelihood, x)
    modes = initialise_modes(likelihood, x, group)
    posteriors = modes.compute_posteriors(group)
    tolerance = LAPLACE_TOLERANCE * len(x)
    fits = [_LaplaceFit(modes, posteriors, modes.sum_laplace_evidence(posteriors), 0)]
    for round_index in range(MAX_LAPLACE_ROUNDS):
        if fixed_group is None:
            update = GroupUpdate(likelihood.scale, modes, MAX_LAPLACE_SD, round_index)
            posteriors = update.improve_group(posteriors, tolerance / 2)[0]
        modes = likelihood.step_toward_modes(modes.x, posteriors, MODE_TOLERANCE)
        posteriors = modes.compute_posteriors(posteriors.group)
        total = modes.sum_laplace_evidence(posteriors)
        fits.append(_LaplaceFit(modes, posteriors, total, total - fits[-1].total_log_evidence))
        # The rounds do not ascend the evidence exactly, so near its maximum the gain may be negative.
        gain = total - fits[-2].total_log_evidence
        if gain < tolerance or total + gain < min_log_evidence:
            break
    return max(fits, key=lambda fit: fit.total_log_evidence)


def _run_sampled_rounds(
    likelihood: GroupLikelihood,
    approximation: LikelihoodApproximation,
    posteriors: NormalPosteriors,
    is_group_fixed: bool,
) -> tuple[LikelihoodApproximation, NormalPosteriors, bool]:
    """Alternately refine `approximation` and improve the group. Also return whether that converged."""
    rng = create_random_stream(0, "group moments")
    tolerance = TOLERANCE + TOLERANCE_PER_ELEMENT * posteriors.group_factor.size
    for round_index in range(MAX_SAMPLED_ROUNDS):
        memory = MEMORY_PER_ROUND * round_index
        previous_total = posteriors.log_evidence.sum()
        approximation = approximation.refine_by_sampling(likelihood, posteriors, rng, memory)
        posteriors = approximation.quadratics.compute_posteriors(posteriors.group)
        sampling_gain = (posteriors.log_evidence.sum() - previous_total) / len(posteriors.means)
        change = 0.0
        if not is_group_fixed:
            update = GroupUpdate(likelihood.scale, approximation.quadratics, MAX_SAMPLED_SD, round_index)
            posteriors, change = update.improve_group(
                posteriors, tolerance / 2, approximation.negative_curvature
            )
        if (
            round_index + 1 >= MIN_SAMPLED_ROUNDS
            and change < tolerance
            and sampling_gain < SAMPLING_TOLERANCE
        ):
            return approximation, posteriors, True
    return approximation, posteriors, False


def _score_fixed_parameters(likelihood: GroupLikelihood) -> GroupFit:
    """Return the fit of a model without free parameters, whose evidence is its likelihood."""
    participant_count = len(likelihood.participant_indices)
    x = np.empty((participant_count, 0))
    log_evidence = np.maximum(likelihood.compute_value(x[:, None], ALL_PARTICIPANTS)[:, 0], MIN_LOG_EVIDENCE)
    return GroupFit(
        mean=np.empty(0),
        covariance=np.empty((0, 0)),
        mean_covariance=np.empty((0, 0)),
        modes=x,
        values=likelihood.scale.to_values(x),
        proposal_mean=x,
        proposal_factor=np.empty((participant_count, 0, 0)),
        negative_curvature=np.empty((participant_count, 0, 0)),
        log_evidence=log_evidence,
        evidence_error=np.zeros(participant_count),
        evidence_ess=np.full(participant_count, np.nan),
        laplace_log_evidence=np.array(log_evidence.sum()),
        converged=np.array(True),
        is_pruned=np.array(False),
    )


def sample_evidence(
    bound_model: BoundModel, fit: GroupFit, seed: int, selection: ParticipantSelection = ALL_PARTICIPANTS
) -> GroupFit:
    """Return `fit`, of the participants in `selection`, with its `log_evidence` by importance sampling."""
    if not len(bound_model.free_indices):
        return fit
    likelihood = GroupLikelihood(bound_model, selection)
    evidence = integrate_likelihood(
        likelihood,
        GroupDistribution(fit.mean, fit.covariance),
        LocationScale(fit.proposal_mean, fit.proposal_factor),
        create_participant_streams(seed, ["evidence"], likelihood.participant_indices),
    )
    return replace(fit, **evidence._asdict())


def summarise_group_fit(bound_model: BoundModel, fit: GroupFit, signs: np.ndarray) -> pd.DataFrame:
    """Return each free parameter's group median times its entry in `signs`, its interval, and its SD."""
    scale, free_indices = GroupScale(bound_model), bound_model.free_indices
    labels = pd.DataFrame({"parameter": [bound_model.parameter_names[i] for i in free_indices]})
    margin = compute_t_margin(np.sqrt(np.diag(fit.mean_covariance)), len(fit.log_evidence) - 1)
    median, *limits = scale.to_values(fit.mean + np.outer([0, -1, 1], margin))[:, free_indices] * signs
    x_sd = np.sqrt(np.diag(fit.covariance))
    sd = compute_transformed_sd(lambda nodes: scale.to_values(fit.mean + np.outer(nodes, x_sd)).T)
    return build_group_table(labels, median, np.sort(limits, axis=0), sd=sd[free_indices])
