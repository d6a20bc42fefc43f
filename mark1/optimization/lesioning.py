"""Removing A-units from a board's arrays, and from a copy of a machine."""

from dataclasses import replace

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.facade.machine import Machine
from mark1.machine.state import MachineState


def remove_board_units(board: Board, removed: Array) -> Board:
    """Return `board` without the A-units at the indices `removed`, their cords and their potentiometers."""
    is_kept = np.ones(board.a_units, bool)
    is_kept[removed] = False
    is_source_kept = np.concatenate([np.ones(board.cells, bool), is_kept, np.ones(board.r_units, bool)])
    new_sources = np.cumsum(is_source_kept, dtype=np.int32) - 1
    board = board.remove_cords(np.flatnonzero(~(is_kept[board.targets] & is_source_kept[board.sources])))
    return replace(
        board,
        numbers=board.numbers[is_kept],
        thresholds=board.thresholds[is_kept],
        starts=board.starts[np.append(is_kept, True)],
        sources=new_sources[board.sources],
        links=board.links[is_kept],
        volts=None if board.volts is None else board.volts[is_kept],
    )


def copy_without_units(machine: Machine, removed: Array) -> Machine:
    """Return a copy to score only. A relay that is held open acts as a removed unit, with no new board to compile."""
    lesioned = machine.copy_for_inference()
    _hold_relays_open(lesioned.state, removed)
    return lesioned


def copy_state_without_units(state: MachineState, removed: Array) -> MachineState:
    """As `copy_without_units`, but without the cost of starting a simulation."""
    lesioned = state.copy_for_inference()
    _hold_relays_open(lesioned, removed)
    return lesioned


def _hold_relays_open(state: MachineState, indices: Array) -> None:
    is_held = np.zeros(state.model.board.a_units, bool)
    is_held[indices] = True
    state.hold_relays_open(is_held)
