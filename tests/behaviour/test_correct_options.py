"""A column named like the correct option may hold that option, or a 0/1 accuracy flag."""

import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit import catalogue
from learnfit.behaviour.summary import add_accuracy_notes
from learnfit_schemas.suggestions import extract_suggestions
from tests.data.helpers import prepare_trials


def build_frame(codes, correct_option="by_pair", has_informative_reward=True):
    """Return trials with choices in `codes`, and the columns `option` and `flag`."""
    rng, option_count = np.random.default_rng(0), len(codes)
    trials, pairs = np.tile(np.arange(120), 4), rng.integers(4, size=480)
    options = {
        "by_pair": pairs % option_count,
        "reversing": (pairs + trials // 60) % option_count,
        "constant": np.ones(480, int),
        "random": rng.integers(option_count, size=480),
    }[correct_option]
    is_correct = rng.random(480) < 0.7
    choices = np.where(is_correct, options, (options + rng.integers(1, option_count, 480)) % option_count)
    reward_probabilities = 0.25 + 0.5 * is_correct if has_informative_reward else 0.5
    return pd.DataFrame(
        {
            "participant": np.repeat([1, 2, 3, 4], 120),
            "trial": trials + 1,
            "pair": pairs,
            "choice": np.array(codes)[choices],
            "reward": (rng.random(480) < reward_probabilities).astype(int),
            "option": np.array(codes)[options],
            "flag": is_correct.astype(int),
        }
    )


def compute_accuracy(frame, **options):
    table = learnfit.summarise(frame, task="bandit", **options)["behaviour_summary"]
    return table.query("statistic == 'accuracy'")["mean"].tolist()


@pytest.mark.parametrize("codes", [[0, 1], [1, 2], [-1, 1], ["left", "right"], [0, 1, 2], [1, 2, 3]])
@pytest.mark.parametrize(
    ("correct_option", "has_informative_reward"),
    [
        ("by_pair", True),
        ("by_pair", False),
        ("reversing", True),
        ("reversing", False),
        ("constant", False),
        ("random", True),
    ],
)
def test_option_and_flag_give_the_same_accuracy(codes, correct_option, has_informative_reward):
    frame = build_frame(codes, correct_option, has_informative_reward)
    for source in ("option", "flag"):
        accuracy = compute_accuracy(
            frame.rename(columns={source: "correct_key"}), levels={"choice": len(codes)}
        )
        assert accuracy == pytest.approx([frame.flag.mean()]), source


def test_flag_in_words_is_read_and_reported():
    frame = build_frame([0, 1])
    frame["correct_choice"] = frame.flag.map({0: "No", 1: "Yes"})
    assert compute_accuracy(frame) == pytest.approx([frame.flag.mean()])
    trials = add_accuracy_notes(prepare_trials(frame), catalogue.load_task("bandit"))
    assert "whether each choice was correct" in trials.reading["assumptions"][-1]


def test_undecidable_column_leaves_accuracy_out_until_it_is_stated():
    frame = build_frame([0, 1], "random", has_informative_reward=False).rename(
        columns={"flag": "Correct Choice"}
    )
    assert compute_accuracy(frame) == []
    (warning,) = add_accuracy_notes(prepare_trials(frame), catalogue.load_task("bandit")).warnings
    as_flag, as_option = (suggestion["data.columns"] for suggestion in extract_suggestions(warning.message))
    column = frame["Correct Choice"]
    assert compute_accuracy(frame, columns=as_flag) == pytest.approx([column.mean()])
    assert compute_accuracy(frame, columns=as_option) == pytest.approx([(column == frame.choice).mean()])


def test_predictive_check_is_the_same_for_a_flag_and_for_the_option():
    frame = build_frame([0, 1])
    actual, expected = (
        learnfit.fit(frame.drop(columns=["flag", "option"]).assign(correct_choice=frame[source]), "bandit")[
            "predictive_check"
        ]
        for source in ("flag", "option")
    )
    assert "accuracy" in set(expected.statistic)
    pd.testing.assert_frame_equal(actual, expected)


def test_fit_and_summary_report_a_column_that_is_read_as_a_flag():
    frame = build_frame([0, 1]).rename(columns={"flag": "correct_choice"})
    for result in (learnfit.fit(frame, "bandit", check=False), learnfit.summarise(frame, task="bandit")):
        assert "whether each choice was correct" in result.summary["data"]["assumptions"][-1]
