import json

import numpy as np
import pandas as pd
import pytest

from learnfit.data.prepare import prepare
from learnfit.data.read import read_files, read_frame
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Layout
from tests.data.answers import collect_answers
from tests.data.helpers import (
    assert_same_model_inputs,
    build_bandit_frame,
    build_two_step_frame,
    prepare_trials,
    replace_cells,
)

COMPLETE = build_bandit_frame()
# Rows 0 and 44 are missed trials, and rows 7 and 39 have no feedback.
TWIN = replace_cells(replace_cells(COMPLETE, [0, 44], "choice", None), [0, 7, 39, 44], "reward", None)
SEVERAL_ROWS = "several rows for each trial"


def expand_trials(frame, build_rows):
    """Return the rows that `build_rows` gives for each trial, after one instruction row a participant."""
    rows = []
    for participant, trials in frame.groupby("participant"):
        rows.append({"participant": participant, "part": "instructions"})
        for trial in trials.itertuples():
            rows += [{"participant": participant, **row} for row in build_rows(trial) if row]
    return pd.DataFrame(rows)


def prepare_joined(data, task="bandit", **options):
    joined_options, separate_options = collect_answers(
        prepare_trials, data, task, match=SEVERAL_ROWS, **options
    )
    assert separate_options["join_rows"] is False
    trials = prepare_trials(data, task, **joined_options)
    rows = trials.reading["rows"]
    assert rows["read"] == rows["used"] + sum(rows["left_out"].values())
    return trials


def build_jspsych_rows(trial, feedback_response=0):
    yield {"part": "fixation"}
    yield {"part": "pick", "response": trial.choice, "rt": trial.rt}
    if trial.reward is not None:
        yield {"part": "result", "response": feedback_response, "reward": trial.reward, "rt": 0.01}


@pytest.mark.parametrize("feedback_response", [None, 1, "space"])
@pytest.mark.parametrize("as_file", [False, True])
def test_screens_are_joined_despite_missed_trials_and_absent_feedback(feedback_response, as_file):
    frame = expand_trials(TWIN, lambda trial: build_jspsych_rows(trial, feedback_response))
    trials = prepare_joined(frame.to_csv(index=False, na_rep="null") if as_file else frame)
    assert_same_model_inputs(trials, prepare_trials(TWIN))
    np.testing.assert_array_equal(trials.frame.rt, TWIN.rt)


def test_feedback_that_any_key_dismisses_is_not_a_choice():
    frame = expand_trials(TWIN, lambda trial: build_jspsych_rows(trial, 1 + trial.trial % 2))
    assert_same_model_inputs(prepare_joined(frame), prepare_trials(TWIN))


def test_placeholder_zeros_on_other_screens_are_not_values():
    frame = expand_trials(
        COMPLETE,
        lambda trial: [
            {"screen": "choice", "response": trial.choice - 1, "reward": 0},
            {"screen": "feedback", "response": 0, "reward": trial.reward},
        ],
    )
    assert_same_model_inputs(prepare_joined(frame), prepare_trials(COMPLETE))


def test_complementary_rows_are_joined_without_an_event_column():
    frame = expand_trials(
        COMPLETE, lambda trial: [{"choice": ["left", "right"][trial.choice - 1]}, {"reward": trial.reward}]
    )
    text = frame.drop(columns="part").to_csv(index=False, na_rep="None")
    assert_same_model_inputs(prepare_joined(text), prepare_trials(COMPLETE))


def test_feedback_of_a_trial_without_a_response_row_stays_out_of_the_previous_trial():
    twin = replace_cells(
        replace_cells(COMPLETE, [5, 6, 50, 51], "reward", [1, 0, 1, 0]), [6, 51], "choice", None
    )
    frame = expand_trials(
        twin,
        lambda trial: [
            trial.choice and {"part": "response", "choice": trial.choice},
            {"part": "feedback", "reward": trial.reward},
        ],
    )
    assert_same_model_inputs(prepare_joined(frame), prepare_trials(twin))
    with pytest.raises(InputError, match=r"row 13 of the table\) and row 14 .* reward differs: 1, 0"):
        prepare_trials(frame, join_rows={"start": "part == 'response'"})


def test_bids_events_keep_each_cue_with_the_response_that_follows_it():
    twin = TWIN.assign(pair=np.random.default_rng(1).choice(["AB", "CD"], len(TWIN)))
    files = []
    for participant, trials in twin.groupby("participant"):
        events = expand_trials(
            trials,
            lambda trial: [
                {"trial_type": "cue", "pair": trial.pair},
                trial.choice and {"trial_type": "response", "response": trial.choice},
                trial.reward is not None
                and {"trial_type": ["loss", "win"][trial.reward], "outcome": trial.reward},
            ],
        )[1:].drop(columns=["participant", "part"])
        events.insert(0, "onset", 1.5 * np.arange(len(events)))
        text = events.assign(duration=1).to_csv(index=False, sep="\t", na_rep="n/a")
        files.append((f"sub-{participant}_task-bandit_events.tsv", text.encode()))
    assert_same_model_inputs(prepare_joined(read_files(files)), prepare_trials(twin))


