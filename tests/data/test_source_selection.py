"""Which sheets and files of a raw table hold the trials."""

import gzip
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from learnfit import catalogue
from learnfit.data.preview import build_preview
from learnfit.data.read import read_files
from learnfit.data.selection.source_selection import select_sources
from learnfit.data.sources import LocalSources, load_table
from learnfit_schemas.data import DataOptions, DataSpec
from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers
from tests.data.helpers import assert_same_trials, build_bandit_frame, prepare_trials
from tests.data.source_builders import encode_files, encode_workbook, split_by_participant, write_files

TRIALS = build_bandit_frame().round(4)
PRACTICE = build_bandit_frame(trial_count=10, seed=1).round(4)
AGES = pd.DataFrame({"PARTICIPANT": ["s1", "s2", "s3"], "age": [20, 31, 25], "Reward": [5, 7.5, 6]})
CODEBOOK = pd.DataFrame({"column": ["choice", "reward"], "meaning": ["key", "points"]})
SURVEY = pd.DataFrame({"participant": ["s1", "s2"] * 100, "item": range(200), "response": 3})


def read_workbook(**sheets):
    return read_files([("study.xlsx", encode_workbook(**sheets))])


def test_sheets_without_trials_leave_no_trace_in_the_trials():
    raw = read_workbook(people=AGES, key=CODEBOOK, survey=SURVEY, doors=TRIALS)
    trials = prepare_trials(raw)
    assert_same_trials(trials, prepare_trials(TRIALS))
    assert trials.source_columns == prepare_trials(TRIALS).source_columns
    assert "sheet 'people' of study.xlsx, sheet 'key'" in trials.reading["assumptions"][0]


def test_stated_sheet_needs_no_assumption_and_equals_that_sheet_alone():
    rows = TRIALS[:40].drop(columns="participant")
    trials = prepare_trials(read_workbook(people=AGES, Doors=rows), sheet="doors")
    expected = prepare_trials(read_workbook(Doors=rows))
    assert_same_trials(trials, expected)
    assert trials.reading["assumptions"] == expected.reading["assumptions"]


def test_typed_columns_are_unaffected_by_a_file_that_is_left_out():
    trials = TRIALS.assign(participant=TRIALS.participant.str[1:].astype(int), is_fast=TRIALS.rt < 1)
    raw = read_files(encode_files({"ages.csv": AGES, "trials.parquet": trials.to_parquet()}))
    assert_same_trials(prepare_trials(raw), prepare_trials(trials))


@pytest.mark.parametrize(
    ("names", "other_trials"),
    [
        (("practice", "main"), PRACTICE),
        (("Sheet1", "Sheet2"), PRACTICE),
        (("export", "final"), PRACTICE.assign(key="f")),
    ],
)
def test_several_sheets_with_the_same_participants_need_a_choice(names, other_trials):
    raw = read_workbook(**dict(zip(names, [other_trials, TRIALS], strict=True)))
    first, second = collect_answers(prepare_trials, raw, match="could hold the trials")
    assert_same_trials(prepare_trials(raw, **first), prepare_trials(other_trials))
    assert_same_trials(prepare_trials(raw, **second), prepare_trials(TRIALS))


def test_practice_sheet_is_not_read_as_a_participant():
    sheets = {name: rows.drop(columns="participant") for name, rows in TRIALS.groupby("participant")}
    raw = read_workbook(Practice=PRACTICE[:10].drop(columns="participant"), **sheets)
    first, *others = collect_answers(prepare_trials, raw, match="could hold the trials")
    assert_same_trials(prepare_trials(raw, **first), prepare_trials(TRIALS))
    assert [len(prepare_trials(raw, **options).participants) for options in others] == [1, 1, 1, 1, 4]


@pytest.mark.parametrize(
    "sheets",
    [
        {"patients": TRIALS[:40], "controls": TRIALS[40:]},
        {"early": TRIALS.query("trial <= 20"), "late": TRIALS.query("trial > 20")},
    ],
    ids=["groups", "halves"],
)
def test_sheets_with_different_trials_form_one_dataset(sheets):
    assert_same_trials(prepare_trials(read_workbook(people=AGES, **sheets), reset=[]), prepare_trials(TRIALS))


def test_unknown_sheet_suggests_the_nearest():
    raw = read_workbook(people=AGES, doors=TRIALS)
    [options] = collect_answers(prepare_trials, raw, match="'people' and 'doors'", sheet="dors")
    assert_same_trials(prepare_trials(raw, **options), prepare_trials(TRIALS))
    assert collect_answers(prepare_trials, TRIALS, match="no sheets", sheet="doors") == [{"sheet": None}]


