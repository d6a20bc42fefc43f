"""Decorators that compile kernels with numba, and helpers for calling them."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import DTypeLike

from mark1._numba import compat
from mark1._numba.kernel_cache import KernelCache
from mark1._numba.pipeline import KernelCompiler
from mark1._utils.typing import Array

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate. Without numba's runtime they count no references, which in the inner
# loops would cost more than the arithmetic.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **compat.NO_RUNTIME_OPTIONS}
_CACHE_LINE_BYTES = 64


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and cache the result on disk where that is possible."""
    dispatcher = _create_dispatcher(function, is_inline=False, is_callee=False)
    cache = KernelCache(function)
    compat.set_cache(dispatcher, cache)
    compat.wrap_compile(dispatcher, cache.get_locks)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, inlined into each of them."""
    return cast(Function, _create_dispatcher(function, is_inline=True, is_callee=True))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, and that is too long or too rarely called to inline."""
    return cast(Function, _create_dispatcher(function, is_inline=False, is_callee=True))


def _create_dispatcher(function: Callable[..., Any], is_inline: bool, is_callee: bool) -> Any:
    # If `forceinline` were unset, the function would inherit it from its first caller.
    options = {**_OPTIONS, "forceinline": is_inline, "no_cpython_wrapper": is_callee}
    dispatcher = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    compat.disable_literal_specialization(dispatcher)  # LLVM folds the constants anyway
    return dispatcher


def bind_kernel(
    function: Callable[..., Any], *bound_arguments: Any, example_arguments: tuple[Any, ...] = ()
) -> Callable[..., Any]:
    """Return a kernel with its first arguments bound, which skips numba's dispatch.

    The remaining arguments must have exactly the types of `example_arguments`.
    """
    signature = tuple(numba.typeof(argument) for argument in (*bound_arguments, *example_arguments))
    return functools.partial(cast(Any, function).compile(signature), *bound_arguments)


@contextmanager
def notify_on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` once if a kernel has to be compiled inside the block."""
    call_once = functools.cache(callback)

    class CompileListener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            call_once()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", CompileListener()):
        yield


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line, so that no vector spans two."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.__array_interface__["data"][0] % _CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype).reshape(shape)
