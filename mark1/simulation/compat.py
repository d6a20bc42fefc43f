"""The only uses of SimPy's private attributes."""

import math
from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Self

import numpy as np
import simpy

from mark1._utils.errors import InputError


class EventPriority(IntEnum):
    """The order of simultaneous events: causes before effects, so a lag that just fits is in time."""

    SCHEDULED = 2  # SimPy reserves 0 and 1
    PROJECTOR = 3
    CELLS = 4
    CORDS = 5
    RELAYS = 6
    R_UNITS = 7
    MOTORS = 8
    OPERATOR = 9
    PROBES = 10


class PriorityTimeout(simpy.Event):
    """A reusable timeout with a priority among simultaneous events. `simpy.Timeout` is neither.

    `schedule_after(delay)` may be called any number of times. The one process that waits for the timeout yields
    `reset_callbacks()` after each expiry.
    """

    def __init__(self, env: simpy.Environment, priority: EventPriority) -> None:
        super().__init__(env)
        # This is how simpy.Timeout marks itself as triggered.
        self._ok = True
        self._value = None
        self.schedule_after = partial(env.schedule, self, simpy.events.EventPriority(int(priority)))

    def reset_callbacks(self) -> Self:
        self.callbacks = []
        return self

    def restart_after(self, delay: int) -> Self:
        """Reset the callbacks and expire after `delay` microseconds."""
        self.callbacks = []
        self.schedule_after(delay)
        return self

    def schedule_at(self, time: int) -> None:
        """Expire at `time`, or at once if that has passed. The sum is exact even if the clock is a float."""
        now = self.env.now
        if isinstance(now, np.generic) and now.itemsize < 8:  # one such delay changes the type of SimPy's clock
            raise InputError(
                f"env.now must be able to count microseconds, got a numpy.{now.dtype}; "
                "convert the delays that you give env.timeout with int() or float()"
            )
        self.schedule_after(max(0, time - now))

    def restart_at(self, time: int) -> Self:
        self.callbacks = []
        self.schedule_at(time)
        return self


def find_earliest_time(env: simpy.Environment, get_lower_bound: Callable[[simpy.Event], float]) -> float:
    """Return `env.peek()` as if no event were due before its lower bound."""
    heap, earliest, indices = env._queue, math.inf, [0]
    while indices:
        index = indices.pop()
        if index < len(heap) and heap[index][0] < earliest:
            time, _, _, event = heap[index]
            earliest = min(earliest, max(time, get_lower_bound(event)))
            indices += 2 * index + 1, 2 * index + 2
    return earliest
