"""The signals that a probe can record. A sample is a packed row of fixed size, and is decoded on access."""

from collections.abc import Callable, Sequence

import numpy as np

from mark1._numba.bits import count_words, find_changed_rows, from_int, pack_bits, unpack_bits
from mark1._utils.typing import Array
from mark1.machine.state import MachineState
from mark1.simulation.parts import Bank
from mark1.simulation.timeline import CELL_STEPS, EVENTS, MOTOR_STEPS, R_UNIT_STEPS, RELAY_STEPS, Timeline

_CELLS, _RELAYS, _R_UNITS = range(3)


class Signal:
    """Samples are equal exactly where the signal is."""

    follows_timeline = True  # whether `list_changes` is available

    def __init__(self, state: MachineState, banks: Sequence[Bank], apply_decay: Callable[[], None]) -> None:
        self._state = state
        self._board = state.model.board  # later boards are aligned to this one
        self._banks = banks  # indexed at each sample, since the simulation may replace its elements
        self._apply_decay = apply_decay

    def take_sample(self) -> bytes:
        raise NotImplementedError

    def decode_samples(self, samples: Array) -> Array:
        """Convert (n, bytes) samples to values."""
        raise NotImplementedError

    def list_changes(self, timeline: Timeline) -> tuple[Array, Array]:
        """Return the (n,) times and the n samples of a timeline, which starts and ends in the dark."""
        raise NotImplementedError

    def _align_units(self, values: Array) -> Array:
        """Give A-units the indices that they had on the first board. One that has been removed reads as zero."""
        board = self._state.model.board
        if board is self._board:
            return values
        aligned = np.zeros((self._board.a_units, *values.shape[1:]), values.dtype)
        _, old_rows, new_rows = np.intersect1d(self._board.numbers, board.numbers, return_indices=True)
        aligned[old_rows] = values[new_rows]
        return aligned


class _CellSignal(Signal):
    def take_sample(self) -> bytes:
        cells = self._state.association.mask_cell_faults(self._banks[_CELLS].state)
        return cells.to_bytes(8 * count_words(self._board.cells), "little")

    def decode_samples(self, samples: Array) -> Array:
        return unpack_bits(samples, self._board.cells).reshape(-1, self._board.rows, self._board.columns)

    def list_changes(self, timeline: Timeline) -> tuple[Array, Array]:
        alive, stuck = self._state.association.wiring.cell_masks
        return _select_changes(timeline.compute_times(CELL_STEPS), (timeline.cells & alive | stuck)[:, None], stuck)


class _RelaySignal(Signal):
    def take_sample(self) -> bytes:
        relays = self._banks[_RELAYS].state
        if (board := self._state.model.board) is self._board:
            return relays.to_bytes(8 * count_words(board.a_units), "little")
        return self._align_relays(from_int(relays, board.a_units)[None]).tobytes()

    def decode_samples(self, samples: Array) -> Array:
        return unpack_bits(samples, self._board.a_units)

    def list_changes(self, timeline: Timeline) -> tuple[Array, Array]:
        return _select_changes(timeline.compute_times(RELAY_STEPS), self._align_relays(timeline.relays)[:, None], 0)

    def _align_relays(self, relays: Array) -> Array:
        if (board := self._state.model.board) is self._board:
            return relays
        return pack_bits(self._align_units(unpack_bits(relays, board.a_units).T).T)


class _MeterSignal(Signal):
    def __init__(self, state: MachineState, banks: Sequence[Bank], apply_decay: Callable[[], None]) -> None:
        super().__init__(state, banks, apply_decay)
        self._has_decay = state.has_decay
        self.follows_timeline = not state.has_decay
        self._zeros = np.zeros(state.allocate_meters(0).shape[1], np.int64)

    def take_sample(self) -> bytes:
        if self._has_decay:
            self._apply_decay()
        inputs = self._banks[_R_UNITS].state
        return self._encode_meters(self._state.reader.compute_meters(inputs, -1) if inputs else self._zeros).tobytes()

    def decode_samples(self, samples: Array) -> Array:
        return self._state.convert_to_volts(samples.view(np.int64))

    def list_changes(self, timeline: Timeline) -> tuple[Array, Array]:
        times = timeline.compute_times([R_UNIT_STEPS[0], MOTOR_STEPS[1], R_UNIT_STEPS[1]])
        return _select_changes(times, self._encode_meters(timeline.meters), 0)

    def _encode_meters(self, meters: Array) -> Array:
        return meters


class _LampSignal(_MeterSignal):
    def decode_samples(self, samples: Array) -> Array:
        return samples.view(bool)[:, : self._board.r_units]

    def _encode_meters(self, meters: Array) -> Array:
        return meters > 0


class _PotentiometerSignal(Signal):
    follows_timeline = False

    def take_sample(self) -> bytes:
        self._apply_decay()
        return self._align_units(self._state.potentiometer_counts).tobytes()

    def decode_samples(self, samples: Array) -> Array:
        return self._state.convert_to_volts(samples.view(np.int32).reshape(-1, *self._board.links.shape))


class EventSignal(Signal):
    """A sample is the index of an event's name."""

    def __init__(self, state: MachineState, banks: Sequence[Bank], apply_decay: Callable[[], None]) -> None:
        super().__init__(state, banks, apply_decay)
        self._samples: dict[str, bytes] = {}

    def take_sample(self, event: str = "") -> bytes:
        return self._samples.setdefault(event, np.int32(len(self._samples)).tobytes())

    def decode_samples(self, samples: Array) -> Array:
        return np.array(list(self._samples))[samples.view(np.int32)[:, 0]]

    def list_changes(self, timeline: Timeline) -> tuple[Array, Array]:
        occurs, indices = timeline.mark_events(), np.frombuffer(b"".join(map(self.take_sample, EVENTS)), np.int32)
        return timeline.compute_times(list(range(len(EVENTS))))[occurs], np.broadcast_to(indices, occurs.shape)[occurs]


SIGNAL_TYPES: dict[str, type[Signal]] = {
    "cells": _CellSignal,
    "a_units": _RelaySignal,
    "meters": _MeterSignal,
    "lamps": _LampSignal,
    "potentiometers": _PotentiometerSignal,
    "events": EventSignal,
}
SIGNALS = tuple(SIGNAL_TYPES)


def _select_changes(times: Array, lit_samples: Array, dark_sample: Array | int) -> tuple[Array, Array]:
    """Keep the samples that differ from the one before, with their (n, steps + 1) `times`.

    Each presentation goes from `dark_sample` through its (steps, width) `lit_samples` and back.
    """
    samples = np.empty((times.size + 1, lit_samples.shape[2]), lit_samples.dtype)
    by_presentation = samples[1:].reshape(*times.shape, -1)
    samples[0] = by_presentation[:, -1] = dark_sample
    by_presentation[:, :-1] = lit_samples
    changes = find_changed_rows(samples.view(np.uint64))
    return times.take(changes - 1), samples[1:] if len(changes) == times.size else samples.take(changes, axis=0)
