"""JSON records: a list of objects, an object that holds one such list, or one object on each line."""

import json
import re
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from learnfit.data import limits
from learnfit.data.cells import format_value
from learnfit.data.formats.grid import Grid
from learnfit_schemas.errors import InputError

_JSON_START = re.compile(r'\s*(\[\s*[\[\]{]|\{\s*["}])')
_NON_WHITESPACE = re.compile(r"\S")


def is_json(text: str) -> bool:
    return _JSON_START.match(text) is not None


def parse_json_records(text: str) -> Grid:
    """Return a table with one row for each record in `text` and one text column for each key."""
    try:
        records = _decode_records(text)
        keys = list(dict.fromkeys(chain.from_iterable(records)))
        limits.check_expansion(len(records), len(keys), len(text))
        columns = [
            pa.chunked_array([[_format_cell(record.get(key)) for record in records]], pa.string())
            for key in keys
        ]
    except (ValueError, RecursionError) as error:
        raise InputError(f"The JSON cannot be read ({error}).") from None
    if len(records) == 1 and keys and all(isinstance(value, list | dict) for value in records[0].values()):
        raise InputError('This JSON holds columns, not records. From pandas, save it with orient="records".')
    header = [format_value(key).strip() for key in keys]
    return Grid(header, columns, np.arange(1, len(records) + 1), {"format": "json"})


def _decode_records(text: str) -> list[dict[str, Any]]:
    # Numbers are kept as text, so that `parse_column` treats them as it does those of other formats.
    decoder = json.JSONDecoder(
        parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_build_record
    )
    records = []
    offset = 0
    while next_token := _NON_WHITESPACE.search(text, offset):
        value, offset = decoder.raw_decode(text, next_token.start())
        if isinstance(value, list):
            records.extend(value)
        else:
            records.append(value)
    if len(records) == 1 and isinstance(records[0], dict):
        record_lists = [value for value in records[0].values() if _is_record_list(value)]
        if len(record_lists) == 1:
            records = record_lists[0]
    if not all(isinstance(record, dict) for record in records):
        raise InputError('JSON data must be records, as in [{"participant": "s1", "trial": 1, ...}, ...].')
    return records


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)


def _build_record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a record has the same key twice")
    return record


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value)
