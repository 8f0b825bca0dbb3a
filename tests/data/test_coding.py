import json

import numpy as np
import pandas as pd
import pytest

from learnfit import catalogue
from learnfit.data.load_trials import build_simulated_data_options
from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from learnfit_schemas.layout import Layout
from tests.data.answers import collect_answers
from tests.data.helpers import (
    assert_same_model_inputs,
    assert_same_trials,
    build_bandit_frame,
    get_warning_codes,
    prepare_trials,
    replace_cells,
)

CLEAN = build_bandit_frame()
WITH_MISSED_TRIAL = replace_cells(replace_cells(CLEAN, 44, "choice", None), 44, "reward", None)
RATINGS = CLEAN.drop(columns="choice").assign(rating=np.random.default_rng(0).integers(0, 101, 120) / 100)


@pytest.mark.parametrize(
    "names",
    [
        {"participant": "subjID", "reward": "outcome"},
        {"participant": "Subject ID", "trial": "Trial_Number", "choice": "CHOICE", "reward": "Feedback"},
        {"participant": "ID", "choice": "response"},
    ],
)
def test_columns_are_matched_by_their_aliases(names):
    trials = prepare_trials(CLEAN.rename(columns=names))
    assert_same_trials(trials, prepare_trials(CLEAN))
    assert {name: trials.reading["columns"][name]["source"] for name in names} == names


def test_exact_name_takes_precedence_over_an_alias_and_two_aliases_are_ambiguous():
    assert_same_model_inputs(
        prepare_trials(CLEAN.assign(outcome=1 - CLEAN.reward, warmup=3)), prepare_trials(CLEAN)
    )
    with_two_aliases = CLEAN.rename(columns={"reward": "outcome"}).assign(feedback=1)
    with pytest.raises(InputError, match="Both 'outcome' and 'feedback'"):
        prepare_trials(with_two_aliases)
    assert_same_model_inputs(
        prepare_trials(with_two_aliases, columns={"reward": "outcome"}), prepare_trials(CLEAN)
    )


def test_word_for_a_missed_trial_is_suggested_only_as_a_missing_code():
    for frame, task in ((CLEAN, "bandit"), (CLEAN.assign(type=12, choice=CLEAN.choice - 1), "selection")):
        frame = replace_cells(frame, 44, "choice", "timeout")
        (options,) = collect_answers(prepare_trials, frame, task, match="timeout")
        assert prepare_trials(frame, task, **options).skipped.sum() == 1


def test_specified_column_takes_precedence_over_an_exact_name():
    trials = prepare_trials(CLEAN.assign(won=1 - CLEAN.reward), columns={"reward": "Won"})
    assert trials.values["reward"].tolist() == (1 - CLEAN.reward).tolist()
    assert trials.get_column("reward (unused)").tolist() == CLEAN.reward.tolist()


@pytest.mark.parametrize(
    ("options", "spec_path", "message"),
    [
        ({"columns": {"reward": "rewrd"}}, "columns", "Did you mean 'reward'"),
        ({"columns": {"forgone_rewrd": "rt"}}, "columns", "Did you mean 'forgone_reward'"),
        ({"missing": {"choise": [0]}}, "missing.choise", "Did you mean 'choice'"),
        ({"reset": ["block"]}, "reset", "Unknown column 'block'"),
        ({"levels": {"choice": [1, 1]}}, "levels.choice", "twice"),
        ({"levels": {"choice": 1}}, "levels.choice", "from 2 to 64"),
        ({"ranges": {"rt": [0, 2]}}, "ranges.rt", "takes no range"),
    ],
)
def test_invalid_options_are_rejected_with_their_spec_path(options, spec_path, message):
    with pytest.raises(InputError, match=message) as error:
        prepare_trials(CLEAN, **options)
    assert error.value.place == spec_path


def test_absent_required_columns_are_reported():
    with pytest.raises(InputError, match=r"no column for reward.*'rewards'"):
        prepare_trials(CLEAN.rename(columns={"reward": "rewards"}))
    with pytest.raises(InputError, match="no participant column"):
        prepare_trials(CLEAN.rename(columns={"participant": "taster"}).drop(columns="trial"))
    with pytest.raises(InputError, match=r"no participant column.*'taster'"):
        prepare_trials(CLEAN.rename(columns={"participant": "taster"}))
    with pytest.raises(InputError, match="no participant column"):
        prepare_trials(CLEAN.drop(columns=["participant", "trial"]).assign(id=range(120)))
    assert get_warning_codes(prepare_trials(CLEAN[:40].drop(columns="participant"))) == {"one_participant"}


