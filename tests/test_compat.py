"""The private APIs of numba and SimPy still behave as the two compat modules assume."""

from unittest.mock import Mock

import numba
import numpy as np
import pytest
import simpy
from llvmlite.binding import get_process_triple

from mark1._numba import compat
from mark1._numba.pipeline import KernelCompiler
from mark1.simulation.compat import EventPriority, PriorityTimeout


def add_one(value):
    return value + 1


def test_no_runtime_options_forbid_allocation():
    def count_elements(size):
        return np.empty(size).size

    assert numba.njit(count_elements)(3) == 3
    with pytest.raises(numba.TypingError):
        numba.njit(**compat.NO_RUNTIME_OPTIONS)(count_elements)(3)


def test_set_cache_loads_before_and_saves_after_compiling():
    cache = Mock(compat.NullCache, **{"load_overload.return_value": None})
    dispatcher = numba.njit(add_one)
    compat.set_cache(dispatcher, cache)
    assert dispatcher(1) == 2
    assert [call[0] for call in cache.method_calls] == ["load_overload", "save_overload"]


def test_disable_literal_specialization_compiles_one_overload_for_all_constants():
    callee = numba.njit(add_one)
    compat.disable_literal_specialization(callee)
    assert numba.njit(lambda: callee(1) + callee(2))() == 5
    assert callee.signatures == [(numba.int64,)]


def test_kernel_compiler_min_and_max_match_python():
    def find_extremes(left, right):
        return min(left, right), max(left, right)

    compiled = numba.njit(pipeline_class=KernelCompiler)(find_extremes)
    for pair in [(-1, 2), (2, -1), (1.5, np.nan), (np.nan, 1.5), (0.0, -0.0), (-0.0, 0.0)]:
        assert repr(compiled(*pair)) == repr(find_extremes(*pair))
    assert compiled(np.uint8(200), -0.5) == (-0.5, 200)


def test_compile_result_runs_after_serialization():
    dispatcher = numba.njit("int64(int64)")(add_one)
    (result,) = dispatcher.overloads.values()
    assert compat.is_serializable(result)
    restored = compat.deserialize_compile_result(compat.serialize_compile_result(result), dispatcher.targetctx)
    assert restored.entry_point(41) == 42


def test_get_target_description_starts_with_target_triple():
    codegen = numba.njit(add_one).targetctx.codegen()
    assert compat.get_target_description(codegen)[0] == get_process_triple()


def test_priority_timeout_orders_simultaneous_events_by_priority():
    env = simpy.Environment()
    log = []

    def wait_and_log(timeout, name):
        log.append((name, (yield timeout), env.now))

    for priority in reversed(EventPriority):
        env.process(wait_and_log(PriorityTimeout(env, priority).restart_after(5), priority.name))
    env.process(wait_and_log(env.timeout(5), "simpy"))
    env.run()
    assert log == [(name, None, 5) for name in ("simpy", *EventPriority.__members__)]


def test_priority_timeout_expires_once_for_each_scheduled_delay():
    env = simpy.Environment()
    timeout = PriorityTimeout(env, EventPriority.CELLS)
    times = []

    def log_expiries():
        while True:
            yield timeout.reset_callbacks()
            times.append(env.now)

    env.process(log_expiries())
    for delay in (7, 2, 4):
        timeout.schedule_after(delay)
    env.run()
    assert times == [2, 4, 7]
