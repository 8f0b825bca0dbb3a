"""The probability of the common transition, from the data to the likelihood and the simulator."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import log_softmax

import learnfit
from learnfit import catalogue
from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers
from tests.data.helpers import build_two_step_frame, get_warning_codes, prepare_trials

PARAMETERS = {"alpha": 0.5, "beta": 6.0, "w": 0.8, "stick": 0.2}


def compute_plain_nll(frame, common):
    """Return the negative log-likelihood of `two_step_4` at `PARAMETERS`."""
    alpha, beta, w, stick = PARAMETERS.values()
    nll = 0
    for _, rows in frame.groupby("participant"):
        first, second, last = np.zeros(2), np.zeros((2, 2)), np.zeros(2)
        for (a, s, b), reward in zip(
            rows[["choice1", "state2", "choice2"]].to_numpy() - 1, rows.reward, strict=True
        ):
            planned = np.array([[common, 1 - common], [1 - common, common]]) @ second.max(axis=1)
            nll -= log_softmax(beta * (w * planned + (1 - w) * first) + stick * last)[a]
            nll -= log_softmax(beta * second[s])[b]
            first[a] += alpha * (reward - first[a])
            second[s, b] += alpha * (reward - second[s, b])
            last = np.eye(2)[a]
    return nll


def score_trials(frame, model="two_step_4", **options):
    at = pd.DataFrame({"participant": frame.participant.unique(), **PARAMETERS})
    return learnfit.fit(frame, [model], at=at, check=False, **options)["fits"].nll.sum()


def test_likelihood_uses_the_estimated_or_stated_probability():
    frame = build_two_step_frame(3, common_probability=0.9)
    assert score_trials(frame) == pytest.approx(compute_plain_nll(frame, 0.9))
    assert score_trials(frame, common_transitions=0.75) == pytest.approx(compute_plain_nll(frame, 0.75))


def test_copied_definition_follows_the_data_and_a_literal_does_not():
    frame, text = build_two_step_frame(3, common_probability=0.9), catalogue.read_source("two_step_4")
    literal_text = text.replace("common_transitions", "0.7").replace("rare_transitions", "0.3")
    for source, common in [(text, 0.9), (literal_text, 0.7)]:
        nll = score_trials(frame, {"definition": yaml.safe_load(source)})
        assert nll == pytest.approx(compute_plain_nll(frame, common))


@pytest.mark.parametrize("common", [0.6, 0.75, 0.8, 0.85, 0.9, 1])
def test_estimate_is_rounded_to_a_conventional_value(common):
    trials = prepare_trials(build_two_step_frame(30, 200, common_probability=common), "two_step")
    assert trials.common_transitions == common
    assert sum(f"taken to be {common:g}" in sentence for sentence in trials.reading["assumptions"]) == 1


@pytest.mark.parametrize(("participant_count", "trial_count"), [(1, 20), (3, 100), (200, 30), (40, 200)])
def test_usual_probability_is_kept_without_a_note(participant_count, trial_count):
    for seed in range(10):
        frame = build_two_step_frame(participant_count, trial_count, seed)
        trials = prepare_trials(frame, "two_step", transitions="same")
        assert (trials.common_transitions, trials.reading["assumptions"], trials.warnings) == (None, [], [])


def test_contradicted_statement_is_used_with_a_warning():
    trials = prepare_trials(build_two_step_frame(), "two_step", common_transitions=0.9)
    assert (trials.common_transitions, get_warning_codes(trials)) == (0.9, {"transitions_contradicted"})


def test_task_with_certain_transitions_refuses_another_probability():
    frame = build_two_step_frame(common_probability=1).assign(
        stake=1, state1=2, left_option=2, points=[0, 4, 9] * 300
    )
    with pytest.raises(InputError, match="transitions are certain"):
        prepare_trials(frame, "two_step_deterministic", common_transitions=0.8)


@pytest.mark.parametrize("has_group_column", [False, True])
def test_groups_with_different_probabilities_are_refused_with_working_answers(has_group_column):
    high = build_two_step_frame(5, seed=3, common_probability=0.9)
    frame = pd.concat([build_two_step_frame(5), high.assign(participant="t" + high.participant)])
    if has_group_column:
        frame["site"] = frame.participant.str[0]
    answers = collect_answers(prepare_trials, frame, "two_step", match="differs between", where="trial > 2")
    low, high, pooled = (prepare_trials(frame, "two_step", **options) for options in answers)
    assert (low.participants, low.common_transitions) == ([f"s{number}" for number in range(1, 6)], 0.7)
    assert (high.participants, high.common_transitions) == ([f"ts{number}" for number in range(1, 6)], 0.9)
    assert (len(pooled.frame), pooled.common_transitions) == (1480, 0.8)
    assert ("site" in answers[0]["where"]) == has_group_column


def test_high_probability_decides_the_mappings_of_short_sessions():
    frame = build_two_step_frame(100, 14, common_probability=0.9)
    is_swapped = frame.participant.str.endswith(tuple("13579"))
    trials = prepare_trials(
        frame.assign(state2=np.where(is_swapped, 3 - frame.state2, frame.state2)), "two_step"
    )
    assert trials.values["state2"][~trials.skipped].tolist() == frame.state2[~trials.skipped].tolist()
    assert trials.skipped.mean() < 0.05


def test_agents_know_the_probability_and_a_fit_of_their_trials_agrees():
    # So few trials could not tell 0.75 from 0.7.
    task = {"name": "two_step", "common": 0.75, "trials": 40}
    simulation = learnfit.simulate("two_step_4", task=task, participants=2, parameters=PARAMETERS)
    fit = learnfit.fit(simulation, "two_step_4", at=simulation, check=False)
    assert fit["fits"].nll.sum() == pytest.approx(compute_plain_nll(simulation["trials"], 0.75))

    text = (
        catalogue.read_source("two_step_4")
        .replace("common_transitions", "0.9")
        .replace("rare_transitions", "0.1")
    )
    actual, expected = (
        learnfit.simulate(model, task={"name": "two_step", "common": 0.9}, participants=3)["trials"]
        for model in ("two_step_4", {"definition": yaml.safe_load(text)})
    )
    pd.testing.assert_frame_equal(actual, expected)


def test_design_table_supplies_the_probability():
    payoffs = {f"payoff_probability_{state}_{option}": 0.5 for state in (1, 2) for option in (1, 2)}
    for columns in ({"rare_probability": [0.1] * 200}, {"rare": ([0] * 9 + [1]) * 20}):
        trials = learnfit.simulate("two_step_4", design=pd.DataFrame(columns | payoffs), participants=2)[
            "trials"
        ]
        assert set(trials.common_transitions) == {0.9}
