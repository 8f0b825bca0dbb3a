"""The settings that error messages suggest work as typed, in every interface."""

import re

import pandas as pd
import pytest
import yaml

import learnfit
from learnfit_api.strict_parsing import StrictYamlLoader
from learnfit_schemas import FitSpec
from learnfit_schemas.dotted_keys import expand_dotted_keys
from learnfit_schemas.suggestions import Answer, create_ambiguity_error, extract_suggestions
from tests.data.helpers import build_bandit_frame


def build_blocked_frame():
    frame = build_bandit_frame(trial_count=40)
    return frame.assign(block=(frame.trial > 20) + 1)


def collect_typed_lines(message):
    return re.findall(r"`([^`]+)`", message)


def test_suggestions_survive_any_column_name():
    answers = [
        Answer("it is the pair", {"columns": {"pair": 'a`b: "ü" #'}, "levels": {"pair": ["no", 1.5]}}),
        Answer("it is not", {"columns": {"pair": None}}),
    ]
    message = create_ambiguity_error("Unclear.", *answers).message
    expected = [
        {"data.columns": {"pair": 'a`b: "ü" #'}, "data.levels": {"pair": ["no", 1.5]}},
        {"data.columns": {"pair": None}},
    ]
    assert extract_suggestions(message) == expected
    assert yaml.safe_load("\n".join(collect_typed_lines(message)[:2])) == expected[0]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"data": {"path": "x", "reset": ["a"]}, "data.reset": []}, {"path": "x", "reset": []}),
        ({"data": {"path": "x", "data.reset": []}}, {"path": "x", "reset": []}),
        ({"data.path": "x"}, {"path": "x"}),
        (
            {"data": {"columns": {"choice": "key"}}, "data.columns": {"pair": None}},
            {"columns": {"choice": "key", "pair": None}},
        ),
        ({"data.missing.key_resp.keys": ["None"]}, {"missing": {"key_resp.keys": ["None"]}}),
        ({"data": {"screen": True}, "data.screen.rt": "time"}, {"screen": {"rt": "time"}}),
    ],
)
def test_dotted_keys_are_merged_into_their_field(spec, expected):
    assert expand_dotted_keys(spec) == {"data": expected}


def test_a_misspelt_dotted_key_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'reset'"):
        FitSpec.model_validate({"models": ["bandit"], "data": {"path": "x"}, "data.rest": []})


def test_repeated_dotted_lines_in_yaml_are_merged_unless_they_conflict():
    text = 'data.columns: {"pair": null}\ndata.columns: {"forced": "free"}\n'
    assert yaml.load(text, StrictYamlLoader) == {"data.columns": {"pair": None, "forced": "free"}}
    with pytest.raises(ValueError, match="'pair' is given 2 times"):
        yaml.load(text + 'data.columns: {"pair": "context"}', StrictYamlLoader)


def test_the_library_accepts_typed_settings_and_their_keyword_form():
    frame = build_blocked_frame()
    with pytest.raises(learnfit.InputError) as raised:
        learnfit.fit(frame, "bandit")
    assert raised.value.__notes__ == ["As keyword arguments: reset=['block']  or  reset=[]"]
    typed = yaml.safe_load(collect_typed_lines(raised.value.message)[0])
    for result in (
        learnfit.fit(frame, "bandit", check=False, reset=["block"]),
        learnfit.fit(frame, "bandit", check=False, **typed),
        learnfit.summarise(frame, "bandit", **typed),
    ):
        assert result.summary["data"]["reset"] == ["participant", "block"]
        assert "Learning starts afresh with each participant and block." in repr(result)


def test_a_design_table_is_told_to_set_its_own_options():
    design = pd.DataFrame({"block": [1] * 10 + [2] * 10, "payoff_1": 1, "payoff_2": 0})
    with pytest.raises(learnfit.InputError) as raised:
        learnfit.simulate("bandit", design=design)
    suggestions = extract_suggestions(raised.value.message)
    assert suggestions == [{"design.reset": ["block"]}, {"design.reset": []}]
    for options in (suggestions[0], {"reset": ["block"]}):
        simulated = learnfit.simulate("bandit", design=design, participants=2, **options)
        assert simulated.summary["data_options"]["reset"] == ["block"]
    recovered = learnfit.recover("bandit", design=design, participants=4, repeats=1, **suggestions[0])
    assert "20 of 20 rows were used" in repr(recovered)
