"""R workspaces (.RData and .rda) and single objects (.rds), after decompression."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import rdata

from learnfit.data import limits
from learnfit.data.formats.grid import Grid
from learnfit.data.formats.messages import DAMAGED_FILE_HINT
from learnfit.data.formats.variables import VariableTable, convert_tables_to_grids, find_tables, pack_values
from learnfit.data.names import deduplicate_names
from learnfit_schemas.errors import InputError

_WORKSPACE_SIGNATURE = re.compile(rb"RD[XAB][23]\n[XAB]\n")
_OBJECT_SIGNATURE = re.compile(rb"X\n\0\0\0[\x02\x03]|B\n[\x02\x03]\0\0\0|A\n[23]\n\d{6}\n\d{6}\n")
# The bytes that start a string in ASCII, UTF-8 or Latin-1, and a missing string.
_STRING_HEADERS = (b"\0\x04\0\x09\0", b"\0\0\x80\x09\0", b"\0\0\x40\x09\0", b"\0\0\0\x09\xff\xff\xff\xff")
_MISSING_INTEGER64 = np.iinfo(np.int64).min


def is_r_data(content: bytes) -> bool:
    return bool(_WORKSPACE_SIGNATURE.match(content) or _OBJECT_SIGNATURE.match(content))


def parse_r_data(content: bytes) -> list[Grid]:
    """Return a table for each data frame, matrix with column names, or set of equally long vectors."""
    limits.check_limit(sum(map(content.count, _STRING_HEADERS)), limits.MAX_OBJECTS, "strings")
    is_workspace = _WORKSPACE_SIGNATURE.match(content) is not None
    try:
        parsed = rdata.parser.parse_data(
            content,
            extension=".rda" if is_workspace else ".rds",
            altrep_constructor_dict=_build_altrep_constructors(len(content)),
        )
        converter = _ObjectConverter(parsed.extra.encoding or "utf-8")
        if is_workspace:
            variables = converter.convert_pairs(parsed.object)
        else:
            variables = {"data": converter.convert_object(parsed.object)}
    except InputError:
        raise
    except Exception as error:  # The parser reports damaged input with assertions and built-in errors.
        raise InputError(
            f"The R file cannot be opened ({str(error) or type(error).__name__}). {DAMAGED_FILE_HINT} "
            'If it holds other objects, save the data frame alone: saveRDS(trials, "trials.rds").'
        ) from None
    tables = find_tables(variables)
    if not tables:
        raise InputError(
            f"The R file has no data frame; its objects are {list(variables)[:10]}. Put the trials in a data "
            'frame with named columns, and save it with saveRDS(trials, "trials.rds").'
        )
    return convert_tables_to_grids(tables, "r", len(content))


def _build_altrep_constructors(file_size: int) -> dict[bytes, Any]:
    """Return the library's ALTREP constructors, with a limit on sequences: 1:1e9 is stored in 24 bytes."""
    defaults = rdata.parser.DEFAULT_ALTREP_MAP
    total_length = 0

    def construct_sequence(state: Any) -> Any:
        nonlocal total_length
        total_length += abs(int(state.value[0]))
        limits.check_expansion(total_length, 1, file_size)
        # The library's constructor for integers drops the last values of a descending sequence, such as 5:1.
        return defaults[b"compact_realseq"](state)

    def construct_strings(state: Any) -> Any:
        # These are the numbers of an unevaluated as.character(). The library cannot format an integer NA.
        numbers = state.value[0]
        limits.check_limit(len(numbers.value), limits.MAX_OBJECTS, "strings")
        numbers.value = _convert_to_floats(numbers.value)
        return defaults[b"deferred_string"](state)

    return {
        **defaults,
        b"compact_intseq": construct_sequence,
        b"compact_realseq": construct_sequence,
        b"deferred_string": construct_strings,
    }


def _convert_to_floats(values: np.ndarray) -> np.ndarray:
    numbers = np.ma.filled(values.astype(float), np.nan)
    # R's NA is a signalling NaN, which would raise floating-point warnings in later arithmetic.
    return np.where(np.isnan(numbers), np.nan, numbers)


