"""Dictionary-encoded columns. Most edges of a board have equal attributes, which are then parsed or formatted once."""

import marshal
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any, Generic, TypeVar

import numpy as np

from mark1._utils.typing import Array

Value = TypeVar("Value")
Result = TypeVar("Result")
Attributes = dict[str, Any]
_PLAIN_TYPES = {int, float, bool, str, type(None)}


@dataclass(frozen=True)
class Column(Generic[Value]):
    """Row n has the value `values[indices[n]]`. Rows share values, so none may be modified."""

    values: list[Value]
    indices: Array

    def to_list(self) -> list[Value]:
        return list(map(self.values.__getitem__, self.indices.tolist()))

    def select_rows(self, selection: Array | slice) -> "Column[Value]":
        return Column(self.values, self.indices[selection])

    def map_values(self, function: Callable[[Value], Result]) -> "Column[Result]":
        return Column(list(map(function, self.values)), self.indices)

    def map_rows(self, function: Callable[[Value, int], Result], groups: Array | int = 0) -> "Column[Result]":
        """Call `function(value, row)` on the first row of each value in each of `groups`, in the order of the rows."""
        codes = np.asarray(groups, np.int64) * len(self.values) + self.indices
        rows = find_first_rows(codes)
        new_indices = np.zeros(codes.max(initial=0) + 1, np.int32)
        new_indices[codes[rows]] = np.arange(len(rows))
        return Column(list(map(function, self.select_rows(rows).to_list(), rows.tolist())), new_indices[codes])


class Encoder:
    """Numbers distinct keys in the order of their first occurrence."""

    def __init__(self, keys: Iterable[Hashable] = ()) -> None:
        self.indices: dict[Any, int] = defaultdict(count().__next__)
        self.encode_keys(keys)

    def encode_keys(self, keys: Iterable[Hashable]) -> Array:
        return np.fromiter(map(self.indices.__getitem__, keys), np.int32)


def encode_attributes(rows: Sequence[Attributes]) -> Column[Attributes]:
    """Return a column in which rows with the same scalar attributes, of the same types, share one dictionary."""
    with suppress(ValueError):  # raised for a type that `marshal` does not know
        column = _merge_rows(rows, map(marshal.dumps, rows, repeat(2)))  # version 2 is the same for equal values
        if list_value_types(column.values) <= _PLAIN_TYPES:  # it writes NumPy's scalars as bytes, without their type
            return column
    if all(kind in _PLAIN_TYPES or issubclass(kind, np.number | np.bool_) for kind in list_value_types(rows)):
        return _merge_rows(rows, (repr([*row.items()]) for row in rows))
    return Column(list(rows), np.arange(len(rows), dtype=np.int32))


def _merge_rows(rows: Sequence[Attributes], keys: Iterable[Hashable]) -> Column[Attributes]:
    indices = Encoder().encode_keys(keys)
    return Column([rows[row] for row in find_first_rows(indices).tolist()], indices)


def list_value_types(rows: Iterable[Attributes]) -> set[type]:
    return {type(value) for row in rows for value in row.values()}


def encode_numbers(numbers: Array, function: Callable[[Any], Value]) -> Column[Value]:
    """Return the column of `function(number)`."""
    distinct = np.sort(numbers)  # `np.unique` is slower, and imports numpy.ma
    distinct = np.append(distinct[:1], distinct[1:][distinct[1:] != distinct[:-1]])
    return Column(list(map(function, distinct.tolist())), np.searchsorted(distinct, numbers).astype(np.int32))


def concatenate_columns(first: Column[Value], second: Column[Value]) -> Column[Value]:
    return Column(first.values + second.values, np.concatenate([first.indices, second.indices + len(first.values)]))


def find_first_rows(codes: Array) -> Array:
    """Return the ascending indices of the first occurrence of each of the small non-negative integers `codes`."""
    first_rows = np.full(codes.max(initial=0) + 1, len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    return np.sort(first_rows[first_rows < len(codes)])


def sort_rows(*columns: Array) -> Array:
    """Return the indices that stably sort rows of integers, by the first of `columns` first."""
    row_count = len(columns[0])
    minima = [int(column.min(initial=0)) for column in columns]
    spans = [int(column.max(initial=0)) - minimum + 1 for column, minimum in zip(columns, minima, strict=True)]
    index_bits = row_count.bit_length()
    if math.prod(spans) << index_bits >= 2**63:
        return np.lexsort(columns[::-1])
    # Sorting one integer a row, which ends in the row's index, is ten times as fast as `lexsort`.
    keys = np.zeros(row_count, np.int64)
    for column, minimum, span in zip(columns, minima, spans, strict=True):
        keys *= span
        keys += column
        keys -= minimum
    keys <<= index_bits
    keys |= np.arange(row_count)
    keys.sort()
    return keys & ((1 << index_bits) - 1)
