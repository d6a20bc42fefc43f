"""Readings that take time: one presentation on the machine's own clock, or each of many slides from rest."""

from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mark1._numba.bits import count_words, from_int, unpack_bits
from mark1._utils.arrays import as_array
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.machine.reading import Reading
from mark1.machine.state import MachineState
from mark1.simulation.operator import ScoringOperator, split_frames
from mark1.simulation.operator_queue import ProcessHandle
from mark1.simulation.simulation import Simulation
from mark1.stimuli.slides import Slides, count_frames, is_moving, pack_frames


def start_presentation(simulation: Simulation, picture: Slides | ArrayLike) -> ProcessHandle:
    """Queue one picture for the projector. The process's value is its `Reading`, or None if it is never read."""
    state, board = simulation.state, simulation.state.model.board
    if not isinstance(picture, Slides) and (array := as_array(picture)).ndim == 3:
        picture = array[None]  # the frames of one slide
    bits = pack_frames(picture, board.rows, board.columns)
    if len(bits) != 1:
        raise InputError(f"picture must be one slide, got {len(bits):,}; present each in turn")
    frames = count_frames(bits, board.cells)
    state.model.timing.compute_frame_duration(frames)  # raises if they do not fit the exposure
    if not simulation.operators.is_busy:  # a queued training may yet give the machine its classes
        state.require_code()

    def present_slide() -> Generator[Any, Any, Reading | None]:
        index = simulation.single_presentation_count
        simulation.single_presentation_count += 1
        cells = state.model.sensitivity.sense_cells(bits, "tests", index)
        meters = state.allocate_meters(1, np.int64)  # a job may change the board, and the meters' range with it
        operator = ScoringOperator(simulation, frames, stepwise=False)
        yield from operator.record_meters(cells, meters, index)
        return state.reader.interpret_meters(meters) if operator.reading_count else None

    return simulation.operators.start_process(present_slide())


def is_reading_timed(state: MachineState, pictures: Slides | ArrayLike) -> bool:
    """Return whether `pictures` are read at the end of the exposure, rather than once they have settled."""
    return state.model.board.has_loops or is_moving(pictures)


def read_pictures(state: MachineState, pictures: Slides | ArrayLike) -> Reading:
    """Read still slides once they have settled; read any others from rest, at the end of the exposure."""
    if not is_reading_timed(state, pictures):
        return state.reader.read_slides(pictures)
    state.require_code()
    cells = _sense_frames(state, pictures)
    if association := state.get_timed_association(count_frames(cells, state.model.board.cells)):
        return state.reader.read_cells(association, len(cells), cells.__getitem__)
    meters = state.allocate_meters(len(cells))
    for index, simulation in enumerate(simulate_exposures(state, cells)):
        meters[index] = simulation.read_meters(index)
    return state.reader.interpret_meters(meters)


def compute_activity(state: MachineState, pictures: Slides | ArrayLike) -> Array:
    """Return (n, A) booleans, true for the relays that are closed at the time when `read_pictures` reads."""
    if not is_reading_timed(state, pictures):
        return state.compute_activity(pictures)
    return unpack_bits(compute_timed_relays(state, _sense_frames(state, pictures)), state.model.board.a_units)


def compute_timed_relays(state: MachineState, cells: Array) -> Array:
    """Return the (n, words) packed relays at the end of the exposure, for (n, frames × words) packed `cells`."""
    board = state.model.board
    if association := state.get_timed_association(count_frames(cells, board.cells)):
        return association.compute_relays(cells)
    relays = np.empty((len(cells), count_words(board.a_units)), np.uint64)
    for index, simulation in enumerate(simulate_exposures(state, cells)):
        relays[index] = from_int(simulation.relays.state, board.a_units)
    return relays


def simulate_exposure(state: MachineState, picture: Array, earlier_by: int = 0) -> Simulation:
    """Show one ([frames,] rows, columns) `picture` from rest, and stop `earlier_by` microseconds before the reading."""
    return next(simulate_exposures(state, _sense_frames(state, picture[None]), earlier_by))


def _sense_frames(state: MachineState, pictures: Slides | ArrayLike) -> Array:
    model = state.model
    return model.sensitivity.sense_cells(pack_frames(pictures, model.board.rows, model.board.columns), "tests")


def simulate_exposures(
    state: MachineState, cells: Array, earlier_by: int = 0, initial: Simulation | None = None
) -> Iterator[Simulation]:
    """Show each slide to a new simulation, at rest or with the signals of `initial`, and yield that at the reading."""
    state, model = state.copy_for_inference(), state.model
    frame_count = count_frames(cells, model.board.cells)
    frame_duration = model.timing.compute_frame_duration(frame_count)
    for frames in split_frames(cells.reshape(-1, count_words(model.board.cells)), frame_count):
        simulation = Simulation(state, initial.now if initial else 0, inject_faults=False)
        if initial:
            _copy_signals(initial, simulation)
        simulation.projector.show_slide(frames, frame_duration, simulation.now)
        if (duration := model.lead_time - earlier_by) >= 0:
            simulation.run_until(simulation.now + duration)
        yield simulation


def _copy_signals(source: Simulation, target: Simulation) -> None:
    """Copy the states of the banks and cords, with their pending changes."""
    for bank, target_bank in zip(source.banks, target.banks, strict=True):
        target_bank.restore_state(bank.state, bank.input, {int(time): mask for time, mask in bank.pending.items()})
    if (cords := source.cords) and target.cords:
        pending = {int(time): mask for time, mask in cords.pending.items()}
        target.cords.restore_state(cords.lamps, cords.sources, cords.outputs, pending)
