"""Slides of letters, one for each letter in each font."""

from collections.abc import Sequence

import numpy as np

from mark1._utils.errors import InputError, format_list
from mark1._utils.files import AnyPath
from mark1.stimuli.alphabets import parse_alphabet
from mark1.stimuli.fonts import FAMILIES, Font, find_fonts
from mark1.stimuli.optics import Frame, Optics
from mark1.stimuli.slides import Slides, check_slide_count


def letters(
    alphabet: str | Sequence[str] = "latin",
    faces: AnyPath | Sequence[AnyPath] | None = None,
    *,
    rows: int = 20,
    columns: int = 20,
    frame: Frame = "ink",
    size: float = 0.8,
    stroke: float = 1,
) -> Slides:
    """Draw each letter of an alphabet in each font.

    Parameters
    ----------
    alphabet : str or sequence of str
        Names such as "greek", "digits" or "polish", ranges such as "A-F", or the characters themselves. An item of a
        sequence is one class, such as "CH", unless it names an alphabet.
    faces : str, path or sequence of them, optional
        Fonts such as "stix-bold", families such as "dejavu-sans", the names of installed fonts, or font files. By
        default, every bundled font that has all the letters.
    rows, columns : int
        The size of the retina, in cells.
    frame : {"ink", "upright", "whole"}
        How a letter is centred and scaled, as for `images`.
    size : float
        The fraction of the retina that a letter spans, from 0.05 to 1.
    stroke : float
        Thinner strokes are widened to this many cells, from 1 to 16.

    Returns
    -------
    Slides
        All the letters in the first font, then in the second, and so on. Each letter is its own label.

    Raises
    ------
    InputError
        If an alphabet or font is unknown, a font lacks a letter, or a setting is out of range.

    Examples
    --------
    >>> import mark1
    >>> mark1.letters("A-C", ["stix-bold", "cm-sans"]).labels.tolist()
    ['A', 'B', 'C', 'A', 'B', 'C']
    """
    optics = Optics.from_mapping({"rows": rows, "columns": columns, "frame": frame, "size": size, "stroke": stroke})
    classes = parse_alphabet(alphabet)
    return draw_letters(classes, choose_fonts(classes, list_font_names(faces)), optics)


def list_font_names(faces: AnyPath | Sequence[AnyPath] | None) -> list[str] | None:
    if faces is None:
        return None
    return [str(name) for name in faces] if isinstance(faces, list | tuple) else [str(faces)]


def choose_fonts(classes: Sequence[str], names: Sequence[str] | None) -> list[Font]:
    """Return the named fonts, which must have every letter, or by default all bundled fonts that do."""
    if names is None:
        return _choose_bundled_fonts(classes)
    fonts = find_fonts(names)
    if not fonts:
        raise InputError("faces must name at least one font, got an empty list; omit it to use the bundled fonts")
    for font in fonts:
        if missing := font.find_missing_letters(classes):
            raise InputError(f"{font.name} has no glyph for {_format_letters(missing)}; choose another font")
    return fonts


def _choose_bundled_fonts(classes: Sequence[str]) -> list[Font]:
    missing_by_font = {font: font.find_missing_letters(classes) for font in find_fonts(FAMILIES)}
    fonts = [font for font, missing in missing_by_font.items() if not missing]
    if not fonts:
        fewest_missing = min(missing_by_font.values(), key=len)
        raise InputError(
            f"no bundled font has {_format_letters(fewest_missing)}; set faces to a font file that does, "
            "or to the name of an installed font"
        )
    return fonts


def _format_letters(classes: Sequence[str]) -> str:
    return format_list(f"{letter!r} (U+{ord(letter[0]):04X})" for letter in classes)


def draw_letters(classes: tuple[str, ...], fonts: Sequence[Font], optics: Optics) -> Slides:
    check_slide_count(len(classes) * len(fonts), optics.rows * optics.columns)
    glyphs = (font.render_letter(letter) for font in fonts for letter in classes)
    shades = np.concatenate([optics.project_pictures(glyph[None], light=True) for glyph in glyphs])
    targets = np.tile(np.arange(len(classes)), len(fonts))
    return Slides.from_shades(shades, optics, classes, targets)
