"""Random draws keyed by seed, label and index, never by the order of calls.

Draw n of a stream is the SplitMix64 finaliser of key + n × the golden ratio. It needs no state, so
nothing has to be saved, and it does not change with the version of NumPy.
"""

from collections.abc import Callable

import numpy as np

from mark1._numba import splitmix
from mark1._numba.jit import inline, kernel
from mark1._utils.typing import Array

derive_stream_key = splitmix.derive_stream_key
draw_bits: Callable[[int, int], int] = inline(splitmix.draw_bits)
_convert_to_uniform = inline(splitmix.convert_to_uniform)


@inline
def draw_uniform(key: int, index: int) -> float:
    """Return a float in [0, 1)."""
    return _convert_to_uniform(draw_bits(key, index))


@inline
def draw_integer(key: int, index: int, bound: int) -> int:
    """Return an integer in [0, bound)."""
    return int(draw_uniform(key, index) * bound)


@inline
def convert_to_normal(bits: int) -> float:
    """Return an approximately standard normal variate within ±3.5: the sum of the four 16-bit fields of `bits`."""
    total = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48 & 0xFFFF)
    return (total - 2 * 0xFFFF) * (3**0.5 / 0x10000)


@kernel
def _fill_uniform(key: int, indices: Array, out: Array) -> None:
    for position in range(len(out)):
        out[position] = draw_uniform(key, indices[position])


def draw_uniforms(key: int, indices: int | Array) -> Array:
    """Return the floats in [0, 1) at `indices` of a stream. An integer n stands for `range(n)`."""
    indices = np.array(indices, np.int64) if isinstance(indices, np.ndarray) else np.arange(indices)
    out = np.empty(indices.shape)
    _fill_uniform(key, indices.ravel(), out.ravel())
    return out


@kernel
def fill_permutation(key: int, index: int, out: Array) -> None:
    """Fill `out` with permutation `index` of a stream."""
    key = draw_bits(key, index)
    for position in range(len(out)):
        other = draw_integer(key, position, position + 1)
        out[position] = out[other]
        out[other] = position
