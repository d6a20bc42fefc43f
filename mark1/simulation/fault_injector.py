"""Faults and repairs as SimPy processes."""

import math
from collections.abc import Callable

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1.machine.faults import RANDOM_FAULT_KINDS, Fault, list_part_numbers
from mark1.machine.state import MachineState
from mark1.simulation.clock import Clock
from mark1.simulation.compat import EventPriority, PriorityTimeout
from mark1.simulation.parts import Process


class FaultInjector:
    """Decides when the faults in `state.faults` begin and end, and calls `apply_fault` and `apply_repair` then."""

    def __init__(
        self,
        clock: Clock,
        state: MachineState,
        apply_fault: Callable[[Fault], None],
        apply_repair: Callable[[Fault], None],
    ) -> None:
        self._clock = clock
        self._env = clock.env
        self._state = state
        self._apply_fault = apply_fault
        self._apply_repair = apply_repair

    def start_processes(self) -> None:
        for fault in self._state.faults.active:
            self._env.process(self._repair_fault(fault))
        for fault in self._state.faults.scheduled:
            self._env.process(self._inject_scheduled_fault(fault))
        if self._state.model.imperfections.mtbf:
            self._env.process(self._inject_random_faults())

    def schedule_fault(self, fault: Fault) -> None:
        self._state.faults.scheduled.append(fault)
        self._env.process(self._inject_scheduled_fault(fault))

    def _inject_scheduled_fault(self, fault: Fault) -> Process:
        yield self._wait_until(fault.at)
        self._state.faults.scheduled.remove(fault)
        self.inject_fault(fault)

    def _inject_random_faults(self) -> Process:
        """Fail one part at a time, after exponential intervals. All kinds of fault are equally likely."""
        schedule, seed, imperfections = self._state.faults, self._state.model.seed, self._state.model.imperfections
        while True:
            key = derive_stream_key(seed, f"random fault {schedule.random_count}")
            interval_draw, kind_draw, part_draw = draw_uniforms(key, 3).tolist()
            time = schedule.latest_random_time + 1 + int(-imperfections.mtbf * math.log(1 - interval_draw))
            yield self._wait_until(time)
            schedule.random_count += 1
            schedule.latest_random_time = time
            kind = RANDOM_FAULT_KINDS[int(kind_draw * len(RANDOM_FAULT_KINDS))]
            parts = list_part_numbers(self._state.model.board, kind)
            until = None if imperfections.repair is None else time + imperfections.repair
            self.inject_fault(Fault(kind=kind, parts=[int(parts[int(part_draw * len(parts))])], at=time, until=until))

    def inject_fault(self, fault: Fault) -> None:
        self._apply_fault(fault)
        self._env.process(self._repair_fault(fault))

    def _repair_fault(self, fault: Fault) -> Process:
        if fault.until is not None:
            yield self._wait_until(fault.until)
            if fault in self._state.faults.active:  # unless `Machine.repair` came first
                self._apply_repair(fault)

    def _wait_until(self, time: int) -> PriorityTimeout:
        return self._clock.create_timeout(EventPriority.SCHEDULED).restart_at(time)
