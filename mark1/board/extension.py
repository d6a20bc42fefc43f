"""Appending units and cords to a generated board, which has no R→A cords."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.typing import Array
from mark1.board.board import Board, check_cord_count


def append_units(board: Board, thresholds: Array) -> Board:
    """Return the board with further A-units, which have no cords and no potentiometers."""
    return replace(
        board,
        numbers=np.arange(board.a_units + len(thresholds), dtype=np.int32),
        thresholds=np.concatenate([board.thresholds, thresholds], dtype=np.int32),
        starts=np.pad(board.starts, (0, len(thresholds)), "edge"),
        links=np.pad(board.links, ((0, len(thresholds)), (0, 0))),
    )


def append_cords(board: Board, sources: ArrayLike, targets: ArrayLike, signs: ArrayLike, delay: int = 0) -> Board:
    """Return the board with further cords. The arrays are broadcast together, and `delay` is in microseconds."""
    sources, targets, signs = np.broadcast_arrays(sources, targets, signs)
    check_cord_count(len(board.sources) + sources.size)
    all_targets = np.append(board.targets, targets)
    order = np.argsort(all_targets, kind="stable")
    has_delays = delay or board.has_delays
    return replace(
        board,
        starts=np.searchsorted(all_targets[order], np.arange(board.a_units + 1)),
        sources=np.append(board.sources, sources)[order].astype(np.int32),
        signs=np.append(board.signs, signs)[order].astype(np.int8),
        delays=np.append(board.cord_delays, np.full(sources.size, delay))[order] if has_delays else None,
    )
