"""The posterior to sample: the hyperpriors, and the model as the arrays that the compiled sampler takes.

On the scale of z, where `scale` is the SD of z under a parameter's prior:

    coefficients ~ the normals of the `GroupDesign`
    SD           ~ half-normal(0, scale)
    correlations ~ LKJ(2), within each block of the covariance mask
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnfit.engine.native import to_contiguous
from learnfit.inference.group import GroupDesign
from learnfit.inference.mcmc import chain
from learnfit.inference.transforms import get_free_bounds
from learnfit.modelling.bind import Likelihood

LKJ_SHAPE = 2.0


@dataclass(frozen=True, eq=False)
class Target:
    design: GroupDesign
    # The participants whose separate fit succeeded. Arrays of z have a row for each of them.
    participant_indices: np.ndarray
    likelihood: Likelihood

    @cached_property
    def prior(self) -> chain.Hyperprior:
        design = self.design
        correlation_indices = np.argwhere(np.tril(design.covariance_mask, -1))
        # Under LKJ the partial correlations are independent. The shape of each one's beta distribution grows
        # with the number of parameters that follow its column in the block.
        following_counts = np.triu(design.covariance_mask, 1).sum(axis=1)[correlation_indices[:, 1]]
        return chain.Hyperprior(
            coefficient_indices=to_contiguous(np.argwhere(design.coefficient_mask), np.int64),
            coefficient_mean=design.prior_mean[design.coefficient_mask],
            coefficient_sd=design.prior_sd[design.coefficient_mask],
            sd_scale=to_contiguous(design.scale),
            correlation_indices=to_contiguous(correlation_indices, np.int64),
            correlation_shape=LKJ_SHAPE + (following_counts - 1) / 2,
        )

    def build_model_data(self, participant_indices: np.ndarray) -> chain.ModelData:
        bound_model = self.design.bound_model
        kernel = bound_model.compiled_model.value_kernel
        rows = self.likelihood.get_kernel_rows(kernel)
        row_spans = np.column_stack(
            [rows.offsets[participant_indices], rows.offsets[participant_indices + 1]]
        )
        low, high = get_free_bounds(bound_model)
        return chain.ModelData(
            kernel_address=kernel.address,
            rows=rows.matrix,
            row_spans=to_contiguous(row_spans, np.int64),
            design_matrix=to_contiguous(self.design.matrix[participant_indices]),
            fixed_values=to_contiguous([parameter.fixed or 0 for parameter in bound_model.parameters]),
            free_indices=to_contiguous(bound_model.free_indices, np.int64),
            low=low,
            width=high - low,
        )

    def pack_hyperparameters(self, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
        """Return the hyperparameters with these `means` and `sds` of z, and no effects or correlations."""
        effects = np.zeros(len(self.prior.coefficient_indices) - len(means))
        correlations = np.zeros(len(self.prior.correlation_indices))
        return np.concatenate([means, effects, np.sqrt(sds), correlations])

    def unpack_hyperparameters(self, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and the covariance of each row of `draws` [draws, hyperparameters]."""
        # With the identity as the design matrix, the means are the coefficients.
        identity = np.eye(len(self.design.coefficient_mask))
        unpacked = [chain.unpack_hyperparameters(self.prior, draw, identity) for draw in to_contiguous(draws)]
        _, coefficients, factors = map(np.array, zip(*unpacked, strict=True))
        return coefficients, factors @ factors.mT
