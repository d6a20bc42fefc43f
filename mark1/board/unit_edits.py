"""Edits of single cords and thresholds. Each returns a new `Board`; `unit` is the index of an A-unit."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mark1._utils.errors import InputError
from mark1.board.board import Board
from mark1.board.limits import MAX_THRESHOLD
from mark1.board.node_names import format_node_name

DISABLED_THRESHOLD = MAX_THRESHOLD  # no input reaches it, and a board file can store it
MAX_EDITABLE_CORDS = 200


def plug_cord(board: Board, unit: int, source: int, sign: int, delay: int = 0) -> Board:
    """`source` is as in `Board.sources`, and `delay` in microseconds."""
    if source >= board.source_count:
        raise InputError(
            f"source must be less than the number of S-cells, A-units and R-units, {board.source_count:,}, "
            f"got {source:,}"
        )
    start, end = board.starts[unit : unit + 2]
    if end - start >= MAX_EDITABLE_CORDS:
        raise InputError(f"the console plugs at most {MAX_EDITABLE_CORDS} cords into an A-unit; pull one first")
    index = start + np.count_nonzero(board.sources[start:end] <= source)
    starts = board.starts.copy()
    starts[unit + 1 :] += 1
    return replace(
        board,
        starts=starts,
        sources=np.insert(board.sources, index, source),
        signs=np.insert(board.signs, index, sign),
        delays=np.insert(board.cord_delays, index, delay) if delay or board.has_delays else None,
    )


def pull_cord(board: Board, unit: int, source: int, sign: int, delay: int | None = None) -> Board:
    return board.remove_cords(np.array([_find_cord(board, unit, source, sign, delay)]))


def flip_cord(board: Board, unit: int, source: int, sign: int, delay: int | None = None) -> Board:
    signs = board.signs.copy()
    signs[_find_cord(board, unit, source, sign, delay)] = -sign
    return replace(board, signs=signs)


def delay_cord(board: Board, unit: int, source: int, sign: int, delay: int, new_delay: int) -> Board:
    delays = board.cord_delays.copy()
    delays[_find_cord(board, unit, source, sign, delay)] = new_delay
    return replace(board, delays=delays if delays.any() else None)


def replace_thresholds(board: Board, changes: Mapping[int, int]) -> Board:
    thresholds = board.thresholds.copy()
    thresholds[list(changes)] = list(changes.values())
    return replace(board, thresholds=thresholds)


def _find_cord(board: Board, unit: int, source: int, sign: int, delay: int | None) -> int:
    """Return a cord's index. Clients identify it by its values, since another client's edit shifts indices.

    `delay` is in microseconds, and None matches any.
    """
    start, end = board.starts[unit : unit + 2]
    is_match = (board.sources[start:end] == source) & (board.signs[start:end] == sign)
    if delay is not None:
        is_match &= board.cord_delays[start:end] == delay
    matches = np.flatnonzero(is_match)
    if not len(matches):
        unit_name = format_node_name("A", board.numbers[unit])
        raise InputError(f"{unit_name} has no such cord (source {source}, sign {sign}); choose one from its list")
    return int(start + matches[0])
