"""Compiling on a second core: while a command compiles its first kernels, another process caches its later ones.

That process runs a tiny experiment through the usual functions, so there is no list of signatures to maintain. The
cache's locks keep the two from compiling the same kernel, and the command compiles whatever is still missing.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numba
import numpy as np

import mark1
from mark1._numba.jit import notify_on_compile
from mark1._numba.kernel_cache import is_cache_shared
from mark1._utils.interrupts import initialize_worker

_SLIDE_COUNT = 256  # the fewest that the usual training kernel takes


@contextmanager
def precompile_kernels(stages: list[str]) -> Iterator[None]:
    """At the first cache miss inside the block, start a process that compiles the kernels of `stages`, in order.

    A stage is "reading", "training" or "stepwise". The end of the block kills the process.
    """
    parent_pid = os.getpid()

    def start_process() -> None:
        is_forked_worker = os.getpid() != parent_pid
        if is_forked_worker or numba.config.NUMBA_NUM_THREADS < 2 or not is_cache_shared():
            return
        with suppress(OSError):
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(parent_pid), *stages],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the same mark1
            )
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)

    with ExitStack() as cleanup, notify_on_compile(start_process):
        yield


def run_stages(stages: list[str]) -> None:
    """Call the kernels of each stage, with the argument types that they have on a board of the usual size."""
    board = mark1.random_board()
    pictures = np.random.default_rng(0).random((_SLIDE_COUNT, 20, 20)) < 0.3
    slides = mark1.Slides(pictures, np.arange(_SLIDE_COUNT) % 4)
    for stage in stages:
        machine = mark1.Machine(board)
        if stage == "reading":
            mark1.train(machine, slides, code="binary", epochs=0)
            machine.read(slides)
        elif stage == "training":
            mark1.train(machine, slides, epochs=1)
        else:
            mark1.train(machine, slides, code="binary", epochs=1, stepwise=True)
            mark1.score(machine, slides[:1], stepwise=True)


if __name__ == "__main__":
    gc.disable()  # the process is short-lived, and compiling allocates millions of objects
    initialize_worker(parent_pid=int(sys.argv[1]))
    run_stages(sys.argv[2:])
