import numpy as np
import pandas as pd
import pytest

from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers
from tests.data.helpers import (
    assert_same_model_inputs,
    assert_same_trials,
    build_bandit_frame,
    prepare_trials,
    replace_cells,
)

CLEAN = build_bandit_frame(12, 24)


def split_into_blocks(block_names, restart_trials=True):
    block_length = 24 // len(block_names)
    block = np.array(block_names)[(CLEAN.trial - 1) // block_length]
    return CLEAN.assign(
        block=block, trial=(CLEAN.trial - 1) % block_length + 1 if restart_trials else CLEAN.trial
    )


def shuffle_rows(frame):
    return frame.sample(frac=1, random_state=0)


def test_row_order_does_not_affect_the_trials():
    trials = prepare_trials(shuffle_rows(CLEAN).to_csv(index=False))
    assert_same_trials(trials, prepare_trials(CLEAN))
    assert trials.participants == [f"s{number}" for number in range(1, 13)]
    assert trials.frame.rt.tolist() == CLEAN.rt.tolist()


def test_offsets_allow_unequal_trial_counts():
    assert prepare_trials(CLEAN[3:49]).offsets.tolist() == [0, 21, 45, 46]


@pytest.mark.parametrize(
    ("block_names", "restart_trials"),
    [
        ([2, 10, 11], True),
        (["run2", "run10", "run11"], True),
        (["2024-01-30", "2024-02-01"], True),
        ([3, 1, 2], False),
        (["pre", "post"], False),
    ],
)
def test_blocks_are_sorted_chronologically(block_names, restart_trials):
    trials = prepare_trials(shuffle_rows(split_into_blocks(block_names, restart_trials)), reset=["block"])
    assert trials.frame.rt.tolist() == CLEAN.rt.tolist()
    assert np.flatnonzero(trials.reset).tolist() == list(range(0, len(CLEAN), 24 // len(block_names)))


def test_blocks_named_by_words_follow_the_file_or_the_spec():
    frame = split_into_blocks(["pre", "post"])
    frame.loc[:23, "block"] = frame.block[:24].map({"pre": "post", "post": "pre"})
    assert prepare_trials(frame, reset=[]).frame.rt.tolist() == CLEAN.rt.tolist()
    shuffled = shuffle_rows(split_into_blocks(["pre", "post"]))
    with pytest.raises(InputError, match=r"data\.levels\.block"):
        prepare_trials(shuffled, reset=[])
    assert (
        prepare_trials(shuffled, reset=[], levels={"block": ["pre", "post"]}).frame.rt.tolist()
        == CLEAN.rt.tolist()
    )


def test_blocks_are_nested_within_sessions():
    frame = split_into_blocks([1, 2, 1, 2]).assign(Session=(CLEAN.trial > 12) + 1)
    for reset, reset_interval in [([], 24), (["session"], 12), (["block"], 6)]:
        trials = prepare_trials(shuffle_rows(frame), reset=reset)
        assert trials.frame.rt.tolist() == CLEAN.rt.tolist()
        assert np.flatnonzero(trials.reset).tolist() == list(range(0, len(CLEAN), reset_interval))
    assert prepare_trials(frame[frame.block == 1], reset=["block"]).reset.sum() == 24


@pytest.mark.parametrize("name", ["block", "Session", "run"])
def test_several_blocks_require_the_reset_option(name):
    with pytest.raises(InputError, match=r"data\.reset: \[\]") as error:
        prepare_trials(split_into_blocks([1, 2]).rename(columns={"block": name}))
    assert error.value.place == "reset"
    assert prepare_trials(CLEAN.assign(**{name: 1})).reset.sum() == 12


def test_resets_of_the_task_always_apply():
    frame = split_into_blocks([1, 2]).assign(stimulus="a")
    assert prepare_trials(frame, "stimulus_response").reset.sum() == 24
    assert prepare_trials(frame, "stimulus_response", reset=[]).reset.sum() == 24


def test_any_column_can_trigger_a_reset():
    assert prepare_trials(CLEAN.assign(game=(CLEAN.trial - 1) // 8), reset=["Game"]).reset.sum() == 36


def test_duplicate_trials_are_rejected():
    with pytest.raises(InputError, match=r"'s2', trial 7 \(row 289 of the table\) is a duplicate of row 31"):
        prepare_trials(pd.concat([CLEAN, CLEAN[30:31]]))


def test_file_order_is_kept_without_a_trial_column():
    interleaved = CLEAN.sort_values("trial", kind="stable")
    assert_same_trials(prepare_trials(interleaved.drop(columns="trial")), prepare_trials(CLEAN))
    trials = prepare_trials(interleaved.assign(trial=1), columns={"trial": None})
    assert trials.frame.rt.tolist() == CLEAN.rt.tolist()


@pytest.mark.parametrize("name", ["participant", "trial", "block"])
def test_row_with_an_empty_key_column_is_rejected(name):
    frame = replace_cells(split_into_blocks([1, 2]), 30, name, None)
    with pytest.raises(InputError, match=f"row 31 of the table.*{name} is empty"):
        prepare_trials(frame, reset=[])
    assert len(prepare_trials(frame, reset=[], where=f"not missing({name})").frame) == len(CLEAN) - 1


TIMED = build_bandit_frame(4, 60)
ONSETS = np.random.default_rng(1).uniform(2, 6, (4, 60)).cumsum(axis=1).ravel()
DATES = pd.Timestamp("2025-03-20 09:00") + pd.to_timedelta(ONSETS, "s")
STIMULUS_INDICES = np.random.default_rng(2).permuted(np.tile(np.arange(60), (4, 1)), axis=1).ravel()
CLOCKS = {
    "onset": ONSETS,
    "t0": ONSETS,
    "trials.thisN": TIMED.trial - 1,
    "logged": DATES.strftime("%Y-%m-%d %H:%M:%S"),
    "Local Date": DATES.strftime("%d/%m/%Y %I:%M:%S %p"),
    "wall": DATES.strftime("%H:%M:%S.%f"),
}


@pytest.mark.parametrize(("name", "values"), [*CLOCKS.items(), ("n", (TIMED.trial - 1) % 20)])
def test_trial_column_that_contradicts_a_rising_column_asks(name, values):
    frame = TIMED.assign(trial=STIMULUS_INDICES, **{name: values})
    file_order, trial_order = collect_answers(prepare_trials, frame, match=f"{name!r} rises")
    assert_same_model_inputs(prepare_trials(frame, **file_order), prepare_trials(TIMED))
    assert prepare_trials(frame, **trial_order).frame.trial[:60].tolist() == list(range(60))


@pytest.mark.parametrize("name", CLOCKS)
@pytest.mark.parametrize("sort_column", ["choice", "rt"])
def test_rows_sorted_by_another_column_ask(name, sort_column):
    frame = TIMED.assign(**{name: CLOCKS[name]}).sort_values(["participant", sort_column], kind="stable")
    assert_same_model_inputs(prepare_trials(frame), prepare_trials(TIMED))
    frame = frame.drop(columns="trial")
    clock_order, file_order = collect_answers(prepare_trials, frame, match=f"{name!r} decreases")
    assert_same_model_inputs(prepare_trials(frame, **clock_order), prepare_trials(TIMED))
    assert prepare_trials(frame, **file_order).frame.rt.tolist() == frame.rt.tolist()


def test_onsets_order_the_trials_within_each_run():
    onsets = np.random.default_rng(1).uniform(2, 6, (8, 30)).cumsum(axis=1).ravel()
    frame = TIMED.assign(run=(TIMED.trial > 30) + 1, onset=onsets, trial=STIMULUS_INDICES % 30)
    frame = frame.drop(columns="trial").sort_values(["participant", "run", "choice"], kind="stable")
    clock_order, _ = collect_answers(prepare_trials, frame, match="'onset' decreases", reset=[])
    assert_same_model_inputs(prepare_trials(frame, **clock_order), prepare_trials(TIMED))


def test_block_numbers_that_contradict_onsets_ask_unless_blocks_reset():
    frame = TIMED.assign(block=2 - (TIMED.trial > 30), trial=(TIMED.trial - 1) % 30, onset=ONSETS)
    file_order, _ = collect_answers(prepare_trials, frame, match="'onset' rises", reset=[])
    assert_same_model_inputs(prepare_trials(frame, **file_order), prepare_trials(TIMED))
    assert prepare_trials(frame, reset=["block"]).reset.sum() == 8


@pytest.mark.parametrize("seed", range(5))
def test_columns_that_resemble_clocks_are_accepted(seed):
    rng = np.random.default_rng(seed)
    frame = TIMED.assign(
        onset=rng.uniform(2, 6, (8, 30)).cumsum(axis=1).ravel(),
        fixed_onset=(TIMED.trial - 1) % 30 * 4 + (TIMED.trial > 30) * 2 + 1,
        cue_onset=rng.uniform(0.5, 2, len(TIMED)),
        stimulus_number=STIMULUS_INDICES,
        total=TIMED.groupby("participant").reward.cumsum(),
        choice_count=TIMED.groupby(["participant", "choice"]).cumcount(),
    )
    for data in (
        frame,
        frame.drop(columns="trial"),
        frame.sample(frac=1, random_state=seed).reset_index(drop=True).to_csv(),
        frame.sort_values(["participant", "rt"]),
        frame.sort_values(["participant", "choice", "trial"]),
    ):
        assert_same_model_inputs(prepare_trials(data), prepare_trials(TIMED))


@pytest.mark.parametrize(
    ("marker", "other"), [(1, 0), ("TRUE", "FALSE"), (1, None), ("yes", "no"), ("new", "")]
)
@pytest.mark.parametrize("where", [None, "trial % 8 != 1", "trial % 8 > 2"])
def test_flag_on_the_first_trial_gives_one_reset_for_each_block(marker, other, where):
    frame = CLEAN.assign(new_block=[marker if trial % 8 == 1 else other for trial in CLEAN.trial])
    twin = prepare_trials(split_into_blocks([1, 2, 3], restart_trials=False), reset=["block"], where=where)
    for data in (frame, shuffle_rows(frame)):
        assert_same_model_inputs(prepare_trials(data, reset=["new_block"], where=where), twin)


def test_flag_on_the_last_trial_and_an_alternating_label_reset_at_each_block():
    frame = CLEAN.assign(is_last=CLEAN.trial % 8 == 0, parity=(CLEAN.trial - 1) // 8 % 2)
    for name in ("is_last", "parity"):
        assert np.flatnonzero(prepare_trials(frame, reset=[name]).reset).tolist() == list(range(0, 288, 8))


@pytest.mark.parametrize("outer_columns", [{}, {"block": (CLEAN.trial > 12) + 1}])
def test_duplicate_error_suggests_the_column_that_separates_the_trials(outer_columns):
    games = (CLEAN.trial - 1) // 6 % (2 if outer_columns else 4)
    frame = CLEAN.assign(trial=(CLEAN.trial - 1) % 6, game=games, **outer_columns)
    for options in collect_answers(prepare_trials, frame, match="duplicate.*'game'", reset=[]):
        assert_same_model_inputs(prepare_trials(frame, **options), prepare_trials(CLEAN))
