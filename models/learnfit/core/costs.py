"""Approximate CPU times on one core, from which jobs are estimated and batches are sized.

Changing a value changes batch boundaries. That changes no result, except for `MCMC_SWEEP`: a chain starts a
new random stream at each batch.
"""

from typing import NamedTuple


class LinearCost(NamedTuple):
    """The time of an operation in seconds, linear in the number of participants and of trials."""

    fixed: float = 0.0
    per_participant: float = 0.0
    per_trial: float = 0.0

    def estimate_seconds(self, participant_count: int, trial_count: float) -> float:
        """Return the time for `participant_count` participants with `trial_count` trials in total."""
        return self.fixed + participant_count * self.per_participant + trial_count * self.per_trial


# Simulating agents, including their behaviour statistics and the storing of the tables.
SIMULATION = LinearCost(per_participant=1e-4, per_trial=2e-6)
# Optimising one model from 16 starts. The cost of a trial is multiplied by 1 + (free parameters)^1.5.
OPTIMISATION = LinearCost(per_participant=1e-4, per_trial=3e-7)
# Integrating each participant's posterior under a fitted group distribution.
GROUP_POSTERIOR = LinearCost(per_trial=5e-6)
# Weighting every participant's particles once. It is multiplied by 2 + (free parameters).
MCMC_SWEEP = LinearCost(per_participant=2.5e-7, per_trial=8e-9)
# The R-hat of one parameter.
R_HAT = LinearCost(per_participant=1.5e-3)
# Recording one latent variable.
LATENT_VARIABLE = LinearCost(per_trial=3e-7)
# One replicate of a predictive check.
PREDICTIVE_CHECK = LinearCost(per_trial=2.5e-7)
# Simulating one group of a recovery study, or scoring it under one model, excluding the optimisation.
RECOVERY_GROUP = LinearCost(fixed=5e-3, per_participant=4e-5, per_trial=4e-7)
# Compiling and fitting one candidate rule of a discovery.
CANDIDATE_RULE = LinearCost(fixed=0.1, per_trial=6e-6)
# The number of candidate rules that the method `latent` fits for each term of the library.
CANDIDATES_PER_TERM = 6
# One sparse regression, for each term. The fixed cost is multiplied by the number of terms again.
SPARSE_REGRESSION = LinearCost(fixed=2e-4, per_trial=5e-8)
# The imputation, instruments and sums of products of one instrumental regression, for each trial.
INSTRUMENTAL_SECONDS_PER_TRIAL = 1e-5
