"""A model's evidence under a fitted group distribution, charged for that distribution's parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnfit.inference.group import find_estimable_parameters
from learnfit.inference.integrated_bic import compute_integrated_bic_penalty
from learnfit.inference.laplace_group_fit import GroupFit, fit_group, sample_evidence
from learnfit.modelling.bind import ALL_PARTICIPANTS, BoundModel, ParticipantSelection

# With this sample size, a covariance parameter costs 2 in the integrated BIC, as in AIC.
COVARIANCE_SAMPLE_SIZE = float(np.exp(2))


@dataclass(frozen=True, eq=False)
class GroupEvidence:
    """A group fit of `bound_model` to participants who have `observation_count` responses in total."""

    bound_model: BoundModel
    fit: GroupFit
    observation_count: int

    @cached_property
    def estimates(self) -> dict[str, np.ndarray]:
        """The posterior modes [selected participants] of each parameter."""
        return dict(zip(self.bound_model.parameter_names, self.fit.values.T, strict=True))

    @cached_property
    def log_evidence(self) -> np.ndarray:
        """Each participant's log evidence, minus an equal share of the penalty."""
        estimable_count = int(find_estimable_parameters(self.bound_model).sum())
        penalty = compute_group_penalty(estimable_count, self.observation_count)
        return np.asarray(self.fit.log_evidence - penalty / len(self.fit.log_evidence))

    @property
    def total_log_evidence(self) -> float:
        return float(self.log_evidence.sum())


def compute_group_penalty(free_count: int, observation_count: int) -> float:
    """Return the log evidence that is charged for a group distribution of `free_count` parameters."""
    covariance_count = free_count * (free_count + 1) // 2
    return (
        compute_integrated_bic_penalty(
            free_count, covariance_count, observation_count, COVARIANCE_SAMPLE_SIZE
        )
        / 2
    )


def fit_group_evidence(
    bound_model: BoundModel,
    start_values: np.ndarray,
    seed: int,
    selection: ParticipantSelection = ALL_PARTICIPANTS,
) -> GroupFit:
    """Fit a group distribution to the participants in `selection`, and sample their evidence under it.

    `start_values` [all participants, parameters] may contain NaN. They usually depend on priors, so they
    affect the result only if they lead to a clearly better optimum than the default start.
    """
    fit = fit_group(bound_model, start_values, selection, prefer_default_start=True)
    return sample_evidence(bound_model, fit, seed, selection)
