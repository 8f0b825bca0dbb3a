import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnfit_schemas.errors import InputError
from tests.data.helpers import assert_same_trials, build_bandit_frame, prepare_trials

FRAME = pd.DataFrame(
    {
        "subjID": ["007", "007", "7", "7", "8", "8"],
        "trial": [1, 2, 3, 4, 5, 6],
        "choice": [1, 2, 1, 2, 1, 2],
        "reward": [0, 1, 1, 0, 0, 1],
        "Reaction Time": [0.1, None, 0.5, 0.7, 0.15, 2],
        "phase": ["practice", "real", None, "real", "real", "test"],
        "shown": ["real", "real", None, "test", None, "test"],
    }
)


def filter_trials(data, where):
    return prepare_trials(data, where=where, similar_identifiers={"participant": "distinct"})


@pytest.mark.parametrize(
    ("where", "expected_trials"),
    [
        ("trial <= 2", [1, 2]),
        ("reaction_time > 0.15", [3, 4, 6]),
        ("1 < trial < 4 or reward", [2, 3, 6]),
        ("phase != 'practice'", [2, 3, 4, 5, 6]),
        ("phase in ['real', 'test'] and not missing(reaction_time)", [4, 5, 6]),
        ("trial not in (1, 2, -3)", [3, 4, 5, 6]),
        ("subjID == '007'", [1, 2]),
        ("participant != '7'", [1, 2, 5, 6]),
        ("participant == 8", [5, 6]),
        ("trial % 2 == 0 and choice - 1 == reward", [2, 6]),
        ("phase == shown", [2, 6]),
        ("trial == '2'", [2]),
        ("reward == True", [2, 3, 6]),
    ],
)
def test_filter_selects_the_expected_rows(where, expected_trials):
    for data in (FRAME, FRAME.to_csv(index=False)):
        assert sorted(filter_trials(data, where).frame.trial) == expected_trials


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("trail > 1", "Did you mean 'trial'"),
        ("trial = 1", "Invalid syntax in filter expression 'trial = 1'"),
        ("trial > 100", "No row meets"),
        ("phase > 1", "'practice', which is not a number"),
        ("participant != 7", "any of '007', '7'"),
        ("trial > 1 & reward == 1", "with and, or and not"),
        ("__import__('os').getcwd()", "is not supported"),
        ("trial.real > 1", "Unknown column 'trial.real'"),
        ("(trial + 1).real > 1", "is not supported"),
        ("9**9**9 > trial", "is not supported"),
        ("[x for x in trial]", "is not supported"),
        ("-" * 900 + "trial", "900 levels deep; the limit is 30"),
        ("(" * 400 + "trial" + ")" * 400, "Invalid syntax"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_filters_are_rejected(where, message):
    with pytest.raises(InputError, match=message) as error:
        filter_trials(FRAME, where)
    assert error.value.place == "where"


def test_filter_is_applied_before_values_are_validated():
    clean = build_bandit_frame()
    practice = clean[:3].assign(trial="practice", choice=7, reward="demo")
    text = pd.concat([practice, clean]).to_csv(index=False)
    assert_same_trials(prepare_trials(text, where="trial != 'practice' and trial > 0"), prepare_trials(clean))


TERMS = st.recursive(
    st.sampled_from(["trial", "reaction_time", "reward", "0.5", "2", "-1"]),
    lambda term: st.builds("({} {} {})".format, term, st.sampled_from("+-*"), term),
    max_leaves=3,
)
FILTERS = st.recursive(
    st.builds("{} {} {}".format, TERMS, st.sampled_from(["<", "<=", "==", "!=", ">", ">="]), TERMS),
    lambda condition: st.builds(
        "({} {} {})".format, condition, st.sampled_from(["and", "or", "and not"]), condition
    ),
    max_leaves=4,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(FILTERS)
def test_filters_agree_with_python_row_by_row(where):
    rows = FRAME.rename(columns={"Reaction Time": "reaction_time"}).to_dict("records")
    expected = [row["trial"] for row in rows if eval(where, {}, row)]
    if expected:
        assert sorted(filter_trials(FRAME, where).frame.trial) == expected
    else:
        with pytest.raises(InputError, match="No row meets"):
            filter_trials(FRAME, where)


FILTER_TOKENS = [
    "trial",
    "phase",
    "participant",
    "missing",
    "(",
    ")",
    "[",
    "]",
    ",",
    "1",
    "0",
    "1e999",
    "'real'",
    "''",
    "'\\ud800'",
    "None",
    "not",
    "and",
    "or",
    "in",
    "is",
    "<",
    "==",
    "-",
    "/",
    "%",
    ".",
    "\\",
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*FILTER_TOKENS, "9" * 400]), max_size=6)
    .map(" ".join)
    .filter(lambda text: len(text) < 999)
    | st.text(max_size=20)
)
def test_any_filter_gives_some_rows_or_an_input_error(where):
    try:
        trials = filter_trials(FRAME, where)
    except InputError as error:
        assert error.place == "where"
    else:
        assert np.isin(trials.frame.trial, FRAME.trial).all()
