"""NAME.slides.npz: slides as they are on the retina, which `Result.save` writes for a run that was given `Slides`.

Every string key here is part of that format.
"""

import json
from pathlib import Path

import numpy as np

from mark1._numba.bits import count_words
from mark1._utils.config import Config
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import open_atomic
from mark1._utils.typing import Array
from mark1.io.pictures.datasets import MAX_FRAMES
from mark1.io.pictures.npz import read_npz
from mark1.simulation.serialization import get_checked_array
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Slides

SLIDES_SUFFIX = ".slides.npz"


class _HeaderSchema(Config):
    optics: Optics
    classes: list[int | str]
    frames: int


def is_slides_file(name: object) -> bool:
    return str(name).lower().endswith(SLIDES_SUFFIX)


def get_slide_arrays(slides: Slides) -> dict[str, Array]:
    """Return everything about `slides` that can affect a run."""
    header = {"optics": slides.optics.model_dump(), "classes": slides.classes, "frames": slides.frames}
    arrays = {
        "header": np.array(json.dumps(header)),
        "bits": slides.bits,
        "targets": slides.targets,
        "source_hashes": slides.source_hashes,
    }
    shades = vars(slides).get("shades")
    if shades is not None and ((shades > 0) & (shades < 255)).any():  # otherwise they follow from `bits`
        arrays["shades"] = shades
    return arrays


def write_slides(slides: Slides, path: Path) -> None:
    with open_atomic(path) as file:
        np.savez(file, allow_pickle=False, **get_slide_arrays(slides))


def read_slides(path: Path) -> Slides:
    arrays = read_npz(path)
    with prefix_errors(path):
        try:
            return _restore_slides(_HeaderSchema.from_mapping(json.loads(arrays["header"].item())), arrays)
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"damaged, or not written by result.save() ({error}); use another copy") from None


def _restore_slides(header: _HeaderSchema, arrays: dict[str, Array]) -> Slides:
    rows, columns, frames = header.optics.rows, header.optics.columns, header.frames
    targets = get_checked_array(arrays, "targets", np.int32, (None,), 0, len(header.classes) - 1)
    count = len(targets)
    if not (count and 0 < frames <= MAX_FRAMES):
        raise InputError(f"it must have slides of 1 to {MAX_FRAMES:,} frames, got {count:,} of {frames:,}")
    bits = get_checked_array(arrays, "bits", np.uint64, (count, frames * count_words(rows * columns)))
    slides = Slides.from_bits(bits, header.optics, tuple(header.classes), targets)
    slides.source_hashes = get_checked_array(arrays, "source_hashes", np.uint64, (count,))
    if "shades" in arrays:
        shape = (count, rows, columns) if frames == 1 else (count, frames, rows, columns)
        slides.shades = get_checked_array(arrays, "shades", np.uint8, shape)
    return slides
