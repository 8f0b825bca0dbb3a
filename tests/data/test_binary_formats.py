import bz2
import gzip
import lzma
import struct
import zlib
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from scipy.io import savemat
from scipy.io.matlab import MatlabOpaque

from learnfit.data import limits
from learnfit.data.formats import parse_file, readstat_process
from learnfit.data.read import read_path
from learnfit_schemas.errors import InputError
from tests.data.helpers import (
    assert_same_model_inputs,
    assert_same_trials,
    build_bandit_frame,
    prepare_trials,
)

CLEAN = build_bandit_frame().round(3).astype({"choice": float})
CLEAN.loc[5, ["choice", "rt"]] = np.nan
NUMBERED = CLEAN.assign(participant=np.repeat([1, 2, 3], 40))
PARTICIPANT_ROWS = [rows for _, rows in CLEAN.groupby("participant")]
ONE_PARTICIPANT = PARTICIPANT_ROWS[0].drop(columns="participant")


def build_mat_file(*, compress=False, **variables):
    buffer = BytesIO()
    savemat(buffer, variables, do_compression=compress)
    return buffer.getvalue()


def convert_to_vectors(frame):
    return {name: column.to_numpy() for name, column in frame.items()}


def build_struct_array(records):
    return np.array([tuple(record.values()) for record in records], [(name, object) for name in records[0]])


def build_cell_vector(values):
    return np.fromiter(values, object)


def build_opaque_object(class_name):
    fields = [("_TypeSystem", object), ("_Class", object), ("_ObjectMetadata", object)]
    return MatlabOpaque(np.array([("MCOS", class_name, np.ones((6, 1), np.uint32))], fields))


def capture_file(write):
    with TemporaryDirectory() as directory:
        path = Path(directory) / "file"
        write(path)
        return path.read_bytes()


def build_r_workspace(compression="gzip", **objects):
    return capture_file(lambda path: rdata.write_rda(path, objects, compression=compression))


def build_r_object(value):
    return capture_file(lambda path: rdata.write_rds(path, value, compression=None))


def build_spss_file(frame, **options):
    return capture_file(lambda path: pyreadstat.write_sav(frame, path, **options))


def build_stata_file(frame, **options):
    return capture_file(lambda path: frame.to_stata(path, write_index=False, **options))


def build_participant_structs(frames):
    return build_struct_array([convert_to_vectors(rows.drop(columns="participant")) for rows in frames])


