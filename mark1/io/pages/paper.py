"""Separation of ink from paper: polarity, illumination, and the outline of the sheet."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image, ImageFilter

from mark1._utils.typing import Array
from mark1.io.pages.connectivity import label_mask
from mark1.io.pages.filters import (
    average_blocks,
    close_picture,
    compute_quantile,
    dilate_picture,
    erode_picture,
    extract_border,
    repeat_blocks,
    smooth_picture,
    subtract_clipped,
)

_THUMBNAIL_SIDE = 250  # pixels along the longer side, at least
_WINDOWS_PER_SIDE = 24  # a dark area wider than one window is a shadow or the table, unless it is a thick stroke
_MIN_PAPER_LEVEL = 40  # of 255; dividing by less would amplify noise
_GAIN_UNIT = 32  # gains are 8-bit fixed-point numbers
_MIN_THRESHOLD = 14  # of 255
_PLAIN_THRESHOLD = 50  # where full ink is 255
_MIN_EDGE_STEP = 0.05  # change of log brightness at the edge of a sheet
_MAX_INK_SHARE = 0.7  # of the pixels in a twelfth of the picture's side; a texture has more
_MAX_SHEET_BORDER = 0.3  # of the border, which a sheet that lies within the picture may reach
_MIN_WIDE_AREA = 25  # pixels of the thumbnail
_MIN_REGION_AREA = 0.02  # of the picture


@dataclass(frozen=True, eq=False)
class Darkness:
    """How much darker than its paper each pixel is."""

    levels: Array  # (height, width) uint8; 255 is black ink
    threshold: int  # the level that noise does not reach
    sheet: Array  # a thumbnail, true on plain paper; false on a textured table and along edges
    sheet_factor: int  # pixels of `levels` for each pixel of `sheet`
    is_plain: bool = False  # there is no table, and ink may touch the border

    @classmethod
    def from_plain_levels(cls, levels: Array) -> Self:
        return cls(levels, _PLAIN_THRESHOLD, np.ones((1, 1), bool), max(levels.shape), is_plain=True)

    def is_on_sheet(self, x: Array, y: Array) -> Array:
        """Return whether each point is inside the picture and on plain paper."""
        height, width = self.levels.shape
        rows, columns = (np.clip(y, 0, height - 1), np.clip(x, 0, width - 1))
        is_sheet = self.sheet[rows.astype(int) // self.sheet_factor, columns.astype(int) // self.sheet_factor]
        return is_sheet & (rows == y) & (columns == x)


def measure_darkness(picture: Array) -> Darkness:
    """Level the illumination of (height, width) uint8 brightness, with ink of either polarity."""
    factor = max(1, max(picture.shape) // _THUMBNAIL_SIDE)
    if is_light_ink := _has_light_ink(average_blocks(picture, max(1, max(picture.shape) // 180))):
        picture = ~picture
    smoothed = smooth_picture(picture)
    paper = close_picture(_clip_halos(smoothed), max(6, max(picture.shape) // _WINDOWS_PER_SIDE // 2))
    samples = smoothed[::factor, ::factor].copy()
    if (fill := _fill_thick_strokes(paper[::factor, ::factor].copy(), samples)).any():
        paper = np.maximum(paper, repeat_blocks(fill, factor, paper.shape))
    sheet, paper_level, bias = _find_sheet(paper[::factor, ::factor].copy(), samples)
    sheet |= fill > 0

    # The brightness between paper and full ink, for each level of the paper. Both are proportional to the light.
    ranges = np.arange(256.0)
    if is_light_ink:
        ranges = paper_level * ((275 - ranges) / (275 - paper_level)).clip(0.4, 2.5)
    gains = 255 / np.maximum(ranges, max(_MIN_PAPER_LEVEL, 0.4 * paper_level))
    gains[: paper_level // 5] = 0  # darker than any shadow, so it is the table
    difference = subtract_clipped(paper, smoothed)
    if bias <= 2:
        # With little noise, fine strokes keep their full depth. The second term is zero along the edge of the sheet.
        difference = np.minimum(subtract_clipped(paper, picture), (difference > 0) * np.uint8(255))
    difference = subtract_clipped(difference, np.full_like(difference, bias))
    scaled = np.asarray(Image.fromarray(paper).point(np.rint(_GAIN_UNIT * gains).tolist())).astype(np.uint16)
    scaled *= difference
    scaled //= _GAIN_UNIT
    threshold = int(min(_MIN_THRESHOLD + 1.2 * bias * gains[paper_level], 254))
    np.minimum(scaled, np.full(scaled.shape[1], 255, np.uint16), out=scaled)  # a scalar would take the slow loop
    return Darkness(scaled.astype(np.uint8), threshold, sheet, factor)


def _crop_center(picture: Array) -> Array:
    """Return the central half of the height and of the width."""
    height, width = picture.shape
    return picture[height // 4 : height - height // 4, width // 4 : width - width // 4]


def _clip_halos(picture: Array) -> Array:
    """Lower the thin, bright fringes that a camera's sharpening adds to strokes, to about the peaks of the noise."""
    opened = ~close_picture(~picture, min(3, 1 + max(picture.shape) // 700))
    fringes = picture - opened
    noise = compute_quantile(_crop_center(fringes)[::7, ::7])
    return opened + np.minimum(fringes, np.full(picture.shape[1], min(255, 3 * noise + 3), np.uint8))


def _has_light_ink(thumbnail: Array) -> bool:
    """Return whether removing narrow light areas leaves a smoother picture than removing narrow dark ones."""
    height, width = thumbnail.shape
    ground_level = min(compute_quantile(_crop_center(thumbnail)), compute_quantile(thumbnail))
    if ground_level > 160 and compute_quantile(thumbnail, 0.995) < ground_level + 50:
        return False
    weights = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1]).astype(np.float32)

    def measure_edges(picture: Array) -> float:
        gradient = (dilate_picture(picture, 1) - picture).astype(np.float32)
        return float(np.vdot(gradient * gradient, weights))

    radii = [
        max(1, round(min(share * max(height, width), min(height, width) / 4))) for share in (0.008, 0.025, 0.07, 0.12)
    ]
    dark_edges = np.array([measure_edges(close_picture(thumbnail, radius)) for radius in radii])
    light_edges = np.array([measure_edges(close_picture(~thumbnail, radius)) for radius in radii])
    # Wide windows also erase parts of a sheet on a dark table, so they weigh little.
    evidence = np.log((dark_edges + weights.sum()) / (light_edges + weights.sum())) @ [2, 0.5, 0.06, 0.04]
    return bool(evidence > (0.05 if ground_level < 100 else 0.8))


