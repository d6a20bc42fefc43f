"""The moving parts, each a SimPy process.

A state is a Python integer with one bit an element. Light on the retina drives the cells, the
cells drive the relays through the board, and the relays drive the R-units' inputs, each with a lag.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import simpy

from mark1.machine.imperfections import Lags
from mark1.machine.reinforcer import WeightUpdate
from mark1.simulation.clock import Clock
from mark1.simulation.compat import EventPriority, PriorityTimeout

Process = Generator[simpy.Event, Any, None]
StateCallback = Callable[[int, Any], None]  # takes a state and the clock
Listeners = list[Callable[[Any], None]]  # of one step of a presentation; each takes the clock


class Part:
    """A process that sleeps until its timeout expires."""

    def __init__(self, clock: Clock, priority: EventPriority) -> None:
        self._clock = clock
        self._env = clock.env
        self._timeout = clock.create_timeout(priority)
        clock.env.process(self._run_process())

    def _run_process(self) -> Process:
        raise NotImplementedError


class Bank(Part):
    """Two-state elements that follow their input, once it has held for the whole lag."""

    def __init__(self, clock: Clock, priority: EventPriority, listeners: Listeners, lags: tuple[Lags, Lags]) -> None:
        super().__init__(clock, priority)
        self._listeners = listeners
        self.lags = lags  # on, and off
        self.state = self.input = 0
        self.pending: dict[float, int] = {}  # time → the elements that flip then
        self.on_change: StateCallback | None = None

    def set_input(self, new_input: int, now: float) -> None:
        old_input, pending = self.input, self.pending
        if new_input == old_input:
            return
        self.input = new_input
        if not pending:  # fast path: all elements change in one direction, with one lag
            unchanged = new_input & old_input
            lags = self.lags[0] if unchanged == old_input else self.lags[1] if unchanged == new_input else ()
            if len(lags) == 1:
                lag = lags[0][0]
                pending[now + lag] = new_input ^ old_input
                self._timeout.schedule_after(lag)
                return
        changed = new_input ^ old_input
        if cancelled := changed & (old_input ^ self.state):
            changed ^= cancelled
            for time, elements in reversed(pending.items()):
                if overlap := elements & cancelled:
                    pending[time] ^= overlap
                    cancelled ^= overlap
                    if not cancelled:
                        break
        rising = changed & new_input
        for elements, lags in zip((rising, changed ^ rising), self.lags, strict=True):
            if not elements:
                continue
            for lag, lag_mask in lags:
                time = now + lag
                if time in pending:
                    pending[time] |= elements & lag_mask
                elif elements & lag_mask:
                    pending[time] = elements & lag_mask
                    self._timeout.schedule_after(lag)

    def force_state(self, state: int) -> None:
        """Set every element at once, and cancel the pending changes."""
        self.state = self.input = state
        for time in self.pending:
            self.pending[time] = 0

    def restore_state(self, state: int, stored_input: int, pending: dict[int, int]) -> None:
        """Continue from a stored state, with its pending changes."""
        self.state = state
        self.input = stored_input
        for time, elements in pending.items():
            self.pending[time] = elements
            self._timeout.schedule_at(time)

    def _run_process(self) -> Process:
        env, timeout, pop_pending, listeners = self._env, self._timeout, self.pending.pop, self._listeners
        while True:
            timeout.callbacks = []  # reset_callbacks, inlined in this hot loop
            yield timeout
            now = env.now
            if flipping := pop_pending(now):
                self.state = state = self.state ^ flipping
                for listener in listeners:
                    listener(now)
                if on_change := self.on_change:
                    on_change(state, now)


class Projector(Part):
    """Changes the slide behind a closed shutter, then opens it and shows each frame. The last one stays."""

    def __init__(
        self, clock: Clock, listeners: Mapping[str, Listeners], change_time: int, set_light: StateCallback
    ) -> None:
        super().__init__(clock, EventPriority.PROJECTOR)
        self._listeners = listeners
        self._change_time = change_time
        self._set_light = set_light
        self._frames: Sequence[int] = ()
        self._frame_duration = self._frame_index = 0
        self._frame_time = -1.0  # when the frame at `_frame_index` appears

    def show_slide(self, frames: Sequence[int], frame_duration: int, now: float) -> None:
        self._frames = frames
        self._frame_duration = frame_duration
        self._frame_index = 0
        self._frame_time = now + self._change_time
        self._timeout.schedule_after(self._change_time)
        for listener in self._listeners["slide changes"]:
            listener(now)

    def close_shutter(self, now: float) -> None:
        self._frame_time = -1
        for listener in self._listeners["shutter closes"]:
            listener(now)
        self._set_light(0, now)

    def _run_process(self) -> Process:
        while True:
            yield self._timeout.reset_callbacks()
            now = self._env.now
            if self._frame_time != now:  # cancelled by an interrupt
                continue
            index = self._frame_index
            self._frame_time = -1
            if index + 1 < len(self._frames):
                self._frame_index += 1
                self._frame_time = now + self._frame_duration
                self._timeout.schedule_after(self._frame_duration)
            for listener in self._listeners["frame changes" if index else "shutter opens"]:
                listener(now)
            self._set_light(self._frames[index], now)


class Motors(Part):
    """Turn the potentiometers for the length of a pulse."""

    def __init__(self, clock: Clock, listeners: Mapping[str, Listeners]) -> None:
        super().__init__(clock, EventPriority.MOTORS)
        self._listeners = listeners
        self.start_time = self.end_time = 0
        self.pending_update: WeightUpdate | None = None  # set while they run
        self.on_stop: Callable[[], None] | None = None

    def start_pulse(self, now: int, pulse: int, update: WeightUpdate) -> PriorityTimeout:
        """Call `update` when the motors stop. The timeout may also expire for an earlier, interrupted pulse."""
        self.pending_update = update
        self.start_time = now
        self.end_time = now + pulse
        self._timeout.schedule_after(pulse)
        for listener in self._listeners["motors start"]:
            listener(now)
        return self._timeout

    def stop_pulse(self, now: int) -> None:
        if update := self.pending_update:
            self.pending_update = None
            update(now - self.start_time, now)
            for listener in self._listeners["motors stop"]:
                listener(now)
            if self.on_stop:
                self.on_stop()

    def _run_process(self) -> Process:
        while True:
            yield self._timeout.reset_callbacks()
            if self.end_time == self._env.now:  # otherwise the pulse was interrupted
                self.stop_pulse(self.end_time)