R_FRAME = CLEAN.astype({"participant": "category", "choice": "Int32", "reward": "boolean"})
TRIAL_RECORDS = [
    {name: np.zeros((0, 0)) if pd.isna(value) else value for name, value in record.items()}
    for record in CLEAN.to_dict("records")
]
REPRESENTATIONS = {
    "matlab struct of vectors": build_mat_file(results=convert_to_vectors(CLEAN)),
    "matlab loose vectors": build_mat_file(**convert_to_vectors(CLEAN), compress=True),
    "matlab character matrix": build_mat_file(
        **convert_to_vectors(CLEAN) | {"participant": CLEAN.participant.to_numpy(str)}
    ),
    "matlab single precision": build_mat_file(**convert_to_vectors(CLEAN.astype({"rt": np.float32}))),
    "matlab struct array of trials": build_mat_file(log=build_struct_array(TRIAL_RECORDS)),
    "matlab struct array of participants": build_mat_file(
        study=build_struct_array(
            [
                convert_to_vectors(rows) | {"participant": rows.participant.iloc[0]}
                for rows in PARTICIPANT_ROWS
            ]
        )
    ),
    "matlab trials within participants": build_mat_file(
        study=build_struct_array(
            [
                {
                    "participant": rows.participant.iloc[0],
                    "log": build_struct_array(rows.drop(columns="participant").to_dict("records")),
                }
                for rows in PARTICIPANT_ROWS
            ]
        )
    ),
    "matlab cell for each participant": build_mat_file(
        participant=build_cell_vector(["s1", "s2", "s3"]),
        **{
            name: build_cell_vector(rows[name].to_numpy() for rows in PARTICIPANT_ROWS)
            for name in ONE_PARTICIPANT
        },
    ),
    "matlab cell array with a header": build_mat_file(
        log=np.vstack([np.array(CLEAN.columns, object), CLEAN.to_numpy(object)])
    ),
    "r workspace": build_r_workspace(trials=R_FRAME, seed=1),
    "r workspace in xz": build_r_workspace("xz", trials=R_FRAME),
    "r workspace in gzip twice": gzip.compress(build_r_workspace(trials=R_FRAME)),
    "r object": build_r_object(R_FRAME),
    "r list of data frames": build_r_object(
        [rows.reset_index(drop=True) for _, rows in R_FRAME.groupby("participant")]
    ),
    "spss": build_spss_file(CLEAN, row_compress=True),
    "spss compressed": build_spss_file(CLEAN, compress=True),
    "spss with user-missing values and labels": build_spss_file(
        CLEAN.fillna({"choice": 9, "rt": -1}),
        missing_ranges={"choice": [9], "rt": [{"lo": -5, "hi": 0}]},
        variable_value_labels={"choice": {1: "right", 2: "left", 9: "timeout"}},
    ),
    "stata 114": build_stata_file(CLEAN.astype({"rt": float}), version=114),
    "stata with encoded columns": build_stata_file(
        CLEAN.assign(participant=pd.Categorical(CLEAN.participant), reward=CLEAN.reward + 1),
        version=118,
        value_labels={"reward": {1: "0", 2: "1"}},
    ),
    "stata single precision": build_stata_file(CLEAN.astype({"rt": np.float32}), version=118),
    "gzip csv": gzip.compress(CLEAN.to_csv(index=False).encode()),
    "bzip2 json": bz2.compress(CLEAN.to_json(orient="records").encode()),
    "xz parquet": lzma.compress(CLEAN.to_parquet()),
}


@pytest.mark.parametrize("representation", REPRESENTATIONS)
def test_every_representation_gives_the_same_trials(representation):
    assert_same_trials(prepare_trials(REPRESENTATIONS[representation]), prepare_trials(CLEAN))