def _fill_thick_strokes(paper: Array, samples: Array) -> Array:
    """Return the paper's level around the strokes that remain in the thumbnail `paper`, and 0 elsewhere.

    Unlike a shadow or the table, such a stroke has sharp edges all round in the picture's `samples`.
    """
    samples = close_picture(samples, 1)  # without the rules that would join a letter to the border
    brightest = dilate_picture(samples, 2)
    gradient = brightest - erode_picture(samples, 2)
    fill = np.zeros_like(paper)
    min_paper_level = 0.5 * compute_quantile(paper, 0.9)
    for radius in min(paper.shape) // 12, min(paper.shape) // 3:
        envelope = close_picture(paper, radius).astype(np.float32)
        for min_depth in 0.18, 0.55:  # the second separates a stroke from a shadow over it
            is_dark = samples < (1 - min_depth) * envelope
            is_wide = is_dark & (paper < (1 - min_depth / 2) * envelope) & (envelope > min_paper_level)
            if np.count_nonzero(is_wide) < _MIN_WIDE_AREA:
                continue
            labels, count = label_mask(is_dark)
            outline = np.nonzero(is_dark & ~erode_picture(is_dark, 1))
            is_sharp = gradient[outline] > 0.9 * min_depth * envelope[outline]
            is_sharp &= brightest[outline] > (1.1 - min_depth) * envelope[outline]
            is_stroke = np.bincount(labels[outline], is_sharp - 0.85, count + 1) > 0
            is_stroke &= np.bincount(labels[is_wide], minlength=count + 1) >= _MIN_WIDE_AREA
            is_stroke &= ~_mark_border_labels(labels, count)
            if is_stroke.any():
                fill = np.maximum(fill, envelope.astype(np.uint8) * dilate_picture(is_stroke[labels], 2))
    return fill


