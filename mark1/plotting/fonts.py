"""Font selection for users' labels: DejaVu Sans, with any installed font as a fallback for the glyphs that it lacks."""

from functools import lru_cache
from typing import Any

from matplotlib.font_manager import FontProperties

from mark1._utils.font_fallback import DEFAULT_FAMILY, find_family, has_glyph
from mark1.plotting.outlines import find_face


def escape_missing_glyphs(text: str) -> str:
    """Replace each character that no installed font has by its code point."""
    return "".join(character if find_family(character) else f"[U+{ord(character):04X}]" for character in text)


def select_font(text: str, bold: bool = False) -> dict[str, Any]:
    """Return the `Text` properties of the font families that cover `text`.

    The generic family is for a viewer of SVG that has none of the others.
    """
    fallbacks = {find_family(character) or DEFAULT_FAMILY for character in text} - {DEFAULT_FAMILY}
    # matplotlib logs a warning for each family that lacks a bold face.
    bold = bold and all(has_glyph(DEFAULT_FAMILY, "bold", character) for character in text)
    return {
        "fontfamily": [DEFAULT_FAMILY, *sorted(fallbacks), "sans-serif"],
        "fontweight": "bold" if bold else "normal",
    }


@lru_cache(4096)
def measure_text_width(text: str, bold: bool = False) -> float:
    """Return the width of one line in ems: multiples of its font size."""
    font = select_font(text, bold)
    return find_face(FontProperties(family=font["fontfamily"], weight=font["fontweight"])).get_outline(text).width
