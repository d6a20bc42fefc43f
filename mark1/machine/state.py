"""The mutable state of a machine, and the only access to the kernels' packed arrays from other packages."""

import copy
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from mark1._numba.bits import to_ints, unpack_bits
from mark1._numba.jit import allocate_aligned
from mark1._numba.streams import derive_stream_key
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.machine.association import AssociationLayer, FaultMasks
from mark1.machine.codes import Code
from mark1.machine.faults import (
    FAULT_KINDS,
    Fault,
    FaultKind,
    FaultSchedule,
    compute_motor_numbers,
    list_part_numbers,
    select_parts,
)
from mark1.machine.kernels.memory import COUNTS_PER_VOLT, apply_decay_ticks
from mark1.machine.kernels.reading import count_correct
from mark1.machine.memory import build_memory
from mark1.machine.model import MachineModel
from mark1.machine.reader import Reader, format_untrained_message
from mark1.machine.reading import Reading
from mark1.machine.training_state import RECENT_READINGS, TrainingState
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Slides

_ASSOCIATION_FAULTS = cast(tuple[FaultKind, ...], FaultMasks._fields)


class StateArray(NamedTuple):
    """A writable view of part of the state, and the range of values that the kernels accept in it."""

    values: Array
    minimum: int | None = None
    maximum: int | None = None


