"""The learning rules."""

from math import exp, inf

MIN_VALUE = -1000.0


# Each rule returns the change of `q`.
PLAIN_RULES = {
    "rw": lambda parameters, q, r, t: parameters["alpha"] * (r - q),
    "rw_asym": lambda parameters, q, r, t: parameters["alpha_pos" if r > q else "alpha_neg"] * (r - q),
    "rw_decay": lambda parameters, q, r, t: exp(-t / parameters["decay"]) * (r - q),
    "qqw": lambda parameters, q, r, t: parameters["a"] * r - parameters["b"] * q * q,
    "qqw_clipped": lambda parameters, q, r, t: parameters["a"] * r - parameters["b"] * q * q,
    "qqw_ordered": lambda parameters, q, r, t: (
        parameters["a"] * r - (parameters["a"] + parameters["b_minus_a"]) * q * q
    ),
}


def make_rule_functions(rule, low=0.0, high=1.0):
    """Return the rule's step function, and the function that clips a value after a step.

    Only `qqw_clipped` clips to `low` and `high`. The other rules clip at `MIN_VALUE`.
    """
    if rule != "qqw_clipped":
        low, high = MIN_VALUE, inf
    return PLAIN_RULES[rule], lambda q: min(max(q, low), high)


def make_signed_update(rule):
    """Return a function that updates a value from -1 to 1 by `rule`, which works on a scale from 0 to 1."""
    step, clip = make_rule_functions(rule, -1, 1)
    return lambda parameters, q, r, t: clip(q + 2 * step(parameters, (q + 1) / 2, (r + 1) / 2, t))


def extract_slot_parameters(parameters, prefix, learning_rate_name):
    """Return the parameters that start with `prefix` without it, and `learning_rate_name` as `alpha`."""
    slot_parameters = {
        name.removeprefix(prefix): value for name, value in parameters.items() if name.startswith(prefix)
    }
    return slot_parameters | {"alpha": parameters.get(learning_rate_name)}
