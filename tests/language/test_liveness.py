from textwrap import dedent

import pytest

from learnfit.language.liveness import find_live_statements
from learnfit.language.source_text import format_statements
from learnfit_schemas.definitions import Definition

ABSENT_COLUMNS = {"forgone_reward": None, "forced": 0}
# Lines that end in "# dead" cannot affect an observation on data without `ABSENT_COLUMNS`.
TRIALS = {
    "unread local and what only it reads": """
        observe(choice, softmax(Q))
        error = reward - Q[choice]  # dead
        surprise = abs(error)  # dead
        Q[choice] = reward
    """,
    "local that is overwritten before it is read": """
        observe(choice, softmax(Q))
        step = 1  # dead
        step = reward
        step *= 2
        Q[choice] += step
        step += 1  # dead
    """,
    "state that reaches an observation two trials later": """
        observe(choice, softmax(Q))
        Q[choice] = V
        V = reward
    """,
    "state that only feeds itself": """
        observe(choice, softmax(Q))
        V += reward  # dead
    """,
    "local that one branch overwrites": """
        observe(choice, softmax(Q))
        rate = 0.1
        if reward > 0.5:
            rate = 0.2
        elif reward > 0:
            rate = 0.3
        else:
            Q[choice] = 0
        Q[choice] += rate
    """,
    "condition that only a dead branch reads": """
        observe(choice, softmax(Q))
        is_good = reward > 0  # dead
        if is_good:  # dead
            V = 1  # dead
    """,
    "branches and updates that need an absent column": """
        observe(choice, softmax(Q))
        if reward > 0 and not missing(forgone_reward):  # dead
            Q[1] = 0  # dead
        if forced:  # dead
            Q[2] = 0  # dead
        Q[other(choice)] += forgone_reward  # dead
        Q[choice] += 0 if missing(forgone_reward) else forgone_reward
    """,
}


def format_live_lines(trial, absent_columns):
    definition = Definition(task="bandit", state={"Q": {"shape": ["choice"]}, "V": {}}, trial=trial)
    return format_statements(trial, find_live_statements(definition, absent_columns))


@pytest.mark.parametrize("case", TRIALS)
def test_exactly_the_dead_lines_are_removed(case):
    trial = dedent(TRIALS[case]).strip()
    expected_lines = [line for line in trial.splitlines() if not line.endswith("# dead")]
    assert format_live_lines(trial, ABSENT_COLUMNS) == expected_lines


def test_branch_is_kept_only_where_the_data_can_reach_it():
    trial = "observe(choice, softmax(Q))\nif missing(forgone_reward):\n    Q[1] = 0\nelse:\n    Q[2] = 1"
    assert format_live_lines(trial, {}) == trial.splitlines()
    assert format_live_lines(trial, ABSENT_COLUMNS) == ["observe(choice, softmax(Q))", "Q[1] = 0"]


def test_lines_keep_their_spelling_and_lose_their_comments():
    trial = "observe(choice, softmax(Q))  # first\nQ[1] += reward**3; Q[2] = (1 +  # second\n  reward)"
    assert format_live_lines(trial, {})[1:] == ["Q[1] += reward**3", "Q[2] = 1 + reward"]
