"""Rows of on/off states, packed 64 to a word: state i is bit i % 64 of word i // 64."""

from collections.abc import Iterable, Iterator
from itertools import repeat

import numpy as np

from mark1._numba.jit import kernel
from mark1._numba.simd import compare_greater, load64, load_scalar
from mark1._utils.typing import Array


def count_words(bit_count: int) -> int:
    return -(-bit_count // 64)


def pack_bits(values: Array, threshold: int = 0) -> Array:
    """Pack (n, count) bytes or booleans into (n, words), with a bit set where a value is above `threshold`."""
    out = np.empty((len(values), count_words(values.shape[1])), np.uint64)
    pack_into(as_bytes(values), threshold, out)
    return out


def as_bytes(values: Array) -> Array:
    """Return `values` as the one array type that `pack_into` is compiled for."""
    view = np.ascontiguousarray(values).view(np.uint8)
    view.flags.writeable = False
    return view


@kernel
def pack_into(values: Array, threshold: int, out: Array) -> bool:
    """Pack rows of bytes, and return whether all of them were 0 or 1."""
    row_count, column_count = values.shape
    nonbinary = np.uint64(0)
    for row in range(row_count):
        for word in range(out.shape[1]):
            start = row * column_count + word * 64
            length = min(64, column_count - word * 64)
            bits = np.uint64(0)
            if start + 64 <= values.size:
                lanes = load64(values, start)
                bits = compare_greater(lanes, threshold) & (~np.uint64(0) >> np.uint64(64 - length))
                nonbinary |= compare_greater(lanes, 1)
            else:
                for bit in range(length):
                    value = load_scalar(values, start + bit)
                    bits |= np.uint64(value > threshold) << np.uint64(bit)
                    nonbinary |= np.uint64(value > 1)
            out[row, word] = bits
    return not nonbinary


def find_changed_rows(rows: Array) -> Array:
    """Return the indices of the (n, words) `rows` that differ from the row before."""
    indices = np.empty(len(rows), np.int64)
    return indices[: _list_changed_rows(rows, indices)]


@kernel
def _list_changed_rows(rows: Array, indices: Array) -> int:
    count = 0
    for row in range(1, len(rows)):
        difference = np.uint64(0)
        for word in range(rows.shape[1]):
            difference |= rows[row, word] ^ rows[row - 1, word]
        indices[count] = row
        count += difference != 0
    return count


def unpack_bits(bits: Array, count: int) -> Array:
    """Unpack (..., words) into (..., count) booleans."""
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=count, bitorder="little").view(bool)


def to_ints(rows: Array) -> Iterator[int]:
    """Convert each packed row to a Python integer, on which bitwise operations on a whole row are fastest."""
    row_bytes = rows.view(f"V{8 * rows.shape[1]}").ravel().tolist()
    return map(int.from_bytes, row_bytes, repeat("little"))  # type: ignore[arg-type]


def to_int(states: Array) -> int:
    """Convert (count,) booleans to an integer."""
    return int.from_bytes(np.packbits(states, bitorder="little").data, "little")


def from_int(state: int, count: int) -> Array:
    """Convert an integer of `count` bits to a packed row."""
    return np.frombuffer(bytearray(state.to_bytes(8 * count_words(count), "little")), np.uint64)


def from_ints(states: Iterable[int], count: int) -> Array:
    """Convert n integers to (n, count) booleans."""
    byte_count = -(-count // 8)
    packed = np.frombuffer(b"".join([state.to_bytes(byte_count, "little") for state in states]), np.uint8)
    return unpack_bits(packed.reshape(-1, byte_count), count)
