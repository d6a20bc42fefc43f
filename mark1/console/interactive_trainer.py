"""A training run that advances by event, by slide, or in step with the wall clock."""

import math
import time

import numpy as np

from mark1._numba.bits import from_ints
from mark1._utils.durations import SECOND
from mark1._utils.typing import Array
from mark1.console.curve_log import compute_recovery_checkpoint
from mark1.facade.machine import Machine
from mark1.machine.association import Batch
from mark1.plotting.figure_inputs import unpack_picture
from mark1.simulation.checkpoint import compute_checkpoint
from mark1.simulation.parts import Process
from mark1.stimuli.distortion import DistortionConfig
from mark1.stimuli.slides import Slides
from mark1.training.config import TrainingConfig
from mark1.training.operator import TrainingOperator
from mark1.training.trainer import Trainer

_FAST_FORWARD_CHUNK_RELAYS = 2**20  # slides × A-units per chunk, at unlimited pace
_MAX_PROBE_SAMPLES = 8  # more than one step of the simulation records
_BANK_EVENTS = ("cells change", "relays change", "R-units settle")  # in the order of `Simulation.banks`


class InteractiveTrainer(Trainer):
    """A trainer whose caller advances the clock."""

    max_batch_size = 256  # a larger batch takes several frames to distort

    def __init__(
        self, machine: Machine, slides: Slides, config: TrainingConfig, fresh: DistortionConfig | None, resume: bool
    ) -> None:
        super().__init__(machine.simulation, slides, config, fresh, stepwise=False, resume=resume)
        self._machine = machine
        self._chunk_size = 1  # slides per call to the operator
        self._latest_chunk: tuple[Batch, Array, int] | None = None  # batch, indices, presentation count at its start
        self.latest_events: list[str] = []  # of the latest step that recorded any
        self.is_slide_read = False  # whether the operator has read the slide that is on the retina
        self.correction: list[float] | None = None  # see `measure_correction`

    def start_training(self) -> None:
        self._probe = self._machine.probe("events", keep=_MAX_PROBE_SAMPLES)
        self._simulation.probes.is_live = True
        self._process = self.start_process()
        self._target_time = float(self._simulation.now)

    @property
    def is_finished(self) -> bool:
        return not self._process.is_alive

    @property
    def paced_time(self) -> float:
        """The clock in microseconds, which unlike the simulation's also advances between two events."""
        return max(self._target_time, self._simulation.now)

    def get_latest_slide(self) -> tuple[Array, int] | None:
        """Return the ([frames,] rows, columns) cells and the class index of the latest slide."""
        if not self._latest_chunk:
            return None
        batch, indices, initial_count = self._latest_chunk
        presented_count = self._training.presentation_count - initial_count
        index = indices[max(0, presented_count - 1)]
        return unpack_picture(batch.cells[index], self._machine.board), int(batch.targets[index])

    def advance_to_reading(self) -> None:
        self._set_tracing(True)
        while not self.is_finished and not (self._step_simulation() and "operator reads" in self.latest_events):
            pass

    def advance_by_phase(self) -> None:
        """Advance to the next event. If that changes a bank, whose lags may vary, go on until the bank has settled."""
        self._set_tracing(True)
        while not self.is_finished and not self._step_simulation():
            pass
        if self.is_finished or self.latest_events[0] not in _BANK_EVENTS:
            return
        phase = self.latest_events[0]
        bank = self._simulation.banks[_BANK_EVENTS.index(phase)]
        while not self.is_finished and any(bank.pending.values()) and set(self.latest_events) <= set(_BANK_EVENTS):
            self._step_simulation()
        self.latest_events = [phase, *(event for event in self.latest_events if event not in _BANK_EVENTS)]

    def finish_jobs(self) -> None:
        while not self.is_finished and self._simulation.operators.jobs:
            self._step_simulation()

    def measure_correction(self) -> None:
        """Set `correction` to the volts by which the running pulse turns each R-unit's potentiometers.

        Each is the mean over those that turn behind a closed relay. It is kept until the step after the motors stop.
        """
        simulation, state = self._simulation, self._simulation.state
        if simulation.motors.pending_update:
            _, arrays = compute_checkpoint(simulation)
            (is_closed,) = from_ints([simulation.relays.state], state.model.board.a_units)
            steps = state.convert_to_volts((arrays["potentiometers"] - state.potentiometer_counts)[is_closed])
            self.correction = (steps.sum(axis=0) / np.maximum(1, np.count_nonzero(steps, axis=0))).round(4).tolist()

    def advance_clock(self, seconds: float | None, timeout: float) -> None:
        """Simulate `seconds`, or without limit if it is None, but compute for at most `timeout` seconds.

        It also returns when a replugging ends, so that the loss is scored before training makes up for it, and at
        each checkpoint of the recovery.
        """
        simulation = self._simulation
        board = self._machine.board
        checkpoint = compute_recovery_checkpoint(self._training, self._training.presentation_count) or math.inf
        deadline = time.perf_counter() + timeout
        self._set_tracing(seconds is not None)
        self._target_time = max(self._target_time, simulation.now) + (seconds or 0) * SECOND
        while not self.is_finished and (seconds is None or simulation.clock.next_event_time <= self._target_time):
            self._step_simulation()
            is_score_due = self._machine.board is not board or self._training.presentation_count >= checkpoint
            if is_score_due or time.perf_counter() > deadline:
                self._target_time = simulation.now  # a slow computer must not accumulate a backlog
                break

    def finish_presentation(self) -> None:
        """Stop between two presentations, where the machine can be changed, stored and resumed."""
        self.request_stop()
        self._set_tracing(False)
        while not self.is_finished:
            self._simulation.process_next_event()

    def detach_probe(self) -> None:
        """Stop recording events, after an exception has ended the training run."""
        self._set_tracing(False)

    def _train_slides(self, operator: TrainingOperator, batch: Batch, indices: Array) -> Process:
        self._latest_chunk = batch, indices, self._training.presentation_count
        operator.reinforcer.expect_short_batches()
        # An edit waits for the end of the chunk, which would take seconds event by event.
        count = self._chunk_size if operator.can_fast_forward else 1
        # The test is scored between chunks, so they end where the curve is sampled.
        return super()._train_slides(
            operator, batch, indices[: min(count, self._record_progress(self._simulation.now))]
        )

    def _set_tracing(self, enabled: bool) -> None:
        """With tracing, record events and present one slide at a time. Without it, fast-forward in chunks."""
        self._simulation.probes.set_enabled(self._probe, enabled)
        self._simulation.probes.is_live = enabled
        self._chunk_size = 1 if enabled else max(1, _FAST_FORWARD_CHUNK_RELAYS // self._machine.board.a_units)

    def _step_simulation(self) -> bool:
        """Process one scheduled event, and return whether the probe recorded anything."""
        probe = self._probe
        previous_count = len(probe) + probe.dropped
        self._simulation.process_next_event()
        new_count = len(probe) + probe.dropped - previous_count
        if not new_count:
            return False
        self.latest_events = probe.values[-new_count:].tolist()
        if "motors stop" not in self.latest_events and not self._simulation.motors.pending_update:
            self.correction = None
        if "operator reads" in self.latest_events:
            self.is_slide_read = True
        elif "slide changes" in self.latest_events or "cells change" in self.latest_events:
            self.is_slide_read = False
        return True
