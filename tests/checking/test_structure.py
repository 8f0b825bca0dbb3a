"""Questions about unmatched columns that are pairs, resets, forced trials or forgone outcomes."""

import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit import catalogue
from learnfit.checking.structure.check import check_structure
from learnfit.data.ordering.reset_counters import find_counter_resets
from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame, read_path
from learnfit.modelling.resolve import resolve_model
from learnfit_schemas.data import DataOptions
from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers


def load(frame, model="bandit", **options):
    model, options = resolve_model(model), DataOptions(**options)
    raw = read_frame(frame) if isinstance(frame, pd.DataFrame) else read_path(str(frame))
    return check_structure(
        prepare(raw, model.task, options), model.task, model.task, model.responses, options
    )


def simulate(model="bandit", participants=12, seed=1, **task):
    parameters = {"alpha": 0.3, "beta": 6} if model == "bandit" else {}
    task = {"name": resolve_model(model).task.name, **task}
    result = learnfit.simulate(model, task=task, participants=participants, parameters=parameters, seed=seed)
    return result["trials"].drop(columns="condition", errors="ignore")


def assert_same_inputs(actual, expected):
    np.testing.assert_array_equal(actual.reset, expected.reset)
    assert actual.values.keys() == expected.values.keys()
    for name, values in expected.values.items():
        np.testing.assert_array_equal(actual.values[name], values)


def assert_answers_settle(frame, column, expected, model="bandit"):
    accepted, declined = collect_answers(load, frame, model, match=repr(column))
    assert_same_inputs(load(frame, model, **accepted), expected)
    load(frame, model, **declined)


def add_irrelevant_columns(frame, response="choice", outcome="reward"):
    rng = np.random.default_rng(0)
    by_participant = frame.groupby("participant")
    index = by_participant.cumcount()
    return frame.assign(
        side=rng.choice(["left", "right"], len(frame)),
        jitter=rng.uniform(0, 1, len(frame)),
        colour=rng.integers(0, 2, len(frame)),
        part=index // 40,
        part_trial=index % 40,
        after_rest=index % 40 == 0,
        stay=frame[response] == by_participant[response].shift(),
        error=frame[response] != frame.get("correct_action", 1),
        key=frame[response].astype(str) + "key",
        last_outcome=by_participant[outcome].shift(),
        score=by_participant[outcome].cumsum(),
    )


PAIRS = [[0.8, 0.2], [0.25, 0.75], [0.7, 0.3]]


def test_the_best_candidate_for_the_pair_is_named():
    tidy = simulate(reward_probabilities=PAIRS)
    frame = tidy.assign(coarse=tidy["pair"] == 2, picture="img" + tidy["pair"].astype(str))
    assert_answers_settle(frame.drop(columns="pair"), "picture", load(tidy))


def test_blocked_pairs_that_return_are_pairs_and_not_resets():
    tidy = simulate(reward_probabilities=PAIRS, trials=180)
    run_indices = tidy.groupby(["participant", "pair"]).cumcount() // 10
    tidy = tidy.assign(order=run_indices).sort_values(["participant", "order", "pair"], kind="stable")
    tidy = tidy.assign(trial=tidy.groupby("participant").cumcount() + 1).drop(columns="order")
    assert_answers_settle(tidy.rename(columns={"pair": "room"}), "room", load(tidy))


