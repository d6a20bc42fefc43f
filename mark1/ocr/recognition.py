"""The choice among candidate cuts and merges, by how well the meters support each."""

import re
import unicodedata

import numpy as np

from mark1._utils.typing import Array
from mark1.facade.machine import Machine
from mark1.io.pages.filters import compute_quantile
from mark1.io.pages.glyphs import GLYPH_SIDE
from mark1.io.pages.lattice import Lattice
from mark1.io.pages.priors import ACCENT_SKIP_COST
from mark1.machine.reading import Reading
from mark1.stimuli.slides import Label, Slides

# The cost of a slide for each unit by which it falls short of the page's typical character.
_MARGIN_WEIGHT = 2.5  # the lead over the runner-up
_STRENGTH_WEIGHT = 6.0  # the agreement with the best word
_COSINE_WEIGHT = 8.0  # the same, over the most that meters of this size could agree
_MIN_TYPICAL_COUNT = 5  # of characters; fewer are compared with the best candidate instead


def choose_paths(machine: Machine, lattices: list[Lattice]) -> tuple[list[list[int]], Slides]:
    """Return the indices of the chosen candidates in each lattice, and their slides in reading order."""
    candidates = [candidate for lattice in lattices for candidate in lattice.candidates]
    # The blank picture at the end keeps the batch from being empty.
    pictures = np.array([*(candidate.glyph.picture for candidate in candidates), np.zeros((GLYPH_SIDE,) * 2, np.uint8)])
    shades = machine.optics.project_pictures(pictures, light=False)
    slides = Slides.from_shades(shades, machine.optics, ("",), np.zeros(len(shades)))[:-1]
    reading = machine.read(slides)
    offsets = np.cumsum([0, *(len(lattice.candidates) for lattice in lattices)])

    def find_paths(costs: Array) -> tuple[list[list[int]], list[int]]:
        paths = [lattice.find_best_path(costs[offset:]) for lattice, offset in zip(lattices, offsets, strict=False)]
        return paths, [offset + index for path, offset in zip(paths, offsets, strict=False) for index in path]

    costs = np.array([candidate.cost for candidate in candidates])
    paths, chosen = find_paths(costs)
    if chosen:
        costs += _compute_reading_costs(reading, chosen)
        for index, (candidate, label) in enumerate(zip(candidates, reading.labels, strict=True)):
            if candidate.is_mark and _is_punctuation(label):
                costs[index] = 0
            elif candidate.has_accent and _is_unaccented(label):
                costs[index] += ACCENT_SKIP_COST + 1  # so the mark is dropped as a speck
        paths, chosen = find_paths(costs)
    return paths, slides[np.array(chosen, int)]


def _compute_reading_costs(reading: Reading, typical_indices: list[int]) -> Array:
    """Return how unlike a character each slide is, compared with those at `typical_indices`. The volts cancel."""
    _, best, second = rank_classes(reading)
    meters = reading.meters
    cosines = best / np.maximum(np.linalg.norm(meters, axis=1) * np.sqrt(meters.shape[1]), 1e-9)

    def compute_shortfalls(values: Array) -> Array:
        has_many = len(typical_indices) >= _MIN_TYPICAL_COUNT
        typical = compute_quantile(values[typical_indices]) if has_many else 0.95 * values.max()
        return 1 - values / typical if typical > 0 else np.zeros(len(values))

    costs = _MARGIN_WEIGHT * compute_shortfalls(best - second).clip(0, 1)
    costs += _STRENGTH_WEIGHT * compute_shortfalls(best).clip(-0.1, 1)
    return costs + _COSINE_WEIGHT * compute_shortfalls(cosines).clip(-0.05, 0.3)


def rank_classes(reading: Reading) -> tuple[Array, Array, Array]:
    """Return the (n, 2) labels that agree best and next best with the meters, and the volts of each agreement.

    With one class, the second label is None, and its agreement is zero.
    """
    agreement = reading.compute_agreement()
    ranks = np.argsort(-agreement, axis=1, kind="stable")[:, :2]
    volts = np.take_along_axis(agreement, ranks, axis=1)
    if ranks.shape[1] == 1:
        ranks, volts = np.pad(ranks, ((0, 0), (0, 1)), constant_values=-1), np.pad(abs(volts), ((0, 0), (0, 1)))
    return reading.code.choice_labels[ranks], volts[:, 0], volts[:, 1]


def _is_unaccented(label: Label | None) -> bool:
    return re.fullmatch("[0-9A-Za-hk-z]", str(label)) is not None


def _is_punctuation(label: Label | None) -> bool:
    return isinstance(label, str) and len(label) == 1 and unicodedata.category(label)[0] in "PS"
