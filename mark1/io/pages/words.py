"""Division of lines into words, by the gaps between their characters."""

import numpy as np

from mark1._utils.typing import Array
from mark1.io.pages.filters import compute_quantile
from mark1.io.pages.lattice import Lattice

# Gaps are in line heights.
_MIN_SPACE = 0.21
_MAX_LETTER_GAP = 0.95
_MIN_SPACE_EXCESS = 0.16  # over the typical gap between letters


def assign_words(lattices: list[Lattice], paths: list[list[int]]) -> list[list[int]]:
    """Return the word index of each candidate on each line's path. One threshold serves the whole page."""
    gaps = [_measure_gaps(lattice, path) for lattice, path in zip(lattices, paths, strict=True)]
    threshold = _choose_threshold(np.concatenate([[], *gaps]))
    return [
        [0, *np.cumsum(line_gaps > threshold).tolist()][: len(path)]
        for line_gaps, path in zip(gaps, paths, strict=True)
    ]


def _measure_gaps(lattice: Lattice, path: list[int]) -> Array:
    if len(path) < 2:
        return np.empty(0)
    candidates = [lattice.candidates[index] for index in path]
    left = np.array([lattice.outlines[0, start:end].min(axis=0) for start, end, *_ in candidates])[1:]
    right = np.array([lattice.outlines[1, start:end].max(axis=0) for start, end, *_ in candidates])[:-1]
    box_gaps = left.min(axis=1) - right.max(axis=1)
    # The boxes of a kerned pair such as AV are closer than the letters look.
    clearances = np.minimum((left - right).min(axis=1), box_gaps + 0.12)
    # Kerning also narrows a space beside an open shape, such as T, A or L, and widens none.
    openness = np.minimum(left - right - box_gaps[:, None], 0.6).mean(axis=1)
    return (box_gaps + clearances) / 2 + 0.2 * openness


def _choose_threshold(gaps: Array) -> float:
    """Return a value between the gaps within words and the spaces, or above all `gaps` if they form one cluster."""
    letter_gaps = gaps[gaps < _MAX_LETTER_GAP]
    if not len(letter_gaps):
        return _MAX_LETTER_GAP
    typical = compute_quantile(letter_gaps)
    if len(letter_gaps) < 4:  # too few to tell their own spacing
        typical = min(typical, 0.3)
    lowest = max(_MIN_SPACE, typical + _MIN_SPACE_EXCESS, 1.6 * typical)
    lowest += 0.1 * (len(letter_gaps) < 8)  # a single word is the likelier
    threshold = lowest
    for _ in range(4):
        spaces = gaps[gaps > threshold]
        if len(spaces):
            space = min(compute_quantile(spaces), typical + 0.8)
            threshold = max(lowest, (typical + space) / 2)
    return float(min(threshold, _MAX_LETTER_GAP))
