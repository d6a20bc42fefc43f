"""Removal of the printed lines of ruled and squared paper."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mark1._utils.typing import Array
from mark1.io.pages.curves import fit_curves
from mark1.io.pages.filters import compute_quantile, gather_windows
from mark1.io.pages.paper import Darkness

_STRIP_COUNT = 64  # a horizontal rule is sampled once in each vertical strip
_MIN_LENGTH = 0.3  # of the picture's side
_MIN_ELONGATION = 40  # length over thickness
_MIN_FAMILY_SIZE = 4  # parallel lines; E has three


def remove_rules(darkness: Darkness) -> Darkness:
    """Erase long, thin, nearly horizontal or vertical lines, and keep the strokes that cross them."""
    if darkness.is_plain or min(darkness.levels.shape) < 32:
        return darkness
    levels = darkness.levels.copy()
    positions = _erase_rules(levels, darkness, accept_family=True)
    is_ruled = len(positions) >= _MIN_FAMILY_SIZE
    # The stems of a word are parallel too, so vertical lines count as a family only on squared paper.
    transposed = replace(darkness, levels=levels.T, sheet=darkness.sheet.T)
    ruled_height = max(0.85 * np.ptp(positions), 0.5 * len(levels)) if is_ruled else np.inf
    _erase_rules(levels.T, transposed, accept_family=len(positions) > 1, max_stroke_length=ruled_height)
    return replace(darkness, levels=levels)


class _Rule(NamedTuple):
    """A long, thin line."""

    indices: Array  # (rows, width) the flat indices of a band around it
    span: slice  # the columns in which it is unbroken
    profile: Array  # (rows,) its typical cross-section
    is_spanning: bool  # it crosses the whole sheet, as no stroke of a letter does
    position: float  # its mean y


def _erase_rules(
    levels: Array, darkness: Darkness, accept_family: bool, max_stroke_length: float = np.inf
) -> list[float]:
    """Erase the nearly horizontal rules of `levels` in place, and return the mean y of each.

    A line that ends on the sheet is kept, unless it is one of a family or is longer than `max_stroke_length` pixels.
    """
    height, width = levels.shape
    reach = max(3, round(max(height, width) / 280))  # pixels from the centre of the thickest rule to clear paper
    curves = fit_curves(*_find_ridges(levels, darkness, reach), width, _MIN_LENGTH)
    flat_levels = levels.ravel("K")  # a view, even of a transposed array
    rules = [rule for curve in curves if (rule := _trace_rule(levels, darkness, curve, reach))]
    is_family = accept_family and len(rules) >= _MIN_FAMILY_SIZE
    rules = [
        rule for rule in rules if rule.is_spanning or is_family or rule.span.stop - rule.span.start > max_stroke_length
    ]
    for indices, span, profile, *_ in rules:
        rows, erased = _erase_band(flat_levels.take(indices), span, profile, darkness.threshold)
        columns = slice(None) if is_family else span
        flat_levels[indices[rows, columns]] = erased[:, columns]
    return [rule.position for rule in rules]


def _trace_rule(levels: Array, darkness: Darkness, curve: Array, reach: int) -> _Rule | None:
    """Return the rule along `curve`, the y in each column, or None if there is no long, thin line."""
    height, width = levels.shape
    flat_levels = levels.ravel("K")
    row_stride, column_stride = levels.strides
    centers = np.rint(curve).astype(np.intp)
    is_inside = (centers >= 0) & (centers < height)
    row_indices = np.arange(-reach - 1, reach + 2)[:, None] + centers
    if centers.min() <= reach or centers.max() >= height - reach - 1:
        row_indices = row_indices.clip(0, height - 1)
    indices = row_indices * row_stride + np.arange(width) * column_stride
    centerline = flat_levels.take(indices[reach : reach + 3]).max(axis=0) * is_inside
    start, stop = _find_longest_run(centerline, darkness.threshold)
    if stop - start < _MIN_LENGTH * width:
        return None
    samples = np.sort(flat_levels.take(indices[:, start:stop:4]), axis=1, kind="stable")
    profile = samples[:, int(0.4 * samples.shape[1])].astype(int)
    thickness = profile.sum() / max(profile.max(), 1)
    if profile.max() <= 2 * max(profile[0], profile[-1]) or stop - start < _MIN_ELONGATION * thickness:
        return None
    is_horizontal = column_stride == 1
    ends = np.array([start, stop - 1])
    has_end = darkness.is_on_sheet(ends + np.array([-0.02, 0.02]) * width, centers[ends]).any()
    is_spanning = not has_end or (is_horizontal and stop - start > 1.5 * height)
    return _Rule(indices, slice(start, stop), profile, is_spanning, curve.mean())


def _find_ridges(levels: Array, darkness: Darkness, reach: int) -> tuple[Array, Array]:
    """Return (height, strips) true at the centres of thin horizontal lines, and the x of each strip."""
    height, width = levels.shape
    centers = np.linspace(4, width - 5, min(_STRIP_COUNT, width // 4)).astype(int)
    sums = np.zeros((height + 2 * reach, len(centers)), np.int16)
    for offset in -3, -1, 1, 3:
        sums[reach:-reach] += levels[:, centers + offset]
    sums[1:-1] = sums[:-2] + 2 * sums[1:-1] + sums[2:]
    middle = sums[reach:-reach]
    is_peak = (middle > sums[reach - 1 : -reach - 1]) & (middle >= sums[reach + 1 : height + reach + 1])
    contrast = middle - np.maximum(sums[: -2 * reach], sums[2 * reach :])
    is_peak &= darkness.sheet[:, centers // darkness.sheet_factor].repeat(darkness.sheet_factor, axis=0)[:height]
    return is_peak & (contrast > 6 * darkness.threshold) & (3 * contrast > middle), centers


def _find_longest_run(levels: Array, threshold: int) -> tuple[int, int]:
    """Return the start and stop of the longest stretch of `levels` that is as unbroken as a printed line."""
    is_dark = levels > threshold // 2
    if not is_dark.any():
        return 0, 0
    is_dark = levels > max(threshold // 2, 0.35 * compute_quantile(levels[is_dark]))
    # The maximum subarray: the feet of a line of serif capitals have too many gaps to gain.
    sums = np.concatenate([[0], np.cumsum(np.where(is_dark, 1, -12))])
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    return int(np.argmin(sums[: stop + 1])), stop


def _erase_band(band: Array, span: slice, profile: Array, threshold: int) -> tuple[slice, Array]:
    """Return the rows of `band` that the rule with the cross-section `profile` covers, and their levels without it."""
    peak = int(profile.argmax())
    is_clear = profile <= max(0.15 * profile[peak], profile.min())
    is_clear[[0, -1]] = True
    above = max(0, int(np.flatnonzero(is_clear[:peak])[-1]) - 1)
    below = min(len(band) - 1, peak + int(np.flatnonzero(is_clear[peak:])[0]) + 1)
    rows = slice(above + 1, below)
    # The sum across the band does not depend on how the rule falls between pixels.
    sums = np.convolve(band[rows].sum(axis=0, dtype=np.uint16), np.full(3, 1 / 3), "same")
    has_ink = np.maximum(band[0], band[-1]) > threshold
    bare_sums = sums[span][~gather_windows(has_ink, 5)[:, span].any(axis=0)]
    bare_sums = np.sort(bare_sums if len(bare_sums) else sums)
    # Strokes that lie along the rule only add to the sums, so the spread comes from their lower half.
    low_sum, rule_sum = bare_sums[len(bare_sums) // 8], bare_sums[int(0.45 * len(bare_sums))]
    has_excess = sums > 1.05 * (rule_sum + min(2.5 * (rule_sum - low_sum), 0.5 * rule_sum)) + threshold / 2

    columns = np.flatnonzero(has_excess | (np.maximum(band[above], band[below]) > threshold))
    inner, upper, lower = band[rows, columns], band[above, columns], band[below, columns]
    rule = (profile[rows, None] * (rule_sum / profile[rows].sum())).astype(np.float32)
    # Ink and rule absorb light in turn. A pixel also stays if ink continues on its side of the rule.
    excess = (inner - rule) * (255 / np.maximum(255 - rule, 128)) * has_excess[columns]
    sides = np.arange(above + 1, below)[:, None]
    continued = np.minimum(inner, np.maximum(upper * (sides <= peak), lower * (sides >= peak)))
    erased = np.zeros_like(band[rows])
    erased[:, columns] = np.minimum(np.maximum(excess, continued), 255)
    return rows, erased
