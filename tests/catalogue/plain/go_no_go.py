"""Models of the go/no-go task."""

from collections import defaultdict
from math import inf, isnan, log

from tests.catalogue.plain.probability import compute_softmax
from tests.catalogue.plain.registry import register_models
from tests.catalogue.plain.rules import MIN_VALUE, make_rule_functions


@register_models("go_no_go", "go_no_go_bias", "go_no_go_pavlovian", "go_no_go_rp", required_columns=["go"])
def score_go_no_go(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0], MIN_VALUE, inf)
    values = defaultdict(lambda: [0.0, 0.0])
    cue_values = defaultdict(float)
    log_likelihood = 0.0
    for t, trial in episode:
        cue = trial["cue"]
        response = int(trial["go"])
        outcome = trial["outcome"]
        q = values[cue]
        weights = [q[0], q[1] + parameters.get("bias", 0) + parameters.get("pi", 0) * cue_values[cue]]
        log_likelihood += log(
            (1 - parameters["lapse"]) * compute_softmax(weights)[response] + parameters["lapse"] / 2
        )
        if not isnan(outcome):
            if "rho" in parameters:
                sensitivity = parameters["rho"]
            elif outcome < 0:
                sensitivity = parameters["rho_loss"]
            else:
                sensitivity = parameters["rho_gain"]
            target = outcome * sensitivity
            q[response] = clip(q[response] + step(parameters, q[response], target, t))
            cue_values[cue] = clip(cue_values[cue] + step(parameters, cue_values[cue], target, t))
    return log_likelihood
