import numpy as np
import pandas as pd
import pytest
from scipy import stats

import learnfit
from tests.behaviour.helpers import build_trials, get_cells

nan = np.nan


def test_stay_is_counted_within_pairs_across_missed_trials_and_excludes_forced_trials():
    frame = build_trials(
        pair=["a", "b", "a", "a", "b", "a", "a", "a"],
        choice=[1, 2, 1, nan, 1, 2, 1, 1],
        reward=[1, 0, 0, nan, 1, 1, 1, 0],
        forced=[0, 0, 0, 0, 0, 0, 1, 0],
    )
    result = learnfit.summarise(frame, task="bandit")
    assert get_cells(result, "stay") == {
        "all": (0.5, 4),
        "after rewarded": (1, 2),
        "after unrewarded": (0, 2),
    }
    assert get_cells(result, "choice_share") == {"option 1": (4 / 6, 6), "option 2": (2 / 6, 6)}
    assert get_cells(result, "reward") == {"all": (0.5, 6)}
    assert get_cells(result, "reward_curve", key="x") == {1: (0.5, 2), 2: (0.5, 2), 4: (1, 1), 6: (0, 1)}
    # The choices for pair a are 1, 1, 2, 1 (forced), 1.
    assert get_cells(result, "choice_autocorrelation", key="x") == {
        1: (0, 4),
        2: (-1, 2),
        3: (1, 1),
        4: (1, 1),
    }


def test_stay_is_not_counted_across_blocks_or_participants():
    frame = build_trials(block=[1, 1, 2, 2], stimulus=1, choice=[1, 1, 2, 2], reward=1)
    result = learnfit.summarise(pd.concat([frame, frame.assign(participant="q")]), task="stimulus_response")
    stay = result["behaviour"].query("statistic == 'stay' and level == 'all'")
    assert stay[["participant", "value", "n"]].to_numpy().tolist() == [["p", 1, 2], ["q", 1, 2]]


@pytest.mark.parametrize("keys", [[1, 2, 3], [0, 1, 2], ["j", "k", "l"], ["l", "j", "k"]])
def test_accuracy_by_condition_is_independent_of_the_key_coding(keys):
    keys = np.array(keys)
    frame = build_trials(
        stimulus=[1, 2, 1, 2, 2, 1],
        condition=["easy", "hard", "easy", "hard", "hard", "easy"],
        correct_action=keys[[0, 1, 0, 1, 1, 0]],
        choice=keys[[2, 0, 0, 2, 1, 0]],
        reward=[0, 0, 1, 0, 1, 1],
    )
    result = learnfit.summarise(frame, task="goal", levels={"choice": keys.tolist()})
    assert get_cells(result, "accuracy") == {"all": (0.5, 6)}
    assert get_cells(result, "accuracy", "easy") == {"all": (2 / 3, 3)}
    assert get_cells(result, "accuracy_curve", "hard", key="x") == {1: (0, 1), 2: (0, 1), 3: (1, 1)}


def test_two_step_stay_probabilities_match_plain_pandas(shared):
    frame = pd.read_csv(shared / "data/decker2016.csv").dropna(subset=["choice1", "state2", "choice2"])
    previous = frame.groupby("participant").shift()
    first_stage = frame.assign(
        stay=frame["choice1"] == previous["choice1"],
        rewarded=previous["reward"],
        rare=previous["choice1"] != previous["state2"],
    )
    expected = (
        first_stage.groupby(["participant", "rewarded", "rare"])["stay"].mean().groupby(["rewarded", "rare"])
    )
    previous = frame.groupby(["participant", "state2"]).shift()
    second_stage = frame.assign(stay=frame["choice2"] == previous["choice2"], rewarded=previous["reward"])
    second_stage = second_stage.groupby(["participant", "rewarded"])["stay"].mean().groupby("rewarded").mean()

    summary = learnfit.summarise(shared / "data/decker2016.csv", task="two_step")["behaviour_summary"]
    actual = summary.query("statistic == 'stay_by_transition'")
    assert actual["level"].iloc[[0, -1]].tolist() == ["after unrewarded, common", "after rewarded, rare"]
    assert actual["mean"].to_numpy() == pytest.approx(expected.mean().to_numpy())
    assert actual["se"].to_numpy() == pytest.approx(expected.sem().to_numpy())
    actual = summary.query("statistic == 'stay' and column == 'choice2' and level != 'all'")
    assert actual["mean"].to_numpy() == pytest.approx(second_stage.to_numpy())


