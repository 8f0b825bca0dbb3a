import json
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnfit.data import limits
from learnfit.data.preview import build_preview
from learnfit.data.read import collect_files, read_files, read_path
from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers
from tests.data.helpers import assert_same_trials, build_bandit_frame, get_warning_codes, prepare_trials

CLEAN = build_bandit_frame().assign(group=["Müller", "b c", "d"] * 40)
CLEAN.loc[5, ["choice", "reward", "rt"]] = np.nan
CSV = CLEAN.to_csv(index=False)
DECIMAL_COMMA_CSV = CLEAN.to_csv(index=False, sep=";", decimal=",")


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    buffer = BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def convert_to_rows(frame):
    return [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


RECORDS = [dict(zip(CLEAN, row, strict=True)) for row in convert_to_rows(CLEAN)[1:]]
REPRESENTATIONS = {
    "csv": CSV,
    "tsv": CLEAN.to_csv(index=False, sep="\t"),
    "pipes": CLEAN.to_csv(index=False, sep="|"),
    "aligned with spaces": CLEAN.to_csv(index=False, sep=" ", na_rep="NA").replace(" 1", "   1"),
    "decimal commas": DECIMAL_COMMA_CSV,
    "tabs and decimal commas": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows-1252 with CRLF": DECIMAL_COMMA_CSV.replace("\n", "\r\n").encode("cp1252"),
    "CR line endings": CSV.replace("\n", "\r"),
    "title": "Bandit study\n\n" + CSV,
    "title with commas": "Study 1, pilot, exported on Monday, by the lab, in room B, after lunch, at last\n"
    + CSV,
    "title with commas above semicolons": "Study 1, pilot, Monday\nRoom B, upstairs\n" + DECIMAL_COMMA_CSV,
    "padded title": "Bandit study,,,,,\nDate:,today,,,,\n,,,,,\n" + CSV,
    "sep= line": "sep=;\n" + DECIMAL_COMMA_CSV,
    "blank rows": "\n" + CSV.replace("\n", "\n\n", 9) + ",,,,,\n  \n",
    "stray spaces": CSV.replace(",", " , ").replace("\n", " \n "),
    "spaces around quotes": CLEAN.to_csv(index=False, quoting=1).replace(",", " , "),
    "trailing delimiters": CSV.replace("\n", ",,\n"),
    "repeated header": CSV.replace("s2,1,", CSV.splitlines()[0] + "\ns2,1,", 1),
    "comments": CSV.replace("s2,1,", "# a new day, at last\ns2,1,", 1) + "\nEnd of export\n",
    "totals": CSV + "Total,2460,180,60,140,\n",
    "decomposed accent": CSV.replace("ü", "u\u0308", 1),
    "combined variations": (
        "Étude 1\r\n\r\n" + DECIMAL_COMMA_CSV.replace(";", " ; ").replace("\n", "\r\n\r\n")
    ).encode("utf-8-sig"),
    "duplicate column": pd.concat([CLEAN, CLEAN.choice], axis=1).to_csv(index=False),
    "parquet": CLEAN.to_parquet(),
    "parquet with an index": CLEAN.set_index(["participant", "trial"]).to_parquet(),
    "shuffled parquet": CLEAN.sample(frac=1, random_state=0).to_parquet(),
    "json": json.dumps(RECORDS),
    "json in an object": json.dumps({"study": "pilot", "data": RECORDS}, indent=1),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "nullable types": CLEAN.convert_dtypes(),
    "categories": CLEAN.astype("category"),
    "objects": CLEAN.astype(object),
    "indexed frame": CLEAN.set_index(["participant", "trial"]),
}


@pytest.mark.parametrize("representation", REPRESENTATIONS)
def test_every_representation_gives_the_same_trials(representation):
    assert_same_trials(prepare_trials(REPRESENTATIONS[representation]), prepare_trials(CLEAN))


@pytest.mark.parametrize("marker", ["NA", "NaN", "nan", "N/A", "#N/A", "null", "None", ".", " "])
def test_missing_markers_are_read_as_empty_cells(marker):
    assert_same_trials(prepare_trials(CLEAN.to_csv(index=False, na_rep=marker)), prepare_trials(CLEAN))


def test_workbook_title_and_codebook_sheet_are_ignored():
    clean = CLEAN.round(6)
    sheets = {
        "notes": [["name", "meaning"], ["rt", "seconds"]],
        "trials": [["Study 1"], [], *convert_to_rows(clean)],
    }
    assert_same_trials(prepare_trials(build_workbook(**sheets)), prepare_trials(clean))


def test_participants_are_named_after_their_sheets():
    clean = CLEAN.round(6)
    sheets = {
        name: convert_to_rows(participant_rows.drop(columns="participant"))
        for name, participant_rows in clean.groupby("participant")
    }
    assert_same_trials(prepare_trials(build_workbook(**sheets)), prepare_trials(clean))


def test_sheet_without_trials_is_ignored():
    clean = CLEAN.round(6)
    workbook = build_workbook(
        trials=convert_to_rows(clean), demographics=[["participant", "age"], ["s1", 20]]
    )
    assert_same_trials(prepare_trials(workbook), prepare_trials(clean))


def test_participants_are_named_after_their_files(tmp_path):
    for name, participant_rows in CLEAN.groupby("participant"):
        participant_rows = participant_rows.drop(columns="participant")
        if name == "s2":
            # Columns are aligned across files regardless of case and order.
            participant_rows = participant_rows.rename(columns=str.upper).iloc[:, ::-1]
        participant_rows.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / ".hidden.csv").write_text("junk")
    (tmp_path / "README.md").write_text("junk")
    for path in (tmp_path, tmp_path / "s*.csv"):
        assert_same_trials(prepare_trials(read_path(str(path))), prepare_trials(CLEAN))
    with pytest.raises(InputError, match="no data file"):
        collect_files(str(tmp_path / "absent.csv"))


