"""The signals of a machine at the reading of one slide, for the figures and the console."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mark1._numba.bits import from_ints, to_ints
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.facade.machine import Machine
from mark1.machine.state import MachineState
from mark1.plotting.cords import Cord, get_cord_range, list_cords
from mark1.simulation.presentation import is_reading_timed, simulate_exposure
from mark1.simulation.simulation import Simulation


class Response(NamedTuple):
    cells: Array  # (S,) booleans, which differ from the slide on an imperfect or lagging retina
    relays: Array  # (A,) booleans
    meters: Array  # (R,) volts
    read_cords: Callable[[slice], Array]  # what these cords deliver: each one's source as it was one delay ago


def is_timed(machine: Machine, picture: Array) -> bool:
    """Apply `is_reading_timed` to one ([frames,] rows, columns) `picture`."""
    return is_reading_timed(machine.state, picture[None])


def compute_response(machine: Machine, picture: Array) -> Response:
    """Return the signals when `Machine.read` reads one ([frames,] rows, columns) `picture`."""
    if is_timed(machine, picture):
        return capture_response(simulate_exposure(machine.state, picture), reading_index=0)
    cells = sense_cells(machine, picture)
    relays = machine.activity(picture)[0]
    source_states, sources = np.concatenate([cells, relays]), machine.board.sources
    meters = machine.state.compute_settled_volts(picture)
    return Response(cells, relays, meters, lambda cords: source_states[sources[cords]])


def capture_response(simulation: Simulation, reading_index: int = -1) -> Response:
    """Return the signals at the current instant. `reading_index` selects the wiper noise; −1 is free of it."""
    state = simulation.state
    cells = _unpack_cells(state, simulation.retina.state)
    (relays,) = from_ints([simulation.relays.state], state.model.board.a_units)
    (meters,) = state.convert_to_volts(simulation.read_meters(reading_index))
    return Response(cells, relays, meters, simulation.read_cord_signals)


def list_active_cords(board: Board, unit_index: int, response: Response) -> list[Cord]:
    return list_cords(board, unit_index, response.read_cords(get_cord_range(board, unit_index)))


def sense_cells(machine: Machine, picture: Array, delay: int = 0) -> Array:
    """Return the (S,) states of the S-cells, `delay` microseconds before the reading of `picture`."""
    state = machine.state
    if is_timed(machine, picture):
        return _unpack_cells(state, simulate_exposure(state, picture, earlier_by=delay).retina.state)
    return _unpack_cells(state, next(to_ints(state.reader.sense_cells(picture))))


def _unpack_cells(state: MachineState, cells: int) -> Array:
    return from_ints([state.association.mask_cell_faults(cells)], state.model.board.cells)[0]
