"""Random samples of letters: their draws, and their projection onto the retina."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mark1._numba.parallel import prefetch_results
from mark1._numba.streams import draw_uniforms
from mark1._utils.typing import Array
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import check_slide_count

_DRAWS_PER_SAMPLE = 2**20
_PIXELS_PER_CELL = 2.2
_MIN_PICTURE_SIDE = 44
_MAX_CHUNK_PIXELS = 2**23

# From the indices of n samples and a side, to (n, side, side) uint8 pictures of one letter in light ink.
Renderer = Callable[[Array, int], Array]


class RandomStream:
    """Successive draws for each of some samples. A sample's draws do not depend on the other samples."""

    def __init__(self, key: int, sample_indices: Array) -> None:
        self._key = key
        self._offsets = sample_indices.astype(np.int64)[:, None] * _DRAWS_PER_SAMPLE

    def draw_uniform(self, *shape: int) -> Array:
        """Return (samples, *shape) numbers in [0, 1)."""
        count = math.prod(shape)
        values = draw_uniforms(self._key, self._offsets + np.arange(count))
        self._offsets = self._offsets + count
        return values.reshape(-1, *shape)

    def draw_normal(self, *shape: int) -> Array:
        """Return (samples, *shape) bell-shaped numbers with variance 1, within ±3."""
        first, second, third = self.draw_uniform(3, *shape).swapaxes(0, 1)
        return 2 * (first + second + third) - 3

    def draw_factor(self, spread: float) -> Array:
        """Return (samples,) factors whose logarithm has a standard deviation of about `spread`."""
        half_change = spread / 2 * self.draw_normal()
        return (1 + half_change) / (1 - half_change)


def project_samples(renderers: Sequence[Renderer], sample_count: int, optics: Optics) -> Array:
    """Return (samples × letters, rows, columns) shades: sample 0 of each letter, then sample 1, and so on."""
    check_slide_count(len(renderers) * sample_count, optics.rows * optics.columns)
    if optics.frame == "whole":  # a sample's position and size within its picture are arbitrary
        optics = optics.model_copy(update={"frame": "ink"})
    side = max(_MIN_PICTURE_SIDE, round(_PIXELS_PER_CELL * max(optics.rows, optics.columns)))
    chunk_size = _MAX_CHUNK_PIXELS // side**2
    shades = np.empty((sample_count, len(renderers), optics.rows, optics.columns), np.uint8)

    def fill_letter(letter_index: int) -> None:
        for start in range(0, sample_count, chunk_size):
            indices = np.arange(start, min(start + chunk_size, sample_count))
            pictures = renderers[letter_index](indices, side)
            shades[indices, letter_index] = optics.project_pictures(pictures, light=True)

    list(prefetch_results(partial(fill_letter, index) for index in range(len(renderers))))
    return shades.reshape(-1, optics.rows, optics.columns)
