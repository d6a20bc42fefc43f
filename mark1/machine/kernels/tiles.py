"""Reading many slides on a board whose potentiometers outgrow the CPU cache.

The potentiometers of 64 A-units serve a whole batch of slides before the next 64 are loaded, so the time for each
A-unit does not depend on the size of the board.
"""

import numpy as np

from mark1._numba.jit import kernel
from mark1._numba.simd import compare_greater, count_trailing_zeros, load8, load64, load_scalar, store_vector
from mark1._utils.typing import Array
from mark1.machine.kernels.relays import fill_planes, fill_tile
from mark1.machine.kernels.wiring import BATCH_SIZE, Wiring


@kernel
def add_meters_by_tiles(wiring: Wiring, potentiometers: Array, workspace: Array, cells: Array, meters: Array) -> None:
    """Add the potentiometers of the relays that packed `cells` close to the (n, lanes) `meters`."""
    lane_count = meters.shape[1]
    for batch_start in range(0, len(cells), BATCH_SIZE):
        slide_count = min(BATCH_SIZE, len(cells) - batch_start)
        fill_planes(wiring, cells[batch_start : batch_start + slide_count], workspace)
        for word in range((wiring.output_count + 63) >> 6):
            fill_tile(wiring, word, slide_count, workspace, workspace)
            for group in range(0, slide_count, 64):
                valid_slides = ~np.uint64(0) >> np.uint64(max(0, group + 64 - slide_count))
                nonzero_slides = compare_greater(load64(workspace, group), 0) & valid_slides
                while nonzero_slides:
                    slide = group + count_trailing_zeros(nonzero_slides)
                    nonzero_slides &= nonzero_slides - np.uint64(1)
                    for lane in range(0, lane_count, 8):
                        offset = (batch_start + slide) * lane_count + lane
                        total, relays = load8(meters, offset), load_scalar(workspace, slide)
                        while relays:
                            unit = 64 * word + count_trailing_zeros(relays)
                            relays &= relays - np.uint64(1)
                            total = total + load8(potentiometers, unit * lane_count + lane)
                        store_vector(meters, offset, total)
