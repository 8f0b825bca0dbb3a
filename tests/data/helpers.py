"""Builders of small tables, and assertions that compare prepared trials."""

import numpy as np
import pandas as pd

from learnfit import catalogue
from learnfit.data.prepare import prepare
from learnfit.data.read import RawTable, read_files, read_frame
from learnfit_schemas.data import DataOptions


def prepare_trials(data, task="bandit", **options):
    """Prepare `data`, which is a frame, a raw table, or the text or bytes of a file named study.csv."""
    if isinstance(data, str):
        data = data.encode()
    if isinstance(data, bytes):
        data = read_files([("study.csv", data)])
    raw = data if isinstance(data, RawTable) else read_frame(data)
    return prepare(raw, catalogue.load_task(task), DataOptions(**options))


def build_bandit_frame(participant_count=3, trial_count=40, seed=0):
    rng = np.random.default_rng(seed)
    row_count = participant_count * trial_count
    participants = [f"s{number}" for number in range(1, participant_count + 1)]
    return pd.DataFrame(
        {
            "participant": np.repeat(participants, trial_count),
            "trial": np.tile(np.arange(1, trial_count + 1), participant_count),
            "choice": rng.integers(1, 3, row_count),
            "reward": rng.integers(0, 2, row_count),
            "rt": rng.uniform(0.3, 2, row_count),
        }
    )


def build_two_step_frame(participant_count=6, trial_count=150, seed=0, common_probability=0.7):
    frame = build_bandit_frame(participant_count, trial_count, seed).rename(columns={"choice": "choice1"})
    rng = np.random.default_rng(seed + 1)
    is_common = rng.random(len(frame)) < common_probability
    return frame.assign(
        state2=np.where(is_common, frame.choice1, 3 - frame.choice1),
        choice2=rng.integers(1, 3, len(frame)),
    )


def replace_cells(frame, rows, column, value):
    """Return a copy of `frame` with `value`, of any type, in `column` at the label or labels `rows`."""
    frame = frame.astype({column: object})
    frame.loc[rows, column] = value
    return frame


def assert_same_model_inputs(actual, expected):
    """Assert that two `Trials` agree in everything that a model reads."""
    assert actual.values.keys() == expected.values.keys()
    for name in expected.values:
        np.testing.assert_array_equal(actual.values[name], expected.values[name], name)
    for field in ("offsets", "reset", "skipped"):
        np.testing.assert_array_equal(getattr(actual, field), getattr(expected, field), field)
    assert actual.level_counts == expected.level_counts


def assert_same_trials(actual, expected):
    """Assert that two `Trials` also agree in their frame, participants and hash."""
    assert_same_model_inputs(actual, expected)
    pd.testing.assert_frame_equal(actual.frame, expected.frame, check_exact=True, check_like=True)
    assert actual.participants == expected.participants
    assert actual.hash == expected.hash


def get_warning_codes(trials):
    return {warning.code for warning in trials.warnings}