def test_files_of_different_formats_are_concatenated():
    files = [("a.parquet", CLEAN[:40].to_parquet()), ("b.csv", CLEAN[40:].to_csv(index=False).encode())]
    assert_same_trials(prepare_trials(read_files(files)), prepare_trials(CLEAN))


def test_error_names_the_file_that_lacks_a_column():
    files = [("a.csv", b"trial,choice,reward\n1,1,0\n"), ("b.csv", b"trial,choice,won\n1,2,1\n")]
    with pytest.raises(InputError, match=r"b\.csv lacks the column 'reward'"):
        prepare_trials(read_files(files))


def test_duplicate_file_names_are_rejected_without_a_participant_column():
    with pytest.raises(InputError, match="2 files are called 'data'"):
        prepare_trials(
            read_files([("data.csv", b"choice,reward\n1,0\n"), ("data.csv", b"choice,reward\n2,0\n")])
        )


@pytest.mark.parametrize(
    "names",
    [
        ["007", "7"],
        ["1.1", "1.10"],
        ["1000", "1e3"],
        ["JB", "NA"],
        ["12345678901234567890", "12345678901234567891"],
    ],
)
def test_identifiers_stay_text(names):
    text = "participant,trial,choice,reward\n" + "".join(f"{name},1,2,0\n" for name in names)
    trials = prepare_trials(text, similar_identifiers={"participant": "distinct"})
    assert sorted(trials.participants) == names


def test_typographic_minus_is_parsed():
    assert prepare_trials("participant,choice,reward\n" + "1,1,−1\n1,2,1\n" * 9).values["reward"][
        :2
    ].tolist() == [0, 1]


def test_identifiers_that_differ_only_in_case_are_questioned():
    text = CSV.replace("s2,7,", "S2,7,", 1)
    merged, distinct = collect_answers(prepare_trials, text, match="nearly identical")
    assert_same_trials(prepare_trials(text, **merged), prepare_trials(CSV))
    assert prepare_trials(text, **distinct).participants == ["s1", "S2", "s2", "s3"]


def test_thousands_separators_are_parsed_only_when_unambiguous():
    text = "participant\ttrial\tchoice\treward\trt\n1\t1\t2\t0\t{}\n1\t2\t1\t0\t{}\n"
    assert prepare_trials(text.format("1,234", "950.5")).frame.rt.tolist() == [1234, 950.5]
    assert prepare_trials(text.format("1,234", "0,95")).frame.rt.tolist() == [1.234, 0.95]
    assert prepare_trials(text.format("1.234,5", "950,5")).frame.rt.tolist() == [1234.5, 950.5]
    with pytest.raises(InputError, match="'1,234', which is not a number"):
        prepare_trials(text.format("1,234", "950"), where="rt > 100")
    with pytest.raises(InputError, match=r"1\.234 in column 'rt' could be a decimal mark or a thousands"):
        prepare_trials(text.format("1.234", "950,5"))


def test_short_rows_are_padded_with_empty_cells():
    trials = prepare_trials("participant,trial,choice,reward\n1,1,2,1\n1,2\n1,3,1,0\n")
    assert trials.skipped.tolist() == [False, True, False]
    assert get_warning_codes(trials) == {"short_rows"}


def test_different_columns_with_the_same_name_require_a_column_option():
    text = "participant,trial,choice,reward,choice\n1,1,1,0,2\n1,2,2,0,1\n"
    with pytest.raises(InputError, match=r"Both 'choice \(column 3\)' and 'choice \(column 5\)'"):
        prepare_trials(text)
    assert prepare_trials(text, columns={"choice": "choice (column 5)"}).values["choice"].tolist() == [2, 1]


