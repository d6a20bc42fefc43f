"""Building the lattice of candidate characters for each line."""

import numpy as np

from mark1._utils.typing import Array
from mark1.io.pages.cuts import cut_components
from mark1.io.pages.filters import compute_quantile, measure_alignment
from mark1.io.pages.glyphs import Glyph, combine_ranges, draw_glyphs, draw_single_glyph
from mark1.io.pages.lattice import Candidate, Lattice
from mark1.io.pages.lines import InkLine
from mark1.io.pages.pixels import PixelGroups
from mark1.io.pages.priors import Fragments, Spacing

_SLANTS = np.linspace(-0.15, 0.45, 13)
_BAND_COUNT = 5  # in which a fragment's left and right outlines are sampled
# Lengths are in line heights.
_MIN_LETTER_HEIGHT = 0.6
_MAX_LETTER_WIDTH = 1.3  # of a component that counts towards the typical width
_MAX_SINGLE_WIDTH = 1.8  # of a page's only line, if that may be one letter
# A page with room for one wide letter is more likely to have that than two narrow ones.
_SINGLE_SPACING = Spacing(slant=0.0, width=1.15, gap=0.3, character_cost=2.0)


def measure_spacing(lines: list[InkLine]) -> Spacing:
    coordinates = [_straighten_pixels(line, line.pixels, 0) for line in lines]
    if len(lines) == 1:
        left, right, top, bottom = _measure_boxes(lines[0], lines[0].pixels, *coordinates[0])
        is_tall = bottom - top >= 0.4 * (bottom - top).max()
        if right[is_tall].max() - left[is_tall].min() < _MAX_SINGLE_WIDTH:
            return _SINGLE_SPACING
    scores = sum(
        measure_alignment(-y, x, _SLANTS, 0.08 * line.height) for line, (x, y) in zip(lines, coordinates, strict=True)
    )
    slant = float(_SLANTS[np.argmax(scores * (1 - 0.15 * abs(_SLANTS)))])
    # The first values keep the estimates ordinary when there are few letters.
    widths, gaps = [0.8] * 4, [0.1, 0.15]
    for line, (x, y) in zip(lines, coordinates, strict=True):
        boxes = _measure_boxes(line, line.pixels, x + slant * y, y)
        left, right = boxes[:2, boxes[3] - boxes[2] > _MIN_LETTER_HEIGHT]
        order = np.argsort(left)
        widths += [width for width in (right - left).tolist() if width < _MAX_LETTER_WIDTH]
        gaps += (left[order[1:]] - right[order[:-1]]).tolist()
        # A component several letters wide holds gaps of zero.
        gaps += [0.0] * int(np.maximum(0, right - left - _MAX_LETTER_WIDTH).sum() * 1.5)
    return Spacing(slant, max(compute_quantile(widths, 0.55), 0.45), compute_quantile(gaps, 0.4))


def build_lattice(line: InkLine, spacing: Spacing, origin: Array, scale: float, size: Array) -> Lattice:
    """Return the lattice of `line`. A pixel of it is at `origin` + `scale` × (x, y) in the source of `size`."""
    pixels, fragments = _split_fragments(line, spacing)
    ranges = fragments.list_ranges(spacing)
    starts, ends = ranges.starts, ranges.ends
    pictures = draw_glyphs(pixels, line.angle, line.stroke_width, starts, ends)
    (left, right), (top, bottom) = (
        combine_ranges(pixels.compute_ranges(values), starts, ends) for values in (pixels.x, pixels.y)
    )
    boxes = np.column_stack([left, top, right, bottom]) * scale + np.tile(origin, 2)
    boxes[:, 2:] = np.minimum(np.ceil(boxes[:, 2:]), size)  # the last block of a reduced picture may be partial
    glyphs = map(Glyph, map(tuple, boxes.astype(int).tolist()), pictures)
    columns = [column.tolist() for column in ranges]
    candidates = tuple(map(Candidate, *columns[:3], glyphs, *columns[3:]))
    return Lattice(candidates, fragments.compute_skip_costs(spacing), _measure_outlines(line, pixels, spacing.slant))


def build_single_lattice(levels: Array, scale: float) -> Lattice:
    """Return the lattice whose only path is all the ink of a picture, given as uint8 darkness."""
    candidate = Candidate(0, 1, 0.0, draw_single_glyph(levels, scale), is_mark=False)
    return Lattice((candidate,), np.full(1, 1000.0), np.zeros((2, 1, _BAND_COUNT)))


def _split_fragments(line: InkLine, spacing: Spacing) -> tuple[PixelGroups, Fragments]:
    """Cut the components that are wide enough for two letters, and order the fragments from left to right."""
    left, right, top, bottom = _measure_boxes(line, line.pixels, *_straighten_pixels(line, line.pixels, spacing.slant))
    is_wide = (right - left > min(1.15 * spacing.width, 1.05)) & (bottom - top > _MIN_LETTER_HEIGHT)
    keys, cut_costs = cut_components(line, is_wide, spacing.slant - line.angle)
    pixels = line.pixels.regroup_pixels(keys)
    boxes = _measure_boxes(line, pixels, *_straighten_pixels(line, pixels, spacing.slant))
    order = np.argsort(boxes[0] + boxes[1], kind="stable")
    left, right, top, bottom = boxes[:, order]
    masses = pixels.areas[order] / (line.height * line.stroke_width)
    # A speck may come between the two sides of a cut, which then lies on both of the speck's boundaries.
    ranks, cuts = np.argsort(order), np.flatnonzero(cut_costs)
    boundary_cuts = np.zeros(len(order))
    for first, last, cost in zip(*np.sort([ranks[cuts - 1], ranks[cuts]], axis=0), cut_costs[cuts], strict=True):
        boundary_cuts[first + 1 : last + 1] += cost
    has_cuts = (cut_costs > 0)[order], np.roll(cut_costs > 0, -1)[order]
    return pixels.select_groups(order), Fragments(left, right, top, bottom, masses, boundary_cuts, *has_cuts)


def _straighten_pixels(line: InkLine, pixels: PixelGroups, slant: float) -> tuple[Array, Array]:
    """Return x without `slant`, and y from the line's centre, in pixels."""
    x, y = pixels.rotate_back(line.angle)
    y -= np.interp(x, *line.path)
    return x + slant * y, y


def _measure_boxes(line: InkLine, pixels: PixelGroups, x: Array, y: Array) -> Array:
    """Return the (4, groups) left, right, top and bottom in line heights."""
    return np.array([*pixels.compute_ranges(x), *pixels.compute_ranges(y)]) / line.height


def _measure_outlines(line: InkLine, pixels: PixelGroups, slant: float) -> Array:
    x, y = (values / line.height for values in _straighten_pixels(line, pixels, slant))
    bins = pixels.groups * _BAND_COUNT + ((y + 0.5) * _BAND_COUNT).clip(0, _BAND_COUNT - 1).astype(int)
    outlines = np.full((2, len(pixels.areas) * _BAND_COUNT), [[np.inf], [-np.inf]], x.dtype)
    np.minimum.at(outlines[0], bins, x)
    np.maximum.at(outlines[1], bins, x)
    return outlines.reshape(2, -1, _BAND_COUNT)