def test_a_pair_that_needs_two_columns_names_both():
    tidy = simulate(reward_probabilities=[[0.9, 0.1], [0.1, 0.9], [0.2, 0.8], [0.2, 0.8]], participants=20)
    frame = tidy.assign(left=(tidy["pair"] - 1) // 2, right=tidy["pair"] % 2)
    frame = frame.drop(columns=["pair", "correct_action"])
    (declined,) = collect_answers(load, frame, match="combination of '(left|right)' and '(left|right)'")
    load(frame, **declined)


@pytest.mark.parametrize("convert", [int, "image{}".format])
def test_stimuli_that_swap_sides_are_not_suggested_as_the_pair(convert):
    tidy = simulate(reward_probabilities=PAIRS)
    swaps = np.random.default_rng(0).integers(0, 2, len(tidy))
    frame = tidy.assign(left=2 * tidy["pair"] + swaps, right=2 * tidy["pair"] + 1 - swaps)
    frame[["left", "right"]] = frame[["left", "right"]].map(convert)
    frame["choice"] = np.where(swaps, 3 - tidy["choice"], tidy["choice"])
    frame = frame.drop(columns=["pair", "correct_action"])
    (declined,) = collect_answers(load, frame, match="code the choice by stimulus")
    load(frame, **declined)


@pytest.mark.parametrize("coding", [{0: 0, 1: 1}, {0: 1, 1: 0}, {0: "own", 1: "computer"}, {0: None, 1: "x"}])
def test_forced_trials_are_found_in_any_coding(coding):
    tidy = simulate(forced=0.3)
    assert_answers_settle(
        tidy.assign(kind=tidy["forced"].map(coding)).drop(columns="forced"), "kind", load(tidy)
    )


@pytest.mark.parametrize("coding", [{0: 0, 1: 1}, {0: -5, 1: 5}, {0: "loss", 1: "win"}])
def test_forgone_outcomes_are_found_on_any_scale(coding):
    tidy = simulate(forgone=True)
    frame = tidy.assign(reward=tidy["reward"].map(coding), other=tidy["forgone_reward"].map(coding))
    assert_answers_settle(frame.drop(columns="forgone_reward"), "other", load(tidy))


def test_an_outcome_for_each_side_is_not_suggested_as_the_forgone_one():
    tidy = simulate(forgone=True)
    is_left = tidy["choice"] == 1
    frame = tidy.assign(
        left=tidy["reward"].where(is_left, tidy["forgone_reward"]),
        right=tidy["forgone_reward"].where(is_left, tidy["reward"]),
    ).drop(columns="forgone_reward")
    (declined,) = collect_answers(load, frame, match="'left' holds .* option 1|'right' holds .* option 2")
    load(frame, **declined)
    load(frame.assign(left=tidy["reward"].where(is_left), right=tidy["reward"].where(~is_left)))


@pytest.mark.parametrize("levels", [("both", "left", "right"), (0, 1, 2), (None, 1, 2)])
def test_a_column_that_names_the_imposed_side_marks_forced_trials(levels):
    tidy = simulate(forced=0.3)
    frame = tidy.assign(offer=(tidy["forced"] * tidy["choice"]).map(dict(enumerate(levels))))
    assert_answers_settle(frame.drop(columns="forced"), "offer", load(tidy))


def test_one_forced_value_among_several_free_ones_needs_a_new_column():
    tidy = simulate(forced=0.3)
    kinds = np.where(tidy["forced"], "computer", np.where(tidy["trial"] % 2, "red", "blue"))
    frame = tidy.assign(kind=kinds).drop(columns="forced")
    (declined,) = collect_answers(load, frame, match="where it is 'computer'.*add a column named forced")
    load(frame, **declined)


@pytest.mark.parametrize(("absent", "present"), [(None, "image.png"), (0, 1)])
def test_a_column_for_each_side_marks_forced_trials(absent, present):
    tidy = simulate(forced=0.3)
    imposed = tidy["forced"] * tidy["choice"]
    frame = tidy.drop(columns="forced").assign(
        left=np.where(imposed == 2, absent, present), right=np.where(imposed == 1, absent, present)
    )
    (declined,) = collect_answers(load, frame, match="where 'left' is .* or 'right' is .*add a column")
    load(frame, **declined)


def test_copies_of_the_choice_are_not_forced_trials():
    frame = simulate()
    choices = frame["choice"].mask(frame["trial"] % 17 == 0)
    sides = {"left": choices.where(choices == 1), "right": choices.where(choices == 2)}
    load(frame.assign(choice=choices, reward=frame["reward"].where(choices.notna()), key=choices, **sides))


def test_a_timestamp_for_each_participant_is_not_tested_as_forced():
    frame = simulate(participants=3).drop(columns="correct_action")
    frame["saved"] = "day" + (2 * frame["participant"].astype(int) + (frame["trial"] > 100)).astype(str)
    assert "forced" not in str(load(frame, reset=[]).reading["assumptions"])


@pytest.mark.parametrize("first_label", [0, 1])
def test_a_label_on_the_first_trial_only_marks_blocks(first_label):
    tidy = simulate(blocks=5)
    frame = tidy.assign(game=(tidy["block"] - 1 + first_label).where(tidy["trial"] % 40 == 1))
    assert_answers_settle(frame.drop(columns="block"), "game", load(tidy, reset=["block"]))


def test_a_short_first_phase_can_be_left_out():
    tidy = simulate().drop(columns=["trial", "correct_action"])
    practice = simulate(seed=4).query("trial <= 15")[tidy.columns].assign(choice=lambda f: 3 - f["choice"])
    frame = pd.concat([practice.assign(phase="warm-up"), tidy.assign(phase="main")])
    frame = frame.sort_values("participant", kind="stable")
    excluded, *others = collect_answers(load, frame, match="is practice", where="participant != 2")
    assert_same_inputs(load(frame, **excluded), load(tidy, where="participant != 2"))
    for options in others:
        load(frame, **options)


def test_a_block_label_may_be_the_unmatched_participant():
    tidy = simulate()
    frame = tidy.rename(columns={"participant": "who"}).assign(trial=np.arange(len(tidy)))
    accepted, *_ = collect_answers(load, frame, match="'who'.*identifies participants")
    assert_same_inputs(load(frame, **accepted), load(tidy))


def test_a_block_label_may_separate_participants_who_share_an_identifier():
    frame = simulate(participants=24).drop(columns="trial")
    indices = frame["participant"].astype(int) - 1
    with pytest.raises(InputError, match=r"'group'.*share an identifier"):
        load(frame.assign(participant=indices % 12, group=indices // 12))


@pytest.mark.parametrize(
    "options", [{"reset": ["Game No"]}, {"join_rows": {"by": ["trial", "Game No"]}, "reset": []}]
)
def test_columns_that_an_option_uses_are_not_tested(options):
    frame = simulate(blocks=5).drop(columns="correct_action")
    frame["Game No"] = frame.pop("block") % 2
    assert "Unused" not in str(load(frame, **options).reading["assumptions"])


def test_several_renamed_columns_are_asked_about_in_turn():
    tidy = simulate(reward_probabilities=PAIRS, forced=0.25, forgone=True, participants=20)
    frame, options = tidy.rename(columns={"pair": "a", "forced": "b", "forgone_reward": "c"}), {}
    for _ in range(3):
        options, _ = collect_answers(load, frame, match="No column was matched", **options)
    assert_same_inputs(load(frame, **options), load(tidy))


def test_a_block_label_is_preferred_to_its_counter():
    tidy = simulate(blocks=5)
    frame = tidy.assign(step=(tidy["trial"] - 1) % 40, game="g" + tidy["block"].astype(str))
    assert_answers_settle(frame.drop(columns="block"), "game", load(tidy, reset=["block"]))


@pytest.mark.parametrize(("index", "flag", "other"), [(0, 1, 0), (0, "new", None), (39, "yes", "no")])
def test_a_flag_on_the_first_or_last_trial_marks_blocks(index, flag, other):
    tidy = simulate(blocks=5)
    frame = tidy.assign(marker=np.where((tidy["trial"] - 1) % 40 == index, flag, other)).drop(columns="block")
    assert_answers_settle(frame, "marker", load(tidy, reset=["block"]))
    load(frame, reset=[])


def test_a_counter_marks_blocks():
    tidy = simulate(blocks=5)
    frame = tidy.assign(marker=(tidy["trial"] - 1) % 40).drop(columns="block")
    assert_answers_settle(frame, "marker", load(tidy, reset=["block"]))


def test_counter_resets_survive_gaps_and_ignore_labels():
    frame = simulate(blocks=5).assign(step=lambda frame: (frame["trial"] - 1) % 40)
    trials = load(frame, reset=["block"], where="step != 0 and step != 7")
    is_restart, _ = find_counter_resets(trials.source_table, "step")
    is_restart[trials.offsets[:-1]] = True
    np.testing.assert_array_equal(is_restart, trials.reset)
    assert find_counter_resets(trials.source_table, "block") is None


def test_the_block_of_a_stimulus_response_task_is_suggested_as_a_column():
    tidy = simulate("stimulus_response", participants=5)
    frame = tidy.rename(columns={"block": "round"})
    assert_answers_settle(frame, "round", load(tidy, "stimulus_response"), "stimulus_response")


@pytest.mark.parametrize("model", ["go_no_go", "two_step", "iowa_pvl_delta", "rating", "restless_delta"])
def test_resets_are_told_from_rests_in_each_task(model):
    games = [simulate(model, seed=seed, trials=60).assign(game=seed) for seed in range(4)]
    frame = pd.concat(games, ignore_index=True).assign(
        trial=lambda frame: frame["trial"] + 60 * frame["game"]
    )
    assert_answers_settle(frame, "game", load(frame, model, reset=["game"]), model)
    resolved = resolve_model(model)
    rests = add_irrelevant_columns(simulate(model), resolved.responses[0], resolved.task.roles.outcome)
    load(rests, model)


@pytest.mark.parametrize("model", ["bandit", "bandit_trace", "reversal", "reversal_fictitious"])
def test_irrelevant_and_derived_columns_add_only_one_sentence(model):
    tidy = simulate(model)
    trials = load(add_irrelevant_columns(tidy), model)
    assert_same_inputs(trials, load(tidy, model))
    (sentence,) = trials.reading["assumptions"]
    assert sentence.startswith("Unused columns: ")
    assert all(sentence.count(repr(name)) <= 1 for name in trials.source_table.source_columns)


def test_forgone_outcomes_that_were_never_shown_are_ignored():
    frame = simulate(participants=30)
    probabilities = np.where(frame["choice"] == 1, 0.7, 0.3)
    load(frame.assign(hidden=np.random.default_rng(0).random(len(frame)) < probabilities))


def test_a_file_without_candidates_gets_no_sentence():
    assert load(simulate().drop(columns="correct_action")).reading["assumptions"] == []


def test_every_job_that_reads_a_file_asks():
    frame = simulate(reward_probabilities=PAIRS).rename(columns={"pair": "context"})
    for run_job in (learnfit.fit, learnfit.summarise):
        with pytest.raises(InputError, match="'context' may be it") as raised:
            run_job(frame, "bandit")
        assert raised.value.place == "data.columns"
    with pytest.raises(InputError, match="'context' may be it"):
        learnfit.discover(frame, model="bandit")


FILES_BY_TASK = {
    "bandit reversal": "chambon2020_exp2 chambon2020_exp4 hbayesdm_bandit2arm hbayesdm_prl hddm_rlddm "
    "lefebvre2017_exp1 lefebvre2017_exp2 palminteri2017_exp1 palminteri2017_exp2",
    "go_no_go": "hbayesdm_gng",
    "iowa": "hbayesdm_igt",
    "multiarm": "hbayesdm_bandit4arm",
    "rating": "lafollette2025_study1 lafollette2025_study2",
    "stimulus_response": "collins2018_rlwm",
    "two_step": "decker2016 hbayesdm_ts nussenbaum2020 potter2017 kool2017_exp2",
    "two_step_deterministic": "kool2017_exp1",
    "two_step_stakes": "kool2017_exp2",
}


@pytest.mark.parametrize(
    ("tasks", "name"), [(tasks, name) for tasks, names in FILES_BY_TASK.items() for name in names.split()]
)
def test_published_files_load_under_every_model_of_their_task(shared, tasks, name):
    frame = pd.read_csv(shared / "data" / f"{name}.csv")
    models = [
        model for model in catalogue.list_names("model") if catalogue.load_model(model).task in tasks.split()
    ]
    assert models
    for model in models:
        load(frame, model)


def test_declining_a_pair_leads_to_no_question_about_forced_trials(shared):
    frame = pd.read_csv(shared / "data" / "lefebvre2017_exp1.csv").rename(columns={"pair": "context"})
    result = learnfit.summarise(frame, "bandit", columns={"pair": None})
    assert "pair" in result.summary["data"]["absent_columns"]
