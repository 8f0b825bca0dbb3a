"""Validation of a MAT-file's element structure.

SciPy's reader trusts the declared types and dimensions, so a damaged file can crash the interpreter or
allocate gigabytes.
"""

import math
import struct
import zlib
from collections.abc import Iterator

from learnfit.data import limits

HEADER_SIZE = 128
_TAG_SIZE = 8
_MATRIX_TYPE = 14
_COMPRESSED_TYPE = 15
_DATA_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE = range(1, 6)
_NUMERIC_CLASSES = range(6, 16)
_FUNCTION, _OPAQUE = 16, 17
# The number of data elements, such as flags, dimensions and name, that precede an array's nested arrays.
_DATA_ELEMENT_COUNTS = {
    **dict.fromkeys([_CHAR, _OPAQUE, *_NUMERIC_CLASSES], 4),
    _CELL: 3,
    _FUNCTION: 3,
    _STRUCT: 5,
    _OBJECT: 6,
    _SPARSE: 6,
}
_COMPLEX_FLAG = 0x800
_MAX_DEPTH = 50


class MatFileValidator:
    """Checks one level 5 MAT-file."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._byte_order = "<" if content[HEADER_SIZE - 2 : HEADER_SIZE] == b"IM" else ">"
        self._unpack_tag = struct.Struct(f"{self._byte_order}II").unpack_from
        self._array_count = 0

    def validate_file(self) -> int:
        """Return the unpacked size. Raise `ValueError` for damage, and `InputError` for a size limit."""
        size_limit = limits.compute_unpacked_size_limit(len(self._content))
        unpacked_size = 0
        for element_type, body in self._iterate_elements(memoryview(self._content)[HEADER_SIZE:]):
            if element_type == _COMPRESSED_TYPE:
                unpacked = zlib.decompressobj().decompress(body, size_limit - unpacked_size + 1)
                limits.check_unpacked_size(unpacked_size + len(unpacked), len(self._content))
                element_type, body = next(self._iterate_elements(memoryview(unpacked)), (0, body))
            if element_type != _MATRIX_TYPE:
                raise ValueError(f"a variable has the element type {element_type}")
            unpacked_size += len(body)
            limits.check_unpacked_size(unpacked_size, len(self._content))
            self._validate_array(body, depth=0)
        return unpacked_size

    def _iterate_elements(self, buffer: memoryview) -> Iterator[tuple[int, memoryview]]:
        offset = 0
        while offset < len(buffer):
            element_type, size = self._unpack_tag(buffer, offset)
            if small_size := element_type >> 16:
                # An element of up to four bytes is stored inside its tag.
                if small_size > 4 or element_type & 0xFFFF not in _DATA_TYPES:
                    raise ValueError("an element has an invalid tag")
                yield element_type & 0xFFFF, buffer[offset + 4 : offset + 4 + small_size]
                offset += _TAG_SIZE
                continue
            offset += _TAG_SIZE
            if offset + size > len(buffer):
                raise ValueError("an element extends beyond the end of the data")
            yield element_type, buffer[offset : offset + size]
            offset += size if element_type == _COMPRESSED_TYPE else size + -size % _TAG_SIZE

    def _validate_array(self, body: memoryview, depth: int) -> None:
        if not body:
            return
        if depth > _MAX_DEPTH:
            raise ValueError(f"arrays are nested more than {_MAX_DEPTH} deep")
        elements = self._iterate_elements(body)
        flag_bytes = self._read_data_element(elements)
        flags, _ = struct.unpack(f"{self._byte_order}II", flag_bytes)
        array_class = flags & 0xFF
        if array_class not in _DATA_ELEMENT_COUNTS:
            raise ValueError(f"an array has the unknown class {array_class}")
        is_complex = flags & _COMPLEX_FLAG and (array_class in _NUMERIC_CLASSES or array_class == _SPARSE)
        remaining_count = _DATA_ELEMENT_COUNTS[array_class] - 1 + bool(is_complex)
        data_elements = [self._read_data_element(elements) for _ in range(remaining_count)]
        expected_count = self._count_nested_arrays(array_class, data_elements, len(body))
        self._array_count += expected_count
        limits.check_limit(self._array_count, limits.MAX_OBJECTS, "cells and struct fields")
        nested_count = 0
        for element_type, nested_body in elements:
            if element_type != _MATRIX_TYPE:
                raise ValueError("an array has an unexpected element")
            self._validate_array(nested_body, depth + 1)
            nested_count += 1
        if nested_count != expected_count:
            raise ValueError(f"an array has {nested_count} elements instead of {expected_count}")

    def _count_nested_arrays(self, array_class: int, data_elements: list[memoryview], size: int) -> int:
        """Return the declared number of nested arrays, and check that the dimensions fit in `size` bytes."""
        if array_class in (_FUNCTION, _OPAQUE):
            return 1
        dimensions = struct.unpack(f"{self._byte_order}{len(data_elements[0]) // 4}I", data_elements[0])
        item_count = math.prod(dimensions)
        # SciPy allocates a string for each row of a character array, even if the rows are empty.
        allocated_count = math.prod(filter(None, dimensions)) if array_class == _CHAR else item_count
        if len(dimensions) < 2 or (allocated_count > size and array_class != _SPARSE):
            raise ValueError(f"an array of {size} bytes has the dimensions {dimensions[:4]}")
        if array_class in (_STRUCT, _OBJECT):
            (name_length,) = struct.unpack(f"{self._byte_order}I", data_elements[-2])
            return int(item_count * (len(data_elements[-1]) // name_length))
        return item_count if array_class == _CELL else 0

    @staticmethod
    def _read_data_element(elements: Iterator[tuple[int, memoryview]]) -> memoryview:
        element = next(elements, None)
        if element is None or element[0] not in _DATA_TYPES:
            raise ValueError("an array lacks a data element")
        return element[1]
