"""An invalid definition raises an input error with its location and cause, before any job runs."""

import re

import numpy as np
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import learnfit
from learnfit import DefinitionError, InputError, catalogue
from learnfit.language.priors import parse_distribution
from tests.language.helpers import OBSERVE, UPDATE, bind_to_frame, make_definition, make_participant

FRAME = make_participant(pair=[1, 2, 1, 2], choice=[1, 2, 2, 1], reward=[1, 0, 1, 0])


def validate_model(model):
    return learnfit.estimate({"kind": "fit", "data": {"dataset": FRAME}, "models": [model]})


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("Q[pair, choice] += alhpa * reward", "Did you mean 'alpha'"),
        ("Q[pair] = sofmax(Q[pair])", "Did you mean 'softmax'"),
        ("Q[pair, 3] = 1", "out of range"),
        ("Q[pair, 0] = 1", "runs from 1 to 2"),
        ("Q[pair, choice + 1] = 1", "it can be 2 to 3"),
        ("Q[pair, 1 - choice] = 1", "out of range"),
        ("Q[pair, t] = 1", "whole number"),
        ("Q[pair, alpha] = 1", "whole number"),
        ("Q[choice] = 1", "The axes are [pair, choice]"),
        ("Q[pair, choice, 1] = 1", "Too many indices"),
        ("Q[pair, choice] = Q[pair]", "cannot hold"),
        ("Q[pair] += [1, 2, 3]", "Cannot combine"),
        ("x = mean(Q)", "every pair"),
        ("x = pair + 1", "holds labels"),
        ("alpha = 1", "cannot be assigned"),
        ("x = alpha ^ 2", "powers with **"),
        ("x = np.exp(1)", "Only a function"),
        ("for i in Q: pass", "no loops"),
        ("x = __import__('os')", "Only finite numbers"),
        ("x = (1 +", "never closed"),
        ("x = exp(1, 2)", "Wrong arguments"),
        ("x = " + "-" * 100 + "1", "nested more than"),
        ("if forced: x = bta", "Did you mean 'beta'"),
        (OBSERVE, "already been observed"),
        ("if alpha > 0.5: observe(reward, normal(0, 1))", "on the data alone"),
        ("observe(reward, softmax(Q[pair]))", "is a number column"),
    ],
)
def test_an_invalid_statement_is_reported_with_its_line(line, expected_message):
    with pytest.raises(DefinitionError) as raised:
        validate_model(make_definition(f"{OBSERVE}\n{line}"))
    assert (raised.value.line, raised.value.place) == (2, "models.0.definition.trial")
    assert expected_message in raised.value.message


@pytest.mark.parametrize(
    ("model", "expected_message"),
    [
        (make_definition(f"{UPDATE}\n{OBSERVE}"), "not known until choice has been observed"),
        (make_definition("observe(choice, softmax([reward, 0]))"), "reward is not known until"),
        (make_definition("observe(choice, beta * Q[pair])"), "through softmax"),
        (make_definition(UPDATE), "Nothing is observed"),
        (make_definition(f"{OBSERVE}\nif reward > 0: x = 1\nQ[pair] = x"), "only some branches"),
        (make_definition(state={"Q": {"shape": ["pairs", "choice"]}}), "Did you mean 'pair'"),
        (make_definition(state={"Q": {"shape": [1000, 1000]}}), "4000 cells"),
        (make_definition(state={"alpha": {}}), "used twice"),
        (make_definition(task="bandits"), "Did you mean 'bandit'"),
        ("bandit:qw", "Did you mean 'qqw'"),
        ("bandit:rw:rw", "has 1 rule slot"),
        (
            {
                "model": "bandit",
                "rule": {"update": "alpha * (r - q)", "parameters": {"alpha": {"bounds": [0, 1]}}},
            },
            "rule.update.*'Q'",
        ),
        ({"model": "bandit", "parameters": {"betta": {"fixed": 1}}}, "Did you mean 'beta'"),
        ({"model": "bandit", "parameters": {"beta": {"fixed": 99}}}, "outside the bounds"),
        ({"model": "bandit", "parameters": {"beta": {"fixed": float("nan")}}}, "finite"),
        ({"model": "bandit", "parameters": {"beta": {"prior": "gamma(2, 3)"}}}, "scale="),
        ({"model": "bandit", "parameters": {"beta": {"prior": "beta(2, 3)"}}}, "covers only 0 to 1"),
        ({"model": "bandit", "parameters": {"alpha": {"by": "drug"}}}, "alpha.by.*drug"),
    ],
)
def test_an_invalid_model_is_rejected(model, expected_message):
    with pytest.raises(InputError, match=expected_message):
        validate_model(model)


