"""Filters on (height, width) uint8 pictures, and statistics that several steps share."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from mark1._utils.typing import Array


def dilate_picture(picture: Array, radius: int) -> Array:
    """Return the maximum over the square of side 2 × `radius` + 1 around each pixel."""
    return _filter_square(np.maximum, picture, radius)


def erode_picture(picture: Array, radius: int) -> Array:
    """Return the minimum over the square of side 2 × `radius` + 1 around each pixel."""
    return _filter_square(np.minimum, picture, radius)


def close_picture(picture: Array, radius: int) -> Array:
    """Fill the dark areas that are narrower than 2 × `radius` + 1. Steps and ramps are unchanged."""
    return erode_picture(dilate_picture(picture, radius), radius)


def _filter_square(combine: np.ufunc, picture: Array, radius: int) -> Array:
    # Doubling the window uses NumPy's SIMD loops, which are ten times as fast as scipy.ndimage.maximum_filter.
    result = _pad_edges(picture, radius)
    length = 1
    while (step := min(length, 2 * radius + 1 - length)) > 0:
        result = combine(result[step:], result[:-step])
        result = combine(result[:, step:], result[:, :-step])
        length += step
    return result


def _pad_edges(picture: Array, width: int) -> Array:
    rows = np.concatenate([picture[:1].repeat(width, axis=0), picture, picture[-1:].repeat(width, axis=0)])
    return np.concatenate([rows[:, :1].repeat(width, axis=1), rows, rows[:, -1:].repeat(width, axis=1)], axis=1)


def extract_border(picture: Array) -> Array:
    """Return the values of the first and last rows and columns."""
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def smooth_picture(picture: Array) -> Array:
    """Apply a 3×3 binomial filter."""
    sums = _pad_edges(picture, 1).astype(np.uint16)
    for _ in range(2):
        sums = sums[1:] + sums[:-1]
        sums = sums[:, 1:] + sums[:, :-1]
    sums += 8
    sums >>= 4
    return sums.astype(np.uint8)


def subtract_clipped(first: Array, second: Array) -> Array:
    """Return `first` − `second`, or 0 where that is negative, without unsigned overflow."""
    return np.maximum(first, second) - second


def average_blocks(picture: Array, factor: int) -> Array:
    """Return the mean of each `factor` × `factor` block."""
    return np.asarray(Image.fromarray(picture).reduce(factor)) if factor > 1 else picture


def repeat_blocks(picture: Array, factor: int, shape: tuple[int, ...]) -> Array:
    """Undo the change of size by `average_blocks`, for a picture of `shape`."""
    return picture.repeat(factor, axis=1).repeat(factor, axis=0)[: shape[0], : shape[1]]


def gather_windows(values: Array, size: int) -> Array:
    """Return (`size`, n, ...) the window around each of n `values` along axis 0, mirrored at the ends."""
    last = len(values) - 1
    indices = abs(np.arange(size)[:, None] - size // 2 + np.arange(len(values)))
    return values[np.maximum(last - abs(last - indices), 0)]


def filter_median(values: Array, size: int) -> Array:
    """Return the median of each window of `gather_windows`; the upper one if `size` is even."""
    return np.sort(gather_windows(values, size), axis=0)[size // 2]


def compute_quantile(values: ArrayLike, fraction: float = 0.5) -> float:
    """Return the value of the nearest rank. The overhead of `np.quantile` would add a tenth to a page's time."""
    array = np.ravel(values)
    rank = int(fraction * (len(array) - 1) + 0.5)
    return float(np.sort(array, kind="stable" if array.itemsize == 1 else None)[rank])  # bytes get a radix sort


def compute_weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    sums = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(sums, sums[-1] / 2)]])


def measure_alignment(along: Array, across: Array, slopes: Array, bin_width: float) -> Array:
    """Return, for each of `slopes`, how well the points gather on lines `across` = slope × `along` + constant."""
    step = len(along) // 3000 | 1
    offsets = (across[::step] - slopes[:, None] * along[::step]) * (2 / bin_width)
    bins = (offsets - offsets.min()).astype(np.intp)
    bin_count = int(bins.max()) + 2
    bins += bin_count * np.arange(len(slopes))[:, None]
    counts = np.bincount(bins.ravel(), minlength=bin_count * len(slopes)).reshape(len(slopes), bin_count)
    # Bins overlap by half, so that the result depends little on their phase.
    return ((counts[:, 1:] + counts[:, :-1]) ** 2).sum(axis=1)
