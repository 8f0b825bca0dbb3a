import numpy as np
import pytest

import learnfit
from learnfit import catalogue
from learnfit.behaviour.behaviour_data import resolve_roles
from learnfit.checking.observed_design import ObservedDesignSimulator
from learnfit.language.observations.base import TrialStatistic
from learnfit.language.observations.normal import Normal
from learnfit.language.roles import apply_default_roles, validate_roles
from learnfit.modelling.resolve import resolve_model
from learnfit_schemas.definitions import Definition
from learnfit_schemas.models import ModelOptions
from learnfit_schemas.roles import ColumnRoles
from tests.behaviour.helpers import bind_to_frame, build_trials, get_cells

OPTION = {"kind": "option", "levels": 2}


def build_model_spec(**fields):
    """Return the spec of a model that chooses at random, with `fields` added to its definition."""
    return {"definition": {"trial": "observe(choice, softmax([0, 0]))"} | fields}


def resolve_model_roles(**fields):
    model = resolve_model(ModelOptions(**build_model_spec(**fields)))
    return resolve_roles(model.task, model.response_distributions)


@pytest.mark.parametrize("name", catalogue.list_names("task"))
def test_catalogue_task_states_valid_roles_and_uses_no_default(name):
    task = catalogue.load_task(name)
    validate_roles(task, task.roles)
    assert task.roles.response
    assert apply_default_roles(task.model_copy(update={"condition": None})) == task.roles


@pytest.mark.parametrize(
    ("task", "fields"),
    [
        ("bandit", {}),
        ("bandit", {"columns": {"room": {"kind": "label"}}}),
        ("bandit", {"columns": {"pair": OPTION}}),
        ("bandit", {"columns": {"reward": {"kind": "flag"}, "points": {}}}),
        ("bandit", {"consequences": "reward = payoff[choice]"}),
        ("iowa", {"columns": {"reward": {}}}),
        ("iowa", {"consequences": "gain = gains[choice]"}),
        ("go_no_go", {"columns": {"room": {"kind": "label"}}}),
        ("two_step", {"columns": {"choice": OPTION, "state1": OPTION}}),
    ],
)
def test_definition_without_roles_resolves_to_the_defaults_of_its_columns(task, fields):
    model = resolve_model(ModelOptions(**build_model_spec(task=task, **fields)))
    task_without_roles = model.task.model_copy(update={"roles": ColumnRoles()})
    actual, expected = (
        vars(resolve_roles(each_task, model.response_distributions))
        for each_task in (model.task, task_without_roles)
    )
    assert set(actual.pop("stimuli")) == set(expected.pop("stimuli"))
    # `feedback` has no default by name. It is inferred from the equations.
    assert actual | {"feedback": []} == expected


def test_definition_without_roles_is_serialised_without_the_key():
    assert "roles" not in Definition(**build_model_spec(task="bandit")["definition"]).model_dump()
    definition = Definition(**build_model_spec(task="bandit", roles={"stimulus": []})["definition"])
    assert Definition.model_validate_json(definition.model_dump_json()).roles.stimulus == []


def test_definition_overrides_only_the_roles_that_it_states():
    roles = resolve_model_roles(task="iowa", roles={"response_time": ["rt"]})
    assert (roles.outcome, roles.loss, roles.response_time_names) == ("gain", "loss", ["rt"])
    assert resolve_model_roles(task="iowa", roles={"outcome": "gain"}).loss is None


@pytest.mark.parametrize(
    ("roles", "path", "message"),
    [
        ({"outcome": "rewrd"}, "roles.outcome", "Unknown column 'rewrd'. Did you mean 'reward'"),
        ({"stimulus": ["pair", "cue"]}, "roles.stimulus.1", "Unknown column 'cue'"),
        ({"outcome": "choice"}, "roles.outcome", "'choice' is of kind option, .* kind number"),
        ({"response": ["pair"]}, "roles.response.0", "'pair' is of kind label"),
        ({"stimulus": ["reward"]}, "roles.stimulus.0", "known before the response"),
        ({"loss": "reward"}, "roles.loss", "already has the role `outcome`"),
        ({"start_state": "left"}, "roles.start_state", "needs a task with `transitions`"),
        ({"items": ["left"]}, "roles.items", "no response has 1 levels"),
        ({"items": ["left", "pair"]}, "roles.items", "same kind"),
        ({"items": ["left", "right"]}, "roles.items", "'right' must not be `optional`"),
        ({"items": ["left", "left"]}, "roles.items", "'left' is listed twice"),
        ({"outcomes": "reward"}, "roles", "Did you mean 'outcome'"),
    ],
)
def test_invalid_role_raises_with_its_path(roles, path, message):
    columns = {"left": OPTION, "right": OPTION | {"optional": True}}
    model = build_model_spec(task="bandit", columns=columns, roles=roles)
    with pytest.raises(learnfit.InputError, match=message) as error:
        learnfit.summarise(build_trials(choice=[1, 2]), model=model)
    assert error.value.place == f"model.definition.{path}"


