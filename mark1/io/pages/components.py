"""The connected components of ink that may be writing, as lists of pixels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mark1._utils.typing import Array
from mark1.io.pages.connectivity import label_pixels
from mark1.io.pages.filters import compute_weighted_median, dilate_picture
from mark1.io.pages.paper import Darkness
from mark1.io.pages.pixels import PixelGroups

_MIN_TEXT_HEIGHT = 5  # pixels
_MIN_BROAD_CONTRAST = 50  # of 255; a broad mark with less is a shadow or a crease
_MAX_STEM_SHARE = 0.22  # of the components of letter height
_MIN_ELONGATION = 2.9  # extent over stroke width; a disc or a square has about 2.3
MIN_RELATIVE_CONTRAST = 0.4  # of the text's; fainter marks show through from the back, or remain from rules


@dataclass(frozen=True, eq=False)
class Components:
    """Connected components, in a resampled crop of the picture."""

    pixels: PixelGroups
    stroke_widths: Array  # pixels
    contrasts: Array  # the mean darkness of the stroke centres, of 255
    uprightness: Array  # the share of the outline that is vertical rather than horizontal
    is_stroke: Array  # elongated, unlike a speck or a punch hole
    is_trusted: Array  # on plain paper and clear of the border
    is_clear: Array  # not part of a texture, a shadow, a frame or the table
    clutter: Array  # the share of the paper just above or below that is marked
    origin: tuple[int, int]  # the crop's left and top in the picture
    scale: float  # pixels of the picture for each of the crop

    @cached_property
    def heights(self) -> Array:
        top, bottom = self.pixels.compute_ranges(self.pixels.y)
        return bottom - top

    @cached_property
    def complexities(self) -> Array:
        """The length of each component's strokes over its extent: 1 for a scratch, and up to 2.5 for a letter."""
        left, right = self.pixels.compute_ranges(self.pixels.x)
        return np.clip(self.pixels.areas / self.stroke_widths / np.maximum(right - left, self.heights), 1, 2.5)

    @cached_property
    def votes(self) -> Array:
        """The weight of each component in estimates of the text's height, stroke width and contrast."""
        is_text = self.is_stroke & self.is_clear & (self.heights * self.scale >= _MIN_TEXT_HEIGHT)
        slenderness = np.minimum(self.heights / self.stroke_widths, 5)  # a pair of specks has little
        likeness = np.where(self.is_trusted, 1, 0.02) * (1 - self.clutter) ** 2 * (slenderness * self.complexities) ** 2
        return is_text * likeness * self.heights * self.contrasts**2

    @property
    def is_fragmented(self) -> bool:
        """Whether more components are bare stems than the I's of a text account for."""
        if np.count_nonzero(self.votes) < 15:
            return False
        is_letter = (self.votes > 0) & (self.heights > 0.6 * self.estimate_typical(self.heights))
        return bool(np.mean(self.complexities[is_letter] < 1.35) > _MAX_STEM_SHARE)

    def estimate_typical(self, values: Array) -> float:
        """Return the median of per-component `values` over the text."""
        return compute_weighted_median(values, self.votes)


def label_components(
    darkness: Darkness, levels: Array, origin: tuple[int, int], scale: float, min_peak: float, radius: int
) -> Components | None:
    """Label the pixels of `levels` that are darker than half the peak within `radius`, and than half `min_peak`.

    `levels` is a resampled crop of `darkness.levels`, as `Components.origin` and `Components.scale` describe.
    """
    peaks = dilate_picture(levels, radius)
    is_ink = (levels > peaks >> 1) & (levels > int(min_peak / 2))
    indices = np.flatnonzero(is_ink)
    if not len(indices):
        return None
    height, width = levels.shape
    y, x = np.divmod(indices, width)
    ink = levels.ravel()[indices] / np.maximum(peaks.ravel()[indices], np.float32(min_peak))
    pixels = PixelGroups(x, y, ink, y).regroup_pixels(label_pixels(is_ink, diagonal=True))
    x, y = pixels.x, pixels.y
    indices = y * width + x

    # Each run of ink along a row or a column starts once, and four times their number is about π × the perimeter.
    row_starts = pixels.compute_means(~is_ink.ravel()[indices - 1] | (x == 0))
    column_starts = pixels.compute_means(~is_ink.ravel()[indices - width] | (y == 0))
    stroke_widths = 4 / np.pi / (row_starts + column_starts)
    uprightness = row_starts / (row_starts + column_starts)
    contrasts = pixels.compute_means(peaks.ravel()[indices])
    left, top, right, bottom = boxes = pixels.compute_boxes()
    extents = np.maximum(right - left, bottom - top)
    is_stroke = (extents > _MIN_ELONGATION * stroke_widths) | (extents * scale > 0.15 * max(darkness.levels.shape))

    # What the crop cuts off was not text in the survey.
    is_at_side = boxes == np.array([[0], [0], [width], [height]])
    margins = np.array(darkness.levels.shape[::-1]) - origin - scale * np.array([width, height])
    is_cut_off = is_at_side[np.concatenate([origin, margins]) > 0.5].any(axis=0)
    is_clear = ~is_cut_off & ~_find_frames(pixels, boxes, stroke_widths)
    clutter = np.zeros(len(left))
    components = Components(
        pixels, stroke_widths, contrasts, uprightness, is_stroke, is_clear, is_clear, clutter, origin, scale
    )
    return components if darkness.is_plain else _assess_surroundings(components, darkness, levels, boxes, is_at_side)