@pytest.mark.parametrize(
    "coding",
    [
        (0, 1),
        (-1, 1),
        ("left", "right"),
        ("A", "B"),
        ("f", "j"),
        (False, True),
        ("01", "02"),
        ("deck2", "deck10"),
    ],
)
@pytest.mark.parametrize("as_file", [False, True])
def test_conventional_choice_codings_are_inferred(coding, as_file):
    frame = WITH_MISSED_TRIAL.assign(choice=WITH_MISSED_TRIAL.choice.map(dict(enumerate(coding, 1))))
    assert_same_trials(
        prepare_trials(frame.to_csv(index=False) if as_file else frame), prepare_trials(WITH_MISSED_TRIAL)
    )


def test_word_options_ignore_case_and_follow_the_specified_order():
    frame = replace_cells(
        WITH_MISSED_TRIAL.assign(choice=WITH_MISSED_TRIAL.choice.map({1: "Left", 2: "RIGHT "})),
        44,
        "choice",
        "None",
    )
    frame.loc[:20, "choice"] = frame.choice[:21].str.lower()
    assert_same_trials(prepare_trials(frame), prepare_trials(WITH_MISSED_TRIAL))
    flipped = prepare_trials(frame, levels={"choice": ["right", "left"]})
    np.testing.assert_array_equal(
        flipped.values["choice"], 3 - prepare_trials(WITH_MISSED_TRIAL).values["choice"]
    )


def test_numeric_code_among_word_options_is_rejected():
    frame = replace_cells(CLEAN.assign(choice=CLEAN.choice.map({1: "<", 2: ">"})), 44, "choice", -1)
    with pytest.raises(InputError, match=r"choice is '-1', .* seem to be '<', '>'"):
        prepare_trials(frame)


def test_coding_is_inferred_over_all_participants():
    frame = CLEAN.assign(choice=np.where(CLEAN.participant == "s1", 1, CLEAN.choice - 1))
    assert set(prepare_trials(frame).values["choice"][:40]) == {2}


@pytest.mark.parametrize("code", [-1, 0, 1.5, 3, 999, "timeout"])
def test_invalid_choice_is_rejected_unless_listed_as_missing(code):
    frame = replace_cells(WITH_MISSED_TRIAL, 44, "choice", code)
    with pytest.raises(InputError, match=rf"'s2', trial 5 \(row 45 .*choice is '?{code}.*data.missing"):
        prepare_trials(frame)
    assert_same_trials(prepare_trials(frame, missing={"choice": [code]}), prepare_trials(WITH_MISSED_TRIAL))
    assert_same_trials(
        prepare_trials(frame.to_csv(index=False), missing={"Choice": str(code)}),
        prepare_trials(WITH_MISSED_TRIAL),
    )


@pytest.mark.parametrize(
    "choices",
    [
        [0, 0],
        [-1, -1],
        [0, 1, 2],
        [-1, 0, 1],
        [2, 3],
        [0, 2],
        ["up", "up"],
        ["up", "timeout"],
        ["left", "right", "up"],
        [1, "x"],
    ],
)
def test_ambiguous_choice_codings_are_rejected(choices):
    frame = pd.DataFrame({"participant": 1, "choice": choices, "reward": 1})
    answers = collect_answers(prepare_trials, frame, match=r"data\.levels")
    if "timeout" in choices:
        answers = collect_answers(prepare_trials, frame, match="timeout", **answers[-1])
    assert not prepare_trials(frame, **answers[-1]).skipped[0]


@pytest.mark.parametrize(("only_choice", "option"), [(1, 1), (2, 2), ("right", 2), ("B", 2)])
def test_option_that_is_never_chosen_is_still_counted(only_choice, option):
    trials = prepare_trials(CLEAN.assign(choice=only_choice))
    assert (trials.level_counts["choice"], set(trials.values["choice"])) == (2, {option})
    assert ("option_never_taken" in get_warning_codes(trials)) == (only_choice == 1)


def test_option_count_comes_from_the_spec():
    assert prepare_trials(CLEAN, levels={"choice": 4}).level_counts["choice"] == 4
    three_options = CLEAN.assign(choice=[0, 1, 2] * 40)
    assert prepare_trials(three_options, levels={"choice": 3}).values["choice"][:3].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "scale",
    [
        (-1, 1),
        (0, 100),
        (0, 25),
        (0, 0.5),
        (-0.5, 0.5),
        (-10, 0),
        (False, True),
        ("loss", "win"),
        ("0%", "100%"),
    ],
)
def test_binary_reward_scales_are_inferred(scale):
    assert_same_trials(
        prepare_trials(WITH_MISSED_TRIAL.assign(reward=WITH_MISSED_TRIAL.reward.map(dict(enumerate(scale))))),
        prepare_trials(WITH_MISSED_TRIAL),
    )


