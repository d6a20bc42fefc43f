"""Loading the variables of a MATLAB .mat file without trusting its sizes."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mark1._utils.errors import InputError
from mark1._utils.files import check_size
from mark1.io.pictures.datasets import MAX_UNPACKED_BYTES, check_unpacked_size

HEADER_BYTES = 128
_BYTE_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}  # by the end of the header, for versions 5 to 7
_EXPORT_HINT = "in MATLAB or Octave, load it and run save('set.mat', '-v7')"
# Element types, array classes and flags, as in MathWorks' "MAT-File Format".
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_COMPLEX_FLAG = 0x800
_DATA_ELEMENT_COUNTS = {_CELL: 3, _STRUCT: 5, _OBJECT: 6, _SPARSE: 6, _FUNCTION: 3}  # other classes have 4


def load_mat_variables(path: Path) -> dict[str, Any]:
    """The variables by name, as `scipy.io.loadmat` gives them. The caller names the file in errors."""
    from scipy.io import loadmat

    check_size(path, MAX_UNPACKED_BYTES)
    content = memoryview(path.read_bytes())
    header = bytes(content[:HEADER_BYTES])
    if header.startswith(b"MATLAB 7.3"):
        raise InputError(f"a MATLAB v7.3 (HDF5) file cannot be read; {_EXPORT_HINT}")
    if not (byte_order := _BYTE_ORDERS.get(header[124:])):
        raise InputError(f"not a MATLAB file of version 5 to 7; {_EXPORT_HINT}")
    variables: dict[str, Any] = {}
    try:
        for element in _decompress_variables(content[HEADER_BYTES:], byte_order):
            _check_matrix(element, byte_order)
            tag = struct.pack(f"{byte_order}2I", _MATRIX, len(element))
            variables |= loadmat(io.BytesIO(b"".join((header, tag, element))))
    except (InputError, MemoryError):
        raise
    except Exception:  # SciPy's reader raises many exception types
        raise InputError("truncated, damaged or not a .mat file; copy or save it again") from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _decompress_variables(content: memoryview, byte_order: str) -> Iterator[memoryview]:
    """The body of each top-level matrix element. The total size is checked before any is decompressed."""
    elements = list(_split_elements(content, byte_order))
    sizes = [
        _read_decompressed_size(body, byte_order) if element_type == _COMPRESSED else len(body)
        for element_type, body in elements
    ]
    check_unpacked_size(sum(sizes))
    for (element_type, body), size in zip(elements, sizes, strict=True):
        if element_type != _COMPRESSED:
            yield body
            continue
        stream = zlib.decompressobj()
        matrix = stream.decompress(body, size + 16)
        if not stream.eof:  # reaching the end also verifies the checksum
            raise EOFError
        yield memoryview(matrix)[8:]


def _read_decompressed_size(body: memoryview, byte_order: str) -> int:
    """The byte count that the tag inside a compressed element declares."""
    tag = zlib.decompressobj().decompress(body[:4096], 8)
    _, size = struct.unpack(f"{byte_order}2I", tag)
    return size


def _split_elements(content: memoryview, byte_order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and body of consecutive elements."""
    offset = 0
    while offset < len(content):
        element_type, size = struct.unpack_from(f"{byte_order}2I", content, offset)
        if element_type >> 16:  # up to 4 bytes are stored inside the tag
            size, element_type = divmod(element_type, 1 << 16)
            start = offset + 4
            offset += 8
        else:
            start = offset + 8
            padding = 0 if element_type == _COMPRESSED else -size % 8
            offset = start + size + padding
        if start + size > min(offset, len(content)):
            raise EOFError
        yield element_type, content[start : start + size]


def _check_matrix(body: memoryview, byte_order: str) -> None:
    """Raise ValueError unless a matrix has the elements that its class and shape require.

    SciPy allocates whatever a shape declares, and ends the process with a segmentation fault on an unexpected type.
    """
    if not body:
        return
    elements = list(_split_elements(body, byte_order))
    flags, _ = struct.unpack(f"{byte_order}2I", elements[0][1])
    array_class = flags & 0xFF
    data_count = _DATA_ELEMENT_COUNTS.get(array_class, 4)
    if flags & _COMPLEX_FLAG and _SPARSE <= array_class < _FUNCTION:
        data_count += 1  # the imaginary part
    matrix_count = 1 if array_class in (_FUNCTION, _OPAQUE) else 0
    if array_class <= _CHAR:
        shape = struct.unpack(f"{byte_order}{len(elements[1][1]) // 4}I", elements[1][1])
        if len(shape) < 2 or math.prod(shape) > len(body):
            raise ValueError
        if array_class == _CELL:
            matrix_count = math.prod(shape)
        elif array_class != _CHAR:
            (name_length,) = struct.unpack(f"{byte_order}I", elements[data_count - 2][1])
            matrix_count = math.prod(shape) * (len(elements[data_count - 1][1]) // max(name_length, 1))
    data_types = {element_type for element_type, _ in elements[:data_count]}
    if len(elements) != data_count + matrix_count or not data_types <= _DATA_TYPES:
        raise ValueError
    for _, matrix in elements[data_count:]:
        _check_matrix(matrix, byte_order)
