"""Running jobs that hold the GIL for much of their time on all cores."""

import ctypes
import gc
import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar

import numba

from mark1._numba.parallel import prefetch_results
from mark1._utils.interrupts import defer_interrupts, initialize_worker

T = TypeVar("T")

_MIN_JOBS_PER_PROCESS = 3
_MIN_CHUNKS_PER_PROCESS = 64
_MAX_CHUNK_SIZE = 8  # jobs in one message
_run_job: Callable[[int], Any]  # set in worker processes only


def run_in_processes(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Return the result of each job, in order. Only results are pickled.

    A forked worker inherits the imported libraries, which would take it a second to load. Forking is safe only on
    Linux, so other systems use threads, as does a short list.
    """
    process_count = min(numba.config.NUMBA_NUM_THREADS, len(jobs) // _MIN_JOBS_PER_PROCESS)
    if sys.platform != "linux" or process_count < 2:
        return list(prefetch_results(jobs))
    first_result = jobs[0]()  # loads or compiles the kernels once, for every worker
    return [first_result, *_run_in_forks(jobs[1:], process_count)]


def run_long_jobs(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Return the result of each job, in order, for a few long jobs that are not thread-safe.

    They run in this process if it cannot fork, or if a worker is killed.
    """
    process_count = min(numba.config.NUMBA_NUM_THREADS, len(jobs))
    if sys.platform == "linux" and process_count > 1:
        with suppress(OSError, NotImplementedError, BrokenProcessPool):
            return _run_in_forks(jobs, process_count)
    return [job() for job in jobs]


def _run_in_forks(jobs: Sequence[Callable[[], T]], process_count: int) -> list[T]:
    chunk_size = min(_MAX_CHUNK_SIZE, 1 + len(jobs) // (_MIN_CHUNKS_PER_PROCESS * process_count))
    context = multiprocessing.get_context("fork")
    other_children = set(multiprocessing.active_children())
    interrupted = context.RawValue(ctypes.c_bool)  # shared, so that workers skip the jobs already sent to them

    def run_job(index: int) -> T | None:
        return None if interrupted.value else jobs[index]()

    def kill_workers() -> None:
        for worker in set(multiprocessing.active_children()) - other_children:
            worker.kill()

    # A KeyboardInterrupt while the pool starts or stops would leave workers that this process waits for at exit.
    with defer_interrupts(partial(setattr, interrupted, "value", True)):
        pool = ProcessPoolExecutor(process_count, context, _initialize_process, (os.getpid(), run_job))
        try:
            worker_results = pool.map(_run_inherited_job, range(len(jobs)), chunksize=chunk_size)
            results = list(takewhile(lambda _: not interrupted.value, worker_results))
        except BrokenProcessPool:
            kill_workers()  # they defer the pool's SIGTERM, and would block on a result that it no longer reads
            raise
        finally:
            pool.shutdown(cancel_futures=True)
            kill_workers()  # if one fork fails, the pool abandons the earlier ones
    if interrupted.value:
        raise KeyboardInterrupt
    return results


def _initialize_process(parent_pid: int, run_job: Callable[[int], Any]) -> None:
    global _run_job
    _run_job = run_job
    numba.config.NUMBA_NUM_THREADS = 1  # each core has a process already
    gc.freeze()  # a collection would copy every page that is shared with the parent
    initialize_worker(parent_pid)


def _run_inherited_job(index: int) -> Any:
    return _run_job(index)