@pytest.mark.parametrize(
    ("scale", "code"),
    [(1, code) for code in (999, -1, 2, 1.5, 100, "?", np.inf)] + [(100, code) for code in (999, -1, 1)],
)
@pytest.mark.parametrize("rows", [[44], slice(44, 70)])
def test_outlying_reward_is_rejected_unless_listed_as_missing(scale, code, rows):
    frame = replace_cells(CLEAN.assign(reward=CLEAN.reward * scale), rows, "reward", code)
    suggested_options, *_ = collect_answers(prepare_trials, frame, match=r"data\.missing")
    for options in (suggested_options, {"missing": {"reward": [str(code)]}}):
        assert_same_trials(
            prepare_trials(frame, **options), prepare_trials(replace_cells(CLEAN, rows, "reward", None))
        )


@pytest.mark.parametrize(
    "rewards", [[0, 999] * 60, [1] * 119 + [-1], [0] * 119 + [50], [1, 2] * 60, [0, 0.01, 0.05] * 40]
)
def test_ambiguous_reward_scales_are_rejected(rewards):
    frame = CLEAN.assign(reward=rewards)
    *_, options = collect_answers(prepare_trials, frame, match=r"data\.ranges")
    assert prepare_trials(frame, **options).values["reward"].max() == 1


def test_rare_zero_among_losses_and_gains_is_rejected():
    with pytest.raises(InputError, match="reward is 0, while nearly all others are -1 or 1"):
        prepare_trials(replace_cells(CLEAN.assign(reward=CLEAN.reward * 2 - 1), 3, "reward", 0))


def test_specified_range_rescales_and_bounds_the_values():
    frame = CLEAN.assign(reward=[-1, 0, 1] * 40)
    assert prepare_trials(frame, ranges={"reward": [-1, 1]}).values["reward"][:3].tolist() == [0, 0.5, 1]
    with pytest.raises(InputError, match="reward is 5, outside the scale -1 to 1"):
        prepare_trials(replace_cells(frame, 3, "reward", 5), ranges={"reward": [-1, 1]})


def test_reward_of_a_skipped_trial_does_not_affect_the_scale():
    frame = WITH_MISSED_TRIAL.assign(reward=(WITH_MISSED_TRIAL.reward * 2 - 1).fillna(0))
    trials = prepare_trials(frame)
    assert trials.values["reward"][~trials.skipped].tolist() == WITH_MISSED_TRIAL.reward.dropna().tolist()


def test_forgone_rewards_share_the_reward_scale():
    trials = prepare_trials(CLEAN.assign(reward=CLEAN.reward * 10, forgone_reward=[10, None, 0] * 40))
    np.testing.assert_array_equal(trials.values["forgone_reward"], [1, np.nan, 0] * 40)


def test_percentage_ratings_are_rescaled_independently_of_rewards():
    percent_ratings = RATINGS.assign(rating=(RATINGS.rating * 100).round())
    trials = prepare_trials(percent_ratings, "rating")
    assert_same_trials(trials, prepare_trials(RATINGS, "rating"))
    assert trials.reading["columns"]["rating"]["range"] == [0, 100]
    for invalid_rating in (-1, 999):
        with pytest.raises(InputError, match=f"rating is {invalid_rating}, outside the scale 0 to 100"):
            prepare_trials(replace_cells(percent_ratings, 3, "rating", invalid_rating), "rating")
    with pytest.raises(InputError, match=r"'s1'.*never above 1"):
        prepare_trials(pd.concat([RATINGS[:40], percent_ratings[40:]]), "rating")


@pytest.mark.parametrize(
    "ratings",
    [
        [1, 2, 3, 4, 5, 6] * 20,
        np.linspace(0.01, 4.99, 120),
        np.linspace(-0.99, 0.99, 120).round(2),
        [0.2, 0.5, 0.7] * 39 + [0.1, 0.3, 99],
        [0.2, 0.5] * 59 + [0.1, 1.2],
    ],
)
def test_ratings_on_an_unknown_scale_are_rejected(ratings):
    frame = RATINGS.assign(rating=ratings)
    *_, options = collect_answers(prepare_trials, frame, "rating", match=r"data\.ranges")
    assert prepare_trials(frame, "rating", **options).values["rating"].max() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("noise_sd", [0.02, 0.3, 1])
