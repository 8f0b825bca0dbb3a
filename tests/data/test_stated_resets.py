import numpy as np
import pytest

from tests.data.answers import collect_answers
from tests.data.helpers import assert_same_model_inputs, build_bandit_frame, prepare_trials

CLEAN = build_bandit_frame(4, 36)
BLOCK_INDEX, TRIAL_INDEX = divmod(CLEAN.trial - 1, 12)
EXPECTED = prepare_trials(CLEAN.assign(block=BLOCK_INDEX), reset=["block"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("loop.thisN", TRIAL_INDEX),
        ("loop.thisN", TRIAL_INDEX.where(TRIAL_INDEX < 11)),
        ("trial", TRIAL_INDEX + 1),
        ("game", BLOCK_INDEX.where(TRIAL_INDEX == 0)),
        ("block", BLOCK_INDEX.where(TRIAL_INDEX == 0)),
        ("game", ("deck " + BLOCK_INDEX.astype(str)).where(TRIAL_INDEX == 0)),
        ("screen", np.where(TRIAL_INDEX == 0, "intro", "task")),
    ],
)
def test_counters_and_sparse_labels_reset_once_per_block(name, values):
    assert_same_model_inputs(prepare_trials(CLEAN.assign(**{name: values}), reset=[name]), EXPECTED)


def test_duplicate_trial_error_suggests_the_counter():
    frame = CLEAN.assign(trial=TRIAL_INDEX)
    counter, continuous = collect_answers(prepare_trials, frame, match="duplicate")
    assert_same_model_inputs(prepare_trials(frame, **counter), EXPECTED)
    assert_same_model_inputs(prepare_trials(frame, **continuous), prepare_trials(CLEAN))


@pytest.mark.parametrize("name", ["rt", "trial"])
def test_reset_on_nearly_every_trial_is_refused(name):
    assert collect_answers(prepare_trials, CLEAN, match="100% of trials", reset=[name]) == [{"reset": []}]
