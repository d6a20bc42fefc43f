"""A fast path for 8-bit PNGs without a palette, interlacing or relevant metadata.

Only the chunks are parsed here; Pillow decodes the pixels. On a small file, `Image.open` takes as long as the decoding,
and Pillow checks the CRC of the pixel data only in `verify`, which needs a second `Image.open`. Loading a directory of
72×72 PNGs that way takes about 40% more CPU time (the `images` benchmark).
"""

import struct
import zlib
from typing import TYPE_CHECKING

from mark1.io.pictures.datasets import check_picture_size

if TYPE_CHECKING:
    from PIL.Image import Image

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MODE_BY_COLOR_TYPE = {0: "L", 2: "RGB", 4: "LA", 6: "RGBA"}
_CHUNK_HEADER = struct.Struct(">I4s")  # length of the body, and type
_CRC_BYTES = 4
_IMAGE_HEADER = struct.Struct(">IIBB3s")  # the last three bytes are the compression, filter and interlace methods
_UNSUPPORTED_CHUNK_TYPES = (b"tRNS", b"eXIf", b"acTL")
_METADATA_KEYWORDS = (b"Raw profile", b"XML:", b"exif")  # of text chunks that may contain an orientation


def decode_simple_png(data: bytes) -> "Image | None":
    """The decoded image, or None if it needs `Image.open`. Verifies the CRCs of the header and pixels in both cases."""
    import PIL.Image

    bodies = []  # of IHDR, then of each IDAT
    is_simple = True
    offset = len(PNG_SIGNATURE)
    chunk_type = b""
    while chunk_type != b"IEND":
        body_start = offset + _CHUNK_HEADER.size
        if body_start + _CRC_BYTES > len(data):
            raise EOFError("no IEND chunk")
        body_length, chunk_type = _CHUNK_HEADER.unpack_from(data, offset)
        body_end = body_start + body_length
        body = data[body_start:body_end]
        offset = body_end + _CRC_BYTES
        if chunk_type in (b"IHDR", b"IDAT"):
            if zlib.crc32(body, zlib.crc32(chunk_type)) != int.from_bytes(data[body_end:offset]):
                raise ValueError("wrong checksum")
            bodies.append(body)
        elif chunk_type in _UNSUPPORTED_CHUNK_TYPES or body.startswith(_METADATA_KEYWORDS):
            is_simple = False
    width, height, bit_depth, color_type, methods = _IMAGE_HEADER.unpack(bodies[0])
    check_picture_size(height, width)
    mode = _MODE_BY_COLOR_TYPE.get(color_type)
    if not is_simple or bit_depth != 8 or mode is None or any(methods):
        return None
    return PIL.Image.frombytes(mode, (width, height), b"".join(bodies[1:]), "zip", mode)