def test_two_step_choices_in_one_column_are_taken_from_their_own_screens():
    twin = build_two_step_frame(2, 60)
    frame = expand_trials(
        twin,
        lambda trial: [
            {"part": "rocket", "response": trial.choice1},
            {"part": "alien", "response": trial.choice2, "state": trial.state2},
            {"part": "treasure", "response": 1, "reward": trial.reward},
        ],
    )
    trials = prepare_joined(
        frame.to_csv(index=False), "two_step", columns={"choice1": "response", "choice2": "response"}
    )
    assert_same_model_inputs(trials, prepare_trials(twin, "two_step"))


def build_gorilla_export():
    rows = []
    for number, (_, trials) in enumerate(TWIN.groupby("participant")):
        task_rows = [
            {"Trial Number": "BEGIN TASK"},
            {"Trial Number": 1, "Screen Name": "Intro", "Zone Type": "continue_button", "display": "intro"},
        ]
        for trial in trials.itertuples():
            response = {1: "left.png", 2: "right.png"}.get(trial.choice)
            zones = [
                ("Fixation", "fixation", None, 0),
                (
                    "Choice",
                    "response_button_image" if response else "timelimit_screen",
                    response,
                    trial.reward,
                ),
                ("Feedback", "continue_button", "Next", 0),
            ]
            task_rows += [
                {"Trial Number": trial.trial, "Screen Name": screen, "Zone Type": zone, "Response": response}
                | {
                    "Reaction Time": 1000 * trial.rt,
                    "Correct": correct,
                    "display": "task",
                    "LeftImage": "a.png",
                }
                for screen, zone, response, correct in zones
            ]
        task_rows.append({"Trial Number": "END TASK"})
        rows += [
            {"Event Index": index, "Participant Private ID": 4_100_200 + number, **row}
            for index, row in enumerate(task_rows, 1)
        ]
    return pd.DataFrame([*rows, {"Event Index": "END OF FILE"}], dtype=object).to_csv(index=False)


GORILLA_COLUMNS = {"participant": "Participant Private ID", "reward": "Correct"}


def test_gorilla_export_is_joined_by_its_trial_numbers():
    trials = prepare_joined(build_gorilla_export(), columns=GORILLA_COLUMNS)
    assert trials.reading["join_rows"]["by"] == ["Trial Number"]
    assert_same_model_inputs(trials, prepare_trials(TWIN))
    assert trials.frame.trial.tolist() == TWIN.trial.tolist()


def test_filter_that_keeps_the_rows_that_hold_everything_needs_no_rule():
    trials = prepare_trials(build_gorilla_export(), columns=GORILLA_COLUMNS, where="Screen Name == 'Choice'")
    assert_same_model_inputs(trials, prepare_trials(TWIN))


def test_filter_applies_to_joined_trials():
    frame = expand_trials(TWIN, build_jspsych_rows)
    rule = {"start": "part == 'pick'", "take": {"response": "part == 'pick'"}}
    trials = prepare_trials(frame, join_rows=rule, where="rt > 1")
    assert_same_model_inputs(trials, prepare_trials(TWIN, where="rt > 1"))
    assert len(trials.tables["rows_left_out"]) == len(frame) - (~trials.skipped).sum()


def test_join_crosses_neither_participants_nor_files():
    def encode(*rows):
        return json.dumps(
            [dict(zip(["subject", "choice", "reward"], row, strict=True)) for row in rows]
        ).encode()

    first = encode(("a", 1, None), ("b", 2, None), ("a", None, 1), ("b", None, 0), ("a", 2, None))
    second = encode(("a", None, 1), ("c", None, 1), ("c", 1, None), ("c", None, 0))
    trials = prepare_trials(
        read_files([("1.json", first), ("2.json", second)]), join_rows={"start": "not missing(choice)"}
    )
    np.testing.assert_array_equal(trials.values["reward"], [1, np.nan, 0, 0])
    assert trials.reading["rows"]["left_out"] == {"joined to its trial": 3, "not a trial": 2}


def test_invalid_joined_cell_is_cited_by_its_own_row():
    text = "subject,choice,reward\na,1,\na,,1\na,2,\na,,oops\n"
    with pytest.raises(InputError, match=r"row 5 of study\.csv.*'oops'"):
        prepare_trials(text, join_rows={"start": "not missing(choice)"})


