"""Which participant each row belongs to: file names, identifier columns, restarts and copies."""

import numpy as np
import pandas as pd
import pytest

from learnfit.data.read import read_files
from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers
from tests.data.helpers import assert_same_model_inputs, build_bandit_frame, get_warning_codes, prepare_trials

CLEAN = build_bandit_frame(4, 48)
TWIN = prepare_trials(CLEAN)
HALVES = CLEAN.assign(half=(CLEAN.trial > 24) + 1)
RESTARTING = HALVES.assign(trial=(CLEAN.trial - 1) % 24 + 1)
TWIN_WITH_RESETS = prepare_trials(HALVES, reset=["half"])


def read_frames(frames):
    return read_files([(name, frame.to_csv(index=False).encode()) for name, frame in frames.items()])


def split_files(frame, template, drop=("participant", "half"), labels=(1, 2)):
    """Write one file for each participant and half, named by `template`, in alphabetical order."""
    frames = {
        template.format(number=participant[1:], half=labels[half - 1]): rows.drop(columns=list(drop))
        for (participant, half), rows in frame.groupby(["participant", "half"])
    }
    return read_frames(dict(sorted(frames.items())))


def split_participants(frame, template="p{}.csv", drop=()):
    return {
        template.format(participant[1:]): rows.drop(columns=list(drop))
        for participant, rows in frame.groupby("participant")
    }


@pytest.mark.parametrize("drop", [("participant", "half"), ("participant", "half", "trial"), ("half",)])
@pytest.mark.parametrize(
    ("template", "labels"),
    [
        ("sub-0{number}/beh/sub-0{number}_task-x_run-{half}_beh.tsv", ("01", "02")),
        ("subject-{number}_session-{half}_data.csv", ("pre", "post")),
        ("p0{number}_block{half}.csv", (2, 10)),
        ("p0{number}/day{half}.csv", (1, 2)),
        ("Visit {half}/{number}.csv", (1, 2)),
        ("s{number}run{half}.csv", (1, 2)),
        ("task_{half}_{number}.csv", ("pre", "post")),
    ],
)
def test_periods_in_file_names_ask_about_resets(template, labels, drop):
    raw = split_files(RESTARTING, template, drop, labels)
    with_resets, without_resets = collect_answers(prepare_trials, raw, match="starts another")
    assert_same_model_inputs(prepare_trials(raw, **with_resets), TWIN_WITH_RESETS)
    assert_same_model_inputs(prepare_trials(raw, **without_resets), TWIN)


