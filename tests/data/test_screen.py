from itertools import groupby

import numpy as np
import pytest

import learnfit
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers
from tests.data.helpers import (
    assert_same_trials,
    build_bandit_frame,
    build_two_step_frame,
    get_warning_codes,
    prepare_trials,
)


def build_borderline_frame():
    """Return trials in which s1, s3, s5 and s7 just meet one criterion each, and the next just fails it."""
    frame = build_bandit_frame(9, 100).assign(choice=[1.0, 2.0] * 450)
    frame["condition"] = np.where(frame.trial <= 50, "points", "goals")
    trial = frame.trial

    def set_cells(name, rows, column, value):
        frame.loc[(frame.participant == name) & rows, column] = value

    set_cells("s1", (trial % 2 == 0) & (trial <= 50), "choice", np.nan)
    set_cells("s2", (trial % 3 == 0) & (trial <= 78), "choice", np.nan)
    set_cells("s3", trial > 90, "choice", np.nan)
    set_cells("s4", trial <= 11, "choice", np.nan)
    set_cells("s5", trial <= 15, "choice", 1)
    set_cells("s6", trial <= 16, "choice", 2)
    set_cells("s7", trial <= 50, "rt", 0.31)
    set_cells("s8", trial <= 50, "rt", 0.29)
    return frame


@pytest.mark.parametrize("rt_factor", [1, 1000])
def test_molinaro_collins_limits_exclude_only_participants_beyond_them(rt_factor):
    frame = build_borderline_frame()
    frame["rt"] *= rt_factor
    frame["stimulus"] = 1
    trials = prepare_trials(frame, "stimulus_response", screen=True, levels={"choice": 2})
    table = trials.tables["screening"]
    assert dict(table[table.left_out][["participant", "reason"]].to_numpy()) == {
        "s2": "missed above 25",
        "s4": "missed_in_a_row above 10",
        "s6": "same_response_in_a_row above 15",
        "s8": "mean_rt_seconds below 0.3",
    }
    retained = frame[frame.participant.isin(["s1", "s3", "s5", "s7", "s9"])]
    assert_same_trials(trials, prepare_trials(retained, "stimulus_response", levels={"choice": 2}))
    assert get_warning_codes(trials) == {"screened_out"}
    rows = trials.reading["rows"]
    assert rows["used"] + sum(rows["left_out"].values()) == rows["read"] == 900


def test_screening_is_off_by_default_and_thresholds_are_configurable():
    assert len(prepare_trials(build_borderline_frame()).participants) == 9
    trials = prepare_trials(
        build_borderline_frame(),
        screen={"max_missed": None, "max_same_response": 14, "min_mean_rt_seconds": 0.2},
    )
    assert trials.reading["screen"]["left_out"] == ["s4", "s5", "s6"]
    with pytest.raises(
        InputError, match=r"No participant passes screening; 's1' has .*mean_rt_seconds below 9"
    ):
        prepare_trials(build_borderline_frame(), screen={"min_mean_rt_seconds": 9})


def test_run_lengths_match_a_reference_implementation():
    frame = build_bandit_frame(30, 40)
    frame.loc[np.random.default_rng(1).random(len(frame)) < 0.3, "choice"] = np.nan
    table = prepare_trials(frame, screen={"max_missed": None}).tables["screening"].set_index("participant")
    for name, participant_rows in frame.groupby("participant"):
        runs = [(choice, len(list(run))) for choice, run in groupby(participant_rows.choice.fillna(0))]
        assert table.missed_in_a_row[name] == max(length for choice, length in runs if not choice)
        assert table.same_response_in_a_row[name] == max(length for choice, length in runs if choice)


def test_forced_choices_do_not_count_towards_runs():
    frame = build_borderline_frame().assign(forced=1)
    assert "s6" in prepare_trials(frame, screen={"max_same_response": 15}).participants


