"""Finding tables among the variables of a MATLAB or R file.

A value is a scalar, a NumPy vector or matrix, a `VariableTable`, an `OpaqueObject`, a mapping of fields, a
list of values, or None if it is empty.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from learnfit.core.formatting import format_list
from learnfit.data import limits
from learnfit.data.formats.grid import Grid
from learnfit.data.formats.typed_columns import build_typed_grid, get_key_role
from learnfit_schemas.errors import InputError

# A trial can have this many values in a field, such as one for each option. They become numbered columns.
_MAX_VALUES_PER_TRIAL = 4
# MATLAB stores the keys of successive trials as one string. A shorter string is taken to be a name.
_MIN_KEY_SEQUENCE_LENGTH = 10
_MAX_LISTED_NAMES = 20

type _Fields = Mapping[str, Any]


@dataclass(frozen=True)
class OpaqueObject:
    """An object that the file's parser cannot decode."""

    class_name: str


@dataclass(frozen=True, eq=False)
class VariableTable:
    """Named columns of equal length."""

    columns: dict[str, np.ndarray]
    # The fields beside the columns that do not have one value for each row.
    ignored_names: list[str] = field(default_factory=list)
    # Sentences on what was inferred.
    assumptions: list[str] = field(default_factory=list)

    @property
    def row_count(self) -> int:
        return max(map(len, self.columns.values()), default=0)

    @classmethod
    def from_fields(cls, fields: _Fields, row_count: int) -> Self:
        """Return the `fields` that have `row_count` values. A narrow matrix gives numbered columns."""
        columns = {}
        ignored_names = []
        for name, value in fields.items():
            if _is_scalar(value) and row_count == 1:
                value = pack_values([value])
            if isinstance(value, np.ndarray) and value.ndim == 2 and len(value) != row_count:
                value = value.T
            shape: tuple[int, ...] = value.shape if isinstance(value, np.ndarray) else ()
            if shape == (row_count,):
                columns[name] = value
            elif len(shape) == 2 and shape[0] == row_count and shape[1] <= _MAX_VALUES_PER_TRIAL:
                numbered = {f"{name}{number}": column for number, column in enumerate(value.T, 1)}
                columns |= {key: column for key, column in numbered.items() if key not in fields}
            elif value is not None:
                ignored_names.append(name)
        return cls(columns, ignored_names)


def pack_values(values: Sequence[Any]) -> Any:
    """Return `values` as a vector if all are scalars or None, and otherwise as a list."""
    if not all(value is None or _is_scalar(value) for value in values):
        return list(values)
    if all(value is None or isinstance(value, float) for value in values):
        return np.array(values, float)
    return np.array(values, object)


def find_tables(variables: _Fields) -> dict[str, VariableTable]:
    """Return the tables in a file's `variables`, keyed by a path such as `results.trials`."""
    try:
        return _find_field_tables(variables, "", {})
    except RecursionError:
        raise InputError("The variables are nested too deeply. Save the trials alone.") from None


def convert_tables_to_grids(tables: Mapping[str, VariableTable], format_name: str, size: int) -> list[Grid]:
    """Return a grid for each of `tables`, which came from `size` bytes."""
    grids = []
    for path, table in tables.items():
        limits.check_expansion(table.row_count, len(table.columns), size)
        notes: dict[str, Any] = {"format": format_name, "sheet": path}
        if table.ignored_names:
            notes["ignored_variables"] = table.ignored_names[:_MAX_LISTED_NAMES]
        if table.assumptions:
            notes["assumptions"] = table.assumptions
        grids.append(build_typed_grid(table.columns, notes))
    return grids


def _find_value_tables(value: Any, path: str, identifiers: _Fields) -> dict[str, VariableTable]:
    """Return the tables in `value`. `identifiers` are the scalars that name its participant or session."""
    if isinstance(value, VariableTable):
        return {path: _add_constants(value, identifiers)} if value.columns else {}
    if isinstance(value, dict):
        return _find_field_tables(value, path, identifiers)
    if isinstance(value, list):
        return _find_element_tables(value, path, identifiers)
    return {}


