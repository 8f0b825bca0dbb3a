"""The model of the probabilistic selection task."""

from collections import defaultdict
from math import isnan

from tests.catalogue.plain.probability import compute_log_softmax
from tests.catalogue.plain.registry import register_models
from tests.catalogue.plain.rules import make_rule_functions


@register_models("selection", required_columns=["choice"])
def score_selection(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0])
    q = defaultdict(float)
    log_likelihood = 0.0
    for t, trial in episode:
        left, right = divmod(int(trial["type"]), 10)
        chosen, unchosen = (left, right) if trial["choice"] else (right, left)
        log_likelihood += compute_log_softmax(
            [parameters["beta"] * q[chosen], parameters["beta"] * q[unchosen]], 0
        )
        if not isnan(trial["reward"]):
            q[chosen] = clip(q[chosen] + step(parameters, q[chosen], trial["reward"], t))
    return log_likelihood
