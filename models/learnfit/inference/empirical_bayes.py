"""Empirical Bayes: the group distribution by Monte Carlo expectation-maximisation (Huys et al. 2011).

Each round importance-samples every participant's posterior, which evaluates the likelihood once. The steps of
EM then only reweight those draws. Rounds continue until one barely raises the marginal likelihood.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from learnfit.core import costs
from learnfit.core.plan import BatchOutput, Stage, Steps, split_into_batches
from learnfit.core.progress import scale_progress, split_progress
from learnfit.core.random_streams import create_random_stream
from learnfit.inference.estimates import Estimates, ModelFit, evaluate_estimates
from learnfit.inference.evidence import compute_base_draw_count, integrate_posterior
from learnfit.inference.group import GroupDesign, compute_group_quantities, find_estimable_parameters
from learnfit.inference.group_pilot import replace_unstated_priors
from learnfit.inference.group_table import build_group_table, compute_central_intervals, stack_quantities
from learnfit.inference.importance import create_participant_streams, sample_posterior
from learnfit.inference.integrated_bic import compute_integrated_bic_penalty
from learnfit.inference.monte_carlo_em import GroupParameterisation, MarginalLikelihood
from learnfit.inference.posterior import LocationScale, NormalPrior, fit_laplace
from learnfit.inference.transforms import constrain_parameters, unconstrain_parameters
from learnfit_schemas.warnings import ResultWarning

MAX_ROUNDS = 12
# The fit has converged when a round raises the log marginal likelihood by less than this × hyperparameters.
CONVERGENCE_TOLERANCE = 0.1
# The number of rounds is not known in advance, so each reports this fraction of the remaining progress.
ROUND_PROGRESS = 0.4
# The number of draws of the hyperparameters from which the table `group` takes its intervals.
INTERVAL_DRAW_COUNT = 2000
# The floor on the information's eigenvalues, which limits the standard error in any direction to 2.
MIN_INFORMATION = 0.25


@dataclass(frozen=True, eq=False)
class _EmpiricalBayesFit:
    """The stages and batches of one model's fit."""

    parameterisation: GroupParameterisation
    modes: Estimates
    # The participants whose separate fit succeeded. Only they inform the group distribution.
    participant_indices: np.ndarray
    seed: int
    scored: np.ndarray | None

    def run_rounds(self) -> Steps[BatchOutput]:
        """Run a stage for each round until convergence, and return the last round's output."""
        output: BatchOutput = {}
        for round_number in range(1, MAX_ROUNDS + 1):
            run_batch = partial(self._run_round, round_number, output)
            (output,) = yield Stage("group", 1, run_batch, 1 - (1 - ROUND_PROGRESS) ** round_number)
            if output["converged"]:
                break
        return output

    def _run_round(self, round_number: int, previous_output: BatchOutput, _: int) -> BatchOutput:
        parameterisation, participant_indices = self.parameterisation, self.participant_indices
        bound_model = parameterisation.design.bound_model
        likelihood = bound_model.build_likelihood(scored=self.scored)
        draw_count = compute_base_draw_count(len(bound_model.free_indices))
        if round_number == 1:
            z = unconstrain_parameters(bound_model, self.modes.values)
            hyperparameters = parameterisation.initialise_hyperparameters(z[participant_indices])
            prior = NormalPrior(parameterisation.compute_prior_moments(hyperparameters))
            proposal = fit_laplace(likelihood, prior, z)[participant_indices]
        else:
            hyperparameters = previous_output["hyperparameters"]
            prior = NormalPrior(parameterisation.compute_prior_moments(hyperparameters))
            proposal = LocationScale(previous_output["proposal_mean"], previous_output["proposal_factor"])
            draw_count *= 2
        names = (bound_model.trials.participants[i] for i in participant_indices)
        streams = create_participant_streams(self.seed, ["hierarchical", round_number], names)
        draws = sample_posterior(
            likelihood, prior, proposal, (3 * draw_count, draw_count), streams, participant_indices
        )
        marginal_likelihood = MarginalLikelihood(parameterisation, participant_indices, draws)
        hyperparameters, gain = marginal_likelihood.maximise_objective(hyperparameters)
        proposal = marginal_likelihood.compute_weights(hyperparameters).adapt_proposal(draws.z, proposal)
        converged = round_number > 1 and gain < CONVERGENCE_TOLERANCE * len(hyperparameters)
        output: BatchOutput = {
            "hyperparameters": hyperparameters,
            "proposal_mean": proposal.mean,
            "proposal_factor": proposal.factor,
            "converged": np.array(converged),
        }
        if converged or round_number == MAX_ROUNDS:
            output["information"] = marginal_likelihood.compute_information(hyperparameters)
        return output

    def estimate_participants(self, last_round: BatchOutput) -> Steps[Estimates]:
        """Integrate every participant's posterior under the group distribution of `last_round`."""
        trials = self.parameterisation.design.bound_model.trials
        participant_count = len(trials.participants)
        seconds = costs.GROUP_POSTERIOR.estimate_seconds(participant_count, len(trials.reset))
        batches = split_into_batches(participant_count, seconds / participant_count)

        def run_batch(index: int) -> BatchOutput:
            return self._estimate_batch(batches[index], last_round).to_output("fit")

        return Estimates.from_outputs((yield Stage("participants", len(batches), run_batch)), "fit")

    def _estimate_batch(self, participant_range: range, last_round: BatchOutput) -> Estimates:
        bound_model = self.parameterisation.design.bound_model
        prior_moments = self.parameterisation.compute_prior_moments(last_round["hyperparameters"])
        # A participant who was left out of the rounds has the prior as a proposal.
        proposal = LocationScale(prior_moments.mean.copy(), prior_moments.factor.copy())
        proposal.mean[self.participant_indices] = last_round["proposal_mean"]
        proposal.factor[self.participant_indices] = last_round["proposal_factor"]
        rows = slice(participant_range.start, participant_range.stop)
        likelihood = bound_model.build_likelihood(participant_range, self.scored)
        posterior = integrate_posterior(
            likelihood, NormalPrior(prior_moments[rows]), proposal[rows], self.seed
        )
        # The mean of z stays on a curved ridge of the posterior, where the mean of the values would leave it.
        estimates = evaluate_estimates(likelihood, constrain_parameters(bound_model, posterior.z_mean))
        estimable = bound_model.estimable[participant_range]
        estimates = replace(
            estimates,
            se=np.where(estimable, posterior.sd, np.nan),
            converged=np.full(len(participant_range), last_round["converged"]),
        )
        return posterior.update_estimates(estimates, estimable)

    def summarise_group(self, last_round: BatchOutput) -> pd.DataFrame:
        """Return the table `group`, with intervals from a t approximation to the hyperparameters' error."""
        design, hyperparameters = self.parameterisation.design, last_round["hyperparameters"]
        rng = create_random_stream(self.seed, "group intervals")
        degrees_of_freedom = len(self.participant_indices) - design.matrix.shape[1]
        variates = rng.standard_normal((INTERVAL_DRAW_COUNT // 2, len(hyperparameters)))
        variates *= np.sqrt(degrees_of_freedom / rng.chisquare(degrees_of_freedom, (len(variates), 1)))
        # The first row gives the point estimate, and the others are antithetic pairs.
        variates = np.vstack([np.zeros(len(hyperparameters)), variates, -variates])
        eigenvalues, eigenvectors = np.linalg.eigh(last_round["information"])
        shifts = variates / np.sqrt(np.maximum(eigenvalues, MIN_INFORMATION)) @ eigenvectors.T
        coefficients, covariances = self.parameterisation.unpack_hyperparameters(hyperparameters + shifts)
        labels, draws = stack_quantities(compute_group_quantities(design, coefficients, covariances))
        return build_group_table(labels, draws[:, 0], compute_central_intervals(draws[:, 1:]))


def fit_hierarchical(
    design: GroupDesign, modes: Estimates, seed: int, scored: np.ndarray | None = None
) -> Steps[ModelFit]:
    """Fit the group distribution of `design`, starting from the participants' separate estimates `modes`."""
    design, modes = yield from scale_progress(replace_unstated_priors(design, modes, scored), (0, 0))
    participant_indices = np.flatnonzero(np.isfinite(modes.nll))
    fit = _EmpiricalBayesFit(GroupParameterisation(design), modes, participant_indices, seed, scored)
    group_progress, participant_progress = split_progress(7, 3)
    last_round = yield from scale_progress(fit.run_rounds(), group_progress)
    estimates = yield from scale_progress(fit.estimate_participants(last_round), participant_progress)

    is_estimable = find_estimable_parameters(design.bound_model)
    coefficient_count = int(design.coefficient_mask[:, is_estimable].sum())
    covariance_count = int(np.triu(design.covariance_mask)[np.ix_(is_estimable, is_estimable)].sum())
    penalty = compute_integrated_bic_penalty(
        coefficient_count, covariance_count, int(estimates.n_observations.sum())
    )
    # The penalty is divided equally among the participants, so that their log evidences sum to −iBIC / 2.
    log_evidence = estimates.log_evidence - penalty / 2 / len(participant_indices)
    warnings = []
    if not last_round["converged"]:
        name = design.bound_model.name
        message = f"The group distribution of {name} was still moving after {MAX_ROUNDS} rounds. Try mcmc."
        warnings.append(ResultWarning(code="not_converged", message=message))
    return ModelFit(
        replace(estimates, log_evidence=log_evidence),
        tables={"group": fit.summarise_group(last_round)},
        metrics={"ibic": -2 * float(np.nansum(log_evidence))},
        warnings=warnings,
    )
