"""Workers that are forked from the command's process, and so start with its imports and its plan.

The Python interface does not use them: a caller's process may hold native threads or devices that break in a fork.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from mark1._utils.interrupts import block_signals, initialize_worker
from mark1.sweeps.plan import Plan
from mark1.sweeps.runs import FinishedRun, limit_to_one_thread, run_job

_MAX_QUEUED_RUNS = 200  # their indices fit one page of a pipe, so queueing never blocks
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


class ForkedPool:
    """Processes that take run indices from one queue, and each return their rows through a pipe."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._context = multiprocessing.get_context("fork")
        self._queue = self._context.SimpleQueue()
        self._processes: dict[Connection, BaseProcess] = {}

    def add_worker(self) -> None:
        reader, writer = self._context.Pipe(duplex=False)
        process = self._context.Process(target=self._serve_runs, args=(os.getpid(), writer), daemon=True)
        with writer, block_signals(*_STOP_SIGNALS):  # until the worker has replaced the parent's handlers
            process.start()
            self._processes[reader] = process

    def execute_runs(self, indices: list[int]) -> Generator[FinishedRun]:
        """Yield each run as it finishes. If a worker dies, close the pool and omit the unfinished runs."""
        queued_count = finished_count = 0
        while self._processes and finished_count < len(indices):
            for index in indices[queued_count : finished_count + len(self._processes) + _MAX_QUEUED_RUNS]:
                self._queue.put(index)
                queued_count += 1
            for reader in wait(list(self._processes)):
                try:
                    finished_run = cast(Connection, reader).recv()
                except (EOFError, OSError):
                    self.close()
                    return
                finished_count += 1
                yield finished_run

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
        while self._processes:
            reader, process = self._processes.popitem()
            process.join()
            reader.close()
        self._queue.close()

    def _serve_runs(self, parent_pid: int, writer: Connection) -> None:
        initialize_worker(parent_pid)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        gc.freeze()  # a collection would copy every page that is shared with the parent
        with limit_to_one_thread():  # once, since each change may restart BLAS's threads
            while True:
                writer.send(run_job(self._plan.create_job(self._queue.get(), self._plan.objects)))


@contextmanager
def fork_workers(plan: Plan, worker_count: int) -> Iterator[ForkedPool | None]:
    """Yield a pool, or None where forking is needless, unsafe or refused by the system."""
    pool = None
    with ExitStack() as stack:
        if worker_count > 1 and sys.platform == "linux" and threading.active_count() == 1:
            try:
                pool = ForkedPool(plan)
                stack.callback(pool.close)
                for _ in range(worker_count):
                    pool.add_worker()
            except OSError:
                stack.close()
                pool = None
        yield pool
