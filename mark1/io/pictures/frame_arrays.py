"""Arrays of moving pictures, and how they are distinguished from arrays of colour pictures."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.arrays import as_array
from mark1._utils.errors import InputError, InputWarning
from mark1._utils.typing import Array
from mark1.io.pictures.brightness import as_brightness
from mark1.io.pictures.datasets import MAX_FRAMES

_MAX_CHANNELS = 4
_SAMPLE_SIZE = 100  # pictures


def as_still_or_moving(values: ArrayLike, name: str, frames: int | None) -> Array:
    """Convert like `as_brightness`, but to (n, frames, h, w) if the second axis is time.

    `frames` is the number that the caller expects, if any. It decides where that axis could be colour channels.
    """
    array = as_array(values)
    if not _has_frame_axis(array, name, frames):
        return as_brightness(array, name)
    if array.shape[1] > MAX_FRAMES:
        raise InputError(f"{name}: a slide must have 1 to {MAX_FRAMES:,} frames, got shape {array.shape}")
    pictures = as_brightness(array.reshape(-1, *array.shape[2:]), name)
    return pictures.reshape(*array.shape[:2], *pictures.shape[1:])


def _has_frame_axis(array: Array, name: str, frames: int | None) -> bool:
    if array.ndim not in (4, 5) or not array.size:
        return False
    length = array.shape[1]
    if array.ndim == 5 or length == frames != 1:
        return True
    if length == 1 or min(array.shape[2:]) <= _MAX_CHANNELS:
        return False
    if length not in (3, 4):
        return True
    if frames is not None:
        return frames > 1
    sample = array[:: -(-len(array) // _SAMPLE_SIZE)]
    if not _resembles_motion(sample):
        return False
    if len(np.unique(sample)) == 2:
        return True
    message = (
        f"{name}: the second axis of shape {array.shape} is read as colour channels; "
        f"set frames={length} if it is time, or frames=1 to confirm"
    )
    warnings.warn(message, InputWarning, stacklevel=2)
    return False


def _resembles_motion(sample: Array) -> bool:
    """Return whether most of the (n, planes, h, w) pictures have planes that all differ, but in one range of values."""
    all_differ = (sample[:, 1:] != sample[:, :-1]).any(axis=(2, 3)).all(axis=1)
    ranges = np.stack([sample.min(axis=(2, 3)), sample.max(axis=(2, 3))], axis=2)
    return bool(np.mean(all_differ & (ranges == ranges[:, :1]).all(axis=(1, 2))) >= 0.5)
