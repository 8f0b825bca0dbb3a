import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit_schemas.data import DataOptions
from learnfit_schemas.layout import Layout
from tests.data.answers import collect_answers
from tests.data.helpers import assert_same_trials, prepare_trials


def simulate_ratings(learning_rate=0.3, noise_sd=0.08, seed=0):
    """Return blocks with a rating `before` and `after` each outcome. A block's last has none after it."""
    rng = np.random.default_rng(seed)
    rows = []
    for participant, block in np.ndindex(4, 2):
        value, rating = 0.5, 0.5
        for trial in range(40):
            reward = int(rng.random() < (0.8, 0.2)[trial // 20])
            value += learning_rate * (reward - value)
            previous_rating, rating = rating, np.clip(rng.normal(value, noise_sd), 0, 1)
            rows.append((participant, block, trial, reward, previous_rating, rating if trial < 39 else None))
    return pd.DataFrame(rows, columns=["participant", "block", "trial", "reward", "before", "after"])


def select_rating(frame, order, name="rating"):
    return frame.drop(columns=["before", "after"]).assign(**{name: frame[order]})


@pytest.mark.parametrize("name", ["rating", "estimate", "Prediction"])
def test_rating_before_the_outcome_is_questioned_and_shifted_within_each_block(name):
    ratings = simulate_ratings()
    frame = select_rating(ratings, "before", name)
    before, after = collect_answers(prepare_trials, frame, "rating", match="previous row's", reset=["block"])
    twin = prepare_trials(select_rating(ratings, "after"), "rating", reset=["block"])
    assert_same_trials(prepare_trials(frame, "rating", **before), twin)
    np.testing.assert_array_equal(prepare_trials(frame, "rating", **after).values["rating"], ratings.before)


@pytest.mark.parametrize("learning_rate", [0, 0.03, 0.3, 0.95])
@pytest.mark.parametrize("noise_sd", [0, 0.3])
def test_rating_after_the_outcome_is_not_questioned(learning_rate, noise_sd):
    frame = select_rating(simulate_ratings(learning_rate, noise_sd), "after")
    trials = prepare_trials(frame, "rating", reset=["block"])
    np.testing.assert_array_equal(trials.values["rating"], frame.rating)
    # The order is stated as an assumption only where the ratings hardly move with the outcomes.
    is_undecidable = learning_rate <= noise_sd / 10
    assert bool(trials.reading["assumptions"]) == is_undecidable


def test_prediction_column_is_questioned_unless_it_follows_the_outcome():
    frame = select_rating(simulate_ratings(), "after", "prediction")
    (assumption,) = prepare_trials(frame, "rating", reset=["block"]).reading["assumptions"]
    assert "made after" in assumption
    collect_answers(prepare_trials, frame[:10], "rating", match="may be a prediction")


def test_own_task_is_neither_questioned_nor_shifted():
    frame = select_rating(simulate_ratings(), "before")

    def prepare_own_task(**options):
        layout = Layout(columns={"reward": {}, "rating": {}})
        return prepare(read_frame(frame), layout, DataOptions(reset=[], **options))

    (options,) = collect_answers(prepare_own_task, match="task of your own", rating_order="before")
    np.testing.assert_array_equal(prepare_own_task(**options).values["rating"], frame.rating)


def test_own_model_that_observes_first_is_not_questioned():
    definition = {
        "name": "predictor",
        "task": "rating",
        "parameters": {"alpha": {"bounds": [0, 1]}, "sigma": {"bounds": [0.01, 1]}},
        "state": {"Q": {"start": 0.5}},
        "trial": "observe(rating, censored_normal(Q, sigma, 0, 1))\nQ += alpha * (reward - Q)",
    }
    frame = select_rating(simulate_ratings(learning_rate=0.3), "before", "prediction")
    result = learnfit.fit(frame, {"definition": definition}, reset=["block"], check=False)
    assert result["parameters"].query("parameter == 'alpha'").estimate.mean() == pytest.approx(0.3, abs=0.03)
