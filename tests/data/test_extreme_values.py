"""Columns that no model reads may hold anything."""

import numpy as np
import pytest

import learnfit
from tests.data.helpers import build_bandit_frame

EXTREME_VALUES = [np.inf, -np.inf, 1e308, -1e308, 5e-324, np.nan]


@pytest.mark.parametrize("name", ["extra", "rt", "round", "correct_choice"])
@pytest.mark.parametrize("has_trial_column", [True, False])
def test_extreme_values_in_an_unused_column_do_not_affect_the_fit(name, has_trial_column):
    frame = build_bandit_frame(trial_count=60).drop(columns="rt" if has_trial_column else ["rt", "trial"])
    spec = {"kind": "fit", "models": ["bandit"]}
    expected = learnfit.estimate(spec | {"data": {"dataset": frame}})
    rng = np.random.default_rng(0)
    counter = np.arange(len(frame)) % 60.0
    columns = [np.full(len(frame), value) for value in EXTREME_VALUES]
    columns += [np.where(counter % 30 < 2, value, counter) for value in EXTREME_VALUES]
    columns += [rng.choice(EXTREME_VALUES, len(frame)), rng.choice([np.inf, 0], len(frame))]
    for column in columns:
        assert learnfit.estimate(spec | {"data": {"dataset": frame.assign(**{name: column})}}) == expected
