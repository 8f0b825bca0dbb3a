"""MATLAB files (.mat) of versions 5 to 7."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np
lazy from scipy.io import matlab

from learnfit.data.formats.grid import Grid
from learnfit.data.formats.matlab_validation import HEADER_SIZE, MatFileValidator
from learnfit.data.formats.messages import DAMAGED_FILE_HINT
from learnfit.data.formats.variables import (
    OpaqueObject,
    VariableTable,
    convert_tables_to_grids,
    find_tables,
    pack_values,
)
from learnfit.data.names import deduplicate_names
from learnfit_schemas.errors import InputError

# The last four bytes of the header: the version and the byte order.
_VERSION_5_MARKS = (b"\0\x01IM", b"\x01\0MI")
_VERSION_7_3_MARKS = (b"\0\x02IM", b"\x02\0MI")
# Beside a variable that cannot be read, a shorter table is taken to be the experiment's settings.
_MIN_TRIAL_COUNT = 10
_STANDARD_COLUMN_NAMES = ("participant", "trial", "choice", "reward")


def is_matlab(content: bytes) -> bool:
    return _get_version_mark(content) in _VERSION_5_MARKS + _VERSION_7_3_MARKS


def parse_matlab(content: bytes) -> list[Grid]:
    """Return a table for each struct, struct array, cell array with a header, or set of loose vectors."""
    if _get_version_mark(content) in _VERSION_7_3_MARKS:
        raise InputError(
            "The file is in MATLAB's version 7.3 format (HDF5), which is not supported. In MATLAB, load it "
            "and save it again with save('trials.mat', '-v7')."
        )
    try:
        unpacked_size = MatFileValidator(content).validate_file()
        loaded = matlab.loadmat(BytesIO(content), spmatrix=False)
        variables = _convert_fields({name: value for name, value in loaded.items() if name[:2] != "__"})
    except InputError:
        raise
    except Exception as error:  # SciPy reports damaged input with many built-in errors.
        raise InputError(f"The MATLAB file cannot be opened ({error}). {DAMAGED_FILE_HINT}") from None
    tables = find_tables(variables)
    if all(table.row_count < _MIN_TRIAL_COUNT for table in tables.values()):
        leaves = dict(_iterate_leaves(variables, ""))
        _reject_table_objects(leaves)
        tables = _name_matrix_columns(leaves, has_other_tables=bool(tables)) or tables
        if not tables:
            sizes = ", ".join(f"{path} ({np.size(leaves[path])})" for path in list(leaves)[:10]) or "none"
            raise InputError(
                f"The MATLAB file has no table of trials. Its variables, with their sizes, are: {sizes}. "
                "Save one vector for each column, all of the same length, or a struct array of trials."
            )
    return convert_tables_to_grids(tables, "matlab", unpacked_size)


def _get_version_mark(content: bytes) -> bytes:
    return content[HEADER_SIZE - 4 : HEADER_SIZE]


def _convert_value(value: Any) -> Any:
    """Convert a result of `loadmat` to one of the values that `find_tables` takes."""
    if not isinstance(value, np.ndarray) or value.size == 0:
        return None
    if type(value) is not np.ndarray:
        if isinstance(value, matlab.MatlabOpaque):
            return OpaqueObject(str(np.ravel(value["_Class"])[0]))
        return None
    kind = value.dtype.kind
    if kind in "biufU":
        if value.size == 1:
            # The shortest decimal form of a single-precision number recovers the value that was stored.
            return float(str(value.flat[0])) if value.dtype == np.float32 else value.item()
        return value.squeeze().astype(object) if kind == "U" else value.squeeze()
    if value.dtype.names:
        records = [
            _convert_fields(dict(zip(value.dtype.names, record, strict=True)))
            for record in value.ravel(order="F").tolist()
        ]
        return records[0] if len(records) == 1 else records
    return _convert_cell_array(value.squeeze()) if kind == "O" else None


def _convert_cell_array(cells: np.ndarray) -> Any:
    values = [_convert_value(cell) for cell in cells.ravel(order="F")]
    if len(values) == 1:
        return values[0]
    if cells.ndim == 2:
        columns = [values[start : start + len(cells)] for start in range(0, len(values), len(cells))]
        header = [column[0] for column in columns]
        if _is_header(header):
            fields = zip(deduplicate_names(header), columns, strict=True)
            return VariableTable.from_fields(
                {name: pack_values(column[1:]) for name, column in fields}, len(cells) - 1
            )
    packed = pack_values(values)
    return packed if isinstance(packed, list) else packed.reshape(cells.shape, order="F")


def _convert_fields(raw_fields: dict[str, Any]) -> dict[str, Any]:
    """Convert `raw_fields`. A matrix takes its column names from the one list of names that fits it."""
    fields = {name: _convert_value(value) for name, value in raw_fields.items()}
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    for name, matrix in arrays.items():
        if matrix.ndim != 2 or len(matrix) <= matrix.shape[1]:
            continue
        headers = {
            tuple(array)
            for array_name, array in arrays.items()
            if array.shape == matrix.shape[1:] and _is_header(array) and _is_header_name(array_name)
        }
        if len(headers) == 1:
            fields[name] = VariableTable(dict(zip(headers.pop(), matrix.T, strict=True)))
    return fields


def _is_header(cells: Any) -> bool:
    return all(isinstance(cell, str) for cell in cells) and len(set(cells)) == len(cells)


def _is_header_name(name: str) -> bool:
    return any(stem in name.lower() for stem in ("col", "head", "hdr", "name", "label", "var", "field"))


def _iterate_leaves(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield the path and value of each scalar, array and opaque object, from the first of any elements."""
    for name, value in fields.items():
        if isinstance(value, list):
            yield from _iterate_leaves({f"{name}(1)": value[0]}, prefix)
        elif isinstance(value, dict):
            yield from _iterate_leaves(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, value


def _reject_table_objects(leaves: dict[str, Any]) -> None:
    for path, value in leaves.items():
        if isinstance(value, OpaqueObject) and value.class_name in {"table", "timetable", "dataset"}:
            raise InputError(
                f"{path!r} is a MATLAB {value.class_name} object, which only MATLAB can decode. "
                f"Export it with writetable({path}, 'trials.csv')."
            )


def _name_matrix_columns(leaves: dict[str, Any], *, has_other_tables: bool) -> dict[str, VariableTable]:
    """Return the only matrix in `leaves` if its values identify its columns, or raise `InputError`."""
    matrices = {
        path: value
        for path, value in leaves.items()
        if isinstance(value, np.ndarray) and value.ndim > 1
        if not has_other_tables or max(value.shape) >= _MIN_TRIAL_COUNT
    }
    if not matrices:
        return {}
    path, matrix = max(matrices.items(), key=lambda item: item[1].size)
    if len(matrices) == 1 and "(" not in path and _has_standard_columns(matrix):
        assumption = (
            f"The matrix {path!r} has no column names. From their order and values, its columns were read as "
            f"{', '.join(_STANDARD_COLUMN_NAMES)}."
        )
        columns = dict(zip(_STANDARD_COLUMN_NAMES, matrix.T, strict=True))
        return {path: VariableTable(columns, assumptions=[assumption])}
    raise InputError(
        f"{path!r} is a {' by '.join(map(str, matrix.shape))} matrix, and nothing says what its rows and "
        "columns are. If each row is a trial, save a cell array beside it that names every column, as in "
        "columns = {'participant', 'trial', 'choice', 'reward'}. Otherwise save one vector for each column, "
        "with one value for each trial of each participant."
    )


def _has_standard_columns(matrix: np.ndarray) -> bool:
    """Return whether the columns are an identifier, a count from 1 within it, options from 1, and 0 or 1."""
    if matrix.shape[1:] != (len(_STANDARD_COLUMN_NAMES),) or matrix.dtype.kind not in "iuf":
        return False
    identifiers, trial_numbers, choices, rewards = matrix.T.astype(float)
    is_start = np.append(True, identifiers[1:] != identifiers[:-1])
    start_indices = np.flatnonzero(is_start)
    expected_trial_numbers = np.arange(len(matrix)) - start_indices[np.cumsum(is_start) - 1] + 1
    options = np.unique(choices[~np.isnan(choices)])
    return bool(
        len(np.unique(identifiers)) == len(start_indices) <= len(matrix) / _MIN_TRIAL_COUNT
        and np.array_equal(trial_numbers, expected_trial_numbers)
        and len(options) > 1
        and np.array_equal(options, np.arange(1, len(options) + 1))
        and np.array_equal(np.unique(rewards[~np.isnan(rewards)]), [0, 1])
    )
