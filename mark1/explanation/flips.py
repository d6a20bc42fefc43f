"""Reading one slide again with each of its cells flipped, and all else equal: faults, noise and earlier slides."""

from collections.abc import Iterator

import numpy as np

from mark1._numba.bits import count_words, from_ints, to_ints, unpack_bits
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.facade.machine import Machine
from mark1.machine.reading import Reading
from mark1.simulation.operator import ScoringOperator
from mark1.simulation.presentation import simulate_exposures
from mark1.simulation.simulation import Simulation
from mark1.stimuli.slides import Slides, pack_frames

_MAX_BATCH_BITS = 2**25  # flipped slides × (cells + A-units)
_MAX_CORD_EVALUATIONS = 2**37  # flipped slides × (cells + cords)
_MAX_SIMULATED_FLIPS = 2**15


class FlipReader:
    """Reads slide `index` of `slides` as `score` does or, with no `index`, the first as `Machine.read` does."""

    def __init__(self, machine: Machine, slides: Slides, index: int | None = None) -> None:
        machine.simulation.thread_guard.check_access()
        machine.simulation.apply_decay()
        self._state = state = machine.state
        model, board = state.model, state.model.board
        self._index = index or 0  # selects the noise
        self._frames = slides.frames
        bits = pack_frames(slides, board.rows, board.columns)
        self._bits = bits[self._index][None]
        self._cells = self._sense_cells(self._bits)
        is_settled = index is None and slides.frames == 1 and not board.has_loops
        self._association = state.association if is_settled else state.get_timed_association(slides.frames)
        self._initial: Simulation | None = None
        if index and not model.settles_in_gap:  # the earlier slides of the test may leave signals behind
            earlier_cells = model.sensitivity.sense_cells(bits[:index], "tests")
            simulation = machine.copy_for_inference().simulation
            operator = ScoringOperator(simulation, slides.frames)
            simulation.operators.run_process(operator.record_meters(earlier_cells, state.allocate_meters(index)))
            self._initial, self._association = simulation, None

    @property
    def is_simulated(self) -> bool:
        """Whether each flipped slide is simulated event by event."""
        return self._association is None

    def read_slide(self) -> tuple[Reading, Array]:
        """Return the reading of the unchanged slide, and (A,) booleans for the relays that the meters sum."""
        (relays,) = self._iterate_relays(self._cells)
        meters = self._state.allocate_meters(1)
        meters[0] = self._state.reader.compute_meters(relays, self._index)
        return self._state.reader.interpret_meters(meters), from_ints([relays], self._state.model.board.a_units)[0]

    def unpack_cells(self) -> Array:
        """Return (frames, cells) booleans for the S-cells that the unchanged slide drives, with noise and faults."""
        association = self._state.association
        frames = to_ints(self._cells.reshape(self._frames, -1))
        return from_ints(map(association.mask_cell_faults, frames), association.cells)

    def find_effective_flips(self) -> Array:
        """Return (frames, cells) booleans, false where a flip changes no S-cell that has a cord."""
        board = self._state.model.board
        changes = (self._cells ^ self._sense_cells(~self._bits)).reshape(self._frames, -1)
        return unpack_bits(changes, board.cells) & (board.outlet_use > 0)

    def read_flips(self, is_flipped: Array) -> Reading:
        """Return a reading for each true element of `is_flipped`, a subset of `find_effective_flips`, in order."""
        board = self._state.model.board
        frames, cells = np.nonzero(is_flipped)
        self._check_flip_count(len(cells))
        words = frames * count_words(board.cells) + cells // 64
        masks = np.uint64(1) << (cells % 64).astype(np.uint64)
        meters = self._state.allocate_meters(len(cells))
        batch_size = max(1, _MAX_BATCH_BITS // (is_flipped.size + board.a_units))
        for start in range(0, len(cells), batch_size):
            batch = slice(start, start + batch_size)
            flipped = np.repeat(self._cells, len(words[batch]), axis=0)
            flipped[np.arange(len(flipped)), words[batch]] ^= masks[batch]
            self._fill_meters(flipped, meters[batch])
        return self._state.reader.interpret_meters(meters)

    def _fill_meters(self, cells: Array, meters: Array) -> None:
        reader = self._state.reader
        # `read_cells` is faster, but would draw other wiper noise for each row.
        if self._association and not self._state.model.imperfections.wiper_noise:
            meters[:] = reader.read_cells(self._association, len(cells), cells.__getitem__).padded_counts
            return
        for row, relays in enumerate(self._iterate_relays(cells)):
            meters[row] = reader.compute_meters(relays, self._index)

    def _check_flip_count(self, flip_count: int) -> None:
        board = self._state.model.board
        maximum = _MAX_CORD_EVALUATIONS // (self._frames * board.cells + len(board.sources))
        if self.is_simulated:
            maximum = min(maximum, _MAX_SIMULATED_FLIPS)
        if flip_count > maximum:
            raise InputError(
                f"an evidence map on this board may flip at most {maximum:,} cells over all frames, got "
                f"{flip_count:,}; use a smaller retina or fewer frames, or mark1.explain_slide(..., evidence=False)"
            )

    def _sense_cells(self, bits: Array) -> Array:
        return self._state.model.sensitivity.sense_cells(bits, "tests", self._index)

    def _iterate_relays(self, cells: Array) -> Iterator[int]:
        """Yield the state of the R-units' inputs at the reading, for each row of packed `cells`."""
        if self._association:
            return to_ints(self._association.compute_relays(cells))
        simulations = simulate_exposures(self._state, cells, initial=self._initial)
        return (simulation.r_units.state for simulation in simulations)
