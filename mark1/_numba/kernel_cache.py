"""The disk cache of compiled kernels: one checksummed file for each kernel and signature.

numba's own cache raises on a damaged file or a failed write, runs damaged machine code that still unpickles, and
misses a change to anything outside the kernel's source file.
"""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.extending import is_jitted

from mark1._numba import compat
from mark1._utils.errors import InputError
from mark1._utils.files import open_atomic

_BASE_DIRECTORY = Path(__file__).parent
_CHECKSUM_SIZE = hashlib.sha256().digest_size
# These affect every kernel without being named in its code: compile options, vector operators, the file format.
_COMPILER_SOURCES = ("compat.py", "jit.py", "pipeline.py", "simd.py", "kernel_cache.py")
_LOCK_TIMEOUT_SECONDS = 20  # for another process to compile a kernel; it may have been suspended
_LOCK_POLL_SECONDS = 0.02


def _compute_compiler_digest() -> str:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    sources = b"".join((_BASE_DIRECTORY / name).read_bytes() for name in _COMPILER_SOURCES)
    return hashlib.sha256(repr(versions).encode() + sources).hexdigest()


_COMPILER_DIGEST = _compute_compiler_digest()


class KernelCache(compat.NullCache):  # type: ignore[misc]
    """The cache of one kernel, as numba's dispatcher calls it. Any unusable file is a miss, and is then replaced."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._locks = ExitStack()

    def get_locks(self) -> ExitStack:
        """Return the context whose exit releases the lock that `load_overload` takes on a miss."""
        return self._locks

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's cache calls context.refresh() here, whose imports would be a third of a short command.
        file_name = self._get_file_name(signature, context.codegen())
        payload = _read_payload(file_name)
        if payload is None:
            _acquire_lock(file_name, self._locks)
            payload = _read_payload(file_name)  # the lock's previous holder has compiled it
        return payload and compat.deserialize_compile_result(payload, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        if not compat.is_serializable(result):
            return
        file_name = self._get_file_name(signature, result.codegen)
        payload = compat.serialize_compile_result(result)
        for directory in _get_cache_directories():
            with suppress(OSError, InputError):
                directory.mkdir(parents=True, exist_ok=True)
                with open_atomic(directory / file_name) as file:
                    file.write(_compute_checksum(file_name, payload) + payload)
                return

    def _get_file_name(self, signature: Any, codegen: Any) -> str:
        inputs = (_COMPILER_DIGEST, compat.get_target_description(codegen), self._function, signature)
        key = hashlib.sha256("\n".join(_describe_value(inputs, set())).encode()).hexdigest()
        return f"{self._function.__name__}-{key[:32]}.nbc"


def _get_cache_directories() -> list[Path]:
    """Return the directories to try, in order."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "mark1")]
    return [platformdirs.user_cache_path("mark1") / "kernels", _BASE_DIRECTORY / "__pycache__"]


def is_cache_shared() -> bool:
    """Return whether processes can divide the compiling among them, after a miss has created the cache directory."""
    is_writable = any(path.is_dir() and os.access(path, os.W_OK) for path in _get_cache_directories())
    return is_writable and sys.platform != "win32"


def _read_payload(file_name: str) -> bytes | None:
    for directory in _get_cache_directories():
        with suppress(OSError):
            content = (directory / file_name).read_bytes()
            checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
            if checksum == _compute_checksum(file_name, payload):
                return payload
    return None


def _acquire_lock(file_name: str, locks: ExitStack) -> None:
    """Wait while another process compiles `file_name`, and then make others wait until `locks` exits.

    The lock only saves work, so any failure is ignored. A POSIX lock ends with its process, and no fork inherits it.
    """
    if sys.platform == "win32":
        return
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    for directory in _get_cache_directories():
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            path = directory / f"{file_name}.lock"
            descriptor = locks.enter_context(path.open("wb")).fileno()
            locks.callback(_remove_file, path)
            while not _try_lock(descriptor) and time.monotonic() < deadline:
                time.sleep(_LOCK_POLL_SECONDS)
            return


def _try_lock(descriptor: int) -> bool:
    try:
        os.lockf(descriptor, os.F_TLOCK, 0)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _remove_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _compute_checksum(file_name: str, payload: bytes) -> bytes:
    return hashlib.sha256(file_name.encode() + payload).digest()


def _describe_value(value: Any, visited: set[FunctionType]) -> Iterator[str]:
    """Yield all that the compiler reads of `value`, as text that is the same in every process and installation."""
    if is_jitted(value):
        yield repr(sorted(value.targetoptions.items()))
        yield from _describe_value(value.py_func, visited)
    elif isinstance(value, FunctionType):
        yield f"{value.__module__}.{value.__qualname__}"
        if value not in visited:
            visited.add(value)
            closure = tuple(cell.cell_contents for cell in value.__closure__ or ())
            yield from _describe_value((value.__defaults__, closure), visited)
            yield from _describe_code(value.__code__, value.__globals__, visited)
    elif isinstance(value, tuple | numba.types.BaseTuple):
        # A numba type's name omits the fields of a named tuple, whose order is compiled in.
        yield from _describe_value(getattr(value, "instance_class", type(value)), visited)
        yield str(len(value))
        for element in value:
            yield from _describe_value(element, visited)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif callable(value) and hasattr(value, "__qualname__"):
        yield f"{getattr(value, '__module__', '')}.{value.__qualname__} {getattr(value, '_fields', '')}"
    else:
        yield repr(value)


def _describe_code(code: CodeType, namespace: dict[str, Any], visited: set[FunctionType]) -> Iterator[str]:
    """Yield the bytecode of `code`, and the constants and functions that it names in `namespace`."""
    yield f"{code.co_code.hex()} {code.co_names} {code.co_varnames}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _describe_code(constant, namespace, visited)
        else:
            yield repr(constant)
    for value in _find_named_values(code.co_names, namespace):
        if isinstance(value, FunctionType):  # not compiled, so a library's, which numba implements itself
            yield value.__qualname__
        else:
            yield from _describe_value(value, visited)


def _find_named_values(names: tuple[str, ...], namespace: dict[str, Any]) -> Iterator[Any]:
    """Yield the values of `names` in `namespace`, and in each module that they reach."""
    namespaces = [namespace]
    for current in namespaces:
        for value in (current[name] for name in names if name in current):
            if not isinstance(value, ModuleType):
                yield value
            elif all(vars(value) is not known for known in namespaces):
                namespaces.append(vars(value))
