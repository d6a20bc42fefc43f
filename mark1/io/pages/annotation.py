"""A page with a box, a caption and a doubt bar drawn on each character."""

import math
import statistics
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mark1._utils.errors import InputError
from mark1._utils.escaping import escape_controls
from mark1._utils.files import AnyPath, as_path, open_atomic
from mark1._utils.typing import Array
from mark1.io.pages.layout import Box

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
# Blue and amber are safe for colour-blind readers. Each pair is a fill and the text on it.
_DEFAULT_COLORS = "#0b63b6", "#ffffff"
_HIGHLIGHT_COLORS = "#f59b00", "#111517"
_BAR_COLOR = "#c2300a"
_LEGEND_COLORS = "#232a2d", "#f2e9d3"
# In pixels of the output.
_MIN_CHARACTER_HEIGHT = 44
_MIN_SIDE = 480
_MAX_SIDE = 4096
_MIN_CAPTION_HEIGHT = 12
# To a character's height. Between these, a caption leaves room for the bar of the line above.
_CAPTION_HEIGHT_RATIOS = 0.3, 0.46
_MAX_GAP_SAMPLES = 100  # boxes


class Annotation(NamedTuple):
    box: Box  # in pixels of the source
    caption: str = ""
    doubt: float | None = None  # from 0 to 1; None draws no bar
    is_highlighted: bool = False


class AnnotatedPage(NamedTuple):
    image: Image.Image
    boxes: list[Box]  # of the annotations, in pixels of `image`


