"""The processes that present slides on one machine, which take turns at its projector."""

import math
from collections import deque
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

import simpy
from simpy import Interrupt as Interrupt

from mark1._utils.errors import InputError
from mark1.simulation.clock import Clock

# The operator's work between two presentations. Called as it starts, it returns its duration and its final action.
Job = Callable[[], tuple[int, Callable[[], None]]]
ProcessHandle = simpy.Process
T = TypeVar("T")


class OperatorAlert(NamedTuple):
    """The cause of an interrupt by the machine itself, as opposed to one by the caller."""

    error: InputError | None = None  # that ends the operator's process


class OperatorQueue:
    def __init__(self, on_error: Callable[[], None]) -> None:
        """`on_error` is called when an operator's process raises, before the next one starts."""
        self._on_error = on_error
        self.jobs: deque[Job] = deque()
        self.ready_time = 0  # until which an interrupted operator would still have waited
        self.wait_end_time = -1  # of the operator's latest wait behind a closed shutter

    def attach_clock(self, clock: Clock) -> None:
        """Start in a new environment, with no process. The jobs carry over."""
        self._clock = clock
        self.projector = simpy.Resource(clock.env)
        self._operator: ProcessHandle | None = None

    @property
    def active_process(self) -> ProcessHandle | None:
        return self._operator if self._operator and self._operator.is_alive else None

    @property
    def is_busy(self) -> bool:
        """Whether a process holds the projector, or waits for it."""
        return bool(self.projector.count or self.projector.queue)

    def start_process(self, process: Generator[simpy.Event, Any, Any]) -> ProcessHandle:
        """Queue a process that presents slides. Faults interrupt it; the caller may also cancel it in the queue."""
        request = self.projector.request()  # now, so that operators take turns in the order of the calls

        def run_with_projector() -> Generator[simpy.Event, Any, Any]:
            with request:
                if any(user.proc and user.proc.target is handle for user in self.projector.users):
                    raise InputError(
                        "a process that holds machine.projector cannot wait for present_slide or start_training, "
                        "which request it themselves; release it first"
                    )
                try:
                    yield request
                except Interrupt:
                    return None
                self._operator, self._clock.lookahead_time = handle, 0
                try:
                    value = yield from process
                except Exception:
                    self._on_error()
                    raise
                self._clock.lookahead_time = math.inf
                return value

        handle = request.proc = self._clock.env.process(run_with_projector())
        return handle

    def run_process(self, process: Generator[simpy.Event, Any, T]) -> T:
        """Start that process, run the clock until it ends, and return its value."""
        handle = self.start_process(process)
        try:
            while handle.is_alive:  # a caller's run that ended in an error leaves its `until` in the queue
                self._clock.env.run(handle)
                handle.callbacks = []
            return handle.value  # type: ignore[return-value]
        except BaseException:
            if handle.is_alive and self._clock.is_shared:  # a foreign process has failed
                handle.callbacks.clear()  # or its end would stop the caller's next run
                handle.interrupt()
            raise

    def check_outside_process(self) -> None:
        if self._clock.is_shared and self._clock.env.active_process:
            raise InputError(
                "train runs the environment, so a process cannot call it; yield machine.start_training(...)"
            )

    def check_shared(self, method_name: str) -> None:
        if not self._clock.is_shared:
            raise InputError(
                f"{method_name} needs a machine in your SimPy environment, but this one has its own; "
                "use machine.clone(env=env), or Machine(board, env=env)"
            )

    def report_error(self, error: InputError) -> None:
        """Raise `error` in the active process or, without one, from the environment's run."""
        if operator := self.active_process:
            operator.interrupt(OperatorAlert(error))
        else:
            self._clock.env.event().fail(error)
