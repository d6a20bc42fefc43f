"""Reading many slides by table lookup, while the potentiometers are constant.

The meters are computed once for each of the 256 states of every eight relays. A slide then costs one addition for
each byte of relays, and needs no list.
"""

import numpy as np

from mark1._numba.jit import inline, kernel
from mark1._numba.simd import broadcast8, load8, load_scalar, store_vector
from mark1._utils.typing import Array
from mark1.machine.kernels.memory import PotentiometerArrays, sum_rows
from mark1.machine.kernels.reading import ReadoutBuffers, choose_classes
from mark1.machine.kernels.relays import fill_planes, fill_tile
from mark1.machine.kernels.wiring import BATCH_SIZE, Wiring

ROWS_PER_WORD = 8 * 256


@kernel
def tabulate_subtotals(memory: PotentiometerArrays, units: Array, subtotals: Array) -> None:
    """Fill the (words × `ROWS_PER_WORD`, lanes) `subtotals`. `units` is a scratch list."""
    padding_unit = len(memory.links) - 1
    for row in range(len(subtotals)):
        for bit in range(8):
            units[bit] = min(8 * (row >> 8) + bit, padding_unit) if row >> bit & 1 else padding_unit
        sum_rows(memory.potentiometers, units, 0, 8, subtotals, row, subtotals.shape[1])


@kernel
def read_by_subtotals(
    wiring: Wiring, subtotals: Array, buffers: ReadoutBuffers, cells: Array, meters: Array, choices: Array
) -> None:
    """Fill the (n, lanes) `meters` and (n,) `choices` from packed `cells`."""
    workspace = buffers.workspace
    for batch_start in range(0, len(cells), BATCH_SIZE):
        batch_meters = meters[batch_start : batch_start + BATCH_SIZE]
        fill_planes(wiring, cells[batch_start : batch_start + BATCH_SIZE], workspace)
        for word in range(len(subtotals) // ROWS_PER_WORD):
            fill_tile(wiring, word, len(batch_meters), workspace, workspace)
            word_subtotals = subtotals[word * ROWS_PER_WORD :]
            if meters.shape[1] == 8:
                _add_tile(workspace, word_subtotals, word > 0, batch_meters, 8)
            else:
                _add_tile(workspace, word_subtotals, word > 0, batch_meters, meters.shape[1])
        choose_classes(batch_meters, buffers.class_masks, choices[batch_start:])


@inline
def _add_tile(tile: Array, subtotals: Array, accumulate: bool, meters: Array, lane_count: int) -> None:
    """Add the subtotals for one word of each slide's relays to `meters`, or overwrite them unless `accumulate`."""
    for slide in range(len(meters)):
        relays = load_scalar(tile, slide)
        for lane in range(0, lane_count, 8):
            total = load8(meters, slide * lane_count + lane) if accumulate else broadcast8(meters, 0)
            for byte in range(8):
                row = 256 * byte + np.int64(relays >> np.uint64(8 * byte) & np.uint64(255))
                total = total + load8(subtotals, row * lane_count + lane)
            store_vector(meters, slide * lane_count + lane, total)
