"""Outcomes and flags whose codes do not show what they mean."""

import numpy as np
import pytest

from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers
from tests.data.helpers import assert_same_model_inputs, build_bandit_frame, prepare_trials


@pytest.mark.parametrize(("loss", "win"), [("nothing", "coin"), ("$0.00", "$0.25"), (2, 1)])
def test_exactly_one_suggestion_gives_the_true_rewards(loss, win):
    frame = build_bandit_frame()
    coded = frame.assign(reward=frame.reward.map({0: loss, 1: win}))
    answers = collect_answers(prepare_trials, coded, match="the higher value")
    rewards = [prepare_trials(coded, **options).values["reward"] for options in answers]
    assert sum(np.array_equal(values, frame.reward) for values in rewards) == 1


@pytest.mark.parametrize(("free", "sides"), [("both", ["left", "right"]), (0, [1, 2]), (None, [1, 2])])
def test_a_single_level_of_a_flag_means_no_and_all_others_yes(free, sides):
    frame = build_bandit_frame()
    frame["forced"] = (frame.trial % 4 == 0).astype(int)
    imposed = [
        sides[choice - 1] if forced else free
        for choice, forced in zip(frame.choice, frame.forced, strict=True)
    ]
    actual = prepare_trials(frame.assign(forced=imposed), levels={"forced": ["" if free is None else free]})
    assert_same_model_inputs(actual, prepare_trials(frame))


def test_a_single_level_that_never_occurs_is_refused():
    frame = build_bandit_frame().assign(forced=["free", "left"] * 60)
    with pytest.raises(InputError, match="forced is never 'fre'"):
        prepare_trials(frame, levels={"forced": ["fre"]})


def test_no_filter_is_suggested_for_a_column_that_needs_filling_down():
    frame = build_bandit_frame()
    with pytest.raises(InputError, match=r"Only 3 of 120 rows .* fill the column down") as raised:
        prepare_trials(frame.assign(participant=frame.participant.where(frame.trial == 1)))
    assert "data.where" not in raised.value.message
