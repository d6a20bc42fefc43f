"""Conversion of any bit depth, colour and transparency to one brightness from 0 to 255."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.arrays import as_array
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.typing import Array
from mark1.io.pictures.datasets import check_picture_count, check_picture_size

_CHUNK_PIXELS = 1 << 20  # bounds the size of temporary arrays
_COLOR_SAMPLE_PIXELS = 100_000
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_MIN_INK_CONTRAST = 64  # a larger difference in brightness distinguishes ink from its background


def as_brightness(array: ArrayLike, name: str) -> Array:
    """Convert (n, h, w), (n, h, w, channels) or (n, side²) numbers to (n, h, w) uint8, with one scale for all."""
    with prefix_errors(name):
        images = _normalize_shape(as_array(array))
        check_picture_count(len(images))
        check_picture_size(*images.shape[1:3])
        minimum, maximum = get_value_range(images)
        if images.dtype != np.uint8 or maximum < 128:
            images = rescale_to_uint8(images, min(minimum, 0), maximum)
        if images.ndim == 4:
            # As one tall picture, so that all get the same background and the same channel.
            images = merge_channels(images.reshape(-1, *images.shape[2:])).reshape(images.shape[:3])
        return np.ascontiguousarray(images)


def get_value_range(values: Array) -> tuple[float, float]:
    """The minimum and the maximum. Raises InputError unless they are finite."""
    minimum, maximum = float(values.min()), float(values.max())
    if not math.isfinite(maximum - minimum):
        raise InputError(f"pixels must not be NaN or infinite, got values from {minimum:g} to {maximum:g}")
    return minimum, maximum


def rescale_to_uint8(values: Array, minimum: float, maximum: float) -> Array:
    """Map `minimum` to 0 and `maximum` to 255, linearly."""
    result = np.empty(values.shape, np.uint8)
    chunk_length = max(1, _CHUNK_PIXELS // values[0].size)
    for start in range(0, len(values), chunk_length):
        chunk = values[start : start + chunk_length].astype(np.float64)
        chunk -= minimum
        chunk /= (maximum - minimum) or 1
        chunk *= 255
        result[start : start + chunk_length] = np.rint(chunk, out=chunk)
    return result


def merge_channels(pixels: Array) -> Array:
    """Convert (h, w, channels) uint8, as grey with alpha, RGB or RGBA, to (h, w) uint8."""
    if pixels.shape[2] == 3:
        return _convert_to_grey(pixels)
    if pixels.shape[2] == 4 and pixels.flags.c_contiguous:
        # Fast path: canvases and GIFs give opaque grey drawings as RGBA, which one comparison of whole pixels detects.
        words = pixels.view("<u4")[..., 0]
        red = words.astype(np.uint8)
        if (red * np.uint32(0x010101) | np.uint32(0xFF000000) == words).all():
            return red
    alpha = pixels[..., -1]
    grey = pixels[..., 0] if pixels.shape[2] == 2 else _convert_to_grey(pixels[..., :3], alpha)
    if alpha.min() == 255:
        return np.ascontiguousarray(grey)
    background = np.uint16(_choose_background(grey, alpha))
    composite = grey * alpha.astype(np.uint16) + (255 - alpha) * background
    return ((composite + 127) // 255).astype(np.uint8)


def _normalize_shape(array: Array) -> Array:
    """A view of shape (n, h, w), or (n, h, w, channels) with 3 or 4 channels."""
    if array.ndim == 2 and (side := math.isqrt(array.shape[1])) ** 2 == array.shape[1]:
        return array.reshape(len(array), side, side)
    if array.ndim == 4 and array.shape[3] not in (1, 3, 4) and array.shape[1] in (1, 3, 4):
        array = np.moveaxis(array, 1, 3)  # channels first, as in PyTorch
    if array.ndim == 4 and array.shape[3] == 1:
        return array[..., 0]
    if array.ndim == 3 or (array.ndim == 4 and array.shape[3] in (3, 4)):
        return array
    raise InputError(
        "images must have the shape (pictures, rows, columns), optionally with 1, 3 or 4 channels, "
        f"or (pictures, a square number of pixels), got {array.shape}"
    )


def _convert_to_grey(rgb: Array, alpha: Array | None = None) -> Array:
    """Luma, or a single channel if it has much more contrast, as blue has for yellow ink on white."""
    if rgb[..., 0].tobytes() == rgb[..., 1].tobytes() == rgb[..., 2].tobytes():
        return np.ascontiguousarray(rgb[..., 0])
    stride = (rgb[..., 0].size // _COLOR_SAMPLE_PIXELS) | 1  # odd, so that it rarely divides the width
    sample = rgb.reshape(-1, 3)[::stride]
    if alpha is not None:
        sample = sample[alpha.ravel()[::stride] > alpha.max() // 2]
    sample = np.ascontiguousarray(sample.T, np.float32)
    if sample.size:
        channel_contrasts = sample.std(axis=1)
        luma_contrast = (_LUMA_WEIGHTS @ sample).std()
        if channel_contrasts.max() > 1.5 * luma_contrast + 1:
            return np.ascontiguousarray(rgb[..., channel_contrasts.argmax()])
    from PIL import Image

    return np.array(Image.fromarray(rgb).convert("L"))


def _choose_background(grey: Array, alpha: Array) -> int:
    """The brightness for transparent pixels.

    If the opaque region is ink on a uniform fill, it is that of the fill. Otherwise it is the opposite of the ink's.
    """
    is_opaque = alpha > alpha.max() // 2
    if not is_opaque.any():
        return 255
    padded = np.pad(is_opaque, 1)
    is_interior = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    opaque_values = grey[is_opaque].astype(np.int16)
    border_values = grey[is_opaque & ~is_interior].astype(np.int16)
    fill = int(np.median(opaque_values))
    ink_fraction = (abs(opaque_values - fill) > _MIN_INK_CONTRAST).mean()
    border_ink_fraction = (abs(border_values - fill) > _MIN_INK_CONTRAST).mean()
    # A fill surrounds its ink, whereas strokes of two colours both reach the border.
    if ink_fraction > 0.0005 and border_ink_fraction < ink_fraction / 2:
        return fill
    return 255 if border_values.mean() < 128 else 0
