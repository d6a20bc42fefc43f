"""Directories and zip files behind one interface."""

import io
import os
import threading
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Protocol

from mark1._utils.errors import prefix_errors
from mark1.io.pictures.archives import copy_limited, create_temporary_directory, translate_archive_errors
from mark1.io.pictures.datasets import MAX_IMAGE_FILE_BYTES, check_unpacked_size
from mark1.io.pictures.image_files import read_image_file

_MAX_ARCHIVE_BYTES = 1 << 36  # unpacked; the members are never all in memory
_SYSTEM_DIRECTORIES = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
_UTF8_NAME_FLAG = 0x800


class Container(Protocol):
    """A tree of files, which several threads may read at once."""

    path: Path
    names: list[str]  # relative, with / between components and after a directory; without hidden entries

    def is_empty(self, name: str) -> bool: ...

    def read_image(self, name: str) -> bytes: ...

    def read_head(self, name: str, size: int) -> bytes: ...

    def extract_files(self, names: list[str], max_bytes: int) -> AbstractContextManager[Path]:
        """A path to the first of `names`, with the others, which share its directory, extracted too.

        A file that must be unpacked is limited to `max_bytes`.
        """


class Directory:
    """A `Container` on the file system."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with prefix_errors(path):
            self.names = list(_walk_directory(str(path), "", (os.path.realpath(path),)))

    def is_empty(self, name: str) -> bool:
        try:
            return not os.path.getsize(f"{self.path}/{name}")  # noqa: PTH202 (a Path per image is slow)
        except OSError:  # reading the file reports it, with every other unreadable one
            return False

    def read_image(self, name: str) -> bytes:
        return read_image_file(f"{self.path}/{name}")

    def read_head(self, name: str, size: int) -> bytes:
        if not (self.path / name).is_file():  # a pipe or a broken link
            return b""
        with io.FileIO(self.path / name) as file:
            return file.read(size)

    def extract_files(self, names: list[str], max_bytes: int) -> AbstractContextManager[Path]:
        return nullcontext(self.path / names[0])


class ZipArchive:
    """A `Container` in a zip file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with prefix_errors(path), translate_archive_errors("a zip file"):
            self._archive = zipfile.ZipFile(path)
            weakref.finalize(self, self._archive.close)
            check_unpacked_size(sum(info.file_size for info in self._archive.infolist()), _MAX_ARCHIVE_BYTES)
        self._lock = threading.Lock()  # ZipFile counts its open members without one
        self._members = {_decode_name(info): info for info in self._archive.infolist()}
        self.names = [name for name in self._members if not any(map(_is_hidden, name.split("/")))]

    def is_empty(self, name: str) -> bool:
        return not self._members[name].file_size

    def read_image(self, name: str) -> bytes:
        size = self._members[name].file_size
        check_unpacked_size(size, MAX_IMAGE_FILE_BYTES)
        with self._open_member(name, "an image") as file:
            return file.read(size)

    def read_head(self, name: str, size: int) -> bytes:
        with self._open_member(name, "a zip file") as file:
            return file.read(size)

    @contextmanager
    def extract_files(self, names: list[str], max_bytes: int) -> Iterator[Path]:
        with create_temporary_directory(self.path / Path(names[0]).parent) as directory:
            for name in names:
                target = directory / Path(name).name
                with prefix_errors(target), self._open_member(name, "a zip file") as file:
                    check_unpacked_size(self._members[name].file_size, max_bytes)
                    copy_limited(file, target, max_bytes)
            yield directory / Path(names[0]).name

    @contextmanager
    def _open_member(self, name: str, expected_format: str) -> Iterator[IO[bytes]]:
        with self._lock, translate_archive_errors(expected_format), self._archive.open(self._members[name]) as file:
            yield file


def _decode_name(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF8_NAME_FLAG:
        # macOS and Info-ZIP write UTF-8 without setting the flag.
        try:
            name = name.encode("cp437").decode()
        except UnicodeError:
            name = info.filename
    return name.replace("\\", "/").removeprefix("./").lstrip("/")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_DIRECTORIES


def _walk_directory(directory: str, prefix: str, ancestors: tuple[str, ...]) -> Iterator[str]:
    """Every entry as a zip would name it. Links are followed, except to an ancestor."""
    with os.scandir(directory) as iterator:
        entries = [entry for entry in iterator if not _is_hidden(entry.name)]
    for entry in entries:
        if not entry.is_dir():
            yield prefix + entry.name
        elif (real_path := os.path.realpath(entry.path)) not in ancestors:
            yield f"{prefix}{entry.name}/"
            with prefix_errors(entry.name):
                yield from _walk_directory(entry.path, f"{prefix}{entry.name}/", (*ancestors, real_path))
