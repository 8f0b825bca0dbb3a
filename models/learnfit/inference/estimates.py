"""The result of fitting one model: each participant's estimates, criteria and diagnostic flags."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from learnfit.core.plan import BatchOutput
from learnfit.core.result import TableSource
from learnfit.language.program import VALUE_FLOOR
from learnfit.modelling.bind import Likelihood
from learnfit_schemas.warnings import ResultWarning

# An estimate is at a bound when it is within this fraction of min(high − low, 10) of it.
AT_BOUND_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays with a row for each participant. A failed fit has NaN for its `nll` and its estimates.

    Most field names are also column names of the tables `fits` and `parameters`.
    """

    # [participants, parameters], including fixed ones. NaN where a parameter is not estimable.
    values: np.ndarray
    se: np.ndarray
    # A 95% interval: the posterior's where there are draws, else the estimate ± 1.96 standard errors.
    lower: np.ndarray
    upper: np.ndarray
    at_bound: np.ndarray
    # The negative log-likelihood.
    nll: np.ndarray
    # The nll of uniformly random choices. NaN if a response is continuous.
    chance_nll: np.ndarray
    n_observations: np.ndarray
    n_parameters: np.ndarray
    converged: np.ndarray
    # The number of optimiser starts, and of those that reached the best objective.
    starts: np.ndarray
    starts_at_best: np.ndarray
    # Whether a state that a rule updates left its range, and whether its magnitude reached −VALUE_FLOOR.
    out_of_range: np.ndarray
    runaway: np.ndarray
    # With its Monte Carlo standard error and effective sample size. NaN where it was not computed.
    log_evidence: np.ndarray
    evidence_error: np.ndarray
    evidence_ess: np.ndarray

    @property
    def aic(self) -> np.ndarray:
        return np.asarray(2 * self.nll + 2 * self.n_parameters)

    @property
    def bic(self) -> np.ndarray:
        return np.asarray(2 * self.nll + self.n_parameters * np.log(np.maximum(self.n_observations, 1)))

    def to_output(self, key: str | int) -> BatchOutput:
        """Return the arrays as a batch output, under the keys `<key>.<field name>`."""
        return {f"{key}.{item.name}": getattr(self, item.name) for item in fields(self)}

    @classmethod
    def from_outputs(cls, outputs: Iterable[Mapping[str, np.ndarray]], key: str | int) -> Self:
        """Concatenate the estimates that `to_output(key)` stored in each of `outputs`."""
        batches = [[output[f"{key}.{item.name}"] for item in fields(cls)] for output in outputs]
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def mask_failures(self) -> Self:
        """Return a copy without estimates, intervals or evidence for the participants whose `nll` is NaN."""
        failed = np.isnan(self.nll)
        masked = {
            name: np.where(failed[:, None], np.nan, getattr(self, name))
            for name in ("values", "se", "lower", "upper")
        }
        masked |= {
            name: np.where(failed, np.nan, getattr(self, name))
            for name in ("log_evidence", "evidence_error", "evidence_ess")
        }
        return replace(
            self, **masked, converged=self.converged & ~failed, at_bound=self.at_bound & ~failed[:, None]
        )


@dataclass(frozen=True, eq=False)
class ModelFit:
    """One model's fit to a whole dataset. A group method adds tables, metrics and warnings."""

    estimates: Estimates
    tables: dict[str, TableSource] = field(default_factory=dict)
    # Further columns for this model's row of the table `comparison`, such as its integrated BIC.
    metrics: dict[str, float] = field(default_factory=dict)
    warnings: list[ResultWarning] = field(default_factory=list)


def replace_nan_with_midpoints(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return `values` with each NaN replaced by the midpoint of `bounds` [parameters, 2], for the kernels."""
    return np.where(np.isnan(values), bounds.mean(axis=1), values)


def evaluate_estimates(likelihood: Likelihood, values: np.ndarray) -> Estimates:
    """Compute the negative log-likelihood, observation counts and flags at `values`.

    `values` has shape [participants, parameters]. Standard errors, intervals and log evidence are NaN.
    """
    bound_model, participant_range = likelihood.bound_model, likelihood.participant_range
    diagnostics = bound_model.compute_diagnostics(
        replace_nan_with_midpoints(values, bound_model.parameter_bounds), participant_range, likelihood.scored
    )
    estimable = bound_model.estimable[participant_range]
    is_fixed = np.array([parameter.fixed is not None for parameter in bound_model.parameters], dtype=bool)
    values = np.where(estimable | is_fixed, values, np.nan)
    low, high = bound_model.parameter_bounds.T
    bound_distance = np.minimum(values - low, high - values)
    is_fitted = (
        np.isfinite(diagnostics["log_likelihood"])
        & (diagnostics["observations"] > 0)
        & ~bound_model.missing_modulator[participant_range]
        & ~(np.isnan(values) & estimable).any(axis=1)
    )
    nan_matrix, nan_vector = np.full(values.shape, np.nan), np.full(len(values), np.nan)
    return Estimates(
        values=values,
        se=nan_matrix,
        lower=nan_matrix,
        upper=nan_matrix,
        at_bound=estimable & (bound_distance <= AT_BOUND_TOLERANCE * np.minimum(high - low, 10)),
        nll=np.where(is_fitted, -diagnostics["log_likelihood"], np.nan),
        chance_nll=-diagnostics["chance"],
        n_observations=diagnostics["observations"].astype(np.int64),
        n_parameters=estimable.sum(axis=1),
        converged=is_fitted,
        starts=np.zeros(len(values), dtype=np.int64),
        starts_at_best=np.zeros(len(values), dtype=np.int64),
        out_of_range=diagnostics["outside"] > 1e-9,
        runaway=diagnostics["magnitude"] >= -VALUE_FLOOR,
        log_evidence=nan_vector,
        evidence_error=nan_vector,
        evidence_ess=nan_vector,
    )
