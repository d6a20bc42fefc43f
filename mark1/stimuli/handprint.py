"""Slides of hand-printed letters, by generated writers."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Unpack

import numpy as np
from pydantic import Field

from mark1._numba.streams import derive_stream_key
from mark1._utils.config import Config, Seed
from mark1._utils.files import AnyPath
from mark1._utils.signatures import expand_keywords
from mark1._utils.typing import Array
from mark1.stimuli.alphabets import parse_alphabet
from mark1.stimuli.fonts import Font
from mark1.stimuli.letters import choose_fonts, list_font_names
from mark1.stimuli.optics import DrawingOpticsKeywords, HasOptics, Optics, choose_optics
from mark1.stimuli.pen import draw_pen_paths, draw_writers
from mark1.stimuli.rasterization import rasterize_paths
from mark1.stimuli.sampling import RandomStream, project_samples
from mark1.stimuli.skeletons import Skeleton, find_skeletons
from mark1.stimuli.slides import Slides

_MAX_TRACED_FONTS = 3
_DEFAULT_OPTICS: dict[str, Any] = {"frame": "upright", "size": 1, "stroke": 2.5}

Sloppiness = Annotated[float, Field(ge=0, le=3)]


class _HandprintArguments(Config):
    writers: int = Field(ge=1)
    sloppiness: Sloppiness
    seed: Seed


@expand_keywords(Optics, **_DEFAULT_OPTICS)
def handprint(
    alphabet: str | Sequence[str] = "latin",
    writers: int = 100,
    *,
    sloppiness: float = 1,
    seed: int = 1,
    faces: AnyPath | Sequence[AnyPath] | None = None,
    like: HasOptics | None = None,
    **optics: Unpack[DrawingOpticsKeywords],
) -> Slides:
    """Have generated writers print each letter of an alphabet with a pen.

    Each writer has a slant, a letter width, a pen and a scanner, and each letter has its own errors.

    Parameters
    ----------
    alphabet : str or sequence of str
        As for `letters`.
    writers : int
        The number of writers. The first ones are the same for any number.
    sloppiness : float
        The factor on the errors of the strokes, from 0 to 3.
    seed : int
        Another seed gives other writers.
    faces : str, path or sequence of them, optional
        As for `letters`. Only characters that have no built-in skeleton are traced from these fonts.
    like : Machine or Slides, optional
        Use its optics, in place of the keywords from `rows` on. Give it to test a trained machine.
    rows, columns : int
        The size of the retina, in cells.
    frame : {"ink", "upright", "whole"}
        As for `images`.
    size, stroke : float
        As for `images`.

    Returns
    -------
    Slides
        All the letters by the first writer, then by the second, and so on. Each letter is its own label.

    Raises
    ------
    InputError
        If an alphabet or font is unknown, no font has a letter, or a setting is out of range.

    Examples
    --------
    >>> import mark1
    >>> mark1.handprint("Α-Ω", writers=10)
    <Slides: 240 of 20×20 cells in 24 classes>
    """
    projection = choose_optics(like, optics, _DEFAULT_OPTICS)
    arguments = _HandprintArguments.from_mapping({"writers": writers, "sloppiness": sloppiness, "seed": seed})
    classes = parse_alphabet(alphabet)
    fonts = choose_fonts(classes, list_font_names(faces))
    key = derive_stream_key(arguments.seed, "writers")
    return draw_handprint(classes, fonts, projection, arguments.writers, arguments.sloppiness, key)


def draw_handprint(
    classes: tuple[str, ...],
    fonts: Sequence[Font],
    optics: Optics,
    writer_count: int,
    sloppiness: float,
    key: int,
) -> Slides:
    """Return every letter by the first writer of the stream `key`, then by the second, and so on."""
    renderers = [
        partial(_write_letter, letter, _choose_skeletons(letter, fonts), sloppiness, key) for letter in classes
    ]
    shades = project_samples(renderers, writer_count, optics)
    return Slides.from_shades(shades, optics, classes, np.arange(len(shades)) % len(classes))


def _choose_skeletons(letter: str, fonts: Sequence[Font]) -> list[Skeleton]:
    if skeletons := find_skeletons(letter):
        return skeletons
    from mark1.stimuli.thinning import trace_glyph

    # A bold glyph thins to a distorted skeleton.
    traced_fonts = sorted(fonts, key=lambda font: "bold" in font.name.lower())[:_MAX_TRACED_FONTS]
    return [trace_glyph(font.render_letter(letter)) for font in traced_fonts]


def _write_letter(
    letter: str, skeletons: Sequence[Skeleton], sloppiness: float, key: int, writer_indices: Array, side: int
) -> Array:
    """Return a (writers, side, side) uint8 picture of light ink by each writer."""
    variant_draws = RandomStream(derive_stream_key(key, f"variant of {letter}"), writer_indices).draw_uniform()
    variants = (variant_draws * len(skeletons)).astype(int)
    pictures = np.empty((len(writer_indices), side, side), np.uint8)
    for variant in np.unique(variants):
        indices = writer_indices[variants == variant]
        writers = draw_writers(key, indices, sloppiness)
        random = RandomStream(derive_stream_key(key, f"strokes of {letter}"), indices)
        points, is_down = draw_pen_paths(skeletons[variant], writers, random)
        pictures[variants == variant] = rasterize_paths(points, is_down, writers, side)
    return pictures
