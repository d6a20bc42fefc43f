"""Finding an installed font that has a glyph for a character."""

from functools import cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

DEFAULT_FAMILY = "DejaVu Sans"


@cache
def find_family(character: str) -> str | None:
    """Return `DEFAULT_FAMILY` if it has a glyph for `character`, or else any installed family that does."""
    if has_glyph(DEFAULT_FAMILY, "normal", character):
        return DEFAULT_FAMILY
    if not character.isprintable():
        return None
    return next((family for family in _list_families() if has_glyph(family, "normal", character)), None)


@cache
def _list_families() -> list[str]:
    """List the families with an upright regular face, sans-serif ones first. Last Resort draws only boxes."""
    names = {font.name for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal")}
    return sorted((name for name in names if "Last" not in name), key=lambda name: ("Sans" not in name, name))


@cache
def has_glyph(family: str, weight: str, character: str) -> bool:
    font = get_font(find_font_file(family, weight))
    return bool(font.get_char_index(ord(character)))


def find_font_file(family: str, weight: str = "normal") -> str:
    return findfont(FontProperties(family=[family], weight=weight))
