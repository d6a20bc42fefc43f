"""A neuron's training state, in integers."""

import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cache, cached_property

import numpy as np

from mark1._utils.typing import Array
from mark1.textbook.decimals import count_fraction_digits, from_fixed_point, to_fixed_point
from mark1.textbook.neuron_rule import train_epoch
from mark1.textbook.points import ScaledPoints

_MIN_SCANNED_VALUES = 200  # points × weights; a loop is faster on fewer
_MIN_BLOCK_SIZE = 16  # points whose outputs are computed at once
_MAX_INTEGER = 2**62
_MAX_FLOAT = 2**1000
_MAX_UNCERTAIN_FRACTION = 0.05  # of the outputs; checking more takes longer than an epoch in exact arithmetic
_MIN_COMPILED_VALUES = 10_000  # points × weights
_MAX_SCANNED_ERRORS = 100_000  # which take as long as importing numba


class FixedPointState:
    """Points, weights and rate, each multiplied by the power of ten that makes them integers."""

    def __init__(self, scaled: ScaledPoints, targets: list[int], weights: Sequence[Decimal], rate: Decimal) -> None:
        integers, self._point_digits = scaled
        self._weight_digits = max(count_fraction_digits(weights), self._point_digits + count_fraction_digits([rate]))
        bias_input = 10**self._point_digits
        if bias_input >= _MAX_INTEGER:
            integers = integers.astype(object)
        self.points = np.ascontiguousarray(np.insert(integers, 0, bias_input, axis=1))
        self.targets = targets
        self.target_array = np.frombuffer(bytes(targets), np.uint8).astype(np.int64)
        self.weights = to_fixed_point(weights, self._weight_digits)
        (self.rate,) = to_fixed_point([rate], self._weight_digits - self._point_digits)
        self.float_points = self.points.astype(np.float64)
        self._max_input = int(max(self.float_points.max(), -self.float_points.min()) * (1 + 2**-50))  # rounded up
        self._error_count = 0

    @cached_property
    def rows(self) -> list[list[int]]:
        """`points` as Python's integers, which cannot overflow."""
        return self.points.tolist()

    def decode_weights(self) -> tuple[Decimal, ...]:
        return tuple(from_fixed_point(weight, self._weight_digits) for weight in self.weights)

    def decode_sum(self, total: int) -> Decimal:
        return from_fixed_point(total, self._weight_digits + self._point_digits)

    def train_epoch(self) -> int:
        """Present every point, and return the number of wrong outputs."""
        if self.points.size >= _MIN_SCANNED_VALUES:
            for train in (self._train_int64, self._train_float64):
                if (error_count := train()) is not None:
                    self._error_count += error_count
                    return error_count
        return train_epoch(self.rows, self.targets, self.weights, self.rate, [0] * len(self.targets))

    def _train_int64(self) -> int | None:
        """Return None, with the weights unchanged, if a sum may have overflowed."""
        if self._bound_sums(error_count=1) >= _MAX_INTEGER:
            return None
        error_count, weights, _ = self._simulate_epoch(self.points.astype(np.int64, copy=False))
        if self._bound_sums(error_count) >= _MAX_INTEGER:
            return None
        self.weights = weights.tolist()
        return error_count

    def _train_float64(self) -> int | None:
        """Find the outputs in floats and the weights exactly. Return None if rounding has changed an output."""
        if self._bound_sums(len(self.points)) >= _MAX_FLOAT:
            return None
        error_count, _, sums = self._simulate_epoch(self.float_points)
        errors = self.target_array - (sums > 0)
        # Each conversion, product and addition is rounded by at most 2⁻⁵³ of the bound.
        max_rounding_error = (error_count + len(self.weights) + 8) * 2.0**-52 * self._bound_sums(error_count)
        uncertain_rows = np.flatnonzero(abs(sums) <= max_rounding_error).tolist()
        if len(uncertain_rows) > _MAX_UNCERTAIN_FRACTION * len(sums):
            return None
        weights, start = np.array(self.weights, object), 0
        for row in uncertain_rows:
            weights += self._sum_corrections(errors, slice(start, row))
            if (weights.dot(self.points[row]) > 0) != (sums[row] > 0):
                return None
            start = row
        self.weights = (weights + self._sum_corrections(errors, slice(start, None))).tolist()
        return error_count

    def _sum_corrections(self, errors: Array, rows: slice) -> Array:
        """Return the exact change of the weights during `rows`, given each point's target − output."""
        added, subtracted = (self.points[rows].compress(errors[rows] == error, axis=0) for error in (1, -1))
        return self.rate * (added.sum(axis=0, dtype=object) - subtracted.sum(axis=0, dtype=object))

    def _bound_sums(self, error_count: int) -> int:
        """Return an upper bound on every weighted sum, during `error_count` corrections of the present weights."""
        max_weight = max(map(abs, self.weights)) + error_count * self.rate * self._max_input
        return max_weight * self._max_input * len(self.weights)

    def _simulate_epoch(self, points: Array) -> tuple[int, Array, Array]:
        """Return an epoch's error count, final weights and weighted sums, in the dtype of `points`."""
        dtype = points.dtype.type
        weights, rate, sums = np.array(self.weights, dtype), dtype(self.rate), np.empty(len(points), dtype)
        is_kernel_cheap = "numba" in sys.modules and points.size >= _MIN_COMPILED_VALUES
        train = get_epoch_kernel() if is_kernel_cheap or self._error_count > _MAX_SCANNED_ERRORS else _scan_epoch
        return train(points, self.target_array, weights, rate, sums), weights, sums


@cache
def get_epoch_kernel() -> Callable[..., int]:
    """Return `train_epoch` compiled. Importing numba takes longer than most lessons."""
    from mark1._numba.jit import kernel

    return kernel(train_epoch)


def _scan_epoch(points: Array, targets: Array, weights: Array, rate: float, sums: Array) -> int:
    """As `train_epoch`, but compute a block of outputs at once, and skip to the first wrong one."""
    error_count = start = 0
    is_positive, zero = targets > 0, np.zeros((), sums.dtype)
    corrections = points * np.where(is_positive, rate, -rate)[:, None]
    while start < len(points):
        stop = start + _MIN_BLOCK_SIZE + 2 * start // (error_count + 1)  # twice the mean distance between errors
        outputs = points[start:stop].dot(weights, sums[start:stop]) > zero
        offset = (outputs ^ is_positive[start:stop]).tobytes().find(1)
        if offset < 0:
            start = stop
        else:
            weights += corrections[start + offset]
            start += offset + 1
            error_count += 1
    return error_count
