"""Reading the published datasets, and the original files from which some were converted."""

import numpy as np
import pandas as pd
import pytest

from learnfit.data.read import read_path
from tests.data.helpers import assert_same_model_inputs, assert_same_trials, prepare_trials

DATASETS_BY_TASK = {
    "bandit": "chambon2020_exp2 chambon2020_exp4 hbayesdm_bandit2arm hbayesdm_prl lefebvre2017_exp1 "
    "lefebvre2017_exp2 palminteri2017_exp1 palminteri2017_exp2",
    "rating": "lafollette2025_study1 lafollette2025_study2",
    "stimulus_response": "collins2018_rlwm",
    "two_step": "decker2016 hbayesdm_ts nussenbaum2020 potter2017",
    "two_step_deterministic": "kool2017_exp1",
    "two_step_stakes": "kool2017_exp2",
}


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task, names in DATASETS_BY_TASK.items() for name in names.split()]
)
def test_tidy_files_are_read_without_recoding(shared, task, name):
    path = shared / "data" / f"{name}.csv"
    raw = read_path(str(path))
    frame = pd.read_csv(path)
    assert_same_trials(prepare_trials(raw, task), prepare_trials(frame, task))
    for where in ("trial > 0", "trial > 9"):
        trials = prepare_trials(raw, task, where=where)
        assert not trials.warnings
        # Labels are renumbered, so they differ from the file's.
        compared_columns = trials.values.keys() - {"pair", "block", "stimulus"}
        assert compared_columns
        for column in compared_columns:
            np.testing.assert_array_equal(trials.values[column], frame.query(where)[column])


@pytest.mark.parametrize(
    ("original", "tidy", "task"),
    [
        ("bandit2arm_exampleData", "hbayesdm_bandit2arm", "bandit"),
        ("ts_exampleData", "hbayesdm_ts", "two_step"),
    ],
)
def test_hbayesdm_originals_need_no_options(shared, original, tidy, task):
    actual = prepare_trials(read_path(str(shared / "data" / "raw" / f"{original}.txt")), task)
    assert_same_model_inputs(actual, prepare_trials(read_path(str(shared / "data" / f"{tidy}.csv")), task))


def test_the_online_two_step_original_needs_only_its_missing_codes(shared):
    raw = read_path(str(shared / "data" / "raw" / "online_data_for_matlab.txt"))
    actual = prepare_trials(raw, "two_step", missing={"choice1": [0], "choice2": [0], "state2": [0]})
    tidy = prepare_trials(read_path(str(shared / "data" / "nussenbaum2020.csv")), "two_step")

    def serialise_histories(trials):
        # The tidy file numbers its participants in another order, and has no rewards on missed trials.
        rows = np.where(trials.skipped[:, None], 0, np.column_stack(list(trials.values.values())))
        return sorted(participant_rows.tobytes() for participant_rows in np.split(rows, trials.offsets[1:-1]))

    assert serialise_histories(actual) == serialise_histories(tidy)
