"""The picture on the retina while the clock is stopped, and the choice of sample slides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.io.pages.layout import Box
from mark1.io.pictures.datasets import LazyImageDataset
from mark1.io.pictures.image_files import decode_image
from mark1.machine.training_state import Drawing
from mark1.stimuli.images import project_dataset
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import SHADE_THRESHOLD, Slides
from mark1.stimuli.strokes import Strokes

_SAMPLE_STRIDE = 7919  # a large prime, so that consecutive samples differ in class and font


@dataclass(frozen=True, eq=False)
class Picture:
    """A slide, drawing or uploaded image, whose reading the panel shows."""

    shades: Array  # (rows, columns) uint8, or (frames, rows, columns)
    label: str | None = None
    strokes: Strokes = ()
    is_user_input: bool = False
    page_box: Box | None = None  # if it is a character of the uploaded page
    framings: tuple[Array, Array] | None = None  # of an uploaded image: its shades as it is, and centred
    frame_index: int | None = None  # of a moving slide that is being played; None shows its reading

    @property
    def cells(self) -> Array:
        return self.shades > SHADE_THRESHOLD

    @property
    def is_moving(self) -> bool:
        return self.shades.ndim == 3


def project_image(file_content: bytes, name: str, optics: Optics) -> Array:
    """Return the ([frames,] rows, columns) shades that `mark1.images` gives for a file."""
    if optics.frames == 1:
        return optics.project_each(decode_image(file_content, name)[None])[0]
    dataset = LazyImageDataset([name], [""], lambda _: decode_image(file_content, name), lambda _: file_content)
    return project_dataset(dataset, optics, adapt=False).shades[0]


def list_labels(slides: Slides) -> set[str]:
    """Return the classes that have at least one slide."""
    return {str(slides.classes[target]) for target in np.unique(slides.targets)}


def select_sample(slides: Slides | None, drawings: Sequence[Drawing], label: str | None, sample_index: int) -> Picture:
    """Return one of the `slides` or `drawings` of class `label`, or of any class if `label` is None."""
    slide_indices = np.empty(0, int)
    if slides:
        class_matches = np.array([label in (None, str(name)) for name in slides.classes])
        slide_indices = np.flatnonzero(class_matches[slides.targets])
    matching_drawings = [drawing for drawing in drawings if label in (None, drawing.label)]
    candidate_count = len(slide_indices) + len(matching_drawings)
    if not candidate_count:
        raise InputError("this machine has no slide of that class to show; draw one and press Teach")

    index = sample_index * _SAMPLE_STRIDE % candidate_count
    if slides and index < len(slide_indices):
        slide = slides[slide_indices[index]]
        return Picture(slide.shades[0], str(slide.classes[0]))
    drawing = matching_drawings[index - len(slide_indices)]
    return Picture(drawing.shades, drawing.label)