class MachineState:
    """Potentiometers, faults, response code and training progress. It has no clock; `Simulation` has."""

    def __init__(self, model: MachineModel, faults: FaultSchedule | None = None) -> None:
        """Start with every potentiometer at zero. Without `faults`, those of `model.imperfections` apply."""
        self.code: Code | None = None
        self.optics = Optics.create_identity(model.board.rows, model.board.columns)
        self.faults = _draw_initial_faults(model) if faults is None else faults
        # The number of active faults of each part. Without repairs, the schedule is too long to scan at each fault.
        self._fault_counts = {kind: Counter[int]() for kind in FAULT_KINDS}
        for fault in self.faults.active:
            self._fault_counts[fault.kind].update(fault.parts)
        self.words = np.empty((0, 0), np.int32)  # (classes, lanes): 1 for lit, −1 for dark, 0 for padding
        self._install_model(model)
        self.training = TrainingState(allocate_aligned((RECENT_READINGS + 1, self._lane_count), self._meter_type))

    def _install_model(self, model: MachineModel) -> None:
        self.model = model
        self.association = model.association  # with the faults of cells and relays
        self.arrays = build_memory(model.board, model.hardware, model.imperfections, model.seed)
        self._lane_count = self.arrays.links.shape[1]
        # Meters of 32 bits are faster, where they cannot overflow.
        self._meter_type = np.int32 if self.arrays.end_stop * model.board.a_units < 2**30 else np.int64
        self._apply_faults(FAULT_KINDS)

    def _reset_reader(self) -> None:
        self.reader = Reader(self.model, self.association, self.arrays, self.code, self.words, self._meter_type)

    def get_timed_association(self, frames: int) -> AssociationLayer | None:
        """Return the layer that gives the relays at the end of an exposure from rest, or None if none can."""
        model = self.model
        if frames == 1 and (model.settles_in_exposure or not model.board.has_delays):
            return self.association if model.settles_in_exposure else None
        if frames not in self._timed_associations:
            assert self.association.faults
            unrolled = model.unroll_board(frames)
            self._timed_associations[frames] = (
                unrolled.create_layer(model.board, self.association.faults) if unrolled else None
            )
        return self._timed_associations[frames]

    def get_fast_forward_association(self, frames: int) -> AssociationLayer | None:
        """Return the layer that gives the relays of consecutive presentations, or None if they must be stepwise."""
        return self.get_timed_association(frames) if self.model.settles_in_gap else None

    def replace_model(self, model: MachineModel) -> None:
        """Change to a model with another board. A-units of the same number keep their potentiometers."""
        old_board, old_arrays = self.model.board, self.arrays
        self._install_model(model)
        _, old_rows, new_rows = np.intersect1d(old_board.numbers, model.board.numbers, return_indices=True)
        self.arrays.potentiometers[new_rows] = old_arrays.potentiometers[old_rows] & self.arrays.links[new_rows]
        if old_arrays.backlash:
            self.arrays.slack[new_rows] = old_arrays.slack[old_rows]
        self.training.recent_meters = self.training.recent_meters.astype(self._meter_type)
        self.training.event_in_epoch = True

    def copy_for_inference(self) -> Self:
        """Return a state that shares this one's arrays, and whose potentiometers do not decay."""
        state = copy.copy(self)
        state.arrays = self.arrays._replace(tick_duration=0)
        state._reset_reader()
        return state

    def reset_training(self) -> None:
        """Set every potentiometer to zero and discard the training progress. The code and drawings stay."""
        self.set_volts(0)
        self.training = TrainingState(self.training.recent_meters, drawings=self.training.drawings)

    # Potentiometers

    @property
    def potentiometer_counts(self) -> Array:
        """An (A, R) int32 view of the potentiometers, in units of 10 µV."""
        return self.arrays.potentiometers[:-1, : self.model.board.r_units]

    @property
    def has_decay(self) -> bool:
        return bool(self.arrays.tick_duration)

    def get_volts(self, index: Any = ...) -> Array:
        """Return `potentiometer_counts[index]` in volts, without converting the rest."""
        return self.potentiometer_counts[index] / COUNTS_PER_VOLT

    def set_volts(self, volts: ArrayLike) -> None:
        links, end_stop = self.model.board.links, self.model.hardware.end_stop
        try:
            values = np.broadcast_to(np.asarray(volts, float), links.shape)
        except ValueError:
            raise InputError(
                f"potentiometers must be one number or an array of shape {links.shape}, in volts, got {volts!r:.60}"
            ) from None
        if not (abs(values) <= end_stop).all():
            raise InputError(
                f"potentiometers must lie within the end stops, ±{end_stop:g} V, got {abs(values).max():g} V"
            )
        self.potentiometer_counts[:] = np.rint(values * COUNTS_PER_VOLT) * links

    def count_saturated_potentiometers(self) -> int:
        """Return the number of potentiometers at an end stop."""
        return int(np.count_nonzero(abs(self.potentiometer_counts) >= self.arrays.end_stop))

    def apply_decay(self, now: int) -> None:
        """Apply the decay that is due at `now`. The training kernels do so themselves."""
        if tick_duration := self.arrays.tick_duration:
            apply_decay_ticks(self.arrays.potentiometers, now // tick_duration, self.training.counters)

    def list_arrays(self) -> dict[str, StateArray]:
        """Return the arrays that a file must hold, by their key in machine.npz. The code must be set first."""
        end_stop, class_count = self.arrays.end_stop, len(self.words)
        return {
            "potentiometers": StateArray(self.potentiometer_counts, -end_stop, end_stop),
            "slack": StateArray(self.arrays.slack, 0, self.arrays.backlash),
            "tally": StateArray(self.training.counters, 0),
            "recent_meters": StateArray(self.training.recent_meters),
            "recent_classes": StateArray(self.training.recent_targets, 0, max(0, class_count - 1)),
        }

    # Faults

    def add_fault(self, fault: Fault) -> None:
        self.faults.active.append(fault)
        self._fault_counts[fault.kind].update(fault.parts)
        self._apply_faults([fault.kind])

    def remove_fault(self, fault: Fault) -> None:
        self.faults.active.remove(fault)
        self._fault_counts[fault.kind] -= Counter(fault.parts)
        self._apply_faults([fault.kind])

    def _apply_faults(self, kinds: Collection[FaultKind]) -> None:
        board, arrays = self.model.board, self.arrays
        if "seized_motors" in kinds:
            arrays.motors[:] = arrays.links
            motors = arrays.motors[:-1, : board.r_units]
            if self._fault_counts["seized_motors"]:
                motors[self._find_failed_parts("seized_motors", compute_motor_numbers(board))] = 0
            arrays.all_motors_work[0] = motors.all()
        if any(kind in kinds for kind in _ASSOCIATION_FAULTS):
            masks = (self._find_failed_parts(kind, list_part_numbers(board, kind)) for kind in _ASSOCIATION_FAULTS)
            self.association = self.association.apply_faults(FaultMasks(*masks))
            self._timed_associations: dict[int, AssociationLayer | None] = {}  # by frame count
        self._reset_reader()

    def find_seized_motors(self, units: slice) -> Array:
        """Return (units, R) booleans, true for a potentiometer whose motor has seized."""
        board = self.model.board
        return board.links[units] & (self.arrays.motors[:-1, : board.r_units][units] == 0)

    def hold_relays_open(self, is_held: Array) -> None:
        """Keep the relays of an (A,) mask open, with no record of a fault. For a copy for inference only."""
        faults = self.association.faults
        assert faults
        held = faults._replace(open_relays=faults.open_relays | is_held, closed_relays=faults.closed_relays & ~is_held)
        self.association = self.association.apply_faults(held)
        self._timed_associations = {}
        self._reset_reader()

    def _find_failed_parts(self, kind: FaultKind, part_numbers: Array) -> Array:
        failed = self._fault_counts[kind]
        if not failed:
            return np.zeros(part_numbers.shape, bool)
        return np.isin(part_numbers, np.fromiter(failed, np.int64))

    # Response code and readings

    def set_code(self, code: Code | None) -> None:
        self.code = code
        self.words = np.zeros((len(code.classes) if code else 0, self._lane_count), np.int32)
        if code:
            self.words[:, : self.model.board.r_units] = np.where(code.lamps, 1, -1)
        self._reset_reader()

    def require_code(self) -> Code:
        if self.code is None:
            raise InputError(format_untrained_message(self.model.board))
        return self.code

    def allocate_meters(self, count: int, dtype: DTypeLike | None = None) -> Array:
        """Return a buffer for `count` rows of `Reader.compute_meters`, for `Reader.interpret_meters`."""
        return np.empty((count, self._lane_count), dtype or self._meter_type)

    def count_correct(self, reading: Reading, targets: Array) -> tuple[int, int]:
        """Return the number of slides that are classified correctly, and of those with every lamp correct too."""
        return count_correct(reading.padded_counts, self.words, reading.choices, targets)

    def compute_activity(self, pictures: Slides | ArrayLike) -> Array:
        """Return (n, A) booleans, true where a relay is closed once it has settled."""
        return unpack_bits(self.association.compute_relays(self.reader.sense_cells(pictures)), self.model.board.a_units)

    def compute_settled_volts(self, picture: ArrayLike) -> Array:
        """Return the (R,) meters for one picture, in volts. Unlike a reading, this needs no code."""
        (relays,) = to_ints(self.association.compute_relays(self.reader.sense_cells(picture)[:1]))
        return self.convert_to_volts(self.reader.compute_meters(relays, 0))

    def convert_to_volts(self, counts: Array) -> Array:
        """Convert (..., lanes) or (..., R) counts of meters or potentiometers to (..., R) volts."""
        return counts[..., : self.model.board.r_units] / COUNTS_PER_VOLT


def _draw_initial_faults(model: MachineModel) -> FaultSchedule:
    shares, schedule = dict(model.imperfections), FaultSchedule()
    for kind in FAULT_KINDS:
        if shares[kind]:
            parts = select_parts(model.board, kind, shares[kind], derive_stream_key(model.seed, kind))
            schedule.active.append(Fault(kind=kind, parts=parts, at=0, until=None))
    return schedule
