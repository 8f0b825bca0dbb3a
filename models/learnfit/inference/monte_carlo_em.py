"""The marginal likelihood of a group distribution, estimated from fixed draws, and its maximisation by EM.

A group distribution is a vector of hyperparameters: its coefficients, its log SDs, and the Fisher z of its
correlations.
"""

from typing import NamedTuple

import numpy as np

from learnfit.inference.group import GroupDesign, estimate_robust_moments
from learnfit.inference.importance import WeightedDraws, Weights
from learnfit.inference.posterior import LocationScale

MAX_CYCLES = 30
# Maximisation stops when a cycle raises the objective by less than this.
TOLERANCE = 0.005
# The covariance is shrunk toward (this × each parameter's prior SD)², with the weight of one participant.
# Without that, a small variance approaches 0 without ever converging, and a correlation approaches 1.
COVARIANCE_SHRINKAGE_SCALE = 0.25
FINITE_DIFFERENCE_STEP = 1e-5


class GroupParameterisation:
    """Converts between a vector of hyperparameters and the coefficients and covariance of `design`."""

    def __init__(self, design: GroupDesign) -> None:
        self.design = design
        self.correlation_indices = np.nonzero(np.triu(design.covariance_mask, 1))
        self.shrinkage_target = np.diag((COVARIANCE_SHRINKAGE_SCALE * design.scale) ** 2)

    def pack_hyperparameters(self, coefficients: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        sd = np.sqrt(np.diag(covariance))
        correlations = (covariance / np.outer(sd, sd))[self.correlation_indices]
        return np.concatenate(
            [coefficients[self.design.coefficient_mask], np.log(sd), np.arctanh(correlations)]
        )

    def unpack_hyperparameters(self, hyperparameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and the covariance of each vector in `hyperparameters` [..., size]."""
        mask = self.design.coefficient_mask
        batch_shape, free_count = hyperparameters.shape[:-1], mask.shape[1]
        packed_coefficients, log_sd, fisher_z = np.split(
            hyperparameters, np.cumsum([mask.sum(), free_count]), axis=-1
        )
        coefficients = np.zeros((*batch_shape, *mask.shape))
        coefficients[..., mask] = packed_coefficients
        rows, columns = self.correlation_indices
        correlation = np.tile(np.eye(free_count), (*batch_shape, 1, 1))
        correlation[..., rows, columns] = correlation[..., columns, rows] = np.tanh(fisher_z)
        return coefficients, correlation * np.exp(log_sd[..., :, None] + log_sd[..., None, :])

    def compute_prior_moments(self, hyperparameters: np.ndarray) -> LocationScale:
        """Return the normal distribution of z that `hyperparameters` imply for every participant."""
        coefficients, covariance = self.unpack_hyperparameters(hyperparameters)
        return LocationScale.from_covariance(self.design.matrix @ coefficients, covariance)

    def initialise_hyperparameters(self, z: np.ndarray) -> np.ndarray:
        """Return a robust estimate from the participants' separate estimates `z` [participants, free]."""
        coefficients = np.zeros(self.design.coefficient_mask.shape)
        coefficients[0], sd = estimate_robust_moments(z)
        return self.pack_hyperparameters(coefficients, np.diag(sd**2) + self.shrinkage_target)


class _Expectations(NamedTuple):
    """The result of an E step."""

    # The log marginal likelihood plus the log hyperprior, up to a constant.
    objective: float
    # [participants, free]: the posterior mean of z minus its prior mean.
    residuals: np.ndarray
    # [free, free]: the expected sum of the residuals' outer products, plus the shrinkage target.
    scatter: np.ndarray


class MarginalLikelihood:
    """The penalised marginal likelihood of the participants at `participant_indices`, given their `draws`."""

    def __init__(
        self, parameterisation: GroupParameterisation, participant_indices: np.ndarray, draws: WeightedDraws
    ) -> None:
        self.parameterisation = parameterisation
        self.design = parameterisation.design
        self.matrix = self.design.matrix[participant_indices]
        # Estimating the coefficients removes degrees of freedom, and the shrinkage adds one.
        self.degrees_of_freedom = len(self.matrix) - self.design.coefficient_mask.sum(axis=0).mean() + 1
        self._log_ratios = draws.log_ratios
        # [participants, free, draws]. With the draws last, a step of EM is a few long passes over memory.
        self._z = np.ascontiguousarray(draws.z.mT)

    def compute_weights(self, hyperparameters: np.ndarray) -> Weights:
        """Return the importance weights of the draws under the group distribution `hyperparameters`."""
        return self._reweight_draws(*self.parameterisation.unpack_hyperparameters(hyperparameters))[0]

    def _reweight_draws(
        self, coefficients: np.ndarray, covariance: np.ndarray
    ) -> tuple[Weights, np.ndarray, np.ndarray]:
        """Return the weights, the draws standardised by the group distribution, and its Cholesky factor."""
        factor = np.linalg.cholesky(covariance)
        standardised = np.linalg.inv(factor) @ (self._z - (self.matrix @ coefficients)[:, :, None])
        squared_distances = np.einsum("nps,nps->ns", standardised, standardised)
        log_prior = -0.5 * squared_distances - np.log(np.diag(factor)).sum()
        return Weights.from_log_weights(self._log_ratios + log_prior), standardised, factor

    def _compute_expectations(self, coefficients: np.ndarray, covariance: np.ndarray) -> _Expectations:
        design, shrinkage_target = self.design, self.parameterisation.shrinkage_target
        weights, standardised, factor = self._reweight_draws(coefficients, covariance)
        weighted = standardised * weights.normalised[:, None]
        scatter = factor @ (weighted @ standardised.mT).sum(axis=0) @ factor.T
        penalty = np.sum(((coefficients - design.prior_mean) / design.prior_sd)[design.coefficient_mask] ** 2)
        penalty += np.trace(np.linalg.solve(covariance, shrinkage_target))
        penalty += 2 * (self.degrees_of_freedom - len(self.matrix)) * np.log(np.diag(factor)).sum()
        return _Expectations(
            objective=float(weights.log_evidence.sum() - penalty / 2),
            residuals=weighted.sum(axis=2) @ factor.T,
            scatter=scatter + shrinkage_target,
        )

    def _compute_coefficient_gradient(
        self, coefficients: np.ndarray, residuals: np.ndarray, precision: np.ndarray
    ) -> np.ndarray:
        design = self.design
        gradient = (
            self.matrix.T @ residuals @ precision - (coefficients - design.prior_mean) / design.prior_sd**2
        )
        return np.asarray(gradient[design.coefficient_mask])

    def _run_em_step(self, hyperparameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the objective at `hyperparameters`, and the hyperparameters after one step of EM."""
        design, mask = self.design, self.design.coefficient_mask
        coefficients, covariance = self.parameterisation.unpack_hyperparameters(hyperparameters)
        objective, residuals, scatter = self._compute_expectations(coefficients, covariance)
        precision = np.linalg.inv(covariance)
        curvature = np.kron(self.matrix.T @ self.matrix, precision) + np.diag(design.prior_sd.ravel() ** -2)
        coefficient_step = np.zeros(mask.shape)
        coefficient_step[mask] = np.linalg.solve(
            curvature[np.ix_(mask.ravel(), mask.ravel())],
            self._compute_coefficient_gradient(coefficients, residuals, precision),
        )
        mean_shift = self.matrix @ coefficient_step
        scatter = scatter - mean_shift.T @ residuals - residuals.T @ mean_shift + mean_shift.T @ mean_shift
        return objective, self.parameterisation.pack_hyperparameters(
            coefficients + coefficient_step, scatter * design.covariance_mask / self.degrees_of_freedom
        )

    def maximise_objective(self, hyperparameters: np.ndarray) -> tuple[np.ndarray, float]:
        """Run EM with squared extrapolation (Varadhan & Roland 2008), starting from `hyperparameters`.

        Returns the final hyperparameters and the increase in the objective.
        """
        initial_objective, after_one_step = self._run_em_step(hyperparameters)
        objective = initial_objective
        for _ in range(MAX_CYCLES):
            one_step_objective, after_two_steps = self._run_em_step(after_one_step)
            candidate = _extrapolate_steps(hyperparameters, after_one_step, after_two_steps)
            try:
                candidate_objective, after_one_step = self._run_em_step(candidate)
            except np.linalg.LinAlgError:
                candidate_objective = -np.inf
            # The negation also rejects a candidate whose objective is NaN.
            if not candidate_objective >= one_step_objective:
                candidate = after_two_steps
                candidate_objective, after_one_step = self._run_em_step(candidate)
            gain = candidate_objective - objective
            hyperparameters, objective = candidate, candidate_objective
            if gain < TOLERANCE:
                break
        return after_one_step, objective - initial_objective

    def _compute_gradient(self, hyperparameters: np.ndarray) -> np.ndarray:
        coefficients, covariance = self.parameterisation.unpack_hyperparameters(hyperparameters)
        _, residuals, scatter = self._compute_expectations(coefficients, covariance)
        precision = np.linalg.inv(covariance)
        sd = np.sqrt(np.diag(covariance))
        covariance_gradient = precision @ (scatter - self.degrees_of_freedom * covariance) @ precision
        fisher_z_gradient = covariance_gradient * (np.outer(sd, sd) - covariance**2 / np.outer(sd, sd))
        return np.concatenate(
            [
                self._compute_coefficient_gradient(coefficients, residuals, precision),
                (covariance_gradient * covariance).sum(axis=1),
                fisher_z_gradient[self.parameterisation.correlation_indices],
            ]
        )

    def compute_information(self, hyperparameters: np.ndarray) -> np.ndarray:
        """Return minus the objective's Hessian, which includes the uncertainty of each participant's z."""
        gradient = self._compute_gradient(hyperparameters)
        steps = FINITE_DIFFERENCE_STEP * np.eye(len(hyperparameters))
        differences = np.array([gradient - self._compute_gradient(hyperparameters + step) for step in steps])
        information = differences / FINITE_DIFFERENCE_STEP
        return np.asarray((information + information.T) / 2)


def _extrapolate_steps(
    start: np.ndarray, after_one_step: np.ndarray, after_two_steps: np.ndarray
) -> np.ndarray:
    """Return the squared extrapolation of two EM steps. No hyperparameter moves by more than 2."""
    first_difference = after_one_step - start
    second_difference = after_two_steps - 2 * after_one_step + start
    length = np.clip(np.linalg.norm(first_difference) / (np.linalg.norm(second_difference) + 1e-300), 1, 16)
    return np.asarray(start + np.clip(2 * length * first_difference + length**2 * second_difference, -2, 2))
