"""Decoding a page at the resolution that segmentation needs."""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image, fromarray

from mark1._utils.arrays import as_array
from mark1._utils.errors import InputError
from mark1._utils.files import AnyPath, as_path
from mark1._utils.typing import Array
from mark1.io.pages.filters import average_blocks
from mark1.io.pictures.brightness import as_brightness
from mark1.io.pictures.image_files import MIN_REDUCED_SIDE, decode_reduced_image

_MIN_PAGE_SIDE = 1500  # pixels along the longer side, below which a page is not reduced
# The colour channel with most contrast is the table's rather than the ink's, so it serves only where luma has less.
_MIN_LUMA_RANGE = 48


class Page(NamedTuple):
    """An upright picture, possibly reduced."""

    picture: Array  # (height, width) uint8 brightness
    scale: float  # pixels of the source for each pixel of `picture`


def load_page(image: AnyPath | bytes | Image | ArrayLike | Page, name: str = "image") -> Page:
    """Decode a path, a file's content, a Pillow image or an array. Errors start with the path, or else `name`."""
    return _load_reduced(image, name, _MIN_PAGE_SIDE, prefer_luma=True)


def load_picture(image: AnyPath | bytes | Image | ArrayLike | Page, name: str) -> Array:
    """Decode the same sources as `load_page` to the picture that `mark1.images` projects."""
    return _load_reduced(image, name, MIN_REDUCED_SIDE, prefer_luma=False).picture


def _load_reduced(source: Any, name: str, min_side: int, prefer_luma: bool) -> Page:
    if isinstance(source, Page):
        return source
    if isinstance(source, str | os.PathLike):
        source = as_path(source)
        name = str(source)
    elif not isinstance(source, bytes | Image):
        picture = _convert_array(as_array(source), name, prefer_luma)
        factor = max(1, max(picture.shape) // min_side) if prefer_luma else 1  # `mark1.images` keeps an array's size
        return Page(average_blocks(picture, factor), factor)
    picture, full_side = decode_reduced_image(source, name, min_side, prefer_luma)
    if prefer_luma and np.ptp(picture) < _MIN_LUMA_RANGE:
        picture, full_side = decode_reduced_image(source, name, min_side)
    return Page(picture, full_side / max(picture.shape))


def _convert_array(array: Array, name: str, prefer_luma: bool) -> Array:
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (1, 3, 4)):
        raise InputError(
            f"{name} must be a path, or have the shape (height, width), optionally with 1, 3 or 4 channels, "
            f"got shape {array.shape}"
        )
    if prefer_luma and array.dtype == np.uint8 and array.shape[2:] == (3,) and array.size:
        luma = np.asarray(fromarray(array).convert("L"))
        array = luma if np.ptp(luma) >= _MIN_LUMA_RANGE else array
    return as_brightness(array[None], name)[0]
