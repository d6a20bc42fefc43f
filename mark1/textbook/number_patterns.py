"""Parsing an array of numeric cells exactly, without a Python object for each.

Cells that differ only in their digits share a pattern, such as -9.99e+99, and are validated and parsed together.
"""

import re
from collections.abc import Iterator

import numpy as np

from mark1._utils.typing import Array
from mark1.io.tables.cells import is_number
from mark1.textbook.decimals import MAX_DIGITS

_MANTISSA_DIGITS = 19  # as many as `numpy.savetxt` writes, and as uint64 holds
_MAX_PATTERNS = 500  # each takes a pass over all cells
_PATTERN_PARTS = re.compile(r"\s*[-+]?(9*)[.,]?(9*)[eE]?[-+]?(9{0,3})\s*")  # integer, fraction and exponent


def scale_cells(cells: Array) -> tuple[Array, int] | None:
    """Return the numbers as integers, and the power of ten that they were multiplied by.

    `cells` are byte strings whose item size is a multiple of 8. A point or a comma is the decimal mark.
    Return None if a cell is not a plain number, has over 19 significant digits, or is near the limit `MAX_DIGITS`.
    """
    digits = (cells.view(np.uint8) - ord("0")).reshape(cells.size, -1)
    is_negative, mantissas, exponents = (np.empty(cells.size, dtype) for dtype in (bool, np.uint64, np.int16))
    for pattern_count, (pattern, indices) in enumerate(_group_by_pattern(digits), 1):
        parts = _PATTERN_PARTS.fullmatch(pattern)
        if not parts or not is_number(pattern.strip()) or pattern_count > _MAX_PATTERNS:
            return None
        integer, fraction, exponent = (list(range(*parts.span(group))) for group in (1, 2, 3))
        rows = digits.take(indices, axis=0)
        written_exponents = _join_digits(rows, exponent, np.int16)
        if written_exponents.max() + max(len(integer), len(fraction)) > MAX_DIGITS:
            return None
        while fraction and not rows[:, fraction[-1]].any():  # trailing zeros would only enlarge the integers
            fraction.pop()
        mantissa = integer + fraction
        if rows[:, mantissa[:-_MANTISSA_DIGITS]].any():
            return None
        is_negative[indices] = pattern.lstrip().startswith("-")
        mantissas[indices] = _join_digits(rows, mantissa, np.uint64)
        exponents[indices] = (-written_exponents if "e-" in pattern.lower() else written_exponents) - len(fraction)
    fraction_digits = max(0, -int(exponents.min()))
    return _shift_mantissas(is_negative, mantissas, exponents + fraction_digits).reshape(cells.shape), fraction_digits


def _group_by_pattern(digits: Array) -> Iterator[tuple[str, Array]]:
    """Yield each pattern and the indices of its rows in `digits`, where other characters have values above 9."""
    words = digits.view(np.uint64).T.copy()  # which compare faster than strings
    np.maximum(words.view(np.uint8), 9, out=words.view(np.uint8))
    is_pending = np.ones(len(digits), bool)
    while is_pending[first := is_pending.argmax()]:
        is_match = (words == words[:, first, None]).all(axis=0)
        is_pending ^= is_match
        pattern = (np.maximum(digits[first], 9) + ord("0")).tobytes().rstrip(b"\0")
        yield pattern.decode("latin-1"), is_match.nonzero()[0]


def _join_digits(rows: Array, positions: list[int], dtype: type) -> Array:
    """Return the number that the decimal digits at `positions` spell in each row."""
    numbers: Array = np.zeros(len(rows), dtype)
    for position in positions:
        numbers *= 10
        numbers += rows[:, position]
    return numbers


def _shift_mantissas(is_negative: Array, mantissas: Array, shifts: Array) -> Array:
    """Return ±`mantissas` × 10**`shifts`, as int64 if that certainly fits, or else as Python's integers."""
    max_shift = int(shifts.max())
    dtype = np.int64 if max(1, int(mantissas.max())) * 10**max_shift < 2**62 else object
    factors = np.array([sign * 10**shift for shift in range(max_shift + 1) for sign in (1, -1)], dtype)
    integers = factors.take(2 * shifts + is_negative)
    return np.multiply(integers, mantissas, out=integers, dtype=dtype, casting="unsafe")
