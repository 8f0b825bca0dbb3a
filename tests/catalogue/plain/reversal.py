"""Models of the reversal task."""

from math import isnan

from tests.catalogue.plain.probability import compute_log_softmax
from tests.catalogue.plain.registry import get_option_index, register_models
from tests.catalogue.plain.rules import make_signed_update


def get_signed_outcome(trial):
    return 1 if trial["reward"] else -1


@register_models("reversal", required_columns=["choice"])
def score_reversal(episode, parameters, rules, option_count):
    update = make_signed_update(rules[0])
    q = [0.0, 0.0]
    log_likelihood = 0.0
    for t, trial in episode:
        choice = get_option_index(trial, "choice")
        log_likelihood += compute_log_softmax([parameters["beta"] * value for value in q], choice)
        if not isnan(trial["reward"]):
            q[choice] = update(parameters, q[choice], get_signed_outcome(trial), t)
    return log_likelihood


@register_models("reversal_fictitious", required_columns=["choice"])
def score_reversal_fictitious(episode, parameters, rules, option_count):
    update = make_signed_update(rules[0])
    q = [0.0, 0.0]
    log_likelihood = 0.0
    for t, trial in episode:
        choice = get_option_index(trial, "choice")
        log_likelihood += compute_log_softmax(
            [0, parameters["beta"] * (parameters["indecision"] - (q[0] - q[1]))], choice
        )
        if not isnan(trial["reward"]):
            q[choice] = update(parameters, q[choice], get_signed_outcome(trial), t)
            # With `rw` this is the published update. With other rules the two values are opposite.
            if rules[0] == "rw":
                q[1 - choice] = update(parameters, q[1 - choice], -get_signed_outcome(trial), t)
            else:
                q[1 - choice] = -q[choice]
    return log_likelihood


@register_models("reversal_ewa", required_columns=["choice"])
def score_reversal_ewa(episode, parameters, rules, option_count):
    q = [0.0, 0.0]
    experience = [0.0, 0.0]
    log_likelihood = 0.0
    for _, trial in episode:
        choice = get_option_index(trial, "choice")
        log_likelihood += compute_log_softmax([parameters["beta"] * value for value in q], choice)
        if not isnan(trial["reward"]):
            previous_experience = experience[choice]
            experience[choice] = experience[choice] * parameters["rho"] + 1
            q[choice] = (
                q[choice] * parameters["phi"] * previous_experience + get_signed_outcome(trial)
            ) / experience[choice]
    return log_likelihood
