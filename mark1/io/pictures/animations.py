"""Decoding every frame of an animated GIF, WebP or PNG, and resampling frames in time."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mark1._utils.errors import InputError, InputWarning, format_list, prefix_errors
from mark1._utils.typing import Array
from mark1.io.pictures.brightness import merge_channels
from mark1.io.pictures.datasets import MAX_FRAMES, LazyImageDataset, check_picture_size
from mark1.io.pictures.formats import get_suffix
from mark1.io.pictures.image_files import (
    IMAGE_SUFFIXES,
    convert_pillow_errors,
    decode_image,
    open_image,
    read_image_file,
)

if TYPE_CHECKING:
    from PIL.Image import Image

_ANIMATED_FORMATS = "GIF", "WEBP", "PNG"  # the frames of a TIFF are pages, and those of a JPEG are previews
_STILL_SUFFIXES = IMAGE_SUFFIXES - {"gif", "webp"}
_MAX_TOTAL_PIXELS = 2**29  # over all frames
_MIN_REDUCED_SIDE = 256  # pixels along the longer side
_DEFAULT_DURATION = 100  # milliseconds, as browsers show a frame that states none
_MIN_PERIOD = 20  # milliseconds; GIF rounds durations to 10, so a smaller common divisor is not a frame rate


class Animation(NamedTuple):
    """The frames as they are stored. Writers merge identical frames into one with a longer duration."""

    pictures: Array  # (stored frames, height, width) uint8
    repeats: Array  # (stored frames,) the number of frame periods that each lasts


def find_animations(dataset: LazyImageDataset) -> Iterator[int]:
    """Yield the index of each animation. For speed, files with a still format's suffix are not opened."""
    for index, name in enumerate(dataset.names):
        if dataset.get_source and get_suffix(name) not in _STILL_SUFFIXES:
            with suppress(InputError, OSError), convert_pillow_errors():  # decoding reports the error
                image = _open_sequence(dataset.get_source(index))
                if getattr(image, "is_animated", False):
                    yield index


def warn_of_dropped_frames(names: list[str], cause: str) -> None:
    if names:
        warnings.warn(f"read only the first frame of {format_list(names)}, since {cause}", InputWarning, stacklevel=2)


def decode_animation(source: "Path | bytes | Image", name: str) -> Animation:
    """Return every frame as a viewer shows it, in brightness. A still picture has one frame."""
    with prefix_errors(name):
        content = read_image_file(source) if isinstance(source, Path) else source
        with convert_pillow_errors():
            image = _open_sequence(content)
            # For a GIF, is_animated parses a frame, which costs more than it saves.
            is_sequence = image and (image.format == "GIF" or getattr(image, "is_animated", False))
            frames = list(_read_frames(image)) if image and is_sequence else []
            if image is source:
                image.seek(0)
    if len(frames) < 2:
        return Animation(decode_image(content, name)[None], np.ones(1, int))
    pictures, durations = zip(*frames, strict=True)
    # As one tall picture, so that all frames get the same background and the same channel.
    brightness = merge_channels(np.concatenate(pictures))
    return Animation(brightness.reshape(len(frames), -1, brightness.shape[1]), _count_repeats(durations))


def _open_sequence(source: "Path | bytes | Image") -> "Image | None":
    """Return None for a format without animation, and for a Pillow image whose caller has selected a later frame."""
    image = open_image(read_image_file(source) if isinstance(source, Path) else source)
    return image if image.format in _ANIMATED_FORMATS and not image.tell() else None


def _read_frames(image: "Image") -> Iterator[tuple[Array, int]]:
    """Yield each frame's (height, width, 4) RGBA pixels and its milliseconds. Pillow composes partial frames."""
    from PIL import ImageSequence

    check_picture_size(image.height, image.width)
    factor = max(1, max(image.size) // _MIN_REDUCED_SIDE)
    for index, frame in enumerate(ImageSequence.Iterator(image)):
        # Counting parses the whole file, so small frames are counted only once there are too many.
        if index == (0 if factor > 1 else MAX_FRAMES):
            _check_length(image)
        rgba = frame.convert("RGBA")
        duration = round(image.info.get("duration") or 0) or _DEFAULT_DURATION
        yield np.asarray(rgba.reduce(factor) if factor > 1 else rgba), duration


def _check_length(image: "Image") -> None:
    count = getattr(image, "n_frames", 1)
    if count > MAX_FRAMES or count * image.height * image.width > _MAX_TOTAL_PIXELS:
        raise InputError(
            f"an animation must have at most {MAX_FRAMES:,} frames and {_MAX_TOTAL_PIXELS:,} pixels in all, "
            f"got {count:,} frames of {image.width:,}×{image.height:,}; shorten it or scale it down"
        )


def _count_repeats(durations: Sequence[int]) -> Array:
    period = math.gcd(*durations)
    return np.rint(np.divide(durations, period if period >= _MIN_PERIOD else min(durations))).astype(int)


def resample_frames(repeats: Array, frames: int) -> Array:
    """Return (frames,) indices of stored frames, which last `repeats` periods each, that span the whole animation."""
    stored_count, period_count = len(repeats), int(repeats.sum())
    if frames <= stored_count:
        return np.rint(np.linspace(0, stored_count - 1, frames)).astype(int)
    if frames >= period_count:
        ends = repeats.cumsum() * frames / period_count
    else:  # only the pauses are shortened, so that no stored frame is lost
        pause_ends = (repeats - 1).cumsum() * (frames - stored_count) / (period_count - stored_count)
        ends = np.arange(1, stored_count + 1) + pause_ends
    return np.searchsorted(ends, np.arange(frames) + 0.5, side="right")
