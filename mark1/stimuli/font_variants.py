"""Random variants of fonts' glyphs, in other widths, weights and proportions."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mark1._numba.jit import kernel
from mark1._numba.streams import derive_stream_key
from mark1._utils.typing import Array
from mark1.stimuli.fonts import Font
from mark1.stimuli.optics import Optics
from mark1.stimuli.sampling import RandomStream, project_samples

_MARGIN = 0.1  # of the glyph's longer side, for a bolder weight
# Lengths are in halves of the picture's side.
_MIN_WEIGHT, _MAX_WEIGHT = -0.01, 0.08  # by which the outline moves outwards
_MAX_REDUCTION = 2.5  # of the resolution, as in small print
# Standard deviations.
_ASPECT = 0.2
_SHEAR = 0.08
_QUADRATIC = 0.05
_CUBIC = 0.07


def draw_font_variants(classes: Sequence[str], fonts: Sequence[Font], optics: Optics, count: int, key: int) -> Array:
    """Return (count × letters, rows, columns) shades. Variant i is of font i mod the number of fonts."""
    renderers = [
        partial(_vary_glyphs, [font.render_letter(letter) for font in fonts[:count]], derive_stream_key(key, letter))
        for letter in classes
    ]
    return project_samples(renderers, count, optics)


def _vary_glyphs(glyphs: Sequence[Array], key: int, sample_indices: Array, side: int) -> Array:
    pictures = np.zeros((len(sample_indices), side, side), np.uint8)
    random = RandomStream(key, sample_indices)
    weight_draws = random.draw_uniform()
    weights = _MIN_WEIGHT + (_MAX_WEIGHT - _MIN_WEIGHT) * weight_draws * weight_draws
    warps = _draw_warps(random)
    reductions = np.maximum(1, _MAX_REDUCTION - 4 * random.draw_uniform())  # above 1 for three variants in eight
    for glyph_index, glyph in enumerate(glyphs):
        positions = np.flatnonzero(sample_indices % len(glyphs) == glyph_index)
        _warp_glyph(_compute_signed_distances(glyph), warps, weights, reductions, positions, pictures)
    return pictures


def _compute_signed_distances(glyph: Array) -> Array:
    """Return a square of the distances from the glyph's outline, positive in the ink, in halves of its side."""
    from scipy.ndimage import distance_transform_edt

    side = round(max(glyph.shape) * (1 + 2 * _MARGIN))
    padding = [((side - length) // 2, (side - length + 1) // 2) for length in glyph.shape]
    is_ink = np.pad(glyph > glyph.max() // 2, padding)
    return np.where(is_ink, distance_transform_edt(is_ink) - 0.5, 0.5 - distance_transform_edt(~is_ink)) * (2 / side)


def _draw_warps(random: RandomStream) -> Array:
    """Return (n, 2, 6) coefficients: the source x, then y, of the terms x, y, x², xy, y² and the axis's own cube."""
    warps = random.draw_normal(2, 6) * [0, 0, _QUADRATIC, _QUADRATIC, _QUADRATIC, _CUBIC]
    aspect = random.draw_factor(_ASPECT)
    # Either axis only shrinks, so that the glyph stays on the picture.
    warps[:, 0, 0] = 1.05 * np.maximum(1, aspect)
    warps[:, 1, 1] = 1.05 * np.maximum(1, 1 / aspect)
    warps[:, 0, 1] = _SHEAR * random.draw_normal()
    warps[:, 1, 0] = _SHEAR / 2 * random.draw_normal()
    return warps


@kernel
def _warp_glyph(
    distances: Array, warps: Array, weights: Array, reductions: Array, positions: Array, pictures: Array
) -> None:
    """Fill `pictures[positions]` with the glyph, warped, with its outline moved outwards by a weight, and reduced."""
    last = len(distances) - 1
    for index in positions:
        x_warp, y_warp = warps[index, 0], warps[index, 1]
        side = int(pictures.shape[1] / reductions[index])
        for row in range(side):
            y = (2 * row + 1) / side - 1
            for column in range(side):
                x = (2 * column + 1) / side - 1
                source_x = x * (x_warp[0] + x * (x_warp[2] + x * x_warp[5]) + y * x_warp[3])
                source_x += y * (x_warp[1] + y * x_warp[4])
                source_y = y * (y_warp[1] + y * (y_warp[4] + y * y_warp[5]) + x * y_warp[3])
                source_y += x * (y_warp[0] + x * y_warp[2])
                source_row = min(max(int((source_y + 1) / 2 * len(distances)), 0), last)
                source_column = min(max(int((source_x + 1) / 2 * len(distances)), 0), last)
                coverage = 0.5 + (distances[source_row, source_column] + weights[index]) * side / 2
                pictures[index, row, column] = int(255 * min(max(coverage, 0.0), 1.0))
