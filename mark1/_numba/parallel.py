"""Running jobs on all cores. Kernels release the GIL, so threads suffice; `NUMBA_NUM_THREADS` limits their number."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import numba

T = TypeVar("T")


def prefetch_results(jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Yield the result of each job in order, while other threads run the next few.

    Instead of blocking, the calling thread runs a job that has not started, so nested calls cannot deadlock.
    """
    thread_count = numba.config.NUMBA_NUM_THREADS
    jobs = iter(jobs)
    first_jobs = list(islice(jobs, 2))
    jobs = chain(first_jobs, jobs)
    if thread_count < 2 or len(first_jobs) < 2:
        yield from (job() for job in jobs)
        return
    pool = _get_thread_pool(os.getpid(), thread_count - 1)
    max_queue_length = thread_count + 2
    queue: list[tuple[Callable[[], T], Future[T]]] = []
    try:
        while True:
            queue += [(job, pool.submit(job)) for job in islice(jobs, max_queue_length - len(queue))]
            if not queue:
                return
            for index, (job, future) in enumerate(queue):
                _, first_future = queue[0]
                if not first_future.done() and future.cancel():
                    queue[index] = job, Future()
                    queue[index][1].set_result(job())
            yield queue.pop(0)[1].result()
    finally:
        for _, future in queue:
            future.cancel()


def run_in_chunks(
    function: Callable[[slice], None], count: int, min_chunk_size: int, max_chunk_size: int | None = None
) -> None:
    """Call `function` in parallel on slices that cover `range(count)`.

    The chunk size is a multiple of `min_chunk_size`, unless `max_chunk_size` is smaller.
    """
    thread_count = max(1, min(numba.config.NUMBA_NUM_THREADS, count // min_chunk_size))
    chunk_size = -(-count // (thread_count * min_chunk_size)) * min_chunk_size
    chunk_size = min(chunk_size, max_chunk_size or count)
    if chunk_size >= count:
        function(slice(0, count))
        return
    chunks = (slice(start, min(start + chunk_size, count)) for start in range(0, count, chunk_size))
    list(prefetch_results(functools.partial(function, chunk) for chunk in chunks))


@functools.cache
def _get_thread_pool(pid: int, thread_count: int) -> ThreadPoolExecutor:
    """Return one pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count, f"mark1-{pid}")
