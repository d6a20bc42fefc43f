"""The reinforcement kernels, bound to one machine's arrays and one learning rule."""

import itertools
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from mark1._numba.bits import count_words
from mark1._numba.jit import bind_kernel
from mark1._numba.streams import derive_stream_key
from mark1._utils.durations import SECOND
from mark1._utils.typing import Array
from mark1.machine.association import Batch
from mark1.machine.dense_training import DenseBatch, DenseTrainer
from mark1.machine.kernels.lists import allocate_unit_lists
from mark1.machine.kernels.memory import (
    CORRECTIONS,
    COUNTS_PER_VOLT,
    LATEST_TARGET,
    WRONG_LAMPS,
    turn_each_potentiometer,
)
from mark1.machine.kernels.recording import Recording as Recording
from mark1.machine.kernels.recording import record_batch
from mark1.machine.kernels.reinforcement import (
    MODES,
    SOURCE_SET_SIZES,
    SYSTEMS,
    WORKSPACE_ROWS,
    RuleParameters,
    TrainingBuffers,
    compute_errors,
    train_batch,
    update_weights,
)
from mark1.machine.kernels.reinforcement import NO_PULSE as NO_PULSE
from mark1.machine.state import MachineState
from mark1.machine.training_state import RECENT_READINGS

# Called as the motors stop, with the microseconds that they ran and the clock.
WeightUpdate = Callable[[int, int], None]
# Called between two fast-forwarded presentations with the clock; returns the presentations until its next call.
Pause = Callable[[int], int]
# From the start and end of a range of a batch and the clock, to the position reached and the clock.
_RangeTrainer = Callable[[int, int, int], tuple[int, int]]
_MIN_DENSE_EPOCH_SIZE = 256  # slides that repay the conversion of the potentiometers
_MIN_DENSE_HORIZON = 1024  # the same, where an event or a tolerance keeps batches from growing
# A process's first short batches, such as those of a report's replay, stay dense: `train_batch` is slow to compile.
_FREE_SHORT_BATCHES = 1000
_short_batch_counter = itertools.count()


