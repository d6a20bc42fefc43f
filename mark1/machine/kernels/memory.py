"""Potentiometers and meters, in fixed point.

An A-unit's potentiometers are one contiguous row, so the meters are the sum of the rows of the closed relays, with
eight R-units to a vector. The R-units are padded to a multiple of eight *lanes*. Values are integer *counts* of 10 µV.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mark1._numba.jit import inline, kernel, subroutine
from mark1._numba.simd import (
    broadcast8,
    compare_greater,
    count_ones,
    load8,
    load_four_indices,
    load_scalar,
    multiply_fixed_point,
    store_vector,
    vector_max,
    vector_min,
)
from mark1._numba.streams import convert_to_normal, draw_bits
from mark1._utils.typing import Array

COUNTS_PER_VOLT = 100_000
TICKS_PER_TIME_CONSTANT = 100  # a tick is one step of decay
# The indices of `TrainingState.counters`, as machine.npz stores them. The last two are reset after each epoch.
DECAYED_TICKS, LATEST_TARGET, PRESENTATIONS, CORRECTIONS, WRONG_LAMPS, MOVED = range(6)
NOISELESS = -1  # the noise key of a reading without wiper noise
_DECAY_PER_TICK = math.exp(-1 / TICKS_PER_TIME_CONSTANT)
_TICKS_TO_ZERO = 25 * TICKS_PER_TIME_CONSTANT  # after which any potentiometer is at zero


class PotentiometerArrays(NamedTuple):
    """Unless stated, arrays are (A + 1, lanes) of int32. The last row is the padding unit's, and stays zero."""

    potentiometers: Array
    links: Array  # all bits set where there is a potentiometer
    motors: Array  # all bits set where there is one whose motor works
    all_motors_work: Array  # (1,) bool: whether every A-unit has a working motor for every R-unit
    speeds: Array  # each motor's factor for `multiply_fixed_point`; empty if they are all equal
    slack: Array  # the position of each gear within its backlash, from 0 to `backlash`; empty if that is 0
    dense_r_units: int  # the number of R-units if every A-unit feeds them all, and otherwise 0
    backlash: int  # counts
    end_stop: int  # counts
    tick_duration: int  # microseconds between steps of decay, or 0 for no decay
    wiper_noise: float  # counts
    feedback: bool


@inline
def sum_rows(rows: Array, units: Array, start: int, end: int, sums: Array, row: int, lane_count: int) -> None:
    """Sum the `rows` of `units[start:end]` into `sums[row]`."""
    for lane in range(0, lane_count, 8):
        a = b = c = d = broadcast8(sums, 0)  # four accumulators, so that no addition depends on the previous one
        index = start
        while index < end:
            for _ in range(2):
                first, second, third, fourth = load_four_indices(units, index)
                a = a + load8(rows, first * lane_count + lane)
                b = b + load8(rows, second * lane_count + lane)
                c = c + load8(rows, third * lane_count + lane)
                d = d + load8(rows, fourth * lane_count + lane)
                index += 4
        store_vector(sums, row * lane_count + lane, (a + b) + (c + d))


@subroutine
def count_active(links: Array, dense_r_units: int, units: Array, start: int, end: int, active_counts: Array) -> None:
    """Fill `active_counts` with the number of closed relays in each R-unit's source set."""
    if dense_r_units:
        closed_count = end - start
        if closed_count:  # the padding is among the last eight
            closed_count -= count_ones(compare_greater(load8(units, end - 8), len(links) - 2))
        for lane in range(len(active_counts)):
            active_counts[lane] = closed_count if lane < dense_r_units else 0
        return
    sum_rows(links, units, start, end, active_counts, 0, len(active_counts))
    for lane in range(len(active_counts)):
        active_counts[lane] = -active_counts[lane]  # a link is −1


@inline
def read_meters(
    memory: PotentiometerArrays,
    units: Array,
    start: int,
    end: int,
    meters: Array,
    row: int,
    active_counts: Array,
    noise_key: int,
    lane_count: int,
) -> None:
    """Fill `meters[row]` for the closed relays `units[start:end]`. `noise_key` is a stream's key or `NOISELESS`."""
    sum_rows(memory.potentiometers, units, start, end, meters, row, lane_count)
    if memory.wiper_noise and noise_key != NOISELESS:
        count_active(memory.links, memory.dense_r_units, units, start, end, active_counts)
        _add_noise(meters[row], active_counts, memory.wiper_noise, noise_key)
    if memory.feedback:
        _apply_feedback(meters[row])


