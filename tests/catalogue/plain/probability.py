"""Choice probabilities and the normal distribution."""

from math import erfc, exp, log, pi, sqrt


def compute_log_softmax(logits, index):
    max_logit = max(logits)
    return (logits[index] - max_logit) - log(sum(exp(logit - max_logit) for logit in logits))


def compute_softmax(logits):
    max_logit = max(logits)
    weights = [exp(logit - max_logit) for logit in logits]
    total = sum(weights)
    return [weight / total for weight in weights]


def compute_logistic(x):
    return 1 / (1 + exp(-x)) if x > 0 else exp(x) / (1 + exp(x))


def compute_normal_log_density(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - log(sd * sqrt(2 * pi))


def compute_normal_log_cdf(z):
    if z > -30:
        return log(0.5 * erfc(-z / sqrt(2)))
    # An asymptotic series, because erfc underflows in the far tail.
    return compute_normal_log_density(z, 0, 1) - log(-z) + log(1 - z**-2 + 3 * z**-4 - 15 * z**-6)
