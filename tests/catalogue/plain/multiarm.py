"""Models of the multiarm and restless tasks."""

from math import isnan, log

from tests.catalogue.plain.probability import compute_log_softmax, compute_softmax
from tests.catalogue.plain.registry import get_option_index, register_models
from tests.catalogue.plain.rules import extract_slot_parameters, make_rule_functions, make_signed_update


@register_models("multiarm_delta", required_columns=["choice"], default_option_count=4)
def score_multiarm_delta(episode, parameters, rules, option_count):
    update = make_signed_update(rules[0])
    q = [0.0] * option_count
    log_likelihood = 0.0
    for t, trial in episode:
        choice = get_option_index(trial, "choice")
        net_outcome = trial["gain"] - trial["loss"]
        log_likelihood += compute_log_softmax([parameters["beta"] * value for value in q], choice)
        if not isnan(net_outcome):
            q[choice] = update(parameters, q[choice], net_outcome, t)
    return log_likelihood


@register_models(
    "multiarm_rp", "multiarm_lapse", "multiarm_decay", required_columns=["choice"], default_option_count=4
)
def score_gains_and_losses(episode, parameters, rules, option_count):
    gains = [0.0] * option_count
    losses = [0.0] * option_count
    log_likelihood = 0.0
    slots = [
        (
            column,
            q,
            extract_slot_parameters(parameters, f"{column}_", f"alpha_{column}"),
            *make_rule_functions(rule),
        )
        for column, q, rule in zip(("gain", "loss"), (gains, losses), rules, strict=True)
    ]
    for t, trial in episode:
        choice = get_option_index(trial, "choice")
        logits = [
            parameters["beta_gain"] * gains[k] - parameters["beta_loss"] * losses[k]
            for k in range(option_count)
        ]
        if "lapse" in parameters:
            log_likelihood += log(
                (1 - parameters["lapse"]) * compute_softmax(logits)[choice]
                + parameters["lapse"] / option_count
            )
        else:
            log_likelihood += compute_log_softmax(logits, choice)
        for column, q, slot_parameters, step, clip in slots:
            for k in range(option_count):
                if k != choice and "forgetting" in parameters:
                    q[k] *= 1 - parameters["forgetting"]
                elif not isnan(trial[column]):
                    q[k] = clip(q[k] + step(slot_parameters, q[k], trial[column] if k == choice else 0, t))
    return log_likelihood


@register_models("restless_delta", required_columns=["choice"], default_option_count=4)
def score_restless_delta(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0], 0, 100)
    q = [50.0] * option_count
    log_likelihood = 0.0
    for t, trial in episode:
        choice = get_option_index(trial, "choice")
        log_likelihood += compute_log_softmax([parameters["beta"] * value for value in q], choice)
        if not isnan(trial["reward"]):
            q[choice] = clip(q[choice] + 100 * step(parameters, q[choice] / 100, trial["reward"] / 100, t))
    return log_likelihood


@register_models("restless_kalman", required_columns=["choice"], default_option_count=4)
def score_restless_kalman(episode, parameters, rules, option_count):
    noise_variance = 16
    means = [parameters["mu0"]] * option_count
    variances = [parameters["sigma0"] ** 2] * option_count
    log_likelihood = 0.0
    for _, trial in episode:
        choice = get_option_index(trial, "choice")
        log_likelihood += compute_log_softmax([parameters["beta"] * mean for mean in means], choice)
        if not isnan(trial["reward"]):
            # The product of two normal densities.
            total_variance = noise_variance + variances[choice]
            means[choice] = (
                noise_variance * means[choice] + variances[choice] * trial["reward"]
            ) / total_variance
            variances[choice] = noise_variance * variances[choice] / total_variance
        means = [parameters["theta"] + parameters["lam"] * (mean - parameters["theta"]) for mean in means]
        variances = [
            parameters["lam"] ** 2 * variance + parameters["sigma_drift"] ** 2 for variance in variances
        ]
    return log_likelihood
