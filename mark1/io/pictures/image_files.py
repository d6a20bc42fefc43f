"""Decoding one image file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.typing import Array
from mark1.io.pictures.brightness import get_value_range, merge_channels, rescale_to_uint8
from mark1.io.pictures.datasets import MAX_IMAGE_FILE_BYTES, MAX_PIXELS, check_picture_size
from mark1.io.pictures.png import PNG_SIGNATURE, decode_simple_png

if TYPE_CHECKING:
    from PIL.Image import Image

SUPPORTED_FORMATS = "PNG, JPEG, BMP, GIF, TIFF, WebP or PBM/PGM"
IMAGE_SUFFIXES = frozenset(
    {"png", "jpg", "jpeg", "jpe", "jfif", "bmp", "dib", "gif", "tif", "tiff", "webp", "pbm", "pgm", "ppm", "pnm"}
)
# TIFF and WebP come last, because they make Pillow import every plugin.
_PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
MIN_REDUCED_SIDE = 512  # pixels along the longer side
_UPRIGHT = 1  # the EXIF orientation that needs no transposition


def decode_image(source: "Path | bytes | Image", name: str) -> Array:
    """One picture, upright, as (height, width) uint8 brightness. A large one is reduced to 512-1024 pixels."""
    return decode_reduced_image(source, name, MIN_REDUCED_SIDE)[0]


def decode_reduced_image(
    source: "Path | bytes | Image", name: str, min_side: int, prefer_luma: bool = False
) -> tuple[Array, int]:
    """Like `decode_image`, reduced to no less than `min_side` pixels, and the longer side before the reduction.

    With `prefer_luma`, an opaque picture is never converted by choosing one colour channel.
    """
    with prefix_errors(name):
        content = read_image_file(source) if isinstance(source, Path) else source
        image, orientation, full_side = _load_image(content, min_side, "L" if prefer_luma else None)
        if prefer_luma and image.mode == "RGB" and not image.has_transparency_data:
            image = image.convert("L")
        grey = _reduce_size(_convert_to_brightness(image), min_side)
    if orientation != _UPRIGHT:
        # After the reduction, whose partial blocks lie at the right and bottom of the stored picture.
        grey = _apply_orientation(grey, orientation)
    return grey.copy(), full_side  # contiguous and writable, as kernels need


def read_image_file(path: str | Path) -> bytes:
    with io.FileIO(path) as file:
        size = file.seek(0, io.SEEK_END)
        if size > MAX_IMAGE_FILE_BYTES:
            raise InputError(
                f"an image file must be at most {MAX_IMAGE_FILE_BYTES >> 20} MB, got {size >> 20:,} MB; scale it down"
            )
        file.seek(0)
        return file.readall()


def _load_image(source: "bytes | Image", min_side: int, draft_mode: str | None) -> "tuple[Image, int, int]":
    """The decoded picture, its EXIF orientation, and its longer side as stored."""
    with convert_pillow_errors():
        if isinstance(source, bytes) and source.startswith(PNG_SIGNATURE) and (png := decode_simple_png(source)):
            return png, _UPRIGHT, max(png.size)
        image = open_image(source)
        check_picture_size(image.height, image.width)
        full_side = max(image.size)
        if image is not source:
            factor = max(1, full_side // min_side)
            image.draft(draft_mode, (max(1, image.width // factor), max(1, image.height // factor)))
        image.load()
    # After loading, because Pillow transposes a TIFF itself and then drops the tag.
    return image, _read_orientation(image), full_side


def open_image(source: "bytes | Image") -> "Image":
    import PIL.Image

    return PIL.Image.open(io.BytesIO(source), formats=_PILLOW_FORMATS) if isinstance(source, bytes) else source


@contextmanager
def convert_pillow_errors() -> Iterator[None]:
    """Raise `InputError` for whatever Pillow raises while it opens or decodes an image."""
    import PIL.Image

    try:
        yield
    except InputError:
        raise
    except PIL.UnidentifiedImageError:
        raise InputError(f"not an image, or a damaged one; save it as {SUPPORTED_FORMATS}") from None
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise InputError(f"a picture must have at most {MAX_PIXELS:,} pixels; scale it down") from None
    except Exception as error:  # Pillow's decoders raise many exception types
        raise InputError(f"the image is truncated or damaged ({error}); copy or save it again") from None


def _read_orientation(image: "Image") -> int:
    from PIL import ExifTags

    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, _UPRIGHT))
    except Exception:  # the pixels are valid even if the metadata is damaged
        return _UPRIGHT


def _apply_orientation(grey: Array, orientation: int) -> Array:
    from PIL import ExifTags, Image, ImageOps

    image = Image.fromarray(grey)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)


def _convert_to_brightness(image: "Image") -> Array:
    if image.mode[0] in "IF":
        return _convert_high_depth(np.asarray(image), image.info.get("transparency"))
    if image.mode == "LAB":
        image = image.getchannel("L")
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    if image.mode != mode:
        image = image.convert(mode)
    pixels = np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, -1)
    return pixels[..., 0] if mode == "L" else merge_channels(pixels)


def _convert_high_depth(values: Array, transparent_value: int | None) -> Array:
    """16-bit, 32-bit and floating-point greys, which Pillow's own conversion clips."""
    minimum, maximum = get_value_range(values)
    # Scanners store 8 or 12 bits in 16, so white is the limit of the smallest common range that contains the values.
    white = next((limit for limit in (1, 255, 4095, 65535) if maximum <= limit), maximum)
    grey = rescale_to_uint8(values, min(minimum, 0), white)
    if transparent_value is None:
        return grey
    alpha = (values != transparent_value) * np.uint8(255)
    return merge_channels(np.dstack([grey, alpha]))


def _reduce_size(grey: Array, min_side: int) -> Array:
    """Average blocks of pixels, as large as leave at least `min_side` along the longer side."""
    if (factor := max(grey.shape) // min_side) < 2:
        return grey
    from PIL import Image

    return np.asarray(Image.fromarray(grey).reduce(factor))
