import numpy as np
import pandas as pd
import pytest

from tests.data.answers import collect_answers
from tests.data.helpers import assert_same_model_inputs, build_bandit_frame, prepare_trials, replace_cells

BANDIT = build_bandit_frame(3, 60)
RNG = np.random.default_rng(3)
IS_SELECTED = RNG.random(180) < 0.4
GO_NO_GO = BANDIT[["participant", "trial"]].assign(
    cue=RNG.integers(1, 5, 180), go=RNG.integers(0, 2, 180), outcome=RNG.integers(-1, 2, 180)
)
IOWA = BANDIT[["participant", "trial"]].assign(
    choice=RNG.integers(1, 5, 180), gain=100, loss=RNG.choice([0, -50, -250], 180, p=[0.8, 0.1, 0.1])
)


def blank_zeros(frame, name, rows=True):
    return frame.assign(**{name: frame[name].mask((frame[name] == 0) & rows)})


def assert_first_answer_gives_twin(data, twin, task="bandit", **options):
    answers = collect_answers(prepare_trials, data, task, match="is empty on", **options)
    results = [prepare_trials(data, task, **answer) for answer in answers]
    assert_same_model_inputs(results[0], prepare_trials(twin, task, **options))


@pytest.mark.parametrize("key", [1, True, "space", "go", "['space']"])
@pytest.mark.parametrize("marker", ["", "None", "NA", "[]"])
def test_go_response_with_one_value_is_questioned(key, marker):
    text = GO_NO_GO.assign(go=GO_NO_GO.go.map({0: marker, 1: key})).to_csv(index=False)
    assert_first_answer_gives_twin(text, GO_NO_GO, "go_no_go")
    for options in ({"levels": {"go": ["", key]}}, {"levels": {"go": [marker, key]}}, {"empty": {"go": 0}}):
        assert_same_model_inputs(
            prepare_trials(text, "go_no_go", **options), prepare_trials(GO_NO_GO, "go_no_go")
        )


@pytest.mark.parametrize(
    ("twin", "name", "task", "options"),
    [
        (BANDIT, "reward", "bandit", {}),
        (BANDIT.assign(reward=-BANDIT.reward), "reward", "bandit", {"ranges": {"reward": [-1, 0]}}),
        (
            BANDIT.assign(reward=BANDIT.reward * RNG.integers(1, 9, 180)),
            "reward",
            "bandit",
            {"ranges": {"reward": [0, 8]}},
        ),
        (BANDIT.assign(forgone_reward=1 - BANDIT.reward), "forgone_reward", "bandit", {}),
        (GO_NO_GO, "outcome", "go_no_go", {}),
        (IOWA, "loss", "iowa", {}),
    ],
)
def test_outcome_that_is_never_zero_is_questioned(twin, name, task, options):
    assert_first_answer_gives_twin(blank_zeros(twin, name), twin, task, **options)


@pytest.mark.parametrize(
    ("twin", "name", "task"), [(BANDIT, "reward", "bandit"), (GO_NO_GO, "go", "go_no_go")]
)
def test_one_participant_with_empty_cells_for_zeros_is_questioned(twin, name, task):
    assert_first_answer_gives_twin(blank_zeros(twin, name, twin.participant == "s2"), twin, task)


def test_outcome_word_beside_empty_cells_is_questioned():
    assert_first_answer_gives_twin(BANDIT.assign(reward=BANDIT.reward.map({1: "Win"})), BANDIT)


def test_two_options_of_which_one_is_empty_are_questioned():
    assert_first_answer_gives_twin(BANDIT.assign(choice=BANDIT.choice.map({2: "space"})), BANDIT)


@pytest.mark.parametrize("coding", [{False: 0}, {True: "x"}, {False: "free"}])
def test_forced_flag_whose_default_would_lose_information_is_questioned(coding):
    frame = BANDIT.assign(forced=pd.Series(IS_SELECTED).map(coding))
    assert_first_answer_gives_twin(frame, BANDIT.assign(forced=IS_SELECTED))


def test_missing_code_stays_missing():
    frame = replace_cells(blank_zeros(BANDIT, "reward"), [3, 4], "reward", [-99, "NA"])
    trials = prepare_trials(frame, empty={"reward": 0}, missing={"reward": [-99, "NA"]})
    assert_same_model_inputs(trials, prepare_trials(replace_cells(BANDIT, [3, 4], "reward", None)))


def test_instruction_row_does_not_become_a_no_go_trial():
    frame = pd.concat([pd.DataFrame([{"participant": "s1"}]), blank_zeros(GO_NO_GO, "go")]).drop(
        columns="trial"
    )
    trials = prepare_trials(frame, "go_no_go", empty={"go": 0})
    assert_same_model_inputs(trials, prepare_trials(GO_NO_GO, "go_no_go"))


SIGNED = BANDIT.assign(reward=2 * BANDIT.reward - 1)


@pytest.mark.parametrize(
    "frame",
    [
        SIGNED.assign(choice=SIGNED.choice.mask(IS_SELECTED), reward=SIGNED.reward.mask(IS_SELECTED)),
        SIGNED.assign(reward=SIGNED.reward.mask(SIGNED.trial > 40)),
        SIGNED.assign(reward=SIGNED.reward.mask(IS_SELECTED), pair=IS_SELECTED),
        SIGNED.assign(forgone_reward=-SIGNED.reward.mask(IS_SELECTED)),
        BANDIT.assign(reward=BANDIT.reward.mask(IS_SELECTED)),
        BANDIT.assign(forced=np.where(IS_SELECTED, 1, np.nan)),
        BANDIT[:3].assign(reward=[1, None, 1]),
    ],
)
def test_ordinary_empty_cells_are_not_questioned(frame):
    assert prepare_trials(frame).reading["assumptions"] == []


def test_jspsych_space_bar_is_told_from_no_response():
    frame = GO_NO_GO.assign(go=GO_NO_GO.go.map({1: " "}))
    for data in (frame, frame.to_csv(index=False, na_rep="null")):
        assert_first_answer_gives_twin(data, GO_NO_GO, "go_no_go")


def test_marker_in_levels_stands_only_for_its_own_cells():
    twin = replace_cells(GO_NO_GO, 3, "go", None)
    for key in (1, "space"):
        text = twin.assign(go=twin.go.map({0: "None", 1: key})).to_csv(index=False)
        trials = prepare_trials(text, "go_no_go", levels={"go": ["None", key]})
        assert_same_model_inputs(trials, prepare_trials(twin, "go_no_go"))
