"""The table encoders, and the codec of batch outputs."""

import csv
import json
from io import BytesIO, StringIO

import numpy as np
import pandas as pd
import pytest

from learnfit_api.formats import TABLE_FORMATS, slice_chunks
from learnfit_workers.store.codec import MAX_CHUNK_ROWS, decode_output, encode_output, split_into_chunks

READERS = {
    "json": lambda content: pd.DataFrame(json.loads(content, parse_constant=pytest.fail)),
    "csv": lambda content: pd.read_csv(BytesIO(content)),
    "parquet": lambda content: pd.read_parquet(BytesIO(content)),
}


def encode_frames(table_format, *frames):
    return b"".join(TABLE_FORMATS[table_format].encode_chunks(split_into_chunks(frames)))


@pytest.mark.parametrize("table_format", TABLE_FORMATS)
def test_floats_round_trip_exactly(table_format):
    numbers = np.random.default_rng(1).integers(0, 2**64, 2 * MAX_CHUNK_ROWS + 7, dtype=np.uint64).view(float)
    numbers[:5] = np.nan, 0.1 + 0.2, 5e-324, -1.7976931348623157e308, 3.0
    frame = pd.DataFrame({"x": numbers, "name": 'é, "q"\n', "flag": np.isnan(numbers), "n": -3})
    content = encode_frames(table_format, frame[:0], frame[:10], frame[10:])
    pd.testing.assert_frame_equal(READERS[table_format](content), frame, check_exact=True)


def test_json_encodes_nan_and_infinity_as_null():
    assert json.loads(encode_frames("json", pd.DataFrame({"x": [np.nan, np.inf]}))) == [{"x": None}] * 2


def test_empty_table_keeps_its_columns():
    empty_frame = pd.DataFrame({"x": [1.0], "name": ["a"]})[:0]
    assert encode_frames("json", empty_frame) == b"[]"
    for table_format in ("csv", "parquet"):
        assert list(READERS[table_format](encode_frames(table_format, empty_frame))) == ["x", "name"]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_csv_escapes_formulas_but_not_negative_numbers(dtype):
    formulas = ["=cmd(1)", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "-1\n=2"]
    non_formulas = ["-1", "-1.5e-3", "a=b", "s07"]
    frame = pd.DataFrame({"=head": pd.Series(formulas + non_formulas, dtype=dtype), "x": -0.5})
    header, *rows = csv.reader(StringIO(encode_frames("csv", frame).decode(), newline=""))
    assert header == ["'=head", "x"]
    assert rows == [[f"'{text}", "-0.5"] for text in formulas] + [[text, "-0.5"] for text in non_formulas]


@pytest.mark.parametrize("offset", [0, 5, MAX_CHUNK_ROWS, MAX_CHUNK_ROWS + 5, 3 * MAX_CHUNK_ROWS])
@pytest.mark.parametrize("limit", [None, 0, 3, MAX_CHUNK_ROWS])
def test_slice_chunks_matches_list_slicing(offset, limit):
    rows = list(range(2 * MAX_CHUNK_ROWS + 1))
    chunks = list(slice_chunks(split_into_chunks([pd.DataFrame({"row": rows})]), offset, limit))
    assert chunks
    assert [row for chunk in chunks for row in chunk["row"].to_pylist()] == rows[offset:][:limit]


def test_batch_output_round_trips():
    frame = pd.DataFrame(
        {"participant": ["007", None], "x": [np.nan, 0.1], "n": pd.array([1, None]), "ok": [True, False]}
    )
    array = np.arange(6, dtype=np.float32).reshape(2, 3).T
    output = decode_output(encode_output({"file": frame, "a:b/c": array, "none": frame[:0]}))
    pd.testing.assert_frame_equal(output["file"], frame, check_exact=True)
    pd.testing.assert_frame_equal(output["none"], frame[:0])
    np.testing.assert_array_equal(output["a:b/c"], array, strict=True)


def test_batch_output_is_never_pickled():
    with pytest.raises(ValueError, match="allow_pickle"):
        encode_output({"objects": np.array([{}])})