def draw_annotations(
    picture: Array, scale: float, annotations: Sequence[Annotation], legend: str = ""
) -> AnnotatedPage:
    """Draw on (height, width) uint8 brightness, enlarged until the captions are legible, above one line of `legend`.

    `scale` is the number of source pixels for each pixel of `picture`.
    """
    height, width = picture.shape
    box_heights = [(box[3] - box[1]) / scale for box, *_ in annotations]
    character_height = max(1, statistics.median(box_heights or [_MIN_CHARACTER_HEIGHT]))
    long_side = max(height, width)
    zoom = min(max(1, _MIN_CHARACTER_HEIGHT / character_height, _MIN_SIDE / long_side), _MAX_SIDE / long_side)
    line_gap = _measure_line_gap([annotation.box for annotation in annotations]) / scale
    caption_ratio = float(np.clip(0.7 * line_gap / character_height, *_CAPTION_HEIGHT_RATIOS))
    caption_height = max(_MIN_CAPTION_HEIGHT, round(caption_ratio * character_height * zoom))
    caption_height = min(caption_height, round(long_side * zoom / 10))  # one letter may fill the picture
    background = Image.fromarray(picture).resize(
        (math.ceil(width * zoom), math.ceil(height * zoom)), Image.Resampling.BILINEAR
    )

    # Margins hold the captions and bars of characters at the picture's edge.
    factor = zoom / scale
    top = max([0, *(caption_height * 5 // 4 - round(box[1] * factor) for box, *_ in annotations)])
    bottom = max([background.height, *(round(box[3] * factor) + caption_height // 2 for box, *_ in annotations)])
    image_width = max(background.width, _MIN_SIDE)
    left = (image_width - background.width) // 2
    legend_height = max(24, image_width // 36) if legend else 0
    image = Image.new("RGB", (image_width, top + bottom + legend_height), _LEGEND_COLORS[0])
    image.paste(background, (left, top))

    boxes = []
    draw = ImageDraw.Draw(image)
    for annotation in annotations:
        x0, y0, x1, y1 = (round(coordinate * factor) for coordinate in annotation.box)
        boxes.append((left + x0, top + y0, left + x1, top + y1))
    # The narrowest boxes come last, because their captions overhang their neighbours'.
    for box, annotation in sorted(zip(boxes, annotations, strict=True), key=lambda pair: pair[0][0] - pair[0][2]):
        _draw_annotation(draw, annotation._replace(box=box), caption_height)
    if legend:
        _draw_text(draw, legend, (0, top + bottom, image_width, image.height), 0.5, _LEGEND_COLORS)
    return AnnotatedPage(image, boxes)


def _measure_line_gap(boxes: list[Box]) -> float:
    """Return the median distance from a box to the nearest one above it, or infinity for a single line."""
    lefts, tops, rights, bottoms = np.reshape(boxes, (-1, 4)).T
    gaps = []
    for left, top, right, _ in boxes[:: len(boxes) // _MAX_GAP_SAMPLES + 1]:
        is_above = (lefts < right) & (rights > left) & (tops + bottoms < 2 * top)
        if is_above.any():
            gaps.append(top - bottoms[is_above].max())
    return float(np.median(gaps)) if gaps else math.inf


def _draw_annotation(draw: ImageDraw.ImageDraw, annotation: Annotation, caption_height: int) -> None:
    colors = _HIGHLIGHT_COLORS if annotation.is_highlighted else _DEFAULT_COLORS
    line_width = max(1, round(caption_height / 14))
    left, top, right, bottom = annotation.box
    left, top, right, bottom = left - line_width, top - line_width, right + line_width, bottom + line_width
    draw.rectangle((left, top, right, bottom), outline=colors[0], width=line_width)
    if annotation.caption:
        overhang = max(0, round(0.7 * caption_height) - (right - left)) // 2  # an I is narrower than its caption
        _draw_text(draw, annotation.caption, (left - overhang, top - caption_height, right + overhang, top), 1, colors)
    if annotation.doubt is not None and (bar_width := round(annotation.doubt * (right - left))):
        draw.rectangle((left, bottom + 1, left + bar_width, bottom + max(2, caption_height // 5)), _BAR_COLOR)


def _draw_text(draw: ImageDraw.ImageDraw, text: str, box: Box, size_ratio: float, colors: tuple[str, str]) -> None:
    """Fill `box`, and centre `text` in it at `size_ratio` times its height, or smaller if it would not fit."""
    left, top, right, bottom = box
    text, font_path = _choose_font(text)
    size = max(1, round(size_ratio * (bottom - top)))
    if (length := _load_font(font_path, size).getlength(text)) > right - left:
        size = max(_MIN_CAPTION_HEIGHT // 2, int(size * (right - left) / length))
    draw.rectangle(box, colors[0])
    draw.text(((left + right + 1) // 2, (top + bottom + 1) // 2), text, colors[1], _load_font(font_path, size), "mm")


@lru_cache(1024)
def _choose_font(text: str) -> tuple[str, str]:
    """Return `text` with the code point of each character that no font has, and the path of a font for it."""
    text = escape_controls(text)
    # matplotlib bundles the font, but is slow to import.
    matplotlib_spec = find_spec("matplotlib")
    assert matplotlib_spec is not None
    default_path = str(Path(str(matplotlib_spec.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans-Bold.ttf")
    if text.isascii():
        return text, default_path
    from mark1._utils.font_fallback import DEFAULT_FAMILY, find_family, find_font_file, has_glyph

    missing = [character for character in text if not has_glyph(DEFAULT_FAMILY, "bold", character)]
    if missing and (family := find_family(missing[0])):
        return text, find_font_file(family)
    return text.translate({ord(character): f"U+{ord(character):04X}" for character in missing}), default_path


@lru_cache(64)
def _load_font(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


def get_image_format(path: AnyPath) -> str:
    """Return Pillow's name for the format that the suffix of `path` selects."""
    if (suffix := as_path(path).suffix.lower()) not in _FORMATS:
        raise InputError(f"{path}: the suffix must be one of {', '.join(_FORMATS)}, got {suffix!r}")
    return _FORMATS[suffix]


def write_image(image: Image.Image, path: AnyPath) -> None:
    """Write a PNG or JPEG file atomically."""
    image_format = get_image_format(path)
    with open_atomic(path) as file:
        image.save(file, image_format, compress_level=1, quality=90)  # a photograph's grain barely compresses
