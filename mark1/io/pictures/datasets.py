"""The two types of labelled data set, and the size limits that every reader enforces."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mark1._utils.errors import InputError
from mark1._utils.typing import Array

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SLIDES = 10_000_000  # in one set
MAX_FRAMES = 1000  # of one slide
MAX_PIXELS = 80_000_000  # of one picture; under the size at which Pillow warns
MAX_IMAGE_FILE_BYTES = 1 << 29
MAX_UNPACKED_BYTES = 1 << 32  # of the arrays from one file

Split = Literal["train", "test"]


@dataclass(frozen=True, kw_only=True)
class ImageDataset:
    has_test_split: bool = False  # the source has a training and a test split, and this set is one of them


@dataclass(frozen=True)
class ArrayImageDataset(ImageDataset):
    """Pictures of one size, all in memory."""

    images: Array  # (n, height, width) or (n, frames, height, width) uint8
    labels: list[str] | Array
    is_text_drawing: bool = False  # read from a text file, so 255 is known to be the ink


@dataclass(frozen=True)
class LazyImageDataset(ImageDataset):
    """Image files of any size. `load_image(index)` decodes one as (height, width) uint8, and is thread-safe."""

    names: list[str]
    labels: list[str]
    load_image: Callable[[int], Array]
    get_source: "Callable[[int], Path | bytes | Image] | None" = None  # undecoded, for the frames of an animation


def check_picture_size(height: int, width: int) -> None:
    if not height * width:
        raise InputError(f"a picture must not be empty, got {width}×{height} pixels")
    if height * width > MAX_PIXELS:
        raise InputError(f"a picture must have at most {MAX_PIXELS:,} pixels, got {width:,}×{height:,}; scale it down")


def check_picture_count(count: int) -> None:
    if not count:
        raise InputError("there are no pictures in it")
    if count > MAX_SLIDES:
        raise InputError(f"the picture count must be at most {MAX_SLIDES:,}, got {count:,}; use fewer")


def check_unpacked_size(size: int, max_bytes: int = MAX_UNPACKED_BYTES) -> None:
    if size > max_bytes:
        raise InputError(
            f"the unpacked size must be at most {max_bytes >> 20:,} MB, got {size >> 20:,} MB; use a smaller file"
        )
