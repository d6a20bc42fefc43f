"""A delayed, acyclic board as a board without delays, on a stack of retinas.

What a relay does at the reading depends only on the frames that were shown at (reading time − delay), so each cord is
replugged to the frame that it samples. The A-layer's kernels then read moving slides, and training can fast-forward.
"""

from typing import NamedTuple

import numpy as np

from mark1._numba.bits import count_words
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.limits import MAX_CORDS
from mark1.machine.association import AssociationLayer, FaultMasks

_MAX_GROWTH = 64  # unrolled cords for each cord; past it, simulating the events is about as fast


class FrameTiming(NamedTuple):
    """Durations in microseconds."""

    frames: int
    frame_duration: int
    exposure: int
    first_settling_time: int  # from the shutter's opening until the meters have followed, delays aside
    later_settling_time: int  # the same from a change of frame, when cells also fall


class UnrolledBoard(NamedTuple):
    """Its retina is the packed frames of a slide, followed by a dark frame if a cord samples the closed shutter."""

    board: Board
    original_units: Array  # the A-unit that each is a copy of: first all at the reading, then some at earlier times

    def create_layer(self, original: Board, faults: FaultMasks) -> AssociationLayer:
        def stack_cells(mask: Array) -> Array:
            return np.resize(np.pad(mask, (0, -original.cells % 64)), self.board.cells)

        unrolled_faults = FaultMasks(
            stack_cells(faults.dead_cells),
            stack_cells(faults.stuck_cells),
            faults.open_relays[self.original_units],
            faults.closed_relays[self.original_units],
        )
        return AssociationLayer(self.board, unrolled_faults, output_count=original.a_units)


def unroll_board(board: Board, timing: FrameTiming) -> UnrolledBoard | None:
    """Return None if the board has loops, would grow too large, or samples a frame before its parts have settled."""
    keys = None if board.has_loops else _list_unit_copies(board)
    if keys is None:
        return None
    cords, ages = _expand_cords(board, keys)
    sources = board.sources[cords].astype(np.int64)
    from_cell = sources < board.cells
    frames = _find_sampled_frames(timing.exposure - ages[from_cell], timing)
    if frames is None:
        return None
    frame_size = 64 * count_words(board.cells)
    cell_count = frame_size * max(timing.frames, int(frames.max(initial=0)) + 1)
    sources[from_cell] += frames * frame_size
    source_keys = ages[~from_cell] * board.a_units + sources[~from_cell] - board.cells
    sources[~from_cell] = cell_count + np.searchsorted(keys, source_keys)
    units = keys % board.a_units
    unrolled = Board(
        rows=1,
        columns=cell_count,
        numbers=np.arange(len(units), dtype=np.int32),
        thresholds=board.thresholds[units],
        starts=np.concatenate([[0], np.diff(board.starts)[units].cumsum()]),
        sources=sources.astype(np.int32),
        signs=board.signs[cords],
        links=np.zeros((len(units), 0), bool),
    )
    return UnrolledBoard(unrolled, units)


def _list_unit_copies(board: Board) -> Array | None:
    """Return the sorted keys, age × A + unit, of each A-unit at each time before the reading that matters to it."""
    cord_counts = np.diff(board.starts)
    remaining_cords = min(MAX_CORDS, _MAX_GROWTH * len(board.sources))
    keys = new_keys = np.arange(board.a_units)
    while len(new_keys):
        remaining_cords -= cord_counts[new_keys % board.a_units].sum()
        if remaining_cords < 0:
            return None
        cords, ages = _expand_cords(board, new_keys)
        units = board.sources[cords] - board.cells
        new_keys = np.setdiff1d((ages * board.a_units + units)[units >= 0], keys)
        keys = np.union1d(keys, new_keys)
    return keys


def _expand_cords(board: Board, keys: Array) -> tuple[Array, Array]:
    """Return the cords into the units with these `keys`, and how long before the reading each leaves its source."""
    ages, units = np.divmod(keys, board.a_units)
    counts = np.diff(board.starts)[units]
    cords = np.arange(counts.sum()) + np.repeat(board.starts[units] - (counts.cumsum() - counts), counts)
    return cords, np.repeat(ages, counts) + board.cord_delays[cords]


def _find_sampled_frames(times: Array, timing: FrameTiming) -> Array | None:
    """Return the frame at each of `times` from the shutter's opening, with `timing.frames` for the dark before it."""
    is_dark = times < 0
    frames = np.minimum(times // timing.frame_duration, timing.frames - 1)
    settling_times = np.where(frames == 0, timing.first_settling_time, timing.later_settling_time)
    if not (is_dark | (times - frames * timing.frame_duration >= settling_times)).all():
        return None
    return np.where(is_dark, timing.frames, frames)