@pytest.mark.parametrize("representation", REPRESENTATIONS)
def test_truncated_file_is_rejected(representation):
    content = REPRESENTATIONS[representation]
    with pytest.raises(InputError, match="damaged or incomplete"):
        parse_file(content[: len(content) * 2 // 3 + 1])


@pytest.mark.parametrize("representation", ["matlab struct array of participants", "r object"])
def test_corrupt_file_gives_a_table_or_an_input_error(representation):
    rng = np.random.default_rng(0)
    for _ in range(60):
        content = np.frombuffer(REPRESENTATIONS[representation], np.uint8).copy()
        content[rng.integers(0, 700, 3)] = rng.integers(0, 256, 3)
        try:
            assert parse_file(content.tobytes())
        except InputError as error:
            assert error.message


def test_crash_of_the_spss_parser_is_an_input_error(monkeypatch, tmp_path):
    script = tmp_path / "crash.py"
    script.write_text("import os; os._exit(139)")
    monkeypatch.setattr(readstat_process, "__file__", str(script))
    with pytest.raises(InputError, match=r"exited with status 139.*damaged"):
        parse_file(REPRESENTATIONS["spss"])


@pytest.mark.parametrize("build_file", [build_mat_file, build_r_workspace])
def test_trials_are_found_among_other_variables(build_file):
    demographics = pd.DataFrame({"id": [1, 2, 3], "age": [20, 30, 40]})
    tables = {"people": demographics, "log": NUMBERED, "pilot": NUMBERED[:20].assign(reward=1)}
    if build_file is build_mat_file:
        tables = {name: convert_to_vectors(frame) for name, frame in tables.items()}
    expected = prepare_trials(NUMBERED)
    assert_same_trials(prepare_trials(build_file(**tables), sheet="log"), expected)
    assert_same_trials(prepare_trials(build_file(people=tables["people"], log=tables["log"])), expected)
    with pytest.raises(InputError, match=r"data\.sheet"):
        prepare_trials(build_file(**tables))


def test_directory_can_mix_the_formats(tmp_path):
    first, second, third = (rows.reset_index(drop=True) for rows in PARTICIPANT_ROWS)
    (tmp_path / "a.mat").write_bytes(build_mat_file(log=convert_to_vectors(first)))
    (tmp_path / "b.RData").write_bytes(build_r_workspace(log=second.astype({"participant": "category"})))
    third.to_csv(tmp_path / "c.csv.gz", index=False)
    assert_same_trials(prepare_trials(read_path(str(tmp_path))), prepare_trials(CLEAN))


@pytest.mark.parametrize(
    "content",
    [
        build_mat_file(trials=convert_to_vectors(CLEAN), people={"id": [1, 2, 3], "age": [20, 30, 40]}),
        build_r_workspace(trials=R_FRAME, people=pd.DataFrame({"id": [1, 2, 3], "age": [20, 30, 40]})),
    ],
    ids=["matlab", "r"],
)
def test_each_variable_is_a_grid_with_its_name(content):
    row_counts = {grid.notes["sheet"]: len(grid.row_numbers) for grid in parse_file(content)}
    assert row_counts == {"trials": 120, "people": 3}


@pytest.mark.parametrize(("variable", "role"), [("results", "participant"), ("blocks", "block")])
def test_elements_without_an_identifier_are_numbered(variable, role):
    (grid,) = parse_file(build_mat_file(**{variable: build_participant_structs(PARTICIPANT_ROWS)}))
    assert grid.columns[grid.header.index(role)].to_pylist() == NUMBERED.participant.tolist()
    assert grid.notes["assumptions"] == [f"Each element of {variable!r} was read as one {role}."]


def test_element_without_trials_is_reported():
    frames = [PARTICIPANT_ROWS[0], PARTICIPANT_ROWS[1][:1], PARTICIPANT_ROWS[2]]
    (grid,) = parse_file(build_mat_file(results=build_participant_structs(frames)))
    assert set(grid.columns[grid.header.index("participant")].to_pylist()) == {1, 3}
    assert grid.notes["assumptions"][1].endswith("were not read: 2.")


def test_loop_variables_of_a_workspace_are_not_columns():
    vectors = convert_to_vectors(ONE_PARTICIPANT.rename(columns={"reward": "outcome"}))
    (grid,) = parse_file(build_mat_file(**vectors, reward=1, block=4, subject="s9"))
    assert grid.header == ["trial", "choice", "outcome", "rt", "subject"]


def test_trial_fields_with_a_value_for_each_option_become_numbered_columns():
    records = [record | {"stimulus": [3, 4], "probability": [0.2, 0.8]} for record in TRIAL_RECORDS]
    (grid,) = parse_file(build_mat_file(log=build_struct_array(records)))
    assert grid.header[5:] == ["stimulus1", "stimulus2", "probability1", "probability2"]
    assert grid.columns[6].to_pylist() == [4] * 120


def test_string_of_keys_is_a_column():
    rows = PARTICIPANT_ROWS[1].drop(columns="participant")
    keys = "".join(rows.choice.map({1: "f", 2: "j"}))
    content = build_mat_file(**convert_to_vectors(rows) | {"choice": keys})
    assert_same_model_inputs(prepare_trials(content), prepare_trials(PARTICIPANT_ROWS[1]))


def test_matrix_takes_the_names_saved_beside_it():
    shuffled = NUMBERED.iloc[:, ::-1]
    content = build_mat_file(data=shuffled.to_numpy(), colheaders=build_cell_vector(shuffled.columns))
    assert_same_trials(prepare_trials(content), prepare_trials(NUMBERED))


def test_matrix_whose_values_identify_its_columns_is_read_with_an_assumption():
    frame = NUMBERED.drop(columns="rt")
    content = build_mat_file(results=frame.to_numpy())
    assert_same_trials(prepare_trials(content), prepare_trials(frame))
    assert "read as participant, trial, choice, reward" in prepare_trials(content).reading["assumptions"][0]


def test_vector_of_a_similar_length_is_reported():
    (grid,) = parse_file(build_mat_file(**convert_to_vectors(CLEAN), pair=np.ones(130)))
    assert "'pair'" in grid.notes["assumptions"][0]


def build_unequal_participants():
    records = [convert_to_vectors(rows) for rows in PARTICIPANT_ROWS]
    records[1]["reward"] = records[1]["reward"][:-1]
    return build_struct_array(records)


def build_oversized_cell_array():
    content = build_mat_file(cells=build_cell_vector(["a", "b", "c"]))
    return content.replace(struct.pack("<II", 1, 3), struct.pack("<II", 40_000, 40_000), 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM" + bytes(400), "version 7.3.*'-v7'"),
        (build_mat_file(log=build_opaque_object("table")), r"writetable\(log, 'trials.csv'\)"),
        (
            build_mat_file(
                log=convert_to_vectors(ONE_PARTICIPANT) | {"subject": build_opaque_object("string")}
            ),
            r"cellstr\(subject\)",
        ),
        (build_mat_file(data=NUMBERED.to_numpy()), "'data' is a 120 by 5 matrix"),
        (build_mat_file(data=NUMBERED.to_numpy()[:, [0, 1, 3, 2]]), "120 by 4 matrix"),
        (build_mat_file(choice=np.ones((3, 40)), reward=np.ones((3, 40))), "3 by 40 matrix"),
        (build_mat_file(choice=np.ones(40), reward=np.ones(39)), r"choice \(40\), reward \(39\)"),
        (build_mat_file(**convert_to_vectors(CLEAN), block=np.ones(119)), "'block' has 119 values"),
        (build_mat_file(study=build_unequal_participants()), "element 2 of 'study' have different lengths"),
        (build_oversized_cell_array(), "has the dimensions"),
        (build_r_workspace(seed=1), r"no data frame; its objects are \['seed'\]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_are_rejected_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        parse_file(content)


def encode_r_sequence(length, start, step):
    """Return an .rds file of list(a = sequence, b = sequence), stored as R stores `start:stop`."""

    def encode_string(text):
        return struct.pack(">II", 0x40009, len(text)) + text

    def encode_symbol(name):
        return struct.pack(">I", 1) + encode_string(name)

    pair, null = struct.pack(">I", 2), struct.pack(">I", 254)
    description = pair + encode_symbol(b"compact_intseq") + null
    sequence = struct.pack(">I", 238) + description + struct.pack(">IIddd", 14, 3, length, start, step) + null
    names = struct.pack(">II", 16, 2) + encode_string(b"a") + encode_string(b"b")
    attributes = struct.pack(">I", 0x402) + encode_symbol(b"names") + names + null
    return b"X\n" + struct.pack(">IIIII", 2, 0x40000, 0x20300, 0x213, 2) + 2 * sequence + attributes


def test_descending_r_sequence_is_complete():
    (grid,) = parse_file(encode_r_sequence(5, 5, -1))
    assert grid.columns[0].to_pylist() == [5, 4, 3, 2, 1]


def test_long_r_sequence_is_rejected_before_it_is_expanded():
    with pytest.raises(InputError, match="the limit is"):
        parse_file(encode_r_sequence(2e9, 1, 1))


def test_declared_row_count_is_checked_before_allocation():
    content = bytearray(REPRESENTATIONS["stata 114"])
    content[6:10] = struct.pack("<I", 19_000_000)
    with pytest.raises(InputError, match="95,000,000 cells"):
        parse_file(bytes(content))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_unpacked_size_is_limited(monkeypatch, compress):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES_OF_SMALL_FILE", 100_000)
    with pytest.raises(InputError, match="too many bytes unpacked"):
        parse_file(compress(b"a,b\n" + b"1,2\n" * 200_000))


def test_unpacked_size_of_a_matlab_variable_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES_OF_SMALL_FILE", 100_000)
    variable = zlib.compress(bytes(10**6))
    with pytest.raises(InputError, match="too many bytes unpacked"):
        parse_file(build_mat_file() + struct.pack("<II", 15, len(variable)) + variable)
