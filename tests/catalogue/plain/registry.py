"""The registry of plain implementations, and the handling of trials that they share."""

from math import isnan

PLAIN_NLL_FUNCTIONS = {}


def register_models(*model_names, required_columns=(), default_option_count=2):
    """Return a decorator that adds a `score_*` function to `PLAIN_NLL_FUNCTIONS` under each of `model_names`.

    Trials on which any of `required_columns` is NaN are skipped.
    """

    def register_scorer(score_episode):
        def compute_nll(trials, parameters, rules=("rw", "rw"), option_count=default_option_count):
            episodes = split_into_episodes(trials, required_columns)
            return -sum(score_episode(episode, parameters, rules, option_count) for episode in episodes)

        PLAIN_NLL_FUNCTIONS.update(dict.fromkeys(model_names, compute_nll))
        return score_episode

    return register_scorer


def split_into_episodes(trials, required_columns):
    episodes = []
    for trial in trials:
        if not episodes or trial.get("reset"):
            episodes.append([])
            t = 0
        t += 1
        if not any(isnan(trial[column]) for column in required_columns):
            episodes[-1].append((t, trial))
    return episodes


def get_option_index(trial, column):
    return int(trial[column]) - 1
