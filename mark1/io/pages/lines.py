"""Grouping of components into lines of text."""

from dataclasses import dataclass

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.io.pages.components import MIN_RELATIVE_CONTRAST, Components
from mark1.io.pages.filters import compute_quantile, filter_median, measure_alignment
from mark1.io.pages.pixels import PixelGroups

_MAX_CHARACTERS = 15_000
_SLOPES = np.linspace(-0.36, 0.36, 73)  # of the lines: ±20°
# Heights of components, as multiples of the page's typical height.
_MIN_LETTER_HEIGHT = 0.55
_MAX_LETTER_HEIGHT = 1.7
_MAX_HEADING_HEIGHT = 8.0
_MIN_SMALL_PRINT_HEIGHT = 0.25
_MIN_SPECK_COUNT = 15
_MIN_ISOLATED_CONTRAST = 36  # of 255
_MIN_ISOLATED_HEIGHT = 0.012  # of the picture's longer side; a smaller mark with no neighbours is dirt


@dataclass(frozen=True, eq=False)
class InkLine:
    """The components of one line. Lengths are in pixels of `Components`."""

    pixels: PixelGroups
    angle: float  # of the page's lines, in radians clockwise
    height: float  # of the capitals
    stroke_width: float
    path: tuple[Array, Array]  # the deskewed x and y of points along the line's centre


def find_lines(components: Components, page_side: int) -> list[InkLine]:
    """Return the lines from top to bottom. `page_side` is the picture's longer side, in its own pixels."""
    if (count := np.count_nonzero(components.votes)) > _MAX_CHARACTERS:
        raise InputError(f"a page must have at most {_MAX_CHARACTERS:,} characters, got about {count:,}; crop it")
    finder = _LineFinder(components, page_side)
    finder.add_lines(_MIN_LETTER_HEIGHT, _MAX_LETTER_HEIGHT, min_count=1)
    finder.add_lines(_MAX_LETTER_HEIGHT, _MAX_HEADING_HEIGHT, min_count=2)
    finder.add_lines(_MIN_SMALL_PRINT_HEIGHT, _MIN_LETTER_HEIGHT, min_count=4)
    return finder.collect_lines()


def _estimate_angle(components: Components) -> float:
    pixels = components.pixels
    height = components.estimate_typical(components.heights)
    is_thin = components.stroke_widths <= 2 * components.estimate_typical(components.stroke_widths)
    is_text = ((components.votes > 0) & is_thin & (components.heights < 2.5 * height))[pixels.groups]
    x, y = pixels.x[is_text], pixels.y[is_text]
    if not len(x) or np.ptp(x) < 3 * height:  # too short for a direction
        return 0.0
    scores = measure_alignment(x, y, _SLOPES, height / 3) * (1 - 0.15 * abs(_SLOPES))
    return float(np.arctan(_SLOPES[np.argmax(scores)]))


