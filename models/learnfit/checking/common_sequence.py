"""Payoffs that one participant's trials reveal for another, where all met the same sequence."""

import numpy as np

from learnfit.behaviour.behaviour_data import BehaviourData
from learnfit.checking.payoff_imputation import collect_observed_payoffs
from learnfit.language.consequence_analysis import Payoff

# With fewer repeated observations of a trial's option, their agreement may be chance.
MIN_REPEATED_OBSERVATIONS = 200


def find_common_payoffs(data: BehaviourData, payoff: Payoff) -> np.ndarray | None:
    """Return the payoffs [trials, cells] that anyone observed, with NaN for the others.

    The result is None unless all participants had the same stimuli and items on each trial, and those who
    took the same option on a trial always had the same outcome.
    """
    trial_indices = data.trial_indices
    longest_start = data.offsets[np.diff(data.offsets).argmax()]
    stimuli = [data.values[name] for name in data.roles.stimuli if name in data.values]
    for column in stimuli if data.items is None else [*stimuli, data.items]:
        if not np.array_equal(column, column[longest_start + trial_indices], equal_nan=True):
            return None
    observed = collect_observed_payoffs(data, payoff).reshape(data.row_count, -1)
    rows, cells = np.nonzero(~np.isnan(observed))
    common = np.full((trial_indices.max() + 1, observed.shape[1]), np.nan)
    common[trial_indices[rows], cells] = observed[rows, cells]
    repeat_count = len(rows) - np.count_nonzero(~np.isnan(common))
    agrees = np.array_equal(common[trial_indices[rows], cells], observed[rows, cells])
    return common if agrees and repeat_count >= MIN_REPEATED_OBSERVATIONS else None
