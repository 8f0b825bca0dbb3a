"""Datasets read back from the store."""

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import select, update

from learnfit.data.read import read_files
from learnfit_workers.store import datasets, schema
from learnfit_workers.store.codec import decode_output, encode_output, encode_text_table

TEXT_FILES = [
    ("a.csv", b"id,choice,note\n007,1,nan\n\n007,,\n"),
    ("b.tsv", "choice\tgröße\n2\t1.50\n".encode()),
    ("b2.csv", b"Choice,Note\n1,x\n"),
    ("b3.csv", b""),
]
PARQUET_FILE = ("c.parquet", pd.DataFrame({"choice": [1, 2]}).to_parquet())


@pytest.mark.parametrize(
    ("files", "parsed_row_count"),
    [(TEXT_FILES, 1), ([*TEXT_FILES, PARQUET_FILE], 0)],
    ids=["text", "with_parquet"],
)
def test_stored_dataset_equals_its_parsed_files(store, files, parsed_row_count):
    stored = datasets.load_table(store, datasets.create_dataset(store, files).id)
    expected = read_files(files)
    assert len(store.fetch_rows(select(schema.parsed_datasets))) == parsed_row_count
    pd.testing.assert_frame_equal(stored.frame, expected.frame)
    np.testing.assert_equal(list(map(vars, stored.source_files)), list(map(vars, expected.source_files)))


def store_as_released(store, files):
    """Store `files` as 0.2.0 did: in upload order, with no `sheets` and a parsed table without a version."""
    dataset_id = datasets.create_dataset(store, files).id
    description = datasets.get_dataset(store, dataset_id).model_dump(include={"bytes", "rows", "columns"})
    stale_table = decode_output(encode_text_table(read_files([("stale.csv", b"a,b\n1,2\n")])))
    del stale_table["parser_version"]
    with store.begin_transaction() as connection:
        description["files"] = [name for name, _ in files]
        connection.execute(update(schema.datasets).values(description=description))
        connection.execute(update(schema.parsed_datasets).values(content=encode_output(stale_table)))
        for position, (_, content) in enumerate(files):
            is_file = schema.files.c.position == position
            connection.execute(update(schema.files).where(is_file).values(content=content))
    return dataset_id


@pytest.mark.parametrize(
    ("names", "expected_names"),
    [
        (["run/b1.csv", "run/b10.csv", "run/b2.csv"], ["run/b1", "run/b2", "run/b10"]),
        (["pre.csv", "post.csv"], ["pre", "post"]),
    ],
    ids=["directory_order", "own_order"],
)
def test_released_dataset_is_parsed_again_from_its_files(store, names, expected_names):
    files = [(name, f"origin,choice\n{name.removesuffix('.csv')},1\n".encode()) for name in names]
    table = datasets.load_table(store, store_as_released(store, files))
    assert table.frame["origin"].tolist() == expected_names
    assert [file.participant for file in table.source_files] == expected_names


def test_only_data_files_are_stored_in_natural_order(store):
    content = b"choice,reward\n1,0\n"
    uploads = [("s10.csv", content), ("s10.psydat", b"\x80\0"), ("s2.csv", content), (".DS_Store", b"\0")]
    assert datasets.create_dataset(store, uploads).files == ["s2.csv", "s10.csv"]
