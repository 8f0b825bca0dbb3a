import numpy as np


def test_title_semicolons_and_decimal_commas_are_parsed(page):
    frame = page.find_example("read_files").variables.trials.frame
    np.testing.assert_array_equal(frame["trial"], [1, 2, 3])
    np.testing.assert_array_equal(frame["RT"], [0.52, np.nan, 0.61])


def test_participant_identifier_stays_text(page):
    assert set(page.find_example("read_files").variables.trials.frame["participant"]) == {"007"}


def test_choices_and_rewards_are_recoded(page):
    frame = page.find_example("read_files").variables.trials.frame
    np.testing.assert_array_equal(frame["choice"], [1, np.nan, 2])
    np.testing.assert_array_equal(frame["reward"], [0, np.nan, 1])


def test_trial_with_a_missing_choice_is_recorded_as_left_out(page):
    rows_left_out = page.find_example("read_files").variables.trials.tables["rows_left_out"]
    assert rows_left_out.to_dict("records") == [
        {"participant": "007", "trial": 2, "file": "pilot.csv", "row": 5, "reason": "missing choice"}
    ]
