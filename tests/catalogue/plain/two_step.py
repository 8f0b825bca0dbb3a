"""Models of the two-step task and its variants."""

from math import isnan

from tests.catalogue.plain.probability import compute_log_softmax
from tests.catalogue.plain.registry import get_option_index, register_models
from tests.catalogue.plain.rules import extract_slot_parameters, make_rule_functions

TWO_STEP_COLUMNS = ("choice1", "state2", "choice2")


def score_two_stages(episode, parameters, rule, initial_value, compute_first_logit, beta2, clip=None):
    """Score an episode of a two-step model whose values start at `initial_value`.

    `compute_first_logit` takes an option, its model-based and model-free values, the trial and the previous
    trial. `clip` overrides the rule's clipping.
    """
    step, default_clip = make_rule_functions(rule)
    clip = clip or default_clip
    q1 = [initial_value] * 2
    q2 = [[initial_value] * 2, [initial_value] * 2]
    previous_trial = None
    log_likelihood = 0.0
    for t, trial in episode:
        choice1 = get_option_index(trial, "choice1")
        state2 = get_option_index(trial, "state2")
        choice2 = get_option_index(trial, "choice2")
        model_based = [0.7 * max(q2[a]) + 0.3 * max(q2[1 - a]) for a in (0, 1)]
        log_likelihood += compute_log_softmax(
            [compute_first_logit(a + 1, model_based[a], q1[a], trial, previous_trial) for a in (0, 1)],
            choice1,
        )
        log_likelihood += compute_log_softmax([beta2 * value for value in q2[state2]], choice2)
        if not isnan(trial["reward"]):
            delta1 = step(parameters, q1[choice1], q2[state2][choice2], t)
            delta2 = step(parameters, q2[state2][choice2], trial["reward"], t)
            q1[choice1] = clip(q1[choice1] + delta1 + parameters["lam"] * delta2)
            q2[state2][choice2] = clip(q2[state2][choice2] + delta2)
        previous_trial = trial
    return log_likelihood


def is_repeated_option(option, previous_trial):
    return previous_trial is not None and option == previous_trial["choice1"]


def is_repeated_side(option, trial, previous_trial):
    if previous_trial is None:
        return False
    return (option == trial["left_option"]) == (previous_trial["choice1"] == previous_trial["left_option"])


@register_models("two_step", required_columns=TWO_STEP_COLUMNS)
def score_two_step(episode, parameters, rules, option_count):
    def compute_first_logit(option, model_based, model_free, trial, previous_trial):
        return (
            parameters["beta_mb"] * model_based
            + parameters["beta_mf"] * model_free
            + parameters["stick"] * is_repeated_option(option, previous_trial)
        )

    return score_two_stages(episode, parameters, rules[0], 0.0, compute_first_logit, parameters["beta2"])


@register_models("two_step_weighted", required_columns=TWO_STEP_COLUMNS)
def score_two_step_weighted(episode, parameters, rules, option_count):
    def compute_first_logit(option, model_based, model_free, trial, previous_trial):
        net_value = parameters["w"] * model_based + (1 - parameters["w"]) * model_free
        return parameters["beta1"] * net_value + parameters["stick"] * is_repeated_option(
            option, previous_trial
        )

    return score_two_stages(
        episode,
        parameters,
        rules[0],
        0.5,
        compute_first_logit,
        parameters["beta2"],
        lambda q: min(max(q, 0), 1),
    )


def compute_stakes_logit(parameters, model_based, model_free, trial, repeats_option, repeats_key):
    w = parameters["w_high"] if trial["stake"] == 5 else parameters["w_low"]
    return parameters["beta"] * (
        w * model_based
        + (1 - w) * model_free
        + parameters["stick"] * repeats_option
        + parameters["key_stick"] * repeats_key
    )


@register_models("two_step_stakes", required_columns=TWO_STEP_COLUMNS)
def score_two_step_stakes(episode, parameters, rules, option_count):
    def compute_first_logit(option, model_based, model_free, trial, previous_trial):
        return compute_stakes_logit(
            parameters,
            model_based,
            model_free,
            trial,
            is_repeated_option(option, previous_trial),
            is_repeated_side(option, trial, previous_trial),
        )

    return score_two_stages(episode, parameters, rules[0], 0.5, compute_first_logit, parameters["beta"])


