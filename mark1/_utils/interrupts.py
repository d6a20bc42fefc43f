"""Signals that stop the work: Ctrl-C, and SIGTERM and SIGHUP where the program opts in."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

_TERMINATION_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_PARENT_POLL_SECONDS = 0.2


class TerminationHandler:
    """Raises KeyboardInterrupt for the first signal only: supervisors and closing terminals send several."""

    def __init__(self) -> None:
        self.signal_number: int | None = None

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        if self.signal_number is None:
            self.signal_number = signal_number
            raise KeyboardInterrupt

    @property
    def exit_status(self) -> int:
        """The shell's convention for an interrupted command."""
        return 128 + (self.signal_number or signal.SIGINT)


@contextmanager
def interrupt_on_termination() -> Iterator[TerminationHandler]:
    """Inside the block, SIGTERM and SIGHUP act as Ctrl-C, unless they are ignored (as by nohup) or handled."""
    handler = TerminationHandler()
    with _set_handlers({number: handler for number in _TERMINATION_SIGNALS if _has_default_action(number)}):
        yield handler


def _has_default_action(signal_number: int) -> bool:
    return signal.getsignal(signal_number) is signal.SIG_DFL


@contextmanager
def defer_interrupts(callback: Callable[[], None]) -> Iterator[None]:
    """Inside the block, a signal that would raise KeyboardInterrupt calls `callback` instead.

    A program's own handler is not replaced.
    """
    handlers: dict[int, Any] = {
        number: handler
        for number in (signal.SIGINT, *_TERMINATION_SIGNALS)
        if (handler := signal.getsignal(number)) is signal.default_int_handler
        or isinstance(handler, TerminationHandler)
    }

    def defer_interrupt(signal_number: int, frame: FrameType | None) -> None:
        with suppress(KeyboardInterrupt):
            handlers[signal_number](signal_number, frame)  # records the signal for the exit status
        callback()

    with _set_handlers(dict.fromkeys(handlers, defer_interrupt)):
        yield


@contextmanager
def _set_handlers(handlers: dict[int, Any]) -> Iterator[None]:
    """Install signal handlers for the block. Only the main thread can, so elsewhere this does nothing."""
    if threading.current_thread() is not threading.main_thread():
        handlers = {}
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def block_signals(*names: str) -> Iterator[None]:
    """Block the named signals in this thread. Processes started in the block inherit the mask."""
    if sys.platform == "win32":
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.Signals[name] for name in names])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def initialize_worker(parent_pid: int) -> None:
    """Make a worker process leave Ctrl-C to its parent, and exit when the parent does, even by SIGKILL.

    It is defined here so that a worker runs it before its slow imports.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    # Windows does not reparent orphans, and loky gives its workers a parent sentinel only there.
    if sys.platform == "win32" and (parent := multiprocessing.parent_process()):
        parent.join()
    else:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)
