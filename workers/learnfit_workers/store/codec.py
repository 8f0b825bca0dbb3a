"""Serialisation of batch outputs and tables. Nothing is pickled, so stored bytes cannot run as code."""

import json
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import learnfit
from learnfit.core.plan import BatchOutput
from learnfit.data.read import RawTable, SourceFile

MAX_CHUNK_ROWS = 20_000


def encode_table(table: pa.Table) -> bytes:
    """Return `table` as an LZ4-compressed Arrow IPC stream."""
    buffer = BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(buffer, table.schema, options=options) as writer:
        writer.write_table(table.combine_chunks())
    return buffer.getvalue()


def decode_table(content: bytes) -> pa.Table:
    return pa.ipc.open_stream(content).read_all()


def encode_output(output: BatchOutput) -> bytes:
    """Return `output` as an .npz archive whose keys are `array:<name>` and `frame:<name>`."""
    arrays: dict[str, Any] = {}
    for name, value in output.items():
        if isinstance(value, pd.DataFrame):
            arrays[f"frame:{name}"] = np.frombuffer(encode_table(pa.Table.from_pandas(value)), np.uint8)
        else:
            arrays[f"array:{name}"] = value
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def decode_output(content: bytes) -> BatchOutput:
    output: BatchOutput = {}
    with np.load(BytesIO(content), allow_pickle=False) as arrays:
        for key, array in arrays.items():
            kind, name = key.split(":", 1)
            output[name] = decode_table(array.tobytes()).to_pandas() if kind == "frame" else array
    return output


def encode_text_table(table: RawTable) -> bytes | None:
    """Serialise `table`, or return None unless all its cells are text, which alone round-trips exactly.

    The content records the version of learnfit, because another version may parse the same files differently.
    """
    if not (table.frame.dtypes == "str").all():
        return None
    records = [
        {
            "name": source_file.name,
            "default_participant": source_file.participant,
            "columns": source_file.columns,
            "row_count": len(source_file.rows),
            "parse_metadata": source_file.notes,
            "spellings": source_file.spellings,
        }
        for source_file in table.source_files
    ]
    return encode_output(
        {
            "parser_version": np.array(learnfit.__version__),
            "cells": table.frame.astype("category"),
            "row_numbers": np.concatenate([source_file.rows for source_file in table.source_files]),
            "source_files": np.frombuffer(json.dumps(records).encode(), np.uint8),
        }
    )


def decode_text_table(content: bytes) -> RawTable | None:
    """Return the table that `encode_text_table` serialised, or None if another version of learnfit did."""
    with np.load(BytesIO(content), allow_pickle=False) as arrays:
        if str(arrays.get("array:parser_version")) != learnfit.__version__:
            return None
    stored: dict[str, Any] = decode_output(content)
    cells = {name: pa.array(column).cast(pa.large_string()) for name, column in stored["cells"].items()}
    records = json.loads(stored["source_files"].tobytes())
    file_boundaries = np.cumsum([record["row_count"] for record in records])[:-1]
    source_files = [
        SourceFile(
            name=record["name"],
            participant=record["default_participant"],
            columns=record["columns"],
            rows=row_numbers,
            notes=record["parse_metadata"],
            spellings=record["spellings"],
        )
        for record, row_numbers in zip(records, np.split(stored["row_numbers"], file_boundaries), strict=True)
    ]
    return RawTable(pa.table(cells).to_pandas(), source_files)


def split_into_chunks(frames: Iterable[pd.DataFrame]) -> Iterator[pa.Table]:
    """Yield the rows of `frames` as one or more chunks of one schema and at most `MAX_CHUNK_ROWS` rows."""
    schema = None
    for group in _group_frames(frames):
        table = pa.Table.from_pandas(pd.concat(group, ignore_index=True), schema, preserve_index=False)
        schema = table.schema
        for start in range(0, max(len(table), 1), MAX_CHUNK_ROWS):
            yield table.slice(start, MAX_CHUNK_ROWS)


def _group_frames(frames: Iterable[pd.DataFrame]) -> Iterator[list[pd.DataFrame]]:
    """Group consecutive `frames` that fit in one chunk. A longer frame is a group by itself."""
    group: list[pd.DataFrame] = []
    row_count = 0
    for frame in frames:
        if row_count and row_count + len(frame) > MAX_CHUNK_ROWS:
            yield group
            group = []
            row_count = 0
        group.append(frame)
        row_count += len(frame)
    yield group
