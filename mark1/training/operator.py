"""The operator in training, who drives the motors behind the wrong lamps."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mark1._numba.bits import from_ints
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.machine.association import Batch
from mark1.machine.reinforcer import NO_PULSE, Pause, Reinforcer, WeightUpdate
from mark1.simulation.operator import Operator
from mark1.simulation.parts import Process
from mark1.simulation.simulation import Simulation
from mark1.simulation.timeline import Timeline, has_fixed_timeline
from mark1.training.config import TrainingConfig

# From closed relays (A,), meters (R,) and expected lamps (R,) of ±1, to the (A, R) volts to turn, or None.
CustomRule = Callable[[Array, Array, Array], ArrayLike | None]
_MAX_TIME = 2**62  # microseconds
_MAX_RULE_VOLTS = 1000
_MAX_TIMELINE_BITS = 2**21  # slides × bits of the largest sample, so that the samples stay in the CPU cache
_MIN_TIMELINE_SLIDES = 32  # before the next event; fewer are faster stepwise


class TrainingOperator(Operator):
    """Corrects the machine by one of the built-in learning rules."""

    def __init__(self, simulation: Simulation, config: TrainingConfig, frames: int, stepwise: bool) -> None:
        # A repeated reading sees what the first did only once a still slide has reached every relay.
        has_varying_readings = config.max_pulses > 1 and not (frames == 1 and simulation.state.model.settles)
        super().__init__(simulation, frames, stepwise or has_varying_readings)
        self._max_pulses = config.max_pulses
        self.reinforcer = Reinforcer(
            simulation.state,
            config.mode,
            config.system,
            config.margin,
            config.proportion,
            config.max_pulses,
            config.tolerance,
        )
        self._min_duration = self._lead_time + simulation.state.model.timing.gap  # of one presentation
        self._max_duration = self._min_duration + self.reinforcer.max_correction_time

    @property
    def _can_skip_events(self) -> bool:
        probes, state = self._simulation.probes, self._simulation.state
        if not (probes and self._allows_fast_forward):
            return self._allows_fast_forward
        return probes.follow_timeline and self._frames == self._max_pulses == 1 and has_fixed_timeline(state)

    @property
    def horizon(self) -> int | None:
        """How many presentations can at most start before the next event, or None if they must be stepwise."""
        if not self._can_skip_events:
            return None
        return (self._next_event_time - self._simulation.now) // max(1, self._min_duration) + 1

    @property
    def _next_event_time(self) -> int:
        return int(min(self._simulation.clock.next_event_time, _MAX_TIME))

    def compute_earliest_end(self, presentation_count: int) -> int:
        """Return a time before which this many presentations cannot end, and call no function of the user's."""
        return self._simulation.now + presentation_count * self._min_duration

    def train_slides(self, batch: Batch, indices: Array, pause: Pause) -> Process:
        """Train on at least the first of the slides at `indices`, fast-forwarding where the result is the same."""
        now = self._simulation.now
        if now + self._max_duration >= _MAX_TIME // 2:
            raise InputError("the clock has run past 70,000 years; shorten the timing or the training")
        last_start = self._next_event_time - self._max_duration - 1
        min_count = _MIN_TIMELINE_SLIDES if self._simulation.probes else 1
        if self.can_fast_forward and now + (min_count - 1) * self._min_duration <= last_start:
            self.is_slide_unread = False
            fast_forward = self._train_for_probes if self._simulation.probes else self.reinforcer.train_batch
            yield from self.wait_until(fast_forward(batch, indices, now, last_start, pause))
        elif self._can_skip_events:  # possible again after these slides
            yield from self.present_slides(batch, indices[: min(min_count, pause(now))])
        else:
            yield from self.present_slides(batch, indices)

    def _train_for_probes(self, batch: Batch, indices: Array, now: int, last_start: int, pause: Pause) -> int:
        """As `Reinforcer.train_batch`, and give the probes what they would have recorded stepwise."""
        state = self._simulation.state
        board = state.model.board
        sample_bits = max(board.cells, board.a_units, 64 * board.r_units)
        indices = indices[: max(1, _MAX_TIMELINE_BITS // sample_bits)]
        recording = self.reinforcer.record_batch(batch, indices, now, last_start, pause)
        cells = batch.cells.take(indices[: len(recording.end_times)], axis=0)
        self._simulation.probes.record_timeline(Timeline(state, cells, now, recording))
        return int(recording.end_times[-1])

    def _take_reading(self, target: int, now: int, attempt: int) -> int:
        return self.reinforcer.compute_pulse(self._simulation.r_units.state, target, now, attempt)

    def _prepare_update(self) -> WeightUpdate:
        return self.reinforcer.prepare_update(self._simulation.relays.state)


class CustomRuleOperator(TrainingOperator):
    """Corrects the machine by a user's function, always stepwise."""

    def __init__(self, simulation: Simulation, config: TrainingConfig, frames: int, rule: CustomRule) -> None:
        super().__init__(simulation, config, frames, stepwise=True)
        self._rule = rule
        self._volts = np.zeros(simulation.state.model.board.links.shape)
        self._pulse = simulation.state.model.timing.pulse

    def compute_earliest_end(self, presentation_count: int) -> int:
        return self._simulation.now

    def _take_reading(self, target: int, now: int, attempt: int) -> int:
        meters, expected = self.reinforcer.record_reading(self._simulation.r_units.state, target, now)
        (closed,) = from_ints([self._simulation.relays.state], len(self._volts))
        volts = self._rule(closed, meters, expected)
        try:
            self._volts[:] = 0 if volts is None else np.asarray(volts, float)
        except (TypeError, ValueError):
            raise InputError(
                f"a rule returns None or the volts to turn, of shape {self._volts.shape}, got {volts!r:.60}"
            ) from None
        if not (abs(self._volts) <= _MAX_RULE_VOLTS).all():
            raise InputError(
                f"a rule may turn a potentiometer by at most {_MAX_RULE_VOLTS:,} V at a time, "
                f"got {abs(self._volts).max():g} V"
            )
        corrected = bool(self._volts.any())
        self.reinforcer.record_decision(corrected)
        return self._pulse if corrected else NO_PULSE

    def _prepare_update(self) -> WeightUpdate:
        return self._turn_potentiometers

    def _turn_potentiometers(self, elapsed: int, now: int) -> None:
        self._simulation.state.apply_decay(now)
        self.reinforcer.turn_potentiometers(self._volts, elapsed / self._pulse if self._pulse else 1)