def _assess_surroundings(
    components: Components, darkness: Darkness, levels: Array, boxes: Array, is_at_side: Array
) -> Components:
    """Return `components` with `clutter`, `is_trusted` and `is_clear` as they apply in a photograph.

    `boxes` and `is_at_side` have a row for each of the left, top, right and bottom of the components in `levels`.
    """
    pixels, stroke_widths, contrasts = components.pixels, components.stroke_widths, components.contrasts
    (origin_x, origin_y), scale = components.origin, components.scale
    page_height, page_width = np.array(darkness.levels.shape) / scale
    page_side = max(page_height, page_width)
    left, top, right, bottom = boxes
    widths, heights = right - left, bottom - top

    min_levels = np.maximum(0.15 * contrasts * (contrasts > 100), 0.7 * darkness.threshold)
    clutter = _measure_clutter(levels, boxes, min_levels, 0.012 * page_side)
    sheet_shares = pixels.compute_means(darkness.is_on_sheet(origin_x + pixels.x * scale, origin_y + pixels.y * scale))
    is_inside = ~is_at_side.any(axis=0)
    is_trusted = components.is_clear & is_inside & (sheet_shares > 0.6)
    is_texture = np.where(is_trusted, clutter >= 0.75, (clutter >= 0.3) | (contrasts <= 3 * darkness.threshold))
    is_table = ~is_inside & (sheet_shares <= 0.8)
    # A sliver of the table shows where the sheet nearly reaches the border.
    is_table |= is_at_side[::2].any(axis=0) & (heights > 3 * widths)
    is_table |= is_at_side[1::2].any(axis=0) & (widths > 3 * heights) & (components.uprightness < 0.35)
    is_shadow = (contrasts <= _MIN_BROAD_CONTRAST) & (stroke_widths >= 0.03 * page_side)
    # The shadow under the edge of a sheet is a long, straight line, far from the centre.
    is_straight = (pixels.areas < 1.3 * heights * stroke_widths) & (heights > 50 * stroke_widths)
    is_outer = abs(origin_x / scale + (left + right) / 2 - page_width / 2) > page_width / 4
    is_shadow |= is_straight & is_outer & (heights > 0.4 * page_height)
    # The closing also leaves a sliver at the tip of a sharp shadow, between two stretches of its edge.
    end_x = origin_x + scale * (left + right) / 2 + darkness.sheet_factor * np.arange(-3, 4)[:, None, None]
    end_y = origin_y + scale * np.array([top, bottom]) + 2 * darkness.sheet_factor * np.array([[-1], [1]])
    is_between_edges = ~darkness.is_on_sheet(end_x, end_y).all(axis=0).any(axis=0)
    is_shadow |= is_between_edges & (components.complexities < 1.5) & (contrasts < 2 * _MIN_BROAD_CONTRAST)
    is_clear = components.is_clear & ~(is_texture | is_table | is_shadow)
    return replace(components, is_trusted=is_trusted, is_clear=is_clear, clutter=clutter)


def _measure_clutter(levels: Array, boxes: Array, min_levels: Array, max_margin: float) -> Array:
    """Return the share of `levels` above `min_levels` in the clearest row above or below each box, whichever is more.

    Writing has a clear row on both sides, even between closely spaced lines.
    """
    left, top, right, bottom = boxes
    margins = 1.5 + np.minimum(0.1 * (bottom - top), max_margin) * np.array([[0.6], [1.2], [2]])
    columns = (left + (right - left) * np.linspace(0, 0.99, 12)[:, None]).astype(int)
    rows = np.floor([top - margins, bottom + margins]).astype(int)[:, :, None]
    inside_rows = rows.clip(0, len(levels) - 1)
    is_marked = (levels[inside_rows, columns] > min_levels) & (inside_rows == rows)
    return is_marked.mean(axis=2).min(axis=1).max(axis=0)


def _find_frames(pixels: PixelGroups, boxes: Array, stroke_widths: Array) -> Array:
    """Return true for each component that is a thin rectangle around another."""
    left, top, right, bottom = boxes
    widths, heights = right - left, bottom - top
    is_frame = np.minimum(widths, heights) > 20 * stroke_widths
    is_frame &= pixels.areas > 1.4 * (widths + heights) * stroke_widths
    for index in np.flatnonzero(is_frame):
        span = slice(*pixels.starts[index : index + 2])
        x, y = (pixels.x[span] - left[index]) / widths[index], (pixels.y[span] - top[index]) / heights[index]
        is_enclosed = (left > left[index]) & (right < right[index]) & (top > top[index]) & (bottom < bottom[index])
        is_hollow = np.mean(np.maximum(abs(x - 0.5), abs(y - 0.5)) > 0.4) > 0.95
        is_frame[index] = is_hollow and (heights[is_enclosed] > 0.15 * heights[index]).any()
    return is_frame
