"""Models of the rating task."""

from math import inf, isnan, sqrt

from tests.catalogue.plain.probability import (
    compute_logistic,
    compute_normal_log_cdf,
    compute_normal_log_density,
)
from tests.catalogue.plain.registry import register_models
from tests.catalogue.plain.rules import MIN_VALUE, make_rule_functions


@register_models("rating")
def score_rating(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0])
    q = 0.5
    log_likelihood = 0.0
    for t, trial in episode:
        if not isnan(trial["reward"]):
            q = clip(q + step(parameters, q, trial["reward"], t))
        if trial["rating"] <= 0:
            log_likelihood += compute_normal_log_cdf(-q / parameters["sigma"])
        elif trial["rating"] >= 1:
            log_likelihood += compute_normal_log_cdf((q - 1) / parameters["sigma"])
        elif not isnan(trial["rating"]):
            log_likelihood += compute_normal_log_density(trial["rating"], q, parameters["sigma"])
    return log_likelihood


@register_models("rating_logit")
def score_rating_logit(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0], MIN_VALUE, inf)
    x = parameters["x0"]
    log_likelihood = 0.0
    for t, trial in episode:
        if not isnan(trial["reward"]):
            x = clip(x + step(parameters, compute_logistic(x), trial["reward"], t))
        if not isnan(trial["rating"]):
            log_likelihood += compute_normal_log_density(
                trial["rating"], compute_logistic(x), parameters["sigma"]
            )
    return log_likelihood


@register_models("rating_kalman")
def score_rating_kalman(episode, parameters, rules, option_count):
    x = parameters["x0"]
    v = parameters["v0"]
    w = parameters["omega"]
    log_likelihood = 0.0
    for _, trial in episode:
        if not isnan(trial["reward"]):
            change = sqrt(w + v) * (trial["reward"] - compute_logistic(x))
            gain = (w + v) / (w + v + parameters["omega"])
            new_w = (1 - gain) * (w + v)
            v += parameters["lam"] * (change * change + w + new_w - 2 * (1 - gain) * w - v)
            x = x + change
            w = new_w
        if not isnan(trial["rating"]):
            log_likelihood += compute_normal_log_density(
                trial["rating"], compute_logistic(x), parameters["sigma"]
            )
    return log_likelihood
