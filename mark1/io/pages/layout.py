"""The lines, words and glyphs of a page."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from mark1._utils.typing import Array
from mark1.io.pages.candidates import build_lattice, build_single_lattice, measure_spacing
from mark1.io.pages.crops import find_plain_ink
from mark1.io.pages.glyphs import Box as Box
from mark1.io.pages.glyphs import Glyph as Glyph
from mark1.io.pages.lattice import Lattice
from mark1.io.pages.lines import find_lines
from mark1.io.pages.paper import Darkness, measure_darkness
from mark1.io.pages.rules import remove_rules
from mark1.io.pages.survey import find_components
from mark1.io.pages.underlines import remove_underlines
from mark1.io.pages.words import assign_words

_HEAP_BLOCK_SIZE = 30 << 20  # bytes; just under the limit of glibc's dynamic M_MMAP_THRESHOLD


@dataclass(frozen=True)
class Word:
    glyphs: tuple[Glyph, ...]


@dataclass(frozen=True)
class Line:
    words: tuple[Word, ...]  # the cheapest path through `lattice`
    lattice: Lattice


@dataclass(frozen=True)
class PageLayout:
    lines: tuple[Line, ...]


def segment_page(picture: Array, scale: float = 1.0) -> PageLayout:
    """Segment (height, width) uint8 brightness by geometry alone. Boxes are multiplied by `scale`."""
    lattices = build_lattices(picture, scale)
    paths = [lattice.find_best_path() for lattice in lattices]
    lines = []
    for lattice, path, word_indices in zip(lattices, paths, assign_words(lattices, paths), strict=True):
        groups = groupby(zip(word_indices, path, strict=True), lambda pair: pair[0])
        if words := tuple(Word(tuple(lattice.candidates[index].glyph for _, index in word)) for _, word in groups):
            lines.append(Line(words, lattice))
    return PageLayout(tuple(lines))


def build_lattices(picture: Array, scale: float) -> list[Lattice]:
    """Return the candidate characters of each line, from top to bottom. The arguments are those of `segment_page`."""
    # Once a block this large is freed, glibc reuses its heap for the filters' arrays, which halves their time.
    np.empty(_HEAP_BLOCK_SIZE, np.uint8)
    if (plain_ink := find_plain_ink(picture)) is None:
        darkness = remove_rules(measure_darkness(picture))
    elif plain_ink.is_single:
        return [build_single_lattice(plain_ink.levels, scale)]
    else:
        darkness = Darkness.from_plain_levels(plain_ink.levels)
    components = find_components(darkness)
    if components is None or not (lines := find_lines(components, max(picture.shape))):
        return []
    lines = [remove_underlines(line) for line in lines]
    spacing = measure_spacing(lines)
    origin, size = scale * np.array([components.origin, picture.shape[::-1]])
    return [build_lattice(line, spacing, origin, scale * components.scale, size) for line in lines]