class _ObjectConverter:
    """Converts parsed objects to the values that `find_tables` takes.

    The library's own converter fails on a whole workspace if one object is a fitted model or a function.
    """

    def __init__(self, native_encoding: str) -> None:
        self._native_encoding = native_encoding

    def convert_pairs(self, pair_list: Any) -> dict[str, Any]:
        return {name: self.convert_object(item) for name, item in self._iterate_pairs(pair_list)}

    def convert_object(self, item: Any) -> Any:
        """Return a table, mapping, list, array or scalar, or None for an object that holds no data."""
        kind = item.info.type.name
        attributes = dict(self._iterate_pairs(item.attributes))
        classes = self._decode_strings(attributes.get("class"))
        if kind == "VEC":
            return self._convert_list(item, attributes, classes)
        if kind not in {"LGL", "INT", "REAL", "STR"}:
            return None
        values = self._convert_vector(item, attributes, classes)
        # A one-dimensional array, or the one-column matrix that scale() returns, is a vector.
        if "dim" not in attributes or attributes["dim"].value[0] == len(values):
            return values.item() if len(values) == 1 else values
        matrix = values.reshape(attributes["dim"].value.astype(int), order="F")
        has_names = matrix.ndim == 2 and "dimnames" in attributes
        if has_names and (names := self._decode_strings(attributes["dimnames"].value[1])):
            return VariableTable(dict(zip(deduplicate_names(names), matrix.T, strict=True)))
        return matrix

    def _convert_list(self, item: Any, attributes: dict[str, Any], classes: list[Any]) -> Any:
        if classes and not {"data.frame", "list", "AsIs"} & set(classes):
            # A fitted model holds a copy of its data, which is not a second table of trials.
            return None
        values = [self.convert_object(element) for element in item.value]
        names = deduplicate_names(self._decode_strings(attributes.get("names")))
        if not names:
            return pack_values(values)
        fields = dict(zip(names, values, strict=True))
        if "data.frame" not in classes:
            return fields
        row_names = attributes["row.names"].value
        # Automatic row names are stored as NA and the row count.
        row_count = abs(int(row_names[1])) if np.ma.is_masked(row_names) else len(row_names)
        return VariableTable.from_fields(fields, row_count)

    def _convert_vector(self, item: Any, attributes: dict[str, Any], classes: list[Any]) -> np.ndarray:
        if item.info.type.name == "STR":
            return np.array(self._decode_strings(item), object)
        if "factor" in classes:
            labels = np.array([None, *self._decode_strings(attributes["levels"])], object)
            return np.asarray(labels[np.ma.filled(item.value, 0).astype(int)])
        if "integer64" in classes:
            integers = item.value.view(np.int64)
            return np.where(integers == _MISSING_INTEGER64, np.array(None), integers.astype(object))
        numbers = _convert_to_floats(item.value)
        if "Date" in classes:
            return np.asarray(np.datetime_as_string(numbers.astype("datetime64[D]")), object)
        # The haven package keeps SPSS's user-defined missing values in these attributes.
        if "na_values" in attributes:
            numbers[np.isin(numbers, attributes["na_values"].value)] = np.nan
        if "na_range" in attributes:
            low, high = attributes["na_range"].value
            numbers[(numbers >= low) & (numbers <= high)] = np.nan
        return numbers

    def _iterate_pairs(self, pair_list: Any) -> Iterator[tuple[str, Any]]:
        while pair_list is not None and pair_list.info.type.name == "LIST":
            symbol = pair_list.tag.referenced_object or pair_list.tag
            item, pair_list = pair_list.value
            yield self._decode_string(symbol.value) or "", item

    def _decode_strings(self, vector: Any) -> list[Any]:
        if vector is None or vector.info.type.name != "STR":
            return []
        return [self._decode_string(string) for string in vector.value]

    def _decode_string(self, string: Any) -> str | None:
        content: bytes | None = string.value
        if content is None:
            return None
        if content.isascii() or string.info.gp & rdata.parser.CharFlags.UTF8:
            return content.decode(errors="backslashreplace")
        is_latin1 = string.info.gp & rdata.parser.CharFlags.LATIN1
        return content.decode("latin-1" if is_latin1 else self._native_encoding, "backslashreplace")
