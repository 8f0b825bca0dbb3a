"""The semantics of the model language, against likelihoods calculated by hand."""

from math import log, nan

import numpy as np
import pytest
from scipy.special import expit, log_expit, log_softmax, ndtr

from tests.language.helpers import (
    OBSERVE,
    bind_to_frame,
    compute_log_likelihood,
    make_definition,
    make_parameter_values,
    make_participant,
)


def test_delta_rule_likelihood_equals_a_hand_calculation():
    frame = make_participant(choice=[1, 1, 2], reward=[1, 0, 1])
    expected = log(0.5) + log(expit(2 * 0.25)) + log(expit(2 * 0.125))
    assert compute_log_likelihood(frame, make_definition(), alpha=0.5, beta=2) == pytest.approx(expected)


def test_missing_outcome_skips_the_update_and_missing_choice_skips_the_trial():
    frame = make_participant(choice=[1, nan, 1, 1], reward=[1, 0, nan, 0])
    expected = log(0.5) + 2 * log(expit(2 * 0.25))
    assert compute_log_likelihood(frame, make_definition(), alpha=0.5, beta=2) == pytest.approx(expected)


def test_missing_outcome_skips_the_update_of_a_rule_that_ignores_it():
    model = {"model": "bandit", "rule": {"update": "-b * Q", "parameters": {"b": {"bounds": [0, 1]}}}}
    frame = make_participant(choice=[1, 1, 2], reward=[nan, 1, 0])
    assert compute_log_likelihood(frame, model, b=0.5, beta=4) == pytest.approx(2 * log(0.5) + log(expit(1)))


def test_forced_trials_update_the_state_but_are_not_scored():
    frame = make_participant(choice=[1, 1, 2], reward=[1, 0, 0], forced=[1, 0, 1])
    assert compute_log_likelihood(frame, make_definition(), alpha=0.5, beta=2) == pytest.approx(
        log(expit(0.5))
    )


def test_t_counts_skipped_rows_and_restarts_at_a_reset_on_a_skipped_row():
    frame = make_participant(block=[1, 1, 1, 2, 2], choice=[1, nan, 2, nan, 1], reward=[1, nan, 0, nan, 1])
    bound_model = bind_to_frame(
        frame, make_definition(f"now = t\n{OBSERVE}\nQ[pair, choice] = reward"), reset=["block"]
    )
    latents = bound_model.compute_latents(make_parameter_values(bound_model, alpha=0, beta=1))
    np.testing.assert_array_equal(latents["now"], [1, nan, 3, nan, 2])
    np.testing.assert_array_equal(latents["Q_1"], [0.5, nan, 1, nan, 0.5])


def test_softmax_is_limited_to_the_options_on_offer():
    columns = {"choice": {"kind": "option", "levels": 3}, "barred": {"kind": "option", "levels": 3}}
    model = make_definition("observe(choice, softmax(beta * [0, 1, 2], 1 - onehot(barred)))", columns=columns)
    frame = make_participant(choice=[1, 3, 2], barred=[3, 1, 1], reward=[0, 1, 1])
    expected = log(expit(-1)) + log(expit(1)) + log(expit(-1))
    assert compute_log_likelihood(frame, model, alpha=0, beta=1) == pytest.approx(expected)


def test_part_of_a_local_array_can_be_assigned():
    model = make_definition(
        "v = [0, 0]\nv[cue] += beta\nobserve(choice, softmax(v))",
        columns={"cue": {"kind": "option", "levels": 2}},
    )
    frame = make_participant(cue=[1, 2], choice=[1, 1], reward=[0, 1])
    assert compute_log_likelihood(
        frame, model, {"levels": {"choice": [1, 2]}}, alpha=0, beta=3
    ) == pytest.approx(log(expit(3) * expit(-3)))


@pytest.mark.parametrize(
    ("array", "expected_values"),
    [("flip(V)", [3, 2, 1]), ("[V[2], V[3], V[1]]", [2, 3, 1]), ("flip(M[2])", [3, 2, 1])],
)
def test_reordered_state_cells_can_be_indexed_by_a_column(array, expected_values):
    model = make_definition(
        f"observe(choice, softmax({array}))\nselected = {array}[choice]",
        columns={"choice": {"kind": "option", "levels": 3}},
        state={
            "V": {"shape": ["choice"], "start": [1, 2, 3]},
            "M": {"shape": [2, "choice"], "start": [1, 2, 3]},
        },
    )
    bound_model = bind_to_frame(make_participant(choice=[1, 2, 3], reward=[0, 1, 0]), model)
    latents = bound_model.compute_latents(make_parameter_values(bound_model, alpha=0, beta=0))
    np.testing.assert_array_equal(latents["selected"], expected_values)
    np.testing.assert_allclose(latents["log_likelihood"], log_softmax(expected_values))