def test_ratings_are_screened_and_absent_response_times_give_a_warning():
    frame = build_bandit_frame().drop(columns=["choice", "rt"]).assign(rating=[0.5] * 40 + [0.2, 0.9] * 40)
    trials = prepare_trials(frame, "rating", screen=True)
    assert (trials.participants, get_warning_codes(trials)) == (
        ["s2", "s3"],
        {"screened_out", "no_response_times"},
    )


def get_reasons(trials):
    table = trials.tables["screening"]
    return dict(table[table.left_out][["participant", "reason"]].to_numpy())


def test_limits_on_missed_trials_follow_each_participants_trial_count():
    frame = build_bandit_frame(4, 400)
    frame = frame[frame.participant.isin(["s1", "s2"]) | (frame.trial <= 50)].astype({"choice": float})
    for name, last_trial in {"s1": 160, "s2": 162, "s3": 20, "s4": 22}.items():
        frame.loc[
            (frame.participant == name) & (frame.trial % 2 == 0) & (frame.trial <= last_trial), "choice"
        ] = np.nan
    trials = prepare_trials(frame, screen=True)
    assert get_reasons(trials) == {"s2": "missed above 80", "s4": "missed above 10"}
    assert trials.tables["screening"].max_missed.tolist() == [80, 80, 10, 10]
    assert trials.reading["screen"]["limits"] == {
        "max_missed": [10, 80],
        "max_missed_in_a_row": [10, 40],
        "max_response_share": 0.95,
        "min_mean_rt_seconds": 0.2,
    }


def build_repeating_frame():
    """Return trials in which s1 has learned, s2 repeats the worse option, and s3 presses one key."""
    frame = build_bandit_frame(4, 100)
    is_early = frame.trial <= 3
    frame.loc[frame.participant == "s1", "choice"] = 2 - is_early
    frame.loc[frame.participant == "s2", "choice"] = 1 + is_early
    frame.loc[frame.participant == "s3", "choice"] = 2
    return frame.assign(reward=((frame.choice == 2) & (frame.trial % 5 > 0)).astype(int))


def test_repetition_excludes_only_those_whom_outcomes_do_not_justify():
    reason = "response_share above 0.95"
    assert get_reasons(prepare_trials(build_repeating_frame(), screen=True)) == {"s2": reason, "s3": reason}
    result = learnfit.fit(build_repeating_frame(), "bandit", screen=True, check=False)
    assert result.summary["data"]["screen"]["left_out"] == ["s2", "s3"]


@pytest.mark.parametrize(
    ("screen", "expected"),
    [
        ({"max_same_response": None}, []),
        ({"max_response_share": None}, []),
        ({"max_same_response": 99}, ["s3"]),
        ({"max_response_share": 0.9}, ["s1", "s2", "s3"]),
        ({}, ["s2", "s3"]),
    ],
)
def test_stated_and_unstated_limits_survive_a_stored_spec(screen, expected):
    stored = DataOptions(screen=screen).model_dump(mode="json")
    assert prepare_trials(build_repeating_frame(), **stored).reading["screen"]["left_out"] == expected


def test_spec_stored_with_the_former_defaults_keeps_exactly_those_limits():
    limits = {
        "max_missed": 25,
        "max_missed_in_a_row": 10,
        "max_same_response": 15,
        "min_mean_rt_seconds": 0.3,
    }
    screen = prepare_trials(build_borderline_frame(), screen=limits).reading["screen"]
    assert (screen["limits"], screen["left_out"]) == (limits, ["s2", "s4", "s6", "s8"])


def test_one_key_is_detected_where_options_swap_sides():
    frame = build_two_step_frame(3).assign(stake=1, left_option=[1, 2, 2] * 150)
    frame.loc[frame.participant == "s2", "choice1"] = frame.left_option
    trials = prepare_trials(frame, "two_step_stakes", screen=True, transitions="same", common_transitions=0.7)
    assert list(get_reasons(trials)) == ["s2"]


def test_suggestion_for_excluding_everyone_is_accepted():
    frame = build_bandit_frame().assign(choice=1)
    (options,) = collect_answers(prepare_trials, frame, match="No participant passes", screen=True)
    assert len(prepare_trials(frame, **options).participants) == 3