def test_simulated_noise_outside_the_range_is_kept(noise_sd):
    frame = RATINGS.assign(rating=RATINGS.rating + np.random.default_rng(0).normal(0, noise_sd, 120))
    assert prepare_trials(frame, "rating").values["rating"].tolist() == frame.rating.tolist()


def test_simulated_rewards_are_not_rescaled():
    frame = CLEAN.assign(reward=CLEAN.reward / 2)
    task = catalogue.load_task("bandit")
    trials = prepare(read_frame(frame), task, build_simulated_data_options(task, frame))
    assert trials.values["reward"].max() == 0.5


def test_number_without_a_range_is_unchanged_and_may_be_empty_on_a_skipped_trial():
    task = Layout(columns={"choice": catalogue.load_task("bandit").columns["choice"], "gain": {}})
    frame = WITH_MISSED_TRIAL.assign(gain=WITH_MISSED_TRIAL.reward * 350 - 50)
    np.testing.assert_array_equal(
        prepare(read_frame(frame), task, DataOptions()).values["gain"], frame.gain.astype(float)
    )
    with pytest.raises(InputError, match=r"trial 4 .*gain is empty"):
        prepare(read_frame(replace_cells(frame, 3, "gain", None)), task, DataOptions())


def test_optional_columns_may_be_absent_and_empty_cells_take_the_default():
    assert set(prepare_trials(CLEAN).values) == {"choice", "reward"}
    trials = prepare_trials(CLEAN.assign(forced=["yes", None, "no"] * 40, pair=["CD", "AB", "CD"] * 40))
    assert trials.values["forced"][:3].tolist() == [1, 0, 0]
    assert trials.values["pair"][:3].tolist() == [2, 1, 2]
    assert (trials.level_counts["pair"], trials.frame.pair[0]) == (2, "CD")
    with pytest.raises(InputError, match="forced is 2"):
        prepare_trials(CLEAN.assign(forced=2))
    assert prepare_trials(CLEAN.assign(pair=[2, None, 1] * 40)).values["pair"][:3].tolist() == [2, 1, 1]


def test_labels_are_renumbered_after_each_reset_unless_levels_are_specified():
    frame = pd.DataFrame(
        {"participant": 1, "block": [1, 1, 2, 2, 2], "stimulus": list("badce"), "choice": 3, "reward": 1}
    )
    trials = prepare_trials(frame, "stimulus_response")
    assert (trials.values["stimulus"].tolist(), trials.level_counts["stimulus"]) == ([2, 1, 2, 1, 3], 3)
    trials = prepare_trials(frame, "stimulus_response", levels={"stimulus": list("abcdef")})
    assert (trials.values["stimulus"].tolist(), trials.level_counts["stimulus"]) == ([2, 1, 4, 3, 5], 6)
    assert trials.stated_labels == {"stimulus"}


def test_extra_columns_are_kept_and_looked_up_case_insensitively():
    frame = CLEAN.assign(Drug=["none", "low", "high"] * 40, Alter=[20, -9, 31] * 40)
    trials = prepare_trials(frame.to_csv(index=False), columns={"age": "Alter"}, missing={"age": [-9]})
    assert trials.get_column("drug")[:3].tolist() == ["none", "low", "high"]
    np.testing.assert_array_equal(trials.get_column("ALTER")[:3], [20, np.nan, 31])
    assert trials.get_column("alter").name == "age"
    with pytest.raises(InputError, match="Did you mean 'Drug'"):
        trials.get_column("drugs")


def test_participant_without_usable_trials_is_retained():
    trials = prepare_trials(replace_cells(CLEAN, slice(40, 79), "choice", None))
    assert (trials.participants, trials.skipped.sum()) == (["s1", "s2", "s3"], 40)
    for column, message in (("choice", "No trial can be used"), ("reward", "empty throughout")):
        with pytest.raises(InputError, match=message):
            prepare_trials(CLEAN.assign(**{column: None}))


def test_every_excluded_row_is_listed_with_its_reason():
    trials = prepare_trials(WITH_MISSED_TRIAL.to_csv(index=False), where="trial < 40")
    reading = json.loads(json.dumps(trials.reading, allow_nan=False))
    assert reading["rows"] == {"read": 120, "used": 116, "left_out": {"where": 3, "missing choice": 1}}
    assert trials.tables["rows_left_out"].to_numpy().tolist() == [
        ["s1", 40, "study.csv", 41, "where"],
        ["s2", 5, "study.csv", 46, "missing choice"],
        ["s2", 40, "study.csv", 81, "where"],
        ["s3", 40, "study.csv", 121, "where"],
    ]
