"""Points as scaled integers, which are found without creating a `Decimal` for each number where possible."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mark1._utils.typing import Array
from mark1.io.tables.cells import find_decimal_marks
from mark1.io.tables.table import Table
from mark1.textbook.decimals import count_fraction_digits, parse_decimal, to_fixed_point
from mark1.textbook.number_patterns import scale_cells

DecimalPoints = list[list[Decimal]]

_FLOAT_DIGITS = 15  # decimals of up to so many digits all round to different floats
_SHORT_CELL_BYTES, _LONG_CELL_BYTES = 8, 32
_MAX_SAMPLED_CELLS = 1000


class ScaledPoints(NamedTuple):
    integers: Array  # (points, inputs) of int64, or of Python's integers
    fraction_digits: int  # the integers are the numbers × 10**fraction_digits


@dataclass(frozen=True)
class LazyPoints:
    """Valid points, whose decimals are parsed only on request."""

    scaled: ScaledPoints
    parse_decimals: Callable[[], DecimalPoints]


def read_points(table: Table, columns: Sequence[int]) -> DecimalPoints | LazyPoints:
    """Read the numbers in `columns`. Raises InputError for the first cell that is not one."""
    cells = _load_cells(table, columns)
    if cells is not None and _has_evident_decimal_mark(cells) and (scaled := scale_cells(cells)):
        return LazyPoints(ScaledPoints(*scaled), partial(_parse_columns, table, columns))
    return _parse_columns(table, columns)


def convert_points(points: Any) -> DecimalPoints | LazyPoints:
    """Convert rows of values that `parse_decimal` accepts."""
    is_matrix = type(points) is np.ndarray and points.ndim == 2 and points.size > 0
    if is_matrix and (points.dtype == np.float64 or points.dtype.kind in "biu"):
        scaled = _scale_floats(points.astype(np.float64)) or scale_cells(points.astype(f"S{_LONG_CELL_BYTES}", "C"))
        if scaled:
            return LazyPoints(ScaledPoints(*scaled), partial(_parse_rows, points.copy()))
    return _parse_rows(points)


def scale_decimals(points: DecimalPoints) -> ScaledPoints:
    values = list(set[Decimal]().union(*points))
    fraction_digits = count_fraction_digits(values)
    integers = dict(zip(values, to_fixed_point(values, fraction_digits), strict=True))
    dtype = np.int64 if max(map(abs, integers.values())) < 2**62 else object
    return ScaledPoints(np.array([[integers[value] for value in point] for point in points], dtype), fraction_digits)


def _load_cells(table: Table, columns: Sequence[int]) -> Array | None:
    """Return the cells as byte strings, or None if NumPy cannot read them whole."""
    may_be_short = len(table.rows[0]) <= _SHORT_CELL_BYTES * table.width
    for size in (_SHORT_CELL_BYTES, _LONG_CELL_BYTES) if may_be_short else (_LONG_CELL_BYTES,):
        cells = table.load_array(table.rows, columns, f"S{size}")
        if cells is not None and not cells.view(np.uint8)[:, size - 1 :: size].any():
            return cells
    return None


def _has_evident_decimal_mark(cells: Array) -> bool:
    """Return whether no point or comma in `cells` can separate thousands."""
    text = cells.tobytes()
    mark_count = (b"." in text) + (b"," in text)
    sample = (cell.decode("latin-1").strip() for cell in cells.flat[:: max(1, cells.size // _MAX_SAMPLED_CELLS)])
    return mark_count == 0 or (mark_count == 1 and any(find_decimal_marks([cell]) for cell in sample))


def _scale_floats(values: Array) -> ScaledPoints | None:
    """Scale the shortest decimals that round to `values`, or return None if that needs too many digits."""
    maximum = np.abs(values).max()
    for fraction_digits in range(_FLOAT_DIGITS + 1):
        scale = 10.0**fraction_digits
        if not maximum * scale < 10**_FLOAT_DIGITS:
            break
        # The first row rejects most scales.
        if all((np.rint(part * scale) / scale == part).all() for part in (values[0], values)):
            return ScaledPoints(np.rint(values * scale).astype(np.int64), fraction_digits)
    return None


def _parse_columns(table: Table, columns: Sequence[int]) -> DecimalPoints:
    numbers = {cell: parse_decimal(text) for cell, text in table.normalize_numbers(columns).items()}
    return [[numbers[cell] for cell in cells] for cells in zip(*map(table.get_column, columns), strict=True)]


def _parse_rows(points: Any) -> DecimalPoints:
    return [[parse_decimal(value) for value in point] for point in points]