@pytest.mark.parametrize(
    "policy", ["softmax(beta * Q[pair])", "(1 - lapse) * softmax(beta * Q[pair]) + lapse / 2"]
)
def test_a_logit_difference_of_800_neither_underflows_nor_loses_its_gradient(policy):
    parameters = {"beta": {"bounds": [0, 5000]}, "lapse": {"bounds": [0, 1]}}
    model = make_definition(f"observe(choice, {policy})\nQ[pair, choice] = reward", parameters=parameters)
    bound_model = bind_to_frame(make_participant(choice=[1, 2], reward=[1, 0]), model)
    value, gradient, _ = bound_model.build_likelihood().compute_derivatives(
        make_parameter_values(bound_model, beta=1600, lapse=0)[None]
    )
    assert value[0, 0] == pytest.approx(log(0.5) - 800)
    assert gradient[0, 0, 0] == pytest.approx(-0.5)
    assert np.isfinite(gradient).all()


def test_a_long_run_of_unlikely_choices_does_not_underflow():
    frame = make_participant(choice=[2] * 5000 + [1], reward=[0] * 5000 + [1])
    model = make_definition("observe(choice, [1 - alpha, alpha])")
    assert compute_log_likelihood(frame, model, alpha=1e-30, beta=0) == pytest.approx(5000 * log(1e-30))


def test_a_diverging_value_is_floored_and_the_likelihood_stays_exact():
    bound_model = bind_to_frame(
        make_participant(choice=[1] * 41 + [2], reward=[1, 0, 0, 0, 0, 0, 0] * 6), "bandit:qqw"
    )
    values = make_parameter_values(bound_model, a=1, b=1, beta=1)
    q, expected = 0.5, 0.0
    for reward in ([1, 0, 0, 0, 0, 0, 0] * 6)[:41]:
        expected += log_expit(q - 0.5)
        q = max(q + reward - q * q, -1000)
    assert q == -1000
    diagnostics = bound_model.compute_diagnostics(values)
    assert diagnostics["log_likelihood"][0] == pytest.approx(expected, abs=1e-6)
    assert diagnostics["magnitude"][0] == 1000


@pytest.mark.parametrize(
    ("call", "function", "inputs"),
    [
        ("exp(x)", np.exp, np.linspace(-700, 700, 2001)),
        ("log(x)", np.log, np.append(np.logspace(-300, 11, 2001), 1 + np.linspace(-1e-3, 1e-3, 50))),
        ("normal_cdf(x)", ndtr, np.linspace(-35, 8, 2001)),
        ("x ** 0.7", lambda x: x**0.7, np.linspace(0, 9, 91)),
    ],
)
def test_the_inlined_functions_are_accurate(call, function, inputs):
    frame = make_participant(x=inputs, choice=1 + np.arange(len(inputs)) % 2, reward=1)
    bound_model = bind_to_frame(frame, make_definition(f"y = {call}\n{OBSERVE}", columns={"x": {}}))
    np.testing.assert_allclose(
        bound_model.compute_latents(make_parameter_values(bound_model, alpha=0, beta=0))["y"],
        function(inputs),
        rtol=1e-11,
    )


def test_a_parameter_with_by_takes_the_value_of_each_trials_level():
    frame = make_participant(choice=[1, 1, 1, 2], reward=[1, 1, 0, 0], drug=["off", "on", "on", "on"])
    log_likelihood = compute_log_likelihood(
        frame,
        {"model": "bandit", "parameters": {"alpha": {"by": "drug"}}},
        beta=1,
        **{"alpha[off]": 0.5, "alpha[on]": 1},
    )
    assert log_likelihood == pytest.approx(log(0.5) + log(expit(0.25)) + log(expit(0.5)) + log(expit(0.5)))


def test_modulation_shifts_the_logit_of_a_parameter_by_the_centred_column():
    frame = make_participant(choice=[1, 1, 1, 2], reward=[1, 1, 0, 0], m=[1.0, 3, 2, 2])
    bound_model = bind_to_frame(
        frame,
        make_definition(f"rate = beta\n{OBSERVE}")
        | {"parameters": {"beta": {"modulated_by": "m", "bounds": [0, 10]}}},
    )
    expected = [10 * expit(log(0.2 / 0.8) - 1.5 * m) for m in (-1, 1, 0, 0)]
    np.testing.assert_allclose(
        bound_model.compute_latents(make_parameter_values(bound_model, alpha=0, beta=2, omega=-1.5))["rate"],
        expected,
    )
