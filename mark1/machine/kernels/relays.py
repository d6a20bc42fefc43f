"""The A-layer: which relays a slide closes.

Slides are processed a batch at a time, one bit each, so that one bitwise operation on a plane serves them all.
Carry-save adders count the cords of 64 A-units, and a transposition gives a *tile*: one word of relays for each slide.
A single slide would use only one bit of each plane, so it has a scalar path, in which a plane is one word: 0 or 1.
"""

from typing import Any

import numpy as np

from mark1._numba.jit import allocate_aligned, inline, kernel, subroutine
from mark1._numba.simd import broadcast8, load8, load_four_indices, load_scalar, store_vector
from mark1._utils.typing import Array
from mark1.machine.kernels.wiring import (
    ALIVE_MASK,
    BATCH_SIZE,
    FIRST_CELL_PLANE,
    LOW_BITS,
    ONES_PLANE,
    PLANE_WORDS,
    STUCK_MASK,
    ZEROS_PLANE,
    Wiring,
)

# A workspace holds the tiles, then the high bits of one counter, then the planes.
TILE_COUNT = 8
_MAX_COUNTER_BITS = 32
_HIGH_BITS_OFFSET = TILE_COUNT * BATCH_SIZE
_PLANES_OFFSET = _HIGH_BITS_OFFSET + _MAX_COUNTER_BITS * PLANE_WORDS


def allocate_workspace(wiring: Wiring) -> Array:
    """Return the scratch buffer for one thread."""
    plane_count = FIRST_CELL_PLANE + 2 * (64 * wiring.cell_masks.shape[1] + len(wiring.source_units))
    return allocate_aligned((_PLANES_OFFSET + plane_count * PLANE_WORDS,), np.uint64)


@kernel
def close_relays(wiring: Wiring, cells: Array, workspace: Array, relays: Array) -> None:
    """Fill the (n, words) packed `relays` from the (n, words) packed `cells`."""
    for batch_start in range(0, len(cells), BATCH_SIZE):
        batch = cells[batch_start : batch_start + BATCH_SIZE]
        fill_planes(wiring, batch, workspace)
        for word in range((wiring.output_count + 63) >> 6):
            fill_tile(wiring, word, len(batch), workspace, workspace)
            for slide in range(len(batch)):
                relays[np.uint64(batch_start + slide), np.uint64(word)] = workspace[slide]


@subroutine
def fill_planes(wiring: Wiring, cells: Array, workspace: Array) -> None:
    """Compute the planes of one batch of packed `cells`, and those of the A-units that feed others."""
    slide_count, word_count = cells.shape
    planes = workspace[_PLANES_OFFSET:]
    if slide_count == 1:
        planes[ZEROS_PLANE] = 0
        planes[ONES_PLANE] = 1
    else:
        store_vector(planes, ZEROS_PLANE * PLANE_WORDS, broadcast8(planes, 0))
        store_vector(planes, ONES_PLANE * PLANE_WORDS, broadcast8(planes, 0) ^ -1)
    for word in range(word_count):
        alive = wiring.cell_masks[ALIVE_MASK, word]
        stuck = wiring.cell_masks[STUCK_MASK, word]
        for slide in range(slide_count):
            workspace[slide] = load_scalar(cells, slide * word_count + word) & alive | stuck
        if slide_count == 1:
            cell_bits = workspace[0]
            for bit in range(64):
                _store_scalar_plane(planes, 64 * word + bit, cell_bits >> np.uint64(bit) & np.uint64(1))
        else:
            _transpose_tile(workspace)
            for bit in range(64):
                _store_plane(planes, 64 * word + bit, load8(workspace, bit * PLANE_WORDS))
    for rank in range(len(wiring.source_units)):
        unit = wiring.source_units[rank]
        if slide_count == 1:
            _store_scalar_plane(planes, 64 * word_count + rank, _compute_relay_bit(wiring, unit, planes))
        else:
            _store_plane(planes, 64 * word_count + rank, _compute_relay_plane(wiring, unit, planes, workspace))


@subroutine
def fill_tile(wiring: Wiring, word: int, slide_count: int, workspace: Array, tile: Array) -> None:
    """Write word `word` of each slide's relays to `tile[:slide_count]`. `fill_planes` must have run."""
    unit_count = min(64, wiring.output_count - 64 * word)
    planes = workspace[_PLANES_OFFSET:]
    if slide_count == 1:
        closed = np.uint64(0)
        for bit in range(unit_count):
            closed |= _compute_relay_bit(wiring, 64 * word + bit, planes) << np.uint64(bit)
        tile[0] = closed
        return
    for bit in range(unit_count):
        store_vector(tile, bit * PLANE_WORDS, _compute_relay_plane(wiring, 64 * word + bit, planes, workspace))
    tile[unit_count * PLANE_WORDS : BATCH_SIZE] = 0
    _transpose_tile(tile)


@inline
def _store_plane(planes: Array, source: int, plane: Any) -> None:
    """Store a source's plane and its inverse."""
    store_vector(planes, (FIRST_CELL_PLANE + 2 * source) * PLANE_WORDS, plane)
    store_vector(planes, (FIRST_CELL_PLANE + 2 * source + 1) * PLANE_WORDS, plane ^ -1)


