"""Reading slides on a settled machine: meters, and the class whose word they agree with best."""

from typing import NamedTuple

import numpy as np

from mark1._numba.bits import pack_into
from mark1._numba.jit import inline, kernel
from mark1._numba.simd import (
    broadcast8,
    compare_greater,
    count_ones,
    count_trailing_zeros,
    load8,
    load_scalar,
    reduce_max,
    store_vector,
    vector_max,
)
from mark1._numba.streams import draw_bits
from mark1._utils.typing import Array
from mark1.machine.kernels.lists import MAX_OVERRUN, list_batch, list_closed_units
from mark1.machine.kernels.memory import NOISELESS, PotentiometerArrays, read_meters
from mark1.machine.kernels.wiring import Wiring

UNDECIDED = -1
_PADDING_AGREEMENT = -(2**62)  # so that no padding class is chosen


class ReadoutBuffers(NamedTuple):
    """One thread's scratch buffers for reading."""

    workspace: Array  # from `allocate_workspace`
    spans: Array  # (BATCH_SIZE, 2) of one batch's lists
    active_counts: Array  # (lanes,) closed relays in each source set
    class_masks: Array  # from `build_class_masks`


def build_class_masks(words: Array) -> Array:
    """Return the (lanes + 2, classes) table for `choose_classes`, with the classes padded to a multiple of eight.

    A lane's row has all bits set for the classes that light its lamp. Then come a row with each class's initial
    agreement and a scratch row.
    """
    class_count, lane_count = words.shape
    class_masks = np.zeros((lane_count + 2, (class_count + 7) & -8), np.int64)
    class_masks[:lane_count, :class_count] = -(words.T > 0).astype(int)
    class_masks[lane_count, class_count:] = _PADDING_AGREEMENT
    return class_masks


@inline
def _choose_class(meters: Array, row: int, class_masks: Array, lane_count: int) -> int:
    """Return the class with the greatest Σ word × meter, or `UNDECIDED` on a tie.

    Summing over the lit lamps alone gives the same ranking.
    """
    class_count = class_masks.shape[1]
    initial_offset = lane_count * class_count
    scratch_offset = initial_offset + class_count
    maxima = broadcast8(class_masks, _PADDING_AGREEMENT)
    for first_class in range(0, class_count, 8):
        agreement = load8(class_masks, initial_offset + first_class)
        for lane in range(lane_count):
            mask = load8(class_masks, lane * class_count + first_class)
            agreement = agreement + (mask & load_scalar(meters, row * lane_count + lane))
        store_vector(class_masks, scratch_offset + first_class, agreement)
        maxima = vector_max(maxima, agreement)
    maximum = reduce_max(maxima)
    match_count = choice = 0
    for first_class in range(0, class_count, 8):
        matches = compare_greater(load8(class_masks, scratch_offset + first_class), maximum - 1)
        match_count += count_ones(matches)
        choice += (first_class + count_trailing_zeros(matches)) * (matches != 0)  # a branch would be mispredicted
    return choice if match_count == 1 else UNDECIDED


@kernel
def choose_classes(meters: Array, class_masks: Array, choices: Array) -> None:
    for row in range(len(meters)):
        if meters.shape[1] == 8:  # the usual lane count, as a constant for which the compiler specializes
            choices[row] = _choose_class(meters, row, class_masks, 8)
        else:
            choices[row] = _choose_class(meters, row, class_masks, meters.shape[1])


@inline
def _read_list(
    memory: PotentiometerArrays,
    units: Array,
    start: int,
    end: int,
    meters: Array,
    row: int,
    active_counts: Array,
    noise_key: int,
) -> None:
    """Call `read_meters`, specialized for eight lanes where that applies."""
    if meters.shape[1] == 8:
        read_meters(memory, units, start, end, meters, row, active_counts, noise_key, 8)
    else:
        read_meters(memory, units, start, end, meters, row, active_counts, noise_key, meters.shape[1])


@kernel
def read_cells(
    wiring: Wiring,
    memory: PotentiometerArrays,
    buffers: ReadoutBuffers,
    key: int,
    first_reading: int,
    cells: Array,
    meters: Array,
    choices: Array,
    capacity: int,
    units: Array,
) -> int:
    """Fill the (n, lanes) `meters` and (n,) `choices` from packed `cells`.

    The wiper noise of slide i is draw `first_reading + i` of the stream `key`. Return 0, or else stop at a list of
    closed relays that exceeds `capacity` and return its length.
    """
    batch_size = max(1, len(units) // (capacity + MAX_OVERRUN))
    for batch_start in range(0, len(cells), batch_size):
        batch = cells[batch_start : batch_start + batch_size]
        max_length = list_batch(wiring, batch, buffers.workspace, capacity, 0, buffers.spans, units)
        if max_length > capacity:
            return max_length
        for slide in range(len(batch)):
            row = batch_start + slide
            noise_key = draw_bits(key, first_reading + row)
            start, end = buffers.spans[slide, 0], buffers.spans[slide, 1]
            _read_list(memory, units, start, end, meters, row, buffers.active_counts, noise_key)
        choose_classes(meters[batch_start : batch_start + len(batch)], buffers.class_masks, choices[batch_start:])
    return 0


@kernel
def read_picture(
    wiring: Wiring,
    memory: PotentiometerArrays,
    buffers: ReadoutBuffers,
    key: int,
    picture: Array,
    cells: Array,
    units: Array,
    meters: Array,
    choices: Array,
) -> bool:
    """Pack the bytes of one `picture` into `cells` and read them. Return whether they were all 0 or 1."""
    is_binary = pack_into(picture, 0, cells)
    read_cells(wiring, memory, buffers, key, 0, cells, meters, choices, wiring.output_count, units)
    return is_binary


@kernel
def read_relays(
    memory: PotentiometerArrays,
    relays: Array,
    units: Array,
    active_counts: Array,
    meters: Array,
    key: int,
    reading_index: int,
) -> None:
    """Fill `meters[0]` from one slide's packed `relays`. A negative `reading_index` is free of noise."""
    end = list_closed_units(relays, len(memory.links) - 1, units)
    noise_key = NOISELESS if reading_index < 0 else draw_bits(key, reading_index)
    _read_list(memory, units, 0, end, meters, 0, active_counts, noise_key)


@kernel
def count_correct(meters: Array, words: Array, choices: Array, targets: Array) -> tuple[int, int]:
    """Return the number of slides whose choice is their target, and of those with every lamp correct too."""
    correct_count = exact_count = 0
    lane_count = meters.shape[1]
    for slide in range(len(meters)):
        target = targets[slide]
        wrong_lamps = np.uint64(0)
        for lane in range(0, lane_count, 8):
            lit_lamps = compare_greater(load8(meters, slide * lane_count + lane), 0)
            wrong_lamps |= lit_lamps ^ compare_greater(load8(words, target * lane_count + lane), 0)
        is_correct = choices[slide] == target
        correct_count += is_correct
        exact_count += is_correct & (wrong_lamps == 0)
    return correct_count, exact_count
