"""The operator: shows a slide, waits, and reads the lamps. training/operator.py adds the corrections."""

from collections.abc import Iterator

import numpy as np

from mark1._numba.bits import count_words, to_ints
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.machine.association import Batch
from mark1.machine.reinforcer import NO_PULSE, WeightUpdate
from mark1.simulation.compat import EventPriority
from mark1.simulation.operator_queue import Interrupt, OperatorAlert
from mark1.simulation.parts import Process
from mark1.simulation.simulation import Simulation


class Operator:
    """Presents slides of `frames` frames with the motors off. Subclasses correct the machine."""

    def __init__(self, simulation: Simulation, frames: int = 1, stepwise: bool = True) -> None:
        state, model = simulation.state, simulation.state.model
        self._simulation = simulation
        self._timeout = simulation.clock.create_timeout(EventPriority.OPERATOR)
        self._frames = frames
        self._frame_duration = model.timing.compute_frame_duration(frames)
        self._lead_time = model.lead_time
        self._allows_fast_forward = not stepwise and bool(state.get_fast_forward_association(frames))
        self._max_pulses = 1
        self.is_interrupted = False  # by the caller; the operator then waits no more
        self.is_slide_unread = False  # whether the latest presentation has not reached its reading

    @property
    def can_fast_forward(self) -> bool:
        return self._can_skip_events and self._simulation.is_at_rest

    @property
    def _can_skip_events(self) -> bool:
        return self._allows_fast_forward and not self._simulation.probes

    def present_slides(self, batch: Batch, indices: Array) -> Process:
        """Present the slides at `indices` event by event, until there is an event, a job or an interrupt."""
        simulation = self._simulation
        wait = self._timeout.restart_after
        model, projector, motors = simulation.state.model, simulation.projector, simulation.motors
        gap, frame_duration = model.timing.gap, self._frame_duration
        listeners = simulation.probes.listeners["operator reads"]
        delays = list(enumerate([self._lead_time] + [model.hardware.settle] * (self._max_pulses - 1)))
        simulation.event_occurred = False
        now = simulation.now
        for frames, target in self._iterate_slides(batch, indices):
            self.is_slide_unread = True
            try:
                projector.show_slide(frames, frame_duration, now)
                for attempt, delay in delays:
                    yield wait(delay)
                    now += delay
                    self.is_slide_unread = False
                    for listener in listeners:
                        listener(now)
                    pulse = self._take_reading(target, now, attempt)
                    if pulse == NO_PULSE:
                        break
                    pulse_end = motors.start_pulse(now, pulse, self._prepare_update())
                    while motors.pending_update:
                        yield pulse_end
                    now = simulation.now
            except Interrupt as interrupt:  # it ends the presentation; a slide not yet read is shown again
                self._handle_interrupt(interrupt)
                yield from self._finish_pulse()
                projector.close_shutter(simulation.now)
                yield from self.wait_until(simulation.now + gap)
                return
            projector.close_shutter(now)
            simulation.operators.wait_end_time = now = now + gap
            try:
                yield wait(gap)
            except Interrupt as interrupt:
                self._handle_interrupt(interrupt)
                yield from self.wait_until(now)
                return
            if simulation.event_occurred or simulation.operators.jobs:
                return

    def wait_until(self, time: int) -> Process:
        """Wait until `time`, through any faults. After an interrupt, leave the rest to the next operator."""
        self._simulation.operators.wait_end_time = time
        while not self.is_interrupted:
            try:
                yield self._timeout.restart_at(time)
                return
            except Interrupt as interrupt:
                self._handle_interrupt(interrupt)
        self._simulation.operators.ready_time = time

    def wait_until_ready(self) -> Process:
        """Wait for what an interrupted operator left, and for the events that are due at that instant."""
        return self.wait_until(max(self._simulation.now, self._simulation.operators.ready_time))

    def run_jobs(self) -> Process:
        simulation = self._simulation
        while simulation.operators.jobs:
            duration, finish = simulation.operators.jobs.popleft()()
            end = max(simulation.now, simulation.operators.ready_time) + duration
            # The rest of the job stays queued while it runs, so that an exception elsewhere does not lose it.
            simulation.operators.jobs.appendleft(lambda: (max(0, end - simulation.now), finish))  # noqa: B023
            yield from self.wait_until(end)
            simulation.operators.jobs.popleft()
            finish()

    def _handle_interrupt(self, interrupt: Interrupt) -> None:
        # A timeout that was scheduled before an interrupt still expires, so it cannot be reused.
        self._timeout = self._simulation.clock.create_timeout(EventPriority.OPERATOR)
        if not isinstance(interrupt.cause, OperatorAlert):
            self.is_interrupted = True
            self._simulation.clock.lookahead_time = 0
        elif interrupt.cause.error:
            raise InputError(*interrupt.cause.error.args) from None

    def _finish_pulse(self) -> Process:
        """Wait until the motors stop, which a fault makes them do at once, and for a whole microsecond."""
        simulation, motors = self._simulation, self._simulation.motors
        while motors.pending_update or not simulation.clock.is_whole:
            try:
                yield self._timeout.restart_at(motors.end_time if motors.pending_update else simulation.now)
            except Interrupt as interrupt:
                self._handle_interrupt(interrupt)

    def _iterate_slides(self, batch: Batch, indices: Array) -> Iterator[tuple[tuple[int, ...], int]]:
        """Yield the frames and the target of each slide at `indices`."""
        simulation = self._simulation
        cells = batch.cells[indices].reshape(-1, count_words(simulation.state.model.board.cells))
        slides = zip(split_frames(cells, self._frames), batch.targets[indices].tolist(), strict=True)
        if simulation.cords or self._frames > 1:
            yield from slides
            return
        # A whole batch of responses is far cheaper than one at each change of the retina.
        for slide, relays in zip(slides, to_ints(simulation.state.association.compute_relays(cells)), strict=True):
            simulation.cached_response = slide[0][0], relays
            yield slide

    def _take_reading(self, target: int, now: int, attempt: int) -> int:
        """Return the pulse that the reading calls for, in microseconds, or `NO_PULSE`."""
        return NO_PULSE

    def _prepare_update(self) -> WeightUpdate:
        raise NotImplementedError


