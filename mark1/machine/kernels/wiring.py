"""A board in the layout of the A-layer's kernels.

A *plane* is a bit plane: one S-cell's state on a batch of slides, one bit each. An inhibitory cord reads its cell's
inverted plane, which turns  e − i ≥ θ  into  e + (y − i) ≥ θ + y  for y inhibitory cords, so that cords are only
counted. Each A-unit's binary counter starts at a preset, from which it overflows exactly at that threshold.
"""

from typing import NamedTuple

import numpy as np

from mark1._numba.bits import count_words, pack_bits
from mark1._utils.typing import Array
from mark1.board.board import Board

BATCH_SIZE = 512  # slides
PLANE_WORDS = BATCH_SIZE // 64
ZEROS_PLANE, ONES_PLANE, FIRST_CELL_PLANE = range(3)  # cell c has plane 2 + 2c, and its inverse the next
LOW_BITS = 4  # of a counter, which stay in registers
# The columns of `Wiring.counters`: a unit's span of `plane_offsets`, and its counter's preset and bit width.
_START, _END, _PRESET, _BIT_WIDTH = range(4)
ALIVE_MASK, STUCK_MASK = range(2)  # the rows of `Wiring.cell_masks`


class Wiring(NamedTuple):
    plane_offsets: Array  # the plane that each cord reads; a unit's are padded with `ONES_PLANE` to a multiple of 4
    counters: Array  # (A, 4) int32; a failed relay has no cords
    source_units: Array  # the A-units that feed others, in topological order; their planes follow the cells'
    cell_masks: Array  # (2, words) the cells that are not dead, and those that are stuck on
    output_count: int  # the leading A-units, whose relays the kernels report; the others only feed them


def build_wiring(board: Board, output_count: int) -> Wiring:
    """Lay out a board once it has settled, when delays no longer matter. Cords on loops carry nothing."""
    board = board.remove_loops()
    cord_counts = board.starts[1:] - board.starts[:-1]
    padded_counts = -(-cord_counts // 4) * 4
    padding = padded_counts - cord_counts
    ends = padded_counts.cumsum()

    is_inhibitory = board.signs < 0
    inhibitory_counts = np.diff(is_inhibitory.nonzero()[0].searchsorted(board.starts))
    required_counts = np.minimum(np.maximum(board.thresholds + inhibitory_counts + padding, 0), padded_counts + 1)
    _, bit_widths = np.frexp(np.maximum(required_counts - 1, 0))
    bit_widths = np.maximum(LOW_BITS, bit_widths)
    presets = (1 << bit_widths) - required_counts
    starts = ends - padded_counts
    counters = np.array([starts, ends, presets, bit_widths], np.int32).T.copy()

    sources, source_units = _renumber_sources(board)
    plane_offsets = np.full(ends[-1], ONES_PLANE * PLANE_WORDS, np.uint32)
    positions = np.arange(len(sources)) + (starts - board.starts[:-1]).repeat(cord_counts)
    plane_offsets[positions] = (FIRST_CELL_PLANE + 2 * sources + is_inhibitory) * PLANE_WORDS

    no_cells = np.zeros(count_words(board.cells), np.uint64)
    return Wiring(plane_offsets, counters, source_units, np.array([~no_cells, no_cells]), output_count)


def _renumber_sources(board: Board) -> tuple[Array, Array]:
    """Return each cord's source, with A-units numbered on from the last word of cells, and those A-units in order."""
    if board.depth <= 1:
        return board.sources, np.empty(0, np.int64)
    sources = board.sources.copy()
    is_unit = sources >= board.cells
    source_units = np.unique(sources[is_unit] - board.cells).astype(np.int64)
    source_units = source_units[np.argsort(board.layers[source_units], kind="stable")]
    ranks = np.empty(board.a_units, int)
    ranks[source_units] = np.arange(len(source_units))
    sources[is_unit] = 64 * count_words(board.cells) + ranks[sources[is_unit] - board.cells]
    return sources, source_units


def build_faulty_wiring(
    wiring: Wiring, dead_cells: Array, stuck_cells: Array, open_relays: Array, closed_relays: Array
) -> Wiring:
    """Return a copy of fault-free `wiring`, in which the parts in these boolean masks have failed."""
    counters = wiring.counters.copy()
    failed_units = (open_relays | closed_relays).nonzero()[0]
    counters[failed_units, _END] = counters[failed_units, _START]
    counters[failed_units, _PRESET] = closed_relays[failed_units] << counters[failed_units, _BIT_WIDTH]
    return wiring._replace(counters=counters, cell_masks=pack_bits(np.array([~dead_cells, stuck_cells])))