def _find_field_tables(fields: _Fields, path: str, identifiers: _Fields) -> dict[str, VariableTable]:
    """Return a table for each length that two or more vectors share, and the tables nested in `fields`."""
    scalars = {name: value for name, value in fields.items() if _is_scalar(value)}
    identifiers = {
        **identifiers,
        **{
            name: value for name, value in scalars.items() if get_key_role(name) in {"participant", "session"}
        },
    }
    # The other scalars of a saved workspace include loop variables, such as the last trial's `choice`.
    constants = {name: value for name, value in scalars.items() if path and get_key_role(name) != "trial"}
    names_by_length = defaultdict(list)
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and value.ndim == 1 and len(value) > 1:
            names_by_length[len(value)].append(name)
    lengths = sorted((length for length, names in names_by_length.items() if len(names) > 1), reverse=True)
    own_path = path or "variables"
    tables: dict[str, VariableTable] = {}
    for length in lengths:
        if tables and length <= _MAX_VALUES_PER_TRIAL:
            break
        _reject_opaque_columns(fields)
        key_sequences = {
            name: np.array(list(value), object)
            for name, value in scalars.items()
            if isinstance(value, str) and len(value) == length >= _MIN_KEY_SEQUENCE_LENGTH
            if name not in identifiers
        }
        table = VariableTable.from_fields({**fields, **key_sequences}, length)
        table = replace(table, assumptions=_describe_ignored_columns(fields, table))
        table_path = f"{own_path} ({names_by_length[length][0]})" if tables else own_path
        tables[table_path] = _add_constants(table, {**identifiers, **constants})

    # Cell arrays such as choice{s} and reward{s} hold one vector for each participant.
    ragged_fields = {
        name: value
        for name, value in fields.items()
        if isinstance(value, list) and all(item is None or isinstance(item, np.ndarray) for item in value)
    }
    if len(ragged_fields) > 1 and len(element_counts := set(map(len, ragged_fields.values()))) == 1:
        element_fields = ragged_fields | {
            name: fields[name] for name in names_by_length[element_counts.pop()]
        }
        elements = [
            dict(zip(element_fields, values, strict=True))
            for values in zip(*element_fields.values(), strict=True)
        ]
        tables |= _find_element_tables(elements, f"{own_path} (cells)" if tables else own_path, identifiers)
    for name, value in fields.items():
        tables |= _find_value_tables(value, f"{path}.{name}" if path else name, identifiers)
    return tables


def _find_element_tables(elements: list[Any], path: str, identifiers: _Fields) -> dict[str, VariableTable]:
    """Return the tables of a struct array or a list, whose elements are trials or hold many trials each."""
    tables = {}
    records = [element for element in elements if isinstance(element, dict)]
    record_table = _convert_records(records)
    has_record_table = len(record_table.columns) > 1
    if record_table.ignored_names or not has_record_table:
        parts_by_path: dict[str, dict[int, VariableTable]] = defaultdict(dict)
        for number, element in enumerate(elements, 1):
            for part_path, part in _find_value_tables(element, path, identifiers).items():
                parts_by_path[part_path][number] = part
        for part_path, parts in parts_by_path.items():
            if part_path == path:
                _reject_unequal_vectors(elements, parts, path)
            table = tables[part_path] = _concatenate_parts(parts, path)
            if absent_numbers := [number for number in range(1, len(elements) + 1) if number not in parts]:
                table.assumptions.append(
                    f"These elements of {path!r} have fewer than two trials and were not read: "
                    f"{format_list(map(str, absent_numbers), max_items=_MAX_LISTED_NAMES)}."
                )
    if has_record_table:
        _reject_opaque_columns(records[0])
        tables[f"{path} (elements)" if path in tables else path] = _add_constants(record_table, identifiers)
    return tables


def _convert_records(records: Sequence[_Fields]) -> VariableTable:
    """Return a table with a row for each of `records`, and a column for each field that holds scalars."""
    fields: dict[str, Any] = {}
    names = dict.fromkeys(name for record in records for name in record)
    limits.check_limit(len(records) * len(names), limits.MAX_OBJECTS, "fields")
    for name in names:
        values = fields[name] = pack_values([record.get(name) for record in records])
        if not isinstance(values, list):
            continue
        present = [value for value in values if value is not None]
        if all(isinstance(value, np.ndarray) and value.ndim == 1 for value in present):
            width = len(present[0])
            if width <= _MAX_VALUES_PER_TRIAL and all(len(value) == width for value in present):
                fields[name] = np.array([[np.nan] * width if value is None else value for value in values])
        elif 2 * sum(map(_is_scalar, present)) > len(present):
            # A trial with two key presses becomes text, which is reported if a model reads that column.
            fields[name] = pack_values([v if v is None or _is_scalar(v) else str(v) for v in values])
    return VariableTable.from_fields(fields, len(records))


