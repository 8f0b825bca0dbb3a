import numpy as np
import pytest

from learnfit_schemas.errors import InputError
from tests.data.helpers import (
    assert_same_model_inputs,
    assert_same_trials,
    build_two_step_frame,
    get_warning_codes,
    prepare_trials,
    replace_cells,
)

CLEAN = build_two_step_frame()
COMBINED = CLEAN.assign(choice2=2 * (CLEAN.state2 - 1) + CLEAN.choice2)


def swap_states(frame, participants):
    return frame.assign(state2=np.where(frame.participant.isin(participants), 3 - frame.state2, frame.state2))


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (COMBINED.drop(columns="state2"), {}),
        (COMBINED, {}),
        (COMBINED.drop(columns="state2").assign(choice2=COMBINED.choice2 - 1), {}),
        (
            COMBINED.drop(columns="state2").assign(choice2=COMBINED.choice2.map(dict(enumerate("wxab", 1)))),
            {"levels": {"choice2": list("wxab")}},
        ),
        (
            CLEAN.assign(state2=CLEAN.state2 + 1).rename(columns={"state2": "state", "choice1": "choice_1"}),
            {},
        ),
        (CLEAN.assign(state2=CLEAN.state2.map({1: "red", 2: "purple"})), {}),
    ],
)
def test_second_stage_encodings_give_the_same_trials(frame, options):
    assert_same_trials(prepare_trials(frame, "two_step", **options), prepare_trials(CLEAN, "two_step"))


def test_second_choice_of_1_or_2_requires_a_state_column():
    without_state = CLEAN.drop(columns="state2")
    for frame in (without_state, replace_cells(without_state, 3, "choice2", 3)):
        with pytest.raises(InputError, match="no column for state2"):
            prepare_trials(frame, "two_step")


def test_combined_choice_must_agree_with_the_state_column():
    with pytest.raises(InputError, match=r"trial 4 .*not an option of that row's state2"):
        prepare_trials(replace_cells(COMBINED, 3, "state2", 3 - COMBINED.state2[3]), "two_step")


@pytest.mark.parametrize(
    "participants", [["s2"], ["s1", "s3", "s5"], [f"s{number}" for number in range(1, 7)]]
)
def test_counterbalanced_transitions_are_relabelled_and_reported(participants):
    trials = prepare_trials(swap_states(CLEAN, participants), "two_step")
    assert_same_trials(trials, prepare_trials(CLEAN, "two_step"))
    table = trials.tables["transitions"]
    assert table.participant[table.mapping == "swapped"].tolist() == participants
    assert get_warning_codes(trials) == {"transitions_relabelled"}


def test_participant_without_a_common_transition_is_skipped():
    frame = CLEAN.assign(
        state2=np.where(
            (CLEAN.participant == "s2") & (CLEAN.trial % 2 == 0), 3 - CLEAN.choice1, CLEAN.choice1
        )
    )
    trials = prepare_trials(frame, "two_step")
    assert trials.skipped.tolist() == (CLEAN.participant == "s2").tolist()
    assert get_warning_codes(trials) == {"transitions_unclear"}
    assert trials.reading["rows"]["left_out"] == {"unclear transitions": 150}


@pytest.mark.parametrize(("participant_count", "seed"), [(1, 0), (6, 1), (50, 2)])
def test_random_transitions_are_rejected_unless_the_mapping_is_specified(participant_count, seed):
    frame = build_two_step_frame(participant_count, 200, seed, common_probability=0.5)
    with pytest.raises(InputError, match="unclear which transition") as error:
        prepare_trials(frame, "two_step")
    assert error.value.place == "transitions"
    assert (
        prepare_trials(frame, "two_step", transitions="same").values["state2"].tolist()
        == frame.state2.tolist()
    )
    assert (
        prepare_trials(frame, "two_step", transitions="swapped").values["state2"].tolist()
        == (3 - frame.state2).tolist()
    )


@pytest.mark.parametrize("trial_count", [20, 50])
def test_run_of_rare_transitions_in_a_short_session_is_not_relabelled(trial_count):
    frame = build_two_step_frame(1000, trial_count)
    trials = prepare_trials(frame, "two_step")
    table = trials.tables["transitions"]
    assert (2 * table.n_same <= table.n_transitions).any()
    assert trials.values["state2"].tolist() == frame.state2.tolist()


def test_short_counterbalanced_data_are_never_given_the_wrong_mapping():
    frame = build_two_step_frame(200, 50)
    trials = prepare_trials(swap_states(frame, [f"s{number}" for number in range(1, 101)]), "two_step")
    assert trials.values["state2"][~trials.skipped].tolist() == frame.state2[~trials.skipped].tolist()
    assert trials.skipped.mean() < 0.05


def test_deterministic_transitions_are_relabelled():
    frame = build_two_step_frame(common_probability=1).assign(
        stake=1, state1=2, left_option=2, points=[0, 4, 9] * 300
    )
    task = "two_step_deterministic"
    assert_same_model_inputs(prepare_trials(swap_states(frame, ["s4"]), task), prepare_trials(frame, task))
