"""The methods `ml` and `map`, which fit each participant separately."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from learnfit.core import costs
from learnfit.core.formatting import format_count
from learnfit.core.plan import BatchOutput, Stage, Steps, split_into_batches
from learnfit.engine.kernels import LANES
from learnfit.inference.estimates import Estimates, ModelFit
from learnfit.inference.evidence import integrate_posterior
from learnfit.inference.methods.base import FitMethod
from learnfit.inference.modes import find_modes
from learnfit.inference.posterior import IndependentPriors, fit_laplace
from learnfit.inference.starts import build_nested_starts
from learnfit.inference.transforms import unconstrain_parameters
from learnfit.modelling.bind import BoundModel, Likelihood

# The cost of the log evidence, as a multiple of an optimisation from 16 starts.
EVIDENCE_COST_FACTOR = 2


def estimate_optimisation_seconds(bound_models: Sequence[BoundModel]) -> float:
    """Return the time to optimise all `bound_models` for all participants from 16 starts."""
    trials = bound_models[0].trials
    return sum(
        costs.OPTIMISATION.estimate_seconds(
            len(trials.participants), len(trials.reset) * (1 + len(bound_model.free_indices) ** 1.5)
        )
        for bound_model in bound_models
    )


class IndividualMethod(FitMethod):
    """Multi-start optimisation for each participant, optionally followed by importance sampling."""

    maximises_posterior: ClassVar[bool]
    objective_description: ClassVar[str]

    @property
    def computes_evidence(self) -> bool:
        return self.options.evidence

    @property
    def uses_parameter_priors(self) -> bool:
        return self.maximises_posterior or self.options.evidence

    def estimate_seconds(self, bound_models: Sequence[BoundModel]) -> float:
        factor = self.options.starts / 16 + (EVIDENCE_COST_FACTOR if self.options.evidence else 0)
        return factor * estimate_optimisation_seconds(bound_models)

    def fit_models(
        self, bound_models: Sequence[BoundModel], seed: int, scored: np.ndarray | None = None
    ) -> Steps[list[ModelFit]]:
        participant_count = len(bound_models[0].participant_range)
        batches = split_into_batches(
            participant_count, self.estimate_seconds(bound_models) / participant_count
        )

        def run_batch(index: int) -> BatchOutput:
            output: BatchOutput = {}
            for model_index, estimates in enumerate(
                self._fit_batch(bound_models, batches[index], seed, scored)
            ):
                output |= estimates.to_output(model_index)
            return output

        outputs = list((yield Stage("fit", len(batches), run_batch)))
        return [ModelFit(Estimates.from_outputs(outputs, index)) for index in range(len(bound_models))]

    def _fit_batch(
        self,
        bound_models: Sequence[BoundModel],
        participant_range: range,
        seed: int,
        scored: np.ndarray | None,
    ) -> list[Estimates]:
        """Fit the models in order of size, so that the optima of smaller ones are starts for larger ones."""
        fits: dict[BoundModel, Estimates] = {}
        for bound_model in sorted(bound_models, key=lambda bound_model: len(bound_model.free_indices)):
            smaller_fits = [
                (other, estimates.values)
                for other, estimates in fits.items()
                if len(other.free_indices) < len(bound_model.free_indices)
            ]
            likelihood = bound_model.build_likelihood(participant_range, scored)
            nested_starts = build_nested_starts(bound_model, smaller_fits)
            modes = find_modes(likelihood, self.maximises_posterior, self.options.starts, seed, nested_starts)
            fits[bound_model] = _add_evidence(likelihood, modes, seed) if self.options.evidence else modes
        return [fits[bound_model] for bound_model in bound_models]

    def describe_estimation(self) -> list[str]:
        starts = format_count(self.options.starts, "starting point")
        if self.options.starts >= LANES:
            starts = f"at least {starts}"
        sentences = [
            f"Each participant's parameters were estimated by {self.objective_description}, from {starts}."
        ]
        if self.options.evidence:
            sentences.append(
                "The log evidence and 95% posterior intervals were found by adaptive importance sampling."
            )
        return sentences


class MaximumLikelihood(IndividualMethod):
    maximises_posterior = False
    objective_description = "maximum likelihood"


class MaximumAPosteriori(IndividualMethod):
    maximises_posterior = True
    objective_description = "the mode of their posterior (maximum a posteriori)"


def _add_evidence(likelihood: Likelihood, modes: Estimates, seed: int) -> Estimates:
    """Return `modes` with each participant's log evidence and posterior intervals."""
    bound_model, participant_range = likelihood.bound_model, likelihood.participant_range
    if not len(bound_model.free_indices):
        return replace(modes, log_evidence=-modes.nll, evidence_error=0 * modes.nll)
    prior = IndependentPriors(bound_model, len(participant_range))
    proposal = fit_laplace(likelihood, prior, unconstrain_parameters(bound_model, modes.values))
    posterior = integrate_posterior(likelihood, prior, proposal, seed)
    return posterior.update_estimates(modes, bound_model.estimable[participant_range])
