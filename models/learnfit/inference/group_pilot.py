"""Hyperpriors for the parameters of `hierarchical` and `mcmc` that have no stated prior.

Hyperpriors derive from a parameter's prior. The default prior spans the bounds, so their width would decide
the group's SD, and with it the evidence. Such a parameter takes its scale from a pilot group fit instead.
"""

from dataclasses import replace

import numpy as np

from learnfit.core.plan import BatchOutput, Stage, Steps
from learnfit.inference.estimates import Estimates
from learnfit.inference.group import GroupDesign
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.laplace_group_fit import GroupFit, fit_group
from learnfit.inference.transforms import unconstrain_parameters

# The substitute prior's SD, as a multiple of the SD of a participant's estimate around the group mean.
PRIOR_SD_FACTOR = 2.0


def replace_unstated_priors(
    design: GroupDesign, modes: Estimates, scored: np.ndarray | None
) -> Steps[tuple[GroupDesign, Estimates]]:
    """Return `design` with hyperpriors that do not depend on inactive bounds, and the modes to start from."""
    bound_model, scale = design.bound_model, GroupScale(design.bound_model)
    participant_indices = np.flatnonzero(np.isfinite(modes.nll))
    design.require_participants(len(participant_indices))
    has_stated_prior = np.array(
        [bound_model.parameters[i].has_stated_prior for i in bound_model.free_indices]
    )
    is_replaced = ~(has_stated_prior | scale.is_proportion)
    if not is_replaced.any():
        return design, modes

    def run_batch(_: int) -> BatchOutput:
        return fit_group(
            bound_model, modes.values, participant_indices, prefer_default_start=True, scored=scored
        ).to_output()

    (output,) = yield Stage("pilot group", 1, run_batch, 0.0)
    pilot = GroupFit.from_output(output)
    x_sd = PRIOR_SD_FACTOR * np.sqrt(len(participant_indices) * np.diag(pilot.mean_covariance))
    x = pilot.mean + np.outer([0, -1, 1], x_sd)
    z_mean, z_lower, z_upper = unconstrain_parameters(bound_model, scale.to_values(x))
    z_sd = np.clip(np.abs(z_upper - z_lower) / 2, 1e-9, design.scale)
    # On a bound z is flat in x, and the default prior's SD is kept.
    z_sd = np.where(np.isclose(z_mean, [z_lower, z_upper], atol=0).any(axis=0), design.scale, z_sd)
    prior_mean, prior_sd = design.prior_mean.copy(), design.prior_sd.copy()
    prior_mean[0, is_replaced], prior_sd[0, is_replaced] = z_mean[is_replaced], z_sd[is_replaced]
    values = modes.values.copy()
    values[participant_indices] = pilot.values
    design = replace(design, prior_mean=prior_mean, prior_sd=prior_sd, scale=prior_sd[0])
    return design, replace(modes, values=values)
