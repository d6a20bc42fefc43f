"""Distributing runs among local processes."""

import os
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace

from mark1._utils.cache import clear_cache
from mark1._utils.errors import InputError
from mark1._utils.interrupts import block_signals, defer_interrupts, initialize_worker
from mark1.sweeps.forking import ForkedPool
from mark1.sweeps.pickling import copy_object
from mark1.sweeps.plan import Plan
from mark1.sweeps.runs import MEASURES_KEY, FinishedRun, Job, build_failed_row, run_job

MAX_WORKERS = 1024
WORKER_DIED_MESSAGE = "its worker died, perhaps for lack of memory; use fewer workers or a smaller machine"


def check_workers(workers: int | None) -> None:
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers must be an integer from 1 to {MAX_WORKERS:,}, got {workers!r:.60}")


def count_workers(workers: int | None, run_count: int) -> int:
    """Return the number of local workers for `run_count` runs: at most `workers`, or else one for each core."""
    check_workers(workers)
    if workers is None:
        import joblib

        workers = joblib.cpu_count()
    return min(workers, run_count)


def run_locally(plan: Plan, indices: list[int], workers: int | None, pool: ForkedPool | None) -> Generator[FinishedRun]:
    """Yield each run as it finishes. With one worker, the runs execute in this process."""
    workers = count_workers(workers, len(indices))
    if pool:
        unfinished = set(indices)
        for index, row in pool.execute_runs(indices):
            unfinished.remove(index)
            yield index, row
        if unfinished:  # a worker died
            yield from _run_with_retries(plan, sorted(unfinished), max(2, workers))
    elif workers == 1:
        try:
            yield from (run_job(_copy_functions(plan.create_job(index, plan.objects))) for index in indices)
        finally:
            clear_cache()
    else:
        yield from _run_with_retries(plan, indices, workers)


def _run_with_retries(plan: Plan, indices: list[int], workers: int) -> Iterator[FinishedRun]:
    """Execute the runs in new processes. A run that kills its worker gives a failed row."""
    from concurrent.futures.process import BrokenProcessPool

    pending = deque(indices)
    started: set[int] = set()

    def take_pending() -> Iterator[int]:
        while pending:
            index = pending.popleft()
            started.add(index)
            yield index

    def cancel_pending() -> None:
        # loky prints a traceback if it is shut down just after taking a task.
        pending.clear()
        time.sleep(0.1)
        raise KeyboardInterrupt

    while pending:
        try:
            with defer_interrupts(cancel_pending):
                for index, row in _run_in_processes(plan, take_pending(), workers):
                    started.remove(index)
                    yield index, row
        except BrokenProcessPool:
            # The pool does not report which run broke it, so each unfinished one is retried alone.
            for index in sorted(started):
                try:
                    yield from _run_in_processes(plan, [index], workers)
                except BrokenProcessPool:
                    yield index, build_failed_row(WORKER_DIED_MESSAGE)
            started.clear()


def _copy_functions(job: Job) -> Job:
    """As on a worker, a run gets its own rule and measures, which may have state such as a random generator."""
    copies = {key: copy_object(item) for key, item in job.objects.items() if key in ("training.rule", MEASURES_KEY)}
    return replace(job, objects=job.objects | copies)


def _run_in_processes(plan: Plan, indices: Iterable[int], workers: int) -> Iterator[FinishedRun]:
    import joblib

    objects = plan.pickled_objects
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=initialize_worker, initargs=(os.getpid(),)
    ):
        # Unbatched, so that a kill loses no finished run, and no worker idles while another has a queue.
        pool = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
    with block_signals("SIGHUP"):  # it would kill loky's resource tracker, which then leaks its semaphores
        return pool(joblib.delayed(run_job)(plan.create_job(index, objects)) for index in indices)
