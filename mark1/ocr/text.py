"""`read_text` and its result."""

import os
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.errors import InputError, check_type, prefix_errors
from mark1._utils.files import AnyPath
from mark1._utils.typing import Array
from mark1.facade.machine import Machine
from mark1.io.pages.crops import is_bar, is_tile
from mark1.io.pages.filters import dilate_picture
from mark1.io.pages.layout import Box, Glyph, build_lattices
from mark1.io.pages.loading import Page, load_page, load_picture
from mark1.io.pages.words import assign_words
from mark1.machine.reading import Reading
from mark1.ocr.annotation import annotate_characters
from mark1.ocr.recognition import choose_paths, rank_classes
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import SHADE_THRESHOLD, Label, Slides

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_STRAY_SHARE = 0.04  # of a clean picture's lit cells, which may be more than a cell from those of its glyph


@dataclass(frozen=True)
class Character:
    """One character of a `TextReading`, which documents the fields."""

    label: Label
    runner_up: Label | None
    doubt: float
    box: Box
    line_index: int
    word_index: int


@dataclass(frozen=True, eq=False)
class TextReading:
    """The text on a page, as `read_text` returns it.

    Attributes
    ----------
    text : str
        Words joined by spaces, and lines by newlines. Empty for a blank page.
    characters : tuple
        In reading order. Each has a `label`; a `runner_up`, the class with the next best agreement; a `doubt`, from 0
        to 1, which is a tie between the two; a `box`, as (left, top, right, bottom) in pixels of the upright image;
        a `line_index`; and a `word_index` within its line.
    slides : Slides
        What the retina saw of each character.
    reading : Reading
        The meters and lamps for `slides`.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, mark1.letters("LT"))
    >>> picture = [[9, 9, 9, 9, 9], [9, 0, 0, 0, 9], [9, 9, 0, 9, 9], [9, 9, 0, 9, 9], [9, 9, 9, 9, 9]]
    >>> [character.box for character in mark1.read_text(machine, picture).characters]
    [(1, 1, 4, 4)]
    """

    characters: tuple[Character, ...]
    slides: Slides
    reading: Reading
    page: Page  # as decoded, to draw on

    @property
    def text(self) -> str:
        lines = []
        for _, line in groupby(self.characters, lambda character: character.line_index):
            words = groupby(line, lambda character: character.word_index)
            lines.append(" ".join("".join(str(character.label) for character in word) for _, word in words))
        return "\n".join(lines)

    def annotate(self) -> "Image":
        """Return the page with each character's box, answer and doubt drawn on it. A notebook displays the same."""
        return annotate_characters(self.page, self.characters).image

    def __repr__(self) -> str:
        return f"<TextReading: {self.text!r}>"

    def _repr_png_(self) -> bytes | None:
        return self.annotate()._repr_png_()


def read_text(machine: Machine, image: "AnyPath | bytes | Image | ArrayLike | Page") -> TextReading:
    """Read a photograph or scan of a letter, a word or several lines.

    Parameters
    ----------
    machine : Machine
        Trained on single characters.
    image : path, bytes, PIL.Image.Image or array_like
        An image file or its content, or (height, width) values, optionally with 3 or 4 channels.

    Returns
    -------
    TextReading

    Raises
    ------
    InputError
        If the machine is untrained or was trained on moving slides, the image cannot be read, or it has more than
        15,000 characters.

    Examples
    --------
    >>> import mark1
    >>> from PIL import Image, ImageDraw
    >>> machine = mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, mark1.letters("HOT"))
    >>> page = Image.new("L", (300, 100), "white")
    >>> ImageDraw.Draw(page).text((20, 20), "OH HOT", font_size=50, stroke_width=1)
    >>> mark1.read_text(machine, page).text
    'OH HOT'
    """
    check_type(machine, Machine, "give a trained machine, such as mark1.load(path)")
    return read_image(machine, image, "image")


def read_image(machine: Machine, image: "AnyPath | bytes | Image | ArrayLike | Page", name: str) -> TextReading:
    """Like `read_text`, with the `name` by which errors refer to an image that has no path."""
    if machine.optics.frames > 1:
        raise InputError(
            f"reading text needs a machine trained on still slides, got one trained on {machine.optics.frames} frames"
        )
    page = load_page(image, name)
    with prefix_errors(image if isinstance(image, str | os.PathLike) else name):
        lattices = build_lattices(*page)
    paths, slides = choose_paths(machine, lattices)
    lines = [line for line in zip(lattices, paths, assign_words(lattices, paths), strict=True) if line[1]]
    positions = [
        (lattice.candidates[index].glyph.box, line_index, word_index)
        for line_index, (lattice, path, word_indices) in enumerate(lines)
        for index, word_index in zip(path, word_indices, strict=True)
    ]
    if len(positions) == 1:
        ((lattice, (index,), _),) = lines
        glyph = lattice.candidates[index].glyph
        slides = _project_if_clean(machine.optics, load_picture(image, name), glyph) or slides
    return _read_characters(machine, page, slides, positions)


def _project_if_clean(optics: Optics, picture: Array, glyph: Glyph) -> Slides | None:
    """Return the slide that `mark1.images` gives for `picture`, unless that shows more or less than `glyph`."""
    if not is_tile(picture) or is_bar(picture):
        framing = optics.model_copy(update={"frame": "ink"}) if optics.frame == "whole" else optics
        direct = framing.project_each(picture[None])[0] > SHADE_THRESHOLD
        cleaned = framing.project_pictures(glyph.picture[None], light=False)[0] > SHADE_THRESHOLD
        stray_cells = (cleaned & ~dilate_picture(direct, 1)) | (direct & ~dilate_picture(cleaned, 1))
        if stray_cells.sum() > _MAX_STRAY_SHARE * cleaned.sum():
            return None
    return Slides.from_shades(optics.project_each(picture[None]), optics, ("",), np.zeros(1))


def _read_characters(
    machine: Machine, page: Page, slides: Slides, positions: list[tuple[Box, int, int]]
) -> TextReading:
    """Read the `slides` of a page. `positions` has the box, line index and word index of each."""
    reading = machine.read(slides)
    labels, best, second = rank_classes(reading)
    # A typical margin is two to four times the mean meter, since two words differ in one or two lamps.
    doubts = np.exp((second - best) / np.maximum(abs(reading.meters).mean(axis=1), 1e-9))
    characters = [
        Character(label, runner_up, doubt, *position)
        for (label, runner_up), doubt, position in zip(labels, doubts.tolist(), positions, strict=True)
    ]
    return TextReading(tuple(characters), slides, reading, page)
