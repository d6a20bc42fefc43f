"""Plain pictures of a letter or a word: tiny, tightly cropped, or on an even ground.

Their ink may be very thick, or fill the border where a photograph has its table, so one threshold finds it.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image

from mark1._utils.typing import Array
from mark1.io.pages.connectivity import label_mask
from mark1.io.pages.filters import close_picture, compute_quantile, erode_picture, extract_border
from mark1.io.pages.pixels import PixelGroups

_MAX_TINY_SIDE = 48  # pixels along the shorter side
_MAX_SMALL_SIDE = 200  # pixels along the longer side; too few for a photograph of a whole sheet
_SAMPLES_PER_SIDE = 200  # along the shorter side, at least
_MIN_CONTRAST = 20  # levels of 255
_CERTAIN_CONTRAST = 130  # more than noise, uneven light or printed rules have
_MIN_BAR_ASPECT = 2.5  # height over width of a picture that an I fills
_MAX_LETTER_ASPECT = 1.6  # width over height
_MIN_SPAN = 0.85  # of the picture's height and width, covered by tightly cropped ink
_MAX_STROKE_ELONGATION = 70  # length over width; a rule has more
_MAX_COMPONENTS = 500
_MAX_PARTS = 8  # of the ink, or of the paper between it, in each square of the ink's box


class PlainInk(NamedTuple):
    levels: Array  # (height, width) uint8 darkness
    is_single: bool  # it can only be one character


class _Surface(NamedTuple):
    """What a picture's mask of ink does not show."""

    longer_side: int  # pixels
    is_noiseless: bool
    has_light_ink: bool


def is_tile(picture: Array) -> bool:
    """Return whether `picture` has room for one character only, as in a data set of characters."""
    height, width = picture.shape
    return bool(height <= _MAX_TINY_SIDE and width <= min(_MAX_TINY_SIDE, _MAX_LETTER_ASPECT * height))


def is_bar(picture: Array) -> bool:
    """Return whether `picture` is as narrow as a tight crop of an I."""
    return bool(picture.shape[0] >= _MIN_BAR_ASPECT * picture.shape[1])