def test_stated_roles_select_columns_of_any_name():
    columns = {"face": {}, "room": {"kind": "label"}, "choice": OPTION, "reward": {}, "won": {}, "fee": {}}
    roles = {
        "stimulus": ["face"],
        "outcome": "won",
        "loss": "fee",
        "correct_option": ["answer", "solution"],
        "condition": ["drug"],
        "response_time": ["latency", "rt"],
    }
    frame = build_trials(
        face=[7, 8, 7, 7],
        room=["a", "b", "c", "d"],
        choice=[1, 2, 1, 2],
        reward=0,
        won=[5, 5, 1, 5],
        fee=[1, 1, 3, 1],
        Solution=[1, 1, 1, 1],
        condition=["x", "x", "x", "y"],
        drug=["on", "on", "off", "off"],
        RT=np.exp([1, 2, 3, 6]),
    )
    result = learnfit.summarise(frame, model=build_model_spec(columns=columns, roles=roles))
    assert get_cells(result, "stay") == {
        "all": (0.5, 2),
        "after rewarded": (1, 1),
        "after unrewarded": (0, 1),
    }
    assert get_cells(result, "reward", key="column") == {"won - fee": (2.5, 4)}
    assert get_cells(result, "accuracy", "off") == {"all": (0.5, 2)}
    assert get_cells(result, "median_log_time", key="column") == {"rt": (2.5, 4)}


def test_catalogue_task_ignores_an_rt_column():
    result = learnfit.summarise(build_trials(choice=[1, 2], reward=[0, 1], rt=0.5), task="bandit")
    assert "median_log_time" not in set(result["behaviour"]["statistic"])


@pytest.mark.parametrize(("roles", "expected"), [({}, {"all", "a", "b"}), ({"condition": []}, {"all"})])
def test_task_condition_applies_unless_the_definition_states_the_role(roles, expected):
    model = build_model_spec(task="go_no_go", roles=roles, trial="observe(go, bernoulli(0.5))")
    result = learnfit.summarise(build_trials(cue=["a", "b"], go=[0, 1], outcome=[0, 1]), model=model)
    assert set(result["behaviour"]["condition"]) == expected


@pytest.mark.parametrize(
    ("roles", "expected"), [({}, {"sure": (0, 2)}), ({"response": ["choice"]}, {"choice": (1, 2)})]
)
def test_response_role_selects_the_choice_that_has_a_correct_option(roles, expected):
    model = build_model_spec(
        columns={"choice": OPTION, "sure": OPTION},
        roles=roles,
        trial="observe(choice, softmax([0, 0]))\nobserve(sure, softmax([0, 0]))",
    )
    result = learnfit.summarise(build_trials(choice=[1, 2], sure=[2, 1], correct_key=[1, 2]), model=model)
    assert get_cells(result, "accuracy", key="column") == expected


def test_start_state_role_splits_stay_by_start():
    model = build_model_spec(
        task="two_step_deterministic",
        columns={"port": OPTION},
        roles={"start_state": "port"},
        trial="observe(choice1, softmax([0, 0]))",
    )
    frame = build_trials(
        port=[1, 1, 2],
        choice1=[1, 1, 2],
        state2=[1, 1, 2],
        points=[9, 9, 0],
        state1=1,
        left_option=1,
        stake=1,
    )
    assert get_cells(learnfit.summarise(frame, model=model), "stay_by_start") == {
        "after rewarded, same start": (1, 1),
        "after rewarded, other start": (0, 1),
    }


def test_forgone_outcome_role_supplies_the_unchosen_payoff():
    model = build_model_spec(
        columns={"choice": OPTION, "reward": {}, "missed": {}},
        design={"payoff": {"shape": ["choice"]}},
        consequences="reward = 1 * payoff[choice]",
        roles={"forgone_outcome": "missed"},
    )
    frame = build_trials(choice=[1, 2, 2], reward=[1, 2, 3], missed=[4, 5, 6])
    simulator = ObservedDesignSimulator(bind_to_frame(frame, model))
    design = simulator.design.sample_entries(range(1), [np.random.default_rng(0)])
    assert design["payoff"].tolist() == [[1, 4], [5, 2], [6, 3]]


def test_absent_optional_outcome_has_no_statistics():
    model = build_model_spec(columns={"choice": OPTION, "reward": {"optional": True, "missing": "allow"}})
    result = learnfit.summarise(build_trials(choice=[1, 1, 2]), model=model)
    assert get_cells(result, "stay") == {"all": (0.5, 2)}


def test_condition_tests_use_a_numeric_statistic_of_any_name(monkeypatch):
    monkeypatch.setattr(Normal, "trial_statistics", (TrialStatistic("doubled", lambda values: 2 * values),))
    frame = build_trials(reward=[0, 1], rating=[0.5, 0.25], condition=["a", "b"])
    tests = learnfit.summarise(frame, task="rating")["condition_tests"]
    assert tests[["statistic", "difference"]].to_numpy().tolist() == [["doubled", 0.5]]