@inline
def _store_scalar_plane(planes: Array, source: int, bit: Any) -> None:
    index = np.uint64(FIRST_CELL_PLANE + 2 * source)
    planes[index] = bit
    planes[index + np.uint64(1)] = bit ^ np.uint64(1)


@inline
def _compute_relay_bit(wiring: Wiring, unit: int, planes: Array) -> Any:
    """Return 1 if the counter of `unit` overflows on a single slide, and otherwise 0."""
    cord, end, count, bit_width = load_four_indices(wiring.counters, 4 * unit)
    while cord < end:
        for offset in load_four_indices(wiring.plane_offsets, cord):
            count += np.int64(load_scalar(planes, offset // PLANE_WORDS))
        cord += 4
    return np.uint64(count >> bit_width != 0)


@inline
def _compute_relay_plane(wiring: Wiring, unit: int, planes: Array, workspace: Array) -> Any:
    """Return the plane of the slides on which the counter of `unit` overflows."""
    cord, end, preset, bit_width = load_four_indices(wiring.counters, 4 * unit)
    if preset + end - cord == 1 << bit_width:  # the threshold needs every cord, so AND replaces counting
        overflow = load8(planes, ONES_PLANE * PLANE_WORDS)
        while cord < end:
            a, b, c, d = _load_four_planes(wiring, cord, planes)
            overflow = overflow & a & b & c & d
            cord += 4
        return overflow
    ones = _broadcast_bit(planes, preset, 0)
    twos = _broadcast_bit(planes, preset, 1)
    fours = _broadcast_bit(planes, preset, 2)
    eights = _broadcast_bit(planes, preset, 3)
    overflow = _broadcast_bit(planes, preset, bit_width)
    for bit in range(LOW_BITS, bit_width):
        store_vector(workspace, _HIGH_BITS_OFFSET + bit * PLANE_WORDS, _broadcast_bit(planes, preset, bit))
    while cord < end:
        a, b, c, d = _load_four_planes(wiring, cord, planes)
        ones, first_carry = _add_planes(ones, a, b)
        ones, second_carry = _add_planes(ones, c, d)
        twos, carry = _add_planes(twos, first_carry, second_carry)
        fours, carry = fours ^ carry, fours & carry  # half adders from here on
        eights, carry = eights ^ carry, eights & carry
        for bit in range(LOW_BITS, bit_width):
            high_bit = load8(workspace, _HIGH_BITS_OFFSET + bit * PLANE_WORDS)
            store_vector(workspace, _HIGH_BITS_OFFSET + bit * PLANE_WORDS, high_bit ^ carry)
            carry = high_bit & carry
        overflow = overflow | carry
        cord += 4
    return overflow


@inline
def _load_four_planes(wiring: Wiring, cord: int, planes: Array) -> tuple[Any, Any, Any, Any]:
    return (
        load8(planes, load_scalar(wiring.plane_offsets, cord)),
        load8(planes, load_scalar(wiring.plane_offsets, cord + 1)),
        load8(planes, load_scalar(wiring.plane_offsets, cord + 2)),
        load8(planes, load_scalar(wiring.plane_offsets, cord + 3)),
    )


@inline
def _broadcast_bit(planes: Array, value: int, bit: int) -> Any:
    """Return the plane of all zeros or all ones, as bit `bit` of `value` is."""
    return load8(planes, (value >> bit & 1) * ONES_PLANE * PLANE_WORDS)


@inline
def _add_planes(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """Return the sum and the carry of a full adder."""
    parity = b ^ c
    return a ^ parity, (b & c) | (a & parity)


@subroutine
def _transpose_tile(tile: Array) -> None:
    """Transpose eight interleaved 64×64 bit matrices by swapping ever smaller blocks, two sizes in each pass."""
    _swap_blocks(tile, 16, 0x00000000FFFFFFFF, 0x0000FFFF0000FFFF)
    _swap_blocks(tile, 4, 0x00FF00FF00FF00FF, 0x0F0F0F0F0F0F0F0F)
    _swap_blocks(tile, 1, 0x3333333333333333, 0x5555555555555555)


@inline
def _swap_blocks(tile: Array, size: int, wide_mask: int, narrow_mask: int) -> None:
    """Swap the off-diagonal blocks of `2 * size` bits and then those of `size` bits, four rows at a time."""
    stride = size * PLANE_WORDS
    for group in range(16):
        offset = (group + 3 * (group & -size)) * PLANE_WORDS
        a, c = _swap_bits(load8(tile, offset), load8(tile, offset + 2 * stride), 2 * size, wide_mask)
        b, d = _swap_bits(load8(tile, offset + stride), load8(tile, offset + 3 * stride), 2 * size, wide_mask)
        a, b = _swap_bits(a, b, size, narrow_mask)
        c, d = _swap_bits(c, d, size, narrow_mask)
        store_vector(tile, offset, a)
        store_vector(tile, offset + stride, b)
        store_vector(tile, offset + 2 * stride, c)
        store_vector(tile, offset + 3 * stride, d)


@inline
def _swap_bits(upper: Any, lower: Any, shift: int, mask: int) -> tuple[Any, Any]:
    """Exchange the bits of `lower` in `mask` with those of `upper` in `mask << shift`."""
    difference = ((upper >> shift) ^ lower) & mask
    return upper ^ (difference << shift), lower ^ difference
