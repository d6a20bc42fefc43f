"""The process that compiles a command's later kernels on a second core."""

import os
import signal
import subprocess
import sys

import numba
import pytest

from mark1._numba import kernel_cache
from mark1._numba.jit import kernel, notify_on_compile
from mark1.cli.precompilation import precompile_kernels

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the cache has locks only on POSIX")

# Prints the machine's kernels, other than the optics' and the distortions', that a run needs after the stages.
COVERAGE_SOURCE = """
import mark1
from mark1._numba.kernel_cache import KernelCache
from mark1.cli.precompilation import run_stages

def load_and_print(cache, *arguments, load_overload=KernelCache.load_overload):
    if not cache._function.__module__.startswith("mark1.stimuli"):
        print(cache._function.__name__)
    return load_overload(cache, *arguments)

run_stages(["reading", "training", "stepwise"])
KernelCache.load_overload = load_and_print
slides = mark1.distort(mark1.shapes(), copies=40, shift=1)
for stepwise in (False, True):
    machine = mark1.Machine(mark1.random_board(seed=2))
    mark1.train(machine, slides, epochs=1, stepwise=stepwise)
    mark1.score(machine, slides, stepwise=stepwise)
    machine.read(slides.pictures[0])
"""


@pytest.fixture
def processes(monkeypatch, tmp_path):
    """The processes that the test starts, with two cores and a writable cache."""
    started = []

    class RecordedPopen(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", RecordedPopen)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    monkeypatch.setattr(kernel_cache, "_get_cache_directories", lambda: [tmp_path])
    return started


def compile_function():
    numba.njit(lambda: 1)()


def test_precompile_kernels_starts_one_process_and_kills_it_on_interrupt(processes):
    def compile_and_interrupt():
        with precompile_kernels(["reading"]):
            assert not processes
            compile_function()
            compile_function()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compile_and_interrupt()
    assert [process.returncode for process in processes] == [-signal.SIGKILL]


@pytest.mark.parametrize("condition", ["one_core", "missing_cache", "forked_worker", "missing_executable"])
def test_precompile_kernels_starts_no_process(processes, monkeypatch, tmp_path, condition):
    patches = {
        "one_core": (numba.config, "NUMBA_NUM_THREADS", 1),
        "missing_cache": (kernel_cache, "_get_cache_directories", lambda: [tmp_path / "missing"]),
        "forked_worker": (os, "getpid", lambda: 0),
        "missing_executable": (sys, "executable", str(tmp_path / "missing")),
    }
    with precompile_kernels(["reading"]), monkeypatch.context() as patch:
        patch.setattr(*patches[condition])
        compile_function()
    assert not processes


@pytest.mark.usefixtures("processes")
def test_interrupt_waits_until_the_kernel_is_compiled():
    increment = kernel(lambda value: value + 1)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), notify_on_compile(lambda: signal.raise_signal(signal.SIGINT)):
            increment(1)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert len(increment.signatures) == 1
    assert increment(1) == 2


def test_run_stages_covers_the_usual_kernels():
    assert subprocess.check_output([sys.executable, "-c", COVERAGE_SOURCE], text=True) == ""