class _LineFinder:
    """Chains letters into lines, and assigns every other component to the nearest line."""

    def __init__(self, components: Components, page_side: int) -> None:
        self.components = components
        self.angle = _estimate_angle(components)
        pixels = components.pixels
        self.x, self.y = pixels.rotate_back(self.angle)
        self.left, self.right = pixels.compute_ranges(self.x)
        self.top, self.bottom = pixels.compute_ranges(self.y)
        self.center_x, self.center_y = (self.left + self.right) / 2, (self.top + self.bottom) / 2
        self.heights = self.bottom - self.top
        self.height = components.estimate_typical(self.heights)
        self.min_isolated_height = _MIN_ISOLATED_HEIGHT * page_side / components.scale
        self.contrasts = components.contrasts / components.estimate_typical(components.contrasts)

        widths = self.right - self.left
        self.is_ink = (self.contrasts > MIN_RELATIVE_CONTRAST) & (components.is_trusted | components.is_clear)
        # The edge of a sheet, or a rule that was missed, has too little ink for a row of letters.
        self.is_ink &= (widths < 3 * self.height) | (pixels.areas > 1.4 * widths * components.stroke_widths)
        stroke_width = components.estimate_typical(components.stroke_widths)
        # A dot is about as wide as the pen, unlike a punch hole or a speck of dust.
        is_dot = (components.stroke_widths < 2.5 * stroke_width) & (
            np.maximum(widths, self.heights) > 0.6 * stroke_width
        )
        is_disc = components.stroke_widths > np.maximum(2.5 * stroke_width, self.heights / 3.3)
        self.is_ink &= (components.is_stroke & ~is_disc) | is_dot

        is_certain = (components.votes > 0) & components.is_trusted & (components.clutter < 0.2)
        is_certain &= (components.complexities > 1.8) & (components.uprightness > 0.42)
        is_certain &= self.heights > 4.5 * components.stroke_widths
        heights = self.heights[is_certain & (self.heights > _MIN_LETTER_HEIGHT * self.height)]
        self.has_text = len(heights) >= 3 or np.count_nonzero(heights > 2 * self.min_isolated_height) == 2
        # Where specks are many, some overlap in the shape of a small letter.
        speck_heights = self.heights[~components.is_stroke & components.is_trusted]
        is_speckled = len(speck_heights) >= _MIN_SPECK_COUNT and not self.has_text
        self.max_cluster_height = 3.5 * compute_quantile(speck_heights, 0.9) if is_speckled else 0.0

        self.lines: list[tuple[float, float, tuple[Array, Array]]] = []  # the last three fields of InkLine
        self.line_indices = np.full(len(widths), -1)
        self.distances = np.full(len(widths), np.inf)  # to that line, in its heights
        self.crossed_lines: dict[int, list[int]] = {}  # of each tall component

    def add_lines(self, min_height: float, max_height: float, min_count: int) -> None:
        """Add the lines of at least `min_count` unassigned letters, whose relative heights are in the given range."""
        heights = self.heights / self.height
        is_letter = self.is_ink & (self.components.votes > 0) & (heights >= min_height) & (heights < max_height)
        is_letter &= self.heights > 2 * self.components.stroke_widths  # unlike a streak of grain or a dash
        is_letter[list(self.crossed_lines)] = False
        chains = self._chain_letters(np.flatnonzero(is_letter & (self.line_indices < 0)))
        for chain in sorted(chains, key=len, reverse=True):
            # A part of a letter, such as the top of a broken S, can start a chain within a longer line.
            if np.mean(self.distances[chain] < (0.8 if len(chain) < 3 else 0.6)) > 0.5:
                continue
            gaps = self.left[chain[1:]] - np.maximum.accumulate(self.right[chain])[:-1]
            runs = np.split(chain, np.flatnonzero(gaps > 2 * compute_quantile(self.heights[chain])) + 1)
            if runs := [run for run in runs if self._is_text(run, min_count)]:
                self._add_line(np.concatenate(runs))

    def _chain_letters(self, letters: Array) -> list[Array]:
        """From left to right, append each letter to the chain whose recent letters it overlaps most in y."""
        chains: list[list[int]] = []
        tops, bottoms = np.full((2, len(letters)), np.inf)
        for index in letters[np.argsort(self.left[letters])]:
            top, bottom, count = self.top[index], self.bottom[index], len(chains)
            overlaps = np.minimum(bottoms[:count], bottom) - np.maximum(tops[:count], top)
            best = int(overlaps.argmax()) if count else 0
            if count and overlaps[best] > 0.45 * min(bottom - top, bottoms[best] - tops[best]):
                chains[best].append(index)
                tops[best], bottoms[best] = (tops[best] + top) / 2, (bottoms[best] + bottom) / 2
            else:
                chains.append([index])
                tops[count], bottoms[count] = top, bottom
        return [np.array(chain) for chain in chains]

    def _is_text(self, run: Array, min_count: int) -> bool:
        """Return whether neighbouring letters are writing. The fewer they are, the more is asked of them."""
        components, heights = self.components, self.heights[run]
        height, contrast, clutter = heights.max(), components.contrasts[run].mean(), components.clutter[run].mean()
        if len(run) < 3 and height < self.max_cluster_height:
            return False
        is_large = height > 3 * self.min_isolated_height
        is_typical = self.has_text and height > 0.7 * self.height and self.contrasts[run].max() > 0.75
        # The grain of a table runs in one direction, as the strokes of a word do not.
        uprightness = np.average(components.uprightness[run], weights=components.pixels.areas[run])
        is_distinct = is_typical or (is_large and contrast > 2 * _MIN_ISOLATED_CONTRAST)
        if uprightness < (0.2 if is_distinct else 0.38) or clutter > 0.5:
            return False
        is_complex = bool(components.complexities[run].max() > 1.5)
        if components.is_trusted[run].mean() < 0.3:
            is_regular = compute_quantile(heights, 0.9) - compute_quantile(heights, 0.1) < 0.35 * height
            is_dark = compute_quantile(self.contrasts[run]) > 0.7 and contrast > 1.5 * _MIN_ISOLATED_CONTRAST
            return bool(len(run) >= 3 and is_complex and is_regular and is_dark and clutter < 0.08)
        count = np.maximum(1, (self.right - self.left)[run] // heights).sum()  # letters may touch
        if count + is_complex < min_count:
            return False
        is_dark = contrast > _MIN_ISOLATED_CONTRAST * (1 if is_large or self.has_text else 1.7)
        slenderness = compute_quantile(heights / components.stroke_widths[run])
        if len(run) >= 3 and is_complex and (self.has_text or (is_dark and slenderness > 3.7)):
            return True
        # Specks are small, and either stout or straight.
        is_letter = slenderness > 4.5 and (components.complexities[run].max() > 1.25 or is_typical)
        is_letter = is_large or (is_letter and height > self.min_isolated_height)
        return bool(is_letter and is_dark and self.contrasts[run].max() > 0.6)

    def _add_line(self, letters: Array) -> None:
        letters = letters[np.argsort(self.center_x[letters])]
        height = compute_quantile(self.heights[letters], 0.6)
        path = self.center_x[letters], filter_median(self.center_y[letters], min(5, len(letters)))
        line_index = len(self.lines)
        self.lines.append((height, compute_quantile(self.components.stroke_widths[letters]), path))

        is_near = self.is_ink & (self.bottom > path[1].min() - 2 * height) & (self.top < path[1].max() + 2 * height)
        is_near &= (self.right > self.left[letters].min() - height) & (self.left < self.right[letters].max() + height)
        near = np.flatnonzero(is_near)
        centers = np.interp(self.center_x[near], *path)
        is_tall = self.heights[near] > _MAX_LETTER_HEIGHT * max(height, self.height)
        for index in near[is_tall & (self.top[near] < centers) & (centers < self.bottom[near])]:
            self.crossed_lines.setdefault(index, []).append(line_index)
        distances = abs((self.center_y[near] - centers) / height + 0.1)  # accents lie above, so that side is nearer
        is_nearest = ~is_tall & (distances < np.minimum(self.distances[near], 0.9))
        self.line_indices[near[is_nearest]] = line_index
        self.distances[near[is_nearest]] = distances[is_nearest]

    def collect_lines(self) -> list[InkLine]:
        pixels = self.components.pixels
        line_indices = self.line_indices[pixels.groups]
        for index, crossed in self.crossed_lines.items():
            # Letters of adjacent lines touch, so each pixel goes to the nearer line.
            if self.heights[index] < (1.2 + len(crossed)) * 1.2 * self.height and self.components.is_trusted[index]:
                span = slice(*pixels.starts[index : index + 2])
                distances = [abs(self.y[span] - np.interp(self.x[span], *self.lines[line][2])) for line in crossed]
                line_indices[span] = np.array(crossed)[np.argmin(distances, axis=0)]
        order = np.argsort(line_indices.astype(np.int16), kind="stable")
        bounds = np.searchsorted(line_indices[order], np.arange(len(self.lines) + 1))
        lines = []
        for line, start, stop in zip(self.lines, bounds, bounds[1:], strict=False):
            if start < stop:
                members = order[start:stop]
                groups = np.concatenate([[0], np.cumsum(np.diff(pixels.groups[members]) > 0)])
                line_pixels = PixelGroups(pixels.x[members], pixels.y[members], pixels.ink[members], groups)
                lines.append(InkLine(line_pixels, self.angle, *line))
        return sorted(lines, key=lambda line: compute_quantile(line.path[1]))
