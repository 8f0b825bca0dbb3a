"""Models of the stimulus-response task."""

from collections import defaultdict
from math import isnan, log

from tests.catalogue.plain.probability import compute_log_softmax, compute_softmax
from tests.catalogue.plain.registry import get_option_index, register_models
from tests.catalogue.plain.rules import make_rule_functions


@register_models("stimulus_response", required_columns=["choice"], default_option_count=3)
def score_stimulus_response(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0])
    values = defaultdict(lambda: [1 / option_count] * option_count)
    log_likelihood = 0.0
    for t, trial in episode:
        q = values[trial["stimulus"]]
        choice = get_option_index(trial, "choice")
        log_likelihood += compute_log_softmax([parameters["beta"] * value for value in q], choice)
        if not isnan(trial["reward"]):
            q[choice] = clip(q[choice] + step(parameters, q[choice], trial["reward"], t))
    return log_likelihood


def compute_decayed_values(values_by_stimulus, rate, target):
    """Return the rows of `values_by_stimulus`, with each value moved towards `target` by `rate`."""
    return {
        stimulus: [value + rate * (target - value) for value in row]
        for stimulus, row in values_by_stimulus.items()
    }


@register_models("rl_habit", required_columns=["choice"], default_option_count=3)
def score_rl_habit(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0])
    values = defaultdict(lambda: [1 / option_count] * option_count)
    habits = defaultdict(lambda: [0.0] * option_count)
    previous_choice = None
    log_likelihood = 0.0
    kappa = parameters["kappa"]
    for t, trial in episode:
        q = values[trial["stimulus"]]
        habit = habits[trial["stimulus"]]
        choice = get_option_index(trial, "choice")
        r = trial["reward"]
        logits = [
            25 * ((1 - kappa) * (q[k] + parameters["eta"] * (k == previous_choice)) + kappa * habit[k])
            for k in range(option_count)
        ]
        log_likelihood += log(
            (1 - parameters["epsilon"]) * compute_softmax(logits)[choice]
            + parameters["epsilon"] / option_count
        )
        if not isnan(r):
            q[choice] = clip(
                q[choice] + (1 if r > 0 else parameters["zeta"]) * step(parameters, q[choice], r, t)
            )
        values |= compute_decayed_values(values, parameters["phi"], 1 / option_count)
        habit[choice] += parameters["tau"] * (1 - habit[choice])
        previous_choice = choice
    return log_likelihood


@register_models("rlwm", required_columns=["choice"], default_option_count=3)
def score_rlwm(episode, parameters, rules, option_count):
    values = defaultdict(lambda: [1 / option_count] * option_count)
    memory = defaultdict(lambda: [1 / option_count] * option_count)
    previous_choice = None
    log_likelihood = 0.0
    for _, trial in episode:
        q = values[trial["stimulus"]]
        remembered = memory[trial["stimulus"]]
        choice = get_option_index(trial, "choice")
        w = parameters["rho"] * min(1, parameters["capacity"] / trial["set_size"])
        memory_probability, rl_probability = (
            compute_softmax(
                [25 * (row[k] + parameters["stick"] * (k == previous_choice)) for k in range(option_count)]
            )[choice]
            for row in (remembered, q)
        )
        log_likelihood += log(
            parameters["epsilon"] / option_count
            + (1 - parameters["epsilon"]) * (w * memory_probability + (1 - w) * rl_probability)
        )
        memory |= compute_decayed_values(memory, parameters["forget"], 1 / option_count)
        if trial["reward"] > 0:
            q[choice] += parameters["alpha"] * (1 - q[choice])
            memory[trial["stimulus"]][choice] = 1.0
        previous_choice = choice
    return log_likelihood