class Reinforcer:
    """Fast-forward and stepwise training both go through this class, and so through the same compiled functions."""

    def __init__(
        self,
        state: MachineState,
        mode: str,
        system: str,
        margin: float,
        proportion: float,
        max_pulses: int,
        tolerance: int,
    ) -> None:
        model, training = state.model, state.training
        rule = RuleParameters(
            mode=MODES.index(mode),
            system=SYSTEMS.index(system),
            margin=round(margin * COUNTS_PER_VOLT),
            proportion=float(proportion),
            max_pulses=max_pulses,
            pulse=model.timing.pulse,
            settle=model.hardware.settle,
            speed=model.hardware.motor_speed * COUNTS_PER_VOLT / SECOND,
            asymmetry=float(model.imperfections.asymmetry),
            jitter=float(model.imperfections.pulse_jitter),
            wrong_labels=float(model.imperfections.wrong_labels),
            key=derive_stream_key(model.seed, "operator"),
        )
        lane_count = state.words.shape[1]
        workspace = np.zeros((WORKSPACE_ROWS, lane_count), np.int32)
        workspace[SOURCE_SET_SIZES, : model.board.r_units] = np.count_nonzero(model.board.links, axis=0)
        pulses = np.zeros(lane_count, np.int64)
        recent = training.recent_meters, training.recent_targets
        self.buffers = TrainingBuffers(state.arrays, rule, state.words, *recent, workspace, pulses, training.counters)
        self._state = state
        self._relay_byte_count = 8 * count_words(model.board.a_units)
        self._relay_bytes = memoryview(bytearray(self._relay_byte_count))
        self._loaded_relays = 0
        self._min_duration = model.lead_time + model.timing.gap  # of one presentation
        # With a tolerance, each batch ends with its epoch. Random faults split a run into short batches.
        min_epoch_size = _MIN_DENSE_HORIZON if tolerance else _MIN_DENSE_EPOCH_SIZE
        has_long_batches = training.epoch_size >= min_epoch_size and not model.imperfections.mtbf
        self._dense = DenseTrainer(self.buffers) if has_long_batches else None
        # Batches that an event shortens stay dense until they have cost as much as listing an epoch's relays.
        self._short_batches_left = training.epoch_size // _MIN_DENSE_EPOCH_SIZE

    @property
    def is_stale(self) -> bool:
        """Whether the board has changed, which needs a new instance."""
        return self.buffers.memory is not self._state.arrays

    @property
    def max_correction_time(self) -> int:
        """The maximum microseconds from a slide's first reading to the end of its last pulse."""
        rule = self.buffers.rule
        max_pulse = int(rule.pulse * (1 + rule.jitter)) + 1
        return rule.max_pulses * (max_pulse + rule.settle)

    def expect_short_batches(self) -> None:
        """Stop converting the potentiometers to narrow integers, which only a long batch repays."""
        self._dense = None

    def prepare_batch(self, batch: Batch) -> object:
        """Compute the relays of `batch` in the form that `train_batch` will need. Any thread may call this."""
        dense = self._dense
        return batch.relays if dense and dense.can_train(batch) else batch.lists

    def train_batch(self, batch: Batch, indices: Array, now: int, last_start: int, pause: Pause) -> int:
        """Train on the slides at `indices`, starting none after the time `last_start`, and return the clock.

        `pause` is called first, and then after as many presentations as it returns, unless those are the last. It may
        return 0 to stop, but only where no later slide would turn a potentiometer.
        """
        if dense := self._train_dense(batch, indices, now, last_start, reading_count=1):
            return self._count_dense(dense, now, pause)[1]
        train_range = partial(train_batch, *self._list_arguments(batch, indices, last_start))
        return self._train_ranges(len(indices), train_range, now, last_start, pause)[1]

    def record_batch(self, batch: Batch, indices: Array, now: int, last_start: int, pause: Pause) -> Recording:
        """As `train_batch`, but return the record of each presentation."""
        if dense := self._train_dense(batch, indices, now, last_start, reading_count=2):
            count, _ = self._count_dense(dense, now, pause)
            is_corrected = dense.flags.max(axis=0) > 0
            end_times = now + np.cumsum(self._min_duration + is_corrected * self.buffers.rule.pulse)
            recording = Recording(end_times, is_corrected, dense.compute_meter_counts())
        else:
            meters = np.empty((len(indices), 2, len(self.buffers.pulses)), np.int64)
            recording = Recording(np.empty(len(indices), np.int64), np.empty(len(indices), bool), meters)
            train_range = partial(record_batch, recording, *self._list_arguments(batch, indices, last_start))
            count, _ = self._train_ranges(len(indices), train_range, now, last_start, pause)
        return Recording(*(values[:count] for values in recording))

    def _train_ranges(
        self, slide_count: int, train_range: _RangeTrainer, now: int, last_start: float, pause: Pause
    ) -> tuple[int, int]:
        position = 0
        while position < slide_count and now <= last_start and (count := pause(now)):
            position, now = train_range(position, min(slide_count, position + count), now)
        self._state.training.fast_forwarded += position
        return position, now

    def _list_arguments(self, batch: Batch, indices: Array, last_start: int) -> tuple[Any, ...]:
        model = self._state.model
        return self.buffers, *batch.lists, batch.targets, indices, model.lead_time, model.timing.gap, last_start

    def _train_dense(
        self, batch: Batch, indices: Array, now: int, last_start: int, reading_count: int
    ) -> DenseBatch | None:
        if not (self._dense and self._dense.can_train(batch)):
            return None
        certain_count = (last_start - now) // (self._min_duration + self.buffers.rule.pulse) + 1
        if certain_count < _MIN_DENSE_HORIZON and next(_short_batch_counter) >= _FREE_SHORT_BATCHES:
            if not self._short_batches_left:
                self.expect_short_batches()
                return None
            self._short_batches_left -= 1
        return self._dense.train_slides(
            batch, indices[: min(certain_count, self._dense.max_slide_count)], reading_count
        )

    def _count_dense(self, dense: DenseBatch, now: int, pause: Pause) -> tuple[int, int]:
        def count_range(start: int, end: int, now: int) -> tuple[int, int]:
            motor_time = dense.count_range(self.buffers, start, end) * self.buffers.rule.pulse
            return end, now + (end - start) * self._min_duration + motor_time

        return self._train_ranges(len(dense.indices), count_range, now, math.inf, pause)

    def compute_pulse(self, relays: int, target: int, now: int, attempt: int) -> int:
        """Read the meters behind `relays`, and return the pulse that they call for in microseconds, or `NO_PULSE`."""
        self._loaded_relays = relays
        self._relay_bytes[:] = relays.to_bytes(self._relay_byte_count, "little")
        return self._bound_kernels[0](target, now, attempt)

    def prepare_update(self, relays: int) -> WeightUpdate:
        """Return the update for the latest reading, through the `relays` that are closed as the pulse starts."""
        if relays != self._loaded_relays:
            self._relay_bytes[:] = relays.to_bytes(self._relay_byte_count, "little")
        return self._bound_kernels[1]

    @cached_property
    def _bound_kernels(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        a_units = self._state.model.board.a_units
        arguments = self.buffers, np.frombuffer(self._relay_bytes, np.uint64), allocate_unit_lists(a_units, a_units)
        bound_compute_errors = bind_kernel(compute_errors, *arguments, example_arguments=(0, 0, 0))
        bound_update_weights = bind_kernel(update_weights, *arguments, example_arguments=(0, 0))
        return bound_compute_errors, bound_update_weights

    # For a custom rule, which replaces the kernels' decision.

    def record_reading(self, relays: int, target: int, now: int) -> tuple[Array, Array]:
        """Take a reading without counting its errors. Return the (R,) meters in volts and expected lamps as ±1."""
        state, counters = self._state, self.buffers.counters
        before = counters[[CORRECTIONS, WRONG_LAMPS]]
        self.compute_pulse(relays, target, now, 0)
        counters[[CORRECTIONS, WRONG_LAMPS]] = before
        meters = state.convert_to_volts(state.training.recent_meters[self._latest_row])
        return meters, state.words[counters[LATEST_TARGET], : len(meters)].copy()

    def record_decision(self, corrected: bool) -> None:
        """Count the latest reading as wrong if the rule has `corrected` it, or has left it misread."""
        state = self._state
        rows = slice(self._latest_row, self._latest_row + 1)
        is_wrong = corrected
        if not corrected:
            reading = state.reader.interpret_meters(state.training.recent_meters[rows])
            _, exact_count = state.count_correct(reading, state.training.recent_targets[rows])
            is_wrong = not exact_count
        self.buffers.counters[CORRECTIONS] += corrected
        self.buffers.counters[WRONG_LAMPS] += is_wrong

    def turn_potentiometers(self, volts: Array, fraction: float) -> None:
        """Turn each potentiometer by `fraction` of its (A, R) `volts`, through its motor and gears."""
        steps = np.zeros(self.buffers.memory.potentiometers.shape, np.int32)
        steps[:-1, : volts.shape[1]] = np.rint(volts * COUNTS_PER_VOLT * fraction)
        turn_each_potentiometer(self.buffers.memory, steps, self.buffers.counters)

    @property
    def _latest_row(self) -> int:
        return (self._state.training.presentation_count - 1) % RECENT_READINGS
