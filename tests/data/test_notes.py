from learnfit.data.notes import ReadingNotes
from tests.data.helpers import build_two_step_frame, prepare_trials, replace_cells


def test_merge_combines_the_facts_of_a_column_and_modifies_neither_operand():
    earlier = ReadingNotes.from_column("choice", source="resp", missing=0)
    later = ReadingNotes.from_column("choice", missing=2)
    assert (earlier | later).columns == {"choice": {"source": "resp", "missing": 2}}
    assert earlier.columns == {"choice": {"source": "resp", "missing": 0}}
    assert later.columns == {"choice": {"missing": 2}}


def test_reading_keys_warnings_and_tables_follow_the_order_of_the_steps():
    frame = build_two_step_frame().drop(columns="rt")
    frame = frame.assign(state2=3 - frame.state2, reward=frame.reward * 100)
    trials = prepare_trials(replace_cells(frame, 3, "choice1", None), "two_step", screen=True)
    assert list(trials.reading) == [
        "columns",
        "files",
        "where",
        "order",
        "screen",
        "transitions",
        "reset",
        "participants",
        "absent_columns",
        "rows",
        "assumptions",
    ]
    assert [warning.code for warning in trials.warnings] == [
        "recoded",
        "no_response_times",
        "transitions_relabelled",
    ]
    assert list(trials.tables) == ["screening", "transitions", "rows_left_out"]
