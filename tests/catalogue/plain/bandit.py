"""Models of the bandit task."""

from collections import defaultdict
from math import isnan, nan

from tests.catalogue.plain.probability import compute_log_softmax
from tests.catalogue.plain.registry import get_option_index, register_models
from tests.catalogue.plain.rules import extract_slot_parameters, make_rule_functions


def list_shown_outcomes(trial):
    """Return `(arm index, outcome)` for each arm whose outcome was shown."""
    choice = get_option_index(trial, "choice")
    outcomes = ((choice, trial["reward"]), (1 - choice, trial.get("forgone_reward", nan)))
    return [(arm, outcome) for arm, outcome in outcomes if not isnan(outcome)]


@register_models("bandit", required_columns=["choice"])
def score_bandit(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0])
    values = defaultdict(lambda: [0.5] * option_count)
    log_likelihood = 0.0
    for t, trial in episode:
        q = values[trial.get("pair")]
        if not trial.get("forced"):
            log_likelihood += compute_log_softmax(
                [parameters["beta"] * value for value in q], get_option_index(trial, "choice")
            )
        for arm, outcome in list_shown_outcomes(trial):
            q[arm] = clip(q[arm] + step(parameters, q[arm], outcome, t))
    return log_likelihood


@register_models("bandit_trace", required_columns=["choice"])
def score_bandit_trace(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0])
    trace_step, trace_clip = make_rule_functions(rules[1])
    trace_parameters = extract_slot_parameters(parameters, "trace_", "tau")
    values = defaultdict(lambda: [0.5] * option_count)
    traces = defaultdict(lambda: [0.0] * option_count)
    log_likelihood = 0.0
    for t, trial in episode:
        q = values[trial.get("pair")]
        trace = traces[trial.get("pair")]
        choice = get_option_index(trial, "choice")
        if not trial.get("forced"):
            log_likelihood += compute_log_softmax(
                [parameters["beta"] * q[k] + parameters["phi"] * trace[k] for k in range(option_count)],
                choice,
            )
        for arm, outcome in list_shown_outcomes(trial):
            q[arm] = clip(q[arm] + step(parameters, q[arm], outcome, t))
        for k in range(option_count):
            trace[k] = trace_clip(trace[k] + trace_step(trace_parameters, trace[k], float(k == choice), t))
    return log_likelihood


@register_models("bandit_confirmation", required_columns=["choice"])
def score_bandit_confirmation(episode, parameters, rules, option_count):
    values = defaultdict(lambda: [0.5] * option_count)
    log_likelihood = 0.0
    for _, trial in episode:
        q = values[trial.get("pair")]
        choice = get_option_index(trial, "choice")
        if not trial.get("forced"):
            log_likelihood += compute_log_softmax([parameters["beta"] * value for value in q], choice)
        for arm, outcome in list_shown_outcomes(trial):
            is_confirming = (outcome > q[arm]) == (arm == choice)
            if trial.get("forced"):
                learning_rate = parameters["alpha_forced"]
            elif is_confirming:
                learning_rate = parameters["alpha_confirm"]
            else:
                learning_rate = parameters["alpha_disconfirm"]
            q[arm] += learning_rate * (outcome - q[arm])
    return log_likelihood
