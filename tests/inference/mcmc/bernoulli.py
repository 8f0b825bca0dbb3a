"""A Bernoulli model of choices, whose posterior can be computed without the engine."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

# The SD of the logit under a uniform prior, which learnfit computes from 200 quantiles.
PRIOR_LOGIT_SD = logit((np.arange(200) + 0.5) / 200).std()
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(60)
WEIGHTS = WEIGHTS / WEIGHTS.sum()
SHORT_RUN = {"warmup": 21, "draws": 40, "max_iterations": 40, "chains": 2}


def make_bernoulli_model(probability="p", parameter_names=("p",), **settings):
    """Return a model in which the expression `probability` is the probability of a success, choice 2."""
    trial = f"success = {probability}\nobserve(choice, [1 - success, success])"
    parameters = {name: {"bounds": [0, 1], "prior": "beta(1, 1)"} for name in parameter_names}
    definition = {"name": "bernoulli", "task": "bandit", "parameters": parameters, "trial": trial}
    return {"definition": definition} | settings


def make_bernoulli_trials(success_counts, trial_count, **participant_columns):
    """Return trials in which participant i's first `success_counts[i]` choices are successes."""
    participant_index, trial_index = np.indices((len(success_counts), trial_count)).reshape(2, -1)
    columns = {
        "participant": participant_index + 1,
        "choice": 1 + (trial_index < np.asarray(success_counts)[participant_index]),
        "reward": trial_index % 2,
    }
    columns |= {name: np.asarray(values)[participant_index] for name, values in participant_columns.items()}
    return pd.DataFrame(columns)


def compute_likelihood(z, success_count, trial_count):
    return expit(z) ** success_count * expit(-z) ** (trial_count - success_count)


def compute_population_moments(mu, sigma):
    """Return the mean and SD of p between participants, if its logit is normal(`mu`, `sigma`)."""
    p = expit(mu[..., None] + sigma[..., None] * NODES)
    mean = p @ WEIGHTS
    return mean, np.sqrt((p - mean[..., None]) ** 2 @ WEIGHTS)
