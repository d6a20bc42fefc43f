"""MNIST's IDX files, plain or gzipped."""

import gzip
import math
import os
import re
from pathlib import Path

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.typing import Array
from mark1.io.pictures.archives import CHUNK_BYTES, translate_archive_errors
from mark1.io.pictures.datasets import check_picture_count, check_unpacked_size

GZIP_SIGNATURE = b"\x1f\x8b"
_DTYPE_BY_CODE = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def is_idx(head: bytes) -> bool:
    """Whether a file starts with two zero bytes, a type code and a dimension count."""
    return len(head) >= 4 and head[:2] == b"\0\0" and head[2] in _DTYPE_BY_CODE and 1 <= head[3] <= 4


def is_emnist(path: Path) -> bool:
    """Whether a file is named as part of EMNIST, which stores its pictures column by column."""
    return path.name.lower().startswith("emnist")


def read_idx(path: Path) -> tuple[Array, Array]:
    """The images in a file, and the labels in the file beside it."""
    images = _read_array(path)
    if images.ndim == 1:
        raise InputError(f"{path}: this is the labels file; give the images file, and the labels are found beside it")
    labels = _read_array(find_labels_file(path))
    if images.ndim == 3 and is_emnist(path):
        images = images.swapaxes(1, 2)
    return images, labels


def find_labels_file(path: Path) -> Path:
    with prefix_errors(path):
        with os.scandir(path.parent) as entries:
            file_names = sorted(entry.name for entry in entries if entry.is_file())
        if name := find_labels_name(path.name, file_names):
            return path.with_name(name)
        if (expected := _derive_labels_name(path.name)) == path.name:
            raise InputError("its labels file cannot be found; name the two alike, with 'images' and 'labels'")
        raise InputError(f"its labels file is missing; put {expected} beside it")


def find_labels_name(images_name: str, file_names: list[str]) -> str | None:
    """Which of the files beside an images file contains its labels."""
    expected = _derive_labels_name(images_name)
    if (key := normalize_idx_name(expected)) == normalize_idx_name(images_name):
        return None
    matches = [name for name in file_names if normalize_idx_name(name) == key]
    return expected if expected in matches else next(iter(matches), None)


def normalize_idx_name(name: str) -> str:
    """A key that is equal for train-images-idx3-ubyte.gz and its unpacked copy, train-images.idx3-ubyte."""
    return re.sub(r"[-_.]", "", name.lower().removesuffix(".gz"))


def _derive_labels_name(images_name: str) -> str:
    return re.sub("(?i)image(?!.*image)", "label", images_name).replace("idx3", "idx1")


def _read_array(path: Path) -> Array:
    with prefix_errors(path), translate_archive_errors("an IDX file"), path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == GZIP_SIGNATURE else raw
        head = file.read(4)
        if not is_idx(head):
            raise InputError("not an IDX file; if it is an archive of another format, unpack it first")
        dtype = np.dtype(_DTYPE_BY_CODE[head[2]])
        dimension_count = head[3]
        shape = np.frombuffer(file.read(4 * dimension_count), ">u4", dimension_count).tolist()
        size = math.prod(shape) * dtype.itemsize
        check_picture_count(shape[0])
        check_unpacked_size(size)
        data = np.empty(size, np.uint8)
        for offset in range(0, size, CHUNK_BYTES):  # gzip makes a copy of what one call reads
            chunk = data[offset : offset + CHUNK_BYTES].data
            if file.readinto(chunk) != len(chunk):
                raise EOFError
        if file.read(1):  # reaching the end also verifies gzip's checksum
            raise InputError(f"it has more than the {shape[0]:,} items that its header declares; copy or save it again")
        return data.view(dtype).reshape(shape)
