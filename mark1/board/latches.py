"""Cross-coupling that makes relays hold their state in the dark."""

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board, check_cord_count
from mark1.board.extension import append_cords, append_units

_HOLD_DELAY = 1000  # microseconds; a loop needs some, even if the relays have no lag
_RESET_DURATION = 30_000  # microseconds; longer than a relay of the Mark I takes to close, or to drop


def add_latches(board: Board, units: Array) -> Board:
    """Make the A-units at the indices `units` excite themselves, and append two units that release them.

    The first of those is closed while any cell is lit. The second closes briefly when the first does, and cancels the
    self-excitation, so that a relay stays closed only if the new picture closes it.
    """
    check_cord_count(len(board.sources) + 2 * int(board.thresholds[units].sum()))
    light_unit, reset_unit = board.a_units, board.a_units + 1
    cells = board.cells
    latches = np.repeat(units, board.thresholds[units])  # enough cords to reach each threshold
    board = append_units(board, np.ones(2, np.int32))
    board = append_cords(board, np.arange(cells), light_unit, 1)
    board = append_cords(board, cells + light_unit, reset_unit, 1)
    board = append_cords(board, cells + light_unit, reset_unit, -1, _RESET_DURATION)
    board = append_cords(board, cells + reset_unit, latches, -1)
    return append_cords(board, cells + latches, latches, 1, _HOLD_DELAY)