@pytest.mark.parametrize(
    ("rule", "spec_path"),
    [
        ({"start": "part == 'absent'"}, "join_rows.start"),
        ({"by": "trail"}, "join_rows.by"),
        ({"end": "part == 'result'", "take": {"choise": "part == 'pick'"}}, "join_rows.take.choise"),
        ({"start": "part == 'pick'"}, "join_rows"),
    ],
)
def test_invalid_rules_are_rejected_with_their_spec_path(rule, spec_path):
    with pytest.raises(InputError) as error:
        prepare_trials(expand_trials(TWIN, build_jspsych_rows), join_rows=rule)
    assert error.value.place == spec_path


def test_screens_without_any_cell_are_dropped_without_a_question():
    frame = expand_trials(
        TWIN,
        lambda trial: [
            {"part": "fixation"},
            {"part": "pick", "choice": trial.choice, "reward": trial.reward},
        ],
    )
    trials = prepare_trials(frame)
    assert_same_model_inputs(trials, prepare_trials(TWIN))
    assert trials.reading["rows"]["left_out"] == {"not a trial": 123, "missing choice": 2}


def test_welcome_and_closing_rows_are_not_trials():
    frame = pd.concat([pd.DataFrame([{"participant": "s1"}]), TWIN, pd.DataFrame([{"rt": 3}])])
    trials = prepare_trials(frame)
    assert_same_model_inputs(trials, prepare_trials(TWIN))
    assert len(trials.reading["assumptions"]) == 1


@pytest.mark.parametrize("seed", range(5))
def test_tidy_tables_with_cycling_or_empty_cells_are_not_questioned(seed):
    frame = build_bandit_frame(seed=seed).assign(trial_type=["a", "b"] * 60)
    is_selected = np.random.default_rng(seed).random(120) < 0.4
    tables = [
        frame,
        frame.assign(choice=np.where(frame.trial_type == "a", 1, frame.choice)),
        frame.assign(reward=frame.reward.mask(is_selected), trial_type=is_selected),
        frame.assign(reward=frame.reward.mask(is_selected), choice=frame.choice.mask(is_selected)),
        frame.assign(reward=frame.reward.mask(frame.trial > 20)),
    ]
    for table in tables:
        assert len(prepare_trials(table).frame) == 120
    ratings = frame.assign(rating=(frame.rt / 2).mask(frame.trial_type == "a"))
    assert len(prepare_trials(ratings, "rating").frame) == 120


@pytest.mark.parametrize("is_copy", [True, False])
def test_rows_that_repeat_the_response_or_the_outcome_are_not_trials(is_copy):
    frame = expand_trials(
        COMPLETE,
        lambda trial: [
            {"screen": "choice", "response": trial.choice, "reward": trial.reward},
            {"screen": "feedback", "response": trial.choice if is_copy else 1, "reward": trial.reward},
        ],
    )
    assert_same_model_inputs(prepare_joined(frame), prepare_trials(COMPLETE))


def test_feedback_rows_on_only_some_trials_are_joined():
    twin = replace_cells(COMPLETE, COMPLETE.trial > 16, "reward", None)
    frame = expand_trials(twin, lambda trial: list(build_jspsych_rows(trial))[1:])
    assert_same_model_inputs(prepare_joined(frame), prepare_trials(twin))


@pytest.mark.parametrize("has_response_row", [True, False])
def test_go_no_go_screens_keep_the_no_go_trials(has_response_row):
    rng = np.random.default_rng(2)
    twin = COMPLETE[["participant", "trial"]].assign(
        cue=rng.integers(1, 5, 120), go=rng.integers(0, 2, 120), outcome=rng.integers(-1, 2, 120)
    )
    frame = expand_trials(
        twin,
        lambda trial: [
            {"part": "cue", "stimulus": f"cue{trial.cue}.png"},
            (trial.go or has_response_row) and {"part": "target", "response": " " if trial.go else None},
            {"part": "result", "stimulus": f"<p>{trial.outcome}</p>", "outcome": trial.outcome},
        ],
    )
    trials = prepare_joined(frame, "go_no_go", empty={"go": 0})
    assert_same_model_inputs(trials, prepare_trials(twin, "go_no_go"))


@pytest.mark.parametrize("event", ["instructions", "html-button-response"])
def test_button_on_an_instruction_screen_is_not_a_choice(event):
    instructions = pd.DataFrame([{"participant": "s1", "trial": 0, "trial_type": event, "choice": 1}])
    frame = pd.concat([instructions, TWIN.assign(trial_type="image-button-response")])
    assert_same_model_inputs(prepare_trials(frame), prepare_trials(TWIN))


def test_regular_trials_without_feedback_and_periodic_payoffs_are_not_questioned():
    frame = build_bandit_frame(3, 200)
    is_probe = frame.trial % 3 == 0
    prepare_trials(frame.assign(trial_type=is_probe, reward=frame.reward.mask(is_probe)))
    design = frame.assign(trial_type=frame.trial % 2, left=frame.rt * (frame.trial % 2), right=1)
    prepare(read_frame(design), Layout(columns={"left": {}, "right": {}}), DataOptions())
