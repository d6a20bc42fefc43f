"""The costs of characters by their geometry, on the scale of negative log probabilities.

Lengths are in line heights, and y is measured down from the line's centre. The weights, with those of the meters in
`mark1.ocr.recognition`, were fitted to generated printed and pen-written pages.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mark1._utils.typing import Array

ACCENT_SKIP_COST = 3.0
_MAX_FRAGMENTS = 9  # of one character
_MAX_COST = 9.0  # of a candidate that is worth reading
_MAX_MARK_SIZE = 0.42  # of a speck, an accent or a punctuation mark
_MAX_WIDTH = 2.4
_MIN_GAP = 0.1  # the unit of gaps where the typical one is less


class Spacing(NamedTuple):
    """The typical geometry of a page's letters."""

    slant: float  # of the stems: the shift to the right for each unit up
    width: float
    gap: float
    character_cost: float = 0.0  # added for each character


class Ranges(NamedTuple):
    """The fields of a line's candidates but for their glyphs, as arrays."""

    starts: Array
    ends: Array
    costs: Array
    is_mark: Array
    has_accent: Array


@dataclass(frozen=True, eq=False)
class Fragments:
    """The fragments of a line, from left to right."""

    left: Array
    right: Array
    top: Array
    bottom: Array
    masses: Array  # the length of the strokes
    cut_costs: Array  # the strokes cut by a boundary before each one
    has_left_cut: Array
    has_right_cut: Array

    @property
    def is_cut(self) -> Array:
        return self.has_left_cut | self.has_right_cut

    @cached_property
    def is_mark(self) -> Array:
        """True for specks, accents, punctuation, and the short strokes of a letter."""
        widths, centers = self.right - self.left, (self.left + self.right) / 2
        is_small = (widths < 0.8) & (self.bottom - self.top < _MAX_MARK_SIZE)
        is_comma = (self.top > 0.1) & (widths < _MAX_MARK_SIZE)
        # The upper part of ! or ? ends above a dot on the baseline.
        is_dot = is_small & (widths < 0.3) & (self.top > 0.15) & (abs(self.bottom - 0.5) < 0.12)
        is_raised = (self.top < -0.35) & (self.bottom < 0.32) & (widths < 0.75) & (self.masses < 1.6)
        is_above_dot = np.zeros_like(is_dot)
        for shift in -1, 1:
            is_aligned = (abs(np.roll(centers, shift) - centers) < 0.15) & (np.roll(self.top, shift) > self.bottom)
            is_above_dot |= is_raised & is_aligned & np.roll(is_dot, shift)
        return is_small | is_comma | is_above_dot

    @cached_property
    def is_within_letter(self) -> Array:
        """True for the marks that lie within the width of a letter."""
        letters = np.flatnonzero(~self.is_mark)
        letters = letters[np.argsort(self.left[letters])]
        centers = (self.left + self.right) / 2
        reaches = np.maximum.accumulate(np.concatenate([[-np.inf], self.right[letters]]))
        margins = np.where(self.bottom < -0.45, 0.22, 0.1)  # the dots of Ï lie beside its stem
        return self.is_mark & (centers - margins < reaches[np.searchsorted(self.left[letters], centers + margins)])

    @cached_property
    def is_accent(self) -> Array:
        return self.is_within_letter & (self.bottom < -0.4) & (self.masses > 0.04)

    def compute_skip_costs(self, spacing: Spacing) -> Array:
        """Return the cost of dropping each fragment as a speck or as punctuation."""
        mark_costs = 0.1 + np.where(self.is_within_letter, 8, 2) * _clip_negative(self.masses - 0.15)
        costs = np.where(self.is_mark, mark_costs, 4.0 + spacing.character_cost + 4.0 * self.masses)
        costs += 5.0 * self.is_mark * _clip_negative(self.masses - 0.25) * (self.bottom - self.top < 0.25)  # a bar
        return np.where(self.is_accent, ACCENT_SKIP_COST, costs) + 4 * self.is_cut

    def list_ranges(self, spacing: Spacing) -> Ranges:
        """Return the ranges of fragments that may be one character, sorted by their ends."""
        count = len(self.left)
        # Column k of each array describes the k + 1 fragments from the row's index on.
        last = np.arange(count)[:, None] + np.arange(_MAX_FRAGMENTS)
        members = np.minimum(last, count - 1)
        left, top = (np.minimum.accumulate(values[members], axis=1) for values in (self.left, self.top))
        right, bottom = (np.maximum.accumulate(values[members], axis=1) for values in (self.right, self.bottom))
        widths, heights, masses = right - left, bottom - top, np.cumsum(self.masses[members], axis=1)
        is_mark = np.logical_and.accumulate(self.is_mark[members], axis=1) & (masses < 1.7)
        is_mark[:, 2:] &= (heights[:, 2:] < 0.8) | (masses[:, 2:] < 0.9)  # unlike the bars of Ξ
        has_accent = np.logical_or.accumulate(self.is_accent[members], axis=1)

        costs = _compute_size_costs(widths, heights, masses, spacing) + 2.0 * is_mark
        costs += self._compute_boundary_costs(spacing)[:, None]
        # Joining separate components costs in proportion to the gap, and more if each is as tall as a letter.
        added = members[:, 1:]
        gaps = _clip_negative(self.left[added] - right[:, :-1] + 0.03) / max(spacing.gap, _MIN_GAP)
        are_tall = np.minimum(heights[:, :-1], (self.bottom - self.top)[added]) > 0.7
        costs[:, 1:] += np.cumsum(~self.has_left_cut[added] * np.where(are_tall, 5.0, 2.5) * gaps, axis=1)

        is_speck = (self.right - self.left < 0.22) & (self.bottom - self.top < 0.22) & ~self.is_accent & ~self.is_cut
        costs += np.cumsum(is_speck[members], axis=1) * ~is_mark

        is_plausible = (costs < _MAX_COST) & (widths < _MAX_WIDTH) & (last < count)
        is_plausible[:, 0] = True
        starts, lengths = np.nonzero(is_plausible)
        order = np.argsort(starts + lengths, kind="stable")
        index = starts[order], lengths[order]
        return Ranges(
            index[0], last[index] + 1, costs[index] + spacing.character_cost, is_mark[index], has_accent[index]
        )

    def _compute_boundary_costs(self, spacing: Spacing) -> Array:
        """Return the cost of starting a character at each fragment."""
        # Where letters stand well apart, few touch.
        cut_cost = 0.2 + 6.0 * min(max(spacing.gap - 0.05, 0), 0.25)
        costs = np.where(self.cut_costs > 0, cut_cost + 2.5 * self.cut_costs, 0)
        gaps, widths = self.left[1:] - self.right[:-1], self.right - self.left
        overlaps = np.clip(-gaps / np.minimum(widths[:-1], widths[1:]) - 0.3, 0, 1)
        closeness = np.clip(1 - gaps / max(spacing.gap, _MIN_GAP), 0, 1) * min(max(spacing.gap, 0), 0.3)
        are_letters = (self.cut_costs[1:] == 0) & ~self.is_mark[:-1] & ~self.is_mark[1:]
        costs[1:] += are_letters * (3.7 * overlaps + 6.0 * closeness)
        return costs


def _compute_size_costs(widths: Array, heights: Array, masses: Array, spacing: Spacing) -> Array:
    """Return the cost of being wider, narrower, lower, lighter or heavier than a letter."""
    excess = _clip_negative(widths / spacing.width - 1.2)
    costs = 2.5 * (excess + excess**2 + _clip_negative(widths - max(1.3, 1.3 * spacing.width)))
    costs += 3.0 * _clip_negative(0.6 - widths / spacing.width) + 3.0 * _clip_negative(0.85 - heights)
    return costs + 4.0 * _clip_negative(0.6 - masses) + 3.0 * _clip_negative(masses - 4.2)


def _clip_negative(values: Array) -> Array:
    return np.maximum(values, 0)
