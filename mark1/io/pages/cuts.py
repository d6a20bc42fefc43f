"""Candidate cuts through components that may be several touching letters."""

import numpy as np

from mark1._utils.typing import Array
from mark1.io.pages.filters import gather_windows
from mark1.io.pages.lines import InkLine
from mark1.io.pages.pixels import PixelGroups

# Lengths are in line heights, and costs in strokes crossed.
_MIN_CUT_SPACING = 0.12
_MAX_CUT_COST = 4.0
_SIDESTEP_COST = 2.0  # for each line height that a seam moves sideways


def cut_components(line: InkLine, is_wide: Array, slant: float) -> tuple[Array, Array]:
    """Cut the components for which `is_wide` is true along the seams that cross least ink.

    `slant` is the stems' shift to the right for each pixel up. Returns the index of each pixel's fragment, counted
    from left to right in each component, and for each fragment the cost of the cut on its left, or 0 if it has none.
    """
    pixels = line.pixels
    wide = np.flatnonzero(is_wide)
    if not len(wide):
        return pixels.groups, np.zeros(len(is_wide))
    members, _ = pixels.list_pixels(wide, wide + 1)
    raster, rows, columns, first_columns = _draw_side_by_side(pixels.select_groups(wide), slant)
    raster /= line.stroke_width
    middle = len(raster) // 2
    upper_costs, upper_steps = _accumulate_costs(raster[: middle + 1], _SIDESTEP_COST / line.height)
    lower_costs, lower_steps = _accumulate_costs(raster[middle:][::-1], _SIDESTEP_COST / line.height)
    costs = upper_costs + lower_costs - raster[middle]

    spacing = max(2, round(_MIN_CUT_SPACING * line.height))
    # Of equally cheap seams, prefer the one in the widest clearing.
    ranks = costs + 0.1 * gather_windows(raster.sum(axis=0), spacing).mean(axis=0)
    ranks = ranks + 1e-6 * np.arange(len(costs)) / len(costs)  # breaks ties
    is_minimum = ranks == gather_windows(ranks, spacing | 1).min(axis=0)
    anchors = np.flatnonzero(is_minimum & (costs > 0) & (costs < _MAX_CUT_COST))
    seams = np.concatenate([_trace_seams(anchors, upper_steps), _trace_seams(anchors, lower_steps)[-2::-1]])
    masses = np.take_along_axis(np.cumsum(raster, axis=1), seams, axis=1).sum(axis=0)  # of the ink left of each seam
    bounds = np.concatenate([[0], np.cumsum(raster.sum(axis=0))])[first_columns]
    owners = np.searchsorted(first_columns, anchors, side="right") - 1
    # A letter has at least one stem.
    is_cut = np.minimum(masses - bounds[owners], bounds[owners + 1] - masses) > 0.65 * line.height

    boundaries = np.zeros(raster.shape, np.int32)
    np.add.at(boundaries, (np.arange(len(raster))[:, None], seams[:, is_cut]), 1)
    keys = pixels.groups + np.searchsorted(wide[owners[is_cut]], pixels.groups)
    keys[members] = pixels.groups[members] + np.cumsum(boundaries, axis=1)[rows, columns]
    cut_costs = np.zeros(len(is_wide) + is_cut.sum())
    cut_costs[wide[owners[is_cut]] + np.arange(is_cut.sum()) + 1] = costs[anchors[is_cut]]
    is_present = np.bincount(keys, minlength=len(cut_costs)) > 0
    return (np.cumsum(is_present) - 1)[keys], cut_costs[is_present]


def _draw_side_by_side(pixels: PixelGroups, slant: float) -> tuple[Array, Array, Array, Array]:
    """Return a raster of the groups, upright and apart; each pixel's row and column; and the groups' column bounds."""
    top, bottom = pixels.compute_ranges(pixels.y)
    rows = pixels.y - ((top + bottom) // 2)[pixels.groups]
    columns = pixels.x + np.rint(slant * rows).astype(int)
    rows -= rows.min()
    left, right = pixels.compute_ranges(columns)
    first_columns = np.concatenate([[0], np.cumsum(right - left + 4)])
    columns += (first_columns[:-1] + 2 - left)[pixels.groups]
    raster = np.zeros((rows.max() + 1, first_columns[-1]), np.float32)
    raster[rows, columns] = pixels.ink**2  # blur fills the gap between two stems, but not to full darkness
    return raster, rows, columns, first_columns


def _accumulate_costs(raster: Array, sidestep_cost: float) -> tuple[Array, Array]:
    """Return the cost of the cheapest seam from the first row to each pixel of the last, and each pixel's step back."""
    totals = np.full((len(raster), raster.shape[1] + 2), np.inf, np.float32)
    totals[:, 1:-1] = raster
    # A diagonal step also pays for the pixel beside it, or it would slip through a diagonal stroke.
    sidesteps = sidestep_cost + 0.5 * raster
    for row in range(1, len(raster)):
        above = totals[row - 1]
        totals[row, 1:-1] += np.minimum(above[1:-1], np.minimum(above[:-2], above[2:]) + sidesteps[row - 1])
    from_left, from_right = totals[:-1, :-2], totals[:-1, 2:]
    is_diagonal = np.minimum(from_left, from_right) + sidesteps[:-1] < totals[:-1, 1:-1]
    return totals[-1, 1:-1], is_diagonal * np.where(from_left < from_right, np.int8(-1), np.int8(1))


def _trace_seams(anchors: Array, steps: Array) -> Array:
    """Return the (rows, n) columns of the seams that end at the columns `anchors` of the last row."""
    columns = [anchors]
    for row in steps[::-1]:
        columns.append(columns[-1] + row[columns[-1]])
    return np.array(columns[::-1])
