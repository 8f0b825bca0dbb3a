"""SPSS (.sav and .zsav) and Stata (.dta) files."""

import pickle
import re
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

import pandas as pd

from learnfit.data import limits
from learnfit.data.cells import format_value
from learnfit.data.formats import readstat_process
from learnfit.data.formats.grid import Grid
from learnfit.data.formats.messages import DAMAGED_FILE_HINT
from learnfit.data.formats.typed_columns import build_typed_grid, get_key_role
from learnfit_schemas.errors import InputError

_SPSS_SIGNATURES = (b"$FL2", b"$FL3")
# Before Stata 13, a file starts with its release number, its byte order and the constant 1.
_STATA_SIGNATURE = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
_TIMEOUT_SECONDS = 300
_NUMERIC_LABEL = re.compile(r"\s*[+-]?\d*\.?\d+\s*")


def is_spss_or_stata(content: bytes) -> bool:
    return content.startswith(_SPSS_SIGNATURES) or _STATA_SIGNATURE.match(content) is not None


def parse_spss_or_stata(content: bytes) -> Grid:
    """Return the table in `content`. User-defined and extended missing values become missing."""
    is_spss = content.startswith(_SPSS_SIGNATURES)
    program = "SPSS" if is_spss else "Stata"
    result = _run_parser(content, "read_sav" if is_spss else "read_dta")
    if "error" in result:
        raise InputError(f"The {program} file cannot be opened ({result['error']}). {DAMAGED_FILE_HINT}")
    row_count, column_count = result["shape"]
    limits.check_expansion(row_count, column_count, len(content))
    if not result["columns"] or any(len(values) != row_count for values in result["columns"].values()):
        raise InputError(f"The {program} file has no complete table. {DAMAGED_FILE_HINT}")
    columns = {}
    for name, values in result["columns"].items():
        column = _apply_value_labels(name, pd.Series(values), result["value_labels"].get(name, {}))
        # The library widens Stata's default type to double. `build_typed_grid` recovers its decimal values.
        is_single_precision = result["storage_types"].get(name) == "float" and column.dtype.kind == "f"
        columns[name] = column.to_numpy("float32" if is_single_precision else None)
    return build_typed_grid(columns, {"format": program.lower()})


def _run_parser(content: bytes, function_name: str) -> dict[str, Any]:
    """Return the result of `readstat_process` for `content`, or the `error` that stopped it."""
    cell_limit = limits.compute_cell_limit(len(content))
    command = [sys.executable, "-P", readstat_process.__file__, function_name, str(cell_limit)]
    try:
        process = subprocess.run(
            command, input=content, capture_output=True, timeout=_TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return {"error": f"parsing it took more than {_TIMEOUT_SECONDS} seconds"}
    if process.returncode != 0:
        return {"error": f"its parser exited with status {process.returncode}"}
    result: dict[str, Any] = pickle.loads(process.stdout)
    return result


def _apply_value_labels(name: Any, column: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Return the labels of `column` if they are participants' names or numbers, and otherwise its codes.

    Codes give the order of options and blocks, which labels would lose. But Stata's `encode` and R's factors
    store the values "0" and "1" as codes 1 and 2, so that only the labels are the data.
    """
    if not labels:
        return column
    used_labels = [labels.get(code) for code in column.dropna().unique()]
    if None in used_labels or len(set(used_labels)) < len(used_labels):
        return column
    is_numeric = all(_NUMERIC_LABEL.fullmatch(str(label)) for label in used_labels)
    return column.map(labels) if is_numeric or get_key_role(format_value(name)) == "participant" else column
