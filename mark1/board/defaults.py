"""The values that complete a board, where a graph or a matrix states none."""

import math

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.limits import DEFAULT_R_UNITS, MAX_SIDE

_LIT_FRACTION = 0.25  # of the S-cells under a typical letter


def infer_retina(cell_count: int, rows: int | None, columns: int | None, rule: str) -> tuple[int, int]:
    """Return the rows and columns of a retina of `cell_count` S-cells, by default a square.

    `rule` tells the user what was counted as an S-cell.
    """
    if rows is None and columns is None:
        rows = columns = math.isqrt(cell_count)
        retina = "a square retina"
    else:
        retina = " and ".join(f"{key}={value}" for key, value in (("rows", rows), ("columns", columns)) if value)
    rows = rows or cell_count // (columns or 1)
    columns = columns or cell_count // (rows or 1)
    if not cell_count or rows * columns != cell_count or max(rows, columns) > MAX_SIDE:
        raise InputError(
            f"{cell_count:,} S-cells do not fill {retina}; give rows and columns, at most {MAX_SIDE} each, "
            f"whose product is that number ({rule})"
        )
    return rows, columns


def count_r_units(board: Board) -> int:
    """Return the number of R-units that a board has by default."""
    if board.states_r_units or board.links.any():
        return board.r_units
    # An R-unit that is named only as the source of a cord does not say how many there are.
    is_last_listed = board.r_units and board.source_count - 1 not in board.sources
    return board.r_units if is_last_listed else max(board.r_units, DEFAULT_R_UNITS)


def compute_thresholds(board: Board) -> Array:
    """Return the (A,) thresholds just above each unit's mean input, so that its relay closes on some slides only."""
    net_inputs = np.bincount(board.targets, weights=board.signs, minlength=board.a_units)
    return np.floor(_LIT_FRACTION * net_inputs).astype(np.int32) + 1