@register_models("two_step_deterministic", required_columns=["choice1", "state2"])
def score_two_step_deterministic(episode, parameters, rules, option_count):
    step, clip = make_rule_functions(rules[0], 0, 9)
    q1_by_state = [[4.5] * 2, [4.5] * 2]
    q2 = [4.5] * 2
    previous_trial = None
    log_likelihood = 0.0
    for t, trial in episode:
        q1 = q1_by_state[get_option_index(trial, "state1")]
        choice1 = get_option_index(trial, "choice1")
        state2 = get_option_index(trial, "state2")
        previous_in_state = (
            previous_trial if previous_trial and previous_trial["state1"] == trial["state1"] else None
        )
        logits = [
            compute_stakes_logit(
                parameters,
                q2[a],
                q1[a],
                trial,
                is_repeated_option(a + 1, previous_in_state),
                is_repeated_side(a + 1, trial, previous_trial),
            )
            for a in (0, 1)
        ]
        log_likelihood += compute_log_softmax(logits, choice1)
        if not isnan(trial["points"]):
            delta1 = 9 * step(parameters, q1[choice1] / 9, q2[state2] / 9, t)
            delta2 = 9 * step(parameters, q2[state2] / 9, trial["points"] / 9, t)
            q1[choice1] = clip(q1[choice1] + delta1 + parameters["lam"] * delta2)
            q2[state2] = clip(q2[state2] + delta2)
        previous_trial = trial
    return log_likelihood


@register_models("two_step_7", required_columns=TWO_STEP_COLUMNS)
def score_two_step_7(episode, parameters, rules, option_count):
    step1, clip1 = make_rule_functions(rules[0])
    step2, clip2 = make_rule_functions(rules[1])
    first_parameters = extract_slot_parameters(parameters, "first_", "alpha1")
    second_parameters = extract_slot_parameters(parameters, "second_", "alpha2")
    q1 = [0.0] * 2
    q2 = [[0.0] * 2, [0.0] * 2]
    previous_choice = None
    log_likelihood = 0.0
    for t, trial in episode:
        choice1 = get_option_index(trial, "choice1")
        state2 = get_option_index(trial, "state2")
        choice2 = get_option_index(trial, "choice2")
        r = trial["reward"]
        net_values = [
            parameters["w"] * (0.7 * max(q2[a]) + 0.3 * max(q2[1 - a])) + (1 - parameters["w"]) * q1[a]
            for a in (0, 1)
        ]
        log_likelihood += compute_log_softmax(
            [
                parameters["beta1"] * net_values[a] + parameters["stick"] * (a == previous_choice)
                for a in (0, 1)
            ],
            choice1,
        )
        log_likelihood += compute_log_softmax([parameters["beta2"] * value for value in q2[state2]], choice2)
        if not isnan(r):
            q1[choice1] = clip1(
                q1[choice1]
                + step1(first_parameters, q1[choice1], q2[state2][choice2], t)
                + parameters["lam"] * step1(first_parameters, q2[state2][choice2], r, t)
            )
            q2[state2][choice2] = clip2(
                q2[state2][choice2] + step2(second_parameters, q2[state2][choice2], r, t)
            )
        previous_choice = choice1
    return log_likelihood


@register_models("two_step_6", required_columns=TWO_STEP_COLUMNS)
def score_two_step_6(episode, parameters, rules, option_count):
    return score_two_step_7(episode, parameters | {"lam": 1}, rules, option_count)


@register_models("two_step_4", required_columns=TWO_STEP_COLUMNS)
def score_two_step_4(episode, parameters, rules, option_count):
    def compute_first_logit(option, model_based, model_free, trial, previous_trial):
        net_value = parameters["w"] * model_based + (1 - parameters["w"]) * model_free
        return parameters["beta"] * net_value + parameters["stick"] * is_repeated_option(
            option, previous_trial
        )

    return score_two_stages(
        episode, parameters | {"lam": 1}, rules[0], 0.0, compute_first_logit, parameters["beta"]
    )
