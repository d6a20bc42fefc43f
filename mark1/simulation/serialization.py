"""A simulation as plain arrays and one JSON header: the contents of machine.npz. docs/formats.md has the format.

Every string key here, and every field name of a schema class, is part of that format.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mark1._utils.config import Config, Count
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.machine.codes import Code, find_class_indices
from mark1.machine.faults import Fault, FaultKind, FaultSchedule
from mark1.machine.model import MachineModel
from mark1.machine.slide_record import SlideRecord
from mark1.machine.state import MachineState
from mark1.machine.training_state import Drawing
from mark1.simulation.checkpoint import compute_checkpoint
from mark1.simulation.cords import Cords
from mark1.simulation.migration import migrate_format_1
from mark1.simulation.simulation import Simulation
from mark1.stimuli.optics import Optics

FORMAT = 2
_HexBits = Annotated[str, Field(pattern="^[0-9a-f]+$")]
# The key in the header's "log" of each attribute of `TrainingState`.
_LOG_KEYS = {
    "curve": "curve",
    "curve_start": "curve_start",
    "events": "happened",
    "event_presentations": "event_presentations",
    "repluggings": "repluggings",
    "run_start": "course_start",
    "epoch_size": "course_epoch",
    "slides_checksum": "course_checksum",
    "epoch_start": "epoch_start",
    "epoch_errors": "epoch_errors",
    "epoch_moves": "epoch_moves",
    "event_in_epoch": "disturbed",
    "fast_forwarded": "fast_forwarded",
}


class _BankSchema(Config):
    state: _HexBits
    driven: _HexBits
    due: list[tuple[Count, _HexBits]]


class _CordsSchema(Config):
    lamps: _HexBits
    sources: _HexBits
    taps: _HexBits
    due: list[tuple[Count, _HexBits]]


class _LogSchema(Config):
    curve: list[tuple[Count, Count, float, float]]
    curve_start: Count
    happened: list[tuple[Count, str]]
    event_presentations: list[Count] = Field(default_factory=list)
    repluggings: list[tuple[Count, Count, Count]] = Field(default_factory=list)
    course_start: Count
    course_epoch: Count
    course_checksum: Count | None
    epoch_start: Count | None = None
    epoch_errors: int
    epoch_moves: int
    disturbed: bool
    fast_forwarded: Count


class _FaultSchema(Config):
    kind: FaultKind
    parts: list[Count]
    at: Count
    until: Count | None


class _FaultsSchema(Config):
    standing: list[_FaultSchema]
    due: list[_FaultSchema]
    random_count: Count
    random_latest: Count


class _HeaderSchema(Config):
    format: int
    settings: dict[str, Any]
    optics: Optics
    fitting: dict[str, str]
    board_training: dict[str, str] = Field(default_factory=dict)
    classes: list[int | str]
    clock: Count
    banks: tuple[_BankSchema, _BankSchema, _BankSchema]
    cords: _CordsSchema | None = None  # absent where they follow from the banks
    ready_time: Count = 0
    single_presentations: Count = 0
    log: _LogSchema
    learned_complete: bool
    faults: _FaultsSchema
    origin: dict[str, Any]


def serialize_simulation(simulation: Simulation, origin: Mapping[str, Any]) -> dict[str, Array]:
    simulation.thread_guard.check_access()
    if len(simulation.callbacks) > simulation.scenario_callback_count:
        raise InputError("a Python function is still scheduled, and cannot be stored; train past it first")
    if simulation.operators.jobs:
        raise InputError("a change of board is still pending, and cannot be stored; train past it first")
    ready_time, state_arrays = compute_checkpoint(simulation)
    state = simulation.state
    board, code, training = state.model.board, state.code, state.training
    classes = code.classes if code else ()
    header = {
        "format": FORMAT,
        "settings": state.model.to_settings(),
        "optics": state.optics.model_dump(),
        "fitting": dict(board.fitting),
        "classes": classes,
        "clock": simulation.now,
        "banks": [
            {
                "state": f"{bank.state:x}",
                "driven": f"{bank.input:x}",
                "due": _serialize_pending(bank.pending),
            }
            for bank in simulation.banks
        ],
        "cords": _serialize_cords(simulation.cords) if simulation.cords else None,
        "ready_time": ready_time,
        "single_presentations": simulation.single_presentation_count,
        "log": {key: getattr(training, attribute) for attribute, key in _LOG_KEYS.items()},
        "learned_complete": training.learned.complete,
        "faults": _serialize_faults(state.faults),
        "origin": origin,
    }
    board_arrays = get_board_arrays(board)
    if code is None and board.volts is not None:  # training may still start from them
        header["board_training"] = dict(board.training)
        board_arrays["board_volts"] = board.volts
    drawing_shades = np.array([drawing.shades for drawing in training.drawings], np.uint8)
    return {
        "header": np.array(json.dumps(header)),
        **board_arrays,
        **state_arrays,
        "code": code.lamps if code else np.zeros((0, board.r_units), bool),
        "learned_hashes": training.learned.hashes,
        "drawing_shades": drawing_shades.reshape(-1, board.rows, board.columns),
        "drawing_classes": find_class_indices([drawing.label for drawing in training.drawings], classes),
    }


def _serialize_pending(pending: Mapping[float, int]) -> list[tuple[int, str]]:
    return [(int(time), f"{elements:x}") for time, elements in pending.items()]


def _serialize_cords(cords: Cords) -> dict[str, Any]:
    states = {"lamps": cords.lamps, "sources": cords.sources, "taps": cords.outputs}
    return {key: f"{state:x}" for key, state in states.items()} | {"due": _serialize_pending(cords.pending)}


def _serialize_faults(schedule: FaultSchedule) -> dict[str, Any]:
    standing, due = (
        [{"kind": fault.kind, "parts": fault.parts, "at": fault.at, "until": fault.until} for fault in faults]
        for faults in (schedule.active, schedule.scheduled)
    )
    return {
        "standing": standing,
        "due": due,
        "random_count": schedule.random_count,
        "random_latest": schedule.latest_random_time,
    }


def get_board_arrays(board: Board) -> dict[str, Array]:
    return {
        "numbers": board.numbers,
        "thresholds": board.thresholds,
        "starts": board.starts,
        "sources": board.sources,
        "signs": board.signs,
        "links": board.links,
        **({"delays": board.cord_delays} if board.has_delays else {}),
    }


def deserialize_simulation(arrays: Mapping[str, Array]) -> tuple[Simulation, dict[str, Any]]:
    """Return the simulation and the origin in `arrays`, which may be of any released format."""
    try:
        fields = json.loads(arrays["header"].item())
        is_newer = fields["format"] > FORMAT
        if fields["format"] == 1:
            arrays = migrate_format_1(fields, arrays)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError("not a machine; give the machine.npz that `mark1 run` wrote") from None
    if is_newer:
        raise InputError(f"written in format {fields['format']}, newer than this mark1's {FORMAT}; upgrade mark1")
    try:
        header = _HeaderSchema.from_mapping(fields)
        return _restore_simulation(header, _restore_state(header, arrays)), header.origin
    except InputError as error:
        raise InputError(f"a damaged machine ({error}); use another copy, or train it again") from None


def get_checked_array(
    arrays: Mapping[str, Array],
    key: str,
    dtype: Any,
    shape: tuple[int | None, ...],
    minimum: int | None = None,
    maximum: int | None = None,
) -> Array:
    """Return `arrays[key]`. Kernels do not check bounds, so every shape and index is checked here."""
    array = arrays.get(key)
    if array is None:
        raise InputError(f"the array {key!r} is missing")
    has_shape = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not has_shape:
        raise InputError(f"{key} must be {np.dtype(dtype)} of shape {shape}, got {array.dtype} of shape {array.shape}")
    if array.size and minimum is not None and array.min() < minimum:
        raise InputError(f"{key} must be at least {minimum}, got {array.min()}")
    if array.size and maximum is not None and array.max() > maximum:
        raise InputError(f"{key} must be at most {maximum}, got {array.max()}")
    return np.ascontiguousarray(array)


def _restore_board(header: _HeaderSchema, arrays: Mapping[str, Array]) -> Board:
    thresholds = get_checked_array(arrays, "thresholds", np.int32, (None,))
    sources = get_checked_array(arrays, "sources", np.int32, (None,))
    board = Board(
        rows=header.optics.rows,
        columns=header.optics.columns,
        numbers=get_checked_array(arrays, "numbers", np.int32, thresholds.shape, minimum=0),
        thresholds=thresholds,
        starts=get_checked_array(arrays, "starts", np.int64, (len(thresholds) + 1,)),
        sources=sources,
        signs=get_checked_array(arrays, "signs", np.int8, sources.shape),
        links=get_checked_array(arrays, "links", bool, (len(thresholds), None)),
        fitting=header.fitting,
        delays=get_checked_array(arrays, "delays", np.int64, sources.shape) if "delays" in arrays else None,
    )
    board.check_arrays()
    if "board_volts" in arrays:
        volts = get_checked_array(arrays, "board_volts", np.float64, board.links.shape)
        return replace(board, volts=volts, training=header.board_training)
    return board


def _restore_faults(stored: _FaultsSchema) -> FaultSchedule:
    active, scheduled = (
        [Fault(fault.kind, fault.parts, fault.at, fault.until) for fault in faults]
        for faults in (stored.standing, stored.due)
    )
    return FaultSchedule(active, scheduled, stored.random_count, stored.random_latest)


def _restore_state(header: _HeaderSchema, arrays: Mapping[str, Array]) -> MachineState:
    model = MachineModel.from_settings(_restore_board(header, arrays), header.settings)
    board, classes = model.board, tuple(header.classes)
    state = MachineState(model, _restore_faults(header.faults))
    state.optics = header.optics
    if classes:
        state.set_code(Code(classes, get_checked_array(arrays, "code", bool, (len(classes), board.r_units))))
    for key, (values, minimum, maximum) in state.list_arrays().items():
        values[:] = get_checked_array(arrays, key, values.dtype, values.shape, minimum, maximum)
    state.potentiometer_counts[:] *= board.links
    if (count := len(header.log.event_presentations)) > len(header.log.happened):
        raise InputError(f"event_presentations must have at most {len(header.log.happened)} items, got {count}")
    training, log = state.training, dict(header.log)
    for attribute, key in _LOG_KEYS.items():
        setattr(training, attribute, log[key])
    hashes = get_checked_array(arrays, "learned_hashes", np.uint64, (None,))
    training.learned = SlideRecord((hashes,), header.learned_complete)
    shades = get_checked_array(arrays, "drawing_shades", np.uint8, (None, board.rows, board.columns))
    targets = get_checked_array(arrays, "drawing_classes", np.int32, (len(shades),), 0, len(classes) - 1)
    training.drawings = tuple(map(Drawing, shades, (str(classes[target]) for target in targets)))
    return state


def _restore_simulation(header: _HeaderSchema, state: MachineState) -> Simulation:
    simulation, board = Simulation(state, header.clock), state.model.board
    sizes = board.cells, board.a_units, board.a_units
    for bank, stored, size in zip(simulation.banks, header.banks, sizes, strict=True):
        pending = _restore_pending(stored.due, size, header.clock)
        bank.restore_state(_restore_bits(stored.state, size), _restore_bits(stored.driven, size), pending)
    if cords := simulation.cords:
        _restore_cords(header, state.model, cords)
    simulation.retina.set_input(0, header.clock)  # a machine may be stored while its shutter is open
    simulation.operators.ready_time = header.ready_time
    simulation.single_presentation_count = header.single_presentations
    return simulation


def _restore_cords(header: _HeaderSchema, model: MachineModel, cords: Cords) -> None:
    if stored := header.cords:
        cords.restore_state(
            _restore_bits(stored.lamps, model.board.r_units),
            _restore_bits(stored.sources, model.board.source_count),
            _restore_bits(stored.taps, model.taps.count),
            _restore_pending(stored.due, model.taps.count, header.clock),
        )
    elif model.board.has_delays or model.board.has_loops:
        raise InputError("the header lacks the state of the cords")


def _restore_bits(text: str, size: int) -> int:
    if (bits := int(text, 16)) >> size:
        raise InputError(f"a state must have at most {size:,} bits, got {bits.bit_length():,}")
    return bits


def _restore_pending(due: list[tuple[int, str]], size: int, now: int) -> dict[int, int]:
    if any(time < now for time, _ in due):
        raise InputError("a pending change must not be due before the clock")
    return {time: _restore_bits(elements, size) for time, elements in due}
