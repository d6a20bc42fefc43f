"""Exclusive use of a machine by the thread that trains it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from mark1._utils.errors import InputError

_HINT = "wait until that call of train returns, or give each thread its own copy.deepcopy(machine)"


class ThreadGuard:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._owner: int | None = None

    @contextmanager
    def acquire_exclusively(self) -> Iterator[None]:
        """Own the machine inside the block. A second caller raises, because waiting would make the order random."""
        if not self._lock.acquire(blocking=False):
            raise InputError(f"this machine is already being trained; {_HINT}")
        try:
            self._owner = threading.get_ident()
            yield
        finally:
            self._owner = None
            self._lock.release()

    def check_access(self) -> None:
        """Raise `InputError` if another thread owns the machine."""
        if (owner := self._owner) is not None and owner != threading.get_ident():
            raise InputError(f"this machine is being trained in another thread; {_HINT}")
