"""Compiled random definitions, against the same equations executed by Python on numpy arrays."""

import math
from textwrap import indent

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from scipy import special, stats

from learnfit.simulation.simulator import simulate_responses
from tests.language.helpers import bind_to_frame, make_definition

PARAMETERS = ["p", "q", "w"]
LEAVES = [
    *PARAMETERS,
    "S",
    "V[1]",
    "V[choice]",
    "M[cue, choice]",
    "M[3 - cue, 2]",
    "reward",
    "(t / 20)",
    "0.3",
    "(cue == 1)",
]


def generate_scalars(depth):
    if not depth:
        return st.sampled_from(LEAVES)
    scalar = st.deferred(lambda: generate_scalars(depth - 1))
    vector = st.deferred(lambda: generate_vectors(depth - 1))
    return st.one_of(
        st.sampled_from(LEAVES),
        st.builds("({} {} {})".format, scalar, st.sampled_from(["+ 1 *", "- 1 *", "*"]), scalar),
        st.builds("({} / (1 + {}**2))".format, scalar, scalar),
        st.builds("{}(1 * {})".format, st.sampled_from(["tanh", "logistic", "normal_cdf"]), scalar),
        st.builds("{}(0.7 + {}**2)".format, st.sampled_from(["log", "sqrt"]), scalar),
        st.builds("exp(-abs(0.123 + {}))".format, scalar),
        st.builds("(0.5 + logistic(1 * {})) ** {}".format, scalar, st.sampled_from(PARAMETERS)).map(
            "({})".format
        ),
        st.builds("({} if {} > 0.4321 else {})".format, scalar, scalar, scalar),
        st.builds("({} if cue == 2 and not reward < 0.5 else {})".format, scalar, scalar),
        st.builds("{}({})".format, st.sampled_from(["sum", "mean", "max", "min"]), vector),
        st.builds("({})[choice]".format, vector),
    )


def generate_vectors(depth):
    leaves = st.sampled_from(["V", "M[cue]", "M[1, :]", "onehot(choice)", "max(M, axis=0)"])
    if not depth:
        return leaves
    scalar = st.deferred(lambda: generate_scalars(depth - 1))
    vector = st.deferred(lambda: generate_vectors(depth - 1))
    return st.one_of(
        leaves,
        st.builds("({} {} {})".format, vector, st.sampled_from("+-*"), st.one_of(vector, scalar)),
        st.builds("{}({})".format, st.sampled_from(["flip", "softmax", "tanh"]), vector),
        st.builds("(V * 0 + [{}, {}, {}])".format, scalar, scalar, scalar),
    )


# tanh keeps the state bounded, and the factors keep it from being chaotic.
ASSIGNMENTS = st.one_of(
    st.builds(
        "{} = 0.5 * tanh(1 * {})".format,
        st.sampled_from(["S", "V[choice]", "V[3]", "M[cue, choice]", "M[:, 1]", "M"]),
        generate_scalars(2),
    ),
    st.builds(
        "{0} += 0.3 * (tanh({1}) - {0})".format,
        st.sampled_from(["V", "M[cue]", "M[2]", "M"]),
        generate_vectors(2),
    ),
    st.builds(
        "old = {} * 1\nV = flip(V)\nM[cue, choice] = S\nS = 0.5 * tanh(sum(old))".format, generate_vectors(1)
    ),
)


def format_if_statement(operand, if_true, if_false):
    return f"if {operand} > 0.4321:\n{indent(if_true, '    ')}\nelse:\n{indent(if_false, '    ')}"


STATEMENTS = st.one_of(
    ASSIGNMENTS,
    st.builds(
        format_if_statement,
        generate_scalars(1),
        ASSIGNMENTS,
        ASSIGNMENTS,
    ),
)
CHOICES = [
    "softmax(3 * p * V + q * M[cue])",
    "(1 - w) * softmax(5 * V + S) + w / 3",
    "w * softmax(p * M[cue]) + (1 - w) * softmax(q * flip(V))",
]
RATINGS = ["normal(S + V[choice], 0.2 + w)", "censored_normal(S + p, 0.1 + q, 0, 1)"]
PRESSES = ["bernoulli(logistic(4 * S - q))", "bernoulli(0.1 + 0.8 * w * logistic(V[2]))"]


class OneBasedArray(np.ndarray):
    def __getitem__(self, index):
        return super().__getitem__(self._to_zero_based(index))

    def __setitem__(self, index, value):
        np.asarray(self)[self._to_zero_based(index)] = value

    @staticmethod
    def _to_zero_based(index):
        return tuple(i if isinstance(i, slice) else i - 1 for i in np.index_exp[index])


def wrap_numpy_function(function):
    """Adapt `function` to take and return `OneBasedArray`."""

    def call_function(x, **options):
        result = function(np.asarray(x, dtype=float), **options)
        return np.array(result).view(OneBasedArray) if np.ndim(result) else float(result)

    return call_function


