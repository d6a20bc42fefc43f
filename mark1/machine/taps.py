"""A board at one instant, for simulating A→A, R→A and delayed cords event by event.

A *tap* is one source, an S-cell, a relay or a lamp, seen through one delay; all cords with that source and delay share
it. States are Python integers: one bit for each source, in the order of `Board.sources`, or one for each tap.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator

import numpy as np

from mark1._numba.bits import count_words, pack_bits
from mark1._numba.jit import bind_kernel
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.machine.kernels.propagation import FanOut, propagate_changes

# From the states of the sources and the taps, to the A-units that reach their threshold, ignoring faults, and the
# taps whose sources have changed since the previous call. Before the first call, everything counts as off.
Propagator = Callable[[int, int], tuple[int, int]]


class Taps:
    def __init__(self, board: Board) -> None:
        self.source_count = source_count = board.source_count
        self._thresholds = board.thresholds
        is_delayed = board.cord_delays > 0
        cord_keys = board.cord_delays[is_delayed] * source_count + board.sources[is_delayed]
        keys, cord_taps = np.unique(cord_keys, return_inverse=True)
        tap_delays, tap_sources = np.divmod(keys, source_count)
        self.count = len(keys)
        # The taps of one delay are adjacent.
        self._delays, self._first_taps = (values.tolist() for values in np.unique(tap_delays, return_index=True))
        # What each cord carries: an index into the sources, followed by the taps.
        self.cord_inputs = board.sources.copy()
        self.cord_inputs[is_delayed] = source_count + cord_taps
        cord_starts, cords = _group_by_input(self.cord_inputs, source_count + self.count)
        tap_starts, taps = _group_by_input(tap_sources, source_count + self.count)
        self._fan_out = FanOut(cord_starts, board.targets[cords], board.signs[cords], tap_starts, taps)

    def create_propagator(self) -> Propagator:
        source_count = self.source_count
        inputs, previous_inputs = np.zeros((2, count_words(source_count + self.count)), np.uint64)
        margins = -self._thresholds
        (driven,) = pack_bits((margins >= 0)[None])
        changed_taps = np.zeros(count_words(self.count + 1), np.uint64)  # an empty buffer could not be cast
        arguments = self._fan_out, inputs, previous_inputs, margins, driven, changed_taps
        run_kernel = bind_kernel(propagate_changes, *arguments)
        input_bytes, driven_bytes, tap_bytes = (words.data.cast("B") for words in (inputs, driven, changed_taps))

        def propagate_inputs(sources: int, taps: int) -> tuple[int, int]:
            input_bytes[:] = (sources | taps << source_count).to_bytes(len(input_bytes), "little")
            run_kernel()
            return int.from_bytes(driven_bytes, "little"), int.from_bytes(tap_bytes, "little")

        return propagate_inputs

    def group_by_delay(self, taps: int) -> Iterator[tuple[int, int]]:
        """Yield each delay among `taps`, in microseconds, and those taps that have it."""
        delays, first_taps = self._delays, self._first_taps
        while taps:
            index = bisect_right(first_taps, taps.bit_length() - 1) - 1
            group = taps >> first_taps[index] << first_taps[index]
            yield delays[index], group
            taps ^= group


def _group_by_input(inputs: Array, input_count: int) -> tuple[Array, Array]:
    """Return where each input's items start, and the items' indices in the order of their `inputs`."""
    starts = np.concatenate([[0], np.bincount(inputs, minlength=input_count).cumsum()])
    return starts, np.argsort(inputs, kind="stable")