def test_error_gives_the_row_number_in_the_file():
    with pytest.raises(InputError, match=r"Participant 's07', trial 41 \(row 6 of study.csv\): choice is 3"):
        prepare_trials("Title\n\nparticipant,trial,choice,reward\ns07,42,1,0\n\ns07,41,3,0\ns07,43,2,0\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"participant,trial,choice,reward\n", "no rows"),
        (b"1,1,2,0\n1,2,1,1\n", "No row names the columns"),
        (b"participant,trial,choice,reward\n1,1,2,0\n1,2,2,0,5\n", "Row 3 has 5 cells"),
        (b"participant trial choice reward\n1 1 2 0\n1 2 1\n", "Row 3 has 3 cells"),
        (b'participant,trial,choice,note\n1,1,2,"so\n1,2,1,x\n1,3,1,y\n', "quotation mark"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        (b"PK\x03\x04broken", "workbook cannot be opened"),
        (b"PAR1broken", "Parquet file cannot be opened"),
        (b'[{"trial": 1},', "JSON cannot be read"),
        (b"[" * 100_000, "JSON cannot be read"),
        (b'// pilot\n[{"trial":1,"choice":2},{"trial":2,"choice":1}]', "before its JSON"),
        (b"[[1, 2]]", "must be records"),
        (b'{"trial": [1, 2], "choice": [1, 2]}', "columns, not records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_are_rejected_with_the_cause(content, message):
    with pytest.raises(InputError, match=rf"study\.csv.*{message}"):
        prepare_trials(content)


@pytest.mark.parametrize("representation", ["csv", "parquet", "json"])
@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_ROWS", 100), ("MAX_COLUMNS", 5), ("MAX_CELLS", 500), ("MAX_BYTES", 999)]
)
def test_size_limits_are_enforced(monkeypatch, representation, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"the limit is {value}"):
        prepare_trials(REPRESENTATIONS[representation])


def test_workbook_that_exceeds_a_limit_when_unpacked_is_rejected(monkeypatch):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "trial"
    workbook.active["XFD1000000"] = 1
    buffer = BytesIO()
    workbook.save(buffer)
    with pytest.raises(InputError, match="16,384,000,000 cells"):
        prepare_trials(buffer.getvalue())
    with ZipFile(buffer, "a", ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(200_000))
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="bytes unpacked"):
        prepare_trials(buffer.getvalue())


@pytest.mark.parametrize("source", [CLEAN, build_bandit_frame()])
def test_input_frame_is_neither_modified_nor_aliased(source):
    frame = source.astype({"reward": float})
    before = frame.copy(deep=True)
    trials = prepare_trials(frame, missing={"rt": [frame.rt[0]]})
    pd.testing.assert_frame_equal(frame, before)
    frame.loc[:, ["reward", "rt"]] = 9.0
    assert np.nanmax(trials.values["reward"]) == 1
    assert trials.frame.rt.max() < 2


def test_hash_depends_on_extra_columns_and_on_rows():
    hashes = {
        prepare_trials(frame).hash
        for frame in (CLEAN, CLEAN.assign(rt=CLEAN.rt + 1), CLEAN.assign(group="x"), CLEAN[1:])
    }
    assert len(hashes) == 4


def test_preview_is_plain_json():
    raw = read_files([("study.csv", ("Title\n" + DECIMAL_COMMA_CSV).encode())])
    preview = json.loads(json.dumps(build_preview(raw, row_count=2), allow_nan=False))
    assert (preview["n_rows"], len(preview["rows"]), preview["rows"][0][:2]) == (120, 2, ["s1", "1"])
    assert preview["columns"][2] == {
        "name": "choice",
        "type": "number",
        "missing": 1,
        "distinct": 2,
        "examples": ["2", "1"],
    }
    assert preview["files"][0].items() >= {"delimiter": ";", "decimal": ",", "header_row": 2}.items()
    pd.testing.assert_frame_equal(raw.parse_columns(), CLEAN)


CSV_TOKENS = [*',;\t"\n\n-.012 #', "NA", "left", "1e999", "0,5", "007", "é", "1,1,1,1\n", "1,2,2,0,1\n"]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.sampled_from(["", "participant,trial,choice,reward,block\n"]),
    st.lists(st.sampled_from(CSV_TOKENS), max_size=25),
)
def test_any_text_gives_trials_or_an_input_error(header, tokens):
    try:
        trials = prepare_trials(header + "".join(tokens))
    except InputError as error:
        assert error.message
    else:
        assert set(trials.values["choice"][~trials.skipped]) <= {1, 2}
