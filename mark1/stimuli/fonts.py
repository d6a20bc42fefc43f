"""Fonts: those that are bundled with matplotlib or installed, by name, and users' font files."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mark1._utils.errors import InputError, suggest_name
from mark1._utils.files import as_path
from mark1._utils.typing import Array
from mark1.io.scenario_paths import is_font_file

_MARGIN = 2  # pixels
_FONT_SIZE = 96  # pixels
_STYLES = ("regular", "bold", "italic", "bold-italic")


def _map_styles(*file_stems: str) -> dict[str, str]:
    return dict(zip(_STYLES, file_stems, strict=True))


# matplotlib's other fonts draw symbols or boxes for A–Z.
FAMILIES = {
    "dejavu-sans": _map_styles("DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSans-BoldOblique"),
    "dejavu-mono": _map_styles(
        "DejaVuSansMono", "DejaVuSansMono-Bold", "DejaVuSansMono-Oblique", "DejaVuSansMono-BoldOblique"
    ),
    "dejavu-serif": _map_styles("DejaVuSerif", "DejaVuSerif-Bold", "DejaVuSerif-Italic", "DejaVuSerif-BoldItalic"),
    "stix": _map_styles("STIXGeneral", "STIXGeneralBol", "STIXGeneralItalic", "STIXGeneralBolIta"),
    "cm": {
        "regular": "cmr10",
        "bold": "cmb10",
        "italic": "cmti10",
        "math-italic": "cmmi10",
        "sans": "cmss10",
        "typewriter": "cmtt10",
    },
}
_FILE_STEMS = {f"{family}-{style}": stem for family, styles in FAMILIES.items() for style, stem in styles.items()}


@dataclass(frozen=True)
class Font:
    name: str
    path: Path
    index: int = 0  # of the face in a collection

    def find_missing_letters(self, letters: Iterable[str]) -> list[str]:
        from matplotlib.ft2font import FT2Font

        try:
            font = FT2Font(str(self.path), face_index=self.index)
        except (OSError, RuntimeError) as error:
            raise InputError(f"{self.path}: not a readable font file ({error})") from None
        is_tex_font = self.name.startswith("cm-") and self.name in _FILE_STEMS

        def has_glyphs(letter: str) -> bool:
            # Beyond ASCII letters and digits, TeX's fonts have other glyphs at a character's code.
            if is_tex_font and not (letter.isascii() and letter.isalnum()):
                return False
            return all(font.get_char_index(ord(character)) for character in letter)

        return [letter for letter in letters if not has_glyphs(letter)]

    def render_letter(self, letter: str) -> Array:
        """Return a (height, width) uint8 picture of `letter`, with ink at 255 on a background of 0."""
        left, top, right, bottom = map(int, self._pillow_font.getbbox(letter, mode="L"))
        image = Image.new("L", (right - left + 2 * _MARGIN, bottom - top + 2 * _MARGIN))
        ImageDraw.Draw(image).text((_MARGIN - left, _MARGIN - top), letter, 255, self._pillow_font)
        picture = np.asarray(image)
        if not picture.any():
            raise InputError(f"{self.name} has a blank glyph for {letter!r}; omit the letter or the font")
        return picture

    @cached_property
    def _pillow_font(self) -> ImageFont.FreeTypeFont:
        # The basic layout is the one that every build of Pillow has.
        return ImageFont.truetype(self.path, _FONT_SIZE, self.index, layout_engine=ImageFont.Layout.BASIC)


def find_fonts(names: Iterable[str]) -> list[Font]:
    """Resolve font names, family names and paths of font files to distinct fonts, in order."""
    fonts = []
    for text in names:
        name = text.strip().lower().replace(" ", "-")
        if is_font_file(name):
            fonts.append(Font(Path(text).name, as_path(text)))
        elif name in FAMILIES:
            fonts += [_get_bundled_font(f"{name}-{style}") for style in FAMILIES[name]]
        elif name in _FILE_STEMS:
            fonts.append(_get_bundled_font(name))
        else:
            fonts += _find_installed_fonts(text)
    return list(dict.fromkeys(fonts))


def _find_installed_fonts(text: str) -> list[Font]:
    """Return every style of the family that `text` names, or the one font that it names with its style."""
    from matplotlib.font_manager import findSystemFonts
    from matplotlib.ft2font import FT2Font

    name = _fold_font_name(text)
    matches: dict[str, Font] = {}
    families = set()
    # matplotlib's own list is cached, and so lacks a font that was installed later.
    for path in sorted(findSystemFonts()):
        with suppress(OSError, RuntimeError):  # not a readable font
            for index in range(FT2Font(path).num_faces):
                face = FT2Font(path, face_index=index)
                full_name = f"{face.family_name} {face.style_name}"
                families.add(face.family_name)
                if name in map(_fold_font_name, (face.family_name, full_name)):
                    matches.setdefault(full_name, Font(full_name, Path(path), index))
    if not matches:
        known_names = [*FAMILIES, *_FILE_STEMS]
        close_names = get_close_matches(text.title(), sorted(families), 1, 0.75)
        hint = f"did you mean {close_names[0]!r}?" if close_names else suggest_name(text.lower(), known_names)
        raise InputError(f"unknown font {text!r}, neither bundled nor installed; {hint}")
    return [matches[full_name] for full_name in sorted(matches)]


def _fold_font_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _get_bundled_font(name: str) -> Font:
    import matplotlib

    return Font(name, Path(matplotlib.get_data_path(), "fonts", "ttf", f"{_FILE_STEMS[name]}.ttf"))