def test_workbook_without_the_stated_sheet_is_not_dropped():
    files = [("a.xlsx", encode_workbook(main=TRIALS[:40])), ("b.xlsx", encode_workbook(other=TRIALS[40:]))]
    [options] = collect_answers(prepare_trials, read_files(files), match=r"not in b\.xlsx", sheet="main")
    assert prepare_trials(read_files(files), **options).participants == ["s1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PRACTICE.drop(columns="reward"), "lacks the column 'reward'"),
        (
            TRIALS[:40].set_axis(["vp", "nr", "key", "won", "time"], axis="columns"),
            "lacks the column 'choice'",
        ),
        ("participant,trial,choice,reward\ns4,1,2,0,7\n", "Row 2 has 5 cells"),
    ],
    ids=["missing column", "other names", "misaligned"],
)
def test_damaged_file_is_an_error_until_it_is_excluded(content, message):
    files = split_by_participant(TRIALS, "{}.csv") | {"s4.csv": content, "unused.csv": PRACTICE}
    raw = read_files(encode_files(files))
    [options] = collect_answers(
        prepare_trials, raw, match=rf"s4\.csv.*{message}", exclude_files=["unused.csv"]
    )
    assert_same_trials(prepare_trials(raw, **options), prepare_trials(TRIALS))


def test_practice_files_need_a_choice():
    files = split_by_participant(TRIALS, "{}_main.csv") | split_by_participant(PRACTICE, "{}_practice.csv")
    raw = read_files(encode_files(files))
    main, practice = collect_answers(prepare_trials, raw, match="s1_practice.csv")
    assert main == {"exclude_files": ["*practice*"]}
    assert_same_trials(prepare_trials(raw, **main), prepare_trials(TRIALS))
    assert_same_trials(prepare_trials(raw, **practice), prepare_trials(PRACTICE))


def test_files_that_are_all_called_raw_are_read():
    raw = read_files(encode_files(split_by_participant(TRIALS, "{}_raw.csv")))
    assert_same_trials(prepare_trials(raw), prepare_trials(TRIALS))


@pytest.mark.parametrize("pattern", ["b/s[1].csv", "s[1].csv", "b/*", "b", "b/", "**/s[[]*"])
def test_files_are_excluded_by_name_or_pattern(pattern):
    raw = read_files(encode_files({"a/s1.csv": TRIALS, "b/s[1].csv": PRACTICE}))
    assert_same_trials(prepare_trials(raw, exclude_files=[pattern]), prepare_trials(TRIALS))


@pytest.mark.parametrize(("pattern", "message"), [("s11.csv", "Did you mean 's1.csv'"), ("*", "No file")])
def test_exclusion_of_nothing_or_everything_is_rejected(pattern, message):
    with pytest.raises(InputError, match=message):
        prepare_trials(read_files(encode_files({"s1.csv": TRIALS})), exclude_files=[pattern])


def test_left_out_files_are_listed_with_their_reasons():
    files = {"a.csv": TRIALS, "b.csv": "", "c.csv": TRIALS[:0], "d.csv": AGES, "e.csv": PRACTICE}
    options = DataOptions(exclude_files=["e.csv"])
    _, notes = select_sources(read_files(encode_files(files)), catalogue.load_task("bandit"), options)
    assert {file["name"]: file.get("left_out") for file in notes.reading["files"]} == {
        "a.csv": None,
        "b.csv": "empty",
        "c.csv": "empty",
        "d.csv": "no trials",
        "e.csv": "exclude_files",
    }
    assert notes.assumptions[0] == "Left out as empty: b.csv and c.csv."


def test_any_table_input_takes_a_stated_sheet(tmp_path):
    path = write_files(tmp_path, {"study.xlsx": encode_workbook(doors=TRIALS, people=AGES)})
    table = load_table(DataSpec(path=path, sheet="people"), LocalSources())
    pd.testing.assert_frame_equal(table.parse_columns(), AGES)


def test_preview_shows_each_different_table():
    preview = build_preview(read_workbook(people=AGES, doors=TRIALS))
    assert [(table["files"][0]["sheet"], table["n_rows"]) for table in preview["tables"]] == [
        ("doors", 120),
        ("people", 3),
    ]
    assert [column["name"] for column in preview["tables"][0]["columns"]] == list(TRIALS)


def test_workbook_with_a_distant_cell_is_rejected_before_it_is_loaded():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "trial"
    workbook.active["AC1000000"] = 1
    workbook.save(buffer := BytesIO())
    with pytest.raises(InputError, match="28,999,998 empty cells"):
        read_files([("study.xlsx", buffer.getvalue())])


def test_workbook_that_repeats_a_long_string_is_rejected_before_it_is_loaded():
    rows = "".join(f'<row r="{row}"><c r="A{row}" t="s"><v>1</v></c></row>' for row in range(1, 5001))
    with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
        archive.writestr(
            "xl/sharedStrings.xml", f"<sst><si><t>a</t></si><si><t>{'x' * 30_000}</t></si></sst>"
        )
        archive.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")
    with pytest.raises(InputError, match="bytes in cells of long text"):
        read_files([("study.xlsx", buffer.getvalue())])


def test_variable_of_a_matlab_file_is_selected_like_a_sheet():
    def convert_to_struct(frame):
        return {name: column.to_numpy() for name, column in frame.drop(columns="participant").items()}

    files = []
    for name, rows in TRIALS.groupby("participant"):
        savemat(buffer := BytesIO(), {"warmup": convert_to_struct(rows[:5]), "main": convert_to_struct(rows)})
        files.append((f"{name}.mat.gz", gzip.compress(buffer.getvalue())))
    raw = read_files(files)
    answers = collect_answers(prepare_trials, raw, match="could hold the trials")
    assert {"sheet": "main"} in answers
    assert_same_trials(prepare_trials(raw, sheet="main"), prepare_trials(TRIALS))