def test_probabilities_that_become_invalid_on_a_later_trial_fail_the_job():
    with pytest.raises(InputError, match="add up to 1"):
        learnfit.fit(FRAME, make_definition(f"observe(choice, Q[pair])\n{UPDATE}"))


NAME_TOKENS = ["Q", "C", "pair", "choice", "reward", "beta", "t", "nan"]
FUNCTION_TOKENS = [
    "learn",
    "observe",
    "softmax",
    "max",
    "levels",
    "onehot",
    "other",
    "flip",
    "missing",
    "normal",
    "clip",
]
ARGUMENT_TOKENS = ["axis=0", "axis=-1", "[]", "()", "[1, 2]", ":"]
LITERAL_TOKENS = ["0", "1", "-1", "0.5", "1e299", "True"]
SYNTAX_TOKENS = ["[", "]", "(", ")", ",", "**", "/", "==", "=", "+=", "if", "else", "not", "\n"]
TOKENS = NAME_TOKENS + FUNCTION_TOKENS + ARGUMENT_TOKENS + LITERAL_TOKENS + SYNTAX_TOKENS

TRACE_DEFINITION = yaml.safe_load(catalogue.read_source("bandit_trace"))
DISTRIBUTION_TEXTS = [
    "beta(2, 3, 0, 1)",
    "gamma(2, rate=1, max=1)",
    "uniform(0, 1)",
    "lognormal(0, 1)",
    "exp(-1)",
]
FUZZ_SETTINGS = settings(
    max_examples=400, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


@st.composite
def generate_mutations(draw, text, tokens):
    """Insert or substitute up to three of `tokens` in `text`: a word at a word, a symbol at a symbol."""
    parts = [part for part in re.split(r"(\w+|\W)", text) if part]
    for _ in range(draw(st.integers(1, 3))):
        index = draw(st.integers(0, len(parts) - 1))
        candidates = [token for token in tokens if token[0].isalnum() == parts[index][0].isalnum()]
        replaced_count = draw(st.integers(0, 1))
        parts[index : index + replaced_count] = [draw(st.sampled_from(candidates))]
    return "".join(parts)


def test_mutated_equations_compile_or_raise_an_input_error():
    outcomes = set()

    @FUZZ_SETTINGS
    @given(st.one_of(generate_mutations(TRACE_DEFINITION["trial"], TOKENS), st.text(max_size=30)))
    def check_equations(trial):
        model = {"definition": TRACE_DEFINITION | {"trial": trial or " "}}
        try:
            program = bind_to_frame(FRAME, model).compiled_model.program
        except InputError:
            outcomes.add("rejected")
        else:
            outcomes.add("accepted")
            assert program.observations

    check_equations()
    assert outcomes == {"accepted", "rejected"}


def test_mutated_distributions_give_values_in_bounds_or_raise_an_input_error():
    outcomes = set()
    tokens = [*TOKENS, "scale", "min", "exponential", "a"]

    @FUZZ_SETTINGS
    @given(st.sampled_from(DISTRIBUTION_TEXTS).flatmap(lambda text: generate_mutations(text, tokens)))
    def check_distribution(text):
        try:
            values = parse_distribution(text).compute_quantiles(np.array([0.01, 0.5, 0.99]), (0, 1))
            assert ((values >= 0) & (values <= 1)).all()
            assert np.isfinite(parse_distribution(text).build_log_density((0, 1))).all()
        except InputError:
            outcomes.add("rejected")
        else:
            outcomes.add("accepted")

    check_distribution()
    assert outcomes == {"accepted", "rejected"}
