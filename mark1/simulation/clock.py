"""One machine's view of a SimPy environment, which it may share with a caller's model and with other machines."""

import math
from collections.abc import Callable

import simpy

from mark1._utils.errors import InputError
from mark1.simulation.compat import EventPriority, PriorityTimeout, find_earliest_time


class Clock:
    """Time in whole microseconds. A caller's processes may run between two; the machine then acts at the next."""

    def __init__(self, env: simpy.Environment, is_shared: bool) -> None:
        if not isinstance(env, simpy.Environment):
            raise InputError(f"env must be a simpy.Environment, got {env!r:.60}")
        if env.now < 0:
            raise InputError(f"env.now must be at least 0 microseconds, got {env.now}")
        self.env = env
        self.is_shared = is_shared
        # Before this time, the machine's moving parts wake no foreign process, so others may fast-forward past them.
        self.lookahead_time: float = math.inf

    @property
    def now(self) -> int:
        return math.ceil(self.env.now)

    @property
    def is_whole(self) -> bool:
        """Whether the environment is exactly at `now`."""
        return not self.env.now % 1

    @property
    def next_event_time(self) -> float:
        """The earliest time at which an event may observe or change this machine; infinite if there is none."""
        return find_earliest_time(self.env, self._get_lookahead_time) if self.is_shared else self.env.peek()

    def _get_lookahead_time(self, event: simpy.Event) -> float:
        is_other_machine = isinstance(event, _PartTimeout) and event.clock is not self
        return event.clock.lookahead_time if is_other_machine else 0  # type: ignore[attr-defined]

    def create_timeout(self, priority: EventPriority) -> PriorityTimeout:
        if priority == EventPriority.SCHEDULED:  # it may run a user's function
            return PriorityTimeout(self.env, priority)
        return _PartTimeout(self, priority)

    def call_at(self, time: int, callback: Callable[[], None]) -> None:
        self.create_timeout(EventPriority.SCHEDULED).restart_at(time).callbacks.append(lambda _: callback())

    def call_on_whole_microsecond(self, callback: Callable[[], None]) -> None:
        if self.is_whole:
            callback()
        else:
            self.call_at(self.now, callback)


class _PartTimeout(PriorityTimeout):
    """A timeout that only the parts of one machine wait for."""

    def __init__(self, clock: Clock, priority: EventPriority) -> None:
        super().__init__(clock.env, priority)
        self.clock = clock
