"""The events that fast-forwarded presentations would have had, for the probes that record each change."""

from functools import cached_property

import numpy as np

from mark1._utils.typing import Array
from mark1.machine.reinforcer import Recording
from mark1.machine.state import MachineState

# The events of one presentation, in order.
EVENTS = (
    *("slide changes", "shutter opens", "cells change", "relays change", "R-units settle"),
    *("operator reads", "motors start", "motors stop"),
    *("shutter closes", "cells change", "relays change", "R-units settle"),
)
# The indices of a bank's two changes in `EVENTS`, and those of the motors.
CELL_STEPS, RELAY_STEPS, R_UNIT_STEPS, MOTOR_STEPS = [2, 9], [3, 10], [4, 11], [6, 7]
_FIRST_STEP_AFTER_PULSE = 7


def has_fixed_timeline(state: MachineState) -> bool:
    """Return whether each bank changes at one instant as a still slide appears, and at one as it disappears."""
    model = state.model
    has_uniform_lags = all(len(lags) == 1 for bank_lags in model.lags for lags in bank_lags)
    is_one_layer = model.board.depth == 1 and not model.board.has_delays
    return model.settles and has_uniform_lags and is_one_layer and not state.association.dark_relay_state


class Timeline:
    """Consecutive presentations of packed `cells` from the time `start`, on a machine with a fixed timeline."""

    def __init__(self, state: MachineState, cells: Array, start: int, recording: Recording) -> None:
        self._state = state
        self.cells = cells
        self.meters = recording.meters
        self._is_corrected = recording.is_corrected
        self._start_times = np.append(start, recording.end_times[:-1])
        self._closing_times = recording.end_times - state.model.timing.gap

    @cached_property
    def relays(self) -> Array:
        return self._state.association.compute_relays(self.cells)

    def compute_times(self, steps: list[int]) -> Array:
        """Return the (n, steps) microseconds of those `EVENTS`."""
        model = self._state.model
        (rise, fall), (close, drop), (settle, _) = ((on[0][0], off[0][0]) for on, off in model.lags)
        offsets = [
            *np.cumsum([0, model.hardware.slide_change, rise, close, settle]),
            *(model.lead_time, model.lead_time, 0),
            *np.cumsum([0, fall, drop, settle]),
        ]
        origins = (self._start_times if step < _FIRST_STEP_AFTER_PULSE else self._closing_times for step in steps)
        return np.stack([origin + offsets[step] for origin, step in zip(origins, steps, strict=True)], axis=1)

    def mark_events(self) -> Array:
        """Return (n, events) booleans, true for each of `EVENTS` that occurs."""
        occurs = np.ones((len(self.cells), len(EVENTS)), bool)
        occurs[:, CELL_STEPS] = self.cells.any(axis=1, keepdims=True)
        occurs[:, RELAY_STEPS + R_UNIT_STEPS] = self.relays.any(axis=1, keepdims=True)
        occurs[:, MOTOR_STEPS] = self._is_corrected[:, None]
        return occurs
