"""Pictures of single characters, drawn from their pixels."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from mark1._utils.typing import Array
from mark1.io.pages.filters import dilate_picture
from mark1.io.pages.pixels import PixelGroups

Box = tuple[int, int, int, int]  # left, top, right, bottom; the last two are exclusive

GLYPH_SIDE = 48  # pixels; pictures are square, so that one call projects many
_INK_SIDE = 38  # leaves about the margin that sets of digits have, for optics that keep the whole picture
_MIN_STROKE_WIDTH = 1.8  # pixels; a thinner stroke would fade below the optics' threshold
_MAX_CHUNK_SIZE = 64  # glyphs, so that the sums stay in the CPU cache


@dataclass(frozen=True, eq=False)
class Glyph:
    """One character's ink."""

    box: Box  # in pixels of the source
    picture: Array  # (GLYPH_SIDE, GLYPH_SIDE) uint8, cleaned, deskewed, dark on white


def combine_ranges(ranges: tuple[Array, Array], starts: Array, ends: Array) -> tuple[Array, Array]:
    """Return the extent of the groups from each of `starts` to `ends`, given the (first, last) of each group."""
    bounds = np.column_stack([starts, ends]).ravel()
    first, last = (np.append(values, 0) for values in ranges)
    return np.minimum.reduceat(first, bounds)[::2], np.maximum.reduceat(last, bounds)[::2]


def draw_glyphs(pixels: PixelGroups, angle: float, stroke_width: float, starts: Array, ends: Array) -> Array:
    """Return a picture of the groups from each of `starts` to `ends`, rotated back by `angle`."""
    x, y = pixels.rotate_back(angle)
    left, right = combine_ranges(pixels.compute_ranges(x), starts, ends)
    top, bottom = combine_ranges(pixels.compute_ranges(y), starts, ends)
    scales = np.minimum(1, _INK_SIDE / np.maximum(right - left, bottom - top)).astype(np.float32)
    shifts_x = ((GLYPH_SIDE - 1) - scales * (left + right - 1)).astype(np.float32) / 2
    shifts_y = ((GLYPH_SIDE - 1) - scales * (top + bottom - 1)).astype(np.float32) / 2
    gains = 255 * scales**2 * np.maximum(1, _MIN_STROKE_WIDTH / (stroke_width * scales))
    pictures = np.empty((len(starts), GLYPH_SIDE, GLYPH_SIDE), np.uint8)
    for first in range(0, len(starts), _MAX_CHUNK_SIZE):
        chunk = slice(first, first + _MAX_CHUNK_SIZE)
        members, glyphs = pixels.list_pixels(starts[chunk], ends[chunk])
        scale = scales[chunk][glyphs]
        sums = _scatter_bilinear(
            x[members] * scale + shifts_x[chunk][glyphs],
            y[members] * scale + shifts_y[chunk][glyphs],
            pixels.ink[members] * gains[chunk][glyphs].astype(np.float32),
            glyphs,
        )
        pictures[chunk] = ~np.minimum(sums, 255, out=sums).astype(np.uint8)
    return pictures


def draw_single_glyph(levels: Array, scale: float) -> Glyph:
    """Return all the ink of a picture, given as uint8 darkness, as one glyph whose box is multiplied by `scale`."""
    is_ink = levels > 127
    (left, right), (top, bottom) = (np.flatnonzero(is_ink.any(axis=axis))[[0, -1]] + [0, 1] for axis in (0, 1))
    box = slice(max(0, top - 1), bottom + 1), slice(max(0, left - 1), right + 1)
    ink, is_ink = levels[box], is_ink[box]
    perimeter = np.count_nonzero(is_ink[1:] != is_ink[:-1]) + np.count_nonzero(is_ink[:, 1:] != is_ink[:, :-1])
    stroke_width = 8 / np.pi * np.count_nonzero(is_ink) / max(int(perimeter), 1)
    if (radius := int((_MIN_STROKE_WIDTH * max(ink.shape) / _INK_SIDE - stroke_width) / 2)) > 0:
        ink = dilate_picture(np.pad(ink, radius), radius)
    size = np.maximum(1, np.array(ink.shape[::-1]) * _INK_SIDE // max(ink.shape))
    picture = Image.new("L", (GLYPH_SIDE, GLYPH_SIDE), 255)
    picture.paste(
        Image.fromarray(~ink).resize(size.tolist(), Image.Resampling.BILINEAR), ((GLYPH_SIDE - size) // 2).tolist()
    )
    return Glyph(
        (round(scale * left), round(scale * top), round(scale * right), round(scale * bottom)), np.asarray(picture)
    )


def _scatter_bilinear(x: Array, y: Array, weights: Array, glyphs: Array) -> Array:
    """Share each of `weights` among the four pixels around (x, y) in its glyph's picture."""
    columns, rows = np.floor(x), np.floor(y)
    indices = glyphs * GLYPH_SIDE**2 + (rows * GLYPH_SIDE + columns).astype(np.intp)
    sums = np.zeros((glyphs[-1] + 1) * GLYPH_SIDE**2, np.float32)
    lower = weights * (y - rows)
    for offset, row_weights in (0, weights - lower), (GLYPH_SIDE, lower):
        right = row_weights * (x - columns)
        np.add.at(sums[offset:], indices, row_weights - right)
        np.add.at(sums[offset + 1 :], indices, right)
    return sums.reshape(-1, GLYPH_SIDE, GLYPH_SIDE)
