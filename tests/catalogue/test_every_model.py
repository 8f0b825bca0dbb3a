"""The contract that every catalogue model must satisfy, with every rule in each of its slots."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from learnfit import catalogue
from learnfit.data.load_trials import build_simulated_data_options
from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit.data.sources import LocalSources
from learnfit.inference.starts import build_nested_starts
from learnfit.language.priors import parse_distribution
from learnfit.modelling.bind import BoundModel, bind_model
from learnfit.modelling.resolve import resolve_model
from learnfit.simulation.agents import prepare_simulation, simulate_agents
from learnfit_schemas.simulate import SimulationOptions
from tests.catalogue.plain import PLAIN_NLL_FUNCTIONS, PLAIN_RULES

AGENT_COUNT = 4
# Task settings under which every branch of a model is executed.
TASK_SETTINGS = {
    "bandit": {"reward_probabilities": [[0.3, 0.7], [0.8, 0.6]], "forgone_pairs": [1], "forced": 0.2},
    "rating": {"attention_checks": 5},
    "selection": {"trials": 120, "test_repeats": 2},
}


class Case(NamedTuple):
    bound_model: BoundModel
    # [participants, 2, parameters]: typical values, then values that are uniform within the bounds.
    values: np.ndarray
    # The reference log-likelihood, given a participant's index and a parameter vector.
    compute_reference: Callable[[int, np.ndarray], float]


def list_model_specs():
    """Return each model with `rw` in every slot, and with each other rule in one slot at a time."""
    other_rules = [rule for rule in catalogue.list_names("rule") if rule != "rw"]
    specs = []
    for name in catalogue.list_names("model"):
        slot_count = len(resolve_model(name).rules)
        specs.append(":".join([name, *["rw"] * slot_count]))
        for slot_index, rule in product(range(slot_count), other_rules):
            rules = ["rw"] * slot_count
            rules[slot_index] = rule
            specs.append(":".join([name, *rules]))
    return specs


@cache
def simulate_trials(name, **task_settings):
    model = resolve_model(name)
    task = {"name": model.task.name} | (task_settings or TASK_SETTINGS.get(model.task.name, {}))
    simulation = prepare_simulation(model, SimulationOptions(task=task), LocalSources())
    return simulate_agents(simulation, range(AGENT_COUNT), seed=1).trials


def add_session_and_missing_values(frame, task, rng):
    frame = frame[frame["trial"] <= 150].copy()
    frame["session"] = 1 + (frame["trial"] > 70)
    # One participant misses the first trial of session 2, so that a reset falls on a skipped trial.
    is_session_start = (frame["trial"] == 71) & (frame["participant"] == "1")
    for name, column in task.columns.items():
        if name in frame and column.missing != "refuse":
            is_missing = (rng.random(len(frame)) < 0.06) | is_session_start
            frame[name] = frame[name].astype(float).mask(is_missing)
    return frame


def sample_parameter_values(bound_model, rng):
    typical_values = {}
    for parameter in bound_model.parameters:
        probabilities = rng.uniform(0.1, 0.9, AGENT_COUNT)
        typical_values[parameter.name] = parse_distribution(parameter.typical).compute_quantiles(
            probabilities, parameter.bounds, typical_values
        )
    uniform_values = rng.uniform(*bound_model.parameter_bounds.T, (AGENT_COUNT, len(typical_values)))
    return np.stack([np.transpose(list(typical_values.values())), uniform_values], axis=1)


@cache
def build_case(spec, **task_settings):
    """Bind the model `spec` to its own simulated trials, with missing values and a second session."""
    model = resolve_model(spec)
    rng = np.random.default_rng(2)
    trials = simulate_trials(model.definition.name, **task_settings)
    frame = add_session_and_missing_values(trials.frame, model.task, rng)
    reset = ["session", "block"] if "block" in frame else ["session"]
    levels = {"choice": trials.level_counts["choice"]} if task_settings else {}
    options = build_simulated_data_options(model.task, frame.columns, levels=levels, reset=reset)
    bound_model = bind_model(model, prepare(read_frame(frame), model.task, options))
    frame["reset"] = (frame[reset] != frame[reset].shift()).any(axis=1)
    participant_rows = [rows.to_dict("records") for _, rows in frame.groupby("participant", sort=False)]
    name, *rules = spec.split(":")

    def compute_reference(participant_index, point):
        parameters = dict(zip(bound_model.parameter_names, point.tolist(), strict=True))
        return -PLAIN_NLL_FUNCTIONS[name](
            participant_rows[participant_index], parameters, rules, *levels.values()
        )

    return Case(bound_model, sample_parameter_values(bound_model, rng), compute_reference)


def compute_reference_log_likelihoods(case):
    return np.array(
        [
            [case.compute_reference(index, point) for point in points]
            for index, points in enumerate(case.values)
        ]
    )


def test_every_model_and_rule_has_a_reference_implementation():
    assert sorted(PLAIN_NLL_FUNCTIONS) == sorted(catalogue.list_names("model"))
    assert sorted(PLAIN_RULES) == sorted(catalogue.list_names("rule"))


@pytest.mark.parametrize("spec", list_model_specs())
def test_likelihood_and_gradient_equal_those_of_the_reference_implementation(spec):
    case = build_case(spec)
    log_likelihoods, gradients, _ = case.bound_model.build_likelihood().compute_derivatives(case.values)
    assert log_likelihoods == pytest.approx(compute_reference_log_likelihoods(case), rel=1e-9)
    # Only typical values are used: at others a quadratic rule can be chaotic, and finite differences invalid.
    for index in (0, 1):
        point = case.values[index, 0]
        expected_gradient = [
            (case.compute_reference(index, point + step) - case.compute_reference(index, point - step)) / 2e-6
            for step in 1e-6 * np.eye(len(point))[case.bound_model.free_indices]
        ]
        tolerance = 1e-8 * abs(log_likelihoods[index, 0])
        assert gradients[index, 0] == pytest.approx(expected_gradient, rel=1e-4, abs=tolerance)


@pytest.mark.parametrize("spec", list_model_specs())
def test_curvature_is_symmetric_and_positive_semi_definite(spec):
    bound_model, values, _ = build_case(spec)
    _, _, curvature = bound_model.build_likelihood().compute_derivatives(values)
    assert np.isfinite(curvature).all()
    np.testing.assert_array_equal(curvature, curvature.mT)
    diagonal = np.diagonal(curvature, axis1=-2, axis2=-1)
    assert (diagonal >= 0).all()
    assert (diagonal.max(axis=-1) > 0).all()
    # Scaling to a unit diagonal gives the tolerance the same meaning for every parameter.
    scale = np.sqrt(np.where(diagonal > 1e-200, diagonal, 1))
    assert np.linalg.eigvalsh(curvature / scale[..., None] / scale[..., None, :]).min() > -1e-10


@pytest.mark.parametrize(
    "spec", ["bandit:rw", "bandit_trace:rw:qqw", "multiarm_decay:rw:rw", "restless_kalman"]
)
def test_bandit_models_take_any_number_of_arms(spec):
    case = build_case(spec, arms=5)
    expected = compute_reference_log_likelihoods(case)
    assert case.bound_model.compute_log_likelihood(case.values) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("simpler", "richer"),
    [
        ("bandit_trace:rw:rw", "bandit_trace:rw:rw_asym"),
        ("multiarm_rp:rw:rw", "multiarm_lapse:rw_asym:rw"),
        ("two_step_4:rw", "two_step_6:rw:rw"),
        ("two_step_6:rw:rw", "two_step_7:rw:rw"),
        ("go_no_go:rw", "go_no_go_bias:rw"),
        ("go_no_go_bias:rw", "go_no_go_pavlovian:rw"),
        ("go_no_go_pavlovian:rw", "go_no_go_rp:rw"),
        ("iowa_pvl_delta:rw", "iowa_vpp:rw"),
    ],
)
def test_a_richer_model_equals_the_simpler_one_at_its_nested_at_values(simpler, richer):
    simpler_model, values, _ = build_case(simpler)
    richer_model = bind_model(resolve_model(richer), simpler_model.trials)
    (start,) = build_nested_starts(richer_model, [(simpler_model, values[:, 0])])
    expected = simpler_model.compute_log_likelihood(values[:, :1])
    assert richer_model.compute_log_likelihood(start[:, None]) == pytest.approx(expected)
