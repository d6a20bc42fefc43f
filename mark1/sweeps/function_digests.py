"""Hashing a user's functions, so that a journal can tell when they change."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mark1.experiments.slide_files import get_slide_arrays
from mark1.stimuli.slides import Slides
from mark1.sweeps.pickling import find_user_module

_MAX_DEPTH = 100  # of nested values; deeper ones are hashed by their type


def compute_function_digest(function: object) -> str:
    """Hash a function's code, defaults, closure and the globals that it uses, but not its file name or line numbers.

    Unlike a hash of its pickle, this is the same in another process, and after a notebook's cell runs again.
    """
    return _hash_value(function, {}, 0)


def _hash_value(value: Any, digests: dict[int, tuple[object, str]], depth: int) -> str:
    """`digests` has the values seen so far by id. It keeps each alive, so that no id is reused."""
    if isinstance(value, str | int | float | complex | None):
        return repr(value)
    if id(value) not in digests:
        digests[id(value)] = value, "cycle"
        digest = hashlib.sha256(type(value).__qualname__.encode())
        if isinstance(value, bytes):
            digest.update(value)
        elif depth < _MAX_DEPTH:
            parts = [_hash_value(part, digests, depth + 1) for part in _list_parts(value)]
            digest.update(repr(sorted(parts) if isinstance(value, set | frozenset) else parts).encode())
        digests[id(value)] = value, digest.hexdigest()
    return digests[id(value)][1]


def _list_parts(value: Any) -> list[Any]:
    """List the values that determine the behaviour of `value`."""
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, np.ndarray):
        return [str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
    if isinstance(value, Slides):
        return [get_slide_arrays(value)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, FunctionType | type) and not find_user_module(value):
        return [value.__module__, value.__qualname__, getattr(value, "__wrapped__", None)]
    if isinstance(value, FunctionType):
        return _list_function_parts(value)
    if isinstance(value, type):
        members = {name: item for name, item in vars(value).items() if callable(item) or not name.startswith("__")}
        return [value.__bases__, members]
    return _list_instance_parts(value)


def _list_function_parts(function: FunctionType) -> list[Any]:
    names = sorted(set(_generate_names(function.__code__)))
    variables = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            variables.append(cell.cell_contents)
    modules = [item for item in variables if isinstance(item, ModuleType) and find_user_module(item)]
    variables += [vars(module).get(name) for module in modules for name in names]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, variables]


def _generate_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _generate_names(constant)


def _list_instance_parts(value: Any) -> list[Any]:
    """List what pickle would store, without cached properties, which appear when the value is first used."""
    if wrapped := getattr(value, "__wrapped__", None) or getattr(value, "fget", None):  # a decorator or a property
        return [wrapped]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # such as a lock or an open file
        return []
    if isinstance(reduced, str):
        return [reduced]
    constructor, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if isinstance(state, dict):
        state = {key: item for key, item in state.items() if not _is_cache(type(value), str(key))}
    return [constructor, arguments, state, list(items or ()), list(pairs or ())]


def _is_cache(owner: type, attribute: str) -> bool:
    return attribute == "__networkx_cache__" or isinstance(getattr(owner, attribute, None), cached_property)
