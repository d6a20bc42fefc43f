"""Removal of underlines that touch their letters, and so join them into one component."""

from dataclasses import replace

import numpy as np

from mark1._utils.typing import Array
from mark1.io.pages.connectivity import label_pixels
from mark1.io.pages.filters import compute_quantile
from mark1.io.pages.lines import InkLine
from mark1.io.pages.pixels import PixelGroups

_MIN_LENGTH = 2.2  # line heights; the feet of two touching letters are shorter
_MIN_COVERAGE = 0.93  # of a component's columns; the tail of a Q may cross the underline


def remove_underlines(line: InkLine) -> InkLine:
    """Return `line` without the strokes that run along the whole bottom of a wide component."""
    pixels = line.pixels
    left, top, right, bottom = pixels.compute_boxes()
    is_kept = np.ones(len(pixels.x), bool)
    for index in np.flatnonzero((right - left > _MIN_LENGTH * line.height) & (bottom - top > 0.6 * line.height)):
        span = slice(*pixels.starts[index : index + 2])
        is_kept[span] = ~_find_underline(pixels.x[span] - left[index], pixels.y[span], line.stroke_width)
    if is_kept.all() or not is_kept.any():
        return line
    kept = np.flatnonzero(is_kept)
    kept = kept[np.lexsort((pixels.x[kept], pixels.y[kept]))]
    x, y = pixels.x[kept], pixels.y[kept]
    mask = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1), bool)
    mask[y - y.min(), x - x.min()] = True
    pixels = PixelGroups(x, y, pixels.ink[kept], y).regroup_pixels(label_pixels(mask, diagonal=True))
    top, bottom = pixels.compute_ranges(pixels.rotate_back(line.angle)[1])
    return replace(line, pixels=pixels, height=compute_quantile(np.repeat(bottom - top, pixels.areas)))


def _find_underline(x: Array, y: Array, stroke_width: float) -> Array:
    """Return true for the pixels of one component's underline, if it has one. `x` counts from its left."""
    bottoms = np.zeros(x.max() + 1, y.dtype)
    np.maximum.at(bottoms, x, y)
    columns = np.arange(len(bottoms))
    is_inlier = np.ones(len(bottoms), bool)
    for tolerance in 2 * stroke_width + 1, 0.25 * stroke_width + 1:
        curve = np.polyval(np.polyfit(columns[is_inlier], bottoms[is_inlier], 2), columns)
        is_inlier = abs(bottoms - curve) <= tolerance
        if is_inlier.mean() < _MIN_COVERAGE:
            return np.zeros(len(x), bool)
    elevations = np.where(is_inlier, bottoms, curve)[x] - y
    # It is thinnest between the letters.
    thickness = compute_quantile(np.bincount(x[elevations < 3 * stroke_width], minlength=len(bottoms)), 0.15)
    return (elevations < thickness + 0.5) & (bottoms - curve <= tolerance)[x]  # a tail that crosses it stays