def test_rating_changes_are_binned_by_the_previous_rating_and_skip_unrated_trials():
    frame = build_trials(reward=[1, 1, 0, 1, 0, 0], rating=[0.6, 1.0, 0.7, nan, 0.1, 0.0])
    table = learnfit.summarise(frame, task="rating")["behaviour"].query("statistic == 'rating_change'")
    assert table[["level", "x"]].to_numpy().tolist() == [
        ["unrewarded", 0.1],
        ["unrewarded", 0.9],
        ["rewarded", 0.7],
    ]
    assert table["value"].to_numpy() == pytest.approx([-0.1, -0.3, 0.4])


def test_condition_tests_of_the_goal_task_match_scipy():
    task = {"name": "goal", "preset": "experiment_2"}
    frame = learnfit.simulate("rl_habit", task=task, participants=25)["trials"]
    frame = frame.assign(
        is_correct=frame["choice"] == frame["correct_action"], log_time=np.log(frame["collection_time"])
    )
    groups = frame.groupby(["participant", "condition"])
    accuracy, times = groups["is_correct"].mean().unstack(), groups["log_time"].median().unstack()
    accuracy_difference, time_difference = (
        wide["Compressible"] - wide["Points"] for wide in (accuracy, times)
    )

    tests = learnfit.summarise(frame, task="goal")["condition_tests"].set_index(["condition", "versus"])
    row = tests.loc["Compressible", "Points"]
    paired = stats.ttest_rel(accuracy["Compressible"], accuracy["Points"])
    assert [row["participants"], row["difference"], row["t"], row["p"]] == pytest.approx(
        [25, accuracy_difference.mean(), *paired]
    )
    assert row["wilcoxon_p"] == pytest.approx(stats.wilcoxon(np.rint(accuracy_difference * 144)).pvalue)
    assert [row["spearman_rho"], row["spearman_p"]] == pytest.approx(
        stats.spearmanr(np.rint(accuracy_difference * 144), time_difference)
    )
    assert tests.loc[("Points", "all others"), "difference"] == pytest.approx(
        frame.query("condition == 'Points'")["is_correct"].mean()
        - frame.query("condition != 'Points'")["is_correct"].mean()
    )


def test_custom_task_without_roles_gets_the_default_statistics():
    columns = {"cue": {"kind": "label"}, "go": {"kind": "flag"}, "outcome": {"range": [-1, 1]}}
    definition = {
        "columns": columns,
        "parameters": {"p": {"bounds": [0, 1]}},
        "trial": "observe(go, bernoulli(p))",
    }
    frame = build_trials(cue=[1, 1, 1, 2], go=[0, 0, 1, 1], outcome=[1, -1, 0, 1], drug=["a", "a", "b", "b"])
    result = learnfit.summarise(frame, model={"definition": definition}, by="drug")
    assert get_cells(result, "stay") == {
        "all": (0.5, 2),
        "after rewarded": (1, 1),
        "after unrewarded": (0, 1),
    }
    assert get_cells(result, "choice_share", "b") == {"option 0": (0, 2), "option 1": (1, 2)}


def test_unknown_by_column_raises_with_a_suggestion():
    with pytest.raises(learnfit.InputError, match=r"by: .*Did you mean 'drug'"):
        learnfit.summarise(build_trials(choice=[1, 2], reward=[0, 1], drug="a"), task="bandit", by="drugs")