def make_censored_normal(mean, sd, low, high):
    normal = stats.norm(mean, sd)

    def compute_log_density(x):
        if x <= low:
            return normal.logcdf(low)
        if x >= high:
            return normal.logsf(high)
        return normal.logpdf(x)

    return compute_log_density


NUMPY_FUNCTION_NAMES = ["tanh", "log", "sqrt", "exp", "abs", "sum", "mean", "max", "min", "flip"]
# A distribution is represented by its log density.
REFERENCE_FUNCTIONS = {
    **{name: wrap_numpy_function(getattr(np, name)) for name in NUMPY_FUNCTION_NAMES},
    "logistic": wrap_numpy_function(special.expit),
    "normal_cdf": wrap_numpy_function(special.ndtr),
    "softmax": wrap_numpy_function(special.softmax),
    "onehot": lambda option: np.eye(3)[option - 1].view(OneBasedArray),
    "normal": lambda mean, sd: lambda x: stats.norm.logpdf(x, mean, sd),
    "censored_normal": make_censored_normal,
    "bernoulli": lambda p: lambda x: math.log(p if x else 1 - p),
}


def compute_reference_log_likelihood(trial, frame, values):
    """Execute the equations `trial` as Python on each row of `frame`."""
    terms = []

    def record_observation(value, distribution):
        terms.append(distribution(value) if callable(distribution) else math.log(distribution[value]))

    parameters = dict(zip(PARAMETERS, values, strict=True))
    namespace = REFERENCE_FUNCTIONS | parameters
    namespace |= {
        "observe": record_observation,
        "S": parameters["p"],
        "V": np.array([0.1, 0.2, 0.35]).view(OneBasedArray),
        "M": np.full((2, 3), 0.25).view(OneBasedArray),
    }
    # In the language, assigning a scalar to a whole state fills it.
    code = compile(trial.replace("M = ", "M[:] = "), "trial", "exec")
    for t, row in enumerate(frame.to_dict("records"), 1):
        namespace |= row | {"t": t}
        exec(code, namespace)
    return sum(terms)


def make_random_trials(trial_count=12):
    rng = np.random.default_rng(5)
    return pd.DataFrame(
        {
            "participant": 1,
            "cue": rng.integers(1, 3, trial_count),
            "choice": rng.integers(1, 4, trial_count),
            "press": rng.integers(0, 2, trial_count),
            "reward": rng.random(trial_count),
            "rating": rng.normal(0.5, 0.5, trial_count).clip(0, 1),
        }
    )


@settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(STATEMENTS, min_size=2, max_size=4), *map(st.sampled_from, (CHOICES, RATINGS, PRESSES)))
def test_generated_definitions_match_python_and_finite_differences(statements, choice, rating, press):
    first, *rest = statements
    trial = "\n".join(
        [f"observe(choice, {choice})", first, f"observe(rating, {rating})", *rest, f"observe(press, {press})"]
    )
    model = make_definition(
        trial,
        task=None,
        columns={
            "cue": {"kind": "option", "levels": 2},
            "choice": {"kind": "option", "levels": 3},
            "press": {"kind": "flag"},
            "reward": {},
            "rating": {},
        },
        parameters={name: {"bounds": [0, 1]} for name in PARAMETERS},
        state={
            "S": {"start": "p"},
            "V": {"shape": ["choice"], "start": [0.1, 0.2, 0.35]},
            "M": {"shape": ["cue", "choice"], "start": 0.25},
        },
    )
    frame = make_random_trials()
    bound_model = bind_to_frame(frame, model)
    rng = np.random.default_rng(7)
    # 11 draws fill one vector of lanes and part of a second.
    values = rng.uniform(0.1, 0.9, (1, 11, 3))
    likelihood = bound_model.build_likelihood()
    log_likelihood, gradient, _ = likelihood.compute_derivatives(values)
    for draw in (0, 5, 10):
        expected = compute_reference_log_likelihood(trial, frame, values[0, draw])
        assert log_likelihood[0, draw] == pytest.approx(expected, rel=1e-10), trial
    for index, step in enumerate(1e-6 * np.eye(3)):
        difference = likelihood.compute_value(values + step) - likelihood.compute_value(values - step)
        np.testing.assert_allclose(gradient[..., index], difference / 2e-6, rtol=1e-5, atol=1e-5)

    outputs = simulate_responses(bound_model, {}, values[:, 0], rng.random((1, len(frame), 3)))
    simulated_frame = frame.assign(
        choice=outputs["choice"][0].astype(int), rating=outputs["rating"][0], press=outputs["press"][0]
    )
    expected = compute_reference_log_likelihood(trial, simulated_frame, values[0, 0])
    assert outputs["log_likelihood"].sum() == pytest.approx(expected, rel=1e-10), trial
