"""Models of the Iowa gambling task."""

from math import inf, isnan

from tests.catalogue.plain.probability import compute_log_softmax
from tests.catalogue.plain.registry import get_option_index, register_models
from tests.catalogue.plain.rules import MIN_VALUE, make_rule_functions


def compute_net_outcome(trial):
    """Return the gain minus the loss, in hundreds."""
    return (trial["gain"] - trial["loss"]) / 100


def compute_utility(parameters, outcome):
    if outcome >= 0:
        return outcome ** parameters["shape"]
    return -parameters["loss_aversion"] * (-outcome) ** parameters["shape"]


@register_models("iowa_vpp", required_columns=["choice"], default_option_count=4)
def score_iowa_vpp(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0], MIN_VALUE, inf)
    q = [0.0] * option_count
    perseverance = [0.0] * option_count
    log_likelihood = 0.0
    for t, trial in episode:
        choice = get_option_index(trial, "choice")
        outcome = compute_net_outcome(trial)
        weighted_values = [
            parameters["w"] * q[k] + (1 - parameters["w"]) * perseverance[k] for k in range(option_count)
        ]
        log_likelihood += compute_log_softmax(
            [(3 ** parameters["consistency"] - 1) * value for value in weighted_values], choice
        )
        perseverance = [parameters["retention"] * value for value in perseverance]
        if not isnan(outcome):
            q[choice] = clip(q[choice] + step(parameters, q[choice], compute_utility(parameters, outcome), t))
            perseverance[choice] += parameters["stay_gain"] if outcome >= 0 else parameters["stay_loss"]
    return log_likelihood


@register_models("iowa_pvl_delta", required_columns=["choice"], default_option_count=4)
def score_iowa_pvl_delta(episode, parameters, rules, option_count):
    return score_iowa_vpp(
        episode, parameters | {"w": 1, "retention": 0, "stay_gain": 0, "stay_loss": 0}, rules, option_count
    )


@register_models("iowa_pvl_decay", required_columns=["choice"], default_option_count=4)
def score_iowa_pvl_decay(episode, parameters, rules, option_count):
    q = [0.0] * option_count
    log_likelihood = 0.0
    for _, trial in episode:
        choice = get_option_index(trial, "choice")
        outcome = compute_net_outcome(trial)
        log_likelihood += compute_log_softmax(
            [(3 ** parameters["consistency"] - 1) * value for value in q], choice
        )
        q = [parameters["retention"] * value for value in q]
        if not isnan(outcome):
            q[choice] += compute_utility(parameters, outcome)
    return log_likelihood


@register_models("iowa_orl", required_columns=["choice"], default_option_count=4)
def score_iowa_orl(episode, parameters, rules, option_count):
    q = [0.0] * option_count
    win_frequency = [0.0] * option_count
    perseverance = [0.0] * option_count
    log_likelihood = 0.0
    for _, trial in episode:
        choice = get_option_index(trial, "choice")
        outcome = compute_net_outcome(trial)
        logits = [
            q[k]
            + parameters["beta_frequency"] * win_frequency[k]
            + parameters["beta_perseverance"] * perseverance[k]
            for k in range(option_count)
        ]
        log_likelihood += compute_log_softmax(logits, choice)
        if not isnan(outcome):
            chosen_rate = parameters["alpha_gain" if outcome >= 0 else "alpha_loss"]
            unchosen_rate = parameters["alpha_loss" if outcome >= 0 else "alpha_gain"]
            sign = (outcome > 0) - (outcome < 0)
            q[choice] += chosen_rate * (outcome - q[choice])
            for k in range(option_count):
                if k == choice:
                    win_frequency[k] += chosen_rate * (sign - win_frequency[k])
                else:
                    win_frequency[k] += unchosen_rate * (-sign / (option_count - 1) - win_frequency[k])
        perseverance = [
            (1 if k == choice else perseverance[k]) / 3 ** parameters["forgetting"]
            for k in range(option_count)
        ]
    return log_likelihood