def _mark_border_labels(labels: Array, count: int) -> Array:
    """Return (`count` + 1,) true for each label that occurs on the border of `labels`."""
    return np.bincount(extract_border(labels), minlength=count + 1) > 0


def _label_regions(paper: Array) -> Array:
    """Label the regions into which sharp edges divide the thumbnail `paper`. The edges are 0."""
    logarithms = np.log(paper + np.float32(20))
    near, far = (dilate_picture(logarithms, radius) - erode_picture(logarithms, radius) for radius in (1, 3))
    is_smooth = 3 * near - far < 2 * _MIN_EDGE_STEP  # a ramp cancels in this difference
    # Near the border, the closing fills a narrow strip of the table, which would join the sheet to the rest of it.
    margin = min(max(paper.shape) // _WINDOWS_PER_SIDE, min(paper.shape) // 4)
    inner = tuple(slice(margin, side - margin) for side in paper.shape)
    labels = np.pad(label_mask(is_smooth[inner])[0], margin, "edge")
    return labels * (is_smooth & (abs(logarithms - np.pad(logarithms[inner], margin, "edge")) < 3 * _MIN_EDGE_STEP))


def _find_sheet(paper: Array, samples: Array) -> tuple[Array, int, int]:
    """Return where the thumbnail `paper` is plain, its typical level, and how far the picture's `samples` lie below it.

    Sharp edges divide the picture into regions. The sheet is the largest bright one, and any other that is as smooth,
    since a sharp shadow also divides it. The closing follows the peaks of the noise, so plain paper lies about 2.5
    standard deviations below it.
    """
    labels = _label_regions(paper)
    areas = np.bincount(labels.ravel())
    regions = [labels == label for label in np.flatnonzero(areas >= _MIN_REGION_AREA * labels.size) if label]
    regions = regions or [np.ones(paper.shape, bool)]
    depths = subtract_clipped(paper, samples)
    levels = np.array([compute_quantile(samples[region]) + 1 for region in regions])
    textures = np.array([[compute_quantile(depths[region], share) for share in (0.5, 0.8)] for region in regions])
    main = np.argmax([region.sum() for region in regions] * levels**2 / (textures[:, 0] + 3))
    is_plain = (levels > 0.4 * levels.max()) & (textures <= 1.2 * textures[main] + 1).all(axis=1)
    border_shares = np.array([extract_border(region).mean() for region in regions])
    if border_shares[main] < _MAX_SHEET_BORDER:  # the table surrounds the sheet
        is_central = np.array([_crop_center(region).mean() for region in regions]) > 0.2  # such as a shadow on both
        is_plain &= (border_shares < 0.1) | is_central | (levels > 0.9 * levels[main])
    is_plain[main] = True
    sheet = np.any([region for region, keep in zip(regions, is_plain, strict=True) if keep], axis=0)
    low_depth, typical_depth = (compute_quantile(depths[regions[main]], fraction) for fraction in (0.15, 0.4))
    bias = int(min(typical_depth, 1.6 * low_depth + 1))  # a blurred grid covers much of the paper
    # A grained table may be as bright as the sheet, with no edge between them.
    is_deep = (depths > 1.8 * bias + 3) * np.uint8(255)
    is_textured = np.asarray(Image.fromarray(is_deep).filter(ImageFilter.BoxBlur(9))) > _MAX_INK_SHARE * 255
    if is_textured.any():
        labels, count = label_mask(is_textured)
        is_large = np.bincount(labels.ravel()) > 0.25 * _MIN_REGION_AREA * labels.size
        is_table = is_textured & (is_large & _mark_border_labels(labels, count))[labels]  # unlike bold text
        sheet &= ~dilate_picture(is_table, 4)
    return sheet, int(compute_quantile(paper[regions[main]])), bias
