"""Every use of numba's private APIs outside `pipeline`. Check both when raising numba's bound in pyproject.toml."""

import pickle
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache as NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock

from mark1._utils.interrupts import defer_interrupts

# Compile options that leave out numba's runtime, which allocates arrays and counts references to them.
NO_RUNTIME_OPTIONS = {"_nrt": False}


def set_cache(dispatcher: Any, cache: NullCache) -> None:
    """Make `dispatcher` call `cache.load_overload` before it compiles, and `cache.save_overload` after."""
    dispatcher._cache = cache


def wrap_compile(dispatcher: Any, create_context: Callable[[], AbstractContextManager[Any]]) -> None:
    """Make `dispatcher` load, or compile and save, each overload inside `create_context()`, one thread at a time."""
    compile_overload = dispatcher.compile

    def compile_in_context(signature: Any) -> Any:
        # A KeyboardInterrupt inside numba or llvmlite can leave a lock held, or free a module twice.
        interrupted = threading.Event()
        with defer_interrupts(interrupted.set), global_compiler_lock, create_context():
            entry_point = compile_overload(signature)
        if interrupted.is_set():
            raise KeyboardInterrupt
        return entry_point

    dispatcher.compile = compile_in_context


def disable_literal_specialization(dispatcher: Any) -> None:
    """Compile `dispatcher` once for each argument type, instead of once for each constant that a caller passes."""
    get_call_template = dispatcher.get_call_template

    def get_nonliteral_template(argument_types: Any, keyword_types: Any) -> Any:
        return get_call_template(tuple(map(numba.types.unliteral, argument_types)), keyword_types)

    dispatcher.get_call_template = get_nonliteral_template


def get_target_description(codegen: Any) -> tuple[str, ...]:
    """Return the target triple, CPU name and CPU features that `codegen` compiles for."""
    return codegen.magic_tuple()


def is_serializable(result: CompileResult) -> bool:
    """Return whether `result` is free of addresses that are valid only in this process."""
    return not result.library.has_dynamic_globals


def serialize_compile_result(result: CompileResult) -> bytes:
    """Leave out the callees' environments: they hold no object that a kernel reads, but import their modules."""
    *fields, _ = result._reduce()
    return serialize.dumps((*fields, ()))


def deserialize_compile_result(payload: bytes, target_context: Any) -> CompileResult:
    return CompileResult._rebuild(target_context, *pickle.loads(payload))
