import numpy as np
import pandas as pd
import pytest

from learnfit.data.read import read_files
from tests.data.answers import collect_answers
from tests.data.helpers import assert_same_model_inputs, build_bandit_frame, prepare_trials

CLEAN = build_bandit_frame(4, 36)
EXPECTED = prepare_trials(CLEAN)
UNNUMBERED = CLEAN.drop(columns="trial")
PERMUTATION = np.tile(np.random.default_rng(0).permutation(36), 4)


def read_groups(frame, file_names):
    groups = frame.groupby(file_names)
    return read_files([(f"{name}.csv", rows.to_csv(index=False).encode()) for name, rows in groups])


@pytest.mark.parametrize("rows", [CLEAN[::-1], CLEAN.sample(frac=1, random_state=0)])
def test_unsorted_counter_is_questioned(rows):
    frame = rows.rename(columns={"trial": "step"})
    by_counter, by_file = collect_answers(prepare_trials, frame, match="'step' decreases")
    assert_same_model_inputs(prepare_trials(frame, **by_counter), EXPECTED)
    assert_same_model_inputs(prepare_trials(frame, **by_file), prepare_trials(rows.drop(columns="trial")))


@pytest.mark.parametrize(
    "columns",
    [
        {"k": PERMUTATION, "loop.thisN": CLEAN.trial - 1},
        {"k": PERMUTATION, "onset": CLEAN.trial * 4 + CLEAN.rt},
        {"stimulus": PERMUTATION},
        {"trials_remaining": 36 - CLEAN.trial},
        {"rt": 0.5},
        {"rt": CLEAN.trial % 12},
    ],
)
def test_stimulus_indices_countdowns_and_periodic_times_are_accepted(columns):
    assert_same_model_inputs(prepare_trials(UNNUMBERED.assign(**columns)), EXPECTED)


@pytest.mark.parametrize("rows", [slice(36, 72), slice(36, 50), slice(55, 72)])
def test_rows_appended_twice_are_refused(rows):
    frame = pd.concat([UNNUMBERED, UNNUMBERED[rows]])
    (options,) = collect_answers(prepare_trials, frame, match="'s2'.* repeat those from.*saved twice")
    assert len(prepare_trials(frame, **options).frame) == len(frame)


def test_files_with_continuing_trial_numbers_ask_about_resets():
    day = (CLEAN.trial - 1) // 12 + 1
    raw = read_groups(CLEAN, CLEAN.participant + "_2024-05-0" + day.astype(str))
    per_file, continuous = collect_answers(prepare_trials, raw, match="starts another file")
    expected = prepare_trials(CLEAN.assign(block=day), reset=["block"])
    assert_same_model_inputs(prepare_trials(raw, **per_file), expected)
    assert_same_model_inputs(prepare_trials(raw, **continuous), EXPECTED)


def test_short_leading_phase_can_be_excluded():
    frame = pd.concat([build_bandit_frame(4, 6, seed=1).assign(stage="warmup"), CLEAN.assign(stage="task")])
    options = collect_answers(prepare_trials, frame, match="are practice")[0]
    assert_same_model_inputs(prepare_trials(frame, **options), EXPECTED)


def test_identifier_reused_across_groups_is_reported():
    frame = CLEAN.assign(participant=np.repeat([1, 2, 1, 2], 36), site=np.repeat(["north", "south"], 72))
    collect_answers(prepare_trials, frame, match="share an identifier across 'site'")


def test_time_of_day_continues_past_midnight():
    times = pd.Timestamp("2024-05-01 23:58") + pd.to_timedelta(CLEAN.trial * 7, "s")
    frame = CLEAN.assign(time=times.dt.strftime("%H:%M:%S"))
    assert_same_model_inputs(prepare_trials(frame), EXPECTED)
    assert_same_model_inputs(prepare_trials(frame.drop(columns="trial")[::-1], order_by="time"), EXPECTED)


def test_group_prefix_distinguishes_participants_but_a_condition_does_not():
    frame = CLEAN.drop(columns="participant")
    raw = read_groups(frame, np.repeat(["HC_1", "HC_2", "OCD_1", "OCD_2"], 36))
    assert_same_model_inputs(prepare_trials(raw), EXPECTED)
    raw = read_groups(frame, np.repeat(["control_1", "control_2", "stress_1", "stress_2"], 36))
    collect_answers(prepare_trials, raw, match="which files are one person's")
