"""An in-memory cache of what the runs of one sweep share, such as pictures."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar

Value = TypeVar("Value")
_MAX_ENTRIES = 5
_MAX_SMALL_ENTRIES = 32
_fingerprint: ContextVar[str | None] = ContextVar("fingerprint", default=None)


@contextmanager
def enable_cache(fingerprint: str) -> Iterator[None]:
    """Make `get_or_create` cache inside the block. `fingerprint` identifies the contents of the input files."""
    token = _fingerprint.set(fingerprint)
    try:
        yield
    finally:
        _fingerprint.reset(token)


def get_or_create(key: Hashable, factory: Callable[[], Value], is_small: bool = False) -> Value:
    """Return `factory()`, which callers must not mutate. Only `enable_cache` caches it, since files may change.

    A value that `is_small`, such as validated settings, does not evict pictures or boards.
    """
    if (fingerprint := _fingerprint.get()) is None:
        return factory()
    entry = (_get_small_entry if is_small else _get_large_entry)(fingerprint, key)
    if not entry:
        entry.append(factory())
    return entry[0]


def clear_cache() -> None:
    _get_large_entry.cache_clear()
    _get_small_entry.cache_clear()


def _create_entry(fingerprint: str, key: Hashable) -> list[Any]:
    """Return a list that holds the cached value once it has been created."""
    return []


_get_large_entry = lru_cache(_MAX_ENTRIES)(_create_entry)
_get_small_entry = lru_cache(_MAX_SMALL_ENTRIES)(_create_entry)
