"""Reading NumPy's .npz without pickles, and without trusting its sizes."""

import math
import tokenize
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from mark1._utils.errors import InputError, format_list, prefix_errors
from mark1._utils.typing import Array
from mark1.io.pictures.archives import translate_archive_errors
from mark1.io.pictures.datasets import MAX_UNPACKED_BYTES, check_unpacked_size


def read_npz_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each array, by name, without loading any."""
    with prefix_errors(path), translate_archive_errors("an .npz file"), zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                with archive.open(member) as file:
                    shapes[_get_array_name(member)], _ = _read_header(file)
        return shapes


def read_npz(path: Path, names: Iterable[str] | None = None, max_bytes: int = MAX_UNPACKED_BYTES) -> dict[str, Array]:
    """The named arrays, or all, by name. Together they may unpack to `max_bytes`. Errors name the file."""
    with prefix_errors(path), translate_archive_errors("an .npz file"), zipfile.ZipFile(path) as archive:
        members = {_get_array_name(info): info for info in archive.infolist() if info.filename.endswith(".npy")}
        names = list(members if names is None else names)
        if missing := [repr(name) for name in names if name not in members]:
            contents = format_list(members) or "none"
            raise InputError(f"it has no array named {' or '.join(missing)}; it contains {contents}")
        check_unpacked_size(sum(members[name].file_size for name in names), max_bytes)
        for name in names:
            _check_header(archive, members[name], max_bytes)
        arrays = {}
        for name in names:
            with archive.open(members[name]) as file:
                arrays[name] = npy.read_array(file, allow_pickle=False)
        return arrays


def _get_array_name(member: zipfile.ZipInfo) -> str:
    return member.filename.removesuffix(".npy")


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, _, dtype = read_header(file)
    except (SyntaxError, TypeError, tokenize.TokenError) as error:
        raise ValueError from error
    return shape, dtype


def _check_header(archive: zipfile.ZipFile, member: zipfile.ZipInfo, max_bytes: int) -> None:
    with archive.open(member) as file:
        shape, dtype = _read_header(file)
        if dtype.hasobject:
            raise InputError(
                f"{_get_array_name(member)!r} contains pickled Python objects, which are never loaded; "
                "save it as an array of numbers or text, such as labels.astype(str)"
            )
        size = math.prod(shape) * max(dtype.itemsize, 1)
        check_unpacked_size(size, max_bytes)
        # An exact fit also means that the member is read to its end, where its checksum is verified.
        if size != member.file_size - file.tell():
            raise EOFError
