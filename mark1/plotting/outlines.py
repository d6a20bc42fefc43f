"""Cached outlines and sizes of lines of text. They are unhinted, so that one serves every font size."""

import re
from functools import cache, cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ft2font import FT2Font, Kerning, LoadFlags
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from mark1._utils.typing import Array

OUTLINE_EM = text_to_path.FONT_SCALE  # the font size of every outline
# Latin, Greek, Cyrillic, punctuation and symbols: one glyph for each character, from left to right.
_UNSHAPED_TEXT = re.compile("[ -~\xae-\u024f\u0391-\u0482\xb7\u2010-\u2027\u2190-\u25ff]+")


class Outline(NamedTuple):
    """Sizes are in ems: multiples of the font size."""

    path: Path  # at a font size of `OUTLINE_EM`
    width: float
    height: float
    descent: float


class _Glyph(NamedTuple):
    font_index: Any
    vertices: Array  # (n, 2)
    codes: Array  # (n,)
    advance: float
    bottom: float
    top: float


class Face:
    """A font of any size."""

    def __init__(self, properties: FontProperties, file: str) -> None:
        self._properties = properties
        self._file = file
        self._get_glyph = cache(self._load_glyph)
        self.get_outline = lru_cache(4096)(self._build_outline)

    @cached_property
    def line_ems(self) -> tuple[float, ...] | None:
        """The ascent, descent and line gap, or None if the font has no OS/2 table."""
        font = get_font(self._file)
        if table := font.get_sfnt_table("OS/2"):
            font_units = table["sTypoAscender"], -table["sTypoDescender"], table["sTypoLineGap"]
            return tuple(length / font.units_per_EM for length in font_units)
        return None

    def _build_outline(self, text: str) -> Outline:
        """Join cached glyphs where that is possible, which is ten times as fast as matplotlib's text shaping."""
        glyphs = [self._get_glyph(character) for character in text] if _UNSHAPED_TEXT.fullmatch(text) else []
        if not glyphs or not all(glyph.font_index for glyph in glyphs):
            sizes = text_to_path.get_text_width_height_descent(text, self._properties, ismath=False)
            vertices: Any
            vertices, codes = text_to_path.get_text_path(self._properties, text)
            return Outline(Path(vertices, codes), *np.divide(sizes, OUTLINE_EM))
        font = self._get_sized_font()
        pitches = (
            left.advance + font.get_kerning(left.font_index, right.font_index, Kerning.UNFITTED) / 64
            for left, right in pairwise(glyphs)
        )
        offsets = list(accumulate(pitches, initial=0.0))
        vertices = np.concatenate([glyph.vertices for glyph in glyphs])
        vertices[:, 0] += np.repeat(offsets, [len(glyph.vertices) for glyph in glyphs])
        bottom, top = min(glyph.bottom for glyph in glyphs), max(glyph.top for glyph in glyphs)
        sizes = offsets[-1] + glyphs[-1].advance, top - bottom, -bottom
        path = Path(vertices, np.concatenate([glyph.codes for glyph in glyphs]))
        return Outline(path, *(size / OUTLINE_EM for size in sizes))

    def _load_glyph(self, character: str) -> _Glyph:
        font = self._get_sized_font()
        font_index = font.get_char_index(ord(character))
        glyph = font.load_glyph(font_index, LoadFlags.NO_HINTING)
        _, bottom, _, top = glyph.bbox
        return _Glyph(font_index, *font.get_path(), glyph.linearHoriAdvance / 65536, bottom / 64, top / 64)

    def _get_sized_font(self) -> FT2Font:
        font = get_font(self._file)  # shared with matplotlib, which sets its own size and transform
        font.set_size(OUTLINE_EM, 72)
        return font


def find_face(properties: FontProperties) -> Face:
    """Find a font at one fixed size, since matplotlib scores every installed font again for each size."""
    properties = properties.copy()
    properties.set_size(OUTLINE_EM)
    return _get_face(properties, findfont(properties))


_get_face = lru_cache(64)(Face)
