"""A machine's state in time. Only this package creates or steps a SimPy environment."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Self

import simpy
from numpy.typing import ArrayLike

from mark1._numba.bits import from_ints
from mark1._utils.durations import SECOND, format_duration, serialize_duration
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.machine.faults import Fault
from mark1.machine.model import MachineModel
from mark1.machine.state import MachineState
from mark1.simulation.clock import Clock
from mark1.simulation.compat import EventPriority
from mark1.simulation.cords import Cords
from mark1.simulation.fault_injector import FaultInjector
from mark1.simulation.operator_queue import OperatorAlert, OperatorQueue
from mark1.simulation.parts import Bank, Motors, Process, Projector
from mark1.simulation.probes import Probe, ProbeRegistry
from mark1.simulation.signals import SIGNAL_TYPES
from mark1.simulation.thread_guard import ThreadGuard


class Simulation:
    """The clock in microseconds, the moving parts, scheduled events and probes."""

    def __init__(
        self, state: MachineState, now: int = 0, inject_faults: bool = True, clock: Clock | None = None
    ) -> None:
        """Start at `now` in a private environment, unless a `clock` is given."""
        self.state = state
        self.thread_guard = ThreadGuard()
        self.probes = ProbeRegistry()
        self.banks: list[Bank] = []  # the cells, the relays and the R-units' inputs
        self.operators = OperatorQueue(self._abort_presentation)
        self.callbacks: dict[Callable[[], None], int] = {}  # those that are scheduled, with their times
        self.scenario_callback_count = 0  # those that a scenario schedules again, so that a file can omit them
        self._sampling_periods: dict[Probe, int] = {}
        self._inject_faults = inject_faults
        self.single_presentation_count = 0  # selects the noise of the next
        self._start_processes(clock or Clock(simpy.Environment(now), is_shared=False))

    @classmethod
    def from_model(cls, model: MachineModel, env: simpy.Environment | None) -> Self:
        """Start an untrained machine, in the caller's `env` if there is one."""
        state = MachineState(model)
        if env is None:
            return cls(state)
        clock = Clock(env, is_shared=True)
        state.faults.latest_random_time = clock.now
        return cls(state, clock=clock)

    def _start_processes(self, clock: Clock) -> None:
        """Start every part, at rest in the dark."""
        model, listeners = self.state.model, self.probes.listeners
        cell_lags, relay_lags, r_unit_lags = model.lags
        self.clock = clock
        self._env = env = clock.env
        self.r_units = Bank(clock, EventPriority.R_UNITS, listeners["R-units settle"], r_unit_lags)
        self.relays = Bank(clock, EventPriority.RELAYS, listeners["relays change"], relay_lags)
        self.retina = Bank(clock, EventPriority.CELLS, listeners["cells change"], cell_lags)
        self.banks[:] = self.retina, self.relays, self.r_units
        self.projector = Projector(clock, listeners, model.hardware.slide_change, self.retina.set_input)
        self.operators.attach_clock(clock)
        self.motors = Motors(clock, listeners)
        self.event_occurred = False  # since the operator last reset this
        self.cords: Cords | None = None  # only on a board that needs them simulated
        while not clock.is_shared and env.peek() == env.now:
            env.step()
        self._connect_board()
        self._fault_injector = FaultInjector(clock, self.state, self._apply_fault, self._apply_repair)
        if self._inject_faults:
            self._fault_injector.start_processes()

    @contextmanager
    def recover_on_error(self) -> Iterator[None]:
        """Run the clock inside this block. An exception may end any process, so it restarts them all at rest.

        Probes, scheduled callbacks and the operator's jobs carry over. A caller's environment cannot be replaced.
        """
        try:
            yield
        except BaseException:
            if self.clock.is_shared:
                raise
            self.motors.stop_pulse(self.now)
            self._start_processes(Clock(simpy.Environment(self.now), is_shared=False))
            for callback, time in list(self.callbacks.items()):
                self.schedule_callback(callback, time)
            for probe, period in self._sampling_periods.items():
                self._env.process(self._sample_periodically(probe, period))
            self.probes.notify_event("training aborts", self.now)
            raise

    # Clock

    @property
    def now(self) -> int:
        return self.clock.now

    @property
    def is_at_rest(self) -> bool:
        return not (any(bank.pending for bank in self.banks) or (self.cords and self.cords.pending))

    @property
    def has_pending_events(self) -> bool:
        """Whether a callback, a scheduled fault or a repair is still to come."""
        return bool(self.callbacks) or self.state.faults.has_pending_changes

    def _abort_presentation(self) -> None:
        if self.clock.is_shared:  # otherwise `recover_on_error` restarts every part
            self.motors.stop_pulse(self.now)
            self.clock.call_on_whole_microsecond(lambda: self.projector.close_shutter(self.now))
            self.operators.ready_time = self.now + self.state.model.timing.gap
            self.clock.lookahead_time = math.inf
            self.probes.notify_event("training aborts", self.now)

    def run_until(self, time: int) -> None:
        """Process every event up to and including `time`. No batch is fast-forwarded across it."""
        self._env.run(self.clock.create_timeout(EventPriority.PROBES).restart_at(time))
        self.apply_decay()

    def process_next_event(self) -> None:
        self._env.step()

    def apply_decay(self) -> None:
        """Bring the potentiometers up to the clock."""
        if self.state.has_decay:
            self.thread_guard.check_access()
            self.state.apply_decay(self.now)

    # Signals

    def _connect_board(self) -> None:
        """Put every bank at rest in the dark, and wire them together. With loops, every relay starts open."""
        model = self.state.model
        board = model.board
        dark_relays = 0 if board.has_loops else self.state.association.dark_relay_state
        self.cached_response = 0, dark_relays  # a state of the retina, and the relays that it drives
        for bank, bank_state, lags in zip(self.banks, (0, dark_relays, dark_relays), model.lags, strict=True):
            bank.force_state(bank_state)
            bank.lags = lags
        if self.cords:
            self.cords.pending.clear()
        needs_cords = board.depth > 1 or board.has_loops or board.has_delays
        self.cords = cords = (
            Cords(self.clock, self.state, self.banks, self.operators.report_error) if needs_cords else None
        )
        self.retina.on_change = cords.follow_cells if cords else self._drive_relays
        self.relays.on_change = cords.follow_relays if cords else self.r_units.set_input
        self.r_units.on_change = self.motors.on_stop = cords.follow_lamps if cords and board.is_back_coupled else None

    def _drive_relays(self, cells: int, now: float) -> None:
        cached_cells, relays = self.cached_response
        if cells != cached_cells:
            association = self.state.association
            relays = association.compute_relay_state(cells) if cells else association.dark_relay_state
        self.relays.set_input(relays, now)

    def set_potentiometers(self, volts: ArrayLike) -> None:
        self.apply_decay()
        self.state.set_volts(volts)
        self.probes.record_changes(self.now)
        if self.motors.on_stop:
            self.motors.on_stop()

    def read_meters(self, reading_index: int = -1) -> Array:
        """Return the meters at this instant, for `Reader.interpret_meters`.

        `reading_index` selects the wiper noise of that reading of a test; −1 is free of noise.
        """
        self.apply_decay()
        meters = self.state.allocate_meters(1)
        meters[0] = self.state.reader.compute_meters(self.r_units.state, reading_index)
        return meters

    def read_cord_signals(self, cords: slice) -> Array:
        """Return booleans, true for each of these `cords` that delivers a signal to its A-unit at this instant."""
        model = self.state.model
        if not self.cords:
            (cells,) = from_ints([self.state.association.mask_cell_faults(self.retina.state)], model.board.cells)
            return cells[model.board.sources[cords]]
        taps = model.taps
        state = self.cords.sources | self.cords.outputs << taps.source_count
        return from_ints([state], taps.source_count + taps.count)[0][taps.cord_inputs[cords]]

    def attach_probe(self, signal: str, period: int | None, max_samples: int | None) -> Probe:
        """Record `signal` every `period` microseconds or, without one, at each change."""
        probe = Probe(signal, SIGNAL_TYPES[signal](self.state, self.banks, self.apply_decay), max_samples)
        if period:
            self._sampling_periods[probe] = period
            self._env.process(self._sample_periodically(probe, period))
            return probe
        if signal != "events":
            probe.record_signal(self.now)
        self.probes.set_enabled(probe, True)
        return probe

    def _sample_periodically(self, probe: Probe, period: int) -> Process:
        timeout = self.clock.create_timeout(EventPriority.PROBES)
        if probe.latest_time is not None:  # stay in phase after a restart
            yield timeout.restart_at(probe.latest_time + period)
        while True:
            probe.record_signal(self.now)
            yield timeout.restart_at(self.now + period)

    # Events

    def schedule_callback(self, callback: Callable[[], None], time: int) -> None:
        def run_callback() -> None:
            del self.callbacks[callback]
            callback()

        self._check_not_past(time)
        self.clock.call_at(time, run_callback)
        self.callbacks[callback] = time

    def schedule_fault(self, fault: Fault) -> None:
        self._check_not_past(fault.at)
        self._fault_injector.schedule_fault(fault)

    def inject_fault(self, fault: Fault) -> None:
        """Apply a fault at once. Called by a custom rule, it waits for the operator, which cannot interrupt itself."""
        if (operator := self.operators.active_process) and self._env.active_process is operator:
            self.schedule_fault(fault)
        else:
            self._fault_injector.inject_fault(fault)

    def _check_not_past(self, time: int) -> None:
        if time < self.now:
            raise InputError(
                f"the time {serialize_duration(time)} has passed; the clock is at {format_duration(self.now / SECOND)}"
            )

    def record_event(self, name: str, interrupt: bool = False) -> None:
        # With random faults, events are too frequent to sample the curve closely after each.
        self.state.training.record_event(self.now, name, restart_curve=not self.state.model.imperfections.mtbf)
        self.event_occurred = True
        self.probes.notify_event(name, self.now)
        if interrupt and (operator := self.operators.active_process):
            operator.interrupt(OperatorAlert())

    def _apply_fault(self, fault: Fault) -> None:
        self.motors.stop_pulse(self.now)  # what they have turned so far stays turned
        self.state.add_fault(fault)
        self.clock.call_on_whole_microsecond(self._refresh_relays)
        self.record_event(f"fault: {fault.kind.replace('_', ' ')} ({len(fault.parts):,})", interrupt=True)

    def repair_faults(self) -> None:
        for fault in list(self.state.faults.active):
            self._apply_repair(fault)

    def _apply_repair(self, fault: Fault) -> None:
        self.state.remove_fault(fault)
        self.clock.call_on_whole_microsecond(self._refresh_relays)
        self.record_event(f"repair: {fault.kind.replace('_', ' ')}")

    def _refresh_relays(self) -> None:
        self.cached_response = 0, self.state.association.dark_relay_state
        if self.cords:
            self.cords.drive_relays(self.now)
        else:
            self._drive_relays(self.retina.state, self.now)

    # Changes of board

    def replace_board(self, board: Board) -> None:
        """Change the board at once or, in mid-training, as the operator's next job."""
        model = self.state.model.replace_board(board)  # raises in the caller, rather than in the operator
        if self.operators.active_process:
            self.operators.jobs.append(partial(self.plan_replugging, board))
        else:
            self._replace_model(model)

    def plan_replugging(self, board: Board) -> tuple[int, Callable[[], None]]:
        """The `Job` of changing to `board`."""
        from mark1.board.diff import count_cord_changes

        old_model = self.state.model
        new_model = old_model.replace_board(board)
        duration = old_model.timing.replug * count_cord_changes(old_model.board, new_model.board)
        if duration:
            start_time = max(self.now, self.operators.ready_time)
            self.state.training.record_replugging(start_time, start_time + duration)
        return duration, partial(self._replace_model, new_model)

    def _replace_model(self, model: MachineModel) -> None:
        self.apply_decay()
        self.state.replace_model(model)
        self._connect_board()
        self.probes.record_changes(self.now)
