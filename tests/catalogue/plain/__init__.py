"""Each model's negative log-likelihood as a plain loop that shares no code with learnfit.

    PLAIN_NLL_FUNCTIONS["bandit_trace"](trials, {"alpha": 0.3, "beta": 4, "tau": 0.2, "phi": 1}, ["rw", "rw"])

`trials` are one participant's rows as dicts, on the task's scales. Options count from 1, NaN is missing, and
a true "reset" resets the state. `rules` has one rule name per slot. A fourth argument, `option_count`, is the
number of arms or keys.

Each `score_*` function returns the log-likelihood of one episode: the trials between two resets, as pairs
`(t, trial)`, where `t` counts from 1 and includes skipped trials. `q` is a learned value and `r` its target.
"""

# Importing these modules registers their models.
from tests.catalogue.plain import (  # noqa: F401
    bandit,
    go_no_go,
    iowa,
    multiarm,
    rating,
    reversal,
    selection,
    stimulus_response,
    two_step,
)
from tests.catalogue.plain.registry import PLAIN_NLL_FUNCTIONS
from tests.catalogue.plain.rules import PLAIN_RULES

__all__ = ["PLAIN_NLL_FUNCTIONS", "PLAIN_RULES"]
