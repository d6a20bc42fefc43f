"""The delta rule on narrow integers, for boards on which many relays close.

While every potentiometer is a whole number of motor steps from zero, it fits 8 or 16 bits, and a meter is the dot
product of those *weights* with the relays' bits. No lamp depends on another, so groups of four train in parallel.
"""

from typing import Any

import numpy as np

from mark1._numba.jit import allocate_aligned, inline, kernel
from mark1._numba.simd import (
    add_pair_products,
    compare_greater,
    count_ones,
    count_trailing_zeros,
    create_accumulator,
    get_bit_width,
    load4,
    load_register,
    load_scalar,
    prefetch_element,
    store_vector,
    sum_four_vectors,
    vector_max,
    vector_min,
    view_as,
)
from mark1._utils.typing import Array
from mark1.machine.kernels.memory import CORRECTIONS, LATEST_TARGET, MOVED, PRESENTATIONS, WRONG_LAMPS

GROUP_SIZE = 4  # lamps
BLOCK_SIZE = 256  # A-units, whose relays fill one register
_MOVED_FLAG = 8  # added to the number of wrong lamps in a group
_PREFETCH_DISTANCE = 16  # slides


def arrange_weights(weights: Array) -> Array:
    """Convert (blocks × `BLOCK_SIZE`, lanes) `weights` to (groups, blocks, bits, `GROUP_SIZE`, elements).

    Viewed as elements of the weights' type, a block of relays has `bits` A-units in each. One shift and one mask then
    select a whole register of them.
    """
    bit_width = 8 * weights.itemsize
    blocks = weights.reshape(-1, BLOCK_SIZE // bit_width, bit_width, weights.shape[1] // GROUP_SIZE, GROUP_SIZE)
    transposed = blocks.transpose(3, 0, 2, 4, 1)
    arranged = allocate_aligned(transposed.shape, weights.dtype)
    arranged[:] = transposed
    return arranged


def restore_weights(arranged: Array) -> Array:
    """The inverse of `arrange_weights`."""
    return arranged.transpose(1, 4, 2, 0, 3).reshape(-1, len(arranged) * GROUP_SIZE)


@inline
def _read_meters(weights: Array, relays: Array, slide: int) -> Any:
    """Return the four meters of a group, in steps."""
    block_count, bit_count = len(weights), get_bit_width(weights)
    size = BLOCK_SIZE // get_bit_width(weights)
    a = b = c = d = create_accumulator(weights)
    offset = 0
    for block in range(block_count):
        bits = load4(relays, 4 * (slide * block_count + block))
        for _ in range(bit_count):
            closed = view_as(bits, weights) & 1
            a = add_pair_products(a, closed, load_register(weights, offset))
            b = add_pair_products(b, closed, load_register(weights, offset + size))
            c = add_pair_products(c, closed, load_register(weights, offset + 2 * size))
            d = add_pair_products(d, closed, load_register(weights, offset + 3 * size))
            bits = bits >> 1
            offset += GROUP_SIZE * size
    return sum_four_vectors(a, b, c, d)


@inline
def _correct_lamp(weights: Array, relays: Array, slide: int, lamp: int, step: int, limit: int) -> tuple[bool, bool]:
    """Add `step`, 1 or −1, behind the closed relays. Return whether any weight moved, and whether `limit` held any."""
    block_count, bit_width = len(weights), get_bit_width(weights)
    size = BLOCK_SIZE // bit_width
    moved = held = load_register(weights, 0) & 0
    offset = lamp * size
    for block in range(block_count):
        bits = load4(relays, 4 * (slide * block_count + block))
        for _ in range(bit_width):
            before = load_register(weights, offset)
            unlimited = before + (((view_as(bits, weights) & 1) * -1) & step)
            after = vector_max(vector_min(unlimited, limit), -limit)
            store_vector(weights, offset, after)
            moved = moved | (after ^ before)
            held = held | (after ^ unlimited)
            bits = bits >> 1
            offset += GROUP_SIZE * size
    return bool(compare_greater(moved & 1, 0)), bool(compare_greater(held & 1, 0))


@kernel
def train_group(
    weights: Array,
    words: Array,
    meters: Array,
    flags: Array,
    relays: Array,
    targets: Array,
    indices: Array,
    margin: int,
    limit: int,
) -> bool:
    """Train one group of lamps on the slides at `indices`, and return whether `limit` held a weight back.

    It fills the (n,) `flags` and the (n, readings, `GROUP_SIZE`) `meters`, where a second reading follows the
    correction. `meters`, `margin` and `limit` are in steps.
    """
    any_held, reading_count = False, meters.shape[1]
    for position in range(len(indices)):
        if position + _PREFETCH_DISTANCE < len(indices):
            later_slide = load_scalar(indices, position + _PREFETCH_DISTANCE)
            prefetch_element(relays, later_slide * relays.shape[1])
            prefetch_element(targets, later_slide)
        slide = load_scalar(indices, position)
        reading = _read_meters(weights, relays, slide)
        store_vector(meters, GROUP_SIZE * reading_count * position, reading)
        word_offset = GROUP_SIZE * load_scalar(targets, slide)
        expected = load4(words, word_offset)
        wrong_lamps = compare_greater(expected & 1, 0) & ~compare_greater(reading * expected, margin)
        flag = count_ones(wrong_lamps)
        while wrong_lamps:
            lamp = count_trailing_zeros(wrong_lamps)
            wrong_lamps &= wrong_lamps - np.uint64(1)
            moved, held = _correct_lamp(weights, relays, slide, lamp, load_scalar(words, word_offset + lamp), limit)
            flag |= _MOVED_FLAG * moved
            any_held |= held
        flags[np.uint64(position)] = flag
        if reading_count > 1:
            reading = _read_meters(weights, relays, slide) if flag else reading
            store_vector(meters, GROUP_SIZE * (reading_count * position + 1), reading)
    return any_held


@kernel
def count_presentations(
    counters: Array,
    recent_meters: Array,
    recent_targets: Array,
    meters: Array,
    flags: Array,
    targets: Array,
    indices: Array,
    step: int,
    start: int,
    end: int,
) -> int:
    """Record the presentations `start` to `end` of all groups, as `train_batch` does. Return how many had a pulse."""
    ring_size = len(recent_targets)
    group_count, stride = flags.shape
    merged = flags[0, start:end]
    wrong_count = correction_count = any_flags = 0
    for group in range(group_count):
        group_flags = flags[group, start:end]
        for index in range(len(merged)):
            wrong_count += group_flags[index] & (_MOVED_FLAG - 1)
        for index in range(len(merged) if group else 0):
            merged[index] |= group_flags[index]
    for index in range(len(merged)):
        correction_count += merged[index] != 0
        any_flags |= merged[index]
    first_row = counters[PRESENTATIONS] - start
    for position in range(max(start, end - ring_size), end):
        row = np.uint64((first_row + position) & (ring_size - 1))
        recent_targets[row] = load_scalar(targets, load_scalar(indices, position))
        for group in range(group_count):
            for lamp in range(GROUP_SIZE):
                steps = load_scalar(meters, GROUP_SIZE * meters.shape[2] * (group * stride + position) + lamp)
                recent_meters[row, np.uint64(GROUP_SIZE * group + lamp)] = steps * step
    counters[LATEST_TARGET] = targets[indices[end - 1]]
    counters[PRESENTATIONS] += end - start
    counters[CORRECTIONS] += correction_count
    counters[WRONG_LAMPS] += wrong_count
    counters[MOVED] |= any_flags >= _MOVED_FLAG
    return correction_count