@subroutine
def _add_noise(meters: Array, active_counts: Array, wiper_noise: float, key: int) -> None:
    for lane in range(len(meters)):
        meters[lane] += int(wiper_noise * math.sqrt(active_counts[lane]) * convert_to_normal(draw_bits(key, lane)))


@subroutine
def _apply_feedback(meters: Array) -> None:
    """If any meter is positive, set all but the largest to zero."""
    maximum = 0
    for lane in range(len(meters)):
        maximum = max(maximum, meters[lane])
    if maximum:
        for lane in range(len(meters)):
            meters[lane] = maximum if meters[lane] == maximum else 0


@inline
def _move_wipers(memory: PotentiometerArrays, offset: int, steps: Any) -> Any:
    """Add `steps` to eight potentiometers, within the end stops. Return a vector that is 0 where none moved."""
    before = load8(memory.potentiometers, offset)
    after = vector_max(vector_min(before + steps, memory.end_stop), -memory.end_stop)
    store_vector(memory.potentiometers, offset, after)
    return after ^ before


@inline
def turn_row(memory: PotentiometerArrays, offset: int, steps: Any) -> Any:
    """Turn eight potentiometers through their motors and gears. Return a vector that is 0 where nothing moved."""
    slack_change = broadcast8(memory.potentiometers, 0)
    steps = steps & load8(memory.motors, offset)
    if len(memory.speeds):
        steps = multiply_fixed_point(steps, load8(memory.speeds, offset))
    if memory.backlash:
        old_slack = load8(memory.slack, offset)
        new_slack = vector_max(vector_min(old_slack + steps, memory.backlash), 0)
        store_vector(memory.slack, offset, new_slack)
        slack_change = new_slack - old_slack
    return slack_change | _move_wipers(memory, offset, steps - slack_change)


@inline
def turn_rows(
    memory: PotentiometerArrays, units: Array, start: int, end: int, steps: Any, lane: int, lane_count: int
) -> None:
    """Turn the eight lanes from `lane` on by `steps`, in each row of `units[start:end]`."""
    if len(memory.speeds) or memory.backlash or not memory.all_motors_work[0]:
        while start < end:
            for index in range(4):
                turn_row(memory, load_scalar(units, start + index) * lane_count + lane, steps)
            start += 4
        return
    while start < end:
        for _ in range(2):
            for unit in load_four_indices(units, start):
                _move_wipers(memory, unit * lane_count + lane, steps)
            start += 4
    # Without the mask of motors, the padding unit has moved too.
    padding_unit = len(memory.links) - 1
    store_vector(memory.potentiometers, padding_unit * lane_count + lane, broadcast8(memory.links, 0))


@inline
def has_nonzero_lane(vector: Any) -> bool:
    return bool(compare_greater((vector >> 1) | (vector & 1), 0))


@kernel
def turn_each_potentiometer(memory: PotentiometerArrays, steps: Array, counters: Array) -> None:
    """Turn each potentiometer by its own element of the (A + 1, lanes) `steps`."""
    for offset in range(0, steps.size, 8):
        counters[MOVED] |= has_nonzero_lane(turn_row(memory, offset, load8(steps, offset)))


@kernel
def apply_decay_ticks(potentiometers: Array, tick_count: int, counters: Array) -> None:
    """Apply the decay up to tick `tick_count` of the clock. The result does not depend on how often this is called."""
    for _ in range(min(tick_count - counters[DECAYED_TICKS], _TICKS_TO_ZERO)):
        values = potentiometers.flat
        for index in range(potentiometers.size):
            values[index] = np.int32(load_scalar(potentiometers, index) * _DECAY_PER_TICK)
    counters[DECAYED_TICKS] = max(tick_count, counters[DECAYED_TICKS])


@inline
def apply_due_decay(memory: PotentiometerArrays, now: int, counters: Array) -> None:
    if memory.tick_duration and now >= (counters[DECAYED_TICKS] + 1) * memory.tick_duration:
        apply_decay_ticks(memory.potentiometers, now // memory.tick_duration, counters)