class ScoringOperator(Operator):
    """Records the meters at each reading."""

    def record_meters(self, cells: Array, meters: Array, first_reading: int = 0) -> Process:
        """Present packed `cells`, and fill one row of `meters` for each, unless the caller interrupts."""
        self._meters = meters
        self._first_reading = first_reading  # selects the wiper noise
        self.reading_count = 0
        yield from self.wait_until_ready()
        if len(cells) == 1 and not self.is_interrupted:
            yield from self._fast_forward_slide(cells)
        while self.reading_count < len(cells) and not self.is_interrupted:
            association = self._simulation.state.association
            batch_cells = cells[self.reading_count :][: max(1, association.batch_size // self._frames)]
            batch = Batch(association, batch_cells, np.zeros(len(batch_cells), np.int32))
            yield from self.present_slides(batch, np.arange(len(batch_cells)))
            yield from self.run_jobs()
        yield from self.run_jobs()

    def _fast_forward_slide(self, cells: Array) -> Process:
        """Read one slide in one step, if no event can observe the difference."""
        simulation, state = self._simulation, self._simulation.state
        reading_time = simulation.now + self._lead_time
        end = reading_time + state.model.timing.gap
        if not (self.can_fast_forward and end < simulation.clock.next_event_time):
            return
        association = state.get_timed_association(self._frames)
        assert association
        state.apply_decay(reading_time)
        relays = association.compute_relay_state(int.from_bytes(cells.data, "little"))
        self._meters[0] = state.reader.compute_meters(relays, self._first_reading)
        self.reading_count = 1
        yield from self.wait_until(end)

    def _take_reading(self, target: int, now: int, attempt: int) -> int:
        self._meters[self.reading_count] = self._simulation.read_meters(self._first_reading + self.reading_count)
        self.reading_count += 1
        return NO_PULSE


def split_frames(cells: Array, frames: int) -> Iterator[tuple[int, ...]]:
    """Group (n × frames, words) packed `cells` into n tuples of states of the retina."""
    return zip(*[to_ints(cells)] * frames, strict=True)