@pytest.mark.parametrize("has_run_column", [False, True])
def test_runs_are_nested_within_sessions(has_run_column):
    frames = {}
    for (participant, quarter), rows in CLEAN.groupby(["participant", (CLEAN.trial - 1) // 12]):
        session, run = divmod(quarter, 2)
        rows = rows.drop(columns="participant").assign(trial=range(12))
        name = f"sub-{participant}/ses-{session}/sub-{participant}_ses-{session}_run-{run}_events.csv"
        frames[name] = rows.assign(run=run) if has_run_column else rows
    raw = read_frames(frames)
    answers = collect_answers(prepare_trials, raw, match="starts another session")
    for options, interval in zip(answers, (24, 12, 48), strict=True):
        trials = prepare_trials(raw, **options)
        assert trials.participants == TWIN.participants
        assert trials.frame.rt.tolist() == CLEAN.rt.tolist()
        assert np.flatnonzero(trials.reset).tolist() == list(range(0, len(CLEAN), interval))


@pytest.mark.parametrize(
    "stems",
    [
        ["sub-01", "sub-02", "sub-03", "sub-04"],
        ["5f3a9c", "5f3a9d", "60bb1e", "61aa02"],
        ["anna", "bob", "carl", "dora"],
        ["controls/c1", "controls/c2", "patients/p3", "patients/p4"],
        [f"{number}_task_2025-03-0{number}_10h15.00.000" for number in range(1, 5)],
        ["exp1_p1", "exp1_p2", "exp2_p3", "exp2_p4"],
    ],
)
def test_one_file_for_each_participant_keeps_its_name(stems):
    frames = split_participants(CLEAN, drop=["participant"]).values()
    trials = prepare_trials(
        read_frames({f"{stem}.csv": rows for stem, rows in zip(stems, frames, strict=True)})
    )
    assert_same_model_inputs(trials, TWIN)
    assert (trials.participants, trials.reading["assumptions"]) == (stems, [])


@pytest.mark.parametrize(
    ("template", "labels"), [("{number}_{half}.csv", (1, 2)), ("p{number}{half}.csv", "ab")]
)
def test_unclear_file_names_ask_for_the_participant(template, labels):
    raw = split_files(RESTARTING, template, labels=labels)
    each_file, first_part, _ = collect_answers(prepare_trials, raw, match="which files are one person's")
    assert len(prepare_trials(raw, **each_file).participants) == 8
    assert_same_model_inputs(prepare_trials(raw, reset=["session"], **first_part), TWIN_WITH_RESETS)


def test_sessions_without_a_participant_in_their_names_ask():
    raw = split_files(RESTARTING[:48], "session{half}.csv")
    each_file, one_participant = collect_answers(prepare_trials, raw, match="file names")
    assert len(prepare_trials(raw, **each_file).participants) == 2
    assert_same_model_inputs(prepare_trials(raw, reset=[], **one_participant), prepare_trials(CLEAN[:48]))


def test_sessions_named_by_words_in_separate_files_ask_for_their_order():
    raw = split_files(
        RESTARTING.assign(session=HALVES.half.map({1: "win", 2: "loss"})),
        "{number}{half}.csv",
        ["half"],
        "ba",
    )
    _, win_first = collect_answers(prepare_trials, raw, match="which came first", reset=[])
    assert_same_model_inputs(prepare_trials(raw, **win_first), TWIN)


@pytest.mark.parametrize(
    "name", ["ID", "Participant Private ID", "PROLIFIC_PID", "workerId", "vp", "Subject"]
)
@pytest.mark.parametrize("drop", [[], ["trial"]])
def test_identifier_column_is_the_participant_in_one_file_or_several(name, drop):
    frame = CLEAN.rename(columns={"participant": name}).drop(columns=drop)
    for raw in (read_frames({"a.csv": frame[:96], "b.csv": frame[96:]}), frame):
        assert_same_model_inputs(prepare_trials(raw), TWIN)


def test_run_id_of_an_online_platform_asks():
    frame = CLEAN.rename(columns={"participant": "run_id"})
    run_id, _ = collect_answers(prepare_trials, frame, match="'run_id'")
    assert_same_model_inputs(prepare_trials(frame, **run_id), TWIN)


def test_unique_suffix_does_not_hide_a_repeated_participant():
    frames = {
        f"{name}_170928{index}100.csv": CLEAN[index::4].drop(columns="participant")
        for index, name in enumerate("7789")
    }
    with pytest.raises(InputError, match="participants are '7', '8', '9'"):
        prepare_trials(read_frames(frames))


def test_gorilla_has_two_identifier_columns():
    frame = CLEAN.rename(columns={"participant": "Participant Private ID", "trial": "Trial Number"})
    assert_same_model_inputs(prepare_trials(frame.assign(**{"Participant Public ID": "BLINDED"})), TWIN)


def test_stimulus_id_is_not_the_participant():
    frames = split_participants(CLEAN.assign(id=CLEAN.trial % 4), drop=["participant"])
    assert_same_model_inputs(prepare_trials(read_frames(frames)), TWIN)


def test_unknown_column_that_partitions_files_asks():
    frame = CLEAN.rename(columns={"participant": "kennung"})
    without_trials = frame.drop(columns="trial")
    for data in (
        frame,
        without_trials,
        frame.assign(trial=range(len(frame))),
        read_frames({"a.csv": frame[:96], "b.csv": frame[96:]}),
        read_frames({"a.csv": without_trials[:96], "b.csv": without_trials[96:]}),
    ):
        answers = collect_answers(prepare_trials, data, match="'kennung'")
        assert_same_model_inputs(prepare_trials(data, **answers[0]), TWIN)


@pytest.mark.parametrize(("template", "value"), [("subject-{}.csv", 0), ("p{}.csv", ""), ("{}x.csv", "test")])
def test_same_participant_value_in_every_file_asks(template, value):
    raw = read_frames(
        {name: rows.assign(participant=value) for name, rows in split_participants(CLEAN, template).items()}
    )
    answers = collect_answers(prepare_trials, raw, match="[Pp]articipant")
    assert_same_model_inputs(prepare_trials(raw, **answers[-1 if value == "test" else 0]), TWIN)


def test_numbers_that_each_file_reuses_can_be_distinct_participants():
    frame = CLEAN.assign(participant=np.tile(np.repeat([1, 2], 48), 2))
    raw = read_frames({"controls.csv": frame[:96], "patients.csv": frame[96:]})
    trials = prepare_trials(raw, **collect_answers(prepare_trials, raw, match="several files")[-1])
    assert_same_model_inputs(trials, TWIN)
    assert trials.participants == ["controls/1", "controls/2", "patients/1", "patients/2"]


@pytest.mark.parametrize(
    "spellings",
    [("01", "1"), ("P01", "p01"), ("sub-01", "01"), ("01", "1.0"), ("p_01", "p1"), ("p01", "1")],
)
def test_near_identical_participants_ask(spellings):
    participants = np.repeat([*spellings, "x2", "x2", "x3", "x3", "x4", "x4"], 24)
    frame = CLEAN.assign(participant=participants)
    merged, distinct = collect_answers(prepare_trials, frame, match="nearly identical")
    assert_same_model_inputs(prepare_trials(frame, **merged), TWIN)
    assert len(prepare_trials(frame, **distinct).participants) == 5


@pytest.mark.parametrize("names", [["p1", "c1", "p10", "p100"], ["1_11", "11_1", "1.1", "1.01"]])
def test_different_participants_are_not_near_identical(names):
    assert len(prepare_trials(CLEAN.assign(participant=np.repeat(names, 48))).participants) == 4


def test_case_variants_of_a_label_ask_only_within_a_participant():
    frame = CLEAN.assign(pair=np.where(CLEAN.trial % 2, "ab", "cd"))
    mixed = frame.assign(pair=frame.pair.where(frame.trial < 30, frame.pair.str.upper()))
    merged, distinct = collect_answers(prepare_trials, mixed, match="nearly identical")
    assert_same_model_inputs(prepare_trials(mixed, **merged), prepare_trials(frame))
    assert prepare_trials(mixed, **distinct).level_counts["pair"] == 4
    trials = prepare_trials(frame.assign(pair=frame.pair.where(frame.index < 48, frame.pair.str.upper())))
    assert get_warning_codes(trials) == {"alike_names"}


@pytest.mark.parametrize("drop", [[], ["trial"], ["participant"], ["participant", "trial"]])
@pytest.mark.parametrize(
    ("template", "extra_name", "row_count"),
    [("p{}.csv", "p2 (1).csv", 48), ("p{}_2025-05-06_11h00.csv", "p2_2025-05-06_10h41.csv", 9)],
)
def test_restarted_and_copied_files_ask(template, extra_name, row_count, drop):
    frames = split_participants(CLEAN, template, drop)
    raw = read_frames({extra_name: frames[template.format(2)][:row_count]} | frames)
    excluded, consecutive, sessions, distinct = collect_answers(prepare_trials, raw, match="several files")
    assert excluded == {"exclude_files": [extra_name]}
    assert_same_model_inputs(prepare_trials(raw, **excluded), TWIN)
    assert prepare_trials(raw, reset=[], **consecutive).offsets[2] == 96 + row_count
    assert prepare_trials(raw, reset=["session"], **sessions).reset.sum() == 5
    assert len(prepare_trials(raw, allow_identical_participants=True, **distinct).participants) == 5


@pytest.mark.parametrize("counter", ["trial", "trials.thisN"])
def test_files_whose_trial_count_continues_are_parts(counter):
    raw = split_files(HALVES.rename(columns={"trial": counter}), "{number}{half}.csv", ["half"], "ab")
    assert_same_model_inputs(prepare_trials(raw, reset=[]), TWIN)


@pytest.mark.parametrize("drop", [["half"], ["half", "trial"]])
def test_timestamps_order_consecutive_files(drop):
    raw = split_files(RESTARTING, "{number}_{half}.csv", drop, ("2025_Jan_30_0915", "2025_Feb_02_1400"))
    trials = prepare_trials(raw, participant_files="consecutive", reset=[])
    assert_same_model_inputs(trials, TWIN)


def test_timestamps_that_contradict_session_numbers_ask():
    raw = split_files(RESTARTING, "p{number}_{half}.csv", labels=("day2_2025-01-30", "day1_2025-02-02"))
    by_time, by_number = collect_answers(prepare_trials, raw, match="time in the file names", reset=[])
    assert_same_model_inputs(prepare_trials(raw, **by_time), TWIN)
    assert prepare_trials(raw, **by_number).frame.rt[0] == CLEAN.rt[24]


@pytest.mark.parametrize("drop", [[], ["rt"]])
def test_same_trials_under_two_names_ask(drop):
    frame = pd.concat([CLEAN, CLEAN[48:96].assign(participant="s9")]).drop(columns=drop)
    if drop:
        assert get_warning_codes(prepare_trials(frame)) == {"identical_participants"}
    for data in (read_frames(split_participants(frame)), *([] if drop else [frame])):
        excluded, kept = collect_answers(prepare_trials, data, match="same 48 trials", where="trial > 0")
        assert_same_model_inputs(prepare_trials(data, **excluded), TWIN)
        assert len(prepare_trials(data, **kept).participants) == 5


def test_deterministic_and_tiny_data_may_be_identical():
    agent = CLEAN[:48].drop(columns="rt")
    assert len(prepare_trials(pd.concat(agent.assign(participant=name) for name in "abcd")).participants) == 4
    assert (
        len(
            prepare_trials(
                read_frames({f"{name}.csv": agent[:9].assign(participant=name) for name in "ab"})
            ).participants
        )
        == 2
    )


@pytest.mark.parametrize("task", ["bandit", "stimulus_response"])
@pytest.mark.parametrize("name", ["pair", "forced", "forgone_reward", "block", "session", "trial"])
def test_null_is_accepted_for_any_optional_column(task, name):
    frame = CLEAN.assign(stimulus=1)
    for data in (frame, frame.assign(**{name: CLEAN.trial % 2})):
        assert_same_model_inputs(
            prepare_trials(data, task, columns={name: None}), prepare_trials(frame, task)
        )


def test_join_rows_has_one_validation_error():
    with pytest.raises(ValueError, match="1 validation error"):
        prepare_trials(CLEAN, join_rows="yes")


def test_unclear_identifier_in_one_file_per_participant_asks():
    raw = read_frames(split_participants(HALVES.rename(columns={"half": "id"}), drop=["participant"]))
    with pytest.raises(InputError, match="'id' varies within files"):
        prepare_trials(raw)
    assert_same_model_inputs(prepare_trials(raw, columns={"participant": None}), TWIN)


@pytest.mark.parametrize(("name", "step"), [("trial", 1), ("trials.thisN", 1), ("onset", 3.5)])
def test_aborted_run_within_one_file_asks(name, step):
    frame = CLEAN.drop(columns="trial").assign(**{name: (CLEAN.trial - 1) * step})
    frame = pd.concat([frame[:48], frame[:11].assign(participant="s2"), frame[48:]])
    last_run, all_rows = collect_answers(prepare_trials, frame, match="aborted")
    trials = prepare_trials(frame, **last_run)
    assert_same_model_inputs(trials, TWIN)
    assert trials.reading["rows"]["left_out"] == {"aborted run": 11}
    assert len(prepare_trials(frame, **all_rows).frame) == len(frame)
