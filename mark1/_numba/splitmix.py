"""The arithmetic of `streams`, which compiles it. Here it runs on NumPy arrays, without the time to import numba."""

import hashlib
from typing import Any

import numpy as np


def derive_stream_key(seed: int, label: str) -> int:
    """Return the key of the stream `label` under `seed`. Labels are data: another label gives other draws."""
    digest = hashlib.sha256(f"{seed}/{label}".encode()).digest()
    return int.from_bytes(digest[:8], "little", signed=True)


def draw_bits(key: Any, index: Any) -> Any:
    """Return 64 random bits, which also serve as the key of a sub-stream."""
    bits = np.uint64(key) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))


def convert_to_uniform(bits: Any) -> Any:
    """Return a float in [0, 1)."""
    return (bits & (2**53 - 1)) * 2.0**-53
