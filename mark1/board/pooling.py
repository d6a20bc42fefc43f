"""Two-layer boards that recognise a pattern at any position."""

from dataclasses import replace

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.extension import append_cords, append_units
from mark1.board.limits import MAX_A_UNITS, MAX_CORDS


def build_pooling_board(detectors: Board, rows: int, columns: int, pools: int, r_units: int) -> Board:
    """Repeat each unit of `detectors`, whose retina is one window, at every position, and OR its copies in each pool.

    The copies come first. Only the `pools`² units of each detector that follow them feed the R-units.
    """
    position_shape = (rows + detectors.rows - 1, columns + detectors.columns - 1)
    _check_size(detectors, position_shape, pools)
    copies, detector_indices, positions = _repeat_detectors(detectors, rows, columns, position_shape)
    row_pools, column_pools = (_assign_pools(length, pools) for length in position_shape)
    position_indices, pool_indices = np.nonzero(np.kron(row_pools, column_pools))
    copy_indices = np.full((detectors.a_units, np.prod(position_shape)), -1)
    copy_indices[detector_indices, positions] = np.arange(copies.a_units)
    members = copy_indices[:, position_indices]
    pooled_units = np.arange(detectors.a_units)[:, None] * pools**2 + pool_indices
    exists = members >= 0
    board = append_units(copies, np.ones(detectors.a_units * pools**2, np.int32))
    board = append_cords(board, copies.cells + members[exists], copies.a_units + pooled_units[exists], 1)
    is_pooled = np.arange(board.a_units) >= copies.a_units
    return replace(board, links=np.repeat(is_pooled[:, None], r_units, axis=1))


def _check_size(detectors: Board, position_shape: tuple[int, int], pools: int) -> None:
    if pools > min(position_shape):
        raise InputError(f"pools must be at most {min(position_shape)} on this retina, got {pools}")
    position_count = position_shape[0] * position_shape[1]
    # A copy lies in up to four pools.
    cord_count = (len(detectors.sources) + min(pools**2, 4) * detectors.a_units) * position_count
    if detectors.a_units * (position_count + pools**2) > MAX_A_UNITS or cord_count > MAX_CORDS:
        raise InputError(
            f"{detectors.a_units:,} detectors at {position_count:,} positions exceed {MAX_A_UNITS:,} A-units or "
            f"{MAX_CORDS:,} cords; use fewer detectors or cords, or a smaller retina"
        )


def _repeat_detectors(
    detectors: Board, rows: int, columns: int, position_shape: tuple[int, int]
) -> tuple[Board, Array, Array]:
    """Return the board of copies, and the detector and the position of each.

    A window may overhang the retina, outside which all is dark: otherwise a pattern near the edge would lose some
    detectors. Cords from outside are omitted, and so are copies that then cannot close. Every detector must have the
    same number of cords.
    """
    shape = (detectors.a_units, 1, -1)
    tops, lefts = np.indices(position_shape, np.int32).reshape(2, -1, 1)
    window_rows, window_columns = np.divmod(detectors.sources.reshape(shape), detectors.columns)
    cell_rows = tops + window_rows - (detectors.rows - 1)  # (detectors, positions, cords)
    cell_columns = lefts + window_columns - (detectors.columns - 1)
    is_plugged = (cell_rows >= 0) & (cell_rows < rows) & (cell_columns >= 0) & (cell_columns < columns)
    signs = detectors.signs.reshape(shape)
    can_close = (is_plugged & (signs > 0)).sum(axis=2) >= detectors.thresholds[:, None]
    is_plugged &= can_close[..., None]
    detector_indices, positions = np.nonzero(can_close)

    def select_cords(values: Array) -> Array:
        return np.broadcast_to(values, is_plugged.shape)[is_plugged]

    copies = Board(
        rows,
        columns,
        numbers=np.arange(len(positions), dtype=np.int32),
        thresholds=detectors.thresholds[detector_indices],
        starts=np.concatenate([[0], is_plugged.sum(axis=2)[can_close].cumsum()]),
        sources=select_cords(cell_rows * columns + cell_columns),
        signs=select_cords(signs),
        links=np.zeros((len(positions), 0), bool),
        delays=None if detectors.delays is None else select_cords(detectors.delays.reshape(shape)),
    )
    return copies, detector_indices, positions


def _assign_pools(length: int, pools: int) -> Array:
    """Return (length, pools) booleans, true where a position is in a pool. Neighbouring pools overlap by half."""
    segments = np.arange(length)[:, None] * (pools + 1) // length
    return (segments == np.arange(pools)) | (segments == np.arange(pools) + 1)