def find_plain_ink(picture: Array) -> PlainInk | None:
    """Return the ink of (height, width) uint8 brightness, or None unless the picture is a plain one."""
    step = max(1, min(picture.shape) // _SAMPLES_PER_SIDE)
    samples = picture[::step, ::step].copy()
    if is_bar(picture) and samples.max() < 100 and np.ptp(samples) < _MIN_CONTRAST:
        return PlainInk(np.full_like(picture, 255), True)
    is_dark = samples <= _find_threshold(samples)
    if is_dark.all():
        return None
    if _has_light_ink(is_dark):
        # A heavy letter covers most of a tight crop and of its border, as a dark ground does.
        polarities = [True, False] if _measure_border(is_dark) < 0.9 else [True]
    else:
        polarities = [False, True] if is_dark.mean() > 0.55 else [False]
    inks = [ink for is_light in polarities if (ink := _measure_ink(picture, samples, is_dark, is_light))]
    return max(inks, key=lambda ink: ink.is_single, default=None)  # the paper around a bold letter is in pieces


def _measure_ink(picture: Array, samples: Array, is_dark: Array, is_light: bool) -> PlainInk | None:
    """Return the ink of `picture`, if it is plain and its polarity `is_light`. `is_dark` is a mask of `samples`."""
    picture, samples, is_ink = (~picture, ~samples, ~is_dark) if is_light else (picture, samples, is_dark)
    paper_samples = samples[~is_ink]
    paper_level = compute_quantile(paper_samples)
    contrast = paper_level - compute_quantile(samples[is_ink], 0.25)
    # From the side of the paper's distribution that ink cannot overlap.
    paper_spread = compute_quantile(paper_samples, 0.9) - paper_level
    is_tiny = min(picture.shape) <= _MAX_TINY_SIDE
    if contrast < max(_MIN_CONTRAST, min(4 * paper_spread, _CERTAIN_CONTRAST) if is_tiny else 8 * paper_spread):
        return None

    if not is_tiny and contrast < _CERTAIN_CONTRAST and is_ink.mean() < 0.1 and _measure_border(is_ink):
        return None  # printed rules, or a strip of the table

    is_single = is_tile(picture)
    if not is_single:
        rows, columns = (np.flatnonzero(is_ink.any(axis=axis)) for axis in (1, 0))
        box = is_ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        labels, count = label_mask(box, diagonal=True)
        if count > _MAX_COMPONENTS:
            return None
        y, x = np.nonzero(box)
        boxes = PixelGroups(x, y, np.ones(len(x)), y).regroup_pixels(labels[box]).compute_boxes()[[1, 3, 0, 2]].T
        height, width = box.shape
        heights, widths = (boxes[:, 1::2] - boxes[:, ::2]).T
        are_bars = count == 3 and (heights < np.minimum(1.3 * widths, 0.5 * height)).all()  # as in Ξ
        is_stack = are_bars and not _measure_border(is_ink) and width > 0.4 * height > 0.04 * len(is_ink)
        surface = _Surface(max(picture.shape), paper_spread < 2, is_light)
        if not (is_tiny or is_stack or _shows_letters(is_ink, labels, boxes, surface)):
            return None
        is_single = bool(
            (count == 1 or is_stack or _is_barred_ring(box, boxes)) and width <= _MAX_LETTER_ASPECT * height
        )
    table = np.clip((paper_level - np.arange(256)) * (255 / contrast), 0, 255).astype(int)
    return PlainInk(np.asarray(Image.fromarray(picture).point(table.tolist())), is_single)


def _is_barred_ring(box: Array, boxes: Array) -> bool:
    """Return whether the ink in `box` is a ring around a low part, as in Θ, rather than a frame around a letter."""
    if len(boxes) != 2:
        return False
    inner, outer = boxes[np.argsort(boxes[:, 1] - boxes[:, 0])]
    is_enclosed = (inner[::2] > outer[::2]).all() and (inner[1::2] < outer[1::2]).all()
    corner_side = max(1, min(box.shape) // 16)
    corner_indices = np.r_[:corner_side, -corner_side:0]
    is_round = not box[np.ix_(corner_indices, corner_indices)].any()
    return bool(is_enclosed and is_round and inner[1] - inner[0] < 0.35 * len(box))


def _find_threshold(samples: Array) -> int:
    """Return the highest dark level by Otsu's method, or 255 for a uniform picture."""
    histogram = np.bincount(samples.ravel(), minlength=256)
    counts, sums = np.cumsum(histogram), np.cumsum(histogram * np.arange(256.0))
    variances = (sums[-1] * counts - sums * counts[-1]) ** 2 / np.maximum(counts * (counts[-1] - counts), 1)
    return int(variances.argmax()) if variances.any() else 255


def _measure_border(mask: Array) -> float:
    return float(extract_border(mask).mean())


def _has_light_ink(is_dark: Array) -> bool:
    """Apply the rule of the optics, except for a bar or a bold letter that fills the picture."""
    if is_bar(is_dark) and not 0.1 < (center := is_dark[:, is_dark.shape[1] // 2].mean()) < 0.9:
        return bool(center < 0.5)
    border = _measure_border(is_dark)
    if border > 0.9 or (border > 0.55 and is_dark.mean() > 0.65):
        return True
    # A bold, light letter in a tight crop is in one piece, and divides its ground into several.
    if border < 0.3 or is_dark.mean() < 0.3 or is_dark.all(axis=0).mean() > 0.15 or is_dark.all(axis=1).mean() > 0.15:
        return False
    return bool(label_mask(~is_dark)[1] == 1 and label_mask(is_dark)[1] > 2)


def _shows_letters(is_ink: Array, labels: Array, boxes: Array, surface: _Surface) -> bool:
    """Return whether `is_ink` is one row of letters, rather than a sheet, a table, a shadow or squared paper.

    `labels` numbers its components within its box, and `boxes` has the top, bottom, left and right of each.
    """
    longer_side, is_noiseless, is_light = surface
    height, width = labels.shape
    max_count = _MAX_PARTS * max(1, width / height)
    paper_areas = np.bincount(label_mask(labels == 0)[0].ravel())[1:]
    # Overlapping strokes and ragged edges enclose a few pixels here and there.
    paper_count = np.count_nonzero(paper_areas > max(0.01 * paper_areas.max(initial=0), height**2 / 300))
    if len(boxes) > max_count or paper_count > max_count or len(paper_areas) > 5 * max_count:
        return False
    is_tall = boxes[:, 1] - boxes[:, 0] > 0.6 * height
    if not is_tall.any() or height < 0.1 * len(is_ink) or _is_ruled(is_ink):
        return False
    is_small = longer_side <= _MAX_SMALL_SIDE
    # A sheet on an even table is solid but for its writing, and no stroke is a quarter of the picture wide.
    has_margin = not _measure_border(is_ink)
    may_be_sheet = not is_small or (has_margin and width > _MAX_TINY_SIDE)
    is_broad = may_be_sheet and 4 * width > is_ink.shape[1] and width > (0.32 if is_light else 0.55) * height
    # A bold B has several areas of paper, where a table has one.
    is_broad = is_broad and not (is_noiseless and not (has_margin or is_light) and len(boxes) == 1 and paper_count > 2)
    if is_broad and close_picture(labels > 0, max(1, min(height, width) // 30)).mean() > (0.85 if is_small else 0.75):
        return False
    is_narrow = width <= _MAX_LETTER_ASPECT * height
    if has_margin or (is_narrow and _is_letter_at_border(is_ink, labels > 0, is_noiseless)):
        is_long = is_tall | (is_narrow & (boxes[:, 3] - boxes[:, 2] > 0.4 * height))  # the bar of a T may be apart
        return bool(np.ptp(boxes[is_long, 2:]) > 0.5 * width and np.ptp(boxes[is_long, :2]) > 0.7 * height)
    if height < _MIN_SPAN * is_ink.shape[0] or width < _MIN_SPAN * is_ink.shape[1]:
        return False
    is_interior = (boxes[:, ::2] > 0).all(axis=1) & (boxes[:, 1::2] < labels.shape).all(axis=1)
    if (is_interior & (boxes[:, 1] - boxes[:, 0] > 0.25 * height)).any() and is_ink[[0, -1]].mean(axis=1).max() > 0.9:
        return False  # a letter beside the edge of a table
    if is_small:
        return True
    # A table leaves the centre to the sheet. So does an L, but a drawn one has no noise, and no writing beside it.
    if labels[height // 4 : -height // 4, width // 4 : -width // 4].astype(bool).mean() < 0.12:
        is_upright = width < (1.5 if paper_count > 2 else 1.2) * height and not is_interior.any()
        return bool(is_upright and (is_noiseless or paper_count > 2 or longer_side <= 2 * _MAX_SMALL_SIDE))
    return is_noiseless or not erode_picture(np.pad(is_ink, 1), min(height, width) // 4).any()


def _is_ruled(is_ink: Array) -> bool:
    """Return whether three or more thin lines reach both the left and the right side."""
    sides = is_ink[:, [0, -1]]
    line_counts = np.count_nonzero(sides[1:] & ~sides[:-1], axis=0)
    return bool(line_counts.min() >= 3 and is_ink.mean() < 0.15 and sides.mean() < 0.1)


def _is_letter_at_border(is_ink: Array, box: Array, is_noiseless: bool) -> bool:
    """Return whether ink that touches the border is a letter, rather than a rule or a strip of the table.

    `box` is `is_ink` cropped to the ink.
    """
    rows, columns = is_ink[[0, -1]], is_ink[:, [0, -1]].T
    has_full_side = max(rows.mean(axis=1).max(), columns.mean(axis=1).max()) > 0.97
    padded = np.pad(box, 1)
    outline_length = sum(np.count_nonzero(np.diff(padded, axis=axis)) for axis in (0, 1))
    is_thin = 2 * np.count_nonzero(box) / outline_length < max(box.shape) / _MAX_STROKE_ELONGATION
    if is_thin or (has_full_side and max(is_ink.shape) > _MAX_SMALL_SIDE):
        return False
    # A letter that is scaled to fit its picture touches two opposite sides at most.
    is_fitted = not (rows.any() and columns.any()) and max(box.shape) > 0.5 * min(is_ink.shape)
    # Unlike a corner of the table, most letters have an outline that is longer than that of their box.
    is_concave = outline_length > 2.4 * sum(box.shape) and _measure_border(is_ink) < 0.3
    return bool(is_fitted or (is_noiseless and is_concave))
