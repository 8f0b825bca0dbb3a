import csv
from io import BytesIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnfit.data import limits
from learnfit.data.formats import delimited, parse_file
from learnfit_schemas.errors import InputError
from tests.data.helpers import assert_same_trials, build_bandit_frame, prepare_trials

CLEAN = build_bandit_frame().round(3)


def write_r_table(frame, separator, *, quote):
    """Format `frame` as R's write.table does: the header has no cell for the row names."""
    frame = frame.set_axis([str(index + 1) for index in frame.index])
    quoting = csv.QUOTE_NONNUMERIC if quote else csv.QUOTE_MINIMAL
    return frame.to_csv(sep=separator, quoting=quoting, index_label=False)


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("quote", [True, False])
@pytest.mark.parametrize(
    "frame",
    [CLEAN, CLEAN.sample(frac=0.5, random_state=0), CLEAN.iloc[:, ::-1], CLEAN.iloc[:, [1, 0, 2, 3]]],
    ids=["whole", "subset", "reversed columns", "trial first"],
)
def test_row_names_without_a_header_cell_are_dropped(frame, separator, quote):
    assert_same_trials(prepare_trials(write_r_table(frame, separator, quote=quote)), prepare_trials(frame))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("first_name", ["trial", "t"])
def test_header_that_lacks_its_last_name_is_not_shifted(first_name, quoting):
    rows = CLEAN[:40].drop(columns="participant").to_csv(index=False, header=False, quoting=quoting)
    with pytest.raises(InputError, match="Row 2 has 4 cells"):
        prepare_trials(f"{first_name},choice,reward\n{rows}")


def test_delimiter_at_the_end_of_each_data_row_is_not_a_row_name():
    frame = CLEAN[:40].iloc[:, [1, 0, 2, 3]]
    text = ",".join(frame) + "\n" + frame.to_csv(index=False, header=False).replace("\n", ",\n")
    assert_same_trials(prepare_trials(text), prepare_trials(frame))


def test_row_without_its_row_name_is_rejected():
    with pytest.raises(InputError, match=r"Row 122 has 5 cells.*row name"):
        prepare_trials(write_r_table(CLEAN, ",", quote=True) + '"s3",41,1,0,0.5\n')


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
def test_eprime_log_is_rejected_with_the_export_to_use(encoding):
    log = "*** Header Start ***\r\nSubject: 12\r\n*** Header End ***\r\n\tLevel: 3\r\n\tCard.RESP: f\r\n"
    with pytest.raises(InputError, match=r"E-Prime text log.*E-DataAid"):
        prepare_trials(log.encode(encoding))


@pytest.mark.parametrize(
    "title", ["C:\\Users\\Lab 2\\cards, merged.emrg3\r\n", "INTEGER\tSTRING\tSTRING\r\nEXPNAME\tVARIABLE\r\n"]
)
def test_edataaid_export_is_read(title):
    names = {"participant": "Subject", "trial": "Trial", "choice": "Card.RESP", "rt": "Card.RT[Trial]"}
    table = CLEAN.rename(columns=names).assign(ExperimentName="Cards", Procedure="TrialProc")
    content = (title + table.to_csv(sep="\t", index=False, lineterminator="\r\n")).encode("utf-16")
    trials = prepare_trials(content, columns={"choice": "Card.RESP"})
    np.testing.assert_array_equal(trials.values["choice"], CLEAN.choice)
    assert trials.participants == ["s1", "s2", "s3"]


def summarise_parsing(text):
    try:
        grid = delimited.parse_delimited_text(text)
    except InputError as error:
        return error.message
    return grid.header, [column.to_pylist() for column in grid.columns], grid.row_numbers.tolist(), grid.notes


TOKENS = [
    *'||||""\n\n\r\t 1#',
    "\r\n",
    "007",
    "é",
    "\xa0",
    "0,5",
    '"a|b"',
    '"a\nb"',
    '"a""b"',
    "a|b|c\n",
    "1|2|3\n",
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from(",; \t"), st.sampled_from([0, 110]), st.lists(st.sampled_from(TOKENS), max_size=12))
def test_arrow_and_the_csv_module_give_the_same_table(delimiter, leading_row_count, tokens):
    text = (
        "Title\n\na|b|c\n"
        + "1|2|3\n" * leading_row_count
        + "".join(tokens)
        + "\n4|5|6" * (110 - leading_row_count)
    )
    text = text.replace("|", delimiter)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "parse_regular_rows", lambda *_: None)
        expected = summarise_parsing(text)
    assert summarise_parsing(text) == expected


def test_long_file_with_irregular_rows_is_parsed_by_arrow(monkeypatch):
    monkeypatch.setattr(delimited, "transpose_rows", None)
    rows = '007,"a, b",1\n' * 100
    (grid,) = parse_file(f"Title\nid,note,trial\n{rows}\n# pause\n008,x\n{rows}End of export\n".encode())
    assert grid.row_numbers[99:102].tolist() == [102, 105, 106]
    assert [column[100].as_py() for column in grid.columns] == ["008", "x", ""]
    assert (grid.notes["first_short_row"], grid.notes["remarks_and_repeated_headers"]) == (105, [104, 206])


def build_constant_parquet(row_count, column_count):
    buffer = BytesIO()
    pq.write_table(pa.table({f"c{index}": np.zeros(row_count) for index in range(column_count)}), buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        (",".join(f"c{index}" for index in range(200)) + "\n" + "1,2\n" * 5_000).encode(),
        build_constant_parquet(100_000, 10),
        ("[" + ",".join(f'{{"c{index}": 1}}' for index in range(1_000)) + "]").encode(),
    ],
    ids=["csv with short rows", "parquet", "json with distinct keys"],
)
def test_small_file_with_a_huge_table_is_rejected(monkeypatch, content):
    monkeypatch.setattr(limits, "MAX_CELLS_OF_SMALL_FILE", 100_000)
    with pytest.raises(InputError, match=r"cells in a file of [\d,]+ bytes; the limit is"):
        parse_file(content)
