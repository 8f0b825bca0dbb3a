"""The penalty of the integrated BIC, which charges for a group distribution's parameters only."""

import numpy as np


def compute_integrated_bic_penalty(
    mean_count: int,
    covariance_count: int,
    observation_count: int,
    covariance_sample_size: float | None = None,
) -> float:
    """Return the penalty to add to −2 × the log evidence summed over participants.

    Each of the `mean_count` mean parameters costs log(`observation_count`), and each of the
    `covariance_count` covariance parameters costs log(`covariance_sample_size`). Huys et al. (2011) use
    `observation_count` for both, which is the default.
    """
    if covariance_sample_size is None:
        covariance_sample_size = observation_count
    return float(mean_count * np.log(observation_count) + covariance_count * np.log(covariance_sample_size))
