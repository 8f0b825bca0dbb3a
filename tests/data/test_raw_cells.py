"""PsychoPy's names and lists, wide tables, and the settings that messages about values suggest."""

import numpy as np
import pandas as pd
import pytest

from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers
from tests.data.helpers import (
    assert_same_model_inputs,
    build_bandit_frame,
    build_two_step_frame,
    prepare_trials,
    replace_cells,
)

CLEAN = replace_cells(build_bandit_frame(), 5, "choice", None)
LISTS = CLEAN.assign(
    choice=CLEAN.choice.map({1: "['left']", 2: "['right']"}).fillna("[]"), rt=CLEAN.rt.map("[{}]".format)
)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("key_resp_2.rt", "key_resp_2.rt"),
        ("key_resp_2.rt", "key_resp_2_rt"),
        ("Reaction Time", "Reaction Time"),
        ("Time in s (raw)", "`Time in s (raw)`"),
        ("2nd-rt", "`2nd-rt`"),
    ],
)
def test_filter_refers_to_names_with_punctuation(name, reference):
    where = f"not missing({reference}) and {reference} > 1 and participant != 'a b `c`'"
    trials = prepare_trials(LISTS.rename(columns={"rt": name}).to_csv(index=False), where=where)
    assert_same_model_inputs(trials, prepare_trials(CLEAN, where="rt > 1"))


@pytest.mark.parametrize("levels", [2, ["left", "right"], ["['left']", "['right']"]])
def test_lists_of_one_key_are_unwrapped(levels):
    frame = replace_cells(LISTS, LISTS.index[LISTS.choice == "['left']"][0], "choice", "['left', 'left']")
    assert_same_model_inputs(prepare_trials(frame, levels={"choice": levels}), prepare_trials(CLEAN))
    for literal in ("'left'", "\"['left']\""):
        assert set(prepare_trials(frame, where=f"choice == {literal}").values["choice"]) == {1}


def test_several_keys_in_one_cell_are_rejected():
    frame = replace_cells(LISTS, 5, "choice", "['left', 'right']")
    (options,) = collect_answers(prepare_trials, frame, match="several responses")
    assert_same_model_inputs(prepare_trials(frame, **options), prepare_trials(CLEAN))


@pytest.mark.parametrize("pattern", ["{}_{}", "{}.{}", "T{1}_{0}"])
@pytest.mark.parametrize("has_participant", [True, False])
@pytest.mark.parametrize("task", ["bandit", "two_step"])
def test_wide_table_is_rejected_as_such(pattern, has_participant, task):
    frame = build_two_step_frame(3, 12).rename(columns={"choice1": "choice"})
    wide = frame.pivot(index="participant", columns="trial", values=["choice", "reward"])
    wide.columns = [pattern.format(*key) for key in wide.columns]
    with pytest.raises(InputError, match=r"wide format.*one row for each trial"):
        prepare_trials(wide.reset_index(drop=not has_participant), task)


def test_absent_column_suggests_those_whose_values_fit_even_beside_numbered_columns():
    frame = CLEAN.rename(columns={"choice": "taste"}).assign(
        **{f"reward_{number}": np.arange(120) for number in range(12)}
    )
    (options,) = collect_answers(prepare_trials, frame, match="no column for choice")
    assert_same_model_inputs(prepare_trials(frame, **options), prepare_trials(CLEAN))


def test_suggested_missing_codes_include_the_stated_ones():
    frame = replace_cells(CLEAN, [5, 6], "choice", [9, "slow"])
    options, *_ = collect_answers(prepare_trials, frame, match="slow", missing={"choice": [9]})
    assert_same_model_inputs(
        prepare_trials(frame, **options), prepare_trials(replace_cells(CLEAN, 6, "choice", None))
    )


GO_NO_GO = pd.DataFrame(
    {"participant": 1, "cue": [1, 2, 3] * 8, "go": [0, 1] * 12, "outcome": [-1, 0, 1] * 8}
)


def test_suggested_filter_includes_the_stated_one():
    frame = replace_cells(GO_NO_GO, 2, "cue", None)
    (options,) = collect_answers(
        prepare_trials, frame, "go_no_go", match="cue is empty", where="go == 0 or cue == 1"
    )
    assert len(prepare_trials(frame, "go_no_go", **options).frame) == 15


@pytest.mark.parametrize(
    "frame", [GO_NO_GO.assign(outcome=GO_NO_GO.outcome * 30), GO_NO_GO.assign(go=GO_NO_GO.go + 1)]
)
def test_suggested_factor_and_flag_levels_give_the_task_values(frame):
    options, *_ = collect_answers(prepare_trials, frame, "go_no_go", match="`data")
    assert_same_model_inputs(
        prepare_trials(frame, "go_no_go", **options), prepare_trials(GO_NO_GO, "go_no_go")
    )


@pytest.mark.parametrize("unit", [0.01, 100])
def test_suggested_factors_convert_amounts(unit):
    twin = pd.DataFrame(
        {"participant": 1, "choice": [1, 2, 3, 4], "gain": [100, 100, 50, 50], "loss": [250, 0, 50, 50]}
    )
    frame = twin.assign(gain=twin.gain * unit, loss=twin.loss * unit)
    (options,) = collect_answers(prepare_trials, frame, "iowa", match="gain is typically")
    (options,) = collect_answers(prepare_trials, frame, "iowa", match="loss is typically", **options)
    assert_same_model_inputs(prepare_trials(frame, "iowa", **options), prepare_trials(twin, "iowa"))
