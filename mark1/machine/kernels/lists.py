"""Slides as lists of their closed relays, the sparse form in which potentiometers are read and updated.

Each list is padded to a multiple of eight with the *padding unit*, whose index is the number of A-units and which has
no potentiometers. The list of slide n is `units[spans[n, 0]:spans[n, 1]]`.
"""

import numpy as np

from mark1._numba.jit import inline, kernel, subroutine
from mark1._numba.simd import (
    broadcast8,
    compare_greater,
    count_ones,
    count_trailing_zeros,
    load8,
    load64,
    load_scalar,
    store_vector,
)
from mark1._utils.typing import Array
from mark1.machine.kernels.relays import TILE_COUNT, fill_planes, fill_tile
from mark1.machine.kernels.wiring import BATCH_SIZE, Wiring

MAX_OVERRUN = 80  # elements that vector stores may write past a list's capacity
# (256, 8): for each byte, the indices of its set bits come first.
_SET_BIT_INDICES = np.array([sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)], np.uint16)


def allocate_unit_lists(a_units: int, capacity: int, list_count: int = 1) -> Array:
    """Return a buffer for `list_count` lists of up to `capacity` closed relays each."""
    dtype = np.uint16 if a_units < 2**16 - 128 else np.uint32
    return np.empty(list_count * (capacity + MAX_OVERRUN), dtype)


@inline
def _append_set_bits(bits: int, word: int, units: Array, end: int) -> None:
    """Write the A-units that are set in `bits`, which is word `word` of the relays, from `units[end]` on."""
    if count_ones(bits) <= 2:  # true for most words of a large board
        units[np.uint64(end)] = 64 * word + count_trailing_zeros(bits)
        units[np.uint64(end + 1)] = 64 * word + count_trailing_zeros(bits & bits - np.uint64(1))
        return
    first_unit = broadcast8(units, 64 * word)
    for byte in range(8):
        value = bits >> np.uint64(8 * byte) & np.uint64(255)
        store_vector(units, end, first_unit + load8(_SET_BIT_INDICES, value * np.uint64(8)))
        first_unit = first_unit + 8
        end += count_ones(value)


@inline
def _pad_list(units: Array, end: int, padding_unit: int) -> None:
    store_vector(units, end, broadcast8(units, padding_unit))


@subroutine
def list_closed_units(relays: Array, padding_unit: int, units: Array) -> int:
    """List one slide's packed `relays` in `units`, and return the padded length."""
    end = 0
    for word in range(len(relays)):
        _append_set_bits(relays[word], word, units, end)
        end += count_ones(relays[word])
    _pad_list(units, end, padding_unit)
    return (end + 7) & -8


@subroutine
def list_batch(
    wiring: Wiring, cells: Array, workspace: Array, capacity: int, offset: int, spans: Array, units: Array
) -> int:
    """List the relays that one batch of packed `cells` closes, at a fixed stride from `units[offset]` on.

    Return the length of the longest list. If that exceeds `capacity`, the lists are invalid.
    """
    slide_count = len(cells)
    a_units = wiring.output_count
    word_count = (a_units + 63) >> 6
    fill_planes(wiring, cells, workspace)
    for slide in range(slide_count):
        spans[slide, 0] = spans[slide, 1] = offset + slide * (capacity + MAX_OVERRUN)
    for word in range(0, word_count, TILE_COUNT):
        tile_count = min(TILE_COUNT, word_count - word)
        for tile in range(tile_count):
            fill_tile(wiring, word + tile, slide_count, workspace, workspace[tile * BATCH_SIZE :])
        for group in range(0, slide_count, 64):  # the ends of 64 lists stay in the CPU cache
            valid_slides = ~np.uint64(0) >> np.uint64(max(0, group + 64 - slide_count))
            for tile in range(tile_count):
                nonzero_slides = compare_greater(load64(workspace, tile * BATCH_SIZE + group), 0) & valid_slides
                while nonzero_slides:
                    slide = group + count_trailing_zeros(nonzero_slides)
                    nonzero_slides &= nonzero_slides - np.uint64(1)
                    bits = load_scalar(workspace, tile * BATCH_SIZE + slide)
                    end = load_scalar(spans, 2 * slide + 1)
                    _append_set_bits(bits, word + tile, units, min(end, load_scalar(spans, 2 * slide) + capacity))
                    spans[np.uint64(slide), 1] = end + count_ones(bits)
    max_length = 0
    for slide in range(slide_count):
        start = spans[slide, 0]
        length = spans[slide, 1] - start
        _pad_list(units, start + min(length, capacity), a_units)
        spans[slide, 1] = start + ((length + 7) & -8)
        max_length = max(max_length, length)
    return max_length


@kernel
def list_slides(wiring: Wiring, cells: Array, workspace: Array, spans: Array, capacity: int, units: Array) -> int:
    """List the relays that any number of slides close, contiguously in `units`.

    Return 0, or else the length of a list that exceeds `capacity`.
    """
    end = 0
    for batch_start in range(0, len(cells), BATCH_SIZE):
        batch_cells = cells[batch_start : batch_start + BATCH_SIZE]
        batch_spans = spans[batch_start : batch_start + BATCH_SIZE]
        max_length = list_batch(wiring, batch_cells, workspace, capacity, end, batch_spans, units)
        if max_length > capacity:
            return max_length
        for slide in range(len(batch_spans)):
            source = batch_spans[slide, 0]
            source_end = batch_spans[slide, 1]
            batch_spans[slide, 0] = end
            while source < source_end:
                store_vector(units, end, load8(units, source))
                source += 8
                end += 8
            batch_spans[slide, 1] = end
    return 0