def _concatenate_parts(parts: Mapping[int, VariableTable], path: str) -> VariableTable:
    """Concatenate the tables of the elements of `path`, with a column that tells the elements apart."""
    tables = list(parts.values())
    row_counts = [table.row_count for table in tables]
    names = dict.fromkeys(name for table in tables for name in table.columns)
    limits.check_limit(sum(row_counts) * len(names), limits.MAX_CELLS_OF_SMALL_FILE, f"cells in {path!r}")
    columns = {
        name: np.concatenate([table.columns.get(name, np.full(table.row_count, np.nan)) for table in tables])
        for name in names
    }
    ignored_names = list(dict.fromkeys(name for table in tables for name in table.ignored_names))
    assumptions = list(dict.fromkeys(sentence for table in tables for sentence in table.assumptions))
    names_by_role = {get_key_role(name): name for name in names}
    varying_roles = {
        role
        for role, name in names_by_role.items()
        if len({str(table.columns[name][:1]) for table in tables if name in table.columns}) > 1
    }
    if len(tables) > 1 and not varying_roles & {"participant", "session", "block"}:
        role = get_key_role(path.rpartition(".")[2].removesuffix("s"))
        if role is None or role in names_by_role:
            free_roles = (role for role in ("participant", "block", "session") if role not in names_by_role)
            role = next(free_roles, "element")
        columns[role] = np.repeat(list(parts), row_counts)
        assumptions.append(f"Each element of {path!r} was read as one {role}.")
    return VariableTable(columns, ignored_names, assumptions)


def _add_constants(table: VariableTable, constants: _Fields) -> VariableTable:
    """Add a column for each of `constants`, unless `table` has one with that name or key role."""
    roles = set(map(get_key_role, table.columns)) - {None}
    constant_columns = {
        name: np.broadcast_to(pack_values([value]), table.row_count)
        for name, value in constants.items()
        if name not in table.columns and get_key_role(name) not in roles
    }
    ignored_names = [name for name in table.ignored_names if name not in constant_columns]
    return replace(table, columns=table.columns | constant_columns, ignored_names=ignored_names)


def _reject_unequal_vectors(elements: list[Any], parts: Mapping[int, VariableTable], path: str) -> None:
    """Raise `InputError` if a field is a column in one element and has another length in a second one."""
    column_names = {name for part in parts.values() for name in part.columns}
    for number, element in enumerate(elements, 1):
        if not isinstance(element, dict):
            continue
        lengths = {
            name: len(value)
            for name, value in element.items()
            if name in column_names and isinstance(value, np.ndarray)
        }
        if len(set(lengths.values())) > 1 and not lengths.keys() <= _get_column_names(parts.get(number)):
            raise InputError(
                f"The vectors in element {number} of {path!r} have different lengths: {lengths}. "
                "Give each one value for every trial, with NaN where it is missing."
            )


def _get_column_names(table: VariableTable | None) -> set[str]:
    return set(table.columns) if table else set()


def _describe_ignored_columns(fields: _Fields, table: VariableTable) -> list[str]:
    """Return a sentence on the ignored `fields` that could be columns. A key column raises `InputError`."""
    names = []
    for name in table.ignored_names:
        value = fields[name]
        is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and len(value) > _MAX_VALUES_PER_TRIAL
        has_similar_length = is_vector and table.row_count / 2 < len(value) < 2 * table.row_count
        if has_similar_length and get_key_role(name):
            other_name = next(iter(table.columns))
            raise InputError(
                f"{name!r} has {len(value)} values, but {other_name!r} has {table.row_count}. "
                "Give each vector one value for every trial, with NaN where it is missing."
            )
        if has_similar_length or isinstance(value, OpaqueObject):
            names.append(name)
    if not names:
        return []
    listed_names = format_list(map(repr, names), max_items=_MAX_LISTED_NAMES)
    return [f"Variables that lack one readable value for each trial were not read: {listed_names}."]


def _reject_opaque_columns(fields: _Fields) -> None:
    """Raise `InputError` if one of `fields` cannot be decoded and is likely to be a column of the trials."""
    for name, value in fields.items():
        if isinstance(value, OpaqueObject) and (value.class_name == "categorical" or get_key_role(name)):
            raise InputError(
                f"{name!r} is a MATLAB {value.class_name} object, which only MATLAB can decode. "
                f"Convert it with cellstr({name}) and save the file again."
            )


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float | np.number)
